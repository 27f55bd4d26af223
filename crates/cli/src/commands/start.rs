//! Where a new run's goal comes from, and what a person says to it later.

use std::{fs::File, io, path::Path};

use provost::{
    record::{ErrorCode, Problem, Status, decode_text, read_within},
    settings::Flags,
};
use serde_json::json;

use super::Shell;
use crate::{args::Goal, show::Tone};

const MAX_GOAL_BYTES: usize = 1 << 20;

impl Goal {
    pub(super) fn over(self, flags: Flags) -> Result<Flags, Problem> {
        let (task, words) = match self.goal {
            Some(goal) if names_task_file(&goal) => (Some(goal.into()), None),
            words => (None, words),
        };
        let goal = match (words, self.goal_file) {
            (Some(_), Some(_)) => {
                return Err(Problem::new(
                    ErrorCode::BadUsage,
                    "the goal is given twice",
                    "drop one of the two",
                ));
            }
            (Some(dash), None) if dash == "-" => Some(read_goal(Path::new("-"))?),
            (None, Some(file)) => Some(read_goal(&file)?),
            // Linux takes no argument that is near the limit.
            (words, None) => words,
        };
        Ok(Flags { task, goal: goal.map(|goal| goal.trim().into()), issue: self.issue, ..flags })
    }
}

fn read_goal(file: &Path) -> Result<String, Problem> {
    let is_stdin = file == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { file.display().to_string() };
    let bytes = match is_stdin {
        true => read_within(&name, Ok(io::stdin()), MAX_GOAL_BYTES),
        false => read_within(&name, File::open(file), MAX_GOAL_BYTES),
    };
    decode_text(&name, &bytes?)
}

pub(super) fn steer(shell: &Shell<'_>, run: &str, text: &str) -> Result<u8, Problem> {
    let run = shell.provost.runs().find(Some(run), shell.cwd)?;
    let status = shell.provost.get(&run).steer(text)?;
    let next = format!(
        "provost {} {run}",
        if status.in_progress() || status == Status::WaitingForApproval { "status" } else { "resume" }
    );
    let when = match status {
        Status::WaitingForApproval => {
            "only if it has more to do once the open request is decided. To send the work back now, deny that with a message"
        }
        _ if status.in_progress() => "before its next step",
        _ => "when the run is resumed",
    };
    shell.print(&json!({"run": run, "status": status, "next": [next]}), |screen, _| {
        screen.line(&[(Tone::Plain, &format!("The worker will be given it {when}."))]);
        screen.next(&next);
    });
    Ok(0)
}

/// A goal may end in a file's name, as "update Cargo.toml" does. One word that looks like a path is
/// never a goal, since taking a mistyped path for one would spend money.
fn names_task_file(argument: &str) -> bool {
    let is_toml = argument.to_lowercase().ends_with(".toml");
    let is_rooted = ["/", "~/", "./", "../"].iter().any(|start| argument.starts_with(start));
    match argument.contains(char::is_whitespace) {
        true => is_toml && (is_rooted || Path::new(argument).is_file()),
        false => {
            argument.contains('/')
                || Path::new(argument).extension().is_some_and(|extension| !extension.is_empty())
        }
    }
}
