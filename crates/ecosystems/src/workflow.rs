//! Reads how a repository's GitHub workflows run its tests: what they generate first, and under which variables.

use provost_core::shell_word;

use crate::tree::{self, Tree, extension, has, test_workflows};

/// The step that runs the tests, with those before it in its job.
pub(crate) struct TestJob {
    /// The job's whole mapping.
    job: String,
    earlier: Vec<String>,
    step: String,
}

impl TestJob {
    /// The first job in `tree` that starts one of the `runners`, which are words of a command.
    pub(crate) fn find(tree: &dyn Tree, runners: &[&str]) -> Option<Self> {
        let runs_tests = |step: &String| {
            let lines = value(step, "run").into_iter().filter(|line| !line.contains("install"));
            lines.flat_map(|line| line.split([' ', '/'])).any(|word| runners.contains(&word))
        };
        test_workflows(tree).find_map(|path| {
            blocks(&value(&tree::text(tree, path), "jobs")).into_iter().find_map(|job| {
                let job = job.split_once('\n')?.1.to_owned();
                let items = blocks(&value(&job, "steps"));
                let mut earlier: Vec<_> = items.iter().map(|item| item.replacen('-', " ", 1)).collect();
                earlier.truncate(earlier.iter().position(runs_tests)? + 1);
                Some(Self { step: earlier.pop()?, earlier, job })
            })
        })
    }

    /// The commands for the repository's own scripts that always generate or compile something before the tests.
    pub(crate) fn preparations(&self, tree: &dyn Tree) -> Vec<String> {
        let is_plain =
            |step: &&String| ["if", "working-directory"].iter().all(|key| value(step, key).is_empty());
        let script = pattern!(concat!(
            r"^\s*(?:(?:ba)?sh |python3? )?(?:\./)?",
            r"((?:[\w.-]+/)*(?:[\w-]*[_-])?(?:generate|gen|codegen|compile)(?:[_-][\w-]*)?(?:\.sh|\.py)?)\s*$",
        ));
        let lines = self.earlier.iter().filter(is_plain).flat_map(|step| value(step, "run"));
        let paths = lines.filter_map(|line| Some(script.captures(line)?.get(1)?.as_str()));
        let command = |path: &str| match extension(path) {
            "sh" => format!("bash {}", shell_word(path)),
            "py" => format!("python3 {}", shell_word(path)),
            _ => shell_word(&format!("./{path}")),
        };
        paths.filter(|path| has(tree, path)).map(command).collect()
    }

    /// The variables of the job and the step whose values are plain words. Any other may name a secret, or a server or
    /// a folder that only CI has.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        let setting = pattern!(r#"^\s*([A-Za-z_]\w*): +["']?([\w.,-]+)["']?\s*(?:#.*)?$"#);
        let is_for_ci = pattern!(r"COLOR|HOST|PORT|USER|PASSW|TOKEN|SECRET|KEY|^PG|DATABASE|DB");
        let lines = [&self.job, &self.step].into_iter().flat_map(|block| value(block, "env"));
        let settings =
            lines.filter_map(|line| setting.captures(line)).filter(|it| !is_for_ci.is_match(&it[1]));
        settings.map(|it| (it[1].to_owned(), it[2].to_owned())).collect()
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_filled(line: &&str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// The lines of the value of `key` in the YAML mapping `block`.
fn value<'a>(block: &'a str, key: &str) -> Vec<&'a str> {
    let mut lines = block.lines().filter(is_filled).peekable();
    let depth = lines.peek().map_or(0, |line| indent(line));
    let after_key = |line: &'a str| line.get(depth..)?.strip_prefix(key)?.strip_prefix(':');
    let Some(first) = lines.find_map(|line| after_key(line).filter(|_| indent(line) == depth)) else {
        return Vec::new();
    };
    // A list may be indented no further than its key.
    let rest = lines.take_while(|line| {
        indent(line) > depth || (indent(line) == depth && line.trim_start().starts_with('-'))
    });
    [first].into_iter().filter(is_filled).chain(rest).collect()
}

/// Splits the lines of a YAML mapping or list into its members.
fn blocks(lines: &[&str]) -> Vec<String> {
    let depth = lines.first().map_or(0, |line| indent(line));
    lines.chunk_by(|_, next| indent(next) > depth).map(|block| block.join("\n")).collect()
}
