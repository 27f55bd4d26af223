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
    pub const PASSWORD: &str = "dummy-mirror-password";

    /// Each name has five letters or more. Its Go module is `modules.test/NAME`.
    pub fn start(names: &[&str]) -> Self {
        let shelf = Arc::default();
        let registry = Self { server: Server::answering(&shelf, Shelf::answer), shelf };
        registry.put("/cargo/config.json", json!({"dl": format!("{}/crates", registry.url())}).to_string());
        for name in names {
            registry.add_wheel(name);
            registry.add_node_package(json!({"name": name, "version": "1.0.0"}));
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

    /// The files of a home folder that point each package manager here, with `password` unless it is empty.
    pub(crate) fn settings(&self, password: &str) -> [(&'static str, String); 5] {
        let (url, address) = (self.url(), self.address());
        let (with_login, token) = match password {
            "" => (url.clone(), String::new()),
            _ => (
                format!("http://me:{password}@{address}"),
                format!("//{address}/npm/:_authToken={password}\n"),
            ),
        };
        [
            (
                ".config/pip/pip.conf",
                format!("[global]\nindex-url = {with_login}/simple\ntrusted-host = {address}\n"),
            ),
            (".config/uv/uv.toml", format!("[[index]]\nurl = '{with_login}/simple'\ndefault = true\n")),
            (".npmrc", format!("registry={url}/npm/\n{token}")),
            (
                ".cargo/config.toml",
                format!(
                    "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+{url}/cargo/'\n"
                ),
            ),
            (".config/go/env", format!("GOPROXY={url}/go\nGOSUMDB=off\nGOFLAGS=-modcacherw\n")),
        ]
    }

    /// Offers a Python package as source alone. `files` are by their paths in its folder.
    pub fn add_source(&self, name: &str, files: &[(&str, &str)]) {
        let files: Vec<_> =
            files.iter().map(|(path, text)| (format!("{name}-1.0.0/{path}"), (*text).into())).collect();
        let file = format!("/files/{name}-1.0.0.tar.gz");
        self.put(&file, archive(TAR, "sha256sum", &files).0);
        self.put(
            &format!("/simple/{name}/"),
            format!("<!DOCTYPE html><a href=\"{file}\">{}</a>", &file[7..]),
        );
    }

    /// Offers a Node package that runs `script` when it is installed.
    pub fn add_scripted(&self, name: &str, script: &str) {
        self.add_node_package(json!({"name": name, "version": "1.0.0", "scripts": {"install": script}}));
    }

    /// The paths asked for since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.shelf).requests)
    }

    fn put(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        let kind = match path {
            _ if path.starts_with("/simple/") => "text/html",
            _ if path.starts_with("/npm/") && !path.ends_with(".tgz") => "application/json",
            _ => "application/octet-stream",
        };
        lock(&self.shelf).files.insert(path.into(), (kind, bytes.into()));
    }

    fn add_wheel(&self, name: &str) {
        let (facts, file) =
            (format!("{name}-1.0.0.dist-info"), format!("/files/{name}-1.0.0-py3-none-any.whl"));
        let (wheel, digest) = archive(
            ZIP,
            "sha256sum",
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

    fn add_node_package(&self, mut manifest: serde_json::Value) {
        let name = manifest["name"].as_str().unwrap().to_owned();
        let file = format!("/npm/{name}/-/{name}-1.0.0.tgz");
        let code = format!("exports.name = () => '{name}';\n");
        let files =
            [("package/package.json".into(), manifest.to_string()), ("package/index.js".into(), code)];
        let (packed, digest) = archive(TAR, "sha1sum", &files);
        self.put(&file, packed);
        manifest["dist"] = json!({"tarball": format!("{}{file}", self.url()), "shasum": digest});
        let versions =
            json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
        self.put(&format!("/npm/{name}"), versions.to_string());
    }

    fn add_crate(&self, name: &str) {
        let (packed, digest) = archive(
            TAR,
            "sha256sum",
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
        self.put(&format!("/go/{module}/@v/v1.0.0.zip"), archive(ZIP, "sha256sum", &files).0);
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

/// The archive, and the digest that the program `sum` gives it.
fn archive(pack: &str, sum: &str, files: &[(String, String)]) -> (Vec<u8>, String) {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        fs::create_dir_all(dir.path().join(Path::new(path).parent().unwrap())).unwrap();
        fs::write(dir.path().join(path), text).unwrap();
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{pack} && {sum} packed"), "sh"]).args(files.iter().map(|(path, _)| path));
    let done = shell.current_dir(&dir).output().unwrap();
    assert!(done.status.success(), "{pack}: {}", String::from_utf8_lossy(&done.stderr));
    (
        fs::read(dir.path().join("packed")).unwrap(),
        String::from_utf8_lossy(&done.stdout).replace("  packed\n", ""),
    )
}
