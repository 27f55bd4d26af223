//! `eval` and `tune`. Every worker here is scripted, so no figure says anything about a model.

mod comparing;
mod suites;
mod trials;
mod tuning;

use std::fs;

use provost_testkit::{Lab, ModelServer, Ran, Request, Turn};
use serde_json::json;

use crate::fixtures::{BROKEN, QUICK, TESTS, lab};

/// Refuses a patch that only fits the visible test.
const GRADER: &str = "import unittest\nfrom calc import add\n\n\nclass Hidden(unittest.TestCase):\n    \
    def test_unseen_marker(self):\n        self.assertEqual(add(1, 1), 2)\n";

struct Suite {
    lab: Lab,
}

impl Suite {
    /// Each task has the broken calculator, and its own name in its goal.
    fn of(names: &[&str], stated: &str) -> Self {
        let suite = Self { lab: lab(&[("README", "")]) };
        suite.write("suite/suite.toml", stated);
        for name in names {
            suite.task(name, "");
            suite.write(&format!("suite/{name}/repo/calc.py"), BROKEN);
            suite.write(&format!("suite/{name}/repo/test_calc.py"), TESTS);
        }
        suite
    }

    fn task(&self, name: &str, top: &str) {
        let text =
            format!("goal = 'Mend <{name}>'\nreruns = 0\n{top}\n{QUICK}\n[limits]\nrepair_rounds = 0\n");
        self.write(&format!("suite/{name}.toml"), &text);
    }

    fn write(&self, name: &str, text: &str) -> String {
        let path = self.lab.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self.path(name)
    }

    fn path(&self, name: &str) -> String {
        self.lab.path(name).to_str().unwrap().into()
    }

    /// Writes settings for `server`, and returns their path.
    fn config(&self, name: &str, server: &ModelServer, rest: &str) -> String {
        let model = format!("[model]\nname = 'scripted'\nurl = '{}'\nkey_env = 'TEST_KEY'\n", server.url());
        self.write(&format!("{name}.toml"), &(model + rest))
    }

    fn run(&self, command: &str, args: &[&str]) -> Ran {
        self.lab.provost(&[&[command, &self.path("suite")], args].concat())
    }
}

fn is_for(request: &Request, task: &str) -> bool {
    request.user_texts()[0].contains(&format!("<{task}>"))
}

/// One turn that changes the sum to `new`, and finishes.
fn mend_with(new: &str) -> Turn {
    let edit = json!({"path": "calc.py", "old": "a - b", "new": new});
    Turn::calls(vec![("edit", edit), ("finish", json!({"summary": "Done."}))])
}

fn mend_if(does: bool) -> Turn {
    if does { mend_with("a + b") } else { Turn::finish("Done.") }
}

/// A worker that calls these tools, one a turn, and then mends the sum.
fn calling(tools: &'static [&'static str]) -> ModelServer {
    ModelServer::answering(|request| match tools.get(request.turns()) {
        Some(tool) => Turn::call(tool, json!({"text": "Mended."})),
        None => mend_if(true),
    })
}
