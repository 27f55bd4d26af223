//! Gathers what a round is about: comments, failed checks and a conflict. Only people with write access steer a run.

use std::collections::{BTreeSet, HashMap};

use provost_core::{Artifact, Cause, ErrorCode, Problem, Round, Secrets, Text};
use provost_home::stored::{Feedback, FeedbackKind};
use provost_sinks::{Account, Comment, Connection, Conversation, OpenPull};
use provost_views::context::round_message;

use super::Remotes;

/// The most that one round takes. The rest wait for the next.
const MAX_COMMENTS: usize = 40;
const MAX_CHECKS: usize = 5;
const MAX_TEXT_BYTES: usize = 6000;

/// Reads the feedback that has none of the keys in `handled`.
pub(crate) struct Gatherer<'a> {
    pub(crate) api: &'a Connection<'a>,
    pub(crate) handled: BTreeSet<String>,
    pub(crate) secrets: &'a Secrets,
}

impl Gatherer<'_> {
    /// The new comments of people with write access, each after those before it in its thread.
    pub(crate) fn steering_comments(&self, under: Conversation) -> Result<Vec<Feedback>, Problem> {
        let (all, mut known, mut steering) = (self.api.comments(under)?, HashMap::new(), Vec::new());
        for (place, comment) in
            all.iter().enumerate().filter(|(_, it)| is_open(it) && !self.handled.contains(&it.key))
        {
            if steering.len() < MAX_COMMENTS && self.may_steer(&comment.author, &mut known)? {
                steering.push(place);
            }
        }
        let leads_to_one = |place: usize, comment: &Comment| {
            comment.thread.is_some()
                && steering.iter().any(|later| *later > place && all[*later].thread == comment.thread)
        };
        let mut quotable = MAX_COMMENTS;
        let chosen = all.iter().enumerate().filter_map(|(place, comment)| match steering.contains(&place) {
            true => Some(self.of_comment(comment, FeedbackKind::Comment)),
            false if leads_to_one(place, comment) && !comment.is_provosts() => {
                quotable = quotable.checked_sub(1)?;
                Some(self.of_comment(comment, FeedbackKind::Quoted))
            }
            false => None,
        });
        Ok(chosen.collect())
    }

    /// The latest comments that are neither resolved nor answered by Provost. Those whose author is not known to have
    /// write access are only quoted.
    pub(crate) fn open_comments(&self, pull: u64) -> Result<Vec<Feedback>, Problem> {
        let (all, mut known, mut open) =
            (self.api.comments(Conversation::Pull(pull))?, HashMap::new(), Vec::new());
        let mut may_steer = |author| match self.may_steer(author, &mut known) {
            Err(problem)
                if matches!(problem.code, ErrorCode::CredentialRefused | ErrorCode::MissingRight) =>
            {
                Ok(false)
            }
            answer => answer,
        };
        let mut answered = BTreeSet::new();
        for reply in all.iter().filter(|comment| comment.is_provosts()) {
            if may_steer(&reply.author)? {
                answered.extend(reply.answers());
            }
        }
        for comment in
            all.iter().filter(|comment| is_open(comment) && !answered.contains(comment.key.as_str()))
        {
            let kind = if may_steer(&comment.author)? { FeedbackKind::Comment } else { FeedbackKind::Quoted };
            open.push(self.of_comment(comment, kind));
        }
        // What may steer is never crowded out by what may not.
        let mut excess = open.len().saturating_sub(MAX_COMMENTS);
        open.retain(|item| {
            item.kind == FeedbackKind::Comment
                || excess.checked_sub(1).inspect(|left| excess = *left).is_none()
        });
        Ok(open.split_off(excess))
    }

    /// A check is handled once for each commit that it fails on.
    pub(crate) fn failed_checks(&self, pull: u64, head: &str) -> Result<Vec<Feedback>, Problem> {
        let mut found: Vec<Feedback> = Vec::new();
        for check in self.api.failed_checks(pull, head)? {
            let key = format!("check:{head}:{:.16}", provost_core::Digest::of(&check.name));
            if found.len() < MAX_CHECKS
                && !self.handled.contains(&key)
                && found.iter().all(|other| other.key != key)
            {
                let log = self.secrets.scrub_text(self.api.log_of(&check)?.unwrap_or_default());
                let text = format!("{}\n{}", self.bounded(check.summary.trim()), telling_part(&log));
                let (author, url) = (Some(format!("{:.200}", check.name)), check.url);
                found.push(Feedback { author, url, ..plain(key, FeedbackKind::Check, text.trim().into()) });
            }
        }
        Ok(found)
    }

    /// A conflict is handled once for each head of the pull request.
    pub(crate) fn conflict(&self, pull: &OpenPull, remotes: &Remotes) -> Result<Option<Feedback>, Problem> {
        let key = format!("conflict:{}", pull.head);
        let is_new = !self.handled.contains(&key)
            && remotes.own.conflicts(&pull.branch, &remotes.project, &pull.target)?;
        Ok(is_new.then(|| plain(key, FeedbackKind::Conflict, format!("It conflicts with {}.", pull.target))))
    }

    /// The token's own account is the operator's.
    fn may_steer(&self, author: &Account, known: &mut HashMap<Account, bool>) -> Result<bool, Problem> {
        if !known.contains_key(author) {
            known.insert(author.clone(), self.api.is_own(author)? || self.api.can_write(author)?);
        }
        Ok(known[author])
    }

    fn of_comment(&self, comment: &Comment, kind: FeedbackKind) -> Feedback {
        let Comment { key, author, body, url, path, line, thread, .. } = comment.clone();
        Feedback { key, kind, author: Some(author.name), path, line, text: self.bounded(&body), url, thread }
    }

    fn bounded(&self, text: &str) -> String {
        let text = self.secrets.scrub_text(text.into());
        let end = text.floor_char_boundary(MAX_TEXT_BYTES);
        if end < text.len() { format!("{}\n[the rest is left out]", &text[..end]) } else { text }
    }
}

fn is_open(comment: &Comment) -> bool {
    !comment.is_settled && !comment.is_provosts()
}

fn plain(key: String, kind: FeedbackKind, text: String) -> Feedback {
    Feedback { key, kind, author: None, path: None, line: None, text, url: None, thread: None }
}

/// The end of a job's log, without its colours, its times, and the cleaning up that follows the error.
fn telling_part(log: &str) -> String {
    let end = log
        .rfind("##[error]")
        .map_or(log.len(), |at| log[at..].find('\n').map_or(log.len(), |more| at + more));
    let tail = &log[log.ceil_char_boundary(end.saturating_sub(4 * MAX_TEXT_BYTES))..end];
    let mut text = String::new();
    for line in tail.lines() {
        let is_time = |word: &str| word.ends_with('Z') && word.get(10..11) == Some("T");
        let mut parts = line
            .split_once(' ')
            .filter(|(word, _)| is_time(word))
            .map_or(line, |(_, rest)| rest)
            .split("\u{1b}[");
        text += parts.next().unwrap_or_default();
        parts.for_each(|part| {
            text += part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
        });
        text.push('\n');
    }
    text.split_off(text.ceil_char_boundary(text.len().saturating_sub(MAX_TEXT_BYTES)))
}

/// The round about `feedback`, with the content that it names.
pub(crate) fn round_about(feedback: &[Feedback]) -> (Round, Vec<Artifact>) {
    let has = |kind| feedback.iter().any(|item| item.kind == kind);
    let cause = match () {
        () if has(FeedbackKind::Comment) || has(FeedbackKind::Quoted) => Cause::Review,
        () if has(FeedbackKind::Check) => Cause::Checks,
        () if has(FeedbackKind::Conflict) => Cause::Conflict,
        () => return (Round { cause: Cause::Goal, ..Round::MESSAGE }, Vec::new()),
    };
    let (list, text) = (Artifact::json(&feedback), Artifact::new(round_message(feedback)));
    let keys = feedback
        .iter()
        .filter(|item| item.kind != FeedbackKind::Quoted)
        .map(|item| item.key.clone())
        .collect();
    (Round { cause, keys, feedback: Some(list.digest()), text: Some(Text::from(&text)) }, vec![list, text])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_log_is_quoted_up_to_its_error_without_times_or_colours() {
        let log = "2026-01-01T00:00:00.1Z \u{1b}[31mFAILED\u{1b}[0m test_add\n2026-01-01T00:00:01.1Z ##[error]exit 1\nCleaning up\n";
        assert_eq!(super::telling_part(log), "FAILED test_add\n##[error]exit 1\n");
    }
}
