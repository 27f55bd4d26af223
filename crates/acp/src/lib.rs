//! Provost as an editor's agent, over the Agent Client Protocol. A session is a run and its follow-ups.

mod editor;
mod turn;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use agent_client_protocol::{
    Agent, Error, Stdio, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::schema::{
        AgentCapabilities, CancelNotification, Implementation, InitializeRequest, InitializeResponse,
        NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest, PromptResponse, SessionId,
        StopReason,
    },
};
use editor::Editor;
use provost::{
    Halt, Host, new_id,
    record::{ErrorCode, Problem, RunId},
    settings::Flags,
};
use turn::Turn;

struct Conversation {
    cwd: PathBuf,
    /// The run that the next prompt goes to, if it is not to start one.
    run: Arc<Mutex<Option<RunId>>>,
    /// Said once, with the first answer.
    notice: Option<&'static str>,
    /// Raised once the turn is cancelled or over.
    halt: Halt,
    turn: Option<JoinHandle<()>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn refusal(message: &str) -> Error {
    Error::invalid_params().data(message)
}

/// Serves on standard input and output until the editor closes them. Runs in progress are then interrupted.
pub fn serve(host: &Host, flags: &Flags) -> Result<(), Problem> {
    let sessions = &Mutex::new(HashMap::<SessionId, Conversation>::new());
    let agent = Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| {
                let can = AgentCapabilities::new()
                    .prompt_capabilities(PromptCapabilities::new().embedded_context(true));
                let about = Implementation::new("provost", env!("CARGO_PKG_VERSION"));
                responder.respond(
                    InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(can).agent_info(about),
                )
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |new: NewSessionRequest, responder, connection| {
                if !new.cwd.is_absolute() || !new.cwd.is_dir() {
                    return responder.respond_with_error(refusal("`cwd` must be the full path of a folder"));
                }
                let notice =
                    "The editor's MCP servers are not used. Name them with `provost acp --mcp FILE`.\n\n";
                let (id, notice) =
                    (SessionId::new(new_id().to_string()), (!new.mcp_servers.is_empty()).then_some(notice));
                let conversation = Conversation {
                    cwd: new.cwd,
                    run: Arc::default(),
                    notice,
                    halt: Halt::default(),
                    turn: None,
                };
                lock(sessions).insert(id.clone(), conversation);
                responder.respond(NewSessionResponse::new(id.clone()))?;
                Editor::new(connection, id).offer(&turn::COMMANDS);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |prompt: PromptRequest, responder, connection| {
                let mut sessions = lock(sessions);
                let Some(conversation) = sessions.get_mut(&prompt.session_id) else {
                    return responder.respond_with_error(refusal("there is no such session"));
                };
                if conversation.turn.is_some() && !conversation.halt.is_raised() {
                    return responder.respond_with_error(refusal("a turn is in progress; cancel it first"));
                }
                let (host, flags, cwd, run) =
                    (host.clone(), flags.clone(), conversation.cwd.clone(), conversation.run.clone());
                let (editor, halt, earlier) =
                    (Editor::new(connection, prompt.session_id), Halt::default(), conversation.turn.take());
                conversation.notice.take().inspect(|notice| editor.say(notice));
                conversation.halt = halt.clone();
                conversation.turn = Some(thread::spawn(move || {
                    let _ = earlier.map(JoinHandle::join);
                    if !halt.is_raised() {
                        Turn { editor: &editor, flags, cwd: &cwd, halt: halt.clone(), run: &mut lock(&run) }
                            .take(host, &prompt.prompt);
                    }
                    let reason = if halt.is_raised() { StopReason::Cancelled } else { StopReason::EndTurn };
                    halt.set(true);
                    // An editor that has gone needs no answer.
                    let _ = responder.respond(PromptResponse::new(reason));
                }));
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                lock(sessions).get(&cancel.session_id).inspect(|conversation| conversation.halt.set(true));
                Ok(())
            },
            on_receive_notification!(),
        );
    let served = futures::executor::block_on(agent.connect_to(Stdio::new()));
    for (_, conversation) in lock(sessions).drain() {
        conversation.halt.set(true);
        let _ = conversation.turn.map(JoinHandle::join);
    }
    served.map_err(|error| {
        Problem::new(ErrorCode::AcpFailed, format!("the connection to the editor failed: {error}"), "")
    })
}
