//! Exports a run and checks the bundle, for the home that holds it. Damage to the home is a finding, and no error.

use std::path::Path;

use provost_core::{Problem, RunId};
use provost_journal::{Error, Journal, step_id};
use serde::Serialize;

use super::{
    ARTIFACTS, Checked, Flaw, RECEIPTS,
    artifacts::InHome,
    check::check_watched,
    write::{Unwritten, write_watched},
};
use crate::content::family;

/// The two passes over a run's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    Exporting,
    Checking,
}

/// How far a check has got.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CheckProgress {
    pub pass: Pass,
    /// How many records this pass has read, of how many.
    pub records: u64,
    pub of: u64,
}

/// Writes the bundle into the empty folder `dir`, and checks it as a reader who trusts the home's keys would.
/// The artifacts are checked where they are, since making a file of each would take most of the time.
pub fn self_check(
    journal: &Journal,
    run: &RunId,
    dir: &Path,
    progress: &dyn Fn(CheckProgress),
) -> Result<Checked, Problem> {
    // If the family cannot be read, the export says why.
    let members = family(journal, run).unwrap_or_default();
    let of = members.iter().filter_map(|run| journal.end_of(run).ok()).map(|(count, _)| count).sum::<u64>();
    let tell = |pass, records: u64| progress(CheckProgress { pass, records, of: of.max(records) });
    tell(Pass::Exporting, 0);
    let flaw = match write_watched(journal, run, dir, false, &|records| tell(Pass::Exporting, records)) {
        Ok((written, included)) => {
            let in_home = Some(InHome { journal, included: &included });
            let keys = [&[written.key], &written.other_keys[..]].concat();
            return Ok(check_watched(dir, in_home, &keys, &[], None, &|records| {
                tell(Pass::Checking, records)
            }));
        }
        Err(Unwritten::Journal { error: Error::BadArtifact(digest), record }) => {
            let message = "the home's copy of this artifact is missing, or does not match its digest";
            Flaw { record, ..Flaw::new("bad_artifact", &format!("{ARTIFACTS}/{digest}"), message) }
        }
        Err(Unwritten::Journal { error: Error::Damaged { chain, line, what }, .. }) => Flaw {
            line: Some(line),
            record: Some(step_id(chain, line.saturating_sub(1))),
            ..Flaw::new("damaged_record", RECEIPTS, format!("the home's record is damaged here: {what}"))
        },
        Err(other) => return Err(other.into()),
    };
    Ok(Checked { flaw: Some(flaw), run: Some(run.clone()), ..Checked::default() })
}
