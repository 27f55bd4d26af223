//! Compares an answer with the one that an earlier version gave.

use serde_json::Value;

/// Sentences for people, which a later version may word otherwise.
const PROSE: [&str; 8] = ["hint", "label", "message", "next", "not_done", "reason", "why", "excerpt"];

/// A later answer may have more members, and nothing less or other.
#[track_caller]
pub(crate) fn assert_within(then: &Value, now: &Value, place: &str) {
    match (then, now) {
        (Value::Object(members), _) => members
            .iter()
            .filter(|(name, _)| !PROSE.contains(&name.as_str()))
            .for_each(|(name, value)| assert_within(value, &now[name], &format!("{place}.{name}"))),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).for_each(|(then, now)| assert_within(then, now, place))
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}
