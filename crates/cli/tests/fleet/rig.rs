//! An operator's home and workers that share nothing with it but the three services.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use provost_testkit::{
    Lab, Ran,
    fleet::{Postgres, Seaweed, Temporal, descendants, http_get},
    wait_until,
};
use serde_json::Value;

pub(crate) static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);
pub(crate) static SEAWEED: LazyLock<Seaweed> = LazyLock::new(Seaweed::start);
pub(crate) static TEMPORAL: LazyLock<Temporal> = LazyLock::new(Temporal::start);

/// Where a machine reaches the database, the object store and Temporal.
pub(crate) type Ports = [u16; 3];

pub(crate) struct Fleet {
    pub(crate) lab: Lab,
    /// The name of the fleet's database, its part of the bucket and its queue.
    pub(crate) name: String,
    ports: Ports,
}

impl Fleet {
    /// On the services that all tests share.
    pub(crate) fn new(lab: Lab) -> Self {
        let fleet = Self::apart(lab);
        fleet.join();
        fleet
    }

    /// The operator's home is not yet a member.
    pub(crate) fn apart(lab: Lab) -> Self {
        Self::on(lab, POSTGRES.database(), [POSTGRES.port, SEAWEED.port, TEMPORAL.port])
    }

    pub(crate) fn on(mut lab: Lab, name: String, ports: Ports) -> Self {
        lab.set("PGPASSWORD", Postgres::PASSWORD);
        Seaweed::CREDENTIALS.iter().for_each(|(name, value)| lab.set(name, value));
        Self { lab, name, ports }
    }

    pub(crate) fn join(&self) {
        self.configure("state", self.ports);
    }

    pub(crate) fn configure(&self, home: &str, [database, objects, temporal]: Ports) -> PathBuf {
        let (dir, name) = (self.lab.path(home), &self.name);
        let settings = format!(
            "database = 'postgres://provost@127.0.0.1:{database}/{name}'\nobjects = 's3://{}/{name}'\n\
             objects_endpoint = 'http://127.0.0.1:{objects}'\ntemporal = 'http://127.0.0.1:{temporal}'\n",
            Seaweed::BUCKET
        );
        fs::create_dir_all(&dir).and_then(|()| fs::write(dir.join("fleet.toml"), settings)).unwrap();
        dir
    }

    pub(crate) fn worker(&self, name: &str, flags: &[&str]) -> Worker {
        self.worker_at(self.ports, name, flags)
    }

    /// Starts a worker with its own account, host name and process numbers, which sees neither the checkout nor any
    /// other home.
    pub(crate) fn worker_at(&self, ports: Ports, name: &str, flags: &[&str]) -> Worker {
        let (home, all, log) =
            (self.configure(name, ports), self.lab.path(""), self.lab.path(&format!("{name}.log")));
        let (home, all) = (home.to_str().unwrap(), all.to_str().unwrap());
        let machine = ["--dev-bind", "/", "/", "--unshare-uts", "--hostname", name, "--die-with-parent"];
        let disk = ["--tmpfs", all, "--bind", home, home, "--chdir", "/"];
        // Bubblewrap would mask parts of /proc, and no sandbox can start under that.
        let processes =
            ["unshare", "--map-user=65534", "--map-group=65534", "--pid", "--kill-child", "--mount-proc"];
        let worker = [env!("CARGO_BIN_EXE_provost"), "worker", "--json", "--listen", "0"];
        let queue: &[&str] = if flags.contains(&"--queue") { &[] } else { &["--queue", &self.name] };
        let mut command =
            self.lab.command_for("bwrap", &[&machine[..], &disk, &processes, &worker, queue, flags].concat());
        let output = File::options().create(true).append(true).open(&log).unwrap();
        let (mut process, mut line) =
            (command.env("PROVOST_HOME", home).stderr(output).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let ready: Value = serde_json::from_str(&line).unwrap_or_default();
        let text = |name: &str| {
            ready[name].as_str().unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap())).into()
        };
        let (key, url) = (text("public_key"), text("url"));
        // The first is `unshare`.
        Worker { pid: descendants(process.id())[1], process, key, url, log }
    }

    /// The id of a run that is queued and not followed.
    pub(crate) fn submit(&self, task: &str) -> String {
        let ran = self.lab.provost(&["run", task, "--queue", &self.name, "--detach", "--json"]).exits(8);
        ran.json()["run"].as_str().unwrap().into()
    }

    pub(crate) fn report(&self, run: &str) -> Value {
        self.lab.provost(&["status", run, "--json"]).exits(0).json()
    }

    /// The run's report, once `text` is in its `member`.
    pub(crate) fn once(&self, run: &str, member: &str, text: &str) -> Value {
        let mut report = Value::Null;
        wait_until(&format!("{run} has `{text}` as its {member}"), || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            report = self.report(run);
            report[member].as_str().unwrap().contains(text)
        });
        report
    }

    /// Exports the run, and checks it against every key of the fleet. Returns the bundle's folder too.
    pub(crate) fn check(&self, run: &str) -> (Ran, String) {
        let [bundle, keys] = [format!("bundle-{run}"), "keys.txt".into()].map(|name| self.lab.path(&name));
        fs::write(&keys, self.lab.provost(&["key", "list"]).exits(0).stdout).unwrap();
        let (bundle, keys) = (bundle.to_str().unwrap(), keys.to_str().unwrap());
        self.lab.provost(&["receipt", "export", run, "--out", bundle]).exits(0);
        (self.lab.provost(&["receipt", "check", bundle, "--keys", keys, "--json"]), bundle.into())
    }
}

pub(crate) struct Worker {
    process: Child,
    pid: u32,
    pub(crate) key: String,
    url: String,
    log: PathBuf,
}

impl Worker {
    pub(crate) fn signal(&self, name: &str) {
        Ran::of(Command::new("kill").args([name, &self.pid.to_string()])).exits(0);
    }

    /// Ends the worker, and returns its exit code.
    pub(crate) fn end(&mut self) -> Option<i32> {
        wait_until("the worker ends", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }

    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        http_get(&format!("{}{path}", self.url)).expect("the worker answers")
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Worker {
    /// As if its machine had lost power.
    fn drop(&mut self) {
        if self.process.try_wait().is_ok_and(|ended| ended.is_none()) {
            let _ = Command::new("kill").args(["-KILL", &self.pid.to_string()]).status();
            let _ = self.process.wait();
        }
        #[allow(clippy::print_stderr, reason = "the test runner shows it beside the failure")]
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.log());
        }
    }
}

/// Holds a scripted model's answer until the test lets it go.
#[derive(Clone, Default)]
pub(crate) struct Latch(Arc<[AtomicBool; 2]>);

impl Latch {
    pub(crate) fn hold(&self) {
        self.0[0].store(true, SeqCst);
        wait_until("the latch is opened", || self.0[1].load(SeqCst));
    }

    pub(crate) fn reached(&self) {
        wait_until("the model is asked", || self.0[0].load(SeqCst));
    }

    pub(crate) fn open(&self) {
        self.0[1].store(true, SeqCst);
    }
}
