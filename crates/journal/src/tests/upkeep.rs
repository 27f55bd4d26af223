//! Rotation, removal, replay and migration.

use std::fs;

use super::*;
use crate::{Checkpoint, Sweep, Turn, rebuild, rotate_key, rotation::hand_over};

impl Fixture {
    fn stop(&mut self) {
        let mut step = interrupt(&self.state);
        Turn::begin(&self.journal, &self.run, &[]).unwrap().append(&self.lease, &mut step, &[]).unwrap();
        self.state = step.state;
    }
}

#[test]
fn a_run_in_progress_follows_a_rotation_by_another_process() {
    let mut f = started(LONG);
    f.stop();
    let (old, fingerprint) = (f.journal.keys().public_key().unwrap(), f.journal.keys().fingerprint("secret"));
    let (workload, old_secret) =
        (f.journal.keys().workload(1), fs::read(f.dir.path().join("state/keys/signing.key")).unwrap());
    let other = f.journal.reopen().unwrap();
    rotate_key(&other).unwrap();
    let newest = rotate_key(&other).unwrap().to;
    assert_eq!(rebuild(&other, &f.run).unwrap().checkpoint, Checkpoint::Agrees);

    f.stop();
    let fresh = f.journal.reopen().unwrap();
    let mut signers = Vec::new();
    let state = fresh.replay(&f.run, |entry| {
        signers.extend(PublicKey::named_in(&entry.line));
        Ok(())
    });
    signers.dedup();
    assert_eq!((signers, state.unwrap()), (vec![old, newest], f.state));
    assert_eq!((fresh.keys().fingerprint("secret"), fresh.keys().workload(1)), (fingerprint, workload));
    assert!(!fresh.home().trusts(Digest::of("")).unwrap());
    let mut files = fs::read_dir(f.dir.path().join("state/keys")).unwrap();
    assert!(files.all(|file| fs::read(file.unwrap().path()).unwrap() != old_secret));
}

#[test]
fn a_rotation_that_is_cut_off_is_finished_if_it_was_recorded_and_else_forgotten() {
    let f = started(LONG);
    let (next, old) = (f.dir.path().join("state/keys/next.key"), f.journal.keys().public_key().unwrap());
    fs::write(&next, "07".repeat(32)).unwrap();
    assert_eq!(f.journal.reopen().unwrap().keys().public_key().unwrap(), old);
    assert!(!next.exists());

    let new = hand_over(&f.journal).unwrap().to;
    assert!(next.exists());
    assert_eq!(f.journal.reopen().unwrap().keys().public_key().unwrap(), new);
    assert!(!next.exists());
    assert_eq!(f.journal.reopen().unwrap().load(&f.run).unwrap(), f.state);
}

#[test]
fn a_key_cannot_be_added_by_editing_the_database() {
    let f = started(LONG);
    let (ours, theirs) = (rotate_key(&f.journal).unwrap(), SigningKey::from_bytes(&[2; 32]));
    let mut forged = json!(crate::Handover::sign(&theirs, &theirs, 0));
    forged["to"] = json!(ours.from);
    f.db().execute("INSERT INTO handovers (rowid, handover) VALUES (0, ?)", [forged.to_string()]).unwrap();
    assert!(matches!(f.journal.reopen(), Err(Error::Damaged { .. })));
}

#[test]
fn a_sweep_leaves_what_a_step_in_flight_has_stored() {
    let mut f = started(LONG);
    let content = [Artifact::new("small"), Artifact::new(vec![7; 1 << 20])];
    let collect = |journal: &Journal| {
        let mut sweep = Sweep::begin(journal).unwrap();
        let taken = content.each_ref().map(|artifact| sweep.collect(artifact.digest()).unwrap());
        sweep.commit().unwrap();
        taken
    };
    content.iter().for_each(|artifact| f.journal.artifacts().store(artifact).unwrap());
    assert_eq!(collect(&f.journal), [false; 2]);
    f.stop();
    f.journal.leases().release(&f.lease).unwrap();
    assert_eq!(collect(&f.journal), [true; 2]);
    for artifact in &content {
        assert!(f.journal.text(artifact.digest()).unwrap().contains("was collected"));
        f.journal.artifacts().store(artifact).unwrap();
        assert_eq!(f.journal.artifact(artifact.digest()).unwrap(), artifact.bytes());
    }
}

#[test]
fn only_a_signed_redaction_puts_other_content_in_an_artifacts_place() {
    let f = started(LONG);
    let (secret, other) = (Artifact::new("the secret"), Digest::of("other"));
    f.journal.artifacts().store(&secret).unwrap();
    let mut sweep = Sweep::begin(&f.journal).unwrap();
    sweep.redact(secret.digest(), "private", Some(&Artifact::new("the [redacted]"))).unwrap();
    sweep.commit().unwrap();
    assert_eq!(f.journal.text(secret.digest()).unwrap(), "the [redacted]");
    assert!(matches!(f.journal.artifact(secret.digest()), Err(Error::Removed { .. })));
    f.db().execute("UPDATE removals SET digest = ?", [other.as_bytes()]).unwrap();
    assert!(matches!(f.journal.text(other), Err(Error::BadArtifact(_))));
}

#[test]
fn a_rebuild_finds_a_checkpoint_that_the_events_do_not_bear_out() {
    let mut f = started(LONG);
    assert_eq!(rebuild(&f.journal, &f.run).unwrap().checkpoint, Checkpoint::Absent);
    let mut step = interrupt(&f.state);
    step.state.usage.tokens += 1;
    Turn::begin(&f.journal, &f.run, &[]).unwrap().append(&f.lease, &mut step, &[]).unwrap();
    assert_eq!(rebuild(&f.journal, &f.run).unwrap().checkpoint, Checkpoint::Differs);
    f.state = rebuild(&f.journal, &f.run).unwrap().state;
    f.stop();
    assert_eq!(rebuild(&f.journal, &f.run).unwrap().checkpoint, Checkpoint::Agrees);
    f.db().execute("UPDATE checkpoints SET count = count - 1", []).unwrap();
    assert_eq!(rebuild(&f.journal, &f.run).unwrap().checkpoint, Checkpoint::Damaged);
}

#[test]
fn a_home_of_format_1_migrates_whole() {
    let mut f = started(LONG);
    f.stop();
    let (content, old) = (Artifact::new("content"), f.dir.path().join("old"));
    f.journal.artifacts().store(&content).unwrap();
    f.journal.inbox().post(&f.run, &Message::Cancel).unwrap();
    f.journal.home().record(&HomeEvent::Trusted { file: content.digest() }).unwrap();
    f.journal.leases().release(&f.lease).unwrap();
    fs::create_dir_all(old.join("keys")).unwrap();
    fs::copy(f.dir.path().join("state/keys/signing.key"), old.join("keys/signing.key")).unwrap();
    let db = rusqlite::Connection::open(old.join("journal.sqlite")).unwrap();
    db.execute_batch(include_str!("../format_1.sql")).unwrap();
    db.execute("ATTACH ? AS new", [f.dir.path().join("state/journal.sqlite").to_str()]).unwrap();
    for table in ["lines", "leases", "inbox", "requests", "checkpoints"] {
        db.execute(&format!("INSERT INTO main.{table} SELECT * FROM new.{table}"), []).unwrap();
    }
    db.execute_batch(
        "INSERT INTO main.artifacts SELECT digest, bytes FROM new.artifacts;
        INSERT INTO main.runs SELECT run, repo, title, created_ms FROM new.runs; PRAGMA user_version = 1",
    )
    .unwrap();
    drop(db);

    let journal = Journal::open(&old, "operator").unwrap();
    let rebuilt = rebuild(&journal, &f.run).unwrap();
    assert_eq!((&rebuilt.state, rebuilt.checkpoint), (&f.state, Checkpoint::Agrees));
    assert_eq!(journal.index().runs(None, "", 9).unwrap()[0].title, "goal");
    assert_eq!(journal.text(content.digest()).unwrap(), "content");
    assert!(
        journal.home().trusts(content.digest()).unwrap()
            && journal.inbox().waiting(&f.run).unwrap().len() == 1
    );
    rotate_key(&journal).unwrap();
    (f.lease, f.journal) = (journal.leases().acquire(&f.run, LONG).unwrap(), journal);
    f.stop();
    assert_eq!(f.journal.load(&f.run).unwrap(), f.state);
}
