//! Several checks, commands, checks that cannot run, and the rules on the patch itself.

use super::{Code::*, *};

#[test]
fn one_check_may_show_the_fix_and_every_check_must_hold() {
    let verdict = patch(&["a", "a"]).and_tests(&["b!", "b"]).fix().must_pass(&["b"]).gets(&[]);
    assert_eq!((verdict.passed, verdict.evidence), (2, Proof::Operator));
    let verdict = patch(&["a c", "a c!"]).and_tests(&["b!", "b"]).fix().gets(&[Regression]);
    assert_eq!(
        [verdict.checks[0].outcome, verdict.checks[1].outcome],
        [Outcome::Rejected, Outcome::Accepted]
    );
    patch(&["", ""]).and_tests(&["b!", "b"]).gets(&[NoTests]);
}

#[test]
fn a_check_that_expects_a_fix_must_show_it_itself() {
    let two = patch(&["a", "a"]).and_tests(&["b!", "b"]);
    two.with(|it| it.criteria.checks[0].expect = Some(Expect::Fix)).gets(&[NoFix]);
}

#[test]
fn a_command_must_succeed_and_stands_for_no_test() {
    let with = |exits| patch(&["a", "a"]).and_command(exits);
    assert_limit(&with([Some(1), Some(0)]).gets(&[]), "known only by its exit code");
    with([Some(1), Some(0)]).fix().gets(&[NoFix]);
    with([Some(0), None]).gets(&[CommandFailed]);
    with([Some(0), Some(127)]).gets(&[CommandFailed]);
    with([Some(127), Some(127)]).gets(&[CouldNotRun]);
    assert!(with([Some(1), Some(1)]).gets(&[CommandFailed]).reasons[0].message.ends_with("on the base too"));
    let alone = with([Some(0), Some(0)]).with(|it| _ = (it.script.remove(0), it.criteria.checks.remove(0)));
    alone.gets(&[NoTests]);
}

#[test]
fn a_command_that_passes_only_with_its_edited_script_needs_review() {
    let with = |original, config: &[&str]| {
        let edited = patch(&["a", "a", "a", "a"]).and_command([Some(0), original, Some(0), Some(0)]);
        edited.with(|it| it.evidence.edited_config = owned(config))
    };
    let leave = with(Some(1), &["ci/lint"]).gets(&[TestChanged]).findings.may_change;
    assert_eq!(
        with(Some(1), &["ci/lint"]).may_change(&leave).gets(&[]).findings.allowed_changes,
        ["ci/lint"]
    );
    with(Some(1), &["ci/lint"]).may_change(&owned(&["*"])).gets(&[TestChanged]);
    with(Some(0), &["ci/lint"]).gets(&[]);
    with(Some(1), &[]).gets(&[]);
}

#[test]
fn a_check_that_could_not_run_is_neither_a_pass_nor_a_failure() {
    for side in [0, 1] {
        let absent = |run: &mut TestRun| run.ending = Ending::Unavailable("no pytest".into());
        assert_eq!(
            patch(&["a", "a"]).fix().with_run(side, absent).gets(&[CouldNotRun]).outcome,
            Outcome::CouldNotRun
        );
    }
    let garbled = |run: &mut TestRun| run.ending = Ending::Unreadable("malformed".into());
    patch(&["", ""]).with_run(0, garbled).with_run(1, garbled).gets(&[CouldNotRun]);
    patch(&["a", ""]).with_run(1, garbled).gets(&[Unreadable]);
}

#[test]
fn an_exit_code_that_no_test_explains_is_rejected_unless_the_base_had_it() {
    let fails = |run: &mut TestRun| run.exit = Some(2);
    patch(&["a", "a"]).with_run(1, fails).gets(&[UnexplainedExit]);
    assert_limit(
        &patch(&["a", "a"]).with_run(0, fails).with_run(1, fails).gets(&[]),
        "as it did on the base",
    );
    patch(&["a b", "a b!"]).with_run(1, |run| run.exit = Some(0)).gets(&[Regression]);
}

#[test]
fn a_patch_must_keep_to_its_scope() {
    let scoped = |glob| patch(&["a", "a"]).with(|it| it.criteria.scope = owned(&[glob]));
    for glob in ["src", "src/**", "*.py", "./src/a.py"] {
        scoped(glob).gets(&[]);
    }
    for glob in ["tests/**", "/*.py", "sr", "src/["] {
        scoped(glob).gets(&[OutOfScope]);
    }
}

#[test]
fn an_empty_patch_is_refused_only_where_a_change_was_asked_for() {
    let empty = || patch(&["a", "a"]).with(|it| it.evidence.changed_paths.clear());
    empty().gets(&[]);
    empty().with(|it| it.criteria.needs_change = true).gets(&[NoChange]);
}

#[test]
fn flagged_code_needs_its_own_leave() {
    let flag = || crate::Flagged { path: "src/a.py".into(), line: 3, what: "exits".into() };
    let flagged = || patch(&["a", "a"]).with(|it| it.evidence.flagged.push(flag()));
    let verdict = flagged().may_change(&owned(&["*"])).gets(&[Code::Flagged]);
    flagged().may_change(&verdict.findings.may_change).gets(&[]);
}
