//! Stand-ins for the pull request APIs of GitHub and GitLab, over a local bare repository.
//!
//! They are stricter than the real ones, which ignore members and parameters that they do not know.

mod github;
mod gitlab;
mod project;

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use project::{Project, Pull, State};
use serde_json::Value;

use crate::{
    http::Head,
    server::{Server, lock},
};

pub struct ForgeMock {
    server: Server,
    project: Arc<Mutex<Project>>,
    api_path: &'static str,
    show: fn(&Project, &str, &Pull) -> Value,
}

impl ForgeMock {
    pub const TOKEN: &str = "dummy-forge-token";
    /// The only project.
    pub const PROJECT: &str = "owner/name";

    /// `bare` is the project's git repository.
    pub fn github(bare: &Path) -> Self {
        let project = Arc::new(Mutex::new(Project::at(bare)));
        Self {
            server: Server::answering(&project, github::answer),
            project,
            api_path: "",
            show: github::show,
        }
    }

    /// `bare` is the project's git repository.
    pub fn gitlab(bare: &Path) -> Self {
        let project = Arc::new(Mutex::new(Project::at(bare)));
        let server = Server::answering(&project, gitlab::answer);
        Self { server, project, api_path: "/api/v4", show: gitlab::show }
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
        let number = project.open(head, base, "Seeded", Some(body), false);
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

/// The request's JSON object, if it has only these members, each of its type.
fn members(head: &Head, body: &[u8], strings: &[&str], flags: &[&str]) -> Result<Value, String> {
    let value: Value = serde_json::from_slice(body).unwrap_or_default();
    let object = value.as_object().filter(|_| head.sends_json()).ok_or("the body is not a JSON object")?;
    let fits = |name: &str, value: &Value| {
        (value.is_string() && strings.contains(&name)) || (value.is_boolean() && flags.contains(&name))
    };
    match object.iter().find(|(name, value)| !fits(name, value)) {
        Some((name, _)) => Err(format!("{name} is invalid")),
        None => Ok(value),
    }
}
