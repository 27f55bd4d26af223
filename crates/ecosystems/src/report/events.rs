//! Reads the JSON lines that Provost's own reporters write inside a runner.

use std::collections::{BTreeSet, HashMap};

use provost_core::CaseStatus;
use serde::Deserialize;

use crate::report::{
    findings::{Findings, Read, Refusal, Titled, qualified, titled_id},
    json,
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Start,
    Case,
    /// A case that was already reported has failed after all.
    LateFailure,
    LoadError,
    /// The runner refused its options.
    Misused,
    /// A dependency or a toolchain is absent.
    Unavailable,
    Stopped,
    End,
}

#[derive(Deserialize)]
struct Event {
    event: Kind,
    file: Option<String>,
    #[serde(default)]
    name: Vec<String>,
    family: Option<Vec<String>>,
    /// Equal for cases that one piece of source generated.
    site: Option<String>,
    status: Option<CaseStatus>,
    #[serde(default)]
    detail: String,
}

pub(crate) fn read(runner: &'static str, body: &str, found: &mut Findings) -> Read {
    found.runner(runner);
    let python = matches!(runner, "pytest" | "unittest");
    let id = |dir: &str, file: &str, name: &[String]| match runner {
        "unittest" => qualified(dir, &name.concat()),
        "pytest" if !file.is_empty() && name.iter().any(|part| !part.is_empty()) => {
            format!("{file}::{}", name.concat())
        }
        _ => titled_id(file, name),
    };
    let mut started = BTreeSet::new();
    let mut titled = Vec::new();
    let mut latest = HashMap::new();
    let mut ended = false;
    // A line with no newline is one that the process did not live to finish.
    for line in body.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let event: Event = json::parse(line)?;
        let file = event.file.as_deref().map(|file| found.relative(file)).unwrap_or_default();
        let own = id(&found.dir, &file, &event.name);
        found.spend(own.len())?;
        match event.event {
            Kind::Start => _ = started.insert(own),
            Kind::Case => {
                let status =
                    event.status.ok_or_else(|| Refusal::malformed("report", "a case has no status"))?;
                started.remove(&own);
                if python {
                    let family = event.family.map(|family| id(&found.dir, &file, &family));
                    found.case(&own, status, &event.detail, family.as_deref())?;
                } else {
                    latest.insert(own, titled.len());
                    titled.push(Titled {
                        file,
                        titles: event.name,
                        site: event.site,
                        status,
                        detail: event.detail,
                    });
                }
            }
            Kind::LateFailure => match latest.get(&own).map(|&at| &mut titled[at]) {
                Some(case) if case.status == CaseStatus::Failed => {}
                Some(case) => (case.status, case.detail) = (CaseStatus::Failed, event.detail),
                None => found.load_error(&own, &event.detail)?,
            },
            Kind::LoadError => found.load_error(&own, &event.detail)?,
            // Options that pytest does not know belong to a plugin that is not installed.
            Kind::Misused
                if pattern!("unrecognized arguments|Missing required plugins").is_match(&event.detail) =>
            {
                found.unavailable(&format!(
                    "{runner} may lack a plugin: {}",
                    event.detail.lines().find(|line| !line.starts_with("usage:")).unwrap_or_default()
                ));
            }
            Kind::Misused => found.load_error(runner, &event.detail)?,
            Kind::Unavailable => found.unavailable(&event.detail),
            Kind::Stopped => found.cut_short(event.detail),
            Kind::End => ended = true,
        }
    }
    found.titled(&titled)?;
    if !ended {
        let during = started.first().map(|id| format!(" during {id}")).unwrap_or_default();
        found.cut_short(format!("the {runner} process ended early{during}"));
    }
    started.iter().try_for_each(|id| found.case(id, CaseStatus::CutOff, "", None))
}
