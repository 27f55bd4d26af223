//! While a service is out of reach, work waits, says so, sends nothing unrecorded, and then goes on.

use provost_testkit::{fleet::Cable, wait_until};
use serde_json::json;

use crate::{
    fixtures::{QUICK, calc, fix},
    queues::{holding, publishing},
    rig::{Fleet, POSTGRES, SEAWEED, TEMPORAL},
};

#[test]
fn work_waits_for_each_service_in_turn_and_loses_nothing() {
    let mut lab = calc(&[]);
    let (forge, publish, _remote) = publishing(&mut lab);
    let cables @ [database, objects, temporal] = &[POSTGRES.port, SEAWEED.port, TEMPORAL.port].map(Cable::to);
    let (fleet, (server, latch)) = (Fleet::new(lab), holding(0, vec![fix()]));
    fleet.configure("state", [POSTGRES.port, SEAWEED.port, temporal.port()]);
    let worker = fleet.worker_at(cables.each_ref().map(Cable::port), "only", &[]);
    let waits_for = |service: &str| {
        wait_until(service, || {
            worker.get("/metrics").1.contains(&format!("provost_service_up{{service=\"{service}\"}} 0"))
        });
        let (status, health) = worker.get("/health");
        assert!(status == 503 && health.contains(service) && worker.get("/live").0 == 200, "{health}");
    };

    temporal.cut();
    let task = fleet.lab.task(
        &server,
        "reruns = 0\nlease = '10m'",
        &format!("{QUICK}\n{publish}\napproval = 'auto'"),
    );
    let run = fleet.submit(&task);
    waits_for("temporal");
    fleet.once(&run, "reason", "waits for Temporal");
    // The submitter has gone, so it is the worker that passes the run on.
    temporal.mend();
    latch.reached();

    database.cut();
    let before = fleet.lab.provost(&["log", &run, "--json"]).stdout;
    latch.open();
    waits_for("database");
    wait_until("it says so", || worker.log().contains("waiting for the database"));
    objects.cut();
    assert_eq!(fleet.lab.provost(&["log", &run, "--json"]).stdout, before);
    database.mend();

    // The edit is made, and its snapshot has nowhere to go.
    let report = fleet.once(&run, "reason", "waits for the object store");
    assert_eq!(
        (&report["status"], server.requests().len(), forge.pulls().len()),
        (&json!("waiting_for_tool"), 1, 0)
    );
    // A run that has a worker does not need Temporal.
    temporal.cut();
    objects.mend();
    let report = fleet.once(&run, "status", "completed");
    assert_eq!(
        (&report["usage"]["estimated_calls"], server.requests().len(), forge.pulls().len()),
        (&json!(0), 2, 1)
    );
    temporal.mend();
    wait_until("it is well again", || worker.get("/health").0 == 200);
    fleet.check(&run).0.exits(0);
}
