//! Effects outside the sandbox: sending each once, and finding out what became of one whose reply was lost.

use super::{
    admit::Admission,
    draft::Draft,
    duplicates::{Earlier, earlier_request},
    publish,
};
use crate::{
    Action, Effect, EffectId, Entry, ErrorCode, Event, Lapse, Note, OpState, Problem, Settlement, Status,
    budget::Charge, notes,
};

/// How often one process tries one effect.
const MAX_SENDS: u32 = 4;
/// The wait before a repeat, times the number of attempts so far.
const RESEND_WAIT_MS: u64 = 500;
/// A key is not relied on in the last part of its life: this long, or a tenth if that is less.
const KEY_MARGIN_MS: u64 = 5 * 60 * 1000;

/// Plans the effect that the model's oldest open call asks for, unless it has happened already.
pub(super) fn plan_call(
    draft: &mut Draft,
    admission: &mut Admission<'_>,
    effect: Effect,
    repeat_of: Option<EffectId>,
    is_harmless: bool,
) {
    match earlier_request(&draft.state.ledger, admission.moment.relatives, &effect, repeat_of, is_harmless) {
        Some(Earlier::Own(earlier)) => draft.answer(Note::Held, &notes::held(earlier)),
        Some(Earlier::Relative(run, entry)) => {
            draft.answer(Note::Held, &notes::held_by_relative(run, entry, "`repeat_of`"))
        }
        None if admission.afford(draft, Charge::Tool) => draft.emit_using(
            Event::Planned { effect: Box::new(effect), for_call: true, from_shell: false },
            draft.state.reply_seq,
        ),
        None => {}
    }
}

/// Does one thing for the effect that needs it most. Returns false if none does.
pub(super) fn tend_effects(draft: &mut Draft, admission: &mut Admission<'_>) -> bool {
    let first = draft.first_effect();
    let find = |wanted: &dyn Fn(&Entry) -> bool| {
        draft.state.ledger.entries().iter().find(|entry| entry.id >= first && wanted(entry)).cloned()
    };
    let mut entries = draft.state.ledger.entries().iter();
    let unlooked = entries.find(|entry| entry.id < first && entry.can_be_looked_up() && !entry.looked);
    if let Some(effect) = unlooked.map(|entry| entry.id) {
        admission
            .admit(draft, Action::LookUp { effect, wait_ms: 0, alone: !admission.moment.rival_may_live });
    } else if let Some(entry) = find(&|entry| entry.state == OpState::Unresolved) {
        recover(draft, admission, &entry);
    } else if let Some(entry) = find(&|entry| entry.state == OpState::Planned) {
        // Compensations depend on those before them.
        let is_behind_failure =
            first.0 > 0 && find(&|other| other.id < entry.id && other.state != OpState::Confirmed).is_some();
        if is_behind_failure { draft.abandon(entry.id) } else { send(draft, admission, &entry) }
    } else if let Some(entry) = find(&|entry| entry.duplicates().next().is_some()) {
        remove_duplicate(draft, admission, &entry);
    } else {
        return false;
    }
    true
}

pub(super) fn send(draft: &mut Draft, admission: &mut Admission<'_>, entry: &Entry) {
    let Some(survey) = draft.state.survey.clone() else { return survey_for(draft, admission, entry) };
    if entry.sends >= MAX_SENDS {
        let message = format!("{} was tried {MAX_SENDS} times and has not happened", entry.effect.label());
        draft.stop(
            Status::Blocked,
            &Problem::new(ErrorCode::NotDelivered, message, "check the service, then resume"),
        );
    } else if entry.effect.undoes.is_none() && survey.definition != Some(entry.effect.definition) {
        draft.give_up(Lapse::Arguments);
        draft.pass_on(entry, Note::Redefined, notes::REDEFINED);
    } else if entry.publishes() {
        publish::publish(draft, admission, entry, &survey);
    } else {
        admission.admit(draft, Action::Send { effect: entry.id });
    }
}

fn survey_for(draft: &mut Draft, admission: &mut Admission<'_>, entry: &Entry) {
    let wait_ms = RESEND_WAIT_MS * u64::from(entry.sends.min(MAX_SENDS));
    admission.admit(draft, Action::Survey { effect: Some(entry.id), wait_ms });
}

/// Nothing here turns an unknown into an outcome but a look-up, a keyed repeat or the operator's
/// stated assumption.
fn recover(draft: &mut Draft, admission: &mut Admission<'_>, entry: &Entry) {
    let (recovery, now_ms, effect) = (entry.effect.recovery, admission.moment.now_ms, entry.id);
    let alone = !admission.moment.rival_may_live;
    if recovery.lookup.is_some() && (!entry.looked || (alone && entry.absent.is_none())) {
        return admission.admit(draft, Action::LookUp { effect, wait_ms: 0, alone });
    }
    let may_send = entry.sends < MAX_SENDS;
    if let (Some(lifetime), Some((since, credential)), true) =
        (recovery.key_lifetime_ms, entry.in_doubt_since, may_send)
    {
        let is_fresh =
            now_ms.checked_sub(since).is_some_and(|age| age < lifetime - KEY_MARGIN_MS.min(lifetime / 10));
        match &draft.state.survey {
            None if is_fresh => return survey_for(draft, admission, entry),
            // A service keeps keys apart by who sent them, which does not matter to a request that is safe anyway.
            Some(survey) if is_fresh && (survey.credential == credential || recovery.never_expires()) => {
                return admission.admit(draft, Action::Send { effect });
            }
            _ => {}
        }
    }
    // A service knows nothing of leases: while the first sender may live, its request may yet arrive.
    let absence = recovery.lookup.zip(entry.absent).filter(|_| may_send);
    let settlement = match absence {
        Some((lookup, _)) if lookup.absence_is_final => Settlement::Absent,
        Some((lookup, (first, latest))) => {
            match lookup.settle_ms.map(|settle| first.saturating_add(settle)) {
                Some(due) if latest >= due => Settlement::AssumedAbsent,
                Some(due) => {
                    return admission
                        .admit(draft, Action::LookUp { effect, wait_ms: due.saturating_sub(now_ms), alone });
                }
                None => return draft.wait_for_resolution(entry, !alone),
            }
        }
        None => return draft.wait_for_resolution(entry, !alone),
    };
    draft.emit(Event::Settled { effect, settlement });
}

fn remove_duplicate(draft: &mut Draft, admission: &mut Admission<'_>, entry: &Entry) {
    let was_tried = |effect: &Effect| {
        draft.state.ledger.entries().iter().any(|other| other.effect.undoes == effect.undoes)
    };
    let next = entry
        .duplicates()
        .filter_map(|resource| entry.compensation_for(resource))
        .find(|effect| !was_tried(effect));
    match next {
        Some(effect) => draft.plan(effect),
        None => draft.wait_for_resolution(entry, admission.moment.rival_may_live),
    }
}
