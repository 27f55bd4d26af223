//! Moves the runner's settings between two versions of a manifest. The result is `None` if they agree, or if a version
//! cannot be parsed.

use toml_edit::DocumentMut;

use crate::graft_toml::copy;

const PYPROJECT_KEYS: [&[&str]; 13] = [
    &["tool", "ruff"],
    &["tool", "mypy"],
    &["tool", "pyright"],
    &["tool", "pylint"],
    &["tool", "black"],
    &["tool", "isort"],
    &["tool", "pytest"],
    &["tool", "tox"],
    &["tool", "hatch", "envs"],
    &["tool", "pdm", "scripts"],
    &["tool", "poe"],
    &["tool", "taskipy"],
    &["tool", "coverage"],
];

pub(super) fn pyproject(code: &str, tests: &str) -> Option<String> {
    let (mut ours, theirs): (DocumentMut, DocumentMut) = (code.parse().ok()?, tests.parse().ok()?);
    let changed = PYPROJECT_KEYS.map(|keys| copy(ours.as_table_mut(), Some(theirs.as_table()), keys));
    changed.contains(&true).then(|| ours.to_string())
}

pub(super) fn setup_cfg(code: &str, tests: &str) -> Option<String> {
    fn split(text: &str) -> (String, String) {
        let (mut product, mut runner, mut in_runner) = (String::new(), String::new(), false);
        for line in text.lines() {
            if line.starts_with('[') {
                in_runner =
                    pattern!(r"^\[(tool:pytest|pytest|tox:tox|testenv[^\]]*|nosetests|flake8|mypy[^\]]*|coverage:\w+)\]")
                        .is_match(line);
            }
            let part = if in_runner { &mut runner } else { &mut product };
            part.extend([line, "\n"]);
        }
        (product, runner)
    }
    let ((product, ours), (_, theirs)) = (split(code), split(tests));
    let filled = |line: &&str| !line.trim().is_empty();
    ours.lines().filter(filled).ne(theirs.lines().filter(filled)).then(|| product + &theirs)
}
