//! The commands around a run: demo, list, status, log, diff and apply.

use std::{fs, process::Stdio};

use provost_core::Digest;
use provost_testkit::{ModelServer, Ran, Turn};
use serde_json::{Value, json};

use crate::fixtures::{BROKEN, QUICK, TESTS, calc, fix, lab, play};

#[test]
fn the_demo_says_that_it_needs_python() {
    let mut lab = lab(&[]);
    lab.set("PATH", lab.path("empty").to_str().unwrap());
    lab.provost(&["demo"]).says("python3 is not on PATH").says("install your system's python3 package");
}

#[test]
fn the_demo_says_that_it_is_scripted_refuses_an_empty_claim_and_accepts_a_fix() {
    let lab = lab(&[]);
    let ran = lab
        .provost(&["demo", "--json"])
        .exits(0)
        .says("is a script")
        .says("refused")
        .says("nothing was changed");
    let report = ran.json();
    assert_eq!(
        (&report["verdict"]["outcome"], &report["model"]["scripted"]),
        (&json!("accepted"), &json!(true))
    );
    lab.provost(&["diff", &report["run"].as_str().unwrap()[..3]])
        .exits(0)
        .says("+            self.entries.popitem(last=False)");
}

#[test]
fn the_log_is_a_chain_whose_first_line_records_what_the_run_began_from() {
    let lab = calc(&[("uv.lock", "locked")]);
    let run = play(&lab, vec![], "").0.exits(0).json()["run"].clone();
    let log = lab.provost(&["log", "--json"]).exits(0).stdout;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (seq, (line, text)) in lines[1..].iter().zip(log.lines()).enumerate() {
        assert_eq!(
            (&line["seq"], &line["prev_hash"], &line["params"]["run"]),
            (&json!(seq + 1), &json!(Digest::of(text)), &run)
        );
    }
    assert!(!log.contains("a + b") && !log.contains("Make the tests pass"), "content belongs in artifacts");

    let (origin, terms) = (&lines[0]["params"]["event"]["origin"], &lines[0]["params"]["event"]["terms"]);
    assert_eq!(origin["base"]["commit"], lab.repo.git(&["rev-parse", "HEAD"]));
    assert_eq!(origin["lock_files"], json!({"uv.lock": Digest::of("locked")}));
    assert_eq!(
        (&terms["model"]["name"], &terms["provost"]),
        (&json!("scripted"), &json!(env!("CARGO_PKG_VERSION")))
    );
    assert!(origin["job"]["prompt"]["digest"].is_string() && origin["job"]["tools"]["digest"].is_string());

    let listed = lab.provost(&["list", "--json"]).json();
    assert_eq!(
        (&listed[0]["run"], &listed[0]["status"], &listed[0]["title"]),
        (&run, &json!("completed"), &json!("Make the tests pass"))
    );
}

#[test]
fn uncommitted_changes_are_left_out_named_and_never_overwritten() {
    let lab = calc(&[]);
    let edited = format!("{BROKEN}# mine\n");
    lab.repo.write("calc.py", &edited);
    lab.repo.write("draft.txt", "mine");
    let (ran, results) = play(&lab, vec![Turn::bash("cat calc.py draft.txt")], "");
    ran.exits(0).says("does not include your 2 uncommitted changes (calc.py, draft.txt)");
    assert!(!results[0].contains("mine"));
    lab.provost(&["apply"]).exits(1).says("would overwrite local edits to calc.py");
    assert_eq!(lab.repo.read("calc.py"), edited);

    // Once they are committed, the patch goes on top of them.
    lab.repo.commit(&[]);
    lab.provost(&["apply"]).exits(0).says("not the tree that was verified");
    assert_eq!(lab.repo.read("calc.py"), edited.replace("a - b", "a + b"));
}

#[test]
fn uncommitted_changes_can_be_the_starting_point() {
    let lab = lab(&[("calc.py", BROKEN)]);
    lab.repo.write("test_calc.py", TESTS);
    lab.repo.write("calc.py", format!("{BROKEN}# mine\n"));
    let server = ModelServer::start(vec![Turn::bash("git status -s; git log --format=%s"), fix()]);
    let ran =
        lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--include-uncommitted", "--json"]);
    assert_eq!(
        ran.exits(0).says("includes your 2 uncommitted changes").json()["changed"],
        json!(["calc.py"])
    );
    assert_eq!(server.requests()[1].results()[0], "Uncommitted changes\nChange\n[exit code 0]");
    assert_eq!(lab.provost(&["apply", "--json"]).exits(0).json()["same_tree"], true);
    lab.provost(&["apply"]).exits(0).says("Already applied");
    assert!(lab.repo.read("calc.py").ends_with("# mine\n"));
}

#[test]
fn a_patch_that_was_not_accepted_is_kept_and_applies_only_on_request() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![Turn::bash("echo x > note; echo y > other")]);
    lab.provost(&["run", &lab.task(&server, "", QUICK)]).exits(1);
    lab.provost(&["apply"]).exits(1).says("was not accepted");
    lab.repo.write("other", "mine");
    lab.provost(&["apply", "--unverified"]).exits(1).says("local edits to other");
    assert!(!lab.repo.root().join("note").exists());
    fs::remove_file(lab.repo.root().join("other")).unwrap();
    lab.provost(&["apply", "--unverified"]).exits(0).says("not accepted");
    assert_eq!(lab.repo.read("note"), "x\n");
}

#[test]
fn settings_come_from_the_base_commit_and_the_users_configuration() {
    let lab =
        calc(&[("provost.toml", &format!("constraints = ['From the repository']\nreruns = 0\n{QUICK}"))]);
    lab.repo.write("provost.toml", "uncommitted, and so not read");
    let server = ModelServer::start(vec![fix()]);
    fs::create_dir_all(lab.path("home/.config/provost")).unwrap();
    let config = format!("[model]\nurl = '{}'\n[[check]]\ncommand = 'false'", server.url());
    fs::write(lab.path("home/.config/provost/config.toml"), config).unwrap();
    let report =
        Ran::of(lab.command(&["run", "fix calc.py", "--json"]).env_remove("PROVOST_HOME")).exits(0).json();
    assert_eq!(report["verdict"]["checks"][0]["command"], "python3 -m unittest");
    assert!(server.requests()[0].user_texts()[0].contains("Constraint: From the repository"));
    assert!(lab.path("home/.local/state/provost/journal.sqlite").exists());
}

#[test]
fn a_models_text_cannot_drive_the_terminal_and_a_closed_pipe_is_no_error() {
    let lab = calc(&[]);
    let escape = "\u{1b}]0;title\u{7}\u{9b}2J";
    let server = ModelServer::start(vec![fix().saying(escape), Turn::finish(escape)]);
    let ran = lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK)]).exits(0).says("␛]0;title");
    let printed = [ran.stdout, ran.stderr, lab.provost(&["log", "--full"]).stdout].concat();
    assert!(!printed.contains(['\u{1b}', '\u{7}', '\u{9b}']));

    for command in ["log", "status", "diff", "list"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(lab.command(&[command]).stdout(Stdio::from(writer))).exits(0).stderr, "");
    }
}

#[test]
fn an_apply_that_fails_half_way_puts_every_file_back() {
    let lab = calc(&[("pkg/old.py", "")]);
    lab.repo.write("zz_mine.py", "mine = 1\n");
    let server = ModelServer::start(vec![
        fix(),
        Turn::bash("echo 'more = 2' >> zz_mine.py; mkdir new; touch new/a pkg/new.py"),
    ]);
    lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--include-uncommitted"]).exits(0);
    let (before, pkg) =
        (lab.repo.git(&["status", "--porcelain"]), lab.repo.root().join("pkg").display().to_string());
    let read_only = ["--dev-bind", "/", "/", "--ro-bind", &pkg, &pkg, env!("CARGO_BIN_EXE_provost"), "apply"];
    Ran::of(&mut lab.command_for("bwrap", &read_only)).exits(1).says("your files are as they were");
    assert_eq!(
        (lab.repo.git(&["status", "--porcelain"]), lab.repo.read("zz_mine.py")),
        (before, "mine = 1\n".into())
    );
    lab.provost(&["verify", "--reruns", "0"]);
    lab.provost(&["apply"]).exits(0).says("4 files");
}

#[test]
fn what_the_patch_leaves_out_is_named_and_a_stale_verdict_is_said_to_be() {
    let lab = calc(&[(".gitignore", "out\n_version.py\n")]);
    lab.repo.write("_version.py", "1");
    let (ran, _) = play(
        &lab,
        vec![Turn::bash("python3 -m venv --without-pip env; mkdir out; touch out/a; echo 2 > _version.py")],
        "",
    );
    assert_eq!(
        ran.exits(0).says("out of the patch: _version.py, env, out").json()["changed"],
        json!(["calc.py"])
    );
    lab.repo.write("_version.py", "3");
    lab.provost(&["apply"]).exits(0).says("The verdict is stale");
}

#[test]
fn a_state_folder_inside_the_checkout_is_no_part_of_any_tree() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![Turn::bash("ls -A"), fix()]);
    let mut run = lab.command(&["run", &lab.task(&server, "reruns = 0", QUICK), "--include-uncommitted"]);
    Ran::of(run.env("PROVOST_HOME", ".provost")).exits(0);
    assert_eq!(server.requests()[1].results()[0], ".git\ncalc.py\ntest_calc.py\n[exit code 0]");
}
