//! What each named budget allows, and what has been drawn on it.

use provost_core::Problem;
use provost_home::home::Home;
use serde::Serialize;
use serde_json::Value;

use crate::report::{Usage, stated};

#[derive(Serialize)]
pub struct Budget {
    pub name: String,
    /// The limits, by the names of their flags. One that is not set is left out.
    pub limits: serde_json::Map<String, Value>,
    /// The usage, including the reservations of calls whose reply was lost.
    pub used: Usage,
    pub reserved_usd: f64,
}

pub fn budgets(home: &Home) -> Result<Vec<Budget>, Problem> {
    let describe = |pool: provost_core::Pool| {
        let (money, tokens) = (pool.used.money + pool.lost.money, pool.used.tokens + pool.lost.tokens);
        Budget {
            name: pool.id.to_string(),
            limits: stated(&pool.limits).into_iter().map(|(name, limit)| (name.into(), limit)).collect(),
            used: Usage::of(&provost_core::Usage { money, tokens, ..pool.used }),
            reserved_usd: pool.held.money.dollars(),
        }
    };
    Ok(home.journal.pools().budgets()?.into_iter().map(describe).collect())
}
