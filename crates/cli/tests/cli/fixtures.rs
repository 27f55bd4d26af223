//! The small project that most tests work on, and the turns that repair it.

use provost_testkit::{Lab, ModelServer, Ran, Service, Turn};
use serde_json::json;

pub(crate) const BROKEN: &str = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n";
pub(crate) const TESTS: &str = "\
import unittest

from calc import add, double


class CalcTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_double(self):
        self.assertEqual(double(4), 8)
";
/// The quickest real check, for tests that are about something else. It goes after a task's `[model]`.
pub(crate) const QUICK: &str = "[[check]]\ncommand = 'python3 -m unittest'";

pub(crate) fn lab(files: &[(&str, &str)]) -> Lab {
    Lab::new(env!("CARGO_BIN_EXE_provost"), files)
}

/// A Python project with one failing and one passing test, and `more`.
pub(crate) fn calc(more: &[(&str, &str)]) -> Lab {
    lab(&[&[("calc.py", BROKEN), ("test_calc.py", TESTS)], more].concat())
}

pub(crate) fn fix() -> Turn {
    Turn::call("edit", json!({"path": "calc.py", "old": "a - b", "new": "a + b"}))
}

/// Has a scripted model take `turns`, fix the bug and finish, under a task with `rest` in it.
/// Returns the report, and the results of all its calls.
pub(crate) fn play(lab: &Lab, turns: Vec<Turn>, rest: &str) -> (Ran, Vec<String>) {
    let server = ModelServer::start([turns, vec![fix()]].concat());
    let ran = lab.provost(&["run", &lab.task(&server, "reruns = 0", &format!("{rest}\n{QUICK}")), "--json"]);
    assert_eq!(server.violations(), [""; 0]);
    (ran, server.requests().last().map(|request| request.results()).unwrap_or_default())
}

/// Declares the tool `send`, which needs no approval and takes its token from `TOKEN`.
pub(crate) fn send_tool(service: &Service) -> String {
    let request = format!("{{ url = '{}/unkeyed', token_env = 'TOKEN' }}", service.url());
    format!("[[tool]]\nname = 'send'\nrequest = {request}\napproval = 'auto'")
}

/// Four children each take the turn `ask`. None gets its reply before all have asked for theirs.
pub(crate) fn children_all_ask(lab: &Lab, ask: Turn, rest: &str) -> Vec<String> {
    let together = std::sync::Barrier::new(4);
    let server = ModelServer::answering(move |request| {
        match (request.user_texts()[0].contains("Tell them"), request.turns()) {
            (true, 0) => {
                together.wait();
                ask.clone()
            }
            (false, 0) => Turn::calls(vec![("delegate", json!({"goal": "Tell them", "tools": ["send"]})); 4]),
            (false, 1) => fix(),
            _ => Turn::finish("Done."),
        }
    });
    lab.provost(&["run", &lab.task(&server, "reruns = 0", &format!("{QUICK}\n{rest}"))]).exits(0);
    let of_children =
        server.requests().into_iter().filter(|request| request.user_texts()[0].contains("Tell them"));
    of_children.flat_map(|request| request.results()).collect()
}

/// A long `sleep` that no other test runs, so that it can be told apart among the host's processes.
pub(crate) fn unique_sleep() -> String {
    static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    format!(
        "sleep 600.{:07}{:03}",
        std::process::id(),
        COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    )
}

pub(crate) fn is_running(command: &str) -> bool {
    std::process::Command::new("pgrep").args(["-f", "-x", command]).output().unwrap().status.success()
}

pub(crate) fn signal(process: &std::process::Child, name: &str) {
    Ran::of(std::process::Command::new("kill").args([name, &process.id().to_string()])).exits(0);
}

pub(crate) fn kill(mut provost: std::process::Child) {
    provost.kill().unwrap();
    provost.wait().unwrap();
}

pub(crate) fn finish(provost: std::process::Child) -> Ran {
    provost.wait_with_output().unwrap().into()
}

/// The id of the request that a report waits on.
#[track_caller]
pub(crate) fn request(ran: &Ran) -> String {
    ran.json()["approvals"][0]["request"].as_str().unwrap_or_else(|| panic!("no request:\n{ran}")).to_owned()
}

/// The kind and state of each operation in a report.
pub(crate) fn operations(ran: &Ran) -> Vec<String> {
    let describe = |operation: &serde_json::Value| {
        format!("{} {}", operation["kind"].as_str().unwrap(), operation["state"].as_str().unwrap())
    };
    ran.json()["operations"].as_array().unwrap().iter().map(describe).collect()
}

/// The id of a report's operation in the place `index`.
pub(crate) fn operation(ran: &Ran, index: usize) -> String {
    ran.json()["operations"][index]["id"].as_str().unwrap().to_owned()
}

/// Runs Provost on a terminal. Each pair is what to wait for, and what then to type.
pub(crate) fn at_a_terminal(lab: &Lab, args: &[&str], dialogue: &[(&str, &str)]) -> Ran {
    let (program, dialogue) = (include_str!("terminal.py"), json!(dialogue).to_string());
    Ran::of(
        &mut lab.command_for(
            "python3",
            &[&["-c", program, &dialogue, env!("CARGO_BIN_EXE_provost")], args].concat(),
        ),
    )
}

/// The artifacts and lines of the lab's journal, each with its digest or its run. Its files hold them compressed.
pub(crate) fn stored_texts(lab: &Lab) -> Vec<(String, String)> {
    let journal = provost_journal::Journal::open(&lab.path("state"), "test").unwrap();
    let (text, mut all) = (|bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned(), Vec::new());
    for digest in journal.artifacts().inventory().unwrap().into_keys() {
        all.push((digest.to_string(), text(&journal.artifact(digest).unwrap())));
    }
    for run in journal.index().all_runs().unwrap() {
        journal.unchecked_lines(&run.id, |line| all.push((run.id.to_string(), text(line)))).unwrap();
    }
    all
}

/// The files, artifacts and runs of the lab's home that hold `text`.
pub(crate) fn holders_of(lab: &Lab, text: &str) -> Vec<String> {
    let found =
        Ran::of(&mut lab.command_for("grep", &["-rlF", "--", text, lab.path("state").to_str().unwrap()]));
    assert_ne!(found.code, Some(2), "{found}");
    let stored =
        stored_texts(lab).into_iter().filter_map(|(name, stored)| stored.contains(text).then_some(name));
    found.stdout.lines().map(String::from).chain(stored).collect()
}
