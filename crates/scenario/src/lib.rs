//! Checks of a running application, over HTTP and in a browser.
//!
//! The application and the browser run in the verifier's sandbox. What they answer is judged here, outside it,
//! so the code under test cannot forge a result.

mod app;
mod browser;
mod devtools;
mod exchange;
mod page;

pub use app::run_in_sandbox;
pub use exchange::{AppResponse, Sent, run_exchanges};
use provost_core::{Artifact, Case, CaseStatus, TestRun};

/// What a scenario showed.
pub struct Played {
    pub run: TestRun,
    /// For people: what was asked and answered, and what the application printed.
    pub log: String,
    /// The screenshots, each with the name of its visit.
    pub screenshots: Vec<(String, Artifact)>,
}

impl Played {
    pub fn new(runner: &str) -> Self {
        let run = TestRun { runner: runner.into(), exit: Some(0), ..TestRun::default() };
        Self { run, log: String::new(), screenshots: Vec::new() }
    }

    fn record(&mut self, name: &str, outcome: Result<(), String>) {
        let status = if outcome.is_ok() { CaseStatus::Passed } else { CaseStatus::Failed };
        let detail = outcome.err().unwrap_or_default();
        self.log +=
            &format!("{} {name}\n{detail}\n", if status == CaseStatus::Passed { "ok" } else { "FAILED" });
        self.run.cases.insert(name.into(), Case { status, detail, family: None });
    }
}
