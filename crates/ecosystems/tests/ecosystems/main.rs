//! Tests of the public API. None needs a runner to be installed.

mod captures;
mod corpus;
mod detect;
mod formats;
mod graft;
mod languages;
mod limits;
mod prepare;
mod properties;
mod recording;
mod refresh;
mod suspicious;
