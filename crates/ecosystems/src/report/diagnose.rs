//! Recognises the messages that say why no test ran: something is absent, or the code did not load.

use std::collections::BTreeSet;

use crate::report::{
    findings::Findings,
    text::{last_words, line_at},
};

const MAX_MISSING_MODULES: usize = 50;
const MAX_MISSING_PROGRAMS: usize = 10;

/// The programs of which bash, dash or make says in `output` that it cannot find them.
pub fn missing_programs(output: &str) -> BTreeSet<String> {
    let said = pattern!(concat!(
        r"(?m)^[\w./-]+: (?:line )?\d+: (?:exec: |eval: )?([\w.+-]{1,64}): (?:command )?not found$",
        r"|^make(?:\[\d+\])?: ([\w+-]{1,64}): No such file or directory$",
    ));
    let names: BTreeSet<&str> = said.captures_iter(output).map(|found| found.extract::<1>().1[0]).collect();
    names.into_iter().take(MAX_MISSING_PROGRAMS).map(str::to_owned).collect()
}

/// The line that says that a program the command needs is not there. Unless the run was `silent`, with
/// no results at all, a test may have printed the words, so only exit codes count.
pub(crate) fn absent_program(exit: i32, output: &str, silent: bool) -> Option<String> {
    let shell = pattern!(concat!(
        r"(?m): (command )?not found$|^env: .*No such file or directory",
        r"|: bad interpreter|^make.*: No such file or directory$",
    ));
    let make = pattern!(r"(?m)^make(\[\d+\])?: \*\*\* .* Error 12[67]\n?\z");
    if exit == 126 || exit == 127 || (exit == 2 && make.is_match(output)) {
        let said = shell.find_iter(output).last().map(|found| line_at(output, found.start()).to_owned());
        return Some(said.unwrap_or_else(|| format!("a program could not be run{}", last_words(output))));
    }
    if exit == 0 {
        return None;
    }
    // The interpreter's own words for `python -m`, which no traceback or test prints.
    let module = pattern!(
        r"(?m)^\S*(python|pypy)[\d.]*: No module named (pytest|coverage|tox|nox|nose2?|django)\n?\z"
    );
    let runner = pattern!(concat!(
        r"No module named '?(pytest|_pytest|pluggy|coverage|tox|nox|django)'?(\s|$)",
        r"|Failed to spawn: `|Network connectivity is disabled|network was disabled|No interpreter found for",
        r"|Failed to (fetch: |download )`?https?://|ENOTCACHED|npm (error|ERR!) .*request to \S+ failed",
        r"|npx canceled due to missing packages",
        r#"|could not determine executable to run|Command "\S+" not found"#,
        r"|Cannot find module '[^']*node_modules/(\.bin|jest|vitest|mocha)\b|pyenv: version .* is not installed",
        r"|EROFS: read-only file system|OSError: \[Errno 30\]|Cannot find native binding|Cannot find module @rollup/rollup-",
        r"|Failed to load native binding|error while loading shared libraries|version `GLIBC_",
        r"|Bundler::(GemNotFound|GitError|RubyVersionMismatch)|Could not find .* in (locally installed gems|any of the sources)",
        r"|Your Ruby version is|Could not open input file: \S*phpunit|PHPUnit requires the",
        r"|java\.net\.UnknownHostException|JAVA_HOME is (not set|set to an invalid)",
    ));
    let said =
        module.find(output).or_else(|| silent.then(|| runner.find(output).or_else(|| shell.find(output)))?);
    let said = said.map(|found| line_at(output, found.start()));
    said.or_else(|| silent.then(|| absent_toolchain(output))?).map(str::to_owned)
}

/// The line in which cargo or go says that a toolchain or a third-party package is not there.
pub(crate) fn absent_toolchain(output: &str) -> Option<&str> {
    let absent = pattern!(concat!(
        r"(?m)^error: (no matching package (named|found)|failed to (download|get `|load source for)",
        r"|no such (sub)?command|linker `\S+` not found|toolchain '\S+' is not installed|rustup could not choose",
        r"|could not (download|execute process `rust)|rustc \S+ is not supported by",
        r"|package `.*` cannot be built because it requires rustc)",
        r"|attempting to make an HTTP request, but --(offline|frozen)|reminder, you're using offline mode",
        r"|module lookup disabled by GOPROXY=off|^(go: |\S+\.go:\d+:\d+: ).*dial tcp|toolchain not available",
        r#"|^go: go\.mod requires go >=|^go: download go\d|C compiler "\S+" not found|^go: -race requires cgo"#,
    ));
    absent.find(output).map(|found| line_at(output, found.start()))
}

/// Jest and Mocha leave at once when they find nothing to run, with no report.
pub(crate) fn found_no_tests(output: &str) -> bool {
    pattern!(r"(?m)^(No tests found, exiting with code|Error: No test files found)").is_match(output)
}

/// Signs of a runner that began, and wrote no report.
pub(crate) fn started_runner(output: &str) -> Option<&'static str> {
    if pattern!(r"(?m)^=+ test session starts =+$").is_match(output) {
        Some("pytest ended before it wrote its report")
    } else if pattern!(r"(?m)^ +● +process\.exit called with").is_match(output) {
        Some("a test called process.exit before Jest wrote its report")
    } else {
        None
    }
}

/// Records the error of a script that died on an import or a syntax error before its runner began.
pub(crate) fn crash(output: &str, found: &mut Findings) -> bool {
    let error = pattern!(concat!(
        r"(?m)^(E +)?(ModuleNotFound|Import|Syntax|Indentation)Error: ",
        r"|^Error( \[\w+\])?: Cannot find (module|package) |^\S+\(\d+,\d+\): error TS\d+",
        r"|^\S+\.rb:\d+:.* \((Load|Syntax|Name)Error\)$",
    ));
    error.is_match(output) && found.load_error("the test command", output).is_ok()
}

/// The modules that a load error says are missing, as the code names them.
pub(crate) fn missing_modules(error: &str) -> impl Iterator<Item = String> {
    let missing = pattern!(concat!(
        r"No module named '?([\w.]+)",
        r#"|(?:Cannot find (?:module|package)|Failed to resolve import|Could not resolve) ['"]([^'"\s]+)['"]"#,
        r"|Failed to load url (\S+)|cannot load such file -- (\S+)",
        r"|(?:can't find crate for|unlinked crate|undeclared crate or module|a missing crate) `(\w+)`",
        r#"|(?:no required module provides package|providing package|cannot find package) "?([\w./~-]*\w)"#,
        r"|package (\S+) is not in (?:std|GOROOT)",
    ));
    let names = missing.captures_iter(error).filter_map(|found| found.iter().skip(1).flatten().next());
    names.map(|name| name.as_str().to_owned()).take(MAX_MISSING_MODULES)
}
