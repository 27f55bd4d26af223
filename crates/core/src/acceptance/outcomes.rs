//! The rules for checks beyond a test runner: scenarios, a model's opinion and a person's sign-off.

use super::{
    Check, CheckResult, Code, Evidence, Failure, Grid, Place, Proof, Reason, Tally, counted, name_some,
    rerun::MAX_WHOLE_RUNS, ruling::Ruling, side::MAX_FAILURES_SHOWN,
};
use crate::{CaseStatus, Ending, GitId, TestRun};

/// A scenario is the operator's own, so no patch can edit it, and every case must pass on every run.
pub(super) fn scenario(check: &Check, index: usize, evidence: &Evidence, reruns: usize) -> Ruling {
    if let Some(Place::DeployedBy(tool)) = check.scenario.as_ref().map(|scenario| &scenario.place) {
        return deployed(check, index, tool, evidence);
    }
    let runs = |tree: &GitId| -> Vec<TestRun> {
        let tests = |result: &CheckResult| {
            if let CheckResult::Tests(run) = result { Some(run.clone()) } else { None }
        };
        evidence.results(tree, index).filter_map(tests).collect()
    };
    let (trees, name) = (&evidence.trees, check.label());
    let (base, patched) = (runs(&trees.base), runs(&trees.patched));
    let Some(last) = patched.iter().find(|run| !passes(run)).or(patched.last()) else {
        return only(Reason::new(Code::CouldNotRun, format!("{name} was not run")));
    };
    // A patch that breaks the application is at fault, and not the machine.
    if let Some(Ending::Unavailable(why)) = base.first().map(|run| &run.ending) {
        return only(Reason::new(Code::CouldNotRun, format!("{name} could not run: {why}")));
    }
    let tally = |runs: &[TestRun], run: Option<&TestRun>| Tally {
        runs: runs.len(),
        ..run.map(tally).unwrap_or_default()
    };
    let grid = Grid {
        base: tally(&base, base.first()),
        base_tests: None,
        new_tests: None,
        patched: tally(&patched, Some(last)),
    };
    let mut ruling =
        Ruling { reasons: failure(&name, last).into_iter().collect(), grid: Some(grid), ..Ruling::default() };
    let failed_before = |id: &&String| {
        !base.is_empty()
            && base.iter().all(|run| run.cases.get(*id).is_none_or(|case| case.status != CaseStatus::Passed))
    };
    let passed = last.cases.iter().filter(|(_, case)| case.status == CaseStatus::Passed).map(|(id, _)| id);
    ruling.findings.fail_to_pass = passed.filter(failed_before).cloned().collect();
    if !ruling.findings.fail_to_pass.is_empty() {
        ruling.proof = Proof::Operator;
        for (tree, runs) in [(&trees.base, &base), (&trees.patched, &patched)] {
            if runs.len() < MAX_WHOLE_RUNS.min(reruns + 1) {
                ruling.doubted_proof.whole(tree);
            }
        }
        ruling.findings.original_failures = failures(&base[0]);
    }
    ruling
}

/// What a server outside the run showed counts only if it ran this very tree throughout.
fn deployed(check: &Check, index: usize, tool: &str, evidence: &Evidence) -> Ruling {
    let (name, tree) = (check.label(), &evidence.trees.patched);
    let Some(seen) = evidence.deployments.iter().find(|seen| seen.check == index) else {
        // The base is never deployed, so a baseline has nothing to say.
        let is_baseline = *tree == evidence.trees.base;
        return if is_baseline {
            Ruling::default()
        } else {
            only(Reason::new(Code::CouldNotRun, format!("{name} was not run")))
        };
    };
    let reason = match (&seen.run.ending, &seen.revision) {
        (Ending::Unavailable(why), _) => {
            Some(Reason::new(Code::CouldNotRun, format!("{name} could not run: {why}")))
        }
        (_, revision) if revision != tree.as_str() => Some(Reason::new(
            Code::NotDeployed,
            format!(
                "{} runs the revision {revision:.12}, and the patch is {tree:.12}; deploy it with `{tool}`",
                seen.url
            ),
        )),
        _ => failure(&name, &seen.run),
    };
    let limit = format!("that {} runs {tree:.12} is that server's own word", seen.url);
    let grid = Grid { base: Tally::default(), base_tests: None, new_tests: None, patched: tally(&seen.run) };
    Ruling {
        reasons: reason.into_iter().collect(),
        grid: Some(grid),
        not_checked: vec![limit],
        ..Ruling::default()
    }
}

/// An opinion can only add a reason, so it never overrules a check that failed.
pub(super) fn opinion(check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let question = &check.command;
    let Some(opinion) = evidence.opinions.iter().find(|opinion| opinion.check == index) else {
        return only(Reason::new(Code::NoOpinion, format!("no model has been asked: {question}")));
    };
    let said = |answer| {
        format!(
            "in the opinion of the model {}, {answer} to \"{question}\": {}",
            opinion.model, opinion.reason
        )
    };
    match opinion.is_met {
        Some(true) => Ruling {
            not_checked: vec![said("yes") + " That is an opinion, and no test"],
            ..Ruling::default()
        },
        Some(false) => only(Reason::new(Code::Opinion, said("no"))),
        None => only(Reason::new(
            Code::NoOpinion,
            format!("the model {} gave no clear answer to \"{question}\"", opinion.model),
        )),
    }
}

/// Rules on an embedding program's check, which can only object and never shows a fix.
pub(super) fn custom(check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let name = &check.command;
    match evidence.objections.iter().find(|said| said.check == index).map(|said| &said.reason) {
        Some(Some(reason)) => {
            only(Reason::new(Code::Objection, format!("the check `{name}` objects: {reason}")))
        }
        None if evidence.trees.patched != evidence.trees.base => {
            only(Reason::new(Code::CouldNotRun, format!("the check `{name}` was not run")))
        }
        _ => Ruling::default(),
    }
}

pub(super) fn sign_off(check: &Check) -> Ruling {
    only(Reason::new(Code::SignOff, format!("a person must sign this off: {}", check.command)))
}

fn only(reason: Reason) -> Ruling {
    Ruling { reasons: vec![reason], ..Ruling::default() }
}

fn passes(run: &TestRun) -> bool {
    run.ending == Ending::Complete
        && run.load_errors.is_empty()
        && run.count(CaseStatus::Passed) == run.cases.len().max(1)
}

fn tally(run: &TestRun) -> Tally {
    let (passed, load_errors) = (run.count(CaseStatus::Passed), run.load_errors.len());
    let complete = run.ending == Ending::Complete;
    Tally { passed, failed: run.cases.len() - passed, load_errors, complete, runs: 1, ..Tally::default() }
}

fn failures(run: &TestRun) -> Vec<Failure> {
    let failed = run
        .cases
        .iter()
        .filter(|(_, case)| case.status != CaseStatus::Passed)
        .map(|(id, case)| (id, &case.detail));
    let all = run.load_errors.iter().chain(failed).take(MAX_FAILURES_SHOWN);
    all.map(|(name, detail)| Failure { name: name.clone(), detail: detail.clone() }).collect()
}

fn failure(name: &str, run: &TestRun) -> Option<Reason> {
    let failed: Vec<_> =
        run.cases.iter().filter(|(_, case)| case.status != CaseStatus::Passed).map(|(id, _)| id).collect();
    let message = match &run.ending {
        _ if passes(run) => return None,
        Ending::CutShort(why) | Ending::Unreadable(why) | Ending::Unavailable(why) => {
            format!("{name} did not finish: {why}")
        }
        Ending::Complete if failed.is_empty() => {
            format!("{name} could not be tried, since the application did not start")
        }
        Ending::Complete => {
            format!("{name} fails in {}: {}", counted(failed.len(), "case"), name_some(&failed))
        }
    };
    Some(Reason { code: Code::ScenarioFails, message, failures: failures(run) })
}
