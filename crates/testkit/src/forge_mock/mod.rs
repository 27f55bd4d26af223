//! Stand-ins for the APIs of GitHub and GitLab, over local bare repositories.
//!
//! They are stricter than the real ones, which ignore members and parameters that they do not know. If
//! `FORGE_TRANSCRIPT` names a file, each exchange is added to it, for `scripts/test-github-mock`.

mod github;
mod github_graphql;
mod gitlab;
pub(crate) mod project;

use std::{
    env,
    fs::OpenOptions,
    io::Write,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use project::{Project, Pull, State};
use serde_json::{Value, json};

use crate::{
    http::Head,
    server::{Server, lock},
};

/// The error is a response too.
type Answer = Result<Vec<u8>, Vec<u8>>;

pub struct ForgeMock {
    server: Server,
    project: Arc<Mutex<Project>>,
    api_path: &'static str,
    show: fn(&Project, &str, &Pull) -> Value,
}

impl ForgeMock {
    pub const TOKEN: &str = "dummy-forge-token";
    /// The only project, and its only fork.
    pub const PROJECT: &str = "owner/name";
    pub const FORK: &str = "bot/name";

    /// `bare` is the project's git repository.
    pub fn github(bare: &Path) -> Self {
        let project = Arc::new(Mutex::new(Project::at(bare)));
        let answer = |project: &mut Project, url: &str, head: &Head, body: &[u8]| {
            record(head, body, github::answer(project, url, head, body))
        };
        Self { server: Server::answering(&project, answer), project, api_path: "", show: github::show }
    }

    /// `bare` is the project's git repository.
    pub fn gitlab(bare: &Path) -> Self {
        let project = Arc::new(Mutex::new(Project::at(bare)));
        let answer = |project: &mut Project, url: &str, head: &Head, body: &[u8]| {
            record(head, body, gitlab::answer(project, url, head, body))
        };
        Self { server: Server::answering(&project, answer), project, api_path: "/api/v4", show: gitlab::show }
    }

    pub(crate) fn project(&self) -> MutexGuard<'_, Project> {
        lock(&self.project)
    }

    /// Takes from the token's account the right to push to the project.
    pub fn make_read_only(&self) {
        self.project().is_read_only = true;
    }

    /// Gives lists the size of page that the real forge has.
    pub fn use_real_pages(&self) {
        self.project().page_items = 100;
    }

    /// Answers the next request with `method` as the forge does once its rate limit is spent for `seconds`.
    pub fn limit_rate_once(&self, method: &'static str, seconds: u64) {
        self.project().limited_for = Some((method, seconds));
    }

    /// The API's root.
    pub fn url(&self) -> String {
        self.server.url() + self.api_path
    }

    /// In every state, oldest first, as this forge's API shows them.
    pub fn pulls(&self) -> Vec<Value> {
        let project = lock(&self.project);
        project.pulls.iter().map(|pull| (self.show)(&project, &self.server.url(), pull)).collect()
    }

    /// Adds a pull request past every guard, and returns its number. `state` is `open`, `closed` or `merged`.
    pub fn seed(&self, head: &str, base: &str, body: &str, state: &str) -> u64 {
        let state = match state {
            "open" | "opened" => State::Open,
            "closed" => State::Closed,
            "merged" => State::Merged,
            other => panic!("a pull request cannot be {other}"),
        };
        let mut project = lock(&self.project);
        let number = project.open((head, false), base, "Seeded", Some(body), false);
        project.set_state(number, state);
        number
    }

    /// Marks an open pull request as merged. No branch moves.
    pub fn merge(&self, number: u64) {
        let mut project = lock(&self.project);
        assert_eq!(project.pull(number).state, State::Open, "only an open pull request can be merged");
        project.set_state(number, State::Merged);
    }
}

/// The request's JSON object, if it has only members of `example`, each of the same type.
fn members(head: &Head, body: &[u8], example: &Value) -> Result<Value, String> {
    let value: Value = serde_json::from_slice(body).unwrap_or_default();
    let object = value.as_object().filter(|_| head.sends_json()).ok_or("the body is not a JSON object")?;
    let fits = |name: &str, value| {
        example.get(name).map(std::mem::discriminant) == Some(std::mem::discriminant(value))
    };
    match object.iter().find(|(name, value)| !fits(name, value)) {
        Some((name, _)) => Err(format!("{name} is invalid")),
        None => Ok(value),
    }
}

fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| Some(item.as_str()?.into())).collect()
}

fn record(head: &Head, body: &[u8], response: Vec<u8>) -> Vec<u8> {
    if let Some(file) = env::var_os("FORGE_TRANSCRIPT") {
        let (text, parse) =
            (String::from_utf8_lossy(&response), |text: &[u8]| serde_json::from_slice::<Value>(text).ok());
        let (status, reply) =
            (text.split(' ').nth(1), text.split_once("\r\n\r\n").and_then(|(_, it)| parse(it.as_bytes())));
        let line = json!({ "method": head.method, "path": head.path, "body": parse(body), "status": status, "reply": reply});
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(file)
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }
    response
}
