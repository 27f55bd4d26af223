//! Families of runs, driven by chance: the real state machine, over pools that are kept as the journal keeps them.

use proptest::prelude::*;

use super::*;

const BUDGET: &str = "shared";

struct Member {
    id: RunId,
    state: RunState,
    doing: Option<Action>,
}

#[derive(Default)]
struct Family {
    members: Vec<Member>,
    budget: u64,
    /// The provider's own ledger, for each member.
    billed: Vec<u64>,
}

impl Family {
    fn pool(&self, id: &PoolId, asker: usize) -> Pool {
        let owner = |member: &&Member| id.to_string() == PoolId::Root(member.id.clone()).to_string();
        let limits = match self.members.iter().find(owner) {
            Some(owner) => owner.state.family_limits(),
            None => Limits { money: Some(Money(self.budget)), ..Limits::NONE },
        };
        let (used, held, lost) = Default::default();
        let mut pool = Pool { id: id.clone(), limits, used, held, lost };
        for (index, member) in
            self.members.iter().enumerate().filter(|(_, member)| Self::draws_on(member, id))
        {
            pool.used = pool.used.redrawn(&Usage::default(), &member.state.usage);
            pool.held.money =
                pool.held.money + if index == asker { Money(0) } else { member.state.reserved().money };
        }
        pool
    }

    fn draws_on(member: &Member, id: &PoolId) -> bool {
        member.state.terms.pools.contains(id) || id.to_string() == PoolId::Root(member.id.clone()).to_string()
    }

    fn decide(&mut self, index: usize, pools: &[PoolId], inputs: Vec<Input>) {
        let (pools, rules) =
            (pools.iter().map(|id| self.pool(id, index)).collect::<Vec<_>>(), Rules::default());
        let step = self.members[index].state.decide(inputs, Moment { pools: &pools, ..moment(&rules) });
        let member = &mut self.members[index];
        (member.state, member.doing) = (step.state, step.permit.map(|permit| permit.action().clone()));
    }

    /// A child may be promised any allowance, however little its ancestors have.
    fn add(&mut self, id: RunId, pools: Vec<PoolId>, allowance: u64) {
        self.members.push(Member { id, state: RunState::default(), doing: None });
        self.billed.push(0);
        let terms = Terms {
            limits: Limits { money: Some(Money(allowance)), ..Limits::NONE },
            pools: pools.clone(),
            ..terms()
        };
        self.decide(self.members.len() - 1, &pools, vec![start(terms), Input::Brief { text: text("goal") }]);
    }

    fn act(&mut self, index: usize, choice: u8, amount: u64) {
        let member = &self.members[index];
        let (pools, seen) = (member.state.terms.pools.clone(), |observation| {
            vec![Input::Observed { observation, millis: 1 }]
        });
        let inputs = match member.doing.clone() {
            Some(Action::Model { .. }) => {
                let tokens = Tokens { input: amount % member.state.reserved().tokens, ..Tokens::default() };
                self.billed[index] += tokens.input * 1000;
                let run = RunId::from_random([30; 8]);
                let call = if choice < 3 {
                    Proposal::Delegate(Commission { run, brief: Digest::of("") })
                } else {
                    tool(&amount.to_string())
                };
                match choice {
                    // A crash, after which the run is resumed.
                    9 => vec![Input::Resume { terms: member.state.terms.clone().into() }],
                    _ => seen(Observation::Reply {
                        reply: text(""),
                        tokens: Some(tokens),
                        proposals: vec![call],
                        unfinished: false,
                        false_end: None,
                    }),
                }
            }
            // It stays in this one delegation, for which up to three children are started.
            Some(Action::Delegate { .. }) => {
                let below = [pools, vec![PoolId::Child(member.id.clone())]].concat();
                let (count, started) = (
                    self.members.len() as u8,
                    self.members.iter().filter(|other| other.state.terms.pools == below).count(),
                );
                if started < 3 {
                    self.add(
                        RunId::from_random([0, 0, 0, 0, 0, 0, count / 32, count]),
                        below,
                        amount * 20_000,
                    );
                }
                return;
            }
            Some(_) => seen(output("")),
            None if member.state.status.in_progress() => Vec::new(),
            None => vec![Input::Resume { terms: member.state.terms.clone().into() }],
        };
        self.decide(index, &pools, inputs);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn promise_5_no_chain_of_delegations_mints_budget(
        budget in 0..60_000_000_u64,
        limit in 0..60_000_000_u64,
        moves in prop::collection::vec((any::<prop::sample::Index>(), 0..10_u8, 0..2_000_u64), 0..400),
    ) {
        let mut family = Family { budget, ..Family::default() };
        family.add(RunId::from_random([31; 8]), vec![PoolId::Named(BUDGET.into())], limit);
        for (who, choice, amount) in moves {
            family.act(who.index(family.members.len()), choice, amount);
        }
        prop_assert!(family.billed.iter().sum::<u64>() <= budget);
        for head in &family.members {
            let id = PoolId::Child(head.id.clone());
            let below = family.members.iter().zip(&family.billed).filter(|(member, _)| Family::draws_on(member, &id));
            prop_assert!(below.map(|(_, billed)| billed).sum::<u64>() <= head.state.terms.limits.money.unwrap().0);
        }
    }
}
