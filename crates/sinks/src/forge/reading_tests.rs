//! What is read from answers that the forges' own documents and source describe.

use provost_testkit::Canned;
use serde_json::json;

use super::{Forge, ForgeKind, api::Account, connection::Connection};
use crate::EffectClient;

fn on<T>(
    kind: ForgeKind,
    answers: &[(&str, u16, &dyn ToString)],
    read: impl FnOnce(&Connection<'_>) -> T,
) -> T {
    let (server, client) = (Canned::start(answers), EffectClient::for_reading(&|_| None));
    let forge = Forge { kind, url: server.url(), project: "owner/name".into(), token_env: "TOKEN".into() };
    read(&Connection::new(&forge, &client))
}

/// The name, the summary and the log of each check that has failed on the commit `head`.
fn failures(forge: &Connection<'_>) -> Vec<[String; 3]> {
    let told = |check: super::api::FailedCheck| {
        let log = forge.log_of(&check).unwrap().unwrap_or_default();
        [check.name, check.summary, log]
    };
    forge.failed_checks(1, "head").unwrap().into_iter().map(told).collect()
}

#[test]
fn a_gitlab_service_account_with_a_chosen_name_may_not_steer() {
    let account = Account::of(&json!({"id": 7, "username": "review-helper"}));
    for is_bot in [false, true] {
        let (member, user) = (json!({"access_level": 30}), json!({"bot": is_bot}));
        let answers: [(_, _, &dyn ToString); 2] =
            [("/members/all/7", 200, &member), ("/users/7", 200, &user)];
        assert_eq!(on(ForgeKind::Gitlab, &answers, |forge| forge.can_write(&account).unwrap()), !is_bot);
    }
}

#[test]
fn a_gitlab_pipeline_tells_of_its_invalid_configuration_and_of_its_childrens_jobs() {
    let mut pull = json!({"head_pipeline": {"id": 5, "project_id": 42, "sha": "head", "status": "failed", "yaml_errors": "no stage"}});
    assert_eq!(
        on(ForgeKind::Gitlab, &[("/merge_requests/1", 200, &pull)], failures),
        [["the pipeline's configuration", "no stage", ""]]
    );
    pull["head_pipeline"]["yaml_errors"].take();
    let trigger = json!([{"id": 8, "name": "child", "status": "failed", "downstream_pipeline": {"id": 6, "project_id": 42}}, {"id": 7, "name": "other", "status": "failed", "downstream_pipeline": {"id": 6, "project_id": 43}}]);
    let job = json!([{"id": 9, "name": "unit", "status": "failed", "failure_reason": "script_failure"}]);
    let answers: [(_, _, &dyn ToString); 5] = [
        ("/merge_requests/1", 200, &pull),
        ("/commits/head/statuses", 200, &trigger),
        ("/projects/42/pipelines/5/bridges", 200, &trigger),
        ("/pipelines/6/jobs", 200, &job),
        ("/jobs/9/trace", 200, &"1 failed"),
    ];
    assert_eq!(
        on(ForgeKind::Gitlab, &answers, failures),
        [["other", "", ""], ["child: unit", "script_failure", "1 failed"]]
    );
}

#[test]
fn a_gitea_job_is_found_by_its_run_and_a_log_that_is_only_held_up_is_not_taken_for_absent() {
    let status = json!({"statuses": [{"status": "failure", "context": "ci / unit (push)", "target_url": "/actions/runs/3/jobs/0"}]});
    let (runs, jobs) = (
        json!({"workflow_runs": [{"id": 3}]}),
        json!({"jobs": [{"id": 61, "name": "unit", "head_sha": "head"}]}),
    );
    for (code, expected) in
        [(200, Ok(Some("1 failed"))), (410, Ok(None)), (429, Err("service_busy")), (503, Ok(None))]
    {
        let answers: [(_, _, &dyn ToString); 4] = [
            ("/commits/head/status", 200, &status),
            ("/actions/runs?head_sha=head", 200, &runs),
            ("/actions/runs/3/jobs", 200, &jobs),
            ("/actions/jobs/61/logs", code, &"1 failed"),
        ];
        let log =
            on(ForgeKind::Gitea, &answers, |forge| forge.log_of(&forge.failed_checks(1, "head").unwrap()[0]));
        assert_eq!(log.as_ref().map(Option::as_deref).map_err(|problem| problem.code()), expected);
    }
}
