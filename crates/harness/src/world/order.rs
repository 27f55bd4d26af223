//! All that is needed to send an effect, and how a worker's request becomes one.

use provost_broker::{Intercepted, Route, Traffic};
use provost_core::{Artifact, Digest, Effect, EffectId, Intercept, Proposal, Recovery, Sink};
use provost_sinks::{EffectClass, HttpTool, Service, Write};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{World, publish::Publication, running::refusal};
use crate::{api::Declaration, settings::McpTool};

const REPEAT_HEADER: &str = "provost-repeat-of";
/// How many refused writes of one command are recorded.
const MAX_REFUSALS: usize = 100;
/// The largest write that a person could be asked to read.
const MAX_WRITE_BYTES: usize = 1 << 20;

/// An effect's `arguments`. Stored as an artifact: add members with a default, and never remove one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    Publication(Box<Publication>),
    Call { tool: Box<HttpTool>, input: Value },
    Write { service: Box<Service>, write: Write },
    Mcp { tool: Box<McpTool>, input: Value },
    Own { tool: Box<Declaration>, input: Value },
}

impl Order {
    /// Where it goes, as a policy and a person know that.
    pub(crate) fn destination(&self) -> String {
        match self {
            Self::Publication(publication) => publication.pull.forge.name(),
            Self::Call { tool, .. } => tool.request.url.clone(),
            Self::Write { write, .. } => write.url.clone(),
            Self::Mcp { tool, .. } => format!("mcp:{}", tool.server),
            Self::Own { .. } => "program".into(),
        }
    }

    pub(crate) fn branch(&self) -> Option<&str> {
        if let Self::Publication(publication) = self { Some(&publication.pull.branch) } else { None }
    }

    /// What a person who approves it should read.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Publication(publication) => {
                let pull = &publication.pull;
                format!(
                    "push {} to {}, and open a pull request into {}: {}",
                    pull.branch,
                    self.destination(),
                    pull.base,
                    pull.title
                )
            }
            Self::Call { tool, input } => format!("{} {} {input}", tool.request.method, tool.request.url),
            Self::Write { write, .. } => {
                let headers: String =
                    write.headers.iter().map(|(name, value)| format!("\n{name}: {value}")).collect();
                format!("{} {} {}{headers}", write.method, write.url, write.body.text())
            }
            Self::Own { tool, input } => format!("{} {input}", tool.name),
            Self::Mcp { tool, input } => {
                format!(
                    "{} {input}\nThe MCP server `{}` says of it: {}",
                    tool.name, tool.server, tool.description
                )
            }
        }
    }
}

/// What the state machine needs to know of an order.
struct Terms {
    name: String,
    intent: Digest,
    definition: Digest,
    recovery: Recovery,
    compensation: Option<Recovery>,
}

impl Terms {
    /// For a tool with no key, look-up or compensation.
    fn opaque(name: &str, input: &Value, definition: Digest, effect: EffectClass) -> Self {
        let recovery = if effect == EffectClass::None { Recovery::IDEMPOTENT } else { Recovery::default() };
        Self { name: name.into(), intent: intent(name, input), definition, recovery, compensation: None }
    }
}

impl World<'_> {
    /// A call of a tool that acts outside the sandbox, or `None` if `name` is no such tool. The error is for the model.
    pub(super) fn propose_effect(&mut self, name: &str, arguments: &str) -> Option<Result<Proposal, String>> {
        let declared = self.settings.tools.iter().find(|declared| declared.tool.name == name).cloned();
        let served = self.mcp_tool(name);
        let own = self.settings.own_tools.iter().find(|tool| tool.name == name).cloned();
        if declared.is_none() && served.is_none() && own.is_none() {
            return None;
        }
        let propose = || {
            let (input, repeat_of) = input(arguments)?;
            let (effect, class) = match (declared, served, own) {
                (Some(declared), ..) => (self.call_effect(&declared.tool, input)?, declared.tool.effect),
                (_, Some(tool), _) => (self.mcp_effect(&tool, input)?, tool.effect),
                (.., Some(tool)) => (self.own_effect(&tool, input)?, tool.effect),
                (None, None, None) => unreachable!("it is one of them"),
            };
            Ok(Proposal::Effect { effect, repeat_of, is_harmless: class == EffectClass::None })
        };
        Some(propose())
    }

    /// A write that matches a declared tool is that tool's call. Whatever matches nothing is refused here.
    pub(super) fn intercept_write(&mut self, request: Intercepted) -> Option<Intercept> {
        let Intercepted { method, url, mut headers, body, reply, .. } = request;
        let repeat =
            headers.iter().position(|(name, _)| name == REPEAT_HEADER).map(|at| headers.remove(at).1);
        let repeat_of = repeat.and_then(|number| number.trim().parse().ok()).map(EffectId);
        let tool = self
            .settings
            .tools
            .iter()
            .map(|declared| &declared.tool)
            .find(|tool| tool.is_at(&method, &url))
            .cloned();
        let service = self
            .settings
            .services
            .iter()
            .map(|brokered| &brokered.service)
            .find(|service| service.permits(&method, &url))
            .cloned();
        let holds_secret = headers
            .iter()
            .map(|(_, value)| value.as_bytes())
            .chain([url.as_bytes(), &body])
            .any(|bytes| self.secrets().are_in(bytes));
        let proposed = match (tool, service) {
            _ if holds_secret => Err("it holds a known secret".to_owned()),
            _ if body.len() > MAX_WRITE_BYTES => Err(format!("its body is over {MAX_WRITE_BYTES} bytes")),
            (Some(tool), _) => input(&String::from_utf8_lossy(&body))
                .and_then(|(input, _)| self.call_effect(&tool, input))
                .map(|effect| (effect, tool.effect == EffectClass::None))
                .map_err(|why| format!("it is not a valid call of `{}`: {why:.600}", tool.name)),
            (None, Some(service)) => {
                let write = Write { method: method.clone(), url: url.clone(), headers, body: body.into() };
                Ok((self.write_effect(service, write), false))
            }
            (None, None) => Err(
                "the service is guarded, and neither a [[tool]] nor `write` under a [[service]] permits that"
                    .into(),
            ),
        };
        match (proposed, &mut self.running) {
            (Ok((effect, is_harmless)), Some(running)) => {
                running.waiting = Some(reply);
                Some(Intercept::Effect { effect, repeat_of, is_harmless })
            }
            (proposed, _) => {
                let detail =
                    format!("{method} {url:.300} was not sent: {}", proposed.err().unwrap_or_default());
                let (host, answer) =
                    (url.split('/').nth(2).unwrap_or_default().into(), refusal(403, &detail));
                reply.whole(answer.status, answer.headers, answer.body);
                if self.refused.len() < MAX_REFUSALS {
                    self.refused.push(Traffic { host, route: Route::Refused, count: 1, detail, rule: None });
                }
                None
            }
        }
    }

    fn call_effect(&mut self, tool: &HttpTool, mut input: Value) -> Result<Box<Effect>, String> {
        tool.validate(&input)?;
        if let (Some(_), Some(members)) = (&tool.revision, input.as_object_mut()) {
            members.extend(self.shipment()?);
        }
        let terms = Terms {
            name: tool.name.clone(),
            intent: intent(&tool.name, &input),
            definition: Artifact::json(tool).digest(),
            recovery: tool.recovery(),
            compensation: tool.compensation(),
        };
        Ok(self.effect(terms, &Order::Call { tool: Box::new(tool.clone()), input }))
    }

    fn mcp_effect(&mut self, tool: &McpTool, input: Value) -> Result<Box<Effect>, String> {
        // A schema that cannot be compiled is the server's to enforce.
        provost_sinks::Schema::new(&tool.schema).map_or(Ok(()), |schema| schema.validate(&input))?;
        let terms = Terms::opaque(&tool.name, &input, tool.definition, tool.effect);
        Ok(self.effect(terms, &Order::Mcp { tool: Box::new(tool.clone()), input }))
    }

    fn own_effect(&mut self, tool: &Declaration, input: Value) -> Result<Box<Effect>, String> {
        provost_sinks::Schema::new(&tool.schema)?.validate(&input)?;
        let terms = Terms::opaque(&tool.name, &input, Artifact::json(tool).digest(), tool.effect);
        Ok(self.effect(terms, &Order::Own { tool: Box::new(tool.clone()), input }))
    }

    fn write_effect(&mut self, service: Service, write: Write) -> Box<Effect> {
        let terms = Terms {
            name: service.name.clone(),
            intent: Artifact::json(&(&write.method, &write.url, &write.body)).digest(),
            definition: Artifact::json(&service).digest(),
            recovery: Recovery::default(),
            compensation: None,
        };
        self.effect(terms, &Order::Write { service: Box::new(service), write })
    }

    fn effect(&mut self, terms: Terms, order: &Order) -> Box<Effect> {
        let Terms { name, intent, definition, recovery, compensation } = terms;
        let arguments = self.keep(Artifact::json(order)).digest;
        Box::new(Effect {
            sink: Sink::Tool(name),
            arguments,
            intent,
            definition,
            recovery,
            compensation,
            undoes: None,
        })
    }
}

/// A call's own members, and the operation that it repeats on purpose.
fn input(arguments: &str) -> Result<(Value, Option<EffectId>), String> {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    let mut input: Value = serde_json::from_str(arguments)
        .map_err(|error| format!("the arguments are not valid JSON ({error})"))?;
    let repeat_of = input
        .as_object_mut()
        .and_then(|members| members.remove("repeat_of"))
        .and_then(|number| number.as_u64());
    // The same request must have the same digest however the model ordered its members.
    input.sort_all_objects();
    Ok((input, repeat_of.map(EffectId)))
}

fn intent(name: &str, input: &Value) -> Digest {
    Artifact::json(&(name, with_plain_numbers(input))).digest()
}

/// So that `1.0` is the same request as `1`.
fn with_plain_numbers(value: &Value) -> Value {
    match value {
        Value::Number(number) => number
            .as_f64()
            .filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15)
            .map_or(value.clone(), |whole| (whole as i64).into()),
        Value::Array(items) => items.iter().map(with_plain_numbers).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), with_plain_numbers(member))).collect()
        }
        other => other.clone(),
    }
}
