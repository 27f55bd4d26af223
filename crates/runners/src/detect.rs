//! Finds the test commands of a repository that has no configuration.

use provost_core::shell_quote;

use crate::role::is_python_test_name;
use crate::tree::{self, Tree, extension, file_name, folder, has};

/// Files opened to see how a project's tests are written.
const MAX_SAMPLES: usize = 12;
/// A crate with more files than this is taken to have tests.
const MAX_RUST_SAMPLES: usize = 100;
/// Folders tried when the top of the repository has no tests.
const MAX_PROJECTS: usize = 8;
const MANIFESTS: [&str; 5] = ["Cargo.toml", "go.mod", "package.json", "pyproject.toml", "setup.py"];

/// One test command for each ecosystem that has tests in `tree`.
///
/// `installed` says whether a Python module or a program of that name is there.
pub fn detect(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut commands = Vec::new();
    if MANIFESTS.iter().all(|manifest| !has(tree, manifest)) {
        for project in projects(tree) {
            let found = in_folder(&Within::new(tree, project), installed);
            let plain = project.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_.".contains(&byte));
            let project = if plain { project.to_owned() } else { shell_quote(&format!("./{project}")) };
            commands.extend(found.iter().map(|command| format!("cd {project} && {command}")));
        }
    }
    if commands.is_empty() {
        commands = in_folder(tree, installed);
    }
    if commands.is_empty() {
        let makefile = ["GNUmakefile", "makefile", "Makefile"].map(|name| tree::text(tree, name)).concat();
        let target = pattern!(r"(?m)^(test|tests)\s*:([^=]|$)").captures(&makefile);
        commands.extend(target.map(|target| format!("make {}", &target[1])));
    }
    commands
}

fn in_folder(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Vec<String> {
    let (python, go, node) = (python(tree, installed), go(tree), node(tree, installed));
    // An extension module is often tested only from the language that it extends.
    let is_alone = python.is_none() && go.is_none() && node.is_none();
    let rust = rust(tree).filter(|_| is_alone || may_have_rust_tests(tree));
    [python, rust, go, node].into_iter().flatten().collect()
}

fn may_have_rust_tests(tree: &dyn Tree) -> bool {
    let sign = pattern!(r"#\[(cfg\(test|\w*(::)?\w*test)|(?m)^\s*//[/!] *```");
    let mut sources = own_files(tree).filter(|path| extension(path) == "rs").enumerate();
    sources.any(|(opened, path)| opened == MAX_RUST_SAMPLES || sign.is_match(&tree::text(tree, path)))
}

/// The outermost folders that hold a manifest.
fn projects(tree: &dyn Tree) -> Vec<&str> {
    let mut folders: Vec<_> =
        own_files(tree).filter(|path| MANIFESTS.contains(&file_name(path))).map(folder).collect();
    folders.retain(|folder| folder.split('/').all(|part| !["test", "tests", "docs"].contains(&part)));
    folders.sort_by_key(|folder| (folder.len(), *folder));
    let mut outermost: Vec<&str> = Vec::new();
    for folder in folders {
        let inside = |outer: &&str| {
            folder.strip_prefix(*outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if outermost.len() < MAX_PROJECTS && !outermost.iter().any(inside) {
            outermost.push(folder);
        }
    }
    outermost.sort_unstable();
    outermost
}

fn own_files(tree: &dyn Tree) -> impl Iterator<Item = &str> {
    const FOREIGN: [&str; 7] =
        ["node_modules", "vendor", "third_party", "site-packages", "testdata", "fixtures", "examples"];
    let own =
        |path: &&str| folder(path).split('/').all(|part| !part.starts_with('.') && !FOREIGN.contains(&part));
    tree.paths().iter().map(String::as_str).filter(own)
}

fn python(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Option<String> {
    let tests: Vec<_> = own_files(tree).filter(|path| is_python_test_name(file_name(path))).collect();
    let configured =
        ["pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py"].iter().any(|name| has(tree, name))
            || [("pyproject.toml", "[tool.pytest"), ("setup.cfg", "[tool:pytest]"), ("tox.ini", "[pytest]")]
                .iter()
                .any(|(name, section)| tree::text(tree, name).contains(section));
    let samples: Vec<_> = tests.iter().take(MAX_SAMPLES).map(|path| tree::text(tree, path)).collect();
    let needs_pytest =
        |text: &String| pattern!(r"(?m)^(import pytest|from pytest|(async )?def test)").is_match(text);
    let has_tests = |text: &String| pattern!(r"def test|unittest|pytest").is_match(text);
    if !configured && tests.len() <= MAX_SAMPLES && !samples.iter().any(has_tests) {
        return None;
    }
    if has(tree, "manage.py") && !configured && !samples.iter().any(needs_pytest) {
        return Some("python3 manage.py test".to_owned());
    }
    // A package under `src` can be imported only if it is installed, and an installed copy may be stale.
    let in_src = !has(tree, "src/__init__.py")
        && own_files(tree).any(|path| path.starts_with("src/") && extension(path) == "py");
    let python = if in_src { "PYTHONPATH=src python3" } else { "python3" };
    let pytest_finds = |path: &&str| file_name(path).starts_with("test_") || path.ends_with("_test.py");
    let found_by_pytest = tests.iter().any(pytest_finds);
    if configured || samples.iter().any(needs_pytest) || (found_by_pytest && installed("pytest")) {
        let named = if configured || found_by_pytest { "" } else { " -o 'python_files=test*.py'" };
        return Some(format!("{python} -m pytest{named}"));
    }
    let mut options = String::new();
    // Discovery enters only packages.
    let top = tests.first().and_then(|path| path.split_once('/')).map(|(top, _)| top);
    if let Some(top @ ("test" | "tests" | "src")) = top
        && !has(tree, &format!("{top}/__init__.py"))
    {
        options = format!(" -s {top}");
    }
    if tests.iter().any(|path| !file_name(path).starts_with("test")) {
        options.push_str(" -p '*test*.py'");
    }
    let discover = if options.is_empty() { "" } else { " discover" };
    Some(format!("{python} -m unittest{discover}{options}"))
}

fn rust(tree: &dyn Tree) -> Option<String> {
    // Tests may sit in any source file, so a crate is taken to have some.
    let workspace = || pattern!(r"(?m)^\s*\[workspace[\].]").is_match(&tree::text(tree, "Cargo.toml"));
    has(tree, "Cargo.toml")
        .then(|| if workspace() { "cargo test --workspace" } else { "cargo test" }.to_owned())
}

fn go(tree: &dyn Tree) -> Option<String> {
    let has_tests = own_files(tree).any(|path| path.ends_with("_test.go"));
    (has(tree, "go.mod") && has_tests).then(|| "go test ./...".to_owned())
}

fn node(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Option<String> {
    let package: serde_json::Value =
        serde_json::from_str(&tree::text(tree, "package.json")).unwrap_or_default();
    let script = package["scripts"]["test"].as_str().unwrap_or_default();
    if !script.trim().is_empty() && !script.contains("no test specified") {
        let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")];
        let manager = locks.iter().find(|(lock, manager)| has(tree, lock) && installed(manager));
        return Some(format!("{} test", manager.map_or("npm", |(_, manager)| manager)));
    }
    let looks_like_test =
        pattern!(r"((^|/)(tests?|__tests__)/.*|[._-](test|spec)|(^|/)test(-[^/]*)?)\.[cm]?[jt]sx?$");
    let tests: Vec<_> = own_files(tree).filter(|path| looks_like_test.is_match(path)).collect();
    let depends = |runner: &&str| {
        ["devDependencies", "dependencies"].iter().any(|kind| package[kind][runner].is_string())
    };
    if let Some(runner) = ["vitest", "jest", "mocha"].into_iter().find(depends) {
        return (!tests.is_empty()).then(|| format!("node_modules/.bin/{runner}"));
    }
    let built_in = tests.iter().take(MAX_SAMPLES).any(|path| tree::text(tree, path).contains("node:test"));
    built_in.then(|| "node --test".to_owned())
}

struct Within<'a> {
    tree: &'a dyn Tree,
    prefix: String,
    paths: Vec<String>,
}

impl<'a> Within<'a> {
    fn new(tree: &'a dyn Tree, folder: &str) -> Self {
        let prefix = format!("{folder}/");
        let paths =
            tree.paths().iter().filter_map(|path| path.strip_prefix(&prefix)).map(str::to_owned).collect();
        Self { tree, prefix, paths }
    }
}

impl Tree for Within<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.tree.read(&format!("{}{path}", self.prefix))
    }
}
