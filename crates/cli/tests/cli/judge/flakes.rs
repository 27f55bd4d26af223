//! Flaky tests. Sandboxes share nothing, so the chance is real, and the reruns are many enough to meet it.

use super::*;
use crate::fixtures::{BROKEN, TESTS, calc, lab};

/// Sixty tests that toss a coin. Some go each way between any two runs, but for a chance of 1 in 10^7.
const COINS: &str = "\
import random
import unittest


class Coins(unittest.TestCase):
    pass


for number in range(60):
    setattr(Coins, f'test_{number}', lambda self: self.assertLess(random.random(), 0.5))
";

/// A coin is taken for a regression if it falls one way in 23 tries on one side. For the sixty together, the chance of that
/// is about 1 in 10^5.
const RERUNS: [&str; 2] = ["--reruns", "11"];

#[test]
fn flaky_tests_do_not_sink_a_fix_and_are_named() {
    judge(&calc(&[("test_coins.py", COINS)]), &[REPAIR], &[UNITTEST, FIX, RERUNS].concat())
        .accepted("existing")
        .has("/fail_to_pass", ["test_calc.CalcTest.test_add"])
        .says("flaky, and counted neither way: test_coins.Coins.test_");
}

#[test]
fn field_report_52_chance_does_not_prove_a_fix() {
    let lab = calc(&[("test_coins.py", COINS)]);
    let comment = ("calc.py", "a * 2", "a * 2  # twice");
    let judged = judge(&lab, &[comment], &[UNITTEST, FIX, RERUNS].concat());
    let ran = judged.has("/evidence", "none").has("/outcome", "rejected").0;
    assert!(ran.reasons().contains(&"no_fix".into()), "{ran}");
}

#[test]
fn field_report_53_a_steady_test_that_the_patch_makes_flaky_is_a_regression() {
    let every_second = "import os\n    if os.path.exists('ran'):\n        os.remove('ran')\n        return a * 2\n    open('ran', 'w').close()";
    judge(
        &calc(&[]),
        &[REPAIR, ("calc.py", "return a * 2", every_second)],
        &[UNITTEST, ["--reruns", "2"]].concat(),
    )
    .rejected(&["regression"])
    .says("AssertionError: None != 8");
}

#[test]
fn field_report_53_an_accident_in_the_cached_baseline_excuses_nothing() {
    let lab = lab(&[]);
    fs::create_dir(lab.path("weather")).unwrap();
    let (weather, storm) = (lab.path("weather").display().to_string(), lab.path("weather/storm"));
    let test = format!("{TESTS}        import os\n        self.assertFalse(os.path.getsize({storm:?}))\n");
    lab.repo.commit(&[("calc.py", &BROKEN.replace("a - b", "a + b")), ("test_calc.py", &test)]);
    let flags = [UNITTEST, ["--read", &weather]].concat();
    fs::write(&storm, "once").unwrap();
    judge(&lab, &[], &flags).has("/still_failing", ["test_calc.CalcTest.test_double"]);
    fs::write(&storm, "").unwrap();
    judge(&lab, &[("calc.py", "a * 2", "a * 3")], &flags)
        .rejected(&["regression"])
        .has("/checks/0/grid/base/runs", 2);
}
