//! Checks a bundle of 100,000 records, against the bare checks of their signatures.

#![allow(clippy::print_stdout)]

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use ed25519_dalek::{Signature, VerifyingKey};
use provost_audit::bundle::{self, Standing};
use provost_core::{
    Action, Artifact, Base, Decision, Digest, GitId, Input, Job, Limits, Moment, Observation, Origin, Policy,
    Proposal, Ruling, RunId, RunState, Step, Terms, Text, Tokens,
};
use provost_journal::{Journal, NewRun, PublicKey, Turn};

const RECORDS: u64 = 100_000;
const ROUNDS: usize = 5;
const RECORDS_PER_COMMIT: usize = 3000;

struct AllowAll;

impl Policy for AllowAll {
    fn rule(&self, _: &Action, _: &RunState) -> Ruling {
        Ruling {
            decision: Decision::Allow,
            rule: "sandbox".into(),
            resource: "workspace".into(),
            policy: Digest::of(""),
        }
    }
}

/// A worker's model calls and tool calls, through the real state machine. Each has content of its own.
fn export(dir: &Path, records: u64) -> (PathBuf, PublicKey) {
    let (journal, run) = (
        Journal::open(&dir.join("state"), "operator").unwrap(),
        RunId::from_random(provost_journal::random()),
    );
    let (now, id) = (
        Moment { relatives: &[], pools: &[], now_ms: 0, policy: &AllowAll, rival_may_live: false },
        GitId::parse(&"a".repeat(40)).unwrap(),
    );
    let prompt = Artifact::new("the prompt");
    let (text, base) = (Text::from(&prompt), Base { commit: id.clone(), tree: id });
    let origin = Box::new(Origin {
        base,
        lock_files: Default::default(),
        job: Job::Work { prompt: text, tools: text, images: Vec::new() },
        parent: None,
    });
    let terms = Box::new(Terms { limits: Limits::NONE, ..Terms::default() });
    let mut batch = RunState::default().decide([Input::Start { origin, terms }, Input::Brief { text }], now);
    batch.artifacts.push(prompt);
    let new = NewRun { id: &run, repo: dir, title: "", lease_period: Duration::from_secs(3600) };
    let (lease, _) = Turn::begin(&journal, &run, &[]).unwrap().create(&new, &mut batch).unwrap();
    while batch.state.seq < records {
        batch = Step {
            steered: false,
            records: Vec::new(),
            artifacts: Vec::new(),
            permit: None,
            state: batch.state,
        };
        while batch.records.len() < RECORDS_PER_COMMIT && batch.state.seq < records {
            let seq = batch.state.seq;
            let mut content = |bytes: usize| {
                batch.artifacts.push(Artifact::new(format!("{seq:bytes$}")));
                Text::from(batch.artifacts.last().unwrap())
            };
            let observation = match batch.state.open_call() {
                Some(_) => Observation::Tool {
                    error: None,
                    text: content(2000),
                    evidence: None,
                    tree: None,
                    footprint: Default::default(),
                },
                None => Observation::Reply {
                    reply: content(600),
                    tokens: Some(Tokens::default()),
                    proposals: vec![Proposal::Tool { tool: "bash".into(), arguments: content(100).digest }],
                    unfinished: false,
                    false_end: None,
                },
            };
            let step = batch.state.decide([Input::Observed { observation, millis: 1 }], now);
            batch.records.extend(step.records);
            batch.state = step.state;
        }
        Turn::begin(&journal, &run, &[]).unwrap().append(&lease, &mut batch, &[]).unwrap();
    }
    let out = dir.join(run.as_str());
    (out.clone(), bundle::write(&journal, &run, &out).unwrap().key)
}

fn check(bundle: &Path, key: PublicKey) -> bundle::Checked {
    let found = bundle::check(bundle, &[key], &[], None);
    assert_eq!(found.outcome, Standing::Valid, "{:?}", found.flaw);
    found
}

/// The most memory that a new process holds while it checks the bundle.
fn peak_memory(bundle: &Path, key: PublicKey) -> String {
    let child =
        Command::new(env::current_exe().unwrap()).arg("peak").arg(bundle).arg(key.to_string()).output();
    String::from_utf8(child.unwrap().stdout).unwrap()
}

fn median_seconds(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

fn main() {
    if let [_, "peak", bundle, key] =
        env::args().collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()[..]
    {
        check(Path::new(bundle), key.parse().unwrap());
        let status = fs::read_to_string("/proc/self/status").unwrap();
        return print!("{}", status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim());
    }
    let dir = tempfile::tempdir().unwrap();
    let ((small, _), (bundle, key)) = (export(dir.path(), RECORDS / 10), export(dir.path(), RECORDS));
    // The floor is given its messages and signatures ready in memory, and its key parsed.
    let log = fs::read_to_string(bundle.join("receipts.jsonl")).unwrap();
    let split = |line: &str| {
        let signature = hex::decode(&line[line.len() - 130..line.len() - 2]).unwrap();
        (
            format!("{}}}", line.rsplit_once(",\"public_key\"").unwrap().0),
            Signature::from_slice(&signature).unwrap(),
        )
    };
    let (signed, bare_key): (Vec<_>, _) =
        (log.lines().map(split).collect(), VerifyingKey::from_bytes(key.as_bytes()).unwrap());
    let (mut floors, mut checks, mut artifacts) = (Vec::new(), Vec::new(), 0);
    for _ in 0..ROUNDS {
        let since = Instant::now();
        signed
            .iter()
            .for_each(|(message, signature)| bare_key.verify_strict(message.as_bytes(), signature).unwrap());
        floors.push(since.elapsed());
        let since = Instant::now();
        artifacts = check(&bundle, key).artifacts;
        checks.push(since.elapsed());
    }
    let (floor, checked) = (median_seconds(floors), median_seconds(checks));
    println!(
        "{} records ({} MB) and {artifacts} artifacts, median of {ROUNDS} rounds",
        signed.len(),
        log.len() / 1_000_000
    );
    println!(
        "bare signatures  {floor:.2} s\nreceipt check    {checked:.2} s\nratio            {:.2}",
        checked / floor
    );
    println!(
        "peak memory      {} (at a tenth of the size, {})",
        peak_memory(&bundle, key),
        peak_memory(&small, key)
    );
}
