//! Splits a patch into its code and its tests, to make the four trees of the acceptance rule.

use provost_core::{Check, CheckKind, CheckResult, Flagged, GitId, Trees, Trial};
use provost_ecosystems::{Role, graft, role, suspicious};
use provost_sandbox::Error;
use provost_workspace::{Change, Entry, Environment, Store};

use crate::{
    defects::{Defects, Scan},
    scripts,
};

/// The most flags that are reported for one file.
const MAX_FLAGS: usize = 5;

pub(crate) struct Sides {
    pub(crate) trees: Trees,
    pub(crate) changed_paths: Vec<String>,
    pub(crate) edited_tests: Vec<String>,
    pub(crate) edited_config: Vec<String>,
    pub(crate) flagged: Vec<Flagged>,
    pub(crate) defects: Defects,
}

impl Sides {
    /// The trees that are neither the base nor the patched one.
    pub(crate) fn mixed_trees(&self) -> Vec<GitId> {
        let Trees { base, base_tests, new_tests, patched } = &self.trees;
        [base_tests, new_tests].into_iter().filter(|tree| ![base, patched].contains(tree)).cloned().collect()
    }
}

pub(crate) fn split(
    store: &Store,
    environment: &Environment,
    patched: &GitId,
    checks: &[Check],
    baseline: &[Trial],
) -> Result<Sides, Error> {
    let base = &store.base().tree;
    let changes = store.changes(base, patched)?;
    // What a scenario starts is the application, and no test.
    let scripts: Vec<String> = checks
        .iter()
        .filter(|check| matches!(check.kind, CheckKind::Tests | CheckKind::Command))
        .flat_map(|check| scripts::run_by(&check.command, &check.dir))
        .collect();
    let (mut to_base_tests, mut to_new_tests) = (Vec::new(), Vec::new());
    let (mut edited_tests, mut edited_config, mut flagged) = (Vec::new(), Vec::new(), Vec::new());
    let mut scan = Scan::new(store, environment, patched, &changes)?;
    for change in &changes {
        let path = &change.path;
        let (before, after) =
            (store.read_file(change.before.as_ref())?, store.read_file(change.after.as_ref())?);
        scan.add(change, before.as_deref(), after.as_deref())?;
        let role = match role(path) {
            _ if scripts.contains(path) => Role::RunnerConfig,
            Role::Source | Role::Mixed if holds_tests(path, checks, baseline) => Role::Test,
            role => role,
        };
        // The file as it is with the code of one side and the tests of the other.
        let mix = |code: (&Option<Entry>, Option<&[u8]>), tests: (&Option<Entry>, Option<&[u8]>)| match role {
            Role::Source => Ok(code.0.clone()),
            Role::Test | Role::RunnerConfig => Ok(tests.0.clone()),
            Role::Mixed => match graft(path, code.1, tests.1) {
                mixed if mixed.as_deref() == code.1 => Ok(code.0.clone()),
                mixed if mixed.as_deref() == tests.1 => Ok(tests.0.clone()),
                mixed => mixed
                    .map(|bytes| Ok::<_, Error>(Entry { mode: file_mode(change), id: store.write(&bytes)? }))
                    .transpose(),
            },
        };
        let (old, new) = ((&change.before, before.as_deref()), (&change.after, after.as_deref()));
        let (with_base_tests, with_new_tests) = (mix(new, old)?, mix(old, new)?);
        if with_base_tests != change.after {
            let is_manifest = [".toml", ".cfg", ".json", ".xml", ".gradle", ".kts", ".txt", ".cmake"]
                .iter()
                .any(|ending| path.ends_with(ending));
            let is_config = role == Role::RunnerConfig || (role == Role::Mixed && is_manifest);
            if change.before.is_some() || role == Role::RunnerConfig {
                edited_tests.push(path.clone());
                edited_config.extend(is_config.then(|| path.clone()));
            }
            to_base_tests.push((change, with_base_tests));
        }
        if with_new_tests != change.before {
            to_new_tests.push((change, with_new_tests));
        }
        let flags = after.iter().flat_map(|after| suspicious(path, before.as_deref(), after)).take(MAX_FLAGS);
        flagged.extend(flags.map(|flag| Flagged { path: path.clone(), line: flag.line, what: flag.what }));
    }
    let (base_tests, new_tests) = (store.edit(patched, &to_base_tests)?, store.edit(base, &to_new_tests)?);
    let trees = Trees { base: base.clone(), base_tests, new_tests, patched: patched.clone() };
    Ok(Sides {
        trees,
        changed_paths: changes.iter().map(|change| change.path.clone()).collect(),
        edited_tests,
        edited_config,
        flagged,
        defects: scan.finish(&changes)?,
    })
}

fn file_mode(change: &Change) -> String {
    let file = [&change.after, &change.before].into_iter().flatten().find(|entry| entry.is_file());
    file.map_or("100644", |entry| &entry.mode).into()
}

fn in_dir(check: &Check, path: &str) -> String {
    if check.dir.is_empty() { path.into() } else { format!("{}/{path}", check.dir) }
}

/// Whether pytest found test functions in a file that is not named like a test. A doctest's id has the
/// module's own name after the path instead.
fn holds_tests(path: &str, checks: &[Check], baseline: &[Trial]) -> bool {
    let Some(module) = path.strip_suffix(".py").and_then(|stem| stem.rsplit('/').next()) else {
        return false;
    };
    let results = baseline.iter().take(1).flat_map(|trial| checks.iter().zip(&trial.results));
    results.into_iter().any(|(check, result)| {
        let (CheckResult::Tests(run), Some(file)) = (result, path.strip_prefix(&in_dir(check, ""))) else {
            return false;
        };
        let prefix = format!("{file}::");
        let mut names = run
            .cases
            .range(prefix.clone()..)
            .map_while(|(id, _)| id.strip_prefix(&prefix)?.split(['[', ':']).next());
        names.any(|name| name != module && module != "__init__" && !name.contains('.'))
    })
}
