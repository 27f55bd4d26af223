//! Node packages and workspaces.

use super::*;

fn test_of(name: &str, claim: &str) -> String {
    format!("require('node:test')('{name}', () => require('node:assert').ok({claim}));\n")
}

/// A workspace in which `a` has a failing test and `b` depends on it. `lock` is the command that writes the lock file.
fn workspace(root: &Value, link: &str, more: &[(&str, &str)], lock: &str) -> (Lab, Registry) {
    let member = |name: &str, needs: Value| {
        json!({"name": name, "version": "1.0.0", "scripts": {"test": "node --test it.test.js"}, "dependencies": needs}).to_string()
    };
    let files = [
        ("package.json", &*root.to_string()),
        (".gitignore", "node_modules\n"),
        ("packages/a/package.json", &member("a", json!({"first": "1.0.0"}))),
        ("packages/a/index.js", "exports.name = require('first').name;\n"),
        ("packages/a/it.test.js", &test_of("is red", "false")),
        ("packages/b/package.json", &member("b", json!({"a": link}))),
        ("packages/b/index.js", "exports.shout = () => require('a').name().toUpperCase();\n"),
        ("packages/b/it.test.js", &test_of("shouts", "require('.').shout() === 'FIRST'")),
    ];
    let (mut lab, registry) = with_registry(&[&files, more].concat());
    lab.put_on_path(&tools_dir().join("node/node_modules/.bin"));
    let fresh = format!("{lock} && git clean -qfdX && rm -rf ~/.npm ~/.cache ~/.local");
    Ran::of(&mut lab.command_for("sh", &["-c", &fresh])).exits(0);
    lab.repo.commit(&[]);
    (lab, registry)
}

const BREAK_B: Edit<'static> = ("packages/b/index.js", "toUpperCase", "toLowerCase");

#[track_caller]
fn a_red_member_hides_no_other(lab: &Lab) {
    judge(lab, &[BREAK_B], &[])
        .rejected(&["regression"])
        .has("/regressions", ["packages/b/it.test.js > shouts"]);
}

#[test]
fn field_report_43_one_red_member_of_a_pnpm_workspace_hides_no_other() {
    let root = json!({"private": true, "scripts": {"test": "pnpm -r test"}});
    let settings = [("pnpm-workspace.yaml", "packages:\n  # All of them.\n  - 'packages/*'\n")];
    a_red_member_hides_no_other(
        &workspace(&root, "workspace:*", &settings, "pnpm install --lockfile-only").0,
    );
}

#[test]
#[ignore = "in the slow suite"]
fn one_red_member_of_a_yarn_workspace_hides_no_other() {
    let root = json!({"private": true, "workspaces": ["packages/*"]});
    a_red_member_hides_no_other(
        &workspace(&root, "1.0.0", &[], "YARN_REGISTRY=$(npm config get registry) yarn").0,
    );
}

#[test]
fn a_patch_to_a_member_whose_tests_never_ran_is_not_accepted() {
    let root = json!({"private": true, "workspaces": ["packages/*"]});
    let own = test_of("runs", "require('b')");
    let (lab, _registry) =
        workspace(&root, "1.0.0", &[("root.test.js", &own)], "npm install --package-lock-only");
    let only_root = ["--test", "node --test root.test.js"];
    judge(&lab, &[BREAK_B], &only_root)
        .needs_review(&["untested_change"])
        .has("/may_change", ["unrun:packages/b"])
        .says("no test of these members ran: packages/a, packages/b");
    judge(&lab, &[BREAK_B], &[only_root, ["--may-change", "unrun:packages/b"]].concat()).accepted("none");
}

#[test]
fn install_scripts_run_with_no_network() {
    let package = json!({"scripts": {"test": "node --test it.test.js"}, "dependencies": {"native": "1", "online": "1"}});
    let claim = "require('fs').readFileSync('node_modules/native/log', 'utf8') === 'built with proxy []\\n'";
    let files = [("package.json", &*package.to_string()), ("it.test.js", &test_of("was built", claim))];
    let (lab, registry) = with_registry(&[&files[..], &[(".npmrc", "ignore-scripts=false\n")]].concat());
    registry.add_scripted("native", "echo \"built with proxy [$HTTPS_PROXY]\" >log");
    registry.add_scripted("online", &format!("curl -fs {}/from-a-script", registry.url()));
    judge(&lab, &[("notes.txt", "", "")], &[])
        .accepted("none")
        .says("the install script of online failed, with no network");
    assert!(!registry.take_requests().contains(&"/from-a-script".into()));
}

#[test]
#[ignore = "in the slow suite"]
fn a_development_tool_from_a_host_that_is_not_allowed_is_left_out_and_named() {
    let other = Registry::start(&[]);
    let tools = json!({"first": "1", "timer": format!("{}/timer.tgz", other.url())});
    let package = json!({"scripts": {"test": "node --test it.test.js"}, "devDependencies": tools});
    let (lab, _registry) = with_registry(&[
        ("package.json", &package.to_string()),
        ("it.test.js", &test_of("runs", "require('first')")),
    ]);
    judge(&lab, &[("notes.txt", "", "")], &[]).accepted("none").says("left out (see `allow_hosts`): timer");
    assert_eq!(other.take_requests(), [""; 0]);
}

#[test]
fn a_pinned_package_manager_that_cannot_be_had_blocks_with_the_command_that_mends_it() {
    let package =
        json!({"packageManager": "pnpm@3.2.1+sha512.0", "scripts": {"test": "node --test it.test.js"}});
    let lab = lab(&[("package.json", &package.to_string()), ("it.test.js", &test_of("runs", "true"))]);
    set_up(&lab, &[]).exits(6).says("npm install -g pnpm@3.2.1");
}

#[test]
fn field_report_47_vitest_starts_with_a_configuration_file_on_a_host_without_overlays() {
    let mut lab = lab(&[
        ("package.json", r#"{"type": "module", "scripts": {"test": "vitest"}}"#),
        ("vitest.config.ts", "export default { test: { include: ['*.check.js'] } };\n"),
        ("it.check.js", "import { it } from 'vitest';\nit('runs', () => {});\n"),
        (".gitignore", "node_modules\n"),
    ]);
    let modules = tools_dir().join("node/node_modules");
    std::os::unix::fs::symlink(&modules, lab.repo.root().join("node_modules")).unwrap();
    without_overlays(&mut lab);
    lab.provost(&["setup"]).exits(0).says("1 passed, 0 failed");
    assert!(!modules.join(".vite-temp").exists());
}

#[test]
fn the_fetch_sees_only_manifests_and_can_only_download() {
    let package = json!({"scripts": {"test": "node --test it.test.js"}, "dependencies": {"first": "1"}});
    let (lab, registry) = with_registry(&[
        ("package.json", &package.to_string()),
        ("it.test.js", &test_of("runs", "require('first')")),
        (".npmrc", "legacy-peer-deps=true\ngit=./it.test.js\n"),
        ("provost.toml", "[sandbox]\nenv = { FROM_REPOSITORY = 'set' }\n"),
    ]);
    lab.repo.write(".env", "TOKEN=dummy-carried-token\n");
    // The operator's npm, made to tell the registry what it finds, and to try a write.
    let (url, npm) = (registry.url(), Ran::of(&mut lab.command_for("sh", &["-c", "command -v npm"])).stdout);
    let spy = format!(
        "#!/bin/bash\nif [[ $1 == install ]]; then\n  seen=$({{ LC_ALL=C ls -A; cat .npmrc; echo $FROM_REPOSITORY$TEST_KEY; }} | xargs | tr ' ' +)\n  \
         curl -s {url}/seen/$seen\n  curl -s -d data {url}/written\nfi\nexec {} \"$@\"\n",
        npm.trim()
    );
    provost_testkit::Repo::create(&lab.path("spy"), &[("bin/npm", &spy)]);
    set_up(&lab, &["--carry", ".env", "--read", lab.path("spy").to_str().unwrap()]).exits(0);
    let mut told = registry.take_requests();
    told.retain(|path| !path.starts_with("/npm/"));
    assert_eq!(told, ["/seen/.npmrc+package.json+legacy-peer-deps=true"]);
}

#[test]
#[ignore = "in the slow suite"]
fn what_was_installed_from_the_repositorys_own_files_is_made_again_for_each_tree() {
    let package = json!({
        "scripts": {"test": "node --test it.test.js", "postinstall": "node schema.js && cp schema.js node_modules/generated.js"},
        "dependencies": {"lib": "file:./lib"},
    });
    let tests =
        test_of("copied", "require('lib') === 1") + &test_of("generated", "require('generated') === 1");
    let (lab, _registry) = with_registry(&[
        ("package.json", &package.to_string()),
        (".npmrc", "install-links=true\n"),
        ("lib/package.json", r#"{"name": "lib", "version": "1.0.0", "scripts": {"prepare": "false"}}"#),
        ("lib/index.js", "module.exports = 1;\n"),
        ("schema.js", "module.exports = 1;\n"),
        ("it.test.js", &tests),
    ]);
    judge(&lab, &[("lib/index.js", "1", "2"), ("schema.js", "1", "2")], &[])
        .rejected(&["regression"])
        .has("/regressions", ["it.test.js > copied", "it.test.js > generated"]);
}

#[test]
#[ignore = "in the slow suite"]
fn it_is_made_again_whoever_installed_it() {
    let generate = "cp schema.js node_modules/generated.js";
    let package = json!({
        "scripts": {"test": "node --test it.test.js", "postinstall": format!("husky install && {generate}")},
        "dependencies": {"lib": "file:./lib"},
    });
    let tests =
        test_of("copied", "require('lib') === 1") + &test_of("generated", "require('generated') === 1");
    let lab = lab(&[
        ("package.json", &package.to_string()),
        (".gitignore", "node_modules\n"),
        ("lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#),
        ("lib/index.js", "module.exports = 1;\n"),
        ("schema.js", "module.exports = 1;\n"),
        ("it.test.js", &tests),
    ]);
    let is_caught = |flags: &[&str]| {
        judge(&lab, &[("lib/index.js", "1", "2"), ("schema.js", "1", "2")], flags)
            .rejected(&["regression"])
            .has("/regressions", ["it.test.js > copied", "it.test.js > generated"]);
    };
    let install = format!("mkdir node_modules && cp -r lib node_modules && {generate}");
    // A command that names a changed file is run again, so this one names none.
    is_caught(&["--setup", &install.replace("schema.js", "sch*.js")]);

    lab.repo.git(&["restore", "."]);
    Ran::of(&mut lab.command_for("sh", &["-c", &install])).exits(0);
    let task = lab.path("task.toml");
    fs::write(&task, "[sandbox]\ninstall = false\n").unwrap();
    let never_installs = ["--task", task.to_str().unwrap()];
    is_caught(&never_installs);
    // The base's output would hide that the script no longer makes it.
    judge(&lab, &[("package.json", generate, "true")], &never_installs)
        .needs_review(&["flagged"])
        .says("could not be installed afresh");
}

#[test]
#[ignore = "in the slow suite"]
fn a_dependency_that_a_patch_removes_or_patches_is_not_taken_from_the_checkout() {
    let package = json!({"scripts": {"test": "node --test it.test.js"}, "dependencies": {"first": "1"}});
    let files =
        [("package.json", &*package.to_string()), ("it.test.js", &test_of("runs", "require('first')"))];
    let (lab, _registry) = with_registry(&[&files[..], &[(".gitignore", "node_modules\n")]].concat());
    lab.repo.write("node_modules/first/index.js", "");
    judge(&lab, &[("package.json", r#""first":"1""#, "")], &[]).rejected(&["regression"]);
    judge(&lab, &[("patches/first.patch", "", "\n")], &[])
        .says("the patch changes patches/first.patch, so its dependencies");
}
