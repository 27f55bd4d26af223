//! Policy in Cedar: whether an action is allowed, asks a person, or is denied. And the tokens that say
//! for whom a run acts.
//!
//! Nothing here does I/O or reads a clock.

mod built_in;
mod ci;
mod examples;
mod file;
mod names;
mod outline;
mod policies;
mod question;
mod request;
mod rule;
mod source;
mod token;

pub use ci::is_ci_configuration;
pub use examples::Example;
pub use policies::Policies;
pub use question::{Act, Question};
pub use source::Source;
pub use token::{Grant, Identities, Token, Use};

/// What a rule may refer to, in Cedar's schema language.
pub const SCHEMA: &str = include_str!("schema.cedarschema");
/// The built-in rules, in Cedar.
pub const DEFAULTS: &str = include_str!("defaults.cedar");
