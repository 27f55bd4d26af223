//! Reads what `[testenv]` in a project's `tox.ini` says of its tests.

use crate::tree::{self, Tree, join};

pub(super) struct Tox(String);

impl Tox {
    pub(super) fn of(tree: &dyn Tree, dir: &str) -> Self {
        Self(tree::text(tree, &join(dir, "tox.ini")))
    }

    /// The requirements that hold for every environment. The others often name versions that exclude each other.
    pub(super) fn requirements(&self) -> Vec<String> {
        let lines = self.lines("deps").into_iter();
        lines
            .filter(|(condition, line)| condition.is_empty() && !line.contains('{'))
            .map(|(_, line)| line)
            .collect()
    }

    /// The names in a list of extras or groups. One that only some environments have is taken too, since it lets more
    /// tests run, unless those environments are for something other than tests.
    pub(super) fn names(&self, key: &str) -> Vec<String> {
        let is_for_tests =
            |condition: &str| !pattern!(r"lint|doc|typ|mypy|pyright|pypy|min|bench").is_match(condition);
        let lines = self
            .lines(key)
            .into_iter()
            .filter(|(condition, line)| is_for_tests(condition) && !line.contains('{'));
        lines
            .flat_map(|(_, line)| Vec::from_iter(line.split(',').map(|name| name.trim().to_owned())))
            .collect()
    }

    /// The variables that every environment has, less those that set up tox's own installers and coverage.
    pub(super) fn variables(&self) -> Vec<(String, String)> {
        let lines = [self.lines("setenv"), self.lines("set_env")].concat();
        let plain = lines.iter().filter(|(condition, _)| condition.is_empty());
        let settings =
            plain.filter_map(|(_, line)| pattern!(r"^([A-Za-z_]\w*)\s*=\s*([^{}]*)$").captures(line));
        settings.filter(|it| !is_for_tools(&it[1])).map(|it| (it[1].to_owned(), it[2].to_owned())).collect()
    }

    /// The files and folders that pytest is given, if it is also told to run the examples in their docstrings.
    pub(super) fn doctested(&self, tree: &dyn Tree) -> Vec<String> {
        let commands = self.lines("commands");
        let command =
            commands.iter().find(|(_, line)| line.contains("pytest") && line.contains("--doctest-modules"));
        let words = command.into_iter().flat_map(|(_, line)| line.split([' ', ':', '}', '/']));
        let is_there = |path: &String| {
            tree.paths().iter().any(|file| {
                file.strip_prefix(path).is_some_and(|rest| rest.starts_with('/') || rest.is_empty())
            })
        };
        let places =
            words.filter(|word| !word.is_empty()).map(|word| [format!("src/{word}"), word.to_owned()]);
        places.filter_map(|places| places.into_iter().find(is_there)).collect()
    }

    /// The lines of the value of `key`, each with the condition before it, which may be empty.
    fn lines(&self, key: &str) -> Vec<(String, String)> {
        let section = self.0.lines().skip_while(|line| line.trim_end() != "[testenv]").skip(1);
        let mut lines = section.take_while(|line| !line.starts_with('['));
        let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix('='));
        let all = first
            .into_iter()
            .chain(lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#'])));
        let split = |line| {
            let line = pattern!(r"\{(toxinidir|tox_root)\}/|(^|\s)#.*").replace_all(line, "");
            let parts = pattern!(r"^\s*(?:([\w!,.{}-]+):\s+)?(\S.*?)\s*$").captures(&line)?;
            Some((parts.get(1).map_or("", |condition| condition.as_str()).to_owned(), parts[2].to_owned()))
        };
        all.filter_map(split).collect()
    }
}

/// Whether a variable sets up installers, coverage or the interpreter's surroundings, and not the tests.
pub(super) fn is_for_tools(name: &str) -> bool {
    pattern!(r"^(COVERAGE|PIP|UV|VIRTUALENV)_|^(PYTHON(PATH|UNBUFFERED|DONTWRITEBYTECODE)|PATH|HOME)$")
        .is_match(name)
}
