//! A worker's health and its metrics, over HTTP. They hold counts and the state of the services, and nothing of any run.

use std::{
    convert::Infallible,
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use http_body_util::Full;
use hyper::{Response, StatusCode, body::Bytes, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use provost_core::Problem;
use serde_json::json;

use crate::{
    outage::{Service, lock},
    runtime::RUNTIME,
    worker::Crew,
};

/// How long one client may take over its request, and the most that are served at once.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CLIENTS: usize = 32;

/// Returns the address that it took.
pub(crate) fn serve(address: SocketAddr, crew: &Arc<Crew>) -> Result<SocketAddr, Problem> {
    let _within = RUNTIME.enter();
    let listen = || {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?))
    };
    let (taken, listener) = listen().map_err(|error: std::io::Error| {
        Problem::new(
            "cannot_listen",
            format!("cannot listen on {address}: {error}"),
            "choose another with --listen",
        )
    })?;
    let (crew, places) = (Arc::clone(crew), Arc::new(tokio::sync::Semaphore::new(MAX_CLIENTS)));
    RUNTIME.spawn(async move {
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                // The process is out of descriptors, or the client has gone.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let crew = Arc::clone(&crew);
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(answer(&crew, request.uri().path())))
            });
            let exchange =
                http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service);
            tokio::spawn(async move { drop((tokio::time::timeout(CLIENT_TIMEOUT, exchange).await, place)) });
        }
    });
    Ok(taken)
}

fn answer(crew: &Crew, path: &str) -> Response<Full<Bytes>> {
    let (status, kind, body) = match path {
        "/live" => (StatusCode::OK, "text/plain", "live\n".into()),
        "/health" => health(crew),
        "/metrics" => (StatusCode::OK, "text/plain; version=0.0.4", metrics(crew)),
        _ => (StatusCode::NOT_FOUND, "text/plain", "there are /live, /health and /metrics\n".into()),
    };
    let response = Response::builder().status(status).header(header::CONTENT_TYPE, kind);
    response.body(body.into()).expect("the status and the header are valid")
}

fn health(crew: &Crew) -> (StatusCode, &'static str, String) {
    let down = |service: Service| {
        Some((service.key().to_owned(), crew.services.outages.standing(service).down?.1.into()))
    };
    let down: serde_json::Map<_, _> = Service::ALL.into_iter().filter_map(down).collect();
    let (code, status) = match (crew.is_stopping(), down.is_empty()) {
        (false, true) => (StatusCode::OK, "ready"),
        (false, false) => (StatusCode::SERVICE_UNAVAILABLE, "waiting"),
        (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "draining"),
    };
    let (queue, runs) = (&crew.shift.queue, lock(&crew.tally).active.len());
    (
        code,
        "application/json",
        format!("{}\n", json!({"status": status, "queue": queue, "runs": runs, "unreachable": down})),
    )
}

/// In Prometheus's text format. Every label's value is one of Provost's own names, so none needs escaping.
fn metrics(crew: &Crew) -> String {
    let (tally, mut text) = (lock(&crew.tally), String::new());
    let mut family = |name: &str, help: &str, label: &str, samples: Vec<(&str, u64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP provost_{name} {help}\n# TYPE provost_{name} {kind}\n");
        for (which, value) in samples {
            let labels = if label.is_empty() { String::new() } else { format!("{{{label}=\"{which}\"}}") };
            text += &format!("provost_{name}{labels} {value}\n");
        }
    };
    for (name, help, value) in [
        ("worker_slots", "How many runs the worker carries at most.", crew.shift.slots as u64),
        ("worker_runs", "How many it carries now.", tally.active.len() as u64),
        ("worker_draining", "1 once it has been told to stop.", crew.is_stopping().into()),
        ("runs_taken_total", "Times that it has taken a run's lease.", tally.taken),
        ("tool_calls_total", "Tool calls of the runs that it carried.", tally.tool_calls),
    ] {
        family(name, help, "", vec![("", value)]);
    }
    family(
        "run_stops_total",
        "Runs that it carried to a stop.",
        "status",
        tally.stops.clone().into_iter().collect(),
    );
    let failures = tally.failures.iter().map(|(code, count)| (code.as_str(), *count)).collect();
    family("attempts_failed_total", "Tries at a run that it had to leave to a later one.", "code", failures);
    let services = Service::ALL.map(|service| (service.key(), crew.services.outages.standing(service)));
    let up = services.iter().map(|(key, standing)| (*key, standing.down.is_none().into())).collect();
    family("service_up", "1 while the service answers.", "service", up);
    let outages = services.iter().map(|(key, standing)| (*key, standing.outages)).collect();
    family("service_outages_total", "Times that it has had to wait for the service.", "service", outages);
    text
}
