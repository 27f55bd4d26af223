//! Starts bubblewrap with the executor inside.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs::File,
    io::{self, Read},
    os::{
        fd::OwnedFd,
        unix::{fs::PermissionsExt, net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

use provost_core::Problem;

use crate::{
    Error, HOME, Halt, SYSTEM_PATH, Sandbox, Spec, descriptors::MAX_DESCRIPTORS, executor, mounts,
    protocol::Begin, remedy,
};

const EXECUTOR: &str = "/provost/executor";
/// As process 1 the executor cannot be killed from inside, and when it ends the kernel ends all the rest.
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
    halt: Halt,
}

impl Launcher {
    /// `search_path` is where to look for bubblewrap. `private` folders are hidden even when a
    /// read-only mount would show them.
    pub fn new(search_path: &OsStr, private: &[&Path], halt: Halt) -> Self {
        // Where a security module allows user namespaces, it allows them to the distribution's binary.
        let system = env::split_paths(search_path).filter(|dir| dir == Path::new("/usr/bin"));
        let bubblewrap = find_program("bwrap", system.chain(env::split_paths(search_path)));
        let private = private.iter().filter_map(|dir| dir.canonicalize().ok()).collect();
        Self { bubblewrap, private, overlays: AtomicBool::new(true), halt }
    }

    /// False once a sandbox has had to do without overlays.
    pub fn has_overlays(&self) -> bool {
        self.overlays.load(Ordering::Relaxed)
    }

    pub fn start(&self, spec: &Spec) -> Result<Sandbox, Error> {
        let bubblewrap = self.bubblewrap.as_ref().ok_or_else(remedy::not_installed)?;
        let mut sandbox = self.spawn(bubblewrap, spec).map_err(|error| cannot_start(&error))?;
        let network = spec.network.as_deref();
        let mut env: BTreeMap<_, _> = network.into_iter().flat_map(|network| network.env()).collect();
        env.extend(spec.env.clone());
        let user = mounts::user_name();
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
            writable: Vec::new(),
            counters: Vec::new(),
            cgroups: Vec::new(),
        };
        match sandbox.begin(&begin, &[], network) {
            Err(Error::Lost(lost)) => {
                // Only bubblewrap and the executor write here, so no command can pose as a broken sandbox.
                let mut said = String::new();
                sandbox.end().map(|stderr| stderr.take(4096).read_to_string(&mut said));
                if said.contains("overlay") && self.overlays.swap(false, Ordering::Relaxed) {
                    return self.start(spec);
                }
                Err(remedy::for_failure(if said.is_empty() { &lost } else { said.trim() }).into())
            }
            begun => begun.map(|()| sandbox),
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
        let mounts = mounts::arguments(&spec.mounts, &self.private, self.has_overlays())?;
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
            .args(["--", EXECUTOR, executor::ARGUMENT])
            .stdin(OwnedFd::from(theirs))
            .stdout(program)
            .stderr(Stdio::piped())
            // Ctrl-C is for Provost, which then ends the sandbox in good order.
            .process_group(0)
            .spawn()?;
        Sandbox::new(child, ours, self.halt.clone())
    }
}

fn cannot_start(error: &io::Error) -> Problem {
    remedy::for_failure(&error.to_string())
}

/// The first executable file called `name` in `dirs`. Relative folders are passed over, since they
/// would let a repository supply the program.
pub fn find_program(name: &str, dirs: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let mut candidates = dirs.into_iter().filter(|dir| dir.is_absolute()).map(|dir| dir.join(name));
    candidates.find(|path| {
        path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
    })
}
