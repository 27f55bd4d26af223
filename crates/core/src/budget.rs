//! Limits, what has been used, and the check that refuses an action before it starts.

use serde::{Deserialize, Serialize};

use crate::{Money, Problem, Reservation};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub money: Option<Money>,
    pub tokens: Option<u64>,
    pub model_calls: u64,
    pub tool_calls: u64,
    /// Model calls that repeat a failed one, over the whole run.
    pub retries: u64,
    pub wall_ms: u64,
    pub repair_rounds: u32,
    /// How often the same calls may bring the same results in a row. Zero is no limit.
    pub repeats: u32,
}

impl Limits {
    /// The money limit of a priced model, unless the operator sets another.
    pub const DEFAULT_MONEY: Money = Money(5_000_000);
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            money: None,
            tokens: None,
            model_calls: 500,
            tool_calls: 500,
            retries: 50,
            wall_ms: 30 * 60 * 1000,
            repair_rounds: 2,
            repeats: 8,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub money: Money,
    pub tokens: u64,
    pub model_calls: u64,
    pub tool_calls: u64,
    pub retries: u64,
    pub wall_ms: u64,
    pub repair_rounds: u32,
    /// Model calls that are charged at their reservation because their real usage is not known.
    pub estimated_calls: u64,
}

/// Which limits an action counts against.
#[derive(Clone, Copy)]
pub(crate) enum Charge {
    /// Checks and recovery are never refused: running out of budget must neither decide a verdict nor
    /// leave an outcome unknown.
    Nothing,
    Tool,
    Model {
        is_retry: bool,
    },
}

/// Why an action may not start, if it may not.
pub(crate) fn refusal(limits: &Limits, used: &Usage, charge: Charge, wanted: Reservation) -> Option<Problem> {
    let count = |name: &str, used: u64, limit: u64| {
        (used >= limit).then(|| {
            let message = format!("the limit of {limit} {} is reached", name.replace('_', " "));
            over(name, message, &limit.saturating_mul(2).max(1).to_string())
        })
    };
    let counted = match charge {
        Charge::Nothing => return None,
        Charge::Tool => count("tool_calls", used.tool_calls, limits.tool_calls),
        Charge::Model { is_retry } => count("model_calls", used.model_calls, limits.model_calls)
            .or_else(|| count("retries", used.retries, limits.retries).filter(|_| is_retry))
            .or_else(|| money(limits.money?, used.money, wanted.money))
            .or_else(|| tokens(limits.tokens?, used.tokens, wanted.tokens)),
    };
    counted.or_else(|| wall(limits.wall_ms, used.wall_ms))
}

fn money(limit: Money, used: Money, wanted: Money) -> Option<Problem> {
    let needed = used + wanted;
    (needed > limit).then(|| {
        let message = format!("{used} of {limit} is spent, and the next model call could cost {wanted}");
        over("usd", message, &(needed.dollars() * 2.0).ceil().to_string())
    })
}

fn tokens(limit: u64, used: u64, wanted: u64) -> Option<Problem> {
    let needed = used.saturating_add(wanted);
    (needed > limit).then(|| {
        let message =
            format!("{used} of {limit} tokens are used, and the next model call could take {wanted}");
        over("tokens", message, &needed.saturating_mul(2).to_string())
    })
}

fn wall(limit_ms: u64, used_ms: u64) -> Option<Problem> {
    (used_ms >= limit_ms).then(|| {
        let message = format!("the time limit of {} s is reached", limit_ms / 1000);
        over("wall", message, &format!("{}m", used_ms.div_ceil(30_000).max(1)))
    })
}

/// The hint is the flag that lifts the limit, ready to follow `provost resume RUN`.
fn over(limit: &str, message: String, enough: &str) -> Problem {
    Problem::new(&format!("limit_{limit}"), message, format!("--{} {enough}", limit.replace('_', "-")))
}
