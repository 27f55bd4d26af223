//! What a lease tells the other machines of a fleet: where the run's work is, and what holds it up.

use provost_core::RunId;

use crate::{Error, Lease, Leases, lease::Holder, value::values};

/// Tells a failure apart from an outage, which is noted in the same place.
const FAILED: &str = "failed: ";

impl Leases<'_> {
    /// The fencing number of the holder that last had the run's workspace, unless none has in this fleet.
    pub fn workspace_fence(&self, run: &RunId) -> Result<Option<i64>, Error> {
        Ok(self.db.one::<Option<i64>>("SELECT workspace FROM leases WHERE run = ?1", values![run])?.flatten())
    }

    /// Marks every other machine's copy of the run's workspace as out of date.
    pub fn claim_workspace(&self, lease: &Lease) -> Result<(), Error> {
        let sql = "UPDATE leases SET workspace = fence, waits_for = NULL WHERE run = ?1 AND fence = ?2 RETURNING fence";
        let is_held = self.db.any(sql, values![&lease.run, lease.fence])?;
        if is_held { Ok(()) } else { Err(Error::Fenced(lease.run.clone())) }
    }

    /// Lets other machines see why the holder is held up, or that it no longer is.
    pub fn note_outage(&self, lease: &Lease, outage: Option<&str>) -> Result<(), Error> {
        let sql = "UPDATE leases SET waits_for = ?3 WHERE run = ?1 AND fence = ?2";
        self.db.put(sql, values![&lease.run, lease.fence, outage])
    }

    /// Lets other machines see why a worker could not take the run up. One that does clears it.
    pub fn note_failure(&self, run: &RunId, why: &str) -> Result<(), Error> {
        let sql = "UPDATE leases SET waits_for = ?2 WHERE run = ?1 AND holder IS NULL";
        self.db.put(sql, values![run, &format!("{FAILED}{why}")])
    }

    pub fn failure(&self, run: &RunId) -> Result<Option<String>, Error> {
        let noted =
            self.db.one::<Option<String>>("SELECT waits_for FROM leases WHERE run = ?1", values![run])?;
        Ok(noted.flatten().and_then(|noted| Some(noted.strip_prefix(FAILED)?.into())))
    }

    /// Who works on the run, in words, and what keeps them waiting.
    pub fn whereabouts(&self, run: &RunId) -> Result<Option<(String, Option<String>)>, Error> {
        let sql = "SELECT holder, waits_for FROM leases WHERE run = ?1 AND holder IS NOT NULL AND expires_ms > now_ms()";
        let row = self.db.one::<(String, Option<String>)>(sql, values![run])?;
        Ok(row
            .and_then(|(holder, waits_for)| Some((Holder::living(&holder, true)?.describe(true), waits_for))))
    }
}
