//! Finds what a patch renames in the product, and how far a change to a test only follows the product.

use std::collections::{BTreeMap, HashSet};

use provost_ecosystems::{LineKind, Source, Token, TokenKind, module_name};

use super::{
    assertions::is_assertion,
    edit::{Edit, differences, texts},
};

/// Words that may stand before a name that is being defined.
const MODIFIERS: [&str; 11] =
    ["pub", "const", "static", "async", "let", "var", "readonly", "private", "public", "get", "set"];
/// The signs that a call may gain or lose when its function's signature changes.
const CALL_SIGNS: [&str; 14] = [",", ".", "(", ")", "&", "::", "?", "<", ">", "[", "]", "{", "}", ":"];
const CONTROL_WORDS: [&str; 8] = ["if", "else", "return", "match", "while", "for", "ignore", "Skip"];

/// How a test's text changed, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Same,
    /// It uses the new names of what the patch renames.
    Renamed,
    /// Its calls gain or lose arguments, borrows or conversions, and no expected value changes.
    Reshaped,
    Rewritten,
}

pub(super) struct Renames<'a> {
    old_by_new: BTreeMap<&'a str, &'a str>,
    /// The names of the changed product files and of their folders.
    modules: HashSet<&'a str>,
    /// The names that those files define.
    defined: HashSet<&'a str>,
}

impl<'a> Renames<'a> {
    pub(super) fn in_product(code: &'a [Edit]) -> Self {
        let defined = |sources: &mut dyn Iterator<Item = &'a Source>| -> HashSet<&'a str> {
            sources
                .flat_map(|source| (0..source.tokens().len()).filter_map(|at| defined_at(source, at)))
                .collect()
        };
        let was_defined = defined(&mut code.iter().flat_map(|edit| &edit.before));
        let is_defined = defined(&mut code.iter().flat_map(|edit| &edit.after));
        let mut old_by_new = BTreeMap::new();
        for edit in code {
            let (Some(before), Some(after), Some(old_path)) = (&edit.before, &edit.after, &edit.old_path)
            else {
                continue;
            };
            if module_name(old_path) != module_name(&edit.path) {
                old_by_new.insert(module_name(&edit.path), module_name(old_path));
            }
            for hunk in &edit.hunks {
                let (old, new) = (texts(before.tokens_in(&hunk.old)), texts(after.tokens_in(&hunk.new)));
                let ops = differences(&old, &new)
                    .into_iter()
                    .filter(|op| op.old_range().len() == op.new_range().len());
                let pairs = ops.flat_map(|op| old[op.old_range()].iter().zip(&new[op.new_range()]));
                let is_gone = |name: &&str| was_defined.contains(name) && !is_defined.contains(name);
                let is_new = |name: &&str| is_defined.contains(name) && !was_defined.contains(name);
                old_by_new.extend(
                    pairs.filter(|(old, new)| is_gone(old) && is_new(new)).map(|(old, new)| (*new, *old)),
                );
            }
        }
        let modules =
            code.iter().flat_map(|edit| edit.path.split('/').chain([module_name(&edit.path)])).collect();
        Self { old_by_new, modules, defined: is_defined }
    }

    /// `text` with each new name turned back into the old one.
    pub(super) fn undone(&self, text: &str) -> String {
        let pieces = text.split_inclusive(|c| !is_name_char(c)).flat_map(|piece| {
            let name = piece.trim_end_matches(|c| !is_name_char(c));
            [self.old_by_new.get(name).unwrap_or(&name), &piece[name.len()..]]
        });
        pieces.collect()
    }

    pub(super) fn fit(&self, old: &[&str], new: &[&str], is_compiled: bool) -> Fit {
        if old == new {
            return Fit::Same;
        }
        // A string is a value that a test expects, unless it is a dotted path to a definition.
        let is_value = |text: &str| {
            let is_path =
                |it: &str| it.contains('.') && it.chars().all(|c| is_name_char(c) || "./\"-".contains(c));
            text.starts_with('"') && !is_path(text)
        };
        let undo = |text: &&str| if is_value(text) { (*text).to_owned() } else { self.undone(text) };
        let [old, new] = [old, new].map(|all| all.iter().map(undo).collect::<Vec<_>>());
        let ops = differences(&old, &new);
        let reshapes = |op: &similar::DiffOp| match (&old[op.old_range()], &new[op.new_range()]) {
            ([], some) => self.only_reshapes(&new[..op.new_range().start], some),
            (some, []) => self.only_reshapes(&old[..op.old_range().start], some),
            _ => false,
        };
        match ops.is_empty() {
            true => Fit::Renamed,
            false if is_compiled && ops.iter().all(reshapes) => Fit::Reshaped,
            false => Fit::Rewritten,
        }
    }

    /// Whether `tokens`, which were only added or only removed after `before`, could be just what a changed
    /// signature calls for.
    fn only_reshapes(&self, before: &[String], tokens: &[String]) -> bool {
        let is_literal = |text: &String| {
            text.starts_with(|c: char| c == '"' || c.is_ascii_digit()) || text == "true" || text == "false"
        };
        let is_element = [tokens.first(), tokens.last()].into_iter().flatten().any(|text| text == ",");
        let context: Vec<&str> =
            up_to_open_bracket(before).iter().rev().take(3).map(String::as_str).collect();
        let (is_in_list, is_in_call) = match context[..] {
            ["[", ..] | ["{", _, "]" | "*"] => (true, false),
            [_, name, ..] => (false, self.defined.contains(name)),
            _ => (false, false),
        };
        !(is_element && is_in_list)
            && tokens.iter().all(|text| match text.chars().next() {
                _ if is_literal(text) => is_element && is_in_call,
                Some(first) if is_name_char(first) => {
                    !is_assertion(text) && !CONTROL_WORDS.contains(&text.as_str())
                }
                _ => CALL_SIGNS.contains(&text.as_str()),
            })
    }

    /// True if a test file takes something that the product defines from a place that is not the product's.
    pub(super) fn redirects_imports(&self, before: &Source, after: &Source) -> bool {
        let words = |import: &'_ [Token]| -> Vec<String> {
            let all = import.iter().flat_map(|token| token.text.split(|c| !is_name_char(c) && c != '-'));
            all.filter(|word| !word.is_empty()).map(str::to_owned).collect()
        };
        let old: Vec<Vec<String>> = before.imports().map(words).collect();
        after.imports().map(words).any(|import| {
            let mut taken = import.iter().filter(|word| self.defined.contains(word.as_str()));
            // The name comes from elsewhere if the statement has a word that is neither the old one's nor the product's.
            let is_foreign = |was: &Vec<String>| {
                !import.iter().any(|word| self.modules.contains(word.as_str()))
                    && import.iter().any(|word| !was.contains(word) && !self.defined.contains(word.as_str()))
                    && was.iter().any(|word| !import.contains(word) && self.modules.contains(word.as_str()))
            };
            !old.contains(&import)
                && taken.any(|name| old.iter().filter(|was| was.contains(name)).any(is_foreign))
        })
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The name that the token at `at` defines: that of a function, type, method, field, variant or constant.
fn defined_at(source: &Source, at: usize) -> Option<&str> {
    let tokens = source.tokens();
    let token = Some(&tokens[at]).filter(|token| token.kind == TokenKind::Word)?;
    let previous = at.checked_sub(1).map(|at| &tokens[at]).filter(|previous| previous.line == token.line);
    let (next, line) =
        (tokens.get(at + 1).map_or("", |next| &next.text), &source.lines()[token.line as usize - 1]);
    let is_first = previous.is_none_or(|previous| MODIFIERS.contains(&&*previous.text));
    let is_member = is_first
        && (!is_in_function(source, token.line) || line.kind == LineKind::Declaration)
        && (line.kind == LineKind::Declaration || next == "=" || (next == "(" && line.text.ends_with('{')));
    let is_item = || source.items().iter().any(|item| item.header == token.line && item.name == token.text);
    (is_member || (previous.is_some() && is_item())).then_some(&token.text)
}

/// True if the innermost definition around `line` is a function, whose names are its own affair.
fn is_in_function(source: &Source, line: u32) -> bool {
    let around = source.items().iter().rfind(|item| item.header < line && item.lines.contains(&line));
    around.is_some_and(|item| {
        let header = source.tokens_in(&(item.header..=item.header));
        header.iter().any(|it| it.text == "(") && !header.iter().any(|it| it.text == "class")
    })
}

/// The tokens up to the innermost bracket that is still open after all of them, with that bracket.
fn up_to_open_bracket(tokens: &[String]) -> &[String] {
    let mut depth = 0;
    let is_open = |text: &String| {
        depth +=
            i32::from([")", "]", "}"].contains(&&**text)) - i32::from(["(", "[", "{"].contains(&&**text));
        depth < 0
    };
    tokens.iter().rposition(is_open).map_or(&[], |at| &tokens[..=at])
}
