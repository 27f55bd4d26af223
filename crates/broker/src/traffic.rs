//! A bounded account of where traffic went.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

/// For each route, so that a flood of refusals cannot hide a tunnel. Past it, entries lose their detail,
/// and past twice as many, their host.
const MAX_ENTRIES: usize = 64;
const MAX_DETAIL_BYTES: usize = 1024;
const OTHER_REQUESTS: &str = "other requests";
const OTHER_HOSTS: &str = "other hosts";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// `HOST:PORT`
    pub host: String,
    pub route: Route,
    /// Requests, or connections where requests cannot be seen.
    pub count: u64,
    /// The reason for a refusal, or the method and path of a brokered request.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The entry of `allow_hosts` that would admit what was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Passed on without a ruling on its requests, so its effects are unknown.
    Tunnelled,
    Brokered,
    Refused,
}

#[derive(Default)]
pub(crate) struct Account(Mutex<Vec<Traffic>>);

impl Account {
    pub(crate) fn note(&self, host: &impl ToString, route: Route, detail: &str, rule: Option<String>) {
        let detail = detail[..detail.floor_char_boundary(MAX_DETAIL_BYTES)].to_owned();
        let exact = Traffic { host: host.to_string(), route, count: 1, detail, rule };
        let vague = Traffic { detail: OTHER_REQUESTS.into(), ..exact.clone() };
        let last = Traffic { host: OTHER_HOSTS.into(), rule: None, ..vague.clone() };

        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let held = entries.iter().filter(|entry| entry.route == route).count();
        for (new, room) in [(exact, MAX_ENTRIES), (vague, 2 * MAX_ENTRIES), (last, usize::MAX)] {
            let is_same =
                |old: &Traffic| (&old.host, old.route, &old.detail) == (&new.host, route, &new.detail);
            if let Some(old) = entries.iter_mut().find(|old| is_same(old)) {
                old.count += 1;
                return;
            }
            if held < room {
                return entries.push(new);
            }
        }
    }

    pub(crate) fn entries(&self) -> Vec<Traffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn take(&self) -> Vec<Traffic> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// How many refusals are quoted after one command.
const MAX_QUOTED_REFUSALS: usize = 5;

/// A line for each host that was refused. Many programs hide the proxy's own answer.
pub fn refusals(traffic: &[Traffic]) -> String {
    let refused = traffic.iter().filter(|traffic| traffic.route == Route::Refused);
    refused
        .take(MAX_QUOTED_REFUSALS)
        .map(|traffic| format!("\n[network: {}]", traffic.detail.trim()))
        .collect()
}
