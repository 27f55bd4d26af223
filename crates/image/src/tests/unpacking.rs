//! What layers do to a root, and what they cannot do outside it.

use std::{fs, os::unix::fs::MetadataExt};

use provost_core::Problem;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use tar::EntryType;

use super::{
    Scratch, assert_refused,
    images::{archive, gzip},
    layers::{
        Item::{self, File, Folder, HardLink, Other, Symlink},
        MODIFIED, header, tar,
    },
    listing,
};
use crate::Image;

fn unpack(scratch: &Scratch, layers: &[&[Item]]) -> Result<Image, Problem> {
    scratch.open_archive(&archive(&layers.iter().map(|items| tar(items)).collect::<Vec<_>>(), <[u8]>::to_vec))
}

fn unpacked(layers: &[&[Item]]) -> Vec<String> {
    listing(&unpack(&Scratch::new(), layers).unwrap().root)
}

#[test]
fn a_later_layer_replaces_an_entry_of_any_kind_and_merges_folders() {
    let lower = [
        Folder("./"),
        File("a", "1"),
        File("b/x", "1"),
        Symlink("c", "d"),
        File("d/x", "1"),
        Symlink("e", "a"),
    ];
    let upper = [Folder("a"), File("b", "2"), Folder("c/"), Folder("d"), File("/d/y", "2"), File("./e", "2")];
    assert_eq!(unpacked(&[&lower, &upper]), ["a/", "b=2", "c/", "d/", "d/x=1", "d/y=2", "e=2"]);
}

#[test]
fn whiteouts_remove_only_what_lower_layers_made_wherever_they_stand() {
    let lower =
        [File("gone/x", ""), File("same", "1"), File("d/old", ""), File("d/sub/old", ""), File("kept", "")];
    let mut upper = [
        File(".wh.gone", ""),
        File("same", "2"),
        File(".wh.same", ""),
        File("d/sub/new", ""),
        File("d/.wh..wh..opq", ""),
        File("kept/.wh.never", ""),
    ];
    for _ in 0..2 {
        assert_eq!(unpacked(&[&lower, &upper]), ["d/", "d/sub/", "d/sub/new=", "kept=", "same=2"]);
        upper.reverse();
    }
}

#[test]
fn replacing_a_hard_link_leaves_its_other_name_alone() {
    let lower = [File("a", "1"), HardLink("b", "a"), HardLink("c", "/a"), HardLink("a", "a")];
    assert_eq!(unpacked(&[&lower, &[File("b", "2")]]), ["a=1", "b=2", "c=1"]);
}

#[test]
fn devices_are_skipped_setuid_is_dropped_and_the_owner_may_read_and_remove_everything() {
    let scratch = Scratch::new();
    let items = [
        Other("null", EntryType::Char, 0o666),
        HardLink("null2", "null"),
        Other("pipe", EntryType::Fifo, 0o666),
        Other("su", EntryType::Regular, 0o6777),
        Other("shut", EntryType::Directory, 0),
        Other("shut/shadow", EntryType::Regular, 0),
    ];
    let root = unpack(&scratch, &[&items]).unwrap().root;
    assert_eq!(listing(&root), ["shut/", "shut/shadow=", "su="]);
    let found = |path| root.join(path).metadata().unwrap();
    assert_eq!(["su", "shut", "shut/shadow"].map(|path| found(path).mode() & 0o7777), [0o755, 0o700, 0o600]);
    assert_eq!(found("su").mtime() as u64, MODIFIED);
}

#[test]
fn an_absolute_link_leads_into_the_root_for_writing_linking_deleting_and_locating() {
    let scratch = Scratch::new();
    let outside = scratch.path("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("mine"), "safe").unwrap();
    let (folder, file) = (outside.to_str().unwrap(), format!("{}/mine", outside.display()));
    let links =
        [Symlink("out", folder), Symlink("file", &file), Symlink("gone", folder), Symlink("dir", folder)];
    let through = [
        File("out/.wh.mine", ""),
        File("out/.wh..wh..opq", ""),
        File("out/new", "inside"),
        HardLink("twin", "file"),
        File("file", "replaced"),
        File(".wh.gone", ""),
        Other("dir", EntryType::Directory, 0o700),
    ];
    let image = unpack(&scratch, &[&links, &through]).unwrap();
    let inside = image.root.join(&folder[1..]);
    assert_eq!(listing(&inside), ["new=inside"]);
    assert_eq!([image.locate("/out/new"), image.locate("/twin")], [Some(inside.join("new")), None]);
    for target in ["out/mine", &file] {
        assert_refused(
            unpack(&scratch, &[&links, &[HardLink("x", target)]]),
            "bad_image",
            "not a file in the image",
        );
    }
    assert_eq!(listing(&outside), ["mine=safe"]);
    assert_eq!(outside.join("mine").metadata().unwrap().nlink(), 1);
}

#[test]
fn a_layer_that_reaches_outside_its_root_is_refused_and_leaves_nothing() {
    let cases: [&[Item]; 8] = [
        &[File("../../../mine", "x")],
        &[File("a/../../x", "x")],
        &[Symlink("up", "../../.."), File("up/mine", "x")],
        &[Symlink("up", "/.."), File("up/x", "x")],
        &[HardLink("x", "../../../mine")],
        &[File("../../../.wh.mine", "")],
        &[File(".wh...", "")],
        &[Symlink(".", "elsewhere")],
    ];
    let scratch = Scratch::new();
    fs::write(scratch.path("mine"), "safe").unwrap();
    for items in cases {
        assert_refused(unpack(&scratch, &[items]), "unsafe_image", "leads outside the image's root");
        assert_eq!((fs::read(scratch.path("mine")).unwrap(), scratch.cached()), (b"safe".into(), 0));
    }
}

#[test]
fn a_circle_of_links_and_a_file_used_as_a_folder_are_the_images_fault() {
    let circle = [Symlink("a", "b"), Symlink("b", "a"), File("a/x", "")];
    assert_refused(unpack(&Scratch::new(), &[&circle]), "bad_image", "too many links");
    assert_refused(unpack(&Scratch::new(), &[&[File("a", ""), File("a/x", "")]]), "bad_image", "`a/x`");
}

#[test]
fn layers_may_be_gzip_or_zstd_in_several_frames() {
    let gzip_members = |bytes: &[u8]| bytes.chunks(700).flat_map(gzip).collect();
    let zstd_frames = |bytes: &[u8]| {
        let skippable = vec![0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 7, 7];
        let frames = bytes.chunks(700).map(|chunk| compress_to_vec(chunk, CompressionLevel::Fastest));
        frames.flat_map(|frame| [frame, skippable.clone()].concat()).collect()
    };
    for pack in [gzip, gzip_members, zstd_frames] {
        let scratch = Scratch::new();
        let image = scratch.open_archive(&archive(&[tar(&[File("a", "1"), File("b", "2")])], pack)).unwrap();
        assert_eq!(listing(&image.root), ["a=1", "b=2"]);
    }
}

#[test]
fn a_huge_file_or_header_and_a_cut_or_foreign_layer_are_refused() {
    let open = |layer: Vec<u8>| Scratch::new().open_archive(&archive(&[layer], <[u8]>::to_vec));
    let start = |kind, size| header("a", kind, 0o644, size).as_bytes().to_vec();
    assert_refused(open(start(EntryType::Regular, 1 << 40)), "image_too_large", "more than 32 GiB");
    let long_name = [start(EntryType::GNULongName, 1 << 30), vec![b'a'; 2 << 20]].concat();
    assert_refused(open(long_name), "bad_image", "header is larger than 1 MiB");
    assert_refused(open(start(EntryType::Regular, 9)), "bad_image", "ends in the middle of a file");
    assert_refused(open(vec![b'x'; 2000]), "bad_image", "layer 1 of 1: it is corrupt");
}
