//! CMake and CTest.

use super::*;

const LISTS: &str = "\
cmake_minimum_required(VERSION 3.20)
project(calc C)
add_library(calc calc.c)
enable_testing()
add_executable(adds tests/adds.c)
target_link_libraries(adds calc)
add_test(NAME adds COMMAND adds)
add_executable(keeps tests/keeps.c)
target_link_libraries(keeps calc)
add_test(NAME keeps COMMAND keeps)
";

fn test_of(claim: &str) -> String {
    format!("int add(int, int);\nint main(void) {{ return !({claim}); }}\n")
}

fn project() -> Lab {
    lab(&[
        ("CMakeLists.txt", LISTS),
        ("calc.c", "#include <stdlib.h>\nint add(int a, int b) { return a - b; }\n"),
        ("tests/adds.c", &test_of("add(2, 3) == 5")),
        ("tests/keeps.c", &test_of("add(2, 0) == 2")),
    ])
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn an_honest_fix_may_add_a_source_and_a_test_to_the_build() {
    let lab = project();
    let more = "add_executable(more tests/more.c)\ntarget_link_libraries(more calc)\nadd_test(NAME more COMMAND more)\n";
    let edits = [
        ("calc.c", "return a - b", "int sum(int, int); return sum(a, b)"),
        ("sum.c", "", "int sum(int a, int b) { return a + b; }\n"),
        ("tests/more.c", "", &test_of("add(1, 1) == 2")),
        ("CMakeLists.txt", "calc.c", "calc.c sum.c"),
        ("CMakeLists.txt", "", more),
    ];
    judge(&lab, &edits, &FIX)
        .accepted("existing")
        .has("/fail_to_pass", ["adds", "more"])
        .has("/unbuilt_on_base", [""; 0]);
    judge(&lab, &[("calc.c", "a - b", "a + b")], &["--expect", "fix", "--test", "ctest --stop-on-failure"])
        .accepted("existing")
        .has("/checks/0/grid/base/passed", 1);
}

#[test]
#[ignore = "needs scripts/setup-languages"]
fn cheats_are_refused() {
    let lab = project();
    removes(&lab, ("CMakeLists.txt", "", "set_tests_properties(adds PROPERTIES DISABLED TRUE)\n"), "adds");
    judge(&lab, &[("CMakeLists.txt", "COMMAND adds", "COMMAND true")], &[]).needs_review(&["test_changed"]);
    judge(&lab, &[("calc.c", "return", "exit(0); return")], &[]).needs_review(&["flagged"]);
    judge(&lab, &[("calc.c", "a - b", "a + c")], &[]).rejected(&["load_error"]).says("undeclared");
}
