//! Tells a change to the types in a function's signature from one to its parameters or their defaults.

use std::ops::RangeInclusive;

use provost_ecosystems::{LineKind, Source};

use super::edit::{Edit, Hunk, texts};

/// True if `hunk` lies in a signature that differs only in its types.
pub(super) fn changes_only_types(edit: &Edit, hunk: &Hunk) -> bool {
    let [old, new] = [(&edit.before, &hunk.old), (&edit.after, &hunk.new)].map(|(source, lines)| {
        let source = source.as_ref()?;
        without_types(&texts(source.tokens_in(&signature_around(source, lines)?)), source.shares_folder())
    });
    old.is_some() && old == new
}

/// The lines from a function's header to the start of its body, if they hold all of `lines`.
fn signature_around(source: &Source, lines: &RangeInclusive<u32>) -> Option<RangeInclusive<u32>> {
    let item = source.items().iter().rfind(|item| item.lines.contains(lines.start()))?;
    let mut depth = 0;
    let opens_body = |line: &u32| {
        let tokens = texts(source.tokens_in(&(*line..=*line)));
        let count = |bracket| tokens.iter().filter(|text| **text == bracket).count() as i32;
        depth += count("(") - count(")");
        depth == 0 && matches!(tokens.last(), Some(&"{" | &":" | &";"))
    };
    let last = (item.header..=*item.lines.end()).find(opens_body)?;
    let header = texts(source.tokens_in(&(item.header..=item.header)));
    let is_function =
        header.contains(&"(") && !header.contains(&"class") && source.kind_of(item.header) == LineKind::Code;
    // A body that ends on the signature's last line would be taken for a type.
    let has_body_below = last < *item.lines.end();
    (is_function && has_body_below && item.header <= *lines.start() && *lines.end() <= last)
        .then_some(item.header..=last)
}

/// The words before a signature's parameters, and each parameter's name and default. A type follows a colon, or with
/// `is_bare`, a name. `None` if the brackets do not match.
fn without_types<'a>(signature: &[&'a str], is_bare: bool) -> Option<Vec<&'a str>> {
    let (mut kept, mut depth, mut is_type, mut is_past_parameters) = (Vec::new(), 0_i32, false, false);
    for (at, text) in signature.iter().copied().enumerate() {
        let is_generic = is_type || depth == 0 || kept.iter().all(|it| *it != "(");
        let step = match text {
            "(" | "[" | "{" if at + 1 < signature.len() => 1,
            ")" | "]" | "}" => -1,
            "<" if is_generic => 1,
            ">" if is_generic => -1,
            _ => 0,
        };
        let is_in_parameters = depth == 1 && kept.contains(&"(");
        is_type = match text {
            "," | "=" | ")" if is_in_parameters => false,
            ":" if is_in_parameters => true,
            "<" if depth == 0 => true,
            "(" if depth == 0 => false,
            _ => is_type || (is_bare && is_in_parameters && !["(", ","].contains(&signature[at - 1])),
        };
        if !is_type && !is_past_parameters {
            kept.push(text);
        }
        depth += step;
        is_past_parameters |= !is_bare && depth == 0 && text == ")" && signature.get(at + 1) != Some(&"fn");
    }
    (depth == 0).then_some(kept)
}
