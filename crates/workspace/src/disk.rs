//! Copies and removes Provost's own folders on the host, never following a link.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use provost_core::{ErrorCode, Problem};
use provost_ecosystems::names_in;

pub fn io_problem(path: &Path) -> impl Fn(io::Error) -> Problem + '_ {
    move |error| {
        disk_problem(
            format!("{}: {error}", path.display()),
            ErrorCode::FileError,
            "check the path and its permissions",
        )
    }
}

/// Tells a full disk from other failures by the system's words for it.
pub(crate) fn disk_problem(message: String, code: ErrorCode, hint: &str) -> Problem {
    if ["No space left on device", "quota exceeded", "Out of diskspace"]
        .iter()
        .any(|sign| message.contains(sign))
    {
        return Problem::new(
            ErrorCode::DiskFull,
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

/// Makes `to` a hard link or, across file systems, a copy that appears only when it is whole. A file that is there
/// already is taken to be the same.
pub(crate) fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    if to.exists() || fs::create_dir_all(folder).and_then(|()| fs::hard_link(from, to)).is_ok() {
        return Ok(());
    }
    let mut draft = tempfile::Builder::new().prefix("tmp_").tempfile_in(folder)?;
    io::copy(&mut File::open(from)?, &mut draft)?;
    draft.as_file().sync_all()?;
    draft.persist(to).map(drop).map_err(|error| error.error)
}

/// [`link_or_copy`] for all that a folder of objects holds, less unfinished files.
pub(crate) fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    fs::metadata(from).and_then(|_| fs::create_dir_all(to))?;
    // In reverse, a pack comes before the index that announces it.
    for name in
        names_in(from).into_iter().rev().filter(|name| !name.starts_with("tmp") && name != "incomplete")
    {
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() { link_all(&from, &to) } else { link_or_copy(&from, &to) }?;
    }
    File::open(to)?.sync_all()
}

/// Git tells which entries of an index to distrust by the index's own time, so a copy must keep it.
pub(crate) fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let modified = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    File::options().write(true).open(to)?.set_modified(modified)
}

/// The bytes of a regular file, or none if it is absent or too large to be one of settings.
pub(crate) fn read_if_small(path: &Path) -> Vec<u8> {
    let is_fit =
        fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_BYTES as u64);
    if is_fit { fs::read(path).unwrap_or_default() } else { Vec::new() }
}

pub(crate) const MAX_FILE_BYTES: usize = 1 << 20;
