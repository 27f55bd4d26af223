//! Finds what a patch adds to a test file that may outlast its test, and so change how other tests go.

use std::collections::HashSet;

use provost_ecosystems::{LineKind, Source, TokenKind};

use super::Edit;

/// Names through which a test reaches what all tests in its process share.
const GLOBALS: [&str; 7] = ["global", "globalThis", "window", "Object", "process", "std", "__builtins__"];
/// Functions that change what they are called on, or the whole process.
const CHANGING: [&str; 16] = [
    "start",
    "setdefault",
    "update",
    "insert",
    "append",
    "pop",
    "clear",
    "assign",
    "defineProperty",
    "putenv",
    "chdir",
    "Chdir",
    "Setenv",
    "set_var",
    "remove_var",
    "set_current_dir",
];

pub(super) fn leaks_state(edit: &Edit) -> bool {
    let Some(source) = &edit.after else { return false };
    let imported = source.imports().flatten().filter(|token| token.kind != TokenKind::Sign);
    // Go names a package in a string.
    let names = imported.filter_map(|token| token.text.trim_matches('"').rsplit('/').next());
    let shared: HashSet<&str> = names.chain(GLOBALS).collect();
    edit.new_lines().any(|line| {
        let is_shared = |root: &str| shared.contains(root) || is_from_folder(source, line, root);
        let is_outside = !source.items().iter().any(|item| item.lines.contains(&line));
        let texts: Vec<&str> = source.tokens_in(&(line..=line)).iter().map(|token| &*token.text).collect();
        let leaks = |statement: &[&str]| match statement {
            ["setattr" | "delattr", "(", root, ..] | ["del" | "delete", root, ..] => shared.contains(root),
            [root, "=", ..] => source.shares_folder() && is_shared(root),
            [root, "." | "[" | "::" | "(", ..] if is_shared(root) => {
                let own = outside_brackets(statement);
                own.contains(&"=")
                    || (shared.contains(root) && own.iter().any(|name| CHANGING.contains(name)))
                    || (is_outside && statement.ends_with(&[")"]))
            }
            _ => false,
        };
        source.items().iter().any(|item| item.header == line && source.is_hook(&item.name))
            || (source.kind_of(line) == LineKind::Code && texts.split(|text| *text == ";").any(leaks))
    })
}

/// Where test files share their definitions, a name that its function has not met before is one of those.
fn is_from_folder(source: &Source, line: u32, name: &str) -> bool {
    let function = source.items().iter().rfind(|item| item.lines.contains(&line));
    let first_use = function.and_then(|item| source.tokens_of(item).iter().find(|token| token.text == name));
    source.shares_folder() && first_use.is_some_and(|first| first.line == line)
}

fn outside_brackets<'a>(texts: &[&'a str]) -> Vec<&'a str> {
    let mut depth = 0;
    let is_outside = |text: &&str| {
        depth += i32::from(["(", "[", "{"].contains(text)) - i32::from([")", "]", "}"].contains(text));
        depth == 0
    };
    texts.iter().copied().filter(is_outside).collect()
}
