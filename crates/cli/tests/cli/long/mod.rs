//! Long and parallel runs: budgets, rates, tokens, children, compaction and memory.

mod budgets;
mod children;
mod compaction;
mod memory;
mod tokens;

use provost_testkit::{Lab, Request, Turn};
use serde_json::{Value, json};

/// A token out costs a thousandth of a dollar and one in nothing, so a call reserves exactly one dollar.
const PRICED: &str = "max_output_tokens = 1000\nprice = { input = 0, output = 1000 }";

fn delegate(briefs: impl IntoIterator<Item = Value>) -> Turn {
    Turn::calls(briefs.into_iter().map(|brief| ("delegate", brief)).collect())
}

/// `count` children that own nothing.
fn crowd(count: usize) -> Turn {
    delegate((0..count).map(|index| json!({"goal": format!("child {index}")})))
}

/// The goal of the child that made the request, or `None` for a run that an operator started.
fn child_goal(request: &Request) -> Option<String> {
    let goal = request.user_texts()[0].lines().nth(1).unwrap().to_owned();
    (goal != "Make the tests pass").then_some(goal)
}

/// A call that needs no sandbox.
fn idle() -> Turn {
    Turn::call("recall", json!({"digest": "00000000"}))
}

/// The run's events, as the journal has them.
fn events(lab: &Lab, run: &str) -> Vec<Value> {
    let lines = lab.provost(&["log", run, "--json"]).exits(0).stdout;
    lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["params"]["event"].clone())
        .collect()
}

fn observations(lab: &Lab, run: &Value, kind: &str) -> Vec<Value> {
    let all = events(lab, run.as_str().unwrap()).into_iter().map(|event| event["observation"].clone());
    all.filter(|observation| observation["kind"] == kind).collect()
}
