//! The operator's controls over what outlasts a run: named budgets, and tokens.

use provost_core::{Limits, PoolId, Problem, RunId};
use provost_journal::now_ms;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    home::Provost,
    report::Usage,
    settings::{Flags, Settings, require_price, require_price_if_hosted},
};

const MAX_NAME_BYTES: usize = 64;

#[derive(Serialize)]
pub struct Budget {
    pub name: String,
    /// By the names of their flags. One that is not set is left out.
    pub limits: serde_json::Map<String, Value>,
    /// With the reservations of calls whose reply was lost.
    pub used: Usage,
    pub reserved_usd: f64,
}

#[derive(Serialize)]
pub struct Tokens {
    pub run: RunId,
    pub barred: bool,
    pub tokens: Vec<TokenState>,
}

#[derive(Serialize)]
pub struct TokenState {
    pub id: String,
    pub expires: String,
    /// `valid`, `expired` or `revoked`.
    pub state: &'static str,
}

impl Provost {
    /// Changes only the limits that `flags` give.
    pub fn set_budget(&self, name: &str, flags: &Flags, reset: bool) -> Result<(), Problem> {
        let bad = |message: String, hint| Err(Problem::new("bad_usage", message, hint));
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return bad(
                format!("a budget cannot be called `{name}`"),
                "use up to 64 letters, digits, `-`, `_` and `.`",
            );
        }
        let said = flags.limits()?;
        if said == Default::default()
            && (!reset || self.journal.pool(&PoolId::Named(name.into()), None)?.is_none())
        {
            return bad(format!("no limit is given for `{name}`"), "give one, such as --usd 50");
        }
        Ok(self.journal.set_budget(name, reset, |limits| said.laid_over(limits))?)
    }

    pub fn budgets(&self) -> Result<Vec<Budget>, Problem> {
        let describe = |pool: provost_core::Pool| {
            let (money, tokens) = (pool.used.money + pool.lost.money, pool.used.tokens + pool.lost.tokens);
            Budget {
                name: pool.id.to_string(),
                limits: stated(&pool.limits).into_iter().map(|(name, limit)| (name.into(), limit)).collect(),
                used: Usage::of(&provost_core::Usage { money, tokens, ..pool.used }),
                reserved_usd: pool.held.money.dollars(),
            }
        };
        Ok(self.journal.budgets()?.into_iter().map(describe).collect())
    }

    /// Refuses settings under which a named budget could not hold, or nothing would bound a hosted model's bill.
    pub(crate) fn check_budget(&self, settings: &Settings) -> Result<(), Problem> {
        let Some(model) = &settings.model else { return Ok(()) };
        let require_own_bound =
            || if settings.limits.tokens.is_some() { Ok(()) } else { require_price_if_hosted(model) };
        let Some(id @ PoolId::Named(name)) = settings.pools.first() else { return require_own_bound() };
        match self.journal.pool(id, None)? {
            Some(pool) if pool.limits.money.is_some() => require_price(model),
            Some(pool) if pool.limits.tokens.is_some() => Ok(()),
            Some(_) => require_own_bound(),
            None => Err(Problem::new(
                "budget_absent",
                format!("there is no budget `{name}`"),
                format!(
                    "make it with `provost budget set {name} --usd N`; `provost budget list` shows the others"
                ),
            )),
        }
    }

    /// The run and its descendants stop at their next action. A resume gets a new token, unless that is barred.
    pub fn revoke(&self, run: &RunId) -> Result<usize, Problem> {
        Ok(self.journal.revoke(run)?)
    }

    /// Tokens that have been issued last until they expire.
    pub fn bar(&self, run: Option<&RunId>, barred: bool) -> Result<(), Problem> {
        Ok(self.journal.bar(run, barred)?)
    }

    pub fn tokens(&self, run: &RunId) -> Result<Tokens, Problem> {
        let describe = |issued: provost_journal::Issued| TokenState {
            state: match issued.revoked {
                true => "revoked",
                false if issued.expires_ms <= now_ms() => "expired",
                false => "valid",
            },
            expires: crate::report::wording::to_the_second(issued.expires_ms),
            id: issued.token,
        };
        let tokens = self.journal.tokens(run)?.into_iter().map(describe).collect();
        Ok(Tokens { run: run.clone(), barred: self.journal.is_barred(run)?, tokens })
    }
}

/// The limits that are set, by their keys. Times are in seconds.
pub(crate) fn stated(limits: &Limits) -> Vec<(&'static str, Value)> {
    let finite = |count: u64| Some(count).filter(|count| *count < Limits::ENDLESS);
    let seconds = |ms: u64| ms as f64 / 1000.0;
    let all = [
        ("usd", json!(limits.money.map(|money| money.dollars()))),
        ("tokens", json!(limits.tokens)),
        ("model_calls", json!(finite(limits.model_calls))),
        ("tool_calls", json!(finite(limits.tool_calls))),
        ("retries", json!(finite(limits.retries))),
        ("workers", json!(finite(limits.workers))),
        ("wall", json!(finite(limits.wall_ms).map(seconds))),
        ("compute", json!(limits.compute_ms.map(seconds))),
    ];
    all.into_iter().filter(|(_, limit)| !limit.is_null()).collect()
}
