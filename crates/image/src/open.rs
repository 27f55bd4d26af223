//! Decides what a name stands for now, and pulls it unless it is cached.

use std::path::Path;

use provost_core::{ErrorCode, Problem};

use crate::{
    archive::Archive,
    cache::{Cache, Image},
    digest::OciDigest,
    error::within,
    name::{ImageName, Location, Reference},
    network::Network,
    pull::{Part, document, pull},
    registry::Registry,
};

/// The image that `name` stands for, unpacked in `cache_dir`. This blocks, so an asynchronous task must not call it.
pub fn open(name: &ImageName, cache_dir: &Path, network: Network) -> Result<Image, Problem> {
    let image = Cache::open(cache_dir).and_then(|cache| match &name.0 {
        Location::Archive(path) => from_archive(path, &cache, network),
        Location::Registry(reference) => match reference.digest {
            Some(digest) => by_digest(reference, digest, &cache, network),
            None => by_tag(reference, &cache, network),
        },
    });
    image.map_err(|problem| within(format!("image `{name}`"), problem))
}

/// The index is read each time. That takes a few small reads, and notices a change that keeps the file's size and time.
fn from_archive(path: &Path, cache: &Cache, network: Network) -> Result<Image, Problem> {
    let archive = Archive::open(path)?;
    let image = archive.image()?;
    cache.get_or_add(image.digest, network, |root| {
        pull(&archive, &document(&archive, Part::Manifest, &image, network)?, root, network)
    })
}

fn by_digest(
    reference: &Reference,
    digest: OciDigest,
    cache: &Cache,
    network: Network,
) -> Result<Image, Problem> {
    cache.get_or_add(digest, network, |root| {
        let registry = Registry::new(reference, network)?;
        pull(&registry, &registry.manifest()?, root, network)
    })
}

fn by_tag(reference: &Reference, cache: &Cache, network: Network) -> Result<Image, Problem> {
    let registry = Registry::new(reference, network)?;
    if let Some(last) = cache.last_tagged(reference) {
        match registry.tagged_digest() {
            Ok(Some(digest)) if digest.to_string() == last.digest => return Ok(last),
            Ok(_) => {}
            Err(problem) if problem.code == ErrorCode::HostUnreachable => {
                let Reference { text, .. } = reference;
                (network.progress)(&format!(
                    "Using {}, which `{text}` last stood for: {problem}",
                    last.digest
                ));
                return Ok(last);
            }
            Err(problem) => return Err(problem),
        }
    }
    let manifest = registry.manifest()?;
    let image = cache
        .get_or_add(OciDigest::of(&manifest), network, |root| pull(&registry, &manifest, root, network))?;
    cache.set_tag(reference, &image)?;
    Ok(image)
}
