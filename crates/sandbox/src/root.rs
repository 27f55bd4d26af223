//! The root file system from which a sandbox gets its programs and libraries.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

/// The system's programs and libraries.
const SYSTEM_DIRS: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/// What programs need from `/etc`. None of it holds credentials. A name ending in `*` is a prefix.
const SYSTEM_SETTINGS: [&str; 17] = [
    "alternatives",
    "crypto-policies",
    "fonts",
    "java*",
    "ld.so.*",
    "localtime",
    "magic",
    "mime.types",
    "os-release",
    "perl",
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

/// A root file system, of which a sandbox sees the system's folders and a few harmless settings, read-only.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RootFs(PathBuf);

/// One part of a root file system, with `to` as its place in the sandbox.
pub(crate) enum Part {
    Link { target: PathBuf, to: PathBuf },
    Content { from: PathBuf, to: PathBuf },
}

impl Default for RootFs {
    /// The root of this machine.
    fn default() -> Self {
        Self::at("/")
    }
}

impl RootFs {
    /// The root file system that is unpacked in `dir`.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into())
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = Part> {
        let dirs = SYSTEM_DIRS.into_iter().filter_map(|dir| {
            let (from, to) = (self.0.join(dir.trim_start_matches('/')), PathBuf::from(dir));
            match fs::read_link(&from) {
                Ok(target) => Some(Part::Link { target, to }),
                Err(_) => from.is_dir().then_some(Part::Content { from, to }),
            }
        });
        let etc = self.0.join("etc");
        let by_prefix =
            fs::read_dir(&etc).into_iter().flatten().flatten().map(|entry| entry.file_name()).filter(
                |name| {
                    let mut prefixes = SYSTEM_SETTINGS.iter().filter_map(|name| name.strip_suffix('*'));
                    prefixes.any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
                },
            );
        let settings =
            SYSTEM_SETTINGS.into_iter().map(OsString::from).chain(by_prefix).filter_map(move |name| {
                let from = etc.join(&name);
                from.exists().then(|| Part::Content { from, to: Path::new("/etc").join(name) })
            });
        dirs.chain(settings)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_unpacked_root_gives_its_system_folders_and_only_harmless_settings() {
        let dir = tempfile::tempdir().unwrap();
        for folder in ["usr/bin", "etc/python3", "home/user"] {
            fs::create_dir_all(dir.path().join(folder)).unwrap();
        }
        fs::write(dir.path().join("etc/shadow"), "").unwrap();
        std::os::unix::fs::symlink("usr/bin", dir.path().join("bin")).unwrap();
        let shown = |part| match part {
            Part::Link { target, to } => format!("{} -> {}", to.display(), target.display()),
            Part::Content { from, to } => {
                format!("{} = {}", to.display(), from.strip_prefix(dir.path()).unwrap().display())
            }
        };
        let parts: Vec<_> = RootFs::at(dir.path()).parts().map(shown).collect();
        assert_eq!(parts, ["/usr = usr", "/bin -> usr/bin", "/etc/python3 = etc/python3"]);
    }
}
