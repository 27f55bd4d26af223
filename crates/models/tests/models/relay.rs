//! A hosted agent's requests are bounded before they are sent, and metered as they pass.

use provost_models::{Api, CallError, Choice, Model, Refused, RelayOutcome, Relayed};
use provost_testkit::{Fault, ModelServer, Turn};
use serde_json::{Value, json};

use crate::session::{APIS, KEY, Session, sse};

const CAP: u64 = 4000;

fn session(api: Api, turns: Vec<Turn>) -> Session {
    let choice = Choice {
        api: Some(api),
        name: Some("ours".into()),
        max_output_tokens: Some(CAP),
        ..Choice::default()
    };
    Session::with(ModelServer::start(turns), choice)
}

fn prepare(model: &Model, members: Value, allowed: &[&str]) -> Result<Relayed, Refused> {
    let (path, list) = match model.api {
        Api::Messages => ("/v1/messages?beta=true", "messages"),
        Api::Responses => ("/responses", "input"),
        Api::Chat | Api::Script => ("/v1/chat/completions", "messages"),
    };
    let mut body = json!({"model": "theirs", list: [{"role": "user", "content": "Fix it."}]});
    body.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    let headers = [
        ("Anthropic-Version", "2023-06-01"),
        ("OpenAI-Project", "other"),
        ("Authorization", "Bearer theirs"),
    ];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let allowed: Vec<_> = allowed.iter().map(|name| name.to_string()).collect();
    Relayed::prepare(model, "POST", path, &headers, body.to_string().as_bytes(), &allowed)
}

fn prepared(api: Api, members: Value) -> Result<Relayed, Refused> {
    prepare(&session(api, vec![]).model, members, &[])
}

fn parts(relayed: &Relayed) -> Vec<Value> {
    relayed.parts().iter().map(|part| serde_json::from_slice(part).unwrap()).collect()
}

/// The outcome, and the status and body that the agent got.
fn relay(session: &mut Session, members: Value) -> (Result<RelayOutcome, CallError>, u16, String) {
    let relayed = prepare(&session.model, members, &[]).unwrap();
    let (mut status, mut body) = (0, Vec::new());
    let outcome = session.client.relay(
        &relayed,
        &mut |given, _| status = given,
        &mut |chunk| body.extend(chunk),
        &|| false,
    );
    (outcome, status, String::from_utf8(body).unwrap())
}

#[test]
fn a_reply_is_metered_in_every_api_whether_streamed_or_not() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let mut session = session(api, vec![Turn::bash("ls").saying("Looking.").usage(70, 9)]);
        session.server.require_key(KEY);
        let (outcome, status, body) = relay(&mut session, json!({"stream": stream}));
        let RelayOutcome { tokens, text, calls, body: kept, .. } = outcome.unwrap();
        assert_eq!(tokens.map(|tokens| (tokens.input, tokens.output)), Some(session.server.billed()));
        assert_eq!(
            (status, &*text, calls),
            (200, "Looking.", vec![("bash".into(), r#"{"command":"ls"}"#.into())])
        );
        assert_eq!((kept, body.starts_with('{')), (body.clone().into_bytes(), !stream));

        let sent = session.server.requests().remove(0);
        assert_eq!((&sent.body["model"], sent.output_cap()), (&json!("ours"), Some(CAP)));
        assert_eq!(sent.body["stream_options"]["include_usage"] == true, api == Api::Chat && stream);
        assert_eq!(
            (sent.header("anthropic-version"), sent.header("openai-project")),
            (Some("2023-06-01"), None)
        );
    }
}

#[test]
fn a_recorded_stream_passes_byte_for_byte() {
    for (api, capture) in [
        (Api::Chat, include_str!("captures/chat.sse")),
        (Api::Messages, include_str!("captures/messages.sse")),
        (Api::Responses, include_str!("captures/responses.sse")),
    ] {
        let (outcome, _, body) = relay(&mut Session::answered(api, capture), json!({"stream": true}));
        assert!(outcome.unwrap().tokens.is_some());
        assert_eq!(body, capture);
    }
}

#[test]
fn an_error_reaches_the_agent_without_the_key_and_a_broken_reply_may_be_billed() {
    for api in APIS {
        let mut session = session(api, vec![Turn::say("Hi").after(Fault::EndEarly).after(Fault::ErrorChunk)]);
        for stream in [false, true] {
            let (outcome, status, _) = relay(&mut session, json!({"stream": stream}));
            assert_eq!((status, outcome.unwrap_err().maybe_billed), (200, true));
        }
        session.server.require_key("another");
        let (outcome, status, body) = relay(&mut session, json!({}));
        assert_eq!((status, outcome.unwrap_err().maybe_billed), (401, false));
        assert!(body.contains("provided: [key]"), "{body}");
        assert_eq!(session.server.billed(), (200, 40));
    }
}

#[test]
fn calls_of_other_tools_than_functions_are_listed() {
    let output = json!([
        {"type": "web_search_call", "action": {"query": "q"}},
        {"type": "custom_tool_call", "name": "apply_patch", "input": "*** Begin"},
    ]);
    let mut session = Session::answered(Api::Responses, &sse([json!({"output": output})]));
    let calls = relay(&mut session, json!({"input": "Fix it."})).0.unwrap().calls;
    assert_eq!(json!(calls), json!([["web_search", r#"{"query":"q"}"#], ["apply_patch", "*** Begin"]]));
}

#[test]
fn the_cap_is_only_ever_lowered_and_thinking_still_fits() {
    for (asked, cap) in
        [(json!(50), 50), (json!(99_000), CAP), (json!(-1), CAP), (json!(0), CAP), (json!("9"), CAP)]
    {
        let relayed = prepared(Api::Chat, json!({"max_completion_tokens": asked, "n_predict": -1})).unwrap();
        assert_eq!(
            (relayed.output_cap, &parts(&relayed)[0]),
            (cap, &json!({"model": "ours", "max_tokens": cap}))
        );
    }
    for (cap, budget, fitted) in
        [(32_000, 2000, json!(2000)), (32_000, 31_999, json!(3000)), (900, 2000, json!(null))]
    {
        let members = json!({"max_tokens": cap, "thinking": {"type": "enabled", "budget_tokens": budget}});
        assert_eq!(parts(&prepared(Api::Messages, members).unwrap())[0]["thinking"]["budget_tokens"], fitted);
    }
}

#[test]
fn what_would_cost_more_is_removed() {
    let cached = json!([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": "1h"}}]);
    let relayed =
        prepared(Api::Messages, json!({"service_tier": "auto", "speed": "fast", "system": cached})).unwrap();
    assert_eq!(["service_tier", "speed"].map(|name| parts(&relayed)[0].get(name).is_some()), [false; 2]);
    assert_eq!(parts(&relayed)[0]["system"][0]["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn input_that_cannot_be_bounded_is_refused_in_the_apis_own_shape() {
    let saying = |block: Value| json!([{"role": "user", "content": [block]}]);
    let linked = json!({"type": "image", "source": {"type": "url", "url": "https://a.example/x"}});
    for (api, members) in [
        (Api::Chat, json!({"n": 2})),
        (Api::Chat, json!({"messages": "Hi"})),
        (
            Api::Chat,
            json!({"messages": saying(json!({"type": "image_url", "image_url": {"url": "https://a.example"}}))}),
        ),
        (Api::Responses, json!({"background": true})),
        (Api::Responses, json!({"previous_response_id": "resp_1"})),
        (Api::Responses, json!({"prompt": {"id": "pmpt_1"}})),
        (Api::Responses, json!({"input": [{"id": "msg_1"}]})),
        (
            Api::Responses,
            json!({"input": [{"type": "function_call_output", "output": [{"type": "input_image", "file_id": "f"}]}]}),
        ),
        (Api::Messages, json!({"messages": saying(json!({"type": "tool_result", "content": [linked]}))})),
        (
            Api::Messages,
            json!({"messages": saying(json!({"type": "document", "source": {"type": "base64", "data": "AA"}}))}),
        ),
    ] {
        let refused = prepared(api, members.clone()).unwrap_err();
        let body: Value = serde_json::from_slice(&refused.body).unwrap();
        assert_eq!((refused.status, body["type"] == "error"), (400, api == Api::Messages), "{members}");
        assert_eq!(body["error"]["message"], format!("Provost: {}", refused.message));
    }
    let call = json!({"type": "tool_use", "input": {"file": "a", "image_url": "https://a.example"}});
    assert!(prepared(Api::Messages, json!({"messages": saying(call)})).is_ok());
}

#[test]
fn the_bound_counts_text_by_the_byte_and_images_by_the_piece() {
    let bound = |block| {
        prepared(Api::Responses, json!({"input": [{"role": "user", "content": [block]}]}))
            .unwrap()
            .input_bound
    };
    assert_eq!(bound(json!({"text": "é".repeat(500)})) - bound(json!({"text": ""})), 1000);
    let image = |bytes| bound(json!({"image_url": format!("data:image/png;base64,{}", "A".repeat(bytes))}));
    assert!(image(4) == image(1 << 20) && image(4) > 50_000);
}

#[test]
fn the_providers_tools_are_removed_wherever_they_are_declared_unless_allowed() {
    let [function, search] =
        [json!({"type": "function", "name": "f"}), json!({"type": "web_search_preview_2025_03_11"})];
    let space = |tools: Value| json!({"type": "namespace", "name": "n", "tools": tools});
    let members = json!({
        "tools": [search, {"type": "shell", "environment": {"type": "container_auto"}}],
        "tool_choice": {"type": "web_search_preview"},
        "input": [{"type": "additional_tools", "tools": [{"type": "mcp"}, space(json!([function, {"type": "novel"}]))]}],
    });
    let model = session(Api::Responses, vec![]).model;
    let relayed = prepare(&model, members.clone(), &[]).unwrap();
    assert_eq!(relayed.removed_tools, ["mcp", "novel", "shell", "web_search"]);
    let item = json!({"type": "additional_tools", "tools": [space(json!([function]))]});
    assert_eq!(parts(&relayed), [json!({"model": "ours", "max_output_tokens": CAP, "store": false}), item]);
    let relayed = prepare(&model, members, &["web_search"]).unwrap();
    assert_eq!(
        (&parts(&relayed)[0]["tools"], relayed.provider_tools),
        (&json!([search]), vec!["web_search".into()])
    );

    let tools =
        json!([{"name": "f", "input_schema": {}}, {"type": "bash_20250124"}, {"type": "web_fetch_20250910"}]);
    let relayed = prepared(Api::Messages, json!({"tools": tools, "mcp_servers": [{}]})).unwrap();
    assert_eq!(relayed.removed_tools, ["mcp", "web_fetch"]);
    assert_eq!(prepared(Api::Chat, json!({"web_search_options": {}})).unwrap().removed_tools, ["web_search"]);
}

#[test]
fn only_a_request_for_a_reply_is_sent() {
    let model = session(Api::Messages, vec![]).model;
    let ask = |method, path| {
        let refused = Relayed::prepare(&model, method, path, &[], b"12345678", &[]).unwrap_err();
        (refused.status, serde_json::from_slice::<Value>(&refused.body).unwrap())
    };
    assert_eq!(ask("GET", "/v1/models?limit=5").1["data"][0]["id"], "ours");
    assert_eq!(ask("POST", "/v1/messages/count_tokens"), (200, json!({"input_tokens": 2})));
    assert_eq!(ask("POST", "/v1/messages").0, 400);
    for path in ["/v1/messages/batches", "/v1/files", "/v1/chat/completions", "/v1/messages/../files"] {
        assert_eq!(ask("POST", path).0, 404);
    }
}
