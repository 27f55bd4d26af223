//! The state machine, driven by hand and by seeded chance.

use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::RngSeed};

use crate::*;

fn text(content: &str) -> Text {
    Text::from(&Artifact::new(content))
}

fn id(digit: char) -> GitId {
    GitId::parse(&digit.to_string().repeat(40)).unwrap()
}

fn tool(arguments: &str) -> Proposal {
    Proposal::Tool { tool: "bash".into(), arguments: Digest::of(arguments) }
}

fn reply(proposals: Vec<Proposal>) -> Observation {
    let tokens = Some(Tokens { input: 100, output: 10, ..Tokens::default() });
    Observation::Reply { reply: text("reply"), tokens, proposals, unfinished: false }
}

fn output(content: &str) -> Observation {
    Observation::Tool { error: None, text: text(content), evidence: None }
}

fn failure(retry: Retry, maybe_billed: bool) -> Observation {
    Observation::ModelFailed { fault: Fault::of(&Problem::new("broken", "", "")).0, retry, maybe_billed }
}

fn snapshot() -> Observation {
    Observation::Snapshot(Candidate {
        tree: id('b'),
        patch: Digest::of("patch"),
        changes: Digest::of("changes"),
    })
}

fn baseline() -> Observation {
    Observation::Baseline { evidence: Digest::of(""), environment: Digest::of(""), briefing: text("goal") }
}

/// The real rule's verdict on a test that failed on the base and now has `status`.
fn judged(status: CaseStatus) -> Input {
    let trial = |tree, status| {
        let cases = [("test".to_owned(), Case { status, detail: String::new(), family: None })].into();
        let (runner, load_errors, missing_modules) = Default::default();
        let run =
            TestRun { runner, exit: Some(0), ending: Ending::Complete, cases, load_errors, missing_modules };
        Trial {
            tree,
            results: vec![CheckResult::Tests(run)],
            output: Digest::of(""),
            millis: 0,
            cached: false,
        }
    };
    let evidence = Evidence {
        trees: Trees { base: id('a'), base_tests: id('b'), new_tests: id('a'), patched: id('b') },
        environment: Digest::of(""),
        toolchains: vec![],
        trials: vec![trial(id('a'), CaseStatus::Failed), trial(id('b'), status)],
        changed_paths: vec!["file".into()],
        edited_tests: vec![],
        flagged: vec![],
        unnoticed_hunks: None,
        not_checked: vec![],
    };
    let criteria = Criteria {
        checks: vec![Check::default()],
        expect: Expect::Fix,
        scope: vec![],
        needs_change: true,
        reruns: 0,
    };
    Input::Judged {
        judgement: Box::new(judge(&criteria, &evidence)),
        evidence: Digest::of(""),
        feedback: text("no"),
        millis: 1,
    }
}

#[derive(Default)]
struct Run {
    task: Task,
    events: Vec<Event>,
    doing: Option<Action>,
}

impl Run {
    /// A run that is waiting for its baseline. A token costs a thousandth of a dollar.
    fn new(limits: Limits) -> Self {
        let rate = Money(1_000_000_000);
        let price = Some(Price { input: rate, cache_read: rate, cache_write: rate, output: rate });
        let model = Some(ModelTerms {
            api: "chat".into(),
            name: "scripted".into(),
            price,
            max_output_tokens: 10,
            retries: 2,
        });
        let job = Job::Work { prompt: text("prompt"), tools: text("tools") };
        let origin = Origin { base_commit: id('c'), base_tree: id('a'), lock_files: BTreeMap::new(), job };
        let mut run = Self::default();
        run.take(Input::Start {
            origin: origin.into(),
            terms: Terms { model, limits, ..Terms::default() }.into(),
        });
        run
    }

    fn briefed(limits: Limits) -> Self {
        let mut run = Self::new(limits);
        run.see(baseline());
        run
    }

    fn take(&mut self, input: Input) {
        let step = self.task.decide([input]);
        self.events.extend(step.records.into_iter().map(|record| record.event));
        (self.task, self.doing) = (step.task, step.permit.map(|permit| permit.action().clone()));
    }

    fn see(&mut self, observation: Observation) {
        self.take(Input::Observed { observation, millis: 1000 });
    }

    fn resume(&mut self) {
        self.take(Input::Resume { terms: self.task.terms.clone().into() });
    }

    fn stopped(&self) -> (Status, &str) {
        (self.task.status, self.task.stop.as_ref().map_or("", |stop| &stop.why.code))
    }
}

#[test]
fn the_baseline_comes_first_and_only_a_judgement_completes_a_run() {
    let mut run = Run::new(Limits::default());
    assert_eq!(run.doing, Some(Action::Baseline));
    run.see(baseline());
    run.see(reply(vec![]));
    run.see(snapshot());
    let (verdict, evidence, environment) = (Digest::of(""), Digest::of(""), Digest::of(""));
    run.see(Observation::Verdict {
        outcome: Outcome::Accepted,
        verdict,
        evidence,
        tree: id('b'),
        environment,
    });
    assert_eq!(run.doing, Some(Action::Verify { tree: id('b') }));
    run.take(judged(CaseStatus::Passed));
    assert_eq!(run.stopped(), (Status::Completed, "accepted"));
}

#[test]
fn each_counted_limit_refuses_before_the_call() {
    let usual = Limits::default();
    for (limits, code, model_calls, tool_calls) in [
        (Limits { model_calls: 2, ..usual.clone() }, "limit_model_calls", 2, 2),
        (Limits { tool_calls: 2, ..usual.clone() }, "limit_tool_calls", 3, 2),
        (Limits { wall_ms: 4000, ..usual.clone() }, "limit_wall", 2, 1),
        (Limits { tokens: Some(500), ..usual.clone() }, "limit_tokens", 0, 0),
        (Limits { money: Some(Money(1_200_000)), repeats: 0, ..usual }, "limit_usd", 10, 10),
    ] {
        let mut run = Run::briefed(limits);
        while let Some(action) = &run.doing {
            run.see(if matches!(action, Action::Model { .. }) { reply(vec![tool("a")]) } else { output("") });
        }
        run.resume();
        assert_eq!(run.stopped(), (Status::PausedBudget, code));
        assert_eq!(
            (run.task.usage.model_calls, run.task.usage.tool_calls),
            (model_calls, tool_calls),
            "{code}"
        );
    }
}

#[test]
fn a_spent_budget_does_not_keep_a_finished_patch_from_its_verdict() {
    let mut run = Run::briefed(Limits { model_calls: 1, tool_calls: 0, wall_ms: 1500, ..Limits::default() });
    run.see(reply(vec![Proposal::Finish { summary: Digest::of("") }]));
    run.see(snapshot());
    run.take(judged(CaseStatus::Passed));
    assert_eq!(run.task.status, Status::Completed);
}

#[test]
fn retries_back_off_obey_the_provider_and_end() {
    let mut run = Run::briefed(Limits::default());
    run.see(failure(Retry::AfterMs(7000), false));
    assert_eq!((&run.doing, run.task.usage.tokens), (&Some(Action::Model { wait_ms: 7000 }), 0));
    run.see(failure(Retry::Backoff, true));
    assert_eq!((&run.doing, run.task.usage.estimated_calls), (&Some(Action::Model { wait_ms: 1000 }), 1));
    run.see(failure(Retry::Backoff, false));
    assert_eq!(run.stopped(), (Status::Blocked, "broken"));
}

#[test]
fn a_circle_of_several_calls_is_noticed_and_changing_results_are_no_circle() {
    for (results_change, status) in [(false, Status::Failed), (true, Status::Running)] {
        let mut run = Run::briefed(Limits { repeats: 3, ..Limits::default() });
        for step in 0..9 {
            run.see(reply(vec![tool(["a", "b", "c"][step % 3])]));
            run.see(output(&(step * usize::from(results_change)).to_string()));
        }
        if run.doing == Some(Action::Snapshot) {
            run.see(snapshot());
        }
        assert_eq!(run.task.status, status);
    }
}

#[test]
fn an_event_out_of_its_order_is_refused() {
    let mut run = Run::briefed(Limits::default());
    assert!(run.task.apply(&Event::Attempted { op: OpId(2), reserved: None }).is_err());
    assert!(
        run.task
            .apply(&Event::Observed { op: OpId(9), millis: 0, observation: Observation::Unknown })
            .is_err()
    );
    assert!(Task::default().apply(&run.events[1]).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each number chooses what the world does next: an outcome, a crash, an interrupt or a cancel.
    #[test]
    fn whatever_happens_no_call_runs_twice_or_goes_unanswered_and_the_budget_holds(choices in prop::collection::vec(0..40u32, 0..120)) {
        let limit = Money(6_000_000);
        let (mut run, mut passed) = (Run::new(Limits { money: Some(limit), ..Limits::default() }), false);
        for (step, choice) in choices.into_iter().enumerate() {
            let unavailable = Observation::Unavailable { fault: Fault::of(&Problem::new("gone", "", "")).0 };
            let calls = |count| (0..count).map(|call| tool(&format!("{step} {call}"))).collect::<Vec<_>>();
            match (run.doing.clone(), choice) {
                (None, 0..3) => run.take(Input::Cancel),
                (None, _) | (_, 0..4) => run.resume(),
                (Some(_), 4 | 5) => {
                    let lost = Input::Observed { observation: Observation::Unknown, millis: 0 };
                    let step = run.task.decide([lost, if choice == 4 || step < 60 { Input::Interrupt } else { Input::Cancel }]);
                    run.events.extend(step.records.into_iter().map(|record| record.event));
                    (run.task, run.doing) = (step.task, step.permit.map(|permit| permit.action().clone()));
                }
                (Some(_), 6) => run.see(unavailable),
                (Some(Action::Baseline), _) => run.see(baseline()),
                (Some(Action::Model { .. }), 7..11) => run.see(failure(Retry::Backoff, choice == 7)),
                (Some(Action::Model { .. }), 11..14) => run.see(reply([calls(1), vec![Proposal::Finish { summary: Digest::of("") }], calls(0)].concat())),
                (Some(Action::Model { .. }), 14..17) => run.see(reply([vec![Proposal::Invalid { error: text("bad") }], calls(1)].concat())),
                (Some(Action::Model { .. }), _) => run.see(reply(calls(choice % 8))),
                (Some(Action::Tool { .. }), _) => run.see(output("")),
                (Some(Action::Snapshot), _) => run.see(snapshot()),
                (Some(Action::Verify { .. }), _) => {
                    passed = choice > 30;
                    run.take(judged(if passed { CaseStatus::Passed } else { CaseStatus::Failed }));
                }
            }
            prop_assert!(run.task.usage.money <= limit);
            prop_assert_eq!(run.task.status == Status::Completed, passed);
        }

        let (mut replayed, mut open_calls, mut begun) = (Task::default(), 0, Vec::new());
        for event in &run.events {
            replayed.apply(&serde_json::from_slice(Artifact::json(event).bytes()).unwrap()).unwrap();
            let action = replayed.operation.as_ref().map(|operation| operation.action.clone());
            match (event, action) {
                (Event::Attempted { .. }, Some(Action::Model { .. })) | (Event::Told { .. }, _) => prop_assert_eq!(open_calls, 0),
                (Event::Attempted { .. }, Some(Action::Tool { arguments, .. })) => {
                    prop_assert!(!begun.contains(&arguments));
                    begun.push(arguments);
                }
                (Event::Observed { observation: Observation::Unavailable { .. }, .. }, Some(Action::Tool { .. })) => drop(begun.pop()),
                (Event::Observed { observation: Observation::Reply { proposals, .. }, .. }, _) => open_calls = proposals.len(),
                (Event::Observed { observation: Observation::Tool { .. }, .. } | Event::Answered { .. }, _) => open_calls -= 1,
                _ => {}
            }
        }
        prop_assert_eq!(replayed, run.task);
    }
}
