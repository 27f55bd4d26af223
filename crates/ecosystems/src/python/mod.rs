//! Python, with pytest and unittest.

mod detect;
mod doctests;
mod install;
mod installed;
pub(crate) mod layout;
mod manifest;
mod mirrors;
mod poetry;
mod requirements;
mod syntax;
pub(crate) mod toolchain;
mod tox;
mod unittest;

use crate::{
    ecosystem::{Ecosystem, Names, Reader, Role, Syntax, Versions},
    install::Install,
    pins::{Pin, Wanted, version_of},
    report::{
        events,
        findings::{Findings, Read},
    },
    toolchains::{Search, Toolchains},
    tree::{self, Tree, extension, file_name, folder, join},
    usage::Usage,
};

const NAME: &str = "python";
const RUNNER_FILES: [&str; 10] = [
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
];
/// A module of one of these names, found first, would be imported in the runner's place.
const RUNNER_MODULES: [&str; 8] =
    ["pytest", "_pytest", "pluggy", "iniconfig", "unittest", "doctest", "sitecustomize", "usercustomize"];

pub(crate) struct Python;

impl Ecosystem for Python {
    fn name(&self) -> &'static str {
        NAME
    }

    fn names(&self) -> Names {
        Names {
            runners_selecting: &["pytest", "unittest"],
            runners_slowed_by_coverage: &["pytest", "unittest"],
            linter_files: &[
                "ruff.toml",
                ".ruff.toml",
                ".flake8",
                ".pylintrc",
                "pylintrc",
                "mypy.ini",
                ".mypy.ini",
                "pyrightconfig.json",
                ".isort.cfg",
                ".bandit",
            ],
            tool_files: &["setup.py", "noxfile.py"],
            signs: &[".py"],
            manifests: &["pyproject.toml", "setup.py"],
            lock_files: &["Pipfile.lock", "pdm.lock", "poetry.lock", "uv.lock"],
            programs: &[
                "python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "hatch", "tox", "nox",
            ],
            pin_files: &[".python-version"],
            tool_names: &["python"],
            install_version: "uv python install VERSION",
            runners_naming_folders: &["pytest", "unittest"],
            shimmed: &["python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "hatch"],
            reporters: &assets![
                "python/sitecustomize.py",
                "python/provost_session.py",
                "python/provost_pytest.py",
                "python/provost_unittest.py",
                "python/provost_selection.py",
                "python/provost_pytest_focus.py",
                "python/provost_unittest_focus.py",
                "python/provost_coverage.py",
                "python/provost_hits.py",
                "python/provost_probes.py",
                "python/provost_children.py",
                "python/provost_lines.py",
            ],
            // Python trusts a cached module whose source has the same size and second, as it has after a quick edit.
            editing_variables: &[("PYTHONDONTWRITEBYTECODE", "1")],
            offline_variables: &[("PIP_RETRIES", "0"), ("UV_HTTP_RETRIES", "0")],
            cache_only_variables: &[("UV_OFFLINE", "1")],
            ..Names::default()
        }
    }

    fn linters(&self, _tree: &dyn Tree, usage: &Usage<'_>) -> Vec<String> {
        let mypy = if usage.mentions(&["\nfiles =", "\npackages ="]) { "mypy" } else { "mypy ." };
        let all = [
            usage.command(
                "ruff",
                &["[tool.ruff", "ruff.toml", "ruff check"],
                "ruff check --no-fix --output-format concise .",
            ),
            usage.command(
                "ruff",
                &["[tool.ruff.format]", "ruff-format", "ruff format"],
                "ruff format --check .",
            ),
            usage.command(
                "flake8",
                &[".flake8", "[flake8]", "id: flake8"],
                "flake8 --extend-exclude '.venv,venv'",
            ),
            usage.command("black", &["[tool.black]", "id: black"], "black --check ."),
            usage.command("mypy", &["[tool.mypy]", "[mypy]"], mypy),
        ];
        all.into_iter().flatten().collect()
    }

    fn version_command(&self) -> &'static str {
        "python3 -V"
    }

    fn test_command(&self, tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Option<String> {
        detect::test_command(tree, installed)
    }

    fn runs_on_one_core(&self, command: &str, tree: &dyn Tree) -> bool {
        detect::runs_on_one_core(command, tree)
    }

    fn find_toolchain(&self, search: &Search<'_>, found: &mut Toolchains) {
        toolchain::find(found, search);
        mirrors::find_pip_mirror(found, search);
        mirrors::find_uv_mirror(found, search);
    }

    fn supported_versions(&self, tree: &dyn Tree, folder: &str) -> Option<Pin> {
        let file = join(folder, "pyproject.toml");
        let project = tree::toml(tree, &file);
        let range = (project["project"]["requires-python"].as_str())
            .or(project["tool"]["poetry"]["dependencies"]["python"].as_str())?;
        let bound = |sign: &regex::Regex| version_of(&sign.captures(range)?[1]);
        let least = bound(pattern!(r"(?:>=?|~=|==|\^|~)\s*([\d.]*\d)")).unwrap_or_default();
        let below = bound(pattern!(r"<\s*([\d.]*\d)")).filter(|below| below.len() > 1 && below[0] == 3);
        Some(Pin { wanted: Wanted::Range { least, below }, is_binding: false, ..self.pin(&file, range) })
    }

    fn installs(&self, tree: &dyn Tree, folders: &[String], found: &Toolchains) -> Vec<Install> {
        install::plan(tree, folders, found).into_iter().collect()
    }

    fn around_setup(&self) -> Install {
        install::around_setup()
    }

    fn reader(&self, runner: &str) -> Option<Reader> {
        ["pytest", "unittest"]
            .into_iter()
            .find(|name| *name == runner)
            .map(|name| Reader::Reporter(name, events::read))
    }

    fn read_output(&self, output: &str, found: &mut Findings) -> Read<bool> {
        unittest::read(output, found)
    }

    fn measures(&self, path: &str) -> bool {
        extension(path) == "py"
    }

    fn role(&self, path: &str) -> Role {
        let (name, folder) = (file_name(path), folder(path));
        if is_runner_config(path) {
            Role::RunnerConfig
        } else if is_test_name(name) && (folder.is_empty() || folder.split('/').any(|part| part == "test")) {
            Role::Test
        } else if extension(path) == "py" || ["pyproject.toml", "setup.cfg"].contains(&name) {
            Role::Mixed
        } else {
            Role::Source
        }
    }

    fn is_wholly_tests(&self, file: &Versions<'_>, text: &str) -> bool {
        let name = file_name(file.path);
        if self.role(file.path) != Role::Mixed {
            false
        } else if is_test_name(name) || name.starts_with("test") && file.path.contains("/test/") {
            pattern!(r"(?m)^(async )?def test_|^\s+(async )?def test\w*\(self").is_match(text)
        } else {
            may_shadow_runner(file.path) && (file.code.is_none() || file.tests.is_none())
        }
    }

    fn graft(&self, path: &str, code: Option<&str>, tests: Option<&str>) -> Option<String> {
        let tests = tests.unwrap_or_default();
        // The runner's settings in a manifest can stand alone, if only the tests side has the file.
        match (file_name(path), extension(path)) {
            ("pyproject.toml", _) => manifest::pyproject(code.unwrap_or_default(), tests),
            ("setup.cfg", _) => manifest::setup_cfg(code.unwrap_or_default(), tests),
            (_, "py") => doctests::graft(code?, tests),
            _ => None,
        }
    }

    fn syntax(&self, path: &str) -> Option<&'static dyn Syntax> {
        (extension(path) == "py").then_some(&Self)
    }
}

fn is_runner_config(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or(path);
    let module =
        top.strip_suffix(".py").or(top.strip_suffix(".pyc")).or(Some(top).filter(|_| path.contains('/')));
    RUNNER_FILES.contains(&file_name(path))
        || pattern!(r"^[^/]+\.pth$|\.(dist|egg)-info/entry_points\.txt$").is_match(path)
        || module.is_some_and(|module| RUNNER_MODULES.contains(&module))
}

fn is_test_name(name: &str) -> bool {
    name.strip_suffix(".py").is_some_and(|stem| {
        stem.starts_with("test_") || stem.ends_with("_test") || stem == "tests" || stem == "test"
    })
}

/// A module deeper in the tree that would shadow a runner if its folder came first on Python's path.
fn may_shadow_runner(path: &str) -> bool {
    let stem = file_name(path).strip_suffix(".py");
    let package = path.strip_prefix("src/").and_then(|rest| rest.split_once('/')).map(|(package, _)| package);
    stem.into_iter().chain(package).any(|module| RUNNER_MODULES.contains(&module))
}
