//! Finds runs and artifacts by what a person types.

use std::path::Path;

use provost_core::{Digest, ErrorCode, JobKind, Problem, RunId, RunState, name_some};
use provost_journal::RunListing;
use provost_workspace::Checkout;

use crate::{checkouts::runs_in, home::Home};

/// A run with its state, unless its record is damaged.
pub type Listed = (RunListing, Result<RunState, Problem>);

/// The run that `prefix` names or, without one, the latest in the repository around `cwd`.
pub fn find(home: &Home, prefix: Option<&str>, cwd: &Path) -> Result<RunId, Problem> {
    let Some(prefix) = prefix else {
        let none =
            |message| Problem::new(ErrorCode::NoRun, message, "name one; `provost list --all` shows them");
        let checkout = Checkout::discover(cwd, &home.host).map_err(|problem| none(problem.message))?;
        let latest = runs_in(home, checkout.root(), 1)?.pop();
        return latest.map(|run| run.id).ok_or_else(|| none("this repository has no runs yet".into()));
    };
    let found = if prefix.is_empty() {
        Vec::new()
    } else {
        home.journal.index().runs(None, &prefix.to_lowercase(), 100)?
    };
    match &found[..] {
        [only] => Ok(only.id.clone()),
        [] => Err(Problem::new(
            ErrorCode::NoRun,
            format!("no run's id starts with `{prefix}`"),
            "`provost list --all` shows them",
        )),
        several => {
            let ids: Vec<_> = several.iter().map(|run| run.id.as_str()).collect();
            Err(Problem::new(
                ErrorCode::AmbiguousRun,
                format!("`{prefix}` could be {}", name_some(&ids)),
                "give more of the id",
            ))
        }
    }
}

/// The newest runs in the repository around `cwd`, or everywhere if there is none or `all` is set.
pub fn list(home: &Home, cwd: &Path, all: bool, limit: u32) -> Result<Vec<Listed>, Problem> {
    let checkout = if all { None } else { Checkout::discover(cwd, &home.host).ok() };
    let runs = match checkout {
        Some(checkout) => runs_in(home, checkout.root(), limit)?,
        None => home.journal.index().runs(None, "", limit)?,
    };
    Ok(runs.into_iter().map(|run| (run.clone(), home.run_state(&run.id))).collect())
}

/// The latest run in the repository around `cwd` that had a worker.
pub fn latest_work(home: &Home, cwd: &Path) -> Result<RunId, Problem> {
    let latest = find(home, None, cwd)?;
    let had_worker = |(_, state): &Listed| state.as_ref().is_ok_and(|state| state.kind() != JobKind::Judge);
    let none = || {
        Problem::new(
            ErrorCode::NoRun,
            "no run in this repository had a worker",
            format!("to mean a verified patch, name its run, such as {latest}"),
        )
    };
    list(home, cwd, false, 100)?.into_iter().find(had_worker).map(|(run, _)| run.id).ok_or_else(none)
}

/// The fewest digits by which an artifact can be named.
const MIN_PREFIX_DIGITS: usize = 8;

/// The one of `known` that starts with `prefix`.
pub fn one_digest(prefix: &str, known: impl Iterator<Item = Digest>) -> Result<Digest, Problem> {
    let (hint, prefix) = ("`provost search WORDS` shows the digests of what it finds", prefix.to_lowercase());
    if prefix.len() < MIN_PREFIX_DIGITS || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Problem::new(
            ErrorCode::BadUsage,
            format!("`{prefix}` is not {MIN_PREFIX_DIGITS} or more digits of an artifact's digest"),
            hint,
        ));
    }
    let mut found = known.filter(|digest| digest.to_string().starts_with(&prefix));
    match found.next() {
        None => Err(Problem::new(
            ErrorCode::NoArtifact,
            format!("no artifact's digest starts with `{prefix}`"),
            hint,
        )),
        Some(first) if found.all(|other| other == first) => Ok(first),
        Some(_) => Err(Problem::new(
            ErrorCode::NoArtifact,
            format!("several artifacts' digests start with `{prefix}`"),
            "give more of it",
        )),
    }
}
