mod upkeep;

use std::{collections::BTreeMap, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use ed25519_dalek::SigningKey;
use provost_core::{
    Action, Artifact, Base, Decision, Digest, GitId, Input, Job, Moment, Origin, Policy, Ruling, RunId,
    RunState, Status, Step, Terms,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Error, HomeEvent, Journal, Lease, Message, NewRun, PublicKey, SignedHead, Turn,
    line::{Actor, Unsigned},
};

const LONG: Duration = Duration::from_secs(600);

const NOW: Moment<'static> =
    Moment { relatives: &[], pools: &[], now_ms: 0, policy: &AllowAll, rival_may_live: false };

struct AllowAll;

impl Policy for AllowAll {
    fn rule(&self, _: &Action, _: &RunState) -> Ruling {
        Ruling {
            decision: Decision::Allow,
            rule: String::new(),
            resource: String::new(),
            policy: Digest::of(""),
        }
    }
}

struct Fixture {
    dir: TempDir,
    journal: Journal,
    run: RunId,
    lease: Lease,
    state: RunState,
}

fn started(lease_period: Duration) -> Fixture {
    let dir = TempDir::new().unwrap();
    let journal = Journal::open(&dir.path().join("state"), "operator").unwrap();
    let id = GitId::parse(&"a".repeat(40)).unwrap();
    let job = Job::Judge { tree: id.clone() };
    let origin = Origin {
        parent: None,
        base: Base { commit: id.clone(), tree: id },
        lock_files: BTreeMap::new(),
        job,
    };
    let mut step = RunState::default()
        .decide([Input::Start { origin: origin.into(), terms: Terms::default().into() }], NOW);
    let run = RunId::from_random(crate::random());
    let new = NewRun { id: &run, repo: Path::new("/repo"), title: "goal", lease_period };
    let (lease, committed) = Turn::begin(&journal, new.id, &[]).unwrap().create(&new, &mut step).unwrap();
    assert!(committed.is_some());
    Fixture { dir, journal, run, lease, state: step.state }
}

impl Fixture {
    /// Commits a step that interrupts the run.
    fn interrupt_under(&self, lease: &Lease, handled: &[i64]) -> Result<(), Error> {
        Turn::begin(&self.journal, &self.run, &[])?
            .append(lease, &mut interrupt(&self.state), handled)
            .map(drop)
    }

    /// The database, as someone who edits it behind the journal's back has it.
    fn db(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.dir.path().join("state/journal.sqlite")).unwrap()
    }
}

fn interrupt(state: &RunState) -> Step {
    state.decide([Input::Resume { terms: Terms::default().into() }, Input::Interrupt], NOW)
}

#[test]
fn the_published_receipt_and_head_vectors_are_reproduced() {
    let key = SigningKey::from_bytes(&[1; 32]);
    let unsigned = Unsigned {
        step_id: "01A",
        action_id: "kriya.gate.decision",
        params: json!({"rule_id": "npm-publish", "tier": "approve", "class": "publish"}),
        success: true,
        ts_ms: 1_755_300_000_000,
        seq: None,
        actor: Actor { agent: "claude-code", user: "alice" },
        prev_hash: None,
    };
    let line = unsigned.sign(&key);
    let parsed: Value = serde_json::from_slice(&line).unwrap();
    assert_eq!(parsed["public_key"], "8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c");
    assert_eq!(
        parsed["signature"],
        "8526d4d8b21f576bd0452b16cd576c595123cad537487988c4503f27896b40a5181ae0af0756ddfb914746a89d4065951f513b0c877e82b9b6e497346f423c0b"
    );
    assert!(PublicKey::of(&key).has_signed_line(&line));
    assert!(!PublicKey::of(&SigningKey::from_bytes(&[2; 32])).has_signed_line(&line));

    // The suite writes `params` unsorted, and a link covers a line as it is written.
    let sorted = r#""class":"publish","rule_id":"npm-publish","tier":"approve""#;
    let written = String::from_utf8(line)
        .unwrap()
        .replace(sorted, r#""rule_id":"npm-publish","tier":"approve","class":"publish""#);
    let chain_id = Digest::of(written);
    assert_eq!(chain_id.to_string(), "7bfda5e6c5123c74cdc46c57521912715071d5696be9e50700dfced3feac89e4");

    let last = "078addc600584ea0e9783fdd6e140eb76b973d4155782c2366f2a2c66602ec0e".parse().unwrap();
    let head = SignedHead::sign(&key, chain_id, 3, last, 1_755_300_060_000);
    assert_eq!(
        json!(head)["signature"],
        "029067cb7e90e9ba6f2a27bd7d979891574f47b01e93c04b7d73895a1ed0eb10408a8cdd7c42ebd2014bc64b74cd833d35691a19b0f0accf184bc73b59920a0d"
    );
    assert!(head.is_genuine());
}

#[test]
fn every_line_is_signed_linked_and_carries_four_identities() {
    let f = started(LONG);
    let mut previous = None;
    let state = f.journal.replay(&f.run, |entry| {
        let line: Value = serde_json::from_slice(&entry.line).unwrap();
        assert!(f.journal.keys().public_key().unwrap().has_signed_line(&entry.line));
        assert_eq!(line["prev_hash"].as_str().map(str::to_owned), previous);
        assert_eq!(line["actor"], json!({"agent": "provost/judge", "user": "operator"}));
        assert_eq!(line["params"]["run"], f.run.as_str());
        assert!(line["params"]["workload"].as_str().unwrap().starts_with("spiffe://provost/"));
        previous = Some(Digest::of(&entry.line).to_string());
        Ok(())
    });
    assert_eq!(state.unwrap(), f.state);
    assert_eq!(f.state.seq, 3);
}

#[test]
fn a_changed_or_removed_line_is_named() {
    let change = "UPDATE lines SET line = CAST(replace(CAST(line AS TEXT), 'operator', 'somebody') AS BLOB)";
    for (sql, bad_line) in [
        (format!("{change} WHERE seq = 0"), 2),
        (format!("{change} WHERE seq = 2"), 3),
        ("DELETE FROM lines WHERE seq = 1".into(), 2),
    ] {
        let f = started(LONG);
        f.db().execute(&sql, []).unwrap();
        let error = f.journal.load(&f.run).unwrap_err();
        assert!(matches!(error, Error::Damaged { line, .. } if line == bad_line), "{sql}: {error}");
    }
}

#[test]
fn promise_6_a_checkpoint_never_overrules_the_events() {
    let f = started(LONG);
    let mut step = interrupt(&f.state);
    Turn::begin(&f.journal, f.lease.run(), &[]).unwrap().append(&f.lease, &mut step, &[]).unwrap();
    assert_eq!(f.journal.load(&f.run).unwrap(), step.state);
    let forge = "UPDATE checkpoints SET state = CAST(replace(CAST(state AS TEXT), 'interrupted', 'completed') AS BLOB)";
    for sql in [forge, "DELETE FROM checkpoints"] {
        assert_eq!(f.db().execute(sql, []).unwrap(), 1);
        assert_eq!(f.journal.load(&f.run).unwrap().status, Status::Interrupted);
    }
}

#[test]
fn a_live_holder_keeps_the_run_until_it_lets_go() {
    let f = started(LONG);
    assert!(matches!(f.journal.leases().acquire(&f.run, LONG), Err(Error::Held { .. })));
    f.journal.leases().release(&f.lease).unwrap();
    assert!(!f.journal.leases().acquire(&f.run, LONG).unwrap().rival_may_live());
}

#[test]
fn a_holder_that_lost_its_lease_can_neither_append_nor_renew() {
    let f = started(Duration::ZERO);
    let successor = f.journal.leases().acquire(&f.run, LONG).unwrap();
    assert!(matches!(f.interrupt_under(&f.lease, &[]), Err(Error::Fenced(_))));
    assert!(matches!(f.journal.leases().renew(&f.lease), Err(Error::Fenced(_))));
    assert_eq!(f.journal.load(&f.run).unwrap(), f.state);
    f.interrupt_under(&successor, &[]).unwrap();
    // The first holder is remembered for as long as it lives.
    f.journal.leases().release(&successor).unwrap();
    assert!(successor.rival_may_live() && f.journal.leases().acquire(&f.run, LONG).unwrap().rival_may_live());
}

#[test]
fn a_message_stays_until_a_commit_handles_it() {
    let f = started(LONG);
    f.journal.inbox().post(&f.run, &Message::Cancel).unwrap();
    let (id, message) = f.journal.inbox().waiting(&f.run).unwrap().remove(0);
    assert_eq!((message, f.journal.inbox().waiting(&f.run).unwrap().len()), (Message::Cancel, 1));
    f.interrupt_under(&f.lease, &[id]).unwrap();
    assert!(f.journal.inbox().waiting(&f.run).unwrap().is_empty());
}

#[test]
fn artifacts_of_any_size_come_back_and_a_swapped_one_is_refused() {
    let f = started(LONG);
    let (small, large) = (Artifact::new("small"), Artifact::new(vec![7; 1 << 20]));
    for artifact in [&small, &large] {
        f.journal.artifacts().store(artifact).unwrap();
        assert_eq!(f.journal.artifact(artifact.digest()).unwrap(), artifact.bytes());
    }
    std::fs::write(f.dir.path().join(format!("state/artifacts/{}", large.digest())), "other").unwrap();
    assert!(matches!(f.journal.artifact(large.digest()), Err(Error::BadArtifact(_))));
}

#[test]
fn keys_and_state_are_private() {
    let f = started(LONG);
    for path in ["", "keys", "keys/signing.key", "journal.sqlite", "journal.sqlite-wal"] {
        let mode = std::fs::metadata(f.dir.path().join("state").join(path)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path}");
    }
}

#[test]
fn a_lost_key_is_not_replaced_and_a_shared_folder_keeps_its_mode() {
    let f = started(LONG);
    std::fs::remove_file(f.dir.path().join("state/keys/signing.key")).unwrap();
    assert!(matches!(f.journal.reopen(), Err(Error::BadKey(_))));

    std::fs::set_permissions(f.dir.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
    Journal::open(f.dir.path(), "operator").unwrap();
    assert_eq!(f.dir.path().metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn a_newer_format_is_refused() {
    let f = started(LONG);
    f.db().pragma_update(None, "user_version", 99).unwrap();
    assert!(matches!(f.journal.reopen(), Err(Error::NewerFormat { found: 99, .. })));
}

#[test]
fn many_first_openers_agree_on_one_key_and_one_chain() {
    let dir = TempDir::new().unwrap();
    let keys: Vec<PublicKey> = std::thread::scope(|scope| {
        let open = || Journal::open(dir.path(), "operator").unwrap().keys().public_key().unwrap();
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(open)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert!(keys.iter().all(|key| *key == keys[0]));
    let journal = Journal::open(dir.path(), "operator").unwrap();
    assert_eq!(journal.chain("home").head().unwrap().count, 1);
    journal.home().record(&HomeEvent::Trusted { file: Digest::of("task") }).unwrap();
    assert!(
        journal.home().trusts(Digest::of("task")).unwrap()
            && !journal.home().trusts(Digest::of("other")).unwrap()
    );
}

#[test]
fn lines_and_content_are_stored_smaller_and_come_back_whole_even_after_a_rollback() {
    let f = started(LONG);
    let lines = f.journal.chain("aaaaaaaa");
    let line = |seq: u64| format!(r#"{{"seq":{seq},"hash":"{}"}}"#, Digest::of(seq.to_string())).into_bytes();
    let undone = f.journal.db.begin(crate::Scope::Shared).unwrap();
    lines.lines().insert(0, &line(99)).unwrap();
    drop(undone);
    let written = [b"{}".to_vec(), line(1), line(2), line(3)];
    (0..).zip(&written).for_each(|(seq, line)| lines.lines().insert(seq, line).unwrap());
    assert_eq!(lines.lines().page(0, 9, 9).unwrap(), written);
    let sql = "SELECT length(line) FROM lines WHERE chain = 'aaaaaaaa' AND seq = 3";
    assert!(f.db().query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap() < 48);

    let output = Artifact::new("test passed\n".repeat(1000));
    f.journal.artifacts().store(&output).unwrap();
    assert_eq!(f.journal.artifact(output.digest()).unwrap(), output.bytes());
    assert!(f.journal.artifacts().inventory().unwrap()[&output.digest()] < 1000);
    f.db().execute("UPDATE artifacts SET bytes = substr(bytes, 2) WHERE is_deflated", []).unwrap();
    assert!(matches!(f.journal.artifact(output.digest()), Err(Error::BadArtifact(_))));
}
