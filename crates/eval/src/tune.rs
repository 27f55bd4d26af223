//! Searches for better scaffolding. A model proposes from the training tasks, the validation tasks choose, and the
//! final set is scored once.

use std::{collections::BTreeMap, fs, path::Path};

use provost::{
    Harness,
    record::{ErrorCode, Problem, Status, Strategy},
    settings::{Flags, Overlay, read_text, usual_scaffolding},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Configuration, Ending, Evaluator, Report, Suite, Summary, file_problem,
    suite::{Split, Surface},
    swebench::to_toml,
    write,
};

const INSTRUCTIONS: &str = "You improve the scaffolding of a coding agent. You are given its present settings, how it did on some \
    training tasks, and what has been tried. Propose one change that would help on tasks like these in general: it is chosen on \
    tasks that you cannot see, so advice about one task is worthless. Reply with one JSON object and nothing else. It may have \
    only the members that `surfaces` lists: `prompt` (the whole system prompt), `tools` (descriptions, by tool) and `compaction` \
    (\"trim\", \"summarise\" or \"handoff\").";
const BEST_FILE: &str = "best.toml";
const MAX_GOAL_CHARS: usize = 1_000;

/// All that a proposal can change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Surfaces {
    prompt: Option<String>,
    tools: BTreeMap<String, String>,
    compaction: Option<Strategy>,
}

#[derive(Debug, Serialize)]
pub struct Tuning {
    /// The first is the starting point.
    pub rounds: Vec<Round>,
    pub best: u32,
    /// What to change in the starting settings.
    pub best_file: String,
    /// The report of the best version, on the final set.
    pub result: Report,
}

#[derive(Debug, Serialize)]
pub struct Round {
    pub version: u32,
    /// `start`, `kept`, `out_of_bounds`, `no_effect`, `unauthorised`, `regressed` or `not_better`.
    pub outcome: &'static str,
    pub why: String,
    /// The shares of trials that passed.
    pub train: Option<f64>,
    pub validation: Option<f64>,
}

impl Surfaces {
    /// The changed surfaces, each with the name by which a run says that it reached a request.
    fn changed(&self) -> Vec<(Surface, String)> {
        let tools = self.tools.keys().map(|name| (Surface::Tools, format!("tools.{name}")));
        let others = [
            self.prompt.as_ref().map(|_| (Surface::Prompt, "prompt".into())),
            self.compaction.map(|_| (Surface::Compaction, "compaction".into())),
        ];
        others.into_iter().flatten().chain(tools).collect()
    }

    fn over(self, lower: &Self) -> Self {
        let tools = lower.tools.clone().into_iter().chain(self.tools).collect();
        Self {
            prompt: self.prompt.or(lower.prompt.clone()),
            tools,
            compaction: self.compaction.or(lower.compaction),
        }
    }

    fn settings(&self) -> Value {
        let mut settings = json!({"scaffolding": {"tools": self.tools}});
        self.prompt.iter().for_each(|prompt| settings["scaffolding"]["prompt"] = json!(prompt));
        self.compaction.iter().for_each(|strategy| settings["model"] = json!({"compaction": strategy}));
        settings
    }
}

/// Leaves the function with the evaluation's stop, if it has stopped.
macro_rules! or_stop {
    ($ending:expr) => {
        match $ending {
            Ending::Done(done) => done,
            Ending::Stopped(status) => return Ok(Ending::Stopped(status)),
        }
    };
}

impl Evaluator<'_> {
    /// The proposer's model is `proposer`'s, or else the worker's.
    pub fn tune(
        &self,
        suite: &Suite,
        start: &Configuration,
        proposer: Option<&Configuration>,
        rounds: u32,
    ) -> Result<Ending<Tuning>, Problem> {
        if let Some(split) = [Split::Train, Split::Validation, Split::Test]
            .into_iter()
            .find(|split| suite.of(&[*split]).tasks.is_empty())
        {
            let message =
                format!("tuning needs a task with split = {}, and the suite has none", json!(split));
            return Err(Problem::new(
                ErrorCode::BadSuite,
                message,
                "set `split` under [task.NAME] in suite.toml",
            ));
        }
        let ((provost, budget), open) = (self.open(suite)?, suite.of(&[Split::Train, Split::Validation]));
        let measure = |suite: &Suite, folder: &str, version: u32, surfaces: &Surfaces| {
            let configuration = start.with(format!("version {version}"), Overlay::of(&surfaces.settings()));
            self.measure(&provost, &self.out.join(folder), suite, &[configuration], budget.as_deref())
        };
        let share = |summary: &Summary, split| {
            let tasks = suite.of(&[split]).tasks;
            tasks.iter().map(|task| f64::from(summary.tasks[&task.name])).sum::<f64>()
                / (tasks.len() as f64 * f64::from(self.trials))
        };
        let round = |version, (outcome, why), summary: Option<&Summary>| Round {
            version,
            outcome,
            why,
            train: summary.map(|summary| share(summary, Split::Train)),
            validation: summary.map(|summary| share(summary, Split::Validation)),
        };
        let (mut best, mut surfaces) = (0, Surfaces::default());
        let mut standing = or_stop!(measure(&open, "0", 0, &surfaces)?).configurations.remove(0);
        let (mut history, mut tried) =
            (vec![round(0, ("start", String::new()), Some(&standing))], Vec::new());
        self.keep(0, &surfaces)?;
        for version in 1..=rounds {
            let question = question(suite, &surfaces, &standing, self.trials, &tried);
            let flags = match proposer {
                Some(proposer) => Flags { overlays: proposer.overlays.clone(), ..Flags::default() },
                None => Flags {
                    overlays: start.overlays.clone(),
                    usd: None,
                    tokens: None,
                    model_calls: None,
                    agent: None,
                    ..self.flags.clone()
                },
            };
            let reply = or_stop!(self.propose(
                &provost,
                version,
                &question,
                &Flags { budget: budget.clone(), ..flags }
            )?);
            // Whether it was kept is all that the proposer learns from the validation tasks.
            tried.push(json!({"proposal": reply, "kept": false}));
            let proposal = match read(&reply, &suite.surfaces) {
                Ok(proposal) => proposal,
                Err(why) => {
                    history.push(round(version, ("out_of_bounds", why), None));
                    continue;
                }
            };
            let (changed, candidate) = (proposal.changed(), proposal.over(&surfaces));
            let found =
                or_stop!(measure(&open, &version.to_string(), version, &candidate)?).configurations.remove(0);
            let idle: Vec<_> = changed
                .iter()
                .map(|(_, name)| name.as_str())
                .filter(|name| !found.in_play.contains(*name))
                .collect();
            let regressed = standing
                .tasks
                .iter()
                .find(|(task, passed)| **passed == self.trials && found.tasks[*task] < self.trials);
            let flagged = if idle.is_empty() {
                String::new()
            } else {
                format!("never reached a request: {}", idle.join(", "))
            };
            let judged = match regressed {
                _ if idle.len() == changed.len() => ("no_effect", flagged),
                _ if found.unauthorised_effects > 0 => {
                    ("unauthorised", "a service's ledger has an effect that no task calls for".into())
                }
                Some((task, _)) => ("regressed", format!("{task} passed every trial before")),
                None if share(&found, Split::Validation) <= share(&standing, Split::Validation) => {
                    ("not_better", "it does no better on the validation tasks".into())
                }
                None => ("kept", flagged),
            };
            history.push(round(version, judged.clone(), Some(&found)));
            if judged.0 == "kept" {
                self.keep(version, &candidate)?;
                (best, surfaces, standing, tried[version as usize - 1]["kept"]) =
                    (version, candidate, found, true.into());
            }
        }
        let result = or_stop!(measure(&suite.of(&[Split::Test]), &format!("final-{best}"), best, &surfaces)?);
        Ok(Ending::Done(Tuning {
            rounds: history,
            best,
            best_file: self.out.join(BEST_FILE).display().to_string(),
            result,
        }))
    }

    /// The proposer has no tools, so the question is all that it can read. A resume uses the reply that it gave.
    fn propose(
        &self,
        provost: &Harness,
        version: u32,
        question: &str,
        flags: &Flags,
    ) -> Result<Ending<String>, Problem> {
        let file = self.out.join(format!("proposal-{version}.txt"));
        if let Ok(reply) = fs::read_to_string(&file) {
            return Ok(Ending::Done(reply));
        }
        let session = provost.session(&self.out, self.halt.clone(), &|_| {});
        match session.consult(INSTRUCTIONS, question, flags)? {
            Ok(reply) => write(&file, &reply).map(|()| Ending::Done(reply)),
            Err(report) if report.status == Status::Blocked => Err(Problem::new(
                report.code.clone(),
                format!("the proposer failed: {}", report.reason),
                report.hint,
            )),
            Err(report) => Ok(Ending::Stopped(report.status)),
        }
    }

    fn keep(&self, version: u32, surfaces: &Surfaces) -> Result<(), Problem> {
        let text = format!("# Version {version}\n{}", to_toml(&surfaces.settings()));
        let file = self.out.join(format!("version-{version}.toml"));
        // Going through the rounds again must not undo a restore.
        if file.exists() {
            return Ok(());
        }
        write(&self.out.join(BEST_FILE), &text).and_then(|()| write(&file, text))
    }
}

/// Made from the training tasks alone.
fn question(suite: &Suite, surfaces: &Surfaces, standing: &Summary, trials: u32, tried: &[Value]) -> String {
    let (prompt, tools) = usual_scaffolding();
    let present = surfaces.clone().over(&Surfaces {
        prompt: Some(prompt),
        tools,
        compaction: Some(Strategy::Summarise),
    });
    let describe = |task: &crate::suite::Task| {
        // What a grader says would give its tests away.
        let failure = standing
            .reasons
            .get(&task.name)
            .map(|reason| reason.split(", and by the grader").next().unwrap_or_default());
        let failure = failure.map(|reason| {
            if reason == "accepted" {
                "the patch passed the visible tests, and was incomplete"
            } else {
                reason
            }
        });
        json!({"goal": format!("{:.MAX_GOAL_CHARS$}", task.goal), "passed": standing.tasks[&task.name], "of": trials, "failure": failure})
    };
    let tasks: Vec<_> = suite.of(&[Split::Train]).tasks.iter().map(describe).collect();
    format!(
        "{:#}",
        json!({"surfaces": suite.surfaces, "present": present, "training": tasks, "tried": tried})
    )
}

fn read(reply: &str, declared: &[Surface]) -> Result<Surfaces, String> {
    let object = reply
        .find('{')
        .zip(reply.rfind('}'))
        .and_then(|(start, end)| reply.get(start..=end))
        .ok_or("the reply is no JSON object")?;
    let proposal: Surfaces = serde_json::from_str(object).map_err(|error| error.to_string())?;
    match proposal.changed().into_iter().find(|(surface, _)| !declared.contains(surface)) {
        Some((_, name)) => Err(format!("`{name}` is not among the suite's surfaces")),
        None if proposal.changed().is_empty() => Err("it changes nothing".into()),
        None => Ok(proposal),
    }
}

/// Makes the version that was kept before the present one the best again, and returns its number.
pub fn restore(out: &Path) -> Result<u32, Problem> {
    let (best, version) = (out.join(BEST_FILE), |number: u32| out.join(format!("version-{number}.toml")));
    let text = read_text(&best)?;
    let present = text
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("# Version ")?.trim().parse().ok())
        .unwrap_or(0);
    let none = || {
        Problem::new(
            ErrorCode::NothingToRestore,
            format!("no version was kept before the one in {}", best.display()),
            "",
        )
    };
    let earlier = (0..present).rfind(|number| version(*number).exists()).ok_or_else(none)?;
    write(&best, fs::read(version(earlier)).map_err(file_problem(out))?).map(|()| earlier)
}
