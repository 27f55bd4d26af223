//! A worker: takes runs from a queue, carries each on a thread of its own, and hands them back when it is stopped.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use provost::frontend::{Halt, Health, Progress, Provost, Refusal, Role, Session};
use provost_core::{Problem, RunId, Status};
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};
use tokio::sync::oneshot;

use crate::{
    Services, monitor,
    outage::{Service, Trouble, lock},
    runtime::RUNTIME,
    temporal::workflow::{Activities, HEARTBEAT, RunWorkflow},
};

const TICK: Duration = Duration::from_millis(50);
/// How often each service is tried, and the journal is asked for runs that Temporal has not heard of.
const ROUND: Duration = Duration::from_secs(5);
/// How long a worker that is stopping waits for runs that it has cut off, and then for Temporal's leave.
const PARTING: Duration = Duration::from_secs(10);
/// A workflow's task takes a moment, and no run's slot.
const WORKFLOW_SLOTS: usize = 16;

/// What a worker is to do.
pub struct Shift {
    pub queue: String,
    /// How many runs it carries at once.
    pub slots: usize,
    /// For its health and metrics.
    pub listen: Option<SocketAddr>,
    /// How long a step in flight may take once the worker is stopping.
    pub grace: Duration,
    /// Raise it to drain the worker.
    pub stop: Halt,
    pub log: fn(&str),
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
    /// By the code of the error.
    pub(crate) failures: BTreeMap<String, u64>,
}

pub(crate) struct Crew {
    pub(crate) services: Arc<Services>,
    pub(crate) shift: Shift,
    pub(crate) tally: Mutex<Tally>,
    home: Mutex<Provost>,
}

/// Returns once the worker has been stopped and has drained. `ready` is told where it listens.
pub fn work(
    services: Arc<Services>,
    provost: &Provost,
    shift: Shift,
    ready: impl FnOnce(Option<SocketAddr>),
) -> Result<(), Problem> {
    services.temporal()?;
    // A worker with no sandbox would take every run from the others, and block it.
    if let Some(finding) =
        provost.diagnose_machine().into_iter().find(|finding| finding.health == Health::Broken)
    {
        return Err(Problem::new(
            "unfit_worker",
            format!("{}: {}", finding.name, finding.message),
            finding.hint,
        ));
    }
    let home = provost.in_role(Role::Works { draining: shift.stop.clone() })?.into();
    let crew = Arc::new(Crew { services, shift, tally: Mutex::default(), home });
    let address = crew.shift.listen.map(|address| monitor::serve(address, &crew)).transpose()?;
    for service in Service::ALL {
        let is_up = || if crew.is_stopping() { Ok(()) } else { crew.services.probe(service) };
        crew.services.outages.outlast(service, is_up)?;
        crew.each_round(move |crew| crew.watch(service));
    }
    crew.each_round(Crew::deliver_overdue);
    let poller = {
        let crew = Arc::clone(&crew);
        thread::spawn(move || crew.poll())
    };
    ready(address);
    pause_until(Duration::MAX, || crew.is_stopping() || poller.is_finished());
    crew.drain();
    pause_until(PARTING, || poller.is_finished());
    if poller.is_finished() {
        poller.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    } else {
        Ok(())
    }
}

impl Crew {
    pub(crate) fn is_stopping(&self) -> bool {
        self.shift.stop.is_raised()
    }

    fn open_home(&self) -> Result<Provost, Problem> {
        lock(&self.home).in_role(Role::Works { draining: self.shift.stop.clone() })
    }

    fn each_round(self: &Arc<Self>, work: impl Fn(&Self) + Send + 'static) {
        let crew = Arc::clone(self);
        thread::spawn(move || {
            loop {
                thread::sleep(ROUND);
                work(&crew);
            }
        });
    }

    /// So that health is true of a worker that has nothing to do.
    fn watch(&self, service: Service) {
        let outages = &self.services.outages;
        if let Err(refused) = outages.outlast(service, || self.services.probe(service)) {
            outages.note_down(service, &refused.to_string());
        }
    }

    /// For a submitter that died, or could not reach Temporal. What fails here is there again in the next round.
    fn deliver_overdue(&self) {
        let _ = self.open_home().and_then(|home| home.deliver_overdue(&self.shift.queue, ROUND));
    }

    /// Takes tasks from Temporal until the worker is stopped.
    fn poll(self: &Arc<Self>) -> Result<(), Problem> {
        let unusable = |why: String| Problem::from(Trouble::Refused(why).of(Service::Temporal));
        while !self.is_stopping() {
            let temporal = self.services.temporal()?;
            let client = self.services.outages.outlast(Service::Temporal, || temporal.client())?;
            let ended = RUNTIME.block_on(async {
                let runtime = Runtime::from_current_tokio(Default::default())
                    .map_err(|error| unusable(error.to_string()))?;
                let mut worker = Worker::new(&runtime, client, self.options())
                    .map_err(|error| unusable(error.to_string()))?;
                let shut_down = worker.shutdown_handle();
                let stopped = async {
                    while !self.is_stopping() {
                        tokio::time::sleep(TICK).await;
                    }
                    shut_down();
                    std::future::pending().await
                };
                Ok::<_, Problem>(tokio::select! { ended = worker.run() => ended, never = stopped => never })
            })?;
            if let Err(error) = ended {
                self.services.outages.note_down(Service::Temporal, &provost_http::root_cause(&error));
                pause_until(ROUND, || self.is_stopping());
            }
        }
        Ok(())
    }

    fn options(self: &Arc<Self>) -> WorkerOptions {
        let slots = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.shift.slots))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        WorkerOptions::new(self.shift.queue.clone())
            .register_workflow::<RunWorkflow>()
            .expect("there is one workflow, so no name is taken")
            .register_activities(Activities(Arc::clone(self)))
            .tuner(slots)
            // A history is short to replay, and a cached workflow would wait for a worker that is gone.
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(2 * HEARTBEAT)
            .build()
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
            let ended = ended.unwrap_or_else(|_| Err(Problem::new("bug", "Provost failed on this run", "")));
            let mut tally = lock(&crew.tally);
            tally.active.remove(&attempt);
            if let Err(problem) = &ended {
                *tally.failures.entry(problem.code.clone()).or_default() += 1;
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
        let session = Session { cwd: home.state_dir(), halt, progress: &progress };
        let status = match errand {
            Errand::Carry => home.work_on(run, &session).map_err(Refusal::into_problem)?,
            Errand::Cancel => home.task(&home.cancel(run, &session).map_err(Refusal::into_problem)?)?.status,
        };
        if has_begun.get() {
            *lock(&self.tally).stops.entry(status.name()).or_default() += 1;
            (self.shift.log)(&format!("{run} {}", status.name()));
        }
        Ok(status)
    }

    /// Each run goes back to the queue when its step in flight ends, or is cut off when the grace is over.
    fn drain(&self) {
        self.shift.stop.set(true);
        let (active, log) = (|| lock(&self.tally).active.len(), self.shift.log);
        log(&format!("draining {}", provost_core::counted(active(), "run")));
        pause_until(self.shift.grace, || active() == 0);
        // A run lowers its flag when it finds a request to cancel, so once may not be enough.
        pause_until(PARTING, || {
            lock(&self.tally).active.values().for_each(|halt| halt.set(true));
            active() == 0
        });
        match active() {
            0 => log("drained"),
            left => log(&format!("leaving {} to be taken over", provost_core::counted(left, "run"))),
        }
    }
}

fn pause_until(most: Duration, is_over: impl Fn() -> bool) {
    let since = Instant::now();
    while !is_over() && since.elapsed() < most {
        thread::sleep(TICK);
    }
}
