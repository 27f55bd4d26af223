//! The operator's controls over what outlasts a run: named budgets, and tokens.

use provost_core::{Problem, RunId};
use provost_journal::now_ms;
use serde::Serialize;

use crate::{home::Home, time::to_the_second};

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

pub fn tokens_of(home: &Home, run: &RunId) -> Result<Tokens, Problem> {
    let describe = |issued: provost_journal::Issued| TokenState {
        state: match issued.revoked {
            true => "revoked",
            false if issued.expires_ms <= now_ms() => "expired",
            false => "valid",
        },
        expires: to_the_second(issued.expires_ms),
        id: issued.token,
    };
    let tokens = home.journal.tokens().issued_to(run)?.into_iter().map(describe).collect();
    Ok(Tokens { run: run.clone(), barred: home.journal.tokens().is_barred(run)?, tokens })
}
