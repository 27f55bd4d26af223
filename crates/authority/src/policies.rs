//! All the rules in force, and the one order in which they decide.

use cedar_policy::{AuthorizationError, Authorizer, PolicyId, PolicySet};
use provost_core::{Decision, Digest, Problem};

use crate::{
    DEFAULTS, Question, SCHEMA, Source, built_in,
    file::File,
    outline::with_stack_for,
    request,
    rule::{Rank, Rule},
    source::Text,
};

#[derive(Debug)]
pub struct Policies {
    /// The operator's rules. Each one's id in `conditions` is its index here.
    rules: Vec<Rule>,
    conditions: PolicySet,
    depth: usize,
    forbid: Vec<String>,
    warnings: Vec<String>,
    digest: Digest,
}

impl Policies {
    /// The built-in rules, the operator's files and a task's `forbid`. One fault refuses them all.
    pub fn load(sources: &[Source], forbid: &[String]) -> Result<Self, Problem> {
        let mut forbid = forbid.to_vec();
        forbid.sort();
        forbid.dedup();
        let (mut rules, mut conditions, mut warnings) = (Vec::new(), PolicySet::new(), Vec::new());
        let (mut depth, mut bodies) = (0, Vec::new());
        for source in sources {
            let text = Text::read(source, "bad_policy")?;
            let file = File::read(&text)?;
            for (rule, policy) in file.rules {
                let id = PolicyId::new(rules.len().to_string());
                conditions.add(policy.new_id(id)).expect("the id is new, and templates were refused");
                rules.push(rule);
            }
            warnings.extend(file.warnings);
            depth = depth.max(file.depth);
            bodies.push(text.body);
        }
        let digest = Digest::of(serde_json::json!([SCHEMA, DEFAULTS, bodies, forbid]).to_string());
        Ok(Self { rules, conditions, depth, forbid, warnings, digest })
    }

    /// Covers all that decides, and not the files' names.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The decision, and the rule that made it: its `@id`, or else `FILE:LINE`.
    pub fn decide(&self, question: &Question, now_ms: u64) -> (Decision, String) {
        let operators = match self.matching(question, now_ms) {
            Ok(rules) => rules,
            Err(error) => return (Decision::Deny, error),
        };
        let first = (built_in::forbidden(&self.forbid, question).into_iter())
            .chain(built_in::matching(question))
            .map(|(rank, id): (Rank, &str)| (rank, id))
            .chain(operators.iter().map(|rule| (rule.rank, rule.name())))
            .min_by_key(|(rank, _)| *rank);
        match first {
            Some((rank, name)) => (rank.decision(), name.to_owned()),
            None => (Decision::Deny, built_in::NOTHING_PERMITS.to_owned()),
        }
    }

    /// Exceptions that have expired, and what Cedar's validator finds doubtful.
    pub fn warnings(&self, now_ms: u64) -> Vec<String> {
        let expired = self.rules.iter().filter_map(|rule| {
            let at = rule.expired(now_ms)?;
            let which = rule.id.as_ref().map_or("this exception".into(), |id| format!("the exception {id}"));
            Some(format!("{}: {which} expired at {at}", rule.place))
        });
        expired.chain(self.warnings.iter().cloned()).collect()
    }

    /// The operator's live rules that match, as they are written. Cedar reports the forbids alone if
    /// there are any, which is all that the order then needs.
    fn matching(&self, question: &Question, now_ms: u64) -> Result<Vec<&Rule>, String> {
        if self.rules.is_empty() {
            return Ok(Vec::new());
        }
        let response = with_stack_for(self.depth, || {
            let (request, entities) = request::build(question).map_err(|error| format!("error: {error}"))?;
            Ok::<_, String>(Authorizer::new().is_authorized(&request, &self.conditions, &entities))
        })?;
        let found = response.diagnostics();
        // Cedar skips a rule that it cannot evaluate, even a forbid.
        let failed = found.errors().map(|AuthorizationError::PolicyEvaluationError(error)| error.policy_id());
        match self.live(failed, now_ms).first() {
            Some(rule) => Err(format!("error in {}", rule.name())),
            None => Ok(self.live(found.reason(), now_ms)),
        }
    }

    fn live<'a>(&self, ids: impl Iterator<Item = &'a PolicyId>, now_ms: u64) -> Vec<&Rule> {
        let mut indices: Vec<usize> =
            ids.map(|id| id.to_string().parse().expect("`load` numbered the rules")).collect();
        indices.sort_unstable();
        indices
            .iter()
            .map(|&index| &self.rules[index])
            .filter(|rule| rule.expired(now_ms).is_none())
            .collect()
    }
}
