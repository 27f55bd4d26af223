//! Which changed lines the tests ran, as the verdict reports and judges it.

use serde_json::json;

use super::*;
use crate::fixtures::calc;

const UNCALLED: Edit<'static> =
    ("calc.py", "", "\n\ndef half(a):\n    # Nothing calls this.\n    return a / 2\n");

#[test]
fn a_partly_covered_change_is_accepted_and_its_lines_are_shown_everywhere() {
    let lab = calc(&[]);
    let coverage = json!({"changed": 3, "run": 1, "not_run": {"calc.py": [9, 11]}});
    judge(&lab, &[REPAIR, UNCALLED], &UNITTEST).accepted("existing").has("/coverage", coverage);
    for flags in [&["status"][..], &["status", "--markdown"]] {
        lab.provost(flags).says("Passing tests ran 1 of 3 changed lines. Not run: calc.py:9,11");
    }
}

#[test]
fn a_change_that_no_passing_test_runs_needs_review_unless_the_operator_allows_it() {
    let lab = calc(&[]);
    judge(&lab, &[UNCALLED], &UNITTEST)
        .needs_review(&["untested_change"])
        .says("calc.py:9,11")
        .says(" --allow-untested");
    judge(&lab, &[("calc.py", "a - b", "a * b"), ("calc.py", "a * 2", "2 * a")], &UNITTEST)
        .needs_review(&["untested_change"])
        .says("only tests that fail run calc.py:2");
    judge(&lab, &[UNCALLED], &[&UNITTEST[..], &["--allow-untested"]].concat()).accepted("none");
    lab.repo.commit(&[("provost.toml", "untested = 'allow'")]);
    lab.provost(&["verify"]).exits(2).says("untested");
}

#[test]
fn the_probe_names_the_mutants_that_survive() {
    let clamped = ("calc.py", "return a * 2", "return a * 2 if a >= 0 else 0");
    let (notes, remark) = (("README.md", "", "Sums.\n"), ("calc.py", "def double", "# Twice.\ndef double"));
    let judged =
        judge(&calc(&[]), &[REPAIR, clamped, notes, remark], &[&UNITTEST[..], &["--probe"]].concat())
            .has("/unnoticed_hunks", ["calc.py:7"]);
    let survivors = judged.accepted("existing").0.json()["verdict"]["surviving_mutants"].clone();
    let swaps: Vec<_> =
        survivors.as_array().unwrap().iter().map(|it| json!([it["line"], it["from"], it["to"]])).collect();
    assert_eq!(swaps, [json!([7, ">=", ">"]), json!([7, "0", "1"]), json!([7, "0", "1"])]);
}
