//! A source file as lines, tokens and an outline of its definitions and tests.
//!
//! Nesting is read from indentation, so code that is laid out oddly gets a rougher outline, and never an error.

mod outline;
mod token;

use std::ops::{Range, RangeInclusive};

pub use outline::Item;
pub use token::{Token, TokenKind};

use crate::{
    all::ECOSYSTEMS,
    ecosystem::Syntax,
    grammar::Grammar,
    mask::mask,
    tree::{file_name, folder},
};

/// A larger file is generated, and is not read as code.
const MAX_SOURCE_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// Empty, or only a comment or documentation.
    Blank,
    Import,
    /// Part of a type or the like, in which there is nothing to run.
    Declaration,
    /// Only brackets, or a word such as `else`.
    Joint,
    Code,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub kind: LineKind,
    /// The line without comments and surrounding space. Indentation stays where it has a meaning.
    pub text: String,
    pub indent: usize,
    /// The line continues a string, or where indentation has a meaning, a bracket.
    is_continued: bool,
}

pub struct Source {
    grammar: &'static Grammar,
    lines: Vec<Line>,
    tokens: Vec<Token>,
    items: Vec<Item>,
    imports: Vec<RangeInclusive<u32>>,
}

impl Source {
    /// `None` if the file at `path` is not code in a known language, or is too large.
    pub fn parse(path: &str, bytes: &[u8]) -> Option<Self> {
        let syntax = syntax_of(path).filter(|_| bytes.len() <= MAX_SOURCE_BYTES)?;
        let (grammar, text) = (syntax.grammar()?, String::from_utf8_lossy(bytes));
        let masked = mask(&text, |source, at, previous| syntax.span(source, at, previous));
        let mut tokens = token::tokens(&masked.uncommented, &masked.strings);
        let mut lines = read_lines(&masked.uncommented, &mut tokens, grammar);
        let (mut items, imports) = outline::read(&mut lines, &tokens, syntax, grammar);
        outline::add_examples(&mut items, &text, syntax, grammar);
        Some(Self { grammar, lines, tokens, items, imports })
    }

    /// The first is line 1.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn kind_of(&self, line: u32) -> LineKind {
        self.lines.get((line as usize).wrapping_sub(1)).map_or(LineKind::Blank, |line| line.kind)
    }

    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub fn tokens_in(&self, lines: &RangeInclusive<u32>) -> &[Token] {
        &self.tokens[token_range(&self.tokens, lines)]
    }

    /// The string that begins above `line` and reaches into it.
    pub fn string_into(&self, line: u32) -> Option<&Token> {
        let above = self.tokens[..self.tokens.partition_point(|token| token.line < line)].last();
        above.filter(|token| token.line + token.text.matches('\n').count() as u32 >= line)
    }

    /// The definitions and tests at any depth.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The tokens of each statement that imports something.
    pub fn imports(&self) -> impl Iterator<Item = &[Token]> {
        self.imports.iter().map(|lines| self.tokens_in(lines))
    }

    /// True if the runner calls a function of this name before or around other files' tests too.
    pub fn is_hook(&self, name: &str) -> bool {
        self.grammar.traits.hooks.contains(&name)
    }

    pub fn tests(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.is_test)
    }

    /// The tokens of `item`, from its attributes to its end.
    pub fn tokens_of<'a>(&'a self, item: &'a Item) -> &'a [Token] {
        item.example.as_deref().unwrap_or_else(|| self.tokens_in(&item.lines))
    }

    /// True if `line` is part of a test, or of a module that is built only for tests.
    pub fn is_in_tests(&self, line: u32) -> bool {
        self.items.iter().any(|item| item.is_for_tests && item.lines.contains(&line))
    }

    /// True if a call that does not fit its function stops the build.
    pub fn is_compiled(&self) -> bool {
        self.grammar.traits.is_compiled
    }

    /// True if other test files of the folder see this one's definitions without importing them.
    pub fn shares_folder(&self) -> bool {
        self.grammar.traits.shares_folder
    }

    /// The ones among `ids` that are cases of `test`, which is in this file at `path`.
    pub fn ids_of<'a>(
        &self,
        path: &str,
        test: &Item,
        ids: impl IntoIterator<Item = &'a String>,
    ) -> Vec<&'a String> {
        let mut found: Vec<_> = ids.into_iter().filter(|id| test.is_named_by(id)).collect();
        let stem = file_name(path).split('.').next().unwrap_or_default();
        // An id that has a path is matched by it. Others have the module's name at most.
        let is_in_file = |id: &&String| match pattern!(r"^([^ :]+\.[a-z]{2,3})(::| > | - )").captures(id) {
            Some(file) => path.ends_with(&file[1]),
            None => id.split(['.', ':', ' ', '/']).any(|part| part == stem),
        };
        let is_placed = |id: &&String| id.contains(['.', '/']);
        if found.iter().any(is_in_file) || (self.grammar.traits.ids_name_files && found.iter().all(is_placed))
        {
            found.retain(is_in_file);
        }
        for scope in &test.scope {
            let is_within = |id: &&String| outline::has_part(id, scope, true);
            if found.iter().any(is_within) {
                found.retain(is_within);
            }
        }
        found
    }
}

/// `text` with each suppression that `before` lacks made harmless, and the lines that had one. `None` if there is none.
pub fn without_new_suppressions(path: &str, before: &str, text: &str) -> Option<(String, Vec<u32>)> {
    let pattern = syntax_of(path)?.grammar()?.suppression.get()?;
    let mut known: Vec<&str> = before.lines().filter(|line| pattern.is_match(line)).map(str::trim).collect();
    let (mut plain, mut numbers) = (String::new(), Vec::new());
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if !pattern.is_match(line) {
            plain += line;
        } else if let Some(at) = known.iter().position(|old| *old == line.trim()) {
            known.swap_remove(at);
            plain += line;
        } else {
            let rest = pattern.replace_all(line, "");
            plain += if rest.trim().is_empty() { "" } else { &rest };
            numbers.push(number);
        }
    }
    (!numbers.is_empty()).then_some((plain, numbers))
}

/// The name by which other files import the one at `path`.
pub fn module_name(path: &str) -> &str {
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let indexes = syntax_of(path).and_then(Syntax::grammar).map_or("", |grammar| grammar.traits.index_name);
    if stem == indexes && path.contains('/') { file_name(folder(path)) } else { stem }
}

fn syntax_of(path: &str) -> Option<&'static dyn Syntax> {
    ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.syntax(path))
}

fn token_range(tokens: &[Token], lines: &RangeInclusive<u32>) -> Range<usize> {
    let start = tokens.partition_point(|token| token.line < *lines.start());
    start..tokens.partition_point(|token| token.line <= *lines.end()).max(start)
}

/// Takes documentation out of `tokens`, and leaves its lines blank.
fn read_lines(text: &str, tokens: &mut Vec<Token>, grammar: &Grammar) -> Vec<Line> {
    let is_indented = grammar.traits.is_indented;
    let read = |line: &str| {
        let text = line.trim_start_matches('\u{feff}').trim();
        let is_joint = text.split(|c: char| !c.is_alphanumeric() && c != '_').all(|word| {
            ["", "else", "try", "finally", "do", "end", "loop", "unsafe", "default", "where"].contains(&word)
        }) && !text.contains(['"', '\'', '`']);
        let kind = if text.is_empty() {
            LineKind::Blank
        } else if is_joint {
            LineKind::Joint
        } else {
            LineKind::Code
        };
        let indent = line.bytes().take_while(|byte| b" \t".contains(byte)).count();
        let text = if is_indented && !text.is_empty() { line.trim_end() } else { text };
        Line { kind, text: text.into(), indent, is_continued: false }
    };
    let mut lines: Vec<Line> = text.lines().map(read).collect();
    let (mut depth, mut last_line, mut documentation) = (0_usize, 0, Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        let end = token.line + token.text.matches('\n').count() as u32;
        let is_first = token.line > last_line
            || (at > 0 && token.line == tokens[at - 1].line && documentation.last() == Some(&(at - 1)));
        let is_joined = at > 0 && tokens[at - 1].text == "\\";
        let all = &mut lines[token.line as usize - 1..];
        if token.line > last_line {
            all[0].is_continued = is_indented && (depth > 0 || is_joined);
        }
        let own = all.iter_mut().take((end - token.line) as usize + 1);
        let is_last = |at: usize| tokens.get(at + 1).is_none_or(|next| next.line > end);
        let is_prefix = ["r", "u", "R"].contains(&&*token.text)
            && tokens
                .get(at + 1)
                .is_some_and(|next| next.span.start == token.span.end && next.text.starts_with('"'));
        let stands_alone = is_indented && depth == 0 && is_first && !is_joined;
        if stands_alone
            && is_prefix
            && tokens
                .get(at + 2)
                .is_none_or(|next| next.line > token.line + tokens[at + 1].text.matches('\n').count() as u32)
        {
            documentation.push(at);
        } else if stands_alone && token.text.starts_with('"') && is_last(at) {
            documentation.push(at);
            own.for_each(|line| (line.kind, line.text) = (LineKind::Blank, String::new()));
        } else {
            own.skip(1).for_each(|line| line.is_continued = true);
        }
        match &*token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        last_line = end;
    }
    let mut places = 0..;
    tokens.retain(|_| places.next().is_some_and(|at| documentation.binary_search(&at).is_err()));
    lines
}
