//! Runs one trial's commands in its sandbox, and collects what they report.

use std::{
    collections::BTreeSet,
    thread,
    time::{Duration, Instant},
};

use provost_core::{
    Artifact, CaseStatus, Check, CheckKind, CheckResult, CommandRun, Ending, ErrorCode, Lines, Place,
    Problem, Selection, TestRun,
};
use provost_ecosystems::{Captured, Focus, MAX_REPORT_BYTES, complaints};
use provost_sandbox::{Command, Error, Finished, Sandbox};
use provost_scenario::Played;
use provost_workspace::{Environment, Listing, Store};

use crate::{
    folder::Folder,
    plan::{Part, Plan},
};

/// How much of a command's output is quoted in a verdict.
const TAIL_BYTES: usize = 2000;
/// How much of each command's output is kept as evidence.
const MAX_LOG_BYTES: usize = 2 << 20;
/// The most report files that one check may leave.
const MAX_REPORTS: usize = 10_000;

/// Other work for the time that a command runs. Its argument says whether the command still does.
pub(crate) type Meanwhile<'a> = dyn FnMut(&dyn Fn() -> bool) + 'a;

pub(crate) struct Session<'a, 'b> {
    pub(crate) store: &'a Store,
    pub(crate) environment: &'a Environment,
    pub(crate) checks: &'a [Check],
    pub(crate) sandbox: &'a mut Sandbox,
    pub(crate) plan: &'a Plan,
    pub(crate) watched: &'a Lines,
    /// Which of its sandbox's trials this is, from 1.
    pub(crate) number: usize,
    pub(crate) log: Vec<u8>,
    pub(crate) screenshots: Vec<(String, Artifact)>,
    pub(crate) spent: Duration,
    pub(crate) meanwhile: Option<&'a mut Meanwhile<'b>>,
}

impl<'a, 'b> Session<'a, 'b> {
    pub(crate) fn run_all(
        &mut self,
        listing: &Listing,
        is_built: &mut bool,
    ) -> Result<Vec<CheckResult>, Error> {
        let (checks, mut failed_build, mut missed_by_build) = (self.checks, None, BTreeSet::new());
        if let Some(build) = self.environment.build_command().filter(|_| !*is_built) {
            let timeout_ms = checks.iter().map(|check| check.timeout_ms).max().unwrap_or_default();
            let finished = self.timed(build, build, "", timeout_ms, None)?;
            let built = summary(&finished);
            missed_by_build = provost_ecosystems::missing_programs(&finished.output.text());
            *is_built = built.exit == Some(0);
            failed_build = (!*is_built).then_some((build, built));
        }
        let mut results = Vec::new();
        for (index, (check, part)) in checks.iter().zip(&self.plan.parts).enumerate() {
            let selection = if let Part::Tests(selection) = part { Some(selection) } else { None };
            let mut result = match check.kind {
                _ if part.is_empty() => nothing(part),
                _ if let Some((build, built)) = &failed_build => unbuilt(check, build, built),
                _ if let Err(why) = self.start_services(check)? => unserved(check, why),
                CheckKind::Http
                | CheckKind::Browser
                | CheckKind::Judge
                | CheckKind::Person
                | CheckKind::Custom => self.play(check)?,
                CheckKind::Tests => CheckResult::Tests(self.run_tests(check, index, listing, selection)?),
                CheckKind::Command => CheckResult::Command(self.run_command(check)?),
            };
            if let CheckResult::Tests(run) = &mut result {
                run.selection = selection.cloned();
                run.missing_programs.extend(missed_by_build.iter().cloned());
                let all_pass = run.load_errors.is_empty() && run.count(CaseStatus::Passed) == run.cases.len();
                let secrets = self.environment.secrets();
                run.missing_programs.retain(|name| !all_pass && !secrets.are_in(name.as_bytes()));
            }
            results.push(result);
        }
        Ok(results)
    }

    fn run_command(&mut self, check: &Check) -> Result<CommandRun, Error> {
        let finished = self.timed(&check.command, &check.command, &check.dir, check.timeout_ms, None)?;
        let complaints =
            (check.is_linter && finished.exit != Some(0)).then(|| complaints(&finished.output.text()));
        Ok(CommandRun { complaints: complaints.unwrap_or_default(), ..summary(&finished) })
    }

    /// Each check that runs in the sandbox gets services that no other has used.
    fn start_services(&mut self, check: &Check) -> Result<Result<(), String>, Error> {
        if !check.is_sandboxed() || check.is_linter {
            return Ok(Ok(()));
        }
        let environment = self.environment;
        let started = environment.sandboxes().start_services(self.sandbox)?;
        Ok(started.map_err(|why| environment.secrets().scrub_text(why)))
    }

    fn play(&mut self, check: &Check) -> Result<CheckResult, Error> {
        let Some(scenario) =
            check.scenario.as_ref().filter(|scenario| matches!(scenario.place, Place::Sandbox { .. }))
        else {
            return Ok(CheckResult::Elsewhere);
        };
        let since = Instant::now();
        let Played { mut run, log, screenshots } =
            provost_scenario::run_in_sandbox(self.sandbox, check, scenario)?;
        self.spent += since.elapsed();
        self.log.extend(self.scrub(format!("$ {}\n{log}", check.command).into()));
        self.screenshots.extend(screenshots);
        self.scrub_details(&mut run);
        Ok(CheckResult::Tests(run))
    }

    fn scrub_details(&self, run: &mut TestRun) {
        for text in run.cases.values_mut().map(|case| &mut case.detail).chain(run.load_errors.values_mut()) {
            *text = self.environment.secrets().scrub_text(std::mem::take(text));
        }
    }

    fn run_tests(
        &mut self,
        check: &Check,
        index: usize,
        listing: &Listing,
        selection: Option<&Selection>,
    ) -> Result<TestRun, Error> {
        let folder = Folder::new(self.store, listing, &check.dir);
        let (root, scratch) =
            (self.environment.root().join(&check.dir), format!("/provost/check-{index}-{}", self.number));
        let repository = self.environment.root().to_string_lossy().into_owned();
        let focus = Focus { repository, watched: self.watched.clone(), selection: selection.cloned() };
        let invocation = provost_ecosystems::prepare(
            &check.command,
            check.report.as_deref(),
            &folder,
            &root.to_string_lossy(),
            &scratch,
            &focus,
        );
        for (path, bytes) in &invocation.files {
            let written = self.sandbox.write(path, bytes.clone(), true)?;
            written.map_err(|error| {
                Problem::new(ErrorCode::SandboxUnavailable, format!("{path}: {error}"), "")
            })?;
        }
        // Only a report that this very run writes may count.
        let foreign: Vec<String> =
            invocation.reports.iter().filter(|path| !path.starts_with(&scratch)).cloned().collect();
        if !foreign.is_empty() && self.each_match(&check.dir, &foreign, "rm -f --")?.exit != Some(0) {
            return Ok(without_cases(
                None,
                Ending::Unreadable("an earlier report could not be removed".into()),
            ));
        }
        let (timeout_ms, meanwhile) =
            (check.timeout_ms.min(self.plan.timeout_ms.unwrap_or(u64::MAX)), self.meanwhile.take());
        let finished = self.timed(&check.command, &invocation.script, &check.dir, timeout_ms, meanwhile)?;
        let Some(reports) = self.collect(&check.dir, &invocation.reports)? else {
            let why = format!(
                "its reports are unreadable, or over {MAX_REPORTS} files or {} MiB",
                MAX_REPORT_BYTES >> 20
            );
            return Ok(without_cases(finished.exit, Ending::Unreadable(why)));
        };
        let (exit, output_truncated) = (finished.exit, finished.output.dropped > 0);
        let mut run = invocation
            .read(&Captured { exit, output: finished.output.bytes, output_truncated, reports }, &folder);
        // A report's own escapes can have hidden a value until now.
        self.scrub_details(&mut run);
        if let Some(cap) = finished.exceeded {
            run.ending = Ending::CutShort(cap.to_string());
        }
        Ok(run)
    }

    fn scrub(&self, bytes: Vec<u8>) -> Vec<u8> {
        let secrets = self.environment.secrets();
        if secrets.are_in(&bytes) { secrets.scrub(&bytes).into_owned() } else { bytes }
    }

    fn collect(&mut self, dir: &str, patterns: &[String]) -> Result<Option<Vec<Vec<u8>>>, Error> {
        let found = self.each_match(dir, patterns, "printf '%s\\0'")?.output.text();
        let (mut reports, mut room) = (Vec::new(), MAX_REPORT_BYTES);
        for path in found.split_terminator('\0') {
            match self.sandbox.read(&std::path::Path::new(dir).join(path).to_string_lossy(), room as u64)? {
                Ok(bytes) if reports.len() < MAX_REPORTS => {
                    room = room.saturating_sub(bytes.len());
                    reports.push(self.scrub(bytes));
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(reports))
    }

    /// Runs `action` on each file that one of `patterns` matches.
    fn each_match(&mut self, dir: &str, patterns: &[String], action: &str) -> Result<Finished, Error> {
        let script = format!(
            "shopt -s globstar nullglob; IFS=; for glob; do for file in $glob; do \
             if [[ -f $file || -L $file ]]; then {action} \"$file\" || exit; fi; done; done"
        );
        let argv = ["bash", "-c", &script, "bash"].into_iter().chain(patterns.iter().map(String::as_str));
        self.sandbox.run(Command { dir: dir.into(), ..Command::program(argv) })
    }

    /// Runs one of the operator's commands, known in the log as `name`.
    fn timed(
        &mut self,
        name: &str,
        script: &str,
        dir: &str,
        timeout_ms: u64,
        meanwhile: Option<&'a mut Meanwhile<'b>>,
    ) -> Result<Finished, Error> {
        let mut command = Command::shell(script, Duration::from_millis(timeout_ms), MAX_REPORT_BYTES);
        command.argv.splice(1..1, ["-o".into(), "pipefail".into()]);
        let sandbox = &mut *self.sandbox;
        let (finished, spent) = thread::scope(|scope| {
            let waiting = scope.spawn(|| {
                let since = Instant::now();
                (sandbox.run(Command { dir: dir.into(), ..command }), since.elapsed())
            });
            meanwhile.into_iter().for_each(|work| work(&|| !waiting.is_finished()));
            waiting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let mut finished = finished?;
        finished.output.bytes = self.scrub(finished.output.bytes);
        if let Some(cap) = finished.exceeded {
            finished.output.bytes.extend(format!("\nthe command was killed: {cap}\n").bytes());
        }
        self.spent += spent;
        let ending = finished.exit.map_or("ran out of time".into(), |code| format!("exit code {code}"));
        self.log.extend_from_slice(
            format!("$ {name}\n{}\n[{ending}]\n", finished.output.tail(MAX_LOG_BYTES)).as_bytes(),
        );
        Ok(finished)
    }
}

/// What stands for a check that the plan leaves out, or of which it selects no test.
pub(crate) fn nothing(part: &Part) -> CheckResult {
    match part {
        Part::Tests(selection) => CheckResult::Tests(TestRun {
            exit: Some(0),
            selection: Some(selection.clone()),
            ..TestRun::default()
        }),
        Part::Whole | Part::Nothing => CheckResult::Elsewhere,
    }
}

/// What stands for a check beside which a service did not start.
fn unserved(check: &Check, why: String) -> CheckResult {
    match check.kind {
        CheckKind::Command => {
            CheckResult::Command(CommandRun { exit: Some(127), tail: why, ..CommandRun::default() })
        }
        _ => CheckResult::Tests(without_cases(None, Ending::Unavailable(why))),
    }
}

fn summary(finished: &Finished) -> CommandRun {
    CommandRun { exit: finished.exit, tail: finished.output.tail(TAIL_BYTES), ..CommandRun::default() }
}

fn without_cases(exit: Option<i32>, ending: Ending) -> TestRun {
    TestRun { exit, ending, ..TestRun::default() }
}

/// What stands for a check that was never reached because the build failed.
fn unbuilt(check: &Check, build: &str, built: &CommandRun) -> CheckResult {
    let why = format!("the build, `{build}`, failed: {}", built.tail);
    CheckResult::Tests(match check.kind {
        CheckKind::Command => return CheckResult::Command(CommandRun { tail: why, ..built.clone() }),
        _ if !check.can_prove() => return CheckResult::Elsewhere,
        _ if built.could_not_start() => without_cases(built.exit, Ending::Unavailable(why)),
        _ if built.exit.is_none() => {
            without_cases(None, Ending::CutShort("the build ran out of time".into()))
        }
        _ => TestRun {
            load_errors: [(format!("`{build}`"), built.tail.clone())].into(),
            ..without_cases(built.exit, Ending::Complete)
        },
    })
}
