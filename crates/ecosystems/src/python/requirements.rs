//! Gathers what a Python project and its tests need, from wherever projects write that down.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::{layout::PROJECT_FILES, poetry, tox::Tox};
use crate::tree::{self, Tree, entries, file_name, folder, has, join, resolve, strings, test_workflows};

/// How deep dependency groups may include each other.
const MAX_GROUP_DEPTH: usize = 8;

/// A project of the repository. It is installed in place, so that its tests import the tree that they are in.
#[derive(Debug, Default, Serialize)]
pub(super) struct Project {
    pub(super) name: String,
    pub(super) extras: BTreeSet<String>,
    /// False if it is only a list of dependencies, and cannot be built.
    pub(super) is_package: bool,
    /// What building it needs.
    pub(super) builders: Vec<String>,
    /// True if only its build can tell what it depends on.
    pub(super) is_dynamic: bool,
    /// True if its tests need it to be installed, and not only importable.
    pub(super) needs_metadata: bool,
    pub(super) has_extension: bool,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Requirements {
    /// Lines that pip takes.
    pub(super) wanted: Vec<String>,
    pub(super) constraints: Vec<String>,
    /// Lines that name further indexes.
    pub(super) options: Vec<String>,
    /// By folder.
    pub(super) projects: BTreeMap<String, Project>,
    #[serde(skip)]
    pub(super) inputs: BTreeSet<String>,
    /// Files from which a build may read the project's dependencies.
    #[serde(skip)]
    pub(super) read_by_builds: BTreeSet<String>,
    /// The dependency groups that were chosen.
    #[serde(skip)]
    pub(super) groups: BTreeSet<String>,
}

/// One of the lists of requirements that a project keeps for a purpose.
enum Source {
    Extra(String),
    Group(String),
    Lines(Vec<String>),
    File(String),
}

impl Requirements {
    /// Adds the project in `dir`, and what its tests need.
    pub(super) fn add_tested(&mut self, tree: &dyn Tree, dir: &str) {
        self.add_project(tree, dir);
        self.add_file(tree, &join(dir, "requirements.txt"), false);
        let (for_tests, mut others): (Vec<_>, Vec<_>) =
            sources(tree, dir).into_iter().partition(|(name, _)| is_for_tests(name));
        let before = self.wanted.len();
        self.add_sources(tree, dir, for_tests);
        // A list for development also has linters and the like, so it serves only where no other names the runner.
        if !self.wanted.iter().any(|line| line.to_lowercase().starts_with("pytest")) {
            others.retain(|(name, _)| ["default", "dev", "develop", "development"].contains(&name.as_str()));
            self.add_sources(tree, dir, others);
        }
        if dir.is_empty()
            && self.wanted.len() == before
            && self.projects.get(dir).is_none_or(|it| it.extras.is_empty())
        {
            self.add_workflows(tree);
        }
        self.inputs.extend(Some(join(dir, "tox.ini")).filter(|path| has(tree, path)));
    }

    /// Adds what the CI workflows for tests install by name, for a project that lists it nowhere else.
    fn add_workflows(&mut self, tree: &dyn Tree) {
        let is_tooling =
            pattern!(r"^(pip|wheel|build|twine|tox.*|nox|uv|poetry|hatch|pdm|codecov|coveralls|pre-commit)$");
        for path in test_workflows(tree) {
            self.inputs.insert(path.into());
            for command in
                pattern!(r"(?m)pip3? install ([^$#&|;\n\\]+)$").captures_iter(&tree::text(tree, path))
            {
                let joined = command[1].replace("-r ", "-r");
                let words = joined.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
                let named = words.filter(|word| {
                    !is_tooling.is_match(word) && (word.starts_with("-r") || !word.starts_with('-'))
                });
                named.for_each(|word| self.add_line(tree, "", "", word));
            }
        }
    }

    fn add_sources(&mut self, tree: &dyn Tree, dir: &str, sources: Vec<(String, Source)>) {
        for (_, source) in sources {
            match source {
                Source::Extra(name) => self.add_extra(tree, dir, &name),
                Source::Group(name) => self.add_group(tree, dir, &name, 0),
                Source::Lines(lines) => lines.iter().for_each(|line| self.add_line(tree, dir, dir, line)),
                Source::File(path) => self.add_file(tree, &path, false),
            }
        }
    }

    pub(super) fn add_project(&mut self, tree: &dyn Tree, dir: &str) {
        let manifests = PROJECT_FILES.map(|name| join(dir, name));
        if self.projects.contains_key(dir) || !manifests.iter().any(|path| has(tree, path)) {
            return;
        }
        self.inputs.extend(manifests.iter().filter(|path| has(tree, path)).cloned());
        let manifest = tree::toml(tree, &manifests[0]);
        self.projects.insert(dir.into(), project(tree, dir, &manifest));
        if self.projects[dir].is_dynamic {
            let text = manifests.iter().map(|path| tree::text(tree, path)).collect::<String>();
            let named = pattern!(r"[\w./-]+\.(txt|in|pip|json|ya?ml)\b")
                .find_iter(&text)
                .map(|found| file_name(found.as_str()));
            let named: BTreeSet<&str> = named.collect();
            let is_list = |path: &str| {
                path.contains("requirements")
                    || (named.contains(file_name(path)) && !path.contains("LICENSE"))
            };
            let own = tree
                .paths()
                .iter()
                .filter(|path| path.starts_with(dir) && is_list(path) && !path.ends_with(".py"));
            self.read_by_builds.extend(own.cloned());
        }
        // These come first, so that their names are known not to be for an index.
        let locals = entries(&manifest["tool"]["uv"]["sources"])
            .chain(entries(&manifest["tool"]["poetry"]["dependencies"]));
        let locals = locals.filter_map(|(_, source)| resolve(dir, source["path"].as_str()?));
        locals.for_each(|local| self.add_project(tree, &local));
        let listed = strings(&manifest["project"]["dependencies"]).map(str::to_owned);
        for line in listed.chain(poetry::requirements(&manifest["tool"]["poetry"]["dependencies"])) {
            self.add_line(tree, dir, dir, &line);
        }
    }

    fn add_extra(&mut self, tree: &dyn Tree, dir: &str, name: &str) {
        if self.projects.get_mut(dir).is_some_and(|project| project.extras.insert(name.into())) {
            let manifest = tree::toml(tree, &join(dir, "pyproject.toml"));
            strings(&manifest["project"]["optional-dependencies"][name])
                .for_each(|line| self.add_line(tree, dir, dir, line));
        }
    }

    fn add_group(&mut self, tree: &dyn Tree, dir: &str, name: &str, depth: usize) {
        let manifest = tree::toml(tree, &join(dir, "pyproject.toml"));
        let items = manifest["dependency-groups"][name].as_array().filter(|_| depth < MAX_GROUP_DEPTH);
        self.groups.extend(items.map(|_| name.into()));
        for item in items.into_iter().flatten() {
            item.as_str().inspect(|line| self.add_line(tree, dir, dir, line));
            item["include-group"].as_str().inspect(|inner| self.add_group(tree, dir, inner, depth + 1));
        }
    }

    fn add_file(&mut self, tree: &dyn Tree, path: &str, constrains: bool) {
        if !has(tree, path) || !self.inputs.insert(path.into()) {
            return;
        }
        let dir = self.projects.keys().rev().find(|dir| path.starts_with(*dir)).cloned().unwrap_or_default();
        for line in pattern!(r"\\\r?\n").replace_all(&tree::text(tree, path), " ").lines() {
            let line = pattern!(r"(^|\s)(#.*|--hash[= ]\S+)").replace_all(line, "");
            match line.trim() {
                line if constrains && line.starts_with(char::is_alphanumeric) => {
                    self.constraints.push(line.into())
                }
                line => self.add_line(tree, &dir, folder(path), line),
            }
        }
    }

    /// `dir` is where pip would run, and `beside` is the folder of the file that has the line.
    fn add_line(&mut self, tree: &dyn Tree, dir: &str, beside: &str, line: &str) {
        let included = pattern!(r"^(-r|-c|--requirement|--constraint)[= ]*(\S+)");
        let named = pattern!(r"^(?:-e|--editable)?[= ]*([\w./-]+)\s*(?:\[([^\]]*)\])?");
        if let Some(found) = included.captures(line) {
            let constrains = found[1].trim_start_matches('-').starts_with('c');
            resolve(beside, &found[2]).inspect(|path| self.add_file(tree, path, constrains));
        } else if pattern!(r"^(-i|--(extra-)?index-url|--pre$)").is_match(line) {
            self.options.push(line.into());
        } else if let Some(found) = named.captures(line).filter(|found| !found[1].starts_with('-')) {
            let at_path =
                resolve(dir, &found[1]).filter(|_| found[1].starts_with('.') || found[1].contains('/'));
            at_path.iter().for_each(|local| self.add_project(tree, local));
            let by_name = self.projects.iter().find(|(_, project)| project.name == normalise(&found[1]));
            match at_path
                .filter(|local| self.projects.contains_key(local))
                .or(by_name.map(|(dir, _)| dir.clone()))
            {
                Some(local) => {
                    let extras = found.get(2).map_or("", |extras| extras.as_str()).split(',').map(str::trim);
                    extras.filter(|it| !it.is_empty()).for_each(|extra| self.add_extra(tree, &local, extra));
                }
                None if let Some(archive) =
                    resolve(dir, &found[1]).filter(|it| it.ends_with(".whl") && has(tree, it)) =>
                {
                    self.wanted.push(format!("./{archive}"));
                    self.inputs.insert(archive);
                }
                None => self.wanted.push(line[found.get(1).map_or(0, |name| name.start())..].into()),
            }
        }
    }
}

/// A package's name as indexes compare it.
pub(super) fn normalise(name: &str) -> String {
    pattern!(r"[-_.]+").replace_all(&name.to_lowercase(), "-").into_owned()
}

fn is_for_tests(name: &str) -> bool {
    pattern!(r"^(hatch-|unit[-_]?|py)?test(s|ing)?([-_](core|base))?$").is_match(name)
}

fn project(tree: &dyn Tree, dir: &str, manifest: &Value) -> Project {
    let (table, poetry) = (&manifest["project"], &manifest["tool"]["poetry"]);
    let older = ["setup.cfg", "setup.py"].map(|name| tree::text(tree, &join(dir, name))).concat();
    let has_older = has(tree, &join(dir, "setup.py")) || older.contains("[metadata]");
    let in_older =
        pattern!(r#"(?m)^\s*name\s*=\s*['"]?([\w.-]+)"#).captures(&older).map(|found| found[1].to_owned());
    let name = table["name"].as_str().or(poetry["name"].as_str()).or(in_older.as_deref()).unwrap_or_default();
    let is_declined = manifest["tool"]["uv"]["package"] == false || poetry["package-mode"] == false;
    let has_scripts = ["scripts", "entry-points", "plugins"]
        .iter()
        .any(|key| table[key].is_object() || poetry[key].is_object());
    let mut builders: Vec<String> =
        strings(&manifest["build-system"]["requires"]).map(str::to_owned).collect();
    let has_backend = manifest["build-system"].is_object();
    if !has_backend {
        builders = vec!["setuptools".into(), "wheel".into()];
    }
    let is_package = !is_declined && (has_older || (!name.is_empty() && (has_backend || has_scripts)));
    let is_listed = |key| strings(&table["dynamic"]).any(|field| field.contains(key));
    let is_dynamic = is_listed("dependencies") || (has_older && table.is_null());
    let mut entry_points = tree.paths().iter().filter(|path| {
        path.strip_prefix(dir).is_some_and(|inner| inner.matches('/').count() <= 3)
            && path.ends_with("/__init__.py")
    });
    let reads_own = entry_points.by_ref().take(tree::MAX_SAMPLES).any(|path| {
        pattern!(r"importlib[._]metadata|importlib import metadata|pkg_resources")
            .is_match(&tree::text(tree, path))
    });
    let has_extension = has_extension(tree, dir, manifest);
    let needs_metadata =
        is_package && (is_dynamic || is_listed("version") || has_scripts || reads_own || has_extension);
    Project {
        name: normalise(name),
        extras: BTreeSet::new(),
        is_package,
        builders,
        is_dynamic,
        needs_metadata,
        has_extension,
    }
}

/// Whether the project in `dir` has code that must be compiled.
pub(super) fn has_extension(tree: &dyn Tree, dir: &str, manifest: &Value) -> bool {
    let compiles = |builder: &str| {
        pattern!(r"(?i)^(maturin|scikit.build|meson.python|setuptools.rust)").is_match(builder)
    };
    strings(&manifest["build-system"]["requires"]).any(compiles)
        || manifest["tool"]["setuptools"]["ext-modules"].is_array()
        || pattern!(r"\bExtension\(|cffi_modules").is_match(&tree::text(tree, &join(dir, "setup.py")))
}

/// Each list that the project in `dir` keeps, by the name of its purpose.
fn sources(tree: &dyn Tree, dir: &str) -> Vec<(String, Source)> {
    let manifest = tree::toml(tree, &join(dir, "pyproject.toml"));
    let (tool, lines) = (&manifest["tool"], |list| Source::Lines(strings(list).map(str::to_owned).collect()));
    let mut found = Vec::new();
    let mut add = |name: &str, source| found.push((name.to_lowercase(), source));
    entries(&manifest["project"]["optional-dependencies"])
        .for_each(|(name, _)| add(name, Source::Extra(name.clone())));
    entries(&manifest["dependency-groups"]).for_each(|(name, _)| add(name, Source::Group(name.clone())));
    entries(&tool["pdm"]["dev-dependencies"]).for_each(|(name, list)| add(name, lines(list)));
    add("dev", lines(&tool["uv"]["dev-dependencies"]));
    add("dev", Source::Lines(poetry::requirements(&tool["poetry"]["dev-dependencies"])));
    for (name, group) in entries(&tool["poetry"]["group"]) {
        add(name, Source::Lines(poetry::requirements(&group["dependencies"])));
    }
    let tox = [("test", &tool["tox"]["env_run_base"])];
    for (name, env) in entries(&tool["hatch"]["envs"]).map(|(name, env)| (name.as_str(), env)).chain(tox) {
        for key in
            ["dependencies", "extra-dependencies", "deps"].into_iter().filter(|key| env[key].is_array())
        {
            add(name, lines(&env[key]));
        }
        strings(&env["features"])
            .chain(strings(&env["extras"]))
            .for_each(|it| add(name, Source::Extra(it.into())));
        let groups = strings(&env["dependency_groups"]).chain(strings(&env["dependency-groups"]));
        groups.for_each(|group| add(name, Source::Group(group.into())));
    }
    let older = ["setup.cfg", "setup.py"].map(|name| tree::text(tree, &join(dir, name))).concat();
    for extra in
        pattern!(r#"(?m)(?:^|['"])(tests?|testing|dev)(?:['"]\]?\s*[:=]|\s*=)"#).captures_iter(&older)
    {
        if older.contains("extras") {
            add(&extra[1], Source::Extra(extra[1].into()));
        }
    }
    let tox = Tox::of(tree, dir);
    tox.names("extras").into_iter().for_each(|extra| add("test", Source::Extra(extra)));
    tox.names("dependency_groups").into_iter().for_each(|group| add("test", Source::Group(group)));
    add("test", Source::Lines(tox.requirements()));
    let file = pattern!(r"^(?:requirements[-_./](\w+)|(\w+)[-_/]requirements)\.txt$");
    for path in tree.paths() {
        let inner = if dir.is_empty() {
            Some(path.as_str())
        } else {
            path.strip_prefix(dir).and_then(|it| it.strip_prefix('/'))
        };
        let purpose = inner
            .filter(|it| it.ends_with(".txt"))
            .and_then(|it| file.captures(it))
            .and_then(|it| it.get(1).or(it.get(2)));
        purpose.inspect(|purpose| add(purpose.as_str(), Source::File(path.clone())));
    }
    found
}
