//! Tells quickly that a rule cannot match, so that Cedar need only hear the few that might.
//!
//! Cedar takes microseconds over each rule. A sieve is a test that the rule's condition implies, so it
//! can set a rule aside and never make one match. A rule that could fail to evaluate is not sieved by its
//! condition, since its failure must deny.

use std::sync::Arc;

use cedar_policy::{
    ActionConstraint, EntityUid, Policy,
    pst::{BinaryOp, Clause, Expr, Literal, PatternElem, UnaryOp, Var},
};

use crate::request::{Facts, Field};

#[derive(Debug)]
pub(crate) enum Sieve {
    Open,
    OneOf(Field, Vec<String>),
    Contains(Field, String),
    All(Vec<Sieve>),
    Any(Vec<Sieve>),
}

impl Sieve {
    /// `policy` must have passed strict validation, which rules out type errors and unguarded tags.
    pub(crate) fn of(policy: &Policy) -> Self {
        let name = |action: &EntityUid| action.id().unescaped().to_owned();
        let scope = match policy.action_constraint() {
            ActionConstraint::Any => Self::Open,
            ActionConstraint::Eq(action) => Self::OneOf(Field::Action, vec![name(&action)]),
            ActionConstraint::In(actions) => Self::OneOf(Field::Action, actions.iter().map(name).collect()),
        };
        let clause = |clause: &Clause| match clause {
            Clause::When(condition) => cannot_fail(condition).then(|| Self::implied_by(condition)),
            Clause::Unless(condition) => cannot_fail(condition).then_some(Self::Open),
        };
        let clauses =
            policy.to_pst().ok().and_then(|tree| tree.body().clauses().iter().map(clause).collect());
        Self::All(vec![scope, clauses.map_or(Self::Open, Self::All)])
    }

    pub(crate) fn passes(&self, facts: &Facts) -> bool {
        match self {
            Self::Open => true,
            Self::OneOf(field, values) => facts.get(field).is_some_and(|it| values.iter().any(|v| *v == it)),
            Self::Contains(field, part) => facts.get(field).is_some_and(|it| it.contains(part)),
            Self::All(sieves) => sieves.iter().all(|sieve| sieve.passes(facts)),
            Self::Any(sieves) => sieves.iter().any(|sieve| sieve.passes(facts)),
        }
    }

    /// The values with which the rule compares `context.name`.
    pub(crate) fn names(&self) -> Vec<&str> {
        match self {
            Self::OneOf(Field::Name, names) => names.iter().map(String::as_str).collect(),
            Self::All(sieves) | Self::Any(sieves) => sieves.iter().flat_map(Self::names).collect(),
            Self::Open | Self::OneOf(..) | Self::Contains(..) => Vec::new(),
        }
    }

    fn implied_by(condition: &Expr) -> Self {
        let one_of = |subject: &Expr, values: &[Arc<Expr>]| {
            Some(Self::OneOf(
                field(subject)?,
                values.iter().map(|value| string(value)).collect::<Option<_>>()?,
            ))
        };
        let sieve = match condition {
            Expr::BinaryOp { op, left, right } => match (op, &**left) {
                (BinaryOp::And, _) => Some(Self::All(vec![Self::implied_by(left), Self::implied_by(right)])),
                (BinaryOp::Or, _) => Some(Self::Any(vec![Self::implied_by(left), Self::implied_by(right)])),
                (BinaryOp::Eq, _) => one_of(left, std::slice::from_ref(right)),
                (BinaryOp::Contains, Expr::Set(values)) => one_of(right, values),
                _ => None,
            },
            Expr::Like { expr, pattern } => {
                field(expr).map(|field| Self::Contains(field, longest_run(pattern)))
            }
            _ => None,
        };
        sieve.unwrap_or(Self::Open)
    }
}

/// Lists what is safe, so that arithmetic, entities that do not exist and any new form count as unsafe.
fn cannot_fail(expr: &Expr) -> bool {
    use BinaryOp::{And, Contains, ContainsAll, ContainsAny, Eq, GetTag, HasTag, In, NotEq, Or};
    match expr {
        Expr::Literal(_) | Expr::Var(_) => true,
        Expr::GetAttr { expr, .. } => matches!(**expr, Expr::Var(_)),
        Expr::Like { expr, .. } | Expr::UnaryOp { op: UnaryOp::Not, expr } => cannot_fail(expr),
        Expr::Set(members) => members.iter().all(|member| cannot_fail(member)),
        Expr::BinaryOp { op, left, right } => {
            matches!(op, And | Or | Eq | NotEq | In | Contains | ContainsAll | ContainsAny | HasTag | GetTag)
                && cannot_fail(left)
                && cannot_fail(right)
        }
        _ => false,
    }
}

fn field(expr: &Expr) -> Option<Field> {
    if let Expr::BinaryOp { op: BinaryOp::GetTag, left, right } = expr {
        return matches!(attribute(left)?, (Var::Context, "arguments"))
            .then_some(Field::Argument(string(right)?));
    }
    match attribute(expr)? {
        (Var::Resource, "name") => Some(Field::Resource),
        (Var::Context, "name") => Some(Field::Name),
        (Var::Context, "class") => Some(Field::Class),
        (Var::Context, "repo") => Some(Field::Repo),
        (Var::Context, "command") => Some(Field::Command),
        (Var::Context, "path") => Some(Field::Path),
        _ => None,
    }
}

fn attribute(expr: &Expr) -> Option<(&Var, &str)> {
    let Expr::GetAttr { expr, attr } = expr else { return None };
    let Expr::Var(variable) = &**expr else { return None };
    Some((variable, attr))
}

fn string(expr: &Expr) -> Option<String> {
    let Expr::Literal(Literal::String(text)) = expr else { return None };
    Some(text.to_string())
}

/// The longest stretch of a pattern that has no wildcard.
fn longest_run(pattern: &[PatternElem]) -> String {
    let runs = pattern.split(|element| *element == PatternElem::Wildcard);
    let longest = runs.max_by_key(|run| run.len()).unwrap_or_default();
    longest
        .iter()
        .filter_map(|element| if let PatternElem::Char(c) = element { Some(c) } else { None })
        .collect()
}

#[cfg(test)]
mod tests {
    use cedar_policy::{Authorizer, ValidationMode};
    use serde_json::json;

    use super::*;
    use crate::{Question, file::VALIDATOR};

    const CONDITIONS: [&str; 12] = [
        r#"context.name == "bash""#,
        r#"context.name != "bash""#,
        r#"["write", context.class].contains(context.name)"#,
        r#"["write", "push"].contains(context.name)"#,
        r#"context.command like "*git*p\*sh*""#,
        r#"!(context.command like "git*")"#,
        r#"context.path like "db/*""#,
        r#"resource.name like "gitea:*" && context.repo == "/r" && context.class == "bash""#,
        r#"context.arguments.hasTag("n") && context.arguments.getTag("n") == "7""#,
        "context.auto",
        "9223372036854775807 + 1 > 0",
        r#"Resource::"absent".name == "x""#,
    ];

    #[test]
    fn a_rule_is_set_aside_only_where_cedar_finds_no_match_and_no_error() {
        let questions = [
            ("tool", "bash", "workspace", json!({"command": "git p*sh"})),
            ("tool", "bash", "workspace", json!({"command": "ls", "n": 8})),
            ("tool", "write", "workspace", json!({"path": "/r/x/../db/a"})),
            ("effect", "push", "gitea:o/n", json!({"n": 7})),
            ("check", "verify", "workspace", json!(null)),
        ];
        let questions = questions.map(|(act, name, resource, arguments)| {
            let question = json!({"act": act, "name": name, "resource": resource, "arguments": arguments,
                "class": "bash", "auto": act == "effect", "changes_ci": false, "agent": "a", "user": "u",
                "repo": "/r"});
            serde_json::from_value::<Question>(question).unwrap()
        });
        let mut set_aside = 0;
        for (a, b) in CONDITIONS.iter().flat_map(|a| CONDITIONS.map(|b| (a, b))) {
            for (action, clauses) in [
                ("", format!("when {{ {a} && {b} }}")),
                (r#"in [Action::"tool", Action::"effect"]"#, format!("when {{ {a} || {b} }}")),
                (r#"== Action::"tool""#, format!("unless {{ {a} }} when {{ {b} }}")),
            ] {
                let text = format!("forbid (principal, action {action}, resource) {clauses};");
                let set = text.parse().unwrap();
                assert!(VALIDATOR.validate(&set, ValidationMode::Strict).validation_passed(), "{text}");
                let sieve = Sieve::of(set.policies().next().unwrap());
                for facts in questions.iter().map(Facts::of).filter(|facts| !sieve.passes(facts)) {
                    let (request, entities) = facts.request().unwrap();
                    let response = Authorizer::new().is_authorized(&request, &set, &entities);
                    let found = response.diagnostics();
                    assert_eq!(found.reason().count() + found.errors().count(), 0, "{text}\n{request}");
                    set_aside += 1;
                }
            }
        }
        assert!(set_aside > 800, "the sieves set aside only {set_aside} of 2160");
    }
}
