//! The review pages, the JSON API and the webhook. `docs/serve.md` describes them.
//!
//! No rule lives here: each action is a call of the method that the command of its name calls.

mod actions;
mod assets;
mod guard;
mod index;
mod jobs;
mod listen;
mod openapi;
mod people;
mod reply;
mod request;
mod routes;
mod server;
mod stream;
mod views;
mod webhook;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use people::{People, Person, Role};
pub use server::{Links, Options, Server};

/// One request's panic must not stop the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
