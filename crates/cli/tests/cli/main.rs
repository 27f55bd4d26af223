//! Tests of the real binary, with real git, bubblewrap and test runners. Only the model is scripted.

mod approvals;
mod caps;
mod commands;
mod editors;
mod effects;
mod embedding;
mod evals;
mod evidence;
mod fixtures;
mod installing;
mod isolation;
mod judge;
mod long;
mod models;
mod ordinary_work;
mod outcomes;
mod outside;
mod policy;
mod publishing;
mod recovery;
mod refusals;
mod rewind;
mod serve;
mod steering;
mod tools;
mod verdicts;
