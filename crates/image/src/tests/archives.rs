//! Archives, the checks on an image's parts, and the cache.

use std::{
    fs,
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use super::{
    LOOPBACK, Scratch, assert_refused,
    images::{Blobs, archive, digest, gzip, on},
    layers::{Item::File, tar},
    listing,
};
use crate::{Network, manifest::architecture};

fn one_file(content: &str) -> Vec<u8> {
    archive(&[tar(&[File("a", content)])], gzip)
}

#[test]
fn an_archive_like_dockers_gives_this_machines_image_with_its_variables() {
    let (scratch, mut blobs) = (Scratch::new(), Blobs::default());
    // Docker lists every platform and an attestation, saves only some of them, and lists the index once for each tag.
    let absent = Blobs::default().add_image("other");
    let native = on(&format!("linux/{}", architecture()), &blobs.add_image("mine"));
    let entries = [on("linux/mips", &absent), on("unknown/unknown", &absent), native];
    let index = blobs.add("oci.image.index.v1+json", json!({"manifests": entries}).to_string());
    let image = scratch.open_archive(&blobs.archive(&[index.clone(), index.clone()])).unwrap();
    assert_eq!(listing(&image.root), ["a=mine"]);
    assert_eq!(image.digest, index["digest"]);
    assert_eq!(image.env, [("PATH".into(), "/opt/bin:/bin".into()), ("FLAGS".into(), "a=b".into())]);
}

#[test]
fn a_cached_archives_layers_are_not_read_again_and_a_new_image_is_noticed() {
    let (scratch, mut blobs) = (Scratch::new(), Blobs::default());
    let images = [blobs.add_image("1")];
    let first = scratch.open_archive(&blobs.archive(&images)).unwrap();
    assert_eq!(scratch.open_archive(&Blobs::default().archive(&images)).unwrap(), first);
    assert_eq!(listing(&scratch.open_archive(&one_file("2")).unwrap().root), ["a=2"]);
}

#[test]
fn a_change_to_any_part_is_noticed() {
    let (scratch, mut blobs) = (Scratch::new(), Blobs::default());
    let images = [blobs.add_image("1")];
    for part in blobs.0.keys() {
        let changed = |change: fn(&mut Vec<u8>)| {
            let mut blobs = blobs.clone();
            change(blobs.0.get_mut(part).unwrap());
            scratch.open_archive(&blobs.archive(&images))
        };
        assert_refused(changed(|bytes| bytes[5] ^= 1), "bad_image", &format!("digest should be {part}"));
        assert_refused(changed(|bytes| bytes.push(b' ')), "bad_image", "stated size");
        assert_refused(changed(|bytes| bytes.truncate(9)), "bad_image", "stated size");
    }
    assert_eq!(scratch.cached(), 0);
}

#[test]
fn a_manifest_or_configuration_that_cannot_be_used_says_why() {
    let open = |edit_config: fn(&mut Value), edit_manifest: fn(&mut Value)| {
        let mut blobs = Blobs::default();
        let mut manifest = blobs.manifest(&[tar(&[File("a", "")])], gzip, edit_config);
        edit_manifest(&mut manifest);
        let image = blobs.add_manifest(&manifest);
        Scratch::new().open_archive(&blobs.archive(&[image]))
    };
    let (config, manifest) = (|edit| open(edit, |_| {}), |edit| open(|_| {}, edit));
    assert_refused(config(|c| c["os"] = "windows".into()), "image_unavailable", "it is for windows/");
    assert_refused(
        config(|c| c["rootfs"]["diff_ids"][0] = digest(b"").into()),
        "bad_image",
        "digest should be",
    );
    assert_refused(config(|c| c["rootfs"]["diff_ids"] = json!([])), "bad_image", "numbers of layers");
    assert_refused(manifest(|m| m["layers"][0]["size"] = u64::MAX.into()), "image_too_large", "16 GiB");
    assert_refused(manifest(|m| m["config"]["size"] = u64::MAX.into()), "image_too_large", "4 MiB");
    assert_refused(
        manifest(|m| m["layers"] = vec![m["layers"][0].clone(); 257].into()),
        "image_too_large",
        "256 layers",
    );
    assert_refused(manifest(|m| m["config"]["digest"] = "sha256:../x".into()), "bad_image", "64 hex digits");
    assert_refused(manifest(|m| m["config"]["mediaType"] = "chart".into()), "bad_image", "type `chart`");
    assert_refused(manifest(|m| *m = json!({"schemaVersion": 1})), "bad_image", "neither OCI's");
}

#[test]
fn a_file_that_is_no_archive_of_one_image_says_what_it_is() {
    let (scratch, mut blobs) = (Scratch::new(), Blobs::default());
    let (two, whole) = ([blobs.add_image("1"), blobs.add_image("2")], one_file("1"));
    let cases = [
        (blobs.archive(&two), "several images"),
        (blobs.archive(&[]), "index is empty"),
        (gzip(&whole), "compressed"),
        (whole[..520].into(), "cut short"),
        (tar(&[File("manifest.json", "[]")]), "no OCI index"),
        (Vec::new(), "no OCI index"),
        (vec![b'x'; 2000], "corrupt"),
    ];
    for (bytes, words) in cases {
        assert_refused(scratch.open_archive(&bytes), "bad_image", words);
    }
    let foreign = blobs.archive(&[on("linux/mips", &two[0])]);
    assert_refused(scratch.open_archive(&foreign), "image_unavailable", "it is for linux/mips");
    for (path, words) in [("missing", "No such file"), ("cache", "not a file")] {
        let name = format!("oci-archive:{}", scratch.path(path).display());
        assert_refused(scratch.open(&name, LOOPBACK), "image_unavailable", words);
    }
}

#[test]
fn several_callers_at_once_unpack_once() {
    let (scratch, unpacked, start) = (Scratch::new(), AtomicUsize::new(0), Barrier::new(4));
    let name = scratch.save(&one_file("1"));
    let progress = |line: &str| {
        unpacked.fetch_add(line.starts_with("Unpacking").into(), Ordering::SeqCst);
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                start.wait();
                let image = scratch.open(&name, Network { progress: &progress, ..LOOPBACK }).unwrap();
                assert_eq!(listing(&image.root), ["a=1"]);
            });
        }
    });
    assert_eq!(unpacked.into_inner(), 1);
}

#[test]
fn neither_a_halt_nor_what_a_kill_left_becomes_an_image() {
    let scratch = Scratch::new();
    let name = scratch.save(&one_file("1"));
    assert_refused(scratch.open(&name, Network { halted: &|| true, ..LOOPBACK }), "interrupted", "stopped");
    assert_eq!(scratch.cached(), 0);

    let root = scratch.open(&name, LOOPBACK).unwrap().root;
    fs::write(root.join("half"), "").unwrap();
    let folder = root.parent().unwrap();
    fs::rename(folder, folder.with_extension("partial")).unwrap();
    assert_eq!(listing(&scratch.open(&name, LOOPBACK).unwrap().root), ["a=1"]);
    assert_eq!(scratch.cached(), 1);
}
