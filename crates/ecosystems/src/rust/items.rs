//! Splits a Rust file into its items, and marks those that exist only for tests.
//!
//! This works on tokens, not on a syntax tree: the lexer does not recurse, so no input can overflow the
//! stack, and syntax newer than any parser still splits correctly.

use std::{collections::HashMap, ops::Range};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// Modules nested deeper than this are left whole.
const MAX_DEPTH: usize = 64;
/// The lexer's offsets are 32 bits wide, and its tokens many times the size of their text.
const MAX_SOURCE_BYTES: usize = 16 << 20;
const TEST_ATTRIBUTES: [&str; 9] = [
    "test",
    "bench",
    "rstest",
    "test_case",
    "test_matrix",
    "quickcheck",
    "proptest",
    "wasm_bindgen_test",
    "fixture",
];

/// The inside of a file, module, `impl` or trait.
#[derive(Default)]
pub(super) struct Block {
    /// The bytes from after the inner attributes to before the closing brace.
    pub range: Range<usize>,
    pub docs: Vec<Range<usize>>,
    /// True if the block has `#![cfg(test)]`.
    pub test_only: bool,
    pub items: Vec<Item>,
}

pub(super) struct Item {
    /// The item's bytes, with its attributes and documentation.
    pub range: Range<usize>,
    /// Names the same item in another version of the file: its kind and name, and how many like it precede it.
    pub key: (String, usize),
    pub docs: Vec<Range<usize>>,
    /// True if the item is compiled only for tests.
    pub test: bool,
    /// True if the item is a test function, or a macro call that makes some.
    pub runs: bool,
    pub public: bool,
    pub block: Option<Block>,
}

pub(super) fn parse(source: &str) -> Option<Block> {
    with_tokens(source, |tokens, start| block(tokens, start..source.len(), 0))
}

/// Gives `read` the tokens of `source`, and the offset at which its code begins.
pub(super) fn with_tokens<T: Send>(
    source: &str,
    read: impl FnOnce(TokenStream, usize) -> T + Send,
) -> Option<T> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    // The lexer takes neither a byte-order mark nor a `#!` line into account, so both become spaces.
    let mut start = if source.starts_with('\u{feff}') { 3 } else { 0 };
    if source[start..].starts_with("#!/") {
        start = source.find('\n').unwrap_or(source.len());
    }
    let text = " ".repeat(start) + &source[start..];
    // The lexer keeps a copy of each source for the life of its thread.
    let lex = || text.parse().ok().map(|tokens| read(tokens, start));
    std::thread::scope(|scope| std::thread::Builder::new().spawn_scoped(scope, lex).ok()?.join().ok()?)
}

fn is_punct(token: Option<&TokenTree>, wanted: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == wanted)
}

fn group(token: Option<&TokenTree>, delimiter: Delimiter) -> Option<&Group> {
    match token {
        Some(TokenTree::Group(group)) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

fn word(token: Option<&TokenTree>) -> String {
    match token {
        Some(TokenTree::Ident(ident)) => ident.to_string(),
        _ => String::new(),
    }
}

fn block(tokens: TokenStream, range: Range<usize>, depth: usize) -> Block {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut block = Block { range, ..Block::default() };
    let mut rest = &tokens[..];
    while is_punct(rest.first(), '#')
        && is_punct(rest.get(1), '!')
        && let Some(attribute) = group(rest.get(2), Delimiter::Bracket)
    {
        block.range.start = attribute.span().byte_range().end;
        block.docs.extend(doc_comment(&rest[0], attribute));
        block.test_only |= is_cfg_test(attribute);
        rest = &rest[3..];
    }
    let mut seen = HashMap::new();
    while !rest.is_empty() {
        let mut item = item(&mut rest, depth);
        let count = seen.entry(item.key.0.clone()).or_insert(0);
        if !item.test {
            item.key.1 = *count;
            *count += 1;
        }
        block.items.push(item);
    }
    block
}

/// Takes one item from the front of `rest`, which is not empty.
fn item(rest: &mut &[TokenTree], depth: usize) -> Item {
    let all = *rest;
    let (mut docs, mut gated, mut runs) = (Vec::new(), false, false);
    while is_punct(rest.first(), '#')
        && let Some(attribute) = group(rest.get(1), Delimiter::Bracket)
    {
        docs.extend(doc_comment(&rest[0], attribute));
        gated |= is_cfg_test(attribute);
        runs |= is_test_attribute(attribute);
        *rest = &rest[2..];
    }
    let (kind, after_kind) = kind(rest);
    let ends_at_brace = !matches!(kind.as_str(), "const" | "static" | "use" | "type");
    let is_last = |at: usize| {
        // Braces that `>` or `,` follows are a const argument.
        let body = || {
            !is_punct(rest.get(at + 1), '>')
                && !is_punct(rest.get(at + 1), ',')
                && !is_punct(rest.get(at + 1), ';')
        };
        is_punct(rest.get(at), ';')
            || ends_at_brace && group(rest.get(at), Delimiter::Brace).is_some() && body()
    };
    let (own, after) =
        rest.split_at((0..rest.len()).find(|&at| is_last(at)).map_or(rest.len(), |last| last + 1));
    *rest = after;

    let is_macro_call = kind != "macro_rules"
        && kind != "fn"
        && own.iter().rev().take(3).any(|token| is_punct(Some(token), '!'));
    runs |= is_macro_call
        && own.iter().any(|token| matches!(token, TokenTree::Group(body) if holds_only_tests(body)));
    let body =
        group(own.last(), Delimiter::Brace).filter(|_| matches!(kind.as_str(), "mod" | "impl" | "trait"));
    let inner = body.filter(|_| depth < MAX_DEPTH).map(|body| {
        block(
            body.stream(),
            body.span_open().byte_range().end..body.span_close().byte_range().start,
            depth + 1,
        )
    });
    let named = own.get(after_kind..).unwrap_or_default();
    let name = match kind.as_str() {
        "impl" | "use" => named
            .iter()
            .map(|token| word(Some(token)))
            .take_while(|word| word != "where")
            .collect::<Vec<_>>()
            .join(" "),
        _ => named
            .iter()
            .map(|token| word(Some(token)))
            .find(|word| !word.is_empty() && word != "mut")
            .unwrap_or_default(),
    };
    let taken = &all[..all.len() - rest.len()];
    Item {
        range: taken[0].span().byte_range().start..taken[taken.len() - 1].span().byte_range().end,
        key: (format!("{kind} {name}"), 0),
        docs,
        test: gated || runs || inner.as_ref().is_some_and(|inner| inner.test_only),
        runs,
        public: word(own.first()) == "pub",
        block: inner,
    }
}

/// The keyword that says what an item is, or a macro's name, and the index after it.
fn kind(tokens: &[TokenTree]) -> (String, usize) {
    const QUALIFIERS: [&str; 6] = ["pub", "unsafe", "async", "extern", "default", "auto"];
    for (at, token) in tokens.iter().enumerate() {
        let (this, next) = (word(Some(token)), word(tokens.get(at + 1)));
        let qualifies = this == "const" && (next == "fn" || QUALIFIERS.contains(&next.as_str()));
        let part_of_qualifier =
            matches!(token, TokenTree::Literal(_)) || group(Some(token), Delimiter::Parenthesis).is_some();
        if !(qualifies || part_of_qualifier || QUALIFIERS.contains(&this.as_str())) {
            return (this, at + 1);
        }
    }
    (String::new(), tokens.len())
}

/// The lexer turns a doc comment into an attribute whose tokens all have the comment's span.
fn doc_comment(pound: &TokenTree, attribute: &Group) -> Option<Range<usize>> {
    Some(attribute.span().byte_range()).filter(|range| *range == pound.span().byte_range())
}

fn is_test_attribute(attribute: &Group) -> bool {
    let path = attribute
        .stream()
        .into_iter()
        .take_while(|token| !matches!(token, TokenTree::Group(_) | TokenTree::Literal(_)));
    TEST_ATTRIBUTES.contains(&word(path.last().as_ref()).as_str())
}

fn is_cfg_test(attribute: &Group) -> bool {
    let tokens: Vec<_> = attribute.stream().into_iter().collect();
    word(tokens.first()) == "cfg"
        && group(tokens.get(1), Delimiter::Parenthesis).is_some_and(|list| needs_test(list, true, 0))
}

/// Whether a list of predicates, of which `all` or else any must hold, can hold only in a test build.
fn needs_test(list: &Group, all: bool, depth: usize) -> bool {
    let tokens: Vec<_> = list.stream().into_iter().collect();
    let predicates =
        tokens.split(|token| is_punct(Some(token), ',')).filter(|predicate| !predicate.is_empty());
    let answers: Vec<bool> = predicates
        .map(|predicate| {
            match (word(predicate.first()).as_str(), group(predicate.get(1), Delimiter::Parenthesis)) {
                ("test" | "doctest", None) => predicate.len() == 1,
                (name @ ("all" | "any"), Some(inner)) => {
                    depth < MAX_DEPTH && needs_test(inner, name == "all", depth + 1)
                }
                _ => false,
            }
        })
        .collect();
    answers.contains(&true) && (all || !answers.contains(&false))
}

/// Whether a macro's body, like that of `proptest!`, has functions that are all tests.
fn holds_only_tests(body: &Group) -> bool {
    let tokens: Vec<_> = body.stream().into_iter().collect();
    let marks = |pair: &&[TokenTree]| {
        is_punct(pair.first(), '#') && group(pair.get(1), Delimiter::Bracket).is_some_and(is_test_attribute)
    };
    let tests = tokens.windows(2).filter(marks).count();
    let items = tokens
        .iter()
        .filter(|token| matches!(word(Some(token)).as_str(), "fn" | "impl" | "struct" | "enum" | "mod"))
        .count();
    tests > 0 && tests >= items
}
