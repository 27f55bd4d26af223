//! Selection and coverage under pytest and unittest.

use provost_core::CaseStatus::{Failed, Passed, Skipped};

use crate::project::{Project, tools};

const SHAPES: &str = r#""""Shapes."""  # inert
from __future__ import annotations  # inert
import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    Size = int  # inert

SIDES = {  # ran
    "square": 4,  # ran
}


class Shape:  # ran
    name: str  # inert

    def area(self):  # inert
        """Left to subclasses."""  # inert


@functools.lru_cache  # ran
def sides(  # ran
    name,  # ran
):
    """Counts sides."""  # inert
    try:  # ran
        found = SIDES[  # ran
            name  # ran
        ]
    except KeyError:  # unrun
        found = 0  # unrun
    if found > 4:  # ran
        return "many"  # unrun
    elif found:  # ran
        return found  # ran
    else:  # unrun
        return None  # unrun


@functools.lru_cache  # unrun
def unused(): return 1  # unrun


def for_a_failing_test():  # unrun
    return 1  # unrun


def documented():  # ran
    """
    >>> documented()
    2
    """
    return 2  # ran


def in_a_child():  # ran
    return 3  # ran


def shared():  # ran
    return 4  # ran
"#;

const TOOL: &str = r#"import os, sys
import shapes

def main():  # ran
    if len(sys.argv) > 1:  # ran
        sys.exit(2)  # unrun
    os._exit(shapes.in_a_child())  # ran

def other(): return 1  # unrun

main()  # ran
"#;

const TESTS: &str = r#"import doctest, inspect, subprocess, sys, unittest
import shapes

class Shapes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        shapes.shared()

    def test_a_failure(self):
        self.assertEqual(shapes.for_a_failing_test(), 2)

    @unittest.expectedFailure
    def test_known(self):
        self.assertEqual(shapes.for_a_failing_test(), 2)

    def test_sides(self):
        self.assertEqual(shapes.sides("square"), 4)
        self.assertEqual(shapes.sides.__doc__, "Counts sides.")
        self.assertEqual(inspect.getsource(shapes.shared).count("\n"), 2)
        self.assertEqual([name for name in vars(shapes) if "provost" in name], [])

    def test_examples(self):
        self.assertEqual(doctest.testmod(shapes), (0, 1))

    def test_tool(self):
        self.assertEqual(subprocess.run([sys.executable, "tool.py"], env={}).returncode, 3)
"#;

fn shapes() -> Project {
    let never = "\"\"\"Unused.\"\"\"  # inert\nLIMIT = 1  # unrun\n";
    Project::new(&[("shapes.py", SHAPES), ("tool.py", TOOL), ("never.py", never), ("test_shapes.py", TESTS)])
}

#[test]
fn only_lines_that_passing_tests_ran_count_and_cached_bytecode_is_left_alone() {
    let project = shapes();
    for command in ["python3 -m pytest", "python3 -m compileall -q shapes.py && python3 -m unittest"] {
        let run = project.assert_covers(command);
        assert_eq!((run.count(Passed), run.count(Failed)), (3, 1));
        assert!(run.coverage.values().all(|hits| hits.omits_failures));
    }
    let cached = std::fs::read_dir(project.root().join("__pycache__")).unwrap();
    for file in cached.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()) {
        assert!(!String::from_utf8_lossy(&file).contains("table of hits"));
    }
}

#[test]
fn a_file_that_may_have_run_unseen_has_no_entry() {
    let test = "import subprocess, sys\ndef test_it():\n    subprocess.run([sys.executable, '-I', 'tool.py'], check=True)\n";
    let project = Project::new(&[
        ("tool.py", "print(1)  # ran\n"),
        ("never.py", "A = 1  # unrun\n"),
        ("test_it.py", test),
    ]);
    let (run, output) = project.run("pytest", None);
    assert_eq!(Vec::from_iter(run.coverage.keys()), ["never.py"], "{output}");
}

fn suite() -> Project {
    let first = r#"import pytest, subprocess, sys
@pytest.mark.parametrize("text", ["$(a) 'b'", "c", __file__])
def test_text(text): pass
def test_other(): pass
def test_nested():
    assert b"2 passed" in subprocess.run([sys.executable, "-m", "pytest", "inner/check.py"], capture_output=True).stdout
"#;
    let second = "import pytest\ndef test_a(): assert 0\n@pytest.mark.skip\ndef test_b(): pass\n";
    Project::new(&[
        ("tests/test_first.py", first),
        ("tests/deep/test_second.py", second),
        ("tests/test_broken.py", "import absent\n"),
        ("inner/check.py", "def test_a(): pass\ndef test_b(): pass\n"),
    ])
}

fn assert_pytest_selects(command: &str) {
    let tests = [
        "tests/test_first.py::test_text[$(a) 'b']",
        "tests/test_first.py::test_text[tests/test_first.py]",
        "tests/test_first.py::test_nested",
    ];
    let mut expected = tests.map(|id| (id, Passed)).to_vec();
    expected.extend([
        ("tests/deep/test_second.py::test_a", Failed),
        ("tests/deep/test_second.py::test_b", Skipped),
    ]);
    suite().assert_selects(
        command,
        (&["tests/deep/test_second.py", "tests/test_absent.py"], &tests),
        &expected,
    );
}

#[test]
fn pytest_collects_and_runs_only_the_selection_and_a_nested_run_is_whole() {
    assert_pytest_selects("sh -c pytest");
    suite().assert_selects("pytest", (&["a.test.js"], &["a.test.js > adds"]), &[]);
}

#[test]
fn unittest_loads_and_runs_only_the_selection() {
    let class = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        with self.subTest(): pass\n    def test_b(self): pass\n";
    let project = Project::new(&[
        ("test_first.py", class),
        ("test_second.py", "from base import A\n"),
        ("base.py", class),
        ("test_broken.py", "import absent\n"),
    ]);
    let expected = [
        "test_first.A.test_a",
        "test_first.A.test_a [subtest 1]",
        "base.A.test_a",
        "base.A.test_a [subtest 1]",
        "base.A.test_b",
    ];
    let selection: (&[&str], &[&str]) = (&["test_second.py"], &["test_first.A.test_a [subtest 1]"]);
    project.assert_selects("python3 -m unittest", selection, &expected.map(|id| (id, Passed)));
    project.assert_selects("python3 -m unittest", (&[], &[]), &[]);
}

#[test]
#[ignore = "needs scripts/setup-runners"]
fn workers_of_xdist_and_pytest_cov_change_nothing() {
    let pytest = format!("{}/python-plugins/bin/python3 -m pytest", tools().display());
    assert_pytest_selects(&format!("{pytest} -n 2"));
    for options in ["-n 2", "--cov=shapes", "-p shapes"] {
        let run = shapes().assert_covers(&format!("{pytest} {options}"));
        assert_eq!((run.count(Passed), run.count(Failed)), (3, 1));
    }
}
