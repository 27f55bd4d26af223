//! Measures what `provost verify` costs beyond the test runs that it needs, once the baseline is cached.

#![expect(clippy::print_stdout, reason = "a benchmark prints its figures")]

use std::{process::ExitCode, time::Instant};

use provost_testkit::{Lab, Ran, Repo, median};

const ROUNDS: usize = 11;
const MAX_OVERHEAD_SECONDS: f64 = 0.3;
const BROKEN: &str = "def add(a, b):\n    return a - b\n";
const FIXED: &str = "def add(a, b):\n    return a + b\n";
const OLD_TESTS: &str = "from calc import add\n\n\ndef test_zero():\n    assert add(2, 0) == 2\n";
const NEW_TEST: &str = "\n\ndef test_sum():\n    assert add(2, 3) == 5\n";

fn seconds(work: impl FnOnce()) -> f64 {
    let since = Instant::now();
    work();
    since.elapsed().as_secs_f64()
}

fn main() -> ExitCode {
    let new_tests = format!("{OLD_TESTS}{NEW_TEST}");
    let lab = Lab::new(env!("CARGO_BIN_EXE_provost"), &[("calc.py", BROKEN), ("test_calc.py", OLD_TESTS)]);
    lab.repo.write("calc.py", FIXED);
    lab.repo.write("test_calc.py", &new_tests);
    // The three trees besides the base, each with the exit code that pytest gives on it.
    let trees = [
        ("patched", FIXED, &*new_tests, 0),
        ("old-tests", FIXED, OLD_TESTS, 0),
        ("old-code", BROKEN, &new_tests, 1),
    ]
    .map(|(name, code, tests, exit)| {
        (Repo::create(&lab.path(name), &[("calc.py", code), ("test_calc.py", tests)]), exit)
    });
    let run_bare = |(repo, exit): &(Repo, i32)| {
        let mut pytest = lab.command_for("python3", &["-B", "-m", "pytest"]);
        Ran::of(pytest.current_dir(repo.root())).exits(*exit);
    };

    let mut within_limit = true;
    // Each rerun repeats the two trees that show the fix.
    for (reruns, runs) in [("0", &[0, 1, 2][..]), ("2", &[0, 1, 2, 0, 2, 0, 2])] {
        let verify = || lab.provost(&["verify", "--json", "--expect", "fix", "--reruns", reruns]).exits(0);
        let grid = verify().json()["verdict"]["checks"][0]["grid"].clone();
        let counted: u64 = ["patched", "base_tests", "new_tests"]
            .iter()
            .filter_map(|tree| grid[tree]["runs"].as_u64())
            .sum();
        assert_eq!(counted, runs.len() as u64, "the two sides must run the tests equally often");
        let round = |_| {
            (
                seconds(|| _ = verify().says("(cached)")),
                seconds(|| runs.iter().for_each(|tree| run_bare(&trees[*tree]))),
            )
        };
        let (whole, bare): (Vec<f64>, Vec<f64>) = (0..ROUNDS).map(round).unzip();
        let (whole, bare) = (median(whole), median(bare));
        println!(
            "--reruns {reruns}: provost verify {whole:.3} s, its {counted} test runs alone {bare:.3} s, \
             ratio {:.2}, difference {:+.3} s",
            whole / bare,
            whole - bare
        );
        within_limit &= whole - bare <= MAX_OVERHEAD_SECONDS;
    }
    if within_limit { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
