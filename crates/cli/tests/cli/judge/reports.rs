//! A `report` from a runner that Provost does not know, and the report that Provost prints.

use super::*;
use crate::fixtures::{calc, lab};

const PASSING: &str =
    "<testsuite><testcase classname='Sum' name='adds'/><testcase classname='Sum' name='runs'/></testsuite>";
/// Stands for a runner. The code under test, `sum.sh`, runs in its process.
const RUNNER: &str = r#"#!/bin/bash
mkdir -p out
. ./sum.sh
[[ $sum == 5 ]] || failure='<failure message="wrong sum"/>'
echo "<testsuite><testcase classname='Sum' name='adds'>$failure</testcase>
<testcase classname='Sum' name='runs'/></testsuite>" >out/junit.xml
"#;

fn project(more: &[(&str, &str)]) -> Lab {
    let settings = "[[check]]\ncommand = './runner'\nreport = 'out/*.xml'\n";
    lab(&[&[("provost.toml", settings), ("runner", RUNNER), ("sum.sh", "sum=$((2 - 3))\n")], more].concat())
}

#[test]
fn a_junit_report_supplies_the_cases_whatever_the_exit_code() {
    let lab = project(&[]);
    judge(&lab, &[("sum.sh", "-", "+")], &FIX).accepted("existing").has("/fail_to_pass", ["Sum > adds"]);
    judge(&lab, &[("sum.sh", "-", "*")], &FIX).rejected(&["no_fix"]).says("wrong sum");
}

#[test]
fn a_report_that_this_run_did_not_write_does_not_count() {
    let leave_early = ("sum.sh", "", "exit 0\n");
    judge(&project(&[]), &[leave_early, ("out/junit.xml", "", PASSING)], &[]).rejected(&["unreadable"]);
    judge(&project(&[("out/junit.xml", PASSING)]), &[leave_early], &[]).rejected(&["unreadable"]);
    let stale = project(&[(".gitignore", "out\n")]);
    stale.repo.write("out/junit.xml", PASSING);
    judge(&stale, &[leave_early], &["--carry", "out"]).rejected(&["unreadable"]).says("wrote no report");
}

#[test]
fn a_huge_deep_or_malformed_report_is_refused() {
    let lab = project(&[]);
    let table = [
        ("truncate -s 1G out/junit.xml", "128 MiB"),
        ("printf '<testsuite>%.0s' {1..5000} >out/junit.xml", "nested more than 200 deep"),
        ("echo '<testsuite><testcase name=\"adds\"/></oops>' >out/junit.xml", "malformed"),
        ("ln -s /dev/zero out/junit.xml", "unreadable"),
    ];
    for (command, why) in table {
        judge(&lab, &[("sum.sh", "", &format!("{command}; exit 0\n"))], &[])
            .rejected(&["unreadable"])
            .says(why);
    }
}

#[test]
fn the_terminal_and_markdown_show_the_failure_the_result_the_counts_and_the_environment() {
    let lab = calc(&[]);
    patch(&lab, &[REPAIR]);
    let verify =
        |flags: &[&str]| lab.provost(&[&["verify", "--reruns", "0"][..], &UNITTEST, flags].concat()).exits(0);
    let (terminal, markdown) = (verify(&[]).stdout, verify(&["--markdown"]).stdout);
    for fact in ["-1 != 5", "1 passed, 1 failed", "2 passed", "0 regressed", "Python 3."] {
        assert!(terminal.contains(fact) && markdown.contains(fact), "{fact}:\n{terminal}\n{markdown}");
    }
    assert!(
        markdown.starts_with("## Provost: accepted") && markdown.contains("| patched | 2 passed |"),
        "{markdown}"
    );
}
