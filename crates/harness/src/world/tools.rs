//! Runs commands in the worker's sandbox, and notes what each used and the tree that it leaves.

use std::time::Duration;

use provost_broker::{Route, Traffic};
use provost_core::{Artifact, Digest, Footprint, GitId, Observation, Permit, Problem, Task};
use provost_sandbox::{Error, Finished, Sandbox};
use provost_tools::{Call, Observed, Served};
use provost_workspace::{Extras, Watch};

use super::{World, running::Running};
use crate::{network::refusals, progress::Progress};

pub(super) struct Worker {
    /// Absent while a command has it on another thread.
    sandbox: Option<Sandbox>,
    watch: Watch,
    /// The latest tree that an observation has named.
    tree: Option<GitId>,
    /// The processor time that has been charged.
    charged: Duration,
    /// Its limits, until they are on record.
    description: Option<Artifact>,
}

/// How a command ended.
pub(super) enum Done {
    Tool(Observed),
    Agent(Finished),
}

impl World<'_> {
    pub(super) fn call(
        &mut self,
        permit: &Permit,
        tool: &str,
        arguments: Digest,
        task: &Task,
    ) -> Result<Observation, Error> {
        let arguments = self.provost.journal.text(arguments).map_err(Problem::from)?;
        let call = Call::parse(tool, &arguments).map_err(|why| Problem::new("state_damaged", why, ""))?;
        self.show(Progress::Calling { tool, subject: call.subject(), task, window: self.window() });
        match call.served() {
            Some(Served::Recall(recall)) => return self.recall(recall, task),
            Some(Served::Remember(note)) => return self.remember(note, task),
            Some(Served::Delegate(_) | Served::Finish(_)) => unreachable!("it is proposed as what it is"),
            None => {}
        }
        let sandbox = self.sandbox(task, Extras::default())?;
        let (call, max_bytes, secrets) = (call.under(permit), self.result_bytes(), self.secrets().clone());
        Ok(self
            .run_command(sandbox, move |sandbox| call.execute(sandbox, max_bytes, &secrets).map(Done::Tool)))
    }

    /// The worker's sandbox, started if need be, and with no more time than the run has left.
    pub(super) fn sandbox(&mut self, task: &Task, extras: Extras) -> Result<Sandbox, Error> {
        let mut sandbox = match self.worker.as_mut().and_then(|worker| worker.sandbox.take()) {
            Some(idle) => idle,
            None => {
                let desk = self.mail.desk();
                let site = self.site(task)?;
                let extras = Extras { network: Some(site.broker.network(Some(desk))), ..extras };
                let (is_untouched, mut watch) = (site.store.is_untouched(), site.store.watch());
                let sandbox = site.environment.start_worker(&site.store, extras)?;
                // The journal names this tree already, so only a change calls for a snapshot.
                if is_untouched {
                    watch.begin();
                }
                let (tree, charged, description) =
                    (None, Duration::ZERO, Some(Artifact::json(&sandbox.enforcement())));
                self.worker = Some(Worker { sandbox: None, watch, tree, charged, description });
                sandbox
            }
        };
        let compute_left =
            task.terms.limits.compute_ms.map(|most| most.saturating_sub(task.total_usage().compute_ms));
        // Just past the limit, so that the next action is refused and not cut short in its turn.
        let with_margin = |ms| Duration::from_millis(ms + 1);
        sandbox.set_allowance(with_margin(task.time_left_ms()), compute_left.map(with_margin));
        Ok(sandbox)
    }

    /// Only a command that could make a request which needs a ruling costs a thread.
    pub(super) fn run_command(
        &mut self,
        mut sandbox: Sandbox,
        command: impl FnOnce(&mut Sandbox) -> Result<Done, Error> + Send + 'static,
    ) -> Observation {
        if self.settings.intercepts() {
            self.running = Some(Running::start(&self.mail, sandbox, command));
            return self.listen();
        }
        let done = command(&mut sandbox);
        self.conclude(sandbox, done)
    }

    pub(super) fn conclude(&mut self, sandbox: Sandbox, done: Result<Done, Error>) -> Observation {
        let (mut footprint, traffic) = self.footprint();
        // Once the request may have gone, a failure of any kind leaves its outcome unknown.
        let (Some(mut worker), Ok(done)) = (self.worker.take(), done) else { return Observation::Unknown };
        footprint.compute_ms = sandbox.cpu_used().saturating_sub(worker.charged).as_millis() as u64;
        worker.charged += Duration::from_millis(footprint.compute_ms);

        let observed = match done {
            // Whatever the agent left running ends with its sandbox.
            Done::Agent(finished) => return self.exited(&finished, footprint),
            Done::Tool(observed) => observed,
        };
        if observed.error.is_some() {
            self.show(Progress::CallFailed(observed.text.lines().last().unwrap_or_default()));
        }
        // This tree serves only to rewind to, so failing to take it must not cost the call its result.
        let site = self.site.as_ref().filter(|_| worker.watch.saw_change());
        let tree = site
            .and_then(|site| site.environment.snapshot(&site.store).ok())
            .filter(|tree| worker.tree.as_ref() != Some(tree));
        self.worker = Some(Worker { sandbox: Some(sandbox), tree: tree.clone().or(worker.tree), ..worker });
        let (error, evidence) =
            (observed.error.map(str::to_owned), observed.evidence.map(|whole| self.keep(whole).digest));
        let text = self.say(observed.text + &refusals(&traffic));
        Observation::Tool { error, text, evidence, tree, footprint }
    }

    /// What is new since the last account: traffic, and the limits of a sandbox that has just started.
    pub(super) fn footprint(&mut self) -> (Footprint, Vec<Traffic>) {
        let mut traffic = std::mem::take(&mut self.refused);
        traffic.extend(self.site.iter().flat_map(|site| site.broker.take_traffic()));
        for refused in traffic.iter().filter(|traffic| traffic.route == Route::Refused) {
            if self.shown_refusals.insert(refused.host.clone()) {
                self.show(Progress::Note(&refused.detail));
            }
        }
        let all = [&std::mem::take(&mut self.earlier_traffic)[..], &traffic].concat();
        let account = || serde_json::to_string(&all).expect("traffic has a JSON form");
        let digest = (!all.is_empty()).then(|| self.say(account()).digest);
        let description = self.worker.as_mut().and_then(|worker| worker.description.take());
        let sandbox = description.map(|description| self.keep(description).digest);
        (Footprint { traffic: digest, sandbox, ..Footprint::default() }, traffic)
    }
}
