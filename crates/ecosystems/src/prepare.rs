//! Turns a test command into a script under which every known runner reports every case.
//!
//! A wrapper can hide any runner, so all of them are instrumented for every command, by environment
//! variables and shims that are inert until a runner starts. `assets/` holds the code that does it.

use provost_core::shell_quote;

use crate::{
    all::ECOSYSTEMS,
    focus::Focus,
    linters::linter_commands,
    shell::{and_parts, chained_scripts, drops_output, with_package_scripts},
    tree::Tree,
};

const PRELUDE: &str = include_str!("../assets/prelude.bash");
const SHIM: &str = include_str!("../assets/shim.bash");
/// Begins a file of coverage records, ahead of the language's name.
pub(crate) const COVERAGE_HEADER: &str = "provost: coverage of ";

/// How to run one test command, and what is needed to read its results.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// For `bash -o pipefail -c`, with standard output and standard error on one pipe.
    pub script: String,
    /// Executable files to write first, with their folders, by absolute path.
    pub files: Vec<(String, Vec<u8>)>,
    /// Paths or globs to collect after the run, in the order of their names. Delete those outside the scratch folder first.
    pub reports: Vec<String>,
    pub(crate) root: String,
    pub(crate) scratch: String,
    pub(crate) operator_report: Option<String>,
    pub(crate) drops_output: bool,
    /// The command names a runner that speaks TAP, so the output counts even beside other reports.
    pub(crate) expects_tap: bool,
    pub(crate) focus: Focus,
}

/// How to run `command` in the absolute folder `root` so that it reports every case.
///
/// `report` is the operator's own report, a path or glob relative to `root`. `scratch` is an empty,
/// writable, absolute folder outside the tree.
pub fn prepare(
    command: &str,
    report: Option<&str>,
    tree: &dyn Tree,
    root: &str,
    scratch: &str,
    focus: &Focus,
) -> Invocation {
    let (root, scratch) = (root.trim_end_matches('/'), scratch.trim_end_matches('/'));
    let place = |path: &str, text: &str| (format!("{scratch}/{path}"), text.as_bytes().to_vec());
    let names = || ECOSYSTEMS.iter().map(|ecosystem| ecosystem.names());
    let mut files: Vec<_> =
        names().flat_map(|names| names.reporters).map(|(path, text)| place(path, text)).collect();
    files.extend(
        names().flat_map(|names| names.shimmed).map(|program| place(&format!("shims/{program}"), SHIM)),
    );
    files.extend([place("prelude.bash", PRELUDE), place("bin/.keep", ""), place("reports/.keep", "")]);

    let mut reports = vec![format!("{scratch}/reports/*.report")];
    let focused = focus_files(focus, tree, root);
    let records = focused.iter().filter(|(path, _)| path.starts_with("coverage/"));
    reports.extend(records.map(|(path, _)| format!("{scratch}/{path}")));
    files.extend(focused.iter().map(|(path, text)| place(path, text)));
    let scripts = chained_scripts(command, tree);
    let mut at_exit = String::new();
    if !scripts.is_empty() && focus.selection.is_none() {
        let linters = linter_commands(command, &scripts);
        if !linters.is_empty() {
            let words = linters.iter().map(|part| shell_quote(part));
            at_exit =
                format!("provost_linters=({})\ntrap provost_lint EXIT\n", Vec::from_iter(words).join(" "));
        }
        let all: Vec<&str> = scripts.iter().map(String::as_str).chain(linters).collect();
        files.push(place("linters/scripts.json", &serde_json::json!(all).to_string()));
        reports.push(format!("{scratch}/linters/*.failed"));
    }
    let setting = if let Some(report) = report {
        reports.push(report.to_owned());
        "export PROVOST_OPERATOR_REPORT=1".to_owned()
    } else {
        // pytest expands the variable only inside a test, where it is set, so a nested run writes elsewhere.
        let option = format!("--junitxml=\"{scratch}/reports/$PYTEST_CURRENT_TEST.xml\"");
        reports.push(format!("{scratch}/reports/?PYTEST_CURRENT_TEST.xml"));
        format!("provost_junit={}", shell_quote(&option))
    };
    let script = format!(
        "provost_scratch={}\n{setting}\n. \"$provost_scratch/prelude.bash\"\n{at_exit}{}\n",
        shell_quote(scratch),
        keep_going(&keep_instrumented(command)),
    );
    let reach = with_package_scripts(command, tree);
    Invocation {
        script,
        files,
        reports,
        root: root.to_owned(),
        scratch: scratch.to_owned(),
        operator_report: report.map(str::to_owned),
        drops_output: drops_output(&reach),
        expects_tap: pattern!(r"(^|[\s;&|(/])(tape|tap|bats|prove)(\s|$)|--tap\b").is_match(&reach),
        focus: focus.clone(),
    }
}

/// The files that tell the instrumentation which tests to run and which lines to watch, by their paths in the scratch
/// folder. Each language that has lines to watch adds its records to `coverage/LANGUAGE`.
fn focus_files(focus: &Focus, tree: &dyn Tree, root: &str) -> Vec<(String, String)> {
    let mut files =
        Vec::from_iter(focus.selection_file(root).map(|text| ("focus/selection.json".to_owned(), text)));
    let selected = focus.selected(root);
    for ecosystem in ECOSYSTEMS {
        let name = ecosystem.name();
        if let Some(plan) =
            selected.as_ref().and_then(|selected| ecosystem.plan_selection(selected, tree, root))
        {
            files.push((format!("focus/{name}.selected"), plan));
        }
        let watched = focus.watched_where(|path| ecosystem.measures(path));
        if !watched.is_empty() {
            files.push((format!("focus/{name}.watched"), focus.watched_file(&watched)));
            files.push((format!("coverage/{name}"), format!("{COVERAGE_HEADER}{name}\n")));
            let further = ecosystem.coverage_files(tree, root);
            files.extend(further.into_iter().map(|(path, text)| (path.to_owned(), text)));
        }
    }
    files
}

/// Rewrites the two things in a command that would get past the shims: a program named by its path,
/// and a variable of ours that is replaced for such a program.
fn keep_instrumented(command: &str) -> String {
    let by_path = pattern!(r"(^|[\s(;&|])([/$.][\w./${}-]*/(cargo|go))((?: +\+\S+)? +(?:test|nextest)\b)");
    let command =
        by_path.replace_all(command, r#"${1}"$${PROVOST_ADDED_PATH%/bin}"/shims/$3 --provost-program=$2$4"#);
    let wrapper = pattern!(r"(^|[\s(;&|])([/$.][\w./${}-]*/mvnw?)( )");
    let command = wrapper
        .replace_all(&command, r#"${1}"$${PROVOST_ADDED_PATH%/bin}"/shims/mvn --provost-program=$2$3"#);
    let python = pattern!(r"(^|[\s(;&|])PYTHONPATH=(\S)");
    let command = python.replace_all(&command, "${1}PYTHONPATH=$${PROVOST_ADDED_PYTHONPATH}:$2");
    command.into_owned()
}

/// `a && b` is fail-fast too. The parts after a runner that fails still run, and its exit code is kept.
fn keep_going(command: &str) -> String {
    let parts = and_parts(command);
    if parts.len() == 1 {
        return command.to_owned();
    }
    let steps: String =
        parts.iter().map(|part| format!("provost_part\n{part} || provost_failed\n")).collect();
    format!("{steps}exit \"${{provost_status:-0}}\"")
}
