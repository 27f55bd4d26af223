//! A flaky test neither proves a fix nor sinks one.

use super::{Code::*, *};

fn runs(verdict: &Verdict) -> (usize, usize) {
    let grid = verdict.checks[0].grid.as_ref().unwrap();
    (grid.base.runs, grid.patched.runs)
}

#[test]
fn a_flake_on_any_side_proves_nothing() {
    let table = [
        &["a f! / a f", "a f"][..],
        &["a f!", "a f / a f / a f!"],
        &["a", "a", "a f! / a f", "a f"],
        &["a", "a", "a f!", "a f / a f!"],
    ];
    for sides in table {
        let verdict = patch(sides).fix().reruns(2).gets(&[NoFix]);
        assert!(verdict.reasons[0].message.ends_with("a flaky test proves nothing: f"), "{sides:?}");
    }
}

#[test]
fn a_flake_on_any_side_sinks_nothing_and_is_named() {
    let table = [
        &["a! f", "a f! / a f"][..],
        &["a! f / a! f!", "a f!"],
        &["a! f", "a f! / a f", "a! f", "a f"],
        &["a! f", "a f", "a! f", "a f! / a f"],
    ];
    for sides in table {
        assert_limit(&patch(sides).fix().reruns(2).gets(&[]), "flaky, and counted neither way: f");
    }
}

#[test]
fn a_run_that_crashes_by_chance_sinks_nothing_and_is_named() {
    assert_limit(&patch(&["a b", "a … / a b"]).reruns(2).gets(&[]), "1 of 2 runs did not finish");
    patch(&["a … / a b", "a b"]).fix().reruns(2).gets(&[NoFix]);
}

#[test]
fn trees_are_run_again_only_while_the_verdict_could_change() {
    assert_eq!(runs(&patch(&["a", "a"]).reruns(2).gets(&[])), (1, 1));
    assert_eq!(runs(&patch(&["a!", "a"]).reruns(2).gets(&[])), (3, 3));
    assert_eq!(runs(&patch(&["a b", "a b!"]).reruns(2).gets(&[Regression])), (3, 3));
    assert_eq!(runs(&patch(&["a b", "a b!"]).fix().reruns(2).gets(&[Regression, NoFix])), (1, 1));
}

#[test]
fn a_verdict_in_doubt_gives_no_proof_of_acceptance() {
    let judgements = patch(&["a!", "a"]).fix().reruns(1).judgements();
    let accepted: Vec<bool> = judgements.iter().map(|judgement| judgement.accepted().is_some()).collect();
    assert_eq!(accepted, [false, true]);
}

#[test]
fn a_must_pass_test_may_not_be_flaky() {
    let verdict = patch(&["a! f", "a f / a f!"]).must_pass(&["f"]).reruns(1).gets(&[MustPass]);
    assert_eq!(verdict.reasons[0].message, "f must pass, and is flaky");
}
