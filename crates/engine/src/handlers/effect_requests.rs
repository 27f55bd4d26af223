//! All that is needed to send an effect, and how a worker's request becomes one.

use provost_broker::{Intercepted, Replier, Route, Traffic};
use provost_config::{McpTool, ToolDeclaration};
use provost_core::{Artifact, Digest, Effect, EffectId, Intercept, Proposal, Recovery, Sink};
use provost_home::stored::EffectRequest;
use provost_sinks::{EffectClass, HttpTool, Service, Write};
use serde_json::Value;

use crate::{
    active_run::ActiveRun,
    handlers::{deployments::deployment_input, intercepts::refusal, mcp::mcp_tool},
};

const REPEAT_HEADER: &str = "provost-repeat-of";
/// The largest write that a person could be asked to read.
const MAX_WRITE_BYTES: usize = 1 << 20;

/// What the state machine needs to know of an effect request.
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

/// A call of a tool that acts outside the sandbox, or `None` if `name` is no such tool. The error is for the model.
pub(super) fn propose_effect(
    active: &mut ActiveRun<'_>,
    name: &str,
    arguments: &str,
) -> Option<Result<Proposal, String>> {
    let declared = active.settings.tools.iter().find(|declared| declared.tool.name == name).cloned();
    let served = mcp_tool(active, name);
    let own = active.settings.own_tools.iter().find(|tool| tool.name == name).cloned();
    if declared.is_none() && served.is_none() && own.is_none() {
        return None;
    }
    let propose = || {
        let (input, repeat_of) = input(arguments)?;
        let (effect, class) = match (declared, served, own) {
            (Some(declared), ..) => (call_effect(active, &declared.tool, input)?, declared.tool.effect),
            (_, Some(tool), _) => (mcp_effect(active, &tool, input)?, tool.effect),
            (.., Some(tool)) => (own_effect(active, &tool, input)?, tool.effect),
            (None, None, None) => unreachable!("it is one of them"),
        };
        Ok(Proposal::Effect { effect, repeat_of, is_harmless: class == EffectClass::None })
    };
    Some(propose())
}

/// A write that matches a declared tool is that tool's call. Whatever matches nothing is refused here.
pub(super) fn intercept_write(
    active: &mut ActiveRun<'_>,
    request: Intercepted,
) -> Result<(Intercept, Replier), Traffic> {
    let Intercepted { method, url, mut headers, body, reply, .. } = request;
    let repeat = headers.iter().position(|(name, _)| name == REPEAT_HEADER).map(|at| headers.remove(at).1);
    let repeat_of = repeat.and_then(|number| number.trim().parse().ok()).map(EffectId);
    let tool = active
        .settings
        .tools
        .iter()
        .map(|declared| &declared.tool)
        .find(|tool| tool.is_at(&method, &url))
        .cloned();
    let service = active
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
        .any(|bytes| active.secrets().are_in(bytes));
    let proposed = match (tool, service) {
        _ if holds_secret => Err("it holds a known secret".to_owned()),
        _ if body.len() > MAX_WRITE_BYTES => Err(format!("its body is over {MAX_WRITE_BYTES} bytes")),
        (Some(tool), _) => input(&String::from_utf8_lossy(&body))
            .and_then(|(input, _)| call_effect(active, &tool, input))
            .map(|effect| (effect, tool.effect == EffectClass::None))
            .map_err(|why| format!("it is not a valid call of `{}`: {why:.600}", tool.name)),
        (None, Some(service)) => {
            let write = Write { method: method.clone(), url: url.clone(), headers, body: body.into() };
            Ok((write_effect(active, service, write), false))
        }
        (None, None) => {
            Err("the service is guarded, and neither a [[tool]] nor `write` under a [[service]] permits that"
                .into())
        }
    };
    match proposed {
        Ok((effect, is_harmless)) => Ok((Intercept::Effect { effect, repeat_of, is_harmless }, reply)),
        Err(why) => {
            let detail = format!("{method} {url:.300} was not sent: {why}");
            let (host, answer) = (url.split('/').nth(2).unwrap_or_default().into(), refusal(403, &detail));
            reply.whole(answer.status, answer.headers, answer.body);
            Err(Traffic { host, route: Route::Refused, count: 1, detail, rule: None })
        }
    }
}

fn call_effect(active: &mut ActiveRun<'_>, tool: &HttpTool, mut input: Value) -> Result<Box<Effect>, String> {
    tool.validate(&input)?;
    if let (Some(_), Some(members)) = (&tool.revision, input.as_object_mut()) {
        members.extend(deployment_input(active)?);
    }
    let terms = Terms {
        name: tool.name.clone(),
        intent: intent(&tool.name, &input),
        definition: Artifact::json(tool).digest(),
        recovery: tool.recovery(),
        compensation: tool.compensation(),
    };
    Ok(plan_effect(active, terms, &EffectRequest::Call { tool: Box::new(tool.clone()), input }))
}

fn mcp_effect(active: &mut ActiveRun<'_>, tool: &McpTool, input: Value) -> Result<Box<Effect>, String> {
    // A schema that cannot be compiled is the server's to enforce.
    provost_sinks::Schema::new(&tool.schema).map_or(Ok(()), |schema| schema.validate(&input))?;
    let terms = Terms::opaque(&tool.name, &input, tool.definition, tool.effect);
    Ok(plan_effect(active, terms, &EffectRequest::Mcp { tool: Box::new(tool.clone()), input }))
}

fn own_effect(
    active: &mut ActiveRun<'_>,
    tool: &ToolDeclaration,
    input: Value,
) -> Result<Box<Effect>, String> {
    provost_sinks::Schema::new(&tool.schema)?.validate(&input)?;
    let terms = Terms::opaque(&tool.name, &input, Artifact::json(tool).digest(), tool.effect);
    Ok(plan_effect(active, terms, &EffectRequest::Own { tool: Box::new(tool.clone()), input }))
}

fn write_effect(active: &mut ActiveRun<'_>, service: Service, write: Write) -> Box<Effect> {
    let terms = Terms {
        name: service.name.clone(),
        intent: Artifact::json(&(&write.method, &write.url, &write.body)).digest(),
        definition: Artifact::json(&service).digest(),
        recovery: Recovery::default(),
        compensation: None,
    };
    plan_effect(active, terms, &EffectRequest::Write { service: Box::new(service), write })
}

fn plan_effect(active: &mut ActiveRun<'_>, terms: Terms, request: &EffectRequest) -> Box<Effect> {
    let Terms { name, intent, definition, recovery, compensation } = terms;
    let arguments = active.keep(Artifact::json(request)).digest;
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

/// Rewrites whole numbers without a fraction, so that `1.0` is the same request as `1`.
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
