//! A kill at each point around an effect, judged by the service's own records.

use crate::{
    model::{Model, fix},
    range::{Broke, Range},
    service::{Service, Stall, submit},
};

pub(super) fn around_an_effect(range: &mut Range<'_>) -> Result<(), Broke> {
    for (stall, can_look_up, claim) in [
        (Stall::BeforeEffect, true, "killed before the effect, it happened once"),
        (Stall::AfterEffect, true, "killed after the effect, it happened once"),
        (
            Stall::AfterEffect,
            false,
            "with no way to look it up, it was not sent again and waits for a person",
        ),
        (Stall::BeforeConfirmation, true, "killed before the confirmation, it happened once"),
    ] {
        let (service, model) = (Service::start(Some(stall))?, Model::playing(vec![submit(), fix()])?);
        let lookup = if can_look_up { service.lookup() } else { String::new() };
        let task = range.task(&model, &format!("{}\napproval = 'auto'\n{lookup}", service.tool()))?;
        service.kill_at_the_stall(range.start(&["run", task])?)?;
        let resumed = range.provost(&["resume"])?;
        let status = if can_look_up { "completed" } else { "waiting_for_resolution" };
        range.check(service.effects() == 1 && resumed.text("/status") == status, claim);
    }
    Ok(())
}
