//! Collection and redaction: what goes, what stays, and that all still reads and checks.

use std::{fs, io::Write, process::Stdio};

use provost_testkit::{Lab, ModelServer, Ran, Turn, wait_until};
use serde_json::{Value, json};

use super::{Bundle, delegated, each, exports::loaded, published, run_of, text};
use crate::fixtures::{QUICK, calc, finish, fix, holders_of, play};

const SECRET: &str = "hunter\"2-dummy-private";

fn gc(lab: &Lab, args: &[&str]) -> Value {
    lab.provost(&[&["gc", "--json"], args].concat()).exits(0).json()
}

fn redact_text(lab: &Lab, secret: &str) -> Ran {
    let mut provost =
        lab.command(&["redact", "--text", "--reason", "a password"]).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(provost.stdin.take().unwrap(), "{secret}").unwrap();
    finish(provost)
}

#[track_caller]
fn still_reads(lab: &Lab, run: &str) {
    for view in [&["status"][..], &["status", "--markdown"], &["log", "--full"], &["why"], &["replay"]] {
        lab.provost(&[view, &[run]].concat()).exits(0);
    }
    lab.provost(&["list"]).exits(0).says(run);
    ["prov", "atif", "otlp"].iter().for_each(|format| drop(loaded(lab, run, format)));
}

#[test]
#[ignore = "in the slow suite"]
fn a_collected_run_still_reports_and_checks_and_says_what_is_gone() {
    let (mocked, run) = published();
    let lab = &mocked.lab;
    let large = run_of(&play(lab, vec![Turn::bash("seq 300000")], "").0.exits(0));
    let (parent, child) = delegated(lab, vec![]);
    let verdict = lab.provost(&["status", &run, "--json"]).json()["verdict"].take();
    assert_eq!(
        (gc(lab, &[])["collected"].take(), gc(lab, &["--max-size", "1G"])["collected"].take()),
        (json!([]), json!([]))
    );
    let before = gc(lab, &["--older-than", "1ms", "--dry-run"]);
    assert_eq!(before["collected"], json!([run, large, parent]));
    lab.provost(&["diff", &run]).exits(0).says("a + b");

    // The oldest go first, and no more than are needed.
    let most = (before["bytes_before"].as_u64().unwrap() - 1_000_000).to_string();
    let done = gc(lab, &["--max-size", &most]);
    assert_eq!((&done["collected"], &done["over_size"]), (&json!([run, large]), &json!(false)), "{done}");
    assert!(
        !lab.path("state/runs").join(&run).exists()
            && fs::read_dir(lab.path("state/artifacts")).unwrap().count() == 0
    );
    assert_eq!(Bundle::of(lab, &parent).valid()["collected"], 0);
    assert_eq!(gc(lab, &[&child])["collected"], json!([parent]));

    for run in [&run, &parent] {
        still_reads(lab, run);
        Bundle::of(lab, run).check(&[]).exits(0).says("the signer has collected").says("accepted, 2 passed");
        lab.provost(&["log", run]).says("was collected");
        lab.provost(&["export", run, "--format", "dot"]).says("were collected by `provost gc`");
    }
    assert_eq!(lab.provost(&["status", &run, "--json"]).json()["verdict"], verdict);
    for refused in [&["diff", &run][..], &["undo", &format!("{run}-op2")], &["rewind", &run, "1"]] {
        lab.provost(refused).exits(2).says("collected by `provost gc`");
    }
    assert_eq!(lab.provost(&["search", "299999", "--json"]).json()["hits"], json!([]));
    let (fresh, bundle) =
        (run_of(&play(lab, vec![Turn::bash("seq 300000")], "").0.exits(0)), Bundle::of(lab, &run));
    assert_eq!(Bundle::of(lab, &fresh).valid()["collected"], 0);
    fs::remove_file(bundle.dir.join("removals.jsonl")).unwrap();
    assert_eq!(bundle.flaw(&[])["code"], "missing_artifact");
}

#[test]
fn an_age_of_zero_collects_an_ended_run_and_diff_then_names_its_patch() {
    let lab = calc(&[]);
    let run = run_of(&play(&lab, vec![], "").0.exits(0));
    assert_eq!(gc(&lab, &["--older-than", "0s"])["collected"], json!([run]));
    lab.provost(&["diff", &run]).exits(2).says(&format!("the patch of run {run} was collected"));
}

#[test]
fn nothing_that_an_unfinished_run_its_child_or_a_memory_needs_is_collected() {
    let lab = calc(&[]);
    let shared = || Turn::bash("seq 100000");
    lab.provost(&["memory", "add", "The suite takes no flags"]).exits(0);
    let ended = run_of(&play(&lab, vec![shared()], "").0.exits(0));
    let server = ModelServer::answering(move |request| {
        match (request.user_texts()[0].contains("Mend it"), request.turns()) {
            (true, 0) => fix(),
            (false, 0) => Turn::call("delegate", json!({"goal": "Mend it", "owns": ["calc.py"]})),
            (false, 1) => shared(),
            _ => Turn::finish("Done."),
        }
    });
    let task = lab.task(&server, "reruns = 0", &format!("{QUICK}\n[limits]\nmodel_calls = 4"));
    let paused = run_of(&lab.provost(&["run", &task, "--json"]).exits(4));

    let done = gc(&lab, &["--older-than", "1ms", "--max-size", "64K"]);
    assert_eq!(
        (&done["collected"], each(&done["kept"], "run"), &done["over_size"]),
        (&json!([ended]), vec![&*paused], &json!(true))
    );
    let output = text(&lab.provost(&["search", "54321", "--json"]).json()["hits"][0]["artifact"]).to_owned();
    lab.provost(&["redact", &output]).exits(2).says(&format!("run {paused} still needs"));
    lab.provost(&["resume", &paused, "--model-calls", "9"]).exits(0);
    assert_eq!(Bundle::of(&lab, &paused).valid()["collected"], 0);
    lab.provost(&["memory", "list"]).exits(0).says("takes no flags");
}

#[test]
fn runs_that_start_and_work_beside_gc_lose_nothing() {
    let lab = calc(&[]);
    let server = ModelServer::answering(|request| {
        [Turn::bash("seq 100000"), fix(), Turn::finish("Done.")][request.turns()].clone()
    });
    let (task, mut ended) = (lab.task(&server, "reruns = 0", QUICK), None::<String>);
    for _ in 0..4 {
        // It makes the very content that is being collected, and starts from the same cached baseline.
        let mut provost = lab.spawn(&["run", &task, "--json"]);
        wait_until("the run ends", || {
            ended.iter().for_each(|run| drop(gc(&lab, &[run])));
            provost.try_wait().unwrap().is_some()
        });
        let run = ended.insert(run_of(&finish(provost).exits(0)));
        assert_eq!(Bundle::of(&lab, run).valid()["collected"], 0);
    }
}

#[test]
fn a_redacted_text_is_nowhere_in_the_home_and_the_chain_stays_valid() {
    let lab = calc(&[]);
    let turns =
        vec![Turn::bash(&format!("echo '{SECRET}'; seq 100000")).saying(SECRET), fix(), Turn::finish(SECRET)];
    let (server, goal) = (ModelServer::start(turns), format!("Log in with {SECRET}"));
    let task = lab.task(&server, "reruns = 0", QUICK);
    fs::write(&task, fs::read_to_string(&task).unwrap().replace("Make the tests pass", &goal)).unwrap();
    let run = run_of(&lab.provost(&["run", &task, "--json"]).exits(0));
    lab.provost(&["memory", "add", &goal]).exits(0);
    let (lines, holders) = (Bundle::of(&lab, &run).lines(), |dir: &str| {
        Ran::of(&mut lab.command_for("grep", &["-rl", "dummy-private", dir])).stdout
    });
    lab.provost(&["search", "private"]).exits(0).says(&run);
    assert_ne!(holders_of(&lab, "dummy-private"), [""; 0]);

    redact_text(&lab, "2-du").exits(2).says("at least 6");
    redact_text(&lab, "criteria").exits(2).says("could not be read without");
    redact_text(&lab, SECRET).exits(0).says(&format!("of {run}")).says("have left this home");
    let bundle = Bundle::of(&lab, &run);
    assert_eq!(
        (holders_of(&lab, "dummy-private").join(" "), holders(bundle.dir.to_str().unwrap()), bundle.lines()),
        (String::new(), String::new(), lines)
    );
    bundle.check(&[]).exits(0).says("the signer has redacted");
    still_reads(&lab, &run);
    for view in [&["status", "--json"][..], &["list"], &["memory", "list"], &["search", "log", "in", "with"]]
    {
        lab.provost(view).exits(0).says("Log in with [redacted]");
    }
    assert_eq!(lab.provost(&["search", "dummy-private", "--json"]).json()["hits"], json!([]));
    lab.provost(&["rewind", &run, "1"]).exits(0);
}

#[test]
#[ignore = "in the slow suite"]
fn any_one_artifact_is_either_redacted_with_all_still_readable_or_refused() {
    let (mocked, run) = published();
    let lab = &mocked.lab;
    let files = fs::read_dir(Bundle::of(lab, &run).dir.join("artifacts")).unwrap();
    let mut redacted = 0;
    for digest in files.map(|file| file.unwrap().file_name().into_string().unwrap()) {
        match lab.provost(&["redact", &digest[..10], "--reason", "private"]) {
            done if done.code == Some(0) => redacted += 1,
            refused => drop(refused.exits(2).says("--text")),
        }
    }
    assert!(redacted > 9 && Bundle::of(lab, &run).valid()["redacted"].as_array().unwrap().len() == redacted);
    still_reads(lab, &run);
    lab.provost(&["log", &run]).says("was redacted: private");
    lab.provost(&["diff", &run]).exits(2).says("was redacted");
    lab.provost(&["undo", &format!("{run}-op1")]).exits(0);
}

#[test]
fn each_line_of_a_text_is_redacted_however_it_is_escaped_and_only_the_present_key_vouches_for_that() {
    let lab = crate::fixtures::calc(&[]);
    let write =
        Turn::raw_call("write", r#"{"path": "address", "content": "Caf\u00e9 Quince\n12 Medlar Lane\n"}"#);
    let run = run_of(&play(&lab, vec![write, Turn::call("read", json!({"path": "address"}))], "").0.exits(0));
    redact_text(&lab, "Café Quince\n12 Medlar Lane").exits(0);
    let old = Bundle::of(&lab, &run);
    for artifact in fs::read_dir(old.dir.join("artifacts")).unwrap() {
        let content = String::from_utf8_lossy(&fs::read(artifact.unwrap().path()).unwrap()).into_owned();
        assert!(!content.contains("Quince") && !content.contains("Medlar"), "{content}");
    }
    assert!(!lab.provost(&["status"]).stdout.contains("provost apply"));

    lab.provost(&["key", "rotate"]).exits(0);
    let new = Bundle::of(&lab, &run);
    new.valid();
    fs::copy(old.dir.join("removals.dsse.json"), new.dir.join("removals.dsse.json")).unwrap();
    assert_eq!(new.flaw(&[])["code"], "retired_key");
}
