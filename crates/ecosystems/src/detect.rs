//! Finds the test commands of a repository that has no configuration.

use provost_core::shell_quote;

use crate::{
    all::{ECOSYSTEMS, is_manifest},
    tree,
    tree::{Tree, Within, file_name, folder, own_files},
};

/// Folders tried when the top of the repository has no tests.
const MAX_PROJECTS: usize = 8;

/// One test command for each ecosystem that has tests in `tree`.
///
/// `installed` says whether a Python module or a program of that name is there.
pub fn detect(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut commands = Vec::new();
    if !tree.paths().iter().any(|path| is_manifest(path)) {
        for project in project_folders(tree) {
            let found = in_folder(&Within::new(tree, project), installed);
            let plain = project.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_.".contains(&byte));
            let project = if plain { project.to_owned() } else { shell_quote(&format!("./{project}")) };
            commands.extend(found.iter().map(|command| format!("cd {project} && {command}")));
        }
    }
    if commands.is_empty() {
        commands = in_folder(tree, installed);
    }
    if commands.is_empty() {
        let makefile = ["GNUmakefile", "makefile", "Makefile"].map(|name| tree::text(tree, name)).concat();
        let target = pattern!(r"(?m)^(test|tests)\s*:([^=]|$)").captures(&makefile);
        commands.extend(target.map(|target| format!("make {}", &target[1])));
    }
    commands
}

fn in_folder(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Vec<String> {
    let found: Vec<_> =
        ECOSYSTEMS.iter().filter_map(|it| Some((it, it.test_command(tree, installed)?))).collect();
    // An extension module is often tested only from the language that it extends.
    let is_alone = found.len() == 1;
    found
        .into_iter()
        .filter(|(it, _)| is_alone || !it.seems_untested(tree))
        .map(|(_, command)| command)
        .collect()
}

/// The outermost folders that hold a manifest.
pub(crate) fn project_folders(tree: &dyn Tree) -> Vec<&str> {
    let mut folders: Vec<_> =
        own_files(tree).filter(|path| is_manifest(file_name(path))).map(folder).collect();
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
