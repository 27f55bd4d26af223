//! The JSON Schema of a task file, for editors, made from the types that read the file.

use std::borrow::Cow;

use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema, transform::RecursiveTransform,
};
use serde_json::{Value, json};

use crate::{Layer, Size, Span};

/// The JSON Schema of a task file. `provost.toml` and `config.toml` have the same keys.
pub fn task_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(for_toml)).into_generator();
    let mut schema = generator.into_root_schema_for::<Layer>();
    schema.insert("title".into(), "Provost task file".into());
    schema
        .insert("description".into(), "A task file. provost.toml and config.toml have the same keys.".into());
    schema.into()
}

/// Removes `null`, which TOML lacks, and what describes a Rust type and not the file.
fn for_toml(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, _| !["default", "format"].contains(&keyword.as_str()));
    if let Some(Value::Array(mut choices)) = schema.remove("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        match &mut choices[..] {
            [Value::Object(only)] => {
                only.iter().for_each(|(keyword, value)| _ = schema.entry(keyword).or_insert(value.clone()))
            }
            _ => _ = schema.insert("anyOf".into(), choices.into()),
        }
    }
    for keyword in ["type", "enum"] {
        if let Some(Value::Array(values)) = schema.get_mut(keyword) {
            values.retain(|value| *value != json!("null") && !value.is_null());
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema.insert("type".into(), only.clone());
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"], "examples": ["90s", "1h 30m"]})
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"], "examples": ["512M", "2G"]})
    }
}
