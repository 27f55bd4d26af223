//! Python: pyenv, virtual environments, and the folders that packages are installed in.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::find_program;

use super::{CacheUse, Language, Search, Toolchains, newest_version};
use crate::{disk::names_in, inherit::is_venv};

impl Toolchains {
    pub(super) fn detect_python(&mut self, search: &Search<'_>) {
        self.cache(
            "PIP_CACHE_DIR",
            search.cache_dir("PIP_CACHE_DIR", "pip"),
            Language::Python,
            CacheUse::Download,
        );
        self.cache(
            "UV_CACHE_DIR",
            search.cache_dir("UV_CACHE_DIR", "uv"),
            Language::Python,
            CacheUse::Download,
        );
        // The cache and the copy are different mounts, between which uv cannot link.
        self.env.extend(search.program("uv").map(|_| ("UV_LINK_MODE".into(), "copy".into())));
        let managed = search
            .host
            .dir("UV_PYTHON_INSTALL_DIR")
            .or_else(|| Some(search.dir("XDG_DATA_HOME", ".local/share")?.join("uv/python")));
        if let Some(dir) = managed.filter(|dir| dir.is_dir()) {
            self.mount(&dir);
            self.env.insert("UV_PYTHON_INSTALL_DIR".into(), dir.to_string_lossy().into_owned());
        }
        let first = find_program("python3", search.dirs.clone());
        let shims = first.as_deref().and_then(Path::parent).filter(|dir| dir.ends_with("shims"));
        let chosen = shims.and_then(Path::parent).and_then(|root| pyenv_version(root, search));
        let Some(python) =
            chosen.map(|prefix| prefix.join("bin/python3")).or_else(|| search.program("python3"))
        else {
            return;
        };
        match python.ancestors().nth(2).filter(|prefix| is_venv(prefix)) {
            Some(venv) => {
                self.mount(venv);
                self.adopt_venv(venv, venv, true);
            }
            None => {
                self.adopt(&python);
                self.add_site_dirs(&python);
            }
        }
    }

    /// Puts a virtual environment first. It is at `dir` on the host and at `inside` in the sandbox.
    /// Unless it is `trusted`, the interpreter that it names is not mounted for it.
    pub(crate) fn adopt_venv(&mut self, dir: &Path, inside: &Path, trusted: bool) {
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
            for prefix in bin_dirs
                .filter_map(|bin| bin.parent().map(Path::to_owned))
                .filter(|prefix| prefix.is_absolute())
            {
                if !prefix.starts_with(dir) {
                    self.mount_installation(&prefix);
                }
            }
        }
        if setting("include-system-site-packages") != Some("true") {
            self.site_dirs.retain(|(_, inside)| inside.ancestors().nth(3).is_some_and(is_venv));
        }
        for version in names_in(&dir.join("lib")) {
            let below = Path::new("lib").join(version).join("site-packages");
            // In a folder that set-up made, a link could lead anywhere.
            if dir.join(&below).canonicalize().is_ok_and(|real| trusted || real.starts_with(dir)) {
                self.site_dirs.push((dir.join(&below), inside.join(&below)));
            }
        }
        self.witnesses.push((Language::Python, dir.join("bin/python3")));
        self.bin_dirs.insert(0, (dir.join("bin"), inside.join("bin")));
        self.env.insert("VIRTUAL_ENV".into(), inside.to_string_lossy().into_owned());
        // Otherwise `uv run` reinstalls the project for each new copy, which needs the network.
        self.env.insert("UV_NO_SYNC".into(), "1".into());
    }

    fn add_site_dirs(&mut self, python: &Path) {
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
        if let Some(base) = self.home.as_ref().map(|home| home.join(".local")) {
            let own = base.join("lib").join(version).join("site-packages");
            if own.is_dir() {
                self.mount(&own);
                self.env.insert("PYTHONUSERBASE".into(), base.to_string_lossy().into_owned());
                dirs.push(own);
            }
        }
        self.site_dirs.extend(dirs.into_iter().filter(|dir| dir.is_dir()).map(|dir| (dir.clone(), dir)));
        self.witnesses.push((Language::Python, real.clone()));
    }
}

pub(super) fn is_installation(prefix: &Path) -> bool {
    let lib = prefix.join("lib");
    names_in(&lib).iter().any(|name| name.starts_with("py") && lib.join(name).join("os.py").is_file())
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
