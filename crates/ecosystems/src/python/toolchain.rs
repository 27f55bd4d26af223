//! Python: version managers, virtual environments, and the folders that packages are installed in.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_core::shell_quote;
use provost_sandbox::find_program;

use super::{NAME, Python};
use crate::{
    pins::{Version, version_of},
    toolchains::{
        CacheUse, Search, Toolchains,
        managers::managed_program,
        mirrors::{last, settings_in},
        names_in, newest_version,
    },
};

/// The versions that are looked for on PATH under names such as `python3.12`.
const MINOR_VERSIONS: std::ops::Range<u32> = 6..30;

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    found.cache("PIP_CACHE_DIR", search.cache_dir("PIP_CACHE_DIR", "pip"), NAME, CacheUse::Download);
    found.cache("UV_CACHE_DIR", search.cache_dir("UV_CACHE_DIR", "uv"), NAME, CacheUse::Download);
    // The cache and the copy are different mounts, between which uv cannot link.
    found.env.extend(search.program("uv").map(|_| ("UV_LINK_MODE".into(), "copy".into())));
    if found.is_image {
        return;
    }
    let managed = search
        .host
        .dir("UV_PYTHON_INSTALL_DIR")
        .or_else(|| Some(search.dir("XDG_DATA_HOME", ".local/share")?.join("uv/python")));
    if let Some(dir) = managed.clone().filter(|dir| dir.is_dir()) {
        found.mount(&dir);
        found.env.insert("UV_PYTHON_INSTALL_DIR".into(), dir.to_string_lossy().into_owned());
    }
    let first = find_program("python3", search.dirs.clone());
    let shims = first.as_deref().and_then(Path::parent).filter(|dir| dir.ends_with("shims"));
    let chosen = shims.and_then(Path::parent).and_then(|root| pyenv_version(root, search));
    let usual = chosen.map(|prefix| prefix.join("bin/python3")).or_else(|| search.program("python3"));
    let pin = found.pin(NAME).cloned();
    let fits =
        |python: &PathBuf| pin.as_ref().zip(version_at(python)).is_some_and(|(pin, it)| pin.admits(&it));
    let roots = [search.dir("PYENV_ROOT", ".pyenv").map(|dir| dir.join("versions")), managed];
    let pinned = (usual.clone().filter(fits))
        .or_else(|| managed_program(&Python, "python3", &roots, search, found))
        .or_else(|| {
            MINOR_VERSIONS.filter_map(|minor| search.program(&format!("python3.{minor}"))).find(fits)
        });
    let Some(python) = pinned.or(usual.clone()) else { return };
    if Some(&python) != usual.as_ref() {
        // The programs of these names on PATH belong to another Python.
        let quoted = shell_quote(&python.canonicalize().unwrap_or_else(|_| python.clone()).to_string_lossy());
        let is_apart = python.ends_with("python3");
        ["python", "python3"].iter().filter(|_| !is_apart).for_each(|name| found.alias(name, &quoted));
        found.alias("pytest", "python3 -m pytest");
    }
    match python.ancestors().nth(2).filter(|prefix| is_venv(prefix)) {
        Some(venv) => {
            found.mount(venv);
            adopt_venv(found, venv, venv, true);
        }
        None => {
            found.adopt(&python);
            add_site_dirs(found, &python);
        }
    }
}

/// Puts a virtual environment first. It is at `dir` on the host and at `inside` in the sandbox.
/// Unless it is `trusted`, the interpreter that it names is not mounted for it. One that does not have the version
/// that the repository pins is left out.
pub fn adopt_venv(found: &mut Toolchains, dir: &Path, inside: &Path, trusted: bool) {
    let pin = found.pin(NAME).filter(|pin| pin.is_binding && version_of(&pin.text).is_some());
    if pin.zip(venv_version(dir)).is_some_and(|(pin, version)| version.len() > 2 && !pin.admits(&version)) {
        return;
    }
    let settings = fs::read_to_string(dir.join("pyvenv.cfg")).unwrap_or_default();
    let setting = |name: &str| {
        let pairs = settings.lines().filter_map(|line| line.split_once('='));
        pairs.filter(|(key, _)| key.trim() == name).map(|(_, value)| value.trim()).next()
    };
    if trusted {
        // The link to the interpreter may pass through others, each in an installation of its own.
        let hops = std::iter::successors(Some(dir.join("bin/python3")), |link| {
            Some(link.parent()?.join(fs::read_link(link).ok()?))
        });
        let real = dir.join("bin/python3").canonicalize().ok();
        let bin_dirs = hops
            .take(8)
            .chain(real)
            .filter_map(|path| path.parent().map(Path::to_owned))
            .chain(setting("home").map(PathBuf::from));
        for prefix in
            bin_dirs.filter_map(|bin| bin.parent().map(Path::to_owned)).filter(|prefix| prefix.is_absolute())
        {
            if !prefix.starts_with(dir) {
                found.mount_installation(&prefix);
            }
        }
    }
    if setting("include-system-site-packages") != Some("true") {
        found.site_dirs.retain(|(_, inside)| inside.ancestors().nth(3).is_some_and(is_venv));
        found.module_dirs.clear();
    }
    for version in names_in(&dir.join("lib")) {
        let below = Path::new("lib").join(version).join("site-packages");
        // In a folder that set-up made, a link could lead anywhere.
        if dir.join(&below).canonicalize().is_ok_and(|real| trusted || real.starts_with(dir)) {
            found.module_dirs.push(dir.join(&below));
            found.site_dirs.push((dir.join(&below), inside.join(&below)));
        }
    }
    found.witnesses.push((NAME, dir.join("bin/python3")));
    found.put_first(dir, inside);
    found.env.insert("VIRTUAL_ENV".into(), inside.to_string_lossy().into_owned());
    // Otherwise `uv run` reinstalls the project for each new copy, which needs the network.
    found.env.insert("UV_NO_SYNC".into(), "1".into());
}

fn venv_version(dir: &Path) -> Option<Version> {
    let settings = settings_in([dir.join("pyvenv.cfg")]);
    version_of(&last(&settings, "version").or_else(|| last(&settings, "version_info"))?)
}

/// As much of an interpreter's version as the names of its folder and its file tell.
fn version_at(python: &Path) -> Option<Version> {
    let real = python.canonicalize().ok()?;
    let named = [real.ancestors().nth(2), Some(&real)].map(|path| version_of(path?.file_name()?.to_str()?));
    python.ancestors().nth(2).and_then(venv_version).or(named.into_iter().flatten().find(|it| it.len() > 1))
}

fn add_site_dirs(found: &mut Toolchains, python: &Path) {
    let Ok(real) = python.canonicalize() else { return };
    let (Some(version), Some(prefix)) = (real.file_name(), real.ancestors().nth(2)) else { return };
    let below = |lib: &str, last: &str| prefix.join(lib).join(version).join(last);
    let mut dirs = vec![
        below("lib", "site-packages"),
        below("lib64", "site-packages"),
        below("local/lib", "site-packages"),
        below("local/lib", "dist-packages"),
        prefix.join("lib/python3/dist-packages"),
    ];
    if let Some(base) = found.home.as_ref().map(|home| home.join(".local")) {
        let own = base.join("lib").join(version).join("site-packages");
        if own.is_dir() {
            found.mount(&own);
            found.env.insert("PYTHONUSERBASE".into(), base.to_string_lossy().into_owned());
            dirs.push(own);
        }
    }
    found.module_dirs.clone_from(&dirs);
    found.site_dirs.extend(dirs.into_iter().filter(|dir| dir.is_dir()).map(|dir| (dir.clone(), dir)));
    found.witnesses.push((NAME, real.clone()));
}

/// The installation that pyenv would choose, by its own order of precedence.
fn pyenv_version(root: &Path, search: &Search<'_>) -> Option<PathBuf> {
    let choices = [
        search.host.var("PYENV_VERSION"),
        search.pinned(".python-version"),
        fs::read_to_string(root.join("version")).ok(),
    ];
    let names: Vec<&str> =
        choices.iter().flatten().flat_map(|text| text.split([':', '\n', '\r', ' '])).collect();
    let mut installed = names
        .iter()
        .take_while(|name| **name != "system")
        .filter_map(|name| newest_version(&root.join("versions"), name));
    installed.find(|prefix| prefix.join("bin/python3").exists())
}

pub fn is_venv(dir: &Path) -> bool {
    dir.join("pyvenv.cfg").is_file()
}
