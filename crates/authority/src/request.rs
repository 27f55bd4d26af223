//! Puts a question in the terms of the schema.

use std::{collections::HashSet, error::Error, sync::LazyLock};

use cedar_policy::{
    Context, Entities, Entity, EntityId, EntityTypeName, EntityUid, Request, RestrictedExpression as Literal,
};
use serde_json::Value;

use crate::{Act, Question};

static TYPES: LazyLock<[EntityTypeName; 5]> = LazyLock::new(|| {
    ["User", "Agent", "Action", "Resource", "Arguments"].map(|name| name.parse().expect("a plain name"))
});

pub(crate) fn build(question: &Question) -> Result<(Request, Entities), Box<dyn Error>> {
    let uid =
        |kind: &EntityTypeName, id: &str| EntityUid::from_type_name_and_id(kind.clone(), EntityId::new(id));
    let text = |text: &str| Literal::new_string(text.to_owned());
    let [user, agent, action, resource, arguments] = &*TYPES;
    let (agent, resource) = (uid(agent, &question.agent), uid(resource, &question.resource));
    let arguments = uid(arguments, "");

    let tags = question.arguments.as_object().into_iter().flatten().filter_map(|(name, value)| match value {
        Value::Null => None,
        Value::String(value) => Some((name.clone(), text(value))),
        other => Some((name.clone(), Literal::new_string(other.to_string()))),
    });
    let entities = [
        Entity::new_no_attrs(agent.clone(), HashSet::from([uid(user, &question.user)])),
        Entity::new_with_tags(resource.clone(), [("name".to_owned(), text(&question.resource))], [], [])?,
        Entity::new_with_tags(arguments.clone(), [], [], tags)?,
    ];

    let argument = |name: &str| question.arguments[name].as_str().unwrap_or_default();
    let path = match argument("path") {
        path if question.act == Act::Tool && !path.is_empty() => plain_path(&question.repo, path),
        path => path.to_owned(),
    };
    let context = [
        ("name", text(&question.name)),
        ("class", text(&question.class)),
        ("auto", Literal::new_bool(question.auto)),
        ("changes_ci", Literal::new_bool(question.changes_ci)),
        ("repo", text(&question.repo)),
        ("command", text(argument("command"))),
        ("path", Literal::new_string(path)),
        ("arguments", Literal::new_entity_uid(arguments)),
    ];
    let context = Context::from_pairs(context.map(|(name, value)| (name.to_owned(), value)))?;
    let request = Request::new(agent, uid(action, question.act.name()), resource, context, None)?;
    Ok((request, Entities::from_entities(entities, None)?))
}

/// One spelling for each path, so that `./a/../b` does not slip past a rule about `b`. It is relative if
/// it lies in `repo`, and absolute otherwise.
fn plain_path(repo: &str, path: &str) -> String {
    let root = walk(Vec::new(), repo);
    let full = walk(if path.starts_with('/') { Vec::new() } else { root.clone() }, path);
    match full.strip_prefix(root.as_slice()) {
        Some([]) => ".".to_owned(),
        Some(inside) => inside.join("/"),
        None => format!("/{}", full.join("/")),
    }
}

fn walk<'a>(mut from: Vec<&'a str>, path: &'a str) -> Vec<&'a str> {
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(from.pop()),
            name => from.push(name),
        }
    }
    from
}
