//! Shows that reading is linear: for each format, the time for 100,000 tests against that for 10,000.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use provost_core::Ending;
use provost_ecosystems::{Captured, MemoryTree, prepare};

const REPEATS: usize = 5;
const FORMATS: [&str; 8] = ["events", "junit", "jest", "go", "cargo", "nextest", "unittest", "tap"];

fn report(format: &str, count: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (1..=count).map(line).collect::<String>();
    match format {
        "events" => {
            let cases = each(&|n| {
                format!(r#"{{"event":"case","file":"/p/t.py","name":["test_{n}"],"status":"passed"}}"#) + "\n"
            });
            format!("{{\"provost\":\"pytest\",\"dir\":\"/p\"}}\n{cases}{{\"event\":\"end\"}}\n")
        }
        // One name for all, which is the worst case for numbering them.
        "junit" => format!(
            "<testsuite>{}</testsuite>",
            each(&|_| r#"<testcase classname="a.B" name="same"/>"#.into())
        ),
        "jest" => {
            let cases =
                each(&|n| format!(r#",{{"ancestorTitles":["suite"],"title":"test {n}","status":"passed"}}"#));
            format!(
                r#"{{"testResults":[{{"name":"/p/a.js","status":"passed","assertionResults":[{}]}}]}}"#,
                &cases[1..]
            )
        }
        "go" => {
            let event = |action: &str, test: &str, output: &str| {
                format!(
                    "{{\"Action\":\"{action}\",\"Package\":\"m\",\"Test\":\"{test}\",\"Output\":\"{output}\"}}\n"
                )
            };
            let steps = [("run", ""), ("output", "--- PASS: T"), ("pass", "")];
            let cases =
                each(&|n| steps.map(|(action, output)| event(action, &format!("Test{n}"), output)).concat());
            cases + &event("output", "", "PASS") + &event("pass", "", "")
        }
        "cargo" => format!(
            "running {count} tests\n{}test result: ok.\n",
            each(&|n| format!("test tests::t{n} ... ok\n"))
        ),
        "nextest" => {
            let cases = each(&|n| format!("        PASS [   0.001s] ({n}/{count}) demo tests::t{n}\n"));
            format!("    Starting {count} tests across 1 binary\n{cases}     Summary [   1.000s]\n")
        }
        "unittest" => {
            format!("{}Ran {count} tests in 1.0s\n", each(&|n| format!("test_{n} (m.C.test_{n}) ... ok\n")))
        }
        _ => format!("1..{count}\n{}", each(&|n| format!("ok {n} - test {n}\n"))),
    }
}

fn fastest(format: &str, count: usize) -> Duration {
    let tree = MemoryTree::default();
    let invocation = prepare("test", None, &tree, "/p", "/s", &Default::default());
    let captured =
        Captured { exit: Some(0), reports: vec![report(format, count).into()], ..Captured::default() };
    let once = |_| {
        let start = Instant::now();
        let run = invocation.read(&captured, &tree);
        let took = start.elapsed();
        assert_eq!((&run.ending, run.cases.len()), (&Ending::Complete, count), "{format}");
        took
    };
    (0..REPEATS).map(once).min().unwrap_or_default()
}

fn main() -> std::io::Result<()> {
    let mut out = std::io::stdout();
    writeln!(out, "{:<10}{:>12}{:>12}{:>8}", "format", "10,000", "100,000", "ratio")?;
    for format in FORMATS {
        let (small, large) = (fastest(format, 10_000), fastest(format, 100_000));
        writeln!(out, "{format:<10}{small:>12.1?}{large:>12.1?}{:>8.1}", large.div_duration_f64(small))?;
    }
    Ok(())
}
