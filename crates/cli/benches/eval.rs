//! What the evaluator adds to 1,000 trials, in time and memory. The worker is scripted, and succeeds four times in five.

#![allow(clippy::print_stdout)]

use std::{fs, sync::Mutex, time::Instant};

use provost_testkit::{Dice, Lab, ModelServer, Turn, watch_memory};
use serde_json::{Value, json};

const TEST: &str =
    "import unittest, it\nclass T(unittest.TestCase):\n    def test(self): self.assertTrue(it.works)\n";

fn main() {
    let lab = Lab::new(env!("CARGO_BIN_EXE_provost"), &[("it.py", "works = False\n"), ("test_it.py", TEST)]);
    let dice = Mutex::new(Dice::default());
    let server = ModelServer::answering(move |_| {
        let mend = ("write", json!({"path": "it.py", "content": "works = True\n"}));
        let mend = dice.lock().unwrap().chance(0.8).then_some(mend);
        Turn::calls(mend.into_iter().chain([("finish", json!({"summary": "Done."}))]).collect())
    });
    server.forget_requests();
    let top = format!("repo = {:?}\nreruns = 0", lab.repo.root());
    let task =
        lab.task(&server, &top, "[[check]]\ncommand = 'python3 -m unittest'\n[limits]\nrepair_rounds = 0");
    fs::create_dir_all(lab.path("suite/task/grader")).unwrap();
    fs::rename(task, lab.path("suite/task.toml")).unwrap();
    fs::write(lab.path("suite/task/grader/test_hidden.py"), TEST).unwrap();

    for trials in ["100", "1000"] {
        let (suite, out, since) = (lab.path("suite"), lab.path(trials), Instant::now());
        let paths = [suite.to_str().unwrap(), "--out", out.to_str().unwrap()];
        let flags = ["--trials", trials, "-k", "3", "--jobs", "1", "--json"];
        let peak = watch_memory(&mut lab.spawn(&[&["eval"], &paths[..], &flags].concat()));
        let (whole, read) =
            (since.elapsed().as_secs_f64(), |name| fs::read_to_string(out.join(name)).unwrap());
        let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        let own: f64 = read("trials.jsonl")
            .lines()
            .filter_map(|line| parse(line)["result"]["own_seconds"].as_f64())
            .sum();
        let [any, all] =
            ["pass_at_k", "pass_hat_k"].map(|name| parse(&read("report.json"))[name].as_f64().unwrap());
        println!(
            "{trials:>4} trials: {whole:.1} s, of which runs and gradings {own:.1} s: {:+.1}%; {peak:.1} MiB; pass@3 {any:.3}, pass^3 {all:.3}",
            (whole / own - 1.0) * 100.0
        );
    }
}
