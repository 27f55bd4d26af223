//! Tests of the real binary, with real git, bubblewrap and test runners. Only the model is scripted.

mod commands;
mod fixtures;
mod isolation;
mod judge;
mod models;
mod recovery;
mod refusals;
mod tools;
mod verdicts;
