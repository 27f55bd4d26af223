//! What an approver can do. A request chooses among the operator's task files, and can name no file, host,
//! command or variable of its own.

use std::{collections::BTreeMap, path::PathBuf};

use hyper::{StatusCode, header};
use provost::frontend::{Flags, Provost, Refusal, Session, Subject};
use provost_core::{Entry, Problem, RunId, Status, name_some};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{Jobs, Purpose},
    reply::Reply,
    request::{Call, bad},
};

/// The task files that the server was given, by their names without `.toml`.
pub(crate) struct Tasks(BTreeMap<String, PathBuf>);

impl Tasks {
    pub(crate) fn new(files: &[PathBuf]) -> Result<Self, Problem> {
        let mut tasks = BTreeMap::new();
        for file in files {
            let refuse =
                |why: &str| Problem::new("bad_usage", format!("--task {}: {why}", file.display()), "");
            let path = std::path::absolute(file).ok().filter(|path| path.is_file());
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if tasks.insert(name, path.ok_or_else(|| refuse("there is no such file"))?).is_some() {
                return Err(refuse("another task file has that name"));
            }
        }
        Ok(Self(tasks))
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    fn file(&self, name: &str) -> Result<PathBuf, Problem> {
        self.0.get(name).cloned().ok_or_else(|| {
            let hint = match &self.names()[..] {
                [] => "start the server with --task FILE".into(),
                names => format!("it has {}", name_some(names)),
            };
            Problem::new("bad_usage", format!("the server has no task `{name}`"), hint)
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Start {
    /// What to do. It replaces the task's goal, and is needed without a task.
    goal: Option<String>,
    /// One of the server's task files, by its name. Without one, the run starts in the server's own checkout.
    task: Option<String>,
    /// The commit to start from.
    base: Option<String>,
    /// Open a pull request for the accepted patch, once that is approved.
    #[serde(default)]
    publish: bool,
    #[serde(default)]
    limits: Limits,
}

/// Each means what the key of its name under `[limits]` does.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limits {
    usd: Option<f64>,
    tokens: Option<u32>,
    model_calls: Option<u32>,
    tool_calls: Option<u32>,
    retries: Option<u32>,
    workers: Option<u32>,
    repair_rounds: Option<u32>,
    /// Such as `90s` or `2h`.
    wall: Option<String>,
    compute: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Denial {
    /// It goes to the worker, which goes on. Without one, the run fails.
    message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resolution {
    /// If it did not, and cannot any more, it is sent again.
    happened: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Begun {
    run: String,
}

impl Limits {
    fn into_flags(self) -> Result<Flags, Problem> {
        let span =
            |text: Option<String>| text.map(|text| text.parse().map_err(|why: String| bad(why))).transpose();
        Ok(Flags {
            usd: self.usd,
            tokens: self.tokens.map(u64::from),
            model_calls: self.model_calls.map(u64::from),
            tool_calls: self.tool_calls.map(u64::from),
            retries: self.retries.map(u64::from),
            workers: self.workers.map(u64::from),
            repair_rounds: self.repair_rounds,
            wall: span(self.wall)?,
            compute: span(self.compute)?,
            ..Flags::default()
        })
    }
}

pub(crate) fn start(call: &Call<'_>) -> Result<Reply, Problem> {
    let Start { goal, task, base, publish, limits } = call.json()?;
    if goal.as_ref().map_or(task.is_none(), |goal| goal.trim().is_empty()) {
        return Err(bad("a run needs a goal or a task"));
    }
    let task = task.map(|name| call.shared.tasks.file(&name)).transpose()?;
    let flags = Flags { goal, task, base, publish, ..limits.into_flags()? };
    act(call, Purpose::Work, move |provost, session| provost.start(&Subject::Goal, &flags, session))
}

fn ended(run: &RunId, status: Status) -> Problem {
    Problem::new("run_ended", format!("run {run} has already ended as {}", status.name()), "")
}

pub(crate) fn resume(call: &Call<'_>) -> Result<Reply, Problem> {
    let (flags, run) = (call.json::<Limits>()?.into_flags()?, call.run()?.id);
    let state = call.provost.task(&run)?;
    if state.status == Status::Cancelled && !state.ledger.entries().iter().any(Entry::can_be_looked_up) {
        return Err(ended(&run, state.status));
    }
    act(call, Purpose::Work, move |provost, session| provost.resume(&run, &flags, session))
}

pub(crate) fn cancel(call: &Call<'_>) -> Result<Reply, Problem> {
    let (Nothing {}, run) = (call.json()?, call.run()?.id);
    let status = call.provost.task(&run)?.status;
    if status.is_final() && status != Status::Cancelled {
        return Err(ended(&run, status));
    }
    act(call, Purpose::End, move |provost, session| provost.cancel(&run, session))
}

pub(crate) fn approve(call: &Call<'_>) -> Result<Reply, Problem> {
    let (Nothing {}, request) = (call.json()?, call.path[0].to_owned());
    act(call, Purpose::Work, move |provost, session| provost.approve(&request, session))
}

pub(crate) fn deny(call: &Call<'_>) -> Result<Reply, Problem> {
    let (Denial { message }, request) = (call.json()?, call.path[0].to_owned());
    act(call, Purpose::Work, move |provost, session| provost.deny(&request, message.as_deref(), session))
}

pub(crate) fn resolve(call: &Call<'_>) -> Result<Reply, Problem> {
    let (Resolution { happened }, operation) = (call.json()?, call.path[0].to_owned());
    act(call, Purpose::Work, move |provost, session| provost.resolve(&operation, happened, session))
}

pub(crate) fn undo(call: &Call<'_>) -> Result<Reply, Problem> {
    let (Nothing {}, operations) = (call.json()?, [call.path[0].to_owned()]);
    act(call, Purpose::Work, move |provost, session| provost.undo(&operations, session).map(|(run, _)| run))
}

fn act(
    call: &Call<'_>,
    purpose: Purpose,
    work: impl Fn(&Provost, &Session<'_>) -> Result<RunId, Refusal> + Send + 'static,
) -> Result<Reply, Problem> {
    let run = Jobs::begin(call, purpose, work)?.to_string();
    let report = format!("/api/runs/{run}");
    Ok(Reply::json(&Begun { run })?.status(StatusCode::ACCEPTED).header(header::LOCATION, &report))
}
