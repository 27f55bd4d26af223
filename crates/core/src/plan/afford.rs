//! Asks the run's own limits, and every pool that it draws on, whether an action may start.

use super::Planner;
use crate::{
    Problem, Status,
    budget::{Charge, shortfall},
    pool::{ALLOWANCE, Room},
};

impl Planner<'_> {
    /// If there is no room, this pauses the run or has it wait.
    pub(super) fn afford(&mut self, charge: Charge) -> bool {
        match self.room(charge) {
            Room::Enough => return true,
            Room::Later => self.waits = true,
            Room::None(problem) => self.stop(Status::PausedBudget, &problem),
        }
        false
    }

    pub(super) fn room(&self, charge: Charge) -> Room {
        if matches!(charge, Charge::Nothing) {
            return Room::Enough;
        }
        let task = &self.task;
        if let Some(short) = shortfall(&task.terms.limits, &task.total_usage(), charge, task.held_back_ms()) {
            let own = short.problem("limit", "", short.flag());
            // A child's time is whatever its parent has left, so only a person can give it more.
            let is_allowance = task.parent().is_some() && own.code != "limit_wall";
            return Room::None(if is_allowance { short.problem(ALLOWANCE, "", String::new()) } else { own });
        }
        let mut room = Room::Enough;
        for id in &task.terms.pools {
            // The pool has not yet heard what this step has added.
            let pool = self.moment.pools.iter().find(|pool| pool.id == *id).map(|pool| crate::Pool {
                used: pool.used.redrawn(&self.drawn, &task.usage),
                ..pool.clone()
            });
            let absent = || Problem::new("budget_absent", format!("there is no budget `{id}`"), "");
            match pool.map_or_else(|| Room::None(absent()), |pool| pool.room(charge)) {
                Room::Enough => {}
                Room::Later => room = Room::Later,
                refused => return refused,
            }
        }
        room
    }
}
