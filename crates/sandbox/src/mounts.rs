//! What a sandbox can see: an empty root with an allowlist of mounts.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Caps, Network,
    root::{Part, RootFs},
};

/// The home folder in every sandbox. It starts empty and lives in memory.
pub const HOME: &str = "/home/provost";
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const TEMPORARY_DIRS: [&str; 3] = ["/tmp", "/var/tmp", HOME];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    ReadOnly {
        from: PathBuf,
        to: PathBuf,
    },
    Writable {
        from: PathBuf,
        to: PathBuf,
    },
    /// The layers, lowest first, with writes kept in `scratch/upper`. Where the system has no overlays,
    /// the top layer is mounted read-only or, if `must_be_writable`, the layers are left out.
    Overlay {
        layers: Vec<PathBuf>,
        scratch: PathBuf,
        to: PathBuf,
        must_be_writable: bool,
    },
    /// An empty folder in memory.
    Empty {
        to: PathBuf,
    },
}

impl Mount {
    /// A host path, read-only and in its own place.
    pub fn same(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::ReadOnly { from: path.clone(), to: path }
    }

    pub fn to(&self) -> &Path {
        match self {
            Self::ReadOnly { to, .. }
            | Self::Writable { to, .. }
            | Self::Overlay { to, .. }
            | Self::Empty { to } => to,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub root: RootFs,
    /// What is mounted over the root, in any order.
    pub mounts: Vec<Mount>,
    /// The whole environment of its commands.
    pub env: BTreeMap<String, String>,
    /// Text files to create, by absolute path.
    pub files: Vec<(String, String)>,
    pub workdir: PathBuf,
    /// Without one, nothing leaves the sandbox.
    pub network: Option<Arc<dyn Network>>,
    pub caps: Caps,
}

impl Spec {
    /// The places inside that commands may write to.
    pub(crate) fn writable(&self) -> Vec<PathBuf> {
        let mounts = self.mounts.iter().filter(|mount| !matches!(mount, Mount::ReadOnly { .. }));
        mounts.map(|mount| mount.to().into()).chain(TEMPORARY_DIRS.map(PathBuf::from)).collect()
    }

    /// The host's folders in which its writes end up.
    pub(crate) fn written_to(&self) -> Vec<PathBuf> {
        let place = |mount: &Mount| match mount {
            Mount::Writable { from, .. } => Some(from.clone()),
            Mount::Overlay { scratch, .. } => Some(scratch.join("upper")),
            Mount::ReadOnly { .. } | Mount::Empty { .. } => None,
        };
        self.mounts.iter().filter_map(place).collect()
    }
}

/// Bubblewrap's arguments for the root and the mounts of `spec`. Nothing under `private` shows through
/// a read-only mount of a folder above it. Each folder in memory holds at most `size` bytes.
pub(crate) fn arguments(
    spec: &Spec,
    private: &[PathBuf],
    overlays: bool,
    size: Option<u64>,
) -> io::Result<Vec<OsString>> {
    let mut args = Arguments(Vec::new());
    args.add("--proc", &[Path::new("/proc")]);
    args.add("--dev", &[Path::new("/dev")]);
    let mut all: Vec<Mount> = TEMPORARY_DIRS.map(|to| Mount::Empty { to: to.into() }).into();
    for part in spec.root.parts() {
        match part {
            Part::Link { target, to } => args.add("--symlink", &[&target, &to]),
            Part::Content { from, to } => all.push(Mount::ReadOnly { from, to }),
        }
    }
    all.extend_from_slice(&spec.mounts);
    let masks: Vec<Mount> = all.iter().flat_map(|mount| masks(mount, private)).collect();
    all.extend(masks);
    // A mount hides all that was mounted below its place, so parents go first.
    all.sort_by_key(|mount| mount.to().components().count());
    for mount in &all {
        if make_way(mount.to(), &all)? {
            if let (Mount::Empty { .. }, Some(size)) = (mount, size) {
                args.add("--size", &[Path::new(&size.to_string())]);
            }
            args.mount(mount, overlays)?;
        }
    }
    Ok(args.0)
}

fn masks(mount: &Mount, private: &[PathBuf]) -> Vec<Mount> {
    let Mount::ReadOnly { from, to } = mount else { return Vec::new() };
    let from = from.canonicalize().unwrap_or_else(|_| from.clone());
    let inside = private.iter().filter_map(|dir| dir.strip_prefix(&from).ok());
    inside.map(|below| Mount::Empty { to: to.join(below) }).collect()
}

/// Prepares a mount point that lies in another mount, and returns false if there can be none. What an
/// earlier sandbox wrote may be hostile, and bubblewrap must never follow a link there.
fn make_way(to: &Path, all: &[Mount]) -> io::Result<bool> {
    let parent = all.iter().rev().find(|other| other.to() != to && to.starts_with(other.to()));
    let (mut place, root) = match parent {
        Some(Mount::Writable { from, to: root }) => (from.clone(), root),
        Some(Mount::Overlay { scratch, to: root, .. }) => (scratch.join("upper"), root),
        Some(Mount::ReadOnly { from, to: root }) => {
            return Ok(from.join(to.strip_prefix(root).unwrap_or(to)).exists());
        }
        Some(Mount::Empty { .. }) | None => return Ok(true),
    };
    let mut parts = to.strip_prefix(root).unwrap_or(to).components().peekable();
    while let Some(part) = parts.next() {
        place.push(part);
        match fs::symlink_metadata(&place) {
            Ok(found) if found.is_dir() => {}
            Ok(found) if found.is_symlink() && parts.peek().is_none() => fs::remove_file(&place)?,
            Ok(_) => return Ok(false),
            Err(_) => break,
        }
    }
    Ok(true)
}

struct Arguments(Vec<OsString>);

impl Arguments {
    fn add(&mut self, flag: &str, paths: &[&Path]) {
        self.0.push(flag.into());
        self.0.extend(paths.iter().map(OsString::from));
    }

    fn mount(&mut self, mount: &Mount, overlays: bool) -> io::Result<()> {
        match mount {
            Mount::ReadOnly { from, to } => self.add("--ro-bind", &[from, to]),
            Mount::Writable { from, to } => self.add("--bind", &[from, to]),
            Mount::Empty { to } => self.add("--tmpfs", &[to]),
            Mount::Overlay { layers, scratch, to, must_be_writable } => {
                let (upper, work) = (scratch.join("upper"), scratch.join("work"));
                fs::create_dir_all(&upper)?;
                match layers.last() {
                    Some(_) if overlays => {
                        fs::create_dir_all(&work)?;
                        layers.iter().for_each(|layer| self.add("--overlay-src", &[layer]));
                        self.add("--overlay", &[&upper, &work, to]);
                    }
                    Some(top) if !must_be_writable => self.add("--ro-bind", &[top, to]),
                    Some(_) | None => self.add("--bind", &[&upper, to]),
                }
            }
        }
        Ok(())
    }
}

/// The files that name the user and the loopback host, without which some runtimes fail.
pub(crate) fn identity_files() -> Vec<(String, String)> {
    let (uid, gid) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
    let user = user_name();
    vec![
        (
            "/etc/passwd".into(),
            format!("{user}:x:{uid}:{gid}::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n"),
        ),
        ("/etc/group".into(), format!("{user}:x:{gid}:\nnogroup:x:65534:\n")),
        ("/etc/hosts".into(), "127.0.0.1 localhost sandbox\n::1 localhost\n".into()),
        ("/etc/nsswitch.conf".into(), "passwd: files\ngroup: files\nhosts: files\n".into()),
    ]
}

pub(crate) fn user_name() -> &'static str {
    if rustix::process::getuid().is_root() { "root" } else { "provost" }
}
