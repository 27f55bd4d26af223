//! The patterns in which an operator names tests and paths.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Globs over paths in the repository, read as in `.gitignore`: `*` stays within a folder and `**`
/// crosses folders, a name without `/` matches at any depth, and a folder stands for all within it.
#[derive(Clone, Debug, Default)]
pub struct PathGlobs {
    exact: GlobSet,
    /// The same globs in lower case, if letter case is ignored.
    lower_case: Option<GlobSet>,
}

impl PathGlobs {
    pub fn new(patterns: &[String]) -> Result<Self, globset::Error> {
        Ok(Self { exact: compile(patterns)?, lower_case: None })
    }

    /// Globs that also match a path which differs only in letter case.
    pub fn ignoring_case(patterns: &[String]) -> Result<Self, globset::Error> {
        let lowered: Vec<String> = patterns.iter().map(|pattern| pattern.to_lowercase()).collect();
        // A range such as `[Z-a]` has no lower-case form.
        let valid = lowered.into_iter().filter(|pattern| compile(std::slice::from_ref(pattern)).is_ok());
        let lower_case = compile(&valid.collect::<Vec<_>>())?;
        Ok(Self { exact: compile(patterns)?, lower_case: Some(lower_case).filter(|set| !set.is_empty()) })
    }

    pub fn matches(&self, path: impl AsRef<std::path::Path>) -> bool {
        let path = path.as_ref();
        self.exact.is_match(path)
            || self.lower_case.as_ref().is_some_and(|set| set.is_match(path.to_string_lossy().to_lowercase()))
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty()
    }
}

fn compile(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let anywhere = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let parts: Vec<&str> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        for within in ["", "/**"] {
            let glob = format!("{anywhere}{}{within}", parts.join("/"));
            set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
        }
    }
    set.build()
}

/// What follows the id of a file, module, suite or function in the ids of the tests within it.
const WITHIN: [&str; 6] = ["::", " > ", "[", " [", " #", "/"];

/// Whether `pattern` names the test `id`, or something that holds it. An id that begins with its file
/// or package and ` > ` may be named without them, as its runner would. Only `*` is special, since ids
/// are full of brackets.
pub(super) fn names_test(pattern: &str, id: &str) -> bool {
    matches(pattern, id) || id.split_once(" > ").is_some_and(|(_, unqualified)| matches(pattern, unqualified))
}

fn matches(pattern: &str, id: &str) -> bool {
    // A dot separates the parts of unittest's ids, and nothing in a title or a path.
    let is_dotted = !pattern.contains([' ', '/', '[']);
    let ends_a_name = |rest: &str| {
        rest.is_empty()
            || WITHIN.iter().any(|mark| rest.starts_with(mark))
            || (is_dotted && rest.starts_with('.'))
    };
    let mut parts = pattern.split('*');
    let Some(mut rest) = parts.next().and_then(|first| id.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return ends_a_name(rest) };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last) || rest.match_indices(last).any(|(at, _)| ends_a_name(&rest[at + last.len()..]))
}

/// `id` with each version of three numbers, such as `1.2.3`, taken out. `None` if it has none.
pub(super) fn without_versions(id: &str) -> Option<String> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let is_version = |text: &str| text.split('.').count() == 3 && !text.split('.').any(str::is_empty);
    if !id.split(|c| !is_numeric(c)).any(is_version) {
        return None;
    }
    let pieces = id.split_inclusive(|c| !is_numeric(c)).map(|piece| {
        let end = piece.trim_start_matches(is_numeric);
        if is_version(&piece[..piece.len() - end.len()]) { end } else { piece }
    });
    Some(pieces.collect())
}
