//! What a worker's threads share, and how each carries a run.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use provost::{Halt, Harness, Progress, Refusal, fleet::Role};
use provost_core::{ErrorCode, Problem, RunId, Status};
use tokio::sync::oneshot;

use crate::outage::lock;

/// What a worker is to do.
pub struct Shift {
    pub queue: String,
    /// How many runs it carries at once.
    pub slots: usize,
    /// The address at which health and metrics are served.
    pub listen: Option<SocketAddr>,
    /// How long a step in flight may take once the worker is stopping.
    pub grace: Duration,
    /// Raise it to drain the worker.
    pub stop: Halt,
    pub log: fn(&str),
}

/// The runs that a worker is carrying.
pub(crate) struct Crew {
    pub(crate) shift: Shift,
    pub(crate) tally: Mutex<Tally>,
    pub(crate) home: Mutex<Harness>,
}

impl Crew {
    pub(crate) fn is_stopping(&self) -> bool {
        self.shift.stop.is_raised()
    }

    pub(crate) fn open_home(&self) -> Result<Harness, Problem> {
        lock(&self.home).in_role(Role::Works { draining: self.shift.stop.clone() })
    }

    /// A sandbox ends with the thread that started it, so each run has one to itself.
    pub(crate) fn begin(
        self: &Arc<Self>,
        run: RunId,
        errand: Errand,
    ) -> oneshot::Receiver<Result<Status, Problem>> {
        let ((tell, told), halt, crew) = (oneshot::channel(), Halt::default(), Arc::clone(self));
        let mut tally = lock(&self.tally);
        tally.attempts += 1;
        let attempt = tally.attempts;
        tally.active.insert(attempt, halt.clone());
        thread::spawn(move || {
            let ended =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| crew.attend(&run, errand, halt)));
            let ended =
                ended.unwrap_or_else(|_| Err(Problem::new(ErrorCode::Bug, "Provost failed on this run", "")));
            let mut tally = lock(&crew.tally);
            tally.active.remove(&attempt);
            if let Err(problem) = &ended {
                *tally.failures.entry(problem.code.to_string()).or_default() += 1;
                (crew.shift.log)(&format!("{run} left: {problem}"));
            }
            tell.send(ended)
        });
        told
    }

    fn attend(&self, run: &RunId, errand: Errand, halt: Halt) -> Result<Status, Problem> {
        let (home, has_begun) = (self.open_home()?, std::cell::Cell::new(false));
        let progress = |progress: Progress<'_>| match progress {
            Progress::Began { .. } => {
                has_begun.set(true);
                lock(&self.tally).taken += 1;
                (self.shift.log)(&format!("{run} taken"));
            }
            Progress::Calling { .. } => lock(&self.tally).tool_calls += 1,
            _ => {}
        };
        let session = home.session(home.state_dir(), halt, &progress);
        let status = match errand {
            Errand::Carry => session.work_on(run).map_err(Refusal::into_problem)?,
            Errand::Cancel => home.get(&session.cancel(run).map_err(Refusal::into_problem)?).state()?.status,
        };
        if has_begun.get() {
            *lock(&self.tally).stops.entry(status.name()).or_default() += 1;
            (self.shift.log)(&format!("{run} {}", status.name()));
        }
        Ok(status)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Errand {
    Carry,
    Cancel,
}

#[derive(Default)]
pub(crate) struct Tally {
    /// The runs at work, by the number of their attempt.
    pub(crate) active: BTreeMap<u64, Halt>,
    attempts: u64,
    pub(crate) taken: u64,
    pub(crate) tool_calls: u64,
    pub(crate) stops: BTreeMap<&'static str, u64>,
    /// The number of failures, by the code of the error.
    pub(crate) failures: BTreeMap<String, u64>,
}
