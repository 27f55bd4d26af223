//! A run's workflow, and its two activities.
//!
//! The journal is the record, so a history holds only a run's id, its lease period, statuses and the codes of
//! errors. Open workflows are replayed against this code: change the order of its steps only under `patched`.

// The macros make public items.
#![allow(unreachable_pub)]

use std::{sync::Arc, time::Duration};

use provost_core::{ErrorCode, Problem, RunId, Status};
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, ContinueAsNewOptions, SyncWorkflowContext,
    WorkflowCancellationToken, WorkflowContext, WorkflowResult, WorkflowTermination,
    activities::{ActivityContext, ActivityError},
};

use crate::crew::{Crew, Errand};

/// A run's own limits end it. Temporal only insists on some bound.
const LONGEST_ACTIVITY: Duration = Duration::from_secs(365 * 24 * 3600);
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
/// The longest wait between two tries at a run that someone else still holds.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(10);
/// Another try would meet these again.
const HOPELESS: [ErrorCode; 3] = [ErrorCode::StateDamaged, ErrorCode::ContentRemoved, ErrorCode::NoRun];

#[derive(Clone, Serialize, Deserialize)]
pub struct RunInput {
    pub(crate) run: String,
    pub(crate) lease_ms: u64,
}

#[workflow]
#[derive(Default)]
pub struct RunWorkflow {
    is_woken: bool,
}

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "provost.run")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: RunInput) -> WorkflowResult<Status> {
        while !ctx.cancellation_token().is_cancelled() {
            if ctx.continue_as_new_suggested() {
                ctx.continue_as_new(order.clone(), ContinueAsNewOptions::default())?;
            }
            ctx.state_mut(|state| state.is_woken = false);
            match ctx.execute_activity(Activities::carry, order.run.clone(), options(&order, None)).await {
                // A worker that was stopping has handed it back.
                Ok(Status::Queued) => {}
                Ok(status) if status.is_final() && !ctx.state(|state| state.is_woken) => return Ok(status),
                // It waits for a person, and holds no worker meanwhile. Only a cancellation ends this early.
                Ok(_) => _ = ctx.wait_condition(|state| state.is_woken).await,
                Err(_) if ctx.cancellation_token().is_cancelled() => {}
                Err(error) => return Err(error.into()),
            }
        }
        let regardless = options(&order, Some(WorkflowCancellationToken::new()));
        ctx.execute_activity(Activities::cancel, order.run, regardless).await?;
        Err(WorkflowTermination::cancelled())
    }

    /// Something has been added to the run's journal.
    #[signal]
    pub fn wake(&mut self, _: &mut SyncWorkflowContext<Self>, _nothing: ()) {
        self.is_woken = true;
    }
}

/// A silent worker is given up on when its lease runs out, since nobody could take the run sooner.
fn options(order: &RunInput, token: Option<WorkflowCancellationToken>) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_ACTIVITY)
        .heartbeat_timeout(Duration::from_millis(order.lease_ms).max(3 * HEARTBEAT))
        .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_RETRY_WAIT).build())
        .maybe_cancellation_token(token)
        // Or else a run that a stopping worker hands back could be given straight to it again.
        .do_not_eagerly_execute(true)
        .build()
}

pub struct Activities(pub(crate) Arc<Crew>);

#[activities]
impl Activities {
    /// Takes the lease, reconciles what was in flight, and goes on until the run stops.
    #[activity(name = "provost.carry")]
    pub async fn carry(self: Arc<Self>, ctx: ActivityContext, run: String) -> Result<Status, ActivityError> {
        self.attend(&ctx, &run, Errand::Carry).await
    }

    #[activity(name = "provost.cancel")]
    pub async fn cancel(self: Arc<Self>, ctx: ActivityContext, run: String) -> Result<Status, ActivityError> {
        self.attend(&ctx, &run, Errand::Cancel).await
    }
}

impl Activities {
    /// The work goes on even if Temporal gives up on this attempt. The lease says who has the run, and the next
    /// attempt finds it held or finds it done.
    async fn attend(
        &self,
        ctx: &ActivityContext,
        run: &str,
        errand: Errand,
    ) -> Result<Status, ActivityError> {
        let run = RunId::parse(run).ok_or_else(|| failure(&Problem::new(ErrorCode::NoRun, "", "")))?;
        let mut ended = self.0.begin(run, errand);
        loop {
            match tokio::time::timeout(HEARTBEAT, &mut ended).await {
                Ok(Ok(ended)) => return ended.map_err(|problem| failure(&problem)),
                Ok(Err(_)) => return Err(failure(&Problem::new(ErrorCode::Bug, "", ""))),
                Err(_) => ctx.record_heartbeat(()).await?,
            }
        }
    }
}

/// A problem's message can quote a repository or a model, so only its code is passed on.
fn failure(problem: &Problem) -> ActivityError {
    let code = std::io::Error::other(problem.code.to_string());
    let is_hopeless = HOPELESS.contains(&problem.code);
    ActivityError::application(if is_hopeless {
        ApplicationFailure::non_retryable(code)
    } else {
        ApplicationFailure::new(code)
    })
}
