//! All the rules in force, and the one order in which they decide.

use cedar_policy::Authorizer;
use provost_core::{Decision, Digest, ErrorCode, Problem};

use crate::{
    DEFAULTS, Question, SCHEMA, Source, built_in,
    file::File,
    outline::with_stack_for,
    request::cedar_request,
    rule::{Rank, Rule},
    source::Text,
};

#[derive(Debug)]
pub struct Policies {
    /// The operator's rules, as they are written.
    rules: Vec<Rule>,
    /// No rule's tree is deeper.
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
        let (mut rules, mut warnings, mut bodies, mut depth) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for source in sources {
            let text = Text::read(source, ErrorCode::BadPolicy)?;
            let file = File::read(&text)?;
            rules.extend(file.rules);
            warnings.extend(file.warnings);
            depth = depth.max(file.depth);
            bodies.push(text.body);
        }
        let digest = Digest::of(serde_json::json!([SCHEMA, DEFAULTS, bodies, forbid]).to_string());
        Ok(Self { rules, depth, forbid, warnings, digest })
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
            // Checks and model calls never wait for a person, so a rule that asks is not about them.
            .filter(|(rank, _)| {
                rank.decision() != Decision::Ask
                    || !matches!(question.act, crate::Act::Check | crate::Act::Model)
            })
            .min_by_key(|(rank, _)| *rank);
        match first {
            Some((rank, name)) => (rank.decision(), name.to_owned()),
            None => (Decision::Deny, built_in::NOTHING_PERMITS.to_owned()),
        }
    }

    /// The place of each rule that denies or asks, with the names that it applies to.
    pub fn restricted_names(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let restrictions = self.rules.iter().filter(|rule| rule.rank != Rank::Exception);
        restrictions.map(|rule| (rule.place.as_str(), rule.names.iter().map(String::as_str).collect()))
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

    /// The operator's live rules that match, or the name under which an error denies.
    fn matching(&self, question: &Question, now_ms: u64) -> Result<Vec<&Rule>, String> {
        if self.rules.is_empty() {
            return Ok(Vec::new());
        }
        with_stack_for(self.depth, || {
            let (request, entities) = cedar_request(question).map_err(|error| format!("error: {error}"))?;
            let (cedar, mut matched) = (Authorizer::new(), Vec::new());
            for rule in self.rules.iter().filter(|rule| rule.expired(now_ms).is_none()) {
                let response = cedar.is_authorized(&request, &rule.cedar, &entities);
                // Cedar would skip a rule that it cannot evaluate, even a forbid.
                if response.diagnostics().errors().next().is_some() {
                    return Err(format!("error in {}", rule.name()));
                }
                matched.extend(response.diagnostics().reason().map(|_| rule));
            }
            Ok(matched)
        })
    }
}
