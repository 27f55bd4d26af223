//! Puts a tool's schema in a form that every API takes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// One of these at the top of one tool's schema makes Anthropic or OpenAI refuse the whole request.
const REFUSED_AT_TOP: [&str; 6] = ["allOf", "anyOf", "const", "enum", "not", "oneOf"];

/// What is taken out of the schema is told in the description. Calls are still held to the original.
pub(crate) fn portable(tool: &ToolSpec) -> ToolSpec {
    let mut tool = tool.clone();
    let Some(schema) = tool.schema.as_object_mut() else { return tool };
    schema.entry("type").or_insert("object".into());
    let rules: Map<_, _> = REFUSED_AT_TOP.iter().filter_map(|name| schema.remove_entry(*name)).collect();
    if rules.is_empty() {
        return tool;
    }
    if let Value::Object(own) = schema.entry("properties").or_insert(json!({})) {
        for (name, forms) in members_of_branches(&rules) {
            let any = if let [sole] = forms[..] { sole.clone() } else { json!({"anyOf": forms}) };
            own.entry(name).or_insert(any);
        }
    }
    tool.description += &format!("\n\nIts arguments must also fit this schema: {}", Value::from(rules));
    tool
}

/// Each member that some branch names, with every form that it has in one.
fn members_of_branches(rules: &Map<String, Value>) -> BTreeMap<&str, Vec<&Value>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    let branches = rules.values().filter_map(Value::as_array).flatten();
    for (name, form) in branches.filter_map(|branch| branch["properties"].as_object()).flatten() {
        let forms = members.entry(name.as_str()).or_default();
        if !forms.contains(&form) {
            forms.push(form);
        }
    }
    members
}

/// A tool as the model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_members_of_alternatives_move_to_the_top_and_the_rule_into_the_description() {
        let rule = json!({"oneOf": [
            {"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}},
            {"properties": {"by": {"const": "url"}}},
        ]});
        let tool =
            portable(&ToolSpec { name: "get".into(), description: "Gets.".into(), schema: rule.clone() });
        let members =
            json!({"by": {"anyOf": [{"const": "id"}, {"const": "url"}]}, "id": {"type": "integer"}});
        assert_eq!(tool.schema, json!({"type": "object", "properties": members}));
        assert_eq!(tool.description, format!("Gets.\n\nIts arguments must also fit this schema: {rule}"));
        assert_eq!(portable(&tool), tool);
    }
}
