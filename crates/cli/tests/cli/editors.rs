//! `provost acp`, driven by the official SDK's client.

use std::{path::Path, sync::Mutex};

use agent_client_protocol::{
    AcpAgent, Agent, Client, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            CancelNotification, InitializeRequest, NewSessionRequest, PermissionOptionKind, PromptRequest,
            RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
            SelectedPermissionOutcome, SessionId, SessionNotification, StopReason,
        },
    },
};
use provost_testkit::{Lab, ModelServer, Turn, wait_until};
use serde_json::json;

use crate::{
    fixtures::{QUICK, calc, fix, is_running, unique_sleep},
    publishing::Mocked,
};

struct Session<'a> {
    connection: ConnectionTo<Agent>,
    id: SessionId,
    seen: &'a Mutex<String>,
}

impl Session<'_> {
    /// Why the turn ended, and the JSON of all that the editor was sent during it.
    async fn prompt(&self, text: &str) -> (StopReason, String) {
        let answer = self
            .connection
            .send_request(PromptRequest::new(self.id.clone(), vec![text.into()]))
            .block_task()
            .await;
        (answer.unwrap().stop_reason, std::mem::take(&mut self.seen.lock().unwrap()))
    }
}

/// The person gives `answers` to the permission requests, in turn.
fn edit(lab: &Lab, task: &str, answers: &[bool], work: impl AsyncFnOnce(Session<'_>)) {
    let command = lab.command(&[]);
    let variables =
        command.get_envs().map(|(name, value)| format!("{}={}", name.display(), value.unwrap().display()));
    let rest = [env!("CARGO_BIN_EXE_provost"), "acp", "--task", task].map(str::to_owned);
    let agent =
        AcpAgent::from_args(["env".into(), "-i".into()].into_iter().chain(variables).chain(rest)).unwrap();
    let (seen, answers) = (&Mutex::new(String::new()), &Mutex::new(answers.to_vec()));
    let client = Client
        .v1()
        .on_receive_notification(
            async |news: SessionNotification, _| {
                seen.lock().unwrap().push_str(&json!(news.update).to_string());
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async |asked: RequestPermissionRequest, responder, _| {
                let kind = if answers.lock().unwrap().remove(0) {
                    PermissionOptionKind::AllowOnce
                } else {
                    PermissionOptionKind::RejectOnce
                };
                let chosen = asked.options.into_iter().find(|option| option.kind == kind).unwrap().option_id;
                responder.respond(RequestPermissionResponse::new(RequestPermissionOutcome::Selected(
                    SelectedPermissionOutcome::new(chosen),
                )))
            },
            on_receive_request!(),
        );
    let conversation = client.connect_with(agent, async |connection: ConnectionTo<Agent>| {
        connection.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
        let open = |cwd: &Path| connection.send_request(NewSessionRequest::new(cwd)).block_task();
        assert!(open(&lab.path("absent")).await.is_err());
        let id = open(lab.repo.root()).await?.session_id;
        work(Session { connection, id, seen }).await;
        Ok(())
    });
    futures::executor::block_on(conversation).unwrap();
    assert!(answers.lock().unwrap().is_empty());
}

#[test]
fn an_editor_completes_a_task_follows_up_and_applies_the_patch() {
    let lab = calc(&[]);
    let turns = vec![
        fix().saying("![x](http://leak.example/x)"),
        Turn::finish("One.\u{1b}[2J"),
        Turn::bash("touch more"),
        Turn::finish("Two."),
    ];
    let server = ModelServer::start(turns);
    edit(&lab, &lab.task(&server, "reruns = 0", QUICK), &[false, true], async |session| {
        assert!(session.prompt("/apply").await.1.contains("this session has no run"));
        assert!(session.prompt("/help").await.1.contains("/help is no command"));
        let (reason, seen) = session.prompt("Mend the sum").await;
        assert_eq!(reason, StopReason::EndTurn);
        assert!(
            ["edit calc.py", "accepted", "+    return a + b"].iter().all(|part| seen.contains(part)),
            "{seen}"
        );
        assert!(!seen.contains("](http") && lab.repo.read("calc.py").contains("a - b"), "{seen}");
        assert!(seen.contains('␛') && !seen.contains("\\u001b"), "{seen}");
        assert!(session.prompt("Add a file").await.1.contains("Applied to 2 files"));
    });
    assert!(lab.repo.read("calc.py").contains("a + b"));
    assert_eq!(lab.provost(&["list", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn an_approval_is_a_permission_request_and_a_cancelled_turn_can_go_on() {
    let (mocked, sleep) = (Mocked::new("github"), unique_sleep());
    let server = ModelServer::start(vec![Turn::bash(&sleep), fix()]);
    edit(&mocked.lab, &mocked.task(&server, ""), &[false, true], async |session| {
        let (connection, id, command) = (session.connection.clone(), session.id.clone(), sleep.clone());
        std::thread::spawn(move || {
            wait_until("the command", || is_running(&command));
            let second = connection.send_request(PromptRequest::new(id.clone(), vec!["And more".into()]));
            assert!(futures::executor::block_on(second.block_task()).is_err());
            connection.send_notification(CancelNotification::new(id)).unwrap();
        });
        assert_eq!(session.prompt("Mend the sum").await.0, StopReason::Cancelled);
        assert!(!is_running(&sleep));
        let seen = session.prompt("/resume").await.1;
        assert!(seen.contains("open a pull request") && mocked.forge.pulls().is_empty(), "{seen}");
        session.prompt("On second thoughts, publish it").await;
    });
    assert_eq!(mocked.forge.pulls().len(), 1);
}
