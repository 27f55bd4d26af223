//! Messages from other processes to the one that holds a run.

use provost_core::RunId;
use serde::{Deserialize, Serialize};

use crate::{Error, Journal};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    Cancel,
    /// For the worker.
    Steer {
        text: String,
    },
}

impl Journal {
    pub fn post(&self, run: &RunId, message: &Message) -> Result<(), Error> {
        let message = serde_json::to_string(message).expect("a message has a JSON form");
        self.db.execute("INSERT INTO inbox (run, message) VALUES (?, ?)", (run.as_str(), message))?;
        Ok(())
    }

    /// The waiting messages with their ids, oldest first. Each stays until an append says that it was
    /// handled, so a crash loses none.
    pub fn inbox(&self, run: &RunId) -> Result<Vec<(i64, Message)>, Error> {
        let mut select = self.db.prepare_cached("SELECT id, message FROM inbox WHERE run = ? ORDER BY id")?;
        let rows = select.query_map([run.as_str()], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        Ok(rows.into_iter().filter_map(|(id, text)| Some((id, serde_json::from_str(&text).ok()?))).collect())
    }
}
