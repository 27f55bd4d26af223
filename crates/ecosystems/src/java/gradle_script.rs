//! Moves the statements that configure test tasks between two versions of a Gradle script.

use std::ops::Range;

use super::Java;
use crate::{
    ecosystem::Syntax,
    edit::{self, Edit},
    mask::mask,
};

/// `None` if the versions agree on those statements.
pub(super) fn graft(code: &str, tests: &str) -> Option<String> {
    let (ours, theirs) = (statements(code), statements(tests));
    let mut wanted = theirs.into_iter().map(|range| &tests[range]);
    let mut edits: Vec<Edit> = ours
        .into_iter()
        .map(|range| Edit { range, text: wanted.next().unwrap_or_default().into() })
        .collect();
    edits.retain(|edit| code[edit.range.clone()].split_whitespace().ne(edit.text.split_whitespace()));
    // One that was nested in another block would mean something else at the top.
    let lost = wanted.filter(|statement| !statement.starts_with([' ', '\t']));
    edits.extend(
        lost.map(|statement| Edit { range: code.len()..code.len(), text: format!("\n{statement}\n") }),
    );
    edit::apply(code, edits)
}

fn statements(script: &str) -> Vec<Range<usize>> {
    let masked = mask(script, |source, at, previous| Java.span(source, at, previous));
    let opening = pattern!(concat!(
        r"(?m)^[ \t]*((tasks\.)?test\s*[{.]",
        r#"|tasks\.(withType|named|getByName)\s*(<Test>|\(\s*(Test\b|["']test["'])))"#
    ));
    let mut found: Vec<Range<usize>> = Vec::new();
    for start in opening.find_iter(&masked.uncommented).map(|opened| opened.start()) {
        if found.last().is_some_and(|last| start < last.end) {
            continue;
        }
        let mut depth = 0_isize;
        let length = masked.code[start..].bytes().position(|byte| {
            depth += isize::from(b"{(".contains(&byte)) - isize::from(b"})".contains(&byte));
            depth < 0 || (depth == 0 && byte == b'\n')
        });
        found.push(start..length.map_or(script.len(), |length| start + length));
    }
    found
}
