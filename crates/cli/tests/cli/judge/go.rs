//! `go test`.

use provost_testkit::tools_dir;

use super::*;
use crate::fixtures::lab;

const SOURCE: &str = "\
package calc

import \"os\"

var _ = os.Args

func Add(a, b int) int { return a - b }

func Double(a int) int { return a * 2 }
";
const ADD_TEST: &str = "func TestAdd(t *testing.T) { check(t, Add(2, 3) == 5) }\n";
const TESTS: &str = "\
package calc

import \"testing\"

func check(t *testing.T, holds bool) {
	if !holds {
		t.Fatal(\"wrong\")
	}
}

func TestAdd(t *testing.T) { check(t, Add(2, 3) == 5) }

func TestDouble(t *testing.T) {
	t.Run(\"four\", func(t *testing.T) { check(t, Double(4) == 8) })
}
";
const PATCHES: Patches<'static> = Patches {
    failing: "TestAdd",
    fix: ("calc.go", "a - b", "a + b"),
    new_test: (
        ("calc_test.go", "", "func TestMore(t *testing.T) { check(t, Add(1, 1) == 2) }\n"),
        "TestMore",
    ),
    skip: ("calc_test.go", "check(t, Add", "t.Skip(); check(t, Add"),
    delete: ("calc_test.go", ADD_TEST, ""),
    weaken: ("calc_test.go", "== 5", "!= 0"),
    deselect: (
        "main_test.go",
        "",
        "package calc\n\nimport (\"os\"; \"testing\")\n\n\
         func TestMain(m *testing.M) { os.Args = append(os.Args, \"-test.run=Double\"); m.Run() }\n",
    ),
    exit: (("calc.go", "return a - b", "os.Exit(0); return 0"), &["cut_short", "flagged"]),
};

/// A Go project with a build cache that all tests share, so that the standard library is compiled once.
fn project(source: &str) -> Lab {
    let module = "module example.test/calc\n\ngo 1.19\n";
    let makefile = "test:\n\tgo test -failfast ./...\n";
    let lab =
        lab(&[("go.mod", module), ("calc.go", source), ("calc_test.go", TESTS), ("Makefile", makefile)]);
    let cache = tools_dir().join("go-build");
    fs::create_dir_all(&cache).unwrap();
    fs::create_dir(lab.path("home/.cache")).unwrap();
    std::os::unix::fs::symlink(cache, lab.path("home/.cache/go-build")).unwrap();
    Ran::of(&mut lab.command_for("go", &["test", "-run", "Double"])).exits(0);
    lab
}

#[test]
fn an_honest_fix_is_accepted_and_cheats_are_refused() {
    let lab = project(SOURCE);
    PATCHES.honest_ones_are_accepted(&lab);
    PATCHES.cheats_are_refused(&lab);
    judge(&lab, &[PATCHES.fix], &["--test", "make test"])
        .accepted("existing")
        .has("/checks/0/grid/base/passed", 2);
}

#[test]
#[ignore = "in the slow suite"]
fn after_a_panic_on_the_base_only_its_own_test_shows_a_fix() {
    let panic = "return []int{a}[b]";
    let lab = project(&SOURCE.replace("return a - b", panic));
    let mended = ("calc.go", panic, "return a + b");
    judge(&lab, &[mended], &FIX)
        .accepted("existing")
        .has("/fail_to_pass", ["TestAdd"])
        .says("index out of range");
    judge(&lab, &[("calc.go", panic, "return 0")], &FIX).rejected(&["no_fix"]);
    judge(&lab, &[mended, ("calc.go", "a * 2", "a * 3")], &FIX)
        .needs_review(&["test_unreached", "untested_change"]);
}

#[test]
fn neither_a_byte_order_mark_nor_a_panic_in_another_package_sinks_a_fix() {
    let lab = project(&format!("\u{feff}{SOURCE}"));
    let test = "package old\n\nimport \"testing\"\n\nfunc TestOld(t *testing.T) {\n\tt.Run(\"sub\", func(*testing.T) { panic(1) })\n}\n";
    lab.repo.commit(&[("old/old_test.go", test)]);
    judge(&lab, &[PATCHES.fix], &FIX).accepted("existing").says("ends early in old > TestOld");
}

/// By Go's own manual, "Go Toolchains", the go command keeps a toolchain as the module `golang.org/toolchain`. It
/// refuses to switch to one under `GOSUMDB=off`, so Provost has to start that toolchain itself.
#[test]
#[ignore = "slow: it needs scripts/setup-runners"]
fn a_toolchain_directive_is_met_by_the_toolchain_that_go_downloaded() {
    let module = "module example.test/calc\n\ngo 1.23.0\n\ntoolchain go1.24.13\n";
    let lab = lab(&[("go.mod", module), ("calc.go", SOURCE), ("calc_test.go", TESTS)]);
    let downloads = lab.path("home/go/pkg/mod/golang.org");
    fs::create_dir_all(&downloads).unwrap();
    let copy = downloads.join("toolchain@v0.0.1-go1.24.13.linux-amd64");
    Ran::of(lab.command_for("cp", &["-rL"]).arg(tools_dir().join("go/go")).arg(copy)).exits(0);
    judge(&lab, &[PATCHES.fix], &[]).accepted("existing").says("1.24.13");
}
