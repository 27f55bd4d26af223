//! Carries out committed intents, and reports what came of each. It decides nothing.

mod agent;
mod checks;
mod children;
mod compaction;
mod deployments;
mod effects;
mod mcp;
mod model;
mod opinions;
mod order;
mod own;
mod pace;
mod publish;
mod recall;
mod running;
mod tools;

use std::{
    collections::{HashMap, HashSet},
    thread,
    time::{Duration, Instant},
};

pub(crate) use agent::RelayedReply;
pub(crate) use order::Order;
use provost_broker::Traffic;
use provost_core::{
    Action, Artifact, Evidence, Fault, Input, Inquiry, Judgement, Observation, Problem, RunId, Secrets, Task,
    Text, Trial,
};
use provost_journal::{Committed, Lease, Rates};
use provost_models::Client;
use provost_sandbox::Error;
use running::{Mail, Running};
use tools::Worker;

use crate::{
    context::Context,
    credential::Credential,
    fleet::Saved,
    gate::{Gate, Gatekeeper},
    home::Provost,
    launch::Session,
    mcp::Connection,
    progress::Progress,
    settings::Settings,
    site::Site,
};

/// The most that the model gets of one result, and the least that a small context cuts that to.
const MAX_RESULT_BYTES: u64 = 30_000;
const MIN_RESULT_BYTES: u64 = 2_000;
const HALT_POLL: Duration = Duration::from_millis(20);

pub(crate) struct World<'a> {
    pub(crate) provost: &'a Provost,
    pub(crate) session: &'a Session<'a>,
    pub(crate) settings: Settings,
    pub(crate) run: RunId,
    /// Content that the next commit's events name.
    pub(crate) artifacts: Vec<Artifact>,
    /// Made when it is first needed, since approving or cancelling takes no key.
    pub(crate) client: Option<Client>,
    pub(crate) gate: Gate,
    pub(crate) credential: Credential,
    pub(crate) saved: Saved,
    rates: Option<Rates>,
    /// Those that the settings name. A site knows more.
    secrets: Secrets,
    /// When the action in flight began.
    began: Instant,
    running: Option<Running>,
    mail: Mail,
    guest: agent::Guest,
    servers: HashMap<String, Connection>,
    /// Traffic that no observation has named yet: of the set-up, and the writes that were refused here.
    earlier_traffic: Vec<Traffic>,
    refused: Vec<Traffic>,
    shown_refusals: HashSet<String>,
    worker: Option<Worker>,
    site: Option<Site>,
    base_trials: Vec<Trial>,
}

/// How an action ended.
enum Outcome {
    Observed(Observation),
    Judged(Box<(Judgement, Evidence)>, Option<Inquiry>),
}

impl<'a> World<'a> {
    pub(crate) fn new(
        provost: &'a Provost,
        session: &'a Session<'a>,
        run: RunId,
        settings: Settings,
    ) -> Self {
        Self {
            provost,
            session,
            secrets: Secrets::new(provost.secret_values(&settings)),
            settings,
            gate: Gate::default(),
            credential: Credential::default(),
            saved: Saved::default(),
            rates: None,
            began: Instant::now(),
            running: None,
            mail: Mail::default(),
            guest: agent::Guest::default(),
            servers: HashMap::new(),
            earlier_traffic: Vec::new(),
            refused: Vec::new(),
            shown_refusals: HashSet::new(),
            run,
            artifacts: Vec::new(),
            client: None,
            worker: None,
            site: None,
            base_trials: Vec::new(),
        }
    }

    pub(crate) fn gatekeeper(&self, now_ms: u64) -> Gatekeeper<'_> {
        let Self { gate, provost, settings, credential, artifacts: pending, .. } = self;
        Gatekeeper { gate, provost, settings, credential, pending, now_ms }
    }

    pub(crate) fn show(&self, progress: Progress<'_>) {
        (self.session.progress)(progress);
    }

    pub(crate) fn dispatch(
        &mut self,
        committed: &Committed,
        lease: &Lease,
        task: &Task,
        context: Option<&Context>,
    ) -> Result<Input, Problem> {
        let (since, permit) = (Instant::now(), committed.permit());
        self.began = since;
        if task.live.is_none() {
            self.end_command();
        }
        let context = || context.expect("only a run with a worker does this");
        if let Action::Opine { wait_ms, .. }
        | Action::Model { wait_ms }
        | Action::Survey { wait_ms, .. }
        | Action::LookUp { wait_ms, .. } = permit.action()
        {
            self.pause(*wait_ms);
        }
        let observed = |observation: Result<Observation, Error>| observation.map(Outcome::Observed);
        let outcome = match permit.action() {
            Action::Model { .. } => observed(self.ask(context(), task).map_err(Error::from)),
            Action::Summarise => observed(self.summarise(context(), task).map_err(Error::from)),
            Action::Compact { target_bytes } => observed(self.compact(context(), *target_bytes, task)),
            Action::Agent => observed(self.start_agent(context(), task)),
            Action::Relay { .. } => observed(self.relay(task).map_err(Error::from)),
            Action::Proceed { answer } => observed(Ok(self.proceed(*answer, task)?)),
            Action::Delegate { children } => observed(self.delegate(children, lease, task)),
            Action::HandIn { .. } => observed(self.hand_in(task).map_err(Error::from)),
            Action::Tool { tool, arguments } => observed(self.call(permit, tool, *arguments, task)),
            Action::Baseline => self.baseline(task),
            Action::Snapshot => observed(self.snapshot(task)),
            Action::Verify { tree } => self.verify(permit, tree, task),
            Action::Opine { question, .. } => observed(self.opine(*question, task).map_err(Error::from)),
            Action::Survey { effect, .. } => observed(self.survey(permit, *effect, task)),
            Action::Prepare => observed(self.prepare(task)),
            Action::Rebase { onto } => observed(self.rebase(permit, onto, task)),
            Action::Send { effect } => observed(Ok(self.send(permit, *effect, lease, task)?)),
            Action::LookUp { effect, .. } => observed(self.look_up(permit, *effect, task)),
            Action::Review { .. } => {
                unreachable!("a review is a person's act, and nothing is dispatched for it")
            }
        };
        let millis = since.elapsed().as_millis() as u64;
        let observation = match outcome {
            Ok(Outcome::Observed(observation)) => observation,
            Ok(Outcome::Judged(judged, inquiry)) => return self.judged(*judged, inquiry, task, millis),
            // Ctrl-C also reaches the programs that Provost runs on the host, and their failure means nothing.
            Err(_) if self.session.halt.is_raised() => Observation::Unknown,
            Err(error) => Observation::Unavailable { fault: self.fault(&error.into()) },
        };
        self.saved.notice(&observation);
        Ok(Input::Observed { observation, millis })
    }

    pub(crate) fn pause(&self, wait_ms: u64) {
        // Jitter keeps runs that failed together from retrying together.
        let jitter = if wait_ms == 0 {
            0
        } else {
            wait_ms.min(60_000) * u64::from(provost_journal::random::<1>()[0]) / 1024
        };
        let since = Instant::now();
        while since.elapsed() < Duration::from_millis(wait_ms + jitter) && !self.session.halt.is_raised() {
            thread::sleep(HALT_POLL);
        }
    }

    fn site(&mut self, task: &Task) -> Result<&Site, Error> {
        let site = match self.site.take() {
            Some(open) => open,
            None => {
                self.settings.sandbox.setup.as_deref().inspect(|setup| self.show(Progress::SettingUp(setup)));
                let site =
                    self.provost.site_of(&self.run, task, &self.settings, self.session.halt.clone())?;
                site.store.sweep();
                self.earlier_traffic.extend(site.broker.take_traffic());
                site
            }
        };
        Ok(self.site.insert(site))
    }

    /// Forgets all that belongs to the present base and workspace.
    fn leave_site(&mut self) {
        self.end_command();
        (self.servers, self.worker, self.site, self.base_trials) = Default::default();
    }

    fn window(&self) -> Option<u64> {
        self.settings.model.as_ref().and_then(|model| model.context_tokens)
    }

    fn result_bytes(&self) -> usize {
        self.window()
            .map_or(MAX_RESULT_BYTES, |tokens| (tokens / 2).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES))
            as usize
    }

    /// An outside tool's text, as the model may have it.
    fn as_result(&self, text: String) -> String {
        let text = self.secrets().scrub_text(text);
        let end = text.floor_char_boundary(self.result_bytes());
        if end < text.len() { format!("{}\n[the rest is left out]", &text[..end]) } else { text }
    }

    pub(crate) fn keep(&mut self, artifact: Artifact) -> Text {
        let text = Text::from(&artifact);
        self.artifacts.push(artifact);
        text
    }

    /// Keeps text from outside, less any known secret.
    fn say(&mut self, text: String) -> Text {
        self.keep(Artifact::new(self.secrets().scrub_text(text)))
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        self.site.as_ref().map_or(&self.secrets, |site| site.environment.secrets())
    }

    fn fault(&mut self, problem: &Problem) -> Fault {
        let (fault, artifact) = Fault::of(&Problem {
            message: self.secrets().scrub_text(problem.message.clone()),
            ..problem.clone()
        });
        self.keep(artifact);
        fault
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        self.end_command();
    }
}
