//! Starting and following a run in real Chromium, and checking its receipt. The scenes are in `following.cjs`.

use provost_core::Digest;
use provost_testkit::{Fault, Hosted, ModelServer, Person, Turn};
use serde_json::json;

use super::{HOSTILE, Served, id};
use crate::{
    fixtures::{QUICK, calc, fix, play},
    publishing::Mocked,
};

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_the_box_decides_whether_a_run_publishes_and_a_double_click_starts_one() {
    let mocked = Mocked::new("github");
    let server =
        ModelServer::answering(|request| if request.turns() == 0 { fix() } else { Turn::finish("Done.") });
    let served = Served::start(&mocked.lab, &["--task", &mocked.task(&server, "approval = 'auto'")]);
    served.browse(&mocked.lab, "start", json!({}));
    let operations = |place: usize| {
        let run = served.get("/runs")["runs"][place]["run"].as_str().unwrap().to_owned();
        served.get(&format!("/runs/{run}"))["operations"].as_array().unwrap().len()
    };
    assert_eq!((operations(1), operations(0), mocked.forge.pulls().len()), (0, 2, 1));
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_paused_run_shows_what_was_refused_or_estimated_and_is_resumed_followed_and_searched() {
    let mut turns: Vec<_> =
        (1..=24).map(|step| Turn::bash(&format!("echo needle-$(({step} + 0))"))).collect();
    turns[0] = turns[0].clone().after(Fault::EndEarly);
    turns.push(Turn::bash("sleep 600"));
    let (lab, server) = (calc(&[]), ModelServer::start(turns));
    let rest = format!("price = {{ input = 3.0, output = 15.0 }}\n{QUICK}\n[limits]\nmodel_calls = 3");
    let run = id(&lab.provost(&["run", &lab.task(&server, "", &rest), "--json"]).exits(4));
    lab.provost(&["resume", "--usd", "0.001"]).exits(2).says("that the run has already used");
    let served = Served::start(&lab, &[]);
    for limits in [json!({"usd": 1e30}), json!({"wall": "1e30h"}), json!({"wall": "99999999999999999999h"})] {
        let refusal = served.post(&format!("/runs/{run}/resume"), limits);
        assert!((400..500).contains(&refusal.status), "{}", refusal.body);
    }
    served.browse(&lab, "live", json!({"run": run}));
    assert_eq!(lab.provost(&["status", "--json"]).json()["status"], "cancelled");
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_receipt_says_which_artifact_is_damaged_even_if_the_report_needs_it() {
    let lab = calc(&[]);
    let (ran, results) = play(&lab, vec![Turn::bash("echo only in this run")], "");
    let other = id(&play(&lab, vec![Turn::bash("echo other > other.txt")], "").0);
    let log = lab.provost(&["log", &other, "--json"]).stdout;
    let judged = log.lines().rfind(|line| line.contains("provost.verification")).unwrap();
    let judged: serde_json::Value = serde_json::from_str(judged).unwrap();
    let verdict = judged["params"]["event"]["observation"]["verdict"].as_str().unwrap();
    let output = Digest::of(&results[0]).to_string();
    let journal = rusqlite::Connection::open(lab.path("state/journal.sqlite")).unwrap();
    for digest in [&output, verdict] {
        let damage = "UPDATE artifacts SET bytes = x'00' WHERE digest = ?";
        assert_eq!(journal.execute(damage, [hex::decode(digest).unwrap()]), Ok(1));
    }
    let facts =
        json!({"output": id(&ran), "outputDigest": output, "verdict": other, "verdictDigest": verdict});
    Served::start(&lab, &[]).browse(&lab, "damaged", facts);
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_pull_requests_rounds_show_what_caused_each() {
    let hosted = Hosted::on_mock("gitlab", calc(&[]));
    let turns = vec![
        fix(),
        Turn::finish("Add them"),
        Turn::bash("echo mended >NEWS.md"),
        Turn::finish("Write the news"),
    ];
    let (lab, server) = (&hosted.lab, ModelServer::start(turns));
    let task =
        lab.task(&server, "reruns = 0", &format!("{QUICK}\n{}approval = 'auto'", hosted.publish_table()));
    lab.provost(&["budget", "set", "night", "--tokens", "100000000"]).exits(0);
    hosted.label(hosted.open_issue(Person::Maintainer, "add subtracts", ""), Person::Maintainer);
    let poll = || {
        lab.provost(&["watch", "--once", "--label", Hosted::LABEL, "--budget", "night", "--task", &task])
            .exits(0)
    };
    poll();
    hosted.comment_on_line(hosted.only_pull().0, Person::Maintainer, ("calc.py", 2), HOSTILE);
    poll();
    let run = id(&lab.provost(&["status", "--json"]));
    Served::start(lab, &[]).browse(lab, "rounds", json!({"run": run, "comment": HOSTILE}));
}

#[test]
#[ignore = "in the slow suite"]
fn in_a_browser_a_further_commit_is_shown_against_the_branch() {
    let hosted = Hosted::on_mock("gitlab", calc(&[]));
    let (lab, server) = (
        &hosted.lab,
        ModelServer::start(vec![fix(), Turn::bash("rm NOTICE"), Turn::say("Add them plainly")]),
    );
    hosted.push("feature", &[("NOTICE", "Keep this line.\n")]);
    hosted.open_pull("feature", "Add a notice", "");
    let task = lab.task(&server, "reruns = 0", &format!("{QUICK}\n{}", hosted.publish_table()));
    let run = id(&lab.provost(&["run", "Mend add", "--pr", "1", "--task", &task, "--json"]).exits(3));
    Served::start(lab, &[]).browse(lab, "commit", json!({"run": run}));
}
