//! Named budgets, which runs share.

use provost_config::{Flags, Settings, require_price, require_price_if_hosted};
use provost_core::{ErrorCode, PoolId, Problem};

use crate::home::Home;

const MAX_NAME_BYTES: usize = 64;

/// Changes only the limits that `flags` give.
pub fn set_budget(home: &Home, name: &str, flags: &Flags, reset: bool) -> Result<(), Problem> {
    let bad = |message: String, hint| Err(Problem::new(ErrorCode::BadUsage, message, hint));
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return bad(
            format!("a budget cannot be called `{name}`"),
            "use up to 64 letters, digits, `-`, `_` and `.`",
        );
    }
    let said = flags.limits()?;
    if said == Default::default()
        && (!reset || home.journal.pools().get(&PoolId::Named(name.into()), None)?.is_none())
    {
        return bad(format!("no limit is given for `{name}`"), "give one, such as --usd 50");
    }
    Ok(home.journal.pools().set_budget(name, reset, |limits| said.laid_over(limits))?)
}

/// Refuses settings under which a named budget could not hold, or nothing would bound a hosted model's bill.
pub fn check_budget(home: &Home, settings: &Settings) -> Result<(), Problem> {
    let Some(model) = &settings.model else { return Ok(()) };
    let require_own_bound =
        || if settings.limits.tokens.is_some() { Ok(()) } else { require_price_if_hosted(model) };
    let Some(id @ PoolId::Named(name)) = settings.pools.first() else { return require_own_bound() };
    match home.journal.pools().get(id, None)? {
        Some(pool) if pool.limits.money.is_some() => require_price(model),
        Some(pool) if pool.limits.tokens.is_some() => Ok(()),
        Some(_) => require_own_bound(),
        None => Err(Problem::new(
            ErrorCode::BudgetAbsent,
            format!("there is no budget `{name}`"),
            format!(
                "make it with `provost budget set {name} --usd N`; `provost budget list` shows the others"
            ),
        )),
    }
}
