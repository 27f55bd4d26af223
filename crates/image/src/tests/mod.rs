//! Tests through the crate's API, with images that they make.

mod archives;
mod dev_containers;
mod images;
pub(crate) mod layers;
mod mock;
mod names;
mod real_registry;
mod registries;
mod unpacking;

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use provost_core::Problem;
use tempfile::TempDir;

use crate::{Image, Network, open};

/// Reaches nothing but the test's own servers.
const LOOPBACK: Network =
    Network { resolve: &loopback, env: &|_| None, halted: &|| false, progress: &|_| {} };

fn loopback(url: &str) -> Result<Vec<SocketAddr>, Problem> {
    let url: reqwest::Url = url.parse().unwrap();
    assert_eq!(url.host_str(), Some("127.0.0.1"));
    Ok(vec![([127, 0, 0, 1], url.port().unwrap()).into()])
}

/// A folder for one test's archive and cache.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn open(&self, name: &str, network: Network) -> Result<Image, Problem> {
        open(&name.parse().unwrap(), &self.path("cache"), network)
    }

    /// Writes an archive, and gives its name as an image.
    fn save(&self, archive: &[u8]) -> String {
        fs::write(self.path("image.tar"), archive).unwrap();
        format!("oci-archive:{}", self.path("image.tar").display())
    }

    fn open_archive(&self, archive: &[u8]) -> Result<Image, Problem> {
        self.open(&self.save(archive), LOOPBACK)
    }

    /// How many images the cache holds, whole or in part.
    fn cached(&self) -> usize {
        let paths = fs::read_dir(self.path("cache")).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.is_dir() && !path.ends_with("tags")).count()
    }
}

/// Everything below `dir`, as `folder/`, `file=content` or `link->target`.
fn listing(dir: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name().into_string().unwrap());
        if let Ok(target) = fs::read_link(&path) {
            lines.push(format!("{name}->{}", target.display()));
        } else if path.is_dir() {
            lines.push(format!("{name}/"));
            lines.extend(listing(&path).iter().map(|line| format!("{name}/{line}")));
        } else {
            lines.push(format!("{name}={}", fs::read_to_string(path).unwrap()));
        }
    }
    lines.sort();
    lines
}

#[track_caller]
fn assert_refused(outcome: Result<Image, Problem>, code: &str, words: &str) {
    let problem = outcome.unwrap_err();
    assert!(problem.code() == code && problem.message.contains(words), "{problem:?}");
}
