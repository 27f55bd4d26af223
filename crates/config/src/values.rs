//! Kinds of value in a settings file. Each checks itself as it is read, so its error names the line.

use std::{
    fmt,
    path::{Component, Path},
    str::FromStr,
    time::Duration,
};

use provost_core::{ErrorCode, Money, PathGlobs, Problem};
use provost_models::MAX_TOOL_NAME_BYTES;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The name of a fleet's queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[A-Za-z0-9._-]{1,100}$"))]
pub struct QueueName(pub String);

impl TryFrom<String> for QueueName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        queue_name(&name).map(Self)
    }
}

pub fn queue_name(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    match is_plain && (1..=100).contains(&name.len()) {
        true => Ok(name.into()),
        false => Err(format!(
            "`{name:.100}` is no queue's name, which has up to 100 letters, digits, `-`, `_` and `.`"
        )),
    }
}

/// A length of time, such as `90s`, `30m` or `1h 30m`. A bare number is in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub struct Span(pub Duration);

impl Span {
    /// Longer than anything sensible, and short enough that no sum overflows.
    const MAX: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

    pub fn duration(self) -> Duration {
        self.0
    }

    pub fn millis(self) -> u64 {
        self.0.as_millis() as u64
    }

    /// Reads an age, which unlike a limit may be zero.
    pub fn parse_age(text: &str) -> Result<Self, String> {
        Self::at_least(Duration::ZERO, text)
    }

    fn at_least(least: Duration, text: &str) -> Result<Self, String> {
        let in_words = || {
            let span: jiff::Span = text.trim().parse().ok()?;
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        };
        let duration = text.trim().parse().ok().map(Duration::from_secs).or_else(in_words);
        match duration {
            Some(duration) if duration > Self::MAX => Err(format!(
                "`{text}` is longer than the most, which is {} days",
                Self::MAX.as_secs() / 86_400
            )),
            Some(duration) if duration >= least => Ok(Self(duration)),
            _ => Err(format!("`{text}` is not a length of time, such as \"90s\", \"30m\" or \"2h\"")),
        }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::at_least(Duration::from_millis(1), text)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}ms", self.millis()))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Span;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a length of time, such as \"30m\"")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Span, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<Span, E> {
                self.visit_str(&seconds.to_string())
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(extend("minimum" = 0))]
pub struct Dollars(pub Money);

impl Dollars {
    pub(super) fn rounded_up(self) -> u64 {
        self.0.dollars().ceil() as u64
    }
}

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(dollars: f64) -> Result<Self, String> {
        Money::from_dollars(dollars).map(Self).ok_or_else(|| format!("{dollars} is not an amount of money"))
    }
}

impl From<Dollars> for f64 {
    fn from(dollars: Dollars) -> Self {
        dollars.0.dollars()
    }
}

/// A glob over paths in the repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Glob(pub String);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(glob: String) -> Result<Self, String> {
        let glob = glob.trim().to_owned();
        // Such a pattern would match nothing, and a secret that it was meant to hide would be shown.
        if glob.is_empty()
            || glob.starts_with(['!', '~'])
            || glob.contains('\\')
            || glob.split('/').any(|part| part == "..")
        {
            return Err(format!(
                "`{glob}` must be a path or glob within the repository, with `/` between folders and no `!`"
            ));
        }
        let glob = if glob.trim_end_matches('/') == "." { "**".into() } else { glob };
        PathGlobs::new(std::slice::from_ref(&glob))
            .map_err(|error| format!("`{glob}` is not a glob: {}", error.kind()))?;
        Ok(Self(glob))
    }
}

/// A folder in the repository, without `.` parts or a final `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Subfolder(pub String);

impl TryFrom<String> for Subfolder {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let parts =
            Path::new(&path).components().filter(|part| *part != Component::CurDir).map(|part| match part {
                Component::Normal(name) => Ok(name.to_string_lossy()),
                _ => Err(format!("`{path}` must be a folder within the repository")),
            });
        Ok(Self(parts.collect::<Result<Vec<_>, _>>()?.join("/")))
    }
}

/// A number of bytes, such as `512M` or `2 GiB`. Each unit is 1,024 of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Size(pub u64);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a size, such as \"512M\" or \"2G\"")]
enum Written {
    Bytes(u64),
    Words(String),
}

impl Size {
    /// A smaller one is a slip, such as a number of megabytes without its unit.
    const MIN_BYTES: f64 = 64.0 * 1024.0;
    const MAX_BYTES: f64 = (1_u64 << 50) as f64;
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
        let unit = unit.strip_suffix('b').unwrap_or(unit);
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|known| *known == unit.strip_suffix('i').unwrap_or(unit));
        let bytes = number
            .trim()
            .parse::<f64>()
            .ok()
            .zip(power)
            .map(|(count, power)| count * 1024_f64.powi(power as i32));
        let sensible = bytes.filter(|bytes| (Self::MIN_BYTES..=Self::MAX_BYTES).contains(bytes));
        sensible
            .map(|bytes| Self(bytes as u64))
            .ok_or_else(|| format!("`{text}` is not a size of 64K or more, such as \"512M\" or \"2G\""))
    }
}

impl TryFrom<Written> for Size {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Bytes(bytes) => bytes.to_string().parse(),
            Written::Words(words) => words.parse(),
        }
    }
}

impl From<Size> for Written {
    fn from(size: Size) -> Self {
        Self::Bytes(size.0)
    }
}

/// An entry of `allow_hosts`, in its one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct HostName(pub String);

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let rule = text.trim().parse::<provost_broker::HostRule>();
        rule.map(|rule| Self(rule.to_string()))
            .map_err(|problem| format!("{}; {}", problem.message, problem.hint))
    }
}

pub fn check_name(kind: &str, name: &str) -> Result<(), Problem> {
    let is_plain = (1..=MAX_TOOL_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_plain
        && !RESERVED.contains(&name)
        && provost_tools::contracts().iter().all(|contract| contract.name != name)
    {
        return Ok(());
    }
    Err(bad(
        format!("a {kind} cannot be called `{name}`"),
        &format!("use up to {MAX_TOOL_NAME_BYTES} letters, digits, `_` and `-`, and no built-in tool's name"),
    ))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Approval {
    #[default]
    Ask,
    Auto,
}

pub(crate) fn bad(message: impl Into<String>, hint: &str) -> Problem {
    Problem::new(ErrorCode::BadSettings, message, hint)
}

/// Names that policy and the model already know as something else.
pub(super) const RESERVED: [&str; 3] = ["push", "pull_request", "publish"];
