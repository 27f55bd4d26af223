//! The acceptance rule: from criteria and evidence to a verdict.

mod command;
mod evidence;
mod four_runs;
mod limits;
mod outcomes;
mod patch;
mod patterns;
mod ruling;
mod script;
mod side;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeSet;

pub use evidence::{
    Attachment, Check, CheckKind, CheckResult, CommandRun, Criteria, Deployment, Evidence, Expect, Flagged,
    Objection, Opinion, Trees, Trial, Unrun,
};
pub use patterns::PathGlobs;
use ruling::Ruling;
pub use script::{Exchange, Gesture, Place, Scenario, Visit};
pub use verdict::{
    CheckVerdict, Code, Failure, Findings, Grid, Outcome, Proof, Reason, Revision, Tally, Verdict,
};

use crate::{GitId, counted, name_some};

/// A verdict that came from [`judge`], and not from storage or from anyone's word.
#[derive(Clone, Debug)]
pub struct Judgement {
    verdict: Verdict,
    /// Trees to run once more before this verdict stands, because it could rest on a flaky test.
    doubts: Vec<GitId>,
}

/// Proof that the rule accepted a tree. A run cannot complete without one.
#[derive(Debug)]
pub struct Accepted<'a>(&'a GitId);

impl Accepted<'_> {
    pub fn tree(&self) -> &GitId {
        self.0
    }
}

impl Judgement {
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    pub fn accepted(&self) -> Option<Accepted<'_>> {
        (self.verdict.outcome == Outcome::Accepted && self.doubts.is_empty())
            .then_some(Accepted(&self.verdict.tree))
    }
}

pub fn judge(criteria: &Criteria, evidence: &Evidence) -> Judgement {
    judge_among(criteria, evidence, |_| true)
}

/// What the checks in the sandbox show by themselves, which decides what is run again there.
pub fn judge_sandboxed(criteria: &Criteria, evidence: &Evidence) -> (Verdict, Vec<GitId>) {
    let Judgement { verdict, doubts } =
        judge_among(criteria, evidence, |check| check.can_prove() || check.kind == CheckKind::Command);
    (verdict, doubts)
}

fn judge_among(criteria: &Criteria, evidence: &Evidence, counts: fn(&Check) -> bool) -> Judgement {
    let rulings: Vec<Ruling> = (criteria.checks.iter().enumerate())
        .map(|(index, check)| match check.kind {
            _ if !counts(check) => Ruling::default(),
            CheckKind::Tests => four_runs::rule(check, index, evidence),
            CheckKind::Command => command::rule(criteria, check, index, evidence),
            CheckKind::Http | CheckKind::Browser => outcomes::scenario(check, index, evidence),
            CheckKind::Judge => outcomes::opinion(check, index, evidence),
            CheckKind::Person => outcomes::sign_off(check),
            CheckKind::Custom => outcomes::custom(check, index, evidence),
        })
        .collect();
    let mut findings = Findings::default();
    rulings.iter().for_each(|ruling| findings.extend(&ruling.findings));
    let proof = rulings.iter().map(|ruling| ruling.proof).max().unwrap_or_default();

    let mut reasons = patch::rule(criteria, evidence, &mut findings);
    reasons.extend(rulings.iter().flat_map(|ruling| ruling.reasons.clone()));
    reasons.extend(unknown_requirements(criteria, &rulings));
    let wants_fix = criteria.expect == Expect::Fix
        && criteria.checks.iter().any(|check| check.can_prove() && check.expect.is_none());
    let unjudged = [
        Code::CouldNotRun,
        Code::NoTests,
        Code::LoadError,
        Code::CutShort,
        Code::Unreadable,
        Code::NoFix,
        Code::ScenarioFails,
    ];
    if wants_fix && proof == Proof::None && !reasons.iter().any(|reason| unjudged.contains(&reason.code)) {
        let failures = rulings.iter().flat_map(|ruling| ruling.unfixed.clone()).collect();
        reasons.push(Reason { failures, ..Reason::new(Code::NoFix, no_fix(&findings)) });
    }
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.code.outcome()));

    let total = |count: fn(&Tally) -> usize| {
        rulings.iter().flat_map(|r| &r.grid).map(|grid| count(&grid.patched)).sum()
    };
    let verdict = Verdict {
        outcome: worst(&reasons),
        evidence: proof,
        tree: evidence.trees.patched.clone(),
        environment: evidence.environment,
        passed: total(|tally| tally.passed),
        failed: total(|tally| tally.failed),
        skipped: total(|tally| tally.skipped),
        edited_tests: evidence.edited_tests.clone(),
        unnoticed_hunks: evidence.unnoticed_hunks.clone(),
        dependencies: evidence.dependencies.clone(),
        toolchains: evidence.toolchains.clone(),
        revisions: evidence
            .deployments
            .iter()
            .map(|seen| Revision { url: seen.url.clone(), revision: seen.revision.clone(), tool: seen.tool })
            .collect(),
        screenshots: evidence
            .trials
            .iter()
            .find(|trial| trial.tree == evidence.trees.patched)
            .map(|trial| trial.screenshots.clone())
            .unwrap_or_default(),
        checks: (criteria.checks.iter().zip(&rulings))
            .map(|(check, ruling)| CheckVerdict {
                kind: check.kind,
                outcome: worst(&ruling.reasons),
                command: check
                    .scenario
                    .as_ref()
                    .filter(|_| check.command.is_empty())
                    .map_or(&check.command, |scenario| &scenario.url)
                    .clone(),
                runner: ruling.runner.clone(),
                grid: ruling.grid.clone(),
            })
            .collect(),
        not_checked: limits::limits(criteria, evidence, &rulings, &findings, proof),
        findings,
        reasons,
    };
    Judgement { doubts: doubts(criteria, evidence, &rulings, &verdict), verdict }
}

fn worst(reasons: &[Reason]) -> Outcome {
    reasons.iter().map(|reason| reason.code.outcome()).max().unwrap_or(Outcome::Accepted)
}

/// One `must_pass` list may serve several checks, so an id is unknown only if none of them has it.
fn unknown_requirements(criteria: &Criteria, rulings: &[Ruling]) -> Vec<Reason> {
    let Some(example) = rulings.iter().find_map(|ruling| ruling.example_id.as_ref()) else {
        return Vec::new();
    };
    let required: BTreeSet<&String> = criteria.checks.iter().flat_map(|check| &check.must_pass).collect();
    let unknown =
        required.into_iter().filter(|id| !rulings.iter().any(|ruling| ruling.required_found.contains(id)));
    let reason = |id| format!("{id} must pass, and no test has that id (ids look like {example})");
    unknown.map(|id| Reason::new(Code::MustPass, reason(id))).collect()
}

fn no_fix(findings: &Findings) -> String {
    let message = "no test went from failing to passing";
    match (&findings.still_failing[..], &findings.flaky[..]) {
        ([], []) => message.into(),
        ([], flaky) => format!("{message}; a flaky test proves nothing: {}", name_some(flaky)),
        (failing, _) => format!("{message}; still failing: {}", name_some(failing)),
    }
}

/// A failure is doubted only if nothing certain sinks the patch anyway, and a proof only if it counts.
fn doubts(criteria: &Criteria, evidence: &Evidence, rulings: &[Ruling], verdict: &Verdict) -> Vec<GitId> {
    let by_chance = |code| matches!(code, Code::Regression | Code::TestFails | Code::CutShort);
    let sunk = |reason: &Reason| reason.code.outcome() > Outcome::NeedsReview && !by_chance(reason.code);
    if verdict.reasons.iter().any(sunk) {
        return Vec::new();
    }
    let mut trees: BTreeSet<&GitId> = rulings.iter().flat_map(|ruling| &ruling.doubted_failures).collect();
    if verdict.outcome <= Outcome::NeedsReview {
        trees.extend(rulings.iter().flat_map(|ruling| &ruling.doubted_proof));
    }
    let runs = |tree: &GitId| evidence.trials.iter().filter(|trial| trial.tree == *tree).count();
    trees.into_iter().filter(|tree| runs(tree) <= criteria.reruns as usize).cloned().collect()
}
