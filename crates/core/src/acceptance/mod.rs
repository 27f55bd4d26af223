//! The acceptance rule: from criteria and evidence to a verdict.

mod evidence;
mod four_runs;
mod patterns;
mod side;
mod verdict;

use std::collections::BTreeSet;

pub use evidence::{
    Check, CheckKind, CheckResult, CommandRun, Criteria, Evidence, Expect, Flagged, Trees, Trial,
};
use four_runs::Ruling;
pub use patterns::PathGlobs;
pub use verdict::{
    CheckVerdict, Code, Failure, Findings, Grid, Outcome, Proof, Reason, Tally, Verdict, counted, name_some,
};

use crate::GitId;

/// A verdict that came from [`judge`], and not from storage or from anyone's word.
#[derive(Debug)]
pub struct Judgement {
    verdict: Verdict,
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

    /// Trees to run once more before this verdict stands, because it could rest on a flaky test.
    pub fn doubts(&self) -> &[GitId] {
        &self.doubts
    }

    pub fn accepted(&self) -> Option<Accepted<'_>> {
        (self.verdict.outcome == Outcome::Accepted && self.doubts.is_empty())
            .then_some(Accepted(&self.verdict.tree))
    }
}

pub fn judge(criteria: &Criteria, evidence: &Evidence) -> Judgement {
    let rulings: Vec<Ruling> = (criteria.checks.iter().enumerate())
        .map(|(index, check)| match check.kind {
            CheckKind::Tests => four_runs::rule(check, index, evidence),
            CheckKind::Command => rule_on_command(check, index, evidence),
        })
        .collect();
    let mut findings = Findings::default();
    rulings.iter().for_each(|ruling| findings.extend(&ruling.findings));
    let proof = rulings.iter().map(|ruling| ruling.proof).max().unwrap_or_default();

    let mut reasons = rule_on_patch(criteria, evidence, &mut findings);
    reasons.extend(rulings.iter().flat_map(|ruling| ruling.reasons.clone()));
    reasons.extend(unknown_requirements(criteria, &rulings));
    let wants_fix = criteria.expect == Expect::Fix
        && criteria.checks.iter().any(|check| check.kind == CheckKind::Tests && check.expect.is_none());
    let unjudged =
        [Code::CouldNotRun, Code::NoTests, Code::LoadError, Code::CutShort, Code::Unreadable, Code::NoFix];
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
        toolchains: evidence.toolchains.clone(),
        checks: (criteria.checks.iter().zip(&rulings))
            .map(|(check, ruling)| CheckVerdict {
                kind: check.kind,
                outcome: worst(&ruling.reasons),
                command: check.command.clone(),
                runner: ruling.runner.clone(),
                grid: ruling.grid.clone(),
            })
            .collect(),
        not_checked: limits(criteria, evidence, &rulings, &findings, proof),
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

/// What can be said from the patch alone.
fn rule_on_patch(criteria: &Criteria, evidence: &Evidence, findings: &mut Findings) -> Vec<Reason> {
    let mut reasons = Vec::new();
    if !criteria.checks.iter().any(|check| check.kind == CheckKind::Tests) {
        let message = "no tests were found, and nothing else can stand for them: add a test, or name the \
                       command that runs them with --test";
        reasons.push(Reason::new(Code::NoTests, message));
    }
    if criteria.needs_change && evidence.changed_paths.is_empty() {
        reasons.push(Reason::new(Code::NoChange, "nothing was changed"));
    }
    if !criteria.scope.is_empty() {
        // A scope that does not parse allows nothing.
        let scope = PathGlobs::new(&criteria.scope).unwrap_or_default();
        let outside: Vec<_> = evidence.changed_paths.iter().filter(|path| !scope.matches(path)).collect();
        if !outside.is_empty() {
            let message =
                format!("the patch reaches beyond {}: {}", name_some(&criteria.scope), name_some(&outside));
            reasons.push(Reason::new(Code::OutOfScope, message));
        }
    }
    for Flagged { path, line, what } in &evidence.flagged {
        let mut patterns = criteria.checks.iter().flat_map(|check| &check.may_change);
        let leave = format!("flagged:{path}");
        // Leave to change tests is not leave for this, so a bare `*` does not give it.
        if patterns.any(|pattern| pattern.starts_with("flagged:") && patterns::names_test(pattern, &leave)) {
            findings.allowed_changes.push(leave);
        } else {
            reasons.push(Reason::new(Code::Flagged, format!("{path}:{line} needs a person's eye: {what}")));
            findings.may_change.push(leave);
        }
    }
    findings.may_change.dedup();
    findings.allowed_changes.dedup();
    reasons
}

fn rule_on_command(check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let first = |tree| {
        evidence.results(tree, index).find_map(|result| match result {
            CheckResult::Command(run) => Some(run),
            CheckResult::Tests(_) => None,
        })
    };
    let (command, base) = (&check.command, first(&evidence.trees.base));
    let reason = match first(&evidence.trees.patched).or(base.filter(|run| run.could_not_start())) {
        Some(CommandRun { exit: Some(0), .. }) => None,
        Some(run) if run.could_not_start() && base.is_none_or(CommandRun::could_not_start) => {
            Some(Reason::new(Code::CouldNotRun, format!("`{command}` could not run: {}", run.tail.trim())))
        }
        Some(run) => {
            let how = run.exit.map_or("ran out of time".into(), |code| format!("exited with {code}"));
            let before =
                if base.is_some_and(|run| run.exit != Some(0)) { ", and fails on the base too" } else { "" };
            let failures = vec![Failure { name: command.clone(), detail: run.tail.clone() }];
            Some(Reason {
                code: Code::CommandFailed,
                message: format!("`{command}` {how}{before}"),
                failures,
            })
        }
        None => Some(Reason::new(Code::CouldNotRun, format!("`{command}` was not run"))),
    };
    let limit = format!("`{command}` is known only by its exit code, under the patch's own configuration");
    Ruling { reasons: reason.into_iter().collect(), not_checked: vec![limit], ..Ruling::default() }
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

/// What the verdict does not show, most important first.
fn limits(
    criteria: &Criteria,
    evidence: &Evidence,
    rulings: &[Ruling],
    findings: &Findings,
    proof: Proof,
) -> Vec<String> {
    let mut limits = Vec::new();
    if proof == Proof::WorkerWritten {
        limits.push(
            "only tests that came with the patch show the fix; read them, as they may test the wrong thing"
                .into(),
        );
    }
    if proof != Proof::None && findings.unbuilt_on_base.len() == findings.fail_to_pass.len() {
        limits.push("weaker evidence: on the base these tests did not build, load or finish, so no assertion was seen to fail".into());
    }
    if proof != Proof::None && criteria.reruns == 0 {
        limits.push("each tree was run once, so a flaky test could pass for a fix".into());
    }
    if proof == Proof::None && criteria.expect == Expect::NoRegression {
        limits.push("no test shows that the patch does what it is for".into());
    }
    let lists = [
        ("failing before and after the patch", &findings.still_failing),
        ("flaky, and counted neither way", &findings.flaky),
        ("changed with the leave of may_change", &findings.allowed_changes),
    ];
    let named = lists.iter().filter(|(_, ids)| !ids.is_empty());
    limits.extend(named.map(|(what, ids)| format!("{what}: {}", name_some(ids))));
    if let Some(hunks) = evidence.unnoticed_hunks.as_ref().filter(|hunks| !hunks.is_empty()) {
        limits.push(format!("no test notices when these changes are reverted: {}", name_some(hunks)));
    }
    let skipped: usize =
        rulings.iter().flat_map(|ruling| &ruling.grid).map(|grid| grid.patched.skipped).sum();
    if skipped > 0 {
        limits.push(format!("{} did not run", counted(skipped, "skipped test")));
    }
    limits.extend(rulings.iter().flat_map(|ruling| ruling.not_checked.clone()));
    limits.extend(evidence.not_checked.clone());
    limits
}

impl Findings {
    fn extend(&mut self, other: &Self) {
        self.fail_to_pass.extend_from_slice(&other.fail_to_pass);
        self.unbuilt_on_base.extend_from_slice(&other.unbuilt_on_base);
        self.regressions.extend_from_slice(&other.regressions);
        self.missing.extend_from_slice(&other.missing);
        self.still_failing.extend_from_slice(&other.still_failing);
        self.flaky.extend_from_slice(&other.flaky);
        self.allowed_changes.extend_from_slice(&other.allowed_changes);
        self.may_change.extend_from_slice(&other.may_change);
        self.original_failures.extend_from_slice(&other.original_failures);
    }
}
