//! Reads what cargo says as it builds tests, for both `cargo test` and nextest.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use toml_edit::DocumentMut;

use crate::{
    report::{
        diagnose,
        findings::{Findings, Read},
        text,
    },
    tree,
    tree::{file_name, folder, join},
};

#[derive(Deserialize)]
struct Artifact {
    manifest_path: String,
    target: ArtifactTarget,
    executable: Option<String>,
}

#[derive(Deserialize)]
struct ArtifactTarget {
    name: String,
    src_path: String,
}

/// A test binary's source, relative to the root.
#[derive(Clone)]
pub(crate) struct Target {
    pub name: String,
    pub source: String,
    pub manifest: String,
}

#[derive(Default)]
pub(crate) struct Build {
    /// The targets, by the name of the executable. Empty if cargo was not asked for its messages.
    pub targets: HashMap<String, Target>,
    pub crates: HashSet<String>,
    pub failed: bool,
}

/// Reads the output up to the end of the build, after which it may be the tests' own.
pub(crate) fn read_build(output: &str, found: &mut Findings) -> Read<Build> {
    let mut build = Build::default();
    let mut errors = String::new();
    let mut in_error = false;
    let mut previous = String::new();
    for line in output.lines() {
        if line.starts_with("{\"reason\":") {
            if let Ok(Artifact { manifest_path, target, executable }) = serde_json::from_str(line) {
                build.crates.insert(target.name.replace('-', "_"));
                if let Some(executable) = executable {
                    found.spend(2 * found.dir.len())?;
                    let (source, manifest) =
                        (found.relative(&target.src_path), found.relative(&manifest_path));
                    let target = Target { name: target.name, source, manifest };
                    build.targets.insert(file_name(&executable).to_owned(), target);
                }
            }
        } else if pattern!(r"^(     Running [^`]|   Doc-tests |    Starting \d|running \d+ tests?$)")
            .is_match(line)
        {
            break;
        } else if let Some(target) = line.strip_prefix("error: could not compile ") {
            // The library and its tests fail on one error, which is printed once.
            if !errors.is_empty() {
                previous = std::mem::take(&mut errors);
            }
            let target = target.split(" due to").next().unwrap_or(target).replace('`', "");
            found.load_error(&target, if previous.is_empty() { line } else { &previous })?;
            (build.failed, in_error) = (true, false);
        } else {
            in_error = line.starts_with("error")
                || in_error
                    && !pattern!(r"^(warning|For more information|Some errors have| +Compiling )")
                        .is_match(line);
            if in_error {
                text::push_line(&mut errors, line);
            }
        }
    }
    if let Some(script) = pattern!("failed to run custom build command for `([^ `]+)").captures(&errors) {
        found.load_error(&format!("{} (build script)", &script[1]), &errors)?;
        build.failed = true;
    }
    if let Some(reason) = diagnose::absent_toolchain(&previous) {
        found.unavailable(reason);
    }
    Ok(build)
}

/// The source of the target whose tests are named with no qualifier: the root package's library, or
/// its binary if it has none.
pub(crate) fn main_source(found: &mut Findings) -> String {
    let manifest = manifest(found, "Cargo.toml");
    let declared = manifest.get("lib").and_then(|lib| lib.get("path")?.as_str());
    let usual = if tree::has(found.tree, "src/main.rs") && !tree::has(found.tree, "src/lib.rs") {
        "src/main.rs"
    } else {
        "src/lib.rs"
    };
    declared.map_or(usual, |path| path.trim_start_matches("./")).to_owned()
}

/// nextest's name for the binary that [`main_source`] builds.
pub(crate) fn main_binary(found: &mut Findings) -> String {
    let manifest = manifest(found, "Cargo.toml");
    let name = manifest.get("package").and_then(|package| package.get("name")?.as_str()).unwrap_or_default();
    if main_source(found) == "src/main.rs" { format!("{name}::bin/{name}") } else { name.to_owned() }
}

/// Whether the target has a `main` of its own, so that its exit code is all that it reports.
pub(crate) fn has_own_harness(target: &Target, found: &mut Findings) -> Read<bool> {
    let size = found.file(&target.manifest).len();
    found.spend(size * 16)?;
    let manifest = manifest(found, &target.manifest);
    let off = |table: &dyn toml_edit::TableLike| {
        let text = |key| table.get(key).and_then(|value| value.as_str());
        let named = text("name").is_none_or(|name| name.replace('-', "_") == target.name.replace('-', "_"));
        let placed = text("path").is_some_and(|path| join(folder(&target.manifest), path) == target.source);
        (named || placed) && table.get("harness").and_then(|value| value.as_bool()) == Some(false)
    };
    let lib = target.source.ends_with("lib.rs")
        && manifest.get("lib").and_then(|lib| lib.as_table_like()).is_some_and(off);
    let kinds = ["test", "bench", "example", "bin"].into_iter();
    Ok(lib
        || kinds
            .filter_map(|kind| manifest.get(kind)?.as_array_of_tables())
            .flatten()
            .any(|table| off(table)))
}

fn manifest(found: &mut Findings, path: &str) -> DocumentMut {
    found.file(path).parse().unwrap_or_default()
}
