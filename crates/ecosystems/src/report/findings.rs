//! Collects what the readers find, under the limits and naming rules that they all share.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt::Display,
};

use provost_core::{Case, CaseStatus, Ending, TestRun};

use crate::{
    focus::{self, Selected},
    report::{MAX_DEPTH, diagnose, text},
    tree,
    tree::Tree,
};

const MAX_CASES: usize = 1_000_000;
/// A long name that many cases share would otherwise cost their product in time and memory.
const MAX_TEXT_BYTES: usize = 256 << 20;

/// Why a run cannot be read.
pub(crate) struct Refusal(pub String);

pub(crate) type Read<T = ()> = Result<T, Refusal>;

impl Refusal {
    pub(crate) fn malformed(what: &str, error: impl Display) -> Self {
        Self(format!("the {what} is malformed: {}", text::bounded(&error.to_string())))
    }

    pub(crate) fn too_deep() -> Self {
        Self(format!("the report is nested more than {MAX_DEPTH} deep"))
    }
}

/// A case whose family is known only once its siblings are: those that one line of source generated.
pub(crate) struct Titled {
    pub file: String,
    pub titles: Vec<String>,
    pub site: Option<String>,
    pub status: CaseStatus,
    pub detail: String,
}

pub(crate) struct Findings<'a> {
    root: &'a str,
    scratch: &'a str,
    pub tree: &'a dyn Tree,
    /// The folder in which the runner being read was started, relative to the root.
    pub dir: String,
    pub selected: Option<Selected>,
    pub cut: Option<String>,
    pub unavailable: Option<String>,
    runners: Vec<&'static str>,
    cases: BTreeMap<String, Case>,
    repeats: HashMap<String, usize>,
    load_errors: BTreeMap<String, String>,
    missing_modules: BTreeSet<String>,
    files: HashMap<String, String>,
    text_bytes: usize,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(root: &'a str, scratch: &'a str, tree: &'a dyn Tree) -> Self {
        Self {
            root,
            scratch,
            tree,
            dir: String::new(),
            selected: None,
            cut: None,
            unavailable: None,
            runners: Vec::new(),
            cases: BTreeMap::new(),
            repeats: HashMap::new(),
            load_errors: BTreeMap::new(),
            missing_modules: BTreeSet::new(),
            files: HashMap::new(),
            text_bytes: 0,
        }
    }

    pub(crate) fn runner(&mut self, name: &'static str) {
        if !self.runners.contains(&name) {
            self.runners.push(name);
        }
    }

    pub(crate) fn has_runner(&self) -> bool {
        !self.runners.is_empty()
    }

    pub(crate) fn has_results(&self) -> bool {
        !self.cases.is_empty() || !self.load_errors.is_empty()
    }

    pub(crate) fn enter(&mut self, absolute: &str) {
        self.dir = self.relative(absolute);
    }

    /// A path that a runner gave, relative to the root.
    pub(crate) fn relative(&self, path: &str) -> String {
        let path = path.strip_prefix("file://").unwrap_or(path);
        if !path.starts_with('/') {
            return tree::join(&self.dir, path.strip_prefix("./").unwrap_or(path));
        }
        focus::relative(self.root, path)
    }

    /// A file of the tree, read at most once.
    pub(crate) fn file(&mut self, path: &str) -> &str {
        self.files.entry(path.to_owned()).or_insert_with(|| tree::text(self.tree, path))
    }

    /// The text of the file at the absolute `path`, if it is in the tree.
    pub(crate) fn source(&self, path: &str) -> Option<String> {
        let path = focus::relative(self.root, path);
        tree::has(self.tree, &path).then(|| tree::text(self.tree, &path))
    }

    /// Takes out the paths that differ from one machine or run to the next.
    fn portable(&self, text: &str) -> String {
        if !text.contains('/') {
            return text.to_owned();
        }
        let text =
            if self.scratch.is_empty() { text.to_owned() } else { text.replace(self.scratch, "<scratch>") };
        if self.root.is_empty() {
            return text;
        }
        text.replace(&format!("file://{}/", self.root), "").replace(&format!("{}/", self.root), "")
    }

    pub(crate) fn tidy(&self, detail: &str) -> String {
        text::bounded(&self.portable(detail))
    }

    /// Accounts for text that a reader is about to build or copy.
    pub(crate) fn spend(&mut self, bytes: usize) -> Read {
        self.text_bytes += bytes;
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(Refusal(format!(
                "names and messages are over the limit of {} MiB",
                MAX_TEXT_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// Adds a case. One whose id is taken is numbered, so that neither hides the other.
    pub(crate) fn case(&mut self, id: &str, status: CaseStatus, detail: &str, family: Option<&str>) -> Read {
        if self.cases.len() >= MAX_CASES {
            return Err(Refusal(format!("there are more than {MAX_CASES} tests")));
        }
        self.spend(id.len() + detail.len() + family.map_or(0, str::len))?;
        let name = self.portable(id);
        let detail = match (status, self.tidy(detail)) {
            (CaseStatus::Passed, _) => String::new(),
            (CaseStatus::Failed, detail) if detail.is_empty() => "failed with no message".to_owned(),
            (_, detail) => detail,
        };
        let mut family = family.map(|family| self.portable(family));
        let mut id = name.clone();
        if let Some(first) = self.cases.get_mut(&name) {
            let shared = first.family.get_or_insert_with(|| name.clone());
            family.get_or_insert_with(|| shared.clone());
            let count = self.repeats.entry(name.clone()).or_insert(1);
            while self.cases.contains_key(&id) {
                *count += 1;
                id = format!("{name} #{count}");
            }
        }
        self.cases.insert(id, Case { status, detail, family });
        Ok(())
    }

    /// Adds cases that are named `file > suite > title`.
    pub(crate) fn titled(&mut self, cases: &[Titled]) -> Read {
        fn site(case: &Titled) -> Option<(&str, &[String], &str)> {
            Some((&case.file, case.titles.split_last()?.1, case.site.as_deref()?))
        }
        let ids: Vec<_> = cases.iter().map(|case| titled_id(&case.file, &case.titles)).collect();
        let tests: BTreeSet<&str> = ids.iter().map(String::as_str).collect();
        let mut generated = HashMap::new();
        for site in cases.iter().filter_map(site) {
            *generated.entry(site).or_insert(0) += 1;
        }
        for (case, id) in cases.iter().zip(&ids) {
            if case.status == CaseStatus::Skipped && self.is_left_out(&case.file, id) {
                continue;
            }
            let parent = titled_id(&case.file, case.titles.split_last().map_or(&[], |(_, outer)| outer));
            let family = if case.titles.len() > 1 && tests.contains(parent.as_str()) {
                Some(parent)
            } else {
                site(case).filter(|site| generated[site] > 1).map(|_| format!("{parent} > *"))
            };
            self.case(id, case.status, &case.detail, family.as_deref())?;
        }
        Ok(())
    }

    /// Whether a test of `file` was not selected. Some runners report such a test as skipped.
    fn is_left_out(&self, file: &str, id: &str) -> bool {
        let asked = |it: &Selected| it.files.contains(file) || it.tests.contains(&self.portable(id));
        !file.is_empty() && self.selected.as_ref().is_some_and(|selected| !asked(selected))
    }

    pub(crate) fn load_error(&mut self, what: &str, detail: &str) -> Read {
        self.spend(what.len() + detail.len())?;
        let detail = self.portable(detail);
        self.missing_modules.extend(diagnose::missing_modules(&detail));
        let what = if what.is_empty() { ".".to_owned() } else { self.portable(what) };
        self.load_errors.entry(what).or_insert_with(|| text::bounded(&detail));
        Ok(())
    }

    pub(crate) fn cut_short(&mut self, reason: impl Into<String>) {
        self.cut.get_or_insert_with(|| reason.into());
    }

    pub(crate) fn unavailable(&mut self, reason: &str) {
        if self.unavailable.is_none() {
            self.unavailable = Some(self.tidy(reason));
        }
    }

    pub(crate) fn forget_cases(&mut self) {
        self.cases.clear();
        self.repeats.clear();
    }

    pub(crate) fn into_run(self, exit: Option<i32>, ending: Ending) -> TestRun {
        let Self { runners, cases, load_errors, missing_modules, .. } = self;
        TestRun {
            runner: runners.join(", "),
            exit,
            ending,
            cases,
            load_errors,
            missing_modules,
            ..TestRun::default()
        }
    }
}

pub(crate) fn titled_id(file: &str, titles: &[String]) -> String {
    let parts = std::iter::once(file).chain(titles.iter().map(String::as_str));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" > ")
}

/// A name, with the file, package or folder that sets it apart from others like it.
pub(crate) fn qualified(place: &str, name: &str) -> String {
    if place.is_empty() { name.to_owned() } else { format!("{place} > {name}") }
}
