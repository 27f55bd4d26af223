//! The order of decision, the refusal of broken files, and the manual's own examples.

use provost_authority::{Act, DEFAULTS, Policies, Question, SCHEMA, Source, is_ci_configuration};
use provost_core::Decision::{self, Allow, Ask, Deny};
use serde_json::{Value, json};

/// 2030-01-01T00:00:00Z
const NEW_YEAR_MS: u64 = 1_893_456_000_000;
const ALL: &str = "(principal, action, resource)";
const MANUAL: &str = include_str!("../../../docs/policy.md");

fn source(name: &str, bytes: impl Into<Vec<u8>>) -> Source {
    Source { name: name.into(), bytes: bytes.into() }
}

fn load(text: &str) -> Policies {
    Policies::load(&[source("p.cedar", text)], &[]).unwrap()
}

fn question(act: Act, name: &str) -> Question {
    Question {
        act,
        name: name.into(),
        resource: "workspace".into(),
        class: "none".into(),
        auto: false,
        changes_ci: false,
        arguments: Value::Null,
        agent: "worker".into(),
        user: "operator".into(),
        repo: "/srv/project".into(),
    }
}

fn by(decision: Decision, rule: &str) -> (Decision, String) {
    (decision, rule.to_owned())
}

#[test]
fn by_default_sandboxed_work_is_free_and_the_rest_asks_unless_approved_in_advance() {
    let policies = Policies::load(&[], &[]).unwrap();
    let acts = [Act::Check, Act::Model, Act::Tool, Act::Effect, Act::Undo, Act::Review];
    let decisions = |auto, changes_ci| {
        acts.map(|act| policies.decide(&Question { auto, changes_ci, ..question(act, "x") }, 0).0)
    };
    assert_eq!(decisions(false, false), [Allow, Allow, Allow, Ask, Ask, Ask]);
    assert_eq!(decisions(true, false), [Allow, Allow, Allow, Allow, Allow, Ask]);
    assert_eq!(decisions(true, true), [Allow, Allow, Allow, Ask, Allow, Ask]);
}

#[test]
fn each_rank_overrules_those_after_it_wherever_it_is_written() {
    let exception = format!("@id(\"exception\") @expires(\"2030-01-01\") permit {ALL};\n");
    let ask = format!("@id(\"ask\") @ask permit {ALL};\n");
    let forbid = format!("forbid {ALL};\n");
    let error = format!("@id(\"sum\") @ask permit {ALL} when {{ 9223372036854775807 + 1 > 0 }};\n");
    let push = question(Act::Effect, "push");
    let ci = Question { changes_ci: true, ..push.clone() };
    let decide = |rules: &[&str], question| {
        let sources: Vec<_> = rules.iter().map(|rule| source("p.cedar", *rule)).collect();
        let together = load(&rules.concat()).decide(question, 0);
        assert_eq!(Policies::load(&sources, &[]).unwrap().decide(question, 0).0, together.0);
        together
    };
    assert_eq!(decide(&[], &push), by(Ask, "outside-effects-ask"));
    assert_eq!(decide(&[&exception], &push), by(Allow, "exception"));
    assert_eq!(decide(&[&exception, &ask], &push), by(Ask, "ask"));
    assert_eq!(decide(&[&ask, &exception], &push), by(Ask, "ask"));
    assert_eq!(decide(&[&exception, &ask], &ci), by(Ask, "ci-change-asks"));
    assert_eq!(decide(&[&exception, &ask, &forbid, &forbid], &ci), by(Deny, "p.cedar:3"));
    assert_eq!(decide(&[&exception, &forbid, &error], &ci), by(Deny, "error in sum"));
    assert_eq!(load(&exception).decide(&question(Act::Review, "patch"), 0), by(Ask, "review-asks"));
}

#[test]
fn a_forbid_that_cannot_be_evaluated_denies() {
    let policies = load(&format!("forbid {ALL} when {{ 9223372036854775807 * 2 < 0 }};"));
    assert_eq!(policies.decide(&question(Act::Tool, "read"), 0), by(Deny, "error in p.cedar:1"));
}

#[test]
fn a_tasks_forbid_beats_an_exception_and_never_stops_an_undo_a_check_or_the_model() {
    let exception = source("p.cedar", format!("@expires(\"2030-01-01\") permit {ALL};"));
    let policies = Policies::load(&[exception], &["publish".into(), "bash".into()]).unwrap();
    for (act, name) in [(Act::Effect, "push"), (Act::Effect, "pull_request"), (Act::Tool, "bash")] {
        assert_eq!(policies.decide(&question(act, name), 0), by(Deny, "task-forbids"));
    }
    for (act, name) in
        [(Act::Undo, "push"), (Act::Check, "bash"), (Act::Model, "bash"), (Act::Effect, "mail")]
    {
        assert_eq!(policies.decide(&question(act, name), 0).0, Allow, "{act:?} {name}");
    }
}

#[test]
fn an_exception_counts_for_nothing_from_the_moment_it_expires() {
    for expiry in ["2030-01-01", "2030-01-01T02:00:00+02:00"] {
        let policies = load(&format!("\n@expires(\"{expiry}\")\npermit {ALL};"));
        let push = question(Act::Effect, "push");
        assert_eq!(policies.decide(&push, NEW_YEAR_MS - 1), by(Allow, "p.cedar:2"));
        assert_eq!(policies.decide(&push, NEW_YEAR_MS), by(Ask, "outside-effects-ask"));
        assert!(policies.warnings(NEW_YEAR_MS - 1).is_empty());
        assert_eq!(
            policies.warnings(NEW_YEAR_MS),
            ["p.cedar:2: this exception expired at 2030-01-01T00:00:00Z"]
        );
    }
    let failing =
        load(&format!("@expires(\"2030-01-01\") permit {ALL} when {{ 9223372036854775807 + 1 > 0 }};"));
    assert_eq!(
        [0, NEW_YEAR_MS].map(|now| failing.decide(&question(Act::Tool, "read"), now).0),
        [Deny, Allow]
    );
}

#[test]
fn a_rule_that_can_never_match_is_warned_of() {
    let warnings = load(&format!("\nforbid {ALL} when {{ context has comand }};")).warnings(0);
    assert!(warnings[0].starts_with("p.cedar:2: ") && warnings[0].contains("impossible"), "{warnings:?}");
}

#[test]
fn a_rule_about_a_path_holds_however_the_path_is_spelt() {
    let policies = load(&format!("forbid {ALL} when {{ context.path like \"db/*\" }};"));
    let decide = |path: &str| {
        policies.decide(&Question { arguments: json!({"path": path}), ..question(Act::Tool, "write") }, 0).0
    };
    for path in ["db/a", "./db//a", "src/../db/a", "/srv/project/db/a", "../project/db/a"] {
        assert_eq!(decide(path), Deny, "{path}");
    }
    for path in ["db/../a", "/db/a", "/srv/project2/db/a", ""] {
        assert_eq!(decide(path), Allow, "{path}");
    }
}

#[test]
fn a_rule_sees_the_user_and_arguments_that_are_not_strings() {
    let policies = load(
        r#"forbid (principal in User::"operator", action, resource == Resource::"workspace")
           when { context.arguments.hasTag("to") && context.arguments.getTag("to") like "*all*" };"#,
    );
    let mail = Question { arguments: json!({"to": ["ops", "all"]}), ..question(Act::Effect, "mail") };
    assert_eq!(policies.decide(&mail, 0).0, Deny);
    assert_eq!(policies.decide(&Question { user: "other".into(), ..mail }, 0).0, Ask);
}

#[test]
fn a_broken_file_is_refused_with_its_line_and_a_hint() {
    let cases = [
        ("forbid (principal, action resource);".to_owned(), "unexpected token"),
        (format!("forbid {ALL}\n"), "unexpected end"),
        (format!("forbid {ALL} when {{ context.name == \"open }};"), "invalid token"),
        (format!("forbid {ALL} when {{ context.comand == \"\" }};"), "comand"),
        (format!("forbid {ALL} when {{ context.auto like \"*\" }};"), "unexpected type"),
        (format!("forbid {ALL} when {{ context.arguments.getTag(\"a\") == \"\" }};"), "tag"),
        ("forbid (principal, action == Action::\"push\", resource);".to_owned(), "unrecognized action"),
        ("forbid (principal == ?principal, action, resource);".to_owned(), "template"),
        (format!("permit {ALL};"), "needs an expiry"),
        (format!("@aks @expires(\"2030-01-01\") permit {ALL};"), "unknown annotation @aks"),
        (format!("@expires(\"2030-02-30\") permit {ALL};"), "not a date"),
        (format!("@expires(\"2030-01-01T00:00:00\") permit {ALL};"), "not a date"),
        (format!("@expires(\"2030-01-01\") forbid {ALL};"), "only an exception"),
        (format!("@ask forbid {ALL};"), "cannot ask"),
        (format!("@id(\"a;\\\"//\") forbid {ALL};"), "already taken"),
        (format!("@id(\"review-asks\") forbid {ALL};"), "already taken"),
        (format!("forbid {ALL} when {{ {}", "(".repeat(100_000)), "nest"),
        (format!("forbid {ALL} when {{ true{} }};", " && true".repeat(20_000)), "operators"),
        (format!("forbid {ALL} when {{ {} true }};", "if true then true else ".repeat(9000)), "operators"),
    ];
    for (rule, what) in cases {
        let text = format!("// é; \"\n@id(\"a;\\\"//\") forbid {ALL};\n\n{rule}");
        let problem = Policies::load(&[source("good.cedar", ""), source("p.cedar", text)], &[]).unwrap_err();
        assert!(problem.message.starts_with("p.cedar:4: ") && problem.message.contains(what), "{problem:?}");
        assert!(!problem.hint.is_empty() && !problem.message.contains("policy1"), "{problem:?}");
    }
    let fenced = Policies::load(&[source("p.cedar", format!("```\nforbid {ALL};\n```"))], &[]).unwrap_err();
    assert!(fenced.hint.contains("Markdown fence"), "{fenced:?}");
    let refusal = |bytes: Vec<u8>| Policies::load(&[source("p.cedar", bytes)], &[]).unwrap_err().message;
    assert_eq!(refusal(b"\n\xff".into()), "p.cedar, line 2: this is not UTF-8 text");
    assert_eq!(refusal(vec![b' '; 1 << 20]), "p.cedar is larger than 512 KiB");
}

#[test]
fn the_deepest_rules_that_load_are_decided_on_a_small_stack() {
    let conditions = [
        format!("context.auto{} || true", " || false".repeat(390)),
        format!("{} true", "if context.auto then false else ".repeat(195)),
        format!("{} true", "if false then false else ".repeat(390)),
        format!("0{} == 390", " + 1".repeat(390)),
        format!("{}true{}", "(".repeat(31), ")".repeat(31)),
    ];
    let run = move || {
        for condition in conditions {
            let policies = load(&format!("@ask permit {ALL} when {{ {condition} }};"));
            assert_eq!(policies.decide(&question(Act::Tool, "read"), 0), by(Ask, "p.cedar:1"));
        }
    };
    std::thread::Builder::new().stack_size(512 * 1024).spawn(run).unwrap().join().unwrap();
}

#[test]
fn the_digest_follows_what_decides_and_not_how_it_was_saved() {
    let digest = |name, text: &str, forbid: &[&str]| {
        let forbid: Vec<_> = forbid.iter().map(|&entry| entry.to_owned()).collect();
        Policies::load(&[source(name, text)], &forbid).unwrap().digest()
    };
    let text = format!("// note\nforbid {ALL};\n");
    let plain = digest("a", &text, &["x", "y"]);
    assert_eq!(plain, digest("b", &format!("\u{feff}{}", text.replace('\n', "\r\n")), &["y", "x", "y"]));
    assert_ne!(plain, digest("a", &text, &["xy"]));
    assert_ne!(plain, digest("a", &text.replace("forbid", "@ask permit"), &["x", "y"]));
}

#[test]
fn an_example_that_fails_names_the_rule_and_a_broken_one_its_line() {
    let policies = load("");
    let try_examples = |text: &str| policies.try_examples(&source("e.toml", text), 0);
    let example = "[[example]]\nact = 'effect'\nname = 'push'\nexpect = 'deny'\n";
    assert_eq!(
        json!(try_examples(example).unwrap()),
        json!([{"name": "push", "expected": "deny", "got": "ask", "rule": "outside-effects-ask"}])
    );
    for extra in ["atuo = true", "class = 'ireversible'", "arguments = 'ls'"] {
        let problem = try_examples(&format!("{example}{extra}")).unwrap_err();
        assert!(problem.message.starts_with("e.toml:5: "), "{problem:?}");
    }
    assert!(try_examples("# none yet").unwrap_err().message.contains("no examples"));
}

#[test]
fn the_manual_names_all_that_is_built_in_and_its_rules_pass_its_examples() {
    let blocks =
        |kind: &str| MANUAL.split("```").filter_map(|block| block.strip_prefix(kind)).collect::<String>();
    let policies = load(&blocks("cedar\n"));
    assert_eq!(policies.warnings(0), [""; 0]);
    for example in policies.try_examples(&source("e.toml", blocks("toml\n")), 0).unwrap() {
        assert_eq!(example.got, example.expected, "{example:?}");
    }
    for id in DEFAULTS.split("@id(\"").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(MANUAL.contains(&format!("`{id}`")), "{id}");
    }
    let context = SCHEMA.split_once("context: {").unwrap().1.lines().filter_map(|line| line.split_once(": "));
    for (member, _) in context {
        assert!(MANUAL.contains(&format!("`context.{}`", member.trim())), "{member}");
    }
}

#[test]
fn ci_configuration_is_told_from_files_that_only_resemble_it() {
    let ci = ".github/workflows/a.yml ./.GitHub/Workflows/a.yml .github .github/actions/x/run.js tools/action.yaml
        .gitea/workflows/a.yaml .forgejo/actions/a .gitlab-ci.yml sub/deploy.gitlab-ci.yml .gitlab/ci/a.yml
        .circleci/config.yml Jenkinsfile jobs/Jenkinsfile.nightly a.jenkinsfile .travis.yml .buildkite/hooks/x
        azure-pipelines-pr.yml .drone.star .woodpecker/a.yml .woodpecker.yml bitbucket-pipelines.yml .ci/run ci/a";
    for path in ci.split_whitespace() {
        assert!(is_ci_configuration(path), "{path}");
    }
    let other =
        "README.md .github/ISSUE_TEMPLATE/bug.yml .github/workflows.md src/ci/mod.rs circle.py src/action.rs
        docs/gitlab-ci.md drones.yml config.yml";
    for path in other.split_whitespace() {
        assert!(!is_ci_configuration(path), "{path}");
    }
}

#[test]
fn a_policy_in_utf_16_or_with_other_line_ends_is_the_same_policy() {
    let text = format!("// Déjà vu.\nforbid {ALL};\n");
    let wide = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let digest = |bytes: Vec<u8>| Policies::load(&[source("p.cedar", bytes)], &[]).unwrap().digest();
    for bytes in [wide.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.replace('\n', "\r").into()] {
        assert_eq!(digest(bytes), digest(text.clone().into()));
    }
}
