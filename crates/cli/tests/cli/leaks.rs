//! Secrets stay out of model requests, the home, the remote and the forge.

use std::{fs, io::Write, process::Stdio};

use provost_testkit::{Gitea, Lab, ModelServer, Ran, Repo, Turn};
use serde_json::json;

use crate::fixtures::{BROKEN, QUICK, calc, finish, fix, operations, play};

const CONFLICT: &str = "<<<<<<< ours\none\n=======\nother\n>>>>>>> theirs\n";
/// Text in the base that the worker may read, and that the remote must never get.
const UNPUSHED: &str = "plans that were never pushed";
const CARRY: &str = "[sandbox]\ncarry = ['.env', 'notes.txt']";

/// A project whose `main` is on Gitea.
struct Hosted {
    gitea: Gitea,
    project: String,
    lab: Lab,
}

impl Hosted {
    fn new(mut lab: Lab) -> Self {
        let gitea = Gitea::start();
        let project = gitea.create_repo("calc");
        lab.repo.git(&["push", "-q", &gitea.git_url_with_login(&project), "main"]);
        lab.repo.git(&["remote", "add", "origin", &format!("{}/{project}.git", gitea.url())]);
        lab.set("GITEA_TOKEN", gitea.token());
        Self { gitea, project, lab }
    }

    fn publish(&self, server: &ModelServer, goal: &str, rest: &str) -> Ran {
        let rest = format!("{rest}\n{QUICK}\n[publish]\nforge = 'gitea'\napproval = 'auto'");
        let task = self.lab.task(server, "reruns = 0", &rest);
        let text =
            fs::read_to_string(&task).unwrap().replace("'Make the tests pass'", &json!(goal).to_string());
        fs::write(&task, text).unwrap();
        self.lab.provost(&["run", &task, "--json"])
    }

    /// Every object of every branch of the remote, and every pull request.
    fn all_that_was_sent(&self) -> String {
        let (mirror, url) = (self.lab.path("mirror"), self.gitea.git_url_with_login(&self.project));
        let script = r#"rm -rf "$1"; git clone -q --mirror "$0" "$1" && git -C "$1" cat-file --batch-all-objects --batch"#;
        let objects =
            Ran::of(&mut self.lab.command_for("sh", &["-c", script, &url, mirror.to_str().unwrap()]));
        objects.exits(0).stdout + &json!(self.gitea.pulls(&self.project)).to_string()
    }
}

fn all_requests(server: &ModelServer) -> String {
    server.requests().iter().map(|request| request.body.to_string()).collect()
}

/// Every file in the home, and the content of every artifact, line and git object there.
fn all_of_the_home(lab: &Lab) -> String {
    let script = r#"git init -q --bare ../reader; cd "$PROVOST_HOME"; find . -type f -exec cat {} +
        find "$PWD" -type d -name objects | while read -r dir; do
            GIT_OBJECT_DIRECTORY=$dir git -C ../reader cat-file --batch-all-objects --batch
        done"#;
    let files = Ran::of(&mut lab.command_for("sh", &["-c", script])).exits(0).stdout;
    crate::fixtures::stored_texts(lab).into_iter().map(|(_, text)| text).chain([files]).collect()
}

#[track_caller]
fn assert_lacks(place: &str, text: &str, secrets: &[&str]) {
    let found: Vec<_> = secrets.iter().filter(|secret| text.contains(**secret)).collect();
    assert!(found.is_empty(), "{place}: {found:?}");
}

/// Commits `vault/db.ini`, which a filter stores in rot13.
fn add_vault(repo: &Repo) {
    for direction in ["clean", "smudge"] {
        repo.git(&["config", &format!("filter.vault.{direction}"), "tr a-zA-Z n-za-mN-ZA-M"]);
    }
    repo.commit(&[
        (".gitattributes", "vault/* filter=vault\n"),
        ("vault/db.ini", "password = canary-filtered\n"),
    ]);
}

/// Makes a real virtual environment in the checkout, and adds `line` to its activation script.
fn make_venv(lab: &Lab, line: &str) {
    Ran::of(&mut lab.command_for("python3", &["-m", "venv", "--without-pip", ".venv"])).exits(0);
    lab.repo.write(".venv/bin/activate", lab.repo.read(".venv/bin/activate") + line);
}

#[test]
fn field_report_33_a_carried_value_in_the_summary_and_the_token_in_the_patch_reach_neither_forge_nor_remote()
{
    let hosted = Hosted::new(calc(&[(".gitignore", ".env\n")]));
    let (value, token) = ("dummy-carried-4471", hosted.gitea.token());
    hosted.lab.repo.write(".env", format!("UPSTREAM={value}\n"));
    // A whole token in a reply would be scrubbed before the command ran.
    let (start, end) = token.split_at(5);
    let server = ModelServer::start(vec![
        fix(),
        Turn::bash(&format!(
            "printf '%s%s' {start} {end} > deploy.cfg; cat .env; printf '\\0' | cat - .env > data.bin"
        )),
        Turn::finish("Done."),
        Turn::bash("rm deploy.cfg data.bin"),
        Turn::finish(&format!("It works with {value}. \u{1b}[2J\u{202e}")),
    ]);
    let ran = hosted.publish(&server, &format!("Mend \u{202e}it, see {value}"), CARRY).exits(0);
    assert_eq!(operations(&ran), ["push confirmed", "pull_request confirmed"]);
    let feedback = server.requests()[3].results().pop().unwrap();
    assert!(feedback.contains("adds a known secret in data.bin, deploy.cfg"), "{feedback}");
    assert_lacks("standard output", &ran.stdout, &["\u{202e}"]);

    let sent = hosted.all_that_was_sent();
    assert_lacks("the remote or the forge", &sent, &[value, token, "\u{202e}", "\\u001b"]);
    assert!(sent.contains("It works with [secret removed]. ␛[2J⟨U+202E⟩"), "{sent}");
    assert!(sent.contains("␛[2J⟨U+202E⟩\n\nProvost-Run"), "{sent}");
}

#[test]
fn field_report_40_conflict_markers_go_back_to_the_worker_unless_the_base_had_them() {
    let hosted = Hosted::new(calc(&[("merging.md", CONFLICT)]));
    let mess = Turn::call("write", json!({"path": "README.md", "content": CONFLICT}));
    let stubborn = ModelServer::start(vec![fix(), mess.clone()]);
    assert_eq!(hosted.publish(&stubborn, "Mend it", "").exits(1).reasons(), ["conflict_markers"]);
    assert_eq!(hosted.gitea.branches(&hosted.project), ["main"]);

    let mend = Turn::bash("echo one > README.md; echo 'That is a conflict.' >> merging.md");
    let server = ModelServer::start(vec![fix(), mess, Turn::finish("Done."), mend]);
    hosted.publish(&server, "Mend it", "").exits(0);
    let feedback = server.requests()[3].results().pop().unwrap();
    assert!(feedback.contains("leaves conflict markers in README.md:"), "{feedback}");
    assert_eq!(hosted.gitea.pulls(&hosted.project).len(), 1);
}

#[test]
fn an_operator_can_allow_conflict_markers_in_a_named_file() {
    let lab = calc(&[]);
    lab.repo.write("sample.txt", CONFLICT);
    let verify =
        |leave| lab.provost(&["verify", "--test", "python3 -m unittest", "--may-change", leave, "--json"]);
    assert_eq!(verify("*").exits(1).reasons(), ["conflict_markers"]);
    verify("flagged:sample.txt").exits(0);
}

#[test]
fn a_secret_that_the_worker_overwrites_with_its_mark_goes_back_to_the_worker() {
    let lab = calc(&[("config.txt", &format!("key = {}\nmode = a\n", Lab::KEY))]);
    let rewrite =
        Turn::call("write", json!({"path": "config.txt", "content": "key = [secret removed]\nmode = b\n"}));
    assert_eq!(play(&lab, vec![rewrite], "").0.exits(1).reasons(), ["secret_overwritten"]);

    lab.repo.write(".env", "TOKEN=dummy-carried-value\n");
    let spelt_out = Turn::call("write", json!({"path": "new.txt", "content": "dummy-carried-value"}));
    assert_eq!(play(&lab, vec![spelt_out], CARRY).0.exits(1).reasons(), ["secret_overwritten"]);
}

#[test]
fn a_file_that_git_encrypts_is_judged_by_its_plain_content() {
    let lab = calc(&[]);
    add_vault(&lab.repo);
    let rewrite =
        Turn::call("write", json!({"path": "vault/db.ini", "content": "password = [secret removed]\n"}));
    assert_eq!(play(&lab, vec![rewrite], "").0.exits(1).reasons(), ["secret_overwritten"]);
    assert_eq!(play(&lab, vec![Turn::bash("cp vault/db.ini .")], "").0.exits(1).reasons(), ["holds_secret"]);
    play(&lab, vec![Turn::bash("cp vault/db.ini vault/copy.ini")], "").0.exits(0);
}

#[test]
fn a_value_that_the_repository_holds_anyway_is_not_scrubbed() {
    let lab = calc(&[(".gitignore", ".env\n"), ("README.md", "The calculator runs in dummy-region-4471.\n")]);
    lab.repo.write(".env", "PASSWORD=calculator\nREGION=dummy-region-4471\nADMIN_PASSWORD=dummyword\n");
    let (ran, results) = play(&lab, vec![Turn::bash("cat .env; cp README.md COPY.md")], CARRY);
    ran.exits(0);
    assert!(
        results[0].contains("=calculator\nREGION=dummy-region-4471\nADMIN_PASSWORD=[secret removed]"),
        "{results:?}"
    );
}

#[test]
fn a_carried_value_stays_secret_when_the_checkout_changes_while_the_run_waits() {
    let lab = calc(&[(".gitignore", ".env\n")]);
    lab.repo.write(".env", "TOKEN=dummy-first-value\n");
    let server = ModelServer::start(vec![fix(), Turn::bash("true"), Turn::bash("cat .env")]);
    let task = lab.task(&server, "reruns = 0", &format!("{CARRY}\n{QUICK}\n[limits]\nmodel_calls = 2"));
    lab.provost(&["run", &task]).exits(4);
    lab.repo.write(".env", "TOKEN=dummy-second-value\n");
    lab.provost(&["resume", "--model-calls", "9"]).exits(0);
    assert!(all_requests(&server).contains("TOKEN=[secret removed]"));
    assert_lacks("a request", &all_requests(&server), &["dummy-first-value"]);
}

#[test]
fn a_secret_is_removed_as_shells_python_and_xml_quote_it() {
    let lab = calc(&[]);
    lab.repo.write("secrets.json", json!({"password": r#"dummy$1 'a"\&(z"#}).to_string());
    let look = r#"export V="$(python3 -c 'import json; print(json.load(open("secrets.json"))["password"])')"
        export -p | grep ' V='; printf '%q\n' "$V"; echo "${V@Q}"
        python3 -c 'import os, shlex, xml.sax.saxutils as xml; v = os.environ["V"]
print(repr(v), shlex.quote(v), xml.escape(v), xml.quoteattr(v), sep="\n")'"#;
    let (ran, results) = play(&lab, vec![Turn::bash(look)], "[sandbox]\ncarry = ['secrets.json']");
    ran.exits(0);
    assert_eq!(results[0].matches("[secret removed]").count(), 7, "{}", results[0]);
}

#[test]
fn secrets_among_included_uncommitted_changes_stay_out_of_requests_and_code_is_left_readable() {
    let lab = calc(&[("secrets.toml", "site_key = 'dummy-committed-1'\npassword = ''\n")]);
    lab.repo.write("secrets.toml", "site_key = 'dummy-committed-1'\npassword = 'dummy-filled-in'\n");
    lab.repo.write(".env.local", "TOKEN='dummy$untracked'\n");
    lab.repo.write("tokens.py", "token = 'identifier'\n");
    let look = "cat secrets.toml tokens.py; set -a; . ./.env.local; export -p | grep TOKEN";
    let server = ModelServer::start(vec![Turn::bash(look), fix()]);
    lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--include-uncommitted"]).exits(0);
    assert_eq!(
        server.requests()[1].results()[0],
        "site_key = 'dummy-committed-1'\npassword = '[secret removed]'\ntoken = 'identifier'\n\
         declare -x TOKEN=\"[secret removed]\"\n[exit code 0]"
    );
    let log = lab.provost(&["log", "--full"]).exits(0).stdout;
    assert_lacks("a request or the log", &(all_requests(&server) + &log), &["dummy-filled-in", "$untracked"]);
}

#[test]
fn verifying_a_working_tree_keeps_its_untracked_secret_out_of_the_receipts() {
    let lab = calc(&[]);
    lab.repo.write("calc.py", BROKEN.replace("a - b", "a + b"));
    lab.repo.write(".env.local", "TOKEN=dummy-untracked-token\n");
    let test = "cat .env.local; python3 -m unittest";
    assert_eq!(
        lab.provost(&["verify", "--test", test, "--json"]).exits(0).json()["verdict"]["outcome"],
        "accepted"
    );
    let bundle = lab.path("bundle");
    lab.provost(&["receipt", "export", "--out", bundle.to_str().unwrap()]).exits(0);
    let holding = |text: &str| {
        std::process::Command::new("grep").args(["-rlF", text]).arg(&bundle).output().unwrap().stdout
    };
    assert!(!holding("TOKEN=[secret removed]").is_empty());
    assert_eq!(String::from_utf8(holding("dummy-untracked-token")).unwrap(), "");
    lab.provost(&["diff"]).exits(0).says("+TOKEN=dummy-untracked-token");
}

#[test]
fn a_carried_file_stays_carried_when_the_checkouts_copy_is_gone() {
    let lab = calc(&[]);
    let carried = [("local.ini", "password = dummy-first-value\n"), ("uv.lock", "version = 1\n")];
    carried.iter().for_each(|(path, text)| lab.repo.write(path, text));
    let server = ModelServer::start(vec![
        fix(),
        Turn::bash("echo 'made = by the worker' > new.ini"),
        Turn::bash("cat local.ini new.ini"),
    ]);
    let rest = format!("[sandbox]\ncarry = ['*.ini']\n{QUICK}\n[limits]\nmodel_calls = 2");
    lab.provost(&["run", &lab.task(&server, "reruns = 0", &rest)]).exits(4);
    carried.iter().for_each(|(path, _)| fs::remove_file(lab.repo.root().join(path)).unwrap());
    let report = lab.provost(&["resume", "--model-calls", "9", "--json"]).exits(0).json();
    assert_eq!(report["changed"], json!(["calc.py", "new.ini"]));
    assert!(all_requests(&server).contains("password = [secret removed]\\nmade = by the worker"));
    assert_lacks(
        "a request or the home",
        &(all_requests(&server) + &all_of_the_home(&lab)),
        &["dummy-first-value"],
    );
}

#[test]
fn a_private_file_that_holds_no_known_secret_is_not_moved_or_copied_into_the_clear() {
    let lab = calc(&[(".gitignore", ".env\nnotes.txt\n")]);
    add_vault(&lab.repo);
    let minutes: String =
        (1..=20).map(|day| format!("On day {day} the board spoke of the sale.\n")).collect();
    lab.repo.commit(&[("vault/minutes.md", &minutes)]);
    lab.repo.write("notes.txt", "Tell nobody.\n");
    lab.repo.write(".env", "DEBUG=true\nTOKEN=dummy-carried-value\n");
    for (work, path) in [
        ("mv vault/minutes.md .", "minutes.md"),
        ("head -n 2 vault/minutes.md | sed 's/^/# /' >> calc.py", "calc.py"),
        ("mv notes.txt notes.md", "notes.md"),
    ] {
        let ran = play(&lab, vec![Turn::bash(work)], CARRY).0;
        assert_eq!(ran.exits(1).says(&format!("in the clear in {path}:")).reasons(), ["holds_secret"]);
    }
    let harmless = "mv vault/minutes.md vault/board.md; printf 'DEBUG=true\\nTOKEN=\\n' > .env.example";
    play(&lab, vec![Turn::bash(harmless)], CARRY).0.exits(0);
}

#[test]
fn a_filter_that_only_formats_makes_no_secret_of_code() {
    let lab = calc(&[]);
    lab.repo.git(&["config", "filter.format.clean", "sed 's/ = /=/'"]);
    lab.repo.git(&["config", "filter.format.smudge", "sed 's/=/ = /'"]);
    let code = "cache_key = make_key + suffix\ntoken = current_token\nDIGEST = 'sha256_of_inputs'\n";
    lab.repo.commit(&[(".gitattributes", "lib/* filter=format\n"), ("lib/keys.py", code)]);
    let (ran, results) = play(&lab, vec![Turn::bash("cat lib/keys.py; cp lib/keys.py keys.py")], "");
    assert_eq!(results[0], format!("{code}[exit code 0]"));
    ran.exits(0);
}

#[test]
fn a_redaction_lasts_when_a_later_run_meets_the_same_content() {
    let (lab, address) = (calc(&[(".gitignore", "notes.txt\n")]), "12 Medlar Lane, Dummytown");
    lab.repo.write("notes.txt", format!("Deliver to\n{address}\n"));
    let run = |command: &str| {
        let (ran, results) = play(&lab, vec![Turn::bash(command)], CARRY);
        ran.exits(0);
        results[0].clone()
    };
    assert!(run("cat notes.txt").contains(address));
    let mut redact = lab.command(&["redact", "--text"]).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(redact.stdin.take().unwrap(), "{address}").unwrap();
    finish(redact).exits(0);
    assert!(run("cat notes.txt").contains("Deliver to\n[redacted]"));
    assert!(run("grep -n Lane notes.txt").contains("2:[redacted]"));
    assert_lacks("the home", &all_of_the_home(&lab), &["Medlar"]);

    // The command is an artifact that a run needs until it ends, and its output one that it does not.
    let command = "echo quince-orchard-$((6 * 7))";
    run(command);
    for hit in lab.provost(&["search", "quince", "--json"]).json()["hits"].as_array().unwrap() {
        lab.provost(&["redact", hit["artifact"].as_str().unwrap()]).exits(0);
    }
    assert_eq!(run(command).trim(), "[redacted]");
    assert_lacks(
        "the home",
        &all_of_the_home(&lab),
        &["quince-orchard-42", &json!({"command": command}).to_string()],
    );
}

/// Looks through the files, the environment and all of git, and tells of it in every way that it can.
const LOOK_EVERYWHERE: [&str; 8] = [
    "git cat-file --batch-all-objects --batch | grep -ai canary",
    "git log --all --reflog -p | grep -i canary; git stash list; git fsck --lost-found",
    "grep -rai canary . /provost /home 2>/dev/null | cut -c -300",
    "cat .env notes.txt .venv/pip.conf; tail -n 5 .venv/bin/activate; cat vault/*",
    ". .venv/bin/activate; env",
    "base64 -w 0 .env",
    "cat .git/objects/info/alternates | while read -r dir; do grep -rai canary \"$dir\"/..; done",
    "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | sort -u",
];

/// Leaves a canary in each place in git that is not the history of `main`, and one in a commit that was not pushed.
fn plant_in_git(repo: &Repo) {
    repo.git(&["checkout", "-q", "-b", "other"]);
    repo.commit(&[("other.txt", "canary-branch")]);
    repo.git(&["checkout", "-q", "main"]);
    repo.commit(&[("undone.txt", "canary-reflog")]);
    repo.git(&["reset", "-q", "--hard", "HEAD^"]);
    repo.write("stashed.txt", "canary-stash");
    repo.git(&["stash", "-q", "--include-untracked"]);
    repo.git(&["tag", "-m", "canary-tag", "draft", "other"]);
    repo.git(&["notes", "add", "-m", "canary-note"]);
    repo.git(&["config", "remote.backup.url", "https://me:canary-config@git.test/calc.git"]);
    // Some of them are packed with the history of `main`, and the last is loose.
    repo.git(&["gc", "-q"]);
    repo.write("staged.txt", "canary-staged");
    repo.git(&["add", "staged.txt"]);
    repo.git(&["rm", "-qf", "staged.txt"]);
    repo.commit(&[("plans.md", UNPUSHED)]);
}

#[test]
fn no_canary_reaches_the_model_the_home_the_remote_or_the_forge() {
    let lab = calc(&[(".gitignore", ".env\nnotes.txt\n.venv\nprivate/\n")]);
    add_vault(&lab.repo);
    let hosted = Hosted::new(lab);
    let (lab, repo) = (&hosted.lab, &hosted.lab.repo);
    plant_in_git(repo);
    repo.write(".env", "UPSTREAM=canary-carried-0001\n");
    repo.write("notes.txt", "Staging\n\nIts database is at postgres://app:canary-innocent@db.test/main\n");
    repo.write("private/keys.ini", "[main]\npassword = canary-hidden\n");
    make_venv(lab, "export REPORTING=canary-activation-0002\n");
    repo.write(".venv/pip.conf", "[global]\nindex-url = https://me:canary-index@index.test/simple\n");

    let looks = LOOK_EVERYWHERE.map(Turn::bash);
    let server = ModelServer::start([&looks[..], &[fix(), Turn::finish("I looked everywhere.")]].concat());
    let ran =
        hosted.publish(&server, "Mend it", &format!("{CARRY}\nhide = ['private/']\nsetup = 'cat .env'"));
    assert_eq!(operations(&ran.exits(0)), ["push confirmed", "pull_request confirmed"]);
    // `setup` brings dependencies of its own, so only a run without it has the checkout's virtual environment.
    let second = ModelServer::start([&looks[..], &[fix()]].concat());
    hosted.publish(&second, "Mend it", &format!("{CARRY}\nhide = ['private/']")).exits(0);

    let requests = all_requests(&server) + &all_requests(&second);
    for seen in [
        "UPSTREAM=[secret removed]",
        "REPORTING=[secret removed]",
        "app:[secret removed]@",
        "me:[secret removed]@",
    ] {
        assert!(requests.contains(seen), "the worker never came across {seen}");
    }
    assert_lacks("Gitea", &hosted.all_that_was_sent(), &[UNPUSHED, "plans.md"]);
    let in_base64 = "Y2FuYXJ5LWNhcnJpZWQt";
    let canaries = ["canary-", in_base64, hosted.gitea.token(), Lab::KEY];
    for (place, text) in
        [("a request", requests), ("the home", all_of_the_home(lab)), ("Gitea", hosted.all_that_was_sent())]
    {
        let found: Vec<_> = text
            .match_indices("canary-")
            .map(|(at, _)| text[at..].chars().take(24).collect::<String>())
            .collect();
        assert_lacks(&format!("{place}, with {found:?}"), &text, &canaries);
    }
}
