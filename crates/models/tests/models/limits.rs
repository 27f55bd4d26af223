//! Windows, rates and the scripted server's own ledger.

use std::{
    sync::{Arc, Barrier},
    thread,
    time::Duration,
};

use provost_models::{Api, Choice, Client, Conversation, resolve};
use provost_testkit::{Fault, ModelServer, Turn};
use serde_json::json;

use crate::session::{APIS, Session, sse};

/// About 12,000 tokens of code.
fn long_text() -> String {
    "    let total = items.iter().map(|item| item.price * 12).sum();\n".repeat(700)
}

#[test]
fn field_report_7_a_server_that_discards_history_is_noticed() {
    let mut session = Session::new(Api::Chat, vec![Turn::say("Hm.").usage(4096, 5)]);
    assert_eq!(session.call().unwrap().truncated, None);
    session.conversation.push_user(&long_text());
    let problem = session.call().unwrap().truncated.unwrap();
    assert!(problem.message.contains("counted 4096 input tokens"), "{problem}");
    for setting in ["OLLAMA_CONTEXT_LENGTH", "num_ctx", "context_tokens"] {
        assert!(problem.hint.contains(setting));
    }
}

#[test]
fn an_honest_count_a_cache_and_padding_are_not_taken_for_discarded_history() {
    let usage = json!({"input_tokens": 1500, "cache_read_input_tokens": 10_500, "output_tokens": 1});
    let cached = sse([json!({"type": "message", "content": [], "usage": usage})]);
    let padding = format!("{}{}\n", " ".repeat(200), "=".repeat(200)).repeat(500);
    for (api, turn, text) in [
        (Api::Chat, Turn::say("Hm.").usage(12_000, 5), long_text()),
        (Api::Chat, Turn::say("Hm."), long_text()),
        (Api::Chat, Turn::say("Hm.").usage(3000, 5), padding),
        (Api::Messages, Turn::say("").after(Fault::Status(200, cached)), long_text()),
    ] {
        let mut session = Session::new(api, vec![turn]);
        session.conversation.push_user(&text);
        assert_eq!(session.call().unwrap().truncated, None);
    }
}

#[test]
fn every_providers_overflow_is_recognised_with_its_window() {
    for (error, window) in [
        (json!("prompt is too long: 210000 tokens > 200000 maximum"), Some(200_000)),
        (json!("input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000"), Some(200_000)),
        (
            json!("This model's maximum context length is 8,192 tokens. However, you requested 9000"),
            Some(8192),
        ),
        (json!("Input tokens exceed the configured limit of 272000 tokens."), Some(272_000)),
        (
            json!("The decoder prompt (length 5000) is longer than the maximum model length of 4096."),
            Some(4096),
        ),
        (json!({"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}), Some(4096)),
        (json!("request (5000 tokens) exceeds the available context size (4096 tokens)"), Some(4096)),
        (
            json!("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
            Some(1_048_576),
        ),
        (
            json!("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
            Some(32_768),
        ),
        (json!("Input is too long for requested model."), None),
    ] {
        let fault = Fault::Status(400, json!({"error": error}).to_string());
        let found = Session::new(Api::Chat, vec![Turn::say("").after(fault)]).call().unwrap_err();
        assert_eq!((found.is_overflow(), found.retryable, found.window), (true, false, window), "{error}");
    }
}

#[test]
fn the_server_bills_by_size_and_refuses_what_exceeds_its_window() {
    for api in APIS {
        let server = ModelServer::answering(|request| {
            Turn::bash(&format!("{} {:?}", request.turns(), request.tools()))
        });
        server.count_by_size();
        server.limit_context(4000);
        let mut session = Session::with(server, Choice { api: Some(api), ..Choice::default() });
        session.step();
        assert_eq!(session.step().calls()[0].arguments, json!({"command": r#"1 ["bash"]"#}).to_string());
        let billed = (session.server.requests().iter().map(|request| request.tokens()).sum(), 40);
        session.server.forget_requests();
        session.conversation.push_result(&long_text(), false);
        let error = session.call().unwrap_err();
        assert_eq!((error.is_overflow(), error.window), (true, (api != Api::Responses).then_some(4000)));
        assert_eq!((session.server.billed(), session.server.requests().len()), (billed, 2));
        assert_eq!(session.server.violations(), [""; 0]);
    }
}

#[test]
fn a_request_beyond_the_servers_concurrency_is_told_how_long_to_wait() {
    let meeting = Arc::new(Barrier::new(3));
    let inside = Arc::clone(&meeting);
    let server = ModelServer::answering(move |_| {
        inside.wait();
        inside.wait();
        Turn::say("Done.")
    });
    server.limit_concurrency(2, Duration::from_millis(250));
    let model = resolve(Choice { url: Some(server.url()), ..Choice::default() }, &|_| None).unwrap();
    let call = || {
        Client::new(&model, &|_| None).unwrap().call(
            &Conversation::new(&model, "", &[]),
            &mut |_| {},
            &|| false,
        )
    };
    let error = thread::scope(|scope| {
        (0..2).for_each(|_| drop(scope.spawn(|| call().unwrap())));
        meeting.wait();
        let third = call();
        meeting.wait();
        third.unwrap_err()
    });
    assert_eq!((error.is_rate_limit(), error.pace.retry_after), (true, Some(Duration::from_millis(250))));
    assert_eq!((server.peak_concurrency(), server.turned_away(), server.billed()), (2, 1, (200, 40)));
}

#[test]
fn a_script_goes_on_from_the_turn_that_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("script.jsonl");
    std::fs::write(&script, r#"[{"text": "a"}, {"text": "b"}, {"text": "c"}]"#).unwrap();
    let model =
        resolve(Choice { api: Some(Api::Script), script: Some(script), ..Choice::default() }, &|_| None)
            .unwrap();
    let (mut client, compacted) =
        (Client::new(&model, &|_| None).unwrap(), Conversation::new(&model, "", &[]));
    client.set_turn(1);
    let texts = [(); 2].map(|()| client.call(&compacted, &mut |_| {}, &|| false).unwrap().reply.text());
    assert_eq!(texts, ["b", "c"]);
}
