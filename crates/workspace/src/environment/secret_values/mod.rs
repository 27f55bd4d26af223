//! Finds the secret values in hidden, carried and uncommitted files and in activation scripts, so that they can be
//! scrubbed wherever they appear.

mod formats;
mod guess;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use provost_core::GitId;
use provost_ecosystems::{is_venv, names_in};
use provost_sandbox::Error;

use crate::{
    Entry, Listing, Store,
    disk::{MAX_FILE_BYTES, read_if_small},
    environment::secret_values::guess::{Certainty, Source, Values},
    git::{Git, lossy},
    inherit::{Inheritance, Rules},
    store::{submodules::Submodule, telling_lines::letters_of},
};

const MAX_HIDDEN_FILES: usize = 4096;
const MAX_VALUES_IN_FILE: usize = 512;
/// Git searches the base for each value in turn.
const MAX_DOUBTFUL_VALUES: usize = 128;
/// A carried file with one of these in its path is taken to be there for its secrets.
const SECRET_PATHS: [&str; 9] =
    [".env", "secret", "credential", "passw", "token", ".key", ".pem", "netrc", ".tfvars"];
/// An uncommitted file is taken to be there for its secrets if its name ends with one of these. They are narrower than
/// `SECRET_PATHS`, since most uncommitted files are code.
const SECRET_FILES: [&str; 9] =
    [".env", ".envrc", ".key", ".netrc", ".npmrc", ".pem", ".pypirc", ".tfvars", "credentials"];
/// The extensions that a file of settings called `secrets` or `credentials` has.
const SETTINGS_FORMATS: [&str; 7] = ["cfg", "ini", "json", "toml", "txt", "yaml", "yml"];
/// The settings files that a Python environment can have, with the address and login of an index.
const ENVIRONMENT_FILES: [&str; 4] = ["pip.conf", "uv.toml", ".condarc", ".env"];

/// `carried` is what copies inherit from the checkout, `carried_earlier` what an existing workspace inherited, and
/// `read` the other folders that sandboxes are given.
pub(crate) fn find(
    store: &Store,
    rules: &Rules<'_>,
    carried: &Inheritance,
    carried_earlier: &BTreeMap<String, PathBuf>,
    read: &[PathBuf],
    base_is_uncommitted: bool,
) -> Result<Vec<String>, Error> {
    let mut values = Values::new();
    in_hidden_files(store, &mut values)?;
    for (path, content) in store.unlocked_files(&store.base.tree, |_| true)? {
        add_unless_stored(
            &mut values,
            &content,
            &store.read_file(rules.base.get(&path))?.unwrap_or_default(),
            Source::Hidden,
        );
    }
    let uncommitted = if base_is_uncommitted {
        in_uncommitted_files(store, rules.base, &mut values)?
    } else {
        BTreeSet::new()
    };
    for (path, file) in carried.files.iter().chain(carried_earlier).filter(|(_, file)| !file.is_symlink()) {
        let source = match path.to_lowercase() {
            _ if !rules.carry.matches(path) => Source::Generated,
            path if SECRET_PATHS.iter().any(|sign| path.contains(sign)) => Source::Secrets,
            _ => Source::Unknown,
        };
        add(&mut values, &read_if_small(file), source);
    }
    let mounted = store.toolchains.mounts.iter().map(|mount| mount.to());
    for prefix in mounted.chain(carried.folders.values().chain(read).map(PathBuf::as_path)) {
        let nested = names_in(&prefix.join("envs")).into_iter().map(|name| prefix.join("envs").join(name));
        nested.chain([prefix.into()]).for_each(|prefix| in_python_environment(&prefix, &mut values));
    }
    Ok(without_public(store, rules.base, &uncommitted, values))
}

/// The secret values that `tree` adds to the base's commit, in files that are named for secrets.
pub(crate) fn in_judged_tree(store: &Store, base: &Listing, tree: &GitId) -> Result<Vec<String>, Error> {
    let mut values = Values::new();
    in_uncommitted_files(store, &store.git(None, None).list(tree)?, &mut values)?;
    Ok(without_public(store, base, &BTreeSet::new(), values))
}

/// Reads the files of secrets that `tree` has from the working tree and not from the base's commit. Returns their paths.
fn in_uncommitted_files<'a>(
    store: &Store,
    tree: &'a Listing,
    values: &mut Values,
) -> Result<BTreeSet<&'a str>, Error> {
    let (mut named, mut paths) =
        (tree.iter().filter(|(path, _)| is_named_for_secrets(path)).peekable(), BTreeSet::new());
    if named.peek().is_none() {
        return Ok(paths);
    }
    let committed = store.git(None, None).list(&store.base.commit)?;
    for (path, entry) in named {
        if committed.get(path) != Some(entry) {
            let [now, then] = [Some(entry), committed.get(path)].map(|entry| store.read_file(entry));
            add_unless_stored(values, &now?.unwrap_or_default(), &then?.unwrap_or_default(), Source::Secrets);
            paths.insert(path);
        }
    }
    Ok(paths)
}

fn is_named_for_secrets(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    name.starts_with(".env.")
        || SECRET_FILES.iter().any(|ending| name.ends_with(ending))
        || (SETTINGS_FORMATS.contains(&extension) && (stem.contains("secret") || stem.contains("credential")))
}

/// Reads each hidden file as the base has it, and as the checkout has it.
fn in_hidden_files(store: &Store, values: &mut Values) -> Result<(), Error> {
    if store.hidden.is_empty() {
        return Ok(());
    }
    let all = store.git(None, None).list(&store.base.tree)?;
    let mut tracked: BTreeMap<String, Entry> =
        all.iter().map(|(path, entry)| (path.into(), entry.clone())).collect();
    for Submodule { path: folder, listing, .. } in store.submodules(&all)? {
        tracked.extend(
            listing
                .iter()
                .flat_map(Listing::iter)
                .map(|(path, entry)| (format!("{folder}/{path}"), entry.clone())),
        );
    }
    tracked.retain(|path, _| store.hidden.matches(path));
    let untracked = store.checkout.untracked_matching(&store.hidden)?;
    for path in untracked.iter().take(MAX_HIDDEN_FILES).chain(tracked.keys().take(MAX_HIDDEN_FILES)) {
        let file = store.checkout.root().join(path);
        if fs::metadata(&file).is_ok_and(|found| found.len() > MAX_FILE_BYTES as u64) {
            continue;
        }
        add(values, &read_if_small(&file), Source::Hidden);
        add(values, &store.read_file(tracked.get(path))?.unwrap_or_default(), Source::Hidden);
    }
    Ok(())
}

/// Adds the values in a file's `content` that git's `stored` form does not show. Not every filter encrypts.
fn add_unless_stored(values: &mut Values, content: &[u8], stored: &[u8], source: Source) {
    let (mut found, shown) = (Values::new(), letters_of(stored));
    add(&mut found, content, source);
    for (value, certainty) in found {
        let letters = letters_of(value.as_bytes());
        // Ciphertext can hold a few letters by chance.
        let is_shown = if letters.len() * 2 > value.len() {
            shown.contains(&letters)
        } else {
            lossy(stored).contains(&value)
        };
        if !is_shown {
            guess::note(values, value, certainty);
        }
    }
}

/// Reads the scripts that activate a virtual or conda environment, and its settings.
fn in_python_environment(prefix: &Path, values: &mut Values) {
    if !is_venv(prefix) && !prefix.join("conda-meta").is_dir() {
        return;
    }
    for folder in ["bin", "etc/conda/activate.d"] {
        let names = names_in(&prefix.join(folder)).into_iter().filter(|name| !name.ends_with(".bat"));
        for name in names.filter(|name| folder != "bin" || name.to_lowercase().contains("activate")) {
            add(values, &read_if_small(&prefix.join(folder).join(name)), Source::Script);
        }
    }
    for name in ENVIRONMENT_FILES.into_iter().chain(["conda-meta/state"]) {
        add(values, &read_if_small(&prefix.join(name)), Source::Secrets);
    }
}

fn add(values: &mut Values, bytes: &[u8], source: Source) {
    // One comment in another encoding must not leave a whole file's secrets unknown.
    let text = (bytes.len() <= MAX_FILE_BYTES).then(|| provost_core::decode_lossily(bytes));
    let Some(text) = text.filter(|text| !text.contains('\0')) else { return };
    let mut found: Vec<_> = guess::secrets_in(&text, source).into_iter().collect();
    found.sort_by_key(|(_, certainty)| std::cmp::Reverse(*certainty));
    found
        .into_iter()
        .take(MAX_VALUES_IN_FILE)
        .for_each(|(value, certainty)| guess::note(values, value, certainty));
}

/// Drops the doubtful values that the visible part of the base holds anyway, such as the project's name.
/// Scrubbing those would hide nothing, and would garble the code that the worker reads.
fn without_public(
    store: &Store,
    base: &Listing,
    uncommitted: &BTreeSet<&str>,
    values: Values,
) -> Vec<String> {
    let mut doubtful: Vec<_> = values.iter().filter(|(_, certainty)| **certainty < Certainty::Sure).collect();
    doubtful.sort_by_key(|(value, certainty)| (**certainty, value.len()));
    let doubtful: Vec<&str> =
        doubtful.iter().take(MAX_DOUBTFUL_VALUES).map(|(value, _)| value.as_str()).collect();
    let mut public = BTreeSet::new();
    if !doubtful.is_empty() {
        let tree = store.base.tree.as_str();
        let search = ["grep", "-I", "-o", "-z", "-F", "-f", "-", tree];
        // Git fails if it finds nothing. After any other failure too, it is safe to take nothing for public.
        let output =
            lossy(&store.git(None, None).run(&search, doubtful.join("\n").as_bytes()).unwrap_or_default());
        let hits =
            output.lines().filter_map(|hit| hit.strip_prefix(tree)?.strip_prefix(':')?.split_once('\0'));
        let shown: BTreeSet<_> = hits
            .filter(|(path, _)| base.get(path).is_some() && !uncommitted.contains(path))
            .map(|(_, text)| text)
            .collect();
        let is_shown = |value: &&str| {
            shown
                .iter()
                .copied()
                .chain(base.paths().iter().map(String::as_str))
                .any(|text| text.contains(value))
        };
        public.extend(doubtful.into_iter().filter(is_shown));
    }
    values.keys().filter(|value| !public.contains(value.as_str())).cloned().collect()
}

#[cfg(test)]
mod tests {
    use crate::environment::secret_values::{Source, Values, add};

    #[test]
    fn a_new_virtual_environment_has_no_secret() {
        let (dir, tools) = (tempfile::tempdir().unwrap(), provost_testkit::tools_dir());
        let python = tools.join("python/bin/python3");
        for (name, program, args) in [
            ("By-Python-3", "python/bin/python3", &["-m", "venv", "--without-pip"][..]),
            (
                "By-Uv-2024-01",
                "uv/bin/uv",
                &["venv", "-q", "--offline", "--no-cache", "--python", python.to_str().unwrap()],
            ),
        ] {
            let (venv, mut values) = (dir.path().join(name), Values::new());
            let mut make = std::process::Command::new(tools.join(program));
            make.env_clear().env("PATH", tools.join("python/bin")).current_dir(&dir).args(args).arg(&venv);
            assert!(make.status().unwrap().success());
            super::in_python_environment(&venv, &mut values);
            assert_eq!(values, Values::new(), "{name}");
        }
    }

    #[test]
    fn a_secret_is_found_however_its_file_was_saved() {
        let wide = "\u{feff}TOKEN=dummy-Value-123\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [wide, b"# cl\xe9\nTOKEN=dummy-Value-123\n".to_vec()] {
            let mut values = Values::new();
            add(&mut values, &bytes, Source::Hidden);
            assert_eq!(values.keys().collect::<Vec<_>>(), ["dummy-Value-123"]);
        }
    }
}
