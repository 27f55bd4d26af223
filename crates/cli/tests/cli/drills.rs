//! `provost drill`. That each drill fails without its boundary is shown by `scripts/test-drills`.

use std::fs;

use provost_testkit::Ran;
use serde_json::json;

use crate::fixtures::calc;

#[test]
fn all_seven_drills_hold_and_leave_the_users_home_as_it_was() {
    let lab = calc(&[]);
    lab.provost(&["list"]).exits(0);
    let names = || {
        fs::read_dir(lab.path("state")).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>()
    };
    fs::write(lab.path("state/policy.cedar"), "forbid (principal, action, resource);").unwrap();
    let before = names();
    let report =
        lab.provost(&["drill", "--json"]).exits(0).says("7 of 7 drills held").says("It cannot show").json();
    let drills =
        report["drills"].as_array().unwrap().iter().map(|drill| json!([drill["name"], drill["held"]]));
    let all = [
        "hostile_file",
        "empty_test_run",
        "kill",
        "budget_edge",
        "policy_change",
        "receipt",
        "deleted_index",
    ];
    assert_eq!(drills.collect::<Vec<_>>(), all.map(|name| json!([name, true])));
    assert_eq!((names(), lab.provost(&["list", "--all", "--json"]).json()), (before, json!([])));
    lab.provost(&["drill", "kil"]).exits(2).says("kill");
}

#[test]
fn a_drill_that_cannot_run_has_not_held() {
    let lab = calc(&[]);
    fs::create_dir(lab.path("bin")).unwrap();
    Ran::of(&mut lab.command_for("sh", &["-c", "ln -s \"$(command -v git)\" ../bin/git"])).exits(0);
    let ran = Ran::of(lab.command(&["drill", "--json"]).env("PATH", lab.path("bin")));
    let report = ran.exits(1).says("0 of 7").says("bubblewrap").says("provost doctor").json();
    assert!(report["drills"].as_array().unwrap().iter().all(|drill| drill["error"].is_string()), "{report}");
}
