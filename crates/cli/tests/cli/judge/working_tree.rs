//! Which files `verify` judges: the whole working tree, or what is staged.

use std::os::unix::fs::PermissionsExt;

use provost_testkit::Repo;

use super::*;
use crate::fixtures::lab;

const TEST: &str =
    "import one, unittest\nclass T(unittest.TestCase):\n    def test(self): assert one.ONE == 1\n";
const GOOD: &str = "ONE = 1\n";
const BAD: &str = "ONE = 2\n";

fn green() -> Lab {
    lab(&[("one.py", GOOD), ("test_one.py", TEST), ("notes.txt", "")])
}

fn verify(lab: &Lab, flags: &[&str]) -> Judged {
    Judged(lab.provost(&[&["verify", "--json", "--reruns", "0"], &UNITTEST[..], flags].concat()))
}

#[test]
fn field_report_57_an_edit_that_git_was_told_to_overlook_is_judged() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let lab = green();
        lab.repo.git(&["update-index", mark, "one.py"]);
        lab.repo.write("one.py", BAD);
        // A file that a sparse checkout lacks is not deleted.
        lab.repo.git(&["update-index", "--skip-worktree", "notes.txt"]);
        fs::remove_file(lab.repo.root().join("notes.txt")).unwrap();
        let index = fs::read(lab.repo.root().join(".git/index")).unwrap();
        let judged = verify(&lab, &[]).rejected(&["regression"]).says("1 uncommitted change (one.py)");
        assert_eq!(judged.0.json()["changed"], serde_json::json!(["one.py"]));
        assert_eq!(fs::read(lab.repo.root().join(".git/index")).unwrap(), index);
    }
}

#[test]
fn field_report_57_a_submodule_that_has_moved_is_judged_whether_or_not_that_is_staged() {
    let lab = lab(&[("one.py", "from lib.value import ONE\n"), ("test_one.py", TEST)]);
    let library = Repo::create(&lab.path("library"), &[("value.py", GOOD)]);
    let url = library.root().to_str().unwrap();
    lab.repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", url, "lib"]);
    lab.repo.commit(&[]);
    library.commit(&[("value.py", BAD)]);
    lab.repo.git(&["-C", "lib", "pull", "-q"]);
    verify(&lab, &[]).rejected(&["regression"]).says("1 uncommitted change (lib)");
    lab.repo.git(&["add", "lib"]);
    verify(&lab, &["--staged"]).rejected(&["regression"]);
}

#[test]
fn staged_judges_the_index_and_nothing_beside_it() {
    let lab = green();
    lab.repo.write("one.py", BAD);
    lab.repo.git(&["add", "one.py"]);
    lab.repo.write("one.py", GOOD);
    lab.repo.write("intended.py", "");
    lab.repo.git(&["add", "--intent-to-add", "intended.py"]);
    verify(&lab, &["--staged"])
        .rejected(&["regression"])
        .has("/tree", lab.repo.git(&["write-tree"]).trim())
        .says("does not include your 2 unstaged changes (intended.py, one.py)");
    lab.provost(&["verify", "--staged", "--head", "HEAD"]).exits(2);

    let blob = lab.repo.git(&["rev-parse", "HEAD:one.py"]);
    let conflict = format!("printf '100644 {} 2\\tother.py\\n' | git update-index --index-info", blob.trim());
    Ran::of(&mut lab.command_for("sh", &["-c", &conflict])).exits(0);
    verify(&lab, &["--staged"]).says("the index has unresolved conflicts");
}

#[test]
fn the_pre_commit_hook_judges_the_index_that_git_made_for_the_commit() {
    let definition = include_str!("../../../../../.pre-commit-hooks.yaml");
    let entry = definition.lines().find_map(|line| line.strip_prefix("  entry: ")).unwrap();
    let mut lab = green();
    lab.put_on_path(std::path::Path::new(env!("CARGO_BIN_EXE_provost")).parent().unwrap());
    lab.repo.write(
        ".git/hooks/pre-commit",
        format!("#!/bin/sh\nexec {entry} --reruns 0 --test '{}'\n", UNITTEST[1]),
    );
    fs::set_permissions(lab.repo.root().join(".git/hooks/pre-commit"), fs::Permissions::from_mode(0o755))
        .unwrap();
    let commit = |what: &str| {
        let args =
            ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "x", what];
        Ran::of(&mut lab.command_for("git", &args))
    };
    lab.repo.write("one.py", BAD);
    lab.repo.write("notes.txt", "more");
    commit("--all").exits(1).says("test_one.T.test");
    lab.repo.git(&["add", "one.py"]);
    commit("notes.txt").exits(0);
    assert_eq!(lab.repo.git(&["status", "--short"]).trim(), "M  one.py");
}

#[test]
fn an_empty_patch_and_settings_that_are_not_in_force_are_pointed_out() {
    let lab = green();
    // An ignored file is in no patch, and `git status` does not show it.
    lab.repo.write(".git/info/exclude", "provost.toml\n");
    lab.repo.write("provost.toml", "[sandbox]\nenv = { SET = '1' }\n");
    let unused = "The provost.toml in your working tree is not being used";
    lab.provost(&[&["verify"], &UNITTEST[..]].concat())
        .exits(0)
        .says("The patch is empty")
        .says("empty: no file differs from the base")
        .says(unused);
    lab.repo.write("notes.txt", "more");
    let advised = verify(&lab, &["--task", "provost.toml"]).accepted("none").0;
    assert!(!advised.stderr.contains(unused) && !advised.stderr.contains("is empty"), "{advised}");
}

#[test]
fn a_verdict_on_the_index_goes_stale_when_the_index_changes() {
    let lab = crate::fixtures::calc(&[]);
    lab.repo.replace("calc.py", "a - b", "a + b");
    lab.repo.git(&["add", "calc.py"]);
    lab.provost(&[&["verify", "--staged", "--reruns", "0"][..], &UNITTEST].concat()).exits(0);
    let outcome = || lab.provost(&["status", "--json"]).json()["verdict"]["outcome"].clone();
    lab.repo.replace("calc.py", "a * 2", "a * 3");
    assert_eq!(outcome(), "accepted");
    lab.repo.git(&["add", "calc.py"]);
    assert_eq!(outcome(), "stale");
}
