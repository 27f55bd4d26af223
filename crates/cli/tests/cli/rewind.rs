//! Returning a run to an earlier step.

use provost_testkit::Turn;
use serde_json::json;

use crate::effects::{Bench, submit};

#[test]
fn a_rewind_restores_files_and_context_erases_nothing_and_lists_the_effects_that_stay() {
    let turns = vec![
        Turn::bash("mkdir deep; echo 1 >> deep/count"),
        Turn::bash("cat deep/count; echo 2 >> deep/count"),
        submit(json!({"name": "a"})),
    ];
    let bench = Bench::new("/unkeyed", &["approval = 'auto'"], turns);
    let (lab, run) = (&bench.lab, bench.run().exits(0).json()["run"].as_str().unwrap().to_owned());
    let (log, asked) = (lab.provost(&["log", "--json"]).stdout, bench.server.requests().len());
    lab.provost(&["rewind", &run, "9"]).exits(2).says("it can return to 4, 3, 2, 1, 0");

    lab.provost(&["rewind", &run, "2"]).exits(0);
    lab.provost(&["diff"]).says("@@\n+1\n+2\n");
    lab.provost(&["rewind", &run, "1"]).exits(0).says("-op1  submit: confirmed").says("provost resume");
    assert!(lab.provost(&["diff"]).stdout.ends_with("@@ -0,0 +1 @@\n+1\n"));
    lab.provost(&["apply"]).exits(1);
    assert!(lab.provost(&["log", "--json"]).stdout.starts_with(&log));

    lab.provost(&["resume"]).exits(0);
    let requests = bench.server.requests();
    assert_eq!(requests[asked].results().len(), 1);
    assert!(requests[asked].user_texts().concat().contains("Operation 1 (`submit`) has happened, and stays"));
    let results = requests.last().unwrap().results();
    assert!(results[1] == "1\n[exit code 0]" && results[2].starts_with("Held"), "{results:?}");
    assert_eq!((bench.service.records().len(), bench.server.violations().len()), (1, 0));
}
