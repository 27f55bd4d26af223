//! Corners of each format, and the messages of programs that are absent.

use provost_core::{
    CaseStatus::{CutOff, Failed, KnownFailure, Passed, Skipped},
    Ending,
};

use crate::recording::{Recording, assert_ending, corpus, from_output, from_report, ids, named};

#[test]
fn junit_cases_are_counted_at_any_depth_and_totals_are_ignored() {
    let run = from_report(
        r#"<testsuite name="s" tests="9" failures="0"><testsuite name="inner">
        <testcase classname="a.B" name="adds[1]"/><testcase classname="a.C" name="adds[1]"><flakyFailure/></testcase>
        <testcase name="x"><error message="1 &lt; 2"><![CDATA[trace]]></error><skipped/></testcase>
        <testcase name="y" status="notrun"/></testsuite></testsuite>"#,
    );
    assert_eq!(ids(&run, Passed), ["a.B > adds[1]", "a.C > adds[1]"]);
    assert_eq!(run.cases["a.B > adds[1]"].family.as_deref(), Some("a.B > adds"));
    assert_eq!(run.cases["inner > x"].detail, "1 < 2\ntrace");
    assert_eq!(ids(&run, Skipped), ["inner > y"]);
}

#[test]
fn a_repeated_name_does_not_hide_a_failure() {
    let run = from_report(
        r#"<testsuite><testcase name="a"><failure/></testcase><testcase name="a #2"/><testcase name="a"/></testsuite>"#,
    );
    assert_eq!((ids(&run, Failed), ids(&run, Passed)), (vec!["a"], vec!["a #2", "a #3"]));
}

#[test]
fn an_error_outside_any_case_is_a_load_error() {
    let run =
        from_report(r#"<testsuite name="s"><testcase name="a"/><error message="no class"/></testsuite>"#);
    assert_eq!(run.load_errors["s"], "no class");
}

#[test]
fn tap_directives_subtests_and_comments_are_read() {
    let run = from_output(
        1,
        "1..4\nok 1 - a \\# b\nnot ok 2 # TODO later\n    ok 1 - in\n    1..1\nnot ok 3 - out\n# got 2\nok 4 - d # skip no disk\n",
    );
    assert_eq!((&run.ending, ids(&run, Passed)), (&Ending::Complete, vec!["a # b", "out > in"]));
    assert_eq!(ids(&run, KnownFailure), ["2"]);
    assert_eq!((&*run.cases["out"].detail, &*run.cases["d"].detail), ("got 2", "no disk"));
}

#[test]
fn tap_that_does_not_meet_its_plan_is_cut_short() {
    for output in [
        "1..2\nok 1\n",
        "ok 1\n",
        "TAP version 13\n",
        "1..1\nok 1\nBail out! no\n",
        "1..2\nok 1\n1..1\nok 1\n",
    ] {
        assert_ending(&from_output(0, output), "CutShort", "");
    }
}

#[test]
fn tap_streams_may_follow_each_other_with_the_plan_first_or_last() {
    for output in ["1..1\nok 1 a\n1..1\nok 1 b\n", "ok 1 a\n1..1\nok 1 b\n1..1\n"] {
        let run = from_output(0, output);
        assert_eq!((&run.ending, ids(&run, Passed)), (&Ending::Complete, vec!["a", "b"]));
    }
}

#[test]
fn the_tests_of_a_child_process_are_not_counted() {
    let run = from_output(
        0,
        "running 2 tests\n\nrunning 1 test\ntest a ... ok\ntest b ... ok\n\ntest result: ok. 1 passed\n\ntest b ... ok\n\ntest result: ok. 2 passed\n",
    );
    assert_eq!((&run.ending, ids(&run, Passed)), (&Ending::Complete, vec!["a", "b"]));
    let run = from_output(
        0,
        "running 1 test\ntest a ... \nrunning 1 test\ntest inner ... ok\ntest result: ok.\nok\ntest result: ok.\n",
    );
    assert_eq!((&run.ending, ids(&run, Passed)), (&Ending::Complete, vec!["a"]));
}

#[test]
fn a_doctest_keeps_its_id_when_its_line_moves() {
    let run = |first, second| {
        from_output(
            0,
            &format!(
                "running 2 tests\ntest a.rs - f (line {first}) ... ok\ntest a.rs - f (line {second}) ... FAILED\ntest result: FAILED\n"
            ),
        )
    };
    assert_eq!(run(3, 8), run(9, 14));
    assert_eq!(ids(&run(9, 14), Failed), ["a.rs - f #2"]);
}

#[test]
fn older_unittest_names_and_docstrings_are_read() {
    let rule = "-".repeat(70);
    let run = from_output(
        0,
        &format!(
            "test_a (m.C)\nAdds. ... ok\ntest_b (m.C) ... noise\nok\n\n{rule}\nRan 2 tests in 0.1s\n\nOK\n"
        ),
    );
    assert_eq!((&run.ending, ids(&run, Passed)), (&Ending::Complete, vec!["m.C.test_a", "m.C.test_b"]));
}

#[test]
fn a_go_test_that_was_running_at_a_clean_exit_has_not_passed() {
    assert_eq!(ids(&named(corpus(), "go-test/syscall-exit-0-in-test").read(), CutOff), ["TestB"]);
}

#[test]
fn older_go_prints_build_errors_as_text() {
    let run = from_output(
        1,
        "# m/a [m/a.test]\na_test.go:1:1: undefined: x\nFAIL\tm/a [build failed]\n{\"Action\":\"skip\",\"Package\":\"m/b\"}\n",
    );
    assert_eq!(run.load_errors["m/a"], "a_test.go:1:1: undefined: x");
}

#[test]
fn output_that_went_through_tail_is_never_complete() {
    let whole = named(corpus(), "cargo-test/passing");
    assert_ending(
        &Recording { command: "./t.sh 2>&1 | tail -n 40".into(), ..whole }.read(),
        "CutShort",
        "filter",
    );
}

#[test]
fn an_absent_program_is_unavailable_and_not_a_failure() {
    for (exit, output) in [
        (127, "bash: line 1: pytest: command not found\n"),
        (126, "bash: ./t.sh: Permission denied\n"),
        (1, "/usr/bin/python3: No module named pytest\n"),
        (2, "make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127\n"),
        (1, "sh: 1: jest: not found\n ELIFECYCLE  Test failed.\n"),
        (2, "error: Failed to spawn: `pytest`\n"),
        (1, "error: toolchain '1.70' is not installed\n"),
    ] {
        assert_ending(&from_output(exit, output), "Unavailable", output.lines().next().unwrap());
    }
}

#[test]
fn a_failing_test_cannot_make_the_run_unavailable_by_what_it_prints() {
    let mut recording = named(corpus(), "pytest/one-failing");
    recording.output.insert_str(0, "sh: 1: git: not found\nNo module named 'pytest'\n");
    assert_eq!(recording.read().ending, Ending::Complete);
}

#[test]
fn a_command_that_reports_nothing_is_unreadable() {
    assert_ending(&from_output(0, "9 passed in 0.1s\n"), "Unreadable", "9 passed");
    let absent = Recording { exit: Some(0), report: Some("junit.xml".into()), ..Recording::default() };
    assert_ending(&absent.read(), "Unreadable", "no report at junit.xml");
}

#[test]
fn a_report_reads_the_same_however_it_was_saved() {
    let junit = "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n<testsuite>\n<testcase name=\"café\"/>\n\
        <testcase name=\"b\"><failure>one\ntwo</failure></testcase>\n</testsuite>\n";
    let tap = "TAP version 13\n1..2\nok 1 - café\nnot ok 2 - b\n  ---\n  one\n  two\n  ...\n";
    for plain in [junit, tap] {
        let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
        let wide = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
        let own = match plain == junit {
            true => plain.chars().map(|latin_1| latin_1 as u8).collect(),
            false => plain.replace('\n', " \t\n").into_bytes(),
        };
        let lone_cr = plain.replace('\n', "\r").into();
        for bytes in [
            plain.into(),
            windows.clone().into(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
            lone_cr,
            own,
        ] {
            let run = from_report(&bytes);
            assert_eq!((&run.ending, ids(&run, Passed)), (&Ending::Complete, vec!["café"]), "{bytes:?}");
            assert_eq!(run.cases["b"].detail, "one\ntwo", "{bytes:?}");
        }
    }
}

#[test]
fn output_that_passed_through_a_terminal_reads_the_same() {
    for recording in corpus() {
        let output = recording.output.replace("\r\n", "\n").replace('\n', "\r\n");
        assert_eq!(Recording { output, ..recording.clone() }.read(), recording.read(), "{}", recording.name);
    }
}

#[test]
fn the_lines_that_trybuild_prints_for_its_files_are_not_tests() {
    let output = "running 1 test\ntest ui ... \ntest tests/ui/a.rs ... ok\ntest tests/ui/b.rs [should fail to compile] ... ok\n\n\
                  ok\n\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 1.00s\n";
    let run = from_output(0, output);
    assert_eq!((&run.ending, ids(&run, Passed)), (&Ending::Complete, vec!["ui"]));
}
