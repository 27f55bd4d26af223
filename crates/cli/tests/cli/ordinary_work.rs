//! Package managers, submodules and the like, with nothing configured for the sandbox.

use provost_testkit::{Lab, ModelServer, Ran, Registry, Repo, Turn, tools_dir};
use serde_json::json;

use crate::fixtures::{QUICK, calc, fix, lab, play};

/// How one package manager adds the package `$1` and prints its name, and the files that it starts from.
struct Manager {
    files: &'static [(&'static str, &'static str)],
    script: &'static str,
}

const PIP: Manager = Manager {
    files: &[],
    script: "pip install -q --disable-pip-version-check --target got $1 && cd got && python3 -c \"import $1; print($1.name())\"",
};
const UV: Manager = Manager {
    files: &[("pyproject.toml", "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.8'\n")],
    script: "uv add -q $1 && uv run -q python -c \"import $1; print($1.name())\"",
};
const NPM: Manager = Manager {
    files: &[("package.json", "{\"name\": \"calc\"}\n")],
    script: "npm install --no-audit --no-fund --no-update-notifier $1 && node -p \"require('$1').name()\"",
};
const CARGO: Manager = Manager {
    files: &[
        ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n[dependencies]\n"),
        ("src/main.rs", ""),
    ],
    script: "echo \"$1 = '1'\" >>Cargo.toml && echo \"fn main() { println!(\\\"{}\\\", $1::name()) }\" >src/main.rs && cargo run -q",
};
const GO: Manager = Manager {
    files: &[("go.mod", "module calc\n\ngo 1.19\n")],
    script: "printf 'package main\\nimport \"modules.test/%s\"\\nfunc main() { println(%s.Name()) }\\n' $1 $1 >main.go && \
             go mod edit -require modules.test/$1@v1.0.0 && go mod tidy && go run .",
};
const IGNORED: (&str, &str) = (".gitignore", "node_modules\ntarget\n.venv\ngot\n");

fn use_mirror(lab: &mut Lab, registry: &Registry) {
    lab.use_mirror(registry);
    lab.put_on_path(&tools_dir().join("uv/bin"));
}

fn allowing(registry: &Registry) -> String {
    format!("[sandbox]\nallow_hosts = ['{}']", registry.address())
}

fn on_host(lab: &Lab, script: &str) -> String {
    Ran::of(&mut lab.command_for("bash", &["-c", script])).exits(0).stdout
}

fn home_folder(lab: &Lab) -> String {
    on_host(lab, "cd && find . -printf '%p %m %T@\\n' -type f -exec sha256sum {} + | sort")
}

/// The package `cached` is in the user's cache, and `remote` only in the registry.
fn installs_from_the_cache_and_then_the_registry(manager: &Manager) {
    let registry = Registry::start(&["cached", "remote"]);
    let mut lab = calc(&[manager.files, &[IGNORED, ("add.sh", manager.script)]].concat());
    use_mirror(&mut lab, &registry);
    on_host(&lab, "bash add.sh cached && git restore . && git clean -fdxq");
    let before = home_folder(&lab);
    registry.take_requests();

    let look = Turn::bash("env; cat ~/.npmrc ~/.config/*/* $CARGO_HOME/*.toml");
    let (ran, results) = play(
        &lab,
        vec![Turn::bash("bash add.sh cached"), Turn::bash("bash add.sh remote"), look],
        "[sandbox]\ninstall = false",
    );
    assert!(results[0].ends_with("cached\n[exit code 0]"), "{}\n{ran}", results[0]);
    assert!(!results[1].ends_with("[exit code 0]"), "{}", results[1]);
    assert!(
        results[2].contains(&registry.address()) && !results[2].contains(Registry::PASSWORD),
        "{}",
        results[2]
    );
    assert_eq!(registry.take_requests(), [""; 0]);

    let (ran, results) = play(&lab, vec![Turn::bash("bash add.sh remote")], &allowing(&registry));
    assert!(
        results.first().is_some_and(|result| result.ends_with("remote\n[exit code 0]")),
        "{results:?}\n{ran}"
    );
    ran.exits(0);
    assert_eq!(home_folder(&lab), before);
}

#[test]
fn field_report_13_uv_works_through_a_private_cache() {
    installs_from_the_cache_and_then_the_registry(&UV);
}

#[test]
fn field_report_13_cargo_works_through_a_private_cache() {
    installs_from_the_cache_and_then_the_registry(&CARGO);
}

#[test]
fn field_report_13_npm_works_through_a_private_cache() {
    installs_from_the_cache_and_then_the_registry(&NPM);
}

#[test]
#[ignore = "in the slow suite"]
fn pip_works_through_a_private_cache() {
    installs_from_the_cache_and_then_the_registry(&PIP);
}

#[test]
fn go_works_through_a_private_cache() {
    installs_from_the_cache_and_then_the_registry(&GO);
}

/// Asserts that `script` succeeds when a test of a project of `files` runs it.
fn succeeds_in_a_test(script: &str, files: &[(&str, &str)]) {
    let test = "import subprocess, unittest\nclass T(unittest.TestCase):\n    def test(self):\n        \
                ran = subprocess.run(['bash', '-e', 'script.sh'], capture_output=True, text=True)\n        \
                assert ran.returncode == 0, ran.stdout + ran.stderr\n";
    let mut lab = lab(&[files, &[("test_script.py", test), ("script.sh", script)]].concat());
    lab.put_on_path(&tools_dir().join("uv/bin"));
    let ran = lab.provost(&["setup", "--json", "--test", "python3 -m unittest"]).exits(0);
    let case = &ran.json()["checks"][0]["tests"]["cases"]["test_script.T.test"];
    assert_eq!(case["status"], "passed", "{ran}");
}

#[test]
fn a_test_can_write_to_the_cache_of_each_package_manager() {
    let script = "for cache in $(npm config get cache) $(uv cache dir) $(pip cache dir) $(go env GOCACHE GOMODCACHE); do \
                  mkdir -p $cache/new; done; npm pack --pack-destination /tmp";
    succeeds_in_a_test(script, &[("package.json", r#"{"name": "calc", "version": "1.0.0"}"#)]);
}

#[test]
fn a_test_can_use_a_registry_that_it_starts() {
    let script = "(cd served && exec python3 -m http.server -b 127.0.0.1 4873 &>/dev/null) &
                  until (: </dev/tcp/127.0.0.1/4873) 2>/dev/null; do sleep 0.05; done
                  [[ $(npm view --registry http://127.0.0.1:4873 left version) == 1.2.3 ]]
                  echo right | uv pip compile --no-header --index-url http://127.0.0.1:4873/simple - | grep right==4.5";
    let left = r#"{"name": "left", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"name": "left", "version": "1.2.3"}}}"#;
    let files = [
        ("served/left", left),
        (
            "served/simple/right/index.html",
            r#"<a href="/right-4.5-py3-none-any.whl" data-core-metadata="true">right</a>"#,
        ),
        ("served/right-4.5-py3-none-any.whl.metadata", "Metadata-Version: 2.1\nName: right\nVersion: 4.5\n"),
    ];
    succeeds_in_a_test(script, &files);
}

#[test]
fn a_runner_that_npx_or_uv_would_have_to_fetch_is_named_as_missing() {
    let mut lab = lab(&[("package.json", "{}"), ("calc.py", "")]);
    lab.put_on_path(&tools_dir().join("uv/bin"));
    for command in ["npx no-such-runner", "uv tool run no-such-runner"] {
        let ran = lab.provost(&["setup", "--json", "--test", command]).exits(6);
        let ending = ran.json()["checks"][0]["tests"]["ending"].to_string();
        assert!(ending.contains("unavailable") && ending.contains("no-such-runner"), "{ran}");
    }
}

#[test]
fn a_test_can_commit_in_a_repository_of_its_own() {
    let script = "cd $(mktemp -d) && git init -q && git commit -q --allow-empty -m first
                  [[ $(git log --format=%ae) == provost@localhost ]]";
    succeeds_in_a_test(script, &[]);
}

#[test]
fn an_identity_that_setup_gives_git_is_kept() {
    let settings = "[sandbox]\nsetup = 'git config --global user.name Builder'\n";
    succeeds_in_a_test("[[ $(git config --global user.name) == Builder ]]", &[("provost.toml", settings)]);
}

/// Runs a worker that takes `steps` in a project of `files`, with `rest` after the registry is allowed.
fn work_with_registry(files: &[(&str, &str)], steps: &str, rest: &str) -> Ran {
    let registry = Registry::start(&["remote"]);
    let mut lab = lab(&[files, &[IGNORED]].concat());
    use_mirror(&mut lab, &registry);
    let server = ModelServer::start(vec![Turn::bash(steps)]);
    let ran = lab.provost(&[
        "run",
        &lab.task(&server, "reruns = 0", &format!("{}\n{rest}", allowing(&registry))),
        "--json",
    ]);
    let results = server.requests().last().map(|request| request.results()).unwrap_or_default();
    assert!(results.first().is_some_and(|result| result.ends_with("[exit code 0]")), "{results:?}\n{ran}");
    ran
}

const NODE_PROJECT: [(&str, &str); 3] = [
    ("package.json", "{\"name\": \"calc\"}\n"),
    ("calc.js", "exports.name = () => 'none';\n"),
    (
        "calc.test.js",
        "require('node:test')('name', () => require('node:assert').equal(require('./calc').name(), 'remote'));\n",
    ),
];
const NODE_CHECK: &str = "[[check]]\ncommand = 'node --test calc.test.js'";
/// The worker's own install is spoilt, so the test passes only with another.
const ADD_AND_SPOIL: &str = "npm install --no-audit remote && echo \"module.exports = require('remote');\" >calc.js && \
                             echo 'throw 1' >node_modules/remote/index.js";

#[test]
fn a_new_node_dependency_is_installed_afresh_and_not_taken_from_the_worker() {
    let ran = work_with_registry(&NODE_PROJECT, ADD_AND_SPOIL, NODE_CHECK);
    ran.exits(0)
        .says("the patch changes package-lock.json, package.json, so its dependencies were installed afresh");
}

#[test]
#[ignore = "in the slow suite"]
fn setup_runs_again_on_a_tree_that_changes_its_inputs() {
    let rest = format!("setup = 'npm install --no-audit'\n{NODE_CHECK}");
    work_with_registry(&NODE_PROJECT, ADD_AND_SPOIL, &rest).exits(0).says("installed afresh");
}

#[test]
#[ignore = "in the slow suite"]
fn a_new_python_dependency_is_installed_afresh() {
    let test = "import calc, unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(calc.name(), 'remote')\n";
    let files = [UV.files[0], ("calc.py", "def name(): pass\n"), ("test_calc.py", test)];
    for add in ["echo remote >requirements.txt", "uv add -q remote"] {
        let steps = format!("{add} && echo 'from remote import name' >calc.py");
        work_with_registry(&files, &steps, QUICK).exits(0).says("so its dependencies were installed afresh");
    }
}

#[test]
fn a_new_crate_is_fetched_afresh_and_not_taken_from_the_worker() {
    let test = "#[test]\nfn name() { assert_eq!(calc::name(), \"remote\") }\n";
    let files =
        [CARGO.files[0], ("src/lib.rs", "pub fn name() -> &'static str { \"\" }\n"), ("tests/name.rs", test)];
    let steps = "echo \"remote = '1'\" >>Cargo.toml && echo 'pub use remote::name;' >src/lib.rs && cargo fetch -q && \
                 echo spoilt | tee $CARGO_HOME/registry/src/*/remote-1.0.0/src/lib.rs";
    work_with_registry(&files, steps, "[[check]]\ncommand = 'cargo test --test name'")
        .exits(0)
        .says("installed afresh");
}

#[test]
#[ignore = "in the slow suite"]
fn dependencies_that_cannot_be_installed_are_left_for_a_person_to_review() {
    let lab = calc(&[]);
    lab.repo.replace("calc.py", "a - b", "a + b");
    lab.repo.write("requirements.txt", "./no-such-package\n");
    let ran = lab.provost(&["verify", "--json", "--reruns", "0", "--test", "python3 -m unittest"]);
    assert_eq!(
        ran.exits(1).says("could not be installed afresh").says("no-such-package").reasons(),
        ["flagged"]
    );
}

#[test]
fn make_builds_and_links_lead_where_they_do_in_the_checkout() {
    let lab = calc(&[("Makefile", "hello: linked.c\n\tcc -o /tmp/hello linked.c && /tmp/hello\n")]);
    std::os::unix::fs::symlink("real/hello.c", lab.repo.root().join("linked.c")).unwrap();
    lab.repo.commit(&[("real/hello.c", "#include <stdio.h>\nint main() { puts(\"hello\"); }\n")]);
    let (ran, results) = play(&lab, vec![Turn::bash("make -s -j2 && readlink linked.c")], "");
    assert_eq!(results[0], "hello\nreal/hello.c\n[exit code 0]");
    ran.exits(0);
}

/// A project whose tests need `vendor/outer/inner/value`, two submodules down.
fn with_submodules() -> Lab {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test(self): assert open('vendor/outer/inner/value').read() == 'deep'\n";
    let lab = calc(&[("test_deep.py", test)]);
    let inner = Repo::create(&lab.path("inner"), &[("value", "deep"), ("token", "dummy-in-submodule-1")]);
    let outer = Repo::create(&lab.path("outer"), &[("notes", "")]);
    let submodule = |repo: &Repo, args: &[&str]| {
        repo.git(&[&["-c", "protocol.file.allow=always", "submodule", "-q"], args].concat())
    };
    submodule(&outer, &["add", inner.root().to_str().unwrap(), "inner"]);
    outer.commit(&[]);
    submodule(&lab.repo, &["add", outer.root().to_str().unwrap(), "vendor/outer"]);
    submodule(&lab.repo, &["update", "--init", "--recursive"]);
    lab.repo.commit(&[]);
    lab
}

#[test]
fn nested_submodules_are_filled_and_a_change_in_one_needs_review() {
    let lab = with_submodules();
    let look = "git submodule -q update --init --recursive && git status -s && git -C vendor/outer rev-list --count HEAD && \
                cat vendor/outer/inner/value && echo changed >vendor/outer/inner/value";
    let (ran, results) = play(&lab, vec![Turn::bash(look)], "");
    assert_eq!(results[0], "2\ndeep\n[exit code 0]");
    let ran = ran.exits(3).says("in the submodule vendor/outer are not in the patch");
    assert_eq!(ran.reasons(), ["submodule_changed"]);
    let report = ran.says("out of the patch: vendor/outer/inner/value").json();
    assert_eq!(report["verdict"]["outcome"], "needs_review");
    assert_eq!((&report["changed"], &report["verdict"]["passed"]), (&json!(["calc.py"]), &json!(3)));
    assert_eq!(lab.repo.read("vendor/outer/inner/value"), "deep");
}

#[test]
#[ignore = "in the slow suite"]
fn removing_a_submodule_or_editing_its_lfs_file_needs_review_and_reading_it_does_not() {
    let lab = with_submodules();
    let outer = Repo::open(&lab.repo.root().join("vendor/outer"));
    outer.git(&["lfs", "install", "--local"]);
    outer.git(&["lfs", "track", "*.csv"]);
    outer.commit(&[("rates.csv", "4,8\n")]);
    lab.repo.commit(&[]);
    for work in ["rm -rf vendor/outer", "echo 5,10 >> vendor/outer/rates.csv"] {
        assert_eq!(
            play(&lab, vec![Turn::bash(work)], "").0.exits(3).reasons(),
            ["submodule_changed"],
            "{work}"
        );
    }
    let (ran, results) = play(&lab, vec![Turn::bash("cat vendor/outer/rates.csv")], "");
    assert_eq!(results[0], "4,8\n[exit code 0]");
    ran.exits(0);
}

/// Plays a run whose worker fixes the bug, after a child that owns `owns` has written in a submodule.
fn delegate_a_change_in_a_submodule(owns: &'static [&str]) -> (Ran, ModelServer) {
    let lab = with_submodules();
    let server = ModelServer::answering(move |request| {
        match (request.user_texts()[0].contains("Mend it"), request.turns()) {
            (true, 0) => Turn::bash("echo changed > vendor/outer/notes"),
            (false, 0) => Turn::call("delegate", json!({"goal": "Mend it", "owns": owns})),
            (false, 1) => fix(),
            _ => Turn::finish("Done."),
        }
    });
    (lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--json"]), server)
}

#[test]
fn a_childs_change_in_a_submodule_needs_review_and_its_parent_is_told() {
    let (ran, server) = delegate_a_change_in_a_submodule(&["vendor/**"]);
    assert_eq!(ran.exits(3).says("out of the patch: vendor/outer/notes").reasons(), ["submodule_changed"]);
    let told = server.requests().pop().unwrap().results().remove(0);
    assert!(told.contains("Its changes in the submodule vendor/outer were lost."), "{told}");
}

#[test]
fn a_child_that_only_investigates_may_write_in_a_submodule() {
    delegate_a_change_in_a_submodule(&[]).0.exits(0);
}

#[test]
fn apply_refuses_a_submodules_new_commit_and_leaves_its_folder_alone() {
    let lab = with_submodules();
    let outer = Repo::open(&lab.repo.root().join("vendor/outer"));
    lab.repo.git(&["checkout", "-q", "-b", "bump"]);
    outer.commit(&[("notes", "newer\n")]);
    lab.repo.replace("calc.py", "a - b", "a + b");
    lab.repo.commit(&[]);
    lab.repo.git(&["checkout", "-q", "main"]);
    lab.repo.git(&["submodule", "-q", "update"]);
    outer.write("mine", "never committed\n");
    let verify = ["verify", "--base", "main", "--head", "bump", "--test", "python3 -m unittest", "--json"];
    let run = lab.provost(&verify).exits(0).json()["run"].as_str().unwrap().to_owned();
    lab.provost(&["apply", &run]).exits(1).says("the submodule vendor/outer").says("apply --3way");
    assert_eq!([outer.read("mine"), outer.read("inner/value")], ["never committed\n", "deep"]);
    assert!(lab.repo.read("calc.py").contains("a - b"));

    // The hint's command does what `apply` would not.
    let by_hand = ["-c", r#""$0" diff "$1" | git apply --3way"#, env!("CARGO_BIN_EXE_provost"), &run];
    provost_testkit::Ran::of(&mut lab.command_for("sh", &by_hand)).exits(0);
    assert_eq!(lab.repo.git(&["write-tree"]), lab.repo.git(&["rev-parse", "bump^{tree}"]));
}

#[test]
fn hide_holds_inside_a_submodule() {
    let look = "ls vendor/outer/inner; git -C vendor/outer/inner show HEAD:token 2>/dev/null; ls /provost/objects 2>/dev/null";
    let (ran, results) =
        play(&with_submodules(), vec![Turn::bash(look)], "[sandbox]\nhide = ['vendor/**/token']");
    assert_eq!(results[0], "value\n[exit code 2]");
    ran.exits(0);
}

#[test]
fn a_submodule_that_the_checkout_lacks_is_empty_and_the_verdict_says_so() {
    let mut lab = with_submodules();
    lab.repo.git(&["clone", "-q", ".", lab.path("clone").to_str().unwrap()]);
    lab.repo = Repo::open(&lab.path("clone"));
    let server = ModelServer::start(vec![fix()]);
    let ran = lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--json"]);
    ran.exits(0).says("these submodules were empty").says("fetches them): vendor/outer");
    let filled = play(&lab, vec![Turn::bash("echo new > vendor/outer/notes")], "").0;
    assert_eq!(filled.exits(3).reasons(), ["submodule_changed"]);
}
