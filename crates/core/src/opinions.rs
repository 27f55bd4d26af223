//! Questions that wait for a model's opinion before a verdict can stand.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use serde::{Deserialize, Serialize};

use crate::{Digest, Text};

/// Tokens allowed for the instructions that go with each question.
pub const MAX_JUDGE_PROMPT_BYTES: u64 = 2_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inquiry {
    /// What the model is told in place of a judge's instructions. No longer than those may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Digest>,
    /// What the answers are to be added to.
    pub case: Digest,
    pub questions: Vec<Text>,
    /// The answers, in the order of the questions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Digest>,
}

impl Inquiry {
    pub(crate) fn next_question(&self) -> Option<Text> {
        self.questions.get(self.answers.len()).copied()
    }
}
