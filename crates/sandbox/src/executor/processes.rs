//! The sandbox's processes, as `/proc` shows them.

use std::{collections::HashMap, fs, time::Duration};

use rustix::param::{clock_ticks_per_second, page_size};

pub(super) struct Process {
    pub(super) parent: i32,
    pub(super) group: i32,
    /// In clock ticks since boot, with the process id to order those of one tick.
    pub(super) started: (u64, i32),
    pub(super) ended: bool,
    pub(super) threads: u64,
    pub(super) resident_bytes: u64,
    /// The process's own processor time, and that of the children which it has reaped.
    pub(super) cpu: Duration,
}

/// All but the executor.
pub(super) fn all() -> HashMap<i32, Process> {
    let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let pids = names.filter_map(|name| name.to_str()?.parse().ok()).filter(|pid| *pid != 1);
    pids.filter_map(|pid| Some((pid, read(pid)?))).collect()
}

pub(super) fn read(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name comes before these fields, in brackets, and may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
    let ticks: u64 = (11..15).filter_map(number).sum();
    Some(Process {
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        started: (number(19)?, pid),
        // A process whose first thread has ended shows as a zombie while its other threads run.
        ended: *fields.first()? == "Z" && number(17)? == 1,
        threads: number(17)?,
        resident_bytes: number(21)? * page_size() as u64,
        cpu: Duration::from_millis(ticks * 1000 / clock_ticks_per_second()),
    })
}

/// The memory that only its end would free, with pages that it shares counted in part. This is slow.
pub(super) fn own_bytes(pid: i32) -> Option<u64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let kibibytes = |name: &str| {
        rollup
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    Some((kibibytes("Pss:")?.saturating_sub(kibibytes("Pss_File:").unwrap_or(0))) << 10)
}
