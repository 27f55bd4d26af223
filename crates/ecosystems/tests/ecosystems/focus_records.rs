//! Reads made-up coverage records, as code under test could write them.

use provost_core::{Ending, TestRun};
use provost_ecosystems::{Captured, Focus, MemoryTree, prepare};

/// A passing run that left `records` for `language`. Its one watched file has the given `extension`.
fn read(language: &str, extension: &str, records: &str, exit: Option<i32>) -> TestRun {
    let path = format!("a.{extension}");
    let tree: MemoryTree = [(path.as_str(), "fn a() {\n    b();\n}\n")].into_iter().collect();
    let focus = Focus { repository: "/p".into(), watched: [(path, [1, 2].into())].into(), selection: None };
    let reports = vec![format!("provost: coverage of {language}\n{records}").into_bytes()];
    let captured = Captured { exit, output: b"1..1\nok 1 - a\n".to_vec(), output_truncated: false, reports };
    prepare("test", None, &tree, "/p", "/s", &focus).read(&captured, &tree)
}

#[test]
fn malformed_records_cost_the_coverage_and_not_the_results() {
    let all = [
        ("python", "py", "{\"file\":\"/p/a.py\",\"not_run\":[1]}\n{\"file\":"),
        ("javascript", "js", "{\"file\":\"/p/a.js\",\"run\":[-1]}\n"),
        ("rust", "rs", "built 0\nregion 0 1 1 99999999999 1 1\n"),
        ("go", "go", "file 0\nblock 1.1,\n"),
    ];
    for (language, extension, records) in all {
        let run = read(language, extension, records, Some(0));
        assert_eq!((run.ending, run.cases.len(), run.coverage.len()), (Ending::Complete, 1, 0), "{language}");
    }
}

#[test]
fn only_watched_lines_of_watched_files_are_taken() {
    let records =
        "{\"file\":\"/p/a.py\",\"run\":[1,7],\"not_run\":[1,2]}\n{\"file\":\"/p/b.py\",\"run\":[1]}\n";
    let run = read("python", "py", records, Some(0));
    let hits = &run.coverage["a.py"];
    assert_eq!((run.coverage.len(), &hits.run, &hits.not_run), (1, &[1].into(), &[2].into()));
}

#[test]
fn a_run_that_was_cut_short_cannot_show_that_a_line_does_not_run() {
    let partly = read("python", "py", "{\"file\":\"/p/a.py\",\"run\":[1],\"not_run\":[2]}\n", None);
    let wholly = read("python", "py", "{\"file\":\"/p/a.py\",\"run\":[1,2]}\n", None);
    assert_eq!((partly.coverage.len(), wholly.coverage.len()), (0, 1));
}
