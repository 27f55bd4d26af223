//! Python: pyenv, virtual environments, and the folders that packages are installed in.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::find_program;

use super::NAME;
use crate::toolchains::{CacheUse, Search, Toolchains, names_in, newest_version};

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    found.cache("PIP_CACHE_DIR", search.cache_dir("PIP_CACHE_DIR", "pip"), NAME, CacheUse::Download);
    found.cache("UV_CACHE_DIR", search.cache_dir("UV_CACHE_DIR", "uv"), NAME, CacheUse::Download);
    // The cache and the copy are different mounts, between which uv cannot link.
    found.env.extend(search.program("uv").map(|_| ("UV_LINK_MODE".into(), "copy".into())));
    let managed = search
        .host
        .dir("UV_PYTHON_INSTALL_DIR")
        .or_else(|| Some(search.dir("XDG_DATA_HOME", ".local/share")?.join("uv/python")));
    if let Some(dir) = managed.filter(|dir| dir.is_dir()) {
        found.mount(&dir);
        found.env.insert("UV_PYTHON_INSTALL_DIR".into(), dir.to_string_lossy().into_owned());
    }
    let first = find_program("python3", search.dirs.clone());
    let shims = first.as_deref().and_then(Path::parent).filter(|dir| dir.ends_with("shims"));
    let chosen = shims.and_then(Path::parent).and_then(|root| pyenv_version(root, search));
    let Some(python) = chosen.map(|prefix| prefix.join("bin/python3")).or_else(|| search.program("python3"))
    else {
        return;
    };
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
/// Unless it is `trusted`, the interpreter that it names is not mounted for it.
pub fn adopt_venv(found: &mut Toolchains, dir: &Path, inside: &Path, trusted: bool) {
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
    }
    for version in names_in(&dir.join("lib")) {
        let below = Path::new("lib").join(version).join("site-packages");
        // In a folder that set-up made, a link could lead anywhere.
        if dir.join(&below).canonicalize().is_ok_and(|real| trusted || real.starts_with(dir)) {
            found.site_dirs.push((dir.join(&below), inside.join(&below)));
        }
    }
    found.witnesses.push((NAME, dir.join("bin/python3")));
    found.bin_dirs.insert(0, (dir.join("bin"), inside.join("bin")));
    found.env.insert("VIRTUAL_ENV".into(), inside.to_string_lossy().into_owned());
    // Otherwise `uv run` reinstalls the project for each new copy, which needs the network.
    found.env.insert("UV_NO_SYNC".into(), "1".into());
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
