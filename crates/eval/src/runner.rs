//! Runs a suite's trials side by side, under one budget, in a folder from which they can be taken up again.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    thread,
};

use provost::frontend::{Component, Flags, Halt, Host, Overlay, Provost, Session};
use provost_core::{Artifact, Digest, Problem, RunId, Status};
use serde::Serialize;
use serde_json::json;

use crate::{
    Record, Report, Suite, file_problem, html, looks,
    record::Records,
    repo::Change,
    stage::{Stage, objection},
    suite::Budget,
    summary, swebench,
    trial::{Trial, Tried},
    write,
};

/// Settings that are laid over every task.
#[derive(Clone, Debug)]
pub struct Configuration {
    pub name: String,
    /// The later wins.
    pub(crate) overlays: Vec<Overlay>,
    /// The component that it does without, in an ablation.
    pub(crate) lacks: Option<Component>,
}

impl Configuration {
    /// One for each file, named after it; or with none, the tasks' own settings.
    pub fn from_files(files: &[PathBuf]) -> Result<Vec<Self>, Problem> {
        let stem = |file: &PathBuf| file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut all: Vec<Self> = Vec::new();
        for (number, file) in (1..).zip(files) {
            let name = if all.iter().any(|other| other.name == stem(file)) {
                format!("{}-{number}", stem(file))
            } else {
                stem(file)
            };
            all.push(Self { name, overlays: vec![Overlay::read(file)?], lacks: None });
        }
        all.extend(files.is_empty().then(|| Self {
            name: "default".into(),
            overlays: Vec::new(),
            lacks: None,
        }));
        Ok(all)
    }

    /// Itself, and then itself less each component in turn.
    pub fn ablated(self) -> Vec<Self> {
        let less = |component: Component| {
            let without = Overlay::of(&json!({"scaffolding": {"without": [component]}}));
            Self { lacks: Some(component), ..self.with(format!("without {}", component.name()), without) }
        };
        [self.clone()].into_iter().chain(Component::ALL.map(less)).collect()
    }

    pub(crate) fn with(&self, name: String, overlay: Overlay) -> Self {
        Self { name, overlays: [&self.overlays[..], &[overlay]].concat(), lacks: None }
    }
}

pub struct Evaluator<'a> {
    pub host: &'a Host,
    /// Its own folder.
    pub out: PathBuf,
    /// The model for every trial, and the limits of all together.
    pub flags: Flags,
    pub trials: u32,
    pub k: u32,
    pub jobs: usize,
    pub halt: Halt,
    pub progress: &'a (dyn Fn(&Record) + Sync),
}

pub enum Ending<T> {
    Done(T),
    /// By the budget or an interruption. The same command, with the same folder, goes on.
    Stopped(Status),
}

/// Whether a task can tell doing it from not doing it.
#[derive(Debug, Serialize)]
pub struct Soundness {
    pub task: String,
    /// Absent if its solution passes and doing nothing fails.
    pub fault: Option<String>,
}

impl Evaluator<'_> {
    pub fn evaluate(
        &self,
        suite: &Suite,
        configurations: &[Configuration],
    ) -> Result<Ending<Report>, Problem> {
        let (provost, budget) = self.open(suite)?;
        let report = match self.measure(&provost, &self.out, suite, configurations, budget.as_deref())? {
            Ending::Done(report) => report,
            stopped => return Ok(stopped),
        };
        write(&self.out.join("report.json"), json!(report).to_string())?;
        write(&self.out.join("report.html"), html::page(&report))?;
        Ok(Ending::Done(report))
    }

    /// Writes each task's first patch of the last configuration, as SWE-bench reads them.
    pub fn write_predictions(&self, report: &Report, file: &Path) -> Result<(), Problem> {
        swebench::write_predictions(
            &Provost::open(self.host.clone())?,
            &Records::open(&self.out)?,
            report,
            file,
        )
    }

    /// Makes the folder, and the budget that all trials share if any limit is set.
    pub(crate) fn open(&self, suite: &Suite) -> Result<(Provost, Option<String>), Problem> {
        if self.k == 0 || self.k > self.trials || self.jobs == 0 {
            let message = format!(
                "-k {} needs at least as many trials and one job, and there are {} and {}",
                self.k, self.trials, self.jobs
            );
            return Err(Problem::new(
                "bad_usage",
                message,
                "raise --trials, and give -k and --jobs at least 1",
            ));
        }
        let provost = Provost::open(self.host.clone())?;
        fs::create_dir_all(&self.out).map_err(file_problem(&self.out))?;
        let Budget { usd, tokens, model_calls } = suite.limits(&self.flags);
        if (usd, tokens, model_calls) == (None, None, None) {
            return Ok((provost, None));
        }
        // A folder that is emptied starts with a new budget.
        let file = self.out.join("budget");
        let name =
            fs::read_to_string(&file).unwrap_or_else(|_| format!("eval-{}", provost::frontend::new_id()));
        write(&file, &name)?;
        provost.set_budget(&name, &Flags { usd, tokens, model_calls, ..Flags::default() }, false)?;
        Ok((provost, Some(name)))
    }

    pub(crate) fn measure(
        &self,
        provost: &Provost,
        dir: &Path,
        suite: &Suite,
        configurations: &[Configuration],
        budget: Option<&str>,
    ) -> Result<Ending<Report>, Problem> {
        fs::create_dir_all(dir).map_err(file_problem(dir))?;
        let records = Records::open(dir)?;
        self.freeze(dir, suite, configurations)?;
        let prepare = |task: &crate::suite::Task| {
            Stage::prepare(task, &self.out.join("tasks").join(&task.name), self.host, false)
        };
        let stages = suite.tasks.iter().map(prepare).collect::<Result<Vec<_>, _>>()?;
        let flags_for = |configuration: &Configuration, task: usize, trial: u32| {
            let values = [("{task}", suite.tasks[task].name.as_str()), ("{trial}", &trial.to_string())];
            let overlays = configuration
                .overlays
                .iter()
                .map(|overlay| overlay.filled(&values))
                .chain([stages[task].overlay.clone()]);
            let (task, budget) = (Some(suite.tasks[task].file.clone()), budget.map(str::to_owned));
            Flags {
                task,
                budget,
                overlays: overlays.collect(),
                usd: None,
                tokens: None,
                model_calls: None,
                ..self.flags.clone()
            }
        };
        // A mistake in any file is found before anything is spent.
        for (configuration, task) in configurations
            .iter()
            .flat_map(|configuration| (0..stages.len()).map(move |task| (configuration, task)))
        {
            provost.check_task(&flags_for(configuration, task, 1))?;
        }
        let looks = looks::record(provost.state_dir(), suite, dir)?;

        let known = records.read()?.map(|record| {
            ((record.configuration, record.task, record.trial), (record.run, record.result.is_some()))
        });
        let known: HashMap<_, (RunId, bool)> = known.collect();
        // Configurations take turns, so that a change in the provider or the machine falls on all alike.
        let tasks = (1..=self.trials).flat_map(|trial| (0..stages.len()).map(move |task| (trial, task)));
        let all = tasks.flat_map(|(trial, task)| {
            configurations.iter().map(move |configuration| (configuration, task, trial))
        });
        let stopped = self.in_parallel(all, |provost, (configuration, index, trial)| {
            let task = &suite.tasks[index];
            let record = |run: &RunId, result| Record {
                configuration: configuration.name.clone(),
                task: task.name.clone(),
                trial,
                run: run.clone(),
                result,
            };
            let earlier = match known.get(&(configuration.name.clone(), task.name.clone(), trial)) {
                Some((_, true)) => return Ok(None),
                earlier => earlier.map(|(run, _)| run.clone()),
            };
            let flags = flags_for(configuration, index, trial);
            // A line that is lost only has its trial begun anew.
            let begun = |run: &RunId| drop(records.append(&record(run, None)));
            match (Trial { provost, task, stage: &stages[index], flags, halt: &self.halt.clone() })
                .run(earlier, &begun)?
            {
                Tried::Done(run, measured) => {
                    let record = record(&run, Some(measured));
                    records.append(&record).map(|()| (self.progress)(&record)).map(|()| None)
                }
                Tried::Stopped(status) => Ok(Some(status)),
            }
        })?;
        let budget = suite.limits(&self.flags);
        stopped.map_or_else(
            || {
                Ok(Ending::Done(summary::report(
                    suite,
                    configurations,
                    records.read()?,
                    (self.trials, self.k),
                    budget,
                    looks,
                )))
            },
            |status| Ok(Ending::Stopped(status)),
        )
    }

    /// Tries each task's solution, and doing nothing, against its grader. It needs no model.
    pub fn check(&self, suite: &Suite) -> Result<Ending<Vec<Soundness>>, Problem> {
        fs::create_dir_all(&self.out).map_err(file_problem(&self.out))?;
        let found = Mutex::new(Vec::new());
        let stopped = self.in_parallel(suite.tasks.iter(), |provost, task| {
            let stage = Stage::prepare(task, &self.out.join("tasks").join(&task.name), self.host, true)?;
            let session = Session { cwd: provost.state_dir(), halt: self.halt.clone(), progress: &|_| {} };
            let grade = |change| {
                stage
                    .grade(task, change, provost, &session)
                    .map(|graded| graded.map_or(Ok(None), |graded| objection(task, &graded)))
            };
            let solution = task.part("solution");
            let fault = match (
                solution.as_deref().map(|solution| grade(Change::From(solution))).transpose()?,
                grade(Change::Patch(b""))?,
            ) {
                (None, _) => Some("it has no solution".into()),
                (Some(Err(why) | Ok(Some(why))), _) => Some(format!("its solution does not pass: {why}")),
                (_, Ok(None)) => Some("doing nothing passes".into()),
                (_, Err(why)) => Some(format!("its grader could not run: {why}")),
                (Some(Ok(None)), Ok(Some(_))) => None,
            };
            found
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(Soundness { task: task.name.clone(), fault });
            Ok(self.halt.is_raised().then_some(Status::Interrupted))
        })?;
        let mut found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        found.sort_by(|one, other| one.task.cmp(&other.task));
        Ok(stopped.map_or(Ending::Done(found), Ending::Stopped))
    }

    /// No more is begun once any of `work` has failed, or has said that the evaluation must stop.
    fn in_parallel<T>(
        &self,
        items: impl Iterator<Item = T> + Send,
        work: impl Fn(&Provost, T) -> Result<Option<Status>, Problem> + Sync,
    ) -> Result<Option<Status>, Problem> {
        let shared = Mutex::new((items, Ok(None)));
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let next =
            || Some(lock()).filter(|shared| shared.1 == Ok(None)).and_then(|mut shared| shared.0.next());
        let job = || {
            let provost = Provost::open(self.host.clone())?;
            while let Some(item) = next() {
                if let Some(status) =
                    if self.halt.is_raised() { Some(Status::Interrupted) } else { work(&provost, item)? }
                {
                    return Ok(Some(status));
                }
            }
            Ok(None)
        };
        thread::scope(|scope| {
            for _ in 0..self.jobs {
                scope.spawn(|| Some(job()).filter(|end| *end != Ok(None)).map(|end| lock().1 = end));
            }
        });
        lock().1.clone()
    }

    /// Results belong to one suite and one set of configurations. Only the budget and the number of trials may change.
    fn freeze(&self, dir: &Path, suite: &Suite, configurations: &[Configuration]) -> Result<(), Problem> {
        let tasks: Vec<_> = suite.tasks.iter().map(|task| (&task.name, task.digest)).collect();
        let settings: Vec<_> = configurations
            .iter()
            .map(|configuration| (&configuration.name, &configuration.overlays))
            .collect();
        let Flags { model, url, api, agent, .. } = &self.flags;
        let (plan, file): (Digest, _) =
            (Artifact::json(&(tasks, settings, model, url, api, agent)).digest(), dir.join("plan"));
        match fs::read_to_string(&file) {
            Ok(known) if known != plan.to_string() => Err(Problem::new(
                "eval_changed",
                format!("{} holds trials of other tasks or settings", dir.display()),
                "give another --out",
            )),
            _ => write(&file, plan.to_string()),
        }
    }
}
