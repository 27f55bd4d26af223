//! Lets blocking code answer a request that waits in a sandbox.

use std::{
    fmt,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker, ready},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{
    Response, StatusCode,
    body::Frame,
    header::{CONTENT_LENGTH, HeaderName, HeaderValue},
};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use crate::message::{self, Body, BodyError};

const MAX_QUEUED_CHUNKS: usize = 64;
const MAX_CHUNK_BYTES: usize = 64 * 1024;
/// A client that takes nothing for this long is given up.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropped unanswered, it answers 503. Dropped in the middle of a stream, it breaks the connection.
/// Whatever is sent to a client that has gone is discarded.
pub struct Replier {
    state: State,
    _share: [OwnedSemaphorePermit; 2],
}

enum State {
    Unanswered(oneshot::Sender<Response<Body>>),
    Streaming { chunks: mpsc::Sender<Bytes>, ended: Arc<AtomicBool> },
    Abandoned,
}

impl Replier {
    pub(crate) fn new(share: [OwnedSemaphorePermit; 2]) -> (Self, oneshot::Receiver<Response<Body>>) {
        let (sender, receiver) = oneshot::channel();
        (Self { state: State::Unanswered(sender), _share: share }, receiver)
    }

    /// After `begin`, this breaks the connection.
    pub fn whole(self, status: u16, headers: Vec<(String, String)>, body: impl Into<Vec<u8>>) {
        if let State::Unanswered(sender) = self.state {
            sender.send(response(status, headers, message::whole(body.into()))).ok();
        }
    }

    /// A second call breaks the connection.
    pub fn begin(&mut self, status: u16, headers: Vec<(String, String)>) {
        if let State::Unanswered(sender) = std::mem::replace(&mut self.state, State::Abandoned) {
            let ((chunks, queue), ended) = (mpsc::channel(MAX_QUEUED_CHUNKS), Arc::default());
            let body = Streamed { queue, ended: Arc::clone(&ended), flushed: false };
            sender.send(response(status, headers, body.boxed_unsync())).ok();
            self.state = State::Streaming { chunks, ended };
        }
    }

    /// Follows `begin`. Waits while the client is behind.
    pub fn chunk(&mut self, bytes: &[u8]) {
        let State::Streaming { chunks, .. } = &self.state else { return };
        let is_taken = |piece| matches!(wait_for(chunks.send(Bytes::copy_from_slice(piece))), Some(Ok(())));
        if !bytes.chunks(MAX_CHUNK_BYTES).all(is_taken) {
            self.state = State::Abandoned;
        }
    }

    pub fn end(self) {
        if let State::Streaming { ended, .. } = &self.state {
            ended.store(true, Ordering::SeqCst);
        }
    }

    /// Whether the client has hung up, or stopped reading.
    pub fn is_abandoned(&self) -> bool {
        match &self.state {
            State::Unanswered(sender) => sender.is_closed(),
            State::Streaming { chunks, .. } => chunks.is_closed(),
            State::Abandoned => true,
        }
    }
}

impl fmt::Debug for Replier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replier").field("abandoned", &self.is_abandoned()).finish_non_exhaustive()
    }
}

fn response(status: u16, headers: Vec<(String, String)>, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    let status = StatusCode::from_u16(status).ok().filter(|status| !status.is_informational());
    *response.status_mut() = status.unwrap_or(StatusCode::BAD_GATEWAY);
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            response.headers_mut().append(name, value);
        }
    }
    message::remove_hop_by_hop(response.headers_mut());
    response.headers_mut().remove(CONTENT_LENGTH);
    response
}

/// Needs no runtime, so it works after the sandbox's own has ended. Inside another runtime, whose turn cannot
/// come while this blocks, `work` must not be made to yield.
fn wait_for<T>(work: impl Future<Output = T>) -> Option<T> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut work, deadline) = (pin!(tokio::task::unconstrained(work)), Instant::now() + PATIENCE);
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        if let Poll::Ready(outcome) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(outcome);
        }
        thread::park_timeout(deadline.checked_duration_since(Instant::now())?);
    }
}

struct Streamed {
    queue: mpsc::Receiver<Bytes>,
    ended: Arc<AtomicBool>,
    flushed: bool,
}

impl hyper::body::Body for Streamed {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        match ready!(self.queue.poll_recv(cx)) {
            Some(chunk) => Poll::Ready(Some(Ok(Frame::data(chunk)))),
            None if self.ended.load(Ordering::SeqCst) => Poll::Ready(None),
            None if self.flushed => Poll::Ready(Some(Err("the reply broke off".into()))),
            // An error discards what hyper has buffered, so it is first given a turn to write that.
            None => {
                self.flushed = true;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}
