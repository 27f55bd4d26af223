//! Puts a question in the terms of the schema.

use std::{borrow::Cow, collections::HashSet, error::Error, sync::LazyLock};

use cedar_policy::{
    Context, Entities, Entity, EntityId, EntityTypeName, EntityUid, Request, RestrictedExpression as Literal,
};
use serde_json::Value;

use crate::{Act, Question};

static TYPES: LazyLock<[EntityTypeName; 5]> = LazyLock::new(|| {
    ["User", "Agent", "Action", "Resource", "Arguments"].map(|name| name.parse().expect("a plain name"))
});

/// A string that a rule can test.
#[derive(Debug)]
pub(crate) enum Field {
    Action,
    Resource,
    Name,
    Class,
    Repo,
    Command,
    Path,
    Argument(String),
}

/// A question as rules see it.
pub(crate) struct Facts<'a> {
    question: &'a Question,
    command: &'a str,
    path: String,
}

impl<'a> Facts<'a> {
    pub(crate) fn of(question: &'a Question) -> Self {
        let argument = |name: &str| question.arguments[name].as_str().unwrap_or_default();
        let path = match argument("path") {
            path if question.act == Act::Tool && !path.is_empty() => plain_path(&question.repo, path),
            path => path.to_owned(),
        };
        Self { question, command: argument("command"), path }
    }

    pub(crate) fn get(&self, field: &Field) -> Option<Cow<'_, str>> {
        let question = self.question;
        Some(Cow::Borrowed(match field {
            Field::Action => question.act.name(),
            Field::Resource => &question.resource,
            Field::Name => &question.name,
            Field::Class => &question.class,
            Field::Repo => &question.repo,
            Field::Command => self.command,
            Field::Path => &self.path,
            Field::Argument(name) => return tag(&question.arguments[name]),
        }))
    }

    pub(crate) fn request(&self) -> Result<(Request, Entities), Box<dyn Error>> {
        let question = self.question;
        let uid = |kind: &EntityTypeName, id: &str| {
            EntityUid::from_type_name_and_id(kind.clone(), EntityId::new(id))
        };
        let text = |text: &str| Literal::new_string(text.to_owned());
        let [user, agent, action, resource, arguments] = &*TYPES;
        let (agent, resource) = (uid(agent, &question.agent), uid(resource, &question.resource));
        let arguments = uid(arguments, "");

        let given = question.arguments.as_object().into_iter().flatten();
        let tags = given.filter_map(|(name, value)| Some((name.clone(), text(&tag(value)?))));
        let entities = [
            Entity::new_no_attrs(agent.clone(), HashSet::from([uid(user, &question.user)])),
            Entity::new_with_tags(resource.clone(), [("name".to_owned(), text(&question.resource))], [], [])?,
            Entity::new_with_tags(arguments.clone(), [], [], tags)?,
        ];
        let context = [
            ("name", text(&question.name)),
            ("class", text(&question.class)),
            ("auto", Literal::new_bool(question.auto)),
            ("changes_ci", Literal::new_bool(question.changes_ci)),
            ("repo", text(&question.repo)),
            ("command", text(self.command)),
            ("path", text(&self.path)),
            ("arguments", Literal::new_entity_uid(arguments)),
        ];
        let context = Context::from_pairs(context.map(|(name, value)| (name.to_owned(), value)))?;
        let request = Request::new(agent, uid(action, question.act.name()), resource, context, None)?;
        Ok((request, Entities::from_entities(entities, None)?))
    }
}

fn tag(argument: &Value) -> Option<Cow<'_, str>> {
    match argument {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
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
