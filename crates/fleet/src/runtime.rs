//! The threads on which the clients of the three services run, and how Provost's synchronous loop waits for them.

use std::{
    error::Error,
    sync::{LazyLock, mpsc},
};

use tokio::runtime::{Builder, Runtime};

/// The runtime's threads only move bytes, so a few serve any number of runs.
const MAX_THREADS: usize = 4;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime =
        Builder::new_multi_thread().worker_threads(threads).thread_name("fleet").enable_all().build();
    runtime.expect("a process can start a few threads")
});

/// Unlike `block_on`, this may be called from within another runtime, as it is while a model's reply streams in.
pub(crate) fn wait<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (tell, told) = mpsc::sync_channel(1);
    RUNTIME.spawn(async move { tell.send(work.await).is_ok() });
    told.recv().expect("a client does not panic")
}

/// An error, and then each of its causes.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| Error::source(*error))
}
