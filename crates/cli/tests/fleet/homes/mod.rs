//! Fleets' homes that earlier versions wrote, which must open whole for ever.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use provost_testkit::{Lab, ModelServer, Ran, Turn};
use serde_json::Value;

use crate::{
    answers::assert_within,
    fixtures::{QUICK, calc, fix},
    rig::{Fleet, POSTGRES, SEAWEED, TEMPORAL},
};

fn kept() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fleet/homes")
}

fn model() -> ModelServer {
    let turns = [Turn::bash("seq 100000; echo kept >note.txt"), fix()];
    ModelServer::answering(move |request| {
        turns.get(request.turns()).cloned().unwrap_or(Turn::finish("Done."))
    })
}

fn fleet_called(name: &str, lab: Lab) -> Fleet {
    POSTGRES.sql("postgres", &format!("CREATE DATABASE {name}"));
    let fleet = Fleet::on(lab, name.into(), [POSTGRES.port, SEAWEED.port, TEMPORAL.port]);
    fleet.join();
    fleet
}

/// Makes a home with a completed and a paused run, and packs it with its answers into `archive`.
fn write_home(name: &str, archive: &Path) {
    let (mut fleet, server) = (fleet_called(name, calc(&[])), model());
    // A run records where its toolchains are, and the archive must not name anyone's own folders.
    fleet.lab.set("PATH", "/usr/bin:/bin");
    let (lab, dir) = (&fleet.lab, fleet.lab.path("kept"));
    let (_worker, task) = (fleet.worker("writer", &[]), lab.task(&server, "reruns = 0", QUICK));
    lab.provost(&["budget", "set", "nightly", "--model-calls", "1000"]).exits(0);
    let run = |more: &[&str], code| {
        let ran = lab.provost(&[&["run", &task, "--queue", name, "--json"], more].concat()).exits(code);
        ran.json()["run"].as_str().unwrap().to_owned()
    };
    let runs = [run(&["--budget", "nightly"], 0), run(&["--model-calls", "1"], 4)];
    fs::create_dir_all(dir.join("answers")).unwrap();
    let about_runs =
        runs.iter().flat_map(|run| ["status", "log", "why", "diff"].map(|view| format!("{view} {run}")));
    for question in about_runs.chain(["list --all".into(), "budget list".into()]) {
        fs::write(dir.join("answers").join(&question), ask(lab, &question).stdout).unwrap();
    }
    fs::write(dir.join("runs"), format!("{name} {}", runs.join(" "))).unwrap();
    POSTGRES.dump(name, &dir.join("database.sql"));
    SEAWEED.dump(name, &dir.join("objects"));
    let pack = ["-czf", archive.to_str().unwrap(), "--owner=0", "--group=0", "-C", "../kept", "."];
    Ran::of(&mut lab.command_for("tar", &pack)).exits(0);
}

fn ask(lab: &Lab, question: &str) -> Ran {
    lab.provost(&question.split(' ').chain(["--json"]).collect::<Vec<_>>()).exits(0)
}

/// On a new member, which has nothing but the database and the bucket.
fn check_home(archive: &Path, name: &str) {
    let lab = calc(&[]);
    let dir = lab.path("kept");
    fs::create_dir(&dir).unwrap();
    Ran::of(
        &mut lab.command_for("tar", &["--no-same-owner", "-xf", archive.to_str().unwrap(), "-C", "../kept"]),
    )
    .exits(0);
    let fleet = fleet_called(name, lab);
    POSTGRES.restore(name, &dir.join("database.sql"));
    SEAWEED.restore(name, &dir.join("objects"));
    let questions: Vec<_> = fs::read_dir(dir.join("answers")).unwrap().flatten().collect();
    assert!(questions.len() >= 10);
    for file in questions {
        let (question, then) =
            (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap());
        let now = ask(&fleet.lab, &question);
        if question.starts_with("log") {
            assert_eq!(then, now.stdout, "{question}");
        } else {
            assert_within(&serde_json::from_str::<Value>(&then).unwrap(), &now.json(), &question);
        }
    }

    let runs = fs::read_to_string(dir.join("runs")).unwrap();
    let [queue, completed, paused] = runs.split(' ').collect::<Vec<_>>()[..] else { panic!("{runs}") };
    let (_worker, server) = (fleet.worker("reader", &["--queue", queue]), model());
    let task = fleet.lab.task(&server, "reruns = 0", QUICK);
    fleet.lab.provost(&["resume", paused, "--task", &task, "--model-calls", "9"]).exits(0);
    fleet.lab.provost(&["diff", paused]).exits(0).says("+kept").says("+    return a + b");
    for run in [completed, paused] {
        fleet.lab.provost(&["replay", run]).exits(0);
        fleet.check(run).0.exits(0);
    }
}

#[test]
fn a_home_of_this_version_is_whole_after_a_dump_and_a_restore() {
    let scratch = tempfile::tempdir().unwrap();
    let keep = env::var("KEEP_HOME").ok();
    let archive = keep
        .as_ref()
        .map_or(scratch.path().join("home.tar.gz"), |name| kept().join(format!("{name}.tar.gz")));
    assert!(!archive.exists(), "a home that has been released is never replaced");
    write_home(&format!("written_by_{}", keep.as_deref().unwrap_or("this")), &archive);
    check_home(&archive, "restored");
}

#[test]
fn every_earlier_home_gives_the_answers_that_it_gave_and_its_runs_go_on() {
    let files = fs::read_dir(kept()).unwrap().flatten().map(|file| file.path());
    let archives: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "gz")).collect();
    assert!(!archives.is_empty());
    for (number, archive) in archives.iter().enumerate() {
        check_home(archive, &format!("earlier_{number}"));
    }
}
