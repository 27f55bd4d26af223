//! What Provost's tests and benchmarks share.

mod lab;
mod model_server;
mod repo;

pub use lab::{Lab, Ran, tools_dir, wait_until};
pub use model_server::{Fault, ModelServer, Request, Turn};
pub use repo::Repo;
