//! C and C++, with CMake and CTest.

mod ctest;
mod lists;
mod syntax;

use crate::{
    ecosystem::{Ecosystem, Names, Reader, Role, Syntax, Versions},
    managers::managed_program,
    report::findings::{Findings, Read},
    toolchains::{Search, Toolchains},
    tree,
    tree::{Tree, extension, file_name, has, own_files},
};

const NAME: &str = "c";
const LISTS: &str = "CMakeLists.txt";
/// The most build files that are opened to see whether there are tests.
const MAX_LISTS: usize = 200;

pub(crate) struct C;

impl Ecosystem for C {
    fn name(&self) -> &'static str {
        NAME
    }

    fn names(&self) -> Names {
        Names {
            linter_files: &[".clang-tidy", ".clang-format"],
            tool_files: &[],
            signs: &[LISTS],
            manifests: &[LISTS],
            programs: &["ctest"],
            tool_names: &["cmake"],
            install_version: "mise install cmake@VERSION",
            shimmed: &["cmake", "ctest"],
            reporters: &assets!["c/cmake.bash", "c/ctest.bash"],
            ..Names::default()
        }
    }

    fn version_command(&self) -> &'static str {
        "cmake --version 2>/dev/null | sed -n 1p"
    }

    fn test_command(&self, tree: &dyn Tree, _: &dyn Fn(&str) -> bool) -> Option<String> {
        let top = has(tree, LISTS).then(|| tree::text(tree, LISTS))?;
        let enables = pattern!(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))");
        let mut lists = own_files(tree).filter(|path| is_cmake(path)).take(MAX_LISTS);
        let is_project = pattern!(r"(?im)^\s*project\s*\(").is_match(&top);
        if !is_project
            || !(enables.is_match(&top) || lists.any(|path| enables.is_match(&tree::text(tree, path))))
        {
            return None;
        }
        let switches = pattern!(
            r"(?m)^\s*(?i:option)\s*\(\s*((?:\w+_)?(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING))\s"
        );
        let switches: Vec<_> =
            switches.captures_iter(&top).map(|option| format!(" -D{}=ON", &option[1])).collect();
        let is_taken = tree.paths().iter().any(|path| path.split('/').next() == Some("build"));
        let build = if is_taken { "_build" } else { "build" };
        Some(format!(
            "cmake -S . -B {build}{} && cmake --build {build} && ctest --test-dir {build}",
            switches.concat()
        ))
    }

    /// Beside another language's tests, CMake most often builds an extension, or a copy of a library with its own tests.
    fn seems_untested(&self, _: &dyn Tree) -> bool {
        true
    }

    fn is_often_incidental(&self) -> bool {
        true
    }

    fn find_toolchain(&self, search: &Search<'_>, found: &mut Toolchains) {
        if let Some(cmake) =
            managed_program(self, "cmake", &[], search, found).or_else(|| search.program("cmake"))
        {
            found.adopt(&cmake);
            found.witnesses.push((NAME, cmake));
        }
        found.witnesses.extend(
            ["cc", "c++"].iter().filter_map(|name| Some((NAME, found.program(name)?))).collect::<Vec<_>>(),
        );
    }

    fn reader(&self, runner: &str) -> Option<Reader> {
        match runner {
            "ctest" => Some(Reader::Output(ctest::RUNNER, ctest::read)),
            "cmake" => Some(Reader::Output(ctest::RUNNER, ctest::read_failed_build)),
            _ => None,
        }
    }

    fn read_output(&self, output: &str, found: &mut Findings) -> Read<bool> {
        ctest::read(output, found)
    }

    fn role(&self, path: &str) -> Role {
        if matches!(
            file_name(path),
            "CTestConfig.cmake" | "CTestCustom.cmake" | "CTestCustom.cmake.in" | "CTestTestfile.cmake"
        ) {
            Role::RunnerConfig
        } else if is_cmake(path) || has_test_name(path) {
            Role::Mixed
        } else {
            Role::Source
        }
    }

    fn is_wholly_tests(&self, file: &Versions<'_>, text: &str) -> bool {
        has_test_name(file.path)
            && pattern!(r"(?m)^\s*(\w*TEST\w*|SCENARIO|(int\s+)?main)\s*\(").is_match(text)
    }

    fn graft(&self, path: &str, code: Option<&str>, tests: Option<&str>) -> Option<String> {
        is_cmake(path).then(|| lists::graft(code?, tests.unwrap_or_default()))?
    }

    fn syntax(&self, path: &str) -> Option<&'static dyn Syntax> {
        if is_cmake(path) {
            return Some(&syntax::CMake);
        }
        matches!(extension(path), "c" | "cc" | "cpp" | "cxx" | "h" | "hh" | "hpp" | "hxx").then_some(&Self)
    }
}

fn is_cmake(path: &str) -> bool {
    file_name(path) == LISTS || extension(path) == "cmake"
}

fn has_test_name(path: &str) -> bool {
    pattern!(r"^(tests?([_-].*)?|.*([_.-](unit)?tests?|Tests?))\.(c|cc|cpp|cxx)$").is_match(file_name(path))
}
