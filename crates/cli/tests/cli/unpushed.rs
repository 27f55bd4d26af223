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
