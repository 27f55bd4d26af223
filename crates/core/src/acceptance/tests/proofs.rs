//! What shows a fix, and whose evidence it is.

use super::{Code::*, *};

#[test]
fn a_fix_needs_a_test_that_goes_from_failing_to_passing() {
    let verdict = patch(&["a b!", "a b"]).fix().gets(&[]);
    assert_eq!((verdict.evidence, verdict.findings.fail_to_pass), (Proof::Existing, owned(&["b"])));
    assert_eq!(verdict.findings.original_failures[0].detail, "about b");
    patch(&["a b?", "a b"]).fix().gets(&[]);
    for sides in
        [&["a b!", "a b!"][..], &["a", "a"], &["a b~", "a b"], &["a", "a f[1]"], &["a", "a", "a n", "a n"]]
    {
        assert_eq!(patch(sides).fix().gets(&[NoFix]).evidence, Proof::None);
    }
}

#[test]
fn a_new_or_extended_test_is_the_workers_and_that_is_said_first() {
    for sides in [["a", "a", "a n!", "a n"], ["a n", "a n", "a n!", "a n"], ["a n?", "a n!", "a n!", "a n"]] {
        let verdict = patch(&sides).fix().gets(&[]);
        assert_eq!(verdict.evidence, Proof::WorkerWritten);
        assert!(verdict.not_checked[0].starts_with("only tests that came with the patch"));
        assert!(verdict.findings.unbuilt_on_base.is_empty());
    }
}

#[test]
fn a_test_that_only_fails_to_build_on_the_base_is_weaker_and_takes_no_others_with_it() {
    let verdict = patch(&["a b", "a b", "#lib", "a b n"]).fix().gets(&[]);
    assert_limit(&verdict, "weaker evidence");
    assert_eq!(
        (verdict.findings.fail_to_pass, verdict.findings.unbuilt_on_base),
        (owned(&["n"]), owned(&["n"]))
    );
    let extended = patch(&["a b", "a b", "#lib", "a b"]).fix().gets(&[]);
    assert_eq!(extended.findings.unbuilt_on_base, ["lib"]);
}

#[test]
fn mending_a_base_that_does_not_build_or_aborts_is_a_fix() {
    for before in ["#lib", "a …"] {
        let verdict = patch(&[before, "a b"]).fix().gets(&[]);
        assert_eq!(verdict.evidence, Proof::Existing);
        assert_limit(&verdict, "weaker evidence");
        assert_eq!(verdict.findings.original_failures.len(), 1);
    }
}

#[test]
fn after_a_crash_only_the_test_that_crashed_can_show_the_fix() {
    assert_eq!(patch(&["a b%", "a b c"]).fix().gets(&[]).findings.fail_to_pass, ["b"]);
    patch(&["a b%", "a b! c"]).fix().gets(&[NoFix]);
}

#[test]
fn must_pass_makes_the_evidence_the_operators_only_if_the_base_has_the_test() {
    assert_eq!(patch(&["a b!", "a b"]).fix().must_pass(&["b"]).gets(&[]).evidence, Proof::Operator);
    assert_eq!(patch(&["a b!", "a b"]).fix().must_pass(&["a"]).gets(&[]).evidence, Proof::Existing);
    assert_eq!(
        patch(&["a", "a", "a b!", "a b"]).fix().must_pass(&["b"]).gets(&[]).evidence,
        Proof::WorkerWritten
    );
}

#[test]
fn a_must_pass_test_must_pass_in_its_base_version_whatever_may_change_says() {
    let table = [
        (["a b!", "a b!", "a b", "a b"], "b must pass, and fails"),
        (["a b~", "a b~", "a b~", "a b~"], "b must pass, and is skipped"),
        (["a b", "a b", "a", "a"], "b must pass, and did not run"),
        (["a", "a", "a", "a"], "b must pass, and no test has that id (ids look like a)"),
    ];
    for (sides, message) in table {
        let verdict = patch(&sides).must_pass(&["b"]).may_change(&owned(&["*"])).gets(&[MustPass]);
        assert_eq!(verdict.reasons[0].message, message);
    }
}
