//! Sums up what a run's processes said of the watched lines.

use std::collections::{BTreeMap, BTreeSet};

use provost_core::{LineHits, Lines};
use serde::Deserialize;

/// What one process or runner saw of one file.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    /// An absolute path.
    pub file: String,
    pub run: BTreeSet<u32>,
    pub not_run: BTreeSet<u32>,
    /// The file may also have run where it could not be seen.
    pub doubtful: bool,
    pub omits_failures: bool,
    /// Lines that tests ran which did not pass.
    pub only_failing: BTreeSet<u32>,
}

impl Record {
    /// Adds `line` to one of the two sets, or to neither if `ran` is `None`.
    pub(crate) fn note(&mut self, line: u32, ran: Option<bool>) {
        match ran {
            Some(true) => _ = self.run.insert(line),
            Some(false) => _ = self.not_run.insert(line),
            None => {}
        }
    }
}

/// Reads a record from each line. `None` if one is malformed, since it may have told of a hit.
pub(crate) fn parse(text: &str) -> Option<Vec<Record>> {
    text.lines().map(|line| crate::report::json::parse(line).ok()).collect()
}

/// An entry for each watched file that has a record. A file whose lines may have run unseen gets one only if they were
/// all seen to run. `repository` ends with a slash.
pub(crate) fn merge(
    records: Vec<Record>,
    repository: &str,
    watched: &Lines,
    doubts_all: bool,
) -> BTreeMap<String, LineHits> {
    let mut files: BTreeMap<&String, (LineHits, bool)> = BTreeMap::new();
    for record in records {
        let Some((path, lines)) =
            record.file.strip_prefix(repository).and_then(|path| watched.get_key_value(path))
        else {
            continue;
        };
        let blank = || (LineHits { omits_failures: true, ..LineHits::default() }, doubts_all);
        let (hits, doubtful) = files.entry(path).or_insert_with(blank);
        hits.run.extend(record.run.iter().filter(|line| lines.contains(line)));
        hits.not_run.extend(record.not_run.iter().filter(|line| lines.contains(line)));
        hits.only_failing.extend(record.only_failing);
        hits.omits_failures &= record.omits_failures;
        *doubtful |= record.doubtful;
    }
    let settled = files.into_iter().filter_map(|(path, (mut hits, doubtful))| {
        hits.not_run.retain(|line| !hits.run.contains(line));
        hits.only_failing.retain(|line| hits.not_run.contains(line));
        (!doubtful || hits.not_run.is_empty() && !hits.run.is_empty()).then(|| (path.clone(), hits))
    });
    settled.collect()
}
