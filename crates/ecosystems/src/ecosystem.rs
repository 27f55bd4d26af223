//! The interface between Provost and one language.

use provost_core::Lines;

use crate::{
    focus::Selected,
    grammar::Grammar,
    install::Install,
    mask::Span,
    pins::{Pin, first_word},
    refresh::Refresh,
    report::{
        findings::{Findings, Read},
        lines::{self, Record},
    },
    rule::Rule,
    toolchains::{Search, Toolchains},
    tree::Tree,
    usage::Usage,
};

/// All that Provost knows about one language. The first four methods are enough to have its tests found and run, if
/// its runner writes JUnit XML or TAP. No method starts a process.
pub(crate) trait Ecosystem: Sync {
    fn name(&self) -> &'static str;

    /// The files, programs and variables that belong to the language.
    fn names(&self) -> Names;

    /// A shell command that prints the toolchain's version on one line, for the verdict.
    fn version_command(&self) -> &'static str;

    /// The command that runs the tests in `tree`, if it has any. `installed` says whether a program or module is there.
    fn test_command(&self, tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Option<String>;

    /// The commands of the linters, formatters and type checkers that the project at the top of `tree` uses.
    fn linters(&self, _tree: &dyn Tree, _usage: &Usage<'_>) -> Vec<String> {
        Vec::new()
    }

    /// True if `command`, which names one of the language's programs, is known to build nothing and to run one test
    /// at a time.
    fn runs_on_one_core(&self, _command: &str, _tree: &dyn Tree) -> bool {
        false
    }

    /// True if the test command is worth running only when no other language has one.
    fn seems_untested(&self, _tree: &dyn Tree) -> bool {
        false
    }

    /// True if its manifests often lie in other languages' repositories, as a Gemfile does for a documentation site.
    /// A folder is then its project only if it has tests there.
    fn is_often_incidental(&self) -> bool {
        false
    }

    /// Adds the user's toolchain, caches and mirrors to `found`. A toolchain in the system's folders needs nothing.
    fn find_toolchain(&self, _search: &Search<'_>, _found: &mut Toolchains) {}

    /// The pin to the version `text`, which `file` names.
    fn pin(&self, file: &str, text: &str) -> Pin {
        Pin::new(self.name(), self.version_command(), self.names().install_version, file, text)
    }

    /// The pin in `text`, which is that of one of [`Names::pin_files`].
    fn read_pin(&self, file: &str, text: &str) -> Option<Pin> {
        Some(self.pin(file, first_word(text)?))
    }

    /// The versions that the project in `folder` says it works with, which guide the choice where nothing is pinned.
    fn supported_versions(&self, _tree: &dyn Tree, _folder: &str) -> Option<Pin> {
        None
    }

    /// How to install what the tests in `folders` need.
    fn installs(&self, _tree: &dyn Tree, _folders: &[String], _found: &Toolchains) -> Vec<Install> {
        Vec::new()
    }

    /// Adds to `refresh` what the packages installed for `folders` may hold of the repository's own files.
    fn plan_refresh(&self, _tree: &dyn Tree, _folders: &[String], _refresh: &mut Refresh) {}

    /// What makes the language's package manager install into `$KEPT` during a `setup` command: variables for that
    /// command alone, and a script that is run with `before-setup` and `after-setup`.
    fn around_setup(&self) -> Install {
        Install::default()
    }

    /// The reader of the sessions that a shim or a reporter labels with `runner`.
    fn reader(&self, _runner: &str) -> Option<Reader> {
        None
    }

    /// Reads what an uninstrumented runner printed. False if nothing in it is recognised.
    fn read_output(&self, _output: &str, _found: &mut Findings) -> Read<bool> {
        Ok(false)
    }

    /// What the language's shim needs to run only the selected tests, which it finds in `focus/LANGUAGE.selected`.
    /// `root` is the absolute folder of `tree`.
    fn plan_selection(&self, _selected: &Selected, _tree: &dyn Tree, _root: &str) -> Option<String> {
        None
    }

    /// True if the language's instrumentation can tell which lines of the file at `path` run.
    fn measures(&self, _path: &str) -> bool {
        false
    }

    /// Further files that the instrumentation needs when lines are watched, by their paths in the scratch folder.
    fn coverage_files(&self, _tree: &dyn Tree, _root: &str) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Reads what the instrumentation added to `coverage/LANGUAGE`. `watched` has absolute paths.
    fn read_coverage(&self, text: &str, _watched: &Lines, _found: &mut Findings) -> Option<Vec<Record>> {
        lines::parse(text)
    }

    /// What the language's conventions say of a path.
    fn role(&self, _path: &str) -> Role {
        Role::Source
    }

    /// Whether a [`Role::Mixed`] file is all tests. `text` is the tests side's version if there is one.
    fn is_wholly_tests(&self, _file: &Versions<'_>, _text: &str) -> bool {
        false
    }

    /// A [`Role::Mixed`] file with the product of `code` and the tests of `tests`. `None` leaves `code` as it is.
    fn graft(&self, _path: &str, _code: Option<&str>, _tests: Option<&str>) -> Option<String> {
        None
    }

    /// How to search the source file at `path` for code that could fool a runner, if it is in this language.
    fn syntax(&self, _path: &str) -> Option<&'static dyn Syntax> {
        None
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Names {
    /// A repository uses the language if one of its paths has one of these endings.
    pub(crate) signs: &'static [&'static str],
    /// A folder with one of these files is a project.
    pub(crate) manifests: &'static [&'static str],
    pub(crate) lock_files: &'static [&'static str],
    /// A command that names one of these programs needs the language.
    pub(crate) programs: &'static [&'static str],
    /// The language's own files that pin its toolchain.
    pub(crate) pin_files: &'static [&'static str],
    /// What asdf and mise call the toolchain.
    pub(crate) tool_names: &'static [&'static str],
    /// The command that installs the toolchain, with `VERSION` for the version.
    pub(crate) install_version: &'static str,
    /// How the names of its linters' and type checkers' settings files begin.
    pub(crate) linter_files: &'static [&'static str],
    /// How the names of files begin that configure or run its tools, and are no part of the product.
    pub(crate) tool_files: &'static [&'static str],
    /// The runners that run only the tests that are selected, or not many more.
    pub(crate) runners_selecting: &'static [&'static str],
    /// The runners that take longer with coverage, and need no new build to run without it.
    pub(crate) runners_slowed_by_coverage: &'static [&'static str],
    /// The runners whose ids begin with the folder of the test, by which a workspace's members can be told apart.
    pub(crate) runners_naming_folders: &'static [&'static str],
    /// The programs that `assets/shim.bash` stands in for while tests run.
    pub(crate) shimmed: &'static [&'static str],
    /// Files that make a runner report every case, each as its path and its text.
    pub(crate) reporters: &'static [(&'static str, &'static str)],
    /// Variables for every sandbox.
    pub(crate) variables: &'static [(&'static str, &'static str)],
    /// Variables that switch off a cache which an edit can leave stale. A tree under test is never edited, and lacks them.
    pub(crate) editing_variables: &'static [(&'static str, &'static str)],
    /// Variables without which a package manager waits for a network that is not there.
    pub(crate) offline_variables: &'static [(&'static str, &'static str)],
    /// Variables that confine a package manager to its download cache while there is no network. Checks have no such
    /// cache and lack them, so a test can use a registry that it starts on loopback.
    pub(crate) cache_only_variables: &'static [(&'static str, &'static str)],
}

impl Names {
    /// Whether `command` names one of the language's programs.
    pub(crate) fn are_in(&self, command: &str) -> bool {
        let mut words = command.split(|letter: char| !letter.is_alphanumeric() && !"._-".contains(letter));
        words.any(|word| self.programs.contains(&word))
    }
}

/// What a file is to a project's tests. If two conventions speak of one path, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Source,
    /// May hold both product and tests, so [`graft`](crate::graft()) needs the bytes.
    Mixed,
    /// Tests and their data.
    Test,
    RunnerConfig,
}

/// One file on the two sides of a graft. `None` is an absent file.
pub(crate) struct Versions<'a> {
    pub(crate) path: &'a str,
    pub(crate) code: Option<&'a [u8]>,
    pub(crate) tests: Option<&'a [u8]>,
}

/// A runner's name as people know it, and the function that reads its session.
pub(crate) enum Reader {
    /// The session was written by a reporter inside the runner.
    Reporter(&'static str, fn(&'static str, &str, &mut Findings) -> Read),
    /// The session is the runner's output, as a shim kept it.
    Output(&'static str, fn(&str, &mut Findings) -> Read<bool>),
}

/// Enough of a language's grammar to search its code.
pub(crate) trait Syntax: Sync {
    /// The comment or string that begins at `at`. `previous` is the last byte of code before it.
    fn span(&self, source: &str, at: usize, previous: u8) -> Option<Span>;

    fn rules(&self) -> &'static [Rule];

    /// How to outline a file. Without it, a change is neither told from a comment nor watched for coverage.
    fn grammar(&self) -> Option<&'static Grammar> {
        None
    }

    /// True if what follows `line` runs only when the file is started as a program.
    fn opens_main(&self, line: &str) -> bool;

    /// True if the file's own text shows that it is a program. `code` is `source` without comments and strings.
    fn is_program(&self, _code: &str, source: &str) -> bool {
        source.starts_with("#!/")
    }

    /// True if the runner takes a file of this name for a test, wherever it is.
    fn is_test_name(&self, _name: &str) -> bool {
        false
    }

    /// True if `line` is an attribute that makes the next item a test.
    fn marks_test(&self, _line: &str) -> bool {
        false
    }

    /// Where a test file may have a main function of its own: whether that of `code` goes on to run the tests.
    fn test_main_runs_tests(&self, _code: &str) -> Option<bool> {
        None
    }
}
