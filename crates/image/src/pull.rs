//! Follows a manifest to its layers, verifies each part, and unpacks the layers in order.

use std::{
    io::{self, BufReader, Read, Seek, Write},
    path::Path,
};

use provost_core::Problem;

use crate::{
    compression::decompressed,
    digest::OciDigest,
    error::{corrupt, from_io, too_large, within},
    layer::Unpacker,
    manifest::{Config, Descriptor, MAX_DOCUMENT_BYTES, Manifest, for_this_machine},
    network::Network,
    readers::{Haltable, Hashing},
};

/// The most bytes of all an image's layers, as they are stored.
const MAX_PACKED_BYTES: u64 = 16 << 30;
const MAX_LAYERS: usize = 256;
/// The most indexes that may lead to one image.
const MAX_INDEXES: usize = 4;
const BUFFER_BYTES: usize = 128 << 10;

/// A registry keeps manifests apart from other content.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Manifest,
    Blob,
}

/// A place that holds an image's parts. Nothing that it gives is trusted.
pub(crate) trait Source {
    fn read(&self, part: Part, digest: OciDigest) -> Result<Box<dyn Read + '_>, Problem>;
}

/// Unpacks the image that the verified `manifest` describes into the empty folder `root`, and gives its variables.
pub(crate) fn pull(
    source: &dyn Source,
    manifest: &[u8],
    root: &Path,
    network: Network,
) -> Result<Vec<(String, String)>, Problem> {
    let (config, layers) = find_image(source, manifest, network)?;
    if layers.len() > MAX_LAYERS {
        return Err(too_large(format!("it has more than {MAX_LAYERS} layers")));
    }
    if layers.iter().map(|layer| layer.size).fold(0, u64::saturating_add) > MAX_PACKED_BYTES {
        return Err(too_large(format!("its layers are larger than {} GiB", MAX_PACKED_BYTES >> 30)));
    }
    let config = Config::parse(&document(source, Part::Blob, &config, network)?)?;
    if config.rootfs.diff_ids.len() != layers.len() {
        return Err(corrupt("its manifest and its configuration list different numbers of layers"));
    }
    let mut unpacker = Unpacker::new(root);
    for (index, (layer, diff_id)) in layers.iter().zip(&config.rootfs.diff_ids).enumerate() {
        let which = format!("layer {} of {}", index + 1, layers.len());
        (network.progress)(&format!("Unpacking {which} ({} MiB)", layer.size.div_ceil(1 << 20)));
        let mut unpack = || {
            // The whole layer is verified before any of it is parsed. The copy has no name, so a kill leaves nothing.
            let mut file = tempfile::tempfile_in(root).map_err(from_io)?;
            copy_verified(source, Part::Blob, layer, &mut file, network)?;
            file.rewind().map_err(from_io)?;
            let plain = decompressed(BufReader::with_capacity(BUFFER_BYTES, file)).map_err(from_io)?;
            let mut plain = Hashing::new(Haltable::new(plain, network.halted));
            unpacker.apply(BufReader::with_capacity(BUFFER_BYTES, &mut plain))?;
            expect_digest(*diff_id, plain.digest())
        };
        unpack().map_err(|problem| within(which, problem))?;
    }
    Ok(config.env())
}

/// The configuration and the layers of the image for this machine.
fn find_image(
    source: &dyn Source,
    top: &[u8],
    network: Network,
) -> Result<(Descriptor, Vec<Descriptor>), Problem> {
    let mut bytes = top.to_owned();
    for _ in 0..=MAX_INDEXES {
        match Manifest::parse(&bytes)? {
            Manifest::Image { config, layers } => return Ok((config, layers)),
            Manifest::Index(entries) => {
                bytes = document(source, Part::Manifest, for_this_machine(&entries)?, network)?;
            }
        }
    }
    Err(corrupt(format!("its indexes are nested more than {MAX_INDEXES} deep")))
}

/// A verified manifest or configuration.
pub(crate) fn document(
    source: &dyn Source,
    part: Part,
    descriptor: &Descriptor,
    network: Network,
) -> Result<Vec<u8>, Problem> {
    check_document_size(descriptor.size)?;
    let mut bytes = Vec::new();
    copy_verified(source, part, descriptor, &mut bytes, network)?;
    Ok(bytes)
}

/// A document whose size no descriptor gives.
pub(crate) fn read_document(reader: impl Read) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    reader.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes).map_err(from_io)?;
    check_document_size(bytes.len() as u64)?;
    Ok(bytes)
}

fn check_document_size(bytes: u64) -> Result<(), Problem> {
    if bytes > MAX_DOCUMENT_BYTES {
        return Err(too_large(format!(
            "a document that describes it is larger than {} MiB",
            MAX_DOCUMENT_BYTES >> 20
        )));
    }
    Ok(())
}

fn copy_verified(
    source: &dyn Source,
    part: Part,
    &Descriptor { digest, size, .. }: &Descriptor,
    to: &mut impl Write,
    network: Network,
) -> Result<(), Problem> {
    let mut content = Hashing::new(Haltable::new(source.read(part, digest)?, network.halted).take(size + 1));
    if io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, &mut content), to).map_err(from_io)? != size {
        return Err(corrupt(format!("{digest} does not have its stated size of {size} bytes")));
    }
    expect_digest(digest, content.digest())
}

pub(crate) fn expect_digest(expected: OciDigest, found: OciDigest) -> Result<(), Problem> {
    if found == expected {
        Ok(())
    } else {
        Err(corrupt(format!("its digest should be {expected}, but is {found}")))
    }
}
