//! Whatever is pushed, the history that goes out is one that the API accepts.

use provost_core::Tokens;
use provost_models::{Api, Choice, Conversation, Reply, Stop, ToolSpec};
use provost_testkit::{ModelServer, Turn};
use serde_json::json;

use crate::session::{APIS, KEY, Session, calls, chat, sse};

fn three_calls() -> Turn {
    Turn::calls(["a", "b", "c"].map(|command| ("bash", json!({"command": command}))).to_vec())
}

#[test]
fn a_tool_loop_runs_on_one_connection_in_every_api() {
    for api in APIS {
        let turns = vec![Turn::bash("ls é").saying("Looking…").usage(70, 9), Turn::say("Done.")];
        let mut session = Session::new(api, turns);
        session.server.require_key(KEY);
        let first = session.call().unwrap();
        assert_eq!(first.tokens, Some(Tokens { input: 70, output: 9, ..Tokens::default() }));
        assert_eq!(calls(&first.reply), [r#"bash {"command":"ls é"}"#]);
        assert_eq!((first.reply.text().as_str(), first.reply.stop()), ("Looking…", Stop::ToolUse));
        session.conversation.push_reply(&first.reply);
        session.conversation.push_result("a.py", false);
        assert_eq!(session.step().stop(), Stop::Done);
        session.conversation.push_user("Not yet.");
        assert_eq!(session.step().calls()[0].name, "finish");

        let last = session.server.requests().pop().unwrap();
        assert_eq!(last.system(), "Be careful.");
        assert_eq!(last.user_texts(), ["Fix it.", "Not yet."]);
        assert_eq!(last.results(), ["a.py"]);
        assert_eq!(session.shown, "Looking…Done.");
        assert_eq!(session.server.connections(), 1, "{api}");
    }
}

#[test]
fn field_report_3_every_call_has_a_result_and_results_precede_text() {
    for api in APIS {
        let mut session = Session::new(api, vec![three_calls()]);
        session.step();
        session.conversation.push_result("done", false);
        session.conversation.push_user("The run was resumed.");
        session.conversation.push_user("Hurry.");
        session.conversation.push_result("unknown", true);
        session.step();
        session.step();
        let last = session.server.requests().pop().unwrap();
        assert_eq!(last.results()[..3], ["done", "unknown", "This call has no result. It may not have run."]);
        assert_eq!(last.user_texts(), ["Fix it.", "The run was resumed.", "Hurry."]);
    }
}

#[test]
fn nothing_empty_is_sent_and_a_spare_result_is_not_lost() {
    for api in APIS {
        let turns = vec![Turn::say(""), Turn::say(" \n"), Turn::bash("true").saying("\n\n")];
        let mut session = Session::new(api, turns);
        assert_eq!(session.step().text(), "");
        session.conversation.push_user(" ");
        session.step();
        session.step();
        session.conversation.push_result("", false);
        session.conversation.push_result("spare", false);
        session.step();
        let last = session.server.requests().pop().unwrap();
        assert_eq!(last.results(), ["(no output)"]);
        assert_eq!(last.user_texts(), ["Fix it.", "Continue.", "Continue.", "spare"]);
    }
}

#[test]
fn malformed_calls_reach_the_caller_as_written_and_leave_the_history_valid() {
    let written =
        [("bash", r#"{"command": "#), ("bash", "[1]"), ("no such.tool", r#"{"a":"\ud800"}"#), ("", "{}")];
    for api in APIS {
        let mut session = Session::new(api, written.map(|(tool, text)| Turn::raw_call(tool, text)).to_vec());
        for (tool, text) in written {
            assert_eq!(calls(&session.step()), [format!("{tool} {text}")]);
            session.conversation.push_result("bad call", true);
        }
        assert_eq!(session.step().calls()[0].name, "finish");
    }
}

#[test]
fn a_call_without_arguments_has_an_empty_object() {
    for api in APIS {
        assert_eq!(calls(&Session::new(api, vec![Turn::raw_call("bash", "")]).step()), ["bash {}"]);
    }
}

#[test]
fn only_the_call_that_the_cap_cut_off_is_incomplete() {
    for api in APIS {
        let mut session = Session::new(api, vec![three_calls().cut_off()]);
        let reply = session.step();
        assert_eq!(reply.stop(), Stop::OutputCap);
        assert_eq!(reply.calls().iter().map(|call| call.complete).collect::<Vec<_>>(), [true, true, false]);
        assert_eq!(session.step().calls()[0].name, "finish");
    }
}

#[test]
fn reasoning_that_the_cap_cut_off_is_not_sent_back() {
    let messages = sse([
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "Hmm"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}),
        json!({"type": "message_stop"}),
    ]);
    let responses = sse([
        json!({"type": "response.output_item.added", "item": {"type": "reasoning", "id": "Hmm"}}),
        json!({"type": "response.incomplete", "response": {"output": []}}),
    ]);
    for (api, body) in [(Api::Messages, messages), (Api::Responses, responses)] {
        let mut session = Session::answered(api, &body);
        assert_eq!(session.step().stop(), Stop::OutputCap);
        assert!(!session.sent().to_string().contains("Hmm"));
        assert_eq!(session.server.violations(), [""; 0]);
    }
}

#[test]
fn missing_and_repeated_ids_are_made_unique_across_turns() {
    let call = |index, id| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": "bash"}}]});
    let body = chat([call(0, "call00001"), call(1, "call00001"), call(2, "")], "tool_calls");
    let mut session = Session::answered(Api::Chat, &body);
    let reply = session.step();
    let ids: Vec<_> = reply.calls().into_iter().map(|call| call.id).collect();
    assert_eq!(ids, ["call00001", "call00002", "call00003"]);
    session.conversation.push_reply(&reply);
    assert_eq!(session.sent()["messages"][6]["tool_calls"][0]["id"], "call00004");
    assert_eq!(session.server.violations(), [""; 0]);
}

/// A new session on the same server, with the history replayed from stored replies.
fn resumed(session: Session, choice: Choice, replies: &[Reply], result: &str) -> Session {
    let mut session = Session::with(session.server, choice);
    for reply in replies {
        session.conversation.push_reply(&serde_json::from_value(json!(reply)).unwrap());
        session.conversation.push_result(result, false);
    }
    session
}

fn two_steps(api: Api) -> (Session, [Reply; 2]) {
    let mut session = Session::new(api, vec![Turn::bash("a").saying("First."), Turn::bash("b")]);
    let replies = [(); 2].map(|()| {
        let reply = session.step();
        session.conversation.push_result("ok", false);
        reply
    });
    (session, replies)
}

#[test]
fn a_resume_sends_the_same_request() {
    for api in APIS {
        let (mut session, replies) = two_steps(api);
        let before = session.sent();
        assert!(before.to_string().contains("seal-1"));
        let mut session = resumed(session, Choice { api: Some(api), ..Choice::default() }, &replies, "ok");
        assert_eq!(session.sent(), before);
        assert_eq!(session.server.violations(), [""; 0]);
    }
}

#[test]
fn the_server_notices_a_history_that_was_rewritten_under_a_signature() {
    let (session, replies) = two_steps(Api::Messages);
    let choice = Choice { api: Some(Api::Messages), ..Choice::default() };
    let mut session = resumed(session, choice, &replies, "rewritten");
    assert_eq!(session.call().unwrap_err().code.as_str(), "bad_request");
    assert!(session.server.violations()[0].contains("bound to a different conversation"));
}

#[test]
fn another_model_gets_the_text_and_calls_without_the_opaque_data() {
    for (from, to) in APIS.into_iter().flat_map(|from| APIS.map(|to| (from, to))) {
        let (session, replies) = two_steps(from);
        let choice =
            Choice { api: Some(to), name: (from == to).then(|| "other".into()), ..Choice::default() };
        let mut session = resumed(session, choice, &replies, "ok");
        let sent = session.sent().to_string();
        assert!(sent.contains("First.") && !sent.contains("seal-"), "{sent}");
        assert_eq!(session.server.violations(), [""; 0]);
    }
}

#[test]
fn an_id_that_only_its_own_model_accepts_is_replaced_for_another() {
    let call = json!({"tool_calls": [{"id": "functions.bash:0", "function": {"name": "bash"}}]});
    let mut session = Session::answered(Api::Chat, &chat([call], "stop"));
    let reply = session.step();
    assert_eq!(session.sent()["messages"][3]["tool_call_id"], "functions.bash:0");
    let choice = Choice { api: Some(Api::Messages), ..Choice::default() };
    let mut session = resumed(session, choice, &[reply], "ok");
    assert_eq!(session.sent()["messages"][2]["content"][0]["tool_use_id"], "call00001");
}

#[test]
fn a_stored_reply_holds_its_content_once() {
    for api in APIS {
        let reply = Session::new(api, vec![Turn::bash("needle").saying("haystack")]).step();
        let stored = json!(reply).to_string();
        assert_eq!(
            [stored.matches("needle").count(), stored.matches("haystack").count()],
            [1, 1],
            "{stored}"
        );
    }
}

#[test]
fn the_instant_server_plays_its_turns_in_order() {
    for api in APIS {
        let server = ModelServer::instant(vec![Turn::say("one"), Turn::say("two")]);
        let mut session = Session::with(server, Choice { api: Some(api), ..Choice::default() });
        let texts = [(); 4].map(|()| session.call().unwrap().reply.text());
        assert_eq!(texts, ["one", "two", "", ""]);
        assert_eq!((session.server.arrivals().len(), session.server.connections()), (4, 1));
    }
}

#[test]
fn a_tool_whose_schema_has_alternatives_at_the_top_is_offered_in_every_api() {
    let schema = json!({"type": "object", "anyOf": [{"required": ["id"]}, {"required": ["url"]}]});
    let tools = [ToolSpec { name: "get".into(), description: "Gets.".into(), schema }];
    for api in APIS {
        let mut session = Session::new(api, vec![Turn::say("Done.")]);
        session.conversation = Conversation::new(&session.model, "", &tools);
        assert_eq!(session.step().text(), "Done.");
    }
}
