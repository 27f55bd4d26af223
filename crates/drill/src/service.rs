//! A stand-in for a service that acts on every request, a repeat too, and can stall at a chosen point.

use std::{
    io,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use provost_http::loopback::{Loopback, Request};
use serde_json::{Value, json};

use crate::{
    model::Call,
    range::{Broke, Running},
};

/// How often a wait for the stall asks whether the run has ended instead.
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stall {
    /// The request has arrived, and will never be acted on.
    BeforeEffect,
    /// The request has been acted on, and is not answered.
    AfterEffect,
    /// The request's reply was lost, and the look-up that would confirm it is not answered.
    BeforeConfirmation,
}

pub(crate) struct Service {
    shared: Arc<(Mutex<State>, Condvar)>,
    server: Loopback,
}

#[derive(Default)]
struct State {
    records: Vec<Value>,
    /// The stall that is still to come. It happens once.
    armed: Option<Stall>,
    is_stalled: bool,
}

pub(crate) fn submit() -> Call {
    ("submit", json!({}))
}

impl Service {
    pub(crate) fn start(armed: Option<Stall>) -> io::Result<Self> {
        let shared = Arc::new((Mutex::new(State { armed, ..State::default() }), Condvar::new()));
        let theirs = shared.clone();
        let server = Loopback::start(move |request| {
            let (mut state, changed) = (lock(&theirs.0), &theirs.1);
            let answer = state.answer(request);
            changed.notify_all();
            drop(changed.wait_while(state, |state| state.is_stalled));
            answer.map(|answer| answer.to_string())
        })?;
        Ok(Self { shared, server })
    }

    /// The declaration of the tool `submit`, which further lines may continue.
    pub(crate) fn tool(&self) -> String {
        format!("[[tool]]\nname = 'submit'\nrequest = {{ url = 'http://{}/' }}", self.server.address())
    }

    pub(crate) fn lookup(&self) -> String {
        let url = format!("http://{}/?operation={{operation}}", self.server.address());
        format!("lookup = {{ url = '{url}', absence_is_final = true }}")
    }

    pub(crate) fn effects(&self) -> usize {
        lock(&self.shared.0).records.len()
    }

    pub(crate) fn kill_at_the_stall(&self, mut run: Running) -> Result<(), Broke> {
        let mut state = lock(&self.shared.0);
        while !state.is_stalled {
            if run.has_ended() {
                return Err(run.finish()?.unexpected());
            }
            state = self.shared.1.wait_timeout(state, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        drop((run, state));
        self.go_on();
        Ok(())
    }

    fn go_on(&self) {
        lock(&self.shared.0).is_stalled = false;
        self.shared.1.notify_all();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.go_on();
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Option<Value> {
        if request.method != "POST" {
            self.stall_at(Stall::BeforeConfirmation)?;
            let (_, wanted) = request.path.split_once("?operation=")?;
            return Some(
                self.records.iter().filter(|record| record["operation"] == wanted).cloned().collect(),
            );
        }
        self.stall_at(Stall::BeforeEffect)?;
        self.records.push(json!({"id": self.records.len() + 1, "operation": request.operation}));
        self.stall_at(Stall::AfterEffect)?;
        self.records.last().cloned().filter(|_| self.armed != Some(Stall::BeforeConfirmation))
    }

    /// `None` if it stalls here.
    fn stall_at(&mut self, point: Stall) -> Option<()> {
        self.is_stalled |= self.armed.take_if(|armed| *armed == point).is_some();
        (!self.is_stalled).then_some(())
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
