//! Reads nextest's status lines, which unlike its JUnit report include the tests that it skipped.

use std::collections::BTreeMap;

use provost_core::CaseStatus;

use super::{cargo, selection};
use crate::report::{
    findings::{Findings, Read, qualified},
    text::push_line,
};

pub(crate) const RUNNER: &str = "nextest";

pub(crate) fn read(output: &str, found: &mut Findings) -> Read<bool> {
    let Some(start) = pattern!(r"(?m)^    Starting (\d+) tests? across \d+ binar").captures(output) else {
        let by_nextest = pattern!(r"(?m)^error: command `.* test --no-run .*` exited with").is_match(output);
        if by_nextest && cargo::read_build(output, found)?.failed {
            found.runner(RUNNER);
            return Ok(true);
        }
        return Ok(false);
    };
    found.runner(RUNNER);
    // The status ends in column 12, and what a test prints is indented past that.
    let status_line = pattern!(r"^([ A-Z0-9/+-]{12}) \[[^\]]*\] (?:\([^)]*\) )?\s*(\S+) +(.+)$");
    let mut tests: BTreeMap<(&str, &str), (CaseStatus, String)> = BTreeMap::new();
    let mut explaining = None;
    let mut ended = false;
    for line in output[start.get_match().end()..].lines() {
        if line.starts_with("     Summary [") {
            (ended, explaining) = (true, None);
        } else if let Some((_, [word, binary, name])) = status_line.captures(line).map(|parts| parts.extract()) {
            let status = match word.split_whitespace().last().unwrap_or_default() {
                "PASS" | "LEAK" | "TMPASS" | "TIMEOUT-PASS" => CaseStatus::Passed,
                "SKIP" => CaseStatus::Skipped,
                "SLOW" | "START" | "TERMINATING" | "TRMNTG" | "SETUP" => continue,
                _ if ["SETUP", "RETRY", "DELAY", "FLAKY"].iter().any(|other| word.contains(other)) => continue,
                _ => CaseStatus::Failed,
            };
            let test = tests.entry((binary, name)).or_insert((CaseStatus::Failed, String::new()));
            // After the summary, failures are listed again, among them the failed tries of a test that passed.
            if !ended {
                *test = (status, if status == CaseStatus::Failed { format!("{}\n", word.trim()) } else { String::new() });
            }
            explaining = Some((binary, name)).filter(|_| status == CaseStatus::Failed);
        } else if let Some((_, detail)) = explaining.and_then(|test| tests.get_mut(&test))
            && !pattern!(r"^\s*($|running 1 test$|failures:$|test result: |test \S+ \.\.\. |std(out|err) ─|note: run with `RUST_B)|^error: test run failed").is_match(line)
        {
            push_line(detail, line.strip_prefix("    ").unwrap_or(line));
        }
    }
    let ran = tests.values().filter(|(status, _)| *status != CaseStatus::Skipped).count();
    if !ended || start[1].parse() != Ok(ran) {
        found.cut_short(format!("nextest reported {ran} of {} tests", &start[1]));
    }
    let main = cargo::main_binary(found);
    let selected = found.selected.clone();
    let is_asked = selected.as_ref().map(|selected| selection::asks_nextest(selected, found.tree));
    for ((binary, name), (status, detail)) in tests {
        if status == CaseStatus::Skipped
            && is_asked.as_ref().is_some_and(|it| !it(&id(&main, binary, name), name))
        {
            continue;
        }
        let reason = if status == CaseStatus::Skipped { "ignored or filtered out" } else { &detail };
        found.case(&id(&main, binary, name), status, reason, None)?;
    }
    Ok(true)
}

pub(crate) fn id(main: &str, binary: &str, name: &str) -> String {
    qualified(if binary == main { "" } else { binary }, name)
}
