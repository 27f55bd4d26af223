//! Finds the linters, formatters and type checkers that a repository uses, and reads what they print.

use crate::{
    all::ECOSYSTEMS,
    report::text::without_escapes,
    role::is_linter_settings,
    shell::{and_parts, chained_scripts},
    tree::{self, Tree},
    usage::Usage,
};

/// The most complaints that are kept from one run, and the most characters of each.
const MAX_COMPLAINTS: usize = 10_000;
const MAX_COMPLAINT_CHARS: usize = 200;
/// The linters that `assets/node/linters.cjs` takes over when a package's script starts them.
const SCRIPT_LINTERS: &str = include_str!("../assets/node/linters.txt");

/// A command for each such tool at the top of `tree`. None of them changes a file.
pub fn detect_linters(tree: &dyn Tree, installed: &dyn Fn(&str) -> bool) -> Vec<String> {
    let names_tools = pattern!(
        r"^(\.github/workflows/[^/]+|\.gitlab-ci\.yml|\.pre-commit-config\.yaml|(GNU)?[mM]akefile|[jJ]ustfile|tox\.ini|noxfile\.py|setup\.cfg|pyproject\.toml|Cargo\.toml)$"
    );
    let mut said = String::new();
    for path in tree.paths() {
        if names_tools.is_match(path) || (!path.contains('/') && is_linter_settings(path)) {
            said +=
                &format!("{path}\n{}\n", pattern!(r"(?m)^\s*#.*").replace_all(&tree::text(tree, path), ""));
        }
    }
    let usage = Usage { said, installed };
    let is_used = |names: &[&str]| names.iter().any(|name| tree::has(tree, name));
    let used = ECOSYSTEMS.iter().filter(|ecosystem| is_used(ecosystem.names().manifests));
    used.flat_map(|ecosystem| ecosystem.linters(tree, &usage)).collect()
}

/// The lines of a linter's output that name a file or a place in one. Their number grows with its findings.
pub fn complaints(output: &str) -> Vec<String> {
    let names_place = pattern!(r#"\w\.[a-z]{1,4}([\s:(]|$)|^\s*\d+:\d+\s|"line": ?\d"#);
    // A report in JSON is all on one line.
    let plain = without_escapes(output).replace("},{", "}\n{");
    let (lines, is_place) = (Vec::from_iter(plain.lines()), pattern!(r"^\s+\d+:\d+\s"));
    // ESLint names each file once, above its places.
    let is_heading = |at: usize| {
        lines[at].starts_with('/') && lines.get(at + 1).is_some_and(|next| is_place.is_match(next))
    };
    let found = (0..lines.len()).filter(|at| names_place.is_match(lines[*at]) && !is_heading(*at));
    found.take(MAX_COMPLAINTS).map(|at| provost_core::one_line(lines[at], MAX_COMPLAINT_CHARS)).collect()
}

/// The linter that `script` names, if it is one that is judged apart from a package's tests.
fn linter_named_in(script: &str) -> Option<&'static str> {
    // Within quotes is another shell's script, which may make use of the failure.
    let unquoted = pattern!(r#"'[^']*'|"[^"]*""#).replace_all(script, "");
    let mut programs = unquoted.split_whitespace().map(tree::file_name);
    programs.find_map(|program| SCRIPT_LINTERS.lines().find(|name| *name == program))
}

/// Whether `command` reaches a `package.json` script whose linter is judged apart from its tests.
pub fn has_linter_in_script(command: &str, tree: &dyn Tree) -> bool {
    chained_scripts(command, tree).iter().any(|script| linter_named_in(script).is_some())
}

/// The parts of `scripts` that are a linter's command and can be run by themselves.
pub(crate) fn linter_commands<'a>(command: &str, scripts: &'a [String]) -> Vec<&'a str> {
    // After one of these, a part runs in another folder or with other variables.
    let moves = pattern!(
        r"^(cd|pushd|export)\s|^(npm|pnpm|yarn)\b.*\s(--(prefix|workspaces?|filter|cwd|dir)|-[wrC])\b"
    );
    if scripts
        .iter()
        .map(String::as_str)
        .chain([command])
        .flat_map(and_parts)
        .any(|part| moves.is_match(part))
    {
        return Vec::new();
    }
    let starts_linter = |part: &&str| {
        let is_launcher = |word: &&str| word.contains('=') || ["npx", "cross-env"].contains(word);
        part.split_whitespace().find(|word| !is_launcher(word)).and_then(linter_named_in).is_some()
    };
    scripts.iter().flat_map(|script| and_parts(script)).filter(starts_linter).collect()
}

#[cfg(test)]
mod tests {
    use super::{complaints, detect_linters};
    use crate::tree::MemoryTree;

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        detect_linters(&MemoryTree::from_iter(files.iter().copied()), &|name| name != "black")
    }

    #[test]
    fn each_of_eslints_findings_is_one_complaint_in_either_format() {
        let stylish = "/w/a.js\n  3:1  error  No debugger\n\n/w/b.js\n  1:1  error  No debugger\n";
        let json = r#"[{"filePath":"/w/a.js","messages":[{"ruleId":"a","line":3},{"ruleId":"b","line":4}]}]"#;
        assert_eq!([stylish, json].map(|output| complaints(output).len()), [2, 2]);
    }

    #[test]
    fn only_tools_that_are_used_and_installed_are_found() {
        let python = found(&[("pyproject.toml", "[tool.ruff]\n[tool.black]\n# [tool.mypy]\n")]);
        assert!(matches!(&python[..], [only] if only.starts_with("ruff check")), "{python:?}");
        assert_eq!(found(&[("Cargo.toml", "")]), [""; 0]);
        let rust = found(&[("Cargo.toml", ""), (".github/workflows/ci.yml", "run: cargo fmt --check")]);
        assert_eq!(rust, ["cargo fmt --all --check"]);
    }

    #[test]
    fn a_script_that_rewrites_files_is_no_check() {
        let scripts = r#"{"scripts": {"lint": "npm run mend", "mend": "eslint --fix .", "typecheck": "tsc --noEmit",
            "format:check": "prettier --check ."}}"#;
        assert_eq!(
            found(&[("package.json", scripts)]),
            ["npm run --silent typecheck", "npm run --silent format:check"]
        );
    }

    #[test]
    fn totals_and_times_are_no_complaints() {
        let printed = "a.py:1:8: F401 `os` imported but unused\nWould reformat: b.py\n  3:1  error  no-undef\n\
                       src/c.ts(4,2): error TS2304\nFound 2 errors.\nDone in 0.5s\n";
        assert_eq!(complaints(printed).len(), 4);
    }
}
