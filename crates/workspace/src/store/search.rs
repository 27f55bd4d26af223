//! Searches the files of a tree.

use provost_core::GitId;
use provost_sandbox::{Command, Error};

use super::Store;
use crate::git::{failure, lossy, records};

/// The text files of `tree` that hold any of `words` as a whole word, less those that are hidden.
pub fn files_with(store: &Store, tree: &GitId, words: &[&str]) -> Result<Vec<String>, Error> {
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let argv = ["git", "--bare", "grep", "-lzIFw", "-f", "-", tree.as_str()];
    let found = store.sandbox.run(Command { stdin: words.join("\n").into(), ..Command::program(argv) })?;
    if !matches!(found.exit, Some(0 | 1)) {
        return Err(failure(&argv[1..], &found.stderr).into());
    }
    let paths = records(&found.output.bytes).filter_map(|name| name.get(tree.as_str().len() + 1..));
    Ok(paths.map(lossy).filter(|path| !store.hidden.matches(path)).collect())
}
