//! People's messages to a worker. Each waits in the run's inbox until a step records it and passes it on.

use provost_core::{ErrorCode, JobKind, Problem, RunId, RunState, Status};
use provost_journal::Message;

use crate::{home::Home, run_folders::expect_store, secrets::known_secrets};

/// The largest message. Each is kept whole through every compaction.
const MAX_MESSAGE_BYTES: usize = 16 * 1024;
const MAX_WAITING: usize = 100;

/// Returns the run's status, which says whether the message waits for a resume.
pub fn steer(home: &Home, run: &RunId, text: &str) -> Result<Status, Problem> {
    let (text, status) = (checked_message(home, run, text)?, home.run_state(run)?.status);
    home.journal.inbox().post(run, &Message::Steer { text })?;
    Ok(status)
}

/// `text` as it would be queued for the run's worker, or why it cannot be.
pub fn checked_message(home: &Home, run: &RunId, text: &str) -> Result<String, Problem> {
    let state = home.run_state(run)?;
    let text = message_for(home, &state, text)?;
    let refuse = |message: String, hint| Err(Problem::new(ErrorCode::CannotSteer, message, hint));
    if !can_hear(&state) || home.journal.removals().collection(run)?.is_some() {
        return refuse(format!("run {run} has no worker that could read a message"), "start a new run");
    } else if waiting_messages(home, run)?.len() >= MAX_WAITING {
        return refuse(format!("{MAX_WAITING} messages are waiting already"), "resume the run");
    }
    expect_store(home, run)?;
    Ok(text)
}

/// A person's words as a worker may be given them.
pub fn message_for(home: &Home, state: &RunState, text: &str) -> Result<String, Problem> {
    let text = text.trim();
    if text.is_empty() || text.len() > MAX_MESSAGE_BYTES {
        let message = format!("a message must have from 1 to {MAX_MESSAGE_BYTES} bytes");
        return Err(Problem::new(ErrorCode::CannotSteer, message, ""));
    }
    Ok(known_secrets(home, &home.settings(state)?)?.scrub_text(text.into()))
}

/// The messages that wait for a run's worker, with their ids, oldest first.
pub fn waiting_messages(home: &Home, run: &RunId) -> Result<Vec<(i64, String)>, Problem> {
    let text = |(id, message)| if let Message::Steer { text } = message { Some((id, text)) } else { None };
    Ok(home.journal.inbox().waiting(run)?.into_iter().filter_map(text).collect())
}

/// A child's end is for good, since its parent has gone on from it.
pub fn can_hear(state: &RunState) -> bool {
    state.kind() == JobKind::Work
        && state.status != Status::Cancelled
        && !(state.status.is_final() && state.parent().is_some())
}
