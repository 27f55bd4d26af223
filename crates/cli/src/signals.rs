//! Turns Ctrl-C and its kin into an orderly stop.

use std::sync::OnceLock;

use provost::Halt;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Without a handler a signal acts as a crash, which is safe too, so failing to set one is no error.
pub(crate) fn halt_on_signals() -> Halt {
    static HALT: OnceLock<Halt> = OnceLock::new();
    HALT.get_or_init(register).clone()
}

fn register() -> Halt {
    let halt = Halt::default();
    // Under `nohup`, a hang-up is ignored from the start and must stay so.
    for signal in
        [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|signal| *signal != SIGHUP || !is_ignored(*signal))
    {
        if signal == SIGINT {
            // A second Ctrl-C does not wait.
            let _ = signal_hook::flag::register_conditional_shutdown(signal, 130, halt.flag());
        }
        let _ = signal_hook::flag::register(signal, halt.flag());
    }
    halt
}

fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
