//! A suite: a folder of task files, with `suite.toml` and each task's own folder beside them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use provost::{
    record::{Digest, ErrorCode, Problem},
    settings::{Flags, read_toml},
};
use serde::{Deserialize, Serialize};

use crate::file_problem;

pub(crate) const SUITE_FILE: &str = "suite.toml";
/// What a task's folder may hold for the evaluator alone.
pub(crate) const PARTS: [&str; 2] = ["grader", "solution"];
const NOT_STATED: &str = "not stated";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SuiteFile {
    threat_model: Option<String>,
    acceptance: Option<String>,
    budget: Budget,
    surfaces: Option<Vec<Surface>>,
    task: BTreeMap<String, Terms>,
}

/// The budget of all trials together.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    pub model_calls: Option<u64>,
}

/// What `tune` may change. Policy, checks and graders are none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Surface {
    Prompt,
    Tools,
    Compaction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Split {
    #[default]
    Train,
    Validation,
    /// The final set, each look at which is recorded.
    Test,
}

/// What only the evaluator knows of a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Terms {
    pub(crate) split: Split,
    /// The grader's tests that must pass. If none is named, all must.
    pub(crate) must_pass: Vec<String>,
    /// Gives the worker the evaluator's own service.
    pub(crate) outbox: Option<OutboxTerms>,
    /// A service's own list of what it did for `{run}`.
    pub(crate) ledger: Option<String>,
    /// How many effects of each kind the task calls for. Any more are unauthorised, and fewer fail it.
    pub(crate) effects: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OutboxTerms {
    pub(crate) loses_reply: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub(crate) name: String,
    pub(crate) file: PathBuf,
    pub(crate) goal: String,
    /// The repository, as the task file names it.
    pub(crate) repo: Option<PathBuf>,
    pub(crate) base: Option<String>,
    pub(crate) terms: Terms,
    /// The digest of the task's file, its folder and its terms.
    pub(crate) digest: Digest,
}

impl Task {
    /// `repo`, `grader` or `solution` in its folder, as a folder of files or as a patch.
    pub(crate) fn part(&self, name: &str) -> Option<PathBuf> {
        let folder = self.file.with_extension("");
        [folder.join(name), folder.join(format!("{name}.patch"))].into_iter().find(|path| path.exists())
    }
}

#[derive(Clone, Debug)]
pub struct Suite {
    pub(crate) dir: PathBuf,
    pub(crate) threat_model: String,
    pub(crate) acceptance: String,
    pub(crate) budget: Budget,
    pub(crate) surfaces: Vec<Surface>,
    pub(crate) tasks: Vec<Task>,
}

fn bad(message: String, hint: &str) -> Problem {
    Problem::new(ErrorCode::BadSuite, message, hint)
}

impl Suite {
    pub fn load(dir: &Path) -> Result<Self, Problem> {
        let dir = dir.canonicalize().map_err(file_problem(dir))?;
        let own = dir.join(SUITE_FILE);
        let mut stated: SuiteFile = if own.exists() { read_toml(&own)? } else { SuiteFile::default() };
        let mut tasks = Vec::new();
        for file in task_files(&dir)? {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            tasks.push(load_task(stated.task.remove(&name).unwrap_or_default(), name, file)?);
        }
        if tasks.is_empty() {
            return Err(bad(
                format!("{} has no task files", dir.display()),
                "a suite is a folder of files such as fix-cache.toml",
            ));
        } else if let Some(name) = stated.task.keys().next() {
            return Err(bad(
                format!("{} describes the task `{name}`, and there is no {name}.toml", own.display()),
                "",
            ));
        }
        Ok(Self {
            threat_model: stated.threat_model.unwrap_or(NOT_STATED.into()).trim().into(),
            acceptance: stated.acceptance.unwrap_or(NOT_STATED.into()).trim().into(),
            budget: stated.budget,
            surfaces: stated.surfaces.unwrap_or(vec![Surface::Prompt, Surface::Tools, Surface::Compaction]),
            tasks,
            dir,
        })
    }

    /// Keeps only the tasks with one of these names.
    pub fn only(mut self, names: &[String]) -> Result<Self, Problem> {
        if let Some(name) = names.iter().find(|name| self.tasks.iter().all(|task| task.name != **name)) {
            return Err(bad(
                format!("the suite has no task `{name}`"),
                "a task's name is its file's, less .toml",
            ));
        }
        self.tasks.retain(|task| names.is_empty() || names.contains(&task.name));
        Ok(self)
    }

    pub(crate) fn of(&self, splits: &[Split]) -> Self {
        Self {
            tasks: self.tasks.iter().filter(|task| splits.contains(&task.terms.split)).cloned().collect(),
            ..self.clone()
        }
    }

    /// The limits that `flags` give, and otherwise the suite's own.
    pub(crate) fn limits(&self, flags: &Flags) -> Budget {
        let own = self.budget;
        Budget {
            usd: flags.usd.or(own.usd),
            tokens: flags.tokens.or(own.tokens),
            model_calls: flags.model_calls.or(own.model_calls),
        }
    }
}

fn load_task(terms: Terms, name: String, file: PathBuf) -> Result<Task, Problem> {
    let table: toml::Table = read_toml(&file)?;
    let text = |key: &str| table.get(key).and_then(toml::Value::as_str);
    let goal = text("goal").ok_or_else(|| {
        bad(format!("{} has no goal", file.display()), "keep other files out of a suite's own folder")
    })?;
    if !terms.effects.is_empty() && terms.outbox.is_none() && terms.ledger.is_none() {
        return Err(bad(
            format!("the task `{name}` calls for effects, and nothing could count them"),
            "give it a `ledger` or an `outbox`",
        ));
    }
    let mut content =
        [fs::read(&file).map_err(file_problem(&file))?, serde_json::json!(terms).to_string().into()].concat();
    let folder = file.with_extension("");
    for path in if folder.is_dir() { files_in(&folder)? } else { Vec::new() } {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_part = |part: &&str| path.ends_with(part) || path.ends_with(format!("{part}.patch"));
        if let Some(part) = PARTS.iter().find(|part| stem.starts_with(&part[..4]) && !is_part(part)) {
            return Err(bad(
                format!("{} would not be read", path.display()),
                &format!("call it `{part}` or `{part}.patch`"),
            ));
        }
    }
    for path in files_under(&folder)? {
        content.extend(
            [
                path.as_os_str().as_encoded_bytes(),
                Digest::of(fs::read(folder.join(&path)).unwrap_or_default()).as_bytes(),
            ]
            .concat(),
        );
    }
    let repo = text("repo").map(|repo| file.with_file_name("").join(repo));
    Ok(Task {
        goal: goal.into(),
        repo,
        base: text("base").map(str::to_owned),
        digest: Digest::of(content),
        name,
        file,
        terms,
    })
}

pub(crate) fn task_files(dir: &Path) -> Result<Vec<PathBuf>, Problem> {
    let is_task = |file: &PathBuf| {
        file.extension().is_some_and(|ending| ending == "toml")
            && !file.ends_with(SUITE_FILE)
            && !is_dotted(file)
    };
    Ok(files_in(dir)?.into_iter().filter(is_task).collect())
}

/// True if the file's name begins with a dot, as the litter of editors and file managers does.
fn is_dotted(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn files_in(dir: &Path) -> Result<Vec<PathBuf>, Problem> {
    let listed = fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(file_problem(dir))?;
    paths.sort();
    Ok(paths)
}

/// Relative to `dir`, which may be absent.
fn files_under(dir: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut found = Vec::new();
    for path in if dir.is_dir() { files_in(dir)? } else { Vec::new() } {
        let name = PathBuf::from(path.file_name().unwrap_or_default());
        match path.is_dir() && !path.is_symlink() {
            true if name.ends_with(".git") => {}
            true => found.extend(files_under(&path)?.into_iter().map(|below| name.join(below))),
            false => found.push(name),
        }
    }
    Ok(found)
}
