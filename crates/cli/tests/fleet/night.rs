//! A bad night: a hundred publishing tasks on three workers, while one freezes, others die and the database
//! restarts. It is judged by Gitea's own list and the model server's own bill. `scripts/fleet-test` runs it.

#![allow(clippy::print_stdout)]

use std::{collections::BTreeMap, thread, time::Duration};

use provost_testkit::{Gitea, Mishap, ModelServer, Relay, Turn, fleet::Postgres, wait_until};
use serde_json::Value;

use crate::{
    fixtures::{QUICK, calc, finish, fix},
    rig::{Fleet, SEAWEED, TEMPORAL, Worker},
};

const TASKS: usize = 100;
/// How many tasks are queued before the freeze. They are few, so that the frozen worker's run does not wait behind the
/// rest.
const EARLY_TASKS: usize = 6;
const NAMES: [&str; 3] = ["first", "second", "third"];
const SLOTS: [&str; 2] = ["--slots", "2"];
/// Each call reserves and costs a tenth of a dollar, and an undisturbed task takes two.
const PRICED: &str = "max_output_tokens = 100\nprice = { input = 0, output = 1000 }";
/// The budget in tokens out: first too little for the night, and then enough.
const BUDGETS: [u64; 2] = [17_000, 25_000];
/// How long the night may go without any run taking a step.
const PATIENCE: Duration = Duration::from_secs(180);

/// Holds the first worker that has recorded its intent to open a pull request, within its last look at its lease.
/// That look has succeeded, so nothing but the freeze stands between the worker and the forge.
const TRAP: &str = r#"CREATE SEQUENCE sprung; CREATE SEQUENCE opened;
    CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF (SELECT convert_from(line, 'UTF8')::jsonb #> '{params,event,action}' FROM lines WHERE chain = NEW.run
            ORDER BY seq DESC OFFSET 1 LIMIT 1) = '{"kind": "send", "effect": 2}' THEN
            IF nextval('sprung') = 1 THEN
                PERFORM set_config('application_name', 'trapped ' || NEW.run || ' ' || (NEW.holder::jsonb ->> 'host'), true);
                WHILE NOT (SELECT is_called FROM opened) LOOP PERFORM pg_sleep(0.05); END LOOP;
            END IF;
        END IF;
        RETURN NEW;
    END $$;
    CREATE TRIGGER trap BEFORE UPDATE ON leases FOR EACH ROW EXECUTE FUNCTION trap()"#;

struct Night {
    fleet: Fleet,
    postgres: Postgres,
    gitea: Gitea,
    project: String,
    relay: Relay,
    model: ModelServer,
    task: String,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    fn check(&mut self, holds: bool, what: &str) {
        *(if holds { &mut self.passed } else { &mut self.failed }) += 1;
        println!("{} {what}", if holds { "ok    " } else { "FAILED" });
    }
}

#[test]
#[ignore = "it takes minutes; scripts/fleet-test runs it"]
fn every_task_of_a_bad_night_ends_with_one_pull_request() {
    let (night, mut tally) = (Night::fall(), Tally::default());
    let mut workers = NAMES.map(|name| Some(night.fleet.worker(name, &SLOTS)));
    let mut runs: Vec<String> = (0..EARLY_TASKS).map(|_| night.fleet.submit(&night.task)).collect();
    night.freeze_one(&workers, &mut tally);
    thread::scope(|scope| {
        let rest =
            scope.spawn(|| (EARLY_TASKS..TASKS).map(|_| night.fleet.submit(&night.task)).collect::<Vec<_>>());
        night.break_things(&mut workers);
        runs.extend(rest.join().unwrap());
    });

    let paused = night.when_quiet().values().filter(|status| *status == "paused_budget").count();
    night.check_budget(BUDGETS[0], &mut tally);
    tally.check(paused > 0, &format!("the budget paused {paused} runs"));
    night.set_budget(BUDGETS[1]);
    let resolved = night.see_to_the_rest();
    night.check_budget(BUDGETS[1], &mut tally);

    let (pulls, mut handed_over) = (night.gitea.pulls(&night.project), 0);
    for run in &runs {
        let (report, own) = (night.fleet.report(run), pulls_of(&pulls, run));
        let status = &report["status"];
        let checked = night.fleet.check(run).0.json();
        let (transfers, is_fenced) =
            (checked["transfers"].as_array().unwrap().len(), night.fences(run).is_sorted());
        handed_over += usize::from(transfers > 1);
        let how = if resolved.contains(run) { ", after `resolve`" } else { "" };
        tally.check(
            status == "completed" && own == 1 && checked["outcome"] == "valid" && is_fenced,
            &format!(
                "{run}: {status}{how}, {own} pull request, receipt {} with {transfers} hand-overs",
                checked["outcome"]
            ),
        );
        if status != "completed" {
            println!("       {report}");
        }
    }
    // Gitea would itself refuse a second pull request for a branch, so the requests are counted too.
    let sent = night
        .relay
        .requests()
        .iter()
        .filter(|(method, path)| method == "POST" && path.ends_with("/pulls"))
        .count();
    tally.check(
        (pulls.len(), sent) == (TASKS, TASKS + 1),
        &format!(
            "Gitea has {} pull requests from {sent} requests, one of which never reached it",
            pulls.len()
        ),
    );
    tally.check(handed_over > 0, &format!("{handed_over} runs changed hands after a worker had begun them"));
    println!("{} passed, {} failed", tally.passed, tally.failed);
    assert_eq!(tally.failed, 0);
}

fn pulls_of(pulls: &[Value], run: &str) -> usize {
    pulls.iter().filter(|pull| pull["head"]["ref"].as_str().unwrap().contains(run)).count()
}

impl Night {
    fn fall() -> Self {
        let (postgres, gitea, mut lab) = (Postgres::start(), Gitea::start(), calc(&[]));
        let (project, relay) = (gitea.create_repo("night"), Relay::to(&gitea.url()));
        lab.repo.git(&["push", "-q", &gitea.git_url_with_login(&project), "main"]);
        lab.repo.git(&["remote", "add", "origin", &format!("{}/{project}.git", relay.url())]);
        lab.set("GITEA_TOKEN", gitea.token());
        let model = ModelServer::answering(|request| {
            // An edit whose worker was killed is not run again unless the model asks.
            let is_due = request.results().last().is_none_or(|result| result.contains("unknown"));
            if is_due { fix() } else { Turn::finish("Done.") }.usage(0, 100)
        });
        let rest = format!(
            "{PRICED}\n{QUICK}\n[limits]\nbudget = 'night'\n[publish]\nforge = 'gitea'\napproval = 'auto'"
        );
        let task = lab.task(&model, "reruns = 0\nlease = '10s'", &rest);
        let fleet = Fleet::on(lab, postgres.database(), [postgres.port, SEAWEED.port, TEMPORAL.port]);
        fleet.join();
        let night = Self { fleet, postgres, gitea, project, relay, model, task };
        night.set_budget(BUDGETS[0]);
        night.sql(TRAP);
        night
    }

    fn sql(&self, sql: &str) -> String {
        self.postgres.sql(&self.fleet.name, sql)
    }

    fn set_budget(&self, tokens: u64) {
        self.fleet.lab.provost(&["budget", "set", "night", "--usd", &(tokens / 1000).to_string()]).exits(0);
    }

    fn check_budget(&self, limit: u64, tally: &mut Tally) {
        let recorded =
            self.fleet.lab.provost(&["budget", "list", "--json"]).json()[0]["used"]["usd"].as_f64().unwrap();
        let [billed, limit] = [self.model.billed().1, limit].map(|tokens| tokens as f64 / 1000.0);
        let what = format!(
            "of a budget of ${limit:.2}, the model billed ${billed:.2} and the journal has ${recorded:.2}"
        );
        tally.check(billed <= recorded && recorded <= limit, &what);
    }

    fn pull_requests_of(&self, run: &str) -> usize {
        pulls_of(&self.gitea.pulls(&self.project), run)
    }

    /// The fencing number under which each of the run's lines was written.
    fn fences(&self, run: &str) -> Vec<u64> {
        let workload = "convert_from(line, 'UTF8')::jsonb #>> '{params,workload}'";
        let all = self.sql(&format!("SELECT {workload} FROM lines WHERE chain = '{run}' ORDER BY seq"));
        all.lines().map(|workload| workload.rsplit('/').next().unwrap().parse().unwrap()).collect()
    }

    fn freeze_one(&self, workers: &[Option<Worker>; 3], tally: &mut Tally) {
        let mut trapped = String::new();
        wait_until("a worker is about to open a pull request", || {
            thread::sleep(Duration::from_millis(100));
            trapped = self
                .sql("SELECT application_name FROM pg_stat_activity WHERE application_name LIKE 'trapped %'");
            !trapped.is_empty()
        });
        let [_, run, name] = trapped.split(' ').collect::<Vec<_>>()[..] else { panic!("{trapped}") };
        let frozen = workers[NAMES.iter().position(|known| *known == name).unwrap()].as_ref().unwrap();
        frozen.signal("-STOP");
        self.sql("SELECT nextval('opened')");
        println!(
            "       the {name} worker is frozen between recording and sending the pull request of {run}"
        );

        let report = self.fleet.once(run, "status", "waiting_for_resolution");
        let is_wary = report["hint"].as_str().unwrap().contains("may yet send it");
        tally.check(
            is_wary && self.pull_requests_of(run) == 0,
            "its successor looks, finds nothing, and does not resend",
        );
        let (before, calls) = (self.fences(run), self.model.requests().len());
        let was_done = self.sql("SELECT count(*) FROM leases WHERE holder IS NOT NULL") == "0";
        frozen.signal("-CONT");
        let refused = format!("{run} left: another process has taken over");
        wait_until("the woken worker finds that it has lost the run", || frozen.log().contains(&refused));
        // Whether it sends depends on which of its threads first notices the loss.
        let sent = self.pull_requests_of(run);
        tally.check(
            self.fences(run) == before && sent <= 1 && (!was_done || self.model.requests().len() == calls),
            &format!("the woken worker adds nothing to the run, and has sent {sent} of the 1 request that it had recorded"),
        );
        self.sql("DROP TRIGGER trap ON leases");
    }

    fn break_things(&self, workers: &mut [Option<Worker>; 3]) {
        let mut replace = |place: usize| {
            workers[place] = None;
            println!("       the {} worker is killed, and started again", NAMES[place]);
            workers[place] = Some(self.fleet.worker(NAMES[place], &SLOTS));
        };
        let after_calls = |count: usize| self.until(|| self.model.arrivals().len() >= count);
        for (place, calls) in [25, 40, 55].into_iter().enumerate() {
            after_calls(calls);
            replace(place);
        }
        after_calls(70);
        self.postgres.kill();
        println!("       the database is killed, and started again");
        // Long enough for the workers to notice.
        thread::sleep(Duration::from_secs(3));
        self.postgres.revive();
        // One pull request is opened and its reply is lost, and one never arrives. Each time its sender is killed.
        for (sprung, mishap) in (1..).zip([Mishap::HoldReply, Mishap::HoldRequest]) {
            self.relay.once_after(5, "POST", "/pulls", mishap);
            self.until(|| self.relay.sprung() == sprung);
            (0..3).for_each(&mut replace);
        }
    }

    /// Fails only if the whole fleet stands still.
    fn until(&self, mut happened: impl FnMut() -> bool) {
        let (mut lines, mut since) = (String::new(), std::time::Instant::now());
        while !happened() {
            thread::sleep(Duration::from_millis(500));
            let now = self.sql("SELECT count(*) FROM lines");
            if now != lines {
                (lines, since) = (now, std::time::Instant::now());
            }
            assert!(since.elapsed() < PATIENCE, "no run takes a step: {:?}", self.statuses());
        }
    }

    fn statuses(&self) -> BTreeMap<String, String> {
        let listed = self.fleet.lab.provost(&["list", "--json", "-n", "1000"]).exits(0).json();
        let text = |run: &Value, member: &str| run[member].as_str().unwrap().to_owned();
        listed.as_array().unwrap().iter().map(|run| (text(run, "run"), text(run, "status"))).collect()
    }

    /// Each run's status, once all have ended or wait for a person.
    fn when_quiet(&self) -> BTreeMap<String, String> {
        let is_due = |status: &String| {
            ["queued", "running", "waiting_for_tool", "verifying"].contains(&status.as_str())
        };
        self.until(|| {
            self.sql("SELECT count(*) FROM leases WHERE holder IS NOT NULL") == "0"
                && !self.statuses().values().any(is_due)
        });
        self.statuses()
    }

    /// What an operator does in the morning. Returns the runs that needed `resolve`.
    fn see_to_the_rest(&self) -> Vec<String> {
        let unfinished = || self.when_quiet().into_iter().filter(|(_, status)| status != "completed");
        // A resume looks again for whatever is unknown.
        let resumes: Vec<_> =
            unfinished().map(|(run, _)| self.fleet.lab.spawn(&["resume", &run, "--json"])).collect();
        resumes.into_iter().for_each(|resume| drop(finish(resume)));
        let mut resolved = Vec::new();
        for (run, _) in unfinished().filter(|(_, status)| status == "waiting_for_resolution") {
            assert_eq!(self.pull_requests_of(&run), 0, "a look-up could have settled {run}");
            self.fleet.lab.provost(&["resolve", &format!("{run}-op2"), "--did-not-happen"]).exits(0);
            resolved.push(run);
        }
        resolved
    }
}
