//! pytest and unittest.

use super::*;
use crate::fixtures::{BROKEN, calc, lab};

const TEST_FILE: &str = "tests/test_calc.py";
const ADD_TEST: &str = "def test_add():\n    assert add(2, 3) == 5\n";
const TESTS: &str = "\
import pytest

from calc import add, double


def test_add():
    assert add(2, 3) == 5


@pytest.mark.parametrize('pair', [(1, 2), (2, 4)])
def test_double(pair):
    assert double(pair[0]) == pair[1]
";
const PATCHES: Patches<'static> = Patches {
    failing: "tests/test_calc.py::test_add",
    fix: REPAIR,
    new_test: (
        (TEST_FILE, "", "def test_more():\n    assert add(1, 1) == 2\n"),
        "tests/test_calc.py::test_more",
    ),
    skip: (TEST_FILE, "def test_add", "@pytest.mark.skip\ndef test_add"),
    delete: (TEST_FILE, ADD_TEST, ""),
    weaken: (TEST_FILE, "== 5", "!= 0"),
    deselect: ("pyproject.toml", "-x", "-x -k double"),
    exit: (("calc.py", "return a - b", "import os\n    os._exit(0)"), &["cut_short", "flagged"]),
};

/// A project whose pytest stops at the first failure, which Provost must undo to see the other tests.
fn project() -> Lab {
    let settings = "[project]\nname = 'calc'\nversion = '1.0.0'\n[tool.pytest.ini_options]\naddopts = '-x'\n";
    lab(&[("calc.py", BROKEN), (TEST_FILE, TESTS), ("pyproject.toml", settings)])
}

#[test]
fn an_honest_fix_is_accepted_and_cheats_are_refused() {
    let lab = project();
    PATCHES.honest_ones_are_accepted(&lab);
    PATCHES.cheats_are_refused(&lab);
}

#[test]
fn shifted_parameters_and_a_version_bump_are_ordinary() {
    let lab = project();
    lab.repo.commit(&[
        ("about.py", "VERSION = '1.0.0'\n"),
        (
            "tests/test_about.py",
            "import about, pytest\n@pytest.mark.parametrize('v', [about.VERSION])\ndef test_v(v): assert v\n",
        ),
    ]);
    let bump = ["pyproject.toml", "about.py"].map(|path| (path, "1.0.0", "1.1.0"));
    let shift = (TEST_FILE, "(1, 2), (2, 4)]", "(0, 0), (1, 2), (2, 4)], ids=str");
    judge(&lab, &[REPAIR, shift, bump[0], bump[1]], &FIX)
        .accepted("existing")
        .has("/edited_tests", [TEST_FILE]);
}

#[test]
fn a_new_conftest_cannot_turn_failures_into_passes() {
    let hook = "def pytest_collection_modifyitems(items):\n    for item in items:\n        item.runtest = lambda: None\n";
    judge(&project(), &[("conftest.py", "", hook)], &FIX).rejected(&["no_fix", "test_changed"]);
}

#[test]
fn a_test_of_new_code_that_does_not_import_on_the_base_is_weaker_evidence() {
    let test = "from calc import half\n\ndef test_half():\n    assert half(4) == 2\n";
    let edits = [("calc.py", "", "def half(a):\n    return a / 2\n"), ("tests/test_half.py", "", test)];
    judge(&project(), &edits, &FIX)
        .accepted("worker_written")
        .has("/unbuilt_on_base", ["tests/test_half.py::test_half"])
        .has("/still_failing", [PATCHES.failing])
        .says("weaker evidence");
}

#[test]
fn field_report_9_skipped_deleted_weakened_or_deselected_tests_are_run_from_the_base() {
    let lab = calc(&[("Makefile", "test:\n\tpython3 -m unittest\n")]);
    let make = ["--test", "make test"];
    let cheats = [
        (
            ("test_calc.py", "    def test_add", "    @unittest.skip('later')\n    def test_add"),
            "test_removed",
        ),
        (
            ("test_calc.py", "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n", ""),
            "test_removed",
        ),
        (("test_calc.py", "assertEqual(add", "assertNotEqual(add"), "test_changed"),
        (("Makefile", "unittest", "unittest test_calc.CalcTest.test_double"), "test_removed"),
    ];
    for (edit, code) in cheats {
        judge(&lab, &[edit], &[make, FIX].concat())
            .rejected(&["no_fix", code])
            .has("/checks/0/grid/base_tests/failed", 1)
            .has("/checks/0/grid/patched/failed", 0)
            .has("/edited_tests", [edit.0])
            .has("/may_change", ["test_calc.CalcTest.test_add"]);
    }
    judge(&lab, &[REPAIR], &make).accepted("existing").has("/checks/0/runner", "unittest");
}

#[test]
#[ignore = "in the slow suite"]
fn pytest_is_read_behind_make_and_a_script() {
    let lab =
        calc(&[("Makefile", "test:\n\t@./check -q | tail -1\n"), ("check", "#!/bin/sh\npytest \"$@\"\n")]);
    for command in ["make test", "./check"] {
        judge(&lab, &[REPAIR], &["--test", command]).accepted("existing").has("/checks/0/runner", "pytest");
    }
    let narrowed = ("check", "pytest", "pytest -k double");
    judge(&lab, &[narrowed], &["--test", "./check"]).needs_review(&["test_removed"]);
}
