//! Kills all of a command that must end, and spares what earlier commands left running.
//!
//! A process can leave its group, its session and its parent, but cannot change when it started. So
//! the command's processes are those that started after it and descend from nothing older.

use std::{
    collections::HashSet,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::processes::{self, Process};

/// How long to go on with processes that keep forking or will not die.
const MAX_TIME: Duration = Duration::from_secs(10);

/// `started` is as [`Process`] has it.
pub(super) fn kill_command(started: (u64, i32), earlier_groups: &HashSet<i32>) {
    // A fork loop would otherwise fill each place as soon as it was freed.
    signal_all(Signal::STOP);
    let since = Instant::now();
    while since.elapsed() < MAX_TIME {
        let all = processes::all();
        let is_older =
            |process: &Process| process.started < started || earlier_groups.contains(&process.group);
        let belongs = |process| {
            !std::iter::successors(Some(process), |child: &&Process| all.get(&child.parent))
                .take(all.len())
                .any(is_older)
        };
        let victims: Vec<_> = all.iter().filter(|(_, process)| !process.ended && belongs(process)).collect();
        if victims.is_empty() {
            break;
        }
        for pid in victims.into_iter().filter_map(|(pid, _)| Pid::from_raw(*pid)) {
            let _ = kill_process(pid, Signal::KILL);
        }
        thread::sleep(Duration::from_millis(1));
    }
    signal_all(Signal::CONT);
}

pub(super) fn kill_all() {
    signal_all(Signal::KILL);
    let since = Instant::now();
    while since.elapsed() < MAX_TIME && processes::all().values().any(|process| !process.ended) {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Signals every other process of the sandbox in one step, and none outside it. This works only from process 1.
fn signal_all(signal: Signal) {
    assert_eq!(std::process::id(), 1, "only the executor signals a whole sandbox");
    let _ = kill_process_group(Pid::INIT, signal);
}
