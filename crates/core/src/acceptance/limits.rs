//! Says what a verdict does not show.

use super::{
    Criteria, Evidence, Expect, Findings, Proof, counted, coverage::Hits, name_some, ruling::Ruling,
};

/// Most important first.
pub(super) fn limits(
    criteria: &Criteria,
    evidence: &Evidence,
    rulings: &[Ruling],
    findings: &Findings,
    proof: Proof,
    hits: &Hits,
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
    if let Some(mutants) = evidence.surviving_mutants.as_ref().filter(|mutants| !mutants.is_empty()) {
        let names: Vec<_> = mutants.iter().map(ToString::to_string).collect();
        limits.push(format!("no test notices these mutants: {}", name_some(&names)));
    }
    limits.extend(hits.limits(&evidence.analysis));
    let skipped: usize =
        rulings.iter().flat_map(|ruling| &ruling.grid).map(|grid| grid.patched.skipped).sum();
    if skipped > 0 {
        limits.push(format!("{} did not run", counted(skipped, "skipped test")));
    }
    limits.extend(rulings.iter().flat_map(|ruling| ruling.not_checked.clone()));
    limits.extend(evidence.not_checked.clone());
    limits
}
