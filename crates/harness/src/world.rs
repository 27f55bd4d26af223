//! Carries out committed intents, and reports what came of each. It decides nothing.

use std::{
    thread,
    time::{Duration, Instant},
};

use provost_core::{
    Action, Artifact, Evidence, Fault, GitId, Input, Job, Judgement, Observation, Permit, Problem, Proposal,
    Retry, RunId, Task, Text, Trial, name_some,
};
use provost_journal::Committed;
use provost_models::{Client, Reply, Stop, ToolCall};
use provost_sandbox::{Error, Sandbox};
use provost_tools::Call;
use provost_verify::{Baseline, Stage, Verifier, Watcher};

use crate::{
    context::{self, Context},
    home::Provost,
    launch::Session,
    progress::Progress,
    settings::Settings,
    site::{Changes, Site},
};

/// The most that the model gets of one result, and the least that a small context cuts that to.
const MAX_RESULT_BYTES: u64 = 30_000;
const MIN_RESULT_BYTES: u64 = 2_000;
/// The most calls that are run from one reply.
const MAX_CALLS_PER_REPLY: usize = 128;
const HALT_POLL: Duration = Duration::from_millis(20);

pub(crate) struct World<'a> {
    pub(crate) provost: &'a Provost,
    pub(crate) session: &'a Session<'a>,
    pub(crate) settings: Settings,
    /// Content that the next commit's events name.
    pub(crate) artifacts: Vec<Artifact>,
    run: RunId,
    client: Option<Client>,
    worker: Option<Sandbox>,
    site: Option<Site>,
    base_trials: Vec<Trial>,
}

/// How an action ended.
enum Outcome {
    Observed(Observation),
    Judged(Box<(Judgement, Evidence)>),
}

impl<'a> World<'a> {
    pub(crate) fn new(
        provost: &'a Provost,
        session: &'a Session<'a>,
        run: RunId,
        settings: Settings,
        client: Option<Client>,
    ) -> Self {
        Self {
            provost,
            session,
            settings,
            artifacts: Vec::new(),
            run,
            client,
            worker: None,
            site: None,
            base_trials: Vec::new(),
        }
    }

    pub(crate) fn show(&self, progress: Progress<'_>) {
        (self.session.progress)(progress);
    }

    pub(crate) fn dispatch(
        &mut self,
        committed: &Committed,
        task: &Task,
        context: Option<&Context>,
    ) -> Result<Input, Problem> {
        let (since, permit) = (Instant::now(), committed.permit());
        let outcome = match permit.action() {
            Action::Model { wait_ms } => Ok(Outcome::Observed(self.ask(*wait_ms, context))),
            Action::Tool { tool, arguments } => {
                let arguments = self.provost.journal.text(*arguments)?;
                self.call(permit, tool, &arguments, task).map(Outcome::Observed)
            }
            Action::Baseline => self.baseline(task),
            Action::Snapshot => self.snapshot(task).map(Outcome::Observed),
            Action::Verify { tree } => self.verify(tree, task),
        };
        let millis = since.elapsed().as_millis() as u64;
        let observation = match outcome {
            Ok(Outcome::Observed(observation)) => observation,
            Ok(Outcome::Judged(judged)) => return self.judged(*judged, task, millis),
            // Ctrl-C also reaches the programs that Provost runs on the host, and their failure means nothing.
            Err(_) if self.session.halt.is_raised() => Observation::Unknown,
            Err(error) => Observation::Unavailable { fault: self.fault(&error.into()) },
        };
        Ok(Input::Observed { observation, millis })
    }

    fn ask(&mut self, wait_ms: u64, context: Option<&Context>) -> Observation {
        let (session, since) = (self.session, Instant::now());
        // Jitter keeps runs that failed together from retrying together.
        let jitter =
            if wait_ms == 0 { 0 } else { wait_ms * u64::from(provost_journal::random::<1>()[0]) / 1024 };
        while since.elapsed() < Duration::from_millis(wait_ms + jitter) && !session.halt.is_raised() {
            thread::sleep(HALT_POLL);
        }
        let (Some(client), Some(context)) = (&mut self.client, context) else {
            return Observation::Unavailable {
                fault: self.fault(&Problem::new("no_model", "the run has no model", "")),
            };
        };
        let mut on_text = |text: &str| (session.progress)(Progress::Text(text));
        match client.call(context.conversation(), &mut on_text, &|| session.halt.is_raised()) {
            Ok(completion) => {
                self.show(Progress::Answered(None));
                self.reply(&completion.reply, completion.tokens)
            }
            Err(error) => {
                let problem = Problem::new(error.code, error.message, error.hint);
                let retry = match error.retry_after {
                    _ if session.halt.is_raised() => Retry::Interrupted,
                    _ if !error.retryable => Retry::Never,
                    Some(wait) => Retry::AfterMs(wait.as_millis() as u64),
                    None => Retry::Backoff,
                };
                self.show(Progress::Answered(
                    Some(&problem).filter(|_| !matches!(retry, Retry::Never | Retry::Interrupted)),
                ));
                Observation::ModelFailed {
                    fault: self.fault(&problem),
                    retry,
                    maybe_billed: error.maybe_billed,
                }
            }
        }
    }

    fn reply(&mut self, reply: &Reply, tokens: Option<provost_core::Tokens>) -> Observation {
        let proposals =
            reply.calls().iter().enumerate().map(|(index, call)| self.validate(index, call)).collect();
        let unfinished = matches!(reply.stop(), Stop::OutputCap | Stop::Paused);
        Observation::Reply { reply: self.keep(Artifact::json(reply)), tokens, proposals, unfinished }
    }

    fn validate(&mut self, index: usize, call: &ToolCall) -> Proposal {
        let parsed = if !call.complete {
            Err("This call was cut off by the limit on a reply's length, so nothing was run. Send it in smaller pieces.".into())
        } else if index >= MAX_CALLS_PER_REPLY {
            Err(format!("A turn may hold at most {MAX_CALLS_PER_REPLY} calls, so this one was not run."))
        } else {
            Call::parse(&call.name, &call.arguments)
        };
        match parsed {
            Ok(valid) => match valid.summary() {
                Some(summary) => Proposal::Finish { summary: self.keep(Artifact::new(summary)).digest },
                None => {
                    Proposal::Tool { tool: call.name.clone(), arguments: self.keep(valid.arguments()).digest }
                }
            },
            Err(error) => Proposal::Invalid { error: self.keep(Artifact::new(error)) },
        }
    }

    fn call(
        &mut self,
        permit: &Permit,
        tool: &str,
        arguments: &str,
        task: &Task,
    ) -> Result<Observation, Error> {
        let call = Call::parse(tool, arguments).map_err(|why| Problem::new("state_damaged", why, ""))?;
        let window = self.window();
        self.show(Progress::Calling { tool, subject: call.subject(), task, window });
        let mut sandbox = match self.worker.take() {
            Some(running) => running,
            None => self.site(task).and_then(|site| site.environment.start_worker(&site.store))?,
        };
        // Once the request may have gone, a failure of any kind leaves its outcome unknown.
        let Ok(observed) = provost_tools::execute(permit, &call, &mut sandbox, self.result_bytes()) else {
            return Ok(Observation::Unknown);
        };
        self.worker = Some(sandbox);
        if observed.error.is_some() {
            self.show(Progress::CallFailed(observed.text.lines().last().unwrap_or_default()));
        }
        let evidence = observed.evidence.map(|whole| self.keep(whole).digest);
        Ok(Observation::Tool {
            error: observed.error.map(str::to_owned),
            text: self.keep(Artifact::new(observed.text)),
            evidence,
        })
    }

    fn baseline(&mut self, task: &Task) -> Result<Outcome, Error> {
        let criteria = self.settings.criteria.clone();
        let (criteria, trial) = match self.with_verifier(task, |verifier| verifier.baseline(&criteria))? {
            Baseline::Ready(criteria, trial) => (criteria, trial),
            Baseline::Hopeless(judged) => return Ok(Outcome::Judged(judged)),
        };
        let (settings, max_bytes) = (self.settings.clone(), self.result_bytes());
        let site = self.site(task)?;
        let (briefing, manifest) = (
            context::briefing(&settings, site, &criteria, &trial, max_bytes)?,
            Artifact::json(site.environment.manifest()),
        );
        let (evidence, environment) =
            (self.keep(Artifact::json(&(criteria, trial))).digest, self.keep(manifest).digest);
        Ok(Outcome::Observed(Observation::Baseline {
            evidence,
            environment,
            briefing: self.keep(Artifact::new(briefing)),
        }))
    }

    fn snapshot(&mut self, task: &Task) -> Result<Observation, Error> {
        if let Some(Proposal::Finish { summary }) = task.open_call() {
            let (subject, window) =
                (&self.provost.journal.text(*summary).map_err(Problem::from)?, self.window());
            self.show(Progress::Calling { tool: "finish", subject, task, window });
        }
        let given = task
            .origin
            .as_ref()
            .and_then(|origin| if let Job::Judge { tree } = &origin.job { Some(tree) } else { None });
        let captured = self.site(task)?.capture(given)?;
        self.artifacts.extend([captured.patch, Artifact::json(&captured.changes)]);
        Ok(Observation::Snapshot(captured.candidate))
    }

    fn verify(&mut self, tree: &GitId, task: &Task) -> Result<Outcome, Error> {
        let nested = self.changes(task)?.nested;
        let limits = (!nested.is_empty())
            .then(|| format!("nested repositories are not in the patch: {}", name_some(&nested)));
        let (criteria, probe) = (self.settings.criteria.clone(), self.settings.said.probe == Some(true));
        let judged = self.with_verifier(task, |verifier| {
            verifier.verify(&criteria, tree, probe, limits.into_iter().collect())
        })?;
        Ok(Outcome::Judged(Box::new(judged)))
    }

    fn judged(
        &mut self,
        (judgement, evidence): (Judgement, Evidence),
        task: &Task,
        millis: u64,
    ) -> Result<Input, Problem> {
        let tries_left = task.terms.limits.repair_rounds.saturating_sub(task.usage.repair_rounds);
        let feedback = context::feedback(
            judgement.verdict(),
            &self.changes(task)?.nested,
            tries_left,
            self.result_bytes(),
        );
        self.artifacts.extend(self.site.as_ref().map(|site| Artifact::json(site.environment.manifest())));
        let (evidence, feedback) =
            (self.keep(Artifact::json(&evidence)).digest, self.keep(Artifact::new(feedback)));
        Ok(Input::Judged { judgement: Box::new(judgement), evidence, feedback, millis })
    }

    fn changes(&self, task: &Task) -> Result<Changes, Problem> {
        Ok(task
            .candidate
            .as_ref()
            .map(|candidate| self.provost.journal.json(candidate.changes))
            .transpose()?
            .unwrap_or_default())
    }

    fn with_verifier<T>(
        &mut self,
        task: &Task,
        work: impl FnOnce(&mut Verifier<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (watcher, cache) =
            (Recorder { provost: self.provost, session: self.session }, self.provost.cache_dir());
        let mut base_trials = std::mem::take(&mut self.base_trials);
        let Site { store, environment } = self.site(task)?;
        let done = work(&mut Verifier {
            store,
            environment,
            cache: &cache,
            watcher: &watcher,
            base_trials: &mut base_trials,
        });
        self.base_trials = base_trials;
        done
    }

    fn site(&mut self, task: &Task) -> Result<&Site, Error> {
        let site = match self.site.take() {
            Some(open) => open,
            None => {
                self.settings.sandbox.setup.as_deref().inspect(|setup| self.show(Progress::SettingUp(setup)));
                let origin = task.origin.as_ref().expect("a run that acts has started");
                let site = self.provost.open_site(
                    &self.provost.run_dir(&self.run),
                    origin,
                    &self.settings,
                    self.session.halt.clone(),
                )?;
                site.store.sweep();
                site
            }
        };
        Ok(self.site.insert(site))
    }

    fn window(&self) -> Option<u64> {
        self.settings.model.as_ref().and_then(|model| model.context_tokens)
    }

    fn result_bytes(&self) -> usize {
        self.window()
            .map_or(MAX_RESULT_BYTES, |tokens| (tokens / 2).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES))
            as usize
    }

    fn keep(&mut self, artifact: Artifact) -> Text {
        let text = Text::from(&artifact);
        self.artifacts.push(artifact);
        text
    }

    fn fault(&mut self, problem: &Problem) -> Fault {
        let (fault, artifact) = Fault::of(problem);
        self.keep(artifact);
        fault
    }
}

struct Recorder<'a> {
    provost: &'a Provost,
    session: &'a Session<'a>,
}

impl Watcher for Recorder<'_> {
    fn starting(&self, stage: Stage<'_>, again: bool) {
        (self.session.progress)(Progress::Checking { stage, again });
    }

    fn finished(&self, trial: &Trial) {
        (self.session.progress)(Progress::Checked(trial));
    }

    fn keep(&self, output: &Artifact) -> Result<(), Problem> {
        Ok(self.provost.journal.store(output)?)
    }
}
