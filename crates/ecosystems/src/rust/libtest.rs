//! Reads the text of `cargo test`, which has no stable machine-readable form.
//!
//! Each binary prints `running N tests`, a line for each test, its failures and a summary. It has
//! finished only if N distinct tests were reported and the summary followed.

use std::collections::BTreeMap;

use provost_core::CaseStatus;

use super::{
    cargo,
    cargo::{Build, Target},
};
use crate::{
    report::{
        findings::{Findings, Read, qualified},
        text::{last_words, push_line},
    },
    tree::{file_name, join},
};

pub(super) const RUNNER: &str = "cargo test";

type Outcome = (CaseStatus, String);

/// Everything under one `Running` or `Doc-tests` line.
#[derive(Default)]
struct Binary<'a> {
    /// `None` for doctests, and when cargo's own lines are missing.
    target: Option<Target>,
    announced: bool,
    tests: BTreeMap<&'a str, Outcome>,
    /// Merged doctests print two blocks, so these are sums.
    blocks: usize,
    expected: usize,
    open: bool,
    /// The test whose line has begun and has no result yet, as when tests run on one thread.
    pending: Option<&'a str>,
    /// A test's child process may print blocks of its own. These are the open ones, and their lines.
    nested: usize,
    nested_tests: BTreeMap<&'a str, Outcome>,
    /// In the failures, where anything that a test printed may appear.
    in_failures: bool,
    explaining: Option<&'a str>,
    last_line: &'a str,
    other: String,
    failed: bool,
}

pub(super) fn read(output: &str, found: &mut Findings) -> Read<bool> {
    let build = cargo::read_build(output, found)?;
    let mut binaries = vec![Binary::default()];
    let mut current = 0;
    for line in output.lines().filter(|_| !build.failed) {
        let binary = &mut binaries[current];
        // A binary that dies in mid-line leaves cargo to carry on from there.
        let (line, next) = match header(line, &build, &found.dir) {
            Some((before, next))
                if !binary.in_failures || !build.targets.is_empty() && next.target.is_some() =>
            {
                (before, Some(next))
            }
            _ => (line, None),
        };
        binary.hear(line);
        if let Some(next) = next {
            found
                .spend(size_of::<Binary>() + next.target.as_ref().map_or(0, |target| target.source.len()))?;
            binaries.push(next);
            current += 1;
        }
    }
    if !build.failed && binaries.len() == 1 && binaries[0].blocks == 0 {
        return Ok(false);
    }
    found.runner(RUNNER);
    let main = cargo::main_source(found);
    // When the two streams were captured apart, the blocks all come before their headers.
    let mut unclaimed = binaries[0].blocks;
    for binary in binaries {
        if binary.announced && binary.blocks == 0 && unclaimed > 0 {
            unclaimed -= 1;
        } else {
            binary.record(&main, found)?;
        }
    }
    Ok(true)
}

/// Splits a line that ends with cargo's announcement of one of this build's binaries.
fn header<'a>(line: &'a str, build: &Build, dir: &str) -> Option<(&'a str, Binary<'a>)> {
    if !line.contains("     Running ") && !line.contains("   Doc-tests ") {
        return None;
    }
    let parts = pattern!(r"     Running (?:unittests )?(.+) \((.+)\)$|   Doc-tests (\S+)$").captures(line)?;
    let known = !build.crates.is_empty();
    let target = match (parts.get(1), parts.get(2)) {
        (_, Some(executable)) if known => Some(build.targets.get(file_name(executable.as_str()))?.clone()),
        (Some(source), Some(executable)) => {
            let executable = file_name(executable.as_str());
            let name = executable.rsplit_once('-').map_or(executable, |(name, _hash)| name).to_owned();
            Some(Target { name, source: join(dir, source.as_str()), manifest: join(dir, "Cargo.toml") })
        }
        _ if known && !build.crates.contains(&parts[3].replace('-', "_")) => return None,
        _ => None,
    };
    Some((&line[..parts.get(0)?.start()], Binary { target, announced: true, ..Binary::default() }))
}

/// Whether `name` is that of a file for which trybuild, inside one test, prints a line that looks like a test's.
fn is_compiled_file(name: &str) -> bool {
    pattern!(r"^\S+\.rs( \[should [\w ]+\])?$").is_match(name)
}

fn outcome(word: &str) -> Option<Outcome> {
    match word {
        "ok" => Some((CaseStatus::Passed, String::new())),
        "ignored" => Some((CaseStatus::Skipped, String::new())),
        _ if word == "FAILED" || word.starts_with("FAILED (") => Some((CaseStatus::Failed, String::new())),
        _ => word.strip_prefix("ignored, ").map(|reason| (CaseStatus::Skipped, reason.to_owned())),
    }
}

impl<'a> Binary<'a> {
    fn hear(&mut self, line: &'a str) {
        if line.is_empty() {
            return;
        }
        let last_line = std::mem::replace(&mut self.last_line, line);
        if self.in_failures {
            return self.hear_failure(line, last_line);
        }
        let count = line
            .strip_prefix("running ")
            .and_then(|rest| rest.strip_suffix(" tests").or(rest.strip_suffix(" test")));
        if let Some(count) = count.and_then(|count| count.parse::<usize>().ok()) {
            if self.open {
                self.nested += 1;
            } else {
                (self.open, self.blocks, self.expected) =
                    (true, self.blocks + 1, self.expected.saturating_add(count));
            }
        } else if line.starts_with("test result: ") {
            match self.nested {
                0 => self.open = false,
                _ => self.nested -= 1,
            }
        } else if line == "failures:" && self.nested == 0 && self.blocks > 0 {
            (self.in_failures, self.open) = (true, true);
        } else if !self.open || !self.hear_test(line) {
            self.failed |=
                line.contains("error: test failed, to rerun") || line.contains("error: doctest failed");
            push_line(&mut self.other, line);
        }
    }

    fn hear_test(&mut self, line: &'a str) -> bool {
        // Output that a test's child process left without a newline may come first.
        let begun = line.split_once(" ... ").or_else(|| Some((line.strip_suffix(" ...")?, "")));
        let named = begun.and_then(|(start, rest)| Some((start.split_once("test ")?.1, rest)));
        let (name, result) = match (named, self.pending) {
            (Some((name, rest)), _) => (plain_name(name), outcome(rest)),
            (None, Some(name)) if self.nested == 0 => {
                let last_word = ["ok", "FAILED"].into_iter().find(|word| line.ends_with(word));
                (name, last_word.and_then(outcome))
            }
            (None, _) => return false,
        };
        let Some(result) = result else {
            if self.nested == 0
                && line.starts_with("test ")
                && !(self.pending.is_some() && is_compiled_file(name))
            {
                self.pending = Some(name);
            }
            return false;
        };
        let tests = if self.nested == 0 { &mut self.tests } else { &mut self.nested_tests };
        let kept = tests.entry(name).or_insert((CaseStatus::Passed, String::new()));
        if kept.0 != CaseStatus::Failed {
            *kept = result;
        }
        self.pending = self.pending.filter(|pending| self.nested > 0 || *pending != name);
        true
    }

    fn hear_failure(&mut self, line: &'a str, last_line: &str) {
        let known = |name: &str| self.tests.contains_key(name) || self.nested_tests.contains_key(name);
        let heading = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" ----"));
        let heading = heading.map(|name| name.strip_suffix(" stdout").unwrap_or(name));
        if line.starts_with("test result: FAILED") && known(last_line.trim()) {
            (self.in_failures, self.open, self.explaining) = (false, false, None);
        } else if let Some(name) = heading.filter(|name| known(name)) {
            self.tests.entry(name).or_insert((CaseStatus::Failed, String::new())).0 = CaseStatus::Failed;
            self.explaining = Some(name);
        } else if line == "failures:" {
            self.explaining = None;
        } else if let Some((_, detail)) = self.explaining.and_then(|name| self.tests.get_mut(name))
            && !line.starts_with("note: run with `RUST_BACKTRACE")
        {
            push_line(detail, line);
        }
    }

    fn record(mut self, main: &str, found: &mut Findings) -> Read {
        let source = self.target.as_ref().map(|target| target.source.clone());
        if self.blocks == 0 {
            return match &self.target {
                Some(target) if cargo::has_own_harness(target, found)? => {
                    let status = if self.failed { CaseStatus::Failed } else { CaseStatus::Passed };
                    found.case(&target.source, status, &self.other, None)
                }
                None if !self.announced => Ok(()),
                None if self.failed => found.load_error("doctests", &self.other),
                _ => {
                    let name = source.as_deref().unwrap_or("the doctests");
                    found
                        .cut_short(format!("{name} ended before its tests began{}", last_words(&self.other)));
                    Ok(())
                }
            };
        }
        if self.tests.len() > self.expected {
            self.tests.retain(|name, _| !is_compiled_file(name));
        }
        // Our own lines may have fallen inside a child's block. They are taken only if that is certain.
        self.nested_tests.retain(|name, _| !self.tests.contains_key(name));
        if self.tests.len() + self.nested_tests.len() == self.expected && !self.open {
            self.tests.append(&mut self.nested_tests);
        }
        let place = source.as_deref().filter(|source| *source != main).unwrap_or_default();
        let any_failed = self.tests.values().any(|(status, _)| *status == CaseStatus::Failed);
        let name = source.as_deref().unwrap_or("a test binary");
        if self.open || self.tests.len() != self.expected {
            let (reported, expected) = (self.tests.len(), self.expected);
            found.cut_short(format!(
                "{name} ended after {reported} of {expected} tests{}",
                last_words(&self.other)
            ));
            let crashed = pattern!(r"thread '([^']+)'.* has overflowed its stack").captures(&self.other);
            let crashed = crashed.and_then(|thread| thread.get(1)).map(|name| name.as_str());
            if let Some(name) = self.pending.or(crashed).filter(|name| !self.tests.contains_key(name)) {
                found.case(&qualified(place, name), CaseStatus::CutOff, &self.other, None)?;
            }
        } else if self.failed && !any_failed {
            found.load_error(name, &self.other)?;
        }
        let mut doctests = Vec::new();
        for (name, outcome) in &self.tests {
            match doctest(name) {
                Some((item, line)) => doctests.push((item, line, outcome)),
                None => found.case(&qualified(place, name), outcome.0, &outcome.1, None)?,
            }
        }
        // An item's examples are numbered in the order of their lines, which survives a move.
        doctests.sort_by_key(|(item, line, _)| (*item, *line));
        for (item, _, (status, detail)) in doctests {
            let id = join(&found.dir, item);
            found.case(&id, *status, detail, Some(&id))?;
        }
        Ok(())
    }
}

fn plain_name(name: &str) -> &str {
    [" - should panic", " - compile fail", " - compile"]
        .iter()
        .find_map(|mode| name.strip_suffix(mode))
        .unwrap_or(name)
}

/// Splits `src/lib.rs - add (line 3)` into the item and the line.
fn doctest(name: &str) -> Option<(&str, u64)> {
    let (item, line) = name.strip_suffix(')')?.rsplit_once(" (line ")?;
    Some((item.strip_suffix(" -").unwrap_or(item), line.parse().ok()?))
}
