//! The proxy through which a sandbox's traffic leaves.
//!
//! Traffic to an allowed host is tunnelled unseen. Traffic to a guarded origin is read: a permitted read gets
//! the real credential, and a write is never sent, only handed to a [`Desk`]. All else is refused.

mod address;
mod broker;
mod certificates;
mod desk;
mod destination;
mod egress;
mod gateway;
mod guard;
mod inspect;
mod message;
mod path;
mod proxy;
mod refusal;
mod replier;
mod rule;
mod scrub;
#[cfg(test)]
mod tests;
mod traffic;
mod tunnel;

pub use broker::{Broker, Rules};
pub use desk::{Desk, Intercepted, Kind};
pub use guard::{Credential, Guard, ReadRule};
pub use replier::Replier;
pub use rule::HostRule;
pub use traffic::{Route, Traffic};
