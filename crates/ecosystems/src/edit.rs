//! Replaces ranges of a source file.

use std::ops::Range;

pub(crate) struct Edit {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

/// Applies edits that do not overlap. Insertions at one place keep their order. `None` if there are none.
pub(crate) fn apply(source: &str, mut edits: Vec<Edit>) -> Option<String> {
    if edits.is_empty() {
        return None;
    }
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut result, mut at) = (String::with_capacity(source.len()), 0);
    for Edit { range, text } in edits {
        result.push_str(source.get(at..range.start)?);
        result.push_str(&text);
        at = range.end;
    }
    Some(result + source.get(at..)?)
}
