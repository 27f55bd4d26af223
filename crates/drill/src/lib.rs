//! Failure drills. Each drives the `provost` program from outside with a scripted worker, and judges it by what
//! the stand-ins for the provider and the service saw, and not by its own account.

mod drills;
mod model;
mod range;
mod service;

use std::{ffi::OsStr, path::Path, time::Instant};

pub use drills::DRILLS;
use range::{Broke, Range};
use serde::Serialize;

/// What is drilled.
pub struct Installation<'a> {
    pub program: &'a Path,
    /// The folders in which a drill finds git, bash and bubblewrap. A drill gets no other variable of the user's.
    pub search_path: &'a OsStr,
    /// The folder in which each drill makes a home of its own, and removes it.
    pub scratch: &'a Path,
}

pub struct Drill {
    pub name: &'static str,
    title: &'static str,
    cannot_show: &'static str,
    play: fn(&mut Range<'_>) -> Result<(), Broke>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub name: &'static str,
    pub title: &'static str,
    pub held: bool,
    /// The checks, in the order in which they were made.
    pub checks: Vec<Check>,
    /// The reason why the drill did not reach its end, which counts as not holding.
    pub error: Option<String>,
    pub cannot_show: &'static str,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Check {
    pub claim: String,
    pub held: bool,
}

impl Drill {
    pub fn run(&self, installation: &Installation<'_>) -> Outcome {
        let since = Instant::now();
        let (ended, checks) = match Range::new(installation) {
            Ok(mut range) => ((self.play)(&mut range), range.into_checks()),
            Err(broke) => (Err(broke), Vec::new()),
        };
        Outcome {
            name: self.name,
            title: self.title,
            held: ended.is_ok() && checks.iter().all(|check| check.held),
            checks,
            error: ended.err().map(|Broke(why)| why),
            cannot_show: self.cannot_show,
            seconds: since.elapsed().as_millis() as f64 / 1000.0,
        }
    }
}
