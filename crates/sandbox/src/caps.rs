//! How much of the machine a sandbox may use, and the record of what held it to that.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

const DEFAULT_PROCESSES: u64 = 8192;
const DEFAULT_DISK_BYTES: u64 = 64 << 30;
const DEFAULT_OUTPUT_BYTES: u64 = 1 << 30;

/// What is not given has a default that ordinary builds never meet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caps {
    /// The memory of all processes together. The default is three quarters of the machine's.
    pub memory_bytes: Option<u64>,
    /// Processes and threads at one time. By default 8,192.
    pub processes: Option<u64>,
    /// The number of processors. The default is all of the machine's.
    pub cpus: Option<u32>,
    /// The size of the files written since the sandbox started. By default 64 GiB.
    pub disk_bytes: Option<u64>,
    /// What one command may print. By default 1 GiB.
    pub output_bytes: Option<u64>,
}

impl Caps {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn memory(&self) -> u64 {
        self.memory_bytes.unwrap_or_else(|| {
            let machine = rustix::system::sysinfo();
            (machine.totalram as u64 * u64::from(machine.mem_unit) / 4 * 3) >> 20 << 20
        })
    }

    pub(crate) fn tasks(&self) -> u64 {
        self.processes.unwrap_or(DEFAULT_PROCESSES)
    }

    pub(crate) fn disk(&self) -> u64 {
        self.disk_bytes.unwrap_or(DEFAULT_DISK_BYTES)
    }

    /// The size of `/tmp` and of each other folder in memory. Full ones must leave room for the `rm` that empties them.
    pub(crate) fn temporary(&self) -> u64 {
        self.disk().min(self.memory() / 2).max(1)
    }

    pub(crate) fn output(&self) -> u64 {
        self.output_bytes.unwrap_or(DEFAULT_OUTPUT_BYTES)
    }
}

/// The cap that a command ran into, with its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exceeded {
    Memory(u64),
    Processes(u64),
    Disk(u64),
    /// The part of the disk cap that is for folders in memory.
    Temporary(u64),
    Output(u64),
    Cpu(Duration),
}

impl Exceeded {
    /// The cap's key under `[limits]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Memory(_) => "memory",
            Self::Processes(_) => "processes",
            Self::Disk(_) | Self::Temporary(_) => "disk",
            Self::Output(_) => "output",
            Self::Cpu(_) => "compute",
        }
    }
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memory(bytes) => write!(f, "the sandbox ran out of its {} of memory", size(bytes)),
            Self::Processes(most) => write!(f, "the sandbox reached its cap of {most} processes and threads"),
            Self::Disk(bytes) => write!(f, "the files written reached the cap of {}", size(bytes)),
            Self::Temporary(bytes) => write!(
                f,
                "the files in /tmp and the home folder reached their cap of {}, which is at most half the memory",
                size(bytes)
            ),
            Self::Output(bytes) => write!(f, "the output passed the cap of {}", size(bytes)),
            Self::Cpu(time) => {
                write!(f, "the {:.1} s of CPU time that were left ran out", time.as_secs_f64())
            }
        }?;
        write!(f, " (`{}` under [limits])", self.key())
    }
}

fn size(bytes: u64) -> String {
    match [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter().find(|(_, bits)| bytes >> bits > 0) {
        Some((unit, bits)) if bytes.trailing_zeros() >= bits => format!("{} {unit}", bytes >> bits),
        Some((unit, bits)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << bits) as f64),
        None => format!("{bytes} bytes"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    /// Nothing inside can get past it.
    Hard,
    /// Usage is measured from time to time, so a command can overshoot the cap or hide from it.
    BestEffort,
    Absent,
}

/// One cap or layer, as it really was in a sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enforced {
    pub name: String,
    pub strength: Strength,
    /// The means by which the cap is enforced, or the reason why it is not.
    pub by: String,
}

impl Enforced {
    pub(crate) fn new(name: &str, strength: Strength, by: impl Into<String>) -> Self {
        Self { name: name.into(), strength, by: by.into() }
    }
}
