//! Calls the tools and checks of a program that embeds Provost.

use std::panic::{AssertUnwindSafe, catch_unwind};

use provost_core::{
    Artifact, CheckKind, Criteria, Digest, ErrorCode, Evidence, Objection, Problem, RunState,
};
use provost_sandbox::Error;
use provost_sinks::Sent;
use serde_json::Value;

use crate::{
    active_run::ActiveRun,
    extensions::{Call, Patch, ToolError},
};

/// The tool as the program has it now. The worker's next call of it is planned under that.
pub(super) fn own_definition(active: &mut ActiveRun<'_>, name: &str) -> Result<Digest, Problem> {
    let now = &active.session.extensions.tool(name)?.declaration;
    active
        .settings
        .own_tools
        .iter_mut()
        .filter(|known| known.name == name)
        .for_each(|known| known.clone_from(now));
    Ok(Artifact::json(now).digest())
}

pub(super) fn call_own(
    active: &ActiveRun<'_>,
    name: &str,
    input: &Value,
    operation: &str,
) -> Result<Sent, Problem> {
    let tool = active.session.extensions.tool(name)?;
    Ok(match catch_unwind(AssertUnwindSafe(|| (tool.act)(&Call { input, operation }))) {
        Ok(Ok(text)) => Sent::Confirmed(Vec::new(), active.as_result(text)),
        Ok(Err(ToolError::Failed(text))) => Sent::Failed(active.as_result(text)),
        Ok(Err(ToolError::Unknown(text))) => Sent::Unknown(active.as_result(text)),
        Err(_) => Sent::Unknown("The tool panicked.".into()),
    })
}

pub(super) fn run_own_checks(
    active: &mut ActiveRun<'_>,
    criteria: &Criteria,
    evidence: &mut Evidence,
    state: &RunState,
) -> Result<(), Error> {
    let (own, tree) = (&active.session.extensions, evidence.trees.patched.clone());
    for (index, check) in
        criteria.checks.iter().enumerate().filter(|(_, check)| check.kind == CheckKind::Custom)
    {
        let (judge, store) = (&own.check(&check.command)?.judge, &active.workspace(state)?.store);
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
                ErrorCode::CheckPanicked,
                format!("the check `{}` panicked", check.command),
                "mend it, then resume",
            )
        };
        let said = catch_unwind(AssertUnwindSafe(|| judge(&patch))).map_err(panicked)?;
        // A file that could not be read must not pass for one that is absent.
        patch.trouble.into_inner().map_or(Ok(()), Err)?;
        let reason = said.err().map(|reason| active.as_result(reason));
        evidence.objections.push(Objection { check: index, reason });
    }
    Ok(())
}
