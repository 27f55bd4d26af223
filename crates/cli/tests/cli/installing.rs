//! What goes with the command where it is installed: completions, manual pages, the schema and the GitHub Action.

use std::{fs, path::Path};

use provost_testkit::{Lab, Ran, tools_dir};

use crate::fixtures::{calc, lab};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[test]
fn bash_completes_commands_and_flags_and_each_command_has_a_manual_page() {
    let lab = lab(&[]);
    let script = lab.provost(&["completions", "bash"]).exits(0).stdout;
    fs::write(lab.path("completions"), script).unwrap();
    let complete = ". \"$0\"; COMP_WORDS=(provost \"$@\"); COMP_CWORD=$#; _provost provost \"${!#}\" \"${COMP_WORDS[-2]}\"; echo \"${COMPREPLY[*]}\"";
    let completed = |words: &[&str]| {
        Ran::of(&mut lab.command_for(
            "bash",
            &[&["-c", complete, lab.path("completions").to_str().unwrap()], words].concat(),
        ))
        .stdout
    };
    assert_eq!([completed(&["ste"]), completed(&["run", "--iss"])], ["steer\n", "--issue\n"]);

    lab.provost(&["man", "--out", lab.path("man").to_str().unwrap()]).exits(0);
    assert!(
        fs::read_to_string(lab.path("man/provost-run.1"))
            .unwrap()
            .contains("From an issue to a pull request")
    );
    assert!(lab.path("man/provost-receipt-check.1").exists());
    assert_eq!(lab.provost(&["schema"]).exits(0).json()["properties"]["goal"]["type"], "string");
    assert!(!lab.path("state").exists());
}

#[test]
fn the_action_writes_the_verdict_in_the_summary_and_fails_with_it() {
    let lab = calc(&[]);
    let (base, bin) =
        (lab.repo.git(&["rev-parse", "HEAD"]), Path::new(env!("CARGO_BIN_EXE_provost")).parent().unwrap());
    let act = |base: &str, code| {
        let mut step = lab.command_for(
            "bash",
            &["-c", "PATH=$1:$PATH \"$0\"", &format!("{ROOT}/scripts/action"), bin.to_str().unwrap()],
        );
        step.envs([("BASE", base.trim()), ("EXPECT", "fix"), ("TEST", "python3 -m unittest\n")]);
        let files = [("GITHUB_STEP_SUMMARY", lab.path("summary")), ("GITHUB_OUTPUT", lab.path("output"))];
        files.iter().for_each(|(_, file)| fs::write(file, "").unwrap());
        Ran::of(step.envs(files.clone())).exits(code).says("::stop-commands::");
        files.map(|(_, file)| fs::read_to_string(file).unwrap())
    };
    lab.repo.commit(&[("README", "Nothing is mended.")]);
    assert!(act(&base, 1)[1].ends_with("outcome=rejected\n"));
    lab.repo.commit(&[("calc.py", &lab.repo.read("calc.py").replace("a - b", "a + b"))]);
    let [summary, output] = act(&base, 0);
    assert!(summary.contains("test_add") && output.ends_with("outcome=accepted\n"), "{summary}{output}");
    assert!(act(&"1".repeat(40), 2)[0].contains("fetch-depth"));
}

/// Checks out the merge of a branch that adds untested lines into a main that has since dropped a test. Returns the
/// commit that the branch left main at, and the branch's head.
fn merge_as_a_forge_does(lab: &Lab) -> [String; 2] {
    let (repo, forked) = (&lab.repo, lab.repo.git(&["rev-parse", "HEAD"]));
    repo.git(&["checkout", "-q", "-b", "feature"]);
    let mended = repo
        .read("calc.py")
        .replace("    return a - b", "    if a is None:\n        a = 0\n        b += 0\n    return a + b");
    repo.commit(&[("calc.py", &mended)]);
    repo.git(&["checkout", "-q", "main"]);
    repo.commit(&[(
        "test_calc.py",
        repo.read("test_calc.py").split("\n    def test_double").next().unwrap(),
    )]);
    repo.commit(&[(
        "calc.py",
        &format!("# Two lines that move the others\n# down.\n{}", repo.read("calc.py")),
    )]);
    repo.git(&["merge", "-q", "--no-edit", "feature"]);
    [forked, repo.git(&["rev-parse", "feature"])]
}

#[test]
fn the_action_compares_a_merge_with_its_first_parent_and_annotates_untested_lines() {
    let mut lab = calc(&[]);
    lab.put_on_path(Path::new(env!("CARGO_BIN_EXE_provost")).parent().unwrap());
    let [stale, head] = merge_as_a_forge_does(&lab);
    let mut step = lab.command_for(format!("{ROOT}/scripts/action"), &[]);
    step.envs([("BASE", ""), ("EVENT_BASE", &stale), ("EVENT_HEAD", &head), ("TEST", "python3 -m unittest")]);
    step.envs([("GITHUB_STEP_SUMMARY", lab.path("summary")), ("GITHUB_OUTPUT", lab.path("output"))]);
    Ran::of(&mut step).exits(0).says("\n::warning file=calc.py,line=3,endLine=4,title=Not tested::");
}

#[test]
#[ignore = "in the slow suite"]
fn the_gitlab_recipe_judges_a_merged_result_against_the_target_as_it_is_now() {
    let mut lab = calc(&[]);
    lab.put_on_path(Path::new(env!("CARGO_BIN_EXE_provost")).parent().unwrap());
    let [stale, _] = merge_as_a_forge_does(&lab);
    let recipe = fs::read_to_string(format!("{ROOT}/examples/verify.gitlab-ci.yml")).unwrap();
    let script = recipe.split_once("- |\n").unwrap().1.split_once("  artifacts:").unwrap().0;
    let job = |kind: &str| {
        let variables = [("CI_MERGE_REQUEST_EVENT_TYPE", kind), ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &stale)];
        Ran::of(lab.command_for("sh", &["-ec", script]).envs(variables))
    };
    job("merged_result").exits(0);
    assert!(lab.repo.read("verdict.md").starts_with("## Provost: accepted"));
    // Against the stale base, the test that main dropped would count against the merge request.
    job("detached").exits(1).says("test_double");
}

/// Only for an action in the same repository does actionlint read what its inputs are.
#[test]
fn actionlint_accepts_the_example_workflow_and_its_use_of_the_action() {
    let [action, workflow] = ["action.yml", "examples/verify.yml"]
        .map(|name| fs::read_to_string(format!("{ROOT}/{name}")).unwrap());
    let local = workflow.replace("OWNER/provost@COMMIT", "./");
    let lab = lab(&[
        ("action.yml", &action),
        (".github/workflows/as-given.yml", &workflow),
        (".github/workflows/local.yml", &local),
    ]);
    let lint = || Ran::of(&mut lab.command_for(tools_dir().join("actionlint/bin/actionlint"), &[]));
    lint().exits(0);
    lab.repo.write(".github/workflows/local.yml", local.replace("expect:", "except:"));
    lint().exits(1).says("except");
}
