//! A seeded simulation of the real loop, gate and SQLite journal, with a child and a shared budget.
//!
//! Each schedule kills or freezes the process at one point, just before or after an action, over a network that loses
//! and delays requests. It is judged by what the services hold. The model is a script, and the clock is faked only to
//! make a frozen process's leases run out. `scripts/test-simulation` shows that it catches faults that are planted.

mod executor;
mod operator;
mod services;

use std::{env, thread, time::Instant};

pub(crate) use executor::Simulated;
use operator::Machine;

/// Runs one schedule for each point of each seed's run, until `count` have passed. Returns how many needed a person.
fn explore(seeds: impl Iterator<Item = u32>, count: usize) -> usize {
    let (mut passed, mut with_a_person) = (0, 0);
    for seed in seeds {
        let machine = Machine::new(seed);
        let play =
            |point| machine.play(point).unwrap_or_else(|why| panic!("seed {seed}, point {point:?}: {why}"));
        for point in 1..=play(None).points {
            with_a_person += usize::from(play(Some(point)).needed_a_person);
            passed += 1;
        }
        if passed >= count {
            break;
        }
    }
    with_a_person
}

#[test]
fn promise_3_the_real_loop_duplicates_nothing_invents_nothing_and_keeps_its_budget() {
    const SCHEDULES: usize = 130;
    let halves = thread::scope(|scope| {
        [0, 3].map(|seed| scope.spawn(move || explore(seed.., SCHEDULES))).map(|half| half.join())
    });
    let with_a_person: usize = halves.into_iter().map(Result::unwrap).sum();
    assert!((1..2 * SCHEDULES).contains(&with_a_person), "{with_a_person} schedules needed a person");
}

#[test]
#[ignore = "slow suite"]
#[expect(clippy::print_stdout, reason = "the seed is needed to replay a failure")]
fn fresh_schedules_pass() {
    let number = |name| env::var(name).ok().map(|number| number.parse::<u32>().unwrap());
    let seed = number("SIMULATION_SEED").unwrap_or(u32::from_le_bytes(provost_journal::random()) / 2);
    let (count, since) = (number("SIMULATION_SCHEDULES").unwrap_or(10_000), Instant::now());
    println!("SIMULATION_SEED={seed}");
    let cores = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| {
        for first in (seed..).take(cores) {
            scope.spawn(move || explore((first..).step_by(cores), (count as usize).div_ceil(cores)));
        }
    });
    println!("{count} schedules passed in {:.0?} on {cores} cores", since.elapsed());
}
