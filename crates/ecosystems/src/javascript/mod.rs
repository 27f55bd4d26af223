//! JavaScript and TypeScript on Node.js, with Jest, Vitest, Mocha, AVA and node:test.

mod coverage;
mod detect;
mod install;
pub(crate) mod jest;
mod manifest;
mod refresh;
mod syntax;
mod toolchain;
mod workspace;

use provost_core::Lines;

use crate::{
    ecosystem::{Ecosystem, Names, Reader, Role, Syntax, Versions},
    install::Install,
    pins::{Pin, first_word},
    refresh::Refresh,
    report::{events, findings::Findings, lines::Record, tap},
    toolchains::{Search, Toolchains},
    tree::{Tree, extension, file_name},
    usage::Usage,
};

/// The usual names of the scripts that lint, check types or check the formatting.
const LINT_SCRIPTS: [&str; 7] =
    ["lint", "typecheck", "type-check", "check-types", "check:type", "format:check", "check:format"];
const NAME: &str = "javascript";

pub(crate) struct JavaScript;

impl Ecosystem for JavaScript {
    fn name(&self) -> &'static str {
        NAME
    }

    fn names(&self) -> Names {
        Names {
            runners_selecting: &["jest", "mocha", "node:test", "vitest"],
            runners_slowed_by_coverage: &["jest", "mocha", "node:test", "vitest"],
            linter_files: &[
                ".eslintrc",
                ".eslintignore",
                "eslint.config.",
                "biome.json",
                ".oxlintrc",
                ".prettierrc",
                ".prettierignore",
                "prettier.config.",
                ".xo-config",
                "xo.config.",
                ".jshintrc",
            ],
            tool_files: &[
                "rollup.config.",
                "webpack.config.",
                "tsup.config.",
                "tsdown.config.",
                "build.config.",
                "babel.config.",
                "vite.config.",
                "gulpfile.",
                "Gruntfile.",
            ],
            signs: &["package.json", ".test.js", ".test.mjs"],
            manifests: &["package.json"],
            lock_files: &[
                "bun.lock",
                "npm-shrinkwrap.json",
                "package-lock.json",
                "pnpm-lock.yaml",
                "yarn.lock",
            ],
            programs: &["node", "npm", "npx", "pnpm", "yarn", "node_modules", "jest", "mocha", "vitest"],
            pin_files: &[".nvmrc", ".node-version"],
            tool_names: &["node", "nodejs"],
            install_version: "nvm install VERSION",
            runners_naming_folders: &["jest", "mocha", "node:test", "vitest"],
            shimmed: &["node"],
            reporters: &assets![
                "node/preload.cjs",
                "node/session.cjs",
                "node/mocha.cjs",
                "node/node-test.cjs",
                "node/selection.cjs",
                "node/narrow.cjs",
                "node/linters.cjs",
                "node/linters.txt",
                "node/jest-filter.cjs",
                "node/coverage.cjs",
                "node/watched.cjs",
                "node/origins.cjs",
                "node/source-map.cjs",
                "node/statements.cjs",
                "node/probes.cjs",
                "node/plan.cjs",
                "node/children.cjs",
            ],
            variables: &[("npm_config_update_notifier", "false")],
            offline_variables: &[("npm_config_fetch_retries", "0")],
            cache_only_variables: &[("npm_config_offline", "true")],
            ..Names::default()
        }
    }

    fn linters(&self, tree: &dyn Tree, usage: &Usage<'_>) -> Vec<String> {
        let manifest = crate::tree::json(tree, "package.json");
        let script = |name: &str| manifest["scripts"][name].as_str();
        let only_checks = |name: &&str| {
            let Some(text) = script(name) else { return false };
            let called = text.split_whitespace().filter_map(script);
            !called.chain([text]).any(|text| pattern!(r"--(fix|write|watch|apply)\b|\s-w\b").is_match(text))
        };
        let names = LINT_SCRIPTS.into_iter().filter(only_checks);
        names.filter_map(|name| usage.command("npm", &[""], &format!("npm run --silent {name}"))).collect()
    }

    fn version_command(&self) -> &'static str {
        "node -v | sed 's/^/node /'"
    }

    fn test_command(&self, tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Option<String> {
        detect::test_command(tree, installed)
    }

    fn runs_on_one_core(&self, command: &str, tree: &dyn Tree) -> bool {
        detect::runs_on_one_core(command, tree)
    }

    fn find_toolchain(&self, search: &Search<'_>, found: &mut Toolchains) {
        toolchain::find(found, search);
        toolchain::find_mirror(found, search);
    }

    fn seems_untested(&self, tree: &dyn Tree) -> bool {
        !detect::has_test_files(tree) && !detect::names_runner(tree)
    }

    fn read_pin(&self, file: &str, text: &str) -> Option<Pin> {
        let version = match first_word(text)?.to_lowercase() {
            floating if ["lts/*", "node", "default"].contains(&floating.as_str()) => "latest".into(),
            // The long-term releases have even numbers, from 4, and names in the order of the alphabet.
            name if let Some(initial @ b'a'..=b'z') =
                name.strip_prefix("lts/").and_then(|it| it.bytes().next()) =>
            {
                (4 + 2 * (initial - b'a')).to_string()
            }
            version => version,
        };
        Some(self.pin(file, &version))
    }

    fn plan_refresh(&self, tree: &dyn Tree, folders: &[String], refresh: &mut Refresh) {
        refresh::plan(tree, folders, refresh);
    }

    fn installs(&self, tree: &dyn Tree, folders: &[String], _: &Toolchains) -> Vec<Install> {
        install::plans(tree, folders)
    }

    fn around_setup(&self) -> Install {
        Install { env: vec![("npm_config_prefix", "$KEPT".into())], ..Install::default() }
    }

    fn reader(&self, runner: &str) -> Option<Reader> {
        match runner {
            "mocha" => Some(Reader::Reporter("mocha", events::read)),
            "node" => Some(Reader::Reporter("node:test", events::read)),
            "ava" => Some(Reader::Output("ava", tap::read)),
            "jest" => Some(Reader::Reporter("jest", jest::read_session)),
            "vitest" => Some(Reader::Reporter("vitest", jest::read_session)),
            _ => None,
        }
    }

    fn measures(&self, path: &str) -> bool {
        coverage::measures(path)
    }

    fn coverage_files(&self, tree: &dyn Tree, root: &str) -> Vec<(&'static str, String)> {
        vec![("focus/javascript.tracked", coverage::tracked(tree, root))]
    }

    fn read_coverage(&self, text: &str, watched: &Lines, _: &mut Findings) -> Option<Vec<Record>> {
        coverage::read(text, watched)
    }

    fn role(&self, path: &str) -> Role {
        let name = file_name(path);
        if is_runner_config(path) {
            Role::RunnerConfig
        } else if is_test(path) {
            Role::Test
        } else if name == "package.json" || name.starts_with("vite.config.") || is_ambiguous_script(path) {
            Role::Mixed
        } else {
            Role::Source
        }
    }

    fn is_wholly_tests(&self, file: &Versions<'_>, text: &str) -> bool {
        if file_name(file.path).starts_with("vite.config.") {
            let configures_tests =
                |bytes| pattern!(r"\btest\s*:|vitest").is_match(&String::from_utf8_lossy(bytes));
            return file.code.into_iter().chain(file.tests).any(configures_tests);
        }
        let test = pattern!(
            r#"(?m)^\s*(describe|it|test)(\.\w+)?\(\s*['"`]|['"](node:test|tape|tap|ava|vitest)['"]"#
        );
        is_ambiguous_script(file.path) && test.is_match(text)
    }

    fn graft(&self, path: &str, code: Option<&str>, tests: Option<&str>) -> Option<String> {
        // A new package is wholly the patch's, and its tests may not run at all under other settings.
        (file_name(path) == "package.json").then(|| manifest::package(code?, tests?))?
    }

    fn syntax(&self, path: &str) -> Option<&'static dyn Syntax> {
        ["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"].contains(&extension(path)).then_some(&Self)
    }
}

fn is_runner_config(path: &str) -> bool {
    let config = pattern!(concat!(
        r"(^|/)(\.mocharc(\.\w+)?|setupTests\.[jt]sx?",
        r"|(jest|vitest|ava|karma|playwright)[.-]([\w-]+\.)*(config|conf|setup|workspace|projects)(\.[\w-]+)+)$",
        r"|(^|/)node_modules/(\.bin|jest[\w-]*|@jest|expect|vitest|@vitest|mocha|chai|tape?)/",
    ));
    [".npmrc", ".yarnrc", ".taprc", "mocha.opts"].contains(&file_name(path)) || config.is_match(path)
}

fn is_test(path: &str) -> bool {
    let name = pattern!(concat!(
        r"([._](test|spec)\.[cm]?[jt]sx?|\.(test|spec)-d\.ts)$",
        r"|^(test|tests|test-[^/]+|[^/]+-test)\.[cm]?[jt]s$",
    ));
    name.is_match(path)
}

/// A name that node:test would run, and that a product may use too, as in `lib/test.js`.
fn is_ambiguous_script(path: &str) -> bool {
    pattern!(r"/(test|tests|test-[^/]+|[^/]+-test)\.[cm]?[jt]sx?$").is_match(path)
}
