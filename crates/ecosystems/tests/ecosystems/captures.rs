//! Real runs under Provost's instrumentation, most with fail-fast asked for and a failing first test.

use provost_core::{
    CaseStatus::{CutOff, Failed, KnownFailure, Passed, Skipped},
    Ending, TestRun,
};

use crate::recording::{Recording, assert_ending, captures, ids, named};

fn run(name: &str) -> TestRun {
    named(captures(), name).read()
}

fn family<'a>(run: &'a TestRun, id: &str) -> Option<&'a str> {
    run.cases[id].family.as_deref()
}

#[test]
fn pytest_reports_each_kind_of_outcome() {
    let run = run("pytest");
    assert_eq!((run.runner.as_str(), &run.ending), ("pytest", &Ending::Complete));
    assert!(run.cases["tests/test_a.py::test_fail"].detail.contains("assert (1 + 1) == 3"));
    assert_eq!(run.cases["tests/test_a.py::test_skip"].detail, "not ready");
    assert_eq!(run.cases["tests/test_a.py::test_teardown"].status, Failed);
    assert_eq!(run.cases["tests/test_a.py::TestOld::test_sub"].status, Failed);
    assert_eq!(ids(&run, KnownFailure), ["tests/test_a.py::test_xfail"]);
    assert_eq!(
        family(&run, "tests/test_a.py::test_param[tests/test_a.py]"),
        Some("tests/test_a.py::test_param")
    );
    assert_eq!(Vec::from_iter(run.load_errors.keys()), ["tests/test_broken.py"]);
    assert_eq!(Vec::from_iter(&run.missing_modules), ["absent"]);
}

#[test]
fn pytest_has_the_same_ids_when_only_its_junit_report_is_left() {
    let own = run("pytest");
    let without_subtests = own.cases.keys().filter(|id| !id.contains("[subtest "));
    assert_eq!(Vec::from_iter(run("pytest-junit").cases.keys()), Vec::from_iter(without_subtests));
}

#[test]
fn the_test_that_ended_the_process_is_cut_off() {
    for (name, id) in [("pytest-exit", "test_e.py::test_b"), ("cargo-overflow", "tests::overflow")] {
        assert_ending(&run(name), "CutShort", "ended");
        assert_eq!(ids(&run(name), CutOff), [id]);
    }
    assert_ending(&run("go-panic"), "CutShort", "example.com/demo");
    assert!(run("go-panic").cases["TestA"].detail.contains("panic: boom"));
}

#[test]
fn unittest_fails_the_tests_of_a_class_that_cannot_be_set_up() {
    let run = run("unittest");
    assert!(run.cases["test_u.B.test_b"].detail.contains("no database"));
    assert_eq!(
        ids(&run, Passed),
        ["test_u.A.test_exit", "test_u.A.test_ok", "test_u.A.test_sub [subtest 1]"]
    );
    assert_eq!(family(&run, "test_u.A.test_sub [subtest 2]"), Some("test_u.A.test_sub"));
    assert_eq!(Vec::from_iter(run.load_errors.keys()), ["test_v"]);
}

#[test]
fn runs_in_other_folders_are_named_from_the_root() {
    let run = run("two-folders");
    assert_eq!(run.runner, "unittest, pytest");
    assert_eq!(
        Vec::from_iter(run.cases.keys()),
        ["py/tests/test_b.py::test_ok", "ut > test_u.A.test_a_fail"]
    );
}

#[test]
fn cargo_keeps_apart_tests_of_one_name_and_ignores_what_tests_print() {
    let run = run("cargo");
    assert_eq!(run.ending, Ending::Complete);
    assert_eq!(
        ids(&run, Failed),
        ["b/tests/api.rs > same", "src/lib.rs - add #3", "tests::fails", "tests::panics"]
    );
    let passed = [
        "b/src/lib.rs",
        "b/src/lib.rs > tests::test_a",
        "src/lib.rs - add",
        "src/lib.rs - add #2",
        "tests/api.rs > same",
        "tests/own.rs",
        "tests::nested",
        "tests::overflow",
        "tests::test_a",
    ];
    assert_eq!(ids(&run, Passed), passed);
    assert_eq!(family(&run, "src/lib.rs - add #2"), Some("src/lib.rs - add"));
    assert_eq!(run.cases["tests::skipped"].detail, "not ready");
}

#[test]
fn nextest_reports_skips_and_the_last_try() {
    let run = run("nextest");
    assert_eq!(ids(&run, Failed), ["b::api > same", "tests::fails", "tests::panics"]);
    assert_eq!(ids(&run, Skipped), ["tests::skipped"]);
    assert!(run.cases["tests::fails"].detail.contains("right: 3"));
}

#[test]
fn a_build_error_is_the_codes_fault_and_a_package_missing_offline_is_not() {
    let build = run("cargo-build");
    assert_eq!(
        (build.ending, Vec::from_iter(build.missing_modules)),
        (Ending::Complete, vec!["absent".to_owned()])
    );
    assert_ending(&run("cargo-offline"), "Unavailable", "left-pad");
    assert_ending(&run("go-offline"), "Unavailable", "GOPROXY=off");
}

#[test]
fn go_names_tests_by_folder_and_goes_on_past_packages_that_do_not_build() {
    let run = run("go");
    assert_eq!(
        ids(&run, Passed),
        ["TestA", "TestSub", "TestSub/x", "TestSub/x#01", "TestSub/y_z", "sub > TestA"]
    );
    assert_eq!(run.cases["TestFail"].detail, "a_test.go:3: got 2, want 3");
    assert_eq!(family(&run, "TestSub/x"), Some("TestSub"));
    assert_eq!(Vec::from_iter(run.load_errors.keys()), ["bad", "bad2"]);
    assert_eq!(Vec::from_iter(&run.missing_modules), ["example.org/absent"]);
}

#[test]
fn javascript_runners_agree_on_ids_and_families() {
    for (name, extension) in [("jest", "js"), ("vitest", "mjs"), ("mocha", "js"), ("node", "js")] {
        let run = run(name);
        let id = |file: &str, title: &str| format!("test/{file}.test.{extension} > math > {title}");
        assert_eq!(run.ending, Ending::Complete);
        assert_eq!(ids(&run, Failed), [id("a", "fails"), id("b", "fails")]);
        assert_eq!(ids(&run, Skipped), [id("a", "skipped"), id("b", "skipped")]);
        assert_eq!(family(&run, &id("a", "case 2")), Some(&*id("a", "*")));
        assert_eq!(run.missing_modules.contains("absent"), name != "mocha");
    }
}

#[test]
fn node_counts_no_file_and_no_suite_as_a_test() {
    let (own, tap) = (run("node"), run("node-tap"));
    assert_eq!((own.cases.len(), tap.cases.len()), (14, 8));
    assert_eq!(family(&own, "test/d.test.js > parent > child"), Some("test/d.test.js > parent"));
    assert_eq!(Vec::from_iter(tap.load_errors.keys()), ["test/c.test.js"]);
}

#[test]
fn tape_assertions_are_named_after_their_test() {
    let passed = ["adds > should be strictly equal", "adds > should be strictly equal #2"];
    assert_eq!(ids(&run("tape"), Passed), passed);
}

#[test]
fn tap_is_read_beside_another_runner_only_if_the_command_names_its_source() {
    let both = Recording { output: named(captures(), "tape").output, ..named(captures(), "go") };
    assert_eq!(both.read().runner, "go test");
    assert_eq!(Recording { command: "go test && tape t.js".into(), ..both }.read().runner, "go test, tap");
}

#[test]
fn a_run_stopped_at_its_time_limit_is_never_complete() {
    for recording in captures() {
        assert_ending(&Recording { exit: None, ..recording }.read(), "CutShort", "time limit");
    }
}
