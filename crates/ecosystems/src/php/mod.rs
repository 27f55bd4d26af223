//! PHP, with PHPUnit and Composer.

mod install;
mod phpunit;
mod syntax;
mod toolchain;

use serde_json::Value;

use crate::{
    ecosystem::{Ecosystem, Names, Reader, Role, Syntax, Versions},
    install::Install,
    refresh::Refresh,
    toolchains::{Search, Toolchains},
    tree::{self, Tree, extension, file_name, has, own_files},
};

const NAME: &str = "php";
const MANIFEST: &str = "composer.json";
const CONFIGURATIONS: [&str; 3] = ["phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist"];

pub(crate) struct Php;

impl Ecosystem for Php {
    fn name(&self) -> &'static str {
        NAME
    }

    fn names(&self) -> Names {
        Names {
            linter_files: &["phpstan", "psalm.xml", "phpcs.xml", ".phpcs.xml", ".php-cs-fixer"],
            tool_files: &[],
            signs: &[MANIFEST, "Test.php"],
            manifests: &[MANIFEST],
            lock_files: &["composer.lock"],
            programs: &["php", "composer", "phpunit"],
            pin_files: &[".php-version"],
            tool_names: &["php"],
            install_version: "mise install php@VERSION",
            shimmed: &["php", "phpunit"],
            reporters: &assets!["php/php.bash"],
            cache_only_variables: &[("COMPOSER_DISABLE_NETWORK", "1")],
            ..Names::default()
        }
    }

    fn version_command(&self) -> &'static str {
        "php -v 2>/dev/null | sed -n 1p"
    }

    fn test_command(&self, tree: &dyn Tree, _: &dyn Fn(&str) -> bool) -> Option<String> {
        let is_configured = CONFIGURATIONS.iter().any(|name| has(tree, name));
        let holds_tests = |folder: &&str| {
            own_files(tree).any(|path| path.ends_with("Test.php") && path.split('/').next() == Some(folder))
        };
        let folder = if is_configured {
            None
        } else {
            Some(["tests", "test", "Tests"].into_iter().find(holds_tests)?)
        };
        let manifest = tree::json(tree, MANIFEST);
        let is_required =
            ["require", "require-dev"].iter().any(|kind| manifest[kind]["phpunit/phpunit"].is_string());
        let is_own =
            is_required || tree::text(tree, "composer.lock").contains(r#""name": "phpunit/phpunit""#);
        let program = if is_own { "vendor/bin/phpunit" } else { "phpunit" };
        Some(folder.map_or(program.into(), |folder| format!("{program} {folder}")))
    }

    fn seems_untested(&self, tree: &dyn Tree) -> bool {
        !has(tree, MANIFEST) && !CONFIGURATIONS.iter().any(|name| has(tree, name))
    }

    fn is_often_incidental(&self) -> bool {
        true
    }

    fn find_toolchain(&self, search: &Search<'_>, found: &mut Toolchains) {
        toolchain::find(found, search);
    }

    fn plan_refresh(&self, tree: &dyn Tree, folders: &[String], refresh: &mut Refresh) {
        folders.iter().for_each(|folder| install::plan_refresh(tree, folder, refresh));
    }

    fn installs(&self, tree: &dyn Tree, folders: &[String], found: &Toolchains) -> Vec<Install> {
        let plans = folders.iter().filter_map(|folder| install::plan(tree, folder));
        plans.filter(|_| found.program("composer").is_some()).collect()
    }

    fn reader(&self, runner: &str) -> Option<Reader> {
        (runner == "phpunit").then_some(Reader::Output("phpunit", phpunit::read))
    }

    fn role(&self, path: &str) -> Role {
        if CONFIGURATIONS.contains(&file_name(path)) {
            Role::RunnerConfig
        } else if pattern!(r"(^|/)Tests/.*\.php$").is_match(path) {
            Role::Test
        } else if file_name(path) == MANIFEST || path.ends_with("Test.php") {
            Role::Mixed
        } else {
            Role::Source
        }
    }

    fn is_wholly_tests(&self, file: &Versions<'_>, text: &str) -> bool {
        file.path.ends_with("Test.php") && pattern!(r"\bextends\s+\S*TestCase\b").is_match(text)
    }

    fn graft(&self, path: &str, code: Option<&str>, tests: Option<&str>) -> Option<String> {
        let parse = |text: Option<&str>| serde_json::from_str::<serde_json::Map<String, Value>>(text?).ok();
        let (mut ours, mut theirs) = (parse(code.filter(|_| file_name(path) == MANIFEST))?, parse(tests)?);
        let (replaced, scripts) = (ours.remove("scripts"), theirs.remove("scripts"));
        (replaced != scripts).then(|| {
            ours.extend(scripts.map(|scripts| ("scripts".into(), scripts)));
            format!("{:#}\n", Value::Object(ours))
        })
    }

    fn syntax(&self, path: &str) -> Option<&'static dyn Syntax> {
        (extension(path) == "php").then_some(&Self)
    }
}
