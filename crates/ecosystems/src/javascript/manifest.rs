//! Moves the runner's settings between two versions of a manifest. The result is `None` if they agree, or if a version
//! cannot be parsed.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

const PACKAGE_KEYS: [&str; 11] =
    ["eslintConfig", "eslintIgnore", "xo", "scripts", "jest", "mocha", "vitest", "ava", "tap", "c8", "nyc"];

pub(super) fn package(code: &str, tests: &str) -> Option<String> {
    let (Entries(mut ours), Entries(theirs)) =
        (serde_json::from_str(code).ok()?, serde_json::from_str(tests).ok()?);
    let setting = |entries: &[(String, &RawValue)], key: &str| {
        let raw = entries.iter().rfind(|(name, _)| name == key)?.1.get();
        Some(serde_json::from_str(raw).unwrap_or_else(|_| serde_json::Value::from(raw)))
    };
    if PACKAGE_KEYS.iter().all(|key| setting(&ours, key) == setting(&theirs, key)) {
        return None;
    }
    ours.retain(|(key, _)| !PACKAGE_KEYS.contains(&key.as_str()));
    ours.extend(theirs.into_iter().filter(|(key, _)| PACKAGE_KEYS.contains(&key.as_str())));
    let lines: Vec<_> =
        ours.iter().map(|(key, value)| format!("  {}: {value}", serde_json::Value::from(&**key))).collect();
    Some(format!("{{\n{}\n}}\n", lines.join(",\n")))
}

/// An object's members as they were written, since the order of keys under `exports` has a meaning.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
