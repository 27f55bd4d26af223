//! Keeps words from acting on a forge.

/// A character that shows as nothing. No forge reads a mention, reference or command across it.
const WORD_JOINER: char = '\u{2060}';

/// `text` with no mention, no reference that a closing keyword could use, and no quick action.
pub fn defuse(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, next) = (&text[..at], text[at + c.len_utf8()..].chars().next());
        if c == '/'
            && before
                .trim_end_matches([' ', '\t'])
                .chars()
                .next_back()
                .is_none_or(|last| matches!(last, '\n' | '\r'))
        {
            safe.push(WORD_JOINER);
        }
        safe.push(c);
        let starts_reference = match c {
            '@' => next.is_some_and(|next| !next.is_whitespace()),
            '#' | '!' => next.is_some_and(|next| next.is_ascii_digit()),
            '-' => {
                next.is_some_and(|next| next.is_ascii_digit())
                    && before.as_bytes().rchunks(2).next().is_some_and(|end| end.eq_ignore_ascii_case(b"gh"))
            }
            '/' => ["/issues", "/pull", "/pulls", "/merge_requests", "/work_items"]
                .iter()
                .any(|kind| before.ends_with(kind)),
            _ => false,
        };
        if starts_reference {
            safe.push(WORD_JOINER);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    #[test]
    fn mentions_references_and_quick_actions_are_broken_and_all_else_is_kept() {
        let text = "## Fixes #12, GH-3, !4 and a/b/issues/5 @all\n  /merge\nsrc/a-1.py ! # @ x";
        let expected = "## Fixes #|12, GH-|3, !|4 and a/b/issues/|5 @|all\n  |/merge\nsrc/a-1.py ! # @ x";
        assert_eq!(super::defuse(text).replace('\u{2060}', "|"), expected);
    }
}
