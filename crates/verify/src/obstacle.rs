//! Tells a base whose tests fail, which is work to be done, from one whose tests cannot run here.

use provost_core::{CaseStatus, Check, Ending, TestRun, name_some};
use provost_workspace::{Environment, Listing, Provided};

use crate::gaps::{is_third_party, lacks};

/// How the message begins that says that a service did not start, to which no advice on commands applies.
const SERVICE_FAILED: &str = "the service ";

/// Why no patch could be judged by `check`, if its `run` on `tree` shows that, with the way forward.
pub(crate) fn obstacle(
    check: &Check,
    run: &TestRun,
    tree: &Listing,
    environment: &Environment,
) -> Option<String> {
    let left_out = environment.left_out();
    let carry = match left_out {
        [] => String::new(),
        _ => format!(
            "\nThese ignored files are not in the sandbox; name any that the tests need with --carry: {}",
            name_some(left_out)
        ),
    };
    // A failed installation is the likely cause of the rest, so it comes first.
    let failures = environment.provided().iter().filter_map(Provided::failure);
    let cause: String = failures.map(|failure| format!("{}\n", failure.trim_end())).collect();
    if let Ending::Unavailable(why) = &run.ending {
        if why.starts_with(SERVICE_FAILED) {
            return Some(why.clone());
        }
        return Some(format!(
            "{cause}{why}\nInstall what is missing, or name another command with --test. Checks have no network.{carry}"
        ));
    }
    let unmet =
        lacks(run, tree, environment).into_iter().find(|lack| lack.is_grave && lack.is_beyond_patches);
    if let Some(lack) = unmet.filter(|_| run.count(CaseStatus::Failed) > 0 && check.must_pass.is_empty()) {
        return Some(format!("{cause}{}{carry}", lack.message));
    }
    // An operator who names the tests that must pass knows that they may not even load yet.
    if run.count(CaseStatus::Passed) + run.count(CaseStatus::Failed) > 0 || !check.must_pass.is_empty() {
        return None;
    }
    let missing: Vec<_> =
        run.missing_modules.iter().filter(|module| is_third_party(module, tree, environment)).collect();
    let skip = run.cases.iter().find(|(_, case)| case.status == CaseStatus::Skipped);
    match (&run.ending, skip) {
        (Ending::Unreadable(why), _) => Some(format!(
            "{cause}{why}\nName a command that runs a known test runner with --test, or its JUnit report with `report`.{carry}"
        )),
        _ if !missing.is_empty() => Some(format!(
            "{cause}the tests need {}, which is neither installed nor in the repository.\nInstall it; or, if the task is to \
             write it, name its tests with --must-pass.{carry}",
            name_some(&missing)
        )),
        (Ending::Complete, Some((id, case))) if run.count(CaseStatus::Skipped) == run.cases.len() => {
            Some(format!("{cause}every test is skipped. {id} says: {}{carry}", case.detail))
        }
        _ => None,
    }
}
