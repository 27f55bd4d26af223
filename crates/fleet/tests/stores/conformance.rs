//! What every store must do. Each test here runs on SQLite, and on PostgreSQL with S3.

use std::{collections::BTreeMap, path::Path, thread, time::Duration};

use provost_core::{Artifact, Digest, Input, Status};
use provost_journal::{
    Admission, Checkpoint, Error, Finish, HomeEvent, Journal, MemoryStatus, Message, Note, PublicKey,
    RateLimits, Sweep, now_ms, rebuild, rotate_key,
};

use crate::rig::{LONG, Run, Store, large, share_tokens, terms};

macro_rules! on_both_stores {
    ($($test:ident,)*) => {
        mod sqlite { $(#[test] fn $test() { super::$test(&super::Store::sqlite()) })* }
        mod postgres { $(#[test] fn $test() { super::$test(&super::Store::fleet()) })* }
    };
}

on_both_stores! {
    a_run_is_found_and_read_back_by_another_process,
    a_chain_longer_than_a_page_is_read_whole,
    a_changed_or_removed_line_is_named,
    of_many_who_want_a_free_run_one_gets_it,
    a_holder_that_lost_its_lease_can_do_nothing_and_is_a_rival_until_it_lets_go,
    a_message_stays_until_a_commit_handles_it,
    promise_5_racing_runs_spend_a_budget_to_the_last_call_and_no_further,
    a_reservation_is_held_while_its_run_is_and_lost_afterwards,
    content_of_any_size_comes_back_until_it_is_collected_or_redacted,
    writers_to_the_homes_chain_make_one_chain,
    notes_are_proposed_promoted_and_retracted_once,
    tokens_are_revoked_and_barred,
    a_run_in_progress_follows_a_rotation_of_its_key,
    a_follower_hears_of_every_run_that_grows,
    a_providers_queue_is_served_in_order_and_within_its_limits,
}

/// `work` is given each of `count` processes' numbers and journals.
fn race<T: Send>(store: &Store, count: usize, work: impl Fn(usize, &Journal) -> T + Sync) -> Vec<T> {
    let (start, work) = (&std::sync::Barrier::new(count), &work);
    thread::scope(|scope| {
        let racer = |number| {
            scope.spawn(move || {
                let journal = store.home(&format!("racer-{number}"));
                start.wait();
                work(number, &journal)
            })
        };
        (0..count).map(racer).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn a_run_is_found_and_read_back_by_another_process(store: &Store) {
    let (one, other) = (store.home("one"), store.home("other"));
    let (mut first, second) = (Run::start(&one, LONG), Run::under(terms(None), &one, LONG, "naïve\0title"));
    first.step(&one, Some(Input::Interrupt)).unwrap();
    let rebuilt = rebuild(&other, &first.id).unwrap();
    assert_eq!((&rebuilt.state, rebuilt.checkpoint), (&first.state, Checkpoint::Agrees));
    assert_eq!(other.load(&first.id).unwrap(), first.state);
    let found = |repo: Option<&str>, prefix: &str, limit| {
        other
            .index()
            .runs(repo.map(Path::new), prefix, limit)
            .unwrap()
            .into_iter()
            .map(|run| run.id)
            .collect::<Vec<_>>()
    };
    assert_eq!(found(Some("/repo"), "", 9), [second.id.clone(), first.id.clone()]);
    assert_eq!(
        (found(None, "", 1), found(None, &first.id.as_str()[..7], 9)),
        (vec![second.id.clone()], vec![first.id])
    );
    assert!(found(Some("/elsewhere"), "", 9).is_empty() && other.index().asker("none").unwrap().is_none());
    assert!(other.index().listing(&second.id).unwrap().unwrap().title.starts_with("naïve"));
}

fn a_chain_longer_than_a_page_is_read_whole(store: &Store) {
    let journal = store.home("one");
    let mut run = Run::start(&journal, LONG);
    while run.state.seq < 1100 {
        run.step(&journal, None).unwrap();
    }
    assert_eq!(journal.replay(&run.id, |_| Ok(())).unwrap(), run.state);
    let places: Vec<u64> = journal.stretch(&run.id, 3..1027).unwrap().iter().map(|entry| entry.seq).collect();
    assert_eq!(places, (3..1027).collect::<Vec<_>>());
}

fn a_changed_or_removed_line_is_named(store: &Store) {
    let journal = store.home("one");
    for change in ["DELETE FROM lines", "UPDATE lines SET line = substr(line, 2)"] {
        let run = Run::start(&journal, LONG).id;
        store.tamper(&format!("{change} WHERE chain = '{run}' AND seq = 1"));
        assert!(matches!(journal.load(&run), Err(Error::Damaged { line: 2, .. })), "{change}");
    }
}

fn of_many_who_want_a_free_run_one_gets_it(store: &Store) {
    let run = Run::start(&store.home("one"), Duration::ZERO);
    let tries = race(store, 6, |_, journal| journal.leases().acquire(&run.id, LONG));
    assert_eq!(tries.iter().filter(|tried| matches!(tried, Err(Error::Held { .. }))).count(), 5);
    assert_eq!(tries.into_iter().flatten().map(|lease| lease.fence()).collect::<Vec<_>>(), [2]);
}

fn a_holder_that_lost_its_lease_can_do_nothing_and_is_a_rival_until_it_lets_go(store: &Store) {
    let (one, other) = (store.home("one"), store.home("other"));
    let mut lost = Run::start(&one, Duration::ZERO);
    assert_eq!(other.leases().holder(&lost.id).unwrap(), None);
    let mut successor = lost.take_over(&other);
    let content = Artifact::new("from the one who lost");
    assert!(matches!(lost.step_with(&one, None, vec![content.clone()], &[]), Err(Error::Fenced(_))));
    assert!(
        matches!(one.leases().renew(&lost.lease), Err(Error::Fenced(_)))
            && one.artifact(content.digest()).is_err()
    );
    successor.step(&other, None).unwrap();
    other.leases().release(&successor.lease).unwrap();
    assert!(matches!(successor.step(&other, None), Err(Error::Fenced(_))));
    let third = lost.take_over(&other);
    assert!(successor.lease.rival_may_live() && third.lease.rival_may_live());

    one.leases().release(&lost.lease).unwrap();
    assert_eq!(one.leases().holder(&lost.id).unwrap(), Some(std::process::id()));
    other.leases().release(&third.lease).unwrap();
    assert!(!lost.take_over(&other).lease.rival_may_live());
}

fn a_message_stays_until_a_commit_handles_it(store: &Store) {
    let (one, other) = (store.home("one"), store.home("other"));
    let (mut run, steer) = (Run::start(&one, LONG), Message::Steer { text: "a\0b".into() });
    [&Message::Cancel, &steer].into_iter().for_each(|message| other.inbox().post(&run.id, message).unwrap());
    let inbox = one.inbox().waiting(&run.id).unwrap();
    assert_eq!(inbox[0].1, Message::Cancel);
    run.step_with(&one, None, Vec::new(), &[inbox[0].0]).unwrap();
    assert_eq!(other.inbox().waiting(&run.id).unwrap(), [(inbox[1].0, steer)]);
}

fn promise_5_racing_runs_spend_a_budget_to_the_last_call_and_no_further(store: &Store) {
    let journal = store.home("one");
    let call = Run::start(&journal, LONG).state.reserved().tokens;
    share_tokens(&journal, 61 * call - 1);
    let spent = race(store, 6, |_, journal| {
        let mut run = Run::under(terms(Some("shared")), journal, LONG, "goal");
        while run.state.status != Status::PausedBudget {
            run.step(journal, None).unwrap();
        }
        run.state.usage.tokens
    });
    assert_eq!(
        (spent.iter().sum::<u64>(), journal.pools().budgets().unwrap()[0].used.tokens),
        (60 * call, 60 * call)
    );
}

fn a_reservation_is_held_while_its_run_is_and_lost_afterwards(store: &Store) {
    let journal = store.home("one");
    share_tokens(&journal, 1_000_000);
    let [_, gone] =
        [LONG, Duration::ZERO].map(|lease| Run::under(terms(Some("shared")), &journal, lease, "goal"));
    let tokens = || {
        journal
            .pools()
            .budgets()
            .unwrap()
            .pop()
            .map(|pool| (pool.used.tokens, pool.held.tokens, pool.lost.tokens))
    };
    let call = gone.state.reserved().tokens;
    assert_eq!(tokens(), Some((0, call, call)));
    journal.pools().set_budget("shared", true, |limits| limits).unwrap();
    gone.take_over(&journal).step(&journal, Some(Input::Interrupt)).unwrap();
    assert_eq!(tokens(), Some((0, call, 0)));
}

fn content_of_any_size_comes_back_until_it_is_collected_or_redacted(store: &Store) {
    let (one, other) = (store.home("one"), store.home("other"));
    let (mut run, content) =
        (Run::start(&one, LONG), [Artifact::new("small"), large(1), Artifact::new("private"), large(2)]);
    run.step_with(&one, Some(Input::Interrupt), content.to_vec(), &[]).unwrap();
    for artifact in &content {
        assert_eq!(other.artifact(artifact.digest()).unwrap(), artifact.bytes());
        assert_eq!(other.artifacts().inventory().unwrap()[&artifact.digest()], artifact.bytes().len() as u64);
    }
    assert!(matches!(other.artifact(Digest::of("never")), Err(Error::BadArtifact(_))));

    let (ahead, before) = (large(3), other.removals().mark().unwrap());
    one.artifacts().store(&ahead).unwrap();
    let mut sweep = Sweep::begin(&other).unwrap();
    assert!(sweep.is_busy() && !sweep.collect(ahead.digest()).unwrap());
    assert!(content[..2].iter().all(|artifact| sweep.collect(artifact.digest()).unwrap()));
    let stand_in = Artifact::new("[redacted]");
    content[2..]
        .iter()
        .for_each(|artifact| sweep.redact(artifact.digest(), "private", Some(&stand_in)).unwrap());
    sweep.retitle("goal", "[redacted]").unwrap();
    sweep.close(&run.id).unwrap();
    sweep.commit().unwrap();
    other.compact().unwrap();

    let texts = content.each_ref().map(|artifact| one.text(artifact.digest()).unwrap());
    assert!(texts[..2].iter().all(|text| text.contains("was collected")) && texts[2..] == ["[redacted]"; 2]);
    assert!(
        content.iter().all(|artifact| !one.artifacts().inventory().unwrap().contains_key(&artifact.digest()))
    );
    assert!(one.artifact(ahead.digest()).is_ok() && one.removals().mark().unwrap() != before);
    assert_eq!(one.index().listing(&run.id).unwrap().unwrap().title, "[redacted]");
    assert!(matches!(one.leases().acquire(&run.id, LONG), Err(Error::Collected(_))));
}

fn writers_to_the_homes_chain_make_one_chain(store: &Store) {
    let file = |racer: usize, round: usize| Digest::of(format!("{racer} {round}"));
    race(store, 4, |racer, journal| {
        for round in 0..5 {
            journal.home().record(&HomeEvent::Trusted { file: file(racer, round) }).unwrap();
            journal.home().pin(file(racer, 0), file(racer, round)).unwrap();
        }
    });
    let journal = store.home("reader");
    assert!((0..4).all(|racer| (0..5).all(|round| journal.home().trusts(file(racer, round)).unwrap())));
    assert_eq!(
        (journal.home().pinned(file(3, 0)).unwrap(), journal.home().trusts(file(9, 9)).unwrap()),
        (Some(file(3, 4)), false)
    );
    assert_eq!(journal.keys().fingerprint("token"), store.home("racer-0").keys().fingerprint("token"));
}

fn notes_are_proposed_promoted_and_retracted_once(store: &Store) {
    let (one, other) = (store.home("one"), store.home("other"));
    let note = Note { text: "TZ=UTC".into(), repo: "/repo".into(), about: BTreeMap::new() };
    let [_, kept, dropped] =
        [1, u64::MAX, u64::MAX].map(|expires| one.memories().propose(&note, None, expires).unwrap());
    assert!(other.memories().promote(&kept, None).unwrap() && !one.memories().promote(&kept, None).unwrap());
    assert!(other.memories().retract(&dropped).unwrap() && !one.memories().retract(&dropped).unwrap());
    let memories = other.memories().list(Some(Path::new("/repo"))).unwrap();
    let statuses: Vec<_> = memories.iter().map(|memory| memory.status).collect();
    assert_eq!(statuses, [MemoryStatus::Retracted, MemoryStatus::Promoted, MemoryStatus::Expired]);
    assert_eq!(other.json::<Note>(memories[0].note).unwrap(), note);
    assert_eq!(
        (
            one.memories().list(None).unwrap().len(),
            one.memories().list(Some(Path::new("/else"))).unwrap().len()
        ),
        (3, 0)
    );
}

fn tokens_are_revoked_and_barred(store: &Store) {
    let (one, other) = (store.home("one"), store.home("other"));
    let (run, first) = (Run::start(&one, LONG).id, ["first".to_owned()]);
    assert!(one.tokens().issue(&run, "first", 1, &[]).unwrap() && !one.tokens().any_revoked(&first).unwrap());
    assert_eq!((other.tokens().revoke(&run).unwrap(), other.tokens().revoke(&run).unwrap()), (1, 0));
    assert!(
        one.tokens().any_revoked(&first).unwrap() && !one.tokens().issue(&run, "second", 2, &first).unwrap()
    );
    other.tokens().bar(None, true).unwrap();
    assert!(one.tokens().is_barred(&run).unwrap() && !one.tokens().issue(&run, "second", 2, &[]).unwrap());
    other.tokens().bar(None, false).unwrap();
    assert!(one.tokens().issue(&run, "second", 2, &[]).unwrap());
    assert_eq!(
        other.tokens().issued_to(&run).unwrap().iter().map(|token| token.revoked).collect::<Vec<_>>(),
        [true, false]
    );
}

fn a_run_in_progress_follows_a_rotation_of_its_key(store: &Store) {
    let (one, reader) = (store.home("one"), store.home("reader"));
    let (mut run, old, fingerprint) =
        (Run::start(&one, LONG), one.keys().public_key().unwrap(), one.keys().fingerprint("token"));
    rotate_key(&store.home("one")).unwrap();
    let new = rotate_key(&store.home("one")).unwrap().to;
    run.step(&one, None).unwrap();
    let mut signers = Vec::new();
    let state = reader.replay(&run.id, |entry| {
        signers.extend(PublicKey::named_in(&entry.line));
        Ok(())
    });
    signers.dedup();
    assert_eq!((signers, state.unwrap()), (vec![old, new], run.state));
    assert_eq!(
        (store.home("one").keys().handovers().unwrap().len(), store.home("one").keys().fingerprint("token")),
        (2, fingerprint)
    );
}

fn a_follower_hears_of_every_run_that_grows(store: &Store) {
    let (one, follower) = (store.home("one"), store.home("follower"));
    let mut run = Run::start(&one, LONG);
    let mark = follower.index().mark().unwrap();
    run.step(&one, None).unwrap();
    let new = Run::start(&one, LONG);
    let grown = follower.index().grown_since(mark).unwrap();
    assert!(follower.index().mark().unwrap() != mark && grown.contains(&run.id) && grown.contains(&new.id));
}

fn a_providers_queue_is_served_in_order_and_within_its_limits(store: &Store) {
    let (one, other) = (store.home("one").rates().unwrap(), store.home("other").rates().unwrap());
    let (limits, now) =
        (serde_json::from_str::<RateLimits>(r#"{"concurrency": 1, "tokens": 100}"#).unwrap(), now_ms());
    let [first, second, third] = [&one, &other, &one].map(|rates| rates.queue("provider", 40, now).unwrap());
    assert_eq!(
        other.admit(&second, limits, now).unwrap(),
        Admission::Wait("other calls are ahead in the queue")
    );
    assert_eq!(one.admit(&first, limits, now).unwrap(), Admission::Now);
    assert_eq!(other.admit(&second, limits, now).unwrap(), Admission::Wait("other calls are in flight"));
    one.finish(first, Finish { tokens: Some(50), ..Finish::default() }, now).unwrap();
    assert_eq!(other.admit(&second, limits, now).unwrap(), Admission::Now);
    assert_eq!(one.admit(&third, limits, now).unwrap(), Admission::Wait("the minute's tokens are used up"));
    // By then the silent holder of the second has lost its place.
    assert_eq!(one.admit(&third, limits, now + 90_000).unwrap(), Admission::Now);
}
