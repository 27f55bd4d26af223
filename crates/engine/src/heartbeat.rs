//! Keeps a run's lease renewed while a step takes its time, and watches its inbox.

use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use provost_journal::{Error, Journal, Lease, Message};
use provost_sandbox::Halt;

const INBOX_POLL: Duration = Duration::from_millis(100);
/// A fleet's database is asked by every run of every machine.
const SHARED_INBOX_POLL: Duration = Duration::from_secs(1);

pub(crate) struct Heartbeat {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Heartbeat {
    /// Raises `halt` once for each request to cancel that is newer than `seen`, and for good if the lease is lost.
    pub(crate) fn start(journal: Journal, lease: Lease, halt: Halt, mut seen: i64) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (mut renewed, mut noted) = (Instant::now(), None);
            let poll = if journal.is_shared() { SHARED_INBOX_POLL } else { INBOX_POLL };
            while stopped.recv_timeout(poll.min(lease.period() / 4)) == Err(RecvTimeoutError::Timeout) {
                // Any other failure is met again, and reported, by the next append.
                if renewed.elapsed() >= lease.period() / 4 {
                    if let Err(Error::Fenced(_)) = journal.leases().renew(&lease) {
                        return halt.set(true);
                    }
                    renewed = Instant::now();
                }
                let outage = journal.stores().and_then(|stores| stores.outage());
                if outage != noted && journal.leases().note_outage(&lease, outage.as_deref()).is_ok() {
                    noted = outage;
                }
                if let Some(newest) = journal
                    .inbox()
                    .waiting(lease.run())
                    .ok()
                    .and_then(|inbox| Some(inbox.iter().rfind(|(_, message)| *message == Message::Cancel)?.0))
                    .filter(|id| *id > seen)
                {
                    seen = newest;
                    halt.set(true);
                }
            }
        });
        Self { running: Some((stop, thread)) }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
