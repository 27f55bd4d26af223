//! What Provost's tests and benchmarks share.

mod model_server;

pub use model_server::{Fault, ModelServer, Request, Turn};
