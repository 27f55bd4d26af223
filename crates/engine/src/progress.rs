//! What a front end is told while a run goes on. None of it is the record.

use provost_config::Uncommitted;
use provost_core::{GitId, Lapse, Problem, RunId, RunState, Trial, Verdict};
use provost_verify::Stage;

pub enum Progress<'a> {
    /// This process has begun or taken up the run.
    Began {
        run: &'a RunId,
        state: &'a RunState,
        uncommitted: &'a Uncommitted,
        resumed: bool,
    },
    /// Dependencies are about to be installed, or the sandbox's `setup` run or taken from the cache.
    SettingUp(&'a str),
    Checking {
        stage: Stage<'a>,
        again: bool,
    },
    Checked(&'a Trial),
    /// A piece of the model's text, as it arrives.
    Text(&'a str),
    /// The model's reply is complete, or its call has failed.
    Answered(Option<&'a Problem>),
    /// A tool is about to run. `window` is the size of the model's context, if known.
    Calling {
        tool: &'a str,
        subject: &'a str,
        state: &'a RunState,
        window: Option<u64>,
    },
    /// A call failed, or was not run. The text is what the model is told.
    CallFailed(&'a str),
    /// Something outside the sandbox is about to be sent, undone or looked for.
    Sending {
        verb: &'a str,
        sink: &'a str,
        destination: &'a str,
    },
    Sent {
        confirmed: bool,
        account: &'a str,
    },
    BaseMoved {
        branch: &'a str,
        from: &'a GitId,
        to: &'a GitId,
    },
    /// An approval, or a request for one, has lost its force.
    Lapsed {
        request: &'a str,
        lapses: &'a [Lapse],
    },
    /// Something that a person would want to know, and that stops nothing.
    Note(&'a str),
    /// The gist of a child's own progress.
    Child {
        run: &'a RunId,
        line: &'a str,
    },
    /// The worker is told why its patch was not accepted.
    Returned {
        verdict: &'a Verdict,
        state: &'a RunState,
    },
}

impl Progress<'_> {
    /// What a parent shows of it, if anything.
    pub(crate) fn gist(&self) -> Option<String> {
        Some(match self {
            Self::Calling { tool, subject, .. } => format!("{tool} {subject}"),
            Self::Sending { verb, sink, destination } => format!("{verb} {sink} {destination}"),
            Self::Answered(Some(problem)) => problem.message.clone(),
            Self::Note(note) => (*note).into(),
            Self::Child { run, line } => format!("{run} {line}"),
            _ => return None,
        })
    }
}
