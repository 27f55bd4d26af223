//! Which tokens have been issued and revoked, and who may have no more. A token itself is never stored.

use provost_core::RunId;

use crate::{Error, HomeChain, HomeEvent, database::Db, value::values};

#[derive(Clone, Debug)]
pub struct Issued {
    pub token: String,
    pub expires_ms: i64,
    pub revoked: bool,
}

pub struct Tokens<'a> {
    pub(crate) db: &'a Db,
    pub(crate) home: HomeChain<'a>,
}

impl Tokens<'_> {
    /// Records that `run` has a new token. Returns false, and records nothing, if it is barred from one or
    /// the token that this `renews` has been revoked.
    pub fn issue(&self, run: &RunId, token: &str, expires_ms: u64, renews: &[String]) -> Result<bool, Error> {
        self.home.write(|| {
            if self.is_barred(run)? || self.any_revoked(renews)? {
                return Ok(false);
            }
            self.db.put("INSERT INTO tokens VALUES (?1, ?2, ?3, 0)", values![token, run, expires_ms])?;
            self.home.append(&HomeEvent::TokenIssued {
                run: run.clone(),
                token: token.into(),
                expires_ms,
            })?;
            Ok(true)
        })
    }

    /// Revokes the tokens of `run` that it has now, and returns how many there were.
    pub fn revoke(&self, run: &RunId) -> Result<usize, Error> {
        self.home.write(|| {
            let sql = "UPDATE tokens SET revoked = 1 WHERE run = ?1 AND revoked = 0 RETURNING token";
            let tokens = self.db.all::<String>(sql, values![run])?;
            let count = tokens.len();
            self.home.append(&HomeEvent::TokensRevoked { run: run.clone(), tokens }).map(|_| count)
        })
    }

    pub fn any_revoked(&self, tokens: &[String]) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM tokens WHERE token = ?1 AND revoked = 1";
        tokens.iter().try_fold(false, |found, token| Ok(found || self.db.any(sql, values![token])?))
    }

    /// Bars `run`, or without one every run, from new tokens; or lifts that bar.
    pub fn bar(&self, run: Option<&RunId>, barred: bool) -> Result<(), Error> {
        let sql = match barred {
            true => "INSERT INTO bars VALUES (?1) ON CONFLICT DO NOTHING",
            false => "DELETE FROM bars WHERE run = ?1",
        };
        self.home.write(|| {
            self.db.put(sql, values![run.map_or("", RunId::as_str)])?;
            self.home.append(&HomeEvent::IssuanceBarred { run: run.cloned(), barred }).map(drop)
        })
    }

    pub fn is_barred(&self, run: &RunId) -> Result<bool, Error> {
        self.db.any("SELECT 1 FROM bars WHERE run IN ('', ?1)", values![run])
    }

    /// Oldest first.
    pub fn issued_to(&self, run: &RunId) -> Result<Vec<Issued>, Error> {
        let sql = "SELECT token, expires_ms, revoked FROM tokens WHERE run = ?1 ORDER BY expires_ms";
        let rows = self.db.all::<(String, i64, i64)>(sql, values![run])?.into_iter();
        let issued = |(token, expires_ms, revoked)| Issued { token, expires_ms, revoked: revoked != 0 };
        Ok(rows.map(issued).collect())
    }
}
