//! Publishing sends the worker's change, and nothing of commits that were never pushed.

use provost_testkit::{ModelServer, Ran, Turn};

use crate::{fixtures::fix, publishing::Mocked};

const PLANS: &str = "We will buy the rival firm in May.\nTell nobody.\nThe price is twelve.\n";

fn publish(mocked: &Mocked, work: &str) -> Ran {
    let server = ModelServer::start(vec![Turn::bash(work), fix()]);
    mocked.lab.provost(&["run", &mocked.task(&server, "approval = 'auto'"), "--json"])
}

fn remote_has_plans(mocked: &Mocked) -> bool {
    let all = ["-C", mocked.bare.root().to_str().unwrap(), "cat-file", "--batch-all-objects", "--batch"];
    String::from_utf8_lossy(&mocked.lab.command_for("git", &all).output().unwrap().stdout)
        .contains("rival firm")
}

#[test]
fn field_report_29_an_unpushed_file_that_the_worker_touches_stops_the_run() {
    let mocked = Mocked::new("github");
    mocked.lab.repo.commit(&[("plans.md", PLANS)]);
    publish(&mocked, "echo Fixed the sum. >> plans.md")
        .exits(6)
        .says("does not have of plans.md")
        .says("git push origin");
    assert!(!remote_has_plans(&mocked) && mocked.branches().is_empty());

    mocked.lab.repo.git(&["push", "-q", "origin", "main"]);
    mocked.lab.provost(&["resume"]).exits(0);
    assert_eq!(mocked.bare.git(&["diff", "--name-only", "main", &mocked.branches()[0]]), "calc.py\nplans.md");
}

#[test]
fn unpushed_content_does_not_go_out_moved_copied_or_beside_an_edit() {
    for work in ["mv plans.md later.md", "(cat plans.md; echo more) > copy.md", "echo Done. >> notes.md"] {
        let mocked = Mocked::new("github");
        mocked.lab.repo.commit(&[("notes.md", "Notes\n")]);
        mocked.lab.repo.git(&["push", "-q", "origin", "main"]);
        mocked.lab.repo.commit(&[("plans.md", PLANS), ("notes.md", "Notes\nAsk the rival firm.\n")]);
        publish(&mocked, work).exits(6).says("unpushed_work");
        assert!(!remote_has_plans(&mocked), "{work}");
    }
}

#[test]
fn an_edit_far_from_unpushed_lines_is_published_without_them() {
    let mocked = Mocked::new("github");
    let notes = "1\n2\n3\n4\n5\n6\n7\n8\n";
    mocked.lab.repo.commit(&[("notes.md", notes)]);
    mocked.lab.repo.git(&["push", "-q", "origin", "main"]);
    mocked.lab.repo.commit(&[("plans.md", PLANS), ("notes.md", &format!("{PLANS}{notes}"))]);
    mocked.lab.repo.commit(&[("a/__init__.py", "")]);
    publish(&mocked, "echo 9 >> notes.md; mkdir b; touch b/__init__.py").exits(0);
    assert_eq!(
        mocked.bare.git(&["show", &format!("{}:notes.md", mocked.branches()[0])]),
        format!("{notes}9")
    );
    assert!(!remote_has_plans(&mocked));
}

/// Forty lines that the remote has.
fn public_notes(mocked: &Mocked) -> String {
    let notes: String = (1..=40).map(|number| format!("Public note number {number}.\n")).collect();
    mocked.lab.repo.commit(&[("notes.md", &notes)]);
    mocked.lab.repo.git(&["push", "-q", "origin", "main"]);
    notes
}

#[test]
fn an_unpushed_line_does_not_go_out_in_a_file_that_is_renamed_split_or_appended_to() {
    for work in [
        "mv notes.md later.md; echo Done. >> later.md",
        "mv notes.md later.md; sed -i 's/in May/in June/' later.md",
        "tail -n 3 notes.md > end.md",
        "tail -n 1 notes.md | sed 's/^/  # /' >> calc.py",
        "git show HEAD~:plans.md > restored.md",
    ] {
        let mocked = Mocked::new("github");
        let notes = public_notes(&mocked);
        mocked
            .lab
            .repo
            .commit(&[("plans.md", PLANS), ("notes.md", &format!("{notes}Ask the rival firm in May.\n"))]);
        mocked.lab.repo.git(&["rm", "-q", "plans.md"]);
        mocked.lab.repo.commit(&[]);
        let source = if work.contains("plans") { "plans.md" } else { "notes.md" };
        publish(&mocked, work).exits(6).says(&format!("does not have of {source}"));
        assert!(!remote_has_plans(&mocked), "{work}");
    }
}

#[test]
fn public_lines_and_stock_lines_that_unpushed_commits_have_too_are_published() {
    let mocked = Mocked::new("github");
    let notes = public_notes(&mocked);
    let draft = format!("import json\n{PLANS}Public note number 1.\n");
    mocked.lab.repo.commit(&[("draft.py", &draft), ("notes.md", &format!("{notes}Ask the rival firm.\n"))]);
    publish(&mocked, "(echo import json; head -n 2 notes.md) > start.md; mv notes.md later.md").exits(0);
    assert_eq!(mocked.bare.git(&["show", &format!("{}:later.md", mocked.branches()[0])]), notes.trim_end());
    assert!(!remote_has_plans(&mocked));
}
