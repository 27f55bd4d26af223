//! Plans the download of what a Maven build needs. Gradle has no plan, since it resolves only by running its scripts.

use std::collections::BTreeSet;

use super::{NAME, POM, is_test_source, xml::Element};
use crate::{
    install::{Install, place},
    tree::{self, Tree, file_name, folder, has, join, own_files},
};

pub(super) fn plans(tree: &dyn Tree, folders: &[String]) -> Vec<Install> {
    folders.iter().filter(|root| has(tree, &join(root, POM))).map(|root| plan(tree, root)).collect()
}

fn plan(tree: &dyn Tree, root: &str) -> Install {
    let mut install = Install {
        language: NAME,
        summary: format!("Maven artifacts{}", place(root)),
        folder: root.into(),
        script: include_str!("../../assets/java/install.bash"),
        helpers: assets!["java/TrustStore.java"].into(),
        fills_cache: true,
        ..Install::default()
    };
    let tested: BTreeSet<&str> = own_files(tree)
        .filter(|path| is_test_source(path))
        .filter_map(|path| path.split("src/test/").next())
        .collect();
    // A parent or a module may lie anywhere in the repository.
    for path in tree.paths().iter().filter(|path| file_name(path) == POM) {
        install.show(tree, path);
        if tested.contains(&path[..path.len() - POM.len()]) {
            // The check sees no sources, and Surefire looks for its provider only where there is a test.
            let stand_in = join(folder(path), "src/test/java/StandInTest.java");
            install.shown.insert(stand_in, b"public class StandInTest {}\n".into());
        }
        let text = tree::text(tree, path);
        let Some(pom) = Element::parse(&text) else { continue };
        for dependency in pom.all("dependencies/dependency") {
            let name = format!("{}:{}", dependency.value("groupId"), dependency.value("artifactId"));
            install.packages.insert(name, dependency.value("version").into());
        }
    }
    install
}
