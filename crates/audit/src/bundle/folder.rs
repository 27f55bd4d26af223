//! Reads a folder that nobody vouches for. No link is followed, no pipe is waited on, and every read is bounded.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    os::fd::OwnedFd,
    path::Path,
};

use rustix::{
    fs::{Dir, Mode, OFlags},
    io::Errno,
};

use super::Flaw;

const MAX_LINE_BYTES: u64 = 8 << 20;
const MAX_LOG_BYTES: u64 = 4 << 30;
const MAX_ENTRIES: usize = 2_000_000;

pub(super) struct Folder {
    dir: OwnedFd,
    /// The folder's path in the bundle, with a final slash unless it is the bundle itself.
    prefix: String,
}

impl Folder {
    pub(super) fn open(path: &Path) -> Result<Self, Flaw> {
        let dir = rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        let unreadable = |errno: Errno| {
            Flaw::new(
                "unreadable",
                &path.to_string_lossy(),
                format!("it cannot be read as a folder: {errno}"),
            )
        };
        Ok(Self { dir: dir.map_err(unreadable)?, prefix: String::new() })
    }

    pub(super) fn path_of(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(super) fn flaw(&self, code: &'static str, name: &str, message: impl Into<String>) -> Flaw {
        Flaw::new(code, &self.path_of(name), message)
    }

    /// `name` is one of ours, a digest or a run's id, and so never a path.
    fn entry(&self, name: &str) -> Result<Option<File>, Flaw> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        match rustix::fs::openat(&self.dir, name, flags, Mode::empty()) {
            Ok(entry) => Ok(Some(entry.into())),
            Err(Errno::NOENT) => Ok(None),
            Err(Errno::LOOP) => {
                Err(self.flaw("escapes", name, "it is a link, which could lead out of the bundle"))
            }
            Err(errno) => Err(self.unreadable(name, &errno.into())),
        }
    }

    pub(super) fn unreadable(&self, name: &str, error: &std::io::Error) -> Flaw {
        self.flaw("unreadable", name, format!("it cannot be read: {error}"))
    }

    pub(super) fn folder(&self, name: &str) -> Result<Option<Self>, Flaw> {
        match self.entry(name)? {
            Some(dir) if !dir.metadata().is_ok_and(|facts| facts.is_dir()) => {
                Err(self.flaw("unreadable", name, "it is not a folder"))
            }
            dir => Ok(dir.map(|dir| Self { dir: dir.into(), prefix: self.path_of(name) + "/" })),
        }
    }

    /// A reader that ends where the file ended when it was opened.
    pub(super) fn file(&self, name: &str, max_bytes: u64) -> Result<Option<std::io::Take<File>>, Flaw> {
        let Some(file) = self.entry(name)? else { return Ok(None) };
        match file.metadata().map_err(|error| self.unreadable(name, &error))? {
            facts if !facts.is_file() => Err(self.flaw("unreadable", name, "it is not a plain file")),
            facts if facts.len() > max_bytes => Err(self.flaw(
                "oversized",
                name,
                format!("it has {} bytes, and may have {max_bytes}", facts.len()),
            )),
            facts => Ok(Some(file.take(facts.len()))),
        }
    }

    pub(super) fn read(&self, name: &str, max_bytes: u64) -> Result<Option<Vec<u8>>, Flaw> {
        let Some(mut file) = self.file(name, max_bytes)? else { return Ok(None) };
        let mut bytes = Vec::with_capacity(file.limit() as usize);
        file.read_to_end(&mut bytes).map_err(|error| self.unreadable(name, &error))?;
        Ok(Some(bytes))
    }

    pub(super) fn lines(&self, name: &str) -> Result<Option<Lines>, Flaw> {
        let lines = |file| Lines {
            reader: BufReader::with_capacity(1 << 16, file),
            file: self.path_of(name),
            line: Vec::new(),
            number: 0,
        };
        Ok(self.file(name, MAX_LOG_BYTES)?.map(lines))
    }

    /// How many entries are not `known`, and the path of the first. A link is refused even if nothing reads it.
    pub(super) fn strangers(&self, known: impl Fn(&str) -> bool) -> Result<(usize, Option<String>), Flaw> {
        let (mut count, mut first) = (0, None::<String>);
        for (seen, entry) in
            Dir::read_from(&self.dir).map_err(|errno| self.unreadable("", &errno.into()))?.enumerate()
        {
            let entry = entry.map_err(|errno| self.unreadable("", &errno.into()))?;
            let name = entry.file_name().to_string_lossy();
            if seen > MAX_ENTRIES {
                return Err(self.flaw("oversized", "", format!("it holds more than {MAX_ENTRIES} files")));
            } else if entry.file_type() == rustix::fs::FileType::Symlink {
                return Err(self.flaw("escapes", &name, "it is a link, which could lead out of the bundle"));
            } else if ![".", ".."].contains(&&*name) && !known(&name) {
                (count, first) = (count + 1, first.into_iter().chain([self.path_of(&name)]).min());
            }
        }
        Ok((count, first))
    }
}

pub(super) struct Lines {
    reader: BufReader<std::io::Take<File>>,
    file: String,
    /// The latest, without its newline.
    pub(super) line: Vec<u8>,
    /// The latest line's number, counted from 1.
    pub(super) number: u64,
}

impl Lines {
    /// Returns false at the end.
    pub(super) fn advance(&mut self) -> Result<bool, Flaw> {
        self.line.clear();
        self.number += 1;
        let read = self.reader.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut self.line);
        let bytes = read.map_err(|error| self.flaw("unreadable", format!("it cannot be read: {error}")))?;
        if self.line.pop_if(|last| *last == b'\n').is_none() && bytes as u64 > MAX_LINE_BYTES {
            return Err(self.flaw("oversized", format!("the line is longer than {MAX_LINE_BYTES} bytes")));
        }
        Ok(bytes > 0)
    }

    /// A flaw in the latest line.
    pub(super) fn flaw(&self, code: &'static str, message: impl Into<String>) -> Flaw {
        Flaw { line: Some(self.number), ..Flaw::new(code, &self.file, message) }
    }
}
