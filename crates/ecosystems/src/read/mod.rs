//! Chooses the reader for each report, or for the bare output, and settles how the run ended.

mod coverage;
mod junit;
mod linters;

use provost_core::{Ending, TestRun};
use serde::Deserialize;

use crate::{
    Invocation, Tree,
    all::ECOSYSTEMS,
    ecosystem::Reader,
    javascript::jest,
    report::{
        diagnose,
        findings::{Findings, Read, Refusal},
        json, tap, text,
    },
};

/// The most output that is read, and the most that all reports together may hold.
pub const MAX_REPORT_BYTES: usize = 128 << 20;

/// What running an [`Invocation`] left behind.
#[derive(Clone, Debug, Default)]
pub struct Captured {
    /// `None` if the command was stopped at its time limit.
    pub exit: Option<i32>,
    pub output: Vec<u8>,
    pub output_truncated: bool,
    pub reports: Vec<Vec<u8>>,
}

/// The first line of a report that Provost's own reporters and shims write.
#[derive(Deserialize)]
struct Header {
    #[serde(rename = "provost")]
    runner: String,
    dir: String,
}

impl Invocation {
    pub fn read(&self, captured: &Captured, tree: &dyn Tree) -> TestRun {
        let mut found = Findings::new(&self.root, &self.scratch, tree);
        found.selected = self.focus.selected(&self.root);
        let (records, reports): (Vec<&[u8]>, Vec<&[u8]>) =
            captured.reports.iter().map(Vec::as_slice).partition(|report| coverage::is_records(report));
        let (of_linters, reports): (Vec<&[u8]>, Vec<&[u8]>) =
            reports.into_iter().partition(|report| linters::is_record(report));
        let output = text::plain(&captured.output[..captured.output.len().min(MAX_REPORT_BYTES)]);
        let ending = match self.gather(captured, &reports, &output, &mut found) {
            Ok(()) => self.ending(captured, &output, &mut found),
            Err(Refusal(reason)) => {
                found.forget_cases();
                Ending::Unreadable(reason)
            }
        };
        let coverage = coverage::read(&records, &self.focus, &ending, &mut found);
        let failed_linters = linters::read(&of_linters, &found);
        let missing_programs = diagnose::missing_programs(&output);
        TestRun { coverage, failed_linters, missing_programs, ..found.into_run(captured.exit, ending) }
    }

    fn gather(&self, captured: &Captured, reports: &[&[u8]], output: &str, found: &mut Findings) -> Read {
        if captured.reports.iter().map(Vec::len).sum::<usize>() > MAX_REPORT_BYTES {
            return Err(Refusal(format!("the reports are over the limit of {} MiB", MAX_REPORT_BYTES >> 20)));
        }
        let (sessions, others): (Vec<&[u8]>, Vec<&[u8]>) =
            reports.iter().partition(|report| report.starts_with(b"{\"provost\":"));
        for session in &sessions {
            read_session(&text::plain(session), found)?;
        }
        if self.operator_report.is_some() && !others.is_empty() {
            // Both describe the same tests. Ours still knows whether the runner reached its end.
            found.forget_cases();
        }
        found.enter(&self.root);
        for report in &others {
            if !read_report(&text::report(report), output, found)? {
                return Err(Refusal("a report is not JUnit XML, TAP, or the JSON of Jest or Go".to_owned()));
            }
        }
        let only_source = reports.is_empty();
        let counted = if only_source {
            read_output(output, found)?
        } else {
            self.expects_tap && self.operator_report.is_none() && tap::read(output, found)?
        };
        if counted && (captured.output_truncated || captured.output.len() > MAX_REPORT_BYTES) {
            return Err(Refusal(format!("the output is over the limit of {} MiB", MAX_REPORT_BYTES >> 20)));
        }
        if counted && self.drops_output {
            found.cut_short("the only record of the tests is output that passed through a filter");
        }
        Ok(())
    }

    fn ending(&self, captured: &Captured, output: &str, found: &mut Findings) -> Ending {
        let Some(exit) = captured.exit else {
            return Ending::CutShort("the command was stopped at its time limit".to_owned());
        };
        if let Some(reason) = found.unavailable.take() {
            return Ending::Unavailable(reason);
        }
        let silent = !found.has_results();
        if silent && exit != 0 && diagnose::found_no_tests(output) {
            return Ending::Complete;
        }
        // A runner that began was there, whatever exit code its tests then chose.
        if let Some(reason) = found.cut.take() {
            let said = if silent { text::last_words(output) } else { String::new() };
            return Ending::CutShort(found.tidy(&format!("{reason}{said}")));
        }
        if let Some(reason) = diagnose::absent_program(exit, output, silent) {
            return Ending::Unavailable(found.tidy(&reason));
        }
        if found.has_runner() {
            return Ending::Complete;
        }
        if let Some(reason) = diagnose::started_runner(output) {
            return Ending::CutShort(reason.to_owned());
        }
        if exit != 0 && diagnose::crash(output, found) {
            return Ending::Complete;
        }
        let reason = match &self.operator_report {
            Some(report) => format!("the command wrote no report at {report}"),
            None => {
                "the command ran no test runner that Provost knows, and `report` names no file".to_owned()
            }
        };
        Ending::Unreadable(found.tidy(&format!("{reason}{}", text::last_words(output))))
    }
}

fn read_session(report: &str, found: &mut Findings) -> Read {
    let (header, body) = report.split_once('\n').unwrap_or((report, ""));
    let header: Header = json::parse(header)?;
    found.enter(&header.dir);
    let (runner, read) = match ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.reader(&header.runner)) {
        Some(Reader::Reporter(runner, read)) => return read(runner, body, found),
        Some(Reader::Output(runner, read)) => (runner, read),
        None => return Err(Refusal("a report names a runner that Provost does not know".to_owned())),
    };
    found.runner(runner);
    let end = body
        .rsplit_once("\nprovost: exit ")
        .and_then(|(body, exit)| Some((body, exit.lines().next()?.parse::<i32>().ok()?)));
    let (body, exit) = end.map_or((body, None), |(body, exit)| (body, Some(exit)));
    let recognised = read(body, found)?;
    match exit {
        // The shell adds 128 to the number of a signal.
        None | Some(129..=192) => found.cut_short(format!("{runner} was stopped before its end")),
        Some(0) => {}
        Some(_) if recognised => {}
        Some(_) => match diagnose::absent_toolchain(body) {
            Some(reason) => found.unavailable(reason),
            None => found.load_error(runner, body)?,
        },
    }
    Ok(())
}

/// Reads a file in a runner's own format. False if it is in none that is known.
fn read_report(report: &str, output: &str, found: &mut Findings) -> Read<bool> {
    if report.trim_start().starts_with('<') {
        junit::read(report.trim_start(), output, found)?;
        return Ok(true);
    }
    Ok(jest::read(report.trim_start(), found)? || read_output(report, found)?)
}

/// Reads what an uninstrumented runner printed. False if nothing in it is recognised.
fn read_output(output: &str, found: &mut Findings) -> Read<bool> {
    // One runner may quote another, so the first that fits wins. TAP is quoted most often, and Python's runners next.
    for ecosystem in ECOSYSTEMS.iter().rev() {
        if ecosystem.read_output(output, found)? {
            return Ok(true);
        }
    }
    tap::read(output, found)
}
