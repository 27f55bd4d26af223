//! Looking at runs and freeing space work on a disk that has no byte left.

use std::fs;

use provost_testkit::{Lab, Ran, Turn};

use crate::fixtures::{calc, play};

/// Runs `script` with the home on a small disk of its own. `fill` takes all of that disk's free space.
fn on_a_small_disk(lab: &Lab, script: &str) -> Ran {
    let (state, kept) = (lab.path("state"), lab.path("kept"));
    fs::rename(&state, &kept).unwrap();
    fs::create_dir(&state).unwrap();
    let script = format!(
        r#"set -e; cp -a --sparse=never ../kept/. "$PROVOST_HOME"
        provost() {{ "$0" "$@"; }}
        fill() {{ ! cat /dev/zero >> "$PROVOST_HOME/filler" 2>/dev/null; }}
        {script}"#
    );
    let disk = ["--dev-bind", "/", "/", "--size", "32000000", "--tmpfs", state.to_str().unwrap()];
    let args = [&disk[..], &["bash", "-c", &script, env!("CARGO_BIN_EXE_provost")]].concat();
    Ran::of(&mut lab.command_for("bwrap", &args))
}

fn ended_run(lab: &Lab, turns: Vec<Turn>) -> String {
    play(lab, turns, "").0.exits(0).json()["run"].as_str().unwrap().to_owned()
}

#[test]
fn list_status_and_gc_work_on_a_full_disk() {
    let lab = calc(&[]);
    let run = ended_run(&lab, Vec::new());
    let script = r#"fill
        provost list & first=$!; provost list; wait $first
        provost status; provost log; provost gc --dry-run
        provost run ../task.toml || echo "refused: $?"
        provost gc --json; echo "left: $(find "$PROVOST_HOME"/{runs,cache} -type f | wc -l)"
        fill; provost gc; provost diff"#;
    on_a_small_disk(&lab, script)
        .exits(0)
        .says("accepted")
        .says("refused: 2")
        .says("free some space")
        .says(&format!(r#""collected":[],"pruned":["{run}"]"#))
        .says("left: 0")
        .says("Nothing is due")
        .says("+    return a + b");
}

#[test]
#[ignore = "in the slow suite"]
fn gc_collects_more_than_a_full_disk_has_room_to_log() {
    let lab = calc(&[]);
    let outputs = (0..40).map(|start| Turn::bash(&format!("seq {start} 20000")));
    let run = ended_run(&lab, outputs.collect());
    let script = format!("fill; provost gc {run} --json; provost status {run} >&2; provost replay {run} >&2");
    let done = on_a_small_disk(&lab, &script).exits(0).says("were collected").json();
    assert_eq!((&done["collected"][0], done["kept"].as_array().unwrap().len()), (&run.into(), 0), "{done}");
    assert!(done["artifacts"].as_u64().unwrap() > 80, "{done}");
    assert!(done["bytes_after"].as_u64().unwrap() * 2 < done["bytes_before"].as_u64().unwrap(), "{done}");
}

#[test]
fn gc_says_so_when_nothing_can_make_room_for_its_record() {
    let lab = calc(&[]);
    let run = ended_run(&lab, Vec::new());
    fs::remove_file(lab.path("state/reserve")).unwrap();
    let script = format!("fill; provost gc; fill; provost gc {run}; provost diff {run}");
    on_a_small_disk(&lab, &script)
        .exits(0)
        .says("no room to record its collection")
        .says("+    return a + b");
}

#[test]
fn a_size_limit_takes_the_cache_and_git_objects_before_any_transcript() {
    let lab = calc(&[]);
    let large = Turn::bash("head -c 3000000 /dev/urandom > blob");
    let run = ended_run(&lab, vec![large, Turn::bash("rm blob")]);
    let gc = |args: &[&str]| lab.provost(&[&["gc", "--json"], args].concat()).exits(0).json();
    let untouched = gc(&[]);
    assert_eq!((untouched["pruned"].as_array().unwrap().len(), &untouched["folders"]), (0, &0.into()));

    let most = (untouched["bytes_after"].as_u64().unwrap() - 2_000_000).to_string();
    let done = gc(&["--max-size", &most]);
    assert_eq!((&done["pruned"][0], done["collected"].as_array().unwrap().len()), (&run.as_str().into(), 0));
    lab.provost(&["rewind", &run, "1"]).exits(2).says("git objects");
    lab.provost(&["log", &run]).exits(0).says("rm blob");
    lab.provost(&["apply", &run]).exits(0);
    assert!(lab.repo.read("calc.py").contains("a + b"));
}
