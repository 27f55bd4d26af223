//! Reads the text of `unittest -v`, for a Python that the reporter did not reach.

use std::collections::BTreeMap;

use provost_core::CaseStatus;

use crate::report::{
    findings::{Findings, Read},
    text::push_line,
};

const NOT_LOADED: &str = "unittest.loader._FailedTest.";

pub(super) fn read(output: &str, found: &mut Findings) -> Read<bool> {
    let begins = pattern!(r"^(\w+) \(([\w.]+)\)(?: \.\.\. ?(.*))?$");
    let heading = pattern!(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+)\)");
    let summary = pattern!(r"^Ran (\d+) tests? in [\d.]+s$");
    let has_summary = pattern!(r"(?m)^-{70}\nRan \d+ tests? in").is_match(output);
    if !has_summary && !pattern!(r"(?m)^\w+ \([\w.]+\) \.\.\. ").is_match(output) {
        return Ok(false);
    }
    found.runner("unittest");
    let mut tests: BTreeMap<String, (CaseStatus, String)> = BTreeMap::new();
    let (mut pending, mut explaining) = (None, None);
    let mut summarised = None;
    for line in output.lines() {
        let mut result = line.rsplit(" ... ").next();
        if let Some(parts) = heading.captures(line) {
            let name = id(&parts[1], &parts[2]);
            tests.entry(name.clone()).or_insert((CaseStatus::Failed, String::new())).0 = CaseStatus::Failed;
            (pending, explaining) = (None, Some(name));
            continue;
        } else if let Some(count) = summary.captures(line) {
            (summarised, explaining) = (count[1].parse::<usize>().ok(), None);
        } else if let Some((_, detail)) = explaining.as_ref().and_then(|name| tests.get_mut(name)) {
            if !line.starts_with("=====") && !line.starts_with("-----") {
                push_line(detail, line);
            }
            found.spend(explaining.as_ref().map_or(0, String::len))?;
        } else if let Some(parts) = begins.captures(line) {
            let name = id(&parts[1], &parts[2]);
            result = parts.get(3).map(|rest| rest.as_str());
            tests.entry(name.clone()).or_insert((CaseStatus::CutOff, String::new()));
            (pending, summarised) = (Some(name), None);
        }
        if let Some(outcome) = result.and_then(outcome)
            && let Some(test) = pending.take().and_then(|name| tests.get_mut(&name))
            && test.0 != CaseStatus::Failed
        {
            *test = outcome;
        }
    }
    let is_fixture = |name: &str| pattern!(r"\.(setUp|tearDown)(Class|Module)$").is_match(name);
    let named =
        tests.iter().filter(|(name, (status, _))| *status != CaseStatus::CutOff && !is_fixture(name)).count();
    match summarised {
        None => found.cut_short("unittest ended before its summary"),
        Some(ran) if ran > named => {
            found.cut_short(format!("unittest named {named} of {ran} tests; without -v it names no pass"))
        }
        Some(_) => {}
    }
    for (name, (status, detail)) in tests {
        if name.starts_with(NOT_LOADED) || is_fixture(&name) && status == CaseStatus::Failed {
            found.load_error(name.trim_start_matches(NOT_LOADED), &detail)?;
        } else {
            found.case(&name, status, &detail, None)?;
        }
    }
    Ok(true)
}

/// Python 3.11 added the method to the name in brackets.
fn id(method: &str, owner: &str) -> String {
    let full = owner.strip_suffix(method).is_some_and(|class| class.ends_with('.'));
    if full { owner.to_owned() } else { format!("{owner}.{method}") }
}

fn outcome(result: &str) -> Option<(CaseStatus, String)> {
    let (status, detail) = match result {
        "ok" => (CaseStatus::Passed, ""),
        "FAIL" | "ERROR" => (CaseStatus::Failed, ""),
        "unexpected success" => (CaseStatus::Failed, result),
        "expected failure" => (CaseStatus::KnownFailure, ""),
        _ => (CaseStatus::Skipped, result.strip_prefix("skipped ")?.trim_matches(['\'', '"'])),
    };
    Some((status, detail.to_owned()))
}
