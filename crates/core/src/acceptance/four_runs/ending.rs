//! Judges the patched run as a whole: whether it finished, loaded and ran anything.

use super::FourRuns;
use crate::{
    Ending,
    acceptance::{
        Code, Reason, name_some,
        ruling::Ruling,
        side::{MAX_FAILURES_SHOWN, Seen, Side},
    },
};

impl FourRuns<'_> {
    /// Returns whether the run is whole. If it is not, the tests that it lacks say nothing more.
    pub(super) fn judge_ending(&self, ruling: &mut Ruling) -> bool {
        let (run, command) = (self.patched.run, &self.check.command);
        let tally = self.patched.tally();
        let mut new_errors = self.patched.load_errors_beyond(&self.base);
        let explained = |side: &Side<'_>| {
            let tally = side.tally();
            side.run.exit == Some(0) || tally.failed + tally.flaky + tally.load_errors > 0 || !tally.complete
        };
        if self.patched.unfinished_runs > 0 && tally.complete {
            let (unfinished, runs) = (self.patched.unfinished_runs, tally.runs);
            let limit =
                format!("`{command}` is flaky: with the patch, {unfinished} of {runs} runs did not finish");
            ruling.not_checked.push(limit);
        }
        let reason = match &run.ending {
            Ending::CutShort(_)
                if tally.passed > 0 && new_errors.is_empty() && self.crashes_as_the_base_does() =>
            {
                let tests = name_some(&self.patched.cut_off());
                ruling.not_checked.push(format!(
                    "`{command}` ends early in {tests}, as it does on the base, so later tests never ran"
                ));
                return true;
            }
            Ending::CutShort(why) => {
                if run.exit.is_some() {
                    self.patched.rerun_whole(self.reruns + 1, &mut ruling.doubted_failures);
                }
                let cut = self.patched.ids().filter(|id| self.patched.seen(id) == Seen::Fail);
                let failures = cut.take(MAX_FAILURES_SHOWN).map(|id| self.patched.failure(id)).collect();
                Reason {
                    failures,
                    ..Reason::new(Code::CutShort, format!("`{command}` did not finish: {why}"))
                }
            }
            Ending::Unreadable(why) | Ending::Unavailable(why) => {
                Reason::new(Code::Unreadable, format!("the results of `{command}` could not be read: {why}"))
            }
            Ending::Complete if !new_errors.is_empty() || (tally.passed == 0 && tally.load_errors > 0) => {
                if new_errors.is_empty() {
                    new_errors = self.patched.load_errors().collect();
                }
                let names: Vec<_> = new_errors.iter().map(|error| &error.name).collect();
                let reason =
                    Reason::new(Code::LoadError, format!("{} did not build or load", name_some(&names)));
                new_errors.truncate(MAX_FAILURES_SHOWN);
                Reason { failures: new_errors, ..reason }
            }
            Ending::Complete if tally.passed == 0 => {
                let message = match (tally.failed + tally.flaky, tally.skipped) {
                    (0, 0) => format!("`{command}` ran no tests; add one, or name a command that runs some"),
                    (0, skipped) => format!("`{command}` ran no tests: it skipped all {skipped}"),
                    (failed, _) => format!("no test of `{command}` passed, and {failed} failed"),
                };
                let failures =
                    self.patched.ids().take(MAX_FAILURES_SHOWN).map(|id| self.patched.failure(id)).collect();
                ruling.reasons.push(Reason { failures, ..Reason::new(Code::NoTests, message) });
                return true;
            }
            Ending::Complete if !explained(&self.patched) => {
                let message =
                    format!("`{command}` exited with {} though no test failed", run.exit.unwrap_or(-1));
                if explained(&self.base) || self.base.run.cases.is_empty() {
                    let advice = "if it does more than run tests, give the rest a check of kind \"command\"";
                    ruling.reasons.push(Reason::new(Code::UnexplainedExit, format!("{message}; {advice}")));
                } else {
                    ruling.not_checked.push(format!("{message}, as it did on the base"));
                }
                return true;
            }
            Ending::Complete => return true,
        };
        ruling.reasons.push(reason);
        false
    }

    /// A crash that the base has too, in the same tests, is a failure that remains and not the patch's doing.
    fn crashes_as_the_base_does(&self) -> bool {
        let (here, there) = (self.patched.cut_off(), self.base.cut_off());
        self.patched.run.exit.is_some_and(|code| code != 0)
            && !here.is_empty()
            && here.iter().all(|id| there.binary_search(id).is_ok())
    }
}
