//! Tells whether anything in the workspace has changed, at no cost when nothing has.

use std::{
    fs,
    mem::MaybeUninit,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::git::staging::is_litter;

const WRITES: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub struct Watch {
    root: PathBuf,
    /// Absent until it begins, and while the system will not watch so many folders.
    queue: Option<OwnedFd>,
}

impl Watch {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root, queue: None }
    }

    /// Whether anything may have changed since this was last asked. It errs towards yes.
    pub fn saw_change(&mut self) -> bool {
        let (mut changed, mut has_new_folders) = (self.queue.is_none(), self.queue.is_none());
        if let Some(queue) = &self.queue {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(queue, &mut buffer);
            while let Ok(event) = events.next() {
                changed = true;
                has_new_folders |= event.events().intersects(ReadFlags::ISDIR | ReadFlags::QUEUE_OVERFLOW);
            }
        }
        if has_new_folders {
            self.begin();
        }
        changed
    }

    /// Watches each folder that is there now. Until then, anything may have changed.
    pub fn begin(&mut self) {
        let queue =
            self.queue.take().or_else(|| inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok());
        self.queue = queue.filter(|queue| watch_all(queue, &self.root));
    }
}

fn watch_all(queue: &OwnedFd, root: &Path) -> bool {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        if inotify::add_watch(queue, &folder, WRITES).is_err() {
            return false;
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let counts = |entry: &fs::DirEntry| {
            entry.file_name() != ".git" && !is_litter(&entry.file_name().to_string_lossy())
        };
        folders.extend(below.filter(counts).map(|entry| entry.path()));
    }
    true
}
