//! What surrounds the tests: `setup`, `build`, `carry`, and what is cached from one verification to the next.

use super::*;
use crate::fixtures::{BROKEN, TESTS, calc, lab};

/// How the base's failing test failed, which these tests fill with a random value to tell runs apart.
fn original_failure(judged: Judged) -> Value {
    judged.accepted("existing").0.json()["verdict"]["original_failures"][0]["detail"].clone()
}

#[test]
fn a_baseline_is_reused_until_its_tree_command_or_environment_changes() {
    let tests = TESTS.replace("3), 5)", "3), 5, __import__('uuid').uuid4())");
    let lab = lab(&[("calc.py", BROKEN), ("test_calc.py", &tests), (".gitignore", "local.ini\n")]);
    let baseline =
        |command| original_failure(judge(&lab, &[REPAIR], &["--test", command, "--carry", "local.ini"]));
    let first = baseline("python3 -m unittest");
    assert_eq!(baseline("python3 -m unittest"), first);
    assert_ne!(baseline("python3 -m unittest -q"), first);
    patch(&lab, &[]);
    lab.repo.commit(&[("notes.txt", "")]);
    let second = baseline("python3 -m unittest");
    assert_ne!(second, first);
    lab.repo.write("local.ini", "");
    assert_ne!(baseline("python3 -m unittest"), second);
}

#[test]
fn setup_runs_once_for_its_inputs_and_only_dependencies_are_inherited_from_it() {
    let install = "mkdir -p node_modules dist; cp calc.py dist/; cat /proc/sys/kernel/random/uuid >node_modules/stamp\n";
    let tests = TESTS.replace("3), 5)", "3), 5, open('node_modules/stamp').read())")
        + "\n    def test_nothing_built(self):\n        assert not __import__('os').path.exists('dist')\n";
    let ignored = "node_modules\ndist\n";
    let lab = lab(&[
        ("calc.py", BROKEN),
        ("test_calc.py", &tests),
        ("install.sh", install),
        (".gitignore", ignored),
    ]);
    let flags = [UNITTEST, ["--setup", "sh install.sh"]].concat();
    let stamp = || original_failure(judge(&lab, &[REPAIR], &flags).has("/passed", 3));
    let first = stamp();
    patch(&lab, &[]);
    lab.repo.commit(&[("notes.txt", "")]);
    assert_eq!(stamp(), first);
    patch(&lab, &[("install.sh", "", "true\n")]);
    lab.repo.commit(&[]);
    assert_ne!(stamp(), first);
    assert!(!lab.repo.root().join("node_modules").exists());
}

#[test]
fn a_setup_that_fails_blocks_with_its_output() {
    let judged = judge(&calc(&[]), &[REPAIR], &["--setup", "echo no such $((6 * 7)); exit 3"]);
    assert_eq!(judged.0.exits(6).says("no such 42").json()["code"], "setup_failed");
}

#[test]
fn build_runs_on_each_tree_and_its_old_output_is_not_used() {
    let lab = lab(&[("calc.in", BROKEN), ("test_calc.py", TESTS), (".gitignore", "calc.py\n")]);
    lab.repo.write("calc.py", BROKEN.replace("a - b", "a + b"));
    let flags = [UNITTEST, FIX, ["--build", "python3 calc.in && cp calc.in calc.py"]].concat();
    judge(&lab, &[("calc.in", "a - b", "a + b")], &flags).accepted("existing");
    judge(&lab, &[("calc.in", "a - b", "a * b")], &flags).rejected(&["no_fix"]);
    judge(&lab, &[("calc.in", "a - b", "a +")], &flags).rejected(&["load_error"]).says("SyntaxError");
}

#[test]
fn a_baseline_that_lacks_an_ignored_file_names_it_and_carry_brings_it() {
    let source = format!("import tables\n{BROKEN}");
    let lab = lab(&[("calc.py", &source), ("test_calc.py", TESTS), (".gitignore", "tables.py\n")]);
    lab.repo.write("tables.py", "");
    judge(&lab, &[REPAIR], &UNITTEST).could_not_run().says("--carry: tables.py");
    judge(&lab, &[REPAIR], &[UNITTEST, ["--carry", "tables.py"]].concat()).accepted("existing");
}

#[test]
fn what_the_base_compiled_serves_later_verifications_and_what_a_patch_wrote_does_not() {
    let manifest = "[package]\nname = 'calc'\nedition = '2021'\n";
    let source = "#[test]\nfn runs() {}\n";
    let lab = lab(&[("Cargo.toml", manifest), ("src/lib.rs", source)]);
    let script = "cat target/debug/deps/left-*; cargo test --lib; echo \"left by $(cat author)\" >target/debug/deps/left-$(cat author)";
    lab.repo.commit(&[("author", "base")]);
    for author in ["first", "second"] {
        judge(&lab, &[("author", "base", author)], &["--test", script]).accepted("none");
    }
    let log = lab.provost(&["log", "--full"]).says("left by base").stdout;
    assert!(!log.contains("left by first"), "{log}");
}
