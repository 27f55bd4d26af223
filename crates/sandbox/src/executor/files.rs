//! Reads and writes files. Paths are resolved here, inside the sandbox, and never on the host.

use std::{
    fs::{self, OpenOptions, Permissions},
    io::{Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use rustix::fs::OFlags;

use crate::FileError;

/// The start of the name of a file that is still being written. A kill can leave one behind.
pub const TEMPORARY_PREFIX: &str = ".provost-writing-";

pub(super) fn read(path: &str, max_bytes: u64) -> Result<Vec<u8>, FileError> {
    // Without the flag, opening a named pipe would wait for ever.
    let file = OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    let found = file.metadata()?;
    regular(&found)?;
    let mut bytes = Vec::new();
    if found.len() > max_bytes || file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(FileError::TooLarge(found.len()));
    }
    Ok(bytes)
}

/// The old content stays until the new is complete, so a full disk or a kill loses nothing.
pub(super) fn write(path: &str, bytes: &[u8], executable: bool) -> Result<(), FileError> {
    // Through a link, the file that it names is replaced and the link stays.
    let path = fs::canonicalize(path).unwrap_or_else(|_| Path::new(".").join(path));
    let permissions = match fs::metadata(&path) {
        Ok(found) => regular(&found).map(|()| found.permissions())?,
        Err(_) => Permissions::from_mode(if executable { 0o755 } else { 0o644 }),
    };
    let dir = path.parent().ok_or(FileError::IsFolder)?;
    fs::create_dir_all(dir)?;
    let mut file = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(dir)?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().set_permissions(permissions)?;
    file.persist(&path).map_err(|error| error.error)?;
    Ok(())
}

fn regular(found: &fs::Metadata) -> Result<(), FileError> {
    match found.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(FileError::IsFolder),
        _ => Err(FileError::Other("it is not a regular file".into())),
    }
}
