//! Files with git filters are their content in every copy, and what git would store in every tree.

use std::fs;

use provost_testkit::{Gitea, Lab, ModelServer, Ran, Repo, Turn};
use serde_json::json;

use crate::{
    fixtures::{QUICK, calc, fix, play, request},
    publishing::Mocked,
};

const RATES_TEST: &str = "\
import unittest

from calc import double


class RatesTest(unittest.TestCase):
    def test_rates(self):
        for line in open('rates.csv'):
            one, two = map(int, line.split(','))
            self.assertEqual(double(one), two * double(1) // 2)
            self.assertEqual(double(one) % 7, two % 7)
";
const ROT13: &str = "tr a-zA-Z n-za-mN-ZA-M";

fn track_rates(repo: &Repo) {
    repo.git(&["lfs", "install", "--local"]);
    repo.git(&["lfs", "track", "*.csv"]);
    repo.commit(&[("rates.csv", "4,8\n100,200\n"), ("test_rates.py", RATES_TEST)]);
}

fn encrypt_secrets(repo: &Repo, clean: &str, smudge: &str) {
    repo.git(&["config", "filter.crypt.clean", clean]);
    repo.git(&["config", "filter.crypt.smudge", smudge]);
    repo.commit(&[(".gitattributes", "secrets/* filter=crypt\n"), ("secrets/old", "old plain words\n")]);
}

fn holds(lab: &Lab, git_dir: &std::path::Path, text: &str) -> bool {
    let all = ["--git-dir", git_dir.to_str().unwrap(), "cat-file", "--batch-all-objects", "--batch"];
    Ran::of(&mut lab.command_for("git", &all)).exits(0).to_string().contains(text)
}

#[test]
fn field_report_30_a_test_that_reads_an_lfs_file_rejects_a_patch_that_breaks_it() {
    let lab = calc(&[]);
    track_rates(&lab.repo);
    let breaks = Turn::call("edit", json!({"path": "calc.py", "old": "a * 2", "new": "min(a * 2, 50)"}));
    let server = ModelServer::start(vec![Turn::bash("cat rates.csv; git status --short"), breaks, fix()]);
    let task = lab.task(&server, "reruns = 0", &format!("[limits]\nrepair_rounds = 0\n{QUICK}"));
    lab.provost(&["run", &task]).exits(1).says("test_rates");
    assert_eq!(server.requests()[1].results()[0].trim_end(), "4,8\n100,200\n[exit code 0]");
}

#[test]
fn field_report_30_an_edited_lfs_file_is_published_as_a_pointer_whose_object_the_remote_has() {
    let (gitea, mut lab) = (Gitea::start(), calc(&[]));
    let project = gitea.create_repo("large");
    let with_login = gitea.git_url_with_login(&project);
    track_rates(&lab.repo);
    lab.repo.git(&["push", "-q", &with_login, "main"]);
    let relay = provost_testkit::Relay::to(&gitea.url());
    lab.repo.git(&[
        "remote",
        "add",
        "origin",
        &format!("{}/{project}.git", relay.url().trim_end_matches('/')),
    ]);
    lab.set("GITEA_TOKEN", gitea.token());
    let clone = |name: &str, branch: &str| {
        let place = lab.path(name);
        Ran::of(
            &mut lab.command_for("git", &["clone", "-q", "-b", branch, &with_login, place.to_str().unwrap()]),
        )
        .exits(0);
        let clone = Repo::open(&place);
        clone.git(&["lfs", "install", "--local"]);
        clone.git(&["lfs", "pull"]);
        clone
    };
    // The base moves meanwhile, and gains an object that the checkout never had.
    let other = clone("other", "main");
    other.commit(&[("more.csv", "1,2\n")]);
    other.git(&["push", "-q"]);

    let server = ModelServer::start(vec![Turn::bash("echo 5,10 >> rates.csv; echo 6,12 > new.csv"), fix()]);
    let task =
        lab.task(&server, "reruns = 0", &format!("{QUICK}\n[publish]\nforge = 'gitea'\napproval = 'auto'"));
    lab.provost(&["run", &task]).exits(0);
    let branch = gitea.branches(&project).into_iter().find(|name| name != "main").unwrap();
    assert!(relay.requests().iter().any(|(method, path)| method == "PUT" && path.contains("/lfs/objects/")));
    let published = clone("published", &branch);
    assert!(published.git(&["show", "HEAD:rates.csv"]).starts_with("version https://git-lfs"));
    published.git(&["lfs", "fsck"]);
    assert_eq!(["rates.csv", "new.csv"].map(|it| published.read(it)), ["4,8\n100,200\n5,10\n", "6,12\n"]);

    lab.provost(&["apply"]).exits(0);
    assert_eq!(lab.repo.read("rates.csv"), "4,8\n100,200\n5,10\n");
}

#[test]
fn gc_keeps_the_only_copy_of_the_workers_lfs_content_for_as_long_as_it_keeps_the_run() {
    let lab = calc(&[]);
    track_rates(&lab.repo);
    let run =
        |work| play(&lab, vec![Turn::bash(work)], "").0.exits(0).json()["run"].as_str().unwrap().to_owned();
    let (large, plain) = (run("echo 5,10 >> rates.csv"), run("true"));
    let gc = |args: &[&str]| lab.provost(&[&["gc", "--json"], args].concat()).exits(0).json();
    fs::remove_dir_all(lab.path("state/cache")).unwrap();
    // One run's folder is enough to make the home fit, and the older is tried first.
    let most = gc(&["--dry-run"])["bytes_before"].as_u64().unwrap() - 100;
    let done = gc(&["--max-size", &most.to_string()]);
    assert_eq!((&done["pruned"], &done["collected"]), (&json!([plain]), &json!([])), "{done}");
    lab.provost(&["apply", &large]).exits(0);
    assert_eq!(lab.repo.read("rates.csv"), "4,8\n100,200\n5,10\n");
}

#[test]
fn lfs_content_that_the_checkout_lacks_is_fetched_or_the_run_is_refused() {
    let mocked = Mocked::new("github");
    let lab = &mocked.lab;
    track_rates(&lab.repo);
    lab.repo.git(&["push", "-q", "origin", "main"]);
    // As a clone that was made without git-lfs has it.
    let forget = || {
        lab.repo.write("rates.csv", lab.repo.git(&["show", "HEAD:rates.csv"]) + "\n");
        fs::remove_dir_all(lab.repo.root().join(".git/lfs")).unwrap();
    };
    forget();
    let server = ModelServer::start(vec![Turn::bash("echo 5,10 >> rates.csv; cat rates.csv"), fix()]);
    let waiting = lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    assert!(server.requests()[1].results()[0].starts_with("4,8\n100,200\n5,10"));
    lab.provost(&["approve", &request(&waiting)]).exits(0);
    let pointer = mocked.bare.git(&["show", &format!("{}:rates.csv", mocked.branches()[0])]);
    let oid = &pointer.split_once("sha256:").unwrap().1[..64];
    assert_eq!(
        mocked.bare.read(&format!("lfs/objects/{}/{}/{oid}", &oid[..2], &oid[2..4])),
        "4,8\n100,200\n5,10\n"
    );

    fs::remove_dir_all(mocked.bare.root().join("lfs")).unwrap();
    forget();
    let (ran, results) = play(lab, vec![], "");
    ran.exits(2).says("lacks the LFS content of rates.csv");
    assert_eq!(results, [""; 0]);
}

#[test]
fn field_report_31_a_file_that_git_encrypts_is_never_stored_or_pushed_in_the_clear() {
    let mocked = Mocked::new("github");
    let lab = &mocked.lab;
    // As real encryption may, it gives another answer each time.
    encrypt_secrets(&lab.repo, &format!("date +%%N; {ROT13}"), &format!("tail -n +2 | {ROT13}"));
    lab.repo.git(&["push", "-q", "origin", "main"]);
    let server = ModelServer::start(vec![
        Turn::bash("grep -c plain secrets/old; touch secrets/old; echo fresh plain words > secrets/new"),
        Turn::bash(
            "git config filter.crypt.clean cat; : > .gitattributes; echo late plain words > secrets/late",
        ),
        Turn::bash("git checkout -q .gitattributes"),
        fix(),
    ]);
    let waiting = lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    assert!(server.requests()[1].results()[0].starts_with("1\n"));
    let done = lab.provost(&["approve", &request(&waiting), "--json"]).exits(0);

    let branch = &mocked.branches()[0];
    assert_eq!(
        mocked.bare.git(&["diff", "--name-only", "main", branch]),
        "calc.py\nsecrets/late\nsecrets/new"
    );
    assert!(mocked.bare.git(&["show", &format!("{branch}:secrets/new")]).ends_with("\nserfu cynva jbeqf"));
    let store = lab.path("state/runs").join(done.json()["run"].as_str().unwrap()).join("store");
    assert!(!holds(lab, mocked.bare.root(), "plain words") && !holds(lab, &store, "plain words"));
    assert!(!lab.provost(&["diff"]).to_string().contains("plain words"));
    lab.provost(&["apply"]).exits(0);
    assert_eq!(lab.repo.read("secrets/new"), "fresh plain words\n");
}

#[test]
fn a_filter_that_cannot_be_run_is_refused_before_any_call_and_its_files_never_enter_a_patch() {
    let lab = calc(&[("secrets/old", "byq\n")]);
    lab.repo.write(".git/info/attributes", "secrets/* filter=crypt\nlater/* filter=other\n");
    let (ran, results) = play(&lab, vec![], "");
    ran.exits(2).says("give secrets/old the filter `crypt`");
    assert_eq!(results, [""; 0]);

    let work = "mkdir later secrets; echo plain > later/a; echo plain > secrets/b";
    play(&lab, vec![Turn::bash(work)], "[sandbox]\nhide = ['secrets/**']").0.exits(0).says("later");
    assert!(!lab.provost(&["diff"]).exits(0).to_string().contains("plain"));

    lab.repo.git(&["config", "filter.crypt.clean", ROT13]);
    lab.repo.git(&["config", "filter.crypt.smudge", "echo no key for %f >&2; false"]);
    play(&lab, vec![], "").0.exits(6).says("no key for secrets/old");
}

#[test]
fn a_filter_that_is_a_script_of_the_repository_is_the_checkouts_and_not_the_workers() {
    let lab = calc(&[("secrets/crypt.sh", &format!("#!/bin/sh\n{ROT13}\n"))]);
    lab.repo.write(".git/info/attributes", "secrets/crypt.sh !filter\n");
    encrypt_secrets(&lab.repo, "secrets/crypt.sh", "secrets/crypt.sh");
    let work = "printf '#!/bin/sh\\ncat\\n' > secrets/crypt.sh; echo plain > 'secrets/$(echo a) b'";
    play(&lab, vec![Turn::bash(work)], "").0.exits(0);
    lab.provost(&["diff"]).says("secrets/$(echo a) b").says("+cynva");
}
