//! Appends lines to a chain, and reads them back with their links and signature checked.

use provost_core::{Digest, OpId};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Error, Keys, PublicKey,
    database::Db,
    line::{Actor, Unsigned},
    lines::Lines,
    system::now_ms,
};

/// The version of `params`.
const PARAMS_VERSION: u32 = 1;
/// How many lines are read from the database at once.
const PAGE_LINES: u64 = 1024;

/// Where a chain ends.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    pub(crate) count: u64,
    pub(crate) hash: Option<Digest>,
}

impl Head {
    /// The head of a chain, given its last line and that line's place.
    pub(crate) fn after(last: Option<(i64, Vec<u8>)>) -> Self {
        last.map(|(seq, line)| Self { count: seq as u64 + 1, hash: Some(Digest::of(line)) })
            .unwrap_or_default()
    }
}

pub(crate) struct Draft<'a, E> {
    pub(crate) name: &'a str,
    pub(crate) success: bool,
    pub(crate) agent: &'a str,
    pub(crate) event: &'a E,
    /// The run that the event belongs to or is about.
    pub(crate) run: Option<&'a str>,
    pub(crate) op: Option<OpId>,
    pub(crate) used: &'a [u64],
    /// Tells apart the processes that have held a run.
    pub(crate) fence: i64,
}

#[derive(Serialize)]
struct Params<'a, E> {
    v: u32,
    event: &'a E,
    run: Option<&'a str>,
    workload: String,
    trace: &'a str,
    span: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<String>,
    used: Vec<String>,
}

/// A line that has been read back.
#[derive(Clone, Debug)]
pub struct Entry<E> {
    pub seq: u64,
    pub ts_ms: i64,
    pub event: E,
    /// The record's exact bytes.
    pub line: Vec<u8>,
}

impl<E> Entry<E> {
    /// The line's `actor.user`.
    pub fn user(&self) -> String {
        #[derive(Deserialize)]
        struct Line {
            actor: Named,
        }
        #[derive(Deserialize)]
        struct Named {
            user: String,
        }
        serde_json::from_slice::<Line>(&self.line).map(|line| line.actor.user).unwrap_or_default()
    }
}

#[derive(Deserialize)]
struct Stored<E> {
    params: StoredParams<E>,
    ts_ms: i64,
    seq: u64,
    step_id: String,
    prev_hash: Option<Digest>,
}

#[derive(Deserialize)]
struct StoredParams<E> {
    event: E,
}

impl<E> Stored<E> {
    fn into_entry(self, line: Vec<u8>) -> Entry<E> {
        Entry { seq: self.seq, ts_ms: self.ts_ms, event: self.params.event, line }
    }
}

/// One chain, which is a run's or the home's.
#[derive(Clone, Copy)]
pub(crate) struct Chain<'a> {
    pub(crate) db: &'a Db,
    pub(crate) keys: Keys<'a>,
    pub(crate) name: &'a str,
    /// Whom each new line names as its `actor.user`.
    pub(crate) actor: &'a str,
}

impl Chain<'_> {
    pub(crate) fn head(&self) -> Result<Head, Error> {
        self.lines().last().map(Head::after)
    }

    pub(crate) fn lines(&self) -> Lines<'_> {
        Lines { db: self.db, chain: self.name }
    }

    /// Where the chain ended when it had `count` lines.
    pub(crate) fn head_at(&self, count: u64) -> Result<Head, Error> {
        let last = count.checked_sub(1).map(|seq| self.lines().get(seq)).transpose()?.flatten();
        Ok(Head { count, hash: last.map(Digest::of) })
    }

    /// Adds one line after `head`, within the caller's transaction, in which it has brought the keys up to date.
    pub(crate) fn push<E: Serialize>(&self, head: Head, draft: &Draft<'_, E>) -> Result<Head, Error> {
        let trace = format!("{:.32}", Digest::of(self.name));
        // The run is the root span, and each operation is a span below it.
        let span = |op: u64| format!("{}{:010x}", &trace[..6], op + 1);

        let params = Params {
            v: PARAMS_VERSION,
            event: draft.event,
            run: draft.run,
            workload: self.keys.workload(draft.fence),
            trace: &trace,
            span: span(draft.op.map_or(0, |op| op.0)),
            parent: draft.op.map(|_| span(0)),
            used: draft.used.iter().map(|seq| step_id(self.name, *seq)).collect(),
        };
        let unsigned = Unsigned {
            step_id: &step_id(self.name, head.count),
            action_id: draft.name,
            params: serde_json::to_value(params).expect("an event has a JSON form"),
            success: draft.success,
            ts_ms: now_ms(),
            seq: Some(head.count),
            actor: Actor { agent: draft.agent, user: self.actor },
            prev_hash: head.hash,
        };
        let line = unsigned.sign(&self.keys.keyring.borrow().signing);
        self.lines().insert(head.count, &line)?;
        Ok(Head { count: head.count + 1, hash: Some(Digest::of(&line)) })
    }

    /// Visits the lines after `from`. Each link is checked as it is read, and the last line's
    /// signature, which covers all before it, at the end: act on what was visited only after `Ok`.
    pub(crate) fn read<E: DeserializeOwned>(
        &self,
        from: Head,
        visit: impl FnMut(&Entry<E>) -> Result<(), Error>,
    ) -> Result<Head, Error> {
        self.read_until(from, i64::MAX, visit)
    }

    /// Reads as [`Self::read`] does, and stops short of the line at `until`.
    pub(crate) fn read_until<E: DeserializeOwned>(
        &self,
        from: Head,
        until: i64,
        mut visit: impl FnMut(&Entry<E>) -> Result<(), Error>,
    ) -> Result<Head, Error> {
        let (mut head, mut last) = (from, None);
        let (mut page, mut may_go_on) = (Vec::<Vec<u8>>::new().into_iter(), true);
        loop {
            if page.len() == 0 && may_go_on {
                page = self.lines().page(head.count, until, PAGE_LINES)?.into_iter();
                may_go_on = page.len() as u64 == PAGE_LINES;
            }
            let Some(line) = page.next() else { break };
            let stored: Stored<E> =
                serde_json::from_slice(&line).map_err(|error| self.damaged(head.count, error))?;
            if (stored.seq, stored.prev_hash, &stored.step_id)
                != (head.count, head.hash, &step_id(self.name, head.count))
            {
                return Err(self.damaged(head.count, "it does not follow the line before it"));
            }
            head = Head { count: head.count + 1, hash: Some(Digest::of(&line)) };
            let entry = stored.into_entry(line);
            visit(&entry)?;
            last = Some(entry.line);
        }
        last.map(|line| self.check_signature(head.count - 1, &line)).transpose()?;
        Ok(head)
    }

    /// One line by itself, with its signature checked.
    pub(crate) fn read_one<E: DeserializeOwned>(&self, seq: u64) -> Result<Entry<E>, Error> {
        let line = self.lines().get(seq)?.ok_or_else(|| self.damaged(seq, "it is missing"))?;
        self.check_signature(seq, &line)?;
        let stored: Stored<E> = serde_json::from_slice(&line).map_err(|error| self.damaged(seq, error))?;
        Ok(stored.into_entry(line))
    }

    pub(crate) fn check_signature(&self, seq: u64, line: &[u8]) -> Result<(), Error> {
        let named = PublicKey::named_in(line).filter(|key| key.has_signed_line(line));
        if named.is_some() && self.keys.knows(|key| Some(*key) == named)? {
            return Ok(());
        }
        Err(self.damaged(seq, "it is not signed with this home's key"))
    }

    pub(crate) fn damaged(&self, seq: u64, what: impl ToString) -> Error {
        Error::Damaged { chain: self.name.into(), line: seq + 1, what: what.to_string() }
    }
}

/// The name of a line.
pub fn step_id(chain: impl std::fmt::Display, seq: u64) -> String {
    format!("{chain}-{seq}")
}
