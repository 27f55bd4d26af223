//! Reading an image's name.

use std::path::Path;

use super::images::digest;
use crate::ImageName;

#[test]
fn only_a_registry_on_this_machine_has_plain_http() {
    let pinned = format!("registry.example:8443/a/b-c:v1.2@{}", digest(b""));
    let cases = [
        ("registry.example/ci", "https://registry.example"),
        (&pinned, "https://registry.example:8443"),
        ("localhost/ci", "http://localhost"),
        ("[::1]:5000/ci:1", "http://[::1]:5000"),
    ];
    for (text, url) in cases {
        let name: ImageName = text.parse().unwrap();
        assert_eq!(
            (name.registry_url(), name.archive(), name.to_string()),
            (Some(url.into()), None, text.into())
        );
    }
}

#[test]
fn an_archives_relative_path_is_taken_from_a_folder() {
    let name = "oci-archive:images/ci.tar".parse::<ImageName>().unwrap().relative_to(Path::new("/repo"));
    assert_eq!((name.archive(), name.registry_url()), (Some(Path::new("/repo/images/ci.tar")), None));
}

#[test]
fn a_malformed_name_is_told_what_is_wrong() {
    let cases = [
        ("python:3.12", "registry's host"),
        ("team/ci", "registry's host"),
        ("", "registry's host"),
        ("oci-archive:", "no path"),
        ("https://registry.example/ci", "no scheme"),
        ("registry.example/CI", "lower-case"),
        ("registry.example/a/../b", "lower-case"),
        ("registry.example/ci:a/b", "a tag"),
        ("registry.example/ci@sha256:12", "64 hex digits"),
        ("registry.example:port/ci", "host is malformed"),
        ("./ci.tar", "host is malformed"),
    ];
    for (text, words) in cases {
        let problem = text.parse::<ImageName>().unwrap_err();
        assert!(problem.message.contains(words), "{problem}");
    }
}
