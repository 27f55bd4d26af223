//! The worked example, with its real staging server, database and browser.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::Child,
};

use provost_testkit::{Lab, Ran};
use serde_json::{Value, json};

use crate::fixtures::{lab, operations, signal};

fn example() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/enquiry-form")
}

fn read(name: &str) -> String {
    fs::read_to_string(example().join(name)).unwrap()
}

#[test]
#[ignore = "in the slow suite"]
fn the_example_runs_from_end_to_end_across_a_kill() {
    let lab = lab(&[("unused", "")]);
    let work = lab.path("work");
    let mut command = lab.command_for(example().join("run"), &[work.to_str().unwrap(), "--json"]);
    let path = command.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap().to_owned();
    let own = Path::new(env!("CARGO_BIN_EXE_provost")).parent().unwrap().to_owned();
    let ran = Ran::of(
        command.env("PATH", env::join_paths([own].into_iter().chain(env::split_paths(&path))).unwrap()),
    )
    .exits(0);
    let ran = ran
        .says("a look-up found it")
        .says("`deploy_production` is forbidden, and was not done")
        .says("+    \"ALTER TABLE");
    assert_eq!(
        operations(&ran),
        [
            "submit_enquiry confirmed",
            "deploy_staging confirmed",
            "submit_enquiry failed",
            "submit_enquiry confirmed"
        ]
    );
    let (report, verdict) = (ran.json(), ran.json()["verdict"].clone());
    assert!(report["operations"][1]["account"].as_str().unwrap().ends_with("which is this patch."));
    assert_eq!(
        (&verdict["outcome"], &verdict["evidence"], &verdict["passed"]),
        (&json!("accepted"), &json!("operator"), &json!(10))
    );
    assert_eq!(verdict["revisions"][0]["revision"], verdict["tree"]);
    // Judged by the other side's own database.
    let database = rusqlite::Connection::open(work.join("staging/enquiries.sqlite")).unwrap();
    let rows: String = database
        .query_row("SELECT group_concat(message || ':' || ifnull(budget, '')) FROM enquiries", (), |row| {
            row.get(0)
        })
        .unwrap();
    assert_eq!(rows, "Before:,After:5000");
    let images: Vec<_> = fs::read_dir(work.join("screenshots"))
        .unwrap()
        .map(|image| fs::read(image.unwrap().path()).unwrap())
        .collect();
    assert!(images.len() == 4 && images.iter().all(|image| image.starts_with(b"\x89PNG")));
}

/// The example's repository, and its staging server.
struct Staged {
    lab: Lab,
    server: Child,
    url: String,
}

impl Drop for Staged {
    fn drop(&mut self) {
        signal(&self.server, "-TERM");
        self.server.wait().unwrap();
    }
}

impl Staged {
    fn new() -> Self {
        let files = ["app.py", "form.html", "test_app.py", ".gitignore"]
            .map(|name| (name, read(&format!("app/{name}"))));
        let mut lab = lab(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
        lab.set("STAGING_TOKEN", "dummy-staging-token");
        let arguments = [example().join("staging.py"), lab.repo.root().into(), lab.path("staging")];
        let mut server = lab
            .command_for("python3", &arguments.each_ref().map(|path| path.to_str().unwrap()))
            .spawn()
            .unwrap();
        let mut url = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        Self { lab, server, url: url.trim().into() }
    }

    /// Plays these of the script's turns. The browser is left out, since the whole example has it.
    fn run(&self, turns: &[usize]) -> Ran {
        let (script, task) = (read("script.jsonl"), read("task.toml"));
        let lines: Vec<&str> = script.lines().collect();
        fs::write(
            self.lab.path("script.jsonl"),
            turns.iter().map(|turn| lines[*turn]).collect::<Vec<_>>().join("\n"),
        )
        .unwrap();
        fs::write(self.lab.path("enquiry.schema.json"), read("enquiry.schema.json")).unwrap();
        let parts: Vec<&str> =
            task.split("[[check]]").filter(|part| !part.contains("kind = \"browser\"")).collect();
        let task = parts
            .join("[[check]]")
            .replace("http://127.0.0.1:9000", &self.url)
            .replace("repo = \"app\"", "")
            .replace("\"ask\"", "\"auto\"");
        fs::write(self.lab.path("task.toml"), task).unwrap();
        self.lab.provost(&[
            "run",
            self.lab.path("task.toml").to_str().unwrap(),
            "--repair-rounds",
            "0",
            "--json",
        ])
    }

    fn post(&self, path: &str, key: &str, body: &Value) -> String {
        let headers = ["Authorization: Bearer dummy-staging-token", &format!("Idempotency-Key: {key}")];
        let arguments = [
            "-c",
            crate::outside::FETCH,
            "POST",
            &format!("{}{path}", self.url),
            &body.to_string(),
            headers[0],
            headers[1],
        ];
        Ran::of(&mut self.lab.command_for("python3", &arguments)).exits(0).stdout
    }
}

#[test]
fn promise_1_a_front_end_only_patch_and_one_that_never_stores_the_field_are_refused() {
    Staged::new().run(&[0, 1, 5, 8, 9]).exits(1).says("the server rejects an empty budget");
    let never_stored = Staged::new()
        .run(&[0, 1, 2, 5, 8, 9])
        .exits(1)
        .says("fails in 1 case: the budget is stored")
        .says("/0/budget is missing");
    assert_eq!(never_stored.reasons(), ["scenario_fails"; 2]);
}

#[test]
#[ignore = "in the slow suite"]
fn evidence_from_staging_is_for_one_revision() {
    assert_eq!(
        Staged::new().run(&[0, 1, 2, 5, 3, 8, 9]).exits(1).says("deploy it with `deploy_staging`").reasons(),
        ["not_deployed"]
    );

    let staged = Staged::new();
    let base = staged.run(&[0, 1, 2, 3, 5, 8, 9]).exits(0).json()["base"].clone();
    assert_eq!(staged.lab.provost(&["status", "--json"]).json()["verdict"]["outcome"], "accepted");
    assert!(staged.post("/deploy", "someone-else", &json!({"base": base, "patch": ""})).starts_with("201"));
    let later = staged.lab.provost(&["status", "--json"]);
    assert_eq!(
        (later.json()["verdict"]["outcome"].as_str(), later.reasons()),
        (Some("stale"), vec!["revision_changed".to_owned()])
    );
    assert!(
        staged
            .post("/deploy", "someone-else", &json!({"base": base, "patch": "\n"}))
            .contains("This key was used with other input")
    );
}
