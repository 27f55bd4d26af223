//! The commands for what outlasts a run: budgets, tokens, memory and a repository's settings.

use provost::{
    record::{Problem, counted},
    settings::Flags,
    views::Memory,
};

use super::{Format, REFUSED, Shell};
use crate::{
    args::{BudgetCommand, MemoryCommand, TokenCommand, Whom},
    commands::evidence,
    show,
    show::{Screen, Tone},
    signals::halt_on_signals,
};

pub(super) fn budget(shell: &Shell<'_>, command: BudgetCommand) -> Result<u8, Problem> {
    match command {
        BudgetCommand::Set { name, limits, reset } => {
            shell.provost.budgets().set(&name, &limits.into_flags(), reset)?;
            let budget = shell.provost.budgets().list()?.into_iter().find(|budget| budget.name == name);
            shell.print(&budget, |screen, budget| show::budgets(screen, budget.as_slice()));
        }
        BudgetCommand::List => {
            shell.print(&shell.provost.budgets().list()?, |screen, all| show::budgets(screen, all))
        }
    }
    Ok(0)
}

pub(super) fn token(shell: &Shell<'_>, command: TokenCommand) -> Result<u8, Problem> {
    let bar = |whom: Whom, barred| {
        let run = whom.run.map(|run| shell.provost.runs().find(Some(&run), shell.cwd)).transpose()?;
        shell.provost.policies().bar(run.as_ref(), barred)?;
        let whom = run.as_ref().map_or("all runs".into(), |run| format!("run {run}"));
        let said = match barred {
            true => {
                format!("New tokens are barred for {whom}. Those that were issued last until they expire.")
            }
            false => format!("The bar on new tokens for {whom} is lifted."),
        };
        Ok::<_, Problem>((serde_json::json!({"run": run, "barred": barred}), said))
    };
    let (report, said) = match command {
        TokenCommand::Show(run) => {
            shell.print(&shell.provost.get(&shell.find(&run)?).tokens()?, show::tokens);
            return Ok(0);
        }
        TokenCommand::Revoke { run } => {
            let run = shell.provost.runs().find(Some(&run), shell.cwd)?;
            let count = shell.provost.get(&run).revoke()?;
            let said = format!(
                "Revoked {} of run {run}. It and its children stop at their next action.\n\
                     A resume gets a new token; to prevent that, run `provost token bar {run}`.",
                counted(count, "token")
            );
            (serde_json::json!({"run": run, "revoked": count}), said)
        }
        TokenCommand::Bar(whom) => bar(whom, true)?,
        TokenCommand::Unbar(whom) => bar(whom, false)?,
    };
    shell.print(&report, |screen, _| screen.line(&[(Tone::Plain, &said)]));
    Ok(0)
}

pub(super) fn memory(shell: &Shell<'_>, command: Option<MemoryCommand>) -> Result<u8, Problem> {
    let provost = shell.provost;
    let one = |screen: &Screen, memory: &Memory| show::memories(screen, std::slice::from_ref(memory));
    match command.unwrap_or(MemoryCommand::List { all: false }) {
        MemoryCommand::List { all } => {
            shell.print(&provost.memories().list(shell.cwd, all)?, |screen, all| show::memories(screen, all))
        }
        MemoryCommand::Add { text, expires } => {
            shell.print(&provost.memories().add(shell.cwd, &text, expires)?, one)
        }
        MemoryCommand::Promote { id } => shell.print(&provost.memories().promote(&id)?, one),
        MemoryCommand::Retract { id } => {
            let memory = provost.memories().retract(&id)?;
            if shell.format == Format::Json {
                let mut report = serde_json::json!(memory);
                evidence::after_retraction(provost, &memory.id, Some(&mut report))?;
                shell.out.json(&report);
            } else {
                one(&shell.out, &memory);
                evidence::after_retraction(provost, &memory.id, None)?;
            }
        }
    }
    Ok(0)
}

pub(super) fn set_up(shell: &Shell<'_>, flags: &Flags, repair: bool) -> Result<u8, Problem> {
    let live = show::Live::new(show::Screen::stderr());
    let (halt, progress) = (halt_on_signals(), |progress: provost::Progress<'_>| live.show(progress));
    let done = match repair {
        true => shell
            .provost
            .session(shell.cwd, halt, &progress)
            .repair_set_up(flags)
            .map_err(provost::Refusal::into_problem),
        false => shell.provost.upkeep().set_up(flags, shell.cwd, halt, &progress),
    };
    live.end();
    let done = done?;
    shell.print(&done, show::readiness);
    Ok(if done.ready { 0 } else { super::exit_code(provost::Status::Blocked) })
}

pub(super) fn init(shell: &Shell<'_>, flags: &Flags) -> Result<u8, Problem> {
    let done = shell.provost.upkeep().init(flags, shell.cwd, halt_on_signals())?;
    shell.print(&done, show::initialised);
    Ok(if done.setup_failure.is_some() && done.hosts.is_empty() && flags.setup.is_some() {
        REFUSED
    } else {
        0
    })
}
