//! What only a shared journal has: members, a clock of its own, summonses, and homes that move into it.

use std::{sync::Arc, time::Duration};

use provost_core::{Digest, Input, Terms};
use provost_journal::{
    Checkpoint, Error, HomeEvent, Journal, Message, Scope, Stores, Sweep, move_journal, rebuild, rotate_key,
};

use crate::rig::{LONG, POSTGRES, Run, SEAWEED, Store, large, share_tokens, terms};

#[test]
fn each_home_signs_with_its_own_key_and_a_line_from_outside_the_fleet_is_refused() {
    let store = Store::fleet();
    let (one, other) = (store.home("one"), store.home("other"));
    let (run, old) = (Run::start(&one, LONG), other.keys().public_key().unwrap());
    rotate_key(&other).unwrap();
    let members: Vec<_> =
        one.keys().members().unwrap().into_iter().map(|member| (member.public_key, member.retired)).collect();
    assert_eq!(
        members,
        [(one.keys().public_key().unwrap(), false), (old, true), (other.keys().public_key().unwrap(), false)]
    );
    assert!(one.keys().handovers().unwrap().is_empty() && other.load(&run.id).is_ok());
    store.tamper(&format!("DELETE FROM members WHERE public_key = '{}'", one.keys().public_key().unwrap()));
    assert!(matches!(store.home("other").load(&run.id), Err(Error::Damaged { .. })));
}

#[test]
fn a_lease_goes_by_the_databases_clock() {
    let store = Store::fleet();
    let (one, other) = (store.home("one"), store.home("other"));
    let shift = |ms: i64| {
        let now = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint";
        store.tamper(&format!(
            "CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql AS 'SELECT {now} + {ms}'"
        ));
    };
    // By this machine's clock, such a lease ran out long ago.
    shift(-86_400_000);
    let run = Run::start(&one, LONG);
    assert!(matches!(other.leases().acquire(&run.id, LONG), Err(Error::Held { .. })));
    shift(-86_400_000 + LONG.as_millis() as i64);
    assert!(run.take_over(&other).lease.rival_may_live());
}

#[test]
fn a_holder_on_another_machine_is_never_taken_for_dead() {
    let store = Store::fleet();
    let journal = store.home("one");
    let run = Run::start(&journal, LONG);
    store.tamper(r#"UPDATE leases SET holder = '{"place": "another-boot pid:[1]", "pid": 1, "started": "0", "host": "far"}'"#);
    assert!(
        matches!(journal.leases().acquire(&run.id, LONG), Err(Error::Held { by, .. }) if by == "process 1 on far")
    );
    store.tamper("UPDATE leases SET expires_ms = 0");
    assert!(run.take_over(&journal).lease.rival_may_live());
}

#[test]
fn a_follower_misses_no_line_that_commits_after_a_later_one() {
    let store = Store::fleet();
    let (journal, slow) = (store.home("one"), store.home("slow").stores().unwrap().session());
    slow.begin(Scope::Shared).unwrap();
    slow.query("INSERT INTO lines VALUES ('aaaaaaaa', 0, '')", Vec::new()).unwrap();
    Run::start(&journal, LONG);
    let mark = journal.index().mark().unwrap();
    slow.commit().unwrap();
    assert!(journal.index().mark().unwrap() != mark);
    assert!(journal.index().grown_since(mark).unwrap().iter().any(|run| run.as_str() == "aaaaaaaa"));
}

#[test]
fn a_summons_commits_with_its_step_and_outlives_the_delivery_of_an_earlier_one() {
    let store = Store::fleet();
    let journal = store.home("one");
    let mut run = Run::under(Terms { queue: Some("nightly".into()), ..terms(None) }, &journal, LONG, "goal");
    assert_eq!(journal.summonses().of(&run.id).unwrap(), None);
    run.step(&journal, Some(Input::Queue)).unwrap();
    let first = journal.summonses().of(&run.id).unwrap().unwrap();
    run.step(&journal, Some(Input::Queue)).unwrap();
    journal.summonses().delivered(&first).unwrap();
    let overdue = |queue, age| journal.summonses().overdue(queue, age).unwrap();
    assert!(overdue("other", Duration::ZERO).is_empty() && overdue("nightly", LONG).is_empty());
    journal.summonses().delivered(&overdue("nightly", Duration::ZERO)[0]).unwrap();
    assert_eq!(journal.summonses().of(&run.id).unwrap(), None);
}

#[test]
fn collecting_a_run_removes_its_snapshots_and_no_other_runs() {
    let store = Store::fleet();
    let journal = store.home("one");
    let (runs, objects) =
        ([(); 2].map(|()| Run::start(&journal, LONG).id), journal.stores().unwrap().objects());
    let folders = runs.each_ref().map(Journal::snapshot_folder);
    folders.iter().for_each(|folder| objects.put(&format!("{folder}/one.pack"), b"objects").unwrap());
    let mut sweep = Sweep::begin(&journal).unwrap();
    sweep.close(&runs[0]).unwrap();
    sweep.commit().unwrap();
    assert_eq!(folders.map(|folder| objects.list(&folder).unwrap().len()), [0, 1]);
}

#[test]
fn a_home_moves_whole_into_empty_stores_and_into_no_others() {
    let (store, taken) = (Store::fleet(), Store::fleet());
    let stores = |store: &Store| {
        store.connect(&store.settings(POSTGRES.port, SEAWEED.port), &[]).unwrap() as Arc<dyn Stores>
    };
    let open = || Journal::open(&store.path("one"), "operator").unwrap();
    let journal = open();
    share_tokens(&journal, 1_000_000);
    let mut run = Run::under(terms(Some("shared")), &journal, LONG, "goal");
    while run.state.seq < 600 {
        run.step(&journal, None).unwrap();
    }
    rotate_key(&journal).unwrap();
    let compressible = provost_core::Artifact::new("output\n".repeat(1000));
    run.step_with(&journal, Some(Input::Interrupt), vec![large(1), large(2), compressible.clone()], &[])
        .unwrap();
    let mut sweep = Sweep::begin(&journal).unwrap();
    sweep.redact(large(2).digest(), "private", None).unwrap();
    sweep.commit().unwrap();
    journal.inbox().post(&run.id, &Message::Cancel).unwrap();
    journal.home().record(&HomeEvent::Trusted { file: Digest::of("task") }).unwrap();
    journal.tokens().issue(&run.id, "token", 1, &[]).unwrap();
    journal.tokens().bar(None, true).unwrap();
    let facts = |journal: &Journal| {
        let keys = (
            journal.keys().public_key().unwrap(),
            journal.keys().handovers().unwrap(),
            journal.keys().fingerprint("token"),
        );
        let stored =
            std::collections::BTreeSet::from_iter(journal.artifacts().inventory().unwrap().into_keys());
        let content =
            (stored, [large(2).digest(), compressible.digest()].map(|it| journal.text(it).unwrap()));
        let authority = (
            journal.home().trusts(Digest::of("task")).unwrap(),
            journal.tokens().is_barred(&run.id).unwrap(),
        );
        let own = (
            journal.inbox().waiting(&run.id).unwrap().len(),
            journal.tokens().issued_to(&run.id).unwrap().len(),
        );
        (keys, content, authority, own, journal.pools().budgets().unwrap(), journal.end_of(&run.id).unwrap())
    };
    let before = facts(&journal);

    assert!(
        matches!(move_journal(open(), &stores(&store)), Err(Error::CannotMove { why, .. }) if why.contains("open"))
    );
    drop((journal, taken.home("first")));
    assert!(
        matches!(move_journal(open(), &stores(&taken)), Err(Error::CannotMove { why, .. }) if why.contains("another record"))
    );
    let moved = move_journal(open(), &stores(&store)).unwrap();
    // As if it had been cut off after its commit.
    for part in ["journal.sqlite", "artifacts"] {
        std::fs::rename(moved.kept.join(part), store.path("one").join(part)).unwrap();
    }
    assert_eq!(move_journal(open(), &stores(&store)).unwrap().lines, moved.lines);

    assert!(!Journal::is_in(&store.path("one")) && facts(&store.home("one")) == before);
    let other = store.home("other");
    let rebuilt = rebuild(&other, &run.id).unwrap();
    assert_eq!((&rebuilt.state, rebuilt.checkpoint), (&run.state, Checkpoint::Agrees));
    assert_eq!(other.artifact(large(1).digest()).unwrap(), large(1).bytes());
    run.take_over(&other).step(&other, None).unwrap();
}
