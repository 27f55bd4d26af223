//! A fleet through the real binary, with real PostgreSQL, SeaweedFS, Temporal and Gitea. Only the model is scripted.

#[path = "../cli/homes/answers.rs"]
mod answers;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../cli/serve/client.rs"]
mod client;
mod families;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../cli/fixtures.rs"]
mod fixtures;
mod homes;
mod moving;
mod night;
mod outages;
mod queues;
mod rig;
