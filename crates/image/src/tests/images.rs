//! Makes the parts of images, and archives of them.

use std::{collections::BTreeMap, io::Write};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tar::{Builder, EntryType};

use super::layers::{Item, header, tar};
use crate::{digest::OciDigest, manifest::architecture};

/// Content by its digest.
#[derive(Clone, Default)]
pub(super) struct Blobs(pub BTreeMap<String, Vec<u8>>);

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(super) fn digest(bytes: &[u8]) -> String {
    OciDigest::of(bytes).to_string()
}

pub(super) fn on(platform: &str, descriptor: &Value) -> Value {
    let ((os, architecture), mut descriptor) = (platform.split_once('/').unwrap(), descriptor.clone());
    descriptor["platform"] = json!({"os": os, "architecture": architecture});
    descriptor
}

impl Blobs {
    /// Gives the descriptor.
    pub(super) fn add(&mut self, kind: &str, bytes: impl Into<Vec<u8>>) -> Value {
        let bytes = bytes.into();
        let descriptor = json!({"mediaType": format!("application/vnd.{kind}"), "digest": digest(&bytes), "size": bytes.len()});
        self.0.insert(digest(&bytes), bytes);
        descriptor
    }

    /// Adds an image of these tar files, each stored as `pack` makes it. `edit` may change the configuration.
    pub(super) fn manifest(
        &mut self,
        layers: &[Vec<u8>],
        pack: fn(&[u8]) -> Vec<u8>,
        edit: fn(&mut Value),
    ) -> Value {
        let diff_ids: Vec<_> = layers.iter().map(|layer| digest(layer)).collect();
        let mut config = json!({"os": "linux", "architecture": architecture(), "rootfs": {"diff_ids": diff_ids},
            "config": {"Env": ["PATH=/opt/bin:/bin", "FLAGS=a=b", "BARE"]}});
        edit(&mut config);
        let layers: Vec<_> =
            layers.iter().map(|layer| self.add("oci.image.layer.v1.tar+gzip", pack(layer))).collect();
        json!({"schemaVersion": 2, "config": self.add("oci.image.config.v1+json", config.to_string()), "layers": layers})
    }

    pub(super) fn add_manifest(&mut self, manifest: &Value) -> Value {
        self.add("oci.image.manifest.v1+json", manifest.to_string())
    }

    /// Adds an image with one file, `a`.
    pub(super) fn add_image(&mut self, content: &str) -> Value {
        let manifest = self.manifest(&[tar(&[Item::File("a", content)])], gzip, |_| {});
        self.add_manifest(&manifest)
    }

    pub(super) fn archive(&self, manifests: &[Value]) -> Vec<u8> {
        let index = json!({"schemaVersion": 2, "manifests": manifests}).to_string().into_bytes();
        let blobs =
            self.0.iter().map(|(digest, bytes)| (format!("blobs/{}", digest.replace(':', "/")), bytes));
        let mut builder = Builder::new(Vec::new());
        for (path, bytes) in blobs.chain([("./index.json".into(), &index)]) {
            builder
                .append(&header(&path, EntryType::Regular, 0o644, bytes.len() as u64), &bytes[..])
                .unwrap();
        }
        builder.into_inner().unwrap()
    }
}

/// An archive of one image with these layers.
pub(super) fn archive(layers: &[Vec<u8>], pack: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut blobs = Blobs::default();
    let manifest = blobs.manifest(layers, pack, |_| {});
    let image = blobs.add_manifest(&manifest);
    blobs.archive(&[image])
}
