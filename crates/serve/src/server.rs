//! Starts the server's threads, holds what they share, and stops them in order.

use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use provost::frontend::{Halt, Provost};
use provost_core::Problem;
use reqwest::Url;
use serde::Serialize;

use crate::{
    People, Person, Role,
    actions::Tasks,
    guard::Guard,
    index::Index,
    jobs::Jobs,
    listen, lock,
    people::Door,
    stream::Streams,
    views::{self, LongRuns},
    webhook::Webhook,
};

/// How often the home is looked at for what other processes have done.
pub(crate) const TICK: Duration = Duration::from_millis(100);
const MAX_IDLE_CONNECTIONS: usize = 8;

pub struct Options {
    pub listen: SocketAddr,
    /// Where people reach the server, if that is not where it listens.
    pub url: Option<String>,
    /// Where a run starts that names no task file.
    pub cwd: PathBuf,
    /// The task files that a run may be started from.
    pub tasks: Vec<PathBuf>,
    /// Evaluations' folders, besides those in the home.
    pub evals: Vec<PathBuf>,
    pub webhook: Option<String>,
    /// The variable that holds the webhook's secret.
    pub webhook_secret_env: String,
    /// Hears of trouble that no request is waiting to be told about.
    pub warn: fn(&Problem),
}

#[derive(Serialize)]
pub struct Links {
    pub url: String,
    /// With an approver's token, which lasts as long as this server.
    pub link: String,
    pub viewer_link: String,
}

pub struct Server {
    listener: TcpListener,
    webhook: Option<Webhook>,
    links: Links,
    shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub(crate) options: Options,
    pub(crate) url: Url,
    pub(crate) guard: Guard,
    pub(crate) door: Door,
    pub(crate) tasks: Tasks,
    pub(crate) index: Index,
    pub(crate) long_runs: LongRuns,
    pub(crate) jobs: Jobs,
    pub(crate) streams: Streams,
    pub(crate) halt: Halt,
    first: Mutex<Provost>,
    idle: Mutex<Vec<Provost>>,
}

impl Server {
    /// Raising `halt` stops the server, once each run that it is carrying has been interrupted.
    pub fn bind(provost: &Provost, options: Options, halt: Halt) -> Result<Self, Problem> {
        let public = options.url.as_deref().map(Guard::public_url).transpose()?;
        let webhook =
            options.webhook.as_ref().map(|url| Webhook::new(provost, url, &options.webhook_secret_env));
        let (webhook, tasks) = (webhook.transpose()?, Tasks::new(&options.tasks)?);
        views::check_eval_folders(&options.evals)?;
        let unbound = |error| {
            let message = format!("cannot listen on {}: {error}", options.listen);
            Problem::new(
                "cannot_listen",
                message,
                "choose another address with --listen; port 0 takes a free one",
            )
        };
        let listener = TcpListener::bind(options.listen).map_err(unbound)?;
        let address = listener.local_addr().map_err(unbound)?;
        let guard = Guard::new(address, public);
        let (url, mut door) = (guard.url(), Door::new(People::of(provost)));
        let mut link =
            |role| format!("{url}#token={}", door.admit(Person { name: provost.account().into(), role }));
        let links =
            Links { url: url.to_string(), link: link(Role::Approver), viewer_link: link(Role::Viewer) };
        let (index, first) = (Index::read(provost)?, provost.acting_for(provost.account())?.into());
        let (long_runs, jobs, streams, idle) = Default::default();
        let shared =
            Shared { options, url, guard, door, tasks, index, long_runs, jobs, streams, halt, first, idle };
        Ok(Self { listener, webhook, links, shared: shared.into() })
    }

    pub fn links(&self) -> &Links {
        &self.links
    }

    pub fn run(self) -> Result<(), Problem> {
        let Self { listener, webhook, shared, .. } = self;
        let reader = Arc::clone(&shared);
        // Reading a long run takes a while and changes nothing, so nobody waits for its end.
        thread::spawn(move || reader.repeat(|provost| reader.long_runs.read_ahead(provost, &reader.index)));
        thread::scope(|scope| {
            let shared = &shared;
            scope.spawn(|| shared.repeat(|provost| shared.index.refresh(provost)));
            if let Some(mut webhook) = webhook {
                scope.spawn(move || shared.repeat(|_| webhook.deliver(shared)));
            }
            let served = listen::serve(listener, shared);
            shared.halt.set(true);
            shared.jobs.interrupt_all();
            served
        })
    }
}

impl Shared {
    pub(crate) fn acting_for(&self, person: &Person) -> Result<Provost, Problem> {
        lock(&self.first).acting_for(&person.on_record())
    }

    /// Lends a connection to the home, for reading.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Provost) -> Result<T, Problem>) -> Result<T, Problem> {
        let known = lock(&self.idle).pop();
        let another = || {
            let first = lock(&self.first);
            first.acting_for(first.account())
        };
        let provost = known.map_or_else(another, Ok)?;
        let done = work(&provost);
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(provost);
        }
        done
    }

    /// Does `work` at each tick until the server stops. Trouble that lasts is reported once.
    fn repeat(&self, mut work: impl FnMut(&Provost) -> Result<(), Problem>) {
        let mut reported = None;
        while !self.halt.is_raised() {
            let trouble = self.read(&mut work).err();
            trouble.iter().filter(|_| trouble != reported).for_each(self.options.warn);
            reported = trouble;
            thread::sleep(TICK);
        }
    }
}
