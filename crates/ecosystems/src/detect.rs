//! Finds the test commands of a repository that has no configuration.

use provost_core::shell_quote;

use crate::{
    all::ECOSYSTEMS,
    ecosystem::Ecosystem,
    tree,
    tree::{Tree, Within, file_name, folder, own_files},
    workflow::TestJob,
};

/// Folders tried when the top of the repository has no tests.
const MAX_PROJECTS: usize = 8;

/// The words by which a step of a workflow is known to run tests.
const TEST_WORDS: [&str; 12] = [
    "test",
    "pytest",
    "unittest",
    "tox",
    "nox",
    "runtests.py",
    "run_tests.py",
    "jest",
    "vitest",
    "nextest",
    "rspec",
    "phpunit",
];

/// One test command for each ecosystem that has tests in `tree`.
///
/// `installed` says whether a Python module or a program of that name is there.
pub fn detect(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut commands = Vec::new();
    for project in inner_projects(tree) {
        let found = in_folder(&Within::new(tree, project), installed);
        let plain = project.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_.".contains(&byte));
        let project = if plain { project.to_owned() } else { shell_quote(&format!("./{project}")) };
        commands.extend(found.iter().map(|(_, command)| format!("cd {project} && {command}")));
    }
    if commands.is_empty() {
        // What these make is in no commit, so each tree makes its own.
        let first = TestJob::find(tree, &TEST_WORDS).map(|job| job.preparations(tree)).unwrap_or_default();
        let first: String = first.iter().map(|command| format!("{command}; ")).collect();
        commands
            .extend(in_folder(tree, installed).into_iter().map(|(_, command)| format!("{first}{command}")));
    }
    if commands.is_empty() {
        let makefile = ["GNUmakefile", "makefile", "Makefile"].map(|name| tree::text(tree, name)).concat();
        let target = pattern!(r"(?m)^(test|tests)\s*:([^=]|$)").captures(&makefile);
        commands.extend(target.map(|target| format!("make {}", &target[1])));
    }
    commands
}

fn in_folder(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Vec<(&'static dyn Ecosystem, String)> {
    let mut found: Vec<_> =
        ECOSYSTEMS.iter().filter_map(|it| Some((*it, it.test_command(tree, installed)?))).collect();
    if found.iter().any(|(it, _)| !it.is_often_incidental() || !it.seems_untested(tree)) {
        found.retain(|(it, _)| !it.is_often_incidental() || !it.seems_untested(tree));
    }
    // An extension module is often tested only from the language that it extends.
    if found.len() > 1 {
        found.retain(|(it, _)| !it.seems_untested(tree));
    }
    found
}

/// Whether the tests of `ecosystem` are among those that would be run at the top of `tree`.
pub(crate) fn is_tested(ecosystem: &dyn Ecosystem, tree: &dyn Tree) -> bool {
    ecosystem.test_command(tree, &|_| true).is_some()
        && in_folder(tree, &|_| true).iter().any(|(it, _)| it.name() == ecosystem.name())
}

/// The ecosystem of which the file at `path` makes its folder a project.
fn project_of(tree: &dyn Tree, path: &str) -> Option<&'static dyn Ecosystem> {
    let ecosystem = *ECOSYSTEMS.iter().find(|it| it.names().manifests.contains(&file_name(path)))?;
    (!ecosystem.is_often_incidental() || is_tested(ecosystem, &Within::new(tree, folder(path))))
        .then_some(ecosystem)
}

/// The projects below the top of `tree`, unless the top is one itself.
pub(crate) fn inner_projects(tree: &dyn Tree) -> Vec<&str> {
    let mut at_top = tree.paths().iter().filter(|path| !path.contains('/'));
    if at_top.any(|path| project_of(tree, path).is_some()) {
        return Vec::new();
    }
    // Python and JavaScript need no manifest to have tests.
    let has_own_tests = || in_folder(tree, &|_| true).iter().any(|(it, _)| !it.is_often_incidental());
    let found: Vec<_> =
        own_files(tree).filter_map(|path| Some((folder(path), project_of(tree, path)?))).collect();
    if !found.is_empty() && found.iter().all(|(_, it)| it.is_often_incidental()) && has_own_tests() {
        return Vec::new();
    }
    outermost(found.into_iter().map(|(folder, _)| folder).collect())
}

fn outermost(mut folders: Vec<&str>) -> Vec<&str> {
    folders.retain(|folder| folder.split('/').all(|part| !["test", "tests", "docs"].contains(&part)));
    folders.sort_by_key(|folder| (folder.len(), *folder));
    let mut outermost: Vec<&str> = Vec::new();
    for folder in folders {
        let inside = |outer: &&str| {
            folder.strip_prefix(*outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if outermost.len() < MAX_PROJECTS && !outermost.iter().any(inside) {
            outermost.push(folder);
        }
    }
    outermost.sort_unstable();
    outermost
}
