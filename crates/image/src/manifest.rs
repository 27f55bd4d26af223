//! The JSON documents that describe an image, in OCI's form and Docker's, and the choice of a platform.

use provost_core::{ErrorCode, Problem, name_some};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    digest::OciDigest,
    error::{corrupt, quoted},
};

/// The most bytes of an index, a manifest or a configuration.
pub(crate) const MAX_DOCUMENT_BYTES: u64 = 4 << 20;

pub(crate) const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
const LAYER_TYPE_PREFIXES: [&str; 2] =
    ["application/vnd.oci.image.layer.", "application/vnd.docker.image.rootfs."];

/// A pointer to a manifest, a configuration or a layer.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    #[serde(default)]
    media_type: String,
    pub digest: OciDigest,
    pub size: u64,
    platform: Option<Platform>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

pub(crate) enum Manifest {
    Index(Vec<Descriptor>),
    Image { config: Descriptor, layers: Vec<Descriptor> },
}

#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Process>,
    pub rootfs: RootFs,
}

#[derive(Deserialize)]
struct Process {
    #[serde(rename = "Env")]
    env: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct RootFs {
    /// The digest of each layer once it is decompressed.
    pub diff_ids: Vec<OciDigest>,
}

impl Manifest {
    /// Goes by the members that are present, since a document need not state its media type.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Members {
            manifests: Option<Vec<Descriptor>>,
            config: Option<Descriptor>,
            layers: Option<Vec<Descriptor>>,
        }
        match parse("manifest", bytes)? {
            Members { manifests: Some(manifests), config: None, layers: None } => Ok(Self::Index(manifests)),
            Members { manifests: None, config: Some(config), layers: Some(layers) } => {
                let is_config = CONFIG_TYPES.contains(&config.media_type.as_str());
                match (!is_config).then_some(&config).or(layers.iter().find(|layer| !layer.is_layer())) {
                    None => Ok(Self::Image { config, layers }),
                    Some(part) => Err(Problem::new(
                        ErrorCode::BadImage,
                        format!("it has a part of type `{}`, which cannot be run", quoted(&part.media_type)),
                        "name a container image that is not encrypted",
                    )),
                }
            }
            _ => Err(corrupt("its manifest is neither OCI's nor version 2 of Docker's")),
        }
    }
}

impl Descriptor {
    fn is_layer(&self) -> bool {
        LAYER_TYPE_PREFIXES.iter().any(|prefix| self.media_type.starts_with(prefix))
            && !self.media_type.ends_with("+encrypted")
    }
}

impl Config {
    /// Refuses an image for another platform, whose programs would only fail later and less clearly.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let config: Self = parse("configuration", bytes)?;
        if config.platform.is_native() { Ok(config) } else { Err(wrong_platform([&config.platform])) }
    }

    /// Leaves out what no process could be given.
    pub(crate) fn env(&self) -> Vec<(String, String)> {
        let lines = self.config.iter().flat_map(|process| process.env.iter().flatten());
        let pairs = lines.filter(|line| !line.contains('\0')).filter_map(|line| line.split_once('='));
        pairs.filter(|(name, _)| !name.is_empty()).map(|(name, value)| (name.into(), value.into())).collect()
    }
}

impl Platform {
    fn is_native(&self) -> bool {
        self.os == "linux" && self.architecture == architecture()
    }
}

/// This machine's architecture by OCI's name for it, which is Go's.
pub(crate) fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        "powerpc64" => "ppc64le",
        "loongarch64" => "loong64",
        same => same,
    }
}

/// The entry of an index that suits this machine. The lowest variant wins, since every processor runs it.
pub(crate) fn for_this_machine(entries: &[Descriptor]) -> Result<&Descriptor, Problem> {
    let labelled = || entries.iter().filter_map(|entry| Some((entry, entry.platform.as_ref()?)));
    let native = labelled().filter(|(_, platform)| platform.is_native());
    if let Some((entry, _)) = native.min_by_key(|(_, platform)| &platform.variant) {
        return Ok(entry);
    }
    let mut unlabelled = entries.iter().filter(|entry| entry.platform.is_none());
    match unlabelled.next() {
        // An image is listed once for each of its tags.
        Some(first) if unlabelled.all(|other| other.digest == first.digest) => Ok(first),
        Some(_) => Err(Problem::new(ErrorCode::BadImage, "it holds several images", "save just one")),
        None if entries.is_empty() => Err(corrupt("its index is empty")),
        None => Err(wrong_platform(labelled().map(|(_, platform)| platform))),
    }
}

fn wrong_platform<'a>(found: impl IntoIterator<Item = &'a Platform>) -> Problem {
    let name = |platform: &Platform| quoted(format!("{}/{}", platform.os, platform.architecture));
    let (found, native) = (found.into_iter().map(name).collect::<Vec<_>>(), architecture());
    Problem::new(
        ErrorCode::ImageUnavailable,
        format!("it is for {}, and this machine is linux/{native}", name_some(&found)),
        format!("use an image that is built for linux/{native}"),
    )
}

fn parse<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(bytes)
        .map_err(|error| corrupt(format!("its {what} is malformed: {}", quoted(error))))
}
