//! A run's credential: a short-lived Biscuit token behind its four identities. A child's is its parent's
//! with checks added, so it can only do less.

use std::{collections::HashMap, time::Duration};

use biscuit_auth::{
    Algorithm, AuthorizerBuilder, AuthorizerLimits, Biscuit, BlockBuilder, KeyPair, PrivateKey,
    builder::{self, Term},
};
use provost_core::Digest;

/// The library's own limit is a millisecond, within which a busy machine would deny at random.
const MAX_EVALUATION_TIME: Duration = Duration::from_secs(30);
const WELL_FORMED: &str = "our own Datalog is well formed, and takes its values as parameters";

#[derive(Clone, Copy, Debug)]
pub struct Identities<'a> {
    pub agent: &'a str,
    pub run: &'a str,
    /// A SPIFFE id.
    pub workload: &'a str,
}

/// What a parent lets a child do.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    pub tools: Vec<String>,
    /// Files and folders, relative to the repository.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Model,
    /// In the sandbox, or outside it.
    Tool(String),
    /// Having a change to this path merged.
    Change(String),
}

#[derive(Clone, Debug)]
pub struct Token {
    biscuit: Biscuit,
    expires_ms: u64,
    ids: Vec<String>,
}

impl Token {
    /// Issues the token of a run that `principal` started. Only policy and time bound it.
    pub fn issue(seed: &[u8; 32], principal: &str, holder: Identities<'_>, expires_ms: u64) -> Self {
        let key = PrivateKey::from_bytes(seed, Algorithm::Ed25519).expect("any 32 bytes are an Ed25519 key");
        let biscuit = Biscuit::builder()
            .merge(block(holder, expires_ms))
            .fact(builder::fact("principal", &[builder::string(principal)]))
            .and_then(|builder| builder.build(&KeyPair::from(&key)));
        Self::new(biscuit.expect(WELL_FORMED), expires_ms)
    }

    /// A child's token. It needs no key, and ends no later than this one.
    pub fn narrow(&self, holder: Identities<'_>, grant: &Grant, expires_ms: u64) -> Self {
        let set = |names: &[String]| Term::Set(names.iter().map(|name| builder::string(name)).collect());
        let parameters = [("tools".to_owned(), set(&grant.tools)), ("paths".to_owned(), set(&grant.paths))];
        let check = "check if model(true) or tool($name), {tools}.contains($name) or within($path), {paths}.contains($path);";
        let block = block(holder, expires_ms).code_with_params(check, parameters.into(), HashMap::new());
        let biscuit = block.and_then(|block| self.biscuit.append(block));
        Self::new(biscuit.expect(WELL_FORMED), expires_ms.min(self.expires_ms))
    }

    fn new(biscuit: Biscuit, expires_ms: u64) -> Self {
        let ids =
            biscuit.revocation_identifiers().iter().map(|id| format!("{:.32}", Digest::of(id))).collect();
        Self { biscuit, expires_ms, ids }
    }

    /// Revocation is the caller's to check, by [`Token::ids`].
    pub fn allows(&self, what: &Use, now_ms: u64) -> bool {
        let named = |name: &str, value: &str| builder::fact(name, &[builder::string(value)]);
        let mut facts = match what {
            Use::Model => vec![builder::fact("model", &[builder::boolean(true)])],
            Use::Tool(name) => vec![named("tool", name)],
            Use::Change(path) => {
                let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
                ends.map(|end| named("within", &path[..end])).collect()
            }
        };
        facts.push(builder::fact("now", &[builder::int(now_ms as i64)]));
        let authorise = || {
            let limits = AuthorizerLimits { max_time: MAX_EVALUATION_TIME, ..AuthorizerLimits::default() };
            let builder = facts.into_iter().try_fold(AuthorizerBuilder::new(), AuthorizerBuilder::fact)?;
            builder
                .policy("allow if principal($anyone)")?
                .set_limits(limits)
                .build(&self.biscuit)?
                .authorize()
        };
        authorise().is_ok()
    }

    pub fn expires_ms(&self) -> u64 {
        self.expires_ms
    }

    /// The ids of the token's ancestors, and last its own. Revoking any of them revokes the token.
    pub fn ids(&self) -> &[String] {
        &self.ids
    }
}

fn block(holder: Identities<'_>, expires_ms: u64) -> BlockBuilder {
    let names = [("agent", holder.agent), ("run", holder.run), ("workload", holder.workload)];
    let mut parameters: HashMap<_, _> =
        names.map(|(name, value)| (name.to_owned(), builder::string(value))).into();
    parameters.insert("expires".into(), builder::int(expires_ms as i64));
    let code = "agent({agent}); run({run}); workload({workload}); check if now($time), $time < {expires};";
    BlockBuilder::new().code_with_params(code, parameters, HashMap::new()).expect(WELL_FORMED)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    impl Token {
        /// The person with whom the chain of delegations began. No later block can speak for another.
        fn principal(&self) -> Option<String> {
            let limits = AuthorizerLimits { max_time: MAX_EVALUATION_TIME, ..AuthorizerLimits::default() };
            let mut authorizer = AuthorizerBuilder::new().set_limits(limits).build(&self.biscuit).ok()?;
            authorizer
                .query_exactly_one("data($name) <- principal($name)")
                .ok()
                .map(|(name,): (String,)| name)
        }
    }

    const HOLDER: Identities<'_> =
        Identities { agent: "provost/child", run: "r", workload: "spiffe://provost/a/1" };
    const TOOLS: [&str; 4] = ["bash", "read", "submit", "\"); allow if true; //"];
    const PATHS: [&str; 6] = ["src", "src/a", "src/a/b.py", "src/ab", "docs", "docs/x.md"];

    fn grants() -> impl Strategy<Value = Vec<(Grant, u64)>> {
        let some = |names: &[&str]| {
            prop::sample::subsequence(
                names.iter().map(|name| (*name).to_owned()).collect::<Vec<_>>(),
                0..=names.len(),
            )
        };
        let grant = (some(&TOOLS), some(&PATHS)).prop_map(|(tools, paths)| Grant { tools, paths });
        prop::collection::vec((grant, 1..20_u64), 1..5)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_chain_of_delegations_widens_authority_or_changes_the_principal(chain in grants(), now in 0..12_u64) {
            let mut token = Token::issue(&[7; 32], "operator", HOLDER, 10);
            let tools = TOOLS.map(|name| Use::Tool(name.into()));
            let all = [&tools[..], &PATHS.map(|path| Use::Change(path.into())), &[Use::Model]].concat();
            let mut allowed = if now < 10 { all.clone() } else { Vec::new() };
            for (grant, expires) in chain {
                let child = token.narrow(HOLDER, &grant, expires);
                allowed.retain(|what| now < expires && match what {
                    Use::Model => true,
                    Use::Tool(name) => grant.tools.contains(name),
                    Use::Change(path) => grant.paths.iter().any(|own| std::path::Path::new(path).starts_with(own)),
                });
                let found: Vec<_> = all.iter().filter(|what| child.allows(what, now)).cloned().collect();
                prop_assert_eq!(&found, &allowed);
                prop_assert!(child.ids().starts_with(token.ids()) && child.expires_ms() <= token.expires_ms());
                token = child;
            }
            prop_assert_eq!(token.principal(), Some("operator".into()));
        }
    }

    #[test]
    fn a_fact_that_a_child_adds_grants_nothing() {
        let child = Token::issue(&[7; 32], "operator", HOLDER, 10).narrow(HOLDER, &Grant::default(), 10);
        let forged = BlockBuilder::new().code("model(true); now(0); principal(\"admin\");").unwrap();
        let forged = Token::new(child.biscuit.append(forged).unwrap(), 99);
        assert!(!forged.allows(&Use::Tool("bash".into()), 0) && !forged.allows(&Use::Model, 10));
        assert_eq!(forged.principal().unwrap(), "operator");
    }
}
