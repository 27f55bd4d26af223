//! Writes times for people.

/// In UTC, to the second.
pub fn to_the_second(ms: i64) -> String {
    jiff::Timestamp::from_second(ms / 1000).unwrap_or(jiff::Timestamp::MAX).to_string()
}
