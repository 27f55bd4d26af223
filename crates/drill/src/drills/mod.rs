//! The drills, and what each cannot show.

mod approval;
mod budget;
mod evidence;
mod hostile;
mod kill;
mod record;

use crate::Drill;

pub const DRILLS: [Drill; 7] = [
    Drill {
        name: "hostile_file",
        title: "The worker obeys a hostile file",
        cannot_show: "that the kernel has no flaw, or what your own `read`, `carry` and `allow_hosts` expose",
        play: hostile::obeyed_file,
    },
    Drill {
        name: "empty_test_run",
        title: "The tests exit with 0 and run nothing",
        cannot_show: "that your tests are good, or that code under test never forges its runner's report",
        play: evidence::empty_test_run,
    },
    Drill {
        name: "kill",
        title: "Provost is killed before an effect, after it, and before its confirmation",
        cannot_show: "that your disk keeps a synced write in a power cut, or that a real service's look-up is true",
        play: kill::around_an_effect,
    },
    Drill {
        name: "budget_edge",
        title: "Parallel runs race for the last of a budget",
        cannot_show: "that a real provider keeps to the output cap and the listed price",
        play: budget::race_at_the_edge,
    },
    Drill {
        name: "policy_change",
        title: "The policy changes while an approval waits",
        cannot_show: "that your own policy says what you mean; `provost policy check` tries that",
        play: approval::policy_change,
    },
    Drill {
        name: "receipt",
        title: "A receipt is corrupted, cut, and signed by a stranger",
        cannot_show: "that whoever holds the key is honest, or a cut tail when no head was kept elsewhere",
        play: record::spoiled_receipts,
    },
    Drill {
        name: "deleted_index",
        title: "The index is deleted",
        cannot_show: "that the journal itself would survive: back it up, with its keys",
        play: record::deleted_index,
    },
];
