//! What one step costs, beside the least that it could: a shell, two synced commits, signing and one
//! HTTP exchange.
//!
//! Both sides talk to the same instant, scripted server, and a step is the time between two requests
//! reaching it. Rounds alternate between the two.

#![allow(clippy::print_stdout)]

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::{Command, Stdio},
    time::Duration,
};

use ed25519_dalek::{Signer, SigningKey};
use provost_testkit::{Lab, ModelServer, Turn, median};
use rusqlite::Connection;

const STEPS: usize = 100;
const ROUNDS: usize = 15;
/// An observation, the next decision and its attempt, each signed by itself.
const LINES_PER_COMMIT: usize = 3;
const LINE_BYTES: usize = 640;
const TEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n";

fn main() {
    let lab = Lab::new(env!("CARGO_BIN_EXE_provost"), &[("test_it.py", TEST)]);
    let (mut floors, mut steps) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        floors.push(measure(|server| floor(&lab, server, round)));
        steps.push(measure(|server| provost(&lab, server)));
    }
    let ratios: Vec<f64> = steps.iter().zip(&floors).map(|(step, floor)| step / floor).collect();
    let (least, most) =
        (ratios.iter().copied().fold(f64::MAX, f64::min), ratios.iter().copied().fold(0.0, f64::max));
    let (floor, step) = (median(floors), median(steps));
    println!("{STEPS} steps of `true`, medians of {ROUNDS} interleaved rounds");
    println!("floor    {floor:.2} ms a step\nprovost  {step:.2} ms a step");
    println!("ratio    {:.2} (single rounds from {least:.2} to {most:.2})", step / floor);
}

/// The mean milliseconds a step over one round, so that occasional costs such as checkpoints count.
fn measure(client: impl FnOnce(&ModelServer)) -> f64 {
    let server = ModelServer::instant(vec![Turn::bash("true"); STEPS + 1]);
    client(&server);
    let arrivals = server.arrivals();
    (arrivals[STEPS] - arrivals[0]).as_secs_f64() * 1000.0 / STEPS as f64
}

fn provost(lab: &Lab, server: &ModelServer) {
    let rest =
        format!("[[check]]\ncommand = 'python3 -m unittest'\n[limits]\nrepeats = 0\ntool_calls = {STEPS}");
    let report = lab.provost(&["run", &lab.task(server, "", &rest), "--json"]).exits(4).json();
    assert_eq!(report["usage"]["tool_calls"], STEPS);
}

fn floor(lab: &Lab, server: &ModelServer, round: usize) {
    let db = Connection::open(lab.path(&format!("floor-{round}.sqlite"))).unwrap();
    // The log is as short as the journal's.
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 128";
    db.execute_batch(&format!("{settings}; CREATE TABLE lines (line)")).unwrap();
    let (key, line) = (SigningKey::from_bytes(&[7; 32]), [0; LINE_BYTES]);
    let commit = || {
        let signatures = [(); LINES_PER_COMMIT].map(|()| key.sign(std::hint::black_box(&line)).to_bytes());
        db.prepare_cached("INSERT INTO lines VALUES (?)").unwrap().execute([signatures.concat()]).unwrap()
    };
    let socket =
        TcpStream::connect(server.url().trim_start_matches("http://").trim_end_matches("/v1")).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    let mut replies = BufReader::new(&socket);
    for _ in 0..=STEPS {
        commit();
        (&socket)
            .write_all(
                b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\n{}",
            )
            .unwrap();
        read_reply(&mut replies);
        commit();
        let mut shell = Command::new("/bin/bash");
        assert!(
            shell
                .env_clear()
                .env("SHELL", "/bin/bash")
                .args(["-c", "true"])
                .stdin(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
    }
}

fn read_reply(replies: &mut impl BufRead) {
    let headers = replies.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = headers.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
    replies.read_exact(&mut vec![0; length.expect("an instant reply states its length")]).unwrap();
}
