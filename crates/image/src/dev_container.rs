//! Reads the parts of a repository's `devcontainer.json` that Provost can use.

use jsonc_parser::ParseOptions;
use provost_core::{ErrorCode, Problem, decode_text, file_name, read_within, shell_quote, syntax_hint};
use serde_json::Value;

use crate::error::quoted;

const MAX_DEV_CONTAINER_BYTES: usize = 1 << 20;
/// The specification's places for the file, in its order.
const PATHS: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
/// The commands that finish a new container, in the order in which they run.
const CREATE_COMMANDS: [&str; 3] = ["onCreateCommand", "updateContentCommand", "postCreateCommand"];
/// The keys that change what a container holds, and that Provost cannot honour.
const UNSUPPORTED: [&str; 9] = [
    "build",
    "dockerFile",
    "dockerComposeFile",
    "features",
    "initializeCommand",
    "postStartCommand",
    "remoteEnv",
    "mounts",
    "runArgs",
];
const HINT: &str = "correct the file, as the dev container specification describes it";

/// A repository's dev container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DevContainer {
    /// The file's path in the repository.
    pub path: &'static str,
    /// The image's name as it is written, which may not be a valid [`ImageName`](crate::ImageName).
    pub image: Option<String>,
    /// The create commands as one bash script, which stops at the first that fails.
    pub setup: Option<String>,
    /// The variables of `containerEnv`.
    pub env: Vec<(String, String)>,
    /// The keys that Provost cannot honour, such as `features` or `containerEnv.PATH`.
    pub unsupported: Vec<String>,
}

impl DevContainer {
    /// `read` gives the repository's file at a path. `workspace` is the repository's place in the sandbox, for
    /// `${containerWorkspaceFolder}`.
    pub fn find(read: &dyn Fn(&str) -> Option<Vec<u8>>, workspace: &str) -> Result<Option<Self>, Problem> {
        let Some((path, bytes)) = PATHS.into_iter().find_map(|path| Some((path, read(path)?))) else {
            return Ok(None);
        };
        let found = Self::from_json(path, &parse(path, &bytes)?, workspace);
        found.map(Some).map_err(|why| Problem::new(ErrorCode::BadSettings, format!("{path}: {why}"), HINT))
    }

    fn from_json(path: &'static str, file: &Value, workspace: &str) -> Result<Self, String> {
        if !file.is_object() {
            return Err("it must hold an object".into());
        }
        let image = match &file["image"] {
            Value::Null => None,
            Value::String(image) => Some(substitute(image, workspace)),
            _ => return Err("`image` must be a string".into()),
        };
        let mut commands = Vec::new();
        for key in CREATE_COMMANDS {
            let forms =
                file[key].as_object().map_or_else(|| vec![&file[key]], |named| named.values().collect());
            for form in forms.into_iter().filter(|form| !is_empty(form)) {
                let malformed =
                    || format!("`{key}` must be a string, an array of strings, or an object of those");
                commands.push(command(form, workspace).ok_or_else(malformed)?);
            }
        }
        let mut unsupported: Vec<_> =
            UNSUPPORTED.into_iter().filter(|key| !is_empty(&file[key])).map(String::from).collect();
        let (variables, mut env) = (&file["containerEnv"], Vec::new());
        if !variables.is_object() && !variables.is_null() {
            return Err("`containerEnv` must be an object".into());
        }
        for (name, value) in variables.as_object().into_iter().flatten() {
            match variable(name, value, workspace) {
                Some(value) => env.push((name.clone(), value)),
                None => unsupported.push(format!("containerEnv.{}", quoted(name))),
            }
        }
        Ok(Self {
            path,
            image,
            setup: (!commands.is_empty()).then(|| commands.join(" &&\n")),
            env,
            unsupported,
        })
    }
}

fn parse(path: &str, bytes: &[u8]) -> Result<Value, Problem> {
    let text = read_within(path, Ok(bytes), MAX_DEV_CONTAINER_BYTES)
        .and_then(|bytes| decode_text(path, &bytes))
        .map_err(|problem| Problem { code: ErrorCode::BadSettings, ..problem })?;
    // A comma that is missing from a command's array is more likely a slip than two words.
    let options = ParseOptions { allow_missing_commas: false, ..Default::default() };
    jsonc_parser::parse_to_serde_value(&text, &options).map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        let message = format!("{path}, line {line}, column {column}: {}", error.kind());
        Problem::new(ErrorCode::BadSettings, message, syntax_hint(&text, line, HINT))
    })
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// One command as a line of bash. The specification gives a string to `/bin/sh`, and runs an array without a shell.
fn command(form: &Value, workspace: &str) -> Option<String> {
    let word = |value: &Value| Some(shell_quote(&substitute(value.as_str()?, workspace)));
    Some(match form.as_array() {
        Some(words) => format!("(exec -- {})", words.iter().map(word).collect::<Option<Vec<_>>>()?.join(" ")),
        None => format!("/bin/sh -c {}", word(form)?),
    })
}

/// A variable's value, unless no process could be given it or it refers to another, which nothing would expand.
fn variable(name: &str, value: &Value, workspace: &str) -> Option<String> {
    let value = match value {
        Value::String(text) => substitute(text, workspace),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => return None,
    };
    let is_name = !name.is_empty() && !name.contains(['=', '\0']);
    (is_name && !value.contains('\0') && !value.contains("${")).then_some(value)
}

/// Replaces the specification's variables, and leaves any other for the shell. The operator's variables count as
/// unset, since a repository may not read them.
fn substitute(text: &str, workspace: &str) -> String {
    let mut pieces = text.split("${");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(variable, rest)| {
            let value = match variable.splitn(3, ':').collect::<Vec<_>>()[..] {
                ["containerWorkspaceFolder" | "localWorkspaceFolder"] => workspace,
                ["containerWorkspaceFolderBasename" | "localWorkspaceFolderBasename"] => file_name(workspace),
                ["localEnv", _] => "",
                ["localEnv", _, default] => default,
                _ => return None,
            };
            Some([value, rest])
        });
        result.extend(known.unwrap_or(["${", piece]));
    }
    result
}
