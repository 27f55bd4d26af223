//! The real Gitea, offline, on a loopback port and in a temporary folder.

use std::{
    env,
    fs::{self, File},
    net::{SocketAddr, TcpListener},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Repo,
    http::{self, Head, Response},
    tools_dir, wait_until,
};

const OWNER: &str = "owner";
/// Another process may take a port between our finding it free and Gitea's binding it.
const MAX_STARTS: usize = 3;

/// Gitea refuses to run as root, so it gets a user namespace in which it is not. The inner shell is the
/// first process of its namespace and ends when its input closes, so however the test ends, Gitea and all
/// that it started end too, and the folder is removed.
const SUPERVISE: &str = r#"
bwrap --dev-bind / / --proc /proc --unshare-user --uid 65534 --gid 65534 --unshare-pid --as-pid-1 \
  sh -c '(sh -ec "$0"; : >ended) & read -r _' "$0"
rm -rf "$HOME"
"#;

const SERVE: &str = r#"
gitea() { "$GITEA" --work-path "$HOME" --config "$HOME/app.ini" "$@"; }
gitea migrate
gitea admin user create --username "$OWNER" --email "$OWNER@example.com" --random-password \
  --must-change-password=false >/dev/null
gitea admin user generate-access-token --username "$OWNER" --scopes all --raw >token.new
mv token.new token
gitea web
"#;

/// Ends when dropped, and when the test's process dies.
pub struct Gitea {
    address: SocketAddr,
    token: String,
    supervisor: Child,
    dir: TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let mut log = String::new();
        for _ in 0..MAX_STARTS {
            let mut gitea = Self::spawn();
            if gitea.comes_up() {
                return gitea;
            }
            log = fs::read_to_string(gitea.dir.path().join("output")).unwrap_or_default();
        }
        panic!("Gitea did not start:\n{log}");
    }

    fn spawn() -> Self {
        let program = tools_dir().join("gitea/bin/gitea");
        assert!(program.exists(), "Gitea is not installed: run scripts/setup");
        let dir = tempfile::Builder::new().prefix("provost-gitea-").tempdir().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let settings = include_str!("gitea.ini").replace("{port}", &address.port().to_string());
        fs::write(dir.path().join("app.ini"), settings.replace("{dir}", dir.path().to_str().unwrap()))
            .unwrap();

        let output = File::create(dir.path().join("output")).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISE, SERVE]).current_dir(&dir).process_group(0);
        command.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("HOME", dir.path());
        command.env("GITEA", program).env("OWNER", OWNER).env("USER", "gitea");
        command.stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output);
        Self { address, token: String::new(), supervisor: command.spawn().unwrap(), dir }
    }

    fn comes_up(&mut self) -> bool {
        let mut up = false;
        wait_until("Gitea starts or ends", || {
            if let Ok(printed) = fs::read_to_string(self.dir.path().join("token")) {
                self.token = printed.lines().last().unwrap_or_default().to_owned();
                // Only this Gitea knows the token, so no other holder of the port passes for it.
                up = self.send("GET", "/user", None).is_ok_and(|response| response.status() == 200);
            }
            up || self.dir.path().join("ended").exists() || self.supervisor.try_wait().unwrap().is_some()
        });
        up
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Good for the API, and as git's password.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// An empty private repository whose default branch is `main`. Returns `owner/NAME`.
    pub fn create_repo(&self, name: &str) -> String {
        let wanted = json!({"name": name, "private": true, "default_branch": "main"});
        let (status, answer) = self.api("POST", "/user/repos", Some(wanted));
        assert_eq!(status, 201, "{answer}");
        format!("{OWNER}/{name}")
    }

    pub fn git_url_with_login(&self, project: &str) -> String {
        format!("http://{OWNER}:{}@{}/{project}.git", self.token, self.address)
    }

    /// In every state, oldest first.
    pub fn pulls(&self, project: &str) -> Vec<Value> {
        let mut pulls = Vec::new();
        for page in 1.. {
            match self.api("GET", &format!("/repos/{project}/pulls?state=all&limit=50&page={page}"), None) {
                (200, Value::Array(more)) if more.is_empty() => break,
                (200, Value::Array(more)) => pulls.extend(more),
                // An empty repository has no such route.
                (404, _) if self.branches(project).is_empty() => break,
                (status, answer) => panic!("Gitea answered {status}: {answer}"),
            }
        }
        pulls.sort_by_key(|pull| pull["number"].as_u64());
        pulls
    }

    /// In order of name. They are read from the repository itself, which the API can lag behind.
    pub fn branches(&self, project: &str) -> Vec<String> {
        let bare = self.dir.path().join(format!("repositories/{}.git", project.to_lowercase()));
        Repo::open(&bare).branches().into_iter().map(|(name, _)| name).collect()
    }

    /// `path` is what follows `/api/v1`. The answer is null if it is not JSON.
    pub fn api(&self, method: &str, path: &str, body: Option<Value>) -> (u16, Value) {
        let response = self.send(method, path, body).expect("Gitea answers");
        (response.status(), response.json())
    }

    fn send(&self, method: &str, path: &str, body: Option<Value>) -> std::io::Result<Response> {
        let headers = vec![
            ("authorization".to_owned(), format!("token {}", self.token)),
            ("content-type".to_owned(), "application/json".to_owned()),
        ];
        let path = format!("/api/v1/{}", path.trim_start_matches("/api/v1").trim_start_matches('/'));
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        http::exchange(self.address, &Head { method: method.to_owned(), path, headers }, body.as_bytes())
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        // `wait` first closes the supervisor's input.
        self.supervisor.wait().ok();
    }
}
