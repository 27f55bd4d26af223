//! The commands that give evidence to others, the views over the journal, and its upkeep.

mod check;
mod impact;
mod receipts;
mod upkeep;
mod views;

pub(crate) use impact::after_retraction;
use provost::record::Problem;

use crate::{
    args::evidence::{Command, ReceiptCommand},
    commands::{Format, with_shell},
    show::{Screen, Tone},
};

/// No home has been opened yet, and a check opens none.
pub(crate) fn run(command: Command, json: bool) -> Result<u8, Problem> {
    if let Command::Receipt(ReceiptCommand::Check { dir, keys, key_files, heads }) = &command {
        return check::check(dir, keys, key_files, heads, json);
    }
    with_shell(if json { Format::Json } else { Format::Text }, |shell| match command {
        Command::Receipt(command) => receipts::receipt(shell, command),
        Command::Key(command) => receipts::key(shell, &command),
        Command::Why { subject, file, all } => views::why(shell, subject.as_deref(), file.as_deref(), all),
        Command::Impact { bad, apply, repair } => {
            impact::impact(shell, bad.as_deref(), apply.as_deref(), repair)
        }
        Command::Search { words, all, limit } => views::search(shell, &words, all, limit),
        Command::Export { run, format, out } => {
            views::export(shell, &shell.find(&run)?, format, out.as_deref())
        }
        Command::Replay { run, script } => views::replay(shell, &shell.find(&run)?, script.as_deref()),
        Command::Gc { runs, older_than, max_size, dry_run } => {
            upkeep::gc(shell, &runs, older_than, max_size, dry_run)
        }
        Command::Redact { digests, text, reason, dry_run } => {
            upkeep::redact(shell, &digests, text, &reason, dry_run)
        }
    })
}

fn say(screen: &Screen, tone: Tone, text: &str) {
    screen.line(&[(tone, text)]);
}
