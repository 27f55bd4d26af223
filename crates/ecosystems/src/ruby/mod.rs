//! Ruby, with RSpec, Minitest and Bundler.

mod install;
mod syntax;
mod toolchain;

use crate::{
    ecosystem::{Ecosystem, Names, Reader, Role, Syntax},
    install::Install,
    report::events,
    toolchains::{Search, Toolchains},
    tree::{self, Tree, extension, file_name, has, own_files},
};

const NAME: &str = "ruby";
const GEMFILE: &str = "Gemfile";

pub(crate) struct Ruby;

impl Ecosystem for Ruby {
    fn name(&self) -> &'static str {
        NAME
    }

    fn names(&self) -> Names {
        Names {
            linter_files: &[".rubocop", ".standard.yml"],
            tool_files: &[],
            signs: &[GEMFILE, ".gemspec", "_spec.rb", "_test.rb", "Rakefile"],
            manifests: &[GEMFILE],
            lock_files: &["Gemfile.lock"],
            programs: &["ruby", "bundle", "rspec", "rake", "rails"],
            pin_files: &[".ruby-version"],
            tool_names: &["ruby"],
            install_version: "mise install ruby@VERSION",
            reporters: &assets!["ruby/preload.rb"],
            ..Names::default()
        }
    }

    fn version_command(&self) -> &'static str {
        "ruby -v"
    }

    fn test_command(&self, tree: &dyn Tree, _: &dyn Fn(&str) -> bool) -> Option<String> {
        let bundled = if has(tree, GEMFILE) { "bundle exec " } else { "" };
        let has_specs = own_files(tree).any(|path| path.starts_with("spec/") && path.ends_with("_spec.rb"));
        let is_test =
            |path: &str| path.starts_with("test/") && pattern!(r"(/test_[^/]*|_test)\.rb$").is_match(path);
        let has_tests = own_files(tree).any(|path| is_test(path) && path != "test/test_helper.rb");
        let has_task = || pattern!(r"TestTask|\btask\W+test\b").is_match(&tree::text(tree, "Rakefile"));
        let each_file = |glob| {
            format!(
                "{bundled}ruby -Ilib -Itest -Ispec -e 'Dir[\"{glob}\"].sort.each {{ |file| require \"./#{{file}}\" }}'"
            )
        };
        let uses_minitest = || tree::text(tree, "spec/spec_helper.rb").contains("minitest/");
        let mut commands = Vec::new();
        if has_specs && !uses_minitest() {
            commands.push(format!("{bundled}rspec"));
        }
        if has_tests && has(tree, "bin/rails") {
            commands.push("bin/rails test".into());
        } else if has_tests || has_specs && commands.is_empty() {
            let glob = if has_tests { "test/**/{test_*,*_test}.rb" } else { "spec/**/*_spec.rb" };
            commands.push(if has_task() { format!("{bundled}rake test") } else { each_file(glob) });
        }
        (!commands.is_empty()).then(|| commands.join(" && "))
    }

    fn seems_untested(&self, tree: &dyn Tree) -> bool {
        !has(tree, GEMFILE)
    }

    fn is_often_incidental(&self) -> bool {
        true
    }

    fn find_toolchain(&self, search: &Search<'_>, found: &mut Toolchains) {
        toolchain::find(found, search);
    }

    fn installs(&self, tree: &dyn Tree, folders: &[String], found: &Toolchains) -> Vec<Install> {
        let bundled = folders.iter().filter(|folder| has(tree, &tree::join(folder, GEMFILE)));
        bundled
            .filter(|_| found.program("bundle").is_some())
            .map(|folder| install::plan(tree, folder))
            .collect()
    }

    fn reader(&self, runner: &str) -> Option<Reader> {
        ["rspec", "minitest"]
            .into_iter()
            .find(|name| *name == runner)
            .map(|name| Reader::Reporter(name, events::read))
    }

    fn role(&self, path: &str) -> Role {
        let in_specs = pattern!(r"(^|/)spec/(.*\.rb$|(fixtures|support|cassettes|vcr_cassettes)/)");
        if matches!(file_name(path), ".rspec" | ".rspec-local" | "Rakefile" | ".simplecov")
            || pattern!(r"(^|/)minitest/\w+_plugin\.rb$|(^|/)bin/(rspec|rake)$").is_match(path)
        {
            Role::RunnerConfig
        } else if in_specs
            .find(path)
            .is_some_and(|found| !path[..found.start()].split('/').any(|part| part == "lib"))
        {
            Role::Test
        } else {
            Role::Source
        }
    }

    fn syntax(&self, path: &str) -> Option<&'static dyn Syntax> {
        (matches!(extension(path), "rb" | "gemspec") || file_name(path) == GEMFILE).then_some(&Self)
    }
}
