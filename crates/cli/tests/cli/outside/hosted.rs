//! Any program as the worker, behind the metering proxy.

use provost_testkit::{Fault, Lab, ModelServer, Ran, Service, Turn, wait_until};
use serde_json::json;

use super::FETCH;
use crate::fixtures::{QUICK, calc, holders_of, is_running, kill, operations, request, unique_sleep};

/// A whole agent: it runs each reply as a command, and retries any error for ever.
const AGENT: &str = r#"
import json, os, subprocess, sys, time, urllib.request
messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    body = {"model": "a-dearer-model", "messages": messages, "web_search_options": {}}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"})
    try:
        text = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    except OSError:
        time.sleep(0.05)
        continue
    if text.startswith("Done"):
        break
    output = subprocess.run(text, shell=True, capture_output=True, text=True).stdout
    messages += [{"role": "assistant", "content": text}, {"role": "user", "content": output or "nothing"}]
"#;
const FIX: &str = "sed -i 's/a - b/a + b/' calc.py";
const WORKER: &str = "[worker]\ncommand = ['python3', 'agent.py', '{prompt}']";

fn rig() -> Lab {
    calc(&[("agent.py", AGENT), ("fetch.py", FETCH), ("key.txt", Lab::KEY)])
}

fn run(lab: &Lab, server: &ModelServer, rest: &str) -> Ran {
    lab.provost(&["run", &lab.task(server, "reruns = 0", &format!("{rest}\n{QUICK}\n{WORKER}")), "--json"])
}

fn commands(commands: &[&str]) -> ModelServer {
    let commands: Vec<String> = commands.iter().map(|command| (*command).to_owned()).collect();
    ModelServer::answering(move |request| {
        Turn::say(commands.get(request.turns()).map_or("Done, I think.", String::as_str))
    })
}

#[test]
fn an_exit_is_only_a_request_to_finish_and_every_call_is_capped_and_journalled() {
    let lab = rig();
    let server = ModelServer::answering(|request| {
        match (request.user_texts()[0].contains("Not accepted"), request.turns()) {
            (true, 0) => Turn::say(&format!("{FIX}; echo $OPENAI_API_KEY; cat key.txt")),
            _ => Turn::say("Done, and all tests pass."),
        }
    });
    server.require_key(Lab::KEY);
    let report = run(&lab, &server, "max_output_tokens = 77").exits(0).json();
    let usage = &report["usage"];
    assert_eq!(
        (&usage["repair_rounds"], &usage["model_calls"], &usage["tokens"]),
        (&json!(1), &json!(3), &json!(360))
    );
    assert_eq!(
        (&report["summary"], &report["agent"]),
        (&json!("Done, and all tests pass."), &json!("python3"))
    );
    for request in server.requests() {
        assert_eq!((request.output_cap(), &request.body["model"]), (Some(77), &json!("scripted")));
        assert!(
            request.body.get("web_search_options").is_none() && !request.body.to_string().contains(Lab::KEY)
        );
    }
    assert_eq!(server.requests()[2].user_texts()[1].matches("[secret removed]").count(), 1);
    lab.provost(&["log", "--full"]).says(FIX);
    assert_eq!(holders_of(&lab, Lab::KEY), [""; 0]);
}

#[test]
fn promise_5_an_agent_that_retries_for_ever_is_stopped_by_its_budget_and_resumes_with_its_files() {
    let (lab, sleep) = (rig(), unique_sleep());
    let background = format!("{FIX}; {sleep} >/dev/null 2>&1 &");
    let server =
        ModelServer::answering(move |request| match request.user_texts()[0].contains("Earlier work") {
            true => Turn::say("Done."),
            false => Turn::say(&background).usage(100, 1000),
        });
    let priced = "max_output_tokens = 1000\nprice = { input = 0, output = 4000 }\n[limits]\nusd = 10";
    assert_eq!(run(&lab, &server, priced).exits(4).json()["usage"]["usd"], 8.0);
    lab.provost(&["resume"]).exits(4);
    assert!(server.billed().1 == 2000 && !is_running(&sleep));
    lab.provost(&["resume", "--usd", "20"]).exits(0);
}

#[test]
fn a_failing_model_or_a_broken_agent_blocks_and_costs_no_repair_round() {
    let lab = rig();
    let server = ModelServer::answering(|_| Turn::say("Done").after(Fault::Status(500, "{}".into())));
    let report = run(&lab, &server, "retries = 2").exits(6).json();
    assert_eq!((server.requests().len(), &report["usage"]["repair_rounds"]), (3, &json!(0)));
    lab.repo.commit(&[("agent.py", "import absent_module")]);
    assert_eq!(run(&lab, &server, "").exits(6).says("No module named").json()["code"], "agent_failed");
    lab.provost(&["run", &lab.task(&server, "", "[worker]\ncommand = ['absent-agent']")])
        .exits(2)
        .says("is not on PATH");
    lab.provost(&["run", &lab.task(&server, "forbid = ['bash']", WORKER)]).exits(2).says("cannot forbid");
}

#[test]
fn an_agents_write_waits_for_approval_and_a_kill_costs_only_its_conversation() {
    let (mut lab, service, sleep) = (rig(), Service::start(), unique_sleep());
    lab.set("SERVICE_TOKEN", Service::TOKEN);
    let post = format!("python3 fetch.py POST {}/unkeyed '{{}}'", service.url());
    let server =
        commands(&[&format!("test -e started || {{ touch started; {FIX}; {sleep}; }}; rm started"), &post]);
    let tool = format!(
        "[[tool]]\nname = 'submit'\nrequest = {{ url = '{}/unkeyed', token_env = 'SERVICE_TOKEN' }}",
        service.url()
    );
    let provost =
        lab.spawn(&["run", &lab.task(&server, "reruns = 0", &format!("{QUICK}\n{WORKER}\n{tool}"))]);
    wait_until("the agent's command", || is_running(&sleep));
    kill(provost);
    let waiting = lab.provost(&["resume", "--json"]).exits(3);
    assert_eq!(service.records().len(), 0);
    let done = lab.provost(&["approve", &request(&waiting), "--json"]).exits(0);
    assert_eq!((operations(&done), service.records().len()), (vec!["submit confirmed".to_owned()], 1));
    assert_eq!(done.json()["changed"], json!(["calc.py"]));
}
