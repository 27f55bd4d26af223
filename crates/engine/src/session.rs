//! What a caller gives the engine, and how the engine refuses.

use std::path::Path;

use provost_core::{Problem, RunId};
use provost_home::home::Home;
use provost_sandbox::Halt;

use crate::{extensions::Extensions, progress::Progress};

/// What a caller provides for the runs that it starts or carries on.
pub struct Session<'a> {
    pub home: &'a Home,
    pub extensions: &'a Extensions,
    pub cwd: &'a Path,
    /// Raise it to interrupt the run.
    pub halt: Halt,
    pub progress: &'a dyn Fn(Progress<'_>),
}

pub enum Refusal {
    /// Nothing was started or changed.
    BadInput(Problem),
    /// The journal could not be written, so the run stands at its last committed event.
    Broken(RunId, Problem),
}

impl<P: Into<Problem>> From<P> for Refusal {
    fn from(problem: P) -> Self {
        Self::BadInput(problem.into())
    }
}

impl Refusal {
    pub fn into_problem(self) -> Problem {
        let (Self::BadInput(problem) | Self::Broken(_, problem)) = self;
        problem
    }
}
