//! The rule for one check of kind `tests`: four runs, compared by test id.

mod ending;
mod fate;
mod proof;

use std::collections::BTreeSet;

use super::{
    Check, Code, Evidence, Expect, Grid, Proof, Reason, Trees,
    patterns::names_test,
    ruling::Ruling,
    side::{Seen, Side},
};
use crate::Ending;

pub(super) fn rule(check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let trees = &evidence.trees;
    let side = |tree| Side::new(evidence, tree, index);
    let could_not_run = |why: &str| Ruling {
        reasons: vec![Reason::new(Code::CouldNotRun, format!("`{}` could not run: {why}", check.command))],
        ..Ruling::default()
    };
    let sides = [&trees.base, &trees.base_tests, &trees.new_tests, &trees.patched].map(side);
    for side in [&sides[0], &sides[3]].into_iter().flatten() {
        if let Ending::Unavailable(why) = &side.run.ending {
            return could_not_run(why);
        }
    }
    let [Some(base), Some(base_tests), Some(new_tests), Some(patched)] = sides else {
        return could_not_run("another check could not run first");
    };
    if let (Ending::Unreadable(_), Ending::Unreadable(why)) = (&base.run.ending, &patched.run.ending) {
        return could_not_run(why);
    }
    let runs = FourRuns { check, trees, base, base_tests, new_tests, patched };
    let mut ruling = Ruling { grid: Some(runs.grid()), ..Ruling::default() };
    ruling.runner =
        [&runs.patched, &runs.base].iter().map(|side| side.run.runner.clone()).find(|name| !name.is_empty());
    let whole = runs.judge_ending(&mut ruling);
    runs.judge_fates(&mut ruling, whole);
    runs.judge_proof(&mut ruling);
    // That nothing passed adds nothing to a failure that is named, and would keep it from being doubted.
    if ruling.reasons.iter().any(|reason| matches!(reason.code, Code::Regression | Code::TestFails)) {
        ruling.reasons.retain(|reason| reason.code != Code::NoTests);
    }
    if whole {
        runs.judge_must_pass(&mut ruling);
        if check.expect == Some(Expect::Fix) && ruling.proof == Proof::None {
            let message = format!("no test of `{}` went from failing to passing", check.command);
            ruling
                .reasons
                .push(Reason { failures: ruling.unfixed.clone(), ..Reason::new(Code::NoFix, message) });
        }
    }
    ruling
}

/// How one test did in each of the four runs.
#[derive(Clone, Copy)]
struct Row<'a> {
    id: &'a str,
    /// Base code, base tests.
    before: Seen,
    /// Patched code, base tests.
    regression: Seen,
    /// Base code, patched tests.
    on_base: Seen,
    /// Patched code, patched tests.
    after: Seen,
    /// The base has the test, even if something kept it from running there.
    existed: bool,
}

impl Row<'_> {
    fn is_flaky(self) -> bool {
        [self.before, self.regression, self.on_base, self.after].contains(&Seen::Flaky)
    }
}

struct FourRuns<'a> {
    check: &'a Check,
    trees: &'a Trees,
    base: Side<'a>,
    base_tests: Side<'a>,
    new_tests: Side<'a>,
    patched: Side<'a>,
}

impl<'a> FourRuns<'a> {
    fn grid(&self) -> Grid {
        let tests_differ = self.trees.base_tests != self.trees.patched;
        Grid {
            base: self.base.tally(),
            base_tests: tests_differ.then(|| self.base_tests.tally()),
            new_tests: tests_differ.then(|| self.new_tests.tally()),
            patched: self.patched.tally(),
        }
    }

    fn rows(&self) -> impl Iterator<Item = Row<'a>> {
        let ids: BTreeSet<&str> =
            [&self.base, &self.base_tests, &self.patched].into_iter().flat_map(Side::ids).collect();
        let base_was_broken = self.base.more_broken_than(&self.base_tests);
        ids.into_iter().map(move |id| {
            let [before, regression, on_base, after] =
                [&self.base, &self.base_tests, &self.new_tests, &self.patched].map(|side| side.seen(id));
            let existed = before != Seen::Absent || (base_was_broken && regression != Seen::Absent);
            Row { id, before, regression, on_base, after, existed }
        })
    }

    fn judge_must_pass(&self, ruling: &mut Ruling) {
        for pattern in &self.check.must_pass {
            let named: Vec<Row<'_>> = self.rows().filter(|row| names_test(pattern, row.id)).collect();
            let in_base = named.iter().filter(|row| {
                row.regression != Seen::Absent || (row.existed && !self.was_renamed_by_the_code(row.id))
            });
            // Some of a file's or a function's tests may go, with leave, but not all that were named.
            let all_gone = named.iter().all(|row| row.after == Seen::Absent);
            let in_patch = named.iter().filter(|row| all_gone || row.after != Seen::Absent);
            let mut required = (in_base.map(|row| (row.id, &self.base_tests)))
                .chain(in_patch.map(|row| (row.id, &self.patched)));
            if let Some((id, side)) = required.find(|(id, side)| side.seen(id) != Seen::Pass) {
                let how = match side.seen(id) {
                    Seen::Flaky => "is flaky",
                    Seen::Skip { .. } => "is skipped",
                    Seen::Absent => "did not run",
                    Seen::Fail | Seen::Pass => "fails",
                };
                let reason = Reason::new(Code::MustPass, format!("{id} must pass, and {how}"));
                ruling.reasons.push(Reason { failures: vec![side.failure(id)], ..reason });
            }
            if !named.is_empty() {
                ruling.required_found.push(pattern.clone());
            }
        }
        ruling.example_id = self.patched.ids().next().map(str::to_owned);
    }
}
