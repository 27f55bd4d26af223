//! If `MODEL_TRANSCRIPT` names a file, requests and events are added to it, for `scripts/test-model-mock`.

use std::{env, fs::OpenOptions, io::Write, iter};

use serde_json::{Value, json};

use super::{Api, Request};

pub(super) fn request(request: &Request) {
    record(request.api, "request", iter::once_with(|| request.body.clone()));
}

/// The frames are read back, so that the file holds what was sent.
pub(super) fn events(api: Api, frames: &[String]) {
    let events = frames.iter().filter_map(|frame| serde_json::from_str(frame.split_once("data: ")?.1).ok());
    record(api, "event", events);
}

fn record(api: Api, kind: &str, bodies: impl Iterator<Item = Value>) {
    let Some(path) = env::var_os("MODEL_TRANSCRIPT") else { return };
    let mut file = OpenOptions::new().create(true).append(true).open(path).unwrap();
    for body in bodies {
        let line = json!({"api": format!("{api:?}"), "kind": kind, "body": body});
        // One write for each line keeps the lines of concurrent tests apart.
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}
