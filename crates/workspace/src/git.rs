//! Git's plumbing formats, read the same whether git ran on the host or in a sandbox.

use provost_core::{GitId, Problem};
use provost_sandbox::Error;
use serde::{Deserialize, Serialize};

use crate::disk::disk_problem;

/// Something that runs git in a repository and returns its standard output.
pub(crate) trait Git {
    fn run(&self, args: &[&str], stdin: &[u8]) -> Result<Vec<u8>, Error>;

    fn id(&self, args: &[&str], stdin: &[u8]) -> Result<GitId, Error> {
        let output = self.run(args, stdin)?;
        GitId::parse(&String::from_utf8_lossy(&output))
            .ok_or_else(|| failure(args, "it printed no object id").into())
    }

    fn list(&self, tree: &GitId) -> Result<Listing, Error> {
        Ok(Listing::parse(&self.run(&["ls-tree", "-r", "-z", "--full-tree", tree.as_str()], b"")?))
    }

    fn blob(&self, id: &GitId) -> Result<Vec<u8>, Error> {
        self.run(&["cat-file", "blob", id.as_str()], b"")
    }
}

pub(crate) fn failure(args: &[&str], said: &str) -> Problem {
    let message = format!("`git {}` failed: {}", args.first().unwrap_or(&""), said.trim());
    disk_problem(message, "git_failed", "check the repository with `git fsck`")
}

/// The records of `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Input for `-z --stdin`.
pub(crate) fn joined<'a>(paths: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.iter().copied().chain([0])).collect()
}

/// A file, link or submodule in a tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: String,
    pub id: GitId,
}

impl Entry {
    fn parse(mode: &str, id: &str) -> Option<Self> {
        (mode != "000000").then_some(Self { mode: mode.into(), id: GitId::parse(id)? })
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

/// All that a tree holds, sorted by path.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    paths: Vec<String>,
    entries: Vec<Entry>,
}

impl Listing {
    fn parse(output: &[u8]) -> Self {
        let parse = |record: &[u8]| {
            let record = lossy(record);
            let (facts, path) = record.split_once('\t')?;
            let mut facts = facts.split(' ');
            Some((path.to_owned(), Entry::parse(facts.next()?, facts.nth(1)?)?))
        };
        let mut all: Vec<_> = records(output).filter_map(parse).collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let (paths, entries) = all.into_iter().unzip();
        Self { paths, entries }
    }

    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.paths.binary_search_by(|other| other.as_str().cmp(path)).ok().map(|index| &self.entries[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.paths.iter().map(String::as_str).zip(&self.entries)
    }

    /// Whether `path` is in the tree, as a file or as a folder.
    pub(crate) fn occupies(&self, path: &str) -> bool {
        let folder = format!("{path}/");
        let next = self.paths.get(self.paths.partition_point(|other| *other < folder));
        self.get(path).is_some() || next.is_some_and(|next| next.starts_with(&folder))
    }

    /// The folders that hold a file called `name`, each empty or ending in `/`.
    pub(crate) fn folders_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let folders = self.paths.iter().filter_map(move |path| path.strip_suffix(name));
        folders.filter(|folder| folder.is_empty() || folder.ends_with('/'))
    }

    pub(crate) fn retain(self, keep: impl Fn(&str) -> bool) -> Self {
        let (paths, entries) =
            self.paths.into_iter().zip(self.entries).filter(|(path, _)| keep(path)).unzip();
        Self { paths, entries }
    }
}

/// A path that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// The path's exact bytes, if they are not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    odd_path: Option<Vec<u8>>,
}

impl Change {
    pub(crate) fn path_bytes(&self) -> &[u8] {
        self.odd_path.as_deref().unwrap_or(self.path.as_bytes())
    }

    /// Reads `--raw -z --no-renames` output.
    pub(crate) fn parse_all(output: &[u8]) -> Vec<Self> {
        let records: Vec<_> = records(output).collect();
        let parse = |pair: &[&[u8]]| {
            let facts = lossy(pair[0]);
            let [old_mode, new_mode, old, new, ..] =
                facts.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let (before, after) = (Entry::parse(old_mode, old), Entry::parse(new_mode, new));
            Some(Self {
                path: lossy(pair[1]),
                before,
                after,
                odd_path: str::from_utf8(pair[1]).is_err().then(|| pair[1].into()),
            })
        };
        records.chunks_exact(2).filter_map(parse).collect()
    }
}
