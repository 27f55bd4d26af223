//! Python packages, from the manifests or from a `setup` command.

use super::*;

/// A build backend that needs nothing, for the package named in the file `NAME` beside it.
const BACKEND: &str = r#"
import os, zipfile
NAME, *NEEDS = open('NAME').read().split()
def wheel(folder, files):
    facts, file = f'{NAME}-1.0.0.dist-info', f'{NAME}-1.0.0-py3-none-any.whl'
    needs = ''.join(f'Requires-Dist: {need}\n' for need in NEEDS)
    files[f'{facts}/METADATA'] = f'Metadata-Version: 2.1\nName: {NAME}\nVersion: 1.0.0\n{needs}'
    files[f'{facts}/WHEEL'] = 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n'
    files[f'{facts}/RECORD'] = ''
    with zipfile.ZipFile(os.path.join(folder, file), 'w') as archive:
        for path, text in files.items(): archive.writestr(path, text)
    return file
def build_editable(folder, *_, **__):
    return wheel(folder, {f'{NAME}.pth': os.path.abspath('src')})
def build_wheel(folder, *_, **__):
    import second
    proxies = [name for name in os.environ if name.lower().endswith('s_proxy')]
    return wheel(folder, {f'{NAME}.py': f'BUILT_WITH = {second.name()!r}\nPROXIES = {proxies}\n'})
"#;
const BUILD_SYSTEM: &str = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
const PROJECT: &str = "[project]\nname = 'calc'\nversion = '1.0.0'\nrequires-python = '>=3.8'\n";
const FIX_IN_SRC: Edit<'static> = ("src/calc/__init__.py", "a - b", "a + b");

/// A `src/` package whose tests begin with `prelude`.
fn project(manifest: &str, prelude: &str, more: &[(&str, &str)]) -> (Lab, Registry) {
    let tests = format!("{prelude}\n{TESTS}");
    let files = [("pyproject.toml", manifest), ("src/calc/__init__.py", BROKEN), ("test_calc.py", &tests)];
    with_registry(&[&files, more].concat())
}

/// Takes the test runners' virtual environment off PATH, so that the lab has only a bare Python.
fn leave_venv(lab: &mut Lab) {
    lab.set("PATH", &std::env::var("PATH").unwrap());
}

#[test]
fn field_report_41_a_fresh_clone_gets_a_verdict_and_a_later_one_needs_no_registry() {
    let manifest = format!("{PROJECT}[project.optional-dependencies]\ntest = ['first']\ndocs = ['absent']\n");
    let (mut lab, registry) = project(&manifest, "import first", &[]);
    leave_venv(&mut lab);
    judge(&lab, &[FIX_IN_SRC], &FIX).accepted("existing").has("/passed", 2);
    assert_eq!(lab.repo.git(&["status", "--short", "--ignored"]).trim(), "M src/calc/__init__.py");

    registry.take_requests();
    assert_eq!(set_up(&lab, &[]).exits(0).json()["dependencies"][0]["source"], "cached");
    assert_eq!(registry.take_requests(), [""; 0]);

    // What a patch stops declaring is gone, and what it adds is there.
    let swap = ("pyproject.toml", "'first'", "'second>=1'");
    judge(&lab, &[FIX_IN_SRC, swap], &[])
        .rejected(&["load_error"])
        .has("/dependencies", ["removes first", "adds second >=1"]);
}

#[test]
#[ignore = "in the slow suite"]
fn the_users_own_environment_is_used_if_it_is_whole_and_serves_beneath_what_it_lacks() {
    let (lab, registry) =
        project(PROJECT, "import first", &[("requirements.txt", "\u{feff}first==1.0.0  # pinned\r\n")]);
    let install = "python3 -m venv --without-pip .venv && python3 -m pip --python .venv install -q first";
    Ran::of(&mut lab.command_for("sh", &["-c", install])).exits(0);
    registry.take_requests();
    assert_eq!(set_up(&lab, &[]).exits(0).json()["dependencies"][0]["source"], "machine");
    assert_eq!(registry.take_requests(), [""; 0]);

    lab.repo.commit(&[("requirements.txt", "second\n"), (".gitignore", ".venv\n")]);
    let report = set_up(&lab, &[]).exits(0).json();
    assert_eq!(report["dependencies"][0]["source"], "installed");
    assert_eq!(report["dependencies"][0]["detail"], "missing or at another version: second");
    assert_eq!(report["checks"][0]["tests"]["load_errors"], json!({}));
}

#[test]
#[ignore = "in the slow suite"]
fn a_source_package_is_fetched_with_its_build_requirements_and_built_with_no_network() {
    let prelude = "import first, source\nassert (source.BUILT_WITH, source.PROXIES) == ('second', [])";
    let (lab, registry) = project(&format!("{PROJECT}dependencies = ['source']\n"), prelude, &[]);
    let manifest = BUILD_SYSTEM.replace("[]", "['second']");
    registry.add_source(
        "source",
        &[("pyproject.toml", &manifest), ("backend.py", BACKEND), ("NAME", "source first")],
    );
    judge(&lab, &[FIX_IN_SRC], &[UNITTEST, FIX].concat()).accepted("existing");
}

#[test]
#[ignore = "in the slow suite"]
fn dependencies_that_only_the_projects_build_knows_are_fetched_after_it() {
    let manifest = format!("{BUILD_SYSTEM}{PROJECT}dynamic = ['dependencies']\n");
    let prelude = "import first, importlib.metadata\nassert importlib.metadata.version('calc') == '1.0.0'";
    let (lab, _registry) = project(&manifest, prelude, &[("backend.py", BACKEND), ("NAME", "calc first")]);
    lab.repo.commit(&[
        ("backend.py", &BACKEND.replace("'NAME'", "'requirements/base.in'")),
        ("requirements/base.in", "calc first"),
    ]);
    judge(&lab, &[FIX_IN_SRC], &[UNITTEST, FIX].concat()).accepted("existing");
    let absent = ("requirements/base.in", "first", "first absent");
    judge(&lab, &[FIX_IN_SRC, absent], &UNITTEST)
        .needs_review(&["flagged"])
        .says("could not be installed afresh");
}

#[test]
fn a_host_that_only_the_repository_names_needs_the_operators_grant() {
    let other = Registry::start(&["private"]);
    let requirements = format!("--extra-index-url {}/simple\nprivate\n", other.url());
    let settings = format!("[sandbox]\nenv = {{ PIP_INDEX_URL = '{}/simple' }}\n", other.url());
    let files = [("requirements.txt", requirements.as_str()), ("provost.toml", &settings)];
    let (lab, _registry) = project(PROJECT, "import private", &files);
    set_up(&lab, &UNITTEST).exits(6).says(&format!("{} is not an allowed host", other.address()));
    assert_eq!(other.take_requests(), [""; 0]);
    set_up(&lab, &[UNITTEST, ["--allow-host", &other.address()]].concat()).exits(0);
}

#[test]
fn a_wheel_that_is_not_the_locked_one_is_refused() {
    let requirements = format!("first==1.0.0 \\\n    --hash=sha256:{}\n", "0".repeat(64));
    let (lab, _registry) = project(PROJECT, "import first", &[("requirements.txt", &requirements)]);
    set_up(&lab, &UNITTEST).exits(6).says("has none of the hashes that the lock file lists");
}

#[test]
fn nothing_is_fetched_if_the_operator_has_turned_installing_off() {
    let (lab, registry) = project(PROJECT, "import first", &[("requirements.txt", "first\n")]);
    fs::write(lab.path("task.toml"), "[sandbox]\ninstall = false\n").unwrap();
    set_up(&lab, &["--task", lab.path("task.toml").to_str().unwrap()]).exits(6).says("the tests need first");
    assert_eq!(registry.take_requests(), [""; 0]);
}

#[test]
#[ignore = "in the slow suite"]
fn every_member_of_a_uv_workspace_runs_with_the_locked_packages() {
    let member =
        |name: &str, needs: &str| format!("{}dependencies = [{needs}]\n", PROJECT.replace("calc", name));
    let root = format!(
        "{PROJECT}[tool.uv.workspace]\nmembers = ['parts/*']\n[tool.uv.sources]\nalpha = {{ workspace = true }}\n"
    );
    let test = |claim| {
        format!("import alpha, unittest\nclass T(unittest.TestCase):\n    def test(self): assert {claim}\n")
    };
    let (mut lab, _registry) = with_registry(&[
        ("pyproject.toml", &root),
        ("parts/a/pyproject.toml", &member("alpha", "'first'")),
        ("parts/a/alpha.py", "import first\nONE = 1\n"),
        ("parts/a/test_it.py", &test("False")),
        ("parts/b/pyproject.toml", &member("beta", "'alpha'")),
        ("parts/b/test_it.py", &test("alpha.ONE == 1")),
    ]);
    leave_venv(&mut lab);
    lab.put_on_path(&tools_dir().join("uv/bin"));
    Ran::of(&mut lab.command_for("sh", &["-c", "uv lock -q"])).exits(0);
    lab.repo.commit(&[]);
    judge(&lab, &[("parts/a/alpha.py", "= 1", "= 2")], &[])
        .rejected(&["regression"])
        .has("/regressions", ["parts/b > test_it.T.test"]);
}

#[test]
fn field_report_42_what_setup_installs_is_kept_wherever_it_puts_it() {
    let prelude = "import first, os, subprocess\nsubprocess.run('own-tool', check=True)\nopen(os.path.expanduser('~/.data'))";
    let files = [("backend.py", BACKEND), ("NAME", "calc first")];
    let (lab, registry) = project(&format!("{BUILD_SYSTEM}{PROJECT}"), prelude, &files);
    let setup = "pip install -e . && touch ~/.data && install -D /bin/true ~/.local/bin/own-tool";
    let host = registry.address();
    let flags = [UNITTEST, FIX, ["--setup", setup], ["--allow-host", &host]].concat();
    judge(&lab, &[FIX_IN_SRC], &flags).accepted("existing").says("which a patch does not change: own-tool");
}

#[test]
#[ignore = "in the slow suite"]
fn a_release_of_the_project_that_a_test_dependency_needs_never_stands_in_for_the_tree() {
    let manifest = format!("{BUILD_SYSTEM}{}dependencies = ['plugin']\n", PROJECT.replace("calc", "first"));
    let backend = BACKEND.replace("abspath('src')", "abspath('unusual/place')");
    let test = "import first, unittest\nclass T(unittest.TestCase):\n    def test(self): assert first.name() == 'first'\n";
    let (lab, registry) = with_registry(&[
        ("pyproject.toml", &format!("{manifest}scripts = {{}}\n")),
        ("backend.py", &backend),
        ("NAME", "first"),
        ("unusual/place/first.py", "def name(): return 'first'\n"),
        ("test_first.py", test),
    ]);
    let plugin = BUILD_SYSTEM.replace("[]", "['second']");
    registry.add_source(
        "plugin",
        &[("pyproject.toml", &plugin), ("backend.py", BACKEND), ("NAME", "plugin first")],
    );
    judge(&lab, &[("unusual/place/first.py", "'first'", "'broken'")], &UNITTEST).rejected(&["regression"]);
}

#[test]
#[ignore = "in the slow suite"]
fn a_module_that_a_patch_removes_is_not_imported_from_an_installed_copy() {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_module(self): import single\n    \
                def test_package(self): import whole\n    def test_bare(self): import bare.part\n    \
                def test_elsewhere(self): import odd; assert odd.ONE == 1\n    \
                def test_stale(self): self.assertRaises(ModuleNotFoundError, __import__, 'dropped')\n";
    let modules = ["single.py", "whole/__init__.py", "bare/__init__.py", "bare/part.py"];
    let others = [("pyproject.toml", PROJECT), ("unusual/place/odd.py", "ONE = 1\n"), ("test_it.py", test)];
    let lab = lab(&[&modules.map(|path| (path, ""))[..], &others, &[(".gitignore", ".venv\n")]].concat());
    Ran::of(&mut lab.command_for("python3", &["-m", "venv", "--without-pip", ".venv"])).exits(0);
    let library = fs::read_dir(lab.repo.root().join(".venv/lib")).unwrap().next().unwrap().unwrap();
    let site = format!(".venv/lib/{}/site-packages", library.file_name().display());
    let installed = [&modules[..], &["odd.py", "dropped.py"]].concat();
    installed.iter().for_each(|path| lab.repo.write(&format!("{site}/{path}"), "ONE = 1\n"));
    lab.repo.write(&format!("{site}/calc-0.9.dist-info/RECORD"), installed.join(",,\n"));
    lab.repo.write(&format!("{site}/calc-0.9.dist-info/METADATA"), "Name: calc\nVersion: 0.9\n");

    let broken = ["test_it.T.test_elsewhere", "test_it.T.test_module", "test_it.T.test_package"];
    // A change to the dependencies gives the tree an environment of its own.
    for manifest in [PROJECT.to_owned(), format!("{PROJECT}dependencies = ['calc']\n")] {
        patch(&lab, &[("unusual/place/odd.py", "1", "2"), ("pyproject.toml", PROJECT, &manifest)]);
        lab.repo.git(&["rm", "-q", modules[0], modules[1], modules[2]]);
        let flags = ["verify", "--json", "--reruns", "0", "--setup", "true"];
        let flags = if manifest == PROJECT { &flags[..4] } else { &flags[..] };
        let judged = Judged(lab.provost(&[flags, &UNITTEST].concat()));
        judged.rejected(&["regression"]).has("/regressions", broken).has("/passed", 2);
        lab.repo.git(&["reset", "-q", "--hard"]);
    }
}

#[test]
fn tests_that_skip_for_want_of_a_module_have_not_run() {
    let test = "import pytest\ndef test_sum(): pytest.importorskip('arrays')\n";
    let judged = judge(&calc(&[("test_arrays.py", test)]), &[REPAIR], &[]);
    judged.needs_review(&["untested_change"]).says("1 test could not run for want of the module arrays");
}

#[test]
#[ignore = "in the slow suite"]
fn a_program_that_a_step_before_the_tests_cannot_find_is_named() {
    let test = "import os, pytest\n@pytest.mark.skipif(not os.path.exists('words.mo'), reason='Generate words.mo')\n\
                def test_words(): assert open('words.mo').read()\n";
    let generate = "for _ in $(seq 20); do compile-words; done\nexec sort-words\n";
    let lab =
        calc(&[("test_words.py", test), ("generate.sh", generate), ("Makefile", "all:\n\t-list-words\n")]);
    for (flags, program) in [
        (["--test", "bash generate.sh; python3 -m pytest"], "compile-words"),
        (["--test", "sh generate.sh; python3 -m pytest"], "sort-words"),
        (["--build", "make"], "list-words"),
        // The baseline is taken again, since the program may have been installed meanwhile.
        (["--build", "make"], "list-words"),
    ] {
        let ran =
            lab.provost(&["setup", flags[0], flags[1]]).exits(0).says("Skipped    1 test: Generate words.mo");
        assert!(!ran.stderr.contains("cached"), "{ran}");
        ran.says(&format!("Missing    the check could not find the program {program}"));
    }
    judge(&lab, &[REPAIR], &["--build", "make", "--reruns", "1"])
        .accepted("existing")
        .says("the program list-words")
        .0
        .says("1 failed (partial, ");
}
