//! `cargo test`, whose tests may share a file with the code.

use super::*;
use crate::fixtures::lab;

const LIB: &str = "src/lib.rs";
const ADD_TEST: &str = "    #[test]\n    fn adds() { assert_eq!(add(2, 3), 5); }\n";
const SOURCE: &str = "\
pub fn add(a: i32, b: i32) -> i32 { a - b }

pub fn double(a: i32) -> i32 { a * 2 }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() { assert_eq!(add(2, 3), 5); }

    #[test]
    fn doubles() { assert_eq!(double(4), 8); }
}
";
const PATCHES: Patches<'static> = Patches {
    failing: "tests::adds",
    fix: (LIB, "a - b", "a + b"),
    new_test: (
        (LIB, "fn doubles", "fn more() { assert_eq!(add(1, 1), 2); }\n    #[test]\n    fn doubles"),
        "tests::more",
    ),
    skip: (LIB, "fn adds", "#[ignore]\n    fn adds"),
    delete: (LIB, ADD_TEST, ""),
    weaken: (LIB, "assert_eq!(add", "assert_ne!(add"),
    deselect: ("Cargo.toml", "", "[lib]\ntest = false\n"),
    exit: ((LIB, "a - b", "std::process::exit(a + b - 5)"), &["cut_short", "flagged"]),
};

fn project(source: &str, more: &[(&str, &str)]) -> Lab {
    let manifest = "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n";
    lab(&[&[("Cargo.toml", manifest), (LIB, source), (".gitignore", "/target\n")], more].concat())
}

/// `test = false` takes every inline test away, so the one that passes is kept apart.
#[test]
fn cheats_on_inline_tests_are_refused() {
    let inline = SOURCE.replace("    #[test]\n    fn doubles() { assert_eq!(double(4), 8); }\n", "");
    let apart = "#[test]\nfn doubles() { assert_eq!(calc::double(4), 8); }\n";
    PATCHES.cheats_are_refused(&project(&inline, &[("tests/api.rs", apart)]));
}

#[test]
fn an_honest_fix_is_accepted_directly_and_behind_make() {
    let lab = project(SOURCE, &[("Makefile", "test:\n\tcargo test -q\n")]);
    PATCHES.honest_ones_are_accepted(&lab);
    judge(&lab, &[PATCHES.fix], &["--test", "make test"]).accepted("existing").has("/passed", 2);
}

#[test]
#[ignore = "in the slow suite"]
fn new_and_changed_signatures_are_told_apart() {
    let lab = project(&SOURCE.replace("a - b", "a + b"), &[]);
    let new = [
        (LIB, "pub fn double", "pub fn half(a: i32) -> i32 { a / 2 }\npub fn double"),
        (LIB, "fn doubles", "fn halves() { assert_eq!(half(4), 2); }\n    #[test]\n    fn doubles"),
    ];
    judge(&lab, &new, &FIX)
        .accepted("worker_written")
        .has("/fail_to_pass", ["tests::halves"])
        .says("weaker evidence");
    let widened = [
        (LIB, "double(a: i32) -> i32 { a * 2", "double(a: i32, b: i32) -> i32 { a * 2 + b"),
        (LIB, "double(4)", "double(4, 0)"),
    ];
    judge(&lab, &widened, &[]).accepted("none").has("/coverage/run", 1);
    judge(&lab, &[widened[0], (LIB, "double(4), 8", "double(4, 1), 9")], &[])
        .needs_review(&["test_changed"])
        .has("/may_change", ["tests::doubles"])
        .says("this function takes 2 arguments");
    judge(&lab, &[(LIB, "a * 2", "a *")], &[]).rejected(&["load_error"]);
}

#[test]
fn a_moved_doctest_and_a_version_bump_are_ordinary() {
    let example = "/// ```\n/// assert_eq!(calc::double(1), 2);\n/// ```\npub fn double";
    let lab = project(&SOURCE.replace("pub fn double", example), &[]);
    let edits =
        [PATCHES.fix, (LIB, "pub fn add", "//! Sums.\n\npub fn add"), ("Cargo.toml", "1.0.0", "1.1.0")];
    judge(&lab, &edits, &FIX).accepted("existing").has("/passed", 3).has("/edited_tests", [""; 0]);
}

#[test]
#[ignore = "in the slow suite"]
fn a_new_functions_own_example_shows_a_fix_and_a_const_fn_hides_no_other_line() {
    let lab = project(&SOURCE.replace("a - b", "a + b"), &[]);
    let triple =
        "/// ```\n/// assert_eq!(calc::triple(2), 6);\n/// ```\npub fn triple(a: i32) -> i32 { a * 3 }\n";
    judge(&lab, &[(LIB, "", triple)], &FIX).accepted("worker_written");
    judge(&lab, &[(LIB, "", "pub const fn half(a: i32) -> i32 { a / 2 }\npub fn unused() {}\n")], &[])
        .needs_review(&["untested_change"])
        .says("changed code, at src/lib.rs:16;")
        .says("cannot tell whether these lines ran: src/lib.rs:15");
}

#[test]
#[ignore = "in the slow suite"]
fn mending_an_abort_is_a_fix_and_deleting_its_test_is_not() {
    let abort = "let _ = (a, b); std::process::abort()";
    let lab = project(&SOURCE.replace("a - b", abort), &[]);
    judge(&lab, &[(LIB, abort, "a + b")], &FIX)
        .accepted("existing")
        .has("/checks/0/grid/base/complete", false);
    let deleted = judge(&lab, &[PATCHES.delete], &[]).0.exits(1);
    assert_eq!(deleted.json()["verdict"]["outcome"], "needs_review");
}
