//! Makes tar files, including those that the `tar` crate would refuse to write.

use tar::{Builder, EntryType, Header};

pub(crate) const MODIFIED: u64 = 1_700_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    File(&'a str, &'a str),
    Folder(&'a str),
    Symlink(&'a str, &'a str),
    HardLink(&'a str, &'a str),
    /// An entry without content, with its type and mode.
    Other(&'a str, EntryType, u32),
}

pub(crate) fn header(path: &str, kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_mtime(MODIFIED);
    header.set_size(size);
    header.set_cksum();
    header
}

pub(crate) fn tar(items: &[Item]) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    for item in items {
        let (path, kind, mode, content, target) = match *item {
            Item::File(path, content) => (path, EntryType::Regular, 0o644, content, ""),
            Item::Folder(path) => (path, EntryType::Directory, 0o755, "", ""),
            Item::Symlink(path, target) => (path, EntryType::Symlink, 0o777, "", target),
            Item::HardLink(path, target) => (path, EntryType::Link, 0o644, "", target),
            Item::Other(path, kind, mode) => (path, kind, mode, "", ""),
        };
        let mut header = header(path, kind, mode, content.len() as u64);
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}
