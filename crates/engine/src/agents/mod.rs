//! How another agent's program is found, and started against the metering proxy.

mod install;
mod presets;

pub(crate) use install::locate;
use provost_config::{Settings, WorkerLayer};
use provost_core::{ErrorCode, Problem};
use provost_sandbox::MAX_ARGUMENT_BYTES;
use provost_workspace::{Extras, Host};

const PROMPT_FILE: &str = "/provost/prompt.md";

/// Where the agent finds the model, and a key that is worthless anywhere else.
pub(crate) struct Endpoint {
    pub(crate) url: String,
    pub(crate) key: String,
}

/// The program with its first arguments, or why it cannot be had.
pub(crate) fn program(
    worker: &WorkerLayer,
    host: &Host,
    repo: &std::path::Path,
) -> Result<(Vec<String>, Extras), Problem> {
    let mut argv = worker.command.clone();
    if argv.is_empty() {
        argv.extend(worker.agent.map(|agent| agent.program().to_owned()));
    }
    let name = argv.first().cloned().unwrap_or_default();
    let missing = || {
        let hint =
            worker.agent.map_or("give its full path in `command` under [worker]", presets::how_to_install);
        Problem::new(ErrorCode::NoAgent, format!("the agent's program `{name}` is not on PATH"), hint)
    };
    let installed = locate(&name, host, repo).ok_or_else(missing)?;
    argv[0] = installed.program;
    Ok((argv, Extras { mounts: installed.mounts, ..Extras::default() }))
}

/// The command line, and what its sandbox needs.
pub(crate) fn launch(
    settings: &Settings,
    host: &Host,
    endpoint: &Endpoint,
    prompt: &str,
) -> Result<(Vec<String>, Extras), Problem> {
    let (worker, model) = settings.hosted().zip(settings.model.as_ref()).expect("the run hosts an agent");
    let (mut argv, mut extras) = program(worker, host, &settings.repo)?;
    let base_url = format!("{}/v1", endpoint.url);
    let usual = [
        ("PROVOST_PROMPT_FILE", PROMPT_FILE),
        ("PROVOST_MODEL", &model.name),
        ("OPENAI_BASE_URL", &base_url),
        ("OPENAI_API_BASE", &base_url),
        ("OPENAI_API_KEY", &endpoint.key),
        ("ANTHROPIC_BASE_URL", &endpoint.url),
        ("ANTHROPIC_API_KEY", &endpoint.key),
    ];
    extras.env.extend(usual.map(|(name, value)| (name.to_owned(), value.to_owned())));
    extras.files.push((PROMPT_FILE.into(), prompt.into()));
    if let Some(agent) = worker.agent {
        presets::configure(agent, model, &base_url, worker, &mut argv, &mut extras);
    }
    let too_long = format!("Your task is in {PROMPT_FILE}. Read it, and carry it out.");
    let prompt = if prompt.len() > MAX_ARGUMENT_BYTES { &too_long } else { prompt };
    // The prompt goes in last, so that nothing in it is taken for a placeholder.
    let values = [
        ("{prompt_file}", PROMPT_FILE),
        ("{model}", &model.name),
        ("{url}", &base_url),
        ("{key}", &endpoint.key),
        ("{prompt}", prompt),
    ];
    let fill =
        |text: &String| values.iter().fold(text.clone(), |text, (name, value)| text.replace(name, value));
    extras.env.extend(worker.env.iter().map(|(name, value)| (name.clone(), fill(value))));
    Ok((argv.iter().map(fill).collect(), extras))
}
