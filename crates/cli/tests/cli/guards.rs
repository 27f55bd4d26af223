//! A guard either binds or is refused: names, files, limits, the flags of a resume, repeats and encodings.

use std::fs;

use provost_testkit::{Lab, ModelServer, Ran, Service, Turn, wait_until};
use serde_json::json;

use crate::fixtures::{QUICK, calc, children_all_ask, fix, is_running, kill, play, send_tool, unique_sleep};

#[track_caller]
fn assert_no_run(lab: &Lab) {
    assert_eq!(lab.provost(&["list", "--all", "--json"]).json(), json!([]));
    assert_eq!(fs::read_dir(lab.path("state/runs")).unwrap().count(), 0);
}

#[test]
fn field_report_34_a_forbid_that_names_no_tool_is_refused_with_the_right_name() {
    let (mut lab, server, service) = (calc(&[]), ModelServer::start(vec![fix()]), Service::start());
    lab.set("TOKEN", Service::TOKEN);
    let rest = format!("{QUICK}\n{}", send_tool(&service));
    let task = |names: &str| lab.task(&server, &format!("reruns = 0\nforbid = [{names}]"), &rest);
    for (name, said) in [
        ("'shell'", "did you mean `bash`?"),
        ("'Write'", "did you mean `write`?"),
        ("'sned'", "did you mean `send`?"),
        ("'network'", "can name bash"),
        ("'finish'", "cannot be forbidden"),
    ] {
        lab.provost(&["run", &task(name)]).exits(2).says(said);
    }
    assert_no_run(&lab);
    assert_eq!(server.connections(), 0);

    lab.provost(&["run", &task("'bash', 'send', 'publish', 'review'"), "--model-calls", "1"]).exits(4);
    lab.provost(&["resume", "--task", &task("'shell'")]).exits(2).says("did you mean `bash`?");
}

#[test]
fn a_slip_in_a_tools_name_is_refused_in_a_policy_and_in_the_scaffolding() {
    let (lab, server) = (calc(&[]), ModelServer::start(vec![fix()]));
    let run = |condition: &str, rest: &str| {
        let rule = format!("// No shell.\nforbid (principal, action, resource) when {{ {condition} }};");
        fs::write(lab.path("task.cedar"), rule).unwrap();
        lab.provost(&[
            "run",
            &lab.task(&server, "reruns = 0\npolicy = 'task.cedar'", &format!("{QUICK}\n{rest}")),
        ])
    };
    run(r#"context.name == "shell""#, "").exits(2).says("task.cedar:2").says("did you mean `bash`?");
    run(r#"["write", "Edit"].contains(context.name)"#, "").exits(2).says("did you mean `edit`?");
    let sound = r#"["bash", "shell", "another_tasks_tool"].contains(context.name)"#;
    run(sound, "[scaffolding]\ntools = { raed = 'Reads.' }").exits(2).says("did you mean `read`?");
    assert_no_run(&lab);
    run(sound, "").exits(0);
}

#[test]
fn hide_matches_despite_letter_case_and_slashes_and_says_when_it_matches_nothing() {
    let files = ["Secrets/a.txt", "keys/b.txt", "deep/vault/c.txt", "CLÉS.txt", "shown.txt"];
    let lab = calc(&files.map(|path| (path, "x")));
    lab.repo.write("untracked.pem", "x");
    let hide =
        "[sandbox]\nhide = ['secrets/**', './KEYS/', 'deep/.//vault', 'clés.txt', '*.pem', 'credentails']";
    let (ran, results) = play(&lab, vec![Turn::bash("find . -name '*.txt'; git ls-files '*.txt'")], hide);
    assert_eq!(results[0], "./shown.txt\nshown.txt\n[exit code 0]");
    let ran = ran.exits(0).says("`credentails` under `hide` matches no file");
    assert_eq!(ran.stderr.matches("matches no file").count(), 1, "{ran}");
}

#[test]
fn a_settings_file_that_would_be_passed_over_for_its_name_or_place_is_refused() {
    let (lab, server) = (calc(&[("lib/more.py", "")]), ModelServer::start(vec![fix()]));
    let (task, settings) = (lab.task(&server, "reruns = 0", QUICK), "[sandbox]\nhide = ['lib']\n");
    fs::create_dir(lab.path("state")).unwrap();
    let in_repo = ["Provost.toml", ".provost.toml", "provost.yml", "provots.toml"]
        .map(|name| lab.repo.root().join(name));
    let in_config = ["confg.toml", "provost.toml", "policies.cedar"].map(|name| lab.path("state").join(name));
    for file in in_repo.iter().chain(&in_config) {
        fs::write(file, settings).unwrap();
        let name = file.file_name().unwrap().to_str().unwrap();
        lab.provost(&["run", &task]).exits(2).says(&format!("{name} is not read"));
        lab.provost(&["verify"]).exits(2).says("must be called");
        fs::remove_file(file).unwrap();
    }
    lab.repo.write("lib/provost.toml", settings);
    Ran::of(lab.command(&["run", &task]).current_dir(lab.repo.root().join("lib")))
        .exits(2)
        .says("not at the top");
    lab.repo.write("provost.toml", format!("{settings}biuld = 'make'"));
    lab.provost(&["run", &task]).exits(2).says("line 3: unknown key `biuld`");
    assert_no_run(&lab);

    fs::remove_file(lab.repo.root().join("provost.toml")).unwrap();
    lab.repo.write("provost.json", r#"{"run": "a saved report"}"#);
    lab.repo.write("provost2.toml", "goal = 'Another task'");
    lab.provost(&["run", &task]).exits(0);
}

#[test]
fn a_resume_refuses_what_it_would_ignore_and_leaves_no_trace() {
    let (lab, sleep) = (calc(&[]), unique_sleep());
    let server = ModelServer::start(vec![Turn::bash(&sleep), fix()]);
    let provost = lab.spawn(&["run", &lab.task(&server, "reruns = 0", QUICK), "--workers", "0"]);
    wait_until("the worker's command", || is_running(&sleep));
    lab.provost(&["resume", "-m", "Refused"]).exits(2).says("process");
    kill(provost);

    let (events, other) = (|| lab.provost(&["log", "--json"]).exits(0).stdout, calc(&[]));
    let before = events();
    let file = lab.path("more.toml");
    for (settings, said) in [
        (format!("repo = '{}'", other.repo.root().display()), "cannot change `repo`"),
        ("[scaffolding]\nprompt = 'Be brief.'".into(), "cannot change `scaffolding`"),
        ("[limits]\nworkers = 4".into(), "cannot allow children"),
        (format!("constraints = ['Refused', '{}']", "long ".repeat(5000)), "a message must have"),
    ] {
        fs::write(&file, settings).unwrap();
        lab.provost(&["resume", "-m", "Refused", "--task", file.to_str().unwrap()]).exits(2).says(said);
    }
    assert_eq!(events(), before);

    lab.provost(&["resume", "--model-calls", "9"]).exits(0);
    assert!(server.requests().iter().all(|request| !request.body.to_string().contains("Refused")));
    lab.provost(&["resume", "--model-calls", "9"]).exits(0);
    let ended = lab.provost(&["resume", "--must-pass", "test_more", "--json"]).exits(2).json();
    assert_eq!(ended["error"]["code"], "run_ended");

    lab.provost(&["verify", "--setup", "false"]).exits(6);
    lab.provost(&["resume", "--usd", "3"]).exits(2).says("--usd would have no effect");
}

/// The host's name is reserved and exists nowhere, and every request for it goes to the proxy on loopback.
#[test]
fn field_report_35_a_hosted_model_with_no_price_is_not_called_until_something_bounds_it() {
    let (mut lab, proxy) = (calc(&[]), ModelServer::start(vec![]));
    lab.set("HTTP_PROXY", proxy.url().trim_end_matches("/v1"));
    lab.set("ANTHROPIC_BASE_URL", "http://provider.invalid");
    lab.set("ANTHROPIC_API_KEY", Lab::KEY);
    let run = |more: &[&str]| {
        lab.provost(
            &[&["run", "Mend it", "--model", "claude-next-99", "--test", "python3 -m unittest"], more]
                .concat(),
        )
    };
    run(&[]).exits(2).says("the price of claude-next-99 is not known").says("price = {").says("--tokens");
    lab.provost(&["budget", "set", "calls", "--model-calls", "9"]).exits(0);
    run(&["--budget", "calls"]).exits(2).says("--tokens");
    assert_no_run(&lab);

    // A local server needs no price, and the one that it was given does not follow the run to a hosted server.
    let local = ModelServer::start(vec![fix()]);
    let free = format!("price = {{ input = 0, output = 0 }}\n{QUICK}");
    for rest in [QUICK, &free] {
        lab.provost(&["run", &lab.task(&local, "", rest), "--model-calls", "1"]).exits(4);
        lab.provost(&["resume", "--url", "http://provider.invalid/v1", "--model-calls", "9"])
            .exits(2)
            .says("--tokens");
    }
    assert_eq!(proxy.connections(), 0);

    run(&["--tokens", "100000"]).exits(6);
    assert_eq!(proxy.connections(), 1);
}

#[test]
fn an_absurd_limit_is_refused_and_the_largest_allowed_ones_work() {
    let (lab, server) = (calc(&[]), ModelServer::start(vec![fix()]));
    let priced = format!("price = {{ input = 1, output = 1 }}\n{QUICK}");
    let counts = ["--tokens", "--model-calls", "--tool-calls", "--retries", "--workers"];
    for (flag, value) in
        counts.map(|flag| (flag, "18446744073709551615")).into_iter().chain([("--usd", "1e30")])
    {
        lab.provost(&["run", &lab.task(&server, "", &priced), flag, value]).exits(2).says("is too large");
        lab.provost(&["budget", "set", "all", flag, value]).exits(2).says("is too large");
    }
    for rest in [
        "price = { input = 1e30, output = 1 }",
        "max_output_tokens = 9223372036854775807",
        "context_tokens = 9223372036854775807",
        "[limits]\ntokens = 9223372036854775807",
    ] {
        lab.provost(&["run", &lab.task(&server, "", rest)]).exits(2).says("is too large");
    }
    assert_no_run(&lab);

    let most = counts.map(|flag| [flag, "1000000000000000"]).concat();
    let server =
        ModelServer::start(vec![Turn::call("delegate", json!({"goal": "Look", "usd": 1e30})), fix()]);
    let task = lab.task(&server, "reruns = 0", &priced);
    lab.provost(&[&["budget", "set", "all", "--usd", "1e9"], &most[..]].concat()).exits(0);
    lab.provost(&[&["run", &task, "--budget", "all", "--usd", "1e9"], &most[..]].concat()).exits(0);
    assert!(server.requests()[1].results()[0].contains("`usd` is not an amount of money"));
}

#[test]
fn field_report_37_children_that_propose_one_request_at_the_same_moment_send_it_once() {
    const POST: &str = "import sys, urllib.request as web\n\
        try:\n    web.urlopen(web.Request(sys.argv[1], b'{\"text\": \"hello\"}'))\n\
        except web.HTTPError as error:\n    print(error.code, error.read())\n";
    let mut lab = calc(&[("post.py", POST)]);
    lab.set("TOKEN", Service::TOKEN);
    for from_shell in [false, true] {
        let service = Service::start();
        let ask = match from_shell {
            true => Turn::bash(&format!("no_proxy= python3 post.py {}/unkeyed", service.url())),
            false => Turn::call("send", json!({"text": "hello"})),
        };
        let results = children_all_ask(&lab, ask, &send_tool(&service));
        assert_eq!(service.records().len(), 1, "{results:?}");
        let held = results.iter().filter(|result| result.contains("has already made this very request"));
        assert_eq!(held.count(), 3, "{results:?}");
    }
}

#[test]
fn a_request_of_a_relative_can_be_repeated_on_purpose() {
    let (mut lab, service) = (calc(&[]), Service::start());
    lab.set("TOKEN", Service::TOKEN);
    let send = |repeat_of: Option<u64>| match repeat_of {
        Some(number) => Turn::call("send", json!({"text": "hello", "repeat_of": number})),
        None => Turn::call("send", json!({"text": "hello"})),
    };
    let delegate = Turn::call("delegate", json!({"goal": "Tell them", "tools": ["send"]}));
    let parent = [
        Turn::call("send", json!({"text": "other"})),
        delegate,
        send(None),
        send(Some(1)),
        send(Some(2)),
        fix(),
    ];
    let server = ModelServer::answering(move |request| {
        let turns = if request.user_texts()[0].contains("Tell them") { &[send(None)][..] } else { &parent };
        turns.get(request.turns()).cloned().unwrap_or(Turn::finish("Done."))
    });
    lab.provost(&["run", &lab.task(&server, "reruns = 0", &format!("{QUICK}\n{}", send_tool(&service)))])
        .exits(0);
    assert!(server.requests().pop().unwrap().results()[2].contains("set `repeat_of` to 1"));
    assert_eq!(service.records().iter().filter(|record| record["text"] == "hello").count(), 3);
}

#[test]
fn field_report_39_an_edit_keeps_a_files_encoding_or_is_refused_by_name() {
    let wide =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let lab = calc(&[]);
    lab.repo.write("latin.txt", b"caf\xe9 = 1\n");
    lab.repo.write("wide.txt", wide("café = 1\r\nkey = none\r\n"));
    lab.repo.write("whole.txt", wide("old"));
    lab.repo.write("key.txt", wide(Lab::KEY));
    lab.repo.commit(&[]);
    let edit = |path: &str, new: &str| Turn::call("edit", json!({"path": path, "old": "= 1", "new": new}));
    let write = |path: &str| Turn::call("write", json!({"path": path, "content": "für"}));
    let read = |path: &str| Turn::call("read", json!({"path": path}));
    let turns = vec![
        edit("latin.txt", "= ü"),
        write("latin.txt"),
        edit("latin.txt", "= 2"),
        edit("wide.txt", "= ü"),
        write("whole.txt"),
        read("wide.txt"),
        read("key.txt"),
    ];
    let (ran, results) = play(&lab, turns, "");
    ran.exits(0);
    for refusal in &results[..2] {
        assert!(refusal.starts_with("latin.txt was not changed: it is not UTF-8"), "{refusal}");
    }
    assert_eq!(results[5..7], ["1\tcafé = ü\n2\tkey = none\n", "1\t[secret removed]\n"]);
    lab.provost(&["apply"]).exits(0);
    let bytes = |path: &str| fs::read(lab.repo.root().join(path)).unwrap();
    assert_eq!(bytes("latin.txt"), b"caf\xe9 = 2\n");
    assert_eq!((bytes("wide.txt"), bytes("whole.txt")), (wide("café = ü\r\nkey = none\r\n"), wide("für")));
}
