//! Carries out each command, and chooses its exit code.

mod attended;
mod controls;
mod decisions;
mod drill;
mod evals;
mod start;

use std::{cell::OnceCell, env, path::Path};

use attended::Listener;

use base64::prelude::{BASE64_STANDARD, Engine};
use provost::frontend::{
    Applied, Flags, Health, Host, Progress, Provost, Refusal, Report, Role, Session, Subject, shell_word,
};
use provost_core::{Outcome, Problem, RunId, Status, counted, name_some};
use serde::Serialize;
use serde_json::json;

use crate::{
    args::{self, Cli, Command, Which, WorkFlags},
    demo, evidence, manual,
    show::{self, Live, Screen, Tone},
    signals::halt_on_signals,
};

pub(crate) const REFUSED: u8 = 1;
const BAD_INPUT: u8 = 2;
const QUEUED: u8 = 8;

pub(crate) fn exit_code(status: Status) -> u8 {
    match status {
        Status::Completed | Status::Returned => 0,
        Status::Failed => 1,
        Status::WaitingForApproval => 3,
        Status::PausedBudget => 4,
        Status::WaitingForResolution => 5,
        Status::Blocked => 6,
        Status::Cancelled => 7,
        Status::Queued => QUEUED,
        Status::Interrupted | Status::Running | Status::WaitingForTool | Status::Verifying => 130,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
    Markdown,
}

pub(crate) struct Shell<'a> {
    pub(crate) provost: &'a Provost,
    pub(crate) cwd: &'a Path,
    pub(crate) out: Screen,
    pub(crate) format: Format,
}

pub(crate) fn run(cli: Cli) -> u8 {
    let markdown = matches!(
        cli.command,
        Command::Verify { markdown: true, .. } | Command::Status { markdown: true, .. }
    );
    let format = if cli.json {
        Format::Json
    } else if markdown {
        Format::Markdown
    } else {
        Format::Text
    };
    let done = match cli.command {
        Command::Evidence(command) => evidence::run(command, cli.json),
        Command::Manual(command) => manual::run(command),
        Command::Fleet(command) => crate::fleet::run(command, cli.json),
        command => with_shell(format, |shell| shell.command(command)),
    };
    done.unwrap_or_else(|problem| fail(format, &problem, None, BAD_INPUT))
}

/// Opens the user's home for `work`.
pub(crate) fn with_shell(
    format: Format,
    work: impl FnOnce(&Shell<'_>) -> Result<u8, Problem>,
) -> Result<u8, Problem> {
    let cwd = env::current_dir()
        .map_err(|error| Problem::new("bad_usage", format!("the current folder is gone: {error}"), ""))?;
    let provost = Provost::open(Host::new(env::vars_os()))?;
    provost.repairs().iter().for_each(|repair| Screen::stderr().line(&[(Tone::Warning, repair)]));
    work(&Shell { provost: &provost, cwd: &cwd, out: Screen::stdout(), format })
}

pub(crate) fn bad_usage(error: clap::Error) -> u8 {
    if error.use_stderr() && env::args_os().any(|argument| argument == "--json") {
        let said = error.render().to_string();
        let message = said.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        return fail(
            Format::Json,
            &Problem::new("bad_usage", message, "see `provost --help`"),
            None,
            BAD_INPUT,
        );
    }
    error.exit()
}

fn fail(format: Format, problem: &Problem, run: Option<&RunId>, code: u8) -> u8 {
    show::problem(&Screen::stderr(), problem);
    if format == Format::Json {
        Screen::stdout().json(&json!({"run": run, "error": problem}));
    }
    code
}

impl Shell<'_> {
    fn command(&self, command: Command) -> Result<u8, Problem> {
        let provost = self.provost;
        match command {
            Command::Run { goal, base, include_uncommitted, publish, queue, detach, work, checks } => {
                let flags = goal.over(Flags {
                    base,
                    include_uncommitted,
                    publish,
                    queue,
                    ..args::flags(work, checks)
                })?;
                if detach {
                    return self.submit(&flags);
                }
                self.work(self.cwd, |session| provost.start(&Subject::Goal, &flags, session))
            }
            Command::Verify { base, head, task, checks, .. } => {
                let flags = Flags { task, base, ..args::flags(WorkFlags::default(), checks) };
                let words =
                    env::args_os().skip(1).map(|word| format!(" {}", shell_word(&word.to_string_lossy())));
                let subject = Subject::Patch {
                    head: head.as_deref(),
                    command_line: &format!("provost{}", words.collect::<String>()),
                };
                self.work(self.cwd, |session| provost.start(&subject, &flags, session))
            }
            Command::Steer { run, text } => self.steer(&run, &text),
            Command::Acp { task, publish, work, checks } => provost_acp::serve(
                &Host::new(env::vars_os()),
                &Flags { task: task.map(|task| self.cwd.join(task)), publish, ..args::flags(work, checks) }
                    .anchored(self.cwd),
            )
            .map(|()| 0),
            Command::Resume { run, task, message, work, checks } => {
                let (run, flags) = (self.find(&run)?, Flags { task, ..args::flags(work, checks) });
                self.work(self.cwd, |session| provost.follow_up(&run, message.as_deref(), &flags, session))
            }
            Command::Cancel(run) => {
                let run = self.find(&run)?;
                let ended = self.carry(self.cwd, |session| provost.cancel(&run, session))?;
                Ok(ended.map_or_else(
                    |code| code,
                    |report| if report.status == Status::Cancelled { 0 } else { REFUSED },
                ))
            }
            Command::Approve { request, yes } => self.approve(&request, yes),
            Command::Deny { request, message } => {
                self.work(self.cwd, |session| provost.deny(&request, message.as_deref(), session))
            }
            Command::Resolve { operation, happened, .. } => {
                self.work(self.cwd, |session| provost.resolve(&operation, happened, session))
            }
            Command::Undo { operations } => self.undo(&operations),
            Command::Rewind { run, step } => {
                let run = provost.find(Some(&run), self.cwd)?;
                Ok(self.carry(self.cwd, |session| provost.rewind(&run, step, session))?.err().unwrap_or(0))
            }
            Command::Policy(command) => self.policy(command),
            Command::Budget(command) => self.budget(command),
            Command::Token(command) => self.token(command),
            Command::Memory { command } => self.memory(command),
            Command::Init { sandbox, tests } => self.init(&sandbox.over(Flags { tests, ..Flags::default() })),
            Command::Evidence(_) | Command::Manual(_) | Command::Fleet(_) => {
                unreachable!("some of these need no home")
            }
            Command::Agreement { file, task, work } => {
                let flags = Flags { task, ..args::flags(work, Default::default()) };
                self.work(self.cwd, |session| provost.ask_opinions(&file, &flags, session))
            }
            Command::Screenshots { run, out } => {
                let files = provost.save_screenshots(&self.find(&run)?, &out)?;
                let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
                self.print(&files, |screen, files| {
                    files.iter().for_each(|file| screen.line(&[(Tone::Plain, file)]))
                });
                if files.is_empty() {
                    Screen::stderr().line(&[(Tone::Faint, "its verdict has no screenshots")]);
                }
                Ok(0)
            }
            Command::Eval(eval) => self.eval(&eval),
            Command::Tune(tune) => self.tune(&tune),
            Command::Demo => {
                let (repo, flags) = demo::prepare(provost.state_dir())?;
                self.work(&repo, |session| provost.start(&Subject::Goal, &flags, session))
            }
            Command::Status { run, .. } => self.report(&self.find(&run)?).map(|_| 0),
            Command::List { all, limit } => {
                show::list(&self.out, &provost.list(self.cwd, all, limit)?, self.format == Format::Json);
                Ok(0)
            }
            Command::Log { run, full } => {
                show::log(&self.out, provost, &self.find(&run)?, self.format == Format::Json, full)
                    .map(|()| 0)
            }
            Command::Diff(run) => self.diff(&self.find(&run)?),
            Command::Apply { run: Which { run: None }, unverified } => {
                Ok(self.apply(&provost.latest_work(self.cwd)?, unverified))
            }
            Command::Apply { run, unverified } => Ok(self.apply(&self.find(&run)?, unverified)),
            Command::Serve(args) => crate::serve::run(self, args),
            Command::Trust { file } => self.trust(&file),
            Command::Drill { names } => self.drill(&names),
            Command::Doctor => Ok(self.doctor()),
        }
    }

    fn submit(&self, flags: &Flags) -> Result<u8, Problem> {
        let provost = self.provost.in_role(Role::Submits)?;
        let ended = self.carry(self.cwd, |session| provost.submit(flags, session))?;
        // A worker may have taken it by the time that its report is read.
        Ok(ended.map_or_else(|code| code, |_| QUEUED))
    }

    /// Prints `value` as JSON if that was asked for, and otherwise in words.
    pub(crate) fn print<T: Serialize>(&self, value: &T, in_words: impl FnOnce(&Screen, &T)) {
        if self.format == Format::Json { self.out.json(value) } else { in_words(&self.out, value) }
    }

    pub(crate) fn find(&self, which: &Which) -> Result<RunId, Problem> {
        self.provost.find(which.run.as_deref(), self.cwd)
    }

    /// Carries a run on, and gives the exit code of where it stops.
    pub(crate) fn work(
        &self,
        cwd: &Path,
        work: impl FnOnce(&Session<'_>) -> Result<RunId, Refusal>,
    ) -> Result<u8, Problem> {
        // `provost verify && git commit` must not pass on a verdict for files that have changed since.
        let is_outrun = |report: &Report| {
            report.goal.is_none()
                && report.verdict.as_ref().is_some_and(|verdict| verdict.outcome == Outcome::Stale)
        };
        let code = |report: Report| {
            if report.status == Status::Completed && is_outrun(&report) {
                REFUSED
            } else {
                exit_code(report.status)
            }
        };
        let ended = match self.carry(cwd, work)? {
            Ok(report) => self.decide_in_place(report)?,
            broken => broken,
        };
        Ok(ended.map_or_else(|code| code, code))
    }

    /// Shows the progress of `work` and then the report. The inner error is the exit code of a run that broke off.
    pub(crate) fn carry(
        &self,
        cwd: &Path,
        work: impl FnOnce(&Session<'_>) -> Result<RunId, Refusal>,
    ) -> Result<Result<Report, u8>, Problem> {
        let (halt, live) = (halt_on_signals(), Live::new(Screen::stderr()));
        let listener = OnceCell::new();
        let progress = |progress: Progress<'_>| {
            let began = match &progress {
                Progress::Began { run, task, .. }
                    if task.status.in_progress() && task.has_worker() && self.is_attended() =>
                {
                    Some(RunId::clone(run))
                }
                _ => None,
            };
            live.show(progress);
            began.map(|run| listener.get_or_init(|| Listener::start(run)));
        };
        let ended = work(&Session { cwd, halt, progress: &progress });
        drop(listener);
        live.end();
        match ended {
            Ok(run) => self.report(&run).map(Ok),
            Err(Refusal::BadInput(problem)) => Err(problem),
            Err(Refusal::Broken(run, problem)) => {
                let code = fail(self.format, &problem, Some(&run), exit_code(Status::Blocked));
                Screen::stderr().next(&format!("provost resume {run}"));
                Ok(Err(code))
            }
        }
    }

    fn report(&self, run: &RunId) -> Result<Report, Problem> {
        let report = self.provost.report(run)?;
        match self.format {
            Format::Text => show::report(&self.out, &report),
            Format::Json => self.out.json(&report),
            Format::Markdown => self.out.line(&[(Tone::Plain, &provost::frontend::markdown(&report))]),
        }
        Ok(report)
    }

    fn diff(&self, run: &RunId) -> Result<u8, Problem> {
        let patch = self.provost.diff(run)?;
        if self.format == Format::Json {
            self.out.json(&match str::from_utf8(&patch) {
                Ok(text) => json!({"run": run, "patch": text}),
                Err(_) => json!({"run": run, "patch": null, "patch_base64": BASE64_STANDARD.encode(&patch)}),
            });
        } else if patch.is_empty() {
            Screen::stderr().line(&[(Tone::Faint, &format!("run {run} has changed nothing"))]);
        } else {
            show::patch(&self.out, &patch);
        }
        Ok(0)
    }

    fn apply(&self, run: &RunId, unverified: bool) -> u8 {
        let done = match self.provost.apply(run, unverified) {
            Ok(done) => done,
            Err(problem) => return fail(self.format, &problem, Some(run), REFUSED),
        };
        let already = done.applied == Applied::Already;
        if self.format == Format::Json {
            let (files, accepted, same_tree) = (done.files, done.accepted, done.same_tree);
            self.out.json(&json!({"run": run, "files": files, "already_applied": already, "accepted": accepted, "same_tree": same_tree, "stale": done.stale}));
            return 0;
        }
        let (what, files) =
            (if already { "Already applied" } else { "Applied" }, counted(done.files.len(), "file"));
        self.out.line(&[
            (Tone::Good, what),
            (Tone::Plain, &format!(" to {files} in {}: {}", done.repo.display(), name_some(&done.files))),
        ]);
        if !done.accepted {
            self.out.line(&[(Tone::Warning, "This patch was not accepted.")]);
        } else if let Some(why) = &done.stale {
            self.out.line(&[(Tone::Warning, &format!("The verdict is stale: {why}"))]);
        } else if !done.same_tree {
            self.out.line(&[(
                Tone::Warning,
                "The checkout has other changes too, so it is not the tree that was verified.",
            )]);
        }
        let next = if done.accepted && done.same_tree && done.stale.is_none() {
            "git diff"
        } else {
            "provost verify"
        };
        self.out.next(next);
        0
    }

    fn trust(&self, file: &Path) -> Result<u8, Problem> {
        let (digest, keys) = self.provost.trust(file)?;
        if self.format == Format::Json {
            self.out.json(&json!({"digest": digest, "sets": keys}));
        } else {
            let sets = if keys.is_empty() { "nothing that needs trust".into() } else { keys.join(", ") };
            self.out.line(&[(
                Tone::Plain,
                &format!("Trusted {} until it changes ({digest:.12}). It sets {sets}.", file.display()),
            )]);
        }
        Ok(0)
    }

    fn doctor(&self) -> u8 {
        let findings = self.provost.diagnose(self.cwd);
        let ready = findings.iter().all(|finding| finding.health != Health::Broken);
        if self.format == Format::Json {
            self.out.json(&json!({"ready": ready, "findings": findings}));
        } else {
            show::findings(&self.out, &findings);
        }
        if ready { 0 } else { REFUSED }
    }
}
