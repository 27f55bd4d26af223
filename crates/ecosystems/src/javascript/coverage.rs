//! Reads the record that `assets/node/coverage.cjs` keeps in each Node process.

use provost_core::Lines;
use serde::Deserialize;

use crate::{
    report::{json, lines::Record},
    tree::{Tree, extension},
};

const EXTENSIONS: [&str; 8] = ["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];

#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    record: Record,
    saw: Option<Script>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Script {
    /// One of the repository's own files, which shows that its tests run in Node and not in a browser.
    Source,
    /// A file that was built from unknown sources.
    Built,
}

pub(super) fn measures(path: &str) -> bool {
    EXTENSIONS.contains(&extension(path)) && !pattern!(r"\.d\.[cm]?ts$").is_match(path)
}

/// The absolute paths of the tree's sources, each ended by a NUL. Any other script in the repository was built.
pub(super) fn tracked(tree: &dyn Tree, root: &str) -> String {
    let is_script = |path: &&String| measures(path) || ["vue", "svelte", "json"].contains(&extension(path));
    tree.paths().iter().filter(is_script).map(|path| format!("{root}/{path}\0")).collect()
}

pub(super) fn read(text: &str, watched: &Lines) -> Option<Vec<Record>> {
    let entries: Vec<Entry> = text.lines().map(|line| json::parse(line).ok()).collect::<Option<_>>()?;
    let saw = |script| entries.iter().any(|entry| entry.saw == Some(script));
    let mut unloaded =
        if saw(Script::Source) && !saw(Script::Built) { watched.clone() } else { Lines::new() };
    let mut records = Vec::new();
    for Entry { record, .. } in entries {
        unloaded.remove(&record.file);
        records.push(record);
    }
    records.extend(unloaded.into_iter().map(|(file, not_run)| Record { file, not_run, ..Record::default() }));
    Some(records)
}
