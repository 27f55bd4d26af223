//! Accepts connections, bounds what each may send, and hands each whole request to a thread.

use std::{convert::Infallible, io, sync::Arc};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    Request, Response,
    body::{Body as _, Bytes, Incoming},
};
use provost::record::{ErrorCode, Problem};
use provost_http::{server, server::READ_TIMEOUT};
use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    reply::{Body, Reply},
    request::MAX_BODY_BYTES,
    routes,
    shared::Shared,
};

/// Returns once the server is halted.
pub(crate) fn serve(listener: std::net::TcpListener, shared: &Arc<Shared>) -> Result<(), Problem> {
    let failed =
        |error: io::Error| Problem::new(ErrorCode::CannotListen, format!("cannot serve: {error}"), "");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let state = Arc::clone(shared);
    let serving =
        server::serve(listener, Default::default(), move |request| respond(Arc::clone(&state), request));
    let served = runtime.block_on(provost_http::unless(&|| shared.halt.is_raised(), serving));
    runtime.shutdown_background();
    served.transpose().map(drop).map_err(failed)
}

async fn respond(shared: Arc<Shared>, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    let answer = async {
        shared.guard.check(request.headers())?;
        let (head, body) = request.into_parts();
        let body = read(body).await?;
        let answered = spawn_blocking(move || routes::answer(&shared, &head, &body)).await;
        answered.unwrap_or_else(|_| {
            Err(Problem::new(ErrorCode::Bug, "Provost failed on this request", "please report it"))
        })
    };
    Ok(answer.await.unwrap_or_else(|problem| Reply::refusal(&problem)).into())
}

async fn read(body: Incoming) -> Result<Bytes, Problem> {
    let too_large =
        || Problem::new(ErrorCode::TooLarge, format!("a request's body may have {MAX_BODY_BYTES} bytes"), "");
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) | Err(_) => {
            Err(Problem::new(ErrorCode::BadUsage, "the request's body did not arrive whole", ""))
        }
    }
}
