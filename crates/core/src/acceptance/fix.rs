//! The rule that a fix must be shown, and by the tests that the goal names.

use super::{
    Code, Criteria, Evidence, Expect, Findings, Proof, Reason, patterns::names_test, ruling::Ruling,
};
use crate::name_some;

/// After one of these there is no telling whether a fix was made, or the reason is a better one.
const UNJUDGED: [Code; 8] = [
    Code::CouldNotRun,
    Code::NoTests,
    Code::LoadError,
    Code::CutShort,
    Code::Unreadable,
    Code::NoFix,
    Code::ScenarioFails,
    Code::OracleChanged,
];

/// `reasons` are those that have been found so far.
pub(super) fn rule(
    criteria: &Criteria,
    evidence: &Evidence,
    rulings: &[Ruling],
    findings: &Findings,
    reasons: &[Reason],
) -> Option<Reason> {
    if !is_wanted(criteria) || reasons.iter().any(|reason| UNJUDGED.contains(&reason.code)) {
        return None;
    }
    let unfixed = || rulings.iter().flat_map(|ruling| ruling.unfixed.clone());
    if rulings.iter().all(|ruling| ruling.proof == Proof::None) {
        let message = rulings.iter().find_map(|ruling| ruling.refutation.clone());
        let reason = Reason::new(Code::NoFix, message.unwrap_or_else(|| no_fix(findings)));
        return Some(Reason { failures: unfixed().collect(), ..reason });
    }
    let patterns = || criteria.checks.iter().flat_map(|check| &check.may_change);
    let named = evidence.analysis.goal_tests.iter().filter(|id| !patterns().any(|it| names_test(it, id)));
    let named: Vec<&String> = named.collect();
    (!named.is_empty() && named.iter().all(|id| findings.still_failing.contains(id))).then(|| Reason {
        code: Code::MustPass,
        message: format!(
            "the goal names a test that still fails, and no other can stand for it: {}",
            name_some(&named)
        ),
        failures: unfixed().filter(|failure| named.contains(&&failure.name)).collect(),
    })
}

/// The reason for review where every test that shows the fix ran none of the changed lines.
pub(super) fn unseen(criteria: &Criteria, rulings: &[Ruling]) -> Option<Reason> {
    let proofs: Vec<_> = rulings.iter().filter(|ruling| ruling.proof != Proof::None).collect();
    let ids: Vec<_> = proofs.iter().flat_map(|ruling| &ruling.findings.fail_to_pass).collect();
    let is_wanted =
        is_wanted(criteria) || criteria.checks.iter().any(|check| check.expect == Some(Expect::Fix));
    (is_wanted && !proofs.is_empty() && proofs.iter().all(|ruling| ruling.is_proof_unseen)).then(|| {
        let message =
            format!("the tests that show the fix run none of the changed lines: {}", name_some(&ids));
        Reason::new(Code::UntestedChange, message)
    })
}

fn is_wanted(criteria: &Criteria) -> bool {
    criteria.expect == Expect::Fix
        && criteria.checks.iter().any(|check| check.can_prove() && check.expect.is_none())
}

fn no_fix(findings: &Findings) -> String {
    let message = "no test went from failing to passing";
    match (&findings.still_failing[..], &findings.flaky[..]) {
        ([], []) => message.into(),
        ([], flaky) => format!("{message}; a flaky test proves nothing: {}", name_some(flaky)),
        (failing, _) => format!("{message}; still failing: {}", name_some(failing)),
    }
}
