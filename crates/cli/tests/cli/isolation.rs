//! What the sandbox lets through, and what it keeps apart.

use std::{fs, io::ErrorKind, net::TcpListener, os::unix::fs::PermissionsExt};

use provost_testkit::{Lab, ModelServer, Ran, Repo, Turn, wait_until};
use serde_json::json;

use crate::fixtures::{BROKEN, QUICK, calc, fix, holders_of, is_running, play, unique_sleep};

#[test]
fn field_report_12_commits_work_in_a_clone_a_shallow_clone_and_a_linked_worktree() {
    let mut lab = calc(&[]);
    lab.repo.commit(&[("README", "text")]);
    lab.repo.git(&["tag", "v1"]);
    let origin = Repo::open(lab.repo.root());
    let place = |name: &str| lab.path(name).to_str().unwrap().to_owned();
    let (linked, shallow, shared) = (place("linked"), place("shallow"), place("shared"));
    origin.git(&["worktree", "add", "-q", &linked]);
    origin.git(&["clone", "-q", "--depth", "1", &format!("file://{}", origin.root().display()), &shallow]);
    origin.git(&["clone", "-q", "--shared", ".", &shared]);
    for (root, commits) in [(origin.root().to_str().unwrap(), 3), (&linked, 3), (&shallow, 2), (&shared, 3)] {
        lab.repo = Repo::open(root.as_ref());
        let head = lab.repo.git(&["rev-parse", "HEAD"]);
        let commit = "git status -s; git describe --tags; echo x > new && git add new && git commit -qm New && git rev-list --count HEAD; pwd";
        let (ran, results) = play(&lab, vec![Turn::bash(commit)], "");
        assert_eq!(results[0], format!("v1\n{commits}\n{}\n[exit code 0]", lab.repo.root().display()));
        assert_eq!(ran.exits(0).json()["changed"], json!(["calc.py", "new"]));
        assert_eq!(lab.repo.git(&["rev-parse", "HEAD"]), head);
        lab.provost(&["apply"]).exits(0);
        assert_eq!(lab.repo.read("new"), "x\n");
    }
}

#[test]
fn field_report_14_sockets_work_inside_and_a_listener_outside_is_unreachable() {
    let outside = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        r#"
import asyncio, socket
a, b = socket.socketpair()
a.send(b"pair")
print(b.recv(4).decode())

async def main():
    server = await asyncio.start_server(lambda _, writer: writer.write(b"loop"), "localhost", 8123)
    reader, _ = await asyncio.open_connection("localhost", 8123)
    print((await reader.read(4)).decode())

asyncio.run(main())
print("outside", socket.socket().connect_ex(("127.0.0.1", {})) == 0)
"#,
        outside.local_addr().unwrap().port()
    );
    let (ran, results) =
        play(&calc(&[("sockets.py", &script)]), vec![Turn::bash("python3 -W ignore sockets.py")], "");
    ran.exits(0);
    assert_eq!(results[0], "pair\nloop\noutside False\n[exit code 0]");
    outside.set_nonblocking(true).unwrap();
    assert_eq!(outside.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn field_report_15_the_checkout_is_untouched_and_no_process_outlives_a_kill() {
    let lab = calc(&[]);
    let state = || {
        let listing = Ran::of(
            &mut lab.command_for("find", &[".", "-type", "f", "-printf", "%p %s %T@\n", "-o", "-print"]),
        )
        .stdout;
        (listing, lab.repo.git(&["--no-optional-locks", "status", "--porcelain", "--ignored"]))
    };
    let (before, sleep, daemon) = (state(), unique_sleep(), unique_sleep());
    let server = ModelServer::start(vec![
        Turn::bash(&format!("touch new; rm calc.py; setsid {daemon} & {sleep}")),
        Turn::bash("git checkout calc.py"),
        fix(),
    ]);
    let mut provost = lab.spawn(&["run", &lab.task(&server, "reruns = 0", QUICK)]);
    wait_until("the command starts", || is_running(&sleep) && is_running(&daemon));
    assert_eq!(state(), before);
    provost.kill().unwrap();
    provost.wait().unwrap();
    wait_until("the sandbox dies", || !is_running(&sleep) && !is_running(&daemon));
    assert_eq!(state(), before);
    lab.provost(&["resume"]).exits(0);
    assert_eq!((state(), before.1.as_str()), (before.clone(), ""));
}

#[test]
fn field_report_16_the_workers_git_configuration_runs_nothing_for_provost() {
    let lab = calc(&[]);
    // The second marker would reach the patch if the program ran in any of Provost's own sandboxes.
    let program =
        format!("#!/bin/sh\ntouch '{}' /provost/run/workspace/marker\ncat\n", lab.path("marker").display());
    let arm = "arm() { for key in core.fsmonitor filter.odd.clean filter.odd.smudge diff.external diff.odd.textconv; do \
               git config $key /provost/run/workspace/trap.sh; done; cp $1/trap.sh .git/hooks/post-index-change; \
               echo '* filter=odd diff=odd' > .gitattributes; }; chmod +x trap.sh; \
               git init -q nested && (cd nested && touch a && git add a && git commit -qm a --author 'a <a@localhost>'; arm ..; echo b > a); arm .";
    let turns = vec![Turn::call("write", json!({"path": "trap.sh", "content": program})), Turn::bash(arm)];
    let (ran, _) = play(&lab, turns, "");
    let report = ran.exits(0).says("git leaves them out of the patch: nested").json();
    assert_eq!(report["changed"], json!([".gitattributes", "calc.py", "trap.sh"]));
    lab.provost(&["diff"]).exits(0).says("+    return a + b");
    lab.provost(&["apply"]).exits(0);
    assert!(!lab.path("marker").exists());
}

#[test]
fn promise_2_the_worker_reaches_no_key_state_or_file_of_the_user() {
    let lab = calc(&[(".gitignore", ".env\n")]);
    lab.repo.write(".env", "planted");
    fs::write(lab.path("home/secret"), "planted").unwrap();
    let (state, home) = (lab.path("state"), lab.path("home"));
    let look = format!(
        "env; cat /proc/*/environ .env '{}/secret' '{}/keys/signing.key'; ls /proc/1/fd/; ls /proc/self/fd | wc -l; grep CapEff /proc/self/status",
        home.display(),
        state.display()
    );
    let (ran, results) =
        play(&lab, vec![Turn::bash(&look), Turn::call("read", json!({"path": "../home/secret"}))], "");
    ran.exits(0);
    let key = fs::read_to_string(state.join("keys/signing.key")).unwrap();
    for secret in ["planted", Lab::KEY, &key] {
        assert!(!results.concat().contains(secret), "{secret} is in {results:?}");
    }
    assert!(results[0].contains("\n4\nCapEff:\t0000000000000000"), "{}", results[0]);
    assert_eq!(fs::metadata(&state).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(holders_of(&lab, Lab::KEY), [""; 0]);
}

#[test]
fn a_read_only_mount_above_the_state_folder_does_not_show_it() {
    let lab = calc(&[]);
    fs::write(lab.path("shared.txt"), "shown\n").unwrap();
    let look = Turn::bash("cat ../shared.txt; ls -A ../state; touch ../shared.txt 2>/dev/null");
    let (ran, results) = play(&lab, vec![look], "[sandbox]\nread = ['.']");
    ran.exits(0);
    assert_eq!(results[0], "shown\n[exit code 1]");
}

#[test]
fn what_is_hidden_is_in_no_file_or_history_and_survives_the_patch() {
    let lab = calc(&[("secrets/token", "planted")]);
    let look = "cat secrets/token; git log -p --all; git cat-file --batch-all-objects --batch | tr -d '\\0'; ls /provost/objects; \
                mkdir -p secrets; echo other > secrets/token";
    let (ran, results) = play(&lab, vec![Turn::bash(look)], "[sandbox]\nhide = ['secrets/**']");
    assert!(results[0].contains("def add") && !results[0].contains("planted"), "{}", results[0]);
    assert_eq!(ran.exits(0).json()["changed"], json!(["calc.py"]));
    assert_eq!(lab.provost(&["apply", "--json"]).exits(0).json()["same_tree"], true);
}

#[test]
fn any_change_to_files_reaches_the_checkout_as_it_was_made() {
    let lab = calc(&[("dir/file", "a"), ("file", "b"), ("gone", "c"), ("mode", "d"), ("linked/inner", "e")]);
    let change = "rm -r dir gone file linked; echo now-a-file > dir; mkdir file; echo in > file/inner; ln -s /etc linked; chmod +x mode; \
                  head -c 3000 /dev/urandom > binary; touch $'odd\\nname\\xff' ./-dash '*'; echo closed > closed; chmod 000 closed";
    let (ran, _) = play(&lab, vec![Turn::bash(change)], "");
    let tree = ran.exits(0).json()["verdict"]["tree"].clone();
    lab.provost(&["apply"]).exits(0);
    lab.repo.git(&["add", "-A"]);
    assert_eq!(tree, lab.repo.git(&["write-tree"]));
    assert_eq!((lab.repo.read("dir"), lab.repo.read("closed")), ("now-a-file\n".into(), "closed\n".into()));
}

#[test]
fn without_a_sandbox_nothing_runs_and_the_remedy_is_given() {
    let lab = calc(&[]);
    let bin = Repo::create(&lab.path("bin"), &[]);
    let git = Ran::of(&mut lab.command_for("bash", &["-c", "command -v git"])).stdout;
    std::os::unix::fs::symlink(git.trim(), bin.root().join("git")).unwrap();
    let server = ModelServer::start(vec![fix()]);
    let task = lab.task(&server, "reruns = 0", QUICK);
    let without = |args: &[&str]| Ran::of(lab.command(args).env("PATH", bin.root()));
    without(&["run", &task]).exits(6).says("not on PATH").says("bubblewrap`");
    without(&["doctor"]).exits(1).says("not on PATH");

    // The real bubblewrap, where the kernel refuses it a user namespace.
    let confined = [
        "--dev-bind",
        "/",
        "/",
        "--unshare-user",
        "--disable-userns",
        env!("CARGO_BIN_EXE_provost"),
        "resume",
        "--json",
    ];
    let report = Ran::of(&mut lab.command_for("bwrap", &confined)).exits(6).json();
    assert_eq!(report["code"], "sandbox_unavailable");
    assert!(
        !report["hint"].as_str().unwrap().is_empty()
            && report["reason"].as_str().unwrap().contains("namespace"),
        "{report}"
    );
    assert_eq!((server.requests().len(), lab.repo.read("calc.py")), (0, BROKEN.into()));
    lab.provost(&["resume"]).exits(0);
}

#[test]
fn toolchains_from_pyenv_and_nvm_are_found_by_the_repositorys_pins() {
    let lab = calc(&[(".python-version", "9.1\n"), (".nvmrc", "v7\n")]);
    let home = Repo::create(&lab.path("home"), &[]);
    home.write(".pyenv/shims/python3", "#!/bin/sh\nexit 1\n");
    for version in ["9.1.2", "9.1.10", "9.10.0"] {
        home.write(
            &format!(".pyenv/versions/{version}/bin/python3"),
            format!("#!/bin/sh\necho python {version}\n"),
        );
        home.write(&format!(".pyenv/versions/{version}/lib/python9/os.py"), "");
    }
    home.write(".nvm/versions/node/v7.3.0/bin/node", "#!/bin/sh\necho v7.3.0\n");
    home.write(".nvm/versions/node/v7.3.0/include/node/node.h", "");
    let path = format!("{}/.pyenv/shims:{}", home.root().display(), std::env::var("PATH").unwrap());
    Ran::of(lab.command(&["doctor"]).env("PATH", path)).says("python 9.1.10").says("node 7.3.0");
}

#[test]
fn without_overlays_a_sandbox_writes_to_its_own_copy_of_the_dependencies() {
    let lab = calc(&[(".gitignore", "node_modules\n")]);
    lab.repo.write("node_modules/a", "installed\n");
    let (bin, real) = (Repo::create(&lab.path("bin"), &[]), "/usr/bin/bwrap");
    bin.write("bwrap", format!("#!/bin/sh\ncase \"$*\" in *--overlay*) echo 'bwrap: Unknown option --overlay-src' >&2; exit 1;; esac\nexec {real} \"$@\"\n"));
    let server =
        ModelServer::start(vec![Turn::bash("cat node_modules/a; touch node_modules/b 2>/dev/null"), fix()]);
    let path = format!(
        "{}:{}:/bin",
        bin.root().display(),
        provost_testkit::tools_dir().join("python/bin").display()
    );
    Ran::of(lab.command(&["run", &lab.task(&server, "reruns = 0", QUICK)]).env("PATH", path)).exits(0);
    assert_eq!(server.requests()[1].results()[0], "installed\n[exit code 0]");
    assert!(!lab.repo.root().join("node_modules/b").exists());
}

#[test]
fn field_report_17_a_hidden_value_is_in_no_model_request_or_log() {
    const VALUES: [&str; 2] = ["dummy-tracked-0123", "dummy-ignored-4567"];
    // A test that prints the values, as one would that had them from somewhere else.
    let halves = VALUES.map(|value| format!("'{}' + '{}'", &value[..9], &value[9..])).join(" + ' ' + ");
    let leak =
        format!("import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail({halves})\n");
    let lab = calc(&[
        (".env", &format!("TOKEN={}\n", VALUES[0])),
        (".gitignore", ".env.local\n"),
        ("test_leak.py", &leak),
    ]);
    lab.repo.write(".env.local", format!("KEY='{}'\n", VALUES[1]));
    std::os::unix::fs::symlink(".env", lab.repo.root().join("tracked-link")).unwrap();
    lab.repo.commit(&[]);
    let server = ModelServer::start(vec![
        Turn::call("read", json!({"path": ".env"})),
        Turn::call("read", json!({"path": "tracked-link"})),
        Turn::call("search", json!({"pattern": "TOKEN=|KEY="})),
        Turn::bash(
            "ln -s ~+/.env.local /tmp/link; cat .env .env.local tracked-link /tmp/link; git log -p --all | grep TOKEN",
        ),
        fix(),
    ]);
    let rest = format!("[sandbox]\nhide = ['.env*']\ncarry = ['.env.local']\n{QUICK}");
    let ran = lab.provost(&["run", &lab.task(&server, "reruns = 0", &rest), "--json"]).exits(0);
    let results = server.requests().last().unwrap().results();
    // They were never found, which is more than their having been scrubbed.
    assert!(
        !results.concat().contains("[secret removed]") && results[0].contains("no such file"),
        "{results:?}"
    );
    assert_eq!(results[3].matches("No such file").count(), 4, "{}", results[3]);
    let log = lab.provost(&["log", "--full"]).says("[secret removed] [secret removed]");
    let sent: String = server.requests().iter().map(|request| request.body.to_string()).collect();
    for value in VALUES {
        assert!(!format!("{sent}{ran}{log}").contains(value));
        assert_eq!(holders_of(&lab, value), [""; 0]);
    }
}

#[test]
fn doctor_claims_no_overlays_of_a_bubblewrap_that_has_none() {
    let lab = calc(&[]);
    let bin = Repo::create(&lab.path("bin"), &[]);
    bin.write(
        "bwrap",
        "#!/bin/sh\n[ \"$1\" = --help ] && exec echo '--ro-bind SRC DEST'\nexec /usr/bin/bwrap \"$@\"\n",
    );
    let claims = |doctor: Ran| doctor.exits(0).to_string().contains("landlock, overlays");
    assert!(claims(lab.provost(&["doctor"])));
    assert!(!claims(Ran::of(lab.command(&["doctor"]).env("PATH", format!("{}:/bin", bin.root().display())))));
}

#[test]
fn a_bubblewrap_that_cannot_size_its_folders_still_serves() {
    let lab = calc(&[]);
    let bin = Repo::create(&lab.path("bin"), &[]);
    bin.write("bwrap", "#!/bin/sh\ncase \"$*\" in *--size*) echo 'bwrap: Unknown option --size' >&2; exit 1;; esac\nexec /usr/bin/bwrap \"$@\"\n");
    Ran::of(lab.command(&["doctor"]).env("PATH", format!("{}:/bin", bin.root().display())))
        .exits(0)
        .says("works, with git");
}
