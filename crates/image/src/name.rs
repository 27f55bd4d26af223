//! The name of an image, as a setting gives it.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use provost_core::{ErrorCode, Problem};
use reqwest::Url;

use crate::{digest::OciDigest, error::quoted};

const ARCHIVE_PREFIX: &str = "oci-archive:";
const MAX_TAG_BYTES: usize = 128;
const SHAPE: &str = "write it like `registry.example/team/ci:1.2`, `registry.example/team/ci@sha256:…` or \
                     `oci-archive:PATH`";

/// `HOST/REPOSITORY[:TAG][@DIGEST]` or `oci-archive:PATH`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageName(pub(crate) Location);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Archive(PathBuf),
    Registry(Box<Reference>),
}

/// An image in a registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    /// The name as it was written.
    pub text: String,
    pub registry: Url,
    pub repository: String,
    /// Counts only if there is no digest.
    pub tag: String,
    pub digest: Option<OciDigest>,
}

impl ImageName {
    /// The archive's path, if the image is in one.
    pub fn archive(&self) -> Option<&Path> {
        match &self.0 {
            Location::Archive(path) => Some(path),
            Location::Registry(_) => None,
        }
    }

    /// The registry's URL without a path, such as `https://registry.example`, if the image is in one.
    pub fn registry_url(&self) -> Option<String> {
        match &self.0 {
            Location::Archive(_) => None,
            Location::Registry(reference) => Some(reference.registry.origin().ascii_serialization()),
        }
    }

    /// The same name, with an archive's relative path taken from `dir`.
    pub fn relative_to(self, dir: &Path) -> Self {
        self.archive().map(|path| Self(Location::Archive(dir.join(path)))).unwrap_or(self)
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Location::Archive(path) => write!(f, "{ARCHIVE_PREFIX}{}", path.display()),
            Location::Registry(reference) => f.write_str(&reference.text),
        }
    }
}

impl FromStr for ImageName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let location = match text.strip_prefix(ARCHIVE_PREFIX) {
            Some("") => Err("it has no path".into()),
            Some(path) => Ok(Location::Archive(path.into())),
            None => parse_reference(text).map(|reference| Location::Registry(reference.into())),
        };
        location.map(Self).map_err(|why| {
            let message = format!("`{}` is not the name of an image: {why}", quoted(text));
            Problem::new(ErrorCode::BadSettings, message, SHAPE)
        })
    }
}

fn parse_reference(text: &str) -> Result<Reference, String> {
    if text.contains("://") {
        return Err("a name has no scheme".into());
    }
    let (rest, digest) = match text.split_once('@') {
        Some((rest, digest)) => (rest, Some(digest.parse()?)),
        None => (text, None),
    };
    // Container tools tell a host from the first part of a repository in the same way.
    let is_host = |part: &str| part.contains(['.', ':']) || part == "localhost";
    let (host, rest) = (rest.split_once('/').filter(|(host, _)| is_host(host)))
        .ok_or("it must start with its registry's host, since there is no default registry")?;
    let (repository, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
    if !repository.split('/').all(is_repository_part) {
        return Err(
            "a repository has lower-case letters and digits, with `.`, `_`, `-` or `/` between".into()
        );
    }
    if !is_tag(tag) {
        return Err(format!("a tag has up to {MAX_TAG_BYTES} letters, digits, `_`, `.` and `-`"));
    }
    let registry = registry_url(host).ok_or("its host is malformed")?;
    Ok(Reference { text: text.into(), registry, repository: repository.into(), tag: tag.into(), digest })
}

fn registry_url(host: &str) -> Option<Url> {
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c));
    let url = |scheme| Url::parse(&format!("{scheme}://{host}")).ok();
    if !is_plain || host.starts_with('.') {
        return None;
    }
    url("http").filter(provost_http::is_local).or_else(|| url("https"))
}

fn is_repository_part(part: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    part.starts_with(is_letter)
        && part.ends_with(is_letter)
        && part.chars().all(|c| is_letter(c) || "._-".contains(c))
}

fn is_tag(tag: &str) -> bool {
    (1..=MAX_TAG_BYTES).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
