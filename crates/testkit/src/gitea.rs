//! The real Gitea, offline, on a loopback port and in a temporary folder.

use std::{
    env,
    fs::{self, File},
    net::SocketAddr,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use base64::prelude::{BASE64_STANDARD, Engine};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Repo, free_ports,
    http::{self, Head, Response},
    tools_dir, wait_until,
};

const OWNER: &str = "owner";
const PASSWORD: &str = "dummy-password-for-tests";
/// Counts the tokens that were made, since each needs a name of its own.
static TOKENS: AtomicU32 = AtomicU32::new(0);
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
  --must-change-password=false --admin >/dev/null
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
            log = gitea.output();
        }
        panic!("Gitea did not start:\n{log}");
    }

    fn spawn() -> Self {
        let program = tools_dir().join("gitea/bin/gitea");
        assert!(program.exists(), "Gitea is not installed: run scripts/setup");
        let dir = tempfile::Builder::new().prefix("provost-gitea-").tempdir().unwrap();
        let [port] = free_ports();
        let address = SocketAddr::from(([127, 0, 0, 1], port));
        let settings = include_str!("gitea.ini").replace("{port}", &port.to_string());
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
            // Gitea does not exit when its port is taken.
            let failed = self.output().contains("Failed to start server");
            up || failed
                || self.dir.path().join("ended").exists()
                || self.supervisor.try_wait().unwrap().is_some()
        });
        up
    }

    fn output(&self) -> String {
        fs::read_to_string(self.dir.path().join("output")).unwrap_or_default()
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
        self.repository(project).branches().into_iter().map(|(name, _)| name).collect()
    }

    /// `path` is what follows `/api/v1`. The answer is null if it is not JSON.
    pub fn api(&self, method: &str, path: &str, body: Option<Value>) -> (u16, Value) {
        let response = self.send(method, path, body).expect("Gitea answers");
        (response.status(), response.json())
    }

    /// As `api`, in the name of `user`, and asserting that it succeeds.
    #[track_caller]
    pub fn api_as(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let mark = if path.contains('?') { '&' } else { '?' };
        let (status, answer) = self.api(method, &format!("{path}{mark}sudo={user}"), Some(body));
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        answer
    }

    /// Makes the account `name`, unless it exists.
    pub fn add_user(&self, name: &str) {
        let user = json!({"username": name, "email": format!("{name}@example.com"), "password": PASSWORD, "must_change_password": false});
        let (status, answer) = self.api("POST", "/admin/users", Some(user));
        assert!([201, 422].contains(&status), "{answer}");
    }

    /// A new token of an account that `add_user` made.
    pub fn token_of(&self, user: &str, scopes: &[&str]) -> String {
        let name = format!("token-{}", TOKENS.fetch_add(1, Ordering::Relaxed));
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{PASSWORD}")));
        let made = self.send_with(
            &login,
            "POST",
            &format!("/users/{user}/tokens"),
            Some(json!({"name": name, "scopes": scopes})),
        );
        made.unwrap().json()["sha1"].as_str().expect("Gitea makes the token").into()
    }

    /// The project's own git repository, to be read and never written.
    pub fn repository(&self, project: &str) -> Repo {
        Repo::open(&self.dir.path().join(format!("repositories/{}.git", project.to_lowercase())))
    }

    fn send(&self, method: &str, path: &str, body: Option<Value>) -> std::io::Result<Response> {
        self.send_with(&format!("token {}", self.token), method, path, body)
    }

    fn send_with(
        &self,
        login: &str,
        method: &str,
        path: &str,
        body: Option<Value>,
    ) -> std::io::Result<Response> {
        let headers = vec![
            ("authorization".to_owned(), login.to_owned()),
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
