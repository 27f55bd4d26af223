//! Deciding in real Chromium. The scenes are in `deciding.cjs`.

use provost_testkit::{Mishap, ModelServer, Relay, Service, Turn, wait_until};
use serde_json::json;

use super::{HOSTILE, Served, UNDO, actors, grant, id};
use crate::{
    fixtures::{QUICK, calc, fix, is_running, request, unique_sleep},
    publishing::Mocked,
};

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_patch_is_read_approved_by_keyboard_and_undone() {
    let (mocked, server) = (Mocked::new("github"), ModelServer::start(vec![fix()]));
    let (lab, served) = (&mocked.lab, Served::start(&mocked.lab, &[]));
    let run = id(&lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3));
    let (token, viewer) = (grant(lab, "on-call", "approver"), grant(lab, "auditor", "viewer"));
    served.browse(lab, "approve", json!({"run": run, "token": token, "viewer": viewer}));
    assert_eq!(actors(lab, &run, "provost.approval.granted")[0], "web:on-call");
    assert_eq!(mocked.forge.pulls().iter().map(|pull| &pull["state"]).collect::<Vec<_>>(), ["closed"]);
}

#[test]
fn promise_4_in_a_browser_a_stale_approval_is_refused_and_no_request_is_swapped_unseen() {
    let mocked = Mocked::new("github");
    let more = |word| [Turn::finish("Fixed."), Turn::bash(&format!("echo '# {word}' >> calc.py"))];
    let server = ModelServer::start([&[fix()][..], &more("second"), &more("third")].concat());
    let waiting = mocked.lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    mocked.commit_to("main", &[("theirs", "")]);
    let facts = json!({"run": id(&waiting), "request": request(&waiting)});
    Served::start(&mocked.lab, &[]).browse(&mocked.lab, "stale", facts);
    assert_eq!((mocked.branches().len(), mocked.forge.pulls().len()), (0, 0));
    mocked.lab.provost(&["status"]).says("a person denied");
}

#[test]
fn promise_3_in_a_browser_a_person_settles_an_unknown_outcome_on_their_word_and_sees_a_refused_undo() {
    let (mut lab, service) = (calc(&[]), Service::start());
    let (relay, submit) = (Relay::to(&service.url()), |name| Turn::call("submit", json!({"name": name})));
    lab.set("SERVICE_TOKEN", Service::TOKEN);
    std::fs::write(lab.path("input.json"), r#"{"type": "object"}"#).unwrap();
    let request =
        format!("url = '{}/unkeyed', token_env = 'SERVICE_TOKEN'", relay.url().trim_end_matches('/'));
    let tool = format!(
        "[[tool]]\nname = 'submit'\ninput = 'input.json'\napproval = 'auto'\nrequest = {{ {request} }}\n{}",
        UNDO.replace("URL", relay.url().trim_end_matches('/'))
    );
    let runs = [("arrived", Mishap::DropReply), ("lost", Mishap::DropRequest)].map(|(name, mishap)| {
        let server = ModelServer::start(vec![submit(name), fix()]);
        relay.once("POST", "/", mishap);
        let task = lab.task(&server, "reruns = 0", &format!("{QUICK}\n{tool}"));
        (id(&lab.provost(&["run", &task, "--json"]).exits(5)), server)
    });
    relay.once("DELETE", "/", Mishap::Status(422));
    let facts = json!({"arrived": runs[0].0, "lost": runs[1].0, "token": grant(&lab, "on-call", "approver")});
    Served::start(&lab, &[]).browse(&lab, "resolve", facts);
    assert_eq!(
        service.records().iter().map(|record| &record["name"]).collect::<Vec<_>>(),
        ["arrived", "lost"]
    );
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_question_is_shown_as_text_and_answered() {
    let (lab, server) =
        (calc(&[]), ModelServer::start(vec![Turn::call("ask", json!({"question": HOSTILE})), fix()]));
    let run = id(&lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--json"]).exits(3));
    let served = Served::start(&lab, &[]);
    served.post(&format!("/runs/{run}/answer"), json!({"text": "No.", "question": "Another?"})).is(409);
    served.browse(&lab, "answer", json!({"run": run, "question": HOSTILE}));
    assert!(server.requests()[1].results()[0].ends_with("Yes, it should."));
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_each_tab_signs_with_its_own_name_and_the_starter_cannot_approve_or_sign_a_cancel() {
    let (mocked, sleep) = (Mocked::new("github"), unique_sleep());
    let (lab, command) = (&mocked.lab, sleep.clone());
    let server = ModelServer::answering(move |request| match request.turns() {
        _ if request.user_texts()[0].contains("Take your time") => Turn::bash(&command),
        0 => fix(),
        _ => Turn::finish("Done."),
    });
    let task = mocked.task(&server, "");
    std::fs::write(&task, format!("second_person = true\n{}", std::fs::read_to_string(&task).unwrap()))
        .unwrap();
    let mut served = Served::start(lab, &["--task", &task]);
    // The server's own link is in the name of the account, which is also who uses the command line.
    let own = request(&lab.provost(&["run", &task, "--json"]).exits(3));
    lab.provost(&["approve", &own]).exits(2).says("a second person must approve it");
    let refused = served.post(&format!("/requests/{own}/approve"), json!({})).is(403);
    assert_eq!(refused["error"]["code"], "needs_second_person");

    let [author, reviewer, token] =
        ["author", "reviewer", "on-call"].map(|name| grant(lab, name, "approver"));
    served.token.clone_from(&author);
    let [run, busy] =
        ["Mend add", "Take your time"].map(|goal| served.start_run(json!({"task": "task", "goal": goal})));
    served.once(&run, "waiting_for_approval");
    wait_until("the command runs", || is_running(&sleep));
    served.browse(
        lab,
        "names",
        json!({"run": run, "busy": busy, "author": author, "reviewer": reviewer, "token": token}),
    );
    served.once(&busy, "cancelled");
    assert_eq!(actors(lab, &run, "provost.approval.granted"), ["web:reviewer"]);
    let signers =
        ["started", "closing", "stopped"].map(|event| actors(lab, &busy, &format!("provost.run.{event}")));
    assert_eq!(signers, [["web:author"], ["web:on-call"], ["web:on-call"]]);
}
