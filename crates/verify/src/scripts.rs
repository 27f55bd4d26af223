//! Finds the repository's scripts that a check's command runs. Whatever their names, they choose the tests.

use provost_core::file_name;
use provost_ecosystems::{Role, role};

/// Programs and words that only lead up to the command after them.
const WRAPPERS: [&str; 17] = [
    "!", "{", "if", "then", "else", "do", "command", "env", "exec", "nice", "pipenv", "poetry", "run",
    "time", "timeout", "uv", "xvfb-run",
];

/// A program whose first plain argument is a script that it runs.
struct Interpreter {
    names: &'static [&'static str],
    /// Options whose value is the next word.
    with_value: &'static [&'static str],
    /// Options with which it runs no script, or only reads one.
    without_script: &'static [&'static str],
}

const INTERPRETERS: [Interpreter; 4] = [
    Interpreter {
        names: &["bash", "dash", "sh", "zsh", "source", ""],
        with_value: &["-o", "-O"],
        without_script: &["-n"],
    },
    Interpreter { names: &["python"], with_value: &["-W", "-X"], without_script: &["-c", "-m"] },
    Interpreter {
        names: &["node"],
        with_value: &["-r", "--import", "--loader", "--require"],
        without_script: &["-c", "-e", "-p", "--check", "--eval"],
    },
    Interpreter { names: &["perl", "ruby"], with_value: &["-I", "-r"], without_script: &["-c", "-e"] },
];

/// The scripts that `command` runs, by their paths from the repository's root. The command starts in `dir`.
pub(crate) fn run_by(command: &str, dir: &str) -> Vec<String> {
    let (mut found, mut dir, mut outer) = (Vec::new(), dir.to_owned(), Vec::new());
    for piece in command.split_inclusive([';', '&', '|', '\n', '(', ')']) {
        let words = piece.trim_end_matches([';', '&', '|', '(', ')']).split_whitespace();
        let words: Vec<_> = words.map(|word| word.trim_matches(['"', '\''])).collect();
        match without_wrappers(&words) {
            ["cd", folder] => dir = join(&dir, folder),
            words => found.extend(script(words).map(|script| join(&dir, script))),
        }
        if piece.ends_with('(') {
            outer.push(dir.clone());
        } else if piece.ends_with(')') {
            dir = outer.pop().unwrap_or(dir);
        }
    }
    found
}

fn without_wrappers<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let is_length = |word: &str| word.trim_end_matches(['s', 'm', 'h']).parse::<f64>().is_ok();
    let leads_up = |word: &str| {
        WRAPPERS.contains(&word) || word.contains('=') || word.starts_with('-') || is_length(word)
    };
    &words[words.iter().take_while(|word| leads_up(word)).count()..]
}

fn script<'a>(words: &'a [&'a str]) -> Option<&'a str> {
    let (program, mut rest) = words.split_first()?;
    // This takes off a version, and leaves nothing of the shell's `.`.
    let name = file_name(program).trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let Some(interpreter) = INTERPRETERS.iter().find(|known| known.names.contains(&name)) else {
        return Some(program);
    };
    while let [option, after @ ..] = rest
        && option.starts_with('-')
    {
        // In `-euo pipefail`, the value belongs to the last letter.
        let is_among = |known: &[&str]| {
            let ends_with =
                |short: &str| option.len() <= 5 && !option.starts_with("--") && option.ends_with(&short[1..]);
            known.iter().any(|known| known == option || (known.len() == 2 && ends_with(known)))
        };
        if is_among(interpreter.without_script) || (name == "python" && option.starts_with("-m")) {
            return None;
        } else if is_among(&["-c"]) {
            return script(without_wrappers(after));
        }
        rest = after.get(usize::from(is_among(interpreter.with_value))..)?;
    }
    // A file that is given to Node's runner and is named like a test is just that.
    rest.first().copied().filter(|script| !words.contains(&"--test") || role(script) != Role::Test)
}

fn join(dir: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_found_behind_options_wrappers_and_changes_of_folder() {
        for command in [
            "ci/check",
            "A=1 ./ci/check 2>&1 | tee log",
            "bash -e ci/check",
            "/bin/bash -euo pipefail 'ci/check'",
            ". ci/check",
            "sh -ec 'timeout 60s ci/check'",
            ".venv/bin/python3.12 -u -W error ci/check",
            "uv run --frozen python ci/check",
            "node --require ./hook --test ci/check",
            "perl -Ilib -w ci/check",
            "cd ci && env A=1 ./check",
            "(cd web && make) && ci/check",
            "cd web; if ../ci/check; then :; fi",
        ] {
            assert!(run_by(command, "").contains(&"ci/check".into()), "{command}");
        }
        assert_eq!(run_by("sh ../ci/check", "parts/one"), ["parts/ci/check"]);
    }

    #[test]
    fn a_file_that_is_only_read_or_is_a_test_is_no_script() {
        for command in [
            "bash -n x",
            "python3 -Bm py_compile x",
            "python -mpytest x",
            "node --check x",
            "ruby -c x",
            "node --test x.test.js",
            "sh -o",
        ] {
            assert_eq!(run_by(command, ""), [""; 0], "{command}");
        }
    }
}
