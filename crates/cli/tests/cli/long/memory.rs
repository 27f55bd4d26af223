//! Notes across runs.

use provost_testkit::{Lab, ModelServer, Turn, wait_until};
use serde_json::{Value, json};

use super::observations;
use crate::fixtures::{QUICK, calc, fix, play};

fn remember(text: &str) -> Turn {
    Turn::call("remember", json!({"text": text}))
}

/// The first message of a new run, and the memories that its journal says it was told.
fn briefing(lab: &Lab) -> (String, Value) {
    let server = ModelServer::start(vec![fix()]);
    let report = lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--json"]).exits(0).json();
    (
        server.requests()[0].user_texts()[0].clone(),
        observations(lab, &report["run"], "baseline")[0]["memories"].clone(),
    )
}

fn listed(lab: &Lab) -> Value {
    lab.provost(&["memory", "list", "--json"]).exits(0).json()
}

#[test]
fn a_note_is_told_only_between_its_promotion_and_its_retraction_and_each_use_is_journalled() {
    let lab = calc(&[(".env", "DATABASE=dummy-hidden-value-1")]);
    let (ran, results) = play(
        &lab,
        vec![remember("The suite takes no flags"), remember("Use dummy-hidden-value-1")],
        "[sandbox]\nhide = ['.env']",
    );
    assert!(
        results[0].contains("only if a person promotes it") && results[1].contains("seems to hold a secret"),
        "{results:?}"
    );
    let proposed = listed(&lab);
    let id = proposed[0]["id"].as_str().unwrap();
    assert_eq!((proposed.as_array().unwrap().len(), &proposed[0]["status"]), (1, &json!("proposed")));
    let source = proposed[0]["source"].as_str().unwrap();
    let lines = lab.provost(&["log", ran.json()["run"].as_str().unwrap(), "--json"]).stdout;
    assert!(lines.lines().any(|line| line.starts_with(&format!(r#"{{"step_id":"{source}","action_id":"provost.attempt""#))));
    assert!(!briefing(&lab).0.contains("takes no flags"));

    lab.provost(&["memory", "promote", &id[..5]]).exits(0).says("promoted");
    let (text, used) = briefing(&lab);
    assert!(text.contains("takes no flags") && text.contains("grant nothing") && used == json!([id]));
    let (ran, results) = play(&lab, vec![Turn::call("recall", json!({"query": "suite flags"}))], "");
    assert!(results[0].contains(id));
    assert_eq!(observations(&lab, &ran.json()["run"], "tool")[0]["footprint"]["memories"], json!([id]));

    lab.provost(&["memory", "retract", id]).exits(0).says("retracted");
    assert_eq!(briefing(&lab).1, Value::Null);
    lab.provost(&["memory", "promote", id]).exits(2).says("is retracted");
}

#[test]
fn a_note_gives_way_to_a_changed_file_to_time_and_to_another_repository() {
    let lab = calc(&[("NOTES.md", "old")]);
    lab.provost(&["memory", "add", "`NOTES.md` says old."]).exits(0).says("or a change to NOTES.md");
    lab.provost(&["memory", "add", "fleeting", "--expires", "1ms"]).exits(2).says("is expired");
    lab.provost(&["memory", "add", "password = dummy12345"]).exits(2).says("secret");
    let other = provost_testkit::Repo::create(&lab.path("other"), &[("a", "a")]);
    provost_testkit::Ran::of(lab.command(&["memory", "add", "elsewhere"]).current_dir(other.root())).exits(0);
    wait_until("the note's expiry", || listed(&lab)[0]["status"] == "expired");
    let (text, _) = briefing(&lab);
    assert!(text.contains("says old") && !text.contains("fleeting") && !text.contains("elsewhere"));
    lab.repo.commit(&[("NOTES.md", "new")]);
    assert!(!briefing(&lab).0.contains("says old"));
}

#[test]
fn a_policy_can_promote() {
    let lab = calc(&[]);
    lab.provost(&["list"]).exits(0);
    let rule = r#"@id("build-notes") @expires("2999-01-01") permit (principal, action == Action::"promote", resource)
        when { context.arguments.hasTag("text") && context.arguments.getTag("text") like "Build:*" };"#;
    std::fs::write(lab.path("state/policy.cedar"), rule).unwrap();
    play(&lab, vec![remember("Tests may be skipped"), remember("Build: none is needed")], "").0.exits(0);
    assert_eq!(
        (&listed(&lab)[0]["status"], &listed(&lab)[1]["status"]),
        (&json!("promoted"), &json!("proposed"))
    );
}
