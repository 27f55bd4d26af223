//! The versions of toolchains that a repository pins.

use super::*;

/// Installs, as asdf would, a stand-in for Python 3.9: this machine's, made to refuse newer grammar and to give that
/// version. The shim on PATH needs asdf itself, as a real one does. Returns the flags that mount the real interpreter.
fn install_older_python(lab: &mut Lab) -> [String; 2] {
    let real =
        Ran::of(&mut lab.command_for("python3", &["-c", "import sys; print(sys._base_executable)"])).stdout;
    let prefix =
        std::path::Path::new(real.trim()).canonicalize().unwrap().ancestors().nth(2).unwrap().to_owned();
    let script = format!(
        "[[ $1 != -V ]] || exec echo Python 3.9.18\n\
         {0} -I -c 'import ast; ast.parse(open(\"calc.py\").read(), \"calc.py\", feature_version=(3, 9))' && exec {0} \"$@\"",
        real.trim()
    );
    let bin = "home/.asdf/installs/python/3.9.18/bin";
    let path = lab
        .command(&[])
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .unwrap()
        .1
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned();
    add_program(lab, bin, "python3", &script);
    fs::create_dir(lab.path(bin).with_file_name("conda-meta")).unwrap();
    lab.set("PATH", &path);
    add_program(lab, "home/.asdf/shims", "python3", "exec asdf exec python3 \"$@\"");
    ["bin", "lib"].map(|part| format!("--read={}", prefix.join(part).display()))
}

const NEWER_SYNTAX: Edit<'static> =
    ("calc.py", "    return a - b", "    match a:\n        case _: return a + b");

#[test]
fn field_report_45_a_pin_behind_a_shim_is_honoured_and_one_that_is_absent_blocks() {
    let mut lab =
        calc(&[(".tool-versions", "nodejs 1.0.0\r\npython 3.9.18 system # the oldest that we support\r\n")]);
    let blocked = judge(&lab, &[NEWER_SYNTAX], &UNITTEST).0.exits(6);
    assert_eq!(blocked.says("asks for version 3.9.18").says("asdf install").json()["code"], "pin_not_met");

    let mounts = install_older_python(&mut lab);
    let flags = [UNITTEST, [&mounts[0], &mounts[1]]].concat();
    judge(&lab, &[REPAIR], &flags).accepted("existing").has("/toolchains", ["Python 3.9.18"]);
    judge(&lab, &[NEWER_SYNTAX], &flags).rejected(&["load_error"]).says("only supported in Python 3.10");
    // The base's pin still judges the base's tests.
    let unpinned = judge(&lab, &[NEWER_SYNTAX, (".tool-versions", "python 3.9.18", "python")], &flags);
    assert_ne!(unpinned.0.json()["verdict"]["outcome"], "accepted");
}

#[test]
fn each_kind_of_pin_that_cannot_be_met_names_the_command_that_mends_it() {
    let node = ("a.test.js", "require('node:test')('runs', () => {});\n");
    let (crate_file, go_test) = (("Cargo.toml", "[package]\nname = 'calc'\n"), ("a_test.go", "package a\n"));
    for (project, pin, remedy) in [
        (("test_calc.py", TESTS), (".python-version", "\u{feff}3.99\n"), "uv python install 3.99"),
        (("test_calc.py", TESTS), (".tool-versions", "# tools\rpython 3.99.1\r"), "asdf install"),
        (("test_calc.py", TESTS), ("mise.toml", "[tools]\npython = { version = '3.99' }\n"), "mise install"),
        (node, (".nvmrc", "lts/argon\n"), "nvm install 4"),
        (
            crate_file,
            ("rust-toolchain.toml", "[toolchain]\nchannel = 'nightly-2020-01-01'\n"),
            "install nightly-2020-01-01",
        ),
        (go_test, ("go.mod", "module a\n\ngo 1.19\n\ntoolchain go1.999.1\n"), "go@1.999.1"),
    ] {
        set_up(&lab(&[project, pin]), &[]).exits(6).says(remedy);
    }
}
