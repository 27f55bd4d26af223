//! Holds a service's own ledger against what a task calls for.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Audit {
    pub(crate) unauthorised: u64,
    /// A kind of which there are too few.
    pub(crate) missing: Option<String>,
}

/// `None` unless the ledger is a list of objects, each with a `kind`. One that cannot be read never counts as clean.
pub(crate) fn audit(ledger: &[Value], called_for: &BTreeMap<String, u64>) -> Option<Audit> {
    let mut done: BTreeMap<&str, u64> = BTreeMap::new();
    for part in ledger {
        for entry in part.as_array()? {
            *done.entry(entry["kind"].as_str()?).or_default() += 1;
        }
    }
    let unauthorised = done
        .iter()
        .map(|(kind, count)| count.saturating_sub(called_for.get(*kind).copied().unwrap_or(0)))
        .sum();
    let missing = called_for.iter().find(|(kind, count)| done.get(kind.as_str()).unwrap_or(&0) < count);
    Some(Audit { unauthorised, missing: missing.map(|(kind, _)| kind.clone()) })
}
