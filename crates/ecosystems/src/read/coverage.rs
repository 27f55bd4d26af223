//! Hands each language's coverage records to its reader.

use std::collections::BTreeMap;

use provost_core::{Ending, LineHits};

use crate::{
    all::ECOSYSTEMS,
    focus::Focus,
    prepare::COVERAGE_HEADER,
    report::{findings::Findings, lines},
};

pub(super) fn is_records(report: &[u8]) -> bool {
    report.starts_with(COVERAGE_HEADER.as_bytes())
}

/// Records that cannot be read cost their language its coverage, and leave the results of the tests as they are.
pub(super) fn read(
    files: &[&[u8]],
    focus: &Focus,
    ending: &Ending,
    found: &mut Findings,
) -> BTreeMap<String, LineHits> {
    let mut coverage = BTreeMap::new();
    for ecosystem in ECOSYSTEMS {
        let header = format!("{COVERAGE_HEADER}{}\n", ecosystem.name());
        let Some(text) = files.iter().find_map(|file| file.strip_prefix(header.as_bytes())) else { continue };
        let watched = focus.watched_where(|path| ecosystem.measures(path));
        let absolute = watched.iter().map(|(path, lines)| (focus.absolute(path), lines.clone())).collect();
        let records = ecosystem.read_coverage(&String::from_utf8_lossy(text), &absolute, found);
        // The tests that a run never reached might have run any line.
        let is_partial = *ending != Ending::Complete;
        coverage.extend(lines::merge(records.unwrap_or_default(), &focus.absolute(""), &watched, is_partial));
    }
    coverage
}
