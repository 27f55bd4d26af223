//! The small file that stands in git for the content of an LFS file.

use std::path::{Path, PathBuf};

use provost_core::Problem;

use crate::disk::{io_problem, link_or_copy};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pointer {
    pub(crate) oid: String,
    pub(crate) size: u64,
}

impl Pointer {
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() < MAX_POINTER_BYTES)?;
        let lines = text.strip_prefix(VERSION.trim_end())?.lines();
        let value = |key: &str| lines.clone().find_map(|line| line.strip_prefix(key));
        let oid = value("oid sha256:")
            .filter(|oid| oid.len() == 64 && oid.bytes().all(|it| it.is_ascii_hexdigit()))?;
        Some(Self { oid: oid.into(), size: value("size ")?.parse().ok()? })
    }

    pub(crate) fn text(&self) -> String {
        format!("{VERSION}oid sha256:{}\nsize {}\n", self.oid, self.size)
    }

    /// Where the LFS folder `storage` has its object.
    pub(crate) fn place(&self, storage: &Path) -> PathBuf {
        storage.join("objects").join(&self.oid[..2]).join(&self.oid[2..4]).join(&self.oid)
    }

    pub(crate) fn is_in(&self, storage: &Path) -> bool {
        self.place(storage).metadata().is_ok_and(|found| found.len() == self.size)
    }

    /// Gives the LFS folder `to` the object, if `from` has it.
    pub(crate) fn pass(&self, from: &Path, to: &Path) -> Result<(), Problem> {
        if self.is_in(from) { link_or_copy(&self.place(from), &self.place(to)) } else { Ok(()) }
            .map_err(io_problem(to))
    }
}

const VERSION: &str = "version https://git-lfs.github.com/spec/v1\n";
/// The specification's bound on a pointer's size.
pub(crate) const MAX_POINTER_BYTES: usize = 1024;
