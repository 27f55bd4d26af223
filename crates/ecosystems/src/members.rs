//! Finds the members of a workspace whose tests no check has run.

use std::collections::BTreeSet;

use provost_core::{CaseStatus, TestRun};

use crate::{
    all::ECOSYSTEMS,
    ecosystem::Ecosystem,
    tree::{Tree, Within, file_name, folder, is_aside, join, own_files},
};

/// The folders of `tree` that have a manifest and tests, none of which ran. Each of `runs` comes with its check's folder.
pub fn unrun_members(tree: &dyn Tree, runs: &[(&str, &TestRun)]) -> Vec<String> {
    let tells_folders = |runner: &str| {
        runner.is_empty() || ECOSYSTEMS.iter().any(|it| it.names().runners_naming_folders.contains(&runner))
    };
    if !runs.iter().all(|(_, run)| run.runner.split(", ").all(tells_folders)) {
        return Vec::new();
    }
    let ran: BTreeSet<String> = (runs.iter())
        .flat_map(|(dir, run)| {
            let cases = run.cases.iter().filter(|(_, case)| case.status != CaseStatus::Skipped);
            // A dotted id and a path then read alike.
            cases.map(|(id, _)| join(dir, id).replace(" > ", "/").replace('.', "/"))
        })
        .collect();
    let has_run = |member: &str| {
        let prefix = format!("{}/", member.replace('.', "/"));
        ran.range(prefix.clone()..).next().is_some_and(|id| id.starts_with(&prefix))
    };
    let members =
        ECOSYSTEMS.iter().filter(|it| !it.names().runners_naming_folders.is_empty()).flat_map(|ecosystem| {
            let manifests =
                own_files(tree).filter(|path| ecosystem.names().manifests.contains(&file_name(path)));
            let folders = manifests.map(folder).filter(|it| !it.is_empty() && !is_aside(it));
            folders.filter(|member| !has_run(member) && has_tests(*ecosystem, &Within::new(tree, member)))
        });
    Vec::from_iter(members.map(str::to_owned).collect::<BTreeSet<_>>())
}

fn has_tests(ecosystem: &dyn Ecosystem, member: &dyn Tree) -> bool {
    ecosystem.test_command(member, &|_| true).is_some() && !ecosystem.seems_untested(member)
}
