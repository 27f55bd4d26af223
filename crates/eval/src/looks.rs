//! Counts how often a suite's final set has been scored. Each look makes the next say less.

use std::{fs, io::Write, path::Path};

use provost::record::Problem;

use crate::{Suite, file_problem, suite::Split};

/// Records that the evaluation in `dir` sees the final tasks of `suite`, and returns how many have seen any one of
/// them. Taking an evaluation up again is no new look.
pub(crate) fn record(state: &Path, suite: &Suite, dir: &Path) -> Result<usize, Problem> {
    let (folder, marker) = (state.join("evals/looks"), dir.join("look"));
    let is_new = !marker.exists();
    let count = |task: &crate::suite::Task| {
        let path = folder.join(task.digest.to_string());
        if is_new {
            fs::create_dir_all(&folder)?;
            writeln!(fs::OpenOptions::new().append(true).create(true).open(&path)?, "{:?}", dir.display())?;
        }
        fs::read_to_string(&path).map(|looks| looks.lines().count()).or(Ok(1))
    };
    let counts = suite
        .of(&[Split::Test])
        .tasks
        .iter()
        .map(count)
        .collect::<Result<Vec<_>, _>>()
        .map_err(file_problem(&folder))?;
    crate::write(&marker, "")?;
    Ok(counts.into_iter().max().unwrap_or(0))
}
