//! Many runs at once, with random kills, a disk that fills and a scripted provider that stalls.

mod leftovers;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    io::Write,
    process::Child,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use provost_testkit::{Dice, Fault, ModelServer, Ran, Request, Service, Turn};
use serde_json::{Value, json};

use crate::{
    fixtures::{BROKEN, finish},
    publishing::Mocked,
};

const RUNS: usize = 200;
const AT_ONCE: usize = 20;
const DISK_BYTES: &str = "150000000";
/// How long the disk stays full, each time.
const FAMINE: Duration = Duration::from_secs(4);
/// Each process may be killed at each tick. A run is left alone after so many kills, so that it ends.
const TICK: Duration = Duration::from_millis(50);
const KILL_CHANCE: f64 = 0.004;
const MAX_KILLS: usize = 4;
const STALL_CHANCE: f64 = 0.03;
/// A run that needs more commands than this is stuck.
const MAX_COMMANDS: usize = 40;

struct Soak {
    mocked: Mocked,
    service: Service,
    task: String,
    dice: Mutex<Dice>,
    /// How often each way of ending a process was seen.
    endings: Mutex<BTreeMap<String, usize>>,
    pids: Mutex<BTreeSet<u32>>,
}

#[test]
#[ignore = "the slow suite runs it"]
fn soak_nothing_is_lost_duplicated_or_left_behind() {
    if env::var_os("IN_SOAK").is_some() {
        return soak();
    }
    // With processes of its own, any that is left is Provost's. With a small disk of its own, no real one fills.
    let script = format!("mount -t tmpfs -o size={DISK_BYTES} soak /mnt && \"$@\"; exit $?");
    let mut again = std::process::Command::new("unshare");
    again.args((!rustix::process::getuid().is_root()).then_some("--map-root-user"));
    again
        .args(["--pid", "--kill-child", "--mount-proc", "sh", "-c", &script, "sh"])
        .arg(env::current_exe().unwrap());
    again.args(["--ignored", "--nocapture", "soak_nothing"]).env("IN_SOAK", "1");
    assert!(again.status().unwrap().success());
}

#[allow(clippy::print_stdout)]
fn soak() {
    // The first failure ends it all, and with it the namespace.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
    let (mut mocked, service, dice) = (Mocked::new("github"), Service::start(), Mutex::new(Dice::default()));
    let server = ModelServer::answering(move |request| match dice.lock().unwrap().chance(STALL_CHANCE) {
        true => worker(request).after(Fault::Stall),
        false => worker(request),
    });
    server.forget_requests();
    fs::create_dir(mocked.lab.path("tmp")).unwrap();
    let temporary = mocked.lab.path("tmp");
    for (name, value) in [
        ("SERVICE_TOKEN", Service::TOKEN),
        ("PROVOST_HOME", "/mnt/state"),
        ("TMPDIR", temporary.to_str().unwrap()),
    ] {
        mocked.lab.set(name, value);
    }
    mocked.lab.provost(&["budget", "set", "soak", "--usd", "1000"]).exits(0);
    let url = service.url();
    let more = format!(
        "approval = 'auto'\n[limits]\nbudget = 'soak'\nrepair_rounds = 20\n[[tool]]\nname = 'submit'\napproval = 'auto'\n\
         input = {{ type = 'object' }}\nrequest = {{ url = '{url}/unkeyed', token_env = 'SERVICE_TOKEN' }}\n\
         lookup = {{ url = '{url}/records?operation={{operation}}', absence_is_final = true }}"
    );
    let task = fs::read_to_string(mocked.task(&server, &more)).unwrap();
    let task = task.replace(
        "[model]",
        "[model]\nstall = '3s'\nmax_output_tokens = 100\nprice = { input = 0, output = 1000 }",
    );
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
    let (dice, endings, pids) = Default::default();
    let (soak, next) = (Soak { mocked, service, task, dice, endings, pids }, AtomicUsize::new(0));

    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let number @ ..RUNS = next.fetch_add(1, Relaxed) {
                    if number % (RUNS / 4) == AT_ONCE + 10 {
                        fill_the_disk(number);
                    }
                    soak.see_through(number);
                }
            });
        }
    });
    let endings = soak.endings.lock().unwrap().clone();
    let budget = soak.mocked.lab.provost(&["budget", "list", "--json"]).json();
    let (recorded, billed) = (budget[0]["used"]["usd"].as_f64().unwrap(), server.billed().1 as f64 / 1000.0);
    println!(
        "{RUNS} runs; their processes ended as {endings:?}; ${billed:.2} billed and ${recorded:.2} recorded"
    );
    assert!(endings["killed"] > RUNS / 10 && endings.contains_key("blocked"), "the soak was too gentle");
    assert!(billed <= recorded + 1e-6);
    soak.nothing_is_lost_or_duplicated();
    assert_eq!(leftovers::processes(), [""; 0]);
    assert_eq!(leftovers::cgroups(&soak.pids.lock().unwrap()), [""; 0]);
    assert_eq!(leftovers::files("/mnt/state".as_ref(), &temporary, RUNS), [""; 0]);
    assert_eq!(fs::read_to_string("/proc/self/mounts").unwrap(), mounts);
}

/// A worker that marks a file, sends one record until that is confirmed, and then mends and finishes until it is
/// accepted.
fn worker(request: &Request) -> Turn {
    let (name, results) = (request.user_texts()[0].lines().nth(1).unwrap().to_owned(), request.results());
    let is_sent = results.iter().any(|result| result.starts_with("Confirmed") || result.starts_with("Held"));
    match results.last() {
        None => Turn::bash(&format!("echo {name} >> marks")),
        Some(_) if !is_sent => Turn::call("submit", json!({"name": name})),
        Some(last) if last.starts_with("Wrote") => Turn::finish("Fixed."),
        Some(_) => {
            Turn::call("write", json!({"path": "calc.py", "content": BROKEN.replace("a - b", "a + b")}))
        }
    }
}

/// Whatever the runs free meanwhile is taken too.
fn fill_the_disk(number: usize) {
    let (path, block) = (format!("/mnt/filler-{number}"), vec![0; 4 << 20]);
    let (mut filler, mut full_since) = (fs::File::create(&path).unwrap(), None);
    while full_since.is_none_or(|since: Instant| since.elapsed() < FAMINE) {
        if filler.write_all(&block).is_err() {
            full_since.get_or_insert_with(Instant::now);
            thread::sleep(TICK);
        }
    }
    fs::remove_file(path).unwrap();
}

impl Soak {
    /// Does what an operator would until the run is complete.
    fn see_through(&self, number: usize) {
        let (lab, title) = (&self.mocked.lab, format!("soak-{number}"));
        let task = lab.path(&format!("{title}.toml"));
        fs::write(&task, self.task.replace("Make the tests pass", &title)).unwrap();
        let (mut kills, mut last, mut doubts) = (0, None::<Ran>, 0);
        for _ in 0..MAX_COMMANDS {
            let listed = lab.provost(&["list", "--json", "--limit", "1000"]);
            let Ok(Value::Array(runs)) = serde_json::from_str(&listed.stdout) else {
                thread::sleep(FAMINE / 4);
                continue;
            };
            let run = runs.iter().find(|run| run["title"] == *title).map(|run| run["run"].as_str().unwrap());
            let unknown = last.as_ref().filter(|_| doubts > 1).map(unresolved_pull_request);
            let args = match (run, &unknown) {
                (None, _) => vec!["run", task.to_str().unwrap()],
                // Two look-ups have found nothing, and its sender is long dead.
                (_, Some(operation)) => vec!["resolve", operation, "--did-not-happen"],
                (Some(run), None) => vec!["resume", run],
            };
            let child = lab.command(&[&args[..], &["--json"]].concat()).spawn().unwrap();
            let ran = self.wait_or_kill(child, kills < MAX_KILLS);
            let ending = match ran.code {
                None => "killed",
                Some(0) => "completed",
                Some(2) => "refused",
                Some(5) => "unknown outcome",
                Some(6) => "blocked",
                Some(_) => panic!("{title}: {ran}"),
            };
            *self.endings.lock().unwrap().entry(ending.into()).or_default() += 1;
            match ran.code {
                Some(0) => return,
                None => kills += 1,
                Some(_) => thread::sleep(FAMINE / 4),
            }
            (doubts, last) = (if ran.code == Some(5) { doubts + 1 } else { 0 }, Some(ran));
        }
        panic!("{title} is stuck: {}", last.unwrap());
    }

    fn wait_or_kill(&self, mut child: Child, may_kill: bool) -> Ran {
        self.pids.lock().unwrap().insert(child.id());
        while may_kill && child.try_wait().unwrap().is_none() {
            if self.dice.lock().unwrap().chance(KILL_CHANCE) {
                child.kill().unwrap();
            }
            thread::sleep(TICK);
        }
        finish(child)
    }

    fn nothing_is_lost_or_duplicated(&self) {
        let (lab, wanted) =
            (&self.mocked.lab, BTreeSet::from_iter((0..RUNS).map(|number| format!("soak-{number}"))));
        let each_once = |all: &[Value], member: &str| {
            let names: BTreeSet<String> =
                all.iter().map(|one| one[member].as_str().unwrap().into()).collect();
            assert_eq!((all.len(), &names), (RUNS, &wanted), "{member}");
        };
        let runs = lab.provost(&["list", "--json", "--limit", "1000"]).json().as_array().unwrap().clone();
        each_once(&runs, "title");
        each_once(&self.service.records(), "name");
        each_once(&self.mocked.forge.pulls(), "title");
        assert_eq!(self.mocked.branches().len(), RUNS);
        let key = lab.provost(&["key", "show"]).stdout;
        for run in &runs {
            let (id, title) = (run["run"].as_str().unwrap(), run["title"].as_str().unwrap());
            assert_eq!(run["status"], "completed");
            let patch = lab.provost(&["diff", id]).exits(0).says("+    return a + b").stdout;
            let bundle = lab.path(&format!("bundle-{id}"));
            lab.provost(&["receipt", "export", id, "--out", bundle.to_str().unwrap()]).exits(0);
            lab.provost(&["receipt", "check", bundle.to_str().unwrap(), "--key", key.trim()]).exits(0);
            // A command that was seen to succeed has left its mark, and none has left it twice.
            let lines = fs::read_to_string(bundle.join("receipts.jsonl")).unwrap();
            let was_seen = lines.contains(&provost_core::Digest::of("[exit code 0]").to_string());
            let marks = patch.matches(&format!("+{title}\n")).count();
            assert!((usize::from(was_seen)..=1).contains(&marks), "{title}: {patch}");
        }
    }
}

fn unresolved_pull_request(ran: &Ran) -> String {
    let report = ran.json();
    let unresolved =
        report["operations"].as_array().unwrap().iter().find(|it| it["state"] == "unresolved").unwrap();
    assert_eq!(
        unresolved["kind"], "pull_request",
        "any other outcome can be settled without a person: {ran}"
    );
    unresolved["id"].as_str().unwrap().into()
}
