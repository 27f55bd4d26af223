//! What each provider and local server sends and expects, beyond the common case.

use provost_core::Tokens;
use provost_models::{Api, Choice, Stop};
use provost_testkit::ModelServer;
use serde_json::{Value, json};

use crate::session::{KEY, Session, calls, chat, sse};

fn fragments(fragments: Value) -> String {
    chat(fragments.as_array().unwrap().iter().map(|call| json!({"tool_calls": [call]})), "stop")
}

#[test]
fn streams_captured_from_llama_cpp_are_read() {
    let captures = [
        (Api::Chat, include_str!("captures/chat.sse")),
        (Api::Messages, include_str!("captures/messages.sse")),
        (Api::Responses, include_str!("captures/responses.sse")),
    ];
    for (api, capture) in captures {
        let mut session = Session::answered(api, capture);
        let completion = session.call().unwrap();
        assert_eq!(calls(&completion.reply), [r#"read {"path": "calc.py"}"#]);
        assert_eq!(completion.tokens, Some(Tokens { input: 1, cache_read: 287, cache_write: 0, output: 31 }));
        session.conversation.push_reply(&completion.reply);
        assert_eq!(session.step().calls()[0].name, "finish");
    }
}

#[test]
fn field_report_24_parallel_calls_at_one_index_or_none_stay_apart() {
    let ids = [[json!("a"), json!("b")], [Value::Null, Value::Null], [json!("a"), json!("a")]];
    for (index, [first, second]) in
        [json!(0), Value::Null].iter().flat_map(|i| ids.iter().map(move |d| (i, d)))
    {
        let body = fragments(json!([
            {"index": index, "id": first, "function": {"name": "bash", "arguments": "{\"n\":"}},
            {"index": index, "function": {"arguments": "1}"}},
            {"index": index, "id": second, "function": {"name": "bash", "arguments": ""}},
            {"index": index, "function": {"arguments": "{\"n\":"}},
            {"index": index, "function": {"arguments": "2}"}},
        ]));
        let reply = Session::answered(Api::Chat, &body).step();
        assert_eq!(calls(&reply), [r#"bash {"n":1}"#, r#"bash {"n":2}"#], "{body}");
        assert_ne!(reply.calls()[0].id, reply.calls()[1].id);
        assert_eq!(reply.stop(), Stop::ToolUse);
    }
}

#[test]
fn interleaved_fragments_that_repeat_their_name_or_change_their_id_are_joined() {
    let body = fragments(json!([
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": "{\"n\":"}},
        {"index": 1, "id": "b", "function": {"name": "bash", "arguments": "{\"m\":"}},
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": "{}}"}},
        {"index": 1, "id": "c", "function": {"arguments": "2}"}},
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": ""}},
    ]));
    assert_eq!(calls(&Session::answered(Api::Chat, &body).step()), [r#"read {"n":{}}"#, r#"bash {"m":2}"#]);
}

#[test]
fn field_report_25_arguments_as_an_object_or_a_string_are_one_call_and_go_back_as_a_string() {
    let text = r#"{"command":"ls"}"#;
    for arguments in [json!({"command": "ls"}), json!(text)] {
        let chat = fragments(json!([{"id": "a", "function": {"name": "bash", "arguments": arguments}}]));
        let item = json!({"type": "function_call", "call_id": "a", "name": "bash", "arguments": arguments});
        let responses = sse([json!({"type": "response.completed", "response": {"output": [item]}})]);
        for (api, body, place) in [
            (Api::Chat, chat, "/messages/2/tool_calls/0/function/arguments"),
            (Api::Responses, responses, "/input/1/arguments"),
        ] {
            let mut session = Session::answered(api, &body);
            assert_eq!(calls(&session.step()), [format!("bash {text}")]);
            assert_eq!(session.sent().pointer(place), Some(&json!(text)));
        }
    }
}

#[test]
fn an_answer_that_was_not_streamed_is_read_with_its_cache_counts() {
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    let chat = json!({
        "choices": [{"finish_reason": "tool_calls", "message": {"content": "Hi", "tool_calls": [
            {"id": "a", "function": {"name": "bash", "arguments": "{}"}},
        ]}}],
        "usage": {"prompt_tokens": 100, "prompt_tokens_details": details, "completion_tokens": 5},
    });
    let messages = json!({
        "type": "message", "stop_reason": "tool_use",
        "content": [{"type": "text", "text": "Hi"}, {"type": "tool_use", "id": "a", "name": "bash", "input": {}}],
        "usage": {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 5},
    });
    let responses = json!({
        "status": "completed", "error": null,
        "output": [
            {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]},
            {"type": "function_call", "call_id": "a", "name": "bash", "arguments": "{}"},
        ],
        "usage": {"input_tokens": 100, "input_tokens_details": details, "output_tokens": 5},
    });
    for (api, body) in [(Api::Chat, chat), (Api::Messages, messages), (Api::Responses, responses)] {
        let mut session = Session::answered(api, &format!("{body:#}"));
        let completion = session.call().unwrap();
        assert_eq!(calls(&completion.reply), ["bash {}"]);
        assert_eq!([completion.reply.text(), session.shown], ["Hi", "Hi"]);
        assert_eq!(completion.tokens, Some(Tokens { input: 10, cache_read: 60, cache_write: 30, output: 5 }));
    }
}

#[test]
fn usage_is_unknown_when_absent_or_zero_and_includes_hidden_reasoning() {
    let output = |usage: Value| {
        let body = sse([json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})]);
        Session::answered(Api::Chat, &body).call().unwrap().tokens.map(|tokens| tokens.output)
    };
    assert_eq!(output(Value::Null), None);
    assert_eq!(output(json!({"prompt_tokens": 0, "completion_tokens": 0})), None);
    assert_eq!(output(json!({"prompt_tokens": 20, "completion_tokens": 6, "total_tokens": 216})), Some(196));
}

#[test]
fn chat_reasoning_is_joined_and_goes_back_with_unknown_members() {
    let detail = |members: Value| json!({"reasoning_details": [members]});
    let encrypted = json!({"type": "reasoning.encrypted", "index": 0, "data": "xyz"});
    let deltas = [
        json!({"role": "assistant", "reasoning": "ha", "channel": "a", "annotations": [], "audio": null}),
        json!({"role": "assistant", "reasoning": "ha", "channel": "a"}),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "Let", "signature": ""})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": " me"})),
        detail(json!({"type": "reasoning.text", "index": 0, "signature": "s"})),
        detail(encrypted.clone()),
        detail(encrypted.clone()),
        json!({"content": "Hi", "future": {"weight": 0.1 + 0.2}}),
    ];
    let mut session = Session::answered(Api::Chat, &chat(deltas, "stop"));
    assert_eq!(session.step().text(), "Hi");
    let signed = json!({"type": "reasoning.text", "index": 0, "text": "Let me", "signature": "s"});
    let expected = json!({
        "role": "assistant", "content": "Hi", "reasoning": "haha", "channel": "a",
        "reasoning_details": [signed, encrypted, encrypted], "future": {"weight": 0.1 + 0.2},
    });
    assert_eq!(session.sent()["messages"][2], expected);
}

#[test]
fn messages_blocks_go_back_as_they_came_and_a_paused_turn_is_continued() {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let body = sse([
        start(0, json!({"type": "redacted_thinking", "data": "xyz"})),
        start(1, json!({"type": "thinking", "thinking": ""})),
        delta(1, json!({"type": "signature_delta", "signature": "s"})),
        start(2, json!({"type": "text", "text": "", "citations": null})),
        delta(2, json!({"type": "citations_delta", "citation": {"url": "u"}})),
        delta(2, json!({"type": "text_delta", "text": "Hi"})),
        json!({"type": "future_event"}),
        start(3, json!({"type": "server_tool_use", "id": "s", "input": {}})),
        delta(3, json!({"type": "input_json_delta", "partial_json": "{\"q\": 1}"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}}),
        json!({"type": "message_stop"}),
    ]);
    let mut session = Session::answered(Api::Messages, &body);
    assert_eq!(session.step().stop(), Stop::Paused);
    let expected = json!({"role": "assistant", "content": [
        {"type": "redacted_thinking", "data": "xyz"},
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "text", "text": "Hi", "citations": [{"url": "u"}]},
        {"type": "server_tool_use", "id": "s", "input": {"q": 1}},
    ]});
    assert_eq!(session.sent()["messages"].as_array().unwrap()[1..], [expected]);
}

#[test]
fn responses_items_go_back_as_they_came() {
    let text = |text| json!({"type": "output_text", "text": text, "annotations": []});
    let items = [
        json!({"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm"}]}),
        json!({"type": "message", "role": "assistant", "phase": "commentary", "content": [text("a")]}),
        json!({"type": "future_item", "data": [1, null]}),
        json!({"type": "message", "role": "assistant", "id": "m", "content": [text("b"), text("c")]}),
        json!({"type": "function_call", "call_id": "a", "name": "bash", "arguments": "{ }", "future": 1}),
    ];
    let done = items.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
    let end = json!({"type": "response.completed", "response": {"output": []}});
    let mut session = Session::answered(Api::Responses, &sse(done.chain([end])));
    assert_eq!(session.step().text(), "abc");
    assert_eq!(session.sent()["input"].as_array().unwrap()[1..6], items);
}

#[test]
fn responses_items_that_are_never_sent_whole_are_built_from_their_pieces() {
    let body = sse([
        json!({"type": "response.output_item.added", "item": {"type": "message", "content": []}}),
        json!({"type": "response.output_text.delta", "delta": "Hi"}),
        json!({"type": "response.output_item.added", "item": {"type": "function_call", "name": "bash"}}),
        json!({"type": "response.function_call_arguments.delta", "delta": "{\"a\""}),
        json!({"type": "response.incomplete", "response": {}}),
    ]);
    let mut session = Session::answered(Api::Responses, &body);
    let reply = session.step();
    assert_eq!((reply.text(), calls(&reply)), ("Hi".into(), vec![r#"bash {"a""#.into()]));
    assert!(!reply.calls()[0].complete);
    assert_eq!(session.step().calls()[0].name, "finish");
}

#[test]
fn a_responses_message_that_provost_puts_together_has_a_published_form() {
    let mut session = Session::new(Api::Responses, vec![]);
    session
        .conversation
        .push_reply(&Session::answered(Api::Chat, &chat([json!({"content": "Hi"})], "stop")).step());
    assert_eq!(session.sent()["input"][1], json!({"type": "message", "role": "assistant", "content": "Hi"}));

    let mut item = json!({"type": "message", "role": "assistant", "id": "m", "status": "in_progress"});
    let body = sse([
        json!({"type": "response.output_item.added", "item": item}),
        json!({"type": "response.output_text.delta", "delta": "Hi"}),
        json!({"type": "response.incomplete", "response": {}}),
    ]);
    let mut session = Session::answered(Api::Responses, &body);
    session.step();
    item["content"] = json!([{"type": "output_text", "text": "Hi", "annotations": []}]);
    assert_eq!(session.sent()["input"][1], item);
}

#[test]
fn a_refusal_is_told_from_a_finished_turn() {
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    for (api, body) in [
        (Api::Chat, chat([json!({"refusal": "No."})], "stop")),
        (Api::Chat, chat([], "content_filter")),
        (Api::Messages, json!({"type": "message", "content": [], "stop_reason": "refusal"}).to_string()),
        (Api::Responses, json!({"output": [refusal]}).to_string()),
    ] {
        assert_eq!(Session::answered(api, &body).step().stop(), Stop::Refusal, "{body}");
    }
}

fn named(api: Api, name: &str) -> Session {
    Session::with(
        ModelServer::start(vec![]),
        Choice { api: Some(api), name: Some(name.into()), ..Choice::default() },
    )
}

#[test]
fn caching_is_asked_for_where_it_is_not_automatic() {
    let mark = json!({"type": "ephemeral"});
    let anthropic = named(Api::Messages, "claude-x").sent();
    assert_eq!([&anthropic["cache_control"], &anthropic["system"][0]["cache_control"]], [&mark, &mark]);
    assert_eq!(named(Api::Chat, "openrouter:anthropic/claude-x").sent()["cache_control"], mark);
    assert_eq!(named(Api::Chat, "qwen3:8b").sent().get("cache_control"), None);
    assert!(named(Api::Responses, "openai:gpt-x").sent()["prompt_cache_key"].is_string());
}

#[test]
fn the_output_cap_goes_by_the_name_that_the_server_reads() {
    assert_eq!(named(Api::Chat, "gpt-x").sent()["max_completion_tokens"], 16_000);
    assert_eq!(named(Api::Chat, "gpt-oss:20b").sent()["max_tokens"], 16_000);
    assert_eq!(named(Api::Responses, "gpt-x").sent()["max_output_tokens"], 16_000);
}

#[test]
fn gemini_gets_a_stand_in_signature_only_on_a_call_that_it_did_not_make() {
    let mut session = named(Api::Chat, "gemini:gemini-x");
    session.conversation.push_reply(&named(Api::Messages, "claude-x").step());
    session.step();
    let sent = session.sent();
    let signature = |turn: usize| &sent["messages"][turn]["tool_calls"][0]["extra_content"]["google"];
    assert_eq!(signature(2)["thought_signature"], "skip_thought_signature_validator");
    assert!(signature(4)["thought_signature"].as_str().unwrap().starts_with("seal-1"));
    assert_eq!(sent["tools"][0]["function"]["parameters"], json!({"type": "object"}));
}

#[test]
fn the_operator_can_add_and_remove_members_and_move_the_key() {
    let choice = Choice {
        headers: [("api-key".into(), "{key}".into()), ("x-title".into(), "Nightly".into())].into(),
        body: json!({"reasoning_effort": "high", "stream_options": ""}).as_object().unwrap().clone(),
        ..Choice::default()
    };
    let mut session = Session::with(ModelServer::start(vec![]), choice);
    let sent = session.sent();
    assert_eq!((&sent["reasoning_effort"], sent.get("stream_options")), (&json!("high"), None));
    let request = &session.server.requests()[0];
    let headers = ["api-key", "x-title", "authorization"].map(|name| request.header(name));
    assert_eq!(headers, [Some(KEY), Some("Nightly"), None]);
}
