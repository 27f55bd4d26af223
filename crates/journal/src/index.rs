//! Finds runs without reading their chains.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use provost_core::RunId;

use crate::{
    Error, Mark, Value,
    database::Db,
    value::{FromRow, values},
};

#[derive(Clone, Debug)]
pub struct RunListing {
    pub id: RunId,
    pub repo: PathBuf,
    pub title: String,
    pub created_ms: i64,
    pub parent: Option<RunId>,
}

pub struct RunIndex<'a> {
    pub(crate) db: &'a Db,
}

impl RunIndex<'_> {
    /// The run that made `request`.
    pub fn asker(&self, request: &str) -> Result<Option<RunId>, Error> {
        let run = self.db.one::<String>("SELECT run FROM requests WHERE request = ?1", values![request])?;
        Ok(run.and_then(|run| RunId::parse(&run)))
    }

    /// Up to `limit` runs whose id starts with `prefix`, in `repo` if one is given. Newest first. A child is
    /// found only by a prefix.
    pub fn runs(&self, repo: Option<&Path>, prefix: &str, limit: u32) -> Result<Vec<RunListing>, Error> {
        let filter = "WHERE (repo = ?1 OR ?1 IS NULL) AND substr(run, 1, length(?2)) = ?2 AND (parent IS NULL OR ?2 != '')
             ORDER BY rowid DESC LIMIT ?3";
        self.select_runs(
            filter,
            values![repo.map(|repo| repo.as_os_str().as_bytes()), prefix, i64::from(limit)],
        )
    }

    /// Every run, children too. Oldest first.
    pub fn all_runs(&self) -> Result<Vec<RunListing>, Error> {
        self.select_runs("ORDER BY rowid", values![])
    }

    pub fn listing(&self, run: &RunId) -> Result<Option<RunListing>, Error> {
        Ok(self.select_runs("WHERE run = ?1", values![run])?.pop())
    }

    fn select_runs(&self, filter: &str, values: Vec<Value>) -> Result<Vec<RunListing>, Error> {
        let sql = format!("SELECT run, repo, title, created_ms, parent FROM runs {filter}");
        let rows = self.db.all::<(String, Vec<u8>, String, i64, Option<String>)>(&sql, values)?;
        let listings = rows.into_iter().filter_map(|(run, repo, title, created_ms, parent)| {
            let (repo, parent) = (OsString::from_vec(repo).into(), parent.as_deref().and_then(RunId::parse));
            Some(RunListing { id: RunId::parse(&run)?, repo, title, created_ms, parent })
        });
        Ok(listings.collect())
    }

    pub fn mark(&self) -> Result<Mark, Error> {
        self.db.session.mark()
    }

    /// The runs that have gained a line since `mark`, and perhaps some that did just before.
    pub fn grown_since(&self, mark: Mark) -> Result<Vec<RunId>, Error> {
        let chains = self.db.session.grown_since(mark)?.into_iter().map(String::from_row);
        chains.filter_map(|chain| chain.map(|chain| RunId::parse(&chain)).transpose()).collect()
    }
}
