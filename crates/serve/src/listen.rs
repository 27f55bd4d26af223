//! Accepts connections, bounds what each may send, and hands each whole request to a thread.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    Request, Response,
    body::{Body as _, Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use provost_core::Problem;
use tokio::{net::TcpListener, sync::Semaphore, task::spawn_blocking, time::timeout};

use crate::{
    reply::{Body, Reply},
    routes,
    server::{Shared, TICK},
};

const MAX_HEAD_BYTES: usize = 16 * 1024;
pub(crate) const MAX_BODY_BYTES: usize = 64 * 1024;
/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 256;
/// For a request's head, and again for its body.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns once the server is halted.
pub(crate) fn serve(listener: std::net::TcpListener, shared: &Arc<Shared>) -> Result<(), Problem> {
    let failed = |error: io::Error| Problem::new("cannot_listen", format!("cannot serve: {error}"), "");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    let served = runtime.block_on(async {
        let listener = TcpListener::from_std(listener)?;
        provost_http::unless(&|| shared.halt.is_raised(), accept(listener, shared)).await;
        Ok(())
    });
    runtime.shutdown_background();
    served.map_err(failed)
}

async fn accept(listener: TcpListener, shared: &Arc<Shared>) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&room).acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            // Such as for want of descriptors, which passes.
            tokio::time::sleep(TICK).await;
            continue;
        };
        let (shared, _) = (Arc::clone(shared), socket.set_nodelay(true));
        tokio::spawn(async move {
            let service = service_fn(|request| respond(Arc::clone(&shared), request));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
            // A client that goes away is nobody's error.
            let _ = http.serve_connection(TokioIo::new(socket), service).await;
            drop(place);
        });
    }
}

async fn respond(shared: Arc<Shared>, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    let answer = async {
        shared.guard.check(request.headers())?;
        let (head, body) = request.into_parts();
        let body = read(body).await?;
        let answered = spawn_blocking(move || routes::answer(&shared, &head, &body)).await;
        answered.unwrap_or_else(|_| {
            Err(Problem::new("bug", "Provost failed on this request", "please report it"))
        })
    };
    Ok(answer.await.unwrap_or_else(|problem| Reply::refusal(&problem)).into())
}

async fn read(body: Incoming) -> Result<Bytes, Problem> {
    let too_large =
        || Problem::new("too_large", format!("a request's body may have {MAX_BODY_BYTES} bytes"), "");
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) | Err(_) => Err(Problem::new("bad_usage", "the request's body did not arrive whole", "")),
    }
}
