//! What can be said from the patch and the criteria alone, with nothing run.

use super::{Code, Criteria, Evidence, Findings, Flagged, PathGlobs, Reason, counted, name_some, patterns};

pub(super) fn rule(criteria: &Criteria, evidence: &Evidence, findings: &mut Findings) -> Vec<Reason> {
    let mut reasons = Vec::new();
    if !criteria.tests_by_program && !criteria.checks.iter().any(super::Check::can_prove) {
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
    // Leave to change tests is not leave for these, so a bare `*` does not give it.
    let is_allowed = |leave: &str| {
        let mut patterns = criteria.checks.iter().flat_map(|check| &check.may_change);
        patterns.any(|pattern| pattern.starts_with("flagged:") && patterns::names_test(pattern, leave))
    };
    let mut without_leave = |paths: &[String]| {
        let (allowed, others): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| is_allowed(&format!("flagged:{path}")));
        findings.allowed_changes.extend(allowed.iter().map(|path| format!("flagged:{path}")));
        others
    };
    let (conflicted, masked) =
        (without_leave(&evidence.conflict_markers), without_leave(&evidence.overwritten_secrets));
    let submodules = without_leave(&evidence.changed_submodules);
    if !submodules.is_empty() {
        let message = format!(
            "the worker's changes in the submodule {} are not in the patch, and were not tested",
            name_some(&submodules)
        );
        reasons.push(Reason::new(Code::SubmoduleChanged, message));
        findings.may_change.extend(submodules.iter().map(|path| format!("flagged:{path}")));
    }
    for (code, paths, fault, remedy) in [
        (
            Code::ConflictMarkers,
            &conflicted,
            "leaves conflict markers",
            "resolve each conflict and remove them",
        ),
        (
            Code::HoldsSecret,
            &evidence.added_secrets,
            "adds a known secret",
            "take it out, and have the code read it when it runs",
        ),
        (
            Code::HoldsSecret,
            &evidence.private_copies,
            "puts the content of an encrypted or untracked file in the clear",
            "take it out, and leave that file where it was",
        ),
        (
            Code::SecretOverwritten,
            &masked,
            "writes the mark that stands for a secret",
            "remove it, and restore with `git checkout` any value that it replaced",
        ),
    ] {
        if !paths.is_empty() {
            reasons.push(Reason::new(code, format!("the patch {fault} in {}: {remedy}", name_some(paths))));
        }
    }
    let special_cases = evidence.analysis.special_cases.iter().map(|flag| (Code::SpecialCased, flag));
    for (code, Flagged { path, line, what }) in
        evidence.flagged.iter().map(|flag| (Code::Flagged, flag)).chain(special_cases)
    {
        let leave = format!("flagged:{path}");
        if is_allowed(&leave) {
            findings.allowed_changes.push(leave);
        } else {
            reasons.push(Reason::new(code, format!("{path}:{line} needs a person's eye: {what}")));
            findings.may_change.push(leave);
        }
    }
    for unrun in &evidence.unrun {
        if criteria.allows_untested || unrun.is_allowed(&criteria.checks) {
            findings.allowed_changes.push(unrun.leave());
        } else {
            reasons.push(Reason::new(Code::UntestedChange, &unrun.why));
            findings.may_change.push(unrun.leave());
        }
    }
    let may_change = |id: &String| {
        let mut patterns = criteria.checks.iter().flat_map(|check| &check.may_change);
        patterns.any(|pattern| patterns::names_test(pattern, id))
    };
    // A test that is up for review already needs no second reason.
    let weakened = evidence.analysis.weakened.iter().filter(|id| !findings.may_change.contains(id));
    let (allowed, weakened): (Vec<_>, Vec<_>) = weakened.cloned().partition(may_change);
    if !weakened.is_empty() {
        let message = format!(
            "{} lost assertions or got emptied: {}",
            counted(weakened.len(), "test"),
            name_some(&weakened)
        );
        reasons.push(Reason::new(Code::TestWeakened, message));
    }
    findings.allowed_changes.extend(allowed);
    findings.may_change.extend(weakened);
    findings.may_change.dedup();
    findings.allowed_changes.dedup();
    reasons
}
