//! Finds the user's toolchains, so that a sandbox has them and nothing else of the home folder.

pub(crate) mod mirrors;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::{Host, Mount, SYSTEM_PATH, find_program, is_system_path};

pub use self::mirrors::addresses_in;
use crate::pins::{Pin, Wanted};

/// Where programs that are a single file go.
const LOOSE_PROGRAMS: &str = "/provost/bin";
/// Where the scripts go that stand for programs.
const ALIASES: &str = "/provost/aliases";
/// Programs beyond each language's own that tests and builds commonly start.
const COMPANIONS: &[&str] = &["git", "bash", "pytest", "uv", "pnpm", "yarn", "just"];
/// Any of these marks a folder as one program's installation, and so as fit to mount whole.
const INSTALLATION_MARKS: [&str; 10] = [
    "conda-meta",
    "pyvenv.cfg",
    "include/node",
    "lib/node_modules",
    "pkg/tool",
    "libexec/git-core",
    "lib/modules",
    "lib/ruby",
    "include/php",
    "doc/cmake",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheUse {
    /// Third-party packages that the code needs in order to run.
    Installed,
    /// Compiler output, which only saves time.
    Compiled,
    /// What an installer has fetched, which only an install needs.
    Download,
}

#[derive(Clone, Debug)]
pub struct Cache {
    pub dir: PathBuf,
    /// The name of its ecosystem.
    pub language: &'static str,
    pub usage: CacheUse,
}

#[derive(Clone, Debug, Default)]
pub struct Toolchains {
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, String>,
    /// Further variables for a sandbox that has a network.
    pub online_env: BTreeMap<String, String>,
    /// Mounts that only a sandbox for building needs.
    pub build_mounts: Vec<Mount>,
    pub(crate) ca_files: Vec<PathBuf>,
    pub files: Vec<(String, String)>,
    pub caches: Vec<Cache>,
    /// Folders of installed Python packages, on the host and in the sandbox.
    pub site_dirs: Vec<(PathBuf, PathBuf)>,
    /// Those of them, on the host, that the first Python on PATH imports from.
    pub(crate) module_dirs: Vec<PathBuf>,
    /// Folders for PATH ahead of the system's, on the host and in the sandbox.
    pub(crate) bin_dirs: Vec<(PathBuf, PathBuf)>,
    pub(crate) witnesses: Vec<(&'static str, PathBuf)>,
    pub(crate) home: Option<PathBuf>,
    /// True if the programs are those of an image, and none is this machine's.
    pub(crate) is_image: bool,
    pub(crate) pins: Vec<Pin>,
    /// The languages for which an installation was found under the name that their pin gives.
    pub(crate) found_by_name: Vec<&'static str>,
}

/// The host as seen from one checkout.
pub(crate) struct Search<'a> {
    pub(crate) host: &'a Host,
    checkout: Option<&'a Path>,
    pub(crate) dirs: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(host: &'a Host, checkout: Option<&'a Path>) -> Self {
        let mut dirs = host.search_dirs();
        dirs.retain(|dir| checkout.is_none_or(|root| !dir.starts_with(root)));
        Self { host, checkout, dirs }
    }

    /// A search that finds no program, since the sandbox is to have an image's.
    pub(crate) fn for_image(host: &'a Host) -> Self {
        Self { host, checkout: None, dirs: Vec::new() }
    }

    /// A version manager's shims need the manager itself, so they are passed over.
    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        find_program(name, self.dirs.iter().filter(|dir| !dir.ends_with("shims")).cloned())
    }

    /// The folder that `variable` names, or else `usual` in the home folder.
    pub(crate) fn dir(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        self.host.dir(variable).or_else(|| Some(self.host.home()?.join(usual)))
    }

    pub(crate) fn cache_dir(&self, variable: &str, name: &str) -> Option<PathBuf> {
        self.host.dir(variable).or_else(|| Some(self.dir("XDG_CACHE_HOME", ".cache")?.join(name)))
    }

    /// The nearest file of this name in the checkout or above it.
    pub(crate) fn pinned(&self, name: &str) -> Option<String> {
        let mut files = self.checkout?.ancestors().map(|dir| dir.join(name));
        std::fs::read_to_string(files.find(|file| file.is_file())?).ok()
    }
}

impl Toolchains {
    pub(crate) fn new(host: &Host, pins: &[Pin]) -> Self {
        let ca_files = mirrors::CA_VARIABLES.iter().filter_map(|name| host.dir(name)).collect();
        Self { home: host.home(), ca_files, pins: pins.into(), ..Self::default() }
    }

    pub(crate) fn pin(&self, language: &str) -> Option<&Pin> {
        self.pins.iter().find(|pin| pin.language == language)
    }

    /// The pins that only a toolchain's own word for its version can meet.
    pub fn pins_to_check(&self) -> impl Iterator<Item = &Pin> {
        let is_met = |pin: &Pin| pin.wanted == Wanted::Named && self.found_by_name.contains(&pin.language);
        self.binding_pins().filter(move |pin| !is_met(pin))
    }

    pub fn binding_pins(&self) -> impl Iterator<Item = &Pin> {
        self.pins.iter().filter(|pin| pin.is_binding)
    }

    /// Makes `name` a program that runs `command` with its arguments.
    pub(crate) fn alias(&mut self, name: &str, command: &str) {
        self.files.push((format!("{ALIASES}/{name}"), format!("#!/bin/sh\nexec {command} \"$@\"\n")));
        self.add_bin_dir(Path::new(ALIASES));
    }

    /// Puts first on PATH the programs of an installation that is at `dir` on the host, and at `inside` in a sandbox.
    pub fn put_first(&mut self, dir: &Path, inside: &Path) {
        self.bin_dirs.insert(0, (dir.join("bin"), inside.join("bin")));
    }

    /// Makes the user's program `name` available, if there is one on `host`'s PATH.
    pub fn add_program(&mut self, host: &Host, name: &str) {
        Search::new(host, None).program(name).inspect(|program| self.adopt(program));
    }

    /// The addresses in the package managers' settings.
    pub fn mirrors(&self) -> Vec<&str> {
        let files = self.files.iter().map(|(_, text)| text);
        self.env
            .values()
            .chain(self.online_env.values())
            .chain(files)
            .flat_map(|text| addresses_in(text))
            .collect()
    }

    pub(crate) fn add_companions(&mut self, search: &Search<'_>) {
        for name in COMPANIONS {
            if find_program(name, self.bin_dirs.iter().map(|(dir, _)| dir.clone())).is_none() {
                search.program(name).inspect(|program| self.adopt(program));
            }
        }
    }

    /// Where a sandbox finds the program `name`, as a path on the host.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let own = self.bin_dirs.iter().map(|(dir, _)| dir.clone());
        let loose = self.mounts.iter().find_map(|mount| match mount {
            Mount::ReadOnly { from, to } if *to == Path::new(LOOSE_PROGRAMS).join(name) => Some(from.clone()),
            _ => None,
        });
        let alias = Path::new(ALIASES).join(name);
        find_program(name, own)
            .or(loose)
            .or(self.files.iter().any(|(path, _)| Path::new(path) == alias).then_some(alias))
            .or_else(|| {
                find_program(name, SYSTEM_PATH.split(':').filter(|_| !self.is_image).map(PathBuf::from))
            })
    }

    /// A sandbox with the toolchains and no repository.
    pub fn bare_spec(&self) -> provost_sandbox::Spec {
        let mut env = self.env.clone();
        env.insert("PATH".into(), self.search_path(&[]));
        provost_sandbox::Spec {
            mounts: self.mounts.clone(),
            env,
            files: self.files.clone(),
            workdir: "/tmp".into(),
            ..Default::default()
        }
    }

    pub fn has(&self, name: &str) -> bool {
        let is_module = |dir: &Path| dir.join(name).is_dir() || dir.join(format!("{name}.py")).is_file();
        // A `pytest` program that belongs to some other Python says nothing about this one's modules.
        self.module_dirs.iter().any(|dir| is_module(dir))
            || (name != "pytest" && self.program(name).is_some())
    }

    pub fn search_path(&self, first: &[PathBuf]) -> String {
        let dirs = first.iter().chain(self.bin_dirs.iter().map(|(_, inside)| inside));
        let dirs: Vec<_> = dirs.map(|dir| dir.to_string_lossy()).collect();
        [&dirs[..], &[LOOSE_PROGRAMS.into(), SYSTEM_PATH.into()]].concat().join(":")
    }

    /// The host paths of the programs that make up the toolchain of `language`.
    pub fn programs(&self, language: &str) -> Vec<PathBuf> {
        self.witnesses.iter().filter(|(of, _)| *of == language).map(|(_, path)| path.clone()).collect()
    }

    /// The host paths whose change would change how the languages that are in use behave.
    pub fn witnesses(&self, is_used: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let sites = self.site_dirs.iter().map(|(dir, _)| ("python", dir.clone()));
        let all = self.witnesses.iter().cloned().chain(sites);
        all.filter(|(language, _)| is_used(language)).map(|(_, path)| path).collect()
    }

    /// Makes `program` available: with its whole installation if it has one, and otherwise alone.
    pub(crate) fn adopt(&mut self, program: &Path) {
        let (Ok(real), Some(name)) = (program.canonicalize(), program.file_name()) else { return };
        let (Some(named_in), Some(real_dir)) = (program.parent(), real.parent()) else { return };
        if is_system_path(&real) && is_system_path(named_in) {
            if !SYSTEM_PATH.split(':').any(|dir| Path::new(dir) == named_in) {
                self.add_bin_dir(named_in);
            }
        } else if real_dir.join(name).exists()
            && real_dir.parent().is_some_and(|prefix| self.mount_installation(prefix))
        {
            self.add_bin_dir(real_dir);
        } else if let Some(package) =
            real.ancestors().find(|dir| dir.join("package.json").is_file() && is_in_packages(dir))
        {
            // A program that npm installed loads the files beside it.
            self.mount(package);
            self.alias(&name.to_string_lossy(), &provost_core::shell_quote(&real.to_string_lossy()));
        } else {
            self.mounts.push(Mount::ReadOnly { from: real, to: Path::new(LOOSE_PROGRAMS).join(name) });
        }
    }

    /// Returns whether sandboxes now have `prefix`.
    pub(crate) fn mount_installation(&mut self, prefix: &Path) -> bool {
        if is_system_path(prefix) {
            return true;
        }
        if !INSTALLATION_MARKS.iter().any(|mark| prefix.join(mark).exists())
            && !is_python_installation(prefix)
        {
            return false;
        }
        // A home folder can be a prefix too, and holds far more than programs.
        let is_shared = prefix.parent().is_none()
            || prefix.ends_with(".local")
            || self.home.as_ref().is_some_and(|home| home.starts_with(prefix));
        if is_shared {
            ["bin", "lib", "include"].iter().for_each(|part| self.mount(&prefix.join(part)));
        } else {
            self.mount(prefix);
        }
        true
    }

    pub(crate) fn mount(&mut self, path: &Path) {
        let is_covered = self.mounts.iter().any(|mount| path.starts_with(mount.to()));
        if path.exists() && !is_system_path(path) && !is_covered {
            self.mounts.push(Mount::same(path));
        }
    }

    pub(crate) fn add_bin_dir(&mut self, dir: &Path) {
        if !self.bin_dirs.iter().any(|(known, _)| known == dir) {
            self.bin_dirs.push((dir.into(), dir.into()));
        }
    }

    pub(crate) fn cache(
        &mut self,
        variable: &str,
        dir: Option<PathBuf>,
        language: &'static str,
        usage: CacheUse,
    ) {
        if let Some(dir) = dir {
            self.env.insert(variable.into(), dir.to_string_lossy().into_owned());
            self.caches.push(Cache { dir, language, usage });
        }
    }
}

/// The newest of the versions in `dir` that `wanted` names in whole or in its first parts.
pub(crate) fn newest_version(dir: &Path, wanted: &str) -> Option<PathBuf> {
    let numbers = |name: &str| {
        name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect::<Vec<u64>>()
    };
    let fits = |name: &String| {
        name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    names_in(dir).into_iter().filter(fits).max_by_key(|name| numbers(name)).map(|name| dir.join(name))
}

fn is_in_packages(dir: &Path) -> bool {
    dir.ancestors().skip(1).take(2).any(|above| above.ends_with("node_modules"))
}

fn is_python_installation(prefix: &Path) -> bool {
    let lib = prefix.join("lib");
    names_in(&lib).iter().any(|name| name.starts_with("py") && lib.join(name).join("os.py").is_file())
}

/// The names in a folder, sorted. A folder that cannot be read has none.
pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
