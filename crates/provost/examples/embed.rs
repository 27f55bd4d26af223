// Runs a task file with one more tool and one more check: `cargo run --example embed TASK.toml NOTES.txt`.

#![allow(clippy::print_stdout)]

use std::{env, error::Error, fs::OpenOptions, io::Write};

use provost::{Check, Harness, Task, Tool, ToolError};
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    provost::init();
    let (task, notes) =
        env::args().nth(1).zip(env::args().nth(2)).ok_or("usage: embed TASK.toml NOTES.txt")?;

    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    let note = Tool::new("leave_note", "Leave a note for the team.", schema, move |call| {
        let opened = OpenOptions::new().append(true).create(true).open(&notes);
        let mut file = opened.map_err(|error| ToolError::Failed(error.to_string()))?;
        // Part of a write that fails may have reached the file.
        writeln!(file, "{} {}", call.operation, call.input["text"])
            .map_err(|error| ToolError::Unknown(error.to_string()))?;
        Ok("It is noted.".into())
    });
    let no_todo = Check::new("no changed file has a TODO", |patch| {
        let has_todo = |path: &&String| {
            patch.read(path).is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains("TODO"))
        };
        patch.paths().iter().find(has_todo).map_or(Ok(()), |path| Err(format!("{path} has a TODO")))
    });

    let harness = Harness::open()?.tool(note).check(no_todo);
    let mut report = harness.run(&Task::from_file(task))?;
    while let Some(request) = report.requests().first() {
        println!("Approve {:?}? [y/N]", request.action);
        if std::io::stdin().lines().next().transpose()?.as_deref() != Some("y") {
            break;
        }
        report = harness.approve(&request.id)?;
    }
    println!("{} {}: {}", report.run(), report.status(), report.reason());
    Ok(())
}
