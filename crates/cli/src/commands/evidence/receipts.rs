//! The signer's side: exporting a bundle, heads and keys.

use provost::record::{Problem, counted, shell_word};
use serde_json::json;

use crate::{
    args::{KeyCommand, ReceiptCommand},
    commands::{Shell, evidence::say},
    show::{Screen, Tone},
};

pub(super) fn receipt(shell: &Shell<'_>, command: ReceiptCommand) -> Result<u8, Problem> {
    let provost = shell.provost;
    match command {
        ReceiptCommand::Export { run, out } => {
            let dir = shell_word(&out.to_string_lossy());
            shell.print(&provost.get(&shell.find(&run)?).export_receipts(&out)?, |screen, written| {
                let family = if written.children.is_empty() {
                    String::new()
                } else {
                    format!(" with {}", counted(written.children.len(), "descendant"))
                };
                let size = format!(
                    "{} and {}",
                    counted(written.records as usize, "record"),
                    counted(written.artifacts, "artifact")
                );
                say(screen, Tone::Plain, &format!("Wrote run {}{family} to {dir}: {size}.", written.run));
                if written.absent > 0 {
                    let absent = counted(written.absent, "artifact");
                    say(
                        screen,
                        Tone::Warning,
                        &format!(
                            "It lacks {absent}, collected or redacted, and holds the signed records of that."
                        ),
                    );
                }
                say(
                    screen,
                    Tone::Faint,
                    "It holds the run's settings, prompts and output. Give its reader the key by another way.",
                );
                let others: String = written.other_keys.iter().map(|key| format!(" --key {key}")).collect();
                screen.next(&format!("provost receipt check {dir} --key {}{others}", written.key));
            })
        }
        ReceiptCommand::Head { run, send: true } => {
            shell.out.json(&provost.get(&shell.find(&run)?).send_head()?)
        }
        ReceiptCommand::Head { run, send: false } => shell.out.json(&provost.get(&shell.find(&run)?).head()?),
        ReceiptCommand::Check { .. } => unreachable!("it needs no home"),
    }
    Ok(0)
}

pub(super) fn key(shell: &Shell<'_>, command: &KeyCommand) -> Result<u8, Problem> {
    if matches!(command, KeyCommand::List) {
        shell.print(&shell.provost.keys().members()?, |screen, members| {
            for member in members {
                let retired = if member.retired { " (retired)" } else { "" };
                say(screen, Tone::Plain, &format!("{} {}{retired}", member.public_key, member.name));
            }
        });
        return Ok(0);
    }
    let retired = matches!(command, KeyCommand::Rotate).then(|| shell.provost.keys().rotate()).transpose()?;
    let (key, handovers) = (shell.provost.keys().current()?, shell.provost.keys().handovers()?);
    shell.print(&json!({"public_key": key, "handovers": handovers}), |screen, _| {
        say(screen, Tone::Plain, &key.to_string());
        if let Some(handover) = retired {
            let note = format!(
                "That is the new key. It vouches for the old one, {:.16}, which is destroyed. Back up keys/ again.",
                handover.from
            );
            say(&Screen::stderr(), Tone::Faint, &note);
        }
    });
    Ok(0)
}
