//! Reads what CTest prints, and what CMake prints when it fails.

use provost_core::CaseStatus;

use crate::report::{
    findings::{Findings, Read, qualified},
    text::line_at,
};

pub(super) const RUNNER: &str = "ctest";

pub(super) fn read(output: &str, found: &mut Findings) -> Read<bool> {
    let Some(start) = pattern!(r"(?m)^Test project /").find(output) else { return Ok(false) };
    let output = &output[start.start()..];
    found.runner(RUNNER);
    let result = pattern!(concat!(
        r"(?m)^ *(?:(\d+)/(\d+))? +Test +#\d+: (.+?) \.*(?:   |\*\*\*)",
        r"((?:Passed|Failed|Skipped|Timeout|Not Run|Exception).*?) +[\d.]+ sec$"
    ));
    let between = pattern!(r"(?m)^ +Start +\d+: |^\d+% tests passed");
    let mut is_whole = output.contains("No tests were found");
    let mut results = result.captures_iter(output).peekable();
    while let Some(line) = results.next() {
        let next = results.peek().and_then(|next| next.get(0)).map_or(output.len(), |next| next.start());
        let printed = &output[line.get(0).map_or(next, |whole| whole.end())..next];
        let printed = between.split(printed).next().unwrap_or_default().trim();
        let (id, outcome) = (qualified(&found.dir, &line[3]), &line[4]);
        if let (Some(done), Some(total)) = (line.get(1), line.get(2)) {
            is_whole = done.as_str() == total.as_str();
        }
        match outcome {
            "Passed" => found.case(&id, CaseStatus::Passed, "", family(&id))?,
            "Skipped" | "Not Run (Disabled)" => found.case(&id, CaseStatus::Skipped, outcome, family(&id))?,
            "Not Run" => {
                found.load_error(&id, "its program was not built, or something that it needs failed")?
            }
            _ => found.case(&id, CaseStatus::Failed, &format!("{outcome}\n{printed}"), family(&id))?,
        }
    }
    if !is_whole {
        found.cut_short("CTest did not reach its last test");
    }
    Ok(true)
}

/// GoogleTest puts a test's parameter after a slash.
fn family(id: &str) -> Option<&str> {
    pattern!(r"^(.*\w\.\w+)/.").captures(id).and_then(|found| found.get(1)).map(|name| name.as_str())
}

pub(super) fn read_failed_build(output: &str, found: &mut Findings) -> Read<bool> {
    let absent = pattern!(concat!(
        r"(?m)^  (Could NOT find |Could not find a package configuration|No CMAKE_\w+_COMPILER could be found",
        r"|CMake \S+ or higher is required|Failed to clone repository|Each download failed)",
        r"|^CMake Error: CMake was unable to find a build program",
    ));
    if let Some(said) = absent.find(output) {
        found.unavailable(line_at(output, said.start()).trim());
    }
    let first_error = pattern!(r"(?m)^.*(error:|CMake Error|undefined reference)").find(output);
    found.load_error(
        &qualified(&found.dir, "cmake"),
        &output[first_error.map_or(0, |error| error.start())..],
    )?;
    Ok(true)
}
