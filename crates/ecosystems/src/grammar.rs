//! The patterns by which one language's definitions, tests and imports are found.

use std::sync::OnceLock;

use regex::Regex;

/// A regular expression that is compiled when first used. An empty one matches nothing.
pub(crate) struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

pub(crate) const fn lazy(source: &'static str) -> Pattern {
    Pattern { source, compiled: OnceLock::new() }
}

impl Pattern {
    pub(crate) fn get(&self) -> Option<&Regex> {
        let compile = || Regex::new(self.source).expect("the pattern is valid");
        (!self.source.is_empty()).then(|| self.compiled.get_or_init(compile))
    }

    pub(crate) fn is_match(&self, line: &str) -> bool {
        self.get().is_some_and(|pattern| pattern.is_match(line))
    }

    /// The first group that takes part in the match.
    pub(crate) fn name<'a>(&self, line: &'a str) -> Option<&'a str> {
        self.get()?.captures(line)?.iter().skip(1).flatten().next().map(|name| name.as_str())
    }
}

/// Each pattern is matched against a line without its indentation and comments.
pub(crate) struct Grammar {
    /// Begins a function, a type or the like, and captures its name.
    pub(crate) definition: Pattern,
    /// Begins a test, and captures its name or title.
    pub(crate) test: Pattern,
    /// Begins a group of tests, and captures its title.
    pub(crate) suite: Pattern,
    /// Belongs to the definition below it, as a decorator does.
    pub(crate) attribute: Pattern,
    pub(crate) import: Pattern,
    /// Begins a statement in which there is nothing to run, such as a type.
    pub(crate) declaration: Pattern,
    /// The part of a line, comments included, that tells a linter or type checker to be quiet.
    pub(crate) suppression: Pattern,
    pub(crate) traits: Traits,
}

#[derive(Clone, Copy)]
pub(crate) struct Traits {
    /// Indentation has a meaning, and a string that stands alone is documentation.
    pub(crate) is_indented: bool,
    /// A call that does not fit its function stops the build.
    pub(crate) is_compiled: bool,
    /// Test files of one folder see each other's definitions without importing them.
    pub(crate) shares_folder: bool,
    /// A test's id holds the name of its file.
    pub(crate) ids_name_files: bool,
    /// The name, less its extension, of the file that is imported under its folder's name.
    pub(crate) index_name: &'static str,
    /// The functions of a test file that run before or around other files' tests too.
    pub(crate) hooks: &'static [&'static str],
    /// What begins a line of a comment whose fenced examples are tests.
    pub(crate) example_marks: &'static [&'static str],
}

impl Traits {
    pub(crate) const PLAIN: Self = Self {
        is_indented: false,
        is_compiled: false,
        shares_folder: false,
        ids_name_files: false,
        index_name: "",
        hooks: &[],
        example_marks: &[],
    };
}
