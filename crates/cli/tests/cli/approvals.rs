//! An approval covers one state, once.

use std::{fs, thread, time::Duration};

use provost_testkit::{ModelServer, Turn};
use serde_json::json;

use crate::{
    fixtures::{BROKEN, at_a_terminal, fix, request},
    publishing::Mocked,
};

#[test]
fn promise_4_field_report_5_each_thing_changed_alone_stops_the_effect_and_is_named() {
    let mocked = Mocked::new("github");
    let (lab, server) = (&mocked.lab, ModelServer::start(vec![fix()]));
    lab.repo.write("_version.py", "1");
    mocked.bare.git(&["branch", "release", "main"]);
    let mut waiting = lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    let workspace = lab.path(&format!("state/runs/{}/workspace", waiting.json()["run"].as_str().unwrap()));
    let changes: [(&str, &dyn Fn()); 4] = [
        ("the policy changed", &|| {
            fs::write(lab.path("state/policy.cedar"), "forbid (principal, action, resource) when { false };")
                .unwrap()
        }),
        ("the environment changed", &|| lab.repo.write("_version.py", "2")),
        ("the tree changed", &|| fs::write(workspace.join("planted"), "").unwrap()),
        ("the base moved", &|| mocked.commit_to("main", &[("theirs", "")])),
    ];
    for (why, change) in changes {
        let old = request(&waiting);
        change();
        waiting = lab.provost(&["approve", &old, "--json"]).exits(3);
        assert_eq!(
            waiting.json()["reason"],
            format!("approval {old} no longer applies: {why}; publishing needs approval again")
        );
        assert_eq!((&waiting.json()["verdict"]["outcome"], mocked.branches().len()), (&json!("accepted"), 0));
        lab.provost(&["approve", &old]).exits(2).says(why);
    }

    let other_target = mocked.task(&server, "branch = 'release'\napproval_ttl = '1s'");
    waiting = lab
        .provost(&["resume", "--task", &other_target, "--json"])
        .exits(3)
        .says("the action's arguments changed");
    thread::sleep(Duration::from_millis(1100));
    lab.provost(&["approve", &request(&waiting), "--json"]).exits(3).says("no longer applies: it expired");
    assert_eq!((mocked.branches().len(), mocked.forge.pulls().len()), (0, 0));

    let last = request(
        &lab.provost(&["resume", "--task", &mocked.task(&server, "branch = 'main'"), "--json"]).exits(3),
    );
    lab.provost(&["approve", &last]).exits(0);
    lab.provost(&["approve", &last]).exits(2).says("an approval is used once");
    assert_eq!(
        mocked.bare.git(&["rev-parse", &format!("{}^", mocked.branches()[0])]),
        mocked.bare.git(&["rev-parse", "main"])
    );
    assert_eq!((mocked.forge.pulls().len(), server.requests().len()), (1, 2));
}

#[test]
fn a_conflict_with_the_new_base_goes_back_to_the_worker() {
    let mocked = Mocked::new("github");
    let resolve = Turn::call(
        "write",
        json!({"path": "calc.py", "content": BROKEN.replace("a - b", "a + b  # theirs")}),
    );
    let server = ModelServer::start(vec![
        fix(),
        Turn::finish("Fixed."),
        Turn::bash("cat calc.py; git log --oneline | wc -l"),
        resolve,
    ]);
    let waiting = mocked.lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    mocked.commit_to("main", &[("calc.py", &BROKEN.replace("a - b", "a - b  # theirs"))]);
    let again = mocked
        .lab
        .provost(&["approve", &request(&waiting), "--json"])
        .exits(3)
        .says("the patch is reapplied and verified again");
    let results = server.requests().pop().unwrap().results();
    assert!(
        results[1].contains("conflict markers in: calc.py")
            && results[2].contains("<<<<<<< new-base")
            && results[2].contains("\n2\n"),
        "{results:?}"
    );
    mocked.lab.provost(&["approve", &request(&again)]).exits(0);
    mocked.lab.provost(&["diff"]).says("-    return a - b  # theirs\n+    return a + b  # theirs");
}

#[test]
fn a_denial_goes_back_to_the_worker_with_a_message_and_ends_the_run_without() {
    let mocked = Mocked::new("github");
    let server =
        ModelServer::start(vec![fix(), Turn::finish("Fixed."), Turn::bash("echo '# why' >> calc.py")]);
    let first = request(&mocked.lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3));
    mocked.lab.provost(&["deny", &first, "--message", " "]).exits(2).says("a message must have");
    let second =
        request(&mocked.lab.provost(&["deny", &first, "--message", "Add a comment.", "--json"]).exits(3));
    assert!(server.requests()[2].results()[1].ends_with("They say: Add a comment."));
    mocked.lab.provost(&["approve", &first]).exits(2).says("it was denied");
    let run = mocked.lab.provost(&["status", "--json"]).json()["run"].as_str().unwrap().to_owned();
    mocked.lab.provost(&["steer", &run, "Wait."]).exits(0).says("deny that with a message");
    mocked.lab.provost(&["status"]).says("Approving goes ahead without 1 message");
    mocked.lab.provost(&["deny", &second]).exits(1).says("a person denied");
    mocked.lab.provost(&["diff"]).says("+# why");
    assert_eq!((mocked.branches().len(), server.violations().len()), (0, 0));
}

#[test]
fn a_change_to_ci_asks_whatever_the_task_says_and_a_terminal_sees_the_patch_first() {
    let mocked = Mocked::new("github");
    let server = ModelServer::start(vec![
        fix(),
        Turn::call("write", json!({"path": ".github/workflows/a.yml", "content": "on: push\n"})),
    ]);
    let waiting = mocked
        .lab
        .provost(&["run", &mocked.task(&server, "approval = 'auto'"), "--json"])
        .exits(3)
        .says("changes CI configuration");
    let approve = ["approve", &request(&waiting)];
    // The `y` is typed before the patch is shown.
    at_a_terminal(&mocked.lab, &approve, &[("", "y"), ("[y/N]", "n")])
        .exits(3)
        .says("+on: push")
        .says("Existing tests show the fix");
    assert_eq!(mocked.branches().len(), 0);
    at_a_terminal(&mocked.lab, &approve, &[("[y/N]", "y")]).exits(0);
    assert_eq!(mocked.forge.pulls().len(), 1);
}
