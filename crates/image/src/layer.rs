//! Applies an image's layers to its root.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Read},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use provost_core::{Digest, Problem};
use tar::{Entry, EntryType};

use crate::{
    error::{corrupt, from_io, outside_root, quoted, too_large, within},
    paths::resolve_entry,
    readers::HeaderBound,
};

/// The most bytes of all an image's layers, once they are decompressed.
const MAX_UNPACKED_BYTES: u64 = 32 << 30;
/// The most entries of all an image's layers, counting the folders that they only imply.
const MAX_ENTRIES: u64 = 2_000_000;

const WHITEOUT_PREFIX: &[u8] = b".wh.";
/// What follows the prefix in the entry that makes its folder opaque.
const OPAQUE: &[u8] = b".wh..opq";

/// A root that is being unpacked.
pub(crate) struct Unpacker<'a> {
    root: &'a Path,
    bytes_left: u64,
    entries_left: u64,
    /// The places that the current layer has written, and their folders. Its whiteouts spare them. Each is kept as a
    /// digest, so that long names cannot fill the memory.
    written: HashSet<Digest>,
    /// The places of devices and pipes, so that hard links to them are skipped too.
    skipped: HashSet<Digest>,
}

impl<'a> Unpacker<'a> {
    pub(crate) fn new(root: &'a Path) -> Self {
        let (written, skipped) = Default::default();
        Self { root, bytes_left: MAX_UNPACKED_BYTES, entries_left: MAX_ENTRIES, written, skipped }
    }

    /// Applies one decompressed layer, and reads it to its end.
    pub(crate) fn apply(&mut self, mut layer: impl Read) -> Result<(), Problem> {
        self.written.clear();
        let bound = HeaderBound::default();
        let mut archive = tar::Archive::new(bound.watch(&mut layer));
        let mut entries = archive.entries().map_err(from_io)?;
        while let Some((mut entry, header_bytes)) = bound.next(&mut entries).map_err(from_io)? {
            self.charge(entry.size().saturating_add(header_bytes), 1)?;
            self.apply_entry(&mut entry)?;
            io::copy(&mut entry, &mut io::sink()).map_err(from_io)?;
        }
        let padding = io::copy(&mut layer.take(self.bytes_left + 1), &mut io::sink()).map_err(from_io)?;
        self.charge(padding, 0)
    }

    fn charge(&mut self, bytes: u64, entries: u64) -> Result<(), Problem> {
        self.bytes_left = (self.bytes_left.checked_sub(bytes)).ok_or_else(|| {
            too_large(format!("the image unpacks to more than {} GiB", MAX_UNPACKED_BYTES >> 30))
        })?;
        self.entries_left = (self.entries_left.checked_sub(entries))
            .ok_or_else(|| too_large(format!("the image has more than {MAX_ENTRIES} files")))?;
        Ok(())
    }

    fn apply_entry(&mut self, entry: &mut Entry<impl Read>) -> Result<(), Problem> {
        let (kind, path) = (entry.header().entry_type(), entry.path().map_err(from_io)?.into_owned());
        if kind.is_pax_global_extensions() {
            return Ok(());
        }
        let place = resolve_entry(self.root, &path)?;
        let (Some(folder), Some(name)) = (place.parent().filter(|_| place != self.root), place.file_name())
        else {
            return if kind.is_dir() { Ok(()) } else { Err(outside_root(&path)) };
        };
        match name.as_bytes().strip_prefix(WHITEOUT_PREFIX) {
            Some(b"" | b"." | b"..") => Err(outside_root(&path)),
            Some(OPAQUE) => children(folder).and_then(|all| self.remove_lower(all)).map_err(from_io),
            Some(hidden) => self.remove_lower(vec![folder.join(OsStr::from_bytes(hidden))]).map_err(from_io),
            None => {
                self.make_folders(folder)?;
                for written in place.ancestors().take_while(|above| *above != self.root) {
                    self.written.insert(key(written));
                }
                self.write(entry, &place)
                    .map_err(|error| within(format!("`{}`", quoted(path.display())), from_io(error)))
            }
        }
    }

    /// Makes the folders that a layer leaves to be implied.
    fn make_folders(&mut self, folder: &Path) -> Result<(), Problem> {
        let missing: Vec<_> =
            folder.ancestors().take_while(|above| above.symlink_metadata().is_err()).collect();
        self.charge(0, missing.len() as u64)?;
        missing.into_iter().rev().try_for_each(|folder| make_folder(folder, 0o755)).map_err(from_io)
    }

    fn write(&mut self, entry: &mut Entry<impl Read>, place: &Path) -> io::Result<()> {
        let kind = entry.header().entry_type();
        // This drops the setuid, setgid and sticky bits, and lets nobody but the owner write.
        let mode = entry.header().mode()? & 0o755;
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        // Old tar files mark a folder only by the slash after its name.
        if kind.is_dir() || (kind.is_file() && entry.path_bytes().ends_with(b"/")) {
            return make_folder(place, mode);
        }
        if kind.is_hard_link() {
            return self.link(&target, place);
        }
        remove(place)?;
        match kind {
            EntryType::Symlink if target.as_os_str().is_empty() => {
                Err(io::Error::other("a link has no target"))
            }
            EntryType::Symlink => symlink(target, place),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                write_file(entry, place, mode)
            }
            _ => {
                self.skipped.insert(key(place));
                Ok(())
            }
        }
    }

    fn link(&self, target: &Path, place: &Path) -> io::Result<()> {
        if resolve_entry(self.root, target).map_err(io::Error::other)? == place {
            return Ok(());
        }
        remove(place)?;
        // The removal may have changed where the target leads.
        let original = resolve_entry(self.root, target).map_err(io::Error::other)?;
        match original.symlink_metadata() {
            // If the original is a symbolic link, this links to the link itself.
            Ok(found) if !found.is_dir() => fs::hard_link(original, place),
            Err(_) if self.skipped.contains(&key(&original)) => Ok(()),
            _ => Err(io::Error::other(corrupt(format!(
                "a hard link leads to `{}`, which is not a file in the image",
                quoted(target.display())
            )))),
        }
    }

    /// Removes what earlier layers put at or below these places, wherever in its layer the whiteout stands.
    fn remove_lower(&self, mut places: Vec<PathBuf>) -> io::Result<()> {
        while let Some(place) = places.pop() {
            if self.written.contains(&key(&place)) {
                places.extend(children(&place)?)
            } else {
                remove(&place)?
            }
        }
        Ok(())
    }
}

fn key(place: &Path) -> Digest {
    Digest::of(place.as_os_str().as_bytes())
}

/// Whether `place` is a folder, and not a link to one.
fn is_folder(place: &Path) -> bool {
    place.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn children(place: &Path) -> io::Result<Vec<PathBuf>> {
    if is_folder(place) {
        fs::read_dir(place)?.map(|child| Ok(child?.path())).collect()
    } else {
        Ok(Vec::new())
    }
}

fn remove(place: &Path) -> io::Result<()> {
    match fs::remove_file(place) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        Err(_) if is_folder(place) => fs::remove_dir_all(place),
        outcome => outcome,
    }
}

/// A folder that is there already keeps its content.
fn make_folder(place: &Path, mode: u32) -> io::Result<()> {
    if !is_folder(place) {
        remove(place)?;
        fs::create_dir(place)?;
    }
    fs::set_permissions(place, Permissions::from_mode(mode | 0o700))
}

fn write_file(entry: &mut Entry<impl Read>, place: &Path, mode: u32) -> io::Result<()> {
    let mut file = File::create_new(place)?;
    if io::copy(entry, &mut file)? != entry.size() {
        return Err(io::Error::other("it ends in the middle of a file"));
    }
    file.set_permissions(Permissions::from_mode(mode | 0o600))?;
    // Python ignores its compiled files unless their sources keep their times.
    let seconds = entry.header().mtime().unwrap_or_default();
    file.set_modified(UNIX_EPOCH.checked_add(Duration::from_secs(seconds)).unwrap_or(UNIX_EPOCH))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::layers::{Item, tar};

    #[test]
    fn the_bounds_span_layers_and_count_implied_folders_and_padding() {
        let dir = tempfile::tempdir().unwrap();
        let mut unpacker = Unpacker { entries_left: 4, ..Unpacker::new(dir.path()) };
        unpacker.apply(&tar(&[Item::File("a/b/c", "")])[..]).unwrap();
        let problem = unpacker.apply(&tar(&[Item::File("d/e", "")])[..]).unwrap_err();
        assert_eq!(problem.message, "the image has more than 2000000 files");

        let mut unpacker = Unpacker { bytes_left: 4096, ..Unpacker::new(dir.path()) };
        assert_eq!(unpacker.apply(io::repeat(0)).unwrap_err().code(), "image_too_large");
    }
}
