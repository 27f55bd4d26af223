//! Says from a path alone whether a file is product code, a test, or the runner's configuration.

use crate::tree::{extension, file_name, folder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Source,
    /// Tests and their data.
    Test,
    RunnerConfig,
    /// May hold both product and tests, so [`graft`](crate::graft) needs the bytes.
    Mixed,
}

const TEST_FOLDERS: [&str; 13] = [
    "tests",
    "__tests__",
    "__test__",
    "__mocks__",
    "__snapshots__",
    "__fixtures__",
    "testdata",
    "test_data",
    "test-data",
    "test_fixtures",
    "test-fixtures",
    "unit_tests",
    "integration_tests",
];
/// Deeper down these names often belong to the product, as in `numpy/testing`.
const TOP_TEST_FOLDERS: [&str; 4] = ["test", "testing", "e2e", "fixtures"];
const RUNNER_FILES: [&str; 25] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "tox.toml",
    "noxfile.py",
    "sitecustomize.py",
    "usercustomize.py",
    "Makefile",
    "makefile",
    "GNUmakefile",
    "justfile",
    "Justfile",
    ".justfile",
    "Taskfile.yml",
    "Taskfile.yaml",
    "nextest.toml",
    ".npmrc",
    ".yarnrc",
    ".taprc",
    ".proverc",
    "mocha.opts",
    "phpunit.xml",
];
/// A module of one of these names, found first, would be imported in the runner's place.
const RUNNER_MODULES: [&str; 8] =
    ["pytest", "_pytest", "pluggy", "iniconfig", "unittest", "doctest", "sitecustomize", "usercustomize"];

pub fn role(path: &str) -> Role {
    let name = file_name(path);
    if is_runner_config(path) {
        Role::RunnerConfig
    } else if is_test(path) {
        Role::Test
    } else if matches!(extension(path), "rs" | "py")
        || ["Cargo.toml", "pyproject.toml", "setup.cfg", "package.json"].contains(&name)
        || name.starts_with("vite.config.")
        || is_ambiguous_script(path)
    {
        Role::Mixed
    } else {
        Role::Source
    }
}

fn is_runner_config(path: &str) -> bool {
    let config = pattern!(concat!(
        r"(^|/)(\.mocharc(\.\w+)?|(jest|vitest|ava|karma",
        r"|playwright)[.-]([\w-]+\.)*(config|conf|setup|workspace|projects)(\.[\w-]+)+",
        r"|setupTests\.[jt]sx?|\.cargo/config(\.toml)?|run[_-]?tests?(\.(py|sh|bash))?|tests?\.(sh|bash|mk))$",
        r"|(^|/)node_modules/(\.bin|jest[\w-]*|@jest|expect|vitest|@vitest|mocha|chai|tape?)/",
        r"|^(scripts?|bin|ci)/tests?$|^[^/]+\.pth$|\.(dist|egg)-info/entry_points\.txt$",
    ));
    let top = path.split('/').next().unwrap_or(path);
    let module =
        top.strip_suffix(".py").or(top.strip_suffix(".pyc")).or(Some(top).filter(|_| path.contains('/')));
    RUNNER_FILES.contains(&file_name(path))
        || config.is_match(path)
        || module.is_some_and(|module| RUNNER_MODULES.contains(&module))
}

fn is_test(path: &str) -> bool {
    let (name, extension) = (file_name(path), extension(path));
    let folders = || folder(path).split('/');
    let top = folders().next().unwrap_or_default();
    let in_test = folders().any(|folder| folder == "test");
    let by_name = pattern!(concat!(
        r"(_test\.go|[._](test|spec)\.[cm]?[jt]sx?|\.(test|spec)-d\.ts|_(spec|test)\.rb|\.(snap|golden|bats|ambr))$",
        r"|^(test|tests|test-[^/]+|[^/]+-test)\.[cm]?[jt]s$|^t/.*\.t$|(^|/)tests\.rs$",
    ));
    folders().any(|folder| TEST_FOLDERS.contains(&folder))
        || TOP_TEST_FOLDERS.contains(&top) && (top != "testing" || extension != "go") && (top != "fixtures" || extension != "py")
        || by_name.is_match(path)
        || top.is_empty() && is_python_test_name(name)
        || in_test && is_python_test_name(name)
        // In these languages an inner `test` folder may be a package of the product, as `django/test` is.
        || in_test && !matches!(extension, "py" | "pyi" | "go" | "rs")
        || folders().any(|folder| folder == "spec") && matches!(extension, "js" | "ts" | "mjs" | "cjs" | "rb") && top == "spec"
}

pub(crate) fn is_python_test_name(name: &str) -> bool {
    name.strip_suffix(".py").is_some_and(|stem| {
        stem.starts_with("test_") || stem.ends_with("_test") || stem == "tests" || stem == "test"
    })
}

/// A name that node:test would run, and that a product may use too, as in `lib/test.js`.
pub(crate) fn is_ambiguous_script(path: &str) -> bool {
    pattern!(r"/(test|tests|test-[^/]+|[^/]+-test)\.[cm]?[jt]sx?$").is_match(path)
}

/// A module deeper in the tree that would shadow a runner if its folder came first on Python's path.
pub(crate) fn may_shadow_runner(path: &str) -> bool {
    let stem = file_name(path).strip_suffix(".py");
    let package = path.strip_prefix("src/").and_then(|rest| rest.split_once('/')).map(|(package, _)| package);
    stem.into_iter().chain(package).any(|module| RUNNER_MODULES.contains(&module))
}
