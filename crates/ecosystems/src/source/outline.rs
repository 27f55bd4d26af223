//! Finds a file's definitions and tests, and the lines that belong to imports and types.

use std::ops::RangeInclusive;

use super::{Line, LineKind, Token, token, token_range};
use crate::{ecosystem::Syntax, grammar::Grammar, mask::mask};

/// Deeper definitions are not listed, which bounds the work on a file that nests without end.
const MAX_DEPTH: usize = 12;

/// A function, a type, a group of tests or a test.
#[derive(Clone, Debug)]
pub struct Item {
    /// The name, or a test's title.
    pub name: String,
    /// The names of the items around it, from the outermost.
    pub scope: Vec<String>,
    /// From its attributes to its end, counted from 1.
    pub lines: RangeInclusive<u32>,
    /// The line that names it.
    pub header: u32,
    pub is_test: bool,
    /// True for a test, a group of tests, and a module that is built only for tests.
    pub is_for_tests: bool,
    /// The code of the examples in a comment, if that is what the test is.
    pub(super) example: Option<Vec<Token>>,
}

impl Item {
    pub fn is_example(&self) -> bool {
        self.example.is_some()
    }

    /// Whether `id` ends in this test's name, perhaps followed by the label of one case.
    pub(super) fn is_named_by(&self, id: &str) -> bool {
        let (name, is_template) =
            self.name.split_once(['%', '$']).map_or((&*self.name, false), |(start, _)| (start, true));
        if self.is_example() {
            id.contains(" - ") && has_part(id, name, false)
        } else if is_template {
            !name.trim().is_empty() && id.contains(&format!(" {name}"))
        } else {
            has_part(id, name, false)
        }
    }
}

/// Whether `name` is a part of `id`: its last, or with `is_inner`, any.
pub(super) fn has_part(id: &str, name: &str, is_inner: bool) -> bool {
    id.match_indices(name).any(|(at, _)| {
        let (before, after) = (&id[..at], &id[at + name.len()..]);
        let follows = |marks: &[&str]| marks.iter().any(|mark| after.starts_with(mark));
        (before.is_empty() || ["::", ".", " > ", " › ", " - "].iter().any(|mark| before.ends_with(mark)))
            && (after.is_empty()
                || follows(&["[", " [", " #", "/", "(", " with data set"])
                || (is_inner && follows(&["::", ".", " > ", " › ", "<"])))
    })
}

/// Returns the items, and the lines of each import.
pub(super) fn read(
    lines: &mut [Line],
    tokens: &[Token],
    syntax: &dyn Syntax,
    grammar: &Grammar,
) -> (Vec<Item>, Vec<RangeInclusive<u32>>) {
    let mut imports = Vec::new();
    let (mut items, mut open): (Vec<Item>, Vec<usize>) = Default::default();
    // The first line of the attributes that are waiting for their definition, the last, and whether one marks a test.
    let mut attributes: Option<(usize, usize, bool)> = None;
    for at in 0..lines.len() {
        let (text, number) = (lines[at].text.trim_start().to_owned(), at as u32 + 1);
        if lines[at].kind != LineKind::Code
            || lines[at].is_continued
            || attributes.is_some_and(|(_, last, _)| at <= last)
        {
            continue;
        }
        open.retain(|item| items[*item].lines.contains(&number));
        let mark = |lines: &mut [Line], kind| {
            let last = end_of(lines, at);
            lines[at..=last]
                .iter_mut()
                .filter(|line| line.kind != LineKind::Blank)
                .for_each(|line| line.kind = kind);
            last
        };
        let (first, _, was_marked) = attributes.take().unwrap_or((at, at, false));
        let is_marked = was_marked || syntax.marks_test(&text);
        let defined = grammar.definition.name(&text);
        if grammar.import.is_match(&text) {
            imports.push(number..=mark(lines, LineKind::Import) as u32 + 1);
            continue;
        } else if grammar.attribute.is_match(&text) && defined.is_none() {
            let last = if grammar.traits.is_compiled {
                mark(lines, LineKind::Declaration)
            } else {
                end_of(lines, at)
            };
            attributes = Some((first, last, is_marked));
            continue;
        } else if grammar.declaration.is_match(&text) {
            mark(lines, LineKind::Declaration);
        }
        let (tested, suite) = (grammar.test.name(&text), grammar.suite.name(&text));
        let is_in_test = open.iter().any(|item| items[*item].is_test);
        let Some(name) = tested.or(suite).or(defined).filter(|_| !is_in_test && open.len() < MAX_DEPTH)
        else {
            continue;
        };
        let range = first as u32 + 1..=end_of(lines, at) as u32 + 1;
        // The title of a table's test comes after the table.
        let title = || {
            let own = &tokens[token_range(tokens, &range)];
            let after_table = own.windows(3).find(|three| {
                three[1].text == "("
                    && three[2].text.starts_with('"')
                    && (three[0].text == ")" || three[0].text.starts_with('"'))
            });
            let first = || own.iter().find(|token| token.text.starts_with('"'));
            after_table.map(|three| &three[2]).or_else(first).map_or("", |token| token.text.trim_matches('"'))
        };
        let is_function = text.contains('(') && !text.contains("cfg(");
        items.push(Item {
            name: if name.is_empty() { title() } else { name }.replace('\\', ""),
            scope: open.iter().map(|item| items[*item].name.clone()).collect(),
            header: number,
            is_test: tested.is_some()
                || (is_marked && is_function && !lines[first].text.contains("cfg(test")),
            is_for_tests: tested.is_some() || suite.is_some() || is_marked,
            lines: range,
            example: None,
        });
        open.push(items.len() - 1);
    }
    (items, imports)
}

/// The index of the last line of the statement that begins at the index `start`.
fn end_of(lines: &[Line], start: usize) -> usize {
    let (indent, mut last) = (lines[start].indent, start);
    for (at, line) in
        lines.iter().enumerate().skip(start + 1).filter(|(_, line)| line.kind != LineKind::Blank)
    {
        let text = line.text.trim_start();
        let closes = line.indent == indent
            && (text.starts_with([')', ']', '}', '{', '>']) || ["end", "where"].contains(&text));
        // A label stands to the left of the statements around it.
        let is_label =
            line.indent == 0 && indent == 0 && lines[start].text.ends_with('{') && text.ends_with(':');
        if !(line.indent > indent || line.is_continued || closes || is_label) {
            break;
        }
        last = at;
    }
    last
}

/// Adds a test for each comment with fenced examples, under the name of the definition that follows it.
pub(super) fn add_examples(items: &mut Vec<Item>, text: &str, syntax: &dyn Syntax, grammar: &Grammar) {
    let marks = grammar.traits.example_marks;
    if marks.is_empty() || !text.contains("```") {
        return;
    }
    let comments =
        text.lines().map(|line| marks.iter().find_map(|mark| line.trim_start().strip_prefix(mark)));
    let comments: Vec<(Option<&str>, u32)> = comments.zip(1..).collect();
    let mut examples = Vec::new();
    for comment in comments.chunk_by(|a, b| a.0.is_some() && b.0.is_some()) {
        let (mut code, mut is_inside) = (String::new(), false);
        for line in comment.iter().filter_map(|(line, _)| *line) {
            let is_fence = line.trim_start().starts_with("```");
            is_inside ^= is_fence;
            if is_inside {
                code.extend([line.trim_start().trim_start_matches('`'), "\n"]);
            }
        }
        let lines = comment[0].1..=comment[comment.len() - 1].1;
        if !code.is_empty() {
            let next = items
                .iter()
                .find(|item| item.lines.start() > lines.end())
                .filter(|item| *item.lines.start() == lines.end() + 1);
            let masked = mask(&code, |source, at, previous| syntax.span(source, at, previous));
            examples.push(Item {
                name: next.map(|item| item.name.clone()).unwrap_or_default(),
                scope: next.map(|item| item.scope.clone()).unwrap_or_default(),
                header: *lines.start(),
                lines,
                is_test: true,
                is_for_tests: true,
                example: Some(token::tokens(&masked.uncommented, &masked.strings)),
            });
        }
    }
    items.append(&mut examples);
}
