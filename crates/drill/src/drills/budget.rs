//! Runs in separate processes that all want the last of one budget, judged by the provider's own ledger.

use std::time::Duration;

use crate::{
    model::{Model, OUTPUT_TOKENS, bash},
    range::{Broke, Range, Running},
};

const RUNS: usize = 4;
const LIMIT_USD: usize = 10;
const CALL_USD: usize = 4;
/// Long enough that every run asks while the first calls are still in flight.
const CALL_TIME: Duration = Duration::from_secs(2);

pub(super) fn race_at_the_edge(range: &mut Range<'_>) -> Result<(), Broke> {
    let model = Model::slowly(vec![bash("echo 1"), bash("echo 2"), bash("echo 3")], CALL_TIME)?;
    let per_million = CALL_USD as u64 * 1_000_000 / OUTPUT_TOKENS;
    let price =
        format!("max_output_tokens = {OUTPUT_TOKENS}\nprice = {{ input = 0, output = {per_million} }}");
    let task = range.task(&model, &format!("{price}\n[limits]\nusd = 1000\nbudget = 'drill'"))?;
    range.provost(&["budget", "set", "drill", "--usd", &LIMIT_USD.to_string()])?.exits(0)?;
    let running = (0..RUNS).map(|_| range.start(&["run", task])).collect::<Result<Vec<_>, _>>()?;
    let ended = running.into_iter().map(Running::finish).collect::<Result<Vec<_>, _>>()?;

    let billed = || model.requests().len() * CALL_USD;
    let spent = billed();
    let claim =
        format!("{RUNS} runs with calls of ${CALL_USD} were billed ${spent} of a shared ${LIMIT_USD}");
    range.check((LIMIT_USD - CALL_USD + 1..=LIMIT_USD).contains(&spent), &claim);
    range.check(
        ended.iter().all(|ran| ran.text("/status") == "paused_budget"),
        "every run paused, and none failed",
    );
    ended.iter().try_for_each(|ran| range.provost(&["resume", ran.text("/run")]).map(drop))?;
    range.check(billed() == spent, "resuming them bought no further call");
    Ok(())
}
