//! The command that serves the review pages, and those that say who may use them.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Subcommand, ValueEnum};
use provost::frontend::evidence::graph::name;
use provost_core::Problem;
use provost_serve::{Options, People, Person, Role, Server};
use serde_json::json;

use crate::{
    commands::{Format, Shell},
    show::{self, Screen, Tone},
    signals::halt_on_signals,
};

const EXAMPLES: &str = "Examples:
  provost serve                                Print a link, and serve until Ctrl-C
  provost serve --task nightly.toml            Also let approvers start runs from that file
  provost serve grant on-call --role approver  Print a token that lasts, under that name";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// IP:PORT, or a port on loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7707", value_parser = address)]
    listen: SocketAddr,
    /// Where people reach it, if that is through a proxy or by a name
    #[arg(long)]
    url: Option<String>,
    /// A task file that approvers may start runs from; may be repeated
    #[arg(long = "task", value_name = "TASK.toml")]
    tasks: Vec<PathBuf>,
    /// Also show the evaluation in this folder, or those directly inside it; may be repeated
    #[arg(long, value_name = "DIR")]
    evals: Vec<PathBuf>,
    /// Post a signed notice here whenever a run needs a person
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// The variable that holds the webhook's secret
    #[arg(long, value_name = "NAME", default_value = "PROVOST_WEBHOOK_SECRET", requires = "webhook")]
    webhook_secret_env: String,
}

#[derive(Subcommand)]
enum Command {
    /// Print a token for a person, in place of any that they had
    Grant {
        /// The name under which their decisions are recorded
        name: String,
        #[arg(long, default_value = "viewer")]
        role: RoleName,
    },
    /// End a person's token, at once
    Revoke {
        /// The name that it was granted under
        name: String,
    },
    /// Show who has a token
    People,
}

#[derive(Clone, Copy, ValueEnum)]
enum RoleName {
    /// Reads everything, and changes nothing
    Viewer,
    /// Also decides, undoes, cancels, resumes and starts
    Approver,
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let on_loopback = port.map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    on_loopback.or_else(|_| text.parse()).map_err(|_| "write it as 127.0.0.1:7707, [::1]:7707 or 7707")
}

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
