//! Tries a policy on actions for which the operator has written down the answer.

use provost_core::{Decision, ErrorCode, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Act, Policies, Question, Source, source::Text};

const HINT: &str =
    r#"an example reads: [[example]], act = "effect", name = "push", expect = "ask", one to a line"#;

/// An example that has been tried. It passed if `got` is `expected`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Example {
    /// The example's `title`, or else its action's `name`.
    pub name: String,
    pub expected: Decision,
    pub got: Decision,
    pub rule: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Examples {
    #[serde(default)]
    example: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    title: Option<String>,
    act: Act,
    name: String,
    expect: Decision,
    resource: Option<String>,
    class: Option<Class>,
    #[serde(default)]
    auto: bool,
    #[serde(default)]
    changes_ci: bool,
    #[serde(default)]
    arguments: Map<String, Value>,
    #[serde(default)]
    agent: String,
    #[serde(default)]
    user: String,
    #[serde(default)]
    repo: String,
}

/// A type of its own, so that a mistyped class is refused with its line.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Class {
    None,
    Reversible,
    Compensable,
    Irreversible,
}

impl Written {
    fn question(self) -> Question {
        let Self { act, name, auto, changes_ci, agent, user, repo, .. } = self;
        let outside = matches!(act, Act::Effect | Act::Undo);
        let class = match self.class.unwrap_or(if outside { Class::Irreversible } else { Class::None }) {
            Class::None => "none",
            Class::Reversible => "reversible",
            Class::Compensable => "compensable",
            Class::Irreversible => "irreversible",
        };
        let resource = self.resource.unwrap_or_else(|| "workspace".to_owned());
        let (class, arguments) = (class.to_owned(), self.arguments.into());
        Question { act, name, resource, class, auto, changes_ci, arguments, agent, user, repo }
    }
}

impl Policies {
    /// Decides each `[[example]]` of a TOML file.
    pub fn try_examples(&self, examples: &Source, now_ms: u64) -> Result<Vec<Example>, Problem> {
        let text = Text::read(examples, ErrorCode::BadExamples)?;
        let Examples { example: written } = toml::from_str(&text.body).map_err(|error| {
            text.syntax_problem(error.span().map_or(0, |span| span.start), error.message(), HINT)
        })?;
        if written.is_empty() {
            return Err(text.problem(0, "there are no examples, so nothing would be checked", HINT));
        }
        let tried = written.into_iter().map(|mut example| {
            let (name, expected) =
                (example.title.take().unwrap_or_else(|| example.name.clone()), example.expect);
            let (got, rule) = self.decide(&example.question(), now_ms);
            Example { name, expected, got, rule }
        });
        Ok(tried.collect())
    }
}
