//! What comes back: a report, or an error.

use std::fmt;

use provost_core::{Problem, Status};
use serde_json::{Value, json};

/// Where a run stands.
#[derive(Clone, Debug)]
pub struct Report {
    status: Status,
    requests: Vec<Request>,
    json: Value,
}

/// Something that waits for a person's approval.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// It names one state, and is void once that has changed.
    pub id: String,
    /// What would be done, in words. It may quote the model.
    pub action: String,
}

impl Report {
    pub(super) fn of(report: crate::report::Report) -> Self {
        let json = json!(report);
        let requests =
            report.approvals.into_iter().map(|open| Request { id: open.request, action: open.action });
        Self { status: report.status, requests: requests.collect(), json }
    }

    /// The run's id.
    pub fn run(&self) -> &str {
        self.json["run"].as_str().unwrap_or_default()
    }

    /// A status as the command names it, such as `completed` or `waiting_for_approval`. More may be added.
    pub fn status(&self) -> &str {
        self.status.name()
    }

    /// Its patch was accepted on evidence, and published if the task asked for that.
    pub fn is_completed(&self) -> bool {
        self.status == Status::Completed
    }

    /// Why it stopped, in words.
    pub fn reason(&self) -> &str {
        self.json["reason"].as_str().unwrap_or_default()
    }

    /// The open requests.
    pub fn requests(&self) -> &[Request] {
        &self.requests
    }

    /// All of it, as `provost status --json` prints it.
    pub fn json(&self) -> &Value {
        &self.json
    }
}

/// Bad input, or a home that cannot be used.
#[derive(Clone, Debug)]
pub struct Error(pub(super) Problem);

impl Error {
    /// A name for this kind of error, as in the command's JSON.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// What to do about it. It may be empty.
    pub fn hint(&self) -> &str {
        &self.0.hint
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
