//! A server that can be stopped and started again, and that ends with the test's process however that ends.

use std::{
    env,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::{
    http::{self, Head},
    server::lock,
    tools_dir, wait_until,
};

/// PostgreSQL refuses to run as root, so each server gets a user namespace in which it is not. The shell is the
/// first process of its namespace and ends when its input closes, which kills all the others as a power cut would.
const SUPERVISE: &str = r#"exec bwrap --dev-bind / / --proc /proc --tmpfs /dev/shm --tmpfs /tmp --bind "$HOME" "$HOME" --ro-bind "$1" "$1" \
  --unshare-user --uid 65534 --gid 65534 --unshare-ipc --unshare-pid --as-pid-1 sh -c '(sh -ec "$0"; : >ended) & read -r _' "$0""#;
/// The server may still be writing at the first try.
const SWEEP: &str = r#"read -r _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }"#;

pub(super) struct Daemon {
    pub(super) dir: PathBuf,
    pub(super) programs: PathBuf,
    running: Mutex<Option<Child>>,
    sweeper: Child,
}

impl Daemon {
    /// Makes a daemon whose folder has `ca.pem`, and `server.pem` with `server.key` for 127.0.0.1 under that authority.
    pub(super) fn new(package: &str) -> Self {
        let programs = tools_dir().join(package).join("bin");
        assert!(programs.exists(), "{package} is not installed: run scripts/setup-fleet");
        let dir = tempfile::Builder::new().prefix(&format!("provost-{package}-")).tempdir().unwrap().keep();
        let mut sweeper = Command::new("sh");
        sweeper.args(["-c", SWEEP]).arg(&dir).process_group(0).stdin(Stdio::piped());
        let sweeper = sweeper.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        certify(&dir);
        Self { dir, programs, running: Mutex::default(), sweeper }
    }

    pub(super) fn command(&self, program: impl AsRef<Path>) -> Command {
        let (mut command, path) = (Command::new(program.as_ref()), env::var_os("PATH").unwrap());
        let path = env::join_paths([self.programs.clone()].into_iter().chain(env::split_paths(&path)));
        command.env_clear().env("PATH", path.unwrap()).env("HOME", &self.dir).current_dir(&self.dir);
        command
    }

    pub(super) fn start(&self, script: &str, mut is_up: impl FnMut() -> bool) {
        let (ended, output) = (self.dir.join("ended"), self.dir.join("output"));
        fs::remove_file(&ended).ok();
        let (mut command, log) = (self.command("sh"), File::create(&output).unwrap());
        command
            .args(["-c", SUPERVISE, script])
            .arg(self.programs.parent().unwrap())
            .process_group(0)
            .stdin(Stdio::piped());
        *lock(&self.running) = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        wait_until("the server answers", || {
            let has_ended = ended.exists()
                || lock(&self.running).as_mut().is_some_and(|it| it.try_wait().unwrap().is_some());
            assert!(!has_ended, "the server ended:\n{}", fs::read_to_string(&output).unwrap_or_default());
            is_up()
        });
    }

    pub(super) fn kill(&self) {
        // `wait` first closes the supervisor's input.
        lock(&self.running).take().map(|mut supervisor| supervisor.wait());
    }

    pub(super) fn processes(&self) -> Vec<u32> {
        lock(&self.running).iter().flat_map(|supervisor| descendants(supervisor.id())).collect()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        self.sweeper.wait().ok();
    }
}

fn certify(dir: &Path) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, dir.file_name().unwrap().to_str().unwrap());
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let server =
        CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    for (name, pem) in
        [("ca.pem", authority.pem()), ("server.pem", server.pem()), ("server.key", key.serialize_pem())]
    {
        fs::write(dir.join(name), pem).unwrap();
    }
}

/// The processes below `pid`, each ahead of its own.
pub fn descendants(pid: u32) -> Vec<u32> {
    let listed = Command::new("pgrep").args(["-P", &pid.to_string()]).output().unwrap().stdout;
    let children: Vec<u32> =
        String::from_utf8_lossy(&listed).lines().map(|child| child.parse().unwrap()).collect();
    children.into_iter().flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

pub(super) fn exchange(port: u16, method: &str, path: &str, body: &[u8]) -> Option<(u16, String)> {
    let head = Head { method: method.into(), path: path.into(), headers: Vec::new() };
    let response = http::exchange(([127, 0, 0, 1], port).into(), &head, body).ok()?;
    Some((response.status(), String::from_utf8_lossy(&response.body).into()))
}

/// The status and the body at `http://127.0.0.1:PORT/PATH`, if anything answers there.
pub fn http_get(url: &str) -> Option<(u16, String)> {
    let rest = url.strip_prefix("http://127.0.0.1:").expect("tests reach only loopback");
    let (port, path) = rest.split_at(rest.find('/').unwrap());
    exchange(port.parse().unwrap(), "GET", path, b"")
}
