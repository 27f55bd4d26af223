//! What one run of a test command showed, in the same terms for every runner.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    Passed,
    Failed,
    /// Marked as expected to fail, and it did.
    KnownFailure,
    Skipped,
    /// Started, and never reported a result.
    CutOff,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub status: CaseStatus,
    /// The failure or the reason for a skip, as the runner gave it. Empty for a pass.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// For one of several generated cases (parameters, subtests, an item's doctests), what they share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
}

/// How far the run got. Each text is a phrase for a person, such as "the test binary ended early".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The runner reached its own end, even if that was to say that nothing built or nothing was found.
    #[default]
    Complete,
    /// The runner started and did not finish, so tests may be missing from `cases`.
    CutShort(String),
    /// There is no output that Provost can read, or it is malformed or over a limit.
    Unreadable(String),
    /// The runner, its toolchain or a third-party package is absent. This says nothing about the code.
    Unavailable(String),
}

/// Line numbers, counted from 1, by the path of their file in the repository.
pub type Lines = BTreeMap<String, BTreeSet<u32>>;

/// Which of one file's watched lines ran. A watched line that is in neither set holds nothing to run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineHits {
    pub run: BTreeSet<u32>,
    pub not_run: BTreeSet<u32>,
    /// True if lines that only failing tests ran are counted in `not_run`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub omits_failures: bool,
    /// The lines among `not_run` that tests ran which did not pass.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub only_failing: BTreeSet<u32>,
}

/// The part of a suite to run: the tests in `files`, and those that `tests` names. A runner may run more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// Paths in the repository.
    pub files: BTreeSet<String>,
    /// Ids, as [`TestRun::cases`] has them.
    pub tests: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    /// The name of the runner whose report was read, such as `pytest`. Empty if none was recognised.
    pub runner: String,
    /// The command's exit code; `None` if it was stopped at its time limit.
    pub exit: Option<i32>,
    pub ending: Ending,
    /// Every test that was reported, by the runner's own id.
    pub cases: BTreeMap<String, Case>,
    /// Files, packages or targets that did not build or import, each with its error. These are not cases.
    pub load_errors: BTreeMap<String, String>,
    /// Modules that the load errors say could not be found, as the code names them.
    pub missing_modules: BTreeSet<String>,
    /// Programs that a shell could not find, in a run that went on and in which some test did not pass.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing_programs: BTreeSet<String>,
    /// An entry for each watched file whose lines this run could measure, whether or not it was loaded.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub coverage: BTreeMap<String, LineHits>,
    /// The tests that were asked for, if that was not the whole suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    /// The linters of a package's test script that failed, by name. The script went on, so `exit` does not show them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_linters: BTreeMap<String, CommandRun>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRun {
    /// `None` if it was stopped at its time limit.
    pub exit: Option<i32>,
    /// The end of what it printed.
    pub tail: String,
    /// Of a linter that fails, the lines that name a file or a place in one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub complaints: Vec<String>,
}

impl CommandRun {
    /// The shell's codes for a program that cannot be run or found.
    pub fn could_not_start(&self) -> bool {
        matches!(self.exit, Some(126 | 127))
    }
}

impl TestRun {
    pub fn count(&self, status: CaseStatus) -> usize {
        self.cases.values().filter(|case| case.status == status).count()
    }
}

impl Selection {
    pub fn of_tests(ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { files: BTreeSet::new(), tests: ids.into_iter().map(Into::into).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.tests.is_empty()
    }
}
