//! Asks the model, and validates what it proposes.

use provost_core::{Artifact, Observation, Problem, Proposal, Retry, Tokens};
use provost_models::{Reply, Stop, ToolCall};
use provost_sandbox::Error;
use provost_tools::Call;

use super::World;
use crate::{context::Context, progress::Progress};

/// The most calls that are run from one reply.
const MAX_CALLS_PER_REPLY: usize = 128;

impl World<'_> {
    pub(super) fn ask(&mut self, context: Option<&Context>) -> Result<Observation, Error> {
        if self.client.is_none() {
            self.client = self.provost.client(&self.settings)?;
        }
        let (Some(client), Some(context), session) = (&mut self.client, context, self.session) else {
            return Err(Problem::new("no_model", "the run has no model", "").into());
        };
        let mut on_text = |text: &str| (session.progress)(Progress::Text(text));
        Ok(match client.call(context.conversation(), &mut on_text, &|| session.halt.is_raised()) {
            Ok(completion) => {
                self.show(Progress::Answered(None));
                self.reply(&completion.reply, completion.tokens)
            }
            Err(error) => {
                let problem = Problem::new(error.code, error.message, error.hint);
                let retry = match error.retry_after {
                    _ if session.halt.is_raised() => Retry::Interrupted,
                    _ if !error.retryable => Retry::Never,
                    Some(wait) => Retry::AfterMs(wait.as_millis() as u64),
                    None => Retry::Backoff,
                };
                self.show(Progress::Answered(
                    Some(&problem).filter(|_| !matches!(retry, Retry::Never | Retry::Interrupted)),
                ));
                Observation::ModelFailed {
                    fault: self.fault(&problem),
                    retry,
                    maybe_billed: error.maybe_billed,
                }
            }
        })
    }

    fn reply(&mut self, reply: &Reply, tokens: Option<Tokens>) -> Observation {
        let mut proposals = Vec::new();
        for (index, call) in reply.calls().iter().enumerate() {
            let proposal = self.validate(index, call);
            proposals.push(
                proposal.unwrap_or_else(|error| Proposal::Invalid { error: self.keep(Artifact::new(error)) }),
            );
        }
        let unfinished = matches!(reply.stop(), Stop::OutputCap | Stop::Paused);
        Observation::Reply { reply: self.keep(Artifact::json(reply)), tokens, proposals, unfinished }
    }

    /// The error is for the model.
    fn validate(&mut self, index: usize, call: &ToolCall) -> Result<Proposal, String> {
        if !call.complete {
            return Err("This call was cut off by the limit on a reply's length, so nothing was run. Send it in smaller pieces.".into());
        } else if index >= MAX_CALLS_PER_REPLY {
            return Err(format!(
                "A turn may hold at most {MAX_CALLS_PER_REPLY} calls, so this one was not run."
            ));
        } else if let Some(tool) =
            self.settings.tools.iter().find(|declared| declared.tool.name == call.name).cloned()
        {
            let invalid = |why| format!("Invalid call of `{}`: {why:.600}. Nothing was sent.", call.name);
            return self.propose_effect(tool.tool, &call.arguments).map_err(invalid);
        }
        let valid = Call::parse(&call.name, &call.arguments)?;
        Ok(match valid.summary() {
            Some(summary) => Proposal::Finish { summary: self.keep(Artifact::new(summary)).digest },
            None => {
                Proposal::Tool { tool: call.name.clone(), arguments: self.keep(valid.arguments()).digest }
            }
        })
    }
}
