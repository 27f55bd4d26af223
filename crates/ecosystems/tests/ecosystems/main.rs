//! Tests of the public API. Those of a focus start the real runners that `scripts/setup` installs.

mod captures;
mod corpus;
mod detect;
mod focus_go;
mod focus_javascript;
mod focus_python;
mod focus_records;
mod focus_rust;
mod formats;
mod graft;
mod languages;
mod limits;
mod prepare;
mod project;
mod properties;
mod recording;
mod refresh;
mod suspicious;
