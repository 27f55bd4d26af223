//! Reads the counts that instrumented programs left, and reports the regions of code near the watched lines.
//!
//! The project's own compiler builds this inside the sandbox, since the programs are too large to take out of it.
//! So it has no dependencies, and keeps to Rust 1.78.

mod bytes;
mod elf;
mod mapping;
mod md5;
mod profile;

use std::{
    collections::{BTreeSet, HashSet},
    env,
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
    process::{self, Command},
};

use profile::Profiles;

/// How far above a function its attributes may begin.
const ATTRIBUTE_LINES: u64 = 30;

struct Watched {
    path: PathBuf,
    lines: BTreeSet<u64>,
}

fn watched(scratch: &Path) -> Option<Vec<Watched>> {
    let listing = fs::read_to_string(scratch.join("focus/rust.watched")).ok()?;
    let fields: Vec<&str> = listing.split_terminator('\0').skip(1).collect();
    let file = |pair: &[&str]| Watched {
        path: fs::canonicalize(pair[0]).unwrap_or_else(|_| pair[0].into()),
        lines: pair[1].split(' ').filter_map(|line| line.parse().ok()).collect(),
    };
    Some(fields.chunks_exact(2).map(file).collect())
}

/// A line for each region: `label`, the file's number, the region's start and end, and 1 if it ran.
fn regions(label: &str, program: &Path, files: &[Watched], profiles: &Profiles) -> Option<Vec<String>> {
    let number = |path: &Path| {
        let namesake = files.iter().any(|file| file.path.file_name() == path.file_name());
        let path = namesake.then(|| fs::canonicalize(path).ok())??;
        files.iter().position(|file| file.path == path)
    };
    let mut found = Vec::new();
    for sections in elf::coverage_sections(program)? {
        for function in mapping::functions(&sections, &number)? {
            let regions = function.regions(profiles.counts(function.name, function.hash))?;
            let first = regions.iter().map(|region| region.start.0).min().unwrap_or(0);
            let last = regions.iter().map(|region| region.end.0).max().unwrap_or(0);
            for region in regions {
                if files[region.file]
                    .lines
                    .range(first.saturating_sub(ATTRIBUTE_LINES)..=last)
                    .next()
                    .is_some()
                {
                    let (start, end, ran) = (region.start, region.end, u8::from(region.ran));
                    found.push(format!(
                        "{label} {} {} {} {} {} {ran}",
                        region.file, start.0, start.1, end.0, end.1
                    ));
                }
            }
        }
    }
    Some(found)
}

/// Adds to the record those of `lines` that it lacks.
fn record(scratch: &Path, lines: Vec<String>) -> Option<()> {
    let path = scratch.join("coverage/rust");
    let text = fs::read_to_string(&path).ok()?;
    let mut known: HashSet<&str> = text.lines().collect();
    let added: String =
        lines.iter().filter(|line| known.insert(line)).flat_map(|line| [line, "\n"]).collect();
    OpenOptions::new().append(true).open(&path).ok()?.write_all(added.as_bytes()).ok()
}

/// Reports on all that the wrapper around rustc has listed in the folder `shared`.
fn report(scratch: &Path, shared: &Path) -> Option<()> {
    let list = |name: &str| -> BTreeSet<PathBuf> {
        let text = fs::read_to_string(shared.join(name)).unwrap_or_default();
        text.lines().filter_map(|path| fs::canonicalize(path).ok()).collect()
    };
    let (files, profiles) = (watched(scratch)?, Profiles::read(&shared.join("profiles"))?);
    let mut lines = Vec::new();
    for program in list("built") {
        lines.extend(regions("region", &program, &files, &profiles)?);
    }
    let packages = list("packages");
    for (number, file) in files.iter().enumerate() {
        let package = file.path.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
        if package.is_some_and(|package| packages.contains(package)) {
            lines.push(format!("built {number}"));
        }
    }
    record(scratch, lines)
}

/// Runs a doctest's program in rustdoc's place, and gives its exit code.
fn doctest(scratch: &Path, program: &str, arguments: &[String]) -> Option<i32> {
    let folder = scratch.join(format!("focus/profiles-{}", process::id()));
    let mut command = Command::new(program);
    // Merged doctests each get a process only if they are told their program, which rustdoc tells no runner.
    command.args(arguments).env("RUSTDOC_DOCTEST_BIN_PATH", program);
    let status = command.env("LLVM_PROFILE_FILE", folder.join("%m%c.profraw")).status();
    let read = || regions("doctest", Path::new(program), &watched(scratch)?, &Profiles::read(&folder)?);
    let ran = read().map(|lines| lines.into_iter().filter(|line| line.ends_with('1')).collect());
    record(scratch, ran.unwrap_or_else(|| vec!["unseen".to_owned()]));
    let _ = fs::remove_dir_all(folder);
    status.ok()?.code()
}

fn main() {
    let code = match env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [step, scratch, shared] if step == "report" => {
            report(Path::new(scratch), Path::new(shared)).map(|()| 0)
        }
        [step, scratch, program, rest @ ..] if step == "doctest" => {
            doctest(Path::new(scratch), program, rest)
        }
        _ => None,
    };
    process::exit(code.unwrap_or(1));
}
