//! The built-in rules, compiled, so that a run with no policy file never starts Cedar's parser.
//!
//! A test holds this table to `defaults.cedar` for every question that they could tell apart.

use crate::{Act, Question, rule::Rank};

const TASK_FORBIDS: &str = "task-forbids";
pub(crate) const NOTHING_PERMITS: &str = "nothing-permits";

struct BuiltIn {
    id: &'static str,
    rank: Rank,
    matches: fn(&Question) -> bool,
}

const RULES: [BuiltIn; 5] = [
    BuiltIn {
        id: "ci-change-asks",
        rank: Rank::AlwaysAsk,
        matches: |q| q.act == Act::Effect && q.changes_ci,
    },
    BuiltIn { id: "review-asks", rank: Rank::AlwaysAsk, matches: |q| q.act == Act::Review },
    BuiltIn {
        id: "sandboxed-work-is-free",
        rank: Rank::DefaultAllow,
        matches: |q| matches!(q.act, Act::Check | Act::Model | Act::Tool),
    },
    BuiltIn {
        id: "approved-in-advance",
        rank: Rank::DefaultAllow,
        matches: |q| matches!(q.act, Act::Effect | Act::Undo) && q.auto,
    },
    BuiltIn {
        id: "outside-effects-ask",
        rank: Rank::DefaultAsk,
        matches: |q| matches!(q.act, Act::Effect | Act::Undo) && !q.auto,
    },
];

pub(crate) fn matching(question: &Question) -> impl Iterator<Item = (Rank, &'static str)> {
    RULES.iter().filter(|rule| (rule.matches)(question)).map(|rule| (rule.rank, rule.id))
}

/// The rule that a task's `forbid` amounts to, if it matches.
pub(crate) fn forbidden(forbid: &[String], question: &Question) -> Option<(Rank, &'static str)> {
    let publishes = question.act == Act::Effect && matches!(question.name.as_str(), "push" | "pull_request");
    let listed = || forbid.iter().any(|entry| *entry == question.name || (publishes && entry == "publish"));
    match question.act {
        // Forbidding an effect must not keep Provost from finding out about it or taking it back.
        Act::Check | Act::Model | Act::Undo => None,
        Act::Promote | Act::Tool | Act::Effect | Act::Review => {
            listed().then_some((Rank::Forbid, TASK_FORBIDS))
        }
    }
}

pub(crate) fn is_id(id: &str) -> bool {
    [TASK_FORBIDS, NOTHING_PERMITS].contains(&id) || RULES.iter().any(|rule| rule.id == id)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use cedar_policy::{Authorizer, PolicySet, Request, ValidationMode};
    use provost_core::Decision;
    use serde_json::json;

    use super::*;
    use crate::{DEFAULTS, file::VALIDATOR, request::cedar_request};

    #[test]
    fn the_compiled_rules_agree_with_their_cedar_text_and_requests_fit_the_schema() {
        let set: PolicySet = DEFAULTS.parse().unwrap();
        assert!(VALIDATOR.validate(&set, ValidationMode::Strict).validation_passed_without_warnings());
        assert_eq!(set.policies().count(), RULES.len());
        for act in [Act::Check, Act::Model, Act::Tool, Act::Effect, Act::Undo, Act::Review, Act::Promote] {
            for (auto, changes_ci) in [(false, false), (false, true), (true, false), (true, true)] {
                let question = json!({"act": act, "auto": auto, "changes_ci": changes_ci, "name": "n",
                    "resource": "r", "class": "none", "arguments": {"a": 1}, "agent": "a", "user": "u",
                    "repo": "/r"});
                let question = serde_json::from_value(question).unwrap();
                let (asked, entities) = cedar_request(&question).unwrap();
                let [principal, action, resource] =
                    [asked.principal(), asked.action(), asked.resource()].map(|uid| uid.unwrap().clone());
                let (context, schema) = (asked.context().unwrap().clone(), Some(VALIDATOR.schema()));
                Request::new(principal, action, resource, context, schema).unwrap();
                cedar_policy::Entities::from_entities(entities.iter().cloned(), schema).unwrap();

                let response = Authorizer::new().is_authorized(&asked, &set, &entities);
                let written: BTreeSet<_> = (response.diagnostics().reason())
                    .map(|id| (set.annotation(id, "id").unwrap(), set.annotation(id, "ask").is_some()))
                    .collect();
                let compiled = matching(&question).map(|(rank, id)| (id, rank.decision() == Decision::Ask));
                assert_eq!(written, compiled.collect(), "{question:?}");
            }
        }
    }
}
