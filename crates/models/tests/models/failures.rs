//! A failed attempt has a name, is never taken for a reply, and never shows the key.

use std::{cell::Cell, time::Duration};

use provost_models::{Api, CallError, Choice, Client, Conversation, resolve};
use provost_testkit::{Fault, ModelServer, Turn};
use serde_json::json;

use crate::session::{APIS, KEY, Session, chat, sse};

/// Fails once, in exactly one request, and succeeds when asked again.
fn failure(api: Api, fault: Fault) -> CallError {
    let mut session = Session::new(api, vec![Turn::bash("ls").after(fault)]);
    let error = session.call().unwrap_err();
    assert_eq!(session.server.requests().len(), 1);
    assert_eq!(session.step().calls()[0].name, "bash");
    error
}

#[test]
fn field_report_26_a_stream_that_ends_early_is_an_error() {
    for api in APIS {
        let error = failure(api, Fault::EndEarly);
        assert_eq!(
            (error.code.as_str(), error.retryable, error.maybe_billed),
            ("stream_ended_early", true, true)
        );
    }
}

#[test]
fn field_report_26_an_error_under_status_200_is_an_error() {
    for api in APIS {
        let error = failure(api, Fault::ErrorChunk);
        assert_eq!((error.code.as_str(), error.retryable, error.maybe_billed), ("stream_error", true, true));
        assert_eq!(error.message, "the model server reported an error: Overloaded");
    }
}

#[test]
fn field_report_26_a_silent_stall_is_an_error() {
    for api in APIS {
        let server = ModelServer::start(vec![Turn::bash("ls").after(Fault::Stall)]);
        let choice = Choice { api: Some(api), stall: Some(Duration::from_millis(100)), ..Choice::default() };
        let error = Session::with(server, choice).call().unwrap_err();
        assert_eq!((error.code.as_str(), error.retryable, error.maybe_billed), ("stalled", true, true));
    }
}

#[test]
fn no_part_of_a_captured_stream_short_of_its_ending_is_a_reply() {
    for (api, capture, ending) in [
        (Api::Chat, include_str!("captures/chat.sse"), r#""finish_reason":"tool_calls""#),
        (Api::Messages, include_str!("captures/messages.sse"), r#""message_stop""#),
        (Api::Responses, include_str!("captures/responses.sse"), r#""usage""#),
    ] {
        let cuts: Vec<_> = (0..capture.find(ending).unwrap()).step_by(23).collect();
        let faults = cuts.iter().map(|&cut| Fault::Status(200, capture[..cut].into()));
        let mut session = Session::new(api, vec![faults.fold(Turn::say(""), Turn::after)]);
        for cut in cuts {
            assert_eq!(session.call().unwrap_err().code.as_str(), "stream_ended_early", "{api} at {cut}");
        }
    }
}

#[test]
fn every_way_of_failing_under_status_200_is_named() {
    let overflow = json!({"code": "context_length_exceeded", "message": "Too long"});
    let failed = json!({"type": "response.failed", "response": {"status": "failed", "error": overflow}});
    for (api, body, code) in [
        (Api::Chat, chat([json!({"content": "Hi"})], ""), "stream_ended_early"),
        (Api::Chat, chat([], "error"), "stream_error"),
        (Api::Chat, chat([], "function_call_filter: MALFORMED_FUNCTION_CALL"), "stream_error"),
        (Api::Chat, sse([json!({"error": {"code": 429, "message": "Busy"}})]), "rate_limited"),
        (Api::Chat, r#"error: {"code":400,"message":"exceeds the context size"}"#.into(), "context_overflow"),
        (Api::Chat, "event: error\ndata: it broke\n\n".into(), "stream_error"),
        (Api::Chat, r#"{"error": "no model is loaded"}"#.into(), "stream_error"),
        (Api::Chat, "<html>Sign in</html>".into(), "malformed_reply"),
        (Api::Messages, "data: {nonsense}\n\n".into(), "malformed_reply"),
        (Api::Messages, sse([json!({"type": "message_stop"})]), "stream_ended_early"),
        (Api::Responses, sse([failed]), "context_overflow"),
        (Api::Responses, sse([json!({"type": "error", "error": overflow})]), "context_overflow"),
        (Api::Responses, json!({"status": "queued", "output": []}).to_string(), "stream_error"),
    ] {
        assert_eq!(failure(api, Fault::Status(200, body.clone())).code.as_str(), code, "{body}");
    }
}

#[test]
fn an_error_status_is_named_by_what_it_means_and_is_not_billed() {
    for (status, error, code, retryable) in [
        (400, json!({"message": "prompt is too long: 210000 tokens"}), "context_overflow", false),
        (400, json!({"message": "This model's maximum context length is 8192"}), "context_overflow", false),
        (400, json!({"message": "Your credit balance is too low"}), "out_of_credit", false),
        (400, json!({"message": "Please pass a valid API key"}), "unauthorized", false),
        (400, json!("gemma does not support tools"), "bad_request", false),
        (307, json!(""), "redirected", false),
        (402, json!({}), "out_of_credit", false),
        (403, json!({}), "forbidden", false),
        (404, json!({}), "not_found", false),
        (429, json!({"type": "insufficient_quota"}), "out_of_credit", false),
        (429, json!({"details": {"error_code": "enforced_spend_limit_reached"}}), "out_of_credit", false),
        (429, json!({"code": "rate_limit_exceeded"}), "rate_limited", true),
        (500, json!({}), "server_error", true),
        (529, json!({"type": "overloaded_error"}), "overloaded", true),
    ] {
        let error = failure(Api::Chat, Fault::Status(status, json!({"error": error}).to_string()));
        assert_eq!(
            (error.code.as_str(), error.retryable, error.maybe_billed),
            (code, retryable, false),
            "{error}"
        );
    }
}

#[test]
fn a_rate_limit_says_how_long_to_wait() {
    let error = failure(Api::Messages, Fault::RetryAfter(7));
    assert_eq!((error.code.as_str(), error.retry_after), ("rate_limited", Some(Duration::from_secs(7))));
}

#[test]
fn a_long_error_page_becomes_one_short_line_without_controls() {
    let error = failure(Api::Chat, Fault::Status(502, "<p>\u{1b}[2Jé\r\n".repeat(50_000)));
    assert!(error.message.starts_with("the model server answered 502: <p> [2Jé <p>"), "{error}");
    assert_eq!(error.message.chars().count(), 1001);
}

#[test]
fn a_wrong_key_names_its_variable_and_is_not_repeated() {
    for api in APIS {
        let mut session = Session::new(api, vec![]);
        session.server.require_key("another");
        let error = session.call().unwrap_err();
        assert_eq!((error.code.as_str(), error.retryable), ("unauthorized", false));
        assert_eq!(error.message, "the model server answered 401: Incorrect API key provided: [key]");
        assert_eq!(error.hint, "check the key in TEST_KEY");
        assert!(!format!("{:?} {}", session.client, json!(session.model)).contains(KEY));
    }
}

#[test]
fn a_key_that_the_server_streams_back_in_pieces_is_masked() {
    for api in APIS {
        let mut session = Session::new(api, vec![Turn::bash(KEY).saying(&format!("It is {KEY}, dum"))]);
        let reply = session.step();
        assert_eq!([reply.text(), session.shown], ["It is [key], dum"; 2]);
        assert!(!json!(reply).to_string().contains(KEY));
    }
    let opaque = chat([json!({"debug": {"headers": [KEY], KEY: 1}})], "stop");
    assert!(!json!(Session::answered(Api::Chat, &opaque).step()).to_string().contains(KEY));
}

#[test]
fn a_call_can_be_cancelled_before_it_is_sent_or_while_it_waits() {
    let mut session = Session::new(Api::Chat, vec![Turn::say("Hello").after(Fault::Stall)]);
    let early = session.client.call(&session.conversation, &mut |_| {}, &|| true).unwrap_err();
    assert_eq!(
        (early.code.as_str(), early.maybe_billed, session.server.connections()),
        ("cancelled", false, 0)
    );

    let heard = Cell::new(false);
    let late = session.client.call(&session.conversation, &mut |_| heard.set(true), &|| heard.get());
    let late = late.unwrap_err();
    assert_eq!((late.code.as_str(), late.retryable, late.maybe_billed), ("cancelled", false, true));
    assert_eq!(session.step().text(), "Hello");
}

#[test]
fn a_connection_that_the_server_closed_while_idle_costs_no_attempt() {
    let mut session = Session::new(Api::Chat, vec![]);
    for _ in 0..20 {
        session.step();
        session.server.hang_up();
    }
    assert_eq!((session.server.requests().len(), session.server.connections()), (20, 20));
}

#[test]
fn a_connection_that_breaks_in_mid_stream_is_an_error() {
    let mut session = Session::new(Api::Messages, vec![Turn::say("Hello").after(Fault::Stall)]);
    let outcome = session.client.call(&session.conversation, &mut |_| session.server.hang_up(), &|| false);
    let error = outcome.unwrap_err();
    assert_eq!((error.code.as_str(), error.maybe_billed), ("stream_ended_early", true));
}

#[test]
fn a_server_that_is_down_is_unreachable_and_bills_nothing() {
    // Bound but not listening, so the port refuses connections and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let choice =
        Choice { url: Some(format!("http://{}", socket.local_addr().unwrap())), ..Choice::default() };
    let model = resolve(choice, &|_| None).unwrap();
    let conversation = Conversation::new(&model, "", &[]);
    let mut client = Client::new(&model, &|_| None).unwrap();
    let error = client.call(&conversation, &mut |_| {}, &|| false).unwrap_err();
    assert_eq!((error.code.as_str(), error.retryable, error.maybe_billed), ("unreachable", true, false));
}
