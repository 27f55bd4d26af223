//! Runs as OpenTelemetry traces, in OTLP's JSON encoding, under the ids that their records carry. No prompt,
//! argument or output is included. The GenAI conventions are still in development, so their names are only here.

use provost_core::{Action, Event, ModelTerms, Observation, OpState, RunId, RunState, Status};
use provost_journal::{Error, Journal, step_id};
use serde_json::{Value, json};

use crate::record::Record;

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

#[derive(Default)]
struct Span {
    trace: String,
    id: String,
    name: String,
    kind: u8,
    start_ms: i64,
    end_ms: i64,
    attributes: Vec<Value>,
    error: Option<String>,
}

impl Span {
    fn text(&mut self, key: &str, text: impl ToString) {
        self.attributes.push(json!({"key": key, "value": {"stringValue": text.to_string()}}));
    }

    fn count(&mut self, key: &str, count: u64) {
        self.attributes.push(json!({"key": key, "value": {"intValue": count.to_string()}}));
    }

    fn operation(&mut self, operation: &str, subject: &str, kind: u8) {
        (self.name, self.kind) = (format!("{operation} {subject}"), kind);
        self.text("gen_ai.operation.name", operation);
    }

    fn model(&mut self, model: &ModelTerms) {
        // The conventions name the flavour of the API, which a compatible server shares.
        let provider = match model.api.as_str() {
            "messages" => "anthropic",
            "chat" | "responses" => "openai",
            other => other,
        };
        self.text("gen_ai.provider.name", provider);
        self.text("gen_ai.request.model", &model.name);
    }

    fn into_json(mut self, parent: Option<&str>) -> Value {
        self.error.clone().into_iter().for_each(|error| self.text("error.type", error));
        let nanos = |ms: i64| format!("{}", i128::from(ms) * 1_000_000);
        json!({
            "traceId": self.trace, "spanId": self.id, "parentSpanId": parent.unwrap_or_default(), "name": self.name,
            "kind": self.kind, "startTimeUnixNano": nanos(self.start_ms), "endTimeUnixNano": nanos(self.end_ms.max(self.start_ms)),
            "attributes": self.attributes, "status": self.error.map_or(json!({}), |_| json!({"code": STATUS_ERROR})),
        })
    }
}

/// Exports each of `runs` as a trace. A child's trace is linked to its parent's.
pub fn otlp(journal: &Journal, runs: &[RunId]) -> Result<Value, Error> {
    let (mut spans, mut roots, mut version) = (Vec::new(), Vec::<(&RunId, Value)>::new(), String::new());
    for run in runs {
        let (state, root, operations) = trace(journal, run)?;
        spans.extend(operations.into_iter().map(|span| span.into_json(Some(&root.id))));
        let (link, mut root) = (json!({"traceId": root.trace, "spanId": root.id}), root.into_json(None));
        let parent =
            roots.iter().filter(|(other, _)| state.parent().is_some_and(|parent| parent.run == **other));
        root["links"] = parent.map(|(_, link)| link.clone()).collect();
        spans.push(root);
        roots.push((run, link));
        version = state.terms.provost;
    }
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "provost"}}]});
    let scope = json!({"name": "provost", "version": version});
    Ok(json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": spans}]}]}))
}

fn trace(journal: &Journal, run: &RunId) -> Result<(RunState, Span, Vec<Span>), Error> {
    let (mut root, mut spans, mut model, mut sinks) = (Span::default(), Vec::<Span>::new(), None, Vec::new());
    let state = journal.replay(run, |entry| {
        let opened = || {
            let (params, start_ms) = (Record::of(entry).params, entry.ts_ms);
            Span { trace: params.trace, id: params.span, kind: INTERNAL, start_ms, ..Span::default() }
        };
        match (&entry.event, spans.last_mut()) {
            (Event::Started { terms, .. }, _) => (root, model) = (opened(), terms.model.clone()),
            (Event::Resumed { terms }, _) => model = terms.model.clone(),
            (Event::Planned { effect, .. }, _) => sinks.push(effect.sink.name().to_owned()),
            (Event::Decided { action, ruling, .. }, _) => {
                let mut span = opened();
                describe(&mut span, action, model.as_ref(), &sinks);
                span.text("gen_ai.conversation.id", run);
                span.text("provost.record", step_id(run, entry.seq));
                span.text("provost.decision", ruling.decision.name());
                span.text("provost.rule", &ruling.rule);
                span.error = (ruling.decision == provost_core::Decision::Deny).then(|| "denied".into());
                spans.push(span);
            }
            (Event::Observed { observation, .. }, Some(span)) => {
                span.end_ms = entry.ts_ms;
                conclude(span, observation);
            }
            _ => {}
        }
        root.end_ms = entry.ts_ms;
        Ok(())
    })?;
    match &state.terms.model {
        Some(model) => {
            root.operation("invoke_agent", state.agent(), INTERNAL);
            root.model(model);
            root.text("gen_ai.agent.name", state.agent());
        }
        None => root.operation("invoke_workflow", "verify", INTERNAL),
    }
    root.text("gen_ai.conversation.id", run);
    root.text("provost.status", state.status.name());
    root.count("provost.cost.micro_usd", state.usage.money.0);
    let failure = state.stop.as_ref().filter(|stop| matches!(stop.status, Status::Failed | Status::Blocked));
    root.error = failure.map(|stop| stop.why.code.to_string());
    Ok((state, root, spans))
}

fn describe(span: &mut Span, action: &Action, model: Option<&ModelTerms>, sinks: &[String]) {
    let mut tool = |name: &str| {
        span.operation("execute_tool", name, INTERNAL);
        span.text("gen_ai.tool.name", name);
    };
    match (action, model) {
        (Action::Tool { tool: name, .. }, _) => tool(name),
        (Action::Delegate { .. }, _) => tool("delegate"),
        (Action::Send { effect }, _) => tool(&sinks[effect.0 as usize - 1]),
        (
            Action::Model { .. } | Action::Relay { .. } | Action::Summarise | Action::Opine { .. },
            Some(model),
        ) => {
            span.operation("chat", &model.name, CLIENT);
            span.model(model);
            let cap = if let Action::Relay { output_cap, .. } = action {
                *output_cap
            } else {
                model.max_output_tokens
            };
            span.count("gen_ai.request.max_tokens", cap);
        }
        _ => span.name = json!(action)["kind"].as_str().unwrap_or_default().into(),
    }
}

fn conclude(span: &mut Span, observation: &Observation) {
    match observation {
        Observation::Reply { tokens: Some(tokens), .. }
        | Observation::Relayed { tokens: Some(tokens), .. }
        | Observation::Opinion { tokens: Some(tokens), .. }
        | Observation::Summary { tokens: Some(tokens), .. } => {
            span.count("gen_ai.usage.input_tokens", tokens.total() - tokens.output);
            span.count("gen_ai.usage.output_tokens", tokens.output);
            span.count("gen_ai.usage.cache_read.input_tokens", tokens.cache_read);
            span.count("gen_ai.usage.cache_write.input_tokens", tokens.cache_write);
        }
        Observation::Verdict { outcome, tree, .. } => {
            span.text("provost.verdict", outcome.label());
            span.text("provost.tree", tree);
        }
        Observation::ModelFailed { fault, .. } | Observation::Unavailable { fault } => {
            span.error = Some(fault.code.to_string())
        }
        Observation::Tool { error, .. } => span.error.clone_from(error),
        other => {
            span.error = Some(other.state())
                .filter(|state| *state != OpState::Confirmed)
                .map(|state| state.name().into())
        }
    }
}
