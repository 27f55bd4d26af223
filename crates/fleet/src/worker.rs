//! A worker: takes runs from a queue, carries each on a thread of its own, and hands them back when it is stopped.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use provost::{Harness, fleet::Role, views::Health};
use provost_core::{ErrorCode, Problem};
use temporalio_sdk::{
    Runtime, WorkerOptions,
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};

use crate::{
    Services,
    crew::{Crew, Shift},
    monitor,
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

struct Worker {
    services: Arc<Services>,
    crew: Arc<Crew>,
}

/// Returns once the worker has been stopped and has drained. `ready` is told where it listens.
pub fn work(
    services: Arc<Services>,
    provost: &Harness,
    shift: Shift,
    ready: impl FnOnce(Option<SocketAddr>),
) -> Result<(), Problem> {
    services.temporal()?;
    // A worker with no sandbox would take every run from the others, and block it.
    if let Some(finding) =
        provost.upkeep().diagnose_machine().into_iter().find(|finding| finding.health == Health::Broken)
    {
        return Err(Problem::new(
            ErrorCode::UnfitWorker,
            format!("{}: {}", finding.name, finding.message),
            finding.hint,
        ));
    }
    let home = provost.in_role(Role::Works { draining: shift.stop.clone() })?.into();
    let crew = Arc::new(Crew { shift, tally: Mutex::default(), home });
    let address = crew.shift.listen.map(|address| monitor::serve(address, &crew, &services)).transpose()?;
    let worker = Arc::new(Worker { services: Arc::clone(&services), crew: Arc::clone(&crew) });
    for service in Service::ALL {
        let is_up = || if crew.is_stopping() { Ok(()) } else { services.probe(service) };
        services.outages.outlast(service, is_up)?;
        worker.each_round(move |worker| worker.watch(service));
    }
    worker.each_round(Worker::deliver_overdue);
    let poller = {
        let worker = Arc::clone(&worker);
        thread::spawn(move || worker.poll())
    };
    ready(address);
    pause_until(Duration::MAX, || crew.is_stopping() || poller.is_finished());
    worker.drain();
    pause_until(PARTING, || poller.is_finished());
    if poller.is_finished() {
        poller.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    } else {
        Ok(())
    }
}

impl Worker {
    fn each_round(self: &Arc<Self>, work: impl Fn(&Self) + Send + 'static) {
        let worker = Arc::clone(self);
        thread::spawn(move || {
            loop {
                thread::sleep(ROUND);
                work(&worker);
            }
        });
    }

    /// Probes a service, so that health is true even of a worker that has nothing to do.
    fn watch(&self, service: Service) {
        let outages = &self.services.outages;
        if let Err(refused) = outages.outlast(service, || self.services.probe(service)) {
            outages.note_down(service, &refused.to_string());
        }
    }

    /// For a submitter that died, or could not reach Temporal. What fails here is there again in the next round.
    fn deliver_overdue(&self) {
        let _ =
            self.crew.open_home().and_then(|home| home.runs().deliver_overdue(&self.crew.shift.queue, ROUND));
    }

    /// Takes tasks from Temporal until the worker is stopped.
    fn poll(&self) -> Result<(), Problem> {
        let unusable = |why: String| Problem::from(Trouble::Refused(why).of(Service::Temporal));
        while !self.crew.is_stopping() {
            let temporal = self.services.temporal()?;
            let client = self.services.outages.outlast(Service::Temporal, || temporal.client())?;
            let ended = RUNTIME.block_on(async {
                let runtime = Runtime::from_current_tokio(Default::default())
                    .map_err(|error| unusable(error.to_string()))?;
                let mut worker = temporalio_sdk::Worker::new(&runtime, client, self.options())
                    .map_err(|error| unusable(error.to_string()))?;
                let shut_down = worker.shutdown_handle();
                let stopped = async {
                    while !self.crew.is_stopping() {
                        tokio::time::sleep(TICK).await;
                    }
                    shut_down();
                    std::future::pending().await
                };
                Ok::<_, Problem>(tokio::select! { ended = worker.run() => ended, never = stopped => never })
            })?;
            if let Err(error) = ended {
                self.services.outages.note_down(Service::Temporal, &provost_http::root_cause(&error));
                pause_until(ROUND, || self.crew.is_stopping());
            }
        }
        Ok(())
    }

    fn options(&self) -> WorkerOptions {
        let slots = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.crew.shift.slots))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        WorkerOptions::new(self.crew.shift.queue.clone())
            .register_workflow::<RunWorkflow>()
            .expect("there is one workflow, so no name is taken")
            .register_activities(Activities(Arc::clone(&self.crew)))
            .tuner(slots)
            // A history is short to replay, and a cached workflow would wait for a worker that is gone.
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(2 * HEARTBEAT)
            .build()
    }

    /// Hands each run back to the queue when its step in flight ends, or cuts it off when the grace is over.
    fn drain(&self) {
        self.crew.shift.stop.set(true);
        let (active, log) = (|| lock(&self.crew.tally).active.len(), self.crew.shift.log);
        log(&format!("draining {}", provost_core::counted(active(), "run")));
        pause_until(self.crew.shift.grace, || active() == 0);
        // A run lowers its flag when it finds a request to cancel, so once may not be enough.
        pause_until(PARTING, || {
            lock(&self.crew.tally).active.values().for_each(|halt| halt.set(true));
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
