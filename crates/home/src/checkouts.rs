//! Finds the checkout that a run belongs to, which may have been renamed or removed since it started.

use std::path::{Path, PathBuf};

use provost_config::Settings;
use provost_core::{ErrorCode, Problem, RunId};
use provost_journal::RunListing;
use provost_workspace::{Checkout, Repository};

use crate::{home::Home, shipments::shipped_checkout};

/// How many of the newest runs are looked through for those that started here under another name.
const MAX_RUNS_SEARCHED: u32 = 1000;

/// The checkout of the run in `run_dir`, reading the run's objects too. If it is gone, a repository made from
/// what the run keeps stands in for it.
pub fn checkout_of(home: &Home, run_dir: &Path, settings: &Settings) -> Result<Checkout, Problem> {
    let repository = Repository::of(run_dir);
    let checkout = match &settings.shipment {
        Some(shipment) => Some(shipped_checkout(home, shipment)?),
        None => own_checkout(home, run_dir, settings)
            .map_or_else(|| repository.stand_in(&home.host), |it| Ok(Some(it)))?,
    };
    match checkout {
        Some(checkout) => Ok(repository.lend_to(checkout.standing_in_for(&settings.repo))),
        None if settings.repo.exists() => Checkout::discover(&settings.repo, &home.host),
        None => Err(Problem::new(
            ErrorCode::NoRepository,
            format!(
                "the checkout {} is gone, and this machine has no copy of its history",
                settings.repo.display()
            ),
            "put a checkout of the same repository back there",
        )),
    }
}

/// Where a run's patch goes: to its own checkout or, if that is gone, to another of the same repository around
/// the current folder.
pub fn checkout_to_patch(home: &Home, run: &RunId, settings: &Settings) -> Result<Checkout, Problem> {
    let dir = home.run_dir(run);
    let base = home.run_state(run)?.origin.map(|origin| origin.base.commit);
    let here = || Checkout::discover(&current_dir(), &home.host).ok();
    let is_same = |here: &Checkout| base.as_ref().is_some_and(|base| Repository::of(&dir).is_of(here, base));
    own_checkout(home, &dir, settings).or_else(|| here().filter(is_same)).ok_or_else(|| {
        Problem::new(
            ErrorCode::NoRepository,
            format!("the checkout {} is gone", settings.repo.display()),
            format!("go to a checkout of the same repository, and run `provost apply {run}` there"),
        )
    })
}

fn own_checkout(home: &Home, run_dir: &Path, settings: &Settings) -> Option<Checkout> {
    Repository::of(run_dir).checkout(&settings.repo, &current_dir(), &home.host)
}

/// The newest runs that started in the checkout at `root`, under this name or an earlier one.
pub(crate) fn runs_in(home: &Home, root: &Path, limit: u32) -> Result<Vec<RunListing>, Problem> {
    let mut runs = home.journal.index().runs(Some(root), "", limit)?;
    // Those under an earlier name are older.
    if runs.len() < limit as usize {
        let others = home.journal.index().runs(None, "", MAX_RUNS_SEARCHED)?.into_iter();
        let moved = others.filter(|run| !run.repo.exists());
        let here = moved.filter(|run| Repository::of(&home.run_dir(&run.id)).started_in(root));
        runs.extend(here.take(limit as usize - runs.len()));
    }
    Ok(runs)
}

fn current_dir() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}
