//! Finds a program on the host, and the least that a sandbox must have of the host in order to run it.

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
};

use provost_sandbox::{Mount, find_program, is_system_path};
use provost_workspace::Host;

const MAX_FIRST_LINE_BYTES: u64 = 512;

const MAX_LINKS: usize = 8;

pub(crate) struct Installed {
    /// The program's path in the sandbox.
    pub(crate) program: String,
    pub(crate) mounts: Vec<Mount>,
}

pub(crate) fn locate(name: &str, host: &Host, repo: &Path) -> Option<Installed> {
    let as_named = || Some(Installed { program: name.into(), mounts: Vec::new() });
    let found = match Path::new(name) {
        path if path.is_absolute() => path.to_owned(),
        // It is in the repository, which the sandbox has a copy of.
        _ if name.contains('/') => return as_named(),
        // The sandbox has the repository's own toolchains under these names.
        _ if ["python", "python3", "node", "npx", "bash", "sh"].contains(&name) => return as_named(),
        // A version manager's shims need the manager itself.
        _ => find_program(name, env::split_paths(&host.search_path()).filter(|dir| !dir.ends_with("shims")))?,
    };
    // A virtual environment's Python is a link to the one that it was made from, and knows its packages by that link.
    let is_in_venv =
        found.parent().and_then(Path::parent).is_some_and(|prefix| prefix.join("pyvenv.cfg").exists());
    let program = if is_in_venv && found.exists() { found } else { found.canonicalize().ok()? };
    let linked = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    let chain = |start| std::iter::successors(Some(start), linked).take(MAX_LINKS);
    let programs = chain(program.clone()).chain(interpreter(&program).into_iter().flat_map(chain));
    let mut parts: Vec<PathBuf> = programs.flat_map(|program| installation(&program)).collect();
    parts.sort();
    parts.dedup_by(|inner, outer| inner.starts_with(outer));
    parts.retain(|part| part.exists() && !is_system_path(part) && !part.starts_with(repo));
    Some(Installed {
        program: program.to_str()?.into(),
        mounts: parts.into_iter().map(Mount::same).collect(),
    })
}

/// The folders that `program` was installed into, or else itself alone.
fn installation(program: &Path) -> Vec<PathBuf> {
    if let Some(packages) = program.ancestors().filter(|dir| dir.ends_with("node_modules")).last() {
        return vec![packages.into()];
    }
    let is_python = |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"python");
    let has_python =
        |prefix: &&Path| fs::read_dir(prefix.join("lib")).is_ok_and(|lib| lib.flatten().any(is_python));
    match program.parent().filter(|dir| dir.ends_with("bin")).and_then(Path::parent).filter(has_python) {
        // A prefix can be a home folder, which holds far more than programs.
        Some(prefix) => ["bin", "lib", "lib64", "pyvenv.cfg"].map(|part| prefix.join(part)).into(),
        None => vec![program.into()],
    }
}

/// What the first line of a script names by its full path.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    fs::File::open(script).ok()?.take(MAX_FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).into_owned();
    line.split_whitespace().next().map(PathBuf::from)
}
