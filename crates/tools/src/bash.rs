//! The `bash` tool.

use std::time::Duration;

use provost_sandbox::{Command, Error, Exceeded, Finished, MAX_ARGUMENT_BYTES, Sandbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Observed;

const DEFAULT_TIMEOUT_SECONDS: u64 = 120;
const MAX_TIMEOUT_SECONDS: u64 = 3600;
/// Beyond this, even the artifact has only the head and the tail.
const MAX_OUTPUT_BYTES: usize = 8 << 20;

/// Run a command in a new bash, at the root of the repository, with no terminal, and network only where
/// the operator allows. Files last between calls; the working folder and variables do not. A process
/// started with `&` runs on; send its output to a file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bash {
    pub(crate) command: String,
    /// Default 120. After this the command and all that it started are killed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_TIMEOUT_SECONDS))]
    timeout_seconds: Option<u64>,
}

impl Bash {
    pub(crate) fn checked(self) -> Result<Self, String> {
        if self.command.trim().is_empty() {
            Err("`command` is empty".into())
        } else if self.command.contains('\0') {
            Err("`command` holds a NUL character".into())
        } else if self.command.len() > MAX_ARGUMENT_BYTES {
            Err(format!("`command` is over {MAX_ARGUMENT_BYTES} bytes; write it to a file and run that"))
        } else if self.timeout_seconds.is_some_and(|seconds| !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds)) {
            Err(format!("`timeout_seconds` must be from 1 to {MAX_TIMEOUT_SECONDS}"))
        } else {
            Ok(self)
        }
    }

    pub(crate) fn run(&self, sandbox: &mut Sandbox) -> Result<Observed, Error> {
        let seconds = self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let finished =
            sandbox.run(Command::shell(&self.command, Duration::from_secs(seconds), MAX_OUTPUT_BYTES))?;
        let printed = provost_ecosystems::without_escapes(&finished.output.text()).replace('\0', "\u{fffd}");
        let mut observed = Observed::confirmed(printed);
        let (error, ending) = ending(&finished, seconds);
        if !observed.text.is_empty() && !observed.text.ends_with('\n') {
            observed.text.push('\n');
        }
        if let Some(cap) = finished.background {
            observed.text.push_str(&format!("[what ran in the background was killed: {cap}]\n"));
        }
        observed.text.push_str(&ending);
        Ok(Observed { error, ..observed })
    }
}

/// The code of the error, if any, and the last line of the result.
fn ending(finished: &Finished, seconds: u64) -> (Option<&'static str>, String) {
    const KILLED: &str = "the command and all that it started were killed";
    if let Some(cap) = finished.exceeded {
        let (code, advice) = match cap {
            Exceeded::Memory(_) => ("memory_exceeded", "Do less at once"),
            Exceeded::Processes(_) => ("processes_exceeded", "Start fewer at once"),
            Exceeded::Disk(_) | Exceeded::Temporary(_) => ("disk_exceeded", "Delete what you do not need"),
            Exceeded::Output(_) => ("output_exceeded", "Print less"),
            Exceeded::Cpu(_) => ("compute_exceeded", "The run has no more"),
        };
        return (Some(code), format!("[{cap}; {KILLED}. {advice}]"));
    }
    match finished.exit {
        Some(0) => (None, "[exit code 0]".into()),
        Some(code) => (Some("exit_code"), format!("[exit code {code}]")),
        None if finished.out_of_allowance => {
            (Some("timed_out"), format!("[the time that the run had left under [limits] ran out; {KILLED}]"))
        }
        None => (
            Some("timed_out"),
            format!(
                "[timed out after {seconds} s; {KILLED}. Raise `timeout_seconds`, or put a server in the \
                 background with `&`]"
            ),
        ),
    }
}
