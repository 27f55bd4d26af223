//! Where a request waits that the broker will not send by itself.

use std::{fmt, sync::Arc};

use tokio::sync::Semaphore;

use crate::Replier;

const MAX_WAITING_BYTES: usize = 128 << 20;
pub(crate) const MAX_WAITING_REQUESTS: usize = 64;

/// Takes the requests that need a ruling. Each is given to the callback on a thread that may block.
#[derive(Clone)]
pub struct InterceptHandler(pub Arc<dyn Fn(Intercepted) + Send + Sync>);

impl InterceptHandler {
    pub fn new(receive: impl Fn(Intercepted) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receive))
    }
}

impl fmt::Debug for InterceptHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("InterceptHandler")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A write to a guarded service.
    Write,
    Model,
}

/// A request of which nothing has been sent.
#[derive(Debug)]
pub struct Intercepted {
    pub kind: Kind,
    pub method: String,
    /// Absolute, with its path normalised. For the model, only the path and query.
    pub url: String,
    /// Named in lower case. Without `Host`, the length, hop-by-hop headers, credentials and stand-ins.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub reply: Replier,
}

/// Bounds what a run's sandboxes can make the host hold. A request keeps its share until it is answered.
pub(crate) struct WaitingRoom {
    pub(crate) requests: Arc<Semaphore>,
    pub(crate) bytes: Arc<Semaphore>,
}

impl Default for WaitingRoom {
    fn default() -> Self {
        let [requests, bytes] =
            [MAX_WAITING_REQUESTS, MAX_WAITING_BYTES].map(|bound| Arc::new(Semaphore::new(bound)));
        Self { requests, bytes }
    }
}
