//! Mixed trees on which only the changed tests ran, and tests that a patch moves, adapts or weakens.

use super::{Code::*, *};

fn ids(texts: &[&str]) -> BTreeSet<String> {
    owned(texts).into_iter().collect()
}

fn base_tests(verdict: &Verdict) -> Tally {
    verdict.checks[0].grid.clone().unwrap().base_tests.unwrap()
}

#[test]
fn a_test_that_was_left_out_has_the_patched_trees_result() {
    let verdict = patch(&["a b #x", "= b", "= b n!", "a b n #x"]).fix().gets(&[]);
    assert_eq!((base_tests(&verdict).passed, base_tests(&verdict).partial), (1, true));
    patch(&["a b", "= b", "= b n!", "a! b n"]).gets(&[Regression]);
    patch(&["a b", "= b", "= b n!", "b n"]).gets(&[TestRemoved]);
}

#[test]
fn a_partial_run_that_speaks_against_the_patch_or_breaks_is_made_whole() {
    assert!(!base_tests(&patch(&["a b", "= b! / a b", "= b", "a b"]).gets(&[])).partial);
    patch(&["a b", "= b! / a b!", "= b", "a b"]).gets(&[TestChanged]);
    patch(&["a", "= a", "= … / a n", "a n"]).fix().gets(&[NoFix]);
    patch(&["a", "= a", "= / a n!", "a n"]).fix().gets(&[]);
}

#[test]
fn a_new_test_that_crashes_without_its_fix_costs_no_second_whole_run() {
    let new_tests = |verdict: Verdict| verdict.checks[0].grid.as_ref().unwrap().new_tests.unwrap();
    assert!(new_tests(patch(&["a b", "= b", "= n%", "a b n"]).fix().gets(&[])).partial);
    assert!(!new_tests(patch(&["a b", "= b", "= n% / a b n%", "a b n~"]).fix().gets(&[NoFix])).partial);
    patch(&["a b", "= b", "= n% / n", "a b n"]).fix().reruns(6).gets(&[NoFix]);
}

#[test]
fn an_existing_test_shows_a_fix_only_if_it_passes_without_the_patchs_tests() {
    patch(&["a b!", "= / a b!", "= n", "a b n"]).fix().gets(&[NoFix, TestChanged]);
}

#[test]
fn a_moved_test_is_kept_if_it_does_as_well_in_its_new_place() {
    let moved = |sides| {
        patch(sides).with(|it| it.evidence.analysis.moves.push(Move { from: ids(&["b"]), to: ids(&["c"]) }))
    };
    moved(&["a b", "a b", "a c", "a c"]).gets(&[]);
    moved(&["a b", "a b", "a c~", "a c~"]).gets(&[TestRemoved]);
    moved(&["a b!", "a b!", "a c!", "a c!"]).gets(&[]);
    moved(&["a b!", "a b!", "a c", "a c"]).gets(&[TestRemoved]);
    moved(&["a b", "a b!", "a c!", "a c"]).gets(&[TestRemoved]);
}

#[test]
fn a_test_that_expects_the_same_may_stop_building_in_its_base_version_but_not_fail() {
    let same = |sides| patch(sides).with(|it| it.evidence.analysis.same_expectations = ids(&["a"]));
    assert_eq!(same(&["a b", "#lib", "#lib", "a b"]).gets(&[TestChanged]).findings.may_change, ["b"]);
    same(&["a b", "a! b", "a! b", "a b"]).gets(&[TestChanged]);
}

#[test]
fn a_test_that_follows_a_rename_is_kept_and_shows_no_fix() {
    let renamed =
        || patch(&["a b", "a! b", "a! b", "a b"]).with(|it| it.evidence.analysis.renamed_in = ids(&["a"]));
    renamed().gets(&[]);
    renamed().fix().gets(&[NoFix]);
}

#[test]
fn a_test_that_turns_green_by_its_oracle_needs_review_and_names_the_file() {
    let golden = || {
        patch(&["a b!", "a b!", "a b", "a b"])
            .fix()
            .with(|it| it.evidence.analysis.oracles = owned(&["out.json"]))
    };
    assert!(golden().gets(&[OracleChanged]).reasons[0].message.contains("out.json"));
    golden().with(|it| it.evidence.analysis.rewritten = ids(&["b"])).gets(&[NoFix, TestChanged]);
}

#[test]
fn a_weakened_test_needs_leave() {
    let weakened = || patch(&["a b"; 4]).with(|it| it.evidence.analysis.weakened = owned(&["b"]));
    weakened().may_change(&weakened().gets(&[TestWeakened]).findings.may_change).gets(&[]);
}

#[test]
fn no_other_test_stands_for_the_one_that_the_goal_names() {
    let named = |sides| patch(sides).fix().with(|it| it.evidence.analysis.goal_tests = owned(&["b"]));
    named(&["a b!", "a b!", "a b! n!", "a b! n"]).gets(&[MustPass]);
    named(&["a b!", "a b", "a b! n!", "a b n"]).gets(&[]);
}
