//! Tells whether a tree's dependencies differ from the base's, and how its ecosystems would install them.

use std::collections::BTreeSet;

use provost_core::{file_name, shell_quote};
use provost_ecosystems::is_lock_file;
use provost_sandbox::Error;
use serde_json::Value;

use crate::{Change, Listing, Store};

/// Where Python packages are installed. It goes ahead of the interpreter's own, which has the test runner.
pub(crate) const PYTHON_PACKAGES: &str = "/provost/python-packages";
/// The parts of a manifest that say what is installed have one of these in their names.
const DECLARING: [&str; 6] = ["dependenc", "overrides", "resolutions", "workspaces", "patch", "sources"];
/// The optional groups of a Python project that its tests are likely to need.
const TEST_GROUPS: [&str; 4] = ["dev", "test", "testing", "tests"];

#[derive(Default)]
pub(crate) struct Plan {
    /// The changed files that call for it.
    pub(crate) because: Vec<String>,
    /// Lines of bash, run from the root.
    pub(crate) steps: BTreeSet<String>,
    /// The folders whose `node_modules`, and all below, are made anew. Each is empty or ends in `/`.
    pub(crate) node_folders: Vec<String>,
    pub(crate) has_python: bool,
}

/// `installed` tells whether the environment has a dependency folder at a path.
pub(crate) fn plan(
    store: &Store,
    changes: &[Change],
    tree: &Listing,
    installed: &dyn Fn(&str) -> bool,
) -> Result<Plan, Error> {
    let mut plan = Plan::default();
    let has = |folder: &str, name: &str| tree.get(&format!("{folder}{name}")).is_some();
    for change in changes {
        let (path, name) = (change.path.as_str(), file_name(&change.path));
        let folders: Vec<&str> =
            [""].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[..=at])).collect();
        let topmost = |manifest| folders.iter().copied().find(|folder| has(folder, manifest));
        let (folder, step) = match name {
            // These two fetch more than a build needs, and the build itself says if anything is missing.
            "Cargo.toml" | "Cargo.lock" => (
                topmost("Cargo.toml"),
                "cargo fetch --target \"$(rustc -vV | sed -n 's/^host: //p')\" || true".into(),
            ),
            "go.mod" | "go.sum" => (
                folders.last().copied().filter(|folder| has(folder, "go.mod")),
                "go mod download || true".into(),
            ),
            "package.json" | "package-lock.json" | "npm-shrinkwrap.json" | "pnpm-lock.yaml" | "yarn.lock" => {
                let is_project = |folder: &&str| {
                    ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"]
                        .iter()
                        .any(|lock| has(folder, lock))
                        || installed(&format!("{folder}node_modules"))
                };
                let folder =
                    folders.iter().rev().copied().find(is_project).or_else(|| topmost("package.json"));
                (folder, node_step(&|lock| has(folder.unwrap_or_default(), lock)).into())
            }
            "pyproject.toml" | "uv.lock" if folders.len() == 1 || has("", "uv.lock") => {
                (Some(""), python_step(store, tree)?)
            }
            _ if is_requirements(path) => (Some(""), python_step(store, tree)?),
            _ => continue,
        };
        let is_fixture = path.split('/').any(|part| ["fixtures", "__fixtures__", "testdata"].contains(&part));
        let Some(folder) = folder.filter(|_| !is_fixture) else { continue };
        if declares_otherwise(store, change)? {
            plan.because.push(path.into());
            plan.has_python |= step.contains(PYTHON_PACKAGES);
            plan.node_folders.extend(
                ["npm", "pnpm", "yarn"].iter().any(|tool| step.starts_with(tool)).then(|| folder.into()),
            );
            plan.steps.insert(format!("(cd ./{} && {step})", shell_quote(folder)));
        }
    }
    Ok(plan)
}

fn is_requirements(path: &str) -> bool {
    let is_near_root =
        path.strip_prefix("requirements/").is_some_and(|name| !name.contains('/')) || !path.contains('/');
    is_near_root && path.contains("requirements") && path.ends_with(".txt") && !path.contains("doc")
}

fn node_step(has: &dyn Fn(&str) -> bool) -> &'static str {
    if has("pnpm-lock.yaml") {
        "pnpm install --frozen-lockfile"
    } else if has("yarn.lock") {
        "yarn install --frozen-lockfile"
    } else if has("package-lock.json") || has("npm-shrinkwrap.json") {
        "npm ci --no-audit --no-fund"
    } else {
        "npm install --no-audit --no-fund"
    }
}

fn python_step(store: &Store, tree: &Listing) -> Result<String, Error> {
    let by_uv = format!("uv pip install --python python3 --target {PYTHON_PACKAGES}");
    if tree.get("uv.lock").is_some() {
        return Ok(format!(
            "uv export --locked --no-emit-workspace --all-extras >/tmp/locked.txt && {by_uv} -r /tmp/locked.txt"
        ));
    }
    let files = tree.paths().iter().filter(|path| is_requirements(path));
    let mut wanted: Vec<String> = files.map(|path| format!("-r {}", shell_quote(path))).collect();
    if let Some(bytes) = store.read_file(tree.get("pyproject.toml"))? {
        let project = parse("pyproject.toml", &bytes).unwrap_or_default();
        let groups = [&project["project"]["optional-dependencies"], &project["dependency-groups"]];
        let for_tests = groups.into_iter().flat_map(|groups| TEST_GROUPS.map(|name| &groups[name]));
        let lists = for_tests.chain([&project["project"]["dependencies"]]).filter_map(Value::as_array);
        // A group may name the project's own extras, which are not to be fetched from an index.
        let own = format!("{}[", project["project"]["name"].as_str().unwrap_or_default());
        wanted.extend(
            lists.flatten().filter_map(Value::as_str).filter(|it| !it.starts_with(&own)).map(shell_quote),
        );
        if !project["tool"]["poetry"]["dependencies"].is_null() {
            wanted.push(".".into());
        }
    }
    if wanted.is_empty() {
        return Ok("true".into());
    }
    let wanted = wanted.join(" ");
    Ok(format!(
        "if python3 -c 'import pip' 2>/dev/null; then python3 -m pip install --disable-pip-version-check --target \
         {PYTHON_PACKAGES} {wanted}; else {by_uv} {wanted}; fi"
    ))
}

/// A manifest also holds scripts and tools' settings, whose change installs nothing.
fn declares_otherwise(store: &Store, change: &Change) -> Result<bool, Error> {
    let name = file_name(&change.path);
    if is_lock_file(name) || !(name.ends_with(".toml") || name.ends_with(".json")) {
        return Ok(true);
    }
    let mut sides = [Vec::new(), Vec::new()];
    for (entry, found) in [&change.before, &change.after].into_iter().zip(&mut sides) {
        let bytes = store.read_file(entry.as_ref())?;
        bytes.and_then(|bytes| parse(name, &bytes)).inspect(|manifest| declarations("", manifest, found));
        found.sort_by(|one, other| one.0.cmp(&other.0));
    }
    Ok(sides[0] != sides[1])
}

fn parse(name: &str, bytes: &[u8]) -> Option<Value> {
    if name.ends_with(".json") { serde_json::from_slice(bytes).ok() } else { toml::from_slice(bytes).ok() }
}

fn declarations(place: &str, value: &Value, found: &mut Vec<(String, Value)>) {
    for (name, member) in value.as_object().into_iter().flatten().filter(|(name, _)| *name != "scripts") {
        let place = format!("{place}/{name}");
        let is_empty = member.as_object().is_some_and(|it| it.is_empty())
            || member.as_array().is_some_and(Vec::is_empty);
        if DECLARING.iter().any(|sign| name.to_lowercase().contains(sign)) && !is_empty {
            found.push((place, member.clone()));
        } else {
            declarations(&place, member, found);
        }
    }
}
