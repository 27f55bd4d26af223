//! Copies and removes Provost's own folders on the host, never following a link.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use provost_core::Problem;

pub fn io_problem(path: &Path) -> impl Fn(io::Error) -> Problem + '_ {
    move |error| {
        disk_problem(
            format!("{}: {error}", path.display()),
            "file_error",
            "check the path and its permissions",
        )
    }
}

/// Tells a full disk from other failures by the system's words for it.
pub(crate) fn disk_problem(message: String, code: &str, hint: &str) -> Problem {
    if ["No space left on device", "quota exceeded", "Out of diskspace"]
        .iter()
        .any(|sign| message.contains(sign))
    {
        return Problem::new(
            "disk_full",
            format!("the disk is full: {message}"),
            "free some space and resume",
        );
    }
    Problem::new(code, message, hint)
}

/// Removes what it can. Overlays and package managers leave folders that their owner cannot enter.
pub fn remove_tree(dir: &Path) {
    if fs::remove_dir_all(dir).is_ok() || !fs::symlink_metadata(dir).is_ok_and(|found| found.is_dir()) {
        return;
    }
    let mut closed = vec![dir.to_owned()];
    while let Some(dir) = closed.pop() {
        let _ = fs::set_permissions(&dir, Permissions::from_mode(0o700));
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        closed.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
    let _ = fs::remove_dir_all(dir);
}

/// Copies one file, or makes the same link.
pub(crate) fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    match fs::read_link(from) {
        Ok(target) => symlink(target, to),
        Err(_) => fs::copy(from, to).map(drop),
    }
}

/// Git tells which entries of an index to distrust by the index's own time, so a copy must keep it.
pub(crate) fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let modified = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    File::options().write(true).open(to)?.set_modified(modified)
}

/// The names in a folder, sorted. Empty if it cannot be read.
pub(crate) fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
