//! A small record store on loopback, for the tests of declared HTTP tools.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::{
    http::{self, Head},
    query::{self, Query},
    server::{Server, lock},
};

/// | Request | Does |
/// | --- | --- |
/// | `POST /records` | Stores a JSON object, once for each `Idempotency-Key` |
/// | `POST /unkeyed` | Stores it every time |
/// | `POST /moved` | Redirects to `/records` |
/// | `GET /records?FIELD=VALUE` | Lists the matches, two to a page |
/// | `GET /records/N`, `DELETE /records/N` | Reads or deletes one |
/// | `GET /ledger` | Lists them all, and needs no token |
///
/// A record is the object that was sent, with `id` and with `operation` from the `Provost-Operation` header.
pub struct Service {
    server: Server,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
struct Store {
    records: BTreeMap<u64, Value>,
    last_id: u64,
    /// Each key's payload and first response.
    keys: HashMap<String, (Vec<u8>, Vec<u8>)>,
    requests: Vec<(String, String)>,
}

impl Service {
    /// The bearer token that every other request needs.
    pub const TOKEN: &str = "dummy-service-token";

    pub fn start() -> Self {
        let store = Arc::default();
        Self { server: Server::answering(&store, Store::answer), store }
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The records that have not been deleted, oldest first.
    pub fn records(&self) -> Vec<Value> {
        lock(&self.store).records.values().cloned().collect()
    }

    /// Adds a record without a request, and returns its id.
    pub fn insert(&self, operation: &str, body: Value) -> u64 {
        lock(&self.store).insert(Some(operation), body)
    }

    /// The method and path of every request so far, the refused ones included.
    pub fn requests(&self) -> Vec<(String, String)> {
        lock(&self.store).requests.clone()
    }
}

impl Store {
    fn answer(&mut self, url: &str, head: &Head, body: &[u8]) -> Vec<u8> {
        self.requests.push((head.method.clone(), head.path.clone()));
        if head.route() == "/ledger" {
            return http::json(200, &self.records.values().cloned().collect());
        }
        if head.header("authorization") != Some(&format!("Bearer {}", Service::TOKEN)) {
            return refusal(401, "the bearer token is missing or wrong");
        }
        let id = head.route().strip_prefix("/records/").and_then(|id| id.parse().ok());
        match (head.method.as_str(), head.route(), id.filter(|id| self.records.contains_key(id))) {
            ("POST", "/records", _) => self.create_once(head, body),
            ("POST", "/unkeyed", _) => self.create(head, body),
            ("POST", "/moved", _) => http::whole(307, &format!("location: {url}/records\r\n"), ""),
            ("GET", "/records", _) => query::page(url, head, &self.matching(&Query::of(head))),
            ("GET", _, Some(id)) => http::json(200, &self.records[&id]),
            ("DELETE", _, Some(id)) => {
                self.records.remove(&id);
                http::whole(204, "", "")
            }
            _ => refusal(404, "not found"),
        }
    }

    /// Requests are served one at a time, so a repeat never finds the first still running.
    fn create_once(&mut self, head: &Head, body: &[u8]) -> Vec<u8> {
        let Some(key) = head.header("idempotency-key").map(|key| key.trim_matches('"')) else {
            return self.create(head, body);
        };
        match self.keys.get(key) {
            Some((payload, response)) if payload == body => response.clone(),
            Some(_) => refusal(422, "this key was used with another payload"),
            None => {
                let response = self.create(head, body);
                self.keys.insert(key.to_owned(), (body.to_vec(), response.clone()));
                response
            }
        }
    }

    fn create(&mut self, head: &Head, body: &[u8]) -> Vec<u8> {
        match serde_json::from_slice(body) {
            _ if !head.sends_json() => refusal(415, "the content type is not JSON"),
            Ok(object @ Value::Object(_)) => {
                let id = self.insert(head.header("provost-operation"), object);
                http::json(201, &self.records[&id])
            }
            _ => refusal(400, "the body is not a JSON object"),
        }
    }

    fn insert(&mut self, operation: Option<&str>, mut record: Value) -> u64 {
        self.last_id += 1;
        record["id"] = self.last_id.into();
        record["operation"] = operation.into();
        self.records.insert(self.last_id, record);
        self.last_id
    }

    fn matching(&self, query: &Query) -> Vec<Value> {
        let filters = || query.0.iter().filter(|(field, _)| field != "page" && field != "per_page");
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let matches = |record: &&Value| filters().all(|(field, value)| text(&record[field]) == *value);
        self.records.values().filter(matches).cloned().collect()
    }
}

fn refusal(status: u16, message: &str) -> Vec<u8> {
    http::json(status, &json!({"error": message}))
}
