//! Heads that are kept outside the journal, and the rotation of the key.

use std::fs;

use provost_testkit::{Mishap, ModelServer, Relay, Service};
use serde_json::json;

use super::{Bundle, each, key, run_of, text};
use crate::{
    fixtures::{calc, fix, operation, play, request},
    publishing::Mocked,
};

#[test]
fn the_pull_request_commits_to_a_prefix_that_an_earlier_export_lacks() {
    let (mocked, server) = (Mocked::new("github"), ModelServer::start(vec![fix()]));
    let (lab, body) = (&mocked.lab, mocked.lab.path("body.md"));
    let waiting = lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    let (run, head) = (run_of(&waiting), ["--head", body.to_str().unwrap()]);
    let early = Bundle::of(lab, &run);
    let done = lab.provost(&["approve", &request(&waiting), "--json"]).exits(0);
    fs::write(&body, text(&mocked.forge.pulls()[0]["body"])).unwrap();
    early.check(&[]).exits(0).says("no outside head was given");
    assert_eq!(early.flaw(&head)["code"], "cut_tail");

    lab.provost(&["undo", &operation(&done, 1)]).exits(0);
    let whole = Bundle::of(lab, &run);
    whole.check(&head).exits(0).says("the outside head covers only the first").says("undo confirmed");
    assert_eq!(whole.valid()["status"], "completed");
    let other = Bundle::of(lab, &run_of(&play(lab, vec![], "").0));
    assert_eq!(other.flaw(&head)["code"], "other_history");
    fs::write(&body, fs::read_to_string(&body).unwrap().replace("\"count\":", "\"count\":1")).unwrap();
    assert_eq!(whole.flaw(&head)["code"], "bad_head");
}

#[test]
fn a_head_that_the_witness_refused_goes_again_when_the_next_run_ends() {
    let (mut lab, service) = (calc(&[]), Service::start());
    let relay = Relay::to(&service.url());
    lab.set("HEAD_TOKEN", Service::TOKEN);
    let receipts = format!("[receipts]\nhead_url = '{}/records'\ntoken_env = 'HEAD_TOKEN'", relay.url());
    relay.once("POST", "/records", Mishap::Status(503));
    play(&lab, vec![], &receipts).0.exits(0).says("503");
    assert_eq!(service.records().len(), 0);
    play(&lab, vec![], &receipts).0.exits(0);
    assert_eq!(service.records().len(), 2);
}

#[test]
fn the_final_head_goes_to_the_operators_file_and_address() {
    let (mut lab, service) = (calc(&[]), Service::start());
    let receipts = format!(
        "[receipts]\nhead_file = 'heads.jsonl'\nhead_url = '{}/records'\ntoken_env = 'HEAD_TOKEN'",
        service.url()
    );
    play(&lab, vec![], "[receipts]\nhead_file = 'absent/heads.jsonl'")
        .0
        .exits(2)
        .says("no head could be kept");
    let first =
        run_of(&play(&lab, vec![], &receipts).0.exits(0).says("HEAD_TOKEN is not set").says("--send"));
    lab.set("HEAD_TOKEN", Service::TOKEN);
    let other = Service::start();
    play(
        &lab,
        vec![],
        &format!("[receipts]\nhead_url = '{}/records'\ntoken_env = 'HEAD_TOKEN'", other.url()),
    )
    .0
    .exits(0);
    assert_eq!(
        (service.records().len(), other.records().len()),
        (0, 1),
        "a token goes to its own witness alone"
    );
    let second = run_of(&play(&lab, vec![], &receipts).0.exits(0));
    // The head that could not be delivered has gone after the second run's, and goes no third time.
    play(&lab, vec![], "").0.exits(0);
    assert_eq!(service.records().len(), 2);
    let resent = lab.provost(&["receipt", "head", &first, "--send"]).exits(0).json();
    assert_eq!((service.records().len(), &service.records()[1]["head_hash"]), (3, &resent["head_hash"]));
    fs::write(lab.path("posted.json"), format!("{:#}", json!(service.records()))).unwrap();
    let wide = format!("\u{feff}{resent:#}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    fs::write(lab.path("wide.json"), wide).unwrap();
    for (run, file) in
        [(&first, "heads.jsonl"), (&second, "heads.jsonl"), (&second, "posted.json"), (&first, "wide.json")]
    {
        let found = Bundle::of(&lab, run)
            .check(&["--head", lab.path(file).to_str().unwrap(), "--json"])
            .exits(0)
            .json();
        assert_eq!(found["heads"][0]["count"], found["records"]);
    }
    let pasted = format!("\u{feff}{}\r", key(&lab));
    Bundle::of(&lab, &first).check(&["--key", &pasted]).exits(0);
    play(&lab, vec![], "[receipts]\nhead_url = 'https://me:dummy@heads.example'")
        .0
        .exits(2)
        .says("use `token_env`");
}

#[test]
fn runs_from_before_and_across_a_rotation_load_and_check() {
    let (mocked, server) = (Mocked::new("github"), ModelServer::start(vec![fix()]));
    let lab = &mocked.lab;
    let (before, old) = (run_of(&play(lab, vec![], "").0.exits(0)), key(lab));
    let (sealed, waiting) =
        (Bundle::of(lab, &before), lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3));
    let new = lab.provost(&["key", "rotate"]).exits(0).stdout.trim().to_owned();
    assert!(new == key(lab) && new != old);
    lab.provost(&["approve", &request(&waiting)]).exits(0);

    for (run, signers) in [(before, json!([old])), (run_of(&waiting), json!([old, new]))] {
        lab.provost(&["replay", &run]).exits(0).says("agrees");
        let bundle = Bundle::of(lab, &run);
        let found = bundle.valid();
        assert_eq!((&found["keys"], each(&found["handovers"], "to")), (&signers, vec![new.as_str()]));
        bundle.check_with(&["--key", &old]).exits(0).says("hand-over");
        // Whoever has stolen the old key can show the hand-over too, but cannot sign a head with the new one.
        fs::rename(bundle.dir.join("handovers.jsonl"), sealed.dir.join("handovers.jsonl")).unwrap();
        assert_eq!(bundle.flaw(&[])["code"], "foreign_key");
        bundle.check(&["--key", &old]).exits(0);
    }
    sealed.valid();
    std::fs::write(sealed.lab.path("keys.txt"), format!("{new} here\n{} here (retired)\n", sealed.key))
        .unwrap();
    assert_eq!(
        sealed.check_with(&["--keys", "../keys.txt", "--json"]).exits(1).json()["flaw"]["code"],
        "retired_key"
    );
    assert_eq!(Bundle { key: new, ..sealed }.flaw(&[])["code"], "retired_key");
}
