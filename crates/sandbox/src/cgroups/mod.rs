//! Makes a sandbox's cgroups, always below Provost's own, and removes them.

mod hierarchy;
#[cfg(test)]
mod tests;

use std::{
    fs::{self, File},
    io,
    os::fd::{AsFd, BorrowedFd},
    path::{Path, PathBuf},
    process,
    sync::atomic::{AtomicU64, Ordering},
};

pub(crate) use hierarchy::Hierarchy;

use crate::{Caps, protocol::Counter};

const PREFIX: &str = "provost-sandbox-";
/// A name can be taken, and another process's sweep can remove a cgroup that is not yet locked.
const MAX_ATTEMPTS: usize = 4;
const CPU_PERIOD_MICROS: u64 = 100_000;
/// The most that the kernel takes for `pids.max`.
const MAX_PIDS: u64 = 4 << 20;

/// Drop it after its last process has ended.
#[derive(Debug)]
pub(crate) struct Cgroup {
    dir: PathBuf,
    /// Held while it is in use. The kernel releases it however Provost ends, which marks the cgroup as stale.
    _lock: File,
    /// The names of the caps that it holds.
    holds: Vec<String>,
    is_v2: bool,
    counters: Vec<(Counter, File)>,
    /// The executor joins by writing to it. On v1, a thread that moves itself need not wait for the kernel's
    /// global lock, which takes longer than all the rest of a start.
    door: File,
}

impl Cgroup {
    /// `None` if the hierarchy has nothing for `caps`, or will not be written to.
    pub(crate) fn create(hierarchy: &Hierarchy, caps: &Caps) -> Option<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        if !hierarchy.is_v2 && hierarchy.controllers == ["cpu"] && caps.cpus.is_none() {
            return None;
        }
        (0..MAX_ATTEMPTS).find_map(|_| {
            let name = format!("{PREFIX}{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
            let dir = hierarchy.own.join(name);
            fs::create_dir(&dir).ok()?;
            Self::configure(&dir, hierarchy, caps).inspect_err(|_| _ = fs::remove_dir(&dir)).ok()
        })
    }

    fn configure(dir: &Path, hierarchy: &Hierarchy, caps: &Caps) -> io::Result<Self> {
        let lock = File::open(dir)?;
        lock.lock()?;
        let is_v2 = hierarchy.is_v2;
        let pick = |v2, v1| if is_v2 { v2 } else { v1 };
        let door = File::options().write(true).open(dir.join(pick("cgroup.procs", "tasks")))?;
        let (mut holds, mut counters) = (Vec::new(), Vec::new());
        let set = |name: &str, value: &dyn ToString| write(&dir.join(name), &value.to_string()).is_ok();
        let mut count =
            |counter, name| counters.extend(File::open(dir.join(name)).map(|file| (counter, file)));
        if hierarchy.has("memory") && set(pick("memory.max", "memory.limit_in_bytes"), &caps.memory()) {
            // Only a kernel that counts swap has this file.
            set(
                pick("memory.swap.max", "memory.memsw.limit_in_bytes"),
                &if is_v2 { 0 } else { caps.memory() },
            );
            count(Counter::MemoryKills, pick("memory.events", "memory.oom_control"));
            holds.push("memory".into());
        }
        // The executor takes one place.
        if hierarchy.has("pids") && set("pids.max", &caps.tasks().saturating_add(1).min(MAX_PIDS)) {
            count(Counter::RefusedForks, "pids.events");
            holds.push("processes".into());
        }
        if let Some(quota) =
            caps.cpus.filter(|_| hierarchy.has("cpu")).map(|cpus| u64::from(cpus) * CPU_PERIOD_MICROS)
        {
            let is_set = if is_v2 {
                set("cpu.max", &format!("{quota} {CPU_PERIOD_MICROS}"))
            } else {
                set("cpu.cfs_period_us", &CPU_PERIOD_MICROS) && set("cpu.cfs_quota_us", &quota)
            };
            holds.extend(is_set.then(|| "cpu".into()));
        }
        count(if is_v2 { Counter::CpuMicros } else { Counter::CpuNanos }, pick("cpu.stat", "cpuacct.usage"));
        Ok(Self { dir: dir.into(), _lock: lock, holds, is_v2, counters, door })
    }

    pub(crate) fn description(&self) -> (Vec<String>, String) {
        (self.holds.clone(), if self.is_v2 { "cgroup v2" } else { "cgroup v1" }.into())
    }

    pub(crate) fn counters(&self) -> impl Iterator<Item = (Counter, BorrowedFd<'_>)> {
        self.counters.iter().map(|(counter, file)| (*counter, file.as_fd()))
    }

    pub(crate) fn door(&self) -> BorrowedFd<'_> {
        self.door.as_fd()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.dir);
    }
}

/// Removes the cgroups that a killed Provost left. The kernel refuses to remove one that has a process.
pub(crate) fn sweep(hierarchy: &Hierarchy) {
    let entries = fs::read_dir(&hierarchy.own).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        if let Some(_lock) = File::open(entry.path()).ok().filter(|stale| stale.try_lock().is_ok()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// A control file that is missing is a feature that is missing, so it is never created.
fn write(file: &Path, value: &str) -> io::Result<()> {
    io::Write::write_all(&mut File::options().write(true).truncate(true).open(file)?, value.as_bytes())
}
