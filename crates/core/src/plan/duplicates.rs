//! The duplicate guard: finds the earlier request, in a run or in its family, that a new one would repeat.

use crate::{Effect, EffectId, Entry, Ledger, RunId};

/// The operation that has already made a request.
pub(super) enum Earlier<'a> {
    Own(EffectId),
    Relative(&'a RunId, &'a Entry),
}

/// A repeat is deliberate if `repeat_of` names the latest such operation of any run in the family. Even
/// then it is held while one of them is not settled.
pub(super) fn earlier_request<'a>(
    own: &Ledger,
    relatives: &'a [(RunId, Ledger)],
    effect: &Effect,
    repeat_of: Option<EffectId>,
    is_harmless: bool,
) -> Option<Earlier<'a>> {
    if let Some(earlier) = own.repeated_by(effect, repeat_of, is_harmless) {
        return Some(Earlier::Own(earlier));
    } else if is_harmless {
        return None;
    }
    let latest = |ledger: &Ledger| ledger.repeated_by(effect, None, false);
    let mut ledgers = relatives.iter().map(|(_, ledger)| ledger).chain([own]);
    let is_deliberate = repeat_of.is_some() && ledgers.any(|ledger| latest(ledger) == repeat_of);
    relatives.iter().find_map(|(run, ledger)| {
        let earlier = ledger.repeated_by(effect, latest(ledger).filter(|_| is_deliberate), false)?;
        Some(Earlier::Relative(run, ledger.get(earlier)?))
    })
}
