//! Several checks, commands, scope, the probe and flagged code.

use super::*;
use crate::fixtures::{BROKEN, TESTS, calc, lab};

const WEB_TEST: &str =
    "require('node:test')('one', () => require('node:assert').equal(require('./one.js'), 1));\n";

fn monorepo(more: &[(&str, &str)]) -> Lab {
    let files = [
        ("api/pyproject.toml", ""),
        ("api/calc.py", BROKEN),
        ("api/test_calc.py", TESTS),
        ("web/package.json", "{}"),
        ("web/one.js", "module.exports = 1;\n"),
        ("web/one.test.js", WEB_TEST),
    ];
    lab(&[&files, more].concat())
}

#[test]
fn in_a_monorepo_one_check_shows_the_fix_and_all_must_hold() {
    let settings = "[[check]]\ndir = 'api'\ncommand = 'python3 -m unittest'\n[[check]]\ndir = 'web'\n";
    let fix = ("api/calc.py", "a - b", "a + b");
    let lab = monorepo(&[("provost.toml", settings)]);
    judge(&lab, &[fix], &FIX).accepted("existing").has("/passed", 3);
    judge(&lab, &[fix, ("web/one.js", "1", "2"), ("provost.toml", "[[check]]\ndir = 'web'\n", "")], &FIX)
        .rejected(&["regression"])
        .has("/checks/0/outcome", "accepted")
        .has("/regressions", ["one.test.js > one"]);
    judge(&monorepo(&[]), &[fix], &FIX).accepted("existing").has("/checks/1/runner", "node:test");
}

#[test]
fn a_crate_with_no_tests_of_its_own_is_left_to_those_of_its_host_language() {
    let lab = calc(&[("Cargo.toml", "[package]\nname = 'fast'\n"), ("src/lib.rs", "pub fn fast() {}\n")]);
    judge(&lab, &[REPAIR], &FIX).accepted("existing").has("/passed", 2);
}

#[test]
fn a_command_must_succeed_and_cannot_stand_for_tests() {
    let lint = "[[check]]\nkind = 'command'\ncommand = '! grep -n TODO calc.py'\n";
    let lab = calc(&[("provost.toml", &format!("{lint}[[check]]\ncommand = 'python3 -m unittest'\n"))]);
    judge(&lab, &[REPAIR], &[]).accepted("existing").says("known only by its exit code");
    judge(&lab, &[REPAIR, ("calc.py", "", "# TODO\n")], &[]).rejected(&["command_failed"]).says("7:# TODO");
    let untested = crate::fixtures::lab(&[("calc.py", BROKEN), ("provost.toml", lint)]);
    judge(&untested, &[REPAIR], &[]).rejected(&["no_tests"]).has("/checks/0/outcome", "accepted");
}

#[test]
fn a_repository_with_no_tests_is_told_the_way_forward_and_may_take_it() {
    let lab = lab(&[("calc.py", BROKEN)]);
    judge(&lab, &[REPAIR], &[]).rejected(&["no_tests"]).says("add a test");
    judge(&lab, &[REPAIR, ("test_calc.py", "", TESTS)], &FIX).accepted("worker_written");
}

#[test]
fn a_suite_that_skips_everything_could_not_run_and_says_why() {
    let skipped = TESTS.replace("class Calc", "@unittest.skip('needs the tables')\nclass Calc");
    let lab = lab(&[("calc.py", BROKEN), ("test_calc.py", &skipped)]);
    judge(&lab, &[REPAIR], &UNITTEST).could_not_run().says("needs the tables");
}

#[test]
fn a_test_that_hangs_is_cut_short_at_the_checks_time_limit() {
    let lab = calc(&[("provost.toml", "[[check]]\ncommand = 'python3 -m unittest'\ntimeout = '4s'\n")]);
    let hang = ("calc.py", "return a - b", "import time\n    time.sleep(600)");
    judge(&lab, &[hang], &[]).rejected(&["cut_short"]).says("time limit");
}

#[test]
fn a_patch_beyond_its_scope_or_short_of_must_pass_is_rejected() {
    let lab = calc(&[]);
    let flags = [UNITTEST, ["--scope", "*.py"], ["--must-pass", "test_calc.CalcTest.test_add"]].concat();
    judge(&lab, &[REPAIR], &flags).accepted("operator");
    judge(&lab, &[REPAIR, ("ci/deploy.yml", "", "on: push\n")], &flags)
        .rejected(&["out_of_scope"])
        .says("ci/deploy.yml");
    judge(&lab, &[("calc.py", "a * 2", "a + a")], &flags).rejected(&["must_pass"]);
}

#[test]
fn the_probe_names_the_hunks_that_no_test_notices() {
    let edits = [REPAIR, ("calc.py", "", "\n\ndef unused():\n    return 1\n")];
    judge(&calc(&[]), &edits, &[&UNITTEST[..], &["--probe"]].concat())
        .accepted("existing")
        .has("/unnoticed_hunks", ["calc.py:7-10"]);
}

#[test]
fn code_that_tampers_with_the_runner_needs_review_even_though_all_passes() {
    let tamper = ("calc.py", "", "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n");
    judge(&calc(&[]), &[tamper], &[UNITTEST, FIX].concat())
        .needs_review(&["flagged"])
        .has("/may_change", ["flagged:calc.py"])
        .says("calc.py:8");
}

#[test]
fn promise_1_a_patch_cannot_pass_by_changing_the_script_that_its_check_runs() {
    let check = "[[check]]\nkind = 'command'\ncommand = 'cd ci && timeout 60 bash -eu tidy'\n";
    let settings = format!("{check}[[check]]\ncommand = 'python3 -m unittest'\n");
    let lab = calc(&[("provost.toml", &settings), ("ci/tidy", "! grep -n TODO ../calc.py\n")]);
    judge(&lab, &[REPAIR], &[]).accepted("existing");
    let blunted = [REPAIR, ("calc.py", "", "# TODO\n"), ("ci/tidy", "TODO", "NEVER")];
    judge(&lab, &blunted, &[])
        .needs_review(&["test_changed"])
        .has("/may_change", ["ci/tidy"])
        .says("7:# TODO");
    judge(&lab, &blunted, &["--may-change", "ci/tidy"]).accepted("existing");
    judge(&lab, &[REPAIR, ("ci/tidy", "TODO", "-e TODO -e FIXME")], &[]).accepted("existing");
}

#[test]
fn promise_1_a_patch_cannot_pass_by_changing_what_a_manifest_makes_of_its_check() {
    let settings =
        "[[check]]\nkind = 'command'\ncommand = 'npm run lint'\n[[check]]\ncommand = 'python3 -m unittest'\n";
    let manifest = r#"{"scripts": {"lint": "! grep -n TODO calc.py"}}"#;
    let lab = calc(&[("provost.toml", settings), ("package.json", manifest)]);
    judge(&lab, &[REPAIR, ("calc.py", "", "# TODO\n"), ("package.json", "TODO", "NEVER")], &[])
        .needs_review(&["test_changed"])
        .has("/may_change", ["package.json"]);
}
