//! Real servers beside the worker and the checks.

use super::*;
use crate::fixtures::play;

const STORE: &str = "import socket\n\ndef count():\n    try:\n        server = socket.create_connection(('127.0.0.1', 6379))\n    \
                     except OSError as error:\n        raise OSError(f'localhost:6379: {error}')\n    \
                     server.sendall(b'INCR visits\\r\\n')\n    return int(server.recv(99)[1:])\n";
const STORE_TESTS: &str = "import unittest, store\nclass T(unittest.TestCase):\n    def test_starts_at_one(self): assert store.count() == 1\n";
const REDIS: &str = "[[sandbox.service]]\nname = 'redis'\n";

#[test]
fn field_report_44_tests_that_need_a_service_do_not_count_as_already_failing() {
    let compose = "services:\n  cache:\n    image: \"redis:7-alpine\"\n";
    let lab = calc(&[("store.py", STORE), ("test_store.py", STORE_TESTS), ("compose.yaml", compose)]);
    let breaks = ("store.py", "INCR", "DECR");
    judge(&lab, &[breaks], &UNITTEST)
        .needs_review(&["untested_change", "untested_change"])
        .says("for want of the service redis")
        .says("--may-change unrun:redis --allow-untested");

    patch(&lab, &[]);
    let server = ModelServer::start(Vec::new());
    lab.provost(&["run", &lab.task(&server, "", crate::fixtures::QUICK)])
        .exits(6)
        .says("for want of the service redis");
    assert!(server.requests().is_empty());
    let proposal = json!([{"because": "compose.yaml", "toml": "[[sandbox.service]]\nname = \"redis\""}]);
    assert_eq!(set_up(&lab, &UNITTEST).exits(6).json()["proposals"], proposal);

    lab.repo.write("provost.toml", REDIS);
    lab.provost(&["setup", UNITTEST[0], UNITTEST[1]]).exits(0).says("2 passed").says("commit provost.toml");
    lab.repo.commit(&[]);
    judge(&lab, &[breaks], &UNITTEST).rejected(&["regression"]);
    // Each check finds the server empty.
    judge(&lab, &[REPAIR], &[UNITTEST, ["--test", "python3 -m unittest test_store"]].concat())
        .has("/passed", 4);
}

#[test]
#[ignore = "in the slow suite"]
fn postgres_needs_one_line_and_serves_the_worker() {
    let service = "[[sandbox.service]]\nname = 'postgres'\nenv = { PGDATABASE = 'shop' }";
    let ask = Turn::bash("psql -Atc 'select current_database()' \"$DATABASE_URL\"");
    let (ran, results) = play(&calc(&[]), vec![ask], service);
    assert_eq!(results[0], "shop\n[exit code 0]", "{ran}");
}

#[test]
fn a_service_that_ends_or_never_gets_ready_blocks_with_its_log() {
    let lab = calc(&[]);
    let attempt = |rest: &str| {
        lab.repo.write("provost.toml", format!("[[sandbox.service]]\nname = 'queue'\n{rest}\n"));
        set_up(&lab, &UNITTEST)
    };
    attempt("command = 'echo no $((6 * 7)); exit 3'\nport = 7000")
        .exits(6)
        .says("ended with code 3")
        .says("no 42");
    let stuck = "command = 'echo waiting $((6 * 7)); sleep 600'\nready = 'false'\ntimeout = '1s'";
    attempt(stuck).exits(6).says("the service queue was not ready after 1 s").says("waiting 42");
    attempt("").exits(2).says("has no `command`");
    attempt("command = 'serve'").exits(2).says("does not say when it is ready");
}
