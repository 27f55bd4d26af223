//! Which patch is judged, and how long its verdict lasts.

use super::*;
use crate::fixtures::calc;

fn status(lab: &Lab) -> Ran {
    lab.provost(&["status", "--json"])
}

#[test]
fn a_branch_is_judged_from_its_merge_base_whatever_the_working_tree_holds() {
    let lab = calc(&[]);
    lab.repo.git(&["switch", "-qc", "fix"]);
    patch(&lab, &[REPAIR]);
    lab.repo.commit(&[]);
    lab.repo.git(&["switch", "-q", "main"]);
    lab.repo.commit(&[("test_later.py", "raise ImportError\n")]);
    let flags = [UNITTEST, FIX, ["--base", "main"], ["--head", "fix"]].concat();
    let ran = judge(&lab, &[("calc.py", "a * 2", "0")], &flags)
        .accepted("existing")
        .has("/tree", lab.repo.git(&["rev-parse", "fix^{tree}"]))
        .0;
    assert_eq!(ran.json()["changed"], serde_json::json!(["calc.py"]));
}

#[test]
fn untracked_files_are_part_of_the_patch_and_ignored_ones_are_not() {
    let lab = calc(&[(".gitignore", "local_*\n")]);
    let fix_in = |module: &str| {
        let (file, call) = (format!("{module}.py"), format!("__import__('{module}').add(a, b)"));
        judge(
            &lab,
            &[(&file, "", "from operator import add\n"), ("calc.py", "a - b", &call)],
            &[UNITTEST, FIX].concat(),
        )
    };
    fix_in("sums").accepted("existing");
    assert_eq!(lab.repo.git(&["status", "--short"]), " M calc.py\n?? sums.py");
    fix_in("local_sums").rejected(&["no_fix"]).says("(see `carry`): local_sums.py");
}

#[test]
#[ignore = "in the slow suite"]
fn the_may_change_that_a_review_prints_can_be_pasted() {
    let tests = "import pytest\n@pytest.mark.parametrize('x', [\"it's $HOME\", 'b'])\ndef test_x(x): pass\n";
    let lab = calc(&[("test_x.py", tests)]);
    let ran =
        judge(&lab, &[REPAIR, ("test_x.py", "\"it's $HOME\", ", "")], &[]).needs_review(&["test_removed"]).0;
    let next = ran.json()["next"].as_array().unwrap().last().unwrap().as_str().unwrap().to_owned();
    let script = format!("provost() {{ \"$0\" \"$@\"; }}; {next}");
    Judged(Ran::of(&mut lab.command_for("bash", &["-c", &script, env!("CARGO_BIN_EXE_provost")])))
        .accepted("existing")
        .has("/allowed_changes", ["test_x.py::test_x[it's $HOME]"]);
}

#[test]
fn a_verdict_goes_stale_when_the_tree_or_the_environment_changes() {
    let lab = calc(&[(".gitignore", "local.ini\n")]);
    lab.repo.write("local.ini", "one");
    judge(&lab, &[REPAIR], &[UNITTEST, ["--carry", "local.ini"]].concat()).accepted("existing");
    patch(&lab, &[REPAIR, ("new.py", "", "\n")]);
    assert_eq!(status(&lab).reasons(), ["tree_changed"]);
    patch(&lab, &[REPAIR]);
    Judged(status(&lab)).has("/outcome", "accepted");
    lab.repo.write("local.ini", "two");
    assert_eq!(Judged(status(&lab)).has("/outcome", "stale").0.reasons(), ["environment_changed"]);
}
