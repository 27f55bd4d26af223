//! A home with a history moves into a fleet.

use provost_testkit::{ModelServer, Ran, Turn};

use crate::{
    fixtures::{QUICK, calc, fix},
    rig::{Fleet, POSTGRES, SEAWEED, TEMPORAL},
};

#[test]
fn a_moved_home_reads_and_checks_as_before_and_its_paused_run_goes_on_elsewhere() {
    let fleet = Fleet::apart(calc(&[]));
    let server = ModelServer::start(vec![Turn::bash("seq 100000; echo kept >note.txt"), fix()]);
    let (lab, task) = (&fleet.lab, fleet.lab.task(&server, "reruns = 0", QUICK));
    let id = |ran: Ran| ran.json()["run"].as_str().unwrap().to_owned();
    let done = id(lab.provost(&["run", &task, "--json"]).exits(0));
    lab.provost(&["key", "rotate"]).exits(0);
    let paused = id(lab.provost(&["run", &task, "--json", "--model-calls", "1"]).exits(4));
    lab.provost(&["budget", "set", "nightly", "--usd", "5"]).exits(0);
    lab.provost(&["memory", "add", "The tests need TZ=UTC"]).exits(0);
    let views = || {
        let commands = [
            &["log", &done, "--full"][..],
            &["status", &done],
            &["diff", &paused],
            &["budget", "list"],
            &["memory"],
            &["key", "show"],
        ];
        commands.map(|command| lab.provost(command).exits(0).stdout)
    };
    let before = views();

    fleet.join();
    lab.provost(&["list"]).exits(2).says("provost fleet migrate");
    let moved = lab.provost(&["fleet", "migrate", "--json"]).exits(0).json();
    assert!(moved["runs"] == 2 && moved["not_done"].as_array().unwrap().is_empty(), "{moved}");
    assert!(views() == before && SEAWEED.has(&format!("{}/artifacts", fleet.name)));
    lab.provost(&["fleet", "migrate"]).exits(2).says("no journal of its own");
    lab.provost(&["doctor"]).exits(0).says("objects");
    lab.provost(&["replay", &done]).exits(0);
    fleet.check(&done).0.exits(0);

    let other = fleet.configure("other", [POSTGRES.port, SEAWEED.port, TEMPORAL.port]);
    Ran::of(lab.command(&["resume", &paused, "--model-calls", "9"]).env("PROVOST_HOME", other)).exits(0);
    lab.provost(&["diff", &paused]).exits(0).says("+kept").says("+    return a + b");
    assert_eq!(fleet.check(&paused).0.exits(0).json()["transfers"].as_array().unwrap().len(), 1);

    std::fs::write(lab.path("private"), "echo kept").unwrap();
    let private = std::fs::File::open(lab.path("private")).unwrap();
    Ran::of(lab.command(&["redact", "--text"]).stdin(private)).exits(0).says("moved may hold a copy");
    std::fs::remove_file(lab.path("state/fleet.toml")).unwrap();
    lab.provost(&["list"]).exits(0);
    fleet.join();
    lab.provost(&["fleet", "migrate"]).exits(2).says("the journal of an earlier move");
}
