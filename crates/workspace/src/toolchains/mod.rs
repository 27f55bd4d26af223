//! Finds the user's toolchains, so that a sandbox has them and nothing else of the home folder.

mod mirrors;
mod node;
mod python;
mod rust;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use provost_sandbox::{Mount, SYSTEM_PATH, find_program, is_system_path};

use crate::{Host, Listing};

/// Where programs that are a single file go.
const LOOSE_PROGRAMS: &str = "/provost/bin";
/// Programs beyond each language's own that tests and builds commonly start.
const COMPANIONS: [&str; 9] = ["git", "bash", "pytest", "uv", "pnpm", "yarn", "java", "cmake", "just"];
/// Any of these marks a folder as one program's installation, and so as fit to mount whole.
const INSTALLATION_MARKS: [&str; 7] = [
    "conda-meta",
    "pyvenv.cfg",
    "include/node",
    "lib/node_modules",
    "pkg/tool",
    "libexec/git-core",
    "lib/modules",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Python,
    Rust,
    Node,
    Go,
}

impl Language {
    pub(crate) fn used_in(tree: &Listing) -> Vec<Self> {
        let signs: [(Self, &[&str]); 4] = [
            (Self::Python, &[".py"]),
            (Self::Rust, &["Cargo.toml"]),
            (Self::Node, &["package.json", ".test.js", ".test.mjs"]),
            (Self::Go, &["go.mod"]),
        ];
        let used = |endings: &[&str]| {
            tree.paths().iter().any(|path| endings.iter().any(|ending| path.ends_with(ending)))
        };
        signs.into_iter().filter(|(_, endings)| used(endings)).map(|(language, _)| language).collect()
    }

    pub(crate) fn version_command(self) -> &'static str {
        match self {
            Self::Python => "python3 -V",
            Self::Rust => "rustc -V",
            Self::Node => "node -v | sed 's/^/node /'",
            Self::Go => "go version",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheUse {
    /// Third-party packages that the code needs in order to run.
    Installed,
    /// Compiler output, which only saves time.
    Compiled,
    /// What an installer has fetched, which only an install needs.
    Download,
}

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    pub(crate) dir: PathBuf,
    pub(crate) language: Language,
    pub(crate) usage: CacheUse,
}

#[derive(Clone, Debug, Default)]
pub struct Toolchains {
    pub(crate) mounts: Vec<Mount>,
    pub(crate) env: BTreeMap<String, String>,
    /// Further variables for a sandbox that has a network.
    pub(crate) online_env: BTreeMap<String, String>,
    /// Mounts that only a sandbox for building needs.
    pub(crate) build_mounts: Vec<Mount>,
    ca_files: Vec<PathBuf>,
    pub(crate) files: Vec<(String, String)>,
    pub(crate) caches: Vec<Cache>,
    /// Folders of installed Python packages, on the host and in the sandbox.
    pub(crate) site_dirs: Vec<(PathBuf, PathBuf)>,
    /// Folders for PATH ahead of the system's, on the host and in the sandbox.
    bin_dirs: Vec<(PathBuf, PathBuf)>,
    witnesses: Vec<(Language, PathBuf)>,
    home: Option<PathBuf>,
}

/// The host as seen from one checkout.
struct Search<'a> {
    host: &'a Host,
    checkout: Option<&'a Path>,
    dirs: Vec<PathBuf>,
}

impl Search<'_> {
    /// A version manager's shims need the manager itself, so they are passed over.
    fn program(&self, name: &str) -> Option<PathBuf> {
        find_program(name, self.dirs.iter().filter(|dir| !dir.ends_with("shims")).cloned())
    }

    /// The folder that `variable` names, or else `usual` in the home folder.
    fn dir(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        self.host.dir(variable).or_else(|| Some(self.host.home()?.join(usual)))
    }

    fn cache_dir(&self, variable: &str, name: &str) -> Option<PathBuf> {
        self.host.dir(variable).or_else(|| Some(self.dir("XDG_CACHE_HOME", ".cache")?.join(name)))
    }

    /// The nearest file of this name in the checkout or above it.
    fn pinned(&self, name: &str) -> Option<String> {
        let mut files = self.checkout?.ancestors().map(|dir| dir.join(name));
        std::fs::read_to_string(files.find(|file| file.is_file())?).ok()
    }
}

impl Toolchains {
    /// Runs no program, since a checkout's own settings could choose which.
    pub fn detect(host: &Host, checkout: Option<&Path>) -> Self {
        let mut dirs = host.search_dirs();
        dirs.retain(|dir| checkout.is_none_or(|root| !dir.starts_with(root)));
        let search = Search { host, checkout, dirs };
        let mut found = Self { home: host.home(), ..Self::default() };
        found.detect_python(&search);
        found.detect_rust(&search);
        found.detect_node(&search);
        found.detect_go(&search);
        found.detect_mirrors(&search);
        for name in COMPANIONS {
            if find_program(name, found.bin_dirs.iter().map(|(dir, _)| dir.clone())).is_none() {
                search.program(name).inspect(|program| found.adopt(program));
            }
        }
        found
    }

    fn detect_go(&mut self, search: &Search<'_>) {
        let Some(go) = search.program("go") else { return };
        self.adopt(&go);
        self.witnesses.push((Language::Go, go));
        let modules =
            search.host.dir("GOMODCACHE").or_else(|| Some(search.dir("GOPATH", "go")?.join("pkg/mod")));
        self.cache("GOMODCACHE", modules, Language::Go, CacheUse::Installed);
        // Go names what it builds by content, so its cache cannot be stale.
        self.cache("GOCACHE", search.cache_dir("GOCACHE", "go-build"), Language::Go, CacheUse::Compiled);
        self.env.insert("GOSUMDB".into(), "off".into());
    }

    /// Where a sandbox finds the program `name`, as a path on the host.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let own = self.bin_dirs.iter().map(|(dir, _)| dir.clone());
        let loose = self.mounts.iter().find_map(|mount| match mount {
            Mount::ReadOnly { from, to } if *to == Path::new(LOOSE_PROGRAMS).join(name) => Some(from.clone()),
            _ => None,
        });
        find_program(name, own)
            .or(loose)
            .or_else(|| find_program(name, SYSTEM_PATH.split(':').map(PathBuf::from)))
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

    pub(crate) fn has(&self, name: &str) -> bool {
        let is_module = |dir: &Path| dir.join(name).is_dir() || dir.join(format!("{name}.py")).is_file();
        // A `pytest` program that belongs to some other Python says nothing about this one's modules.
        self.site_dirs.iter().any(|(dir, _)| is_module(dir))
            || (name != "pytest" && self.program(name).is_some())
    }

    pub(crate) fn search_path(&self, first: &[PathBuf]) -> String {
        let dirs = first.iter().chain(self.bin_dirs.iter().map(|(_, inside)| inside));
        let dirs: Vec<_> = dirs.map(|dir| dir.to_string_lossy()).collect();
        [&dirs[..], &[LOOSE_PROGRAMS.into(), SYSTEM_PATH.into()]].concat().join(":")
    }

    /// The host paths whose change would change how these languages behave.
    pub(crate) fn witnesses(&self, languages: &[Language]) -> Vec<PathBuf> {
        let sites = self.site_dirs.iter().map(|(dir, _)| (Language::Python, dir.clone()));
        let all = self.witnesses.iter().cloned().chain(sites);
        all.filter(|(language, _)| languages.contains(language)).map(|(_, path)| path).collect()
    }

    /// Makes `program` available: with its whole installation if it has one, and otherwise alone.
    fn adopt(&mut self, program: &Path) {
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
        } else {
            self.mounts.push(Mount::ReadOnly { from: real, to: Path::new(LOOSE_PROGRAMS).join(name) });
        }
    }

    /// Returns whether sandboxes now have `prefix`.
    fn mount_installation(&mut self, prefix: &Path) -> bool {
        if is_system_path(prefix) {
            return true;
        }
        if !INSTALLATION_MARKS.iter().any(|mark| prefix.join(mark).exists())
            && !python::is_installation(prefix)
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

    fn mount(&mut self, path: &Path) {
        let is_covered = self.mounts.iter().any(|mount| path.starts_with(mount.to()));
        if path.exists() && !is_system_path(path) && !is_covered {
            self.mounts.push(Mount::same(path));
        }
    }

    fn add_bin_dir(&mut self, dir: &Path) {
        if !self.bin_dirs.iter().any(|(known, _)| known == dir) {
            self.bin_dirs.push((dir.into(), dir.into()));
        }
    }

    fn cache(&mut self, variable: &str, dir: Option<PathBuf>, language: Language, usage: CacheUse) {
        if let Some(dir) = dir {
            self.env.insert(variable.into(), dir.to_string_lossy().into_owned());
            self.caches.push(Cache { dir, language, usage });
        }
    }
}

/// The newest of the versions in `dir` that `wanted` names in whole or in its first parts.
fn newest_version(dir: &Path, wanted: &str) -> Option<PathBuf> {
    let numbers = |name: &str| {
        name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect::<Vec<u64>>()
    };
    let fits = |name: &String| {
        name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    crate::disk::names_in(dir)
        .into_iter()
        .filter(fits)
        .max_by_key(|name| numbers(name))
        .map(|name| dir.join(name))
}
