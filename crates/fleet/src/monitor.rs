//! A worker's health and its metrics, over HTTP. They hold counts and the state of the services, and nothing of any run.

use std::{
    convert::Infallible,
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use hyper::{Response, StatusCode, header};
use provost_core::{ErrorCode, Problem};
use provost_http::server;
use serde_json::json;

use crate::{
    crew::Crew,
    outage::{Service, lock},
    runtime::RUNTIME,
    services::Services,
};

const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CLIENTS: usize = 32;

/// Starts serving, and returns the address that was bound.
pub(crate) fn serve(
    address: SocketAddr,
    crew: &Arc<Crew>,
    services: &Arc<Services>,
) -> Result<SocketAddr, Problem> {
    let unbound = |error| {
        let message = format!("cannot listen on {address}: {error}");
        Problem::new(ErrorCode::CannotListen, message, "choose another with --listen")
    };
    let listener = TcpListener::bind(address).map_err(unbound)?;
    let (bound, crew, services) =
        (listener.local_addr().map_err(unbound)?, Arc::clone(crew), Arc::clone(services));
    let bounds = server::Bounds { connections: MAX_CLIENTS, lifetime: CLIENT_TIMEOUT };
    RUNTIME.spawn(server::serve(listener, bounds, move |request| {
        std::future::ready(Ok::<_, Infallible>(answer(&crew, &services, request.uri().path())))
    }));
    Ok(bound)
}

fn answer(crew: &Crew, services: &Services, path: &str) -> Response<String> {
    let (status, kind, body) = match path {
        "/live" => (StatusCode::OK, "text/plain", "live\n".into()),
        "/health" => health(crew, services),
        "/metrics" => (StatusCode::OK, "text/plain; version=0.0.4", metrics(crew, services)),
        _ => (StatusCode::NOT_FOUND, "text/plain", "there are /live, /health and /metrics\n".into()),
    };
    let response = Response::builder().status(status).header(header::CONTENT_TYPE, kind);
    response.header(header::CONNECTION, "close").body(body).expect("the status and the header are valid")
}

fn health(crew: &Crew, services: &Services) -> (StatusCode, &'static str, String) {
    let down = |service: Service| {
        Some((service.key().to_owned(), services.outages.standing(service).down?.1.into()))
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

/// The metrics in Prometheus's text format. Every label's value is one of Provost's own names, so none needs escaping.
fn metrics(crew: &Crew, services: &Services) -> String {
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
    let services = Service::ALL.map(|service| (service.key(), services.outages.standing(service)));
    let up = services.iter().map(|(key, standing)| (*key, standing.down.is_none().into())).collect();
    family("service_up", "1 while the service answers.", "service", up);
    let outages = services.iter().map(|(key, standing)| (*key, standing.outages)).collect();
    family("service_outages_total", "Times that it has had to wait for the service.", "service", outages);
    text
}
