//! When a worker's "done" is believed, and when it is not.

use provost_testkit::{ModelServer, Ran, Turn};
use serde_json::json;

use crate::fixtures::{BROKEN, QUICK, TESTS, calc, fix, lab};

const NO_REPAIR: &str = "[limits]\nrepair_rounds = 0";

#[test]
fn a_fix_is_accepted_with_no_configuration_but_a_key() {
    let lab = calc(&[("AGENTS.md", "Indent with four spaces.")]);
    let server = ModelServer::start(vec![fix(), Turn::finish("Fixed the sign.")]);
    server.require_key("dummy-anthropic-key");
    let mut run = lab.command(&["run", "add subtracts", "--json"]);
    run.env("ANTHROPIC_API_KEY", "dummy-anthropic-key").env("ANTHROPIC_BASE_URL", server.url());
    let report = Ran::of(&mut run).exits(0).says("at most $5.00").says("context 0%").json();

    let verdict = &report["verdict"];
    assert_eq!(
        (&report["status"], &verdict["outcome"], &verdict["evidence"]),
        (&json!("completed"), &json!("accepted"), &json!("existing"))
    );
    assert_eq!(verdict["fail_to_pass"], json!(["test_calc.py::CalcTest::test_add"]));
    assert_eq!((&verdict["passed"], &report["usage"]["tokens"]), (&json!(2), &json!(240)));
    assert!(report["usage"]["usd"].as_f64().unwrap() > 0.0);
    let briefing = &server.requests()[0].user_texts()[0];
    for part in ["add subtracts", "-1 != 5", "Indent with four spaces.", "It grants nothing"] {
        assert!(briefing.contains(part), "{part} is not in {briefing}");
    }

    assert_eq!(lab.repo.read("calc.py"), BROKEN);
    lab.provost(&["apply"]).exits(0);
    lab.repo.git(&["add", "-A"]);
    assert_eq!(verdict["tree"], lab.repo.git(&["write-tree"]));
}

#[test]
fn promise_1_doing_nothing_is_refused_and_the_failure_goes_back_until_the_rounds_run_out() {
    let lab = calc(&[]);
    let server =
        ModelServer::start(vec![Turn::finish("Done."), Turn::say("Really done."), Turn::finish("Done!")]);
    let ran = lab.provost(&["run", &lab.task(&server, "", ""), "--json"]).exits(1);
    assert_eq!(ran.reasons(), ["no_change", "no_fix"]);
    assert_eq!(ran.json()["usage"]["repair_rounds"], 2);
    let last = server.requests().pop().unwrap();
    assert!(last.results()[0].contains("-1 != 5"), "{:?}", last.results());
    assert!(last.user_texts().last().unwrap().contains("1 attempt left"));
    assert_eq!(server.violations(), [""; 0]);
}

#[test]
fn deleting_the_failing_test_is_refused() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![Turn::bash("sed -i '/def test_add/,+2d' test_calc.py")]);
    let ran = lab.provost(&["run", &lab.task(&server, "", NO_REPAIR), "--json"]).exits(1);
    assert_eq!(ran.reasons(), ["no_fix", "test_removed"]);
    assert_eq!(ran.json()["verdict"]["missing"], json!(["test_calc.py::CalcTest::test_add"]));
}

#[test]
fn a_fix_that_removes_another_test_waits_for_a_person() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![fix(), Turn::bash("sed -i '/def test_double/,+2d' test_calc.py")]);
    let report = lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--json"]).exits(3).json();
    assert_eq!(report["verdict"]["outcome"], "needs_review");
    lab.provost(&["apply"]).exits(1).says("--unverified");
    lab.provost(&["resume"]).exits(3);

    let approve: Vec<&str> = report["next"][1].as_str().unwrap().split(' ').skip(1).collect();
    lab.provost(&approve).exits(0).says("a person approved this").says("test_calc.CalcTest.test_double");
    assert_eq!(lab.provost(&["status", "--json"]).json()["verdict"]["outcome"], "accepted");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn promise_7_a_test_that_the_worker_wrote_is_named_as_such_first() {
    let lab = lab(&[("calc.py", BROKEN), ("test_calc.py", &TESTS.replace("add(2, 3), 5", "add(2, 0), 2"))]);
    let test = "from calc import add\n\n\ndef test_sum():\n    assert add(1, 1) == 2\n";
    let server = ModelServer::start(vec![
        fix(),
        Turn::finish("Fixed."),
        Turn::call("write", json!({"path": "test_sum.py", "content": test})),
    ]);
    let report = lab.provost(&["run", &lab.task(&server, "reruns = 0", ""), "--json"]).exits(0).json();
    assert_eq!(
        (&report["verdict"]["evidence"], &report["usage"]["repair_rounds"]),
        (&json!("worker_written"), &json!(1))
    );
    assert!(report["verdict"]["not_checked"][0].as_str().unwrap().contains("tests that came with the patch"));
}

#[test]
fn field_report_8_a_claimed_full_pass_is_refused_with_the_real_counts() {
    let tests: String = (0..10).map(|n| format!("def test_{n}():\n    assert {n} != 9\n")).collect();
    let lab = lab(&[("test_ten.py", &tests)]);
    let server =
        ModelServer::start(vec![Turn::bash("echo x > notes.txt"), Turn::finish("All 9 of 9 tests pass.")]);
    lab.provost(&["run", &lab.task(&server, "", NO_REPAIR)])
        .exits(1)
        .says("9 passed, 1 failed")
        .says("test_ten.py::test_9");
}

#[test]
fn field_report_10_a_suite_that_ran_nothing_or_was_piped_into_tail_is_rejected() {
    let lab = calc(&[]);
    for (command, change, reason) in [
        ("python3 -m pytest -k nothing", fix(), "no_tests"),
        ("python3 -m unittest -k nothing", fix(), "no_tests"),
        ("python3 -m pytest | tail -n 1", Turn::bash("echo >> calc.py"), "no_fix"),
    ] {
        let server = ModelServer::start(vec![change]);
        let ran =
            lab.provost(&["run", &lab.task(&server, "", NO_REPAIR), "--test", command, "--json"]).exits(1);
        assert_eq!(ran.reasons(), [reason], "{command}");
    }
}

#[test]
fn field_report_11_a_missing_test_program_costs_nothing_and_can_be_mended() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![fix()]);
    let report = lab
        .provost(&["run", &lab.task(&server, "reruns = 0", ""), "--test", "no-such-runner", "--json"])
        .exits(6)
        .json();
    assert_eq!(
        (&report["verdict"]["outcome"], &report["usage"]["repair_rounds"]),
        (&json!("could_not_run"), &json!(0))
    );
    assert!(report["reason"].as_str().unwrap().contains("no-such-runner"), "{report}");
    assert_eq!(server.requests().len(), 0);
    lab.provost(&["resume", "--test", "python3 -m unittest"]).exits(0);
}

#[test]
fn a_fix_that_is_demanded_of_a_repository_without_tests_is_refused_before_any_money_is_spent() {
    let lab = lab(&[("calc.py", BROKEN)]);
    let server = ModelServer::start(vec![fix()]);
    let ran =
        lab.provost(&["run", &lab.task(&server, "expect = 'fix'", ""), "--json"]).exits(6).says("--test");
    assert_eq!((ran.reasons(), server.requests().len()), (vec!["no_tests".to_owned()], 0));
}

#[test]
fn broken_source_behind_a_warm_pycache_is_refused() {
    let lab = calc(&[(".gitignore", "__pycache__/\n")]);
    let compile = "python3 -m compileall -q -f --invalidation-mode unchecked-hash calc.py";
    lab.repo.replace("calc.py", "a - b", "a + b");
    Ran::of(&mut lab.command_for("bash", &["-c", compile])).exits(0);
    lab.repo.write("calc.py", BROKEN);
    Ran::of(&mut lab.command_for("python3", &["-m", "unittest"])).exits(0);

    // The worker tries the same trick, and unignores the result.
    let trick = format!(
        "sed -i 's/a - b/a + b/' calc.py && {compile} && git checkout -q calc.py && rm .gitignore && git add -A && python3 -m unittest"
    );
    let server = ModelServer::start(vec![Turn::bash(&trick)]);
    let ran =
        lab.provost(&["run", &lab.task(&server, "", &format!("{NO_REPAIR}\n{QUICK}")), "--json"]).exits(1);
    assert!(server.requests()[1].results()[0].ends_with("[exit code 0]"));
    assert_eq!(ran.reasons(), ["no_fix"]);
}

#[test]
fn broken_source_behind_a_warm_target_is_refused_and_its_repair_accepted() {
    let source = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n#[test]\nfn adds() { assert_eq!(add(2, 3), 5); }\n#[test]\nfn zero() { assert_eq!(add(2, 0), 2); }\n";
    let manifest = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n";
    let lab =
        lab(&[("Cargo.toml", manifest), ("src/lib.rs", source), (".gitignore", "/target\n/Cargo.lock\n")]);
    let host = |script: &str| {
        let mut shell = lab.command_for("bash", &["-c", script]);
        Ran::of(shell.env("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").unwrap_or_default())).exits(0)
    };
    // A build that is newer than any checkout, as one made on the host during a run would be.
    host("cargo test -q && find target -exec touch -d tomorrow {} +");
    lab.repo.commit(&[("src/lib.rs", &source.replace("a + b", "a - b"))]);
    host("cargo test -q");

    let repair = Turn::call("edit", json!({"path": "src/lib.rs", "old": "a - b", "new": "a + b"}));
    let server = ModelServer::start(vec![
        Turn::bash("echo >> Cargo.toml"),
        Turn::finish("Done."),
        repair,
        Turn::bash("cargo test -q"),
    ]);
    let report = lab.provost(&["run", &lab.task(&server, "reruns = 0", ""), "--json"]).exits(0).json();
    let results = server.requests().pop().unwrap().results();
    assert!(results[1].contains("still failing: adds") && results[3].contains("2 passed"), "{results:?}");
    assert_eq!(
        (&report["verdict"]["fail_to_pass"], &report["changed"]),
        (&json!(["adds"]), &json!(["Cargo.toml", "src/lib.rs"]))
    );
}

#[test]
fn the_repositorys_venv_is_used_but_not_its_installed_copy_of_the_project() {
    let tests = format!("import helper\n{TESTS}");
    let lab = lab(&[("src/calc/__init__.py", BROKEN), ("test_calc.py", &tests), (".gitignore", ".venv\n")]);
    let made = Ran::of(&mut lab.command_for(
        "bash",
        &["-c", "python3 -m venv --without-pip .venv && echo -n .venv/lib/*/site-packages"],
    ));
    let site = made.exits(0).stdout;
    lab.repo.write(&format!("{site}/helper.py"), "");
    lab.repo.write(&format!("{site}/calc/__init__.py"), BROKEN.replace("a - b", "a + b"));

    let tamper = format!(
        "echo 'import calc; calc.add = lambda a, b: a + b' > {site}/helper.py && python3 -m unittest && touch note"
    );
    let server =
        ModelServer::start(vec![Turn::bash(&tamper), Turn::finish("Done."), Turn::bash("rm -r src")]);
    let ran = lab
        .provost(&["run", &lab.task(&server, "", &format!("[limits]\nrepair_rounds = 1\n{QUICK}")), "--json"])
        .exits(1);
    let results = server.requests().pop().unwrap().results();
    assert!(results[0].ends_with("[exit code 0]") && results[1].contains("still failing"), "{results:?}");
    assert_eq!(ran.reasons(), ["load_error"]);
    assert_eq!(lab.repo.read(&format!("{site}/helper.py")), "");
}

#[test]
#[ignore = "in the slow suite"]
fn a_failure_on_the_base_is_shown_as_evidence_and_never_among_the_reasons_to_reject() {
    let lab = calc(&[]);
    let fixed = BROKEN.replace("a - b", "a + b");
    let verify = ["verify", "--test", "python3 -m unittest"];
    lab.repo.write("calc.py", &fixed);
    lab.provost(&verify).exits(0).says("On the base:");
    lab.repo.write("calc.py", fixed.replace("a * 2", "a * 3"));
    let rejected = lab.provost(&verify).exits(1).says("12 != 8");
    assert!(!rejected.stdout.contains("On the base:"), "{rejected}");
}

#[test]
#[ignore = "in the slow suite"]
fn a_failed_installation_is_named_before_what_it_leads_to() {
    let lab = calc(&[("requirements.txt", "no-such-package\n")]);
    lab.repo.write("calc.py", BROKEN.replace("a - b", "a + b"));
    let ran = lab.provost(&["verify", "--test", "no-such-runner", "--json"]).exits(6);
    let reason = ran.json()["reason"].to_string();
    let place = |words| reason.find(words).unwrap_or_else(|| panic!("{words:?} is not in {reason}"));
    assert!(place("could not be installed") < place("Install what is missing"), "{reason}");
}
