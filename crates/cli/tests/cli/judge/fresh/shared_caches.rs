//! Crates and Go modules, which go into caches that projects share.

use super::*;

#[test]
fn crates_are_fetched_without_the_repositorys_cargo_settings_and_the_users_cache_is_left_alone() {
    let (mut lab, registry) = with_registry(&[
        (
            "Cargo.toml",
            "[package]\nname = 'calc'\nedition = '2021'\n[dependencies]\nfirst = '1'\n[lib]\ndoctest = false\n",
        ),
        (".cargo/config.toml", "[http]\nproxy = 'not a proxy'\n"),
        ("src/lib.rs", "#[test]\nfn named() { assert_eq!(first::name(), \"first\") }\n"),
    ]);
    without_overlays(&mut lab);
    lab.provost(&["setup"]).exits(0).says("Rust crates: installed").says("1 passed");
    assert!(registry.take_requests().contains(&"/crates/first/1.0.0/download".into()));
    assert!(!lab.path("home/.cargo/registry").exists() && !lab.repo.root().join("Cargo.lock").exists());
}

#[test]
#[ignore = "in the slow suite"]
fn every_module_of_a_go_workspace_runs_with_its_dependencies() {
    let test = |claim: &str| {
        format!("\nimport \"testing\"\nfunc TestIt(t *testing.T) {{ if !({claim}) {{ t.Fail() }} }}\n")
    };
    let (lab, _registry) = with_registry(&[
        ("go.work", "go 1.19\n\nuse (\n\t./a\n\t./b // the second\n)\n"),
        ("a/go.mod", "module a\n\ngo 1.19\n"),
        ("a/a_test.go", &format!("package a{}", test("false"))),
        ("b/go.mod", "module b\n\ngo 1.19\n\nrequire modules.test/first v1.0.0\n"),
        ("b/b.go", "package b\nimport \"modules.test/first\"\nvar Name = first.Name()\n"),
        ("b/b_test.go", &format!("package b{}", test("Name == \"first\""))),
    ]);
    Ran::of(&mut lab.command_for("sh", &["-c", "cd b && GOWORK=off go mod tidy && go clean -modcache"]))
        .exits(0);
    lab.repo.commit(&[]);
    judge(&lab, &[("b/b.go", "Name()", "Name() + \"!\"")], &[])
        .rejected(&["regression"])
        .has("/regressions", ["b > TestIt"]);
}
