//! Which services this process cannot reach, and the waiting for them.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use provost_journal::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Database,
    Objects,
    Temporal,
}

impl Service {
    pub(crate) const ALL: [Self; 3] = [Self::Database, Self::Objects, Self::Temporal];

    /// The service's key in `fleet.toml`.
    pub(crate) fn key(self) -> &'static str {
        ["database", "objects", "temporal"][self as usize]
    }

    pub(crate) fn name(self) -> &'static str {
        ["the database", "the object store", "Temporal"][self as usize]
    }
}

/// Why a request came to nothing.
#[derive(Debug)]
pub(crate) enum Trouble {
    /// The same request may work later.
    Passing(String),
    Refused(String),
}

impl Trouble {
    pub(crate) fn of(self, service: Service) -> Error {
        match self {
            Self::Passing(why) => Error::Unreachable { service: service.name(), why },
            Self::Refused(why) => Error::Refused { service: service.name(), why },
        }
    }
}

/// The front end's side of a wait.
#[derive(Clone, Copy)]
pub struct Waiting {
    /// Called when a wait begins and ends.
    pub tell: fn(&str),
    /// Polled while a wait lasts. If this is `None`, no wait is ever given up, whatever `patience` says.
    pub is_cut_short: Option<fn() -> bool>,
}

#[derive(Clone, Default)]
pub(crate) struct Standing {
    /// When the service went down, and why.
    pub(crate) down: Option<(Instant, String)>,
    pub(crate) outages: u64,
    was_told: bool,
}

pub(crate) struct Outages {
    waiting: Waiting,
    pub(crate) patience: Duration,
    services: Mutex<[Standing; 3]>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Outages {
    pub(crate) fn new(waiting: Waiting, patience: Duration) -> Self {
        Self { waiting, patience, services: Mutex::default() }
    }

    pub(crate) fn standing(&self, service: Service) -> Standing {
        lock(&self.services)[service as usize].clone()
    }

    /// Repeats `attempt` until the service answers, refuses, or has been out of reach for the fleet's patience.
    pub(crate) fn outlast<T>(
        &self,
        service: Service,
        attempt: impl FnMut() -> Result<T, Trouble>,
    ) -> Result<T, Error> {
        self.outlast_within(self.patience, service, attempt)
    }

    pub(crate) fn outlast_within<T>(
        &self,
        patience: Duration,
        service: Service,
        mut attempt: impl FnMut() -> Result<T, Trouble>,
    ) -> Result<T, Error> {
        let mut pause = FIRST_PAUSE;
        loop {
            let why = match attempt() {
                Ok(done) => {
                    self.note_up(service);
                    return Ok(done);
                }
                Err(Trouble::Passing(why)) => why,
                Err(refused) => return Err(refused.of(service)),
            };
            let lasted = self.note_down(service, &why);
            if self.waiting.is_cut_short.is_some_and(|is_cut_short| lasted >= patience || is_cut_short()) {
                return Err(Trouble::Passing(why).of(service));
            }
            // Jitter keeps a whole fleet from coming back in step.
            thread::sleep(pause + pause * u32::from(provost_journal::random::<1>()[0]) / 1024);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn note_up(&self, service: Service) {
        let standing = &mut lock(&self.services)[service as usize];
        if standing.down.take().is_some() && std::mem::take(&mut standing.was_told) {
            (self.waiting.tell)(&format!("{} is back", service.name()));
        }
    }

    /// Returns how long it has been down. One failure may be only a stale connection, so the second is told.
    pub(crate) fn note_down(&self, service: Service, why: &str) -> Duration {
        let standing = &mut lock(&self.services)[service as usize];
        let known = standing.down.take().map(|(since, _)| since);
        if known.is_some() && !std::mem::replace(&mut standing.was_told, true) {
            standing.outages += 1;
            (self.waiting.tell)(&format!("waiting for {}: {why}", service.name()));
        }
        standing.down.insert((known.unwrap_or_else(Instant::now), why.into())).0.elapsed()
    }
}
