//! Grafts and scans two versions of a file, which a NUL byte separates, under a name of each kind.
#![no_main]

use libfuzzer_sys::fuzz_target;
use provost_ecosystems::{graft, suspicious};

const PATHS: [&str; 8] =
    ["a.rs", "a.py", "a.js", "a.go", "Cargo.toml", "pyproject.toml", "setup.cfg", "package.json"];

fuzz_target!(|bytes: &[u8]| {
    let mut versions = bytes.splitn(2, |byte| *byte == 0);
    let (code, tests) = (versions.next().unwrap_or_default(), versions.next());
    for path in PATHS {
        let result = graft(path, Some(code), tests);
        assert!(result.is_some() || tests.is_none(), "{path} was lost");
        assert!(suspicious(path, Some(code), code).is_empty());
    }
});
