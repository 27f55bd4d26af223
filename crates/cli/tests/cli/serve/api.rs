//! Runs that are started, followed and decided through the API.

use std::io::BufRead;

use provost_testkit::{ModelServer, Turn, wait_until};
use serde_json::{Value, json};

use super::{Served, actors, grant, id, waiting};
use crate::fixtures::{QUICK, calc, fix, is_running, kill, play, signal, unique_sleep};

/// The data of each message after `ready`.
fn messages(served: &Served, path: &str, headers: &[(&str, &str)]) -> impl Iterator<Item = Value> + use<> {
    let lines = served.open(&format!("GET /api{path}"), headers, "").lines().map(Result::unwrap);
    let mut data = lines.filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok());
    assert_eq!(data.next(), Some(json!({})));
    data
}

fn redact(lab: &provost_testkit::Lab, text: &str) {
    std::fs::write(lab.path("leak"), text).unwrap();
    let mut redact = lab.command(&["redact", "--text", "--reason", "a leak"]);
    provost_testkit::Ran::of(redact.stdin(std::fs::File::open(lab.path("leak")).unwrap())).exits(0);
}

#[test]
fn a_run_is_started_paused_resumed_and_followed_without_the_command_line() {
    let (lab, server) = (calc(&[]), ModelServer::start(vec![Turn::bash("echo looking"), fix()]));
    let mut served = Served::start(&lab, &["--task", &lab.task(&server, "reruns = 0", QUICK)]);
    served.token = grant(&lab, "ci", "approver");
    let mut changes = messages(&served, "/stream", &[]);
    let run = served.start_run(json!({"task": "task", "goal": "Mend add", "limits": {"tool_calls": 1}}));
    let paused = changes.find(|run| !run["needs"].is_null()).unwrap();
    assert_eq!(
        (&paused["run"], &paused["needs"], &paused["title"]),
        (&json!(run), &json!("budget"), &json!("Mend add"))
    );

    let followed = messages(&served, &format!("/runs/{run}/stream"), &[("last-event-id", "2")]);
    served.post(&format!("/runs/{run}/resume"), json!({"tool_calls": 5})).is(202);
    let report = served.once(&run, "completed");
    let status = lab.provost(&["status", "--json"]).json();
    status.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&report[name], value, "{name}"));
    let events = served.get(&format!("/runs/{run}/events?from=3"))["events"].as_array().unwrap().clone();
    assert_eq!(followed.take(events.len()).collect::<Vec<_>>(), events);
    assert!(events.iter().any(|event| event["subject"] == "echo looking"));
    assert_eq!(actors(&lab, &run, "provost.run.started"), ["web:ci"]);

    let log = lab.provost(&["log", "--json"]).stdout;
    assert_eq!(served.get(&format!("/runs/{run}/events/7"))["line"], log.lines().nth(7).unwrap());
    assert_eq!(served.get(&format!("/runs/{run}/diff"))["patch"], lab.provost(&["diff"]).stdout);
    let points = served.get(&format!("/runs/{run}/budget"))["points"].as_array().unwrap().clone();
    assert_eq!(
        (&points[0]["tokens"], &points.last().unwrap()["tokens"]),
        (&json!(0), &status["usage"]["tokens"])
    );
    let (graph, why) = (served.get(&format!("/runs/{run}/graph")), lab.provost(&["why", "--json"]).json());
    assert_eq!(graph["edges"].as_array().unwrap().len(), why["edges"].as_array().unwrap().len());
    served.post(&format!("/runs/{run}/cancel"), json!({})).is(409);
}

#[test]
fn of_many_approvals_at_once_one_counts_and_its_effect_can_be_undone() {
    let (bench, run, request) = waiting();
    let served = Served::start(&bench.lab, &[]);
    let approve = || served.post(&format!("/requests/{request}/approve"), json!({})).status;
    let mut statuses =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(approve)).map(|it| it.join().unwrap()));
    statuses.sort_unstable();
    assert_eq!(statuses, [202, 409, 409, 409]);
    let operation = format!("{run}-op1");
    assert_eq!(
        (&served.once(&run, "completed")["undoable"], bench.service.records().len()),
        (&json!([operation]), 1)
    );
    served.post(&format!("/operations/{operation}/resolve"), json!({"happened": false})).is(409);
    served.post(&format!("/operations/{operation}/undo"), json!({})).is(202);
    assert_eq!((&served.once(&run, "completed")["undoable"], bench.service.records().len()), (&json!([]), 0));
}

#[test]
fn a_run_is_cancelled_wherever_it_is_held_and_a_stopping_server_interrupts_its_own() {
    let (lab, sleep) = (calc(&[]), unique_sleep());
    let command = sleep.clone();
    let server = ModelServer::answering(move |_| Turn::bash(&command));
    let task = lab.task(&server, "", QUICK);
    let mut served = Served::start(&lab, &["--task", &task]);
    let latest = |served: &Served| {
        wait_until("the command runs", || is_running(&sleep));
        served.get("/runs?only=active")["runs"][0]["run"].as_str().unwrap().to_owned()
    };
    let cancel = |served: &Served| {
        let run = latest(served);
        served.post(&format!("/runs/{run}/cancel"), json!({})).is(202);
        served.once(&run, "cancelled");
        assert_eq!(actors(&lab, &run, "provost.run.stopped"), ["web:on-call"]);
        served.post(&format!("/runs/{run}/resume"), json!({})).is(409);
    };
    served.token = grant(&lab, "on-call", "approver");
    let mut elsewhere = lab.spawn(&["run", &task]);
    cancel(&served);
    assert_eq!(elsewhere.wait().unwrap().code(), Some(7));
    served.start_run(json!({"task": "task"}));
    cancel(&served);

    let crashing = lab.spawn(&["run", &task]);
    latest(&served);
    kill(crashing);
    wait_until("the crash is in the inbox", || {
        served.get("/runs?only=inbox")["runs"][0]["needs"] == "resuming"
    });
    wait_until("its command is gone", || !is_running(&sleep));

    let run = served.start_run(json!({"task": "task"}));
    latest(&served);
    signal(&served.process, "-TERM");
    assert_eq!((served.process.wait().unwrap().code(), is_running(&sleep)), (Some(0), false));
    assert_eq!(actors(&lab, &run, "provost.run.stopped").len(), 1);
    assert_eq!(lab.provost(&["status", &run, "--json"]).json()["status"], "interrupted");
}

#[test]
fn a_live_run_says_what_it_is_setting_up_and_each_message_to_it_is_signed_by_its_sender() {
    let (lab, server, sleep) = (calc(&[]), ModelServer::start(vec![fix()]), unique_sleep());
    let task = lab.task(&server, "reruns = 0", &format!("{QUICK}\n[sandbox]\nsetup = '{sleep}'"));
    let mut served = Served::start(&lab, &["--task", &task]);
    let run = served.start_run(json!({"task": "task"}));
    wait_until("the set-up is shown", || served.get(&format!("/runs/{run}"))["setting_up"] == sleep);
    for name in ["reviewer", "on-call"] {
        served.token = grant(&lab, name, "approver");
        served.post(&format!("/runs/{run}/message"), json!({"text": format!("From: {name}")})).is(202);
    }
    signal(&served.process, "-TERM");
    served.process.wait().unwrap();
    let quick = lab.task(&server, "reruns = 0", &format!("{QUICK}\n[sandbox]\nsetup = 'true'"));
    lab.provost(&["resume", &run, "--task", &quick]).exits(0);
    let turns = Served::start(&lab, &[]).get(&format!("/runs/{run}/conversation"))["turns"].clone();
    assert_eq!(
        [0, 1].map(|place| json!([turns[place]["by"], turns[place]["text"]])),
        [json!(["web:reviewer", "From: reviewer"]), json!(["web:on-call", "From: on-call"])]
    );
}

#[test]
fn the_list_is_paged_and_searched_and_forgets_what_is_redacted() {
    let (lab, server) = (calc(&[]), ModelServer::answering(|_| Turn::finish("Done.")));
    let served = Served::start(
        &lab,
        &["--task", &lab.task(&server, "", &format!("{QUICK}\n[limits]\nrepair_rounds = 0"))],
    );
    let runs = ["First hunter2hunter2", "Second one", "Third one"].map(|goal| {
        let run = served.start_run(json!({"task": "task", "goal": goal}));
        served.once(&run, "failed");
        run
    });
    let ids = |query: &str| {
        let page = served.get(&format!("/runs?{query}"));
        json!([
            page["runs"].as_array().unwrap().iter().map(|run| &run["run"]).collect::<Vec<_>>(),
            page["next"],
            page["total"]
        ])
    };
    assert_eq!(ids("limit=2"), json!([[runs[2], runs[1]], runs[1], 3]));
    assert_eq!(ids(&format!("limit=2&before={}", runs[1])), json!([[runs[0]], null, 3]));
    assert_eq!(ids("q=ONE+second&only=failed"), json!([[runs[1]], null, 1]));
    assert_eq!((ids("only=inbox"), ids("q=hunter2")), (json!([[], null, 0]), json!([[runs[0]], null, 1])));
    redact(&lab, "hunter2hunter2");
    assert_eq!(ids("q=hunter2"), json!([[], null, 0]));
}

#[test]
#[ignore = "in the slow suite"]
fn a_long_run_is_thinned_and_paged_and_a_changed_line_is_found_out() {
    let lab = calc(&[]);
    let turns = (0..220).map(|step| Turn::bash(&format!("echo {step}"))).collect();
    let done = play(&lab, turns, "").0.exits(0);
    let (run, served) = (id(&done), Served::start(&lab, &[]));
    let budget = served.get(&format!("/runs/{run}/budget"));
    let calls: Vec<_> =
        budget["points"].as_array().unwrap().iter().map(|it| it["tool_calls"].as_u64().unwrap()).collect();
    assert!((200..=400).contains(&calls.len()) && calls.is_sorted() && calls.ends_with(&[221]), "{calls:?}");
    assert_eq!(served.get(&format!("/runs/{run}/budget")), budget);
    let graph = served.get(&format!("/runs/{run}/graph?limit=30"));
    let nodes = graph["nodes"].as_array().unwrap();
    let edge = nodes.iter().find(|node| node["more"] != 0).unwrap()["id"].as_str().unwrap();
    assert_eq!(
        (nodes.len(), &served.get(&format!("/runs/{run}/graph?from={edge}"))["nodes"][0]["id"]),
        (30, &json!(edge))
    );
    let latest = served.get(&format!("/runs/{run}/events?limit=1"));
    assert_eq!(
        (&latest["events"][0]["title"], latest["total"].as_u64()),
        (&json!("Completed"), latest["events"][0]["seq"].as_u64().map(|seq| seq + 1))
    );

    // Far from the end, a step's number comes from the run's start, and near it from its state.
    for step in [3, 219] {
        let events = served.get(&format!("/runs/{run}/events?step={step}&limit=4"))["events"].clone();
        assert_eq!(
            (&events[0]["step"], &events[3]["subject"]),
            (&json!(step), &json!(format!("echo {}", step - 1)))
        );
    }
    let first = served.get(&format!("/runs/{run}/search?q=ECHO+0"));
    let second = served.get(&format!("/runs/{run}/search?q=ECHO+0&before={}", first["next"]));
    assert_eq!(
        (&first["events"], &second["events"][0]["step"], &second["next"]),
        (&json!([]), &json!(1), &json!(null))
    );
    std::thread::scope(|scope| {
        let check = scope.spawn(|| served.post(&format!("/runs/{run}/receipt/check"), json!({})).is(200));
        let progress = || served.get(&format!("/runs/{run}/receipt/progress"));
        while progress()["of"] != latest["total"] {
            assert!(!check.is_finished(), "no progress was shown");
        }
        assert_eq!((&check.join().unwrap()["outcome"], &progress()["pass"]), (&json!("valid"), &json!(null)));
    });

    let change = "UPDATE lines SET line = (SELECT line FROM lines WHERE chain = ?1 AND seq = 15) WHERE chain = ?1 AND seq = 9";
    rusqlite::Connection::open(lab.path("state/journal.sqlite")).unwrap().execute(change, [&run]).unwrap();
    for part in ["GET /events/9", "GET /events?from=0&limit=50"] {
        let answer = served.send(&part.replacen(' ', &format!(" /api/runs/{run}"), 1), &[], "");
        assert_eq!(answer.is(500)["error"]["code"], "state_damaged", "{part}");
    }
    let checked = served.post(&format!("/runs/{run}/receipt/check"), json!({})).is(200);
    assert_eq!(
        (&checked["outcome"], &checked["flaw"]["code"]),
        (&json!("refused"), &json!("damaged_record"))
    );
}

#[test]
fn no_secret_hidden_file_or_redacted_text_is_shown_in_a_patch_or_around_it() {
    let (key, hidden, filler) = (provost_testkit::Lab::KEY, "hidden-value-0123456789", "\n".repeat(9));
    let notes = format!("{key} {hidden} hunter2hunter2{filler}last\n");
    let lab = calc(&[("notes", &notes), (".env", &format!("API_TOKEN={hidden}\n"))]);
    let leak = Turn::call("write", json!({"path": "leak", "content": format!("{key} hunter2hunter2\n")}));
    let run = id(&play(&lab, vec![leak, Turn::bash("echo more >> notes")], "[sandbox]\nhide = ['.env']").0);
    let served = Served::start(&lab, &[]);
    let shown = || {
        let patch = served.get(&format!("/runs/{run}/changes"))["id"].as_str().unwrap().to_owned();
        let parts = ["lines", "sources"].map(|part| format!("changes/{patch}/{part}?files=0,1,2"));
        let all = parts.iter().map(String::as_str).chain(["diff"]);
        (patch, all.map(|part| served.get(&format!("/runs/{run}/{part}")).to_string()).collect::<String>())
    };
    let (patch, text) = shown();
    assert!(text.contains("[secret removed] [secret removed] hunter2hunter2"), "{text}");
    assert!(!text.contains(key) && !text.contains(hidden), "{text}");
    redact(&lab, "hunter2hunter2");
    assert!(!shown().1.contains("hunter2"));
    let earlier = served.send(&format!("GET /api/runs/{run}/changes/{patch}/lines"), &[], "");
    assert_eq!(earlier.is(409)["error"]["code"], "stale");
}
