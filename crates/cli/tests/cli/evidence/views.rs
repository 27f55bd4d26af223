//! Why, search and replay, which are views of the journal and leave it as it is.

use std::fs;

use provost_testkit::Turn;
use serde_json::{Value, json};

use super::{each, published, run_of, text};
use crate::fixtures::{calc, play};

/// The relation and the basis of each edge from a node of one kind to a node of another.
fn edges<'a>(graph: &'a Value, from: &str, to: &str) -> Vec<(&'a str, &'a str)> {
    let kind = |id: &Value| {
        text(&graph["nodes"].as_array().unwrap().iter().find(|node| node["id"] == *id).unwrap()["kind"])
    };
    let between = graph["edges"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|edge| kind(&edge["from"]) == from && kind(&edge["to"]) == to);
    between.map(|edge| (text(&edge["relation"]), text(&edge["basis"]))).collect()
}

#[test]
fn why_walks_back_from_the_claim_a_file_or_an_effect_to_records_that_exist() {
    let (mocked, run) = published();
    let lab = &mocked.lab;
    let graph = lab.provost(&["why", &run, "--json"]).exits(0).json();
    assert_eq!(edges(&graph, "claim", "test_run"), [("rests_on", "instrumented")]);
    assert_eq!(edges(&graph, "effect", "approval"), [("approved_by", "instrumented"); 2]);
    assert_eq!(edges(&graph, "edit", "model_call"), [("proposed_by", "instrumented")]);
    assert_eq!(edges(&graph, "patch", "issue"), [("answers", "derived")]);
    let log = lab.provost(&["log", "--json"]).stdout;
    for item in ["nodes", "edges"].iter().flat_map(|list| graph[list].as_array().unwrap()) {
        let records = item["records"].as_array().unwrap();
        assert!(
            !records.is_empty()
                && records.iter().all(|record| log.contains(&format!("\"step_id\":{record}"))),
            "{item}"
        );
    }
    lab.provost(&["why", &format!("{run}-op2")])
        .exits(0)
        .says("pull_request to")
        .says("granted by")
        .says("Make the tests pass");
    lab.provost(&["why", &format!("{run}-op9")]).exits(2).says("no operation or record");
    lab.provost(&["why", "--file", "test_calc.py"]).exits(2).says("no patch");

    play(lab, vec![Turn::bash("echo a > notes.txt")], "").0.exits(0);
    let file = |path| lab.provost(&["why", "--file", path, "--json"]).exits(0).json();
    assert_eq!(edges(&file("./calc.py"), "file", "edit"), [("written_by", "instrumented")]);
    assert_eq!(edges(&file("notes.txt"), "file", "edit"), [("written_by", "inferred")]);
    assert!(!each(&file("notes.txt")["nodes"], "label").contains(&"edit calc.py"));
}

#[test]
fn promise_6_with_the_index_deleted_the_answers_are_the_same_and_the_journal_is_byte_identical() {
    let lab = calc(&[]);
    let first = run_of(&play(&lab, vec![Turn::bash("echo quok''ka café_au_lait")], "").0.exits(0));
    let hits =
        |words: &[&str]| lab.provost(&[&["search", "--json"], words].concat()).exits(0).json()["hits"].take();
    assert_eq!(
        (each(&hits(&["quokka"]), "run"), each(&hits(&["QUOKKA", "cafe"]), "kind")),
        (vec![&*first], vec!["output"])
    );
    let second = run_of(&play(&lab, vec![Turn::bash("echo quok''ka again")], "").0.exits(0));
    assert_eq!(each(&hits(&["quokk*"]), "run"), [&second, &first]);
    assert_eq!(
        (each(&hits(&["quokka again"]), "excerpt"), hits(&["again quokka"])),
        (vec!["quokka again"], json!([]))
    );
    assert_eq!(hits(&["quokka", "OR", "\"(NEAR", "text:"]), json!([]));
    lab.provost(&["search", "*"]).exits(2).says("no word");

    let answers = || {
        let questions = [
            &["search", "test_add"][..],
            &["search", "quokka"],
            &["why", &first],
            &["export", &second],
            &["impact", &format!("{first}-3")],
        ];
        questions.map(|question| lab.provost(&[question, &["--json"]].concat()).exits(0).stdout)
    };
    let (before, journal) = (answers(), fs::read(lab.path("state/journal.sqlite")).unwrap());
    fs::remove_dir_all(lab.path("state/index")).unwrap();
    assert_eq!(answers(), before);
    fs::write(lab.path("state/index/search.sqlite"), "damaged".repeat(999)).unwrap();
    assert_eq!(answers(), before);
    assert!(
        fs::read(lab.path("state/journal.sqlite")).unwrap() == journal
            && !lab.path("state/journal.sqlite-wal").exists()
    );
}

#[test]
fn a_replay_calls_nothing_and_its_script_makes_the_same_tree_again() {
    let lab = calc(&[]);
    let turns = vec![
        Turn::say("Done already."),
        Turn::raw_call("read", "{broken"),
        Turn::bash("echo a > notes.txt").saying("A note."),
    ];
    let (original, script) = (play(&lab, turns, "").0.exits(0).json(), lab.path("script.jsonl"));
    let run = text(&original["run"]);
    let replayed = lab.provost(&["replay", "--script", script.to_str().unwrap(), "--json"]).exits(0).json();
    assert_eq!(
        (text(&replayed["runs"][0]["checkpoint"]), text(&replayed["runs"][0]["status"])),
        ("agrees", "completed")
    );
    let model = format!("script:{}", script.display());
    let again = lab
        .provost(&["run", "Again", "--model", &model, "--test", "python3 -m unittest", "--json"])
        .exits(0)
        .json();
    for part in ["/verdict/tree", "/usage/model_calls", "/usage/tool_calls", "/usage/repair_rounds"] {
        assert_eq!(again.pointer(part).unwrap(), original.pointer(part).unwrap(), "{part}");
    }

    let journal = rusqlite::Connection::open(lab.path("state/journal.sqlite")).unwrap();
    journal.execute("UPDATE checkpoints SET state = CAST('{}' AS BLOB)", []).unwrap();
    lab.provost(&["replay", run]).exits(1).says("not signed for this record");
    journal.execute("DELETE FROM lines WHERE chain = ? AND seq > 9", [run]).unwrap();
    lab.provost(&["replay", run]).exits(1).says("the home's own chain records another line");
    journal.execute("DELETE FROM lines WHERE chain = ? AND seq = 5", [run]).unwrap();
    lab.provost(&["search", "notes"])
        .exits(0)
        .says(&format!("records are damaged: {run}"))
        .says(text(&again["run"]));
    lab.provost(&["gc", run]).exits(0).says("its record is damaged");
}
