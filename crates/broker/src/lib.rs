//! The proxy through which a sandbox's traffic leaves.
//!
//! Traffic to an allowed host is tunnelled unseen. Traffic to a guarded origin is read: a permitted read gets
//! the real credential, and a write is never sent, only handed to an [`InterceptHandler`]. All else is refused.

mod address;
mod broker;
mod certificates;
mod destination;
mod egress;
mod gateway;
mod guard;
mod intercept;
mod message;
mod path;
mod pool;
mod proxy;
mod refusal;
mod replier;
mod rule;
mod scrub;
mod shared;
#[cfg(test)]
mod tests;
mod traffic;

pub use broker::{Broker, Rules};
pub use guard::{Credential, Guard, ReadRule};
pub use intercept::{InterceptHandler, Intercepted, Kind};
pub use replier::Replier;
pub use rule::HostRule;
pub use traffic::{Route, Traffic, refusals};
