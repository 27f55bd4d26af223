//! Finds where each rule starts, and bounds its depth before Cedar's recursive passes see it.

use provost_core::Problem;

use crate::source::Text;

/// Brackets that may be open at once.
const MAX_NESTING: usize = 32;
/// Operators and brackets in one rule. A chain of them is a tree as deep as it is long.
const MAX_OPERATORS: usize = 400;
/// What Cedar's hungriest pass needs for one level of a tree, with room to spare.
const STACK_BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 256 * 1024 } else { 16 * 1024 };
/// Cedar refuses to go on with less than 100 KiB.
const STACK_BYTES_SPARE: usize = 16 * STACK_BYTES_PER_LEVEL;
const WORD_OPERATORS: [&str; 7] = ["if", "in", "is", "has", "like", "when", "unless"];

pub(crate) struct Outline {
    /// The byte offset of each rule, annotations included.
    pub starts: Vec<usize>,
    /// No rule's tree is deeper.
    pub depth: usize,
}

impl Outline {
    pub(crate) fn of(text: &Text) -> Result<Self, Problem> {
        let mut outline = Self { starts: Vec::new(), depth: 0 };
        let (mut at, mut in_rule, mut nesting, mut operators) = (0, false, 0_usize, 0);
        while let Some(token) = token(&text.body[at..]) {
            if !in_rule && !token.trim().is_empty() && !token.starts_with("//") {
                outline.starts.push(at);
                in_rule = true;
            }
            match token {
                ";" if nesting == 0 => (in_rule, operators) = (false, 0),
                "(" | "[" | "{" => (nesting, operators) = (nesting + 1, operators + 1),
                ")" | "]" | "}" => nesting = nesting.saturating_sub(1),
                "&&" | "||" | "==" | "!=" | "<=" | ">=" => operators += 1,
                "." | "+" | "-" | "*" | "/" | "%" | "!" | "<" | ">" | "=" => operators += 1,
                word if WORD_OPERATORS.contains(&word) => operators += 1,
                _ => {}
            }
            if nesting > MAX_NESTING {
                let what = format!("brackets nest more than {MAX_NESTING} deep");
                return Err(text.problem(at, what, "close them, or split the rule"));
            }
            if operators > MAX_OPERATORS {
                let what = format!("this rule has more than {MAX_OPERATORS} operators");
                let hint = r#"split it, or use a set: ["a", "b"].contains(context.name)"#;
                return Err(text.problem(at, what, hint));
            }
            outline.depth = outline.depth.max(operators);
            at += token.len();
        }
        Ok(outline)
    }
}

/// Runs `work` on a stack that fits trees of this depth, so that no result depends on the caller's.
pub(crate) fn with_stack_for<T>(depth: usize, work: impl FnOnce() -> T) -> T {
    let bytes = STACK_BYTES_SPARE + depth * STACK_BYTES_PER_LEVEL;
    stacker::maybe_grow(bytes, bytes, work)
}

/// The comment, string, word, operator or other character with which `rest` begins.
fn token(rest: &str) -> Option<&str> {
    let first = rest.chars().next()?;
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let length = if rest.starts_with("//") {
        rest.find(['\n', '\r'])
    } else if first == '"' {
        let mut escaped = true;
        let closes = |c| {
            let was_escaped = escaped;
            escaped = !was_escaped && c == '\\';
            !was_escaped && c == '"'
        };
        rest.find(closes).map(|quote| quote + 1)
    } else if first.is_ascii_digit() {
        rest.find(|c: char| !c.is_ascii_digit())
    } else if is_word(first) {
        rest.find(|c| !is_word(c))
    } else if ["&&", "||", "==", "!=", "<=", ">="].iter().any(|pair| rest.starts_with(pair)) {
        Some(2)
    } else {
        Some(first.len_utf8())
    };
    Some(&rest[..length.unwrap_or(rest.len())])
}
