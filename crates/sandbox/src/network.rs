//! The one way out of a sandbox: listeners on its own loopback, which the host serves.

use std::{fmt::Debug, net::TcpListener};

/// What answers the traffic that leaves a sandbox. No socket file is mounted, and the sandbox still has no route.
pub trait Network: Debug + Send + Sync {
    /// The ports to listen on, at 127.0.0.1 inside the sandbox.
    fn ports(&self) -> Vec<u16>;

    /// Variables that point programs at those ports. The sandbox's own settings take precedence.
    fn env(&self) -> Vec<(String, String)>;

    /// Text files to create in the sandbox, by absolute path.
    fn files(&self) -> Vec<(String, String)>;

    /// False if the network would refuse every host. Package managers are then told to keep to their caches.
    fn allows_any_host(&self) -> bool {
        true
    }

    /// Serves one listener for each of `ports`, in that order, until what it returns is dropped.
    fn serve(&self, listeners: Vec<TcpListener>) -> Box<dyn Send>;
}
