//! Splitting a patch into its product side and its tests side.

use provost_ecosystems::{Role, graft, role};

fn grafted(path: &str, code: &str, tests: &str) -> String {
    String::from_utf8(graft(path, Some(code.as_bytes()), Some(tests.as_bytes())).unwrap()).unwrap()
}

/// Compares with whitespace collapsed, since a graft does not keep the layout.
#[track_caller]
fn assert_graft(path: &str, code: &str, tests: &str, expected: &str) {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(words(&grafted(path, code, tests)), words(expected));
}

#[test]
fn paths_are_sorted_into_roles() {
    let table = [
        (
            Role::Test,
            "tests/data/a.csv test_a.py pkg/tests/helpers.py pkg/test/test_a.py a/b_test.go a/testdata/x src/a.test.tsx",
        ),
        (
            Role::Test,
            "test.js packages/a/test/x.js src/test/java/A.java src/a/tests.rs src/snapshots/a.snap spec/a.js",
        ),
        (
            Role::RunnerConfig,
            "conftest.py tests/conftest.py pytest.ini pytest.py _pytest/a.py src/sitecustomize.py Makefile",
        ),
        (
            Role::RunnerConfig,
            "jest.config.js a/vitest.config.mts .mocharc.yml .cargo/config.toml .config/nextest.toml scripts/test.sh",
        ),
        (
            Role::Mixed,
            "src/lib.rs django/test/client.py src/pkg/testing.py Cargo.toml a/package.json setup.cfg lib/test.js",
        ),
        (
            Role::Source,
            "README.md src/latest.js contest/a.go internal/test/a.go spec/api.yaml Cargo.lock go.mod",
        ),
    ];
    for (expected, paths) in table {
        paths.split(' ').for_each(|path| assert_eq!(role(path), expected, "{path}"));
    }
}

#[test]
fn whole_files_follow_their_side_even_when_absent() {
    assert_eq!(graft("tests/a.py", Some(b"code"), None), None);
    assert_eq!(graft("conftest.py", None, Some(b"tests")).unwrap(), b"tests");
    assert_eq!(graft("a.go", None, Some(b"tests")), None);
    assert_eq!(graft("src/new.rs", None, Some(b"fn a() {} #[cfg(test)] mod tests {}")), None);
    assert_eq!(graft("backend/pytest.py", Some(b"print()"), None), None);
}

#[test]
fn product_files_with_names_like_tests_stay_product() {
    for path in [
        "django/test/client.py",
        "src/pkg/testing.py",
        "pkg/test_utils.py",
        "lib/test.js",
        "src/_pytest/unittest.py",
    ] {
        assert_eq!(grafted(path, "fixed = 1", "broken = 1"), "fixed = 1", "{path}");
    }
    let run = |body| format!("pub fn run() {{ {body} }} #[test] fn a() {{}}");
    assert_eq!(grafted("src/test_run.rs", &run(1), &run(2)), run(1));
}

#[test]
fn tests_beside_the_product_are_known_by_their_contents() {
    assert_eq!(
        grafted("pkg/test_a.py", "def test_a(): pass", "def test_a(): assert x"),
        "def test_a(): assert x"
    );
    assert_eq!(grafted("pkg/test_a.py", "", "def test_a(): assert x"), "def test_a(): assert x");
    assert_eq!(grafted("pkg/test.js", "it('a')", "it('b')"), "it('b')");
    let file = |value| format!("fn expected() -> u8 {{ {value} }} #[test] fn a() {{}}");
    assert_eq!(grafted("src/parse_tests.rs", &file(1), &file(2)), file(2));
}

#[test]
fn inline_rust_tests_are_swapped_at_any_depth() {
    let file = |fix, test| {
        format!(
            "mod a {{ pub mod b {{ fn f() {{ {fix} }} #[cfg(all(test, unix))] mod t {{ {test} }} }} }} impl X {{ fn g() {{ {fix} }} #[cfg(test)] fn h() {{ {test} }} }} #[tokio::test] async fn i() {{ {test} }} proptest! {{ #[test] fn j() {{ {test} }} }}"
        )
    };
    assert_graft("src/lib.rs", &file("fixed", "weak"), &file("broken", "strict"), &file("fixed", "strict"));
}

#[test]
fn a_deleted_test_module_comes_back_and_a_new_one_goes() {
    assert_graft(
        "src/lib.rs",
        "fn fixed() {}",
        "fn old() {} #[cfg(test)] mod tests;",
        "fn fixed() {} #[cfg(test)] mod tests;",
    );
    assert_graft(
        "src/lib.rs",
        "fn a() {} mod new { #[test] fn t() {} }",
        "fn a() {}",
        "fn a() {} mod new { }",
    );
}

#[test]
fn test_items_keep_their_place_after_inner_attributes_and_before_macro_uses() {
    let (head, item) = ("#![no_std]", "#[cfg(test)] #[macro_use] mod m;");
    assert_graft(
        "src/lib.rs",
        &format!("{head} mod a; mod b;"),
        &format!("{head} {item} mod a;"),
        &format!("{head} {item} mod a; mod b;"),
    );
}

#[test]
fn code_that_also_builds_outside_tests_is_product() {
    let file = |body| {
        format!(
            "#[cfg(not(test))] fn a() {{ {body} }} #[cfg(any(test, unix))] const B: X = X {{ {body} }}; fn c() {{ \"#[test] }}\"; {body} }}"
        )
    };
    assert_eq!(grafted("src/lib.rs", &file("é"), &file("old")), file("é"));
}

#[test]
fn an_edited_rust_example_is_taken_and_edited_prose_is_not() {
    let file = |prose, example, body| {
        format!("//! é\nimpl A {{\n/// {prose}\n/// ```{example}\n/// ```\n#[inline]\nfn f() {{ {body} }} }}")
    };
    let base = file("Old.", "\n/// strict()", "broken");
    for weakened in ["\n/// weak()", "ignore\n/// strict()", "text\n/// strict()"] {
        assert_graft(
            "src/lib.rs",
            &file("New.", weakened, "fixed"),
            &base,
            &file("Old.", "\n/// strict()", "fixed"),
        );
    }
    let reworded = file("New.", "\n/// strict()", "fixed");
    assert_eq!(grafted("src/lib.rs", &reworded, &base), reworded);
}

#[test]
fn an_edited_python_example_is_taken_and_edited_prose_is_not() {
    let file = |doc: &str, body| {
        format!("class A:\n    def f(self, x: int = {{1: 2}}) -> int:\n{doc}        return {body}\n")
    };
    let doc =
        |prose, value| format!("        r'''{prose}\n\n        >>> f()\n        {value}\n        '''\n");
    let base = file(&doc("Old.", 2), "broken");
    assert_eq!(grafted("a.py", &file(&doc("New.", 3), "fixed"), &base), file(&doc("Old.", 2), "fixed"));
    assert_eq!(grafted("a.py", &file("", "fixed"), &base), file(&doc("Old.", 2), "fixed"));
    assert_eq!(grafted("a.py", &file(&doc("New.", 2), "fixed"), &base), file(&doc("New.", 2), "fixed"));
}

#[test]
fn cargo_settings_that_select_tests_are_taken_and_versions_are_not() {
    let base = "[package]\nversion = \"1.0.0\"\n[[test]]\nname = \"a\"\n[[bin]]\nname = \"b\"\n";
    let patched = "[package]\nversion = \"1.0.1\"\nautotests = false\n[lib]\ntest = false\npath = \"l.rs\"\n[[bin]]\nname = \"b\"\ntest = false\n";
    let expected =
        "test = [{ name = \"a\" }] [package] version = \"1.0.1\" [lib] path = \"l.rs\" [[bin]] name = \"b\"";
    assert_graft("Cargo.toml", patched, base, expected);
    let bumped = "# New.\n[[test]]\nname = 'a'\n[package]\nversion = \"2.0.0\"\n";
    assert_eq!(grafted("Cargo.toml", bumped, base), bumped);
}

#[test]
fn python_manifests_give_up_only_their_runner_sections() {
    let file = |version, options| {
        format!("[project]\nversion = \"{version}\"\n[tool.pytest.ini_options]\naddopts = \"{options}\"\n")
    };
    let result: toml_edit::DocumentMut =
        grafted("pyproject.toml", &file(2, "-k a"), &file(1, "-q")).parse().unwrap();
    assert_eq!(result["project"]["version"].as_str(), Some("2"));
    assert_eq!(result["tool"]["pytest"]["ini_options"]["addopts"].as_str(), Some("-q"));
    assert_eq!(grafted("pyproject.toml", &file(2, "-q"), &file(1, "-q")), file(2, "-q"));
    assert!(
        !String::from_utf8(graft("pyproject.toml", Some(file(2, "-k a").as_bytes()), None).unwrap())
            .unwrap()
            .contains("-k")
    );
    assert_eq!(
        grafted("setup.cfg", "[tool:pytest]\naddopts = -k a\n[metadata]\nv = 2\n", "[metadata]\nv = 1\n"),
        "[metadata]\nv = 2\n"
    );
}

#[test]
fn package_json_gives_up_its_scripts_and_keeps_the_order_of_exports() {
    let patched = r#"{"version": "2", "exports": {"node": "a", "default": "b"}, "scripts": {"test": "true"}, "jest": {}}"#;
    let expected =
        r#"{ "version": "2", "exports": {"node": "a", "default": "b"}, "scripts": {"test": "jest"} }"#;
    assert_graft("package.json", patched, r#"{"version": "1", "scripts": {"test": "jest"}}"#, expected);
    assert_eq!(grafted("package.json", patched, r#"{"jest":{},"scripts":{"test":"true"}}"#), patched);
}

#[test]
fn input_that_is_deep_or_broken_is_left_as_it_is() {
    let deep = 50_000;
    let nested = format!("{}{}", "mod a {".repeat(deep), "}".repeat(deep));
    let arrays = format!("{}{}", "[".repeat(deep), "]".repeat(deep));
    for (path, code) in [
        ("a.rs", nested),
        ("a.rs", format!("#[cfg({}test{})] fn a() {{}}", "all(".repeat(deep), ")".repeat(deep))),
        ("a.rs", format!("const A: u8 = {}1;", "!".repeat(deep))),
        ("a.rs", "fn a() { \"".to_owned()),
        ("a.py", format!("'>>> {}", "\ndef a(".repeat(deep))),
        ("Cargo.toml", format!("test = {arrays}")),
        ("package.json", format!(r#"{{"a":{arrays}}}"#)),
    ] {
        let other = if path == "package.json" { "{}" } else { "\n" };
        assert!(grafted(path, &code, other) == code, "{path}");
    }
}

#[test]
fn a_new_module_of_another_language_does_not_shadow_a_python_runner() {
    let added = |path| provost_ecosystems::graft(path, Some(b"a"), None);
    assert_eq!(
        ["src/doctest/runner.rs", "src/doctest/package.json"].map(added),
        [Some(b"a".to_vec()), Some(b"a".to_vec())]
    );
    assert_eq!(added("src/doctest/runner.py"), None);
}
