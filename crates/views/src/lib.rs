//! Reports, the model's context and other views. Each is a function of committed events, and none writes to the journal.

pub mod agreement;
pub mod budgets;
pub mod context;
pub mod opinion;
pub mod patch;
pub mod provenance;
pub mod report;
pub mod run_metrics;
pub mod trajectory;
pub mod transcript;
pub mod wording;
