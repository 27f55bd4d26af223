//! Loads recorded runs, and reads made-up ones.

use std::collections::BTreeMap;

use provost_core::{CaseStatus, Ending, TestRun};
use provost_ecosystems::{Captured, MemoryTree, prepare};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Recording {
    pub name: String,
    pub command: String,
    pub report: Option<String>,
    pub exit: Option<i32>,
    pub output: String,
    pub reports: Vec<String>,
    pub files: BTreeMap<String, String>,
    /// What the tests themselves logged: all three ran to their end, and the command exited with 0.
    #[serde(default)]
    pub is_pass: bool,
}

impl Recording {
    pub(crate) fn read(&self) -> TestRun {
        self.read_with(self.reports.iter().map(|report| report.clone().into_bytes()).collect())
    }

    fn read_with(&self, reports: Vec<Vec<u8>>) -> TestRun {
        let tree: MemoryTree = self.files.clone().into_iter().collect();
        let captured = Captured {
            exit: self.exit,
            output: self.output.clone().into(),
            output_truncated: false,
            reports,
        };
        prepare(&self.command, self.report.as_deref(), &tree, "/project", "/scratch", &Default::default())
            .read(&captured, &tree)
    }
}

fn load(lines: &str) -> Vec<Recording> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Three-test projects under each runner with no instrumentation, most of them not a pass.
pub(crate) fn corpus() -> Vec<Recording> {
    load(include_str!("fixtures/corpus.jsonl"))
}

/// Real runs of the script that `prepare` makes.
pub(crate) fn captures() -> Vec<Recording> {
    load(include_str!("fixtures/captures.jsonl"))
}

pub(crate) fn named(all: Vec<Recording>, name: &str) -> Recording {
    all.into_iter().find(|recording| recording.name == name).unwrap()
}

pub(crate) fn from_output(exit: i32, output: &str) -> TestRun {
    Recording { exit: Some(exit), output: output.into(), ..Recording::default() }.read()
}

pub(crate) fn from_report(report: &(impl AsRef<[u8]> + ?Sized)) -> TestRun {
    Recording { exit: Some(0), report: Some("report".into()), ..Recording::default() }
        .read_with(vec![report.as_ref().into()])
}

pub(crate) fn ids(run: &TestRun, status: CaseStatus) -> Vec<&str> {
    run.cases.iter().filter(|(_, case)| case.status == status).map(|(id, _)| id.as_str()).collect()
}

/// Nothing went wrong, and at least one test passed.
pub(crate) fn is_clean(run: &TestRun) -> bool {
    run.ending == Ending::Complete
        && run.exit == Some(0)
        && run.load_errors.is_empty()
        && run.count(CaseStatus::Failed) + run.count(CaseStatus::CutOff) == 0
        && run.count(CaseStatus::Passed) > 0
}

#[track_caller]
pub(crate) fn assert_ending(run: &TestRun, kind: &str, words: &str) {
    let ending = format!("{:?}", run.ending);
    assert!(ending.starts_with(kind) && ending.contains(words), "{ending}");
}
