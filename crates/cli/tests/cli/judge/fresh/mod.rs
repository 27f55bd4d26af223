//! A fresh clone: what is installed for it, under which toolchain, and beside which services.

mod images;
mod node;
mod pins;
mod python;
mod services;
mod shared_caches;

use std::os::unix::fs::PermissionsExt;

use provost_testkit::{ModelServer, Registry, Turn, tools_dir};
use serde_json::json;

use super::*;
use crate::fixtures::{BROKEN, TESTS, calc, lab};

/// A lab whose package managers are set to a registry that has the packages `first` and `second`.
fn with_registry(files: &[(&str, &str)]) -> (Lab, Registry) {
    let (mut lab, registry) = (lab(files), Registry::start(&["first", "second"]));
    lab.use_mirror(&registry);
    (lab, registry)
}

fn set_up(lab: &Lab, flags: &[&str]) -> Ran {
    lab.provost(&[&["setup", "--json"], flags].concat())
}

/// Writes a script into the lab's folder `dir`, and puts that first on PATH.
fn add_program(lab: &mut Lab, dir: &str, name: &str, script: &str) {
    let file = lab.path(dir).join(name);
    fs::create_dir_all(lab.path(dir)).unwrap();
    fs::write(&file, format!("#!/bin/bash\n{script}\n")).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    lab.put_on_path(&lab.path(dir));
}

/// Makes the lab a host whose bubblewrap refuses overlays.
fn without_overlays(lab: &mut Lab) {
    let real = Ran::of(&mut lab.command_for("sh", &["-c", "command -v bwrap"])).stdout;
    let refusal =
        "[[ $* != *--overlay-src* ]] || { echo 'bwrap: Unknown option --overlay-src' >&2; exit 1; }";
    add_program(lab, "old-bubblewrap", "bwrap", &format!("{refusal}\nexec {} \"$@\"", real.trim()));
}

#[test]
fn field_report_47_tests_see_an_ordinary_terminal_locale_and_user() {
    let test = "import os, unittest\nclass T(unittest.TestCase):\n    def test(self):\n        \
                assert os.environ['TERM'].startswith('xterm') and 'NO_COLOR' not in os.environ\n        \
                assert 'UTF-8' in os.environ['LANG'] and os.getuid() != 0\n";
    judge(&calc(&[("test_terminal.py", test)]), &[REPAIR], &[]).accepted("existing").has("/passed", 3);
}

#[test]
fn setup_shows_the_counts_and_each_red_test_and_doctor_agrees_with_it() {
    let lab = calc(&[]);
    let shown = lab.provost(&["setup", UNITTEST[0], UNITTEST[1]]).exits(0);
    shown.says("1 passed, 1 failed, 0 skipped").says("test_calc.CalcTest.test_add: AssertionError: -1 != 5");
    lab.provost(&["doctor"]).exits(0).says("finds 2 tests");
    assert_eq!(lab.provost(&["list", "--json"]).json(), json!([]));

    lab.repo.commit(&[("calc.py", &format!("import undeclared\n{BROKEN}"))]);
    assert_eq!(set_up(&lab, &[]).exits(6).says("the tests need undeclared").json()["ready"], false);
    lab.provost(&["doctor"]).exits(1).says("the tests need undeclared");
}

#[test]
#[ignore = "in the slow suite"]
fn a_scripted_model_repairs_the_set_up_and_only_a_file_that_works_from_scratch_is_printed() {
    let lab =
        calc(&[("calc.py", &format!("import tables\n{BROKEN}")), ("tools/generate.sh", "touch tables.py\n")]);
    let write = |text: &str| Turn::call("write", json!({"path": "provost.toml", "content": text}));
    let working = "[sandbox]\nbuild = 'sh tools/generate.sh'\n";
    let turns = vec![
        write("[sandbox]\nbuild = 'true'\n"),
        Turn::finish("Done."),
        write(working),
        Turn::finish("Done."),
    ];
    let server = ModelServer::start(turns);
    let report = set_up(&lab, &["--repair", "--task", &lab.task(&server, "", "")]).exits(0).json();
    assert_eq!((&report["repaired"], &report["ready"]), (&json!(working), &json!(true)));
    let told = server.requests().pop().unwrap();
    assert!(
        told.user_texts()[0].contains("the tests need tables")
            && told.results()[1].contains("the tests need tables")
    );
    assert_eq!(lab.repo.git(&["status", "--short"]), "");

    // Where the rules are enough, no model is called.
    lab.repo.commit(&[("provost.toml", working)]);
    let idle = ModelServer::start(Vec::new());
    assert!(
        set_up(&lab, &["--repair", "--task", &lab.task(&idle, "", "")]).exits(0).json()["repaired"].is_null()
    );
    assert!(idle.requests().is_empty());
}
