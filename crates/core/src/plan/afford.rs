//! Asks the run's own limits, and every pool that it draws on, whether an action may start.

use super::{admit::Admission, draft::Draft};
use crate::{
    ErrorCode, LimitOwner, Problem, RunState, Status,
    budget::{Charge, shortfall},
    pool::Room,
};

impl Admission<'_> {
    /// If there is no room, this pauses the run or has it wait.
    pub(super) fn afford(&mut self, draft: &mut Draft, charge: Charge) -> bool {
        match self.room(&draft.state, charge) {
            Room::Enough => return true,
            Room::Later => self.waits = true,
            Room::None(problem) => draft.stop(Status::PausedBudget, &problem),
        }
        false
    }

    pub(super) fn room(&self, state: &RunState, charge: Charge) -> Room {
        if matches!(charge, Charge::Nothing) {
            return Room::Enough;
        }
        if let Some(short) =
            shortfall(&state.terms.limits, &state.total_usage(), charge, state.held_back_ms())
        {
            let own = short.problem(LimitOwner::Run, "", short.flag());
            // A child's time is whatever its parent has left, so only a person can give it more.
            let is_allowance = state.parent().is_some() && short.limit != "wall";
            return Room::None(if is_allowance {
                short.problem(LimitOwner::Parent, "", String::new())
            } else {
                own
            });
        }
        let mut room = Room::Enough;
        for id in &state.terms.pools {
            // The pool has not yet heard what this step has added.
            let pool = self.moment.pools.iter().find(|pool| pool.id == *id).map(|pool| crate::Pool {
                used: pool.used.redrawn(&self.drawn, &state.usage),
                ..pool.clone()
            });
            let absent = || Problem::new(ErrorCode::BudgetAbsent, format!("there is no budget `{id}`"), "");
            match pool.map_or_else(|| Room::None(absent()), |pool| pool.room(charge)) {
                Room::Enough => {}
                Room::Later => room = Room::Later,
                refused => return refused,
            }
        }
        room
    }
}
