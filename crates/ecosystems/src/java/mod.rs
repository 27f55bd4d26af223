//! Java and Kotlin, with Maven and Gradle.

mod gradle_script;
mod install;
mod maven;
mod pom;
mod settings;
mod syntax;
mod toolchain;
mod xml;

use crate::{
    ecosystem::{Ecosystem, Names, Reader, Role, Syntax},
    install::Install,
    pins::{Pin, first_word},
    report::events,
    toolchains::{Search, Toolchains},
    tree::{Tree, extension, file_name, has, own_files},
};

const NAME: &str = "java";
const POM: &str = "pom.xml";
const MANIFESTS: [&str; 5] =
    [POM, "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub(crate) struct Java;

impl Ecosystem for Java {
    fn name(&self) -> &'static str {
        NAME
    }

    fn names(&self) -> Names {
        Names {
            signs: &MANIFESTS,
            manifests: &MANIFESTS,
            lock_files: &["gradle.lockfile"],
            programs: &["mvn", "mvnw", "gradle", "gradlew"],
            pin_files: &[".java-version", ".sdkmanrc"],
            tool_names: &["java"],
            install_version: "mise install java@VERSION",
            shimmed: &["mvn"],
            reporters: &assets!["java/mvn.bash"],
            offline_variables: &[("MAVEN_ARGS", "--offline")],
            ..Names::default()
        }
    }

    /// Java 8 calls itself 1.8, and a first release has no dot.
    fn version_command(&self) -> &'static str {
        r#"java -version 2>&1 | sed -nE '/ version "/{s/.* version "(1\.)?([^"]*)".*/java \2/;s/^java [0-9]+$/&.0.0/;p}'"#
    }

    fn test_command(&self, tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Option<String> {
        let command = if has(tree, POM) {
            // The wrapper would first have to download Maven.
            if has(tree, "mvnw") && !installed("mvn") { "./mvnw test" } else { "mvn test" }
        } else if MANIFESTS.iter().any(|name| has(tree, name)) {
            if has(tree, "gradlew") { "./gradlew test" } else { "gradle test" }
        } else {
            return None;
        };
        own_files(tree).any(is_test_source).then(|| command.into())
    }

    fn is_often_incidental(&self) -> bool {
        true
    }

    fn find_toolchain(&self, search: &Search<'_>, found: &mut Toolchains) {
        toolchain::find(found, search);
    }

    fn read_pin(&self, file: &str, text: &str) -> Option<Pin> {
        let version = if file.ends_with(".sdkmanrc") {
            pattern!(r"(?m)^java\s*=\s*(\S+)").captures(text)?.get(1)?.as_str()
        } else {
            first_word(text)?
        };
        // jenv puts the vendor and the word size first.
        Some(self.pin(file, &pattern!(r"^([a-z]+64-)?(1\.)?").replace(version, "")))
    }

    fn installs(&self, tree: &dyn Tree, folders: &[String], found: &Toolchains) -> Vec<Install> {
        if found.program("mvn").is_some() { install::plans(tree, folders) } else { Vec::new() }
    }

    fn reader(&self, runner: &str) -> Option<Reader> {
        match runner {
            "maven" => Some(Reader::Output("maven", maven::read)),
            "gradle" => Some(Reader::Reporter("gradle", events::read)),
            _ => None,
        }
    }

    fn role(&self, path: &str) -> Role {
        let runner = pattern!(
            r"(^|/)(\.mvn/.*|gradle/wrapper/.*|mvnw|gradlew|junit-platform\.properties|testng\.xml)$"
        );
        if runner.is_match(path) {
            Role::RunnerConfig
        } else if pattern!(r"(^|/)src/([a-z]\w*Test|testFixtures|it)/(java|kotlin|groovy|scala|resources)/")
            .is_match(path)
        {
            Role::Test
        } else if file_name(path) == POM || is_gradle_script(path) {
            Role::Mixed
        } else {
            Role::Source
        }
    }

    fn graft(&self, path: &str, code: Option<&str>, tests: Option<&str>) -> Option<String> {
        if file_name(path) == POM {
            pom::graft(code?, tests?)
        } else {
            is_gradle_script(path).then(|| gradle_script::graft(code?, tests.unwrap_or_default()))?
        }
    }

    fn syntax(&self, path: &str) -> Option<&'static dyn Syntax> {
        matches!(extension(path), "java" | "kt" | "kts" | "groovy" | "gradle").then_some(&Self)
    }
}

fn is_test_source(path: &str) -> bool {
    pattern!(r"(^|/)(tests?|src/[a-z]\w*Test)/.*\.(java|kt|groovy|scala)$").is_match(path)
}

fn is_gradle_script(path: &str) -> bool {
    path.ends_with(".gradle") || path.ends_with(".gradle.kts")
}
