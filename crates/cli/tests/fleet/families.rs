//! A family of runs whose journal is in PostgreSQL, where their steps can be committed side by side.

use provost_testkit::{Service, Turn};
use serde_json::json;

use crate::{
    fixtures::{calc, children_all_ask, send_tool},
    rig::Fleet,
};

#[test]
fn field_report_37_children_that_propose_one_request_at_the_same_moment_send_it_once() {
    let (mut lab, service) = (calc(&[]), Service::start());
    lab.set("TOKEN", Service::TOKEN);
    let fleet = Fleet::new(lab);
    let results =
        children_all_ask(&fleet.lab, Turn::call("send", json!({"text": "hello"})), &send_tool(&service));
    assert_eq!(service.records().len(), 1, "{results:?}");
    assert_eq!(results.iter().filter(|result| result.starts_with("Held: the run")).count(), 3, "{results:?}");
}
