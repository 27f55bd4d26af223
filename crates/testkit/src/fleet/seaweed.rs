//! SeaweedFS as an S3 server with one bucket and one dummy identity, over HTTP and over HTTPS.

use std::{
    fs,
    net::TcpStream,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::daemon::{Daemon, exchange};
use crate::free_ports;

pub struct Seaweed {
    daemon: Daemon,
    filer_port: u16,
    pub port: u16,
    pub tls_port: u16,
}

impl Seaweed {
    pub const BUCKET: &str = "provost";
    /// The variables that a client needs.
    pub const CREDENTIALS: [(&str, &str); 2] =
        [("AWS_ACCESS_KEY_ID", "dummy-access-key"), ("AWS_SECRET_ACCESS_KEY", "dummy-secret-key")];

    pub fn start() -> Self {
        let (daemon, [(_, key), (_, secret)]) = (Daemon::new("seaweedfs"), Self::CREDENTIALS);
        let identity = json!({"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Read", "Write", "List"]});
        fs::write(daemon.dir.join("s3.json"), json!({"identities": [identity]}).to_string()).unwrap();
        let ports @ [filer_port, port, tls_port, ..] = free_ports::<9>();
        let names = ["filer.port", "s3.port", "s3.port.https", "s3.port.grpc", "filer.port.grpc"];
        let names =
            names.into_iter().chain(["master.port", "master.port.grpc", "volume.port", "volume.port.grpc"]);
        let ports: String = names.zip(ports).map(|(name, port)| format!(" -{name}={port}")).collect();
        let script = format!(
            "mkdir -p data; weed server -dir=data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
             -master.volumeSizeLimitMB=256 -volume.max=16 -volume.minFreeSpace=0 -filer.localSocket=filer.sock \
             -s3 -s3.ip.bind=127.0.0.1 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0 \
             -s3.cert.file=server.pem -s3.key.file=server.key{ports}"
        );
        let server = Self { daemon, filer_port, port, tls_port };
        // A write makes the bucket, and shows that there is a volume to write to.
        server
            .daemon
            .start(&script, || TcpStream::connect(("127.0.0.1", port)).is_ok() && server.put("ready"));
        server
    }

    /// True if the store took an object of this name.
    pub fn put(&self, name: &str) -> bool {
        let path = format!("/buckets/{}/{name}", Self::BUCKET);
        exchange(self.filer_port, "PUT", &path, &[0; 4096]).is_some_and(|(status, _)| status == 201)
    }

    /// Copies the bucket's folder `name` to `dir`.
    pub fn dump(&self, name: &str, dir: &Path) {
        fs::create_dir_all(dir).unwrap();
        let listing = self.curl(&format!("{name}/?limit=10000"), &["-H", "Accept: application/json"]);
        for entry in
            serde_json::from_slice::<Value>(&listing).unwrap()["Entries"].as_array().into_iter().flatten()
        {
            let part = entry["FullPath"].as_str().unwrap().rsplit('/').next().unwrap();
            let is_folder = entry["Mode"].as_u64().unwrap() >> 31 == 1;
            if is_folder {
                self.dump(&format!("{name}/{part}"), &dir.join(part));
            } else {
                fs::write(dir.join(part), self.curl(&format!("{name}/{part}"), &[])).unwrap();
            }
        }
    }

    pub fn restore(&self, name: &str, dir: &Path) {
        for entry in fs::read_dir(dir).unwrap().flatten() {
            let name = format!("{name}/{}", entry.file_name().to_str().unwrap());
            if entry.path().is_dir() {
                self.restore(&name, &entry.path());
            } else {
                self.curl(&name, &["--upload-file", entry.path().to_str().unwrap()]);
            }
        }
    }

    fn curl(&self, name: &str, args: &[&str]) -> Vec<u8> {
        let url = format!("http://127.0.0.1:{}/buckets/{}/{name}", self.filer_port, Self::BUCKET);
        let done =
            self.daemon.command("curl").args(["--silent", "--fail"]).args(args).arg(url).output().unwrap();
        assert!(done.status.success(), "{name}: {}", done.status);
        done.stdout
    }

    pub fn ca_file(&self) -> PathBuf {
        self.daemon.dir.join("ca.pem")
    }

    /// Whether the bucket has an object or a folder of this name, by the server's own account.
    pub fn has(&self, name: &str) -> bool {
        let answer =
            exchange(self.filer_port, "GET", &format!("/buckets/{}/{name}?metadata=true", Self::BUCKET), b"");
        answer.expect("SeaweedFS answers").0 == 200
    }
}
