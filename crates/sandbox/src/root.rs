//! The root file system from which a sandbox gets its programs and libraries.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

/// The system's programs and libraries.
const SYSTEM_DIRS: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/// What programs need from `/etc`. None of it holds credentials. A name ending in `*` is a prefix.
const SYSTEM_SETTINGS: &[&str] = &[
    "alternatives",
    "crypto-policies",
    "fonts",
    "java*",
    "ld.so.*",
    "localtime",
    "magic",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "perl",
    "php",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "python*",
    "services",
    "ssl/certs",
    "terminfo",
];

/// Whether every sandbox has `path` already.
pub fn is_system_path(path: &Path) -> bool {
    SYSTEM_DIRS.iter().any(|dir| path.starts_with(dir))
}

/// Where a sandbox's programs and libraries come from. They are read-only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RootFs {
    /// The system's folders of this machine, and a few harmless settings.
    #[default]
    Machine,
    /// The whole of an image that is unpacked in this folder. Its links may point anywhere.
    Image(PathBuf),
}

/// One part of a root file system, with `to` as its place in the sandbox.
pub(crate) enum Part {
    Link { target: PathBuf, to: PathBuf },
    Content { from: PathBuf, to: PathBuf },
}

impl RootFs {
    /// The parts to mount, which leave room for what the sandbox has of its own at `taken`.
    pub(crate) fn parts(&self, taken: &[&Path]) -> Vec<Part> {
        match self {
            Self::Machine => machine_parts().collect(),
            Self::Image(root) => image_parts(root, Path::new("/"), taken),
        }
    }
}

fn machine_parts() -> impl Iterator<Item = Part> {
    let dirs = SYSTEM_DIRS.into_iter().map(PathBuf::from).filter_map(|to| match fs::read_link(&to) {
        Ok(target) => Some(Part::Link { target, to }),
        Err(_) => to.is_dir().then(|| Part::Content { from: to.clone(), to }),
    });
    let by_prefix =
        fs::read_dir("/etc").into_iter().flatten().flatten().map(|entry| entry.file_name()).filter(|name| {
            let mut prefixes = SYSTEM_SETTINGS.iter().filter_map(|name| name.strip_suffix('*'));
            prefixes.any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        });
    let settings =
        SYSTEM_SETTINGS.iter().map(OsString::from).chain(by_prefix).map(|name| Path::new("/etc").join(name));
    dirs.chain(settings.filter(|to| to.exists()).map(|to| Part::Content { from: to.clone(), to }))
}

/// Nothing can be mounted in a folder that is read-only, so one on the way to a taken place is given piece by piece.
/// A link is made again and never followed, since on the host it would lead out of the image.
fn image_parts(dir: &Path, inside: &Path, taken: &[&Path]) -> Vec<Part> {
    let part = |entry: fs::DirEntry| {
        let (from, to) = (entry.path(), inside.join(entry.file_name()));
        let is_on_the_way = taken.iter().any(|place| place.starts_with(&to));
        match fs::read_link(&from) {
            _ if taken.contains(&to.as_path()) => Vec::new(),
            Ok(_) if is_on_the_way => Vec::new(),
            Ok(target) => vec![Part::Link { target, to }],
            Err(_) if is_on_the_way => image_parts(&from, &to, taken),
            Err(_) => vec![Part::Content { from, to }],
        }
    };
    fs::read_dir(dir).into_iter().flatten().flatten().flat_map(part).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn an_image_is_mounted_around_the_sandboxs_own_places_and_its_links_are_never_followed() {
        let dir = tempfile::tempdir().unwrap();
        for folder in ["usr/bin", "etc/python3", "tmp/old"] {
            fs::create_dir_all(dir.path().join(folder)).unwrap();
        }
        fs::write(dir.path().join("etc/passwd"), "").unwrap();
        for (target, link) in [("usr/bin", "bin"), ("/etc/shadow", "etc/localtime"), ("/", "home")] {
            symlink(target, dir.path().join(link)).unwrap();
        }
        let shown = |part| match part {
            Part::Link { target, to } => format!("{} -> {}", to.display(), target.display()),
            Part::Content { from, to } => {
                format!("{} = {}", to.display(), from.strip_prefix(dir.path()).unwrap().display())
            }
        };
        let taken = ["/tmp", "/etc/passwd", "/home/provost"].map(Path::new);
        let mut parts: Vec<_> =
            RootFs::Image(dir.path().into()).parts(&taken).into_iter().map(shown).collect();
        parts.sort();
        assert_eq!(
            parts,
            ["/bin -> usr/bin", "/etc/localtime -> /etc/shadow", "/etc/python3 = etc/python3", "/usr = usr"]
        );
    }
}
