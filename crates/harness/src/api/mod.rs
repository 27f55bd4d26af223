//! The public API. All that is `pub` here is promised to keep working.

mod additions;
mod check;
mod report;
mod task;
mod tool;

use std::{ffi::OsString, path::Path, sync::Arc};

pub(crate) use additions::Additions;
pub use check::{Check, Patch};
use provost_core::{Problem, RunId};
use provost_sandbox::Halt;
use provost_workspace::Host;
pub use report::{Error, Report, Request};
pub use task::Task;
pub(crate) use tool::Declaration;
pub use tool::{Call, Tool, ToolError};

use crate::{
    home::Provost,
    launch::{Refusal, Session, Subject},
};

/// Call this first in `main`. Provost starts your own program inside each sandbox, to serve it; there, this
/// does that and never returns.
pub fn init() {
    provost_sandbox::serve_if_executor();
}

/// One user's runs: the same ones that the `provost` command sees.
///
/// Each method blocks until its run stops. Open one for each thread, and call none from within an async runtime.
pub struct Harness {
    provost: Provost,
    halt: Halt,
}

/// Interrupts a [`Harness`] from another thread.
#[derive(Clone)]
pub struct Interrupter(Halt);

impl Interrupter {
    /// Stops the run in progress, or else the next, as Ctrl-C would. It can be resumed.
    pub fn interrupt(&self) {
        self.0.set(true);
    }
}

impl Harness {
    /// Finds the home, the toolchains and the model's key by this process's environment.
    pub fn open() -> Result<Self, Error> {
        Self::with_env(std::env::vars_os())
    }

    /// As [`open`](Self::open), by these variables alone. `PATH`, and `HOME` or `PROVOST_HOME`, are needed.
    pub fn with_env(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self, Error> {
        let host = Host::new(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        Ok(Self { provost: Provost::open(host).map_err(Error)?, halt: Halt::default() })
    }

    /// Offers a tool to the worker of every run that this starts. A run that uses it can go on only in a
    /// program that has it.
    #[must_use]
    pub fn tool(mut self, tool: Tool) -> Self {
        self.provost.own.tools.push(Arc::new(tool));
        self
    }

    /// Adds a check to every run that this starts, beside the task's own.
    #[must_use]
    pub fn check(mut self, check: Check) -> Self {
        self.provost.own.checks.push(Arc::new(check));
        self
    }

    /// A handle for another thread.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.halt.clone())
    }

    /// Starts a run. One that fails or waits is a [`Report`], and no [`Error`].
    pub fn run(&self, task: &Task) -> Result<Report, Error> {
        let (dir, flags) = task.resolve().map_err(Error)?;
        self.carry(&dir, |session| self.provost.start(&Subject::Goal, &flags, session))
    }

    /// Continues a run. `settings` is TOML, as in a task file, to lay over its own; it may be empty.
    pub fn resume(&self, run: &str, settings: &str) -> Result<Report, Error> {
        let (run, (dir, flags)) =
            (self.find(run)?, Task::default().settings(settings).resolve().map_err(Error)?);
        self.carry(&dir, |session| self.provost.resume(&run, &flags, session))
    }

    /// Approves a [`Request`], and continues its run.
    pub fn approve(&self, request: &str) -> Result<Report, Error> {
        self.carry_on(|session| self.provost.approve(request, session))
    }

    /// Denies a [`Request`]. With a message the work goes back to the worker, and without one the run fails.
    pub fn deny(&self, request: &str, message: Option<&str>) -> Result<Report, Error> {
        self.carry_on(|session| self.provost.deny(request, message, session))
    }

    /// Says whether an operation with an unknown outcome happened, and continues its run.
    pub fn resolve(&self, operation: &str, happened: bool) -> Result<Report, Error> {
        self.carry_on(|session| self.provost.resolve(operation, happened, session))
    }

    /// Queues a message for a run's worker. One that has stopped reads it when it is resumed.
    pub fn steer(&self, run: &str, message: &str) -> Result<(), Error> {
        self.provost.steer(&self.find(run)?, message).map(drop).map_err(Error)
    }

    /// Ends a run for good, and keeps its patch.
    pub fn cancel(&self, run: &str) -> Result<Report, Error> {
        let run = self.find(run)?;
        self.carry_on(|session| self.provost.cancel(&run, session))
    }

    /// Where a run stands.
    pub fn report(&self, run: &str) -> Result<Report, Error> {
        self.provost.report(&self.find(run)?).map(Report::of).map_err(Error)
    }

    /// A run's patch, as `git apply` takes it.
    pub fn diff(&self, run: &str) -> Result<Vec<u8>, Error> {
        self.provost.diff(&self.find(run)?).map_err(Error)
    }

    fn find(&self, run: &str) -> Result<RunId, Error> {
        self.provost.find(Some(run), self.provost.state_dir()).map_err(Error)
    }

    fn carry_on(&self, work: impl FnOnce(&Session<'_>) -> Result<RunId, Refusal>) -> Result<Report, Error> {
        self.carry(self.provost.state_dir(), work)
    }

    fn carry(
        &self,
        cwd: &Path,
        work: impl FnOnce(&Session<'_>) -> Result<RunId, Refusal>,
    ) -> Result<Report, Error> {
        let ended = work(&Session { cwd, halt: self.halt.clone(), progress: &|_| {} });
        self.halt.set(false);
        let named = |refusal| match refusal {
            Refusal::BadInput(problem) => problem,
            Refusal::Broken(run, problem) => {
                Problem { message: format!("in run {run}, {}", problem.message), ..problem }
            }
        };
        ended.map_err(named).and_then(|run| self.provost.report(&run)).map(Report::of).map_err(Error)
    }
}
