//! Puts the executor under the sandbox's caps: in its cgroups, or else under rlimits.

use std::{fs::File, io::Write};

use rustix::{
    process::{Resource, Rlimit, getrlimit, setrlimit},
    thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity},
};

use crate::{Caps, Enforced, Strength, protocol::Begin};

/// The rlimit lies this far above the cap, so that the executor sees the cap passed and can say so.
const SPARE_PROCESSES: u64 = 16;
/// `RLIMIT_DATA` counts memory that is reserved and never used, so it is only a backstop, this far above the cap.
const SPARE_DATA_BYTES: u64 = 4 << 30;

/// `doors` are the files by which to join the cgroups. Also returns whether all were joined.
pub(super) fn apply(begin: &Begin, doors: impl Iterator<Item = File>) -> (Vec<Enforced>, bool) {
    let joined = begin.cgroups.iter().zip(doors).filter(|(_, door)| { door }.write_all(b"0").is_ok());
    let joined: Vec<_> = joined.map(|(cgroup, _)| cgroup).collect();
    let by_cgroup = |name: &str| {
        let (_, kind) = joined.iter().find(|(holds, _)| holds.iter().any(|held| held == name))?;
        Some(Enforced::new(name, Strength::Hard, kind))
    };
    let caps = &begin.caps;
    lower(Resource::Core, 0);
    // One byte more, so that a single file that meets this has passed the cap.
    let each_file = if lower(Resource::Fsize, caps.disk().saturating_add(1)) {
        ", with RLIMIT_FSIZE for each file"
    } else {
        ""
    };
    let enforced = vec![
        by_cgroup("memory").unwrap_or_else(|| memory(caps)),
        by_cgroup("processes").unwrap_or_else(|| processes(caps, begin.is_root_outside)),
        by_cgroup("cpu").unwrap_or_else(|| cpus(caps)),
        Enforced::new("disk", Strength::BestEffort, format!("measured while commands run{each_file}")),
        Enforced::new("output", Strength::Hard, "counted by the executor"),
    ];
    (enforced, joined.len() == begin.cgroups.len())
}

fn memory(caps: &Caps) -> Enforced {
    // Sanitizers reserve terabytes, so there is no such rlimit unless the operator asked for a cap.
    let has_rlimit =
        caps.memory_bytes.is_some_and(|cap| lower(Resource::Data, cap.saturating_add(SPARE_DATA_BYTES)));
    let backstop = if has_rlimit { ", with RLIMIT_DATA for each process" } else { "" };
    Enforced::new(
        "memory",
        Strength::BestEffort,
        format!("measured by the executor{backstop}; no cgroup could be made"),
    )
}

fn processes(caps: &Caps, is_root: bool) -> Enforced {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    // Before 5.14 it counted all of the user's processes on the machine, and it never binds root.
    let binds = version >= vec![5, 14] && !is_root;
    if binds && lower(Resource::Nproc, caps.tasks().saturating_add(SPARE_PROCESSES)) {
        Enforced::new("processes", Strength::Hard, "RLIMIT_NPROC")
    } else {
        Enforced::new("processes", Strength::BestEffort, "counted by the executor; no cgroup could be made")
    }
}

fn cpus(caps: &Caps) -> Enforced {
    let Some(most) = caps.cpus else { return Enforced::new("cpu", Strength::Absent, "`cpus` is not set") };
    let pinned = sched_getaffinity(None).and_then(|allowed| {
        // Counting from the CPU that the scheduler chose spreads sandboxes over the machine.
        let (mut chosen, first) = (CpuSet::new(), sched_getcpu());
        let in_turn = (0..CpuSet::MAX_CPU).map(|step| (first + step) % CpuSet::MAX_CPU);
        in_turn.filter(|cpu| allowed.is_set(*cpu)).take(most as usize).for_each(|cpu| chosen.set(cpu));
        sched_setaffinity(None, &chosen)
    });
    match pinned {
        Ok(()) => Enforced::new("cpu", Strength::BestEffort, "CPU affinity, which a command can widen"),
        Err(why) => Enforced::new("cpu", Strength::Absent, format!("no cgroup, and no CPU affinity: {why}")),
    }
}

/// Without a capability, nothing can raise it again.
fn lower(resource: Resource, to: u64) -> bool {
    let Rlimit { current, maximum } = getrlimit(resource);
    let lowered = |limit: Option<u64>| Some(limit.map_or(to, |limit| limit.min(to)));
    setrlimit(resource, Rlimit { current: lowered(current), maximum: lowered(maximum) }).is_ok()
}
