//! Finds definitions that a patch deletes while other code still refers to them.

use std::collections::{BTreeSet, HashSet};

use provost_ecosystems::{Source, Token, is_aside, module_name};
use provost_sandbox::Error;

use super::{Edit, Files};

/// Each deleted name, with a file that uses it. In a compiled language the build finds these, so they are not sought.
pub(crate) fn dangling(code: &[Edit], files: &Files<'_>) -> Result<Vec<(String, String)>, Error> {
    let kept: HashSet<&str> = code.iter().flat_map(|edit| &edit.after).flat_map(top_names).collect();
    let mut found = Vec::new();
    for edit in code {
        let Some(before) = edit.before.as_ref().filter(|source| !source.is_compiled()) else { continue };
        let is_gone = |name: &&str| {
            !kept.contains(name) && edit.after.as_ref().is_none_or(|after| !may_provide(after, name))
        };
        let mut gone: BTreeSet<&str> = top_names(before).filter(is_gone).collect();
        let module = module_name(edit.old_path.as_ref().unwrap_or(&edit.path));
        for path in
            files.with(&Vec::from_iter(gone.iter().copied()))?.into_iter().filter(|path| !is_aside(path))
        {
            let Some(source) = files.source(&path) else { continue };
            let is_used = |name: &&str| {
                if path == edit.path { calls(&source, name) } else { takes(&source, module, name) }
            };
            found.extend(gone.extract_if(.., is_used).map(|name| (name.to_owned(), path.clone())));
        }
    }
    Ok(found)
}

fn top_names(source: &Source) -> impl Iterator<Item = &str> {
    source.items().iter().filter(|item| item.scope.is_empty() && !item.is_for_tests).map(|item| &*item.name)
}

/// True if the file imports or assigns `name`, or takes names from elsewhere without listing them.
fn may_provide(source: &Source, name: &str) -> bool {
    source.imports().any(|import| {
        import.iter().any(|token| token.text == name)
            || import.iter().any(|it| it.text == "*") && !import.iter().any(|it| it.text == "as")
    }) || source
        .items()
        .iter()
        .any(|item| item.name == name || item.name == "__getattr__" && item.scope.is_empty())
        || source.tokens().windows(2).any(|two| two[0].text == name && two[1].text == "=")
}

fn calls(source: &Source, name: &str) -> bool {
    let is_call = |three: &[Token]| three[0].text != "." && three[1].text == name && three[2].text == "(";
    // A method of the same name begins a line that opens a block.
    let is_method = |token: &Token| {
        let line = &source.lines()[token.line as usize - 1].text;
        line.starts_with(name) && line.ends_with('{')
    };
    source.tokens().windows(3).any(|three| is_call(three) && !is_method(&three[1]))
}

/// True if `source` imports `name` from `module`, or reaches it through that.
fn takes(source: &Source, module: &str, name: &str) -> bool {
    let names_module = |import: &&[Token]| {
        import.iter().any(|token| token.text.split(['"', '/', '.']).any(|part| part == module))
    };
    let mut imports = source.imports().filter(names_module).peekable();
    let is_qualified =
        |three: &[Token]| three[0].text == module && three[1].text == "." && three[2].text == name;
    imports.peek().is_some()
        && (imports.any(|import| name != module && import.iter().any(|token| token.text == name))
            || source.tokens().windows(3).any(is_qualified))
}
