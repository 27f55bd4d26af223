//! What the sandbox and the workspace cost, each beside the least that it could. Rounds alternate between the two.

#![allow(clippy::print_stdout)]

use std::{
    env, fs,
    path::Path,
    process::Command,
    rc::Rc,
    time::{Duration, Instant},
};

use provost_sandbox::{Halt, Launcher, Mount, Spec};
use provost_testkit::{Lab, ModelServer, Ran, Turn};
use provost_workspace::{
    Checkout, Environment, Extras, Host, Reach, SandboxSettings, Start, Store, remove_tree,
};

const FILES: usize = 50_000;
const FILES_IN_FOLDER: usize = 25;
const STEPS: usize = 200;
const TEST: (&str, &str) =
    ("test_it.py", "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n");

fn main() {
    provost_sandbox::serve_if_executor();
    let [tiny, large] = [(); 2].map(|()| Lab::new(env!("CARGO_BIN_EXE_provost"), &[TEST]));
    let launcher = Rc::new(Launcher::new(&env::var_os("PATH").unwrap(), &[], Halt::default()));
    compare(
        "start, run `true` and end",
        201,
        ("bare bubblewrap", &mut || bare(&tiny)),
        ("a sandbox", &mut || sandbox(&tiny, &launcher)),
    );

    for number in 0..FILES {
        let (folder, line) = (number / FILES_IN_FOLDER, format!("value = {number}\n"));
        large.repo.write(&format!("part{}/package{folder}/module{number}.py", folder / 50), line.repeat(40));
    }
    large.repo.git(&["config", "gc.auto", "0"]);
    large.repo.commit(&[]);
    large.repo.git(&["gc", "-q"]);
    compare(
        "50,000 files ready",
        7,
        ("git clone --shared", &mut || clone(&large)),
        ("a workspace", &mut || workspace(&large)),
    );
    compare(
        "a step that changes no file",
        7,
        ("1 file", &mut || step(&tiny)),
        ("50,000 files", &mut || step(&large)),
    );
}

type Side<'a> = (&'a str, &'a mut dyn FnMut() -> Duration);

fn compare(what: &str, rounds: usize, (floor_name, floor): Side<'_>, (our_name, ours): Side<'_>) {
    let (floors, costs): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (floor(), ours())).unzip();
    let [floor, cost] = [floors, costs].map(|mut times| {
        times.sort();
        times[rounds / 2].as_secs_f64() * 1000.0
    });
    println!("{what}, medians of {rounds} rounds");
    println!(
        "  {floor_name:20}{floor:9.2} ms\n  {our_name:20}{cost:9.2} ms\n  {:20}{:9.2}",
        "ratio",
        cost / floor
    );
}

fn timed(command: &mut Command) -> Duration {
    let since = Instant::now();
    Ran::of(command).exits(0);
    since.elapsed()
}

/// The same namespaces, with the fewest mounts on which a program runs.
fn bare(lab: &Lab) -> Duration {
    let isolation = "--unshare-all --unshare-user --die-with-parent --new-session --ro-bind / / --proc /proc --dev /dev /bin/true";
    timed(Command::new("/usr/bin/bwrap").env_clear().current_dir(lab.repo.root()).args(isolation.split(' ')))
}

fn sandbox(lab: &Lab, launcher: &Launcher) -> Duration {
    let root = lab.repo.root();
    let mounts = vec![Mount::Writable { from: root.into(), to: root.into() }];
    let (spec, since) = (Spec { mounts, workdir: root.into(), ..Spec::default() }, Instant::now());
    let finished = launcher.start(&spec).unwrap().run(provost_sandbox::Command::program(["true"])).unwrap();
    assert_eq!(finished.exit, Some(0));
    since.elapsed()
}

/// Times `work` in a new folder, with nothing left to write from the copy before.
fn in_fresh_folder(lab: &Lab, work: impl FnOnce(&Path) -> Duration) -> Duration {
    let dir = tempfile::tempdir_in(lab.path("home")).unwrap().keep();
    timed(Command::new("sync").arg("--file-system").arg(&dir));
    let took = work(&dir);
    remove_tree(&dir);
    took
}

fn clone(lab: &Lab) -> Duration {
    in_fresh_folder(lab, |dir| timed(lab.command_for("git", &["clone", "-q", "--shared", "."]).arg(dir)))
}

/// The time from nothing to the first command's result in the worker's sandbox.
fn workspace(lab: &Lab) -> Duration {
    in_fresh_folder(lab, |dir| {
        let (path, since) = (env::var_os("PATH").unwrap(), Instant::now());
        let launcher = Rc::new(Launcher::new(&path, &[], Halt::default()));
        let host = Host::new([("PATH".into(), path), ("HOME".into(), lab.path("home").into())]);
        let checkout = Checkout::discover(lab.repo.root(), &host).unwrap();
        let base = checkout.resolve("HEAD").unwrap();
        Store::create(dir, &checkout).unwrap();
        let start = Start::at(base);
        let store = Store::open(dir, checkout, start, &[], &lab.path("cache"), launcher).unwrap();
        let environment = Environment::prepare(
            &store,
            &SandboxSettings::default(),
            &dir.join("cache"),
            Reach::default(),
            &|_| (),
        )
        .unwrap();
        let mut worker = environment.sandboxes().start_worker(&store, Extras::default()).unwrap();
        let last = format!("part39/package1999/module{}.py", FILES - 1);
        assert_eq!(
            worker.run(provost_sandbox::Command::program(["test", "-s", &last])).unwrap().exit,
            Some(0)
        );
        since.elapsed()
    })
}

/// The median time between two requests reaching an instant model, through the real binary. The first step
/// makes the workspace, and is left out.
fn step(lab: &Lab) -> Duration {
    let server = ModelServer::instant(vec![Turn::bash("true"); STEPS + 2]);
    let rest = format!(
        "[[check]]\ncommand = 'python3 -m unittest'\n[limits]\nrepeats = 0\ntool_calls = {}",
        STEPS + 1
    );
    lab.provost(&["run", &lab.task(&server, "", &rest), "--json"]).exits(4);
    fs::read_dir(lab.path("state/runs")).unwrap().for_each(|run| remove_tree(&run.unwrap().path()));
    let arrivals = server.arrivals();
    let mut gaps: Vec<_> = arrivals[1..].windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort();
    gaps[gaps.len() / 2]
}
