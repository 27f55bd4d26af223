//! Times loading a policy and deciding under it, with the built-in rules alone and with an operator's.

#![expect(clippy::print_stdout, reason = "the figures are this program's output")]

use std::{hint::black_box, time::Instant};

use provost_authority::{Act, Policies, Question, Source};
use provost_core::Decision;
use serde_json::json;

const DECISIONS: usize = 5001;
const LOADS: usize = 21;

/// Every rule is about `bash` and searches the command, and the third matches.
fn rules(count: usize) -> Vec<Source> {
    let rule = |n: usize| {
        let effect = ["forbid", "@ask permit", "@expires(\"2999-01-01\") permit"][n % 3];
        let search = format!("context.command like \"*deploy-{n} *\"");
        format!(
            "{effect} (principal, action == Action::\"tool\", resource)
             when {{ context.name == \"bash\" && {search} }};\n"
        )
    };
    let source =
        Source { name: "policy.cedar".into(), bytes: (0..count).map(rule).collect::<String>().into() };
    Vec::from_iter((count > 0).then_some(source))
}

fn median_micros<T>(samples: usize, mut work: impl FnMut() -> T) -> f64 {
    let sample = |_| {
        let since = Instant::now();
        black_box(work());
        since.elapsed()
    };
    let mut times: Vec<_> = (0..samples).map(sample).collect();
    times.sort();
    times[samples / 2].as_secs_f64() * 1e6
}

fn main() {
    let question = Question {
        act: Act::Tool,
        name: "bash".into(),
        resource: "workspace".into(),
        class: "reversible".into(),
        auto: false,
        changes_ci: false,
        arguments: json!({"command": "scripts/deploy-2 --dry-run tests/test_lru.py 2>&1 | tail -n 40"}),
        agent: "worker".into(),
        user: "operator".into(),
        repo: "/srv/project".into(),
    };
    println!("{:<11} first load µs    load µs  decision µs  to defaults", "rules");
    let mut defaults = None;
    for count in [0, 10, 100] {
        let sources = rules(count);
        let load = || Policies::load(&sources, &[]).expect("the rules are valid");
        let (first, later, policies) = (median_micros(1, load), median_micros(LOADS, load), load());
        let rule = if count == 0 { "sandboxed-work-is-free" } else { "policy.cedar:5" };
        assert_eq!(policies.decide(&question, 0), (Decision::Allow, rule.to_owned()));
        let decision = median_micros(DECISIONS, || policies.decide(black_box(&question), 0));
        let ratio = decision / *defaults.get_or_insert(decision);
        println!("{count:<11} {first:>13.0} {later:>10.0} {decision:>12.2} {ratio:>11.0}x");
    }
}
