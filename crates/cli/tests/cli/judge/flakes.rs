//! Flaky tests. Sandboxes share nothing, so the chance is real, and the reruns are many enough to meet it.

use super::*;
use crate::fixtures::{calc, lab};

/// Sixty tests that toss a coin. Some go each way between any two runs, but for a chance of 1 in 10^7.
const COINS: &str = "\
import random
import unittest


class Coins(unittest.TestCase):
    pass


for number in range(60):
    setattr(Coins, f'test_{number}', lambda self: self.assertLess(random.random(), 0.5))
";

/// The chance that a coin falls one way in all 15 runs of the base, and the other way in all 15 runs of
/// the patch, is 1 in 10^7 for the sixty together.
const RERUNS: [&str; 2] = ["--reruns", "14"];

#[test]
fn flaky_tests_do_not_sink_a_fix_and_are_named() {
    judge(&calc(&[("test_coins.py", COINS)]), &[REPAIR], &[UNITTEST, FIX, RERUNS].concat())
        .accepted("existing")
        .has("/fail_to_pass", ["test_calc.CalcTest.test_add"])
        .has("/checks/0/grid/patched/runs", 15)
        .says("flaky, and counted neither way: test_coins.Coins.test_");
}

#[test]
fn flaky_tests_do_not_prove_a_fix() {
    let steady = "import unittest\n\nclass Steady(unittest.TestCase):\n    def test_it(self): pass\n";
    let lab = lab(&[("test_coins.py", COINS), ("test_steady.py", steady)]);
    let judged = judge(&lab, &[("notes.txt", "", "Nothing.\n")], &[UNITTEST, FIX, RERUNS].concat());
    let ran = judged.has("/evidence", "none").has("/outcome", "rejected").0;
    assert!(ran.reasons().contains(&"no_fix".into()), "{ran}");
    ran.says("flaky, and counted neither way");
}
