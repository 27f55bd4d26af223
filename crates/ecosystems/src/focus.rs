//! What a run is asked for beyond its results, and the files that tell the instrumentation so.

use std::collections::BTreeSet;

use provost_core::{Lines, Selection};

/// What is asked of one run of a test command, beyond the results of its tests.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    /// The absolute folder of the repository, to which the paths here are relative.
    pub repository: String,
    /// The lines of which to learn whether they run.
    pub watched: Lines,
    /// `None` runs the whole suite.
    pub selection: Option<Selection>,
}

/// A [`Selection`] in the terms of one check.
#[derive(Clone, Debug)]
pub(crate) struct Selected {
    /// Paths from the check's folder, which begin with `../` if they are outside it.
    pub(crate) files: BTreeSet<String>,
    /// The selected ids. A numbered repeat or subtest also brings the id of the test that a runner can be asked for.
    pub(crate) tests: BTreeSet<String>,
}

impl Focus {
    pub(crate) fn absolute(&self, path: &str) -> String {
        format!("{}/{path}", self.repository.trim_end_matches('/'))
    }

    /// The selection, for a check in the absolute folder `root`.
    pub(crate) fn selected(&self, root: &str) -> Option<Selected> {
        let selection = self.selection.as_ref()?;
        let files = selection.files.iter().map(|path| relative(root, &self.absolute(path))).collect();
        let mut tests = selection.tests.clone();
        for number in [pattern!(r" #\d+$"), pattern!(r" \[subtest \d+\]( #\d+)?$")] {
            tests.extend(selection.tests.iter().map(|id| number.replace(id, "").into_owned()));
        }
        Some(Selected { files, tests })
    }

    /// `focus/selection.json`, which reporters read.
    pub(crate) fn selection_file(&self, root: &str) -> Option<String> {
        let files: Vec<_> = self.selection.as_ref()?.files.iter().map(|path| self.absolute(path)).collect();
        Some(
            serde_json::json!({ "root": root, "files": files, "tests": self.selected(root)?.tests })
                .to_string(),
        )
    }

    /// The watched lines of the files that `measures` accepts.
    pub(crate) fn watched_where(&self, measures: impl Fn(&str) -> bool) -> Lines {
        let wanted = self.watched.iter().filter(|(path, lines)| !lines.is_empty() && measures(path));
        wanted.map(|(path, lines)| (path.clone(), lines.clone())).collect()
    }

    /// `focus/LANGUAGE.watched`: the repository's folder, and then each file's absolute path and its lines.
    /// A NUL ends each field, so that any program can read it without a parser.
    pub(crate) fn watched_file(&self, watched: &Lines) -> String {
        let files = watched.iter().map(|(path, lines)| {
            let lines: Vec<_> = lines.iter().map(u32::to_string).collect();
            format!("{}\0{}\0", self.absolute(path), lines.join(" "))
        });
        format!("{}\0{}", self.absolute(""), files.collect::<String>())
    }
}

/// The way from the absolute folder `root` to the absolute `path`.
pub(crate) fn relative(root: &str, path: &str) -> String {
    let mut base = root;
    let mut up = String::new();
    loop {
        match path.strip_prefix(base) {
            Some("") => return up.trim_end_matches('/').to_owned(),
            Some(rest) if rest.starts_with('/') => return up + &rest[1..],
            _ if base.is_empty() => return path.to_owned(),
            _ => (base, up) = (crate::tree::folder(base), up + "../"),
        }
    }
}
