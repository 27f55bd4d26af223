//! The tools and checks that an embedding program has added, and how they enter a run's settings.

use std::sync::Arc;

use provost_config::{CheckLayer, Layer, Settings, ToolDeclaration, check_name};
use provost_core::{CheckKind, ErrorCode, Problem};
use provost_sinks::Schema;

mod check;
mod tool;

pub use check::{Check, Patch};
pub use tool::{Call, Tool, ToolError};

/// The tools and checks of a program that embeds Provost.
#[derive(Clone, Default)]
pub struct Extensions {
    pub tools: Vec<Arc<Tool>>,
    pub checks: Vec<Arc<Check>>,
}

fn bad(message: String) -> Problem {
    Problem::new(ErrorCode::BadSettings, message, "")
}

fn absent(kind: &str, name: &str) -> Problem {
    let message =
        format!("the {kind} `{name}` belongs to a program that embeds Provost, and this one lacks it");
    Problem::new(ErrorCode::NotInProgram, message, "go on with the program that started the run")
}

impl Extensions {
    pub(crate) fn tool(&self, name: &str) -> Result<&Tool, Problem> {
        self.tools
            .iter()
            .find(|tool| tool.declaration.name == name)
            .map(Arc::as_ref)
            .ok_or_else(|| absent("tool", name))
    }

    pub(crate) fn check(&self, name: &str) -> Result<&Check, Problem> {
        self.checks
            .iter()
            .find(|check| check.name == name)
            .map(Arc::as_ref)
            .ok_or_else(|| absent("check", name))
    }

    pub(crate) fn add_checks(&self, requested: &mut Layer) -> Result<(), Problem> {
        if requested.check.iter().any(|check| check.kind == CheckKind::Custom) {
            return Err(bad("a check of kind \"custom\" can be added only through the Rust API".into()));
        }
        for (place, check) in self.checks.iter().enumerate() {
            if self.checks[..place].iter().any(|other| other.name == check.name) {
                return Err(bad(format!("two checks are called `{}`", check.name)));
            }
            requested.check.push(CheckLayer {
                kind: CheckKind::Custom,
                command: Some(check.name.clone()),
                ..CheckLayer::default()
            });
        }
        Ok(())
    }

    pub(crate) fn declare(&self, settings: &Settings) -> Result<Vec<ToolDeclaration>, Problem> {
        let mut names = settings.outside_tools();
        for ToolDeclaration { name, schema, .. } in self.tools.iter().map(|tool| &tool.declaration) {
            check_name("tool", name)?;
            Schema::new(schema).map_err(|why| bad(format!("the schema of `{name}`: {why}")))?;
            if schema["type"] != "object" {
                return Err(bad(format!("the schema of `{name}` must have the type \"object\"")));
            } else if names.contains(name) {
                return Err(bad(format!("two tools are called `{name}`")));
            } else if settings.hosted().is_some() {
                return Err(bad(format!("a hosted agent has its own tools, so `{name}` would not reach it")));
            }
            names.push(name.clone());
        }
        Ok(self.tools.iter().map(|tool| tool.declaration.clone()).collect())
    }
}
