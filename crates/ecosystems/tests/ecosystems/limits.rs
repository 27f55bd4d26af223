//! Reports that are malformed, huge or deep.

use provost_ecosystems::{Captured, MAX_REPORT_BYTES, MemoryTree, prepare};

use crate::recording::{assert_ending, from_output, from_report};

#[test]
fn a_malformed_report_is_unreadable_and_yields_no_cases() {
    for report in [
        r#"<testsuite><testcase name="a"/>"#,
        r#"<testsuite><testcase name="a"></testsuite>"#,
        r#"<html><testcase name="a"/></html>"#,
        r#"<testsuite/><testsuite><testcase name="a"/></testsuite>"#,
        r#"{"testResults":[{"name":"a""#,
        "{\"provost\":\"pytest\",\"dir\":\"/\"}\n{\"event\":\"case\",\"name\":[\"a\"],\"status\":\"passed\"}\nnoise\n",
        "",
    ] {
        let run = from_report(report);
        assert_ending(&run, "Unreadable", "");
        assert!(run.cases.is_empty(), "{report}");
    }
}

#[test]
fn deep_nesting_is_refused_in_every_format() {
    let deep = 100_000;
    let json = format!(r#"{{"testResults":[],"x":{}{}}}"#, "[".repeat(deep), "]".repeat(deep));
    for report in ["<testsuite>".repeat(deep), json, format!("1..1\n{}ok 1\n", " ".repeat(deep))] {
        assert_ending(&from_report(&report), "Unreadable", "more than 200 deep");
    }
}

#[test]
fn entities_are_not_expanded() {
    let run =
        from_report(r#"<!DOCTYPE t [<!ENTITY a "aaaa">]><testsuite><testcase name="&a;"/></testsuite>"#);
    assert_eq!(Vec::from_iter(run.cases.keys()), ["&a;"]);
}

#[test]
fn a_report_or_output_over_the_limit_is_refused() {
    let tree = MemoryTree::default();
    let read = |captured| prepare("t", None, &tree, "/p", "/s", &Default::default()).read(&captured, &tree);
    let huge =
        Captured { exit: Some(0), reports: vec![vec![0; MAX_REPORT_BYTES + 1]], ..Captured::default() };
    assert_ending(&read(huge), "Unreadable", "128 MiB");
    let cut = Captured {
        exit: Some(0),
        output: b"1..1\nok 1\n".to_vec(),
        output_truncated: true,
        reports: Vec::new(),
    };
    assert_ending(&read(cut), "Unreadable", "128 MiB");
}

#[test]
fn a_long_name_that_many_cases_share_is_refused() {
    let report =
        format!(r#"<testsuite name="{}">{}</testsuite>"#, "n".repeat(1 << 20), "<testcase/>".repeat(100_000));
    assert_ending(&from_report(&report), "Unreadable", "256 MiB");
}

#[test]
fn a_long_failure_is_cut_to_about_two_kilobytes() {
    let run = from_output(1, &format!("1..1\nnot ok 1 a\n{}", "# detail\n".repeat(10_000)));
    assert!((1500..=2048).contains(&run.cases["a"].detail.len()));
}
