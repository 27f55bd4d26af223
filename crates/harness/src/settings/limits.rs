//! The settings under `[limits]`.

use std::num::NonZeroU32;

use provost_core::{Limits, Problem};
use provost_models::{Api, Model};
use provost_sandbox::Caps;
use serde::{Deserialize, Serialize};

use super::values::{Dollars, Size, Span};

const DEFAULT_DEPTH: u32 = 1;
const DEFAULT_WIDTH: u32 = 4;
/// The largest context or output cap, in tokens.
const MAX_MODEL_TOKENS: u64 = 1_000_000_000;
/// The highest price, in dollars for a million tokens.
const MAX_PRICE_DOLLARS: u64 = 1_000_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct LimitsLayer {
    pub(crate) usd: Option<Dollars>,
    pub(crate) tokens: Option<u64>,
    pub(crate) model_calls: Option<u64>,
    pub(crate) tool_calls: Option<u64>,
    pub(crate) retries: Option<u64>,
    pub(crate) wall: Option<Span>,
    pub(crate) compute: Option<Span>,
    pub(crate) repair_rounds: Option<u32>,
    pub(crate) repeats: Option<u32>,
    pub(crate) workers: Option<u64>,
    pub(crate) depth: Option<u32>,
    pub(crate) width: Option<NonZeroU32>,
    pub(crate) budget: Option<String>,
    pub(crate) memory: Option<Size>,
    pub(crate) processes: Option<NonZeroU32>,
    pub(crate) cpus: Option<NonZeroU32>,
    pub(crate) disk: Option<Size>,
    pub(crate) output: Option<Size>,
}

impl LimitsLayer {
    pub(super) fn over(mut self, lower: Self) -> Self {
        fill!(self, lower; usd, tokens, model_calls, tool_calls, retries, wall, compute, repair_rounds, repeats);
        fill!(self, lower; workers, depth, width, budget, memory, processes, cpus, disk, output);
        self
    }

    /// Drops each limit that would lift one of `ceiling`'s.
    pub(crate) fn keep_within(&mut self, ceiling: &Self) {
        macro_rules! keep {
            ($($field:ident),+) => { $(self.$field.take_if(|own| ceiling.$field.is_some_and(|most| *own > most));)+ };
        }
        keep!(tokens, model_calls, tool_calls, retries, wall, compute, repair_rounds, workers, depth, width);
        keep!(memory, processes, cpus, disk, output);
        self.repeats = self.repeats.filter(|_| ceiling.repeats.is_none());
    }

    /// `usual`, with each limit that is said here in its place.
    pub(crate) fn laid_over(&self, usual: Limits) -> Limits {
        Limits {
            money: self.usd.map(|usd| usd.0).or(usual.money),
            tokens: self.tokens.or(usual.tokens),
            model_calls: self.model_calls.unwrap_or(usual.model_calls),
            tool_calls: self.tool_calls.unwrap_or(usual.tool_calls),
            retries: self.retries.unwrap_or(usual.retries),
            wall_ms: self.wall.map_or(usual.wall_ms, Span::millis),
            repair_rounds: self.repair_rounds.unwrap_or(usual.repair_rounds),
            repeats: self.repeats.unwrap_or(usual.repeats),
            workers: self.workers.unwrap_or(usual.workers),
            compute_ms: self.compute.map(Span::millis).or(usual.compute_ms),
        }
    }

    /// Refuses a limit so large that it can only be a slip, and that the journal could not hold exactly.
    pub(super) fn check_range(&self) -> Result<(), Problem> {
        at_most("usd", self.usd.map(Dollars::rounded_up), Limits::MAX_DOLLARS)?;
        let Self { tokens, model_calls, tool_calls, retries, workers, .. } = *self;
        [
            ("tokens", tokens),
            ("model_calls", model_calls),
            ("tool_calls", tool_calls),
            ("retries", retries),
            ("workers", workers),
        ]
        .into_iter()
        .try_for_each(|(key, count)| at_most(key, count, Limits::MAX_COUNT))
    }

    pub(super) fn resolve(&self, model: Option<&Model>) -> Result<Limits, Problem> {
        self.check_range()?;
        model.map(check_model_range).transpose()?;
        if self.usd.is_some() {
            model.map(require_price).transpose()?;
        }
        let limits = self.laid_over(Limits { money: Some(Limits::DEFAULT_MONEY), ..Limits::default() });
        Ok(Limits {
            money: limits.money.filter(|_| model.is_some_and(|model| model.price.is_some())),
            ..limits
        })
    }

    pub(super) fn caps(&self) -> Caps {
        Caps {
            memory_bytes: self.memory.map(|size| size.0),
            processes: self.processes.map(|count| count.get().into()),
            cpus: self.cpus.map(NonZeroU32::get),
            disk_bytes: self.disk.map(|size| size.0),
            output_bytes: self.output.map(|size| size.0),
        }
    }

    /// How many generations of children there may be.
    pub(crate) fn depth(&self) -> u32 {
        if self.workers == Some(0) { 0 } else { self.depth.unwrap_or(DEFAULT_DEPTH) }
    }

    /// How many children of one parent work at a time.
    pub(crate) fn width(&self) -> usize {
        self.width.map_or(DEFAULT_WIDTH, NonZeroU32::get) as usize
    }
}

fn at_most(key: &str, value: Option<u64>, most: u64) -> Result<(), Problem> {
    if value.is_some_and(|value| value > most) {
        return Err(Problem::new(
            "bad_settings",
            format!("`{key}` is too large"),
            format!("the most is {most}"),
        ));
    }
    Ok(())
}

/// Within these bounds, the reservation for one call is a number that the journal holds exactly.
fn check_model_range(model: &Model) -> Result<(), Problem> {
    at_most("context_tokens", model.context_tokens, MAX_MODEL_TOKENS)?;
    at_most("max_output_tokens", Some(model.max_output_tokens), MAX_MODEL_TOKENS)?;
    let dearest =
        model.price.map(|price| price.input.max(price.output).max(price.cache_read).max(price.cache_write));
    at_most("price", dearest.map(|rate| Dollars(rate).rounded_up()), MAX_PRICE_DOLLARS)
}

/// For a run with no limit in tokens, where only the default limit in dollars stands between it and the bill.
pub(crate) fn require_price_if_hosted(model: &Model) -> Result<(), Problem> {
    if model.price.is_some() || !model.is_hosted() {
        return Ok(());
    }
    Err(Problem::new(
        "no_price",
        format!("the price of {} is not known, so no limit in dollars could hold", model.name),
        "set `price = { input = …, output = … }` under [model], in dollars for a million tokens (0 if it is free), or limit the run with --tokens N",
    ))
}

/// A limit in dollars could not hold without a price. A script costs nothing.
pub(crate) fn require_price(model: &Model) -> Result<(), Problem> {
    if model.price.is_some() || model.api == Api::Script {
        return Ok(());
    }
    Err(Problem::new(
        "bad_settings",
        format!("the price of {} is not known, so a limit in dollars could not hold", model.name),
        "set `price = { input = …, output = … }` under [model] (0 for a local model), or remove `usd` from the task, config.toml or its budget",
    ))
}
