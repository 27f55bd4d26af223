//! The answers that an agent gets without the provider being asked.

use serde_json::{Value, json};

use crate::{Api, Model, endpoint};

/// About what code and English take.
const BYTES_PER_TOKEN: usize = 4;

/// The answer to a request that is not sent. With status 200 it is no error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    pub status: u16,
    /// JSON in the API's own shape.
    pub body: Vec<u8>,
    /// The reason, for a person. Empty with status 200.
    pub message: String,
}

impl Refused {
    /// An error that a client of `api` can read.
    pub fn error(api: Api, status: u16, message: &str) -> Self {
        let kind = match status {
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let said = format!("Provost: {message}");
        let body = match api {
            Api::Messages => json!({"type": "error", "error": {"type": kind, "message": said}}),
            Api::Chat | Api::Responses | Api::Script => {
                json!({"error": {"type": kind, "message": said, "param": null, "code": null}})
            }
        };
        Self { status, body: body.to_string().into(), message: message.into() }
    }

    fn answer(body: &Value) -> Self {
        Self { status: 200, body: body.to_string().into(), message: String::new() }
    }
}

/// Passes only a request for a reply.
pub(super) fn route(model: &Model, method: &str, target: &str, body: &[u8]) -> Result<(), Refused> {
    let Some(own) = endpoint::path_of(model.api) else {
        return Err(Refused::error(model.api, 400, "a script cannot stand in for a hosted agent's model"));
    };
    let path = target.split('?').next().unwrap_or_default().trim_end_matches('/');
    // One client adds the version to a base URL, and another expects it there.
    let route = path.trim_start_matches("/v1");
    let name = &model.name;
    let entry = || {
        json!({
            "id": name, "object": "model", "created": 0, "owned_by": "operator",
            "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
        })
    };
    Err(match (method, route) {
        ("POST", _) if route == own => return Ok(()),
        // Codex reads `models`, whose entries describe its own features.
        ("GET", "/models") => Refused::answer(&json!({
            "object": "list", "data": [entry()], "has_more": false, "first_id": name, "last_id": name, "models": [],
        })),
        ("GET", _) if route.starts_with("/models/") => Refused::answer(&entry()),
        ("POST", "/messages/count_tokens") if model.api == Api::Messages => {
            Refused::answer(&json!({"input_tokens": body.len().div_ceil(BYTES_PER_TOKEN)}))
        }
        _ => {
            let why =
                format!("`{method:.20} {path:.200}` is not served; the run's model is at `POST /v1{own}`");
            Refused::error(model.api, 404, &why)
        }
    })
}
