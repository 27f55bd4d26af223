//! Settles the watched lines that no counter covers, from the statement or function that they are part of.

use std::{collections::BTreeSet, ops::Range};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::report::{
    MAX_DEPTH,
    lines::Record,
    regions::{Position, Regions},
};

/// Attributes that leave a function's code where it is written.
const PLAIN_ATTRIBUTES: [&str; 14] = [
    "allow",
    "cfg",
    "cfg_attr",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "inline",
    "must_use",
    "no_mangle",
    "target_feature",
    "track_caller",
    "unsafe",
];

/// What is known of the code around a statement.
#[derive(Clone, Copy, Default)]
struct Context {
    /// Whether the enclosing statement ran. `None` outside functions.
    ran: Option<bool>,
    /// A macro may have moved the code, so that its counters are elsewhere.
    is_rewritten: bool,
    is_macro_definition: bool,
    /// The line of the bracket that opens the enclosing group.
    opened: u32,
    depth: usize,
}

struct Walk<'a> {
    lines: &'a BTreeSet<u32>,
    regions: &'a Regions,
    /// The watched lines that are not settled yet.
    open: BTreeSet<u32>,
    record: &'a mut Record,
}

/// `None` if `source` does not parse.
pub(super) fn settle(
    source: &str,
    lines: &BTreeSet<u32>,
    regions: &Regions,
    record: &mut Record,
) -> Option<()> {
    let open = lines.iter().filter(|line| !record.run.contains(line) && !record.not_run.contains(line));
    let open = open.copied().collect();
    let mut walk = Walk { lines, regions, open, record };
    super::items::with_tokens(source, |tokens, _| walk.visit(tokens, Context::default()))?
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn span(tokens: &[TokenTree]) -> Option<Range<Position>> {
    let (start, end) = (tokens.first()?.span().start(), tokens.last()?.span().end());
    Some((start.line as u32, start.column as u32 + 1)..(end.line as u32, end.column as u32 + 1))
}

/// Splits tokens into items, statements, match arms and `else` clauses.
fn parts(tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let (mut found, mut start, mut is_arm) = (Vec::new(), 0, false);
    for (at, token) in tokens.iter().enumerate() {
        let next = tokens.get(at + 1);
        is_arm |= is_mark(token, '=') && next.is_some_and(|next| is_mark(next, '>'));
        let goes_on = next.is_some_and(|next| ".?;,=|".chars().any(|mark| is_mark(next, mark)));
        let ends = is_mark(token, ';') || is_arm && is_mark(token, ',') || is_block(token) && !goes_on;
        if ends || next.is_none_or(|next| is_word(next, "else")) {
            found.push(&tokens[start..=at]);
            (start, is_arm) = (at + 1, false);
        }
    }
    found
}

/// The names of the attributes that `part` begins with.
fn attributes(part: &[TokenTree]) -> Vec<String> {
    let marked = part.chunks_exact(2).map_while(|pair| match &pair[1] {
        TokenTree::Group(group) if is_mark(&pair[0], '#') => group.stream().into_iter().next(),
        _ => None,
    });
    marked.map(|name| name.to_string()).collect()
}

impl Walk<'_> {
    fn visit(&mut self, tokens: TokenStream, outer: Context) -> Option<()> {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for part in parts(&tokens) {
            let span = span(part).filter(|_| outer.depth < MAX_DEPTH)?;
            if self.lines.range(span.start.0..=span.end.0.max(span.start.0)).next().is_none() {
                continue;
            }
            let context = self.context(part, &span, outer);
            for (at, token) in part.iter().enumerate() {
                let TokenTree::Group(group) = token else { continue };
                let is_doc =
                    attributes(&part[at.saturating_sub(1)..]).first().is_some_and(|name| name == "doc");
                if is_doc {
                    let (first, last) = (token.span().start().line as u32, token.span().end().line as u32);
                    self.open.retain(|line| !(first..=last).contains(line));
                    continue;
                }
                // `cfg_if!` and its like only choose among items.
                let is_macro =
                    at >= 2 && is_mark(&part[at - 1], '!') && !part[at - 2].to_string().starts_with("cfg");
                let (is_rewritten, opened) =
                    (context.is_rewritten || is_macro, token.span().start().line as u32);
                self.visit(group.stream(), Context { is_rewritten, opened, ..context })?;
            }
            self.settle_arm(part, outer);
            // The line on which a part ends with a bracket is left to the part that follows, as in `} else {`.
            let last = span.end.0 - u32::from(span.end.0 > span.start.0 && part.last().is_some_and(is_block));
            let settled: Vec<u32> = self.open.range(span.start.0..=last.max(span.start.0)).copied().collect();
            // The line on which a group opens belongs to the part around it.
            for line in settled.into_iter().filter(|line| *line > outer.opened) {
                self.open.remove(&line);
                self.record.note(line, context.ran);
            }
        }
        Some(())
    }

    /// The counter of a pattern says that it was compared, whereas an arm has run only if it was taken.
    fn settle_arm(&mut self, part: &[TokenTree], outer: Context) -> Option<()> {
        let arrow = part.windows(2).position(|pair| is_mark(&pair[0], '=') && is_mark(&pair[1], '>'))?;
        let (head, body) = (span(&part[..=arrow])?, self.regions.first(span(&part[arrow + 2..])?)?);
        for line in self.lines.range(head.start.0..).take_while(|line| **line <= head.end.0) {
            if *line > outer.opened && outer.ran.is_some() {
                self.open.remove(line);
                self.record.run.remove(line);
                self.record.note(*line, Some(body.ran));
            }
        }
        Some(())
    }

    fn context(&mut self, part: &[TokenTree], span: &Range<Position>, outer: Context) -> Context {
        let attributes = attributes(part);
        let words = &part[2 * attributes.len()..];
        let mut context = Context { depth: outer.depth + 1, ..outer };
        context.is_rewritten |= attributes.iter().any(|name| !PLAIN_ATTRIBUTES.contains(&name.as_str()));
        context.is_macro_definition |= words.first().is_some_and(|word| is_word(word, "macro_rules"));
        let counted = self.regions.first(span.clone()).map(|region| region.ran);
        let function = words
            .windows(2)
            .position(|pair| is_word(&pair[0], "fn") && !matches!(pair[1], TokenTree::Group(_)));
        let declares = ["const", "static", "struct", "enum", "type", "use", "impl", "trait", "macro_rules"];
        context.ran = if let Some(at) = function.filter(|_| words.last().is_some_and(is_block)) {
            // The compiler may have run a `const fn` itself.
            let may_be_folded =
                counted != Some(true) && words[..at].iter().any(|word| is_word(word, "const"));
            let is_unmapped = counted.is_none() && !context.is_macro_definition;
            if may_be_folded {
                self.record.not_run.retain(|line| !(span.start.0..=span.end.0).contains(line));
            }
            self.record.doubtful |= is_unmapped && context.is_rewritten;
            counted.or(is_unmapped.then_some(false)).filter(|_| !may_be_folded)
        } else if outer.ran.is_none()
            || words.first().is_some_and(|word| declares.iter().any(|it| is_word(word, it)))
        {
            None
        } else if counted.is_none() && attributes.iter().any(|name| name == "cfg") {
            Some(false)
        } else {
            counted.or(outer.ran)
        };
        context
    }
}
