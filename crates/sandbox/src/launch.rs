//! Starts bubblewrap with the executor inside.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsStr,
    fs::File,
    io,
    io::Read,
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{
    Enforced, Error, HOME, Halt, RootFs, SYSTEM_PATH, Sandbox, Spec, Strength,
    cgroups::{self, Cgroup, Hierarchy},
    descriptors::MAX_DESCRIPTORS,
    disk::DiskWatch,
    executor, mounts,
    program::find_program,
    protocol::Begin,
    remedy,
};

const EXECUTOR: &str = "/provost/executor";
/// Bubblewrap's options for isolation. As process 1 the executor cannot be killed from inside, and when it ends the
/// kernel ends all the rest.
const ISOLATION: [&str; 10] = [
    "--unshare-all",
    "--unshare-user",
    "--die-with-parent",
    "--new-session",
    "--as-pid-1",
    "--cap-drop",
    "ALL",
    "--hostname",
    "sandbox",
    "--clearenv",
];

/// Makes sandboxes. Each must be dropped before the thread that started it ends, which kills it.
#[derive(Debug)]
pub struct Launcher {
    bubblewrap: Option<PathBuf>,
    private: Vec<PathBuf>,
    overlays: AtomicBool,
    /// Whether bubblewrap has the option, which a sandbox that needs no overlay does not show.
    offers_overlays: OnceLock<bool>,
    /// Whether bubblewrap can size a folder in memory, as it can from 0.7.
    sizes: AtomicBool,
    hierarchies: OnceLock<Vec<Hierarchy>>,
    halt: Halt,
}

impl Launcher {
    /// `search_path` is where to look for bubblewrap. `private` folders are hidden even when a
    /// read-only mount would show them.
    pub fn new(search_path: &OsStr, private: &[&Path], halt: Halt) -> Self {
        let bubblewrap = choose_bubblewrap(search_path);
        let private = private.iter().filter_map(|dir| dir.canonicalize().ok()).collect();
        Self {
            bubblewrap,
            private,
            overlays: true.into(),
            offers_overlays: OnceLock::new(),
            sizes: true.into(),
            hierarchies: OnceLock::new(),
            halt,
        }
    }

    /// False once a sandbox has had to do without overlays.
    pub fn has_overlays(&self) -> bool {
        self.overlays.load(Ordering::Relaxed)
    }

    pub fn is_halted(&self) -> bool {
        self.halt.is_raised()
    }

    pub fn start(&self, spec: &Spec) -> Result<Sandbox, Error> {
        let _span = tracing::debug_span!(
            "start_sandbox",
            mounts = spec.mounts.len(),
            network = spec.network.is_some()
        )
        .entered();

        let bubblewrap = self.bubblewrap.as_ref().ok_or_else(remedy::not_installed)?;
        let mut sandbox = self
            .spawn(bubblewrap, spec)
            .map_err(|error| remedy::for_failure(&error.to_string(), bubblewrap))?;
        // These are made while bubblewrap is at work.
        let hierarchies =
            self.hierarchies.get_or_init(|| Hierarchy::all().into_iter().inspect(cgroups::sweep).collect());
        sandbox.cgroups =
            hierarchies.iter().filter_map(|hierarchy| Cgroup::create(hierarchy, &spec.caps)).collect();
        let network = spec.network.as_deref();
        let mut env: BTreeMap<_, _> = network.into_iter().flat_map(|network| network.env()).collect();
        env.extend(spec.env.clone());
        let user = mounts::USER;
        // Only the encoding is set: with LANG, every program would load a dozen locale files as it starts.
        for (name, value) in [
            ("HOME", HOME),
            ("PATH", SYSTEM_PATH),
            ("SHELL", "/bin/bash"),
            ("LC_CTYPE", "C.UTF-8"),
            ("USER", user),
            ("LOGNAME", user),
        ] {
            env.entry(name.into()).or_insert_with(|| value.into());
        }
        let network_files = network.map(|network| network.files()).unwrap_or_default();
        let begin = Begin {
            env,
            files: [mounts::identity_files(), network_files, spec.files.clone()].concat(),
            ports: network.into_iter().flat_map(|network| network.ports()).take(MAX_DESCRIPTORS).collect(),
            caps: spec.caps.clone(),
            writable: spec.writable(),
            is_root_outside: rustix::process::getuid().is_root(),
            counters: sandbox.cgroups.iter().flat_map(Cgroup::counters).map(|(counter, _)| counter).collect(),
            cgroups: sandbox.cgroups.iter().map(Cgroup::description).collect(),
        };
        match sandbox.begin(&begin, network) {
            Err(Error::Lost(lost)) => {
                // Only bubblewrap and the executor write here, so no command can pose as a broken sandbox.
                let mut said = String::new();
                sandbox.end().map(|stderr| stderr.take(4096).read_to_string(&mut said));
                let lacks = |word, feature: &AtomicBool| {
                    said.contains(word) && feature.swap(false, Ordering::Relaxed)
                };
                if lacks("--size", &self.sizes) || lacks("overlay", &self.overlays) {
                    return self.start(spec);
                }
                Err(remedy::for_failure(if said.is_empty() { &lost } else { said.trim() }, bubblewrap).into())
            }
            begun => {
                sandbox.enforced.push(self.overlays());
                begun.map(|()| sandbox)
            }
        }
    }

    fn overlays(&self) -> Enforced {
        let ask = || self.bubblewrap.as_deref().is_some_and(offers_overlays);
        if self.has_overlays() && *self.offers_overlays.get_or_init(ask) {
            Enforced::new("overlays", Strength::Hard, "writes to dependencies and caches stay private")
        } else {
            Enforced::new(
                "overlays",
                Strength::Absent,
                "bubblewrap or the file system refused them, so each sandbox gets a copy of the dependencies",
            )
        }
    }

    fn spawn(&self, bubblewrap: &Path, spec: &Spec) -> io::Result<Sandbox> {
        // After an upgrade the running program has no path, and is copied in from its descriptor instead.
        let (executor, program) = match env::current_exe()? {
            path if path.exists() => (vec!["--ro-bind".into(), path.into_os_string()], Stdio::null()),
            _ => (
                ["--perms", "0555", "--ro-bind-data", "1"].map(Into::into).into(),
                File::open("/proc/self/exe")?.into(),
            ),
        };
        let size = self.sizes.load(Ordering::Relaxed).then(|| spec.caps.temporary());
        let mounts = mounts::arguments(spec, &self.private, self.has_overlays(), size)?;
        let (libraries, loader) =
            if spec.root == RootFs::Machine { Default::default() } else { own_libraries()? };
        let (ours, theirs) = UnixStream::pair()?;
        let child = Command::new(bubblewrap)
            .env_clear()
            .current_dir("/")
            .args(ISOLATION)
            .args(mounts)
            .args(executor)
            .arg(EXECUTOR)
            .arg("--chdir")
            .arg(&spec.workdir)
            .args(libraries)
            .arg("--")
            .args(loader)
            .args([EXECUTOR, executor::ARGUMENT])
            .stdin(OwnedFd::from(theirs))
            .stdout(program)
            .stderr(Stdio::piped())
            // Ctrl-C is for Provost, which then ends the sandbox in good order.
            .process_group(0)
            .spawn()?;
        Sandbox::new(child, ours, self.halt.clone(), DiskWatch::new(spec.written_to(), &spec.caps))
    }
}

/// An image may have another C library than the executor needs. These are bubblewrap's arguments to mount the folders of
/// the libraries that this process has loaded, and the words that start a program with them. A static build has none.
fn own_libraries() -> io::Result<(Vec<String>, Vec<String>)> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let files =
        maps.lines().filter_map(|line| line.split_whitespace().nth(5)).filter(|file| file.contains(".so"));
    let libraries: BTreeSet<(&str, &str)> = files.filter_map(|file| file.rsplit_once('/')).collect();
    let Some((dir, loader)) = libraries.iter().find(|(_, name)| name.starts_with("ld-")) else {
        return Ok(Default::default());
    };
    let (dirs, inside) =
        (BTreeSet::from_iter(libraries.iter().map(|(dir, _)| *dir)), |dir| format!("/provost/host{dir}"));
    let mounts = dirs.iter().flat_map(|dir| ["--ro-bind".into(), (*dir).into(), inside(*dir)]);
    let search_path = Vec::from_iter(dirs.iter().map(|dir| inside(*dir))).join(":");
    Ok((mounts.collect(), vec![format!("{}/{loader}", inside(*dir)), "--library-path".into(), search_path]))
}

/// Where a security module allows user namespaces, it allows them to the distribution's binary. So one that is
/// earlier on the path is taken only for overlays that the distribution's lacks.
fn choose_bubblewrap(search_path: &OsStr) -> Option<PathBuf> {
    let first = find_program("bwrap", env::split_paths(search_path))?;
    let system =
        find_program("bwrap", env::split_paths(search_path).filter(|dir| dir == Path::new("/usr/bin")));
    let suffices = |system: &PathBuf| *system == first || offers_overlays(system) || !offers_overlays(&first);
    Some(system.filter(suffices).unwrap_or(first))
}

fn offers_overlays(bubblewrap: &Path) -> bool {
    let help = Command::new(bubblewrap).arg("--help").env_clear().output();
    help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--overlay-src"))
}
