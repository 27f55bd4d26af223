//! What came of a call, and how sure that is.

use std::error::Error;

use rmcp::{
    ServiceError,
    model::{CallToolResponse, CallToolResult, ErrorCode},
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};
use serde_json::Value;

const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_MESSAGE_CHARS: usize = 1000;
/// The SDKs' codes for a connection that closed and a request that timed out, which a gateway passes on.
const INTERRUPTIONS: [ErrorCode; 2] = [ErrorCode(-32000), ErrorCode(-32001)];

type HttpError = StreamableHttpError<reqwest::Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Called {
    Done(String),
    /// The server said that the call failed.
    Failed(String),
    /// No tool saw the call, so it is safe to make again.
    NotSent(String),
    /// The tool may have run.
    Unknown(String),
}

impl Called {
    pub(crate) fn from_answer(answer: Result<CallToolResponse, ServiceError>) -> Self {
        match answer {
            Ok(CallToolResponse::Complete(result)) if result.is_error == Some(true) => {
                Self::Failed(text(&result))
            }
            Ok(CallToolResponse::Complete(result)) => Self::Done(text(&result)),
            Ok(CallToolResponse::InputRequired(_)) => Self::Failed(
                "the tool asked for more input, and Provost offers no sampling, roots or elicitation".into(),
            ),
            Ok(_) => Self::Unknown("the server went on with the call in the background".into()),
            Err(error) => match &error {
                // An internal error says as little as a status of 500 does, and the library gives it for a lost session.
                ServiceError::McpError(said)
                    if said.code != ErrorCode::INTERNAL_ERROR && !INTERRUPTIONS.contains(&said.code) =>
                {
                    Self::Failed(describe(&error))
                }
                ServiceError::TransportSend(cause) if was_turned_away(cause) => {
                    Self::NotSent(describe(&error))
                }
                _ => Self::Unknown(describe(&error)),
            },
        }
    }
}

fn was_turned_away(error: &DynamicTransportError) -> bool {
    match error.error.downcast_ref::<HttpError>() {
        Some(HttpError::Client(error)) => error.is_connect(),
        Some(HttpError::HttpStatus(error)) => error.status == 429,
        Some(HttpError::SessionExpired | HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => {
            true
        }
        // The library gives a status without a challenge only as text.
        Some(HttpError::UnexpectedServerResponse(text)) => {
            text.starts_with("HTTP 401") || text.starts_with("HTTP 403")
        }
        _ => false,
    }
}

pub(crate) fn describe(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(said) => one_line(&format!("{} (error {})", said.message, said.code.0)),
        ServiceError::TransportSend(cause) => describe_transport(cause),
        ServiceError::TransportClosed => "the server closed the connection".into(),
        other => one_line(&other.to_string()),
    }
}

/// Without the URL, which may hold a credential.
pub(crate) fn describe_transport(error: &DynamicTransportError) -> String {
    let cause: &dyn Error = match error.error.downcast_ref::<HttpError>() {
        Some(HttpError::Client(error)) => error.source().unwrap_or(&std::fmt::Error),
        Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => {
            return "the server refused the credentials in `headers`".into();
        }
        _ => &*error.error,
    };
    one_line(&provost_http::root_cause(cause))
}

pub(crate) fn one_line(text: &str) -> String {
    text.chars()
        .take(MAX_MESSAGE_CHARS)
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect()
}

fn text(result: &CallToolResult) -> String {
    let blocks: Vec<_> = result.content.iter().filter_map(|block| serde_json::to_value(block).ok()).collect();
    let mut texts: Vec<_> = blocks.iter().map(block_text).collect();
    // Servers repeat their structured content as text, for clients like this one.
    if blocks.iter().all(|block| block["type"] != "text") {
        texts.extend(result.structured_content.as_ref().map(Value::to_string));
    }
    let mut text = texts.join("\n");
    let end = text.floor_char_boundary(MAX_OUTPUT_BYTES);
    if end < text.len() {
        text.replace_range(end.., &format!("\n[{} more bytes were cut]", text.len() - end));
    }
    text
}

fn block_text(block: &Value) -> String {
    let content = block.get("resource").unwrap_or(block);
    let labels = [&block["type"], &content["uri"], &content["mimeType"]].map(Value::as_str);
    let label = labels.into_iter().flatten().collect::<Vec<_>>().join(" ");
    match (content["text"].as_str(), content["data"].as_str().or(content["blob"].as_str())) {
        (Some(text), _) if block["type"] == "text" => text.into(),
        (Some(text), _) => format!("[{label}]\n{text}"),
        (None, Some(base64)) => {
            format!("[{label}, {} bytes, not shown]", base64.trim_end_matches('=').len() * 3 / 4)
        }
        (None, None) => format!("[{label}]"),
    }
}
