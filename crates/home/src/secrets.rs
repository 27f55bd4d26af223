//! The values that must be kept from a run's record and from its model.

use provost_config::{Settings, secret_values};
use provost_core::{ErrorCode, Problem, Secrets};

use crate::home::Home;

/// The credentials that the settings name, and every text that was redacted. An open workspace knows more.
pub fn known_secrets(home: &Home, settings: &Settings) -> Result<Secrets, Problem> {
    let (named, records) =
        (Secrets::new(secret_values(&home.host, settings)), home.journal.removals().fingerprints()?);
    records.iter().try_fold(named, |known, record| known.with_redacted(record)).ok_or_else(|| {
        Problem::new(ErrorCode::StateDamaged, "the record of a redaction cannot be read", "upgrade Provost")
    })
}
