//! Provost's rules: events, the task state machine, budget sums and the acceptance rule.
//!
//! Nothing here does I/O, reads a clock or draws a random number.

mod acceptance;
mod budget;
mod decide;
mod digest;
mod event;
mod gate;
mod ids;
#[cfg(test)]
mod machine_tests;
mod money;
mod notes;
mod operation;
mod repeats;
mod status;
mod task;
mod test_run;

pub use acceptance::{
    Accepted, Check, CheckKind, CheckResult, CheckVerdict, Code, CommandRun, Criteria, Evidence, Expect,
    Failure, Findings, Flagged, Grid, Judgement, Outcome, PathGlobs, Proof, Reason, Tally, Trees, Trial,
    Verdict, counted, judge, name_some,
};
pub use budget::{Limits, Usage};
pub use decide::{Input, Record, Step};
pub use digest::{Artifact, Digest};
pub use event::{
    Action, Candidate, Event, Fault, Job, ModelTerms, Note, Observation, Origin, Proposal, Reservation,
    Retry, Stop, Terms, Text,
};
pub use gate::Permit;
pub use ids::{GitId, OpId, RunId};
pub use money::{Money, Price, Tokens};
pub use operation::{OpState, Operation};
pub use status::{Problem, Status};
use task::Finishing;
pub use task::{OutOfOrder, Task};
pub use test_run::{Case, CaseStatus, Ending, TestRun};
