//! The ways in which choosing or calling a model fails, each with what to do about it.

use std::time::Duration;

use crate::Pace;

/// The model's settings cannot work. Nothing was sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SetupError {
    pub message: String,
    pub hint: String,
}

impl SetupError {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

/// One attempt at a reply failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// Stable, and listed in `docs/models.md`.
    pub code: &'static str,
    pub message: String,
    pub hint: String,
    /// Whether the same request may succeed later.
    pub retryable: bool,
    /// How long the provider asked us to wait.
    pub retry_after: Option<Duration>,
    /// False when nothing was sent, or the provider refused with an error status.
    pub maybe_billed: bool,
    pub pace: Box<Pace>,
    /// The size of the context in tokens, where an overflow states it.
    pub window: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Unauthorized,
    Forbidden,
    NotFound,
    BadRequest,
    Redirected,
    ContextOverflow,
    OutOfCredit,
    RateLimited,
    Overloaded,
    ServerError,
    Unreachable,
    Stalled,
    StreamEndedEarly,
    StreamError,
    MalformedReply,
    ReplyTooLarge,
    Cancelled,
}

impl Failure {
    /// An attempt counts as billed until [`CallError::unbilled`] says otherwise.
    pub(crate) fn error(self, message: impl Into<String>) -> CallError {
        const LATER: &str = "the fault is on the server's side; try again later";
        let (code, retryable, hint) = match self {
            Self::Unauthorized => {
                ("unauthorized", false, "put the key in a variable and name that in `model.key_env`")
            }
            Self::Forbidden => ("forbidden", false, "check that the key's account may use this model"),
            Self::NotFound => ("not_found", false, "check `model.name`, `model.url` and `model.api`"),
            Self::BadRequest => {
                ("bad_request", false, "check that the model supports tools and the `[model]` settings")
            }
            Self::Redirected => ("redirected", false, "set `model.url` to the final address"),
            Self::ContextOverflow => (
                "context_overflow",
                false,
                "use a larger context or a smaller `model.max_output_tokens`, or split the task",
            ),
            Self::OutOfCredit => ("out_of_credit", false, "add credit, or raise the provider's spend limit"),
            Self::RateLimited => ("rate_limited", true, "wait, or run fewer tasks on this key at once"),
            Self::Overloaded => ("overloaded", true, LATER),
            Self::ServerError => ("server_error", true, LATER),
            Self::Unreachable => {
                ("unreachable", true, "check that the server is running, then `model.url` and any proxy")
            }
            Self::Stalled => ("stalled", true, "if the model is merely slow, raise `model.stall`"),
            Self::StreamEndedEarly => {
                ("stream_ended_early", true, "if this recurs, check the server's log and any proxy's limits")
            }
            Self::StreamError => ("stream_error", true, LATER),
            Self::MalformedReply => {
                ("malformed_reply", true, "check that `model.url` is a model server that speaks `model.api`")
            }
            Self::ReplyTooLarge => {
                ("reply_too_large", false, "check that the server honours `model.max_output_tokens`")
            }
            Self::Cancelled => ("cancelled", false, "resume the run to ask the model again"),
        };
        let (message, hint) = (message.into(), hint.to_owned());
        CallError {
            code,
            message,
            hint,
            retryable,
            retry_after: None,
            maybe_billed: true,
            pace: Box::default(),
            window: None,
        }
    }
}

impl CallError {
    /// The provider asks for fewer calls. An account that is out of money is not that.
    pub fn is_rate_limit(&self) -> bool {
        self.code == "rate_limited"
    }

    /// A shorter history may succeed.
    pub fn is_overflow(&self) -> bool {
        self.code == "context_overflow"
    }

    pub(crate) fn unbilled(self) -> Self {
        Self { maybe_billed: false, ..self }
    }
}
