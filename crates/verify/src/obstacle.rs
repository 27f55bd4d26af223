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
    if let Ending::Unavailable(why) = &run.ending
        && why.starts_with(SERVICE_FAILED)
    {
        return Some(why.clone());
    }
    let advice = advice(check, run, tree, environment)?;
    // A failed installation is the likely cause of the rest, so it comes first.
    let failures = environment.provided().iter().filter_map(Provided::failure);
    let cause: String = failures.map(|failure| format!("{}\n", failure.trim_end())).collect();
    Some(match environment.left_out() {
        [] => format!("{cause}{advice}"),
        left_out => format!(
            "{cause}{advice}\nThese ignored files are not in the sandbox; name any that the tests need with --carry: {}",
            name_some(left_out)
        ),
    })
}

fn advice(check: &Check, run: &TestRun, tree: &Listing, environment: &Environment) -> Option<String> {
    if let Ending::Unavailable(why) = &run.ending {
        return Some(format!(
            "{why}\nInstall what is missing, or name another command with --test. Checks have no network."
        ));
    }
    let unmet =
        lacks(run, tree, environment).into_iter().find(|lack| lack.is_grave && lack.is_beyond_patches);
    if let Some(lack) = unmet.filter(|_| run.count(CaseStatus::Failed) > 0 && check.must_pass.is_empty()) {
        return Some(lack.message);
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
            "{why}\nName a command that runs a known test runner with --test, or its JUnit report with `report`."
        )),
        _ if !missing.is_empty() => Some(format!(
            "the tests need {}, which is neither installed nor in the repository.\nInstall it; or, if the task is to \
             write it, name its tests with --must-pass.",
            name_some(&missing)
        )),
        (Ending::Complete, Some((id, case))) if run.count(CaseStatus::Skipped) == run.cases.len() => {
            Some(format!("every test is skipped. {id} says: {}", case.detail))
        }
        _ => None,
    }
}
