//! Requests that a running command makes through the proxy. Each takes the path of any other action,
//! while the command waits for its answer.

use super::{
    admit::Admission,
    draft::Draft,
    duplicates::{Earlier, earlier_request},
    outside,
};
use crate::{
    Action, Artifact, Decision, EffectId, Event, Intercept, InterceptReply, Live, OpState, budget::Charge,
    live::WaitsFor, notes,
};

pub(super) fn serve(draft: &mut Draft, admission: &mut Admission<'_>, live: Live) {
    match live.waits_for {
        WaitsFor::Nothing => admission.proceed(draft, InterceptReply::Given),
        WaitsFor::Ruling(Intercept::Model { request, input_bound, output_cap }) => {
            admission.admit(draft, Action::Relay { request, input_bound, output_cap })
        }
        WaitsFor::Ruling(Intercept::Effect { effect, repeat_of, is_harmless }) => {
            let (own, relatives) = (&draft.state.ledger, admission.moment.relatives);
            match earlier_request(own, relatives, &effect, repeat_of, is_harmless) {
                Some(Earlier::Own(earlier)) => admission.proceed(draft, InterceptReply::Held(earlier)),
                Some(Earlier::Relative(run, entry)) => {
                    let why = notes::held_by_relative(run, entry, "the header `Provost-Repeat-Of`");
                    let text = draft.keep(Artifact::new(why));
                    admission.proceed(draft, InterceptReply::HeldByRelative(text))
                }
                None if admission.afford(draft, Charge::Tool) => {
                    draft.emit(Event::Planned { effect, for_call: false, from_shell: true })
                }
                None => {}
            }
        }
        WaitsFor::Effect(effect) => serve_write(draft, admission, effect),
    }
}

/// A run that waits for a person holds no process, so whatever needs one is left until the command ends.
fn serve_write(draft: &mut Draft, admission: &mut Admission<'_>, effect: EffectId) {
    let entry = draft.state.ledger.get(effect).expect("it has been planned").clone();
    let asks =
        || admission.moment.policy.rule(&Action::Send { effect }, &draft.state).decision == Decision::Ask;
    match entry.state {
        OpState::Planned if asks() => admission.proceed(draft, InterceptReply::Deferred(effect)),
        OpState::Planned => outside::send(draft, admission, &entry),
        _ => admission.proceed(draft, InterceptReply::Outcome(effect)),
    }
}
