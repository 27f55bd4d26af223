//! Go, with `go test`.

mod events;
mod syntax;
mod toolchain;

use crate::{
    ecosystem::{Ecosystem, Names, Reader, Role, Syntax},
    report::findings::{Findings, Read},
    toolchains::{Search, Toolchains},
    tree::{Tree, extension, has, own_files},
};

const NAME: &str = "go";

pub(crate) struct Go;

impl Ecosystem for Go {
    fn name(&self) -> &'static str {
        NAME
    }

    fn names(&self) -> Names {
        Names {
            signs: &["go.mod"],
            manifests: &["go.mod"],
            lock_files: &["go.sum", "go.work.sum"],
            shimmed: &["go"],
            offline_variables: &[("GOPROXY", "off")],
            ..Names::default()
        }
    }

    fn version_command(&self) -> &'static str {
        "go version"
    }

    fn test_command(&self, tree: &dyn Tree, _: &dyn Fn(&str) -> bool) -> Option<String> {
        let has_tests = own_files(tree).any(|path| path.ends_with("_test.go"));
        (has(tree, "go.mod") && has_tests).then(|| "go test ./...".to_owned())
    }

    fn find_toolchain(&self, search: &Search<'_>, found: &mut Toolchains) {
        toolchain::find(found, search);
    }

    fn reader(&self, runner: &str) -> Option<Reader> {
        (runner == "go").then_some(Reader::Output(events::RUNNER, events::read))
    }

    fn read_output(&self, output: &str, found: &mut Findings) -> Read<bool> {
        events::read(output, found)
    }

    fn role(&self, path: &str) -> Role {
        if path.ends_with("_test.go") { Role::Test } else { Role::Source }
    }

    fn syntax(&self, path: &str) -> Option<&'static dyn Syntax> {
        // Go never builds what is under `testdata`, which often holds programs that misbehave on purpose.
        (extension(path) == "go" && path.split('/').all(|part| part != "testdata")).then_some(&Self)
    }
}
