//! Which tokens have been issued and revoked, and who may have no more. A token itself is never stored.

use provost_core::RunId;

use crate::{Error, HomeEvent, Journal};

#[derive(Clone, Debug)]
pub struct Issued {
    pub token: String,
    pub expires_ms: i64,
    pub revoked: bool,
}

impl Journal {
    /// Records that `run` has a new token. Returns false, and records nothing, if it is barred from one or
    /// the token that this `renews` has been revoked.
    pub fn issue(&self, run: &RunId, token: &str, expires_ms: u64, renews: &[String]) -> Result<bool, Error> {
        let transaction = self.write()?;
        if self.is_barred(run)? || self.any_revoked(renews)? {
            return Ok(false);
        }
        self.db
            .execute("INSERT INTO tokens VALUES (?, ?, ?, 0)", (token, run.as_str(), expires_ms as i64))?;
        self.append_home(&HomeEvent::TokenIssued { run: run.clone(), token: token.into(), expires_ms })?;
        transaction.commit()?;
        Ok(true)
    }

    /// Revokes the tokens of `run` that it has now, and returns how many there were.
    pub fn revoke(&self, run: &RunId) -> Result<usize, Error> {
        let transaction = self.write()?;
        let sql = "UPDATE tokens SET revoked = 1 WHERE run = ? AND NOT revoked RETURNING token";
        let tokens: Vec<String> =
            self.db.prepare(sql)?.query_map([run.as_str()], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let count = tokens.len();
        self.append_home(&HomeEvent::TokensRevoked { run: run.clone(), tokens })?;
        transaction.commit()?;
        Ok(count)
    }

    pub fn any_revoked(&self, tokens: &[String]) -> Result<bool, Error> {
        let mut select = self.db.prepare_cached("SELECT 1 FROM tokens WHERE token = ? AND revoked")?;
        Ok(tokens.iter().try_fold(false, |found, token| select.exists([token]).map(|is| found || is))?)
    }

    /// Bars `run`, or without one every run, from new tokens; or lifts that bar.
    pub fn bar(&self, run: Option<&RunId>, barred: bool) -> Result<(), Error> {
        let transaction = self.write()?;
        let sql =
            if barred { "INSERT OR IGNORE INTO bars VALUES (?)" } else { "DELETE FROM bars WHERE run = ?" };
        self.db.execute(sql, [run.map_or("", RunId::as_str)])?;
        self.append_home(&HomeEvent::IssuanceBarred { run: run.cloned(), barred })?;
        Ok(transaction.commit()?)
    }

    pub fn is_barred(&self, run: &RunId) -> Result<bool, Error> {
        Ok(self.db.prepare_cached("SELECT 1 FROM bars WHERE run IN ('', ?)")?.exists([run.as_str()])?)
    }

    /// Oldest first.
    pub fn tokens(&self, run: &RunId) -> Result<Vec<Issued>, Error> {
        let sql = "SELECT token, expires_ms, revoked FROM tokens WHERE run = ? ORDER BY expires_ms";
        let mut select = self.db.prepare(sql)?;
        let rows = select.query_map([run.as_str()], |row| {
            Ok(Issued { token: row.get(0)?, expires_ms: row.get(1)?, revoked: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}
