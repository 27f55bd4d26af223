//! What Provost's tests and benchmarks share.

mod canned;
mod dice;
pub mod fleet;
mod forge_mock;
mod gitea;
mod hosted;
mod http;
mod lab;
mod model_server;
mod person;
mod ports;
mod query;
mod registry;
mod relay;
mod repo;
#[cfg(test)]
mod rig_tests;
mod server;
mod service;

pub use canned::Canned;
pub use dice::Dice;
pub use forge_mock::ForgeMock;
pub use gitea::Gitea;
pub use hosted::Hosted;
pub use lab::{Lab, Ran, tools_dir, wait_until, watch_memory};
pub use model_server::{Fault, ModelServer, Request, Turn};
pub use person::Person;
pub use ports::free_ports;
pub use registry::Registry;
pub use relay::{Mishap, Relay};
pub use repo::Repo;
pub use service::Service;

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
