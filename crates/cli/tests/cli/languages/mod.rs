//! `provost verify` with the real tools of Java, C, Ruby and PHP, which `scripts/setup-languages` installs.

mod c;
mod gradle;
mod maven;
mod php;
mod ruby;

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Stdio},
};

use provost_testkit::{Lab, Ran, tools_dir};

use crate::{
    fixtures::lab,
    judge::{Edit, FIX, judge},
};

const CERTIFY: &str = "key='-newkey rsa:2048 -nodes'
openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=authority &&
openssl req -x509 $key -keyout own.key -out own.pem -subj /CN=mirror -CA ca.pem -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

/// A server on loopback with Debian's libraries, below `/maven`, `/ruby` and `/php`.
struct Mirror {
    url: String,
    log: PathBuf,
    server: Child,
}

impl Mirror {
    fn start(lab: &Lab) -> Self {
        Self::serve(lab, &[])
    }

    /// A mirror that speaks TLS, with an authority that the user trusts.
    fn secure(lab: &mut Lab) -> Self {
        Ran::of(lab.command_for("sh", &["-c", CERTIFY]).current_dir(lab.path(""))).exits(0);
        lab.set("SSL_CERT_FILE", lab.path("ca.pem").to_str().unwrap());
        Self::serve(lab, &[lab.path("own.pem"), lab.path("own.key")])
    }

    fn serve(lab: &Lab, identity: &[PathBuf]) -> Self {
        let (registries, log) = (tools_dir().join("registries"), lab.path("mirror.log"));
        assert!(registries.exists(), "the registries are not made: run scripts/setup-languages");
        let mut command = lab.command_for("python3", &["-c", include_str!("mirror.py")]);
        command.args(identity).current_dir(registries).stderr(Stdio::from(File::create(&log).unwrap()));
        let mut server = command.spawn().unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url, log, server }
    }

    fn was_asked_for(&self, part_of_path: &str) -> bool {
        fs::read_to_string(&self.log).unwrap().contains(part_of_path)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

fn write_at_home(lab: &Lab, path: &str, text: &str) {
    let file = lab.path("home").join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

#[track_caller]
fn fixes(lab: &Lab, edits: &[Edit<'_>], flags: &[&str], test: &str) {
    judge(lab, edits, &[&FIX, flags].concat()).accepted("existing").has("/fail_to_pass", [test]);
}

#[track_caller]
fn removes(lab: &Lab, edit: Edit<'_>, test: &str) {
    judge(lab, &[edit], &[]).needs_review(&["test_removed"]).has("/missing", [test]);
}
