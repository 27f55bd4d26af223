//! What each tool promises. The schemas are generated from the types that calls are parsed into.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{bash::Bash, call::Finish, edit::Edit, files};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contract {
    pub name: String,
    pub description: String,
    pub schema: Value,
    effect: Effect,
    recovery: Recovery,
}

/// What a call can change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Effect {
    None,
    /// Only the disposable workspace.
    Reversible,
}

/// How to learn afterwards what a call did whose end was not seen.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Recovery {
    /// There is no way, so it stays unknown and is never repeated by Provost.
    Opaque,
}

pub fn contracts() -> Vec<Contract> {
    vec![
        contract::<Bash>("bash", Effect::Reversible),
        contract::<files::Read>("read", Effect::None),
        contract::<files::Write>("write", Effect::Reversible),
        contract::<Edit>("edit", Effect::Reversible),
        contract::<files::Search>("search", Effect::None),
        contract::<Finish>("finish", Effect::None),
    ]
}

/// The type's own documentation is the tool's description.
fn contract<T: JsonSchema>(name: &str, effect: Effect) -> Contract {
    let settings = SchemaSettings::draft07().with(|settings| settings.meta_schema = None);
    let mut schema =
        settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    let description =
        schema.remove("description").and_then(|text| text.as_str().map(str::to_owned)).unwrap_or_default();
    Contract { name: name.into(), description, schema: schema.into(), effect, recovery: Recovery::Opaque }
}

/// Keeps to the part of JSON Schema that every provider takes.
fn simplify(schema: &mut Schema) {
    schema.remove("format");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Array(types)) = schema.get("type").cloned() {
        types.into_iter().find(|kind| kind != "null").and_then(|kind| schema.insert("type".into(), kind));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn schemas_match_the_published_interface() {
        let expected = [
            ("bash", json!(["command"]), 2),
            ("read", json!(["path"]), 3),
            ("write", json!(["path", "content"]), 2),
            ("edit", json!(["path", "old", "new"]), 3),
            ("search", json!(["pattern"]), 2),
            ("finish", json!(["summary"]), 1),
        ];
        for (contract, (name, required, members)) in super::contracts().iter().zip(expected) {
            assert_eq!((contract.name.as_str(), &contract.schema["required"]), (name, &required));
            let properties = contract.schema["properties"].as_object().unwrap();
            assert_eq!(properties.len(), members);
            assert!(properties.values().all(|member| member["type"].is_string()), "{name}");
            assert!(!contract.description.is_empty());
        }
    }
}
