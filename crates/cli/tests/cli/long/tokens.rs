//! Expiry, revocation and a bar on new tokens, each by itself.

use provost_testkit::{Lab, ModelServer, Turn, wait_until};
use serde_json::json;

use super::{child_goal, delegate};
use crate::fixtures::{QUICK, calc, finish};

/// A run whose one child works until it is stopped, and its id once that child has begun.
fn endless(lab: &Lab, top: &str) -> (ModelServer, std::process::Child, String) {
    let server = ModelServer::answering(|request| match child_goal(request) {
        Some(_) => Turn::bash("sleep 0.2"),
        None => delegate([json!({"goal": "work"})]),
    });
    let provost =
        lab.spawn(&["run", &lab.task(&server, top, &format!("{QUICK}\n[limits]\nrepeats = 0")), "--json"]);
    wait_until("the child's work", || server.requests().len() > 2);
    let run = lab.provost(&["status", "--json"]).json()["run"].as_str().unwrap().to_owned();
    (server, provost, run)
}

#[test]
fn revoking_a_parents_token_stops_its_child_and_only_a_bar_keeps_a_resume_from_a_new_one() {
    let lab = calc(&[]);
    let (server, provost, run) = endless(&lab, "");
    lab.provost(&["token", "revoke", &run]).exits(0).says("Revoked 1 token");
    assert_eq!(finish(provost).exits(6).says("the run's token is revoked").json()["code"], "no_authority");
    let calls = server.requests().len();
    lab.provost(&["token", "bar", &run]).exits(0);
    lab.provost(&["resume"]).exits(6).says("could not be issued");
    assert_eq!(server.requests().len(), calls);
    lab.provost(&["token", "unbar", &run]).exits(0);
    lab.provost(&["resume", "--model-calls", &(calls + 3).to_string()]).exits(4);
    assert!(server.requests().len() > calls);
    let tokens = lab.provost(&["token", "show", "--json"]).json();
    assert_eq!(
        (&tokens["tokens"][0]["state"], &tokens["tokens"][1]["state"]),
        (&json!("revoked"), &json!("valid"))
    );
}

#[test]
#[ignore = "in the slow suite"]
fn tokens_are_renewed_until_that_is_barred_and_then_last_until_they_expire() {
    let lab = calc(&[]);
    let (_server, provost, run) = endless(&lab, "token_ttl = '4s'");
    let tokens = || lab.provost(&["token", "show", &run, "--json"]).json()["tokens"].clone();
    wait_until("the first token's expiry", || tokens()[0]["state"] == "expired");
    assert_eq!(lab.provost(&["status", "--json"]).json()["status"], "waiting_for_tool");
    lab.provost(&["token", "bar", "--all"]).exits(0);
    finish(provost).exits(6).says("has expired");
    assert!(tokens().as_array().unwrap().iter().all(|token| token["state"] != "revoked"));
    lab.provost(&["demo"]).exits(2).says("new tokens are barred");
}
