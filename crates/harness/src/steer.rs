//! People's messages to a worker. Each waits in the run's inbox until a step records it and passes it on.

use provost_core::{Problem, RunId, Status, Task};
use provost_journal::Message;

use crate::home::Provost;

/// Each is kept whole through every compaction.
const MAX_MESSAGE_BYTES: usize = 16 * 1024;
const MAX_WAITING: usize = 100;

impl Provost {
    /// Returns the run's status, which says whether the message waits for a resume.
    pub fn steer(&self, run: &RunId, text: &str) -> Result<Status, Problem> {
        let (text, status) = (self.checked_message(run, text)?, self.task(run)?.status);
        self.journal.post(run, &Message::Steer { text })?;
        Ok(status)
    }

    /// `text` as it would be queued for the run's worker, or why it cannot be.
    pub(crate) fn checked_message(&self, run: &RunId, text: &str) -> Result<String, Problem> {
        let task = self.task(run)?;
        let text = self.message_for(&task, text)?;
        let refuse = |message: String, hint| Err(Problem::new("cannot_steer", message, hint));
        if !can_hear(&task) || self.journal.collection(run)?.is_some() {
            return refuse(format!("run {run} has no worker that could read a message"), "start a new run");
        } else if self.waiting_messages(run)?.len() >= MAX_WAITING {
            return refuse(format!("{MAX_WAITING} messages are waiting already"), "resume the run");
        }
        self.expect_store(run)?;
        Ok(text)
    }

    /// A person's words as a worker may be given them.
    pub(crate) fn message_for(&self, task: &Task, text: &str) -> Result<String, Problem> {
        let text = text.trim();
        if text.is_empty() || text.len() > MAX_MESSAGE_BYTES {
            let message = format!("a message must have from 1 to {MAX_MESSAGE_BYTES} bytes");
            return Err(Problem::new("cannot_steer", message, ""));
        }
        Ok(self.known_secrets(&self.settings(task)?)?.scrub_text(text.into()))
    }

    /// With their ids, oldest first.
    pub(crate) fn waiting_messages(&self, run: &RunId) -> Result<Vec<(i64, String)>, Problem> {
        let text =
            |(id, message)| if let Message::Steer { text } = message { Some((id, text)) } else { None };
        Ok(self.journal.inbox(run)?.into_iter().filter_map(text).collect())
    }
}

/// A child's end is for good, since its parent has gone on from it.
pub(crate) fn can_hear(task: &Task) -> bool {
    task.has_worker()
        && task.status != Status::Cancelled
        && !(task.status.is_final() && task.parent().is_some())
}
