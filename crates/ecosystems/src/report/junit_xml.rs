//! Parses JUnit XML into its `testcase` elements, at whatever depth they sit. Counts in attributes are ignored.

use std::borrow::Cow;

use provost_core::CaseStatus;
use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};

use crate::report::{
    MAX_DEPTH,
    findings::{Findings, Read, Refusal},
};

pub(crate) struct TestCase {
    /// The names of the enclosing `testsuite` elements.
    pub suites: Vec<String>,
    pub class: String,
    pub name: String,
    pub file: String,
    pub status: CaseStatus,
    /// The `message` attribute, and the text, of the element that gave the status.
    pub message: String,
    pub text: String,
}

impl TestCase {
    /// Why the case failed or was skipped.
    pub(crate) fn detail(&self) -> String {
        let Self { status, message, text, .. } = self;
        if *status != CaseStatus::Failed && !message.is_empty() || text.trim().is_empty() {
            message.clone()
        } else if text.contains(message.lines().next().unwrap_or_default()) {
            text.clone()
        } else {
            format!("{message}\n{text}")
        }
    }
}

/// The id without its parameters, as in `test_add[1-2]` and `testAdd(int)[3]`.
pub(crate) fn family<'a>(id: &'a str, name: &str) -> Option<&'a str> {
    let parameters = &name[name.find('[').filter(|&at| at > 0 && name.ends_with(']'))?..];
    id.strip_suffix(parameters)
}

/// What a runner printed, and then each report that its shim attached, with the folder of its tests.
pub(crate) fn attached(session: &str) -> (&str, Vec<(&str, &str)>) {
    let mut parts = session.split("\nprovost: report ");
    (
        parts.next().unwrap_or_default(),
        parts.map(|part| part.split_once('\n').unwrap_or((part, ""))).collect(),
    )
}

#[derive(Default)]
pub(crate) struct Document {
    /// The name of the root element's suite, by which some runners are known.
    pub name: String,
    pub cases: Vec<TestCase>,
    /// Errors that belong to a suite and to none of its cases.
    pub suite_errors: Vec<(String, String)>,
}

enum Open {
    Suite,
    Case,
    Outcome,
    SuiteError,
    Other,
}

fn malformed(error: impl std::fmt::Display) -> Refusal {
    Refusal::malformed("XML report", error)
}

pub(crate) fn parse(xml: &str, found: &mut Findings) -> Read<Document> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut document = Document::default();
    let (mut open, mut suites) = (Vec::new(), Vec::new());
    // Indexes into `document.cases`. Some runners nest one case in another.
    let mut inside: Vec<usize> = Vec::new();
    let mut rooted = false;
    loop {
        let text = match reader.read_event().map_err(malformed)? {
            Event::Start(element) => {
                let tag = element.local_name();
                let [name, class, file, message, kind, state] =
                    attributes(&element, ["name", "classname", "file", "message", "type", "status"])?;
                if open.is_empty() {
                    if rooted || !matches!(tag.as_ref(), b"testsuites" | b"testsuite") {
                        return Err(malformed("it does not have one root of testsuites or testsuite"));
                    }
                    rooted = true;
                    document.name.clone_from(&name);
                }
                if open.len() >= MAX_DEPTH {
                    return Err(Refusal::too_deep());
                }
                let case = inside.last().map(|&at| &mut document.cases[at]);
                open.push(match (tag.as_ref(), case) {
                    (b"testsuite", _) => {
                        suites.push(name);
                        Open::Suite
                    }
                    (b"testcase", _) => {
                        let copied = suites.iter().map(|suite| suite.len() + size_of::<String>());
                        found.spend(size_of::<TestCase>() + copied.sum::<usize>())?;
                        let status = match state.to_ascii_lowercase().as_str() {
                            "notrun" | "disabled" | "skipped" | "ignored" | "pending" => CaseStatus::Skipped,
                            "fail" | "failed" | "failure" | "error" => CaseStatus::Failed,
                            _ => CaseStatus::Passed,
                        };
                        inside.push(document.cases.len());
                        let (suites, text) = (suites.clone(), String::new());
                        document.cases.push(TestCase { suites, class, name, file, status, message, text });
                        Open::Case
                    }
                    (b"failure" | b"error", Some(case)) => {
                        (case.status, case.message) = (CaseStatus::Failed, message);
                        Open::Outcome
                    }
                    (b"skipped", Some(case)) if case.status != CaseStatus::Failed => {
                        let expected = kind == "pytest.xfail";
                        case.status = if expected { CaseStatus::KnownFailure } else { CaseStatus::Skipped };
                        case.message = message;
                        Open::Outcome
                    }
                    (b"failure" | b"error", None) => {
                        let suite = suites.last().cloned().unwrap_or_default();
                        found.spend(suite.len())?;
                        document.suite_errors.push((suite, message + "\n"));
                        Open::SuiteError
                    }
                    _ => Open::Other,
                });
                continue;
            }
            Event::End(_) => {
                match open.pop() {
                    Some(Open::Suite) => _ = suites.pop(),
                    Some(Open::Case) => _ = inside.pop(),
                    _ => {}
                }
                continue;
            }
            Event::Text(text) => text.decode().map_err(malformed)?,
            Event::CData(text) => text.decode().map_err(malformed)?,
            Event::GeneralRef(name) => {
                Cow::Owned(unescaped(&format!("&{};", name.decode().map_err(malformed)?)))
            }
            Event::Eof if rooted && open.is_empty() => return Ok(document),
            Event::Eof => return Err(malformed("it ends before its root element does")),
            // Entities that a document type declares are never expanded.
            _ => continue,
        };
        match (open.last(), inside.last(), document.suite_errors.last_mut()) {
            (Some(Open::Outcome), Some(&at), _) => document.cases[at].text.push_str(&text),
            (Some(Open::SuiteError), _, Some((_, error))) => error.push_str(&text),
            _ => {}
        }
    }
}

fn attributes<const N: usize>(element: &BytesStart, names: [&str; N]) -> Read<[String; N]> {
    let mut values = [const { String::new() }; N];
    // The check for repeated names takes quadratic time.
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.map_err(malformed)?;
        if let Some(at) = names.iter().position(|name| name.as_bytes() == attribute.key.as_ref()) {
            values[at] = unescaped(&String::from_utf8_lossy(&attribute.value));
        }
    }
    Ok(values)
}

/// Runners write references to characters that XML forbids, so one that cannot be resolved stays as it is.
fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Cow::into_owned)
}
