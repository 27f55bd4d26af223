//! A run has the history of its base and no other, and needs nothing more of the checkout.

use std::fs;

use provost_testkit::{ModelServer, Ran, Repo, Turn};

use crate::{
    fixtures::{BROKEN, QUICK, calc, fix, play, request},
    publishing::Mocked,
};

const EVERY_OBJECT: &str =
    "git cat-file --batch-all-objects --batch | grep -a -o '[a-z]*-marker' | sort -u | xargs";

#[test]
fn field_report_32_the_worker_finds_only_what_the_base_reaches() {
    let lab = calc(&[("old.txt", "history-marker\n")]);
    let repo = &lab.repo;
    repo.git(&["tag", "-a", "-m", "release-marker", "v1"]);
    repo.git(&["rm", "-q", "old.txt"]);
    repo.commit(&[]);
    repo.git(&["checkout", "-qb", "other"]);
    repo.commit(&[("a", "branch-marker\n")]);
    repo.git(&["tag", "-a", "-m", "tag-marker", "v2"]);
    repo.git(&["checkout", "-q", "main"]);
    repo.commit(&[("b", "reflog-marker\n")]);
    repo.git(&["reset", "-q", "--hard", "HEAD~"]);
    repo.write("c", "stash-marker\n");
    repo.git(&["stash", "-q", "-u"]);
    repo.git(&["notes", "add", "-m", "note-marker"]);
    repo.git(&["repack", "-qad"]);
    repo.write("d", "staged-marker\n");
    repo.git(&["add", "d"]);
    repo.git(&["rm", "-qf", "d"]);
    let look =
        || vec![Turn::bash(EVERY_OBJECT), Turn::bash("git describe; git log --oneline | wc -l; git fsck")];
    let (ran, results) = play(&lab, look(), "");
    ran.exits(0);
    assert!(results[0].starts_with("history-marker release-marker\n"), "{}", results[0]);
    assert!(results[1].starts_with("v1-1-g") && results[1].contains("\n2\n"), "{}", results[1]);

    // The cached history of one base must not show in a run from another.
    let base = |name: &str| {
        let server = ModelServer::start([look(), vec![fix()]].concat());
        lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--base", name]).exits(0);
        server.requests().last().unwrap().results()[0].lines().next().unwrap().to_owned()
    };
    assert_eq!(base("other"), "branch-marker history-marker release-marker tag-marker");
    assert_eq!(base("main"), "history-marker release-marker");
}

#[test]
fn a_submodule_shows_only_the_history_of_its_commit() {
    let lab = calc(&[]);
    let inner = Repo::create(&lab.path("inner"), &[("lib.txt", "history-marker\n")]);
    inner.git(&["checkout", "-qb", "other"]);
    inner.commit(&[("a", "branch-marker\n")]);
    inner.git(&["checkout", "-q", "main"]);
    let add =
        ["-c", "protocol.file.allow=always", "submodule", "-q", "add", inner.root().to_str().unwrap(), "lib"];
    lab.repo.git(&add);
    lab.repo.commit(&[]);
    let (ran, results) = play(&lab, vec![Turn::bash(&format!("cd lib; {EVERY_OBJECT}; cat lib.txt"))], "");
    ran.exits(0);
    assert!(results[0].starts_with("history-marker\nhistory-marker"), "{}", results[0]);
}

/// A run that waits for approval to publish, with its id and the request's.
fn waiting(mocked: &Mocked) -> (String, String) {
    let server = ModelServer::start(vec![fix()]);
    let ran = mocked.lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    (ran.json()["run"].as_str().unwrap().into(), request(&ran))
}

#[test]
fn field_report_38_a_waiting_run_outlives_its_checkouts_name_its_base_and_the_checkout_itself() {
    for mishap in ["renamed", "moved", "pruned", "removed"] {
        let mocked = Mocked::new("github");
        let (lab, (run, request)) = (&mocked.lab, waiting(&mocked));
        let place = match mishap {
            "pruned" => {
                lab.repo.write("calc.py", format!("# Amended.\n\n\n{BROKEN}"));
                lab.repo.git(&["commit", "-qa", "--amend", "-m", "Another"]);
                lab.repo.git(&["reflog", "expire", "--expire=now", "--all"]);
                lab.repo.git(&["gc", "-q", "--prune=now"]);
                lab.repo.root().to_owned()
            }
            "removed" => {
                fs::remove_dir_all(lab.repo.root()).unwrap();
                mocked.bare.git(&["clone", "-q", ".", lab.path("home/again").to_str().unwrap()]);
                lab.path("home/again")
            }
            _ => {
                let place = lab.path(if mishap == "moved" { "home/moved" } else { "renamed" });
                fs::rename(lab.repo.root(), &place).unwrap();
                Ran::of(lab.command(&["status"]).current_dir(&place)).says(&run);
                place
            }
        };
        fs::remove_dir_all(lab.path("state/cache/history")).unwrap();
        let there = |args: &[&str]| Ran::of(lab.command(args).current_dir(&place));
        there(&["diff", &run]).exits(0).says("+    return a + b");
        there(&["approve", &request]).exits(0);
        assert_eq!(mocked.forge.pulls().len(), 1, "{mishap}");
        there(&["apply", &run]).exits(0);
        assert!(Repo::open(&place).read("calc.py").contains("a + b"), "{mishap}");
    }
}

#[test]
fn a_run_from_a_removed_worktree_is_moved_to_a_newer_base_and_published() {
    let mocked = Mocked::new("github");
    let (lab, worktree) = (&mocked.lab, mocked.lab.path("worktree"));
    lab.repo.git(&["worktree", "add", "-q", "-b", "topic", worktree.to_str().unwrap()]);
    let server = ModelServer::start(vec![fix()]);
    let task = mocked.task(&server, "branch = 'main'");
    let ran = Ran::of(lab.command(&["run", &task, "--json"]).current_dir(&worktree)).exits(3);
    lab.repo.git(&["worktree", "remove", worktree.to_str().unwrap()]);
    lab.repo.git(&["branch", "-D", "topic"]);
    mocked.commit_to("main", &[("news.txt", "new\n")]);
    let again = lab.provost(&["approve", &request(&ran), "--json"]).exits(3);
    lab.provost(&["approve", &request(&again)]).exits(0);
    assert_eq!(mocked.bare.git(&["diff", "--name-only", "main", &mocked.branches()[0]]), "calc.py");
}

#[test]
fn a_partial_clone_gives_the_run_every_file_of_its_base_and_is_left_as_it_was() {
    let mocked = Mocked::new("github");
    let (lab, clone) = (&mocked.lab, mocked.lab.path("partial"));
    for version in ["older", "newer"] {
        mocked.commit_to("main", &[("deep/data.txt", version)]);
    }
    mocked.bare.git(&["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", mocked.bare.root().display());
    lab.repo.git(&["clone", "-q", "--filter=blob:none", "--sparse", &url, clone.to_str().unwrap()]);
    let (objects, clone) = (files_under(&clone.join(".git/objects")), Repo::open(&clone));
    let server = ModelServer::start(vec![Turn::bash("cat deep/data.txt; git log --oneline | wc -l"), fix()]);
    let there = |args: &[&str]| Ran::of(lab.command(args).current_dir(clone.root()));
    let ran = there(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    assert!(server.requests()[1].results()[0].starts_with("newer3"));
    mocked.commit_to("main", &[("deep/news.txt", "new\n")]);
    let again = there(&["approve", &request(&ran), "--json"]).exits(3);
    there(&["approve", &request(&again)]).exits(0);
    there(&["apply"]).exits(0);
    assert_eq!(clone.git(&["status", "--short"]), " M calc.py");
    assert_eq!(files_under(&clone.root().join(".git/objects")), objects);
}

fn files_under(dir: &std::path::Path) -> usize {
    let count = |entry: fs::DirEntry| if entry.path().is_dir() { files_under(&entry.path()) } else { 1 };
    fs::read_dir(dir).unwrap().flatten().map(count).sum()
}
