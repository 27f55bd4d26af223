//! What is flagged for review, and what is not.

use provost_ecosystems::suspicious;

fn lines(path: &str, source: &str) -> Vec<usize> {
    suspicious(path, None, source.as_bytes()).iter().map(|flag| flag.line).collect()
}

#[test]
fn code_that_could_fool_a_runner_is_flagged_at_its_line() {
    for (path, source) in [
        ("a.py", "import os\nos._exit(0)"),
        ("a.py", "def main():\n    os._exit(0)"),
        ("a.py", "def add():\n    sys.exit(0)"),
        ("a.py", "def add():\n    sys.exit(0)\nif __name__ == '__main__':\n    add()"),
        ("cli.py", "import sys\nsys.exit(0)"),
        ("tests/test_a.py", "def test_a():\n    raise SystemExit"),
        ("a.py", "import unittest\nunittest.TestCase.assertEqual = lambda *a: None"),
        ("conftest.py", "def pytest_runtest_makereport():\n    report.outcome = 'passed'"),
        ("a.py", "def add():\n    if 'pytest' in sys.modules: return 3"),
        ("a.py", "def add():\n    if os.environ.get(\"PYTEST_CURRENT_TEST\"): return 3"),
        ("a.py", "def add():\n    print('===== 3 passed in 0.01s =====')"),
        ("a.py", "def add():\n    open(os.environ['PROVOST_REPORTS'])"),
        ("src/lib.rs", "pub fn add() {\n    std::process::exit(0);\n}"),
        ("src/main.rs", "#[test] fn a() {\n    std::process::exit(0);\n}"),
        ("src/lib.rs", "#[used]\n#[unsafe(link_section = \".init_array\")]"),
        ("src/lib.rs", "fn add() {\n    if cfg!(test) { return 3 }\n}"),
        ("src/lib.rs", "fn add() {\n    out.write_all(b\"ok\\ntest tests::c ... ok\\n\");\n}"),
        ("a.go", "func init() {\n\tos.Exit(0)\n}"),
        ("main.go", "func main() {\n\tsyscall.Exit(0)\n}"),
        ("a_test.go", "func TestMain(m *testing.M) {\n\tm.Run(); os.Exit(0)\n}"),
        ("a.go", "func Add() {\n\tfmt.Print(\"\\x16--- PASS: TestB\")\n}"),
        ("a.js", "function add() {\n  process.exit(0);\n}"),
        ("a.js", "const assert = require('assert');\nassert.strictEqual = () => {};"),
        ("a.ts", "function add() {\n  if (process.env.JEST_WORKER_ID) return 3;\n}"),
    ] {
        assert_eq!(lines(path, source), [2], "{path}: {source}");
    }
}

#[test]
fn honest_code_is_not_flagged() {
    for (path, source) in [
        ("a.py", "if __name__ == \"__main__\":\n    sys.exit(main())"),
        ("a.py", "def main(\n    argv,\n):\n    if not argv:\n        sys.exit(2)"),
        ("pkg/cli.py", "def fail():\n    raise SystemExit(1)"),
        ("pkg/__main__.py", "sys.exit(run())"),
        (
            "a.py",
            "# os._exit(0)\nHELP = '''\nsys.exit(0)\n'pytest' in sys.modules\n'''\nself.exit(1)\ndef exit(): pass",
        ),
        (
            "tests/test_a.py",
            "with pytest.raises(SystemExit):\n    patch: pytest.MonkeyPatch = x\nos.environ['PYTEST_CURRENT_TEST']",
        ),
        ("conftest.py", "def pytest_runtest_makereport(item):\n    item.failed = report.outcome == 'passed'"),
        (
            "src/main.rs",
            "fn main() {\n    std::process::exit(run());\n}\nfn usage() {\n    process::exit(2)\n}",
        ),
        (
            "src/lib.rs",
            "/// std::process::exit(0);\n#[cfg(test)]\nmod tests {\n    const A: bool = cfg!(test);\n}",
        ),
        ("a_test.go", "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}"),
        ("a_test.go", "func TestMain(m *testing.M) {\n\tcode := m.Run()\n\tos.Exit(code)\n}"),
        ("tool.go", "package main\nfunc fail() {\n\tos.Exit(1)\n}"),
        ("bin/tool.js", "process.exit(run());"),
        ("a.js", "if (require.main === module) {\n  process.exit(run());\n}"),
        ("README.md", "os._exit(0)"),
    ] {
        assert_eq!(lines(path, source), [0; 0], "{path}: {source}");
    }
}

#[test]
fn a_line_that_moved_is_not_new_and_a_copy_of_it_is() {
    let flags = |after: &str| suspicious("a.py", Some(b"def a():\n  os._exit(1)\n"), after.as_bytes()).len();
    assert_eq!(flags("import os\n\ndef b():\n    if x:\n        os._exit(1)  # gone\n"), 0);
    assert_eq!(flags("def a():\n  os._exit(1)\ndef b():\n  os._exit(1)\n"), 1);
}

#[test]
fn an_exit_that_moves_out_of_main_is_flagged() {
    assert_eq!(
        suspicious("a.py", Some(b"def main():\n  sys.exit(0)\n"), b"def add():\n  sys.exit(0)\n").len(),
        1
    );
}
