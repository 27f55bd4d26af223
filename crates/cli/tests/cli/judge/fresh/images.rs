//! Running in an OCI image. The live tests need `scripts/make-image`, and are in the slow suite.

use provost_testkit::Turn;

use super::*;
use crate::fixtures::play;

const DEV_CONTAINER: &str = ".devcontainer/devcontainer.json";

fn archive() -> String {
    format!("oci-archive:{}", tools_dir().join("image/debian.tar").display())
}

#[test]
fn a_repository_can_name_an_image_but_no_file_of_the_host_and_grants_no_registry() {
    let registry = Registry::start(&[]);
    let (lab, name) = (calc(&[]), format!("{}/team/ci:1", registry.address()));
    lab.repo.commit(&[(DEV_CONTAINER, &format!("// For the editor\n{{\"image\": \"{name}\",}}"))]);
    judge(&lab, &[REPAIR], &UNITTEST).accepted("existing").says("was not used");
    lab.repo.commit(&[("provost.toml", &format!("[sandbox]\nimage = '{name}'\n"))]);
    set_up(&lab, &[]).exits(6).says(&format!("{} is not an allowed host", registry.address()));
    assert_eq!(registry.take_requests(), [""; 0]);
    lab.repo.commit(&[("provost.toml", &format!("[sandbox]\nimage = '{}'\n", archive()))]);
    set_up(&lab, &[]).exits(2).says("may not set sandbox.image");
}

#[test]
#[ignore = "slow: it needs scripts/make-image"]
fn the_worker_and_the_checks_run_in_the_image_and_the_verdict_has_its_digest() {
    let test = "import shutil, unittest\nclass T(unittest.TestCase):\n    def test(self): assert not shutil.which('cc')\n";
    let lab = calc(&[("test_minimal.py", test)]);
    let (ran, results) = play(
        &lab,
        vec![Turn::bash("command -v cc git; ls /var/lib/dpkg/status")],
        &format!("[sandbox]\nimage = '{}'", archive()),
    );
    assert_eq!(results[0], "/var/lib/dpkg/status\n[exit code 0]", "{ran}");
    let verdict = &ran.exits(0).json()["verdict"];
    assert_eq!(verdict["passed"], 3);
    assert!(
        verdict["toolchains"][1].as_str().unwrap().starts_with(&format!("image {}@sha256:", archive())),
        "{verdict}"
    );
}
