//! A Debian image that real tools made, pulled from a real registry server.

use std::{
    fs,
    process::{Child, Command},
};

use provost_testkit::{tools_dir, wait_until};
use serde_json::json;

use super::{LOOPBACK, Scratch};
use crate::Image;

/// Ends the server when it is dropped.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// Starts the server on a port of its own choice, and gives its address.
fn start_registry(scratch: &Scratch) -> (Server, String) {
    let (config, log) = (scratch.path("registry.yml"), scratch.path("registry.log"));
    let storage = json!({"filesystem": {"rootdirectory": scratch.path("registry")}});
    let settings = json!({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}});
    fs::write(&config, settings.to_string()).unwrap();
    let output = fs::File::create(&log).unwrap();
    let mut command = Command::new("docker-registry");
    command.env_clear().arg("serve").arg(config).stdout(output.try_clone().unwrap()).stderr(output);
    let (server, mut address) = (Server(command.spawn().expect("scripts/make-image installs it")), None);
    wait_until("the registry listens", || {
        let log = fs::read_to_string(&log).unwrap();
        address =
            log.split_once("listening on ").and_then(|(_, rest)| Some(rest.split_once('"')?.0.to_owned()));
        address.is_some()
    });
    (server, address.unwrap())
}

fn skopeo(scratch: &Scratch, arguments: &[&str]) -> String {
    let mut skopeo = Command::new("skopeo");
    skopeo.env_clear().env("HOME", scratch.path("")).env("XDG_RUNTIME_DIR", scratch.path(""));
    let ran = skopeo.arg("--insecure-policy").args(arguments).output().unwrap();
    assert!(ran.status.success(), "{ran:?}");
    String::from_utf8(ran.stdout).unwrap()
}

fn assert_runs_python(image: &Image) {
    let mut bwrap = Command::new("bwrap");
    bwrap.env_clear().envs(image.env.clone()).args(["--unshare-all", "--ro-bind"]).arg(&image.root).arg("/");
    let ran = bwrap
        .args(["python3", "-c", "import json, os; print(json.dumps(os.environ['LANG']))"])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "\"C.UTF-8\"\n", "{ran:?}");
    assert_eq!(image.locate("/usr/share/doc"), None, "the second layer deletes it");
}

#[test]
#[ignore = "slow, and needs scripts/make-image"]
fn debian_runs_from_an_archive_and_from_a_real_registry_in_both_formats() {
    let scratch = Scratch::new();
    let archive = format!("oci-archive:{}", tools_dir().join("image/debian.tar").display());
    assert_runs_python(&scratch.open(&archive, LOOPBACK).unwrap());

    let formats =
        [("--format=v2s2", "rootfs.diff.tar.gzip"), ("--dest-compress-format=zstd:chunked", "tar+zstd")];
    for (option, layer_type) in formats {
        // Each push gets a server of its own, since skopeo would reuse the layers that are there.
        let scratch = Scratch::new();
        let (_server, address) = start_registry(&scratch);
        let name = format!("{address}/team/debian:1");
        let (target, digest_file) = (format!("docker://{name}"), scratch.path("digest"));
        let digest_option = format!("--digestfile={}", digest_file.display());
        skopeo(&scratch, &["copy", "--dest-tls-verify=false", option, &digest_option, &archive, &target]);
        let manifest = skopeo(&scratch, &["inspect", "--tls-verify=false", "--raw", &target]);
        assert!(manifest.contains(layer_type), "{manifest}");

        let image = scratch.open(&name, LOOPBACK).unwrap();
        assert_eq!(image.digest, fs::read_to_string(digest_file).unwrap());
        assert_runs_python(&image);
        assert_eq!(scratch.open(&name, LOOPBACK).unwrap(), image);
    }
}
