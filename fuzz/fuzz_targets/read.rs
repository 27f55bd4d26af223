//! Gives the readers any bytes, as output and as a report.
#![no_main]

use libfuzzer_sys::fuzz_target;
use provost_core::{CaseStatus, Ending};
use provost_ecosystems::{Captured, MemoryTree, prepare};

fuzz_target!(|bytes: &[u8]| {
    let files = [
        ("go.mod", "module example.com/demo"),
        ("Cargo.toml", "[package]\nname = 'demo'"),
        ("a.js", "test("),
    ];
    let tree: MemoryTree = files.into_iter().collect();
    let command = String::from_utf8_lossy(&bytes[..bytes.len().min(60)]);
    let invocation = prepare(&command, None, &tree, "/project", "/scratch", &Default::default());
    let as_output = Captured { exit: Some(1), output: bytes.to_vec(), ..Captured::default() };
    let as_report = Captured { exit: Some(0), reports: vec![bytes.to_vec()], ..Captured::default() };
    for captured in [as_output, as_report] {
        let run = invocation.read(&captured, &tree);
        assert!(run.cases.is_empty() || !matches!(run.ending, Ending::Unreadable(_)));
        assert!(run.load_errors.values().all(|error| error.len() <= 2048));
        for case in run.cases.values() {
            assert!(case.detail.len() <= 2048);
            assert!(case.status != CaseStatus::Passed || case.detail.is_empty());
        }
    }
});
