//! Reads the events of `go test -json`.

use std::collections::{BTreeMap, HashMap};

use provost_core::CaseStatus;
use serde::Deserialize;

use crate::{
    report::{
        diagnose,
        findings::{Findings, Read, qualified},
        json, text,
    },
    tree::{file_name, folder, join},
};

pub(super) const RUNNER: &str = "go test";
/// `go.mod` files opened to learn which folder holds a package.
const MAX_MODULES: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

#[derive(Default)]
struct Test {
    output: String,
    /// True if the test printed its own `--- PASS`. Go also says "pass" of a test that was running at a clean exit.
    concluded: bool,
    /// Go reports the test as failed, and then runs no others.
    panicked: bool,
}

#[derive(Default)]
struct Package {
    running: BTreeMap<String, Test>,
    output: String,
    /// The test binary printed its last line.
    concluded: bool,
    ran: bool,
    failed: bool,
}

pub(super) fn read(output: &str, found: &mut Findings) -> Read<bool> {
    let is_event = |line: &str| line.starts_with("{\"") && line.contains("\"Action\":\"");
    if !output.lines().any(is_event) {
        return Ok(false);
    }
    found.runner(RUNNER);
    let modules = modules(found);
    let mut packages: BTreeMap<String, Package> = BTreeMap::new();
    let mut builds: HashMap<String, String> = HashMap::new();
    // Before Go 1.24, build errors are plain text under a `# package` line.
    let mut building = String::new();
    for line in output.split_inclusive('\n') {
        if !is_event(line) {
            if let Some(name) = line.strip_prefix("# ") {
                building = name.split_whitespace().next().unwrap_or_default().to_owned();
            } else if let Some(failed) = pattern!(r"^FAIL\s+(\S+) \[(build|setup) failed\]").captures(line) {
                let error = builds.get(&failed[1]).or(builds.get(&building)).map_or(line, String::as_str);
                build_failure(&place(&modules, &failed[1]), error, found)?;
            } else {
                found.spend(building.len())?;
                builds.entry(building.clone()).or_default().push_str(line);
            }
            continue;
        }
        if !line.trim_end().ends_with('}') && !line.ends_with('\n') {
            found.cut_short("the output of go test ends in mid-line");
            break;
        }
        let event: Event = json::parse(line)?;
        if event.action.starts_with("build-") {
            builds.entry(event.import_path).or_default().push_str(&event.output);
            continue;
        }
        let place = place(&modules, &event.package);
        let package = packages.entry(event.package.clone()).or_default();
        if !event.test.is_empty() || !matches!(event.action.as_str(), "pass" | "fail" | "skip") {
            package.hear(event, &place, found)?;
            continue;
        }
        let package = packages.remove(&event.package).unwrap_or_default();
        if package.output.contains(" [build failed]") || package.output.contains(" [setup failed]") {
            let error =
                [&event.failed_build, &event.package, &building].iter().find_map(|name| builds.get(*name));
            build_failure(&place, error.unwrap_or(&package.output), found)?;
        } else if event.action == "fail" && !package.failed && (package.concluded || !package.ran) {
            found.load_error(&place, &package.output)?;
        } else if event.action != "skip" && !(package.concluded && package.running.is_empty()) {
            package.abandon(&event.package, &place, found)?;
        }
    }
    for (name, package) in packages {
        package.abandon(&name, &place(&modules, &name), found)?;
    }
    Ok(true)
}

impl Package {
    fn hear(&mut self, event: Event, place: &str, found: &mut Findings) -> Read {
        let line = event.output.trim_start();
        if event.test.is_empty() {
            self.concluded |= matches!(line.trim_end(), "PASS" | "FAIL");
            self.output.push_str(&event.output);
            return Ok(());
        }
        let status = match event.action.as_str() {
            "pass" => CaseStatus::Passed,
            "fail" => CaseStatus::Failed,
            "skip" => CaseStatus::Skipped,
            // A benchmark is started like a test, and has no result.
            "run" if !event.test.starts_with("Benchmark") => {
                self.ran = true;
                self.running.insert(event.test, Test::default());
                return Ok(());
            }
            _ => {
                if let Some(test) = self.running.get_mut(&event.test) {
                    if ["--- PASS: ", "--- FAIL: ", "--- SKIP: "].iter().any(|mark| line.contains(mark)) {
                        test.concluded = true;
                    } else if !line.starts_with("=== ") {
                        test.panicked |= test.concluded && event.output.starts_with("panic: ");
                        test.output.push_str(&event.output);
                    }
                }
                return Ok(());
            }
        };
        let test = self.running.remove(&event.test).unwrap_or_default();
        self.failed |= status == CaseStatus::Failed;
        let ended_the_process = match status {
            CaseStatus::Passed => !test.concluded,
            _ => test.panicked,
        };
        let status = if ended_the_process { CaseStatus::CutOff } else { status };
        record(place, &event.test, status, &test.output, found)
    }

    fn abandon(self, name: &str, place: &str, found: &mut Findings) -> Read {
        found.cut_short(format!("the tests of {name} ended early{}", text::last_words(&self.output)));
        self.running
            .iter()
            .try_for_each(|(name, test)| record(place, name, CaseStatus::CutOff, &test.output, found))
    }
}

fn record(place: &str, name: &str, status: CaseStatus, output: &str, found: &mut Findings) -> Read {
    let family = name.split_once('/').map(|(parent, _)| qualified(place, parent));
    let detail = if status == CaseStatus::Failed && output.is_empty() {
        "failed, or has a subtest that did"
    } else {
        output
    };
    found.case(&qualified(place, name), status, detail, family.as_deref())
}

fn build_failure(place: &str, error: &str, found: &mut Findings) -> Read {
    found.load_error(place, error)?;
    if let Some(reason) = diagnose::absent_toolchain(error) {
        found.unavailable(reason);
    }
    Ok(())
}

/// Each module's path and folder, the longest path first.
fn modules(found: &mut Findings) -> Vec<(String, String)> {
    let files =
        found.tree.paths().iter().filter(|path| file_name(path) == "go.mod" && !path.contains("testdata/"));
    let mut modules = Vec::new();
    for path in files.take(MAX_MODULES) {
        if let Some(module) = pattern!(r#"(?m)^\s*module\s+"?([^\s"]+)"#).captures(found.file(path)) {
            modules.push((module[1].to_owned(), folder(path).to_owned()));
        }
    }
    modules.sort_by_key(|(module, _)| std::cmp::Reverse(module.len()));
    modules
}

/// The package's folder, which unlike its import path survives a new major version.
fn place(modules: &[(String, String)], package: &str) -> String {
    let inside = modules.iter().find_map(|(module, folder)| match package.strip_prefix(module)? {
        "" => Some(folder.clone()),
        rest => Some(join(folder, rest.strip_prefix('/')?)),
    });
    inside.unwrap_or_else(|| package.to_owned())
}
