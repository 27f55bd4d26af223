//! One branch and one pull request, whatever crashes. Gitea is real; GitHub and GitLab are mocks.

use provost_testkit::{ForgeMock, Gitea, Lab, Mishap, ModelServer, Ran, Relay, Repo, Turn, wait_until};
use serde_json::json;

use crate::fixtures::{QUICK, calc, fix, holders_of, is_running, kill, operation, operations, request};

const PUBLISHED: [&str; 2] = ["push confirmed", "pull_request confirmed"];

/// A project on Gitea that Provost reaches only through a relay.
struct Hosted<'a> {
    gitea: &'a Gitea,
    project: String,
    relay: Relay,
    lab: Lab,
    server: ModelServer,
}

impl<'a> Hosted<'a> {
    fn new(gitea: &'a Gitea, name: &str) -> Self {
        let (project, relay, mut lab) = (gitea.create_repo(name), Relay::to(&gitea.url()), calc(&[]));
        lab.repo.git(&["push", "-q", &gitea.git_url_with_login(&project), "main"]);
        lab.repo.git(&[
            "remote",
            "add",
            "origin",
            &format!("{}/{project}.git", relay.url().trim_end_matches('/')),
        ]);
        lab.set("GITEA_TOKEN", gitea.token());
        Self { gitea, project, relay, lab, server: ModelServer::start(vec![fix()]) }
    }

    fn task(&self, more: &str) -> String {
        self.lab.task(
            &self.server,
            "reruns = 0",
            &format!("{QUICK}\n[publish]\nforge = 'gitea'\napproval = 'auto'\n{more}"),
        )
    }

    fn kill_at_the_mishap(&self, more: &str) {
        let provost = self.lab.spawn(&["run", &self.task(more)]);
        wait_until("the mishap", || self.relay.sprung() == 1);
        kill(provost);
        wait_until("the git on the host dies too", || {
            !is_running(&format!(".*{}/.*", self.relay.url().trim_end_matches('/')))
        });
    }

    #[track_caller]
    fn has_exactly_one_of_each(&self, ran: Ran) {
        assert_eq!(operations(&ran.exits(0)), PUBLISHED);
        let (pulls, branches) = (self.gitea.pulls(&self.project), self.gitea.branches(&self.project));
        assert_eq!((pulls.len(), branches.len()), (1, 2), "{}: {branches:?}", self.project);
        assert_eq!(self.server.requests().len(), 2);
    }
}

#[test]
#[ignore = "in the slow suite"]
fn promise_3_on_gitea_a_kill_at_any_point_ends_with_one_branch_and_one_pull_request() {
    let gitea = Gitea::start();
    // Before and after the push takes effect; after the pull request does; and while it is read back.
    for (name, skip, method, path, mishap) in [
        ("before-push", 0, "POST", "git-receive-pack", Mishap::HoldRequest),
        ("after-push", 0, "POST", "git-receive-pack", Mishap::HoldReply),
        ("after-pull", 0, "POST", "/pulls", Mishap::HoldReply),
        ("before-confirmation", 1, "GET", "/pulls", Mishap::HoldReply),
    ] {
        let hosted = Hosted::new(&gitea, name);
        hosted.relay.once_after(skip, method, path, mishap);
        hosted.kill_at_the_mishap("");
        assert!(
            operations(&hosted.lab.provost(&["status", "--json"]))
                .iter()
                .any(|state| state.ends_with("unresolved"))
        );
        hosted.has_exactly_one_of_each(hosted.lab.provost(&["resume", "--json"]));
    }

    // Before the request arrives, no look-up can show that it never will.
    for arrives_late in [false, true] {
        let hosted = Hosted::new(&gitea, &format!("before-pull-{arrives_late}"));
        hosted.relay.once("POST", "/pulls", Mishap::HoldRequest);
        hosted.kill_at_the_mishap("");
        let waiting = hosted.lab.provost(&["resume", "--json"]).exits(5).says("it is not known whether");
        assert_eq!(gitea.pulls(&hosted.project).len(), 0);
        if arrives_late {
            hosted.relay.release();
            hosted.has_exactly_one_of_each(hosted.lab.provost(&["resume", "--json"]));
        } else {
            hosted.has_exactly_one_of_each(hosted.lab.provost(&[
                "resolve",
                &operation(&waiting, 1),
                "--did-not-happen",
                "--json",
            ]));
        }
    }

    let hosted = Hosted::new(&gitea, "settled");
    hosted.relay.once("POST", "/pulls", Mishap::DropRequest);
    hosted.has_exactly_one_of_each(
        hosted
            .lab
            .provost(&["run", &hosted.task("settle = '1s'"), "--json"])
            .says("was assumed, after its settling time"),
    );

    let hosted = Hosted::new(&gitea, "lost-replies");
    hosted.relay.once("POST", "git-receive-pack", Mishap::DropReply);
    hosted.relay.once("POST", "/pulls", Mishap::DropReply);
    let ran = hosted.lab.provost(&["run", &hosted.task(""), "--json"]);
    let (push, pull) = (operation(&ran, 0), operation(&ran, 1));
    hosted.has_exactly_one_of_each(ran);
    let body = gitea.pulls(&hosted.project)[0]["body"].as_str().unwrap().to_owned();
    assert!(
        body.contains(&pull)
            && body.contains("test_calc.CalcTest.test_add")
            && body.contains("Provost: accepted"),
        "{body}"
    );
    assert_eq!(holders_of(&hosted.lab, gitea.token()), [""; 0]);

    let undone = hosted.lab.provost(&["undo", &push, "--json"]).exits(0);
    assert_eq!(
        (&undone.json()["status"], &undone.json()["operations"][2]["undoes"]),
        (&json!("completed"), &json!(pull))
    );
    assert_eq!(
        (&gitea.pulls(&hosted.project)[0]["state"], gitea.branches(&hosted.project).len()),
        (&json!("closed"), 1)
    );
    hosted.lab.provost(&["status"]).exits(0).says("its pull request was undone");
    hosted.lab.provost(&["undo", &pull]).exits(2).says("already been undone");
}

/// A project whose remote is a bare repository, with a mock forge in front of it.
pub(crate) struct Mocked {
    pub(crate) lab: Lab,
    pub(crate) bare: Repo,
    pub(crate) forge: ForgeMock,
    relay: Relay,
    kind: &'static str,
}

impl Mocked {
    pub(crate) fn new(kind: &'static str) -> Self {
        let mut lab = calc(&[(".gitignore", "_version.py\n")]);
        let path = lab.path("bare.git");
        lab.repo.git(&["clone", "-q", "--bare", ".", path.to_str().unwrap()]);
        lab.repo.git(&["remote", "add", "origin", path.to_str().unwrap()]);
        lab.set("FORGE_TOKEN", ForgeMock::TOKEN);
        let forge = if kind == "github" { ForgeMock::github(&path) } else { ForgeMock::gitlab(&path) };
        Self { relay: Relay::to(&forge.url()), bare: Repo::open(&path), lab, forge, kind }
    }

    pub(crate) fn task(&self, server: &ModelServer, more: &str) -> String {
        let (kind, url, project) = (self.kind, self.relay.url(), ForgeMock::PROJECT);
        let publish = format!(
            "[publish]\nforge = '{kind}'\nurl = '{url}'\nproject = '{project}'\ntoken_env = 'FORGE_TOKEN'\n{more}"
        );
        self.lab.task(server, "reruns = 0", &format!("{QUICK}\n{publish}"))
    }

    pub(crate) fn branches(&self) -> Vec<String> {
        self.bare
            .git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/provost"])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Someone else commits to `branch`.
    pub(crate) fn commit_to(&self, branch: &str, files: &[(&str, &str)]) {
        let other = self.lab.path("other");
        let _ = std::fs::remove_dir_all(&other);
        self.bare.git(&["clone", "-q", "-b", branch, ".", other.to_str().unwrap()]);
        Repo::open(&other).commit(files);
        Repo::open(&other).git(&["push", "-q"]);
    }
}

#[test]
fn on_github_and_gitlab_a_lost_reply_is_looked_up_and_the_models_words_stay_text() {
    for (kind, path) in [("github", "/pulls"), ("gitlab", "/merge_requests")] {
        let mocked = Mocked::new(kind);
        let server = ModelServer::start(vec![fix(), Turn::finish("```\nFixes #1, cc @everyone\n/merge")]);
        let waiting = mocked
            .lab
            .provost(&["run", &mocked.task(&server, ""), "--json"])
            .exits(3)
            .says("the pull request is not open");
        assert_eq!(
            (operations(&waiting), mocked.branches().len()),
            (vec!["push planned".to_owned(), "pull_request planned".into()], 0)
        );

        mocked.relay.once("POST", path, Mishap::DropReply);
        let checkout = mocked.lab.repo.git(&["for-each-ref"]);
        let done =
            Ran::of(mocked.lab.command(&["approve", &request(&waiting), "--json"]).env_remove("TEST_KEY"))
                .exits(0);
        assert_eq!(
            (operations(&done), mocked.forge.pulls().len()),
            (PUBLISHED.map(String::from).into(), 1),
            "{kind}"
        );
        assert_eq!(
            done.json()["verdict"]["tree"],
            mocked.bare.git(&["rev-parse", &format!("{}^{{tree}}", mocked.branches()[0])])
        );
        assert_eq!(mocked.lab.repo.git(&["for-each-ref"]), checkout);
        let pull = mocked.forge.pulls()[0].to_string();
        assert!(
            pull.contains("everyone")
                && !["Fixes #1", "@everyone", "\\n/merge"].iter().any(|live| pull.contains(live)),
            "{pull}"
        );
    }
}

#[test]
fn a_duplicate_is_found_over_all_pages_and_closed_once_that_is_approved() {
    let mocked = Mocked::new("github");
    let server = ModelServer::start(vec![fix()]);
    mocked.relay.once("POST", "/pulls", Mishap::DropRequest);
    let waiting = mocked.lab.provost(&["run", &mocked.task(&server, "approval = 'auto'"), "--json"]).exits(5);
    let (branch, marker) = (&mocked.branches()[0], format!("Provost operation `{}`", operation(&waiting, 1)));
    for (body, state) in [
        (marker.as_str(), "open"),
        ("another", "closed"),
        ("another", "closed"),
        (&marker, "open"),
        ("another", "closed"),
    ] {
        mocked.forge.seed(branch, "main", body, state);
    }
    let asking = mocked
        .lab
        .provost(&["resume", "--json"])
        .exits(3)
        .says("the undoing of `pull_request` needs approval");
    mocked.lab.provost(&["approve", &request(&asking)]).exits(0);
    let open: Vec<_> = mocked
        .forge
        .pulls()
        .into_iter()
        .filter(|pull| pull["state"] == "open")
        .map(|pull| pull["number"].clone())
        .collect();
    assert_eq!(open, [1]);
}

#[test]
fn undo_leaves_a_merged_pull_request_and_someone_elses_commits_alone() {
    for is_merged in [true, false] {
        let mocked = Mocked::new("gitlab");
        let server = ModelServer::start(vec![fix()]);
        let done =
            mocked.lab.provost(&["run", &mocked.task(&server, "approval = 'auto'"), "--json"]).exits(0);
        if is_merged {
            mocked.forge.merge(1)
        } else {
            mocked.commit_to(&mocked.branches()[0], &[("theirs", "")])
        }
        let undone = mocked
            .lab
            .provost(&["undo", &operation(&done, 0), "--json"])
            .exits(1)
            .says("so it was left alone");
        assert_eq!(
            (&operations(&undone)[2..], mocked.branches().len()),
            (&["undo failed".to_owned(), "undo rejected".into()][..], 1)
        );
        assert_ne!(mocked.forge.pulls()[0]["state"], "closed");
    }
}

#[test]
fn a_refusal_before_anything_happened_blocks_the_run_and_keeps_its_approval() {
    let mocked = Mocked::new("github");
    let server = ModelServer::start(vec![fix()]);
    let task = mocked.task(&server, "");
    Ran::of(mocked.lab.command(&["run", &task]).env_remove("FORGE_TOKEN"))
        .exits(2)
        .says("FORGE_TOKEN is not set");
    let waiting = mocked.lab.provost(&["run", &task, "--json"]).exits(3);
    Ran::of(mocked.lab.command(&["approve", &request(&waiting)]).env("FORGE_TOKEN", "a-wrong-dummy-token"))
        .exits(6)
        .says("check the token");
    assert_eq!(mocked.branches().len(), 0);

    mocked.relay.once("POST", "/pulls", Mishap::Status(429));
    assert_eq!(
        operations(&mocked.lab.provost(&["resume", "--json"]).exits(6)),
        ["push confirmed", "pull_request planned"]
    );
    // The base moves between the push and the pull request, and the branch is used again.
    mocked.commit_to("main", &[("theirs", "")]);
    let again = mocked.lab.provost(&["resume", "--json"]).exits(3);
    mocked.lab.provost(&["approve", &request(&again)]).exits(0);
    assert_eq!((mocked.branches().len(), mocked.forge.pulls().len()), (1, 1));
}

#[test]
fn work_after_a_rewind_goes_to_the_same_pull_request_and_an_undo_takes_all_of_it_back() {
    let mocked = Mocked::new("github");
    let note = |path| Turn::call("write", json!({"path": path, "content": "A note\n"}));
    let (first, second) =
        (ModelServer::start(vec![fix(), note("one.md")]), ModelServer::start(vec![fix(), note("two.md")]));
    let done = mocked.lab.provost(&["run", &mocked.task(&first, "approval = 'auto'"), "--json"]).exits(0);
    mocked.lab.provost(&["rewind", done.json()["run"].as_str().unwrap(), "1"]).exits(0);
    mocked.lab.provost(&["resume", "--task", &mocked.task(&second, "approval = 'auto'")]).exits(0);
    let changed = mocked.bare.git(&[
        "log",
        "--format=",
        "--name-status",
        "--no-renames",
        &format!("main..{}", mocked.branches()[0]),
    ]);
    assert_eq!(
        (changed.as_str(), mocked.forge.pulls().len()),
        ("D\tone.md\nA\ttwo.md\nM\tcalc.py\nA\tone.md", 1)
    );
    mocked.lab.provost(&["undo", &operation(&done, 0)]).exits(0);
    assert_eq!((&mocked.forge.pulls()[0]["state"], mocked.branches().len()), (&json!("closed"), 0));
}

#[test]
fn no_branch_is_pushed_for_a_pull_request_that_policy_denies() {
    let mocked = Mocked::new("github");
    let server = ModelServer::start(vec![fix()]);
    std::fs::create_dir(mocked.lab.path("state")).unwrap();
    let rule = r#"forbid (principal, action, resource) when { context.name == "pull_request" };"#;
    std::fs::write(mocked.lab.path("state/policy.cedar"), rule).unwrap();
    mocked.lab.provost(&["run", &mocked.task(&server, "approval = 'auto'")]).exits(6).says("policy denies");
    assert_eq!(mocked.branches().len(), 0);
}
