//! Kills all of a command that ran out of time, and spares what earlier commands left running.
//!
//! A process can leave its group, its session and its parent, but cannot change when it started. So
//! the command's processes are those that started after it and descend from nothing older.

use std::{
    collections::{HashMap, HashSet},
    fs, thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

/// How long to go on with processes that keep forking or will not die.
const MAX_TIME: Duration = Duration::from_secs(10);

struct Process {
    parent: i32,
    group: i32,
    /// In clock ticks since boot, with the process id to order those of one tick.
    started: (u64, i32),
    ended: bool,
}

pub(super) fn kill_command(pid: i32, earlier_groups: &HashSet<i32>) {
    // It has not been reaped yet, so it is listed even if it has just ended.
    let Some(command) = read(pid) else { return };
    let since = Instant::now();
    while since.elapsed() < MAX_TIME {
        let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
        let pids = names.filter_map(|name| name.to_str()?.parse().ok()).filter(|pid| *pid != 1);
        let all: HashMap<i32, Process> = pids.filter_map(|pid| Some((pid, read(pid)?))).collect();
        let is_older =
            |process: &Process| process.started < command.started || earlier_groups.contains(&process.group);
        let belongs = |process| {
            !std::iter::successors(Some(process), |child: &&Process| all.get(&child.parent))
                .take(all.len())
                .any(is_older)
        };
        let victims: Vec<_> = all.iter().filter(|(_, process)| !process.ended && belongs(process)).collect();
        if victims.is_empty() {
            return;
        }
        for pid in victims.into_iter().filter_map(|(pid, _)| Pid::from_raw(*pid)) {
            let _ = kill_process(pid, Signal::KILL);
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn read(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name comes before these fields, in brackets, and may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some(Process {
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        started: (fields.get(19)?.parse().ok()?, pid),
        // A process whose first thread has ended shows as a zombie while its other threads run.
        ended: *fields.first()? == "Z" && *fields.get(17)? == "1",
    })
}
