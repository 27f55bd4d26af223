//! The simulated world: the services, the network before them, and the faults of one schedule.

use provost_core::{Delivery, Digest, Effect, Entry, OpState, Recovery, RunId, RunState, Sink};
use provost_testkit::Dice;

/// Faults beyond the one at the schedule's own point.
const MAX_FAULTS: u32 = 2;

pub(super) struct Services {
    pub(super) dice: Dice,
    faults_left: u32,
    /// The points so far at which a process could have been stopped.
    pub(super) points: usize,
    stop_at: Option<usize>,
    /// Each thing that exists, with the operation that made it.
    made: Vec<(Digest, String)>,
    /// Requests that are still on their way.
    late: Vec<(Effect, String)>,
    pub(super) model_calls: u64,
    pub(super) budget: u64,
}

/// What was asked for, whichever operation carries it.
fn thing(effect: &Effect) -> Digest {
    if matches!(effect.sink, Sink::Tool(_)) { effect.intent } else { Digest::of(effect.sink.name()) }
}

pub(super) fn absence_is_final(recovery: Recovery) -> bool {
    recovery.lookup.is_some_and(|lookup| lookup.absence_is_final)
}

impl Services {
    pub(super) fn new(seed: u32, stop_at: Option<usize>, budget: u64) -> Self {
        let (dice, made, late) = (Dice::seeded(seed), Vec::new(), Vec::new());
        Self { dice, faults_left: MAX_FAULTS, points: 0, stop_at, made, late, model_calls: 0, budget }
    }

    fn fault(&mut self, probability: f64) -> bool {
        let happens = self.faults_left > 0 && self.dice.chance(probability);
        self.faults_left -= u32::from(happens);
        happens
    }

    /// Passes a point. True if the process is stopped there.
    pub(super) fn stops_here(&mut self) -> bool {
        self.points += 1;
        if self.dice.chance(0.05) {
            self.deliver_late();
        }
        self.stop_at == Some(self.points) || self.fault(0.005)
    }

    pub(super) fn send(&mut self, effect: &Effect, operation: String) -> Delivery {
        if !self.fault(0.3) {
            self.serve(effect, operation);
            return Delivery::Confirmed(vec![thing(effect)]);
        }
        match self.dice.below(3) {
            0 => self.serve(effect, operation),
            // A service whose absence is final has no request lying about.
            1 if !absence_is_final(effect.recovery) => self.late.push((effect.clone(), operation)),
            _ => {}
        }
        Delivery::Unknown
    }

    pub(super) fn deliver_late(&mut self) {
        std::mem::take(&mut self.late)
            .into_iter()
            .for_each(|(effect, operation)| self.serve(&effect, operation));
    }

    fn serve(&mut self, effect: &Effect, operation: String) {
        let made = (thing(effect), operation);
        if effect.recovery.key_lifetime_ms.is_none() || !self.made.contains(&made) {
            self.made.push(made);
        }
    }

    pub(super) fn made_by(&self, operation: &str) -> Vec<Digest> {
        self.made.iter().filter(|(_, by)| by == operation).map(|(thing, _)| *thing).collect()
    }

    pub(super) fn count_made(&self) -> usize {
        self.made.len()
    }

    /// Holds a run's record against what has really happened.
    pub(super) fn check(&self, run: &RunId, state: &RunState) -> Result<(), &'static str> {
        let is_repeat = |at: usize| self.made[..at].iter().any(|(thing, _)| *thing == self.made[at].0);
        if (0..self.made.len()).any(is_repeat) {
            return Err("an effect was duplicated");
        } else if self.model_calls > self.budget {
            return Err("the budget was overspent");
        }
        state.ledger.entries().iter().try_for_each(|entry: &Entry| {
            let operation = entry.id.in_run(run);
            let (is_made, is_late) =
                (!self.made_by(&operation).is_empty(), self.late.iter().any(|(_, by)| *by == operation));
            match entry.state {
                OpState::Confirmed if !is_made => Err("success was invented"),
                OpState::Planned | OpState::Rejected | OpState::Failed if is_made || is_late => {
                    Err("an unknown was erased")
                }
                _ => Ok(()),
            }
        })
    }
}
