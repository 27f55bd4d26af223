//! Where Provost keeps its state and reads its configuration, and how a run is found there.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use provost_core::{Problem, RunId, Status, Task, name_some};
use provost_journal::{Journal, RunListing, create_private_dir};
use provost_workspace::{Checkout, Host, io_problem};

use crate::{
    api::Additions,
    fleet::{self, Fleet, Role},
    settings::{Layer, Settings},
};

/// A run with its state, unless its record is damaged.
pub type Listed = (RunListing, Result<Task, Problem>);

/// One user's Provost.
pub struct Provost {
    pub(crate) host: Host,
    pub(crate) state: PathBuf,
    pub(crate) config: PathBuf,
    pub(crate) journal: Journal,
    pub(crate) principal: String,
    /// What a program that embeds Provost has added.
    pub(crate) own: Additions,
    pub(crate) fleet: Option<Arc<dyn Fleet>>,
    pub(crate) role: Role,
    pub(crate) repairs: Vec<String>,
}

impl Provost {
    pub fn open(host: Host) -> Result<Self, Problem> {
        let (state, config) = folders(&host)?;
        let fleet = fleet::connect(&config, &host)?;
        let journal = fleet::open_journal(fleet.as_ref(), &state, &principal())?;
        Self::with(host, journal, fleet)
    }

    pub(crate) fn with(host: Host, journal: Journal, fleet: Option<Arc<dyn Fleet>>) -> Result<Self, Problem> {
        let ((state, config), principal) = (folders(&host)?, principal());
        ["runs", "cache", "demo"].iter().try_for_each(|part| create_private_dir(&state.join(part)))?;
        let state = state.canonicalize().map_err(io_problem(&state))?;
        let mut provost = Self {
            host,
            state,
            config,
            journal,
            principal,
            own: Additions::default(),
            fleet,
            role: Role::default(),
            repairs: Vec::new(),
        };
        provost.repairs = provost.roll_back_applies();
        Ok(provost)
    }

    /// For another thread.
    pub(crate) fn reopen(&self) -> Result<Self, Problem> {
        let (host, state, config) = (self.host.clone(), self.state.clone(), self.config.clone());
        Ok(Self {
            host,
            state,
            config,
            journal: self.journal.reopen()?,
            principal: self.principal.clone(),
            own: self.own.clone(),
            fleet: self.fleet.clone(),
            role: self.role.clone(),
            repairs: Vec::new(),
        })
    }

    pub fn state_dir(&self) -> &Path {
        &self.state
    }

    pub(crate) fn run_dir(&self, run: &RunId) -> PathBuf {
        self.state.join("runs").join(run.as_str())
    }

    pub(crate) fn cache_dir(&self) -> PathBuf {
        self.state.join("cache")
    }

    pub(crate) fn user_settings(&self) -> Result<Layer, Problem> {
        let path = self.config.join("config.toml");
        if path.exists() { Layer::user(&path) } else { Ok(Layer::default()) }
    }

    /// The run that `prefix` names or, without one, the latest in the repository around `cwd`.
    pub fn find(&self, prefix: Option<&str>, cwd: &Path) -> Result<RunId, Problem> {
        let Some(prefix) = prefix else {
            let none = |message| Problem::new("no_run", message, "name one; `provost list --all` shows them");
            let checkout = Checkout::discover(cwd, &self.host).map_err(|problem| none(problem.message))?;
            let latest = self.runs_in(checkout.root(), 1)?.pop();
            return latest.map(|run| run.id).ok_or_else(|| none("this repository has no runs yet".into()));
        };
        let found = if prefix.is_empty() {
            Vec::new()
        } else {
            self.journal.runs(None, &prefix.to_lowercase(), 100)?
        };
        match &found[..] {
            [only] => Ok(only.id.clone()),
            [] => Err(Problem::new(
                "no_run",
                format!("no run's id starts with `{prefix}`"),
                "`provost list --all` shows them",
            )),
            several => {
                let ids: Vec<_> = several.iter().map(|run| run.id.as_str()).collect();
                Err(Problem::new(
                    "ambiguous_run",
                    format!("`{prefix}` could be {}", name_some(&ids)),
                    "give more of the id",
                ))
            }
        }
    }

    /// The newest runs in the repository around `cwd`, or everywhere if there is none or `all` is set.
    pub fn list(&self, cwd: &Path, all: bool, limit: u32) -> Result<Vec<Listed>, Problem> {
        let checkout = if all { None } else { Checkout::discover(cwd, &self.host).ok() };
        let runs = match checkout {
            Some(checkout) => self.runs_in(checkout.root(), limit)?,
            None => self.journal.runs(None, "", limit)?,
        };
        Ok(runs.into_iter().map(|run| (run.clone(), self.task(&run.id))).collect())
    }

    /// The latest run in the repository around `cwd` that had a worker.
    pub fn latest_work(&self, cwd: &Path) -> Result<RunId, Problem> {
        let latest = self.find(None, cwd)?;
        let had_worker = |(_, task): &Listed| task.as_ref().is_ok_and(|task| !task.judges_only());
        let none = || {
            Problem::new(
                "no_run",
                "no run in this repository had a worker",
                format!("to mean a verified patch, name its run, such as {latest}"),
            )
        };
        self.list(cwd, false, 100)?.into_iter().find(had_worker).map(|(run, _)| run.id).ok_or_else(none)
    }

    /// A run's state. One that is in progress with nobody holding it was cut off, and if it has a queue
    /// another worker will take it.
    pub fn task(&self, run: &RunId) -> Result<Task, Problem> {
        // Asked before and after, since the holder can come or go while the events are read.
        let was_held = self.journal.holder(run)?.is_some();
        let mut task = self.journal.load(run)?;
        if task.status.in_progress() && !was_held && self.journal.holder(run)?.is_none() {
            task.status = if task.terms.queue.is_some() { Status::Queued } else { Status::Interrupted };
        }
        Ok(task)
    }

    pub(crate) fn settings(&self, task: &Task) -> Result<Settings, Problem> {
        let digest = task
            .terms
            .settings
            .ok_or_else(|| Problem::new("state_damaged", "the run has no settings", ""))?;
        Ok(self.journal.json(digest)?)
    }
}

/// The folders for state and for configuration.
pub(crate) fn folders(host: &Host) -> Result<(PathBuf, PathBuf), Problem> {
    if let Some(home) = host.var("PROVOST_HOME") {
        let home = std::path::absolute(&home).map_err(io_problem(Path::new(&home)))?;
        return Ok((home.clone(), home));
    }
    let xdg = |variable: &str, usual: &str| {
        Some(host.dir(variable).or_else(|| Some(host.home()?.join(usual)))?.join("provost"))
    };
    xdg("XDG_STATE_HOME", ".local/state").zip(xdg("XDG_CONFIG_HOME", ".config")).ok_or_else(|| {
        Problem::new(
            "no_home",
            "HOME is not set, so Provost has nowhere to keep its state",
            "set HOME or PROVOST_HOME",
        )
    })
}

/// The account that runs Provost, by the system's word and not the environment's.
pub(crate) fn principal() -> String {
    let uid = rustix::process::getuid().as_raw().to_string();
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let account = accounts.lines().find(|line| line.split(':').nth(2) == Some(&uid));
    account.and_then(|line| line.split(':').next()).map_or(format!("uid:{uid}"), str::to_owned)
}
