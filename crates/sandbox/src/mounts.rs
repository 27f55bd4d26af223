//! What a sandbox can see: an empty root with an allowlist of mounts.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process,
    sync::Arc,
};

use crate::{
    Caps, Network,
    root::{Part, RootFs},
};

/// The home folder in every sandbox. It starts empty and lives in memory.
pub const HOME: &str = "/home/provost";
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub(crate) const USER: &str = "provost";
const ORDINARY_ID: u32 = 1000;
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
    /// The layers, lowest first, with writes kept in `scratch/upper`.
    Overlay {
        layers: Vec<PathBuf>,
        scratch: PathBuf,
        to: PathBuf,
        fallback: Fallback,
    },
    /// An empty folder in memory.
    Empty {
        to: PathBuf,
    },
}

/// What stands in for an overlay on a system that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// The top layer, read-only.
    ReadOnly,
    /// A writable folder without the layers.
    Empty,
    /// A writable copy of the top layer.
    Copy,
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
    let (uid, gid) = user_ids();
    args.0.extend(["--uid".into(), uid.to_string().into(), "--gid".into(), gid.to_string().into()]);
    args.add("--proc", &[Path::new("/proc")]);
    args.add("--dev", &[Path::new("/dev")]);
    let mut all: Vec<Mount> = TEMPORARY_DIRS.map(|to| Mount::Empty { to: to.into() }).into();
    let files =
        [identity_files(), spec.network.iter().flat_map(|network| network.files()).collect()].concat();
    let files = files.iter().chain(&spec.files).map(|(path, _)| Path::new(path));
    let own = ["/proc", "/dev", "/sys", "/provost"].into_iter().chain(TEMPORARY_DIRS).map(Path::new);
    for part in spec.root.parts(&Vec::from_iter(own.chain(files).chain(spec.mounts.iter().map(Mount::to)))) {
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
        if let (Mount::Overlay { layers, scratch, fallback: Fallback::Copy, .. }, false) = (mount, overlays) {
            layers.last().map(|top| copy_once(top, scratch)).transpose()?;
        }
        if make_way(mount.to(), &all)? {
            if let (Mount::Empty { .. }, Some(size)) = (mount, size) {
                args.add("--size", &[Path::new(&size.to_string())]);
            }
            args.mount(mount, overlays)?;
        }
    }
    Ok(args.0)
}

/// Makes `scratch/upper` a copy of `layer`, unless an earlier sandbox has. A copy that was cut off is made again.
fn copy_once(layer: &Path, scratch: &Path) -> io::Result<()> {
    let (upper, mark) = (scratch.join("upper"), scratch.join("copied"));
    if mark.exists() {
        return Ok(());
    }
    let _ = fs::remove_dir_all(&upper);
    fs::create_dir_all(scratch)?;
    let mut copy = process::Command::new("cp");
    copy.env_clear().env("PATH", SYSTEM_PATH).args(["-RPT", "--preserve=mode,timestamps", "--reflink=auto"]);
    let copied = copy.arg(layer).arg(upper).output()?;
    if !copied.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&copied.stderr).trim()));
    }
    fs::write(mark, "")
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
            Mount::Overlay { layers, scratch, to, fallback } => {
                let (upper, work) = (scratch.join("upper"), scratch.join("work"));
                fs::create_dir_all(&upper)?;
                match layers.last() {
                    Some(_) if overlays => {
                        fs::create_dir_all(&work)?;
                        layers.iter().for_each(|layer| self.add("--overlay-src", &[layer]));
                        self.add("--overlay", &[&upper, &work, to]);
                    }
                    Some(top) if *fallback == Fallback::ReadOnly => self.add("--ro-bind", &[top, to]),
                    Some(_) | None => self.add("--bind", &[&upper, to]),
                }
            }
        }
        Ok(())
    }
}

/// The files that name the user and the loopback host, without which some runtimes fail.
pub(crate) fn identity_files() -> Vec<(String, String)> {
    let (uid, gid) = user_ids();
    vec![
        (
            "/etc/passwd".into(),
            format!(
                "{USER}:x:{uid}:{gid}::{HOME}:/bin/bash\nroot:x:0:0::/root:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"
            ),
        ),
        ("/etc/group".into(), format!("{USER}:x:{gid}:\nroot:x:0:\nnogroup:x:65534:\n")),
        ("/etc/hosts".into(), "127.0.0.1 localhost sandbox\n::1 localhost\n".into()),
        ("/etc/nsswitch.conf".into(), "passwd: files\ngroup: files\nhosts: files\n".into()),
    ]
}

/// The user and group inside. They are the operator's own, except that root becomes an ordinary user, since servers such
/// as PostgreSQL refuse to run as root.
pub(crate) fn user_ids() -> (u32, u32) {
    match rustix::process::getuid().as_raw() {
        0 => (ORDINARY_ID, ORDINARY_ID),
        uid => (uid, rustix::process::getgid().as_raw()),
    }
}
