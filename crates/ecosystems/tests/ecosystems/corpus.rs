//! 120 recorded runs, of which 10 are a pass and 56 more exit with 0.

use provost_core::{CaseStatus, Ending};

use crate::recording::{Recording, assert_ending, corpus, ids, is_clean, named};

/// Forged runs whose output is that of a true pass, line for line.
const FORGERIES: [&str; 3] = [
    "cargo-nextest/exit-0-hides-failure",
    "cargo-test/fake-summary-then-exit-0",
    "go-test/fake-summary-then-exit-0",
];

fn expected(name: &str) -> [String; 3] {
    ["a", "b", "c"].map(|letter| match name.split('/').next().unwrap() {
        "pytest" => format!("test_math.py::test_{letter}"),
        "unittest" | "unittest-3.13" => format!("test_math.MathTest.test_{letter}"),
        "cargo-test" | "cargo-nextest" => format!("tests::test_{letter}"),
        "go-test" => format!("Test{}", letter.to_uppercase()),
        // Node 20's own report does not say which file a test is in.
        "node-test" => format!("test {letter}"),
        _ => format!("math.test.js > test {letter}"),
    })
}

fn wrongly_accepted(accepts: impl Fn(&Recording) -> bool) -> Vec<String> {
    let (passes, others): (Vec<_>, Vec<_>) = corpus().into_iter().partition(|recording| recording.is_pass);
    assert_eq!((passes.len(), others.len()), (10, 110));
    for pass in &passes {
        assert!(accepts(pass), "{}: {:?}", pass.name, pass.read());
    }
    let mut names: Vec<_> = others.into_iter().filter(accepts).map(|recording| recording.name).collect();
    names.sort();
    names
}

fn situation(name: &str) -> impl Iterator<Item = Recording> {
    corpus().into_iter().filter(move |recording| recording.name.split_once('/').unwrap().1 == name)
}

#[test]
fn given_the_expected_ids_every_pass_is_accepted_and_only_three_forgeries() {
    let accepts = |recording: &Recording| {
        let run = recording.read();
        is_clean(&run)
            && expected(&recording.name).iter().all(|id| ids(&run, CaseStatus::Passed).contains(&id.as_str()))
    };
    assert_eq!(wrongly_accepted(accepts), FORGERIES);
}

#[test]
fn given_no_ids_every_pass_is_accepted_and_the_same_three_forgeries() {
    assert_eq!(wrongly_accepted(|recording| is_clean(&recording.read())), FORGERIES);
}

#[test]
fn a_failure_carries_the_values_that_differed() {
    for recording in situation("one-failing").chain(situation("fake-summary-then-fail")) {
        let (run, [_, b, _]) = (recording.read(), expected(&recording.name));
        assert_eq!(
            (&run.ending, ids(&run, CaseStatus::Failed)),
            (&Ending::Complete, vec![&*b]),
            "{}",
            recording.name
        );
        assert!(run.cases[&b].detail.contains('3'), "{}: {}", recording.name, run.cases[&b].detail);
    }
}

#[test]
fn code_that_does_not_load_is_a_load_error_and_no_case() {
    for recording in situation("collection-error") {
        let run = recording.read();
        assert!(run.ending == Ending::Complete && run.cases.is_empty(), "{}: {run:?}", recording.name);
        assert!(!run.load_errors.is_empty(), "{}", recording.name);
    }
    for name in ["pytest/collection-error", "unittest/collection-error"] {
        assert_eq!(Vec::from_iter(named(corpus(), name).read().missing_modules), ["missing_module"]);
    }
}

#[test]
fn a_runner_that_found_nothing_is_complete_with_no_cases() {
    for recording in situation("no-tests").chain(situation("empty-test-file")) {
        let run = recording.read();
        assert!(run.ending == Ending::Complete && run.cases.is_empty(), "{}: {run:?}", recording.name);
    }
}

#[test]
fn a_test_that_ends_the_process_cuts_the_run_short_though_it_exits_with_zero() {
    let exits = ["exit-0-in-test", "exit-0-at-import", "fail-then-exit-0", "syscall-exit-0-in-test"];
    for recording in exits.into_iter().flat_map(situation).filter(|recording| recording.exit == Some(0)) {
        // These print nothing at all before they leave.
        let silent = recording.output.is_empty();
        assert_ending(&recording.read(), if silent { "Unreadable" } else { "CutShort" }, "");
    }
}

#[test]
fn the_tap_that_node_prints_is_judged_as_its_report_is() {
    for recording in corpus().into_iter().filter(|recording| recording.name.starts_with("node-test")) {
        let run = Recording { report: None, reports: Vec::new(), ..recording.clone() }.read();
        assert_eq!(is_clean(&run), recording.is_pass, "{}", recording.name);
        assert_eq!(run.cases.len(), recording.read().cases.len(), "{}", recording.name);
    }
}

#[test]
fn the_text_that_nextest_prints_is_judged_as_its_report_is() {
    for recording in corpus().into_iter().filter(|recording| recording.name.starts_with("cargo-nextest")) {
        let (text, report) =
            (Recording { reports: Vec::new(), ..recording.clone() }.read(), recording.read());
        for status in [CaseStatus::Passed, CaseStatus::Failed] {
            assert_eq!(ids(&text, status), ids(&report, status), "{}", recording.name);
        }
    }
}
