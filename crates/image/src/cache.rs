//! Keeps unpacked images by digest, and the digest that each tag last stood for.
//!
//! An image's folder holds `root` and `env.json`. It gets its name by a rename, so it is whole if it is there.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
    thread,
    time::Duration,
};

use provost_core::{Digest, ErrorCode, Problem};
use tempfile::NamedTempFile;

use crate::{
    digest::OciDigest,
    error::{self, from_io},
    manifest::architecture,
    name::Reference,
    network::Network,
    paths,
};

const LOCK_POLL: Duration = Duration::from_millis(50);

/// An unpacked image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The root file system, which others share and nobody may change. Its links may point anywhere, so reach a path
    /// in it through [`Image::locate`].
    pub root: PathBuf,
    /// `sha256:…` of the manifest or the index that the name stood for.
    pub digest: String,
    /// The variables that the image sets, in its order.
    pub env: Vec<(String, String)>,
}

impl Image {
    /// The file or folder on this machine that a process in the image would find at `path`, if there is one. It is
    /// never a link, and never outside the root.
    pub fn locate(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        paths::resolve(&self.root, path.as_ref()).ok().filter(|place| place.exists())
    }
}

pub(crate) struct Cache(PathBuf);

impl Cache {
    pub(crate) fn open(dir: &Path) -> Result<Self, Problem> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(dir.join("tags"));
        made.and_then(|()| path::absolute(dir)).map(Self).map_err(|error| {
            let message = format!("cannot make {}: {error}", dir.display());
            Problem::new(ErrorCode::FileError, message, "check the folder's permissions")
        })
    }

    pub(crate) fn get(&self, digest: OciDigest) -> Option<Image> {
        let folder = self.folder(digest);
        let env = serde_json::from_slice(&fs::read(folder.join("env.json")).ok()?).ok()?;
        let root = folder.join("root");
        root.is_dir().then(|| Image { root, digest: digest.to_string(), env })
    }

    /// The cached image. If there is none, `unpack` fills an empty root and gives the image's variables.
    pub(crate) fn get_or_add(
        &self,
        digest: OciDigest,
        network: Network,
        unpack: impl FnOnce(&Path) -> Result<Vec<(String, String)>, Problem>,
    ) -> Result<Image, Problem> {
        if let Some(image) = self.get(digest) {
            return Ok(image);
        }
        let folder = self.folder(digest);
        let _lock = lock(&folder.with_extension("lock"), network)?;
        if let Some(image) = self.get(digest) {
            return Ok(image);
        }
        // A killed process may have left the first, and a person may have deleted part of the second.
        let partial = folder.with_extension("partial");
        for leftover in [&partial, &folder].into_iter().filter(|leftover| leftover.exists()) {
            fs::remove_dir_all(leftover).map_err(from_io)?;
        }
        DirBuilder::new().mode(0o700).create(&partial).map_err(from_io)?;
        fs::create_dir(partial.join("root")).map_err(from_io)?;
        let env = unpack(&partial.join("root"))
            .and_then(|env| publish(&partial, &folder, &env).map(|()| env).map_err(from_io))
            .inspect_err(|_| drop(fs::remove_dir_all(&partial)))?;
        Ok(Image { root: folder.join("root"), digest: digest.to_string(), env })
    }

    /// The image that this tag last stood for, if it is still cached.
    pub(crate) fn last_tagged(&self, reference: &Reference) -> Option<Image> {
        self.get(fs::read_to_string(self.tag_file(reference)).ok()?.parse().ok()?)
    }

    pub(crate) fn set_tag(&self, reference: &Reference, image: &Image) -> Result<(), Problem> {
        let mut file = NamedTempFile::new_in(self.0.join("tags")).map_err(from_io)?;
        file.write_all(image.digest.as_bytes()).map_err(from_io)?;
        file.persist(self.tag_file(reference)).map(drop).map_err(|failure| from_io(failure.error))
    }

    /// An index has one digest for all platforms, and machines may share a home folder.
    fn folder(&self, digest: OciDigest) -> PathBuf {
        self.0.join(format!("{}-{}", digest.0, architecture()))
    }

    fn tag_file(&self, Reference { registry, repository, tag, .. }: &Reference) -> PathBuf {
        self.0.join("tags").join(Digest::of(format!("{registry}{repository}:{tag}")).to_string())
    }
}

fn publish(partial: &Path, folder: &Path, env: &[(String, String)]) -> io::Result<()> {
    fs::write(partial.join("env.json"), serde_json::to_vec(env)?)?;
    // Otherwise a power cut could leave empty files under a digest that vouches for them.
    rustix::fs::syncfs(File::open(partial)?)?;
    fs::rename(partial, folder)
}

/// Waits for the lock, which the kernel releases when its holder ends.
fn lock(path: &Path, network: Network) -> Result<File, Problem> {
    let (file, mut has_waited) = (File::create(path).map_err(from_io)?, false);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(from_io(error)),
            Err(TryLockError::WouldBlock) if (network.halted)() => return Err(error::halted()),
            Err(TryLockError::WouldBlock) => {
                if !std::mem::replace(&mut has_waited, true) {
                    (network.progress)("Waiting for another process to unpack the image");
                }
                thread::sleep(LOCK_POLL);
            }
        }
    }
}
