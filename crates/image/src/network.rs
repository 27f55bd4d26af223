//! What the caller decides and is told while an image is opened.

use std::net::SocketAddr;

use provost_core::Problem;
use provost_http::Env;

/// The caller's say over the network, and its view of the work.
#[derive(Clone, Copy)]
pub struct Network<'a> {
    /// Rules on each URL before it is contacted, and gives the only addresses that may be used for it. Where the
    /// operator's proxy carries the request, the addresses go unused and may be none. The code `host_unreachable`
    /// lets a tag fall back on its last digest, and any other is final.
    pub resolve: &'a dyn Fn(&str) -> Result<Vec<SocketAddr>, Problem>,
    /// The operator's variables, from which the proxy is taken.
    pub env: Env<'a>,
    /// Whether to give up. It is asked about twenty times a second.
    pub halted: &'a dyn Fn() -> bool,
    /// Takes a line for the operator. An image that is already cached gives none, unless its tag may be stale.
    pub progress: &'a dyn Fn(&str),
}
