//! Moves Python's doctests from one version of a file to another.

use std::{collections::HashMap, ops::Range};

use super::Python;
use crate::{
    ecosystem::Syntax,
    edit::{Edit, apply},
    mask::{Masked, mask},
};

/// Python itself refuses deeper indentation.
const MAX_DEPTH: usize = 100;

/// Where a module, class or function has its docstring, or would have one.
enum Slot {
    Docstring(Range<usize>),
    /// The start of a first statement that has a line of its own.
    Before(usize),
}

pub(super) fn graft(code: &str, tests: &str) -> Option<String> {
    if !code.contains(">>>") && !tests.contains(">>>") || tests.is_empty() {
        return None;
    }
    // One numbering of the definitions serves both versions.
    let mut names = HashMap::new();
    let theirs: HashMap<_, _> = slots(tests, &mut names).into_iter().collect();
    let mut edits = Vec::new();
    for (definition, slot) in slots(code, &mut names) {
        let their_doc = match theirs.get(&definition) {
            Some(Slot::Docstring(range)) => &tests[range.clone()],
            Some(Slot::Before(_)) => "\"\"\"No examples.\"\"\"",
            None => continue,
        };
        match slot {
            Slot::Docstring(range) if !code[range.clone()].ends_with(['"', '\'']) => return None,
            Slot::Docstring(range) if examples(&code[range.clone()]) != examples(their_doc) => {
                edits.push(Edit { range, text: their_doc.to_owned() });
            }
            Slot::Before(at) if !examples(their_doc).is_empty() => {
                let indent = &code[code[..at].rfind('\n').map_or(0, |newline| newline + 1)..at];
                edits.push(Edit { range: at..at, text: format!("{their_doc}\n{indent}") });
            }
            _ => {}
        }
    }
    apply(code, edits)
}

/// The slot of the module, as number 0, and of each definition. A definition is known by its parent,
/// its name, and how many of that name precede it.
fn slots<'a>(source: &'a str, names: &mut HashMap<(usize, &'a str, usize), usize>) -> Vec<(usize, Slot)> {
    let masked = mask(source, |source, at, previous| Python.span(source, at, previous));
    let mut slots: Vec<_> = slot(&masked, 0).map(|slot| (0, slot)).into_iter().collect();
    let mut parents: Vec<(usize, usize)> = Vec::new();
    let mut seen = HashMap::new();
    let mut done = 0;
    for header in
        pattern!(r"(?m)^([ \t]*)(?:async[ \t]+)?(?:def|class)[ \t]+(\w+)").captures_iter(&masked.code)
    {
        let (indent, name) = (header[1].len(), header.get(2).map_or(0..0, |name| name.range()));
        if name.start < done {
            continue;
        }
        let Some(body) = after_colon(&masked.code, name.end) else { break };
        done = body;
        parents.truncate(parents.partition_point(|(outer, _)| *outer < indent).min(MAX_DEPTH));
        let (parent, name) = (parents.last().map_or(0, |(_, parent)| *parent), &source[name]);
        let earlier = seen.entry((parent, name)).and_modify(|count| *count += 1).or_insert(0);
        let next = names.len() + 1;
        let definition = *names.entry((parent, name, *earlier)).or_insert(next);
        parents.push((indent, definition));
        slots.extend(slot(&masked, body).map(|slot| (definition, slot)));
    }
    slots
}

fn after_colon(code: &str, from: usize) -> Option<usize> {
    let mut depth = 0_usize;
    let colon = code.as_bytes()[from..].iter().position(|byte| {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        *byte == b':' && depth == 0
    });
    Some(from + colon? + 1)
}

fn slot(masked: &Masked, body: usize) -> Option<Slot> {
    let rest = masked.code[body..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let start = masked.code.len() - rest.len();
    let quote = start + usize::from(rest.starts_with(['r', 'R', 'u', 'U']));
    match masked.strings.binary_search_by_key(&quote, |string| string.start) {
        Ok(at) => Some(Slot::Docstring(start..masked.strings[at].end)),
        Err(_) => (body == 0 || masked.code[body..start].contains('\n')).then_some(Slot::Before(start)),
    }
}

/// Each example's lines, from its prompt to the blank line that ends its expected output.
fn examples(docstring: &str) -> Vec<&str> {
    let mut inside = false;
    let text = docstring.trim_start_matches(['r', 'R', 'u', 'U']).trim_matches(['"', '\'']);
    let in_example = |line: &&str| {
        inside = line.starts_with(">>>") || inside && !line.is_empty();
        inside
    };
    text.lines().map(str::trim).filter(in_example).collect()
}
