//! Calls the tools and checks of a program that embeds Provost.

use std::panic::{AssertUnwindSafe, catch_unwind};

use provost_core::{Artifact, CheckKind, Criteria, Digest, Evidence, Objection, Problem, Task};
use provost_sandbox::Error;
use provost_sinks::Sent;
use serde_json::Value;

use super::World;
use crate::api::{Call, Patch, ToolError};

impl World<'_> {
    /// The tool as the program has it now. The worker's next call of it is planned under that.
    pub(super) fn own_definition(&mut self, name: &str) -> Result<Digest, Problem> {
        let now = &self.provost.own.tool(name)?.declaration;
        self.settings
            .own_tools
            .iter_mut()
            .filter(|known| known.name == name)
            .for_each(|known| known.clone_from(now));
        Ok(Artifact::json(now).digest())
    }

    pub(super) fn call_own(&self, name: &str, input: &Value, operation: &str) -> Result<Sent, Problem> {
        let tool = self.provost.own.tool(name)?;
        Ok(match catch_unwind(AssertUnwindSafe(|| (tool.act)(&Call { input, operation }))) {
            Ok(Ok(text)) => Sent::Confirmed(Vec::new(), self.as_result(text)),
            Ok(Err(ToolError::Failed(text))) => Sent::Failed(self.as_result(text)),
            Ok(Err(ToolError::Unknown(text))) => Sent::Unknown(self.as_result(text)),
            Err(_) => Sent::Unknown("The tool panicked.".into()),
        })
    }

    pub(super) fn run_own_checks(
        &mut self,
        criteria: &Criteria,
        evidence: &mut Evidence,
        task: &Task,
    ) -> Result<(), Error> {
        let (own, tree) = (&self.provost.own, evidence.trees.patched.clone());
        for (index, check) in
            criteria.checks.iter().enumerate().filter(|(_, check)| check.kind == CheckKind::Custom)
        {
            let (judge, store) = (&own.check(&check.command)?.judge, &self.site(task)?.store);
            let diff = String::from_utf8_lossy(&store.patch(&store.base().tree, &tree)?).into_owned();
            let patch = Patch {
                diff,
                paths: &evidence.changed_paths,
                files: store.list(&tree)?,
                store,
                trouble: Default::default(),
            };
            let panicked = |_| {
                Problem::new(
                    "check_panicked",
                    format!("the check `{}` panicked", check.command),
                    "mend it, then resume",
                )
            };
            let said = catch_unwind(AssertUnwindSafe(|| judge(&patch))).map_err(panicked)?;
            // A file that could not be read must not pass for one that is absent.
            patch.trouble.into_inner().map_or(Ok(()), Err)?;
            let reason = said.err().map(|reason| self.as_result(reason));
            evidence.objections.push(Objection { check: index, reason });
        }
        Ok(())
    }
}
