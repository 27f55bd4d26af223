//! A package registry on loopback for pip, uv, npm, cargo and go. Each package is at version 1.0.0, and
//! has one function, `name`, which returns the package's name.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::json;

use crate::{
    http::Head,
    server::{Server, lock},
};

pub struct Registry {
    server: Server,
    shelf: Arc<Mutex<Shelf>>,
}

#[derive(Default)]
struct Shelf {
    /// By path, each with its media type.
    files: BTreeMap<String, (&'static str, Vec<u8>)>,
    requests: Vec<String>,
}

impl Registry {
    /// Each name has five letters or more. Its Go module is `modules.test/NAME`.
    pub fn start(names: &[&str]) -> Self {
        let shelf = Arc::default();
        let registry = Self { server: Server::answering(&shelf, Shelf::answer), shelf };
        registry.put("/cargo/config.json", json!({"dl": format!("{}/crates", registry.url())}).to_string());
        for name in names {
            registry.add_wheel(name);
            registry.add_node_package(name);
            registry.add_crate(name);
            registry.add_go_module(name);
        }
        registry
    }

    /// Below it are `/simple`, `/npm`, `/cargo` and `/go`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        self.url().replace("http://", "")
    }

    /// The paths asked for since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.shelf).requests)
    }

    fn put(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        let kind = if path.starts_with("/simple/") { "text/html" } else { "application/octet-stream" };
        lock(&self.shelf).files.insert(path.into(), (kind, bytes.into()));
    }

    fn add_wheel(&self, name: &str) {
        let (facts, file) =
            (format!("{name}-1.0.0.dist-info"), format!("/files/{name}-1.0.0-py3-none-any.whl"));
        let (wheel, digest) = archive(
            ZIP,
            &[
                (format!("{name}.py"), format!("def name():\n    return '{name}'\n")),
                (
                    format!("{facts}/METADATA"),
                    format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n"),
                ),
                (
                    format!("{facts}/WHEEL"),
                    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
                ),
                (
                    format!("{facts}/RECORD"),
                    format!("{name}.py,,\n{facts}/METADATA,,\n{facts}/WHEEL,,\n{facts}/RECORD,,\n"),
                ),
            ],
        );
        self.put(&file, wheel);
        self.put(
            &format!("/simple/{name}/"),
            format!("<!DOCTYPE html><a href=\"{file}#sha256={digest}\">{}</a>", &file[7..]),
        );
    }

    fn add_node_package(&self, name: &str) {
        let (mut manifest, file) =
            (json!({"name": name, "version": "1.0.0"}), format!("/npm/{name}/-/{name}-1.0.0.tgz"));
        let code = format!("exports.name = () => '{name}';\n");
        self.put(
            &file,
            archive(
                TAR,
                &[("package/package.json".into(), manifest.to_string()), ("package/index.js".into(), code)],
            )
            .0,
        );
        manifest["dist"] = json!({"tarball": format!("{}{file}", self.url())});
        let versions =
            json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
        self.put(&format!("/npm/{name}"), versions.to_string());
    }

    fn add_crate(&self, name: &str) {
        let (packed, digest) = archive(
            TAR,
            &[
                (
                    format!("{name}-1.0.0/Cargo.toml"),
                    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n"),
                ),
                (
                    format!("{name}-1.0.0/src/lib.rs"),
                    format!("pub fn name() -> &'static str {{ \"{name}\" }}\n"),
                ),
            ],
        );
        self.put(&format!("/crates/{name}/1.0.0/download"), packed);
        let line = json!({"name": name, "vers": "1.0.0", "deps": [], "cksum": digest, "features": {}, "yanked": false});
        self.put(&format!("/cargo/{}/{}/{name}", &name[..2], &name[2..4]), line.to_string());
    }

    fn add_go_module(&self, name: &str) {
        let (module, manifest) = (format!("modules.test/{name}"), format!("module modules.test/{name}\n"));
        let code = format!("package {name}\n\nfunc Name() string {{ return \"{name}\" }}\n");
        let files = [
            (format!("{module}@v1.0.0/go.mod"), manifest.clone()),
            (format!("{module}@v1.0.0/name.go"), code),
        ];
        self.put(&format!("/go/{module}/@v/v1.0.0.zip"), archive(ZIP, &files).0);
        self.put(&format!("/go/{module}/@v/v1.0.0.mod"), manifest);
        self.put(&format!("/go/{module}/@v/v1.0.0.info"), r#"{"Version": "v1.0.0"}"#);
        self.put(&format!("/go/{module}/@v/list"), "v1.0.0\n");
    }
}

impl Shelf {
    fn answer(&mut self, _: &str, head: &Head, _: &[u8]) -> Vec<u8> {
        self.requests.push(head.route().into());
        let (status, (kind, body)) = match self.files.get(head.route()) {
            Some(file) => (200, file.clone()),
            None => (404, ("text/plain", Vec::new())),
        };
        // Without a date, pip caches nothing.
        let start = format!(
            "HTTP/1.1 {status} Scripted\r\ncontent-type: {kind}\r\ncontent-length: {}\r\ndate: Thu, 01 Jan 2026 00:00:00 GMT\r\n\
             cache-control: max-age=2000000000, immutable\r\n\r\n",
            body.len()
        );
        [start.into_bytes(), if head.method == "HEAD" { Vec::new() } else { body }].concat()
    }
}

/// Each packs the files that are its arguments into `packed`.
const TAR: &str = r#"tar -czf packed "$@""#;
const ZIP: &str = r#"zip -qD packed.zip "$@" && mv packed.zip packed"#;

/// The archive, and its SHA-256 digest.
fn archive(pack: &str, files: &[(String, String)]) -> (Vec<u8>, String) {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        fs::create_dir_all(dir.path().join(Path::new(path).parent().unwrap())).unwrap();
        fs::write(dir.path().join(path), text).unwrap();
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{pack} && sha256sum packed"), "sh"]).args(files.iter().map(|(path, _)| path));
    let done = shell.current_dir(&dir).output().unwrap();
    assert!(done.status.success(), "{pack}: {}", String::from_utf8_lossy(&done.stderr));
    (fs::read(dir.path().join("packed")).unwrap(), String::from_utf8_lossy(&done.stdout[..64]).into())
}
