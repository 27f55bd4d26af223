//! Provost on many machines: the journal on PostgreSQL and S3, and workers on Temporal. No rule lives here.
//! `docs/fleet.md` is the manual.

#![cfg(feature = "fleet")]

mod bucket;
mod config;
mod crew;
mod monitor;
mod outage;
mod postgres;
mod runtime;
mod services;
mod temporal;
mod tls;
mod worker;

pub use crew::Shift;
pub use outage::Waiting;
pub use services::Services;
pub use worker::work;
