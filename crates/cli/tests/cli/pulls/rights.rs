//! Tokens, forks and remotes as people have them.

use provost_testkit::{ForgeMock, Gitea, Hosted, Mishap, Ran, Repo};
use serde_json::json;

use super::{asking_task, file, mocked, publish, task, worker};
use crate::fixtures::{QUICK, calc, operations, request};

#[test]
fn field_report_62_a_token_that_cannot_push_blocks_the_run_before_the_first_model_call() {
    let server = worker(&[]);
    for kind in ["github", "gitlab"] {
        let hosted = mocked(kind);
        hosted.mock().make_read_only();
        publish(&hosted, &task(&hosted, &server, ""))
            .exits(6)
            .says("lacks the right to push to owner/name")
            .says("missing_right");
    }
    // Gitea shows the account's rights and not the token's, so only git can tell.
    let gitea = Gitea::start();
    let hosted = Hosted::on_gitea(&gitea, "rights", calc(&[]));
    let (task, read_only) = (asking_task(&hosted, &server, ""), gitea.token_of("bot", &["read:repository"]));
    let reading = |args: &[&str]| Ran::of(hosted.lab.command(args).env("GITEA_TOKEN", &read_only));
    reading(&["run", "Mend it", "--task", &task]).exits(6).says("lacks the right to push to owner/rights");
    assert_eq!(server.requests().len(), 0);

    // A right that is lost later makes a failure, and no unknown outcome.
    let waiting = hosted.lab.provost(&["resume", "--json"]).exits(3);
    assert_eq!(operations(&reading(&["approve", &request(&waiting), "--json"]).exits(6)), ["push failed"]);
}

#[test]
fn field_report_61_a_pull_request_comes_from_a_fork_behind_an_ssh_alias() {
    for (kind, host, path) in
        [("github", "github.com", "/pulls"), ("gitlab", "gitlab.com", "/merge_requests")]
    {
        let (hosted, server) = (mocked(kind), worker(&[("Write the news", "echo mended >NEWS.md")]));
        let (lab, fork) = (&hosted.lab, hosted.fork());
        hosted.mock().make_read_only();
        // The real SSH reads the alias, and a stand-in for its connection serves the repositories on this machine.
        let programs = Repo::create(&lab.path("programs"), &[]);
        programs.write("config", format!("Host work\n  HostName {host}\n"));
        let (config, forge) = (lab.path("programs/config"), lab.path("forge"));
        let ssh = format!(
            "#!/bin/sh\n[ $1 != -G ] || exec ssh -F '{}' \"$@\"\nfor last; do :; done\ncd '{}' && eval \"$last\"\n",
            config.display(),
            forge.display()
        );
        programs.write("connect", ssh);
        lab.repo.git(&["config", "core.sshCommand", lab.path("programs/connect").to_str().unwrap()]);
        lab.repo.git(&["remote", "set-url", "origin", "git@work:bot/name.git"]);
        lab.repo.git(&["remote", "add", "upstream", "git@work:owner/name.git"]);
        lab.repo.git(&["remote", "set-url", "--push", "upstream", "no_push"]);
        let table = format!(
            "{QUICK}\n[publish]\nforge = '{kind}'\nurl = '{}'\nfork = 'origin'\napproval = 'auto'\nstatus = true",
            hosted.relay.url()
        );
        hosted.relay.once("POST", path, Mishap::DropReply);
        lab.provost(&["run", &lab.task(&server, "reruns = 0", &table)]).exits(0).says("a look-up found it");
        lab.provost(&["resume", "-m", "Write the news"]).exits(0);
        let (_, branch, _) = hosted.only_pull();
        assert_eq!(fork.git(&["show", &format!("{branch}:NEWS.md")]), "mended");
        assert_eq!(hosted.repository().git(&["branch", "--list", "provost/*"]), "");
        assert_eq!(hosted.checks(&fork.git(&["rev-parse", &branch])).len(), 1, "{kind}");
        if kind == "github" {
            assert_eq!(hosted.pulls()[0]["head"]["label"], format!("bot:{branch}"));
            // With no settings the alias leads to the forge's own API, which is not asked without a token.
            let bare = ["run", "Mend it", "--publish", "--model", "scripted", "--url", &server.url()];
            Ran::of(lab.command(&bare).env_remove("GITHUB_TOKEN")).exits(2).says("GITHUB_TOKEN is not set");
        }
    }
}

#[test]
#[ignore = "in the slow suite"]
fn on_gitea_someone_without_push_rights_publishes_from_a_fork() {
    let gitea = Gitea::start();
    let (mut hosted, server) = (
        Hosted::on_gitea(&gitea, "parent", calc(&[])),
        worker(&[("Write the news", "echo mended >NEWS.md")]),
    );
    gitea.api_as("stranger", "POST", "/repos/owner/parent/forks", json!({}));
    hosted.lab.set("GITEA_TOKEN", &gitea.token_of("stranger", &["write:repository", "write:issue"]));
    hosted.lab.repo.git(&["remote", "add", "mine", &format!("{}/stranger/parent.git", hosted.relay.url())]);
    hosted.relay.once("POST", "/pulls", Mishap::DropReply);
    publish(&hosted, &task(&hosted, &server, "fork = 'mine'\ndraft = true"))
        .exits(0)
        .says("a look-up found it");
    hosted.lab.provost(&["resume", "-m", "Write the news"]).exits(0);
    let (pull, branch) = (&hosted.pulls()[0], hosted.only_pull().1);
    assert_eq!(
        (&pull["head"]["repo"]["full_name"], &pull["draft"]),
        (&json!("stranger/parent"), &json!(true))
    );
    assert_eq!(gitea.repository("stranger/parent").git(&["show", &format!("{branch}:NEWS.md")]), "mended");
    assert_eq!(gitea.branches("owner/parent"), ["main"]);
}

#[test]
fn the_login_of_gh_or_glab_stands_in_for_a_token_and_a_job_token_is_refused_with_its_reason() {
    for (kind, program, asked) in
        [("github", "gh", "auth token --hostname"), ("gitlab", "glab", "config get token --host")]
    {
        let (mut hosted, server) = (mocked(kind), worker(&[("Make the tests", "echo dummy-forge-token")]));
        let variable = format!("{}_TOKEN", kind.to_uppercase());
        let host = hosted.relay.url().split('/').nth(2).unwrap().to_owned();
        let programs = Repo::create(&hosted.lab.path("programs"), &[]);
        programs.write(
            program,
            format!("#!/bin/sh\n[ \"$*\" = '{asked} {host}' ] && echo {}\n", ForgeMock::TOKEN),
        );
        let task = task(&hosted, &server, "");
        if kind == "gitlab" {
            let mut job = hosted.lab.command(&["run", "Mend it", "--task", &task]);
            job.env_remove(&variable).env("CI_JOB_TOKEN", "glcbt-dummy");
            Ran::of(&mut job).exits(2).says("GITLAB_TOKEN is not set");
            Ran::of(job.env("CI_API_V4_URL", hosted.relay.url())).exits(6).says("which no job token has");
        }
        hosted.lab.put_on_path(programs.root());
        hosted.lab.set(&variable, "");
        publish(&hosted, &task).exits(0);
        assert!(file(&hosted, &hosted.only_pull().1, "calc.py").contains("a + b"));
        assert!(!server.requests().last().unwrap().results().concat().contains(ForgeMock::TOKEN));
    }
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_reviewer_that_gitlab_drops_is_named() {
    let (hosted, server) = (mocked("gitlab"), worker(&[]));
    hosted.mock().limit_rate_once("POST", 1);
    hosted.relay.once("POST", "/statuses/", Mishap::Status(409));
    let task = task(&hosted, &server, "reviewers = ['owner', 'stranger']\nstatus = true\nsettle = '1s'");
    publish(&hosted, &task).exits(0).says("GitLab left out stranger");
    assert_eq!(hosted.checks(&hosted.repository().git(&["rev-parse", &hosted.only_pull().1])).len(), 1);
}
