//! Finds what no patch may bring in, whatever the tests say: conflict markers, known secrets and private files.

use std::collections::{BTreeMap, HashMap, HashSet};

use provost_core::{GitId, Secrets};
use provost_sandbox::Error;
use provost_workspace::{Change, Environment, Store};

/// `=======` is not among them, since it also underlines headings.
const MARKERS: [&[u8]; 3] = [b"<<<<<<<", b"|||||||", b">>>>>>>"];

/// The files of a patch that have each defect.
#[derive(Debug, Default)]
pub struct Defects {
    pub conflict_markers: Vec<String>,
    pub added_secrets: Vec<String>,
    pub overwritten_secrets: Vec<String>,
    pub private_copies: Vec<String>,
}

impl Defects {
    /// The defects of the patch from the store's base to `tree`.
    pub fn of(store: &Store, environment: &Environment, tree: &GitId) -> Result<Self, Error> {
        let changes = store.changes(&store.base().tree, tree)?;
        let mut scan = Scan::new(store, environment, tree, &changes)?;
        for change in &changes {
            let (before, after) =
                (store.read_file(change.before.as_ref())?, store.read_file(change.after.as_ref())?);
            scan.add(change, before.as_deref(), after.as_deref())?;
        }
        scan.finish(&changes)
    }
}

/// Looks through a patch, one file at a time.
pub(crate) struct Scan<'a> {
    store: &'a Store,
    environment: &'a Environment,
    /// The plain content of the changed files that git encrypts, on the base and with the patch.
    unlocked: [BTreeMap<String, Vec<u8>>; 2],
    markers: Balance,
    secrets: Balance,
    overwritten: Vec<String>,
}

impl<'a> Scan<'a> {
    /// `changes` lead from the store's base to `tree`.
    pub(crate) fn new(
        store: &'a Store,
        environment: &'a Environment,
        tree: &GitId,
        changes: &[Change],
    ) -> Result<Self, Error> {
        let changed: HashSet<&str> = changes.iter().map(|change| change.path.as_str()).collect();
        let after = store.unlocked_files(tree, |path| changed.contains(path))?;
        let before = match after.is_empty() {
            true => BTreeMap::new(),
            false => store.unlocked_files(&store.base().tree, |path| after.contains_key(path))?,
        };
        let (markers, secrets, overwritten) = Default::default();
        Ok(Self { store, environment, unlocked: [before, after], markers, secrets, overwritten })
    }

    /// `before` and `after` are the contents of the sides of `change` that are files.
    pub(crate) fn add(
        &mut self,
        change: &Change,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
    ) -> Result<(), Error> {
        let (stored, known) = ([before, after].map(Option::unwrap_or_default), self.environment.withheld());
        let [before, after] =
            [0, 1].map(|side| self.unlocked[side].get(&change.path).map_or(stored[side], Vec::as_slice));
        let path = known.scrub_text(change.path.clone());
        self.markers.add(&path, markers_in(before), markers_in(after));
        // A person's own change to a file of secrets is judged by `verify`. No worker's patch has such a file.
        if self.environment.is_private(self.store, &change.path) {
            return Ok(());
        }
        let link = change.after.as_ref().filter(|entry| !entry.is_file() && !entry.is_submodule());
        let target = link.map(|link| self.store.read(&link.id)).transpose()?.unwrap_or_default();
        let name = if change.before.is_none() { change.path.as_bytes() } else { b"" };
        // What is sent is the stored form, so a secret may be added to a file that git encrypts.
        let has = [stored[1], &target, name].map(|part| known.found_in(part)).concat();
        self.secrets.add(&path, known.found_in(stored[0]), has);
        // A secret in the worker's own reply is masked before its call runs, so that too leaves a mark.
        let gains = |mark| count(mark, after) > count(mark, before);
        let loses_secret = || known.found_in(after).len() < known.found_in(before).len();
        let is_first_mark = gains(Secrets::MARK) && count(Secrets::MARK, before) == 0;
        if is_first_mark || ((gains(Secrets::MARK) || gains(Secrets::REDACTED)) && loses_secret()) {
            self.overwritten.push(path);
        }
        Ok(())
    }

    /// `changes` are all that were added.
    pub(crate) fn finish(self, changes: &[Change]) -> Result<Defects, Error> {
        let (added_secrets, known) = (self.secrets.gainers(), self.environment.withheld());
        let copies = self.environment.private_copies(self.store, changes)?;
        let copies = copies.into_iter().map(|path| known.scrub_text(path));
        Ok(Defects {
            conflict_markers: self.markers.gainers(),
            private_copies: copies.filter(|path| !added_secrets.contains(path)).collect(),
            added_secrets,
            overwritten_secrets: self.overwritten,
        })
    }
}

/// Counts occurrences over a whole patch, so that what only moves from one file to another is not new.
#[derive(Default)]
struct Balance {
    net: HashMap<Vec<u8>, isize>,
    /// Each path, with something that it has more of than it had.
    gains: Vec<(String, Vec<u8>)>,
}

impl Balance {
    fn add(&mut self, path: &str, before: Vec<&[u8]>, after: Vec<&[u8]>) {
        let mut in_file: HashMap<&[u8], isize> = HashMap::new();
        before.into_iter().for_each(|found| *in_file.entry(found).or_default() -= 1);
        after.into_iter().for_each(|found| *in_file.entry(found).or_default() += 1);
        for (found, gain) in in_file {
            *self.net.entry(found.into()).or_default() += gain;
            self.gains.extend((gain > 0).then(|| (path.into(), found.into())));
        }
    }

    fn gainers(self) -> Vec<String> {
        let new = self.gains.into_iter().filter(|(_, found)| self.net[found] > 0);
        let mut paths: Vec<_> = new.map(|(path, _)| path).collect();
        paths.dedup();
        paths
    }
}

/// The markers that begin lines of a text file, without their labels.
fn markers_in(content: &[u8]) -> Vec<&[u8]> {
    if content.contains(&0) {
        return Vec::new();
    }
    let lines = content.split(|byte| *byte == b'\n');
    let first_words = lines.filter_map(|line| line.split(u8::is_ascii_whitespace).next());
    first_words.filter(|word| MARKERS.contains(word)).collect()
}

fn count(mark: &str, content: &[u8]) -> usize {
    String::from_utf8_lossy(content).matches(mark).count()
}

#[cfg(test)]
mod tests {
    use super::{Balance, markers_in};

    const CONFLICT: &str = "<<<<<<< ours\r\na\r\n=======\r\nb\r\n>>>>>>>\r\n";

    fn gainers(files: &[(&str, &str, &str)]) -> Vec<String> {
        let mut balance = Balance::default();
        for (path, before, after) in files {
            balance.add(path, markers_in(before.as_bytes()), markers_in(after.as_bytes()));
        }
        balance.gainers()
    }

    #[test]
    fn only_markers_that_the_base_did_not_have_count() {
        assert_eq!(gainers(&[("a", "", CONFLICT), ("b", CONFLICT, &CONFLICT.repeat(2))]), ["a", "b"]);
        assert_eq!(gainers(&[("a", "", ">>>>>>> theirs")]), ["a"]);
        assert_eq!(gainers(&[("relabelled", CONFLICT, &CONFLICT.replace("ours", "HEAD"))]), [""; 0]);
        assert_eq!(gainers(&[("new", "", CONFLICT), ("old", CONFLICT, "")]), [""; 0]);
        assert_eq!(gainers(&[("a", "", "Heading\n=======\n  <<<<<<< quoted\n>>>>>>>>>> art\n")]), [""; 0]);
    }
}
