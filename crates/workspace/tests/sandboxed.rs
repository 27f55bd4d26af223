//! The library's seams, in real sandboxes. This program is also their executor, so it has a `main` of its own.

use std::{
    env, fs,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener},
    path::PathBuf,
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};

use provost_core::{Base, GitId};
use provost_sandbox::{Command, Exceeded, Finished, Halt, Launcher, Network, Sandbox};
use provost_testkit::Repo;
use provost_workspace::{
    Checkout, Environment, Extras, Host, Reach, SandboxSettings, Start, Store, remove_tree,
};

macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$(libtest_mimic::Trial::test(stringify!($test), || { $test(); Ok(()) })),*]
    };
}

fn main() {
    provost_sandbox::serve_if_executor();
    let trials = trials![
        an_allowance_cuts_time_and_cpu_time,
        an_attached_program_outlives_commands_and_its_complaints_are_kept,
        a_port_that_cannot_be_bound_spares_the_others_and_the_hosts_authorities_are_trusted,
        with_no_host_allowed_set_up_keeps_to_its_caches_and_asks_only_when_they_fail,
        a_tool_server_sees_the_workspace_and_can_change_none_of_it,
        a_childs_changes_are_laid_over_its_parents_tree,
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit();
}

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nZHVtbXk=\n-----END CERTIFICATE-----\n";

struct Rig {
    checkout: Checkout,
    dir: PathBuf,
}

impl Rig {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap().keep();
        let files = [("one", "1"), ("two", "2"), ("hidden", "x"), (".gitignore", "node_modules\ncarried\n")];
        let repo = Repo::create(&dir.join("repo"), &files);
        repo.write("node_modules/installed", "3");
        repo.write("carried", "4");
        fs::write(dir.join("own.pem"), CERTIFICATE).unwrap();
        let variables = [("PATH", env::var_os("PATH").unwrap()), ("PIP_CERT", dir.join("own.pem").into())];
        let host = Host::new(variables.map(|(name, value)| (name.into(), value)));
        Self { checkout: Checkout::discover(repo.root(), &host).unwrap(), dir }
    }

    /// The run `name`, on HEAD or on a tree of the run `parent`.
    fn run(&self, name: &str, parent: Option<(&str, &GitId)>) -> (Store, Environment) {
        let (dir, head) = (self.dir.join(name), self.checkout.resolve("HEAD").unwrap());
        match parent {
            Some((parent, _)) => Store::create_from(&dir, &self.checkout, &self.dir.join(parent)).unwrap(),
            None => Store::create(&dir, &self.checkout).unwrap(),
        };
        let base = Base { tree: parent.map_or(head.tree, |(_, tree)| tree.clone()), commit: head.commit };
        let start = Start::at(base);
        let settings = SandboxSettings {
            hide: vec!["hidden".into()],
            carry: vec!["carried".into()],
            ..Default::default()
        };
        let launcher = Rc::new(Launcher::new(&env::var_os("PATH").unwrap(), &[], Halt::default()));
        let store = Store::open(
            &dir,
            self.checkout.clone(),
            start,
            &settings.hide,
            &self.dir.join("cache"),
            launcher,
        )
        .unwrap();
        let environment =
            Environment::prepare(&store, &settings, &self.dir.join("cache"), Reach::default(), &|_| ())
                .unwrap();
        (store, environment)
    }

    fn worker(&self, extras: Extras) -> Sandbox {
        let (store, environment) = self.run("run", None);
        environment.sandboxes().start_worker(&store, extras).unwrap()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        remove_tree(&self.dir);
    }
}

fn shell(sandbox: &mut Sandbox, script: &str) -> Finished {
    sandbox.run(Command::shell(script, Duration::from_secs(60), 1 << 20)).unwrap()
}

fn an_allowance_cuts_time_and_cpu_time() {
    let (rig, little) = (Rig::new(), Duration::from_millis(100));
    let mut sandbox = rig.worker(Extras::default());
    sandbox.set_allowance(Duration::MAX, Some(little));
    let spun = shell(&mut sandbox, "while ((SECONDS < 20)); do :; done");
    assert_eq!((spun.exceeded, spun.out_of_allowance), (Some(Exceeded::Cpu(little)), true));
    assert!(spun.cpu >= little && sandbox.cpu_used() >= spun.cpu);
    sandbox.set_allowance(little, None);
    let slept = shell(&mut sandbox, "sleep 20");
    assert_eq!((slept.exit, slept.exceeded, slept.out_of_allowance), (None, None, true));
}

fn an_attached_program_outlives_commands_and_its_complaints_are_kept() {
    let rig = Rig::new();
    let mut sandbox = rig.worker(Extras::default());
    let mut stream =
        sandbox.attach(Command::program(["bash", "-c", "echo complaint >&2; tr a-z A-Z"])).unwrap();
    assert_eq!(sandbox.run(Command::shell("sleep 20", Duration::from_millis(50), 100)).unwrap().exit, None);
    stream.write_all(b"said").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(io::read_to_string(stream).unwrap(), "SAID");
    assert_eq!(sandbox.attached_stderr(), "complaint");
    assert!(
        sandbox
            .attach(Command::program(["no-such-program"]))
            .unwrap_err()
            .to_string()
            .contains("no-such-program")
    );
}

#[derive(Debug, Default)]
struct Listeners {
    given: Mutex<Vec<TcpListener>>,
    is_closed: bool,
}

impl Network for Listeners {
    fn ports(&self) -> Vec<u16> {
        vec![80, 8123]
    }

    fn env(&self) -> Vec<(String, String)> {
        vec![("SSL_CERT_FILE".into(), "/provost/network.pem".into())]
    }

    fn files(&self) -> Vec<(String, String)> {
        vec![("/provost/network.pem".into(), CERTIFICATE.replace("ZHVtbXk=", "bmV0d29yaw=="))]
    }

    fn allows_any_host(&self) -> bool {
        !self.is_closed
    }

    fn serve(&self, listeners: Vec<TcpListener>) -> Box<dyn Send> {
        *self.given.lock().unwrap() = listeners;
        Box::new(())
    }
}

fn a_port_that_cannot_be_bound_spares_the_others_and_the_hosts_authorities_are_trusted() {
    let (rig, network) = (Rig::new(), Arc::new(Listeners::default()));
    let mut sandbox = rig.worker(Extras { network: Some(network.clone()), ..Extras::default() });
    let script = "echo -n inside >/dev/tcp/127.0.0.1/8123; echo ${UV_OFFLINE:-online}; grep -cxE 'ZHVtbXk=|bmV0d29yaw==' $PIP_CERT";
    assert_eq!(shell(&mut sandbox, script).output.text(), "online\n2\n");
    let mut heard = String::new();
    network.given.lock().unwrap()[1].accept().unwrap().0.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "inside");
}

fn with_no_host_allowed_set_up_keeps_to_its_caches_and_asks_only_when_they_fail() {
    let (rig, network) = (Rig::new(), Arc::new(Listeners { is_closed: true, ..Listeners::default() }));
    let (store, _) = rig.run("run", None);
    for (exit, expected) in [(0, &["offline"][..]), (1, &["offline", "online"])] {
        let setup = format!(
            "[[ $UV_OFFLINE ]] && how=offline; echo -n ${{how:-online}} >/dev/tcp/127.0.0.1/8123; exit {exit}"
        );
        let settings = SandboxSettings { setup: Some(setup), ..Default::default() };
        let reach = Reach { network: Some(network.clone()), ..Reach::default() };
        assert_eq!(
            Environment::prepare(&store, &settings, &rig.dir.join("cache"), reach, &|_| ()).is_ok(),
            exit == 0
        );
        let listener = network.given.lock().unwrap().remove(1);
        listener.set_nonblocking(true).unwrap();
        let heard =
            listener.incoming().map_while(Result::ok).map(|stream| io::read_to_string(stream).unwrap());
        assert_eq!(heard.collect::<Vec<_>>(), expected);
    }
}

fn a_tool_server_sees_the_workspace_and_can_change_none_of_it() {
    let rig = Rig::new();
    let (store, environment) = rig.run("run", None);
    let mut tool = store.launcher().start(&environment.sandboxes().tool_spec(&store).unwrap()).unwrap();
    shell(
        &mut environment.sandboxes().start_worker(&store, Extras::default()).unwrap(),
        "echo -n edited >one",
    );
    let script = "cat one node_modules/installed; for file in one new node_modules/new /tmp/new; do touch $file && echo \" $file\"; done 2>/dev/null";
    assert_eq!(shell(&mut tool, script).output.text(), "edited3 /tmp/new\n");
}

fn a_childs_changes_are_laid_over_its_parents_tree() {
    let rig = Rig::new();
    let work = |(store, environment): &(Store, Environment), script| {
        let printed =
            shell(&mut environment.sandboxes().start_worker(store, Extras::default()).unwrap(), script)
                .output
                .text();
        (environment.snapshot(store).unwrap(), printed)
    };
    let parent = rig.run("parent", None);
    let (handed_over, _) = work(&parent, "echo -n parent >new");
    let child = rig.run("child", Some(("parent", &handed_over)));
    let (child_tree, seen) =
        work(&child, "cat new carried hidden 2>/dev/null; git status -s; rm one; echo -n child >new");
    assert_eq!(seen, "parent4");
    let (later, _) = work(&parent, "echo -n later >two");
    let store = &parent.0;
    let joined = store.overlay_changes(&later, &rig.dir.join("child"), &handed_over, &child_tree).unwrap();
    drop(child);
    remove_tree(&rig.dir.join("child"));
    let changes = store.changes(&store.base().tree, &joined).unwrap();
    let after = |change: provost_workspace::Change| {
        (change.path, change.after.map(|entry| store.read(&entry.id).unwrap()))
    };
    let expected =
        [("new".into(), Some(b"child".into())), ("one".into(), None), ("two".into(), Some(b"later".into()))];
    assert_eq!(changes.into_iter().map(after).collect::<Vec<_>>(), expected);
}
