//! Reads one policy file: parses it, validates it against the schema and interprets its annotations.

use std::{collections::HashSet, sync::LazyLock};

use cedar_policy::{Effect, Policy, PolicyId, PolicySet, ValidationMode, Validator};
use jiff::{Timestamp, civil::Date, tz::Offset};
use miette::Diagnostic;
use provost_core::Problem;

use crate::{
    SCHEMA, built_in,
    names::named_by,
    outline::{Outline, with_stack_for},
    rule::{Rank, Rule},
    source::Text,
};

const SYNTAX_HINT: &str = "a rule reads: forbid (principal, action, resource) when { CONDITION };";
const SCHEMA_HINT: &str = "docs/policy.md lists what a rule can refer to";
const EXPIRES_HINT: &str = r#"write @expires("2030-01-31") or @expires("2030-01-31T18:00:00Z")"#;

pub(crate) static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| Validator::new(SCHEMA.parse().expect("a test reads the schema")));

pub(crate) struct File {
    pub rules: Vec<Rule>,
    pub warnings: Vec<String>,
    /// No rule's tree is deeper.
    pub depth: usize,
}

impl File {
    pub(crate) fn read(text: &Text) -> Result<Self, Problem> {
        let outline = Outline::of(text)?;
        with_stack_for(outline.depth, || Self::parse(text, &outline))
    }

    fn parse(text: &Text, outline: &Outline) -> Result<Self, Problem> {
        let set = text.body.parse::<PolicySet>().map_err(|errors| {
            let at = offset(&errors).unwrap_or(0);
            let expected = errors.labels().and_then(|mut labels| labels.next()?.label().map(str::to_owned));
            let hint = errors.help().map(|help| help.to_string()).or(expected);
            text.syntax_problem(at, errors.to_string(), hint.as_deref().unwrap_or(SYNTAX_HINT))
        })?;
        // Cedar names a file's rules policy0, policy1 and so on.
        let start = |id: &PolicyId| {
            let index = id.to_string().strip_prefix("policy").and_then(|index| index.parse::<usize>().ok());
            index.and_then(|index| outline.starts.get(index)).copied().unwrap_or(0)
        };
        if let Some(at) = set.templates().map(|template| start(template.id())).min() {
            let hint = "replace ?principal and ?resource with what they stand for";
            return Err(text.problem(at, "this rule is a template, which would never apply", hint));
        }

        let report = VALIDATOR.validate(&set, ValidationMode::Strict);
        let locate = |found: &dyn Diagnostic, id: &PolicyId| {
            let what = found.to_string().replace(&format!("for policy `{id}`, "), "");
            (offset(found).unwrap_or_else(|| start(id)), what)
        };
        let errors = report.validation_errors().map(|error| {
            (locate(error, error.policy_id()), error.help().map_or(SCHEMA_HINT.to_owned(), |h| h.to_string()))
        });
        if let Some(((at, what), hint)) = errors.min() {
            return Err(text.problem(at, what, hint));
        }
        let mut warnings: Vec<_> = report.validation_warnings().map(|w| locate(w, w.policy_id())).collect();
        warnings.sort();
        let warnings = warnings.iter().map(|(at, what)| format!("{}: {what}", text.place(*at))).collect();

        let mut policies: Vec<_> = set.policies().map(|policy| (start(policy.id()), policy)).collect();
        policies.sort_by_key(|(at, _)| *at);
        let (mut rules, mut ids) = (Vec::new(), HashSet::new());
        for (at, policy) in policies {
            if let Some(id) = policy.annotation("id")
                && (id.trim().is_empty() || built_in::is_id(id) || !ids.insert(id))
            {
                let hint = "give each rule a name of its own, since decisions are recorded under it";
                return Err(text.problem(at, format!("the id {id:?} is empty or already taken"), hint));
            }
            rules.push(interpret(policy, text, at)?);
        }
        Ok(Self { rules, warnings, depth: outline.depth })
    }
}

fn offset(found: &dyn Diagnostic) -> Option<usize> {
    Some(found.labels()?.next()?.offset())
}

fn interpret(policy: &Policy, text: &Text, at: usize) -> Result<Rule, Problem> {
    let refuse = |what: &str, hint: &str| text.problem(at, what, hint);
    if let Some((key, _)) = policy.annotations().find(|(key, _)| !["id", "ask", "expires"].contains(key)) {
        return Err(refuse(
            &format!("unknown annotation @{key}"),
            "the annotations are @id, @ask and @expires",
        ));
    }
    let (asks, expires) = (policy.annotation("ask").is_some(), policy.annotation("expires"));
    let rank = match (policy.effect(), asks, expires) {
        (Effect::Forbid, false, None) => Rank::Forbid,
        (Effect::Permit, true, None) => Rank::Ask,
        (Effect::Permit, false, Some(_)) => Rank::Exception,
        (Effect::Forbid, true, _) => {
            return Err(refuse("a forbid cannot ask", "write `@ask permit` to ask, or remove @ask to deny"));
        }
        (Effect::Permit, false, None) => {
            let hint = format!("{EXPIRES_HINT} above it, or @ask if a person should decide");
            return Err(refuse("a permit is an exception, and needs an expiry", &hint));
        }
        (Effect::Forbid, false, Some(_)) | (Effect::Permit, true, Some(_)) => {
            let hint = "remove @expires: a restriction holds until someone deletes it";
            return Err(refuse("only an exception can expire", hint));
        }
    };
    let expires = expires.map(|given| {
        moment(given)
            .ok_or_else(|| refuse(&format!("{given:?} is not a date or a time with a zone"), EXPIRES_HINT))
    });
    let id = policy.annotation("id").map(str::to_owned);
    let cedar = PolicySet::from_policies([policy.clone()]).expect("one rule clashes with no other");
    Ok(Rule {
        id,
        place: text.place(at),
        rank,
        expires: expires.transpose()?,
        names: named_by(policy),
        cedar,
    })
}

/// A date stands for its first instant in UTC, so that a file means the same on every machine.
fn moment(given: &str) -> Option<Timestamp> {
    if given.len() == "YYYY-MM-DD".len() {
        Offset::UTC.to_timestamp(given.parse::<Date>().ok()?.into()).ok()
    } else {
        given.parse().ok()
    }
}
