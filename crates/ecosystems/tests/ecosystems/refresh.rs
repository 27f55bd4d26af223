//! The renewal of installed copies of a repository's own packages.

use std::{fs, process::Command};

use provost_core::{Check, CheckKind};
use provost_ecosystems::{MemoryTree, Projects};

/// Runs the refresh for `command` among `tracked` and `installed` files, and gives what the latter then hold.
fn refreshed(command: &str, tracked: &[(&str, &str)], installed: &[&str]) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in tracked.iter().copied().chain(installed.iter().map(|path| (*path, "stale"))) {
        let file = dir.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    let tree: MemoryTree = tracked.iter().copied().collect();
    let script =
        Projects::of(&tree, &[Check { kind: CheckKind::Tests, command: command.into(), ..Check::default() }])
            .refresh(&tree)
            + "test -z \"$failed\"";
    assert!(Command::new("bash").args(["-c", &script]).current_dir(&dir).status().unwrap().success());
    installed.iter().map(|path| fs::read_to_string(dir.path().join(path)).unwrap_or("gone".into())).collect()
}

#[test]
fn a_local_node_package_is_renewed_however_deep_it_was_installed() {
    let tracked = [
        ("package.json", r#"{"dependencies": {"a": "file:a", "other": "1"}}"#),
        ("a/package.json", r#"{"dependencies": {"b": "file:../b"}}"#),
        ("b/package.json", r#"{"dependencies": {"a": "file:../a"}}"#),
        ("b/index.js", "new"),
    ];
    let installed = [
        "node_modules/a/removed.js",
        "node_modules/a/node_modules/b/index.js",
        "node_modules/other/index.js",
    ];
    assert_eq!(refreshed("npm test", &tracked, &installed), ["gone", "new", "stale"]);
}

#[test]
fn a_local_go_module_is_renewed_in_a_vendor_folder_that_is_not_committed() {
    let manifest = ("go.mod", "module a\nreplace example.test/lib v1.0.0 => ./lib\n");
    let tracked = [manifest, ("lib/go.mod", ""), ("lib/lib.go", "new")];
    let installed = ["vendor/example.test/lib/lib.go"];
    assert_eq!(refreshed("go test", &tracked, &installed), ["new"]);
    let committed = [&tracked[..], &[("vendor/modules.txt", "")]].concat();
    assert_eq!(refreshed("go test", &committed, &installed), ["stale"]);
}

#[test]
fn a_package_of_a_composer_path_repository_is_renewed() {
    let tracked = [
        ("composer.json", r#"{"repositories": [{"type": "path", "url": "parts/*"}]}"#),
        ("parts/lib/composer.json", r#"{"name": "own/lib"}"#),
        ("parts/lib/Lib.php", "new"),
    ];
    assert_eq!(refreshed("composer test", &tracked, &["vendor/own/lib/Lib.php"]), ["new"]);
}
