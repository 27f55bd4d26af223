//! Finds a program on a search path.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

/// The first executable file called `name` in `dirs`. Relative folders are passed over, since they
/// would let a repository supply the program.
pub fn find_program(name: &str, dirs: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let mut candidates = dirs.into_iter().filter(|dir| dir.is_absolute()).map(|dir| dir.join(name));
    candidates.find(|path| {
        path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
    })
}
