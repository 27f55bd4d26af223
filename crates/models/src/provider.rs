//! The providers that can be chosen by name, and what each needs.

use std::fmt;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
    OpenRouter,
    Ollama,
}

pub(crate) struct Profile {
    pub name: &'static str,
    pub base: &'static str,
    /// The variable by which the provider's own SDK is pointed at another server.
    pub base_env: Option<&'static str>,
    pub key_env: Option<&'static str>,
    /// The preferred one comes first.
    pub apis: &'static [Api],
    pub default_model: Option<&'static str>,
}

impl Provider {
    /// Every provider, in the order in which their keys are looked for.
    pub(crate) const ALL: [Self; 5] =
        [Self::Anthropic, Self::OpenAi, Self::Gemini, Self::OpenRouter, Self::Ollama];

    pub(crate) fn profile(self) -> Profile {
        match self {
            Self::Anthropic => Profile {
                name: "anthropic",
                base: "https://api.anthropic.com/v1",
                base_env: Some("ANTHROPIC_BASE_URL"),
                key_env: Some("ANTHROPIC_API_KEY"),
                apis: &[Api::Messages],
                default_model: Some("claude-opus-5-5"),
            },
            Self::OpenAi => Profile {
                name: "openai",
                base: "https://api.openai.com/v1",
                base_env: Some("OPENAI_BASE_URL"),
                key_env: Some("OPENAI_API_KEY"),
                apis: &[Api::Responses, Api::Chat],
                default_model: Some("gpt-6.2-sol"),
            },
            Self::Gemini => Profile {
                name: "gemini",
                base: "https://generativelanguage.googleapis.com/v1beta/openai",
                base_env: None,
                key_env: Some("GEMINI_API_KEY"),
                apis: &[Api::Chat],
                default_model: Some("gemini-4-neon"),
            },
            Self::OpenRouter => Profile {
                name: "openrouter",
                base: "https://openrouter.ai/api/v1",
                base_env: None,
                key_env: Some("OPENROUTER_API_KEY"),
                apis: &[Api::Chat, Api::Messages, Api::Responses],
                default_model: Some("anthropic/claude-opus-5.5"),
            },
            Self::Ollama => Profile {
                name: "ollama",
                base: "http://127.0.0.1:11434/v1",
                base_env: None,
                key_env: None,
                apis: &[Api::Chat, Api::Messages, Api::Responses],
                default_model: None,
            },
        }
    }

    pub(crate) fn base(self) -> Url {
        Url::parse(self.profile().base).expect("a provider's address is a URL")
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| provider.profile().name.eq_ignore_ascii_case(name))
    }

    /// The provider whose own server this is.
    pub(crate) fn serving(url: &Url) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| provider.base().origin() == url.origin())
    }

    /// The provider that makes a model of this name. `gemini-x:7b` and `gpt-oss-20b` are open weights,
    /// which run elsewhere.
    pub(crate) fn maker_of(model: &str) -> Option<Self> {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| model.starts_with(prefix));
        let o_series = matches!(model.as_bytes(), [b'o', b'1'..=b'9'] | [b'o', b'1'..=b'9', b'-', ..]);
        if starts(&["ft:"]) {
            Some(Self::OpenAi)
        } else if model.contains(':') || starts(&["gpt-oss"]) {
            None
        } else if starts(&["claude-"]) {
            Some(Self::Anthropic)
        } else if o_series || starts(&["gpt-", "chatgpt-", "codex-"]) {
            Some(Self::OpenAi)
        } else if starts(&["gemini-", "models/gemini-"]) {
            Some(Self::Gemini)
        } else {
            None
        }
    }
}

/// How a model is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    /// OpenAI's chat completions, and the many servers that imitate it.
    Chat,
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
    /// No model: proposals are played from a file.
    Script,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Chat => "chat",
            Self::Messages => "messages",
            Self::Responses => "responses",
            Self::Script => "script",
        })
    }
}
