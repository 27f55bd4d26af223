//! Keeps the connections of finished downloads open for the next, since a package manager makes thousands.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use http_body_util::Empty;
use hyper::{body::Bytes, client::conn::http1::SendRequest};

use crate::destination::Origin;

const MAX_IDLE_CONNECTIONS: usize = 64;
/// A router may forget a connection that is silent for long, and tell neither end.
const MAX_IDLE_TIME: Duration = Duration::from_secs(15);

pub(crate) type Connection = SendRequest<Empty<Bytes>>;

struct Idle {
    origin: Origin,
    connection: Connection,
    since: Instant,
}

#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Vec<Idle>>>);

impl Pool {
    /// The connection to `origin` that was used last, if one is idle.
    pub(crate) fn take(&self, origin: &Origin) -> Option<Connection> {
        let mut idle = self.idle();
        idle.retain(|it| it.connection.is_ready() && it.since.elapsed() < MAX_IDLE_TIME);
        let last = idle.iter().rposition(|it| it.origin == *origin)?;
        Some(idle.remove(last).connection)
    }

    /// Keeps `connection` once its response has been read to the end, unless either side closes it.
    pub(crate) fn keep(&self, origin: &Origin, mut connection: Connection) {
        let (pool, origin) = (self.clone(), origin.clone());
        tokio::spawn(async move {
            if connection.ready().await.is_ok() {
                let mut idle = pool.idle();
                if idle.len() == MAX_IDLE_CONNECTIONS {
                    idle.remove(0);
                }
                idle.push(Idle { origin, connection, since: Instant::now() });
            }
        });
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
