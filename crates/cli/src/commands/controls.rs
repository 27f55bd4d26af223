//! The commands for what outlasts a run: budgets, tokens, memory and a repository's settings.

use provost::frontend::{Flags, Memory};
use provost_core::{Problem, counted};

use super::{Format, REFUSED, Shell};
use crate::{
    args::{BudgetCommand, MemoryCommand, TokenCommand, Whom},
    evidence,
    show::{self, Screen, Tone},
    signals::halt_on_signals,
};

impl Shell<'_> {
    pub(super) fn budget(&self, command: BudgetCommand) -> Result<u8, Problem> {
        match command {
            BudgetCommand::Set { name, limits, reset } => {
                self.provost.set_budget(&name, &limits.into_flags(), reset)?;
                let budget = self.provost.budgets()?.into_iter().find(|budget| budget.name == name);
                self.print(&budget, |screen, budget| show::budgets(screen, budget.as_slice()));
            }
            BudgetCommand::List => {
                self.print(&self.provost.budgets()?, |screen, all| show::budgets(screen, all))
            }
        }
        Ok(0)
    }

    pub(super) fn token(&self, command: TokenCommand) -> Result<u8, Problem> {
        let bar = |whom: Whom, barred| {
            let run = whom.run.map(|run| self.provost.find(Some(&run), self.cwd)).transpose()?;
            self.provost.bar(run.as_ref(), barred)?;
            let whom = run.as_ref().map_or("all runs".into(), |run| format!("run {run}"));
            let said = match barred {
                true => format!(
                    "New tokens are barred for {whom}. Those that were issued last until they expire."
                ),
                false => format!("The bar on new tokens for {whom} is lifted."),
            };
            Ok::<_, Problem>((serde_json::json!({"run": run, "barred": barred}), said))
        };
        let (report, said) = match command {
            TokenCommand::Show(run) => {
                self.print(&self.provost.tokens(&self.find(&run)?)?, show::tokens);
                return Ok(0);
            }
            TokenCommand::Revoke { run } => {
                let run = self.provost.find(Some(&run), self.cwd)?;
                let count = self.provost.revoke(&run)?;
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
        self.print(&report, |screen, _| screen.line(&[(Tone::Plain, &said)]));
        Ok(0)
    }

    pub(super) fn memory(&self, command: Option<MemoryCommand>) -> Result<u8, Problem> {
        let provost = self.provost;
        let one = |screen: &Screen, memory: &Memory| show::memories(screen, std::slice::from_ref(memory));
        match command.unwrap_or(MemoryCommand::List { all: false }) {
            MemoryCommand::List { all } => {
                self.print(&provost.memories(self.cwd, all)?, |screen, all| show::memories(screen, all))
            }
            MemoryCommand::Add { text, expires } => {
                self.print(&provost.add_memory(self.cwd, &text, expires)?, one)
            }
            MemoryCommand::Promote { id } => self.print(&provost.promote_memory(&id)?, one),
            MemoryCommand::Retract { id } => {
                let memory = provost.retract_memory(&id)?;
                if self.format == Format::Json {
                    let mut report = serde_json::json!(memory);
                    evidence::after_retraction(provost, &memory.id, Some(&mut report))?;
                    self.out.json(&report);
                } else {
                    one(&self.out, &memory);
                    evidence::after_retraction(provost, &memory.id, None)?;
                }
            }
        }
        Ok(0)
    }

    pub(super) fn init(&self, flags: &Flags) -> Result<u8, Problem> {
        let done = self.provost.init(flags, self.cwd, halt_on_signals())?;
        self.print(&done, show::initialised);
        Ok(if done.setup_failure.is_some() && done.hosts.is_empty() && flags.setup.is_some() {
            REFUSED
        } else {
            0
        })
    }
}
