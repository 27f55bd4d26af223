//! Turns JUnit cases into results, with the ids and quirks of the runners that can be told apart.

use provost_core::CaseStatus;

use crate::{
    report::{
        findings::{Findings, Read, qualified, titled_id},
        junit_xml::{self, TestCase, family},
        tap::node_file,
    },
    rust::{cargo, nextest},
    tree,
};

/// Package names in a class name, beyond which no file is looked for.
const MAX_MODULE_DEPTH: usize = 32;

pub(super) fn read(xml: &str, output: &str, found: &mut Findings) -> Read {
    let document = junit_xml::parse(xml, found)?;
    let first_suite = document.cases.first().and_then(|case| case.suites.first());
    let runner = match document.name.as_str() {
        "pytest tests" => "pytest",
        _ if first_suite.is_some_and(|suite| suite == "pytest") => "pytest",
        "nextest-run" => nextest::RUNNER,
        "vitest tests" => "vitest",
        _ if xml.contains("<!-- duration_ms ") => "node:test",
        _ => "junit",
    };
    found.runner(runner);
    if runner == "pytest" {
        pytest_ending(output, found);
    } else if runner == nextest::RUNNER
        && pattern!(r"(?m)^warning: \d+/\d+ tests? (was|were) not run").is_match(output)
    {
        found.cut_short("nextest stopped at a failure");
    }
    let main_binary = if runner == nextest::RUNNER { cargo::main_binary(found) } else { String::new() };
    for (suite, error) in &document.suite_errors {
        found.load_error(suite, error)?;
    }
    for case in &document.cases {
        let TestCase { suites, class, name, status, message, text, .. } = case;
        let failed = *status == CaseStatus::Failed;
        let detail = case.detail();
        let id = match runner {
            "pytest" if class == "pytest" && name == "internal" => {
                found.cut_short(format!(
                    "pytest met an internal error: {}",
                    text.lines().last().unwrap_or_default()
                ));
                continue;
            }
            "pytest" if message == "collection failure" => {
                let module = pytest_id(case, found);
                found.load_error(&module, text)?;
                continue;
            }
            // pytest leaves an empty element for the test that was running when it was told to exit.
            "pytest" if name.is_empty() => {
                found.cut_short("pytest was stopped during a test");
                continue;
            }
            "pytest" => pytest_id(case, found),
            "vitest" if failed && class == name => {
                found.load_error(name, &detail)?;
                continue;
            }
            "node:test" if suites.is_empty() && node_file(name, !failed, &detail, found)? => continue,
            "node:test" => qualified(&titled_id(&found.relative(&case.file), suites), name),
            nextest::RUNNER => nextest::id(&main_binary, class, name),
            _ if class.is_empty() || class == name => {
                qualified(suites.last().map_or("", String::as_str), name)
            }
            _ => qualified(class, name),
        };
        found.case(&id, *status, &detail, family(&id, name))?;
    }
    Ok(())
}

/// pytest writes a well-formed report even when it stops early, and says so only in its output.
fn pytest_ending(output: &str, found: &mut Findings) {
    let stopped =
        pattern!(r"(?m)^!+ (stopping after \d+ failures|KeyboardInterrupt|_pytest\.outcomes\.Exit.*?) !+$");
    if let Some(reason) = stopped.captures(output) {
        found.cut_short(format!("pytest did not finish: {}", &reason[1]));
    }
    if output.matches("/$PYTEST_CURRENT_TEST.xml -").count() > 1 {
        found.cut_short(
            "pytest ran more than once without Provost's reporter, and only its last report is left",
        );
    }
}

/// Recovers `tests/test_a.py::Class::name` from the class name `tests.test_a.Class`.
fn pytest_id(case: &TestCase, found: &Findings) -> String {
    let (dotted, name) =
        if case.class.is_empty() { (&case.name, None) } else { (&case.class, Some(&*case.name)) };
    let parts: Vec<&str> = dotted.split('.').collect();
    let file = |length: usize| format!("{}.py", parts[..length].join("/"));
    let in_tree =
        (1..=parts.len().min(MAX_MODULE_DEPTH)).rev().find(|&length| tree::has(found.tree, &file(length)));
    let classes = parts.iter().rev().take_while(|part| part.starts_with(char::is_uppercase)).count();
    let length = in_tree.unwrap_or((parts.len() - classes).max(1));
    std::iter::once(&*file(length))
        .chain(parts[length..].iter().copied())
        .chain(name)
        .collect::<Vec<_>>()
        .join("::")
}
