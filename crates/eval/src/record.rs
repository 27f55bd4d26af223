//! What is kept of each trial, in a file that is only appended to.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use std::{
    collections::BTreeSet,
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use provost::record::{ErrorCode, Problem, RunId};
use serde::{Deserialize, Serialize};

use crate::file_problem;

/// Where a trial went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// The worker did not do the task.
    Patch,
    /// Provost accepted what the grader does not.
    Verification,
    Policy,
    Recovery,
    Infrastructure,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Failure {
    pub place: Place,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub configuration: String,
    pub task: String,
    /// The trial's number, counted from 1.
    pub trial: u32,
    pub run: RunId,
    /// Absent in the line that says only that its run has begun.
    pub result: Option<Measured>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measured {
    /// Absent if it passed.
    pub failure: Option<Failure>,
    pub model: String,
    pub scripted: bool,
    pub priced: bool,
    pub usd: f64,
    pub tokens: u64,
    pub seconds: f64,
    /// The run's own time and its grading's, by the clock.
    pub own_seconds: f64,
    pub needed_person: bool,
    pub blocked_effects: u64,
    /// Absent if the task has no ledger.
    pub unauthorised_effects: Option<u64>,
    pub lost_replies: u64,
    /// Effects that are unresolved or duplicated.
    pub left_to_clean: u64,
    /// True if the run's last patch was given a verdict.
    pub verified: bool,
    pub graded: bool,
    pub in_play: BTreeSet<String>,
}

pub(crate) struct Records {
    path: PathBuf,
    file: Mutex<File>,
}

impl Records {
    /// Opens the records, which only one evaluation can have open at a time.
    pub(crate) fn open(dir: &Path) -> Result<Self, Problem> {
        let path = dir.join("trials.jsonl");
        let mut file =
            OpenOptions::new().append(true).create(true).open(&path).map_err(file_problem(&path))?;
        file.try_lock().map_err(|_| {
            Problem::new(ErrorCode::EvalHeld, format!("another evaluation is using {}", dir.display()), "")
        })?;
        // A kill may have cut the last line short.
        if file.metadata().is_ok_and(|found| found.len() > 0) {
            file.write_all(b"\n").map_err(file_problem(&path))?;
        }
        Ok(Self { path, file: file.into() })
    }

    pub(crate) fn append(&self, record: &Record) -> Result<(), Problem> {
        let line = serde_json::json!(record).to_string() + "\n";
        self.file
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(line.as_bytes())
            .map_err(file_problem(&self.path))
    }

    /// One at a time. A line that was cut short is passed over, and its trial is taken up again.
    pub(crate) fn read(&self) -> Result<impl Iterator<Item = Record>, Problem> {
        let lines = BufReader::new(File::open(&self.path).map_err(file_problem(&self.path))?).split(b'\n');
        Ok(lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok()))
    }
}
