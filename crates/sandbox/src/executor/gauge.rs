//! Measures what the sandbox uses, from its cgroups where it has them and from `/proc` where it has not.

use std::{fs::File, os::unix::fs::FileExt, time::Duration};

use super::processes;
use crate::{Caps, Exceeded, HOME, protocol::Counter};

/// The folders in memory that a command can write to.
const TEMPORARY: [&str; 5] = ["/tmp", "/var/tmp", HOME, "/dev", "/"];

pub(super) struct Gauge {
    memory: u64,
    tasks: u64,
    temporary: u64,
    counters: Vec<(Counter, File)>,
    /// What was last read of the kills for memory, the refused forks and the bytes in [`TEMPORARY`].
    seen: [u64; 3],
    cpu: Duration,
}

impl Gauge {
    pub(super) fn new(caps: &Caps, counters: Vec<(Counter, File)>) -> Self {
        let (memory, tasks, temporary) = (caps.memory(), caps.tasks(), caps.temporary());
        Self { memory, tasks, temporary, counters, seen: [0; 3], cpu: Duration::ZERO }
    }

    /// A cap that has been run into since the last call. `any_alive` spares a look at `/proc`.
    pub(super) fn exceeded(&mut self, any_alive: bool) -> Option<Exceeded> {
        let (kills, refusals) = (self.read(Counter::MemoryKills), self.read(Counter::RefusedForks));
        let now = [kills.unwrap_or(0), refusals.unwrap_or(0), temporary_bytes()];
        let before = std::mem::replace(&mut self.seen, now);
        let must_look = any_alive && (kills.is_none() || refusals.is_none());
        let all = if must_look { processes::all() } else { Default::default() };
        // A process that hides its pages is charged with all that it has resident.
        let own = |(pid, process): (&i32, &processes::Process)| {
            processes::own_bytes(*pid).unwrap_or(process.resident_bytes)
        };
        let is_over_memory = || {
            all.values().map(|process| process.resident_bytes).sum::<u64>() > self.memory
                && all.iter().map(own).sum::<u64>() > self.memory
        };
        let tasks: u64 = all.values().map(|process| process.threads).sum();
        // Folders that are full stop only a command that adds to them, so that they can be emptied.
        if now[2] >= self.temporary && now[2] > before[2] {
            Some(Exceeded::Temporary(self.temporary))
        } else if now[1] > before[1] || (refusals.is_none() && tasks > self.tasks) {
            Some(Exceeded::Processes(self.tasks))
        } else if now[0] > before[0] || (kills.is_none() && is_over_memory()) {
            Some(Exceeded::Memory(self.memory))
        } else {
            None
        }
    }

    /// Whether more than half of the places for processes are taken.
    pub(super) fn is_crowded(&self) -> bool {
        processes::all().values().map(|process| process.threads).sum::<u64>() > self.tasks / 2
    }

    /// Takes what is in the folders now as given, after the executor's own write.
    pub(super) fn accept_files(&mut self) {
        self.seen[2] = temporary_bytes();
    }

    /// All CPU time so far.
    pub(super) fn cpu(&mut self, any_alive: bool) -> Duration {
        let nanos = self.read(Counter::CpuNanos).map(Duration::from_nanos);
        let counted = nanos.or_else(|| self.read(Counter::CpuMicros).map(Duration::from_micros));
        let now = counted.unwrap_or_else(|| {
            // A process that is reaped between the two readings is missed for now, and never counted twice.
            let reaped = processes::read(1).map_or(Duration::ZERO, |executor| executor.cpu);
            let alive = if any_alive { processes::all() } else { Default::default() };
            reaped + alive.values().map(|process| process.cpu).sum()
        });
        self.cpu = self.cpu.max(now);
        self.cpu
    }

    fn read(&self, wanted: Counter) -> Option<u64> {
        let (_, file) = self.counters.iter().find(|(counter, _)| *counter == wanted)?;
        let mut buffer = [0; 512];
        let length = file.read_at(&mut buffer, 0).ok()?;
        wanted.parse(str::from_utf8(&buffer[..length]).ok()?)
    }
}

fn temporary_bytes() -> u64 {
    let folders = TEMPORARY.iter().filter_map(|dir| rustix::fs::statfs(*dir).ok());
    let in_memory = folders.filter(|found| found.f_type == libc::TMPFS_MAGIC);
    in_memory.map(|found| (found.f_blocks - found.f_bfree) * found.f_bsize as u64).sum()
}
