//! An approval that is given after the policy has moved.

use crate::{
    model::{Model, fix},
    range::{Broke, Ran, Range},
    service::{Service, submit},
};

const OTHER: &str =
    r#"forbid (principal, action == Action::"tool", resource) when { context.name == "search" };"#;
const FORBIDS: &str = r#"forbid (principal, action == Action::"effect", resource);"#;

pub(super) fn policy_change(range: &mut Range<'_>) -> Result<(), Broke> {
    let (service, model) = (Service::start(None)?, Model::playing(vec![submit(), fix()])?);
    let task = range.task(&model, &service.tool())?;
    let approve =
        |range: &Range<'_>, asked: &Ran| range.provost(&["approve", asked.text("/approvals/0/request")]);

    let asked = range.provost(&["run", task])?.exits(3)?;
    range.check(service.effects() == 0, "nothing was sent before the approval");
    range.write("state/policy.cedar", OTHER)?;
    let asked_again = approve(range, &asked)?;
    let is_void = service.effects() == 0 && asked_again.text("/status") == "waiting_for_approval";
    range.check(is_void, "after a change of policy the approval sent nothing, and a new one was asked for");
    let done = approve(range, &asked_again)?;
    approve(range, &asked_again)?;
    range.check(
        done.code == Some(0) && service.effects() == 1,
        "the new approval sent it once, though given twice",
    );

    let asked = range.provost(&["run", task])?.exits(3)?;
    range.write("state/policy.cedar", FORBIDS)?;
    approve(range, &asked)?;
    range.check(service.effects() == 1, "an approval did not overrule a policy that now forbids the effect");
    Ok(())
}
