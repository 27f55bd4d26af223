//! Reads the JSON report of Jest, which Vitest writes too.

use provost_core::CaseStatus;
use serde::Deserialize;

use crate::report::{
    findings::{Findings, Read, Refusal, Titled},
    json,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
    /// A field that only Jest writes.
    was_interrupted: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Assertion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Assertion {
    #[serde(default)]
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    location: Option<Location>,
    /// `test.failing`, which Jest counts as a pass when its body fails.
    failing: Option<bool>,
}

#[derive(Deserialize)]
struct Location {
    line: Option<u64>,
    column: Option<u64>,
}

pub(super) fn read_session(runner: &'static str, body: &str, found: &mut Findings) -> Read {
    found.runner(runner);
    if body.trim().is_empty() {
        found.cut_short(format!("{runner} ended before it wrote its report"));
        return Ok(());
    }
    read_as(Some(runner), body, found)
}

pub(crate) fn read(report: &str, found: &mut Findings) -> Read<bool> {
    let fits = report.starts_with('{') && report.contains("\"testResults\"");
    if fits {
        read_as(None, report, found)?;
    }
    Ok(fits)
}

fn read_as(runner: Option<&'static str>, report: &str, found: &mut Findings) -> Read {
    let report: Report = json::parse(report)?;
    let runner = runner.unwrap_or(if report.was_interrupted.is_some() { "jest" } else { "vitest" });
    found.runner(runner);
    if report.was_interrupted == Some(true) {
        found.cut_short("jest was interrupted");
    }
    for file in report.test_results {
        let path = found.relative(&file.name);
        let mut cases = Vec::new();
        for test in file.assertion_results {
            let (status, detail) = match test.status.as_str() {
                "passed" if test.failing == Some(true) => (CaseStatus::KnownFailure, String::new()),
                "passed" => (CaseStatus::Passed, String::new()),
                "failed" => {
                    (CaseStatus::Failed, own_frames(&test.failure_messages.unwrap_or_default().join("\n")))
                }
                "pending" if runner == "vitest" => (CaseStatus::CutOff, String::new()),
                "todo" => (CaseStatus::Skipped, "todo".to_owned()),
                "pending" | "skipped" | "disabled" => (CaseStatus::Skipped, String::new()),
                other => {
                    return Err(Refusal::malformed("JSON report", format!("a test has the status {other}")));
                }
            };
            if status == CaseStatus::CutOff {
                found.cut_short(format!("vitest did not finish {path}"));
            }
            let mut titles = test.ancestor_titles;
            titles.push(test.title);
            let site = test.location.and_then(|at| Some(format!("{}:{}", at.line?, at.column?)));
            found.spend(path.len())?;
            cases.push(Titled { file: path.clone(), titles, site, status, detail });
        }
        if file.status == "failed" && cases.iter().all(|case| case.status != CaseStatus::Failed) {
            let message = file.message.filter(|message| !message.is_empty());
            found.load_error(
                &path,
                &own_frames(message.as_deref().unwrap_or("the file failed outside its tests")),
            )?;
        }
        found.titled(&cases)?;
    }
    Ok(())
}

fn own_frames(message: &str) -> String {
    let foreign = pattern!(r"^\s+at .*(node_modules/|node:|<anonymous>\)$)");
    message.lines().filter(|line| !foreign.is_match(line)).collect::<Vec<_>>().join("\n")
}
