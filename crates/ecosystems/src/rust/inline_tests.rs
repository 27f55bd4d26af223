//! Moves Rust's inline tests, and the examples in its documentation, from one version of a file to another.

use std::{collections::HashMap, ops::Range};

use super::items::{Block, Item, parse};
use crate::{
    edit::{Edit, apply},
    tree::file_name,
};

pub(super) fn graft(code: &str, tests: &str) -> Option<String> {
    let mut graft = Graft { code, tests, edits: Vec::new() };
    graft.block(&parse(code)?, &parse(tests)?);
    apply(code, graft.edits)
}

/// True if the file is the body of a `#[cfg(test)] mod name;`. The declaration is in another file, so the signs are the
/// file's own attribute, or a name like a test's together with tests and nothing to export.
pub(super) fn is_test_file(path: &str, source: &str) -> bool {
    let named = pattern!(r"(^|[/_])tests?([/_]|\.rs$)").is_match(path);
    if !named && !source.contains("#![cfg(") {
        return false;
    }
    parse(source).is_some_and(|file| {
        let exports = file.items.iter().any(|item| item.public && !item.test);
        file.test_only || named && !exports && file.items.iter().any(|item| item.runs)
    })
}

/// Whether a file that only the tests side has may be a module that its tests declare. If it is not,
/// nothing declares it and it does no harm.
pub(super) fn may_serve_tests(path: &str, source: &str) -> bool {
    let found_by_cargo = matches!(file_name(path), "lib.rs" | "main.rs" | "build.rs")
        || pattern!(r"(^|/)(bin|examples|benches)/").is_match(path);
    let named = pattern!(r"(^|[/_])(test(s|ing|utils?|kit)?|mocks?|fakes?|fixtures?)(/mod\.rs|_[^/]*|\.rs)$")
        .is_match(path);
    !found_by_cargo && (named || parse(source).is_some_and(|file| file.items.iter().any(|item| item.runs)))
}

struct Graft<'a> {
    code: &'a str,
    tests: &'a str,
    edits: Vec<Edit>,
}

impl Graft<'_> {
    fn block(&mut self, ours: &Block, theirs: &Block) {
        self.docs(&ours.docs, &theirs.docs, ours.range.start, "//!");
        let product =
            |block| -> HashMap<_, _> { items(block, false).map(|item| (&item.key, item)).collect() };
        let (our_product, their_product) = (product(ours), product(theirs));
        for item in items(ours, false) {
            let twin = their_product.get(&item.key);
            if let Some(twin) = twin {
                self.docs(&item.docs, &twin.docs, item.range.start, "///");
            }
            match (&item.block, twin.and_then(|twin| twin.block.as_ref())) {
                (Some(inner), Some(twin)) => self.block(inner, twin),
                // An `impl` with no twin has most likely been given new bounds, and tests still need its helpers.
                (Some(inner), None) if item.key.0.starts_with("mod ") => self.block(inner, &Block::default()),
                _ => {}
            }
        }

        let our_tests = items(ours, true).map(|item| &self.code[item.range.clone()]);
        if our_tests.eq(items(theirs, true).map(|item| &self.tests[item.range.clone()])) {
            return;
        }
        self.edits
            .extend(items(ours, true).map(|item| Edit { range: item.range.clone(), text: String::new() }));
        // Order matters to macros, so each test item goes after the product item that it followed.
        let last_product = theirs.items.iter().rposition(|item| !item.test);
        let mut place = ours.range.start;
        for (at, item) in theirs.items.iter().enumerate() {
            if !item.test {
                place = our_product.get(&item.key).map_or(place, |twin| twin.range.end);
                continue;
            }
            let place = if last_product.is_none_or(|last| at > last) { ours.range.end } else { place };
            self.edits
                .push(Edit { range: place..place, text: format!("\n{}\n", &self.tests[item.range.clone()]) });
        }
    }

    /// Takes the other side's whole comment if the examples in it differ. Prose alone changes nothing.
    fn docs(&mut self, ours: &[Range<usize>], theirs: &[Range<usize>], start: usize, marker: &str) {
        let text = |source: &str, docs: &[Range<usize>]| {
            docs.iter().map(|range| &source[range.clone()]).collect::<Vec<_>>().join("\n")
        };
        let their_text = text(self.tests, theirs);
        if examples(&text(self.code, ours)) == examples(&their_text) {
            return;
        }
        // An item with no comment at all would break a crate that denies `missing_docs`.
        let text = if their_text.is_empty() { format!("{marker} No examples.") } else { their_text };
        let start = ours.first().map_or(start, |first| first.start);
        self.edits.push(Edit { range: start..start, text: format!("\n{text}\n") });
        self.edits.extend(ours.iter().map(|range| Edit { range: range.clone(), text: String::new() }));
    }
}

fn items(block: &Block, test: bool) -> impl Iterator<Item = &Item> {
    block.items.iter().filter(move |item| item.test == test)
}

/// The lines of a doc comment that rustdoc would compile, with the fences that say how.
fn examples(docs: &str) -> Vec<&str> {
    let runs = pattern!(
        r"^(rust|ignore\S*|no_run|should_panic|compile_fail|test_harness|standalone_crate|edition\d+|E\d+)?$"
    );
    let mut lines = Vec::new();
    let mut fence: Option<(&str, bool)> = None;
    let mut may_indent = true;
    for line in docs.lines() {
        let bare = line.trim_start();
        let line = ["///", "//!", "/**", "/*!", "* "]
            .iter()
            .find_map(|marker| bare.strip_prefix(marker))
            .unwrap_or(bare);
        let text = line.trim();
        let info = text.trim_start_matches(['`', '~']);
        let marks = &text[..text.len() - info.len()];
        let is_example = match fence {
            Some((open, is_rust)) => {
                fence = fence.filter(|_| !(marks.starts_with(open) && info.is_empty()));
                is_rust
            }
            None if marks.len() >= 3 => {
                let words = || info.split([',', ' ']);
                let is_rust = words().any(|word| word == "rust") || words().all(|word| runs.is_match(word));
                fence = Some((marks, is_rust));
                is_rust
            }
            None => may_indent && line.starts_with("     "),
        };
        may_indent = text.is_empty() || is_example;
        if is_example && !text.is_empty() {
            lines.push(text);
        }
    }
    lines
}
