//! Receipts, provenance and repair.

mod exports;
mod forgeries;
mod heads;
mod impact;
mod retention;
mod tampering;
mod views;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use provost_testkit::{Lab, ModelServer, Ran, Turn, tools_dir};
use serde_json::{Value, json};

use crate::{
    fixtures::{QUICK, fix, request},
    publishing::Mocked,
};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

fn run_of(ran: &Ran) -> String {
    text(&ran.json()["run"]).into()
}

/// A member of each object in a list.
fn each<'a>(list: &'a Value, member: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| text(&item[member])).collect()
}

fn key(lab: &Lab) -> String {
    lab.provost(&["key", "show"]).exits(0).stdout.trim().into()
}

/// A run's exported folder, with the key that a reviewer was given.
struct Bundle<'a> {
    lab: &'a Lab,
    dir: PathBuf,
    key: String,
}

impl<'a> Bundle<'a> {
    fn of(lab: &'a Lab, run: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let dir = lab.path(&format!("bundle-{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        lab.provost(&["receipt", "export", run, "--out", dir.to_str().unwrap()]).exits(0);
        Self { lab, dir, key: key(lab) }
    }

    /// As a stranger, who has no home.
    fn check_with(&self, args: &[&str]) -> Ran {
        let mut command =
            self.lab.command(&[&["receipt", "check", self.dir.to_str().unwrap()], args].concat());
        Ran::of(command.env_clear())
    }

    fn check(&self, more: &[&str]) -> Ran {
        self.check_with(&[&["--key", &self.key], more].concat())
    }

    #[track_caller]
    fn valid(&self) -> Value {
        self.check(&["--json"]).exits(0).json()
    }

    #[track_caller]
    fn flaw(&self, more: &[&str]) -> Value {
        self.check(&[&["--json"], more].concat()).exits(1).json()["flaw"].take()
    }

    fn lines(&self) -> Vec<String> {
        fs::read_to_string(self.dir.join("receipts.jsonl")).unwrap().lines().map(str::to_owned).collect()
    }

    fn edit(self, change: impl FnOnce(&mut Vec<String>)) -> Self {
        let mut lines = self.lines();
        change(&mut lines);
        fs::write(self.dir.join("receipts.jsonl"), lines.join("\n") + "\n").unwrap();
        self
    }
}

/// Runs a script of this repository under the Python that has other projects' readers.
fn python(lab: &Lab, script: &str, args: &[&str]) -> Ran {
    let (python, root) = (tools_dir().join("validators/bin/python3"), Path::new(env!("CARGO_MANIFEST_DIR")));
    assert!(python.exists(), "the validators are not installed: run scripts/setup");
    Ran::of(&mut lab.command_for(python, &[&[root.join(script).to_str().unwrap()], args].concat()))
}

/// A run that a person approved, and that opened a pull request.
fn published() -> (Mocked, String) {
    let (mocked, server) =
        (Mocked::new("github"), ModelServer::start(vec![Turn::bash("echo 'héllo \"you\"'"), fix()]));
    let waiting = mocked.lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    mocked.lab.provost(&["approve", &request(&waiting)]).exits(0);
    (mocked, run_of(&waiting))
}

/// A run whose child takes `turns` and then fixes the bug. Returns the two ids.
fn delegated(lab: &Lab, turns: Vec<Turn>) -> (String, String) {
    let turns = [turns, vec![fix()]].concat();
    let server = ModelServer::answering(move |request| {
        match (request.user_texts()[0].contains("Mend it"), request.turns()) {
            (true, turn) if turn < turns.len() => turns[turn].clone(),
            (false, 0) => Turn::call("delegate", json!({"goal": "Mend it", "owns": ["calc.py"]})),
            _ => Turn::finish("Done."),
        }
    });
    let ran = lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--json"]).exits(0);
    (run_of(&ran), text(&ran.json()["children"][0]["run"]).into())
}

/// A run of a program that asks the model twice, and then fixes the bug by itself.
fn hosted(lab: &Lab) -> String {
    let ask = r#"import json, os, urllib.request as web
for messages in (["first question"], ["first question", "second question"]):
    body = json.dumps({"model": "any", "messages": [{"role": "user", "content": text} for text in messages]})
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
    web.urlopen(web.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), headers)).read()
os.system("sed -i 's/a - b/a + b/' calc.py")"#;
    let (server, worker) = (
        ModelServer::answering(|_| Turn::say("An answer.")),
        format!("[worker]\ncommand = ['python3', '-c', {}]", json!(ask)),
    );
    run_of(
        &lab.provost(&["run", &lab.task(&server, "reruns = 0", &format!("{QUICK}\n{worker}")), "--json"])
            .exits(0),
    )
}
