//! Caps on what a command uses. Each hog here stops by itself at a few times its cap, so a cap that fails harms nothing.

use std::{fs, path::PathBuf};

use provost_testkit::{ModelServer, Ran, Turn, wait_until};

use crate::fixtures::{QUICK, calc, fix, is_running, kill, play, unique_sleep};

const CAPS: &str = "[limits]\nmemory = '256M'\nprocesses = 40\ndisk = '32M'\noutput = '2M'\ncpus = 1";
const FORK_LOOP: &str = "for _ in $(seq 160); do sleep 20 & done; wait";
const MEMORY_HOG: &str =
    "python3 -c \"import time; held = [b'x' * 2**20 for _ in range(700)]; time.sleep(20)\"; sleep 20";
const FILLER: &str = "for part in $(seq 24); do head -c 4M /dev/zero >filler-$part; done; sleep 20";

/// Runs each of `commands` under [`CAPS`] in a run that must go on to be accepted, and returns their results.
/// It does so as Provost is, and again where it can make no cgroup.
fn under_caps(commands: &[&str], check: impl Fn(&[String])) {
    for has_cgroups in [true, false] {
        let lab = calc(&[]);
        let server =
            ModelServer::start(commands.iter().map(|command| Turn::bash(command)).chain([fix()]).collect());
        let task = lab.task(&server, "reruns = 0", &format!("{CAPS}\n{QUICK}"));
        let hidden = ["--dev-bind", "/", "/", "--tmpfs", "/sys/fs/cgroup", env!("CARGO_BIN_EXE_provost")];
        let run = ["run", &task, "--json"];
        let mut provost = if has_cgroups {
            lab.command(&run)
        } else {
            lab.command_for("bwrap", &[&hidden[..], &run].concat())
        };
        let report = Ran::of(&mut provost).exits(0).json();
        assert_eq!(report["changed"], serde_json::json!(["calc.py"]));
        assert!(has_cgroups || !report["sandbox"].to_string().contains("cgroup v"), "{}", report["sandbox"]);
        check(&server.requests().last().unwrap().results());
    }
}

#[track_caller]
fn ended_by(result: &str, message: &str, key: &str) {
    let last = result.lines().last().unwrap();
    assert!(last.contains(message) && last.contains(&format!("(`{key}` under [limits])")), "{last}");
}

#[test]
fn a_fork_loop_ends_its_command_and_spares_an_earlier_server() {
    under_caps(&["sleep 60 >/dev/null &", FORK_LOOP, "pgrep -c sleep"], |results| {
        ended_by(&results[1], "cap of 40 processes", "processes");
        assert_eq!(results[2], "1\n[exit code 0]");
    });
}

#[test]
fn a_fork_loop_in_the_background_is_killed_and_the_worker_is_told() {
    let wait = "while [[ ! -e /tmp/begun ]] || kill -0 $(</tmp/begun) 2>/dev/null; do sleep 0.05; done";
    under_caps(
        &[&format!("({FORK_LOOP}) >/dev/null 2>&1 & echo $! >/tmp/begun"), wait, "pgrep -c sleep"],
        |results| {
            assert!(results.concat().contains("cap of 40 processes"), "{results:?}");
            assert!(results[2].starts_with("0\n"), "{results:?}");
        },
    );
}

#[test]
fn a_memory_hog_ends_its_command() {
    under_caps(&[MEMORY_HOG, "pgrep -c 'python|sleep'"], |results| {
        ended_by(&results[0], "256 MiB of memory", "memory");
        assert_eq!(results[1], "0\n[exit code 1]");
    });
}

#[test]
fn a_disk_filler_ends_its_command_and_the_worker_can_delete_what_it_wrote() {
    for folder in [".", "/tmp"] {
        let (fill, tidy) = (format!("cd {folder}; {FILLER}"), format!("cd {folder}; rm filler-*"));
        let again = format!("cd {folder}; head -c 16M /dev/zero >filler && rm filler");
        under_caps(&[&fill, "true", &tidy, &again], |results| {
            ended_by(&results[0], "cap of 32 MiB", "disk");
            assert_eq!(results[1..4], ["[exit code 0]"; 3]);
        });
    }
}

#[test]
fn endless_output_ends_its_command() {
    under_caps(&["yes | head -c 64M; sleep 20"], |results| ended_by(&results[0], "cap of 2 MiB", "output"));
}

#[test]
fn a_check_that_meets_a_cap_is_cut_short_and_the_verdict_names_the_cap() {
    let lab = calc(&[]);
    lab.repo.commit(&[("provost.toml", &format!("{CAPS}\n{QUICK}"))]);
    lab.repo.replace(
        "calc.py",
        "return a - b",
        "print('x' * 2**23, flush=True); __import__('time').sleep(20)",
    );
    let ran = lab.provost(&["verify", "--json", "--reruns", "0"]).exits(1).says("(`output` under [limits])");
    assert!(ran.reasons().contains(&"cut_short".into()), "{ran}");
}

#[test]
fn the_report_says_what_was_in_force_and_commands_see_the_same() {
    // The bounding set is left out. Some builds of bubblewrap leave the newest capabilities in it, and it grants
    // nothing under `no_new_privs`: `grep` has been through an exec, so its sets show all that one can gain.
    let look = "grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\\t'; \
                touch /etc/new; python3 -c \"import ctypes; c = ctypes.CDLL(None, use_errno=True); \
                [print(c.syscall(call, 0, 0), ctypes.get_errno()) for call in (425, 467)]\"";
    let (ran, results) = play(&calc(&[]), vec![Turn::bash(look)], CAPS);
    let report = ran.exits(0).json();
    let layers = report["sandbox"].as_array().unwrap();
    let names: Vec<_> = layers.iter().map(|layer| layer["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["memory", "processes", "cpu", "disk", "output", "capabilities", "seccomp", "landlock", "overlays"]
    );
    let strength =
        |name: &str| layers.iter().find(|layer| layer["name"] == name).unwrap()["strength"].clone();
    assert_eq!(
        ["disk", "output", "capabilities", "seccomp"].map(strength),
        ["best_effort", "hard", "hard", "hard"]
    );
    assert_ne!(strength("cpu"), "absent");
    let none_held = ["Inh", "Prm", "Eff", "Amb"].map(|set| format!("Cap{set}:0000000000000000\n")).concat();
    assert!(results[0].starts_with(&format!("{none_held}NoNewPrivs:1\nSeccomp:2\n")), "{}", results[0]);
    // `/etc` is in memory, and only Landlock keeps it from being written to.
    assert_eq!(results[0].contains("Permission denied"), strength("landlock") == "hard", "{}", results[0]);
    // The calls are `io_uring_setup` and `open_tree_attr` on every architecture. Error 38 is "not implemented".
    assert!(results[0].ends_with("-1 38\n-1 38\n[exit code 0]"), "{}", results[0]);
}

/// The cgroups that the Provost with this process id made, which lie directly below the test's own.
fn cgroups_of(pid: u32) -> Vec<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
    let own = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let below =
        own.filter_map(|(names, path)| fs::read_dir(format!("/sys/fs/cgroup/{names}{path}")).ok()).flatten();
    let prefix = format!("provost-sandbox-{pid}-");
    below
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
        .map(|entry| entry.path())
        .collect()
}

#[test]
fn no_cgroup_outlasts_a_run_or_the_next_start_after_a_kill() {
    let (lab, sleep) = (calc(&[]), unique_sleep());
    let server = ModelServer::start(vec![Turn::bash(&sleep), fix()]);
    let killed = lab.spawn(&["run", &lab.task(&server, "reruns = 0", QUICK)]);
    wait_until("the command starts", || is_running(&sleep));
    let (pid, made) = (killed.id(), cgroups_of(killed.id()));
    kill(killed);
    let is_empty = |dir: &PathBuf| fs::read(dir.join("cgroup.procs")).unwrap_or_default().is_empty();
    wait_until("the sandboxes die", || made.iter().all(is_empty));
    let resumed = lab.spawn(&["resume", "--json"]);
    let (next, report) = (resumed.id(), crate::fixtures::finish(resumed).exits(0).json());
    assert_eq!(report["sandbox"].to_string().contains("cgroup v"), !made.is_empty());
    assert_eq!([cgroups_of(pid), cgroups_of(next)].concat(), [""; 0].map(PathBuf::from));
}
