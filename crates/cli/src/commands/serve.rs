//! The command that serves the review pages, and those that say who may use them.

use provost::{evidence::graph::name, record::Problem};
use provost_serve::{Options, People, Person, Role, Server};
use serde_json::json;

use crate::{
    args::serve::{Args, Command, RoleName},
    commands::{Format, Shell},
    show::{self, Screen, Tone},
    signals::halt_on_signals,
};

pub(crate) fn run(shell: &Shell<'_>, args: Args) -> Result<u8, Problem> {
    let Args { command, listen, url, tasks, evals, webhook, webhook_secret_env } = args;
    if let Some(command) = command {
        return people(shell, command).map(|()| 0);
    }
    let warn = |problem: &Problem| show::problem(&Screen::stderr(), problem);
    let options =
        Options { listen, url, cwd: shell.cwd.into(), tasks, evals, webhook, webhook_secret_env, warn };
    let server = Server::bind(shell.provost, options, halt_on_signals())?;
    let links = server.links();
    say(shell, links, &links.link);
    note(
        Tone::Faint,
        &format!("That link can approve, until Ctrl-C. This one can only look: {}", links.viewer_link),
    );
    if !listen.ip().is_loopback() {
        note(
            Tone::Warning,
            "Other machines can connect, in plain HTTP. Put a proxy with TLS in front, and give --url.",
        );
    }
    server.run().map(|()| 0)
}

fn people(shell: &Shell<'_>, command: Command) -> Result<(), Problem> {
    let people = People::of(shell.provost);
    match command {
        Command::Grant { name, role } => {
            let role = match role {
                RoleName::Viewer => Role::Viewer,
                RoleName::Approver => Role::Approver,
            };
            let token = people.grant(Person { name: name.clone(), role })?;
            say(shell, &json!({"name": name, "role": role, "token": token}), &token);
            note(Tone::Faint, "It is shown only now. Paste it into the page, or send it as a bearer token.");
        }
        Command::Revoke { name } => {
            say(shell, &people.revoke(&name)?, &format!("The token of {name} no longer works."))
        }
        Command::People => match people.all()? {
            all if all.is_empty() && shell.format != Format::Json => {
                note(Tone::Faint, "Nobody has a token. Give one with `provost serve grant NAME`.")
            }
            all => {
                let lines: Vec<_> =
                    all.iter().map(|person| format!("{:9}{}", name(person.role), person.name)).collect();
                say(shell, &all, &lines.join("\n"));
            }
        },
    }
    Ok(())
}

fn say(shell: &Shell<'_>, value: &impl serde::Serialize, words: &str) {
    shell.print(value, |screen, _| screen.line(&[(Tone::Plain, words)]));
}

fn note(tone: Tone, text: &str) {
    Screen::stderr().line(&[(tone, text)]);
}
