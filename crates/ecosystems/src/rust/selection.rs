//! Turns a selection into the targets and filters that `assets/rust/cargo.bash` gives to cargo or nextest.
//!
//! Packages are never named, since cargo would then choose other features and build again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::packages::{Packages, declared};
use crate::{
    focus::Selected,
    tree::{self, Tree, extension, file_name, folder, has, is_aside, join},
};

/// All of a command's arguments together may be 2 MiB on most systems.
const MAX_FILTER_BYTES: usize = 500_000;
const LIB: &str = "--lib";
const BINS: &str = "--bins";
const KINDS: [&str; 5] = ["lib", "bin", "test", "example", "bench"];

/// Which of a target's tests to run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Filter {
    All,
    Exact(String),
    /// Those whose names hold this text.
    Part(String),
}

struct Planner<'a> {
    tree: &'a dyn Tree,
    packages: Packages,
    /// By cargo's option for the target.
    filters: BTreeMap<String, BTreeSet<Filter>>,
    doctests: BTreeSet<String>,
}

/// Lines of the forms `pass NAME`, `NAME target OPTION`, `NAME filter ARGUMENT` and `nextest FILTERSET`.
/// A line `whole` says that `cargo test` cannot be narrowed, and `own-harness` that some target may refuse a filter.
pub(super) fn plan(selected: &Selected, tree: &dyn Tree) -> String {
    if !tree.paths().iter().any(|path| file_name(path) == "Cargo.toml") {
        return "pass all\nwhole\nnextest all()\n".to_owned();
    }
    let mut planner =
        Planner { tree, packages: Packages::new(tree), filters: BTreeMap::new(), doctests: BTreeSet::new() };
    let known = selected.tests.iter().all(|id| planner.add_test(id).is_some())
        && rust_files(selected, tree).all(|path| planner.add_file(path).is_some());
    let passes = planner.passes().filter(|lines| known && lines.len() < MAX_FILTER_BYTES);
    let filtersets = nextest_filtersets(selected, tree);
    let filtersets: String = filtersets.iter().map(|filterset| format!("nextest {filterset}\n")).collect();
    let filtersets = if filtersets.len() < MAX_FILTER_BYTES { &filtersets } else { "nextest all()\n" };
    passes.unwrap_or_else(|| "pass all\nwhole\n".to_owned()) + filtersets
}

fn rust_files<'a>(selected: &'a Selected, tree: &'a dyn Tree) -> impl Iterator<Item = &'a String> {
    selected
        .files
        .iter()
        .filter(|path| extension(path) == "rs" && (path.starts_with("../") || has(tree, path)))
}

fn is_test_name(name: &str) -> bool {
    pattern!(r"^[\w:#]+$").is_match(name)
}

fn nextest_filtersets(selected: &Selected, tree: &dyn Tree) -> BTreeSet<String> {
    // Binaries are not named, since nextest refuses the name of one that this tree lacks.
    let tests = selected.tests.iter().filter_map(|id| match id.split_once(" > ") {
        None => is_test_name(id).then(|| format!("test(={id})")),
        Some((binary, _)) if !pattern!(r"^[\w-]+(::[\w/-]+)?$").is_match(binary) => None,
        Some((_, name)) if is_test_name(name) => Some(format!("test(={name})")),
        Some(_) => Some("all()".to_owned()),
    });
    let files = rust_files(selected, tree).map(|path| match module_filter(tree, path) {
        Filter::Part(module) => format!("test(~{module})"),
        _ => "all()".to_owned(),
    });
    tests.chain(files).collect()
}

/// Whether the test of nextest that has this `id` and `name` was asked for. nextest reports the others as skipped.
pub(super) fn asks_nextest<'a>(
    selected: &'a Selected,
    tree: &dyn Tree,
) -> impl Fn(&str, &str) -> bool + use<'a> {
    let files: Vec<_> = rust_files(selected, tree).map(|path| module_filter(tree, path)).collect();
    move |id, name| {
        let holds = |filter: &Filter| !matches!(filter, Filter::Part(module) if !name.contains(module));
        selected.tests.contains(id) || files.iter().any(holds)
    }
}

/// The tests of a file have its module in their names, if a file beside or above it declares the module in the plain way.
fn module_filter(tree: &dyn Tree, path: &str) -> Filter {
    let module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")).unwrap_or(path);
    let (above, name) = (folder(module), file_name(module));
    let mut parents = ["mod.rs", "lib.rs", "main.rs"].map(|file| join(above, file)).to_vec();
    parents.push(format!("{above}.rs"));
    let declaration = format!("mod {name};");
    let is_declared = |parent: &String| {
        let text = tree::text(tree, parent);
        text.contains(&declaration) && !text.contains(&format!("{}\"", file_name(path)))
    };
    if is_test_name(name) && parents.iter().any(is_declared) {
        Filter::Part(format!("{name}::"))
    } else {
        Filter::All
    }
}

impl Planner<'_> {
    /// `None` if the test's target cannot be told. An id of another language adds nothing.
    fn add_test(&mut self, id: &str) -> Option<()> {
        let named =
            |name: &str| if is_test_name(name) { Filter::Exact(name.to_owned()) } else { Filter::All };
        if let Some((source, name)) = id.split_once(" > ").filter(|(source, _)| extension(source) == "rs") {
            return self.add(source, named(&pattern!(r" #\d+$").replace(name, "")));
        }
        if is_test_name(id) {
            // The root package's library, or else its binary, gives its tests no qualifier.
            if let Some((_, manifest)) = self.packages.holding("Cargo.toml") {
                let target = if self.library("", manifest).is_some() { LIB } else { BINS };
                self.filters.entry(target.to_owned()).or_default().insert(named(id));
            }
        } else if let Some(parts) = pattern!(r"^(.+?\.(?:rs|md))(?: - (.+?))?(?: #\d+)?$").captures(id) {
            // A file's name alone is the id of a target with a harness of its own, or of a crate's own examples.
            let is_bare = parts.get(2).is_none() && extension(&parts[1]) == "rs" && has(self.tree, &parts[1]);
            if is_bare && self.targets(&parts[1])?.iter().any(|target| self.has_own_harness(target)) {
                return self.add(&parts[1], Filter::All);
            }
            // rustdoc splits its arguments at spaces.
            let name = parts.get(2).map_or(file_name(&parts[1]), |item| item.as_str());
            self.doctests.insert(name.split_whitespace().last()?.trim_start_matches('-').to_owned());
        }
        Some(())
    }

    fn add_file(&mut self, path: &str) -> Option<()> {
        let (package, manifest) = self.packages.holding(path).filter(|_| !path.starts_with("../"))?;
        let has_doctests =
            manifest["lib"]["doctest"] != false && self.targets(path)?.iter().any(|it| it == LIB);
        let inside = path[package.len()..].trim_start_matches('/').split_whitespace().last()?.to_owned();
        let example = pattern!(r"```|~~~|(?m)^\s*//[/!] {5}|doc *= *");
        if has_doctests && example.is_match(&tree::text(self.tree, path)) {
            self.doctests.insert(inside.trim_start_matches('-').to_owned());
        }
        self.add(path, module_filter(self.tree, path))
    }

    fn add(&mut self, source: &str, filter: Filter) -> Option<()> {
        if has(self.tree, source) || source.starts_with("../") {
            for target in self.targets(source)? {
                let filter = if self.has_own_harness(&target) { Filter::All } else { filter.clone() };
                self.filters.entry(target).or_default().insert(filter);
            }
        }
        Some(())
    }

    fn library(&self, package: &str, manifest: &Value) -> Option<String> {
        let path = tree::resolve(package, manifest["lib"]["path"].as_str().unwrap_or("src/lib.rs"))?;
        has(self.tree, &path).then_some(path)
    }

    /// The source and the name of each of a package's integration tests.
    fn integration_tests(&self, package: &str, manifest: &Value) -> BTreeMap<String, String> {
        let declared = declared(manifest, "test");
        let tests = join(package, "tests/");
        let found = self.tree.paths().iter().filter_map(|path| {
            let inside = path.strip_prefix(&tests)?;
            let name = inside
                .strip_suffix("/main.rs")
                .or(inside.strip_suffix(".rs"))
                .filter(|it| !it.contains('/'))?;
            let is_target =
                manifest["package"]["autotests"] != false || declared.iter().any(|it| it["name"] == name);
            is_target.then(|| (path.clone(), name.to_owned()))
        });
        let placed = declared.iter().filter_map(|test| {
            Some((tree::resolve(package, test["path"].as_str()?)?, test["name"].as_str()?.to_owned()))
        });
        found.chain(placed).collect()
    }

    /// Cargo's options for the targets that may hold the file `source`.
    fn targets(&self, source: &str) -> Option<Vec<String>> {
        let (package, manifest) = self.packages.holding(source).filter(|_| !source.starts_with("../"))?;
        let tests = self.integration_tests(package, manifest);
        let option = |name: &String| pattern!(r"^[\w-]+$").is_match(name).then(|| format!("--test={name}"));
        let mut mains = tree::ancestors(folder(source)).map(|above| join(above, "main.rs"));
        let library = self.library(package, manifest);
        if let Some(name) = tests.get(source).or_else(|| mains.find_map(|main| tests.get(&main))) {
            Some(vec![option(name)?])
        } else if source.starts_with(&join(package, "tests/")) {
            tests.values().map(option).collect()
        } else if library.as_deref() == Some(source) {
            Some(vec![LIB.to_owned()])
        } else if source.starts_with(&join(package, "src/")) {
            let is_binary =
                source == join(package, "src/main.rs") || source.starts_with(&join(package, "src/bin/"));
            Some(
                [LIB, BINS][usize::from(is_binary || library.is_none())..]
                    .iter()
                    .map(|it| (*it).to_owned())
                    .collect(),
            )
        } else {
            None
        }
    }

    /// The declarations, in any package, of the targets that `option` names.
    fn declarations<'s>(&'s self, option: &'s str) -> impl Iterator<Item = &'s Value> {
        let name = option.strip_prefix("--test=");
        let kind = if name.is_some() { "test" } else { option.trim_start_matches('-').trim_end_matches('s') };
        let packages = self.packages.all().filter(move |(folder, _)| name.is_some() || !is_aside(folder));
        let targets = packages.flat_map(move |(_, manifest)| declared(manifest, kind));
        targets.filter(move |target| name.is_none_or(|name| target["name"] == name))
    }

    fn has_own_harness(&self, option: &str) -> bool {
        self.declarations(option).any(|target| target["harness"] == false)
    }

    /// `None` if naming a target would make cargo test one that it leaves out of a whole run.
    fn passes(&self) -> Option<String> {
        if self.filters.keys().any(|target| self.declarations(target).any(|it| it["test"] == false)) {
            return None;
        }
        let is_whole = |(target, filters): &(&String, &BTreeSet<Filter>)| {
            filters.contains(&Filter::All) || self.has_own_harness(target)
        };
        let (whole, some): (Vec<_>, Vec<_>) = self.filters.iter().partition(is_whole);
        let filters: BTreeSet<&Filter> = some.iter().flat_map(|(_, filters)| *filters).collect();
        let is_exact = filters.iter().all(|filter| matches!(filter, Filter::Exact(_)));
        let names = filters.iter().filter_map(|filter| match filter {
            Filter::Exact(name) | Filter::Part(name) => Some(name.as_str()),
            Filter::All => None,
        });
        let options =
            |targets: &[(&String, _)]| targets.iter().map(|(target, _)| (*target).clone()).collect();
        let documented = Vec::from_iter((!self.doctests.is_empty()).then(|| "--doc".to_owned()));
        let passes: [(&str, Vec<String>, Vec<&str>); 3] = [
            ("some", options(&some), is_exact.then_some("--exact").into_iter().chain(names).collect()),
            ("all", options(&whole), Vec::new()),
            ("doc", documented, self.doctests.iter().map(String::as_str).collect()),
        ];
        let mut lines = Vec::new();
        for (pass, targets, filters) in passes.iter().filter(|(_, targets, _)| !targets.is_empty()) {
            lines.push(format!("pass {pass}\n"));
            lines.extend(targets.iter().map(|target| format!("{pass} target {target}\n")));
            lines.extend(filters.iter().map(|filter| format!("{pass} filter {filter}\n")));
        }
        let mut targets =
            self.packages.all().flat_map(|(_, it)| KINDS.iter().flat_map(|kind| declared(it, kind)));
        lines.extend(targets.any(|target| target["harness"] == false).then(|| "own-harness\n".to_owned()));
        Some(lines.concat())
    }
}
