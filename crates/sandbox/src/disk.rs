//! Watches, from the host, how much a sandbox has written.
//!
//! Free space costs almost nothing to read, but others use it too. So it only tells when the sandbox
//! could have reached its cap, and then the sandbox's own folders are measured.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use crate::{Caps, Exceeded};

/// What one command may add when the cap is already passed, so that it can tidy up.
const SLACK_BYTES: u64 = 1 << 20;
/// Others' deletions can hide writes from the free space, so a long command is also measured this often.
const MEASURE_EVERY: Duration = Duration::from_secs(2);
/// Measuring the disk takes at most one part in this many of the time.
const MEASURE_SHARE: u32 = 100;
/// Entries beyond this many go uncounted, so that a tree made to be endless does not hold Provost up.
const MAX_ENTRIES: usize = 5_000_000;

#[derive(Debug)]
pub(crate) struct DiskWatch {
    cap: u64,
    /// The cap or, while that is passed, a little more than is there.
    ceiling: u64,
    /// Each folder, with the free bytes on its file system when last read.
    dirs: Vec<(PathBuf, u64)>,
    /// Files that changed before this are not the sandbox's.
    since: SystemTime,
    measured: u64,
    /// The most that can have been written since it was measured.
    perhaps: u64,
    /// Absent under the default cap, which is too far off to be worth it.
    pause: Option<Duration>,
    waiting_since: Instant,
}

impl DiskWatch {
    pub(crate) fn new(dirs: Vec<PathBuf>, caps: &Caps) -> Self {
        let dirs = dirs.into_iter().map(|dir| (dir.clone(), free_bytes(&dir))).collect();
        let (cap, pause) = (caps.disk(), caps.disk_bytes.map(|_| MEASURE_EVERY));
        let (since, waiting_since) = (SystemTime::now(), Instant::now());
        Self { cap, ceiling: cap, dirs, since, measured: 0, perhaps: 0, pause, waiting_since }
    }

    /// The cap that was exceeded by what was written between commands, if any.
    pub(crate) fn command_starts(&mut self) -> Option<Exceeded> {
        self.waiting_since = Instant::now();
        self.exceeded()
    }

    /// The cap, if what is written has grown past it.
    pub(crate) fn exceeded(&mut self) -> Option<Exceeded> {
        let falls = self.dirs.iter_mut().map(|(dir, free)| {
            let now = free_bytes(dir);
            std::mem::replace(free, now).saturating_sub(now)
        });
        // The folders are nearly always on one file system, which must not be counted once for each.
        self.perhaps += falls.max().unwrap_or(0);
        let is_due = self.pause.is_some_and(|pause| self.waiting_since.elapsed() >= pause);
        if self.measured + self.perhaps <= self.cap && !is_due {
            return None;
        }
        let ceiling = self.ceiling;
        self.settle();
        if self.measured > ceiling {
            return Some(Exceeded::Disk(self.cap));
        }
        self.ceiling = self.ceiling.min(ceiling);
        None
    }

    /// Takes what is there now as given.
    pub(crate) fn settle(&mut self) {
        self.measure();
        self.ceiling = if self.measured > self.cap { self.measured + SLACK_BYTES } else { self.cap };
    }

    fn measure(&mut self) {
        let (began, mut linked, mut room) = (Instant::now(), HashSet::new(), MAX_ENTRIES);
        let since = self.since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let mut folders: Vec<PathBuf> = self.dirs.iter().map(|(dir, _)| dir.clone()).collect();
        (self.measured, self.perhaps) = (0, 0);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(room) {
                room -= 1;
                let Ok(found) = entry.metadata() else { continue };
                // No program can set back the time at which a file last changed.
                let is_new = (found.ctime(), found.ctime_nsec())
                    >= (since.as_secs() as i64, since.subsec_nanos().into());
                if is_new && (found.nlink() == 1 || linked.insert((found.dev(), found.ino()))) {
                    self.measured += found.blocks() * 512;
                }
                folders.extend(found.is_dir().then(|| entry.path()));
            }
        }
        self.pause = self.pause.map(|_| MEASURE_EVERY.max(began.elapsed() * MEASURE_SHARE));
        self.waiting_since = Instant::now();
    }
}

fn free_bytes(dir: &Path) -> u64 {
    rustix::fs::statvfs(dir).map_or(0, |found| found.f_bfree * found.f_frsize)
}
