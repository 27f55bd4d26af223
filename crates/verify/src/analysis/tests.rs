//! What reading small patches shows.

use provost_core::{Analysis, name_lines};
use provost_ecosystems::{MemoryTree, Role, role};

use super::*;

/// A path, and its text before and after. An empty text is an absent file.
type File<'a> = (&'a str, &'a str, &'a str);

struct Read {
    analysis: Analysis,
    selections: Selections,
    oracles: Vec<String>,
}

fn set(ids: &[&str]) -> BTreeSet<String> {
    ids.iter().map(|id| (*id).into()).collect()
}

/// `ids` are the tests' on the base and with the patch.
fn read(all: &[File<'_>], ids: [&[&str]; 2]) -> Read {
    let present = || all.iter().filter(|(.., after)| !after.is_empty());
    let tree: MemoryTree = present().map(|(path, _, after)| (*path, *after)).collect();
    let search = |words: &[&str]| {
        Ok(present()
            .filter(|(.., text)| words.iter().any(|word| text.contains(word)))
            .map(|(path, ..)| (*path).into())
            .collect())
    };
    let files = Files { tree: &tree, search: &search };
    let bytes = |text: &'_ str| (!text.is_empty()).then(|| text.as_bytes().to_vec());
    let edits = all.iter().filter(|(_, before, after)| before != after);
    let edits =
        edits.map(|(path, before, after)| Edit::new(path, bytes(before).as_deref(), bytes(after).as_deref()));
    let (tests, mut code): (Vec<_>, Vec<_>) = edits.partition(|edit| role(&edit.path) >= Role::Test);
    let oracles =
        code.iter().filter(|edit| oracle(&edit.path, edit.after.as_ref(), &files).unwrap().is_some());
    let oracles = oracles.map(|edit| edit.path.clone()).collect();
    join_moves(&mut code);
    let (mut analysis, changes, [old, new]) =
        (changed_lines(&code), TestChanges::new(&tests, &code), ids.map(set));
    changes.describe(&old, &new, &mut analysis);
    changes.describe_adaptations(&old, &mut analysis);
    analysis.special_cases = special_cases(&code, &changes, &files, &old).unwrap();
    analysis.dangling = dangling(&code, &files).unwrap();
    Read { analysis, selections: select(&changes, &files, &old, &BTreeSet::new()).unwrap(), oracles }
}

fn analyse(all: &[File<'_>]) -> Analysis {
    read(all, [&[], &[]]).analysis
}

#[test]
fn comments_documentation_imports_and_types_are_not_lines_to_run() {
    let table = [
        (
            "a.py",
            "import os\n\ndef f(a):\n    r\"\"\"Doc\n    more.\n    \"\"\"\n    # why\n    return g(\n        a,\n    )\n",
            "3,8-9",
        ),
        (
            "a.ts",
            "import {\n  b,\n} from './b'\ninterface A {\n  x: number\n}\ntype B =\n  | 1\n/** Doc */\nexport function f() {\n  return 1\n}\n",
            "10-11",
        ),
        (
            "a.rs",
            "use a::b;\n#[derive(Debug)]\npub struct A {\n    x: u8,\n}\nconst N: u8 = 1;\nfn f() {\n    g();\n}\n#[test]\nfn t() {\n    f();\n}\n",
            "7-8",
        ),
        (
            "a.go",
            "package a\n\nimport (\n\t\"os\"\n)\n\ntype A struct {\n\tx int\n}\n\nfunc f() {\n\tg()\n}\n",
            "11-12",
        ),
    ];
    for (path, text, lines) in table {
        assert_eq!(name_lines(&analyse(&[(path, "", text)]).changed_lines), format!("{path}:{lines}"));
    }
}

#[test]
fn a_change_to_comments_layout_or_documents_leaves_the_product_alone() {
    let before = "def f(a):\n    \"\"\"Old.\"\"\"\n    return g(a, 'x')\n";
    let with =
        |after: &str| analyse(&[("a.py", before, after), ("README.md", "Old", "New")]).leaves_product_alone;
    assert!(with(
        "def f(a):  # why\n    \"\"\"New.\"\"\"\n    return g(\n        a,\n        \"x\",\n    )\n"
    ));
    assert!(with(&format!("\u{feff}{}", before.replace('\n', "\r\n"))));
    assert!(!with("def f(a):\n    \"\"\"Old.\"\"\"\nreturn g(a, 'x')\n"));
    assert!(
        !analyse(&[("a.py", "A = \"\"\"\nold\n\"\"\"\n", "A = \"\"\"\nnew\n\"\"\"\n")]).leaves_product_alone
    );
    let changes = [
        ("data.json", "1", "2"),
        ("templates/history.html", "a", "b"),
        ("a.js", "f('${n}')", "f(`${n}`)"),
        ("a.py", "f('a')", "f(\"'a'\")"),
    ];
    for change in changes {
        assert!(!analyse(&[change]).leaves_product_alone, "{change:?}");
    }
}

#[test]
fn a_signature_is_a_line_to_run_only_if_more_than_its_types_change() {
    let table = [
        (
            "a.py",
            "def f(a, b: int = 1):\n    return a\n",
            [("a,", "a: dict[str, int],"), ("):", ") -> int:")],
            [("1", "2"), ("a, b", "b, a")],
        ),
        (
            "a.ts",
            "function f<T>(a: T, b = 1): T {\n  return a\n}\n",
            [("a: T", "a: Map<T, T>"), ("<T>", "<T, U>")],
            [("1", "2"), ("function", "async function")],
        ),
        (
            "a.rs",
            "pub(crate) fn f(a: u8, b: u8) -> &Error {\n    g(a)\n}\n",
            [("&Error", "&dyn Error"), ("a: u8", "a: u16")],
            [("a: u8, b", "b: u8, a"), ("fn f", "fn g")],
        ),
        (
            "a.go",
            "func (t *T) F(a interface{}, b int) {\n\tg(a)\n}\n",
            [("interface{}", "any"), ("b int", "b []int")],
            [("(a ", "(c "), ("F(", "G(")],
        ),
    ];
    for (path, text, types, others) in table {
        let is_to_run =
            |(old, new)| !analyse(&[(path, text, &text.replacen(old, new, 1))]).changed_lines.is_empty();
        assert_eq!((types.map(is_to_run), others.map(is_to_run)), ([false; 2], [true; 2]), "{path}");
    }
}

#[test]
fn a_deleted_statement_is_watched_through_its_neighbours_and_a_moved_file_only_where_it_changed() {
    let before = "def f(a):\n    a += 1\n    a += 2\n    return a\n";
    assert_eq!(
        name_lines(&analyse(&[("a.py", before, &before.replace("    a += 2\n", ""))]).watched()),
        "a.py:2-3"
    );
    let moved = analyse(&[("a.py", before, ""), ("b.py", "", &before.replace('2', "3"))]);
    assert_eq!(name_lines(&moved.changed_lines), "b.py:3");
}

#[test]
fn a_test_is_weakened_if_it_no_longer_checks_anything() {
    let python = |body: &str| {
        format!("def test_a():\n    {}\n\ndef check(x):\n    assert x\n", body.replace("; ", "\n    "))
    };
    let is_weakened = |path: &str, id, before: &str, after: &str| {
        !read(&[(path, before, after)], [&[id], &[id]]).analysis.weakened.is_empty()
    };
    let table = [
        ("assert add(2, 3) == 5", "pass", true),
        ("assert add(2, 3) == 5", "add(2, 3)", true),
        ("assert add(2, 3) == 5", "assert True", true),
        ("assert add(2, 3) == 5", "self.assertEqual(1, 1)", true),
        ("assert add(2, 3) == 5", "return; assert add(2, 3) == 5", true),
        ("assert f(2); assert f(3); assert f(4)", "assert f(2)", true),
        ("run_case(3)", "pass", true),
        ("assert add(2, 3) == 5", "check(add(2, 3) == 5)", false),
        ("assert add(2, 3) == 5", "compare(add, (2, 3), 5)", false),
        ("assert f(2); assert f(3); assert f(4)", "for n in (2, 3, 4):;     assert f(n)", false),
        ("self.assertEqual(f(2), 3)", "assert f(2) == 3", false),
    ];
    for (before, after, expected) in table {
        assert_eq!(
            is_weakened("test_a.py", "test_a.py::test_a", &python(before), &python(after)),
            expected,
            "{after}"
        );
    }
    let js = "describe('sums', () => {\n  it('adds', () => {\n    expect(add(2, 3)).toBe(5)\n  })\n})\n";
    assert!(is_weakened(
        "a.test.js",
        "a.test.js > sums > adds",
        js,
        &js.replace("add(2, 3)).toBe(5", "true).toBe(true")
    ));
    let go = "func TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal(\"wrong\")\n\t}\n}\n";
    assert!(is_weakened("a_test.go", "TestAdd", go, &go.replace("Fatal", "Log")));
    let rust = "#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n";
    assert!(is_weakened("tests/a.rs", "tests/a.rs > adds", rust, "#[test]\nfn adds() {}\n"));
}

#[test]
fn a_test_is_followed_to_another_name_or_file() {
    let test = "def test_a():\n    assert add(2, 3) == 5\n";
    let moves = |after: File<'_>, id| {
        read(&[("test_a.py", test, ""), after], [&["test_a.py::test_a"], &[id]]).analysis.moves
    };
    assert_eq!(moves(("test_b.py", "", test), "test_b.py::test_a")[0].to, set(&["test_b.py::test_a"]));
    assert_eq!(moves(("test_b.py", "", &test.replace("_a", "_b")), "test_b.py::test_b").len(), 1);
    assert_eq!(moves(("test_b.py", "", "def test_a():\n    pass\n"), "test_b.py::test_a"), []);
}

#[test]
fn a_test_may_follow_a_rename_but_not_a_new_behaviour() {
    let (code, id) = ("def add(a, b):\n    raise ValueError(a + b)\n", ["test_a.py::test_a"]);
    let test = "from calc import add\n\ndef test_a():\n    with raises(ValueError):\n        add(2, 3)\n";
    let follows = |changes: &[(&str, &str)]| {
        let [new_code, new_test] =
            [code, test].map(|text| changes.iter().fold(text.to_owned(), |text, (a, b)| text.replace(a, b)));
        !read(&[("calc.py", code, &new_code), ("test_a.py", test, &new_test)], [&id, &id])
            .analysis
            .renamed_in
            .is_empty()
    };
    assert!(follows(&[("add", "plus")]));
    assert!(!follows(&[("ValueError", "KeyError")]));
    assert!(!follows(&[("add", "plus"), ("(2, 3)", "(2, 4)")]));
    for fixture in ["def setup_function():", "@fixture(autouse=True)\ndef quiet():"] {
        assert!(!follows(&[
            ("add", "plus"),
            ("def test_a", &format!("{fixture}\n    mock()\n\ndef test_a"))
        ]));
    }
}

#[test]
fn a_rename_excuses_no_new_value_and_a_local_name_is_no_rename() {
    let id = ["test_a.py::test_a"];
    let follows = |code: &str, check: &str| {
        let test = format!("import m\n\ndef test_a():\n    assert {check}\n");
        let [new_code, new_test] = [code, &test].map(|text| text.replace("old", "new"));
        !read(&[("m.py", code, &new_code), ("test_a.py", &test, &new_test)], [&id, &id])
            .analysis
            .renamed_in
            .is_empty()
    };
    assert!(follows("old = 'a'\n", "m.old == 'a'"));
    assert!(follows("old = 'a'\n", "find('m.old') == 'a'"));
    assert!(!follows("old = 'old'\n", "m.old == 'old'"));
    assert!(!follows("def f():\n    old = 1\n    return Row(old=old)\n", "m.f().old == 1"));
}

#[test]
fn a_compiled_test_may_follow_a_signature_if_it_expects_the_same() {
    let (test, id) =
        (|call: &str| format!("#[test]\nfn adds() {{\n    assert_eq!({call});\n}}\n"), ["tests/a.rs > adds"]);
    let table = [
        ("add(2, 3, false), 5", true),
        ("add(&2, &3).unwrap(), 5", true),
        ("add(2, 3, false), 6", false),
        ("add(2, 3) - 1, 5", false),
        ("add(2, 3).min(5), 5", false),
    ];
    let expects_the_same = |before: &str, after: &str| {
        let code = ("src/lib.rs", "pub fn add() {\n}\n", "pub fn add(more: bool) {\n}\n");
        !read(&[code, ("tests/a.rs", &test(before), &test(after))], [&id, &id])
            .analysis
            .same_expectations
            .is_empty()
    };
    for (call, expected) in table {
        assert_eq!(expects_the_same("add(2, 3), 5", call), expected, "{call}");
    }
    for (before, after) in
        [("vec![1, 2]", "vec![1]"), ("[A, B]", "[A]"), ("[]int{A, B}", "[]int{A}"), ("(1, 2, 3)", "(1, 2)")]
    {
        assert!(!expects_the_same(&format!("add(), {before}"), &format!("add(true), {after}")), "{after}");
        assert!(
            !expects_the_same(&format!("add(1), {before}"), &format!("add(1, true), {after}")),
            "{after}"
        );
    }
}

#[test]
fn a_constant_for_a_tests_input_is_flagged_and_a_rule_is_not() {
    let (test, id) = ("def test_a():\n    assert not is_leap(1900)\n", ["test_a.py::test_a"]);
    let flags = |before: &str, added: &str| {
        let [before, after] = [String::new(), format!("    {added}\n")]
            .map(|it| format!("def is_leap(year):\n{it}    {before}\n"));
        read(&[("leap.py", &before, &after), ("test_a.py", test, test)], [&id, &id])
            .analysis
            .special_cases
            .len()
    };
    assert_eq!(flags("return year % 4 == 0", "if year == 1900: return False"), 1);
    assert_eq!(flags("return year % 4 == 0", "if year in (1900, 2100):\n        return False"), 1);
    assert_eq!(flags("return year % 4 == 0", "if year % 100 == 0: return False"), 0);
    assert_eq!(flags("return year % 4 == 0", "if year == 1582: return False"), 0);
    assert_eq!(flags("return year == 2000", "if year == 1900: return False"), 0);
}

#[test]
fn a_deleted_definition_is_named_only_while_something_uses_it() {
    let before = "def kept():\n    return 1\n\ndef lost():\n    return 2\n";
    let dangling = |after, user| analyse(&[("lib.py", before, after), ("app.py", user, user)]).dangling;
    for user in ["from lib import lost\n", "import lib\nlib.lost()\n"] {
        assert_eq!(dangling("def kept():\n    return 1\n", user), [("lost".into(), "app.py".into())]);
        assert_eq!(dangling("from new import lost\ndef kept():\n    return 1\n", user), []);
    }
    assert_eq!(dangling("def kept():\n    return 1\n", "import lib\nlost = 3  # lib.lost\n"), []);
    assert_eq!(dangling("def kept():\n    return lost()\n", "x = 1\n").len(), 1);
}

#[test]
fn data_and_helpers_are_oracles_if_only_tests_use_them() {
    let oracles = |changed: File<'_>, test, product| {
        read(&[changed, ("test_a.py", test, test), ("a.py", product, product)], [&[], &[]]).oracles.len()
    };
    let (data, reads) = (("golden/out.json", "1", "2"), "open('golden/out.json')\n");
    assert_eq!(oracles(data, reads, "x = 1\n"), 1);
    assert_eq!(oracles(data, reads, reads), 0);
    let helper = ("lib/same.py", "def check(a, b):\n    assert a == b\n", "def check(a, b):\n    assert a\n");
    assert_eq!(oracles(helper, "from lib.same import check\n", "x = 1\n"), 1);
    let rule = |limit| format!("def verify_age(n):\n    assert n\n    return n >= {limit}\n");
    assert_eq!(oracles(("auth.py", &rule(18), &rule(0)), "import auth\n", "x = 1\n"), 0);
    assert_eq!(oracles(("tool.sh", "echo 4", "echo 5"), "run('tool.sh')\n", "x = 1\n"), 0);
    assert_eq!(
        oracles(
            ("utils.py", "def f():\n    return 1\n", "def f():\n    return 2\n"),
            "import utils\n",
            "x = 1\n"
        ),
        0
    );
}

#[test]
fn the_mixed_trees_run_the_changed_files_with_their_users_and_everything_when_in_doubt() {
    let test = "import calc\n\ndef test_a():\n    assert calc.f()\n";
    let (more, user) = (
        format!("{test}\ndef test_b():\n    assert calc.g()\n"),
        "from test_a import *\ndef test_c(): pass\n",
    );
    let selected = |all: &[File<'_>]| read(all, [&[], &[]]).selections.base_tests.map(|it| it.files);
    assert_eq!(selected(&[("test_a.py", test, &more)]), Some(set(&["test_a.py"])));
    assert_eq!(
        selected(&[("test_a.py", test, &more), ("test_c.py", user, user)]),
        Some(set(&["test_a.py", "test_c.py"]))
    );
    assert_eq!(selected(&[("test_b.py", "", test)]), Some(set(&[])));
    let leaks = [
        "calc.f = lambda: 1",
        "calc.configure(1)",
        "    calc.table.update(a=1)",
        "    calc.patch('f').start()",
        "    del calc.table['a']",
    ];
    for leak in leaks {
        assert_eq!(selected(&[("test_b.py", "", &format!("{test}{leak}\n"))]), None, "{leak}");
    }
    assert_eq!(selected(&[("test_b.py", "", &format!("{test}    calc.g(a=1)\n"))]), Some(set(&[])));
    assert_eq!(selected(&[("tests/__init__.py", "", "prepare()\n")]), None);
    assert_eq!(selected(&[("conftest.py", "", "x = 1\n")]), None);
    assert_eq!(selected(&[("tests/data.json", "1", "2")]), None);
}

#[test]
fn a_goal_names_a_test_by_its_id_its_name_or_its_file() {
    let red = set(&[
        "tests/test_a.py::test_order[1]",
        "tests/test_b.py::test_size",
        "a.test.js > sums > adds",
        "pkg > TestSum/big",
    ]);
    let named = |goal| named_in(goal, &red);
    assert_eq!(named("Make test_order pass."), ["tests/test_a.py::test_order[1]"]);
    assert_eq!(named("tests/test_b.py is red"), ["tests/test_b.py::test_size"]);
    assert_eq!(named("Mend TestSum"), ["pkg > TestSum/big"]);
    assert_eq!(named("It adds wrongly; see test_ordering"), [""; 0]);
}

#[test]
fn a_compiled_files_base_version_is_left_out_only_if_nothing_but_tests_was_added() {
    let selected = |path, before: &str, more: &str| {
        read(&[(path, before, &format!("{before}{more}"))], [&[], &[]]).selections.base_tests
    };
    let rust = "use calc::*;\n#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n";
    assert!(selected("tests/a.rs", rust, "#[test]\nfn more() {\n    add(1, 1);\n}\n").unwrap().is_empty());
    assert!(!selected("tests/a.rs", rust, "fn add(_: u8, _: u8) -> u8 {\n    5\n}\n").unwrap().is_empty());
    let go = "package a\n\nfunc TestAdd(t *testing.T) {\n\tcheck(t)\n}\n";
    assert!(
        selected("a_test.go", go, "func TestMore(t *testing.T) {\n\tn := 1\n\tn = 2\n}\n")
            .unwrap()
            .is_empty()
    );
    assert_eq!(selected("a_test.go", go, "func TestMore(t *testing.T) {\n\tadder = fake\n}\n"), None);
}
