//! What holds of the rule whatever the runs show.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

const IDS: [&str; 4] = ["a", "b", "f[1]", "f[2]"];

/// Mostly passes, or hardly any patch would be accepted.
fn any_run() -> BoxedStrategy<String> {
    let mark = prop_oneof![12 => Just(Some("")), 1 => Just(None), 4 => select(&["!", "!", "!", "~", "?", "%"][..]).prop_map(Some)];
    let trouble = prop_oneof![12 => Just(""), 1 => Just("#file"), 1 => Just("…")];
    (proptest::array::uniform4(mark), trouble)
        .prop_map(|(marks, trouble)| {
            let cases = IDS.iter().zip(marks).filter_map(|(id, mark)| Some(format!("{id}{} ", mark?)));
            cases.collect::<String>() + trouble
        })
        .boxed()
}

fn any_sides(side: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<String>> {
    (proptest::array::uniform4(side), select(&[2, 4][..])).prop_map(|(sides, count)| sides[..count].into())
}

fn of(sides: &[String]) -> Patch {
    patch(&sides.iter().map(String::as_str).collect::<Vec<_>>())
}

fn passes(side: &str, id: &str) -> bool {
    side.split_whitespace().any(|word| word == id)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_is_accepted_with_no_passed_test(sides in any_sides(any_run()), mark in select(&["!", "~", "?", "%"][..])) {
        let mut sides = sides;
        let last = sides.pop().unwrap();
        let spoil = |word: &str| if IDS.contains(&word) { format!("{word}{mark} ") } else { format!("{word} ") };
        sides.push(last.split_whitespace().map(spoil).collect());
        prop_assert_eq!(of(&sides).may_change(&owned(&["*"])).verdict().outcome, Outcome::Rejected);
    }

    #[test]
    fn a_test_whose_base_version_stops_passing_is_never_accepted_silently(sides in any_sides(any_run())) {
        let (strict, lenient) = (of(&sides).verdict(), of(&sides).may_change(&owned(&["*"])).verdict());
        for id in IDS.into_iter().filter(|id| passes(&sides[0], id) && !passes(&sides[1], id)) {
            prop_assert_ne!(strict.outcome, Outcome::Accepted);
            prop_assert!(lenient.outcome != Outcome::Accepted || lenient.findings.allowed_changes.contains(&id.into()));
        }
    }

    #[test]
    fn an_accepted_fix_has_a_test_that_passes_only_on_the_patched_code(sides in any_sides(any_run())) {
        let differs = |without: usize, with: usize| IDS.iter().any(|id| !passes(&sides[without], id) && passes(&sides[with], id));
        let accepted = of(&sides).fix().verdict().outcome == Outcome::Accepted;
        prop_assert!(!accepted || differs(0, 1) || (sides.len() == 4 && differs(2, 3)));
    }

    #[test]
    fn the_leave_that_a_review_offers_is_enough(sides in any_sides(any_run())) {
        let verdict = of(&sides).verdict();
        if verdict.outcome == Outcome::NeedsReview {
            prop_assert_eq!(of(&sides).may_change(&verdict.findings.may_change).verdict().outcome, Outcome::Accepted);
        }
    }

    #[test]
    fn a_must_pass_test_has_passed_in_every_accepted_patch(sides in any_sides(any_run())) {
        let verdict = of(&sides).must_pass(&["a"]).may_change(&owned(&["*"])).verdict();
        let in_base = run(&sides[0]).cases.contains_key("a");
        let holds = passes(sides.last().unwrap(), "a") && (!in_base || passes(&sides[1], "a"));
        prop_assert!(holds || verdict.outcome != Outcome::Accepted);
    }

    #[test]
    fn reruns_are_bounded_and_no_flake_is_counted(
        sides in any_sides(proptest::array::uniform3(any_run()).prop_map(|runs| runs.join("/"))),
        reruns in 0..3_u32,
    ) {
        let Verdict { checks, findings, .. } = of(&sides).reruns(reruns).verdict();
        let grid = checks[0].grid.clone().unwrap();
        for tally in [Some(grid.base), grid.base_tests, grid.new_tests, Some(grid.patched)].into_iter().flatten() {
            prop_assert!(tally.runs <= 3 && tally.reruns <= 2 * IDS.len() * reruns as usize);
        }
        prop_assert!(findings.flaky.iter().all(|id| !findings.fail_to_pass.contains(id)));
    }
}
