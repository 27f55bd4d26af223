//! Selection and coverage under `go test`.

use provost_core::CaseStatus::{Failed, Passed, Skipped};

use crate::project::Project;

const SHAPES: &str = r#"package shapes

const Square = 4 // inert

type Shape struct { // inert
	Name string // inert
}

func Sides( // ran
	name string, // ran
) int { // ran
	known := map[string]int{ // ran
		"square": Square, // ran
	}
	later := func() int { // ran
		return 0 // unrun
	}
	switch name { // ran
	case "circle": // unrun
		return later() // unrun
	}
	if known[name] > 0 { // ran
		return known[name] // ran
	} else { // unrun
		return -1 // unrun
	}
}

func Unused() int { return 1 } // unrun

func InAChild() int { // ran
	return 3 // ran
}
"#;

const TESTS: &str = r#"package use

import (
	"os"
	"os/exec"
	"testing"

	"demo/shapes"
)

func TestMain(m *testing.M) {
	if os.Getenv("CHILD") != "" {
		os.Exit(shapes.InAChild())
	}
	os.Exit(m.Run())
}

func TestSides(t *testing.T) {
	t.Run("a square", func(t *testing.T) { shapes.Sides("square") })
}

func TestSidesInAChild(t *testing.T) {
	child := exec.Command(os.Args[0])
	child.Env = []string{"CHILD=1"}
	if output, _ := child.CombinedOutput(); len(output) > 0 || child.ProcessState.ExitCode() != 3 {
		t.Fatal(string(output))
	}
}
"#;

fn shapes() -> Project {
    let more = "package use\nimport \"testing\"\nfunc TestFails(t *testing.T) { t.Fail() }\nfunc TestWaits(t *testing.T) { t.Skip() }\n";
    Project::new(&[
        ("go.mod", "module demo\n\ngo 1.16\n"),
        ("shapes/shapes.go", SHAPES),
        ("shapes/shapes_windows.go", "package shapes\n\nfunc Elsewhere() {} // unrun\n"),
        ("use/use_test.go", TESTS),
        ("use/more_test.go", more),
        ("root_test.go", "package demo\nimport \"testing\"\nfunc TestSides(t *testing.T) {}\n"),
    ])
}

#[test]
fn lines_are_measured_across_packages_and_in_a_child_and_only_the_selection_runs() {
    let project = shapes();
    let run = project.assert_covers("go test -cover ./...");
    assert_eq!((run.count(Passed), run.count(Failed)), (4, 1));

    let expected = [
        ("use > TestSides", Passed),
        ("use > TestSides/a_square", Passed),
        ("use > TestFails", Failed),
        ("use > TestWaits", Skipped),
    ];
    let selection: (&[&str], &[&str]) =
        (&["use/more_test.go", "absent_test.go"], &["use > TestSides/a_square"]);
    let (run, _) = project.assert_selects("sh -c 'go test -timeout 1m ./...'", selection, &expected);
    assert!(run.coverage["shapes/shapes.go"].not_run.contains(&32));
    project.assert_selects("go test ./...", (&[], &["test_a.py::test_a", "absent > TestA"]), &[]);
}

#[test]
fn the_commands_own_profile_is_kept_and_settles_only_files_that_wholly_ran() {
    let project = Project::new(&[
        ("go.mod", "module demo\n\ngo 1.16\n"),
        ("used.go", "package demo\n\nfunc Used() {} // ran\n"),
        ("unused.go", "package demo\n\nfunc Unused() {} // unrun\n"),
        ("used_test.go", "package demo\nimport \"testing\"\nfunc TestUsed(t *testing.T) { Used() }\n"),
    ]);
    let (run, output) = project.run("go test -coverprofile c.out && test -s c.out", None);
    assert_eq!(
        (run.exit, Vec::from_iter(run.coverage.keys())),
        (Some(0), vec![&"used.go".to_owned()]),
        "{output}"
    );
}
