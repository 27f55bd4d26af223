//! Plays proposals from a file, in place of a model.

use std::{fs::File, path::Path};

use provost_core::{decode_text, read_within, syntax_hint};
use serde::Deserialize;
use serde_json::{Map, value::RawValue};

use crate::{SetupError, reply::Part};

const MAX_SCRIPT_BYTES: usize = 64 << 20;
const ENDED: &str = "The script has ended.";
const FORMAT: &str = r#"a script is a JSON array, or JSON lines, of turns such as {"tool": "bash", "arguments": {"command": "ls"}} or {"text": "…", "calls": […]}"#;

pub(crate) struct Script(Vec<Vec<Part>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a turn")]
struct Turn {
    text: Option<String>,
    calls: Option<Vec<Call>>,
    tool: Option<String>,
    arguments: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a call")]
struct Call {
    tool: String,
    arguments: Option<Box<RawValue>>,
}

/// What is wrong with a script, and on which line.
struct Flaw(usize, String);

impl Script {
    pub(crate) fn load(path: &Path) -> Result<Self, SetupError> {
        let name = path.display().to_string();
        let text = read_within(&name, File::open(path), MAX_SCRIPT_BYTES)
            .and_then(|bytes| decode_text(&name, &bytes))
            .map_err(|problem| SetupError::new(format!("cannot read the script {problem}"), problem.hint))?;
        Self::parse(&text).map_err(|Flaw(line, what)| {
            SetupError::new(format!("{name}, line {line}: {what}"), syntax_hint(&text, line, FORMAT))
        })
    }

    fn parse(text: &str) -> Result<Self, Flaw> {
        let turns: Result<Vec<&RawValue>, _> = match text.trim_start().chars().next() {
            None => return Err(Flaw(1, "the script is empty".into())),
            Some('[') => serde_json::from_str(text),
            Some(_) => serde_json::Deserializer::from_str(text).into_iter().collect(),
        };
        let turns = turns.map_err(|error| Flaw::from_json(&error))?.into_iter().map(|turn| {
            parts(turn.get()).map_err(|Flaw(line, what)| {
                // Each turn is a slice of the text, so its address gives its place.
                let before = &text[..turn.get().as_ptr().addr() - text.as_ptr().addr()];
                Flaw(before.matches('\n').count() + line, what)
            })
        });
        turns.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn turn(&self, number: usize) -> Vec<Part> {
        self.0.get(number).cloned().unwrap_or_else(|| vec![Part::text(ENDED)])
    }
}

fn parts(turn: &str) -> Result<Vec<Part>, Flaw> {
    let flaw = |what: &str| Err(Flaw(1, what.to_owned()));
    let Turn { text, calls, tool, arguments } =
        serde_json::from_str(turn).map_err(|e| Flaw::from_json(&e))?;
    let calls = match (calls, tool) {
        (Some(_), Some(_)) => return flaw("a turn has either `calls` or `tool`, not both"),
        (None, Some(tool)) => vec![Call { tool, arguments }],
        (_, None) if arguments.is_some() => return flaw("`arguments` needs `tool` beside it"),
        (None, None) if text.is_none() => return flaw("a turn needs `text`, `calls` or `tool`"),
        (calls, None) => calls.unwrap_or_default(),
    };
    let calls = calls.into_iter().map(|Call { tool, arguments }| {
        let json = arguments.as_deref().map_or("{}", RawValue::get);
        // A string is the arguments' own text, so that a script can make a malformed call.
        let arguments = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
        Part::call(String::new(), tool, arguments, Map::new())
    });
    Ok(text.map(Part::text).into_iter().chain(calls).collect())
}

impl Flaw {
    fn from_json(error: &serde_json::Error) -> Self {
        let message = error.to_string();
        let what = message.rsplit_once(" at line ").map_or(message.as_str(), |(what, _)| what);
        Self(error.line().max(1), what.to_owned())
    }
}
