//! Homes that earlier versions wrote with `scripts/write-home`, which must open whole for ever.

mod answers;

use std::{fs, path::PathBuf};

use provost_testkit::{Lab, Ran};
use serde_json::Value;

use self::answers::assert_within;
use crate::fixtures::lab;

struct Home(Lab);

impl Home {
    fn all() -> impl Iterator<Item = Self> {
        let dir = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/cli/homes");
        let files = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path().display().to_string());
        let archives: Vec<_> = files.filter(|path| path.ends_with(".tar.gz")).collect();
        assert!(!archives.is_empty());
        archives.into_iter().map(|archive| {
            let lab = lab(&[]);
            fs::create_dir(lab.path("mnt")).unwrap();
            Ran::of(&mut lab.command_for("tar", &["--no-same-owner", "-xf", &archive, "-C", "../mnt"]))
                .exits(0);
            let account = format!("root:x:{}:0::/:/bin/sh\n", rustix::process::getuid().as_raw());
            fs::write(lab.path("mnt/passwd"), account).unwrap();
            Self(lab)
        })
    }

    /// In the place where the home was written, and under the same name, since notes belong to an account.
    fn provost(&self, args: &[&str]) -> Ran {
        let mnt = self.0.path("mnt");
        let place = ["--dev-bind", "/", "/", "--bind", mnt.to_str().unwrap(), "/mnt", "--chdir", "/mnt/repo"];
        let passwd = mnt.join("passwd");
        let account = ["--ro-bind", passwd.to_str().unwrap(), "/etc/passwd"];
        let args = [&place[..], &account, &[env!("CARGO_BIN_EXE_provost")], args, &["--json"]].concat();
        let mut command = self.0.command_for("bwrap", &args);
        Ran::of(
            command.env("PROVOST_HOME", "/mnt/state").env("HOME", "/mnt/home").env("PATH", "/usr/bin:/bin"),
        )
    }

    fn then(&self, question: &str) -> String {
        fs::read_to_string(self.0.path("mnt/answers").join(question)).unwrap()
    }
}

#[test]
fn every_earlier_home_gives_the_answers_that_it_gave_and_its_runs_go_on() {
    for home in Home::all() {
        let questions: Vec<_> = fs::read_dir(home.0.path("mnt/answers")).unwrap().collect();
        assert!(questions.len() > 30);
        for question in questions.into_iter().map(|file| file.unwrap().file_name().into_string().unwrap()) {
            let (then, now) =
                (home.then(&question), home.provost(&question.split(' ').collect::<Vec<_>>()).exits(0));
            if question.starts_with("log") {
                assert_eq!(then, now.stdout, "{question}");
            } else {
                assert_within(&serde_json::from_str(&then).unwrap(), &now.json(), &question);
            }
        }

        let [runs, key]: [Value; 2] =
            ["list", "key show"].map(|it| serde_json::from_str(&home.then(it)).unwrap());
        let id = |title: &str| {
            runs.as_array().unwrap().iter().find(|run| run["title"] == title).unwrap()["run"]
                .as_str()
                .unwrap()
        };
        home.provost(&["resume", id("paused"), "--model-calls", "9"]).exits(0);
        let waiting = home.provost(&["resume", id("waiting")]).exits(3).json();
        home.provost(&["approve", waiting["approvals"][0]["request"].as_str().unwrap()]).exits(0);
        home.provost(&["apply", id("completed")]).exits(0);
        for run in runs.as_array().unwrap().iter().map(|run| run["run"].as_str().unwrap()) {
            let bundle = format!("../bundle-{run}");
            home.provost(&["replay", run]).exits(0);
            home.provost(&["receipt", "export", run, "--out", &bundle]).exits(0);
            home.provost(&["receipt", "check", &bundle, "--key", key["public_key"].as_str().unwrap()])
                .exits(0);
        }
    }
}

#[test]
fn a_home_of_a_newer_format_is_refused_and_left_as_it_is() {
    let home = Home::all().next().unwrap();
    let journal = home.0.path("mnt/state/journal.sqlite");
    rusqlite::Connection::open(&journal).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = fs::read(&journal).unwrap();
    for args in [&["list"][..], &["resume"], &["gc"]] {
        home.provost(args).exits(2).says("999").says("newer");
    }
    assert!(fs::read(&journal).unwrap() == before);
}
