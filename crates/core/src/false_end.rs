//! The ways in which a model's reply can end without being a request to finish.
//!
//! These shapes are stored. Add variants, and never rename or remove one.

use serde::{Deserialize, Serialize};

use crate::{ErrorCode, Problem};

/// Why the end of a reply says nothing about whether the work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FalseEnd {
    /// The reply has neither words nor a call.
    Empty,
    /// The model declined, or the provider's filter stopped it.
    Refusal,
    /// The server gave a stop reason that Provost does not know.
    UnknownStop,
    /// The model tried to call a tool, and the server delivered no call.
    UnparsedCall,
    /// The reply reached its output cap, or the provider paused it.
    CutOff,
}

impl FalseEnd {
    /// What the worker is told, so that it can go on.
    pub(crate) fn nudge(self) -> String {
        let what = match self {
            Self::Empty => "Your reply was empty.",
            Self::Refusal => "Your reply ended as a refusal, or was stopped by the provider's filter.",
            Self::UnknownStop | Self::CutOff => "Your reply may have stopped before its end.",
            Self::UnparsedCall => {
                "Your reply looks like a tool call, but it arrived as text, so nothing was run. Use the \
                 tool-calling interface."
            }
        };
        format!("{what} The task is still open. Go on with it or, if it is done, call finish.")
    }

    /// Why a run that ends on such a reply is blocked.
    pub fn problem(self) -> Problem {
        const RETRY: &str = "resume to try again, or with --model to try another model";
        let (code, what, hint) = match self {
            Self::Empty => (ErrorCode::EmptyReply, "the model's reply was empty", RETRY),
            Self::Refusal => (
                ErrorCode::ModelRefused,
                "the model refused, or the provider's filter stopped its reply",
                "`provost log --full` shows the reply; resume with --message to explain the task, or with --model",
            ),
            Self::UnknownStop => (
                ErrorCode::UnknownStop,
                "the model's reply ended for a reason that Provost does not know",
                RETRY,
            ),
            Self::UnparsedCall => (
                ErrorCode::UnparsedCall,
                "the model's tool call arrived as text",
                "check that the server has tool calling turned on for this model, then resume",
            ),
            Self::CutOff => (
                ErrorCode::ReplyCutOff,
                "the model's last reply was cut off",
                "raise `max_output_tokens` under [model], then resume with --task",
            ),
        };
        Problem::new(code, format!("{what}, so the work is not taken as finished"), hint)
    }
}
