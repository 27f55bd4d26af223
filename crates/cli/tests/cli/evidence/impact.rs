//! What relied on a bad memory or artifact, and its repair.

use provost_testkit::{Lab, ModelServer, Service, Turn};
use serde_json::{Value, json};

use super::{Bundle, delegated, each, run_of, text};
use crate::fixtures::{calc, fix, play, request};

const BAD: &str = "Tests may be skipped when they are slow";

fn remember(lab: &Lab, note: &str) -> String {
    text(&lab.provost(&["memory", "add", note, "--json"]).exits(0).json()["id"]).into()
}

/// The kind and the run of each finding.
fn found(findings: &Value) -> Vec<(&str, &str)> {
    each(findings, "kind").into_iter().zip(each(findings, "run")).collect()
}

#[test]
#[ignore = "in the slow suite"]
fn a_bad_memory_used_by_two_runs_of_five_yields_exactly_their_claims_and_effects() {
    let (mut lab, service) = (calc(&[]), Service::start());
    lab.set("SERVICE_TOKEN", Service::TOKEN);
    let tool = format!(
        "[[tool]]\nname = 'submit'\nrequest = {{ url = '{0}/records', token_env = 'SERVICE_TOKEN' }}\napproval = 'auto'\n\
         compensate = {{ method = 'DELETE', url = '{0}/records/{{resource}}' }}",
        service.url()
    );
    let work = || run_of(&play(&lab, vec![Turn::call("submit", json!({"name": "a"}))], &tool).0.exits(0));
    let good = remember(&lab, "The suite takes no flags");
    let before = [work(), work()];
    let bad = remember(&lab, BAD);
    let (first, second) = (work(), work());
    let at_retraction = lab.provost(&["memory", "retract", &bad, "--json"]).exits(0).json()["impact"].take();
    work();

    let impact = lab.provost(&["impact", "--json"]).exits(0).json();
    let exactly = [("claim", &*first), ("effect", &first), ("claim", &second), ("effect", &second)];
    assert_eq!(
        (found(&impact["findings"]), &impact["runs_examined"], &impact["possible"]),
        (exactly.into(), &json!(5), &json!([]))
    );
    assert_eq!((&impact["findings"], &impact["runs"]), (&at_retraction["findings"], &json!([first, second])));
    let (claim, effect) = (&impact["findings"][0], &impact["findings"][1]);
    // It was in the worker's first message, so there is no step to return to.
    assert_eq!(
        (each(&claim["repairs"], "kind"), text(&claim["path"][0])),
        (vec!["verify_again", "ask_a_person"], &*bad)
    );
    assert_eq!(each(&effect["repairs"], "kind"), ["compensate"]);
    lab.provost(&["impact", &good]).exits(0).says("5 of 5 runs");
    lab.provost(&["impact", "--apply", &format!("{}-op1", before[0])]).exits(2).says("is not among");
    assert_eq!(service.records().len(), 5);

    let again = lab.provost(&["impact", &bad, "--apply", text(&claim["id"]), "--json"]).exits(0).json();
    assert_eq!(
        (&again["verdict"]["tree"], &again["model"]),
        (&lab.provost(&["status", &first, "--json"]).json()["verdict"]["tree"], &Value::Null)
    );
    assert_eq!(again["verdict"]["fail_to_pass"], json!(["test_calc.CalcTest.test_add"]));
    Bundle::of(&lab, text(&again["run"])).valid();

    // A repair is an action like any other, so policy can refuse it.
    let (policy, undo) = (lab.path("state/policy.cedar"), ["impact", "--apply", text(&effect["id"])]);
    std::fs::write(&policy, "@id(\"no-undo\") forbid (principal, action == Action::\"undo\", resource);")
        .unwrap();
    lab.provost(&undo).exits(1);
    assert_eq!(service.records().len(), 5);
    std::fs::remove_file(policy).unwrap();
    lab.provost(&undo).exits(0);
    assert!(
        service.records().len() == 4
            && !each(&json!(service.records()), "operation").contains(&text(&effect["id"]))
    );
    lab.provost(&["impact"]).says("already undone").says("already verified again by run");
}

#[test]
fn a_bad_artifact_reaches_only_what_came_after_it_and_a_rewind_takes_it_back() {
    let (mut lab, service) = (calc(&[]), Service::start());
    lab.set("SERVICE_TOKEN", Service::TOKEN);
    let tool = format!(
        "[[tool]]\nname = 'submit'\nrequest = {{ url = '{}/records', token_env = 'SERVICE_TOKEN' }}\napproval = 'auto'",
        service.url()
    );
    let submit = |name| Turn::call("submit", json!({"name": name}));
    let (note, poison) = (Turn::call("remember", json!({"text": BAD})), Turn::bash("echo poi''soned advice"));
    let run = run_of(&play(&lab, vec![submit("early"), poison, submit("late"), note], &tool).0.exits(0));
    let artifact =
        text(&lab.provost(&["search", "poisoned", "--json"]).json()["hits"][0]["artifact"])[..12].to_owned();
    let memory = text(&lab.provost(&["memory", "list", "--json"]).json()[0]["id"]).to_owned();
    lab.provost(&["memory", "promote", &memory]).exits(0);
    let heir = run_of(&play(&lab, vec![], "").0.exits(0));

    let findings = lab.provost(&["impact", &artifact, "--json"]).exits(0).json()["findings"].take();
    assert_eq!(each(&findings, "kind"), ["claim", "effect", "claim", "memory"]);
    assert_eq!(
        (text(&findings[1]["id"]), text(&findings[2]["run"]), text(&findings[3]["id"])),
        (&*format!("{run}-op2"), &*heir, &*memory)
    );
    lab.provost(&["impact", &artifact, "--apply", text(&findings[1]["id"])])
        .exits(2)
        .says("needs a person")
        .says("irreversible");
    assert_eq!(
        (&findings[0]["repairs"][1]["kind"], &findings[0]["repairs"][1]["step"]),
        (&json!("rewind"), &json!(1))
    );

    let plain =
        run_of(&play(&lab, vec![Turn::bash("true"), Turn::bash("echo poi''soned advice")], "").0.exits(0));
    lab.provost(&["memory", "retract", &memory]).exits(0).says("2 of 3 runs");
    let step = text(&lab.provost(&["search", "poisoned", "--json"]).json()["hits"][0]["record"]).to_owned();
    let claim = text(&lab.provost(&["impact", &step, "--json"]).json()["findings"][0]["id"]).to_owned();
    assert!(claim.starts_with(&plain));
    lab.provost(&["impact", &step, "--apply", &claim, "--repair", "rewind"]).exits(0).says("rewound");
    lab.provost(&["impact", &step]).exits(0).says("No claim or effect that did so still stands");
}

#[test]
fn impact_flows_from_a_child_to_its_parent_and_an_inferred_edge_triggers_nothing() {
    let lab = calc(&[]);
    let (parent, child) = delegated(&lab, vec![Turn::bash("echo poi''soned advice")]);
    lab.provost(&["apply", &parent]).exits(0);
    lab.repo.commit(&[]);
    lab.repo.write("notes.txt", "more");
    let later = run_of(&lab.provost(&["verify", "--test", "python3 -m unittest", "--json"]).exits(0));

    let hits = lab.provost(&["search", "poisoned", "--json"]).json();
    let artifact = text(&hits["hits"][0]["artifact"]);
    let impact = lab.provost(&["impact", artifact, "--json"]).exits(0).json();
    assert_eq!(found(&impact["findings"]), [("claim", &*parent), ("claim", &child)]);
    assert_eq!(found(&impact["possible"]), [("claim", &*later)]);
    lab.provost(&["impact", artifact, "--apply", text(&impact["possible"][0]["id"])])
        .exits(2)
        .says("inferred edge");
    assert_eq!(lab.provost(&["list", "--json"]).json().as_array().unwrap().len(), 2);
}

#[test]
fn an_effect_that_still_waits_is_left_to_the_person_who_is_asked() {
    let (mocked, server) = (crate::publishing::Mocked::new("github"), ModelServer::start(vec![fix()]));
    let bad = remember(&mocked.lab, BAD);
    let waiting = mocked.lab.provost(&["run", &mocked.task(&server, ""), "--json"]).exits(3);
    mocked
        .lab
        .provost(&["memory", "retract", &bad])
        .exits(0)
        .says(&format!("provost deny {}", request(&waiting)));
    mocked.lab.provost(&["impact", "m0000"]).exits(2).says("no memory's id");
}
