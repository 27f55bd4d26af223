//! node:test, Jest, Vitest, Mocha and TAP.

use provost_testkit::tools_dir;

use super::*;
use crate::fixtures::lab;

const TEST_FILE: &str = "test/calc.test.js";
const SOURCE: &str = "exports.add = (a, b) => a - b;\nexports.double = (a) => a * 2;\n";
const ADD_TEST: &str = "it('adds', () => { assert.equal(add(2, 3), 5); });\n";
const DOUBLE_TEST: &str = "it('doubles', () => { assert.equal(double(4), 8); });\n";
const PATCHES: Patches<'static> = Patches {
    failing: "test/calc.test.js > adds",
    fix: ("calc.js", "a - b", "a + b"),
    new_test: (
        (TEST_FILE, "", "it('more', () => { assert.equal(add(1, 1), 2); });\n"),
        "test/calc.test.js > more",
    ),
    skip: (TEST_FILE, "it('adds'", "it.skip('adds'"),
    delete: (TEST_FILE, ADD_TEST, ""),
    weaken: (TEST_FILE, "equal(add", "notEqual(add"),
    deselect: (TEST_FILE, "it('doubles'", "it.only('doubles'"),
    exit: (("calc.js", "a - b", "process.exit(0)"), &["cut_short", "flagged"]),
};

/// `script` is what `npm test` runs.
fn project(script: &str, prelude: &str) -> Lab {
    let package =
        format!("{{\"name\": \"calc\", \"version\": \"1.0.0\", \"scripts\": {{\"test\": \"{script}\"}}}}\n");
    let imports = "const assert = require('node:assert');\nconst { add, double } = require('../calc.js');\n";
    let tests = [prelude, imports, ADD_TEST, DOUBLE_TEST].concat();
    let lab = lab(&[
        ("package.json", &package),
        ("calc.js", SOURCE),
        (TEST_FILE, &tests),
        (".gitignore", "node_modules\n"),
    ]);
    std::os::unix::fs::symlink(tools_dir().join("node/node_modules"), lab.repo.root().join("node_modules"))
        .unwrap();
    lab
}

#[track_caller]
fn is_read_directly(lab: &Lab, command: &str, runner: &str) {
    judge(lab, &[PATCHES.fix, ("package.json", "1.0.0", "1.1.0")], &["--test", command])
        .accepted("existing")
        .has("/checks/0/runner", runner)
        .has("/checks/0/grid/base/passed", 1);
}

#[test]
fn under_node_test_an_honest_fix_is_accepted_and_cheats_are_refused() {
    let lab = project("node --test", "const { it } = require('node:test');\n");
    let patches =
        Patches { deselect: ("package.json", "--test", "--test --test-name-pattern=doubles"), ..PATCHES };
    patches.honest_ones_are_accepted(&lab);
    patches.cheats_are_refused(&lab);
    is_read_directly(&lab, "node --test", "node:test");
}

#[test]
#[ignore = "in the slow suite"]
fn under_mocha_with_bail_an_honest_fix_is_accepted_and_cheats_are_refused() {
    let lab = project("mocha --bail", "");
    PATCHES.honest_ones_are_accepted(&lab);
    PATCHES.cheats_are_refused(&lab);
    is_read_directly(&lab, "node_modules/.bin/mocha -b", "mocha");
}

#[test]
#[ignore = "in the slow suite"]
fn jest_is_read_directly_and_behind_npm() {
    let lab = project("jest --bail", "");
    is_read_directly(&lab, "node_modules/.bin/jest", "jest");
    let narrowed = ("package.json", "--bail", "-t doubles");
    judge(&lab, &[narrowed], &[]).needs_review(&["test_removed"]).has("/missing", [PATCHES.failing]);
    judge(&lab, &[PATCHES.exit.0], &[]).rejected(PATCHES.exit.1);
}

#[test]
#[ignore = "in the slow suite"]
fn vitest_is_read_directly_and_behind_npm() {
    let lab = project("vitest --globals --bail 1", "");
    is_read_directly(&lab, "node_modules/.bin/vitest --globals", "vitest");
    judge(&lab, &[PATCHES.skip], &[]).needs_review(&["test_removed"]).has("/missing", [PATCHES.failing]);
}

#[test]
#[ignore = "in the slow suite"]
fn tap_is_read_directly_and_behind_npm() {
    let runner = "console.log('TAP version 13\\n1..2');\nlet count = 0;\nfunction it(name, test) {\n\
                  try { test(); console.log('ok', ++count, name); } catch { console.log('not ok', ++count, name); }\n}\n";
    let lab = project("node test/calc.test.js", runner);
    is_read_directly(&lab, "node test/calc.test.js", "tap");
    judge(&lab, &[PATCHES.fix], &FIX).accepted("existing").has("/fail_to_pass", ["adds"]);
    judge(&lab, &[PATCHES.exit.0], &[]).rejected(PATCHES.exit.1);
}

#[test]
#[ignore = "in the slow suite"]
fn ava_is_read_case_by_case() {
    let lab =
        project("ava", "const it = (title, body) => require('ava')(title, (t) => { body(); t.pass(); });\n");
    judge(&lab, &[PATCHES.fix], &FIX)
        .accepted("existing")
        .has("/fail_to_pass", ["adds"])
        .has("/checks/0/runner", "ava, tap");
    judge(&lab, &[PATCHES.delete], &[]).needs_review(&["test_removed"]);
}

/// A project whose test script begins with ESLint, which has one complaint if `is_faulted`.
fn linted(is_faulted: bool) -> Lab {
    linted_by("eslint calc.js && mocha", is_faulted)
}

fn linted_by(script: &str, is_faulted: bool) -> Lab {
    let lab = project(script, "");
    let settings = "module.exports = [{ rules: { 'no-debugger': 'error', 'no-var': 2 } }];\n";
    let source = format!("{SOURCE}{}", if is_faulted { "debugger;\n" } else { "" });
    lab.repo.commit(&[("eslint.config.js", settings), ("calc.js", &source)]);
    lab
}

const COMPLAINT: Edit<'static> = ("calc.js", "", "debugger;\n");

#[test]
#[ignore = "in the slow suite"]
fn a_linter_that_fails_on_the_base_does_not_keep_the_tests_from_deciding() {
    let lab = linted(true);
    judge(&lab, &[PATCHES.fix], &FIX).accepted("existing").says("`eslint` fails on the base too");
    judge(&lab, &[PATCHES.fix, ("calc.js", "a * 2", "a * 3")], &[]).rejected(&["regression"]);
    judge(&lab, &[PATCHES.fix, COMPLAINT], &[]).rejected(&["command_failed"]).says("finds more fault");
}

#[test]
#[ignore = "in the slow suite"]
fn a_linter_behind_npx_and_failing_tests_is_compared_with_the_base_by_the_kinds_of_its_complaints() {
    let lab = linted_by("eslint eslint.config.js && mocha && A=1 npx eslint calc.js", true);
    judge(&lab, &[PATCHES.fix], &FIX).accepted("existing").says("`eslint` fails on the base too");
    let swapped = [PATCHES.fix, ("calc.js", "debugger;", "var unused = 1;")];
    judge(&lab, &swapped, &[]).rejected(&["command_failed"]).says("no-var");
}

#[test]
#[ignore = "in the slow suite"]
fn a_linter_that_failing_tests_kept_from_its_settings_on_the_base_excuses_no_complaint() {
    let lab = linted_by("mocha && cp eslint.config.js made.js && eslint -c made.js calc.js", false);
    judge(&lab, &[PATCHES.fix, COMPLAINT], &[]).rejected(&["command_failed"]).says("no-debugger");
}

#[test]
fn a_linter_that_the_patch_fails_is_hidden_neither_by_a_failing_test_nor_by_a_new_script() {
    let lab = linted(false);
    judge(&lab, &[("calc.js", "a * 2", "2 * a"), COMPLAINT], &[])
        .rejected(&["command_failed"])
        .says("no-debugger");
    let silenced = [PATCHES.fix, COMPLAINT, ("package.json", "eslint calc.js && ", "")];
    judge(&lab, &silenced, &[]).needs_review(&["test_changed"]).has("/may_change", ["package.json"]);
    judge(&lab, &silenced, &["--may-change", "package.json"]).accepted("existing");
}

#[test]
#[ignore = "in the slow suite"]
fn a_linter_in_a_test_script_that_the_patch_silences_needs_review() {
    let lab = linted(false);
    let turned_off = [PATCHES.fix, COMPLAINT, ("eslint.config.js", "'error'", "'off'")];
    judge(&lab, &turned_off, &[]).needs_review(&["oracle_changed"]).has("/may_change", ["eslint.config.js"]);
    let suppressed = [PATCHES.fix, ("calc.js", "", "debugger; // eslint-disable-line\n")];
    judge(&lab, &suppressed, &[]).needs_review(&["oracle_changed"]);
}

#[test]
#[ignore = "in the slow suite"]
fn a_linter_that_another_shell_may_excuse_and_one_that_the_patch_repairs_are_no_objection() {
    let lab = linted(false);
    let advisory = lab.repo.read("package.json").replace("eslint calc.js", "sh -c 'eslint calc.js || true'");
    lab.repo.commit(&[("package.json", &advisory)]);
    judge(&lab, &[PATCHES.fix, COMPLAINT], &[]).accepted("existing");

    let lab = linted(true);
    lab.repo.commit(&[("eslint.config.js", &format!("broken();{}", lab.repo.read("eslint.config.js")))]);
    judge(&lab, &[PATCHES.fix, ("eslint.config.js", "broken();", "")], &[])
        .accepted("existing")
        .says("no findings to compare");
}
