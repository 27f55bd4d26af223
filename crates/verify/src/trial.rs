//! Runs the build and every check on one tree, in a sandbox that nothing else has used.

use std::{
    thread,
    time::{Duration, Instant},
};

use provost_core::{
    Artifact, Attachment, Check, CheckKind, CheckResult, CommandRun, Ending, ErrorCode, GitId, Place,
    Problem, TestRun, Trial,
};
use provost_ecosystems::{Captured, MAX_REPORT_BYTES};
use provost_sandbox::{Command, Error, Finished, Sandbox};
use provost_scenario::Played;
use provost_workspace::{Environment, Listing, Store};

use crate::{
    folder::{Disposable, Folder},
    installs::Installs,
};

/// How much of a command's output is quoted in a verdict.
const TAIL_BYTES: usize = 2000;
/// How much of each command's output is kept as evidence.
const MAX_LOG_BYTES: usize = 2 << 20;
/// The most report files that one check may leave.
const MAX_REPORTS: usize = 10_000;

pub(crate) struct Bench<'a> {
    pub(crate) store: &'a Store,
    pub(crate) environment: &'a Environment,
    pub(crate) checks: &'a [Check],
    pub(crate) installs: Installs,
}

pub(crate) struct Tried {
    pub(crate) trial: Trial,
    pub(crate) output: Artifact,
    pub(crate) screenshots: Vec<Artifact>,
    /// Empty unless they were asked for.
    pub(crate) toolchains: Vec<String>,
}

/// A new copy of a tree in a sandbox of its own, in which no check has run yet.
pub(crate) struct Stand {
    pub(crate) tree: GitId,
    /// `None` for the base, whose listing the environment has.
    listing: Option<Listing>,
    // The sandbox must end before its folder goes, and fields are dropped in order.
    sandbox: Sandbox,
    dir: Disposable,
}

impl Bench<'_> {
    pub(crate) fn set_up(&self, tree: &GitId) -> Result<Stand, Error> {
        let dir = Disposable(self.store.scratch_dir()?);
        let listing = (*tree != self.store.base().tree).then(|| self.store.list(tree)).transpose()?;
        let install = match &listing {
            Some(listing) => self.installs.for_tree(self.store, self.environment, tree, listing)?,
            None => None,
        };
        let own = install.as_ref().and_then(|install| install.sandboxes.as_ref().ok());
        let sandboxes = own.unwrap_or(self.environment.sandboxes());
        let mut sandbox = sandboxes.start_verifier(self.store, tree, &dir.0)?;
        if !sandboxes.refresh(&mut sandbox)? {
            self.installs.unrefreshed.borrow_mut().push(tree.clone());
        }
        Ok(Stand { tree: tree.clone(), listing, sandbox, dir })
    }

    /// Whether the project's install scripts fail on `tree`, which has been set up, and not on the base.
    pub(crate) fn breaks_install_scripts(&self, tree: &GitId) -> Result<bool, Error> {
        let (base, fails) =
            (&self.store.base().tree, |tree| self.installs.unrefreshed.borrow().contains(tree));
        // A base whose results were cached has not been set up.
        Ok(fails(tree) && !fails(base) && self.set_up(base).map(|_| !fails(base))?)
    }

    pub(crate) fn versions(&self) -> Result<Vec<String>, Error> {
        versions(self.environment, &mut self.set_up(&self.store.base().tree)?.sandbox)
    }

    /// `meanwhile` is called on this thread while the first command runs, if any does.
    pub(crate) fn run(
        &self,
        stand: Stand,
        ask_versions: bool,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Tried, Error> {
        let Stand { tree, listing, dir, sandbox } = stand;
        let dir = &dir.0;
        let mut session = Session {
            bench: self,
            sandbox,
            log: Vec::new(),
            screenshots: Vec::new(),
            spent: Duration::ZERO,
            meanwhile: Some(meanwhile),
        };
        let toolchains =
            if ask_versions { versions(self.environment, &mut session.sandbox)? } else { Vec::new() };
        let results = session.run_all(listing.as_ref().unwrap_or(self.environment.base()))?;
        let Session { sandbox, log, spent, mut screenshots, .. } = session;
        drop(sandbox);
        // A full disk fails builds and tests, and says nothing about the code.
        std::fs::write(dir.join("room"), [0; 64 << 10]).map_err(provost_workspace::io_problem(dir))?;
        if tree == self.store.base().tree {
            self.environment.sandboxes().keep_compiled(dir);
        }
        let output = Artifact::new(log);
        // Those of the base would be cached without their content.
        screenshots.retain(|_| tree != self.store.base().tree);
        let named = screenshots
            .iter()
            .map(|(name, image)| Attachment { name: name.clone(), digest: image.digest() })
            .collect();
        let trial = Trial {
            tree,
            results,
            output: output.digest(),
            millis: spent.as_millis() as u64,
            cached: false,
            screenshots: named,
        };
        Ok(Tried {
            trial,
            output,
            screenshots: screenshots.into_iter().map(|(_, image)| image).collect(),
            toolchains,
        })
    }
}

struct Session<'a> {
    bench: &'a Bench<'a>,
    sandbox: Sandbox,
    log: Vec<u8>,
    screenshots: Vec<(String, Artifact)>,
    spent: Duration,
    meanwhile: Option<&'a mut dyn FnMut()>,
}

impl Session<'_> {
    fn run_all(&mut self, listing: &Listing) -> Result<Vec<CheckResult>, Error> {
        let checks = self.bench.checks;
        if let Some(build) = self.bench.environment.build_command() {
            let timeout_ms = checks.iter().map(|check| check.timeout_ms).max().unwrap_or_default();
            let built = summary(&self.timed(build, build, "", timeout_ms)?);
            if built.exit != Some(0) {
                return Ok(checks.iter().map(|check| unbuilt(check, build, &built)).collect());
            }
        }
        let run = |(index, check): (usize, &Check)| match check.kind {
            _ if let Err(why) = self.start_services(check)? => Ok(unserved(check, why)),
            CheckKind::Http
            | CheckKind::Browser
            | CheckKind::Judge
            | CheckKind::Person
            | CheckKind::Custom => self.play(check),
            CheckKind::Tests => self.run_tests(check, index, listing).map(CheckResult::Tests),
            CheckKind::Command => Ok(CheckResult::Command(summary(&self.timed(
                &check.command,
                &check.command,
                &check.dir,
                check.timeout_ms,
            )?))),
        };
        checks.iter().enumerate().map(run).collect()
    }

    /// Each check that runs in the sandbox gets services that no other has used.
    fn start_services(&mut self, check: &Check) -> Result<Result<(), String>, Error> {
        if !check.can_prove() && check.kind != CheckKind::Command {
            return Ok(Ok(()));
        }
        let environment = self.bench.environment;
        let started = environment.sandboxes().start_services(&mut self.sandbox)?;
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
            provost_scenario::run_in_sandbox(&mut self.sandbox, check, scenario)?;
        self.spent += since.elapsed();
        self.log.extend(self.scrub(format!("$ {}\n{log}", check.command).into()));
        self.screenshots.extend(screenshots);
        self.scrub_details(&mut run);
        Ok(CheckResult::Tests(run))
    }

    fn scrub_details(&self, run: &mut TestRun) {
        for text in run.cases.values_mut().map(|case| &mut case.detail).chain(run.load_errors.values_mut()) {
            *text = self.bench.environment.secrets().scrub_text(std::mem::take(text));
        }
    }

    fn run_tests(&mut self, check: &Check, index: usize, listing: &Listing) -> Result<TestRun, Error> {
        let folder = Folder::new(self.bench.store, listing, &check.dir);
        let (root, scratch) =
            (self.bench.environment.root().join(&check.dir), format!("/provost/check-{index}"));
        let invocation = provost_ecosystems::prepare(
            &check.command,
            check.report.as_deref(),
            &folder,
            &root.to_string_lossy(),
            &scratch,
            &Default::default(),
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
        let finished = self.timed(&check.command, &invocation.script, &check.dir, check.timeout_ms)?;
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
        let secrets = self.bench.environment.secrets();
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
    fn timed(&mut self, name: &str, script: &str, dir: &str, timeout_ms: u64) -> Result<Finished, Error> {
        let mut command = Command::shell(script, Duration::from_millis(timeout_ms), MAX_REPORT_BYTES);
        command.argv.splice(1..1, ["-o".into(), "pipefail".into()]);
        let (sandbox, meanwhile) = (&mut self.sandbox, self.meanwhile.take());
        let (finished, spent) = thread::scope(|scope| {
            let waiting = scope.spawn(|| {
                let since = Instant::now();
                (sandbox.run(Command { dir: dir.into(), ..command }), since.elapsed())
            });
            meanwhile.into_iter().for_each(|work| work());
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

fn versions(environment: &Environment, sandbox: &mut Sandbox) -> Result<Vec<String>, Error> {
    let printed = sandbox
        .run(Command::shell(&environment.version_probe(), Duration::from_secs(30), 4096))?
        .output
        .text();
    let image = environment.image().map(|image| format!("image {image}"));
    Ok(printed.lines().map(|line| environment.secrets().scrub_text(line.into())).chain(image).collect())
}

/// What stands for a check beside which a service did not start.
fn unserved(check: &Check, why: String) -> CheckResult {
    match check.kind {
        CheckKind::Command => CheckResult::Command(CommandRun { exit: Some(127), tail: why }),
        _ => CheckResult::Tests(without_cases(None, Ending::Unavailable(why))),
    }
}

fn summary(finished: &Finished) -> CommandRun {
    CommandRun { exit: finished.exit, tail: finished.output.tail(TAIL_BYTES) }
}

fn without_cases(exit: Option<i32>, ending: Ending) -> TestRun {
    TestRun { exit, ending, ..TestRun::default() }
}

/// What stands for a check that was never reached because the build failed.
fn unbuilt(check: &Check, build: &str, built: &CommandRun) -> CheckResult {
    let why = format!("the build, `{build}`, failed: {}", built.tail);
    CheckResult::Tests(match check.kind {
        CheckKind::Command => return CheckResult::Command(CommandRun { exit: built.exit, tail: why }),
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
