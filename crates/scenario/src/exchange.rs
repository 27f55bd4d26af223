//! Makes a scenario's requests in order, and holds each reply against what was asked of it.

use std::collections::BTreeMap;

use provost_core::Exchange;
use serde_json::Value;

use crate::Played;

const MAX_QUOTED_CHARS: usize = 600;

/// A request with its placeholders filled.
pub struct Sent {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

pub struct AppResponse {
    pub status: u16,
    pub body: String,
}

/// `send`'s inner error fails that one request. `saved` has the placeholders that are known from the start.
pub fn run_exchanges<E>(
    exchanges: &[Exchange],
    mut saved: BTreeMap<String, String>,
    played: &mut Played,
    mut send: impl FnMut(&Sent) -> Result<Result<AppResponse, String>, E>,
) -> Result<(), E> {
    for exchange in exchanges {
        let sent = request(exchange, &saved);
        // Sent as it is, it could match nothing and so pass.
        let unknown =
            sent.path.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(name, _)| name);
        let answer = match unknown {
            Some(name) => Err(format!("nothing has been saved as `{name}`")),
            None => send(&sent)?,
        };
        let outcome = answer.and_then(|answer| {
            let quoted = format!("{} {:.MAX_QUOTED_CHARS$}", answer.status, answer.body.trim());
            played.log += &format!("{} {} {}\n{quoted}\n", sent.method, sent.path, sent.body);
            judge(exchange, &answer, &mut saved).map_err(|why| format!("{why}\nThe reply was {quoted}"))
        });
        played.record(&exchange.name, outcome.map_err(|why| format!("{} {}: {why}", sent.method, sent.path)));
    }
    Ok(())
}

fn request(exchange: &Exchange, saved: &BTreeMap<String, String>) -> Sent {
    let escaped = saved
        .iter()
        .map(|(name, value)| (name.clone(), form_urlencoded::byte_serialize(value.as_bytes()).collect()));
    // A saved value comes from the application, and must not add a line to a request.
    let one_line = |text: &str| fill(text, saved).replace(['\r', '\n'], " ");
    let mut headers: Vec<_> =
        exchange.headers.iter().map(|(name, value)| (name.clone(), one_line(value))).collect();
    let (kind, body) = match (&exchange.json, &exchange.form) {
        (Some(json), _) => (Some("application/json"), fill_json(json, saved).to_string()),
        (None, Some(form)) => {
            let pairs = form.iter().map(|(name, value)| (name, fill(value, saved)));
            (
                Some("application/x-www-form-urlencoded"),
                form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish(),
            )
        }
        (None, None) => (None, String::new()),
    };
    let is_typed = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    headers.extend(kind.filter(|_| !is_typed).map(|kind| ("Content-Type".into(), kind.into())));
    Sent {
        method: exchange.method(),
        path: fill(&exchange.path, &escaped.collect()).replace(' ', "%20"),
        headers,
        body,
    }
}

fn judge(
    exchange: &Exchange,
    answer: &AppResponse,
    saved: &mut BTreeMap<String, String>,
) -> Result<(), String> {
    match exchange.status {
        Some(status) if status != answer.status => return Err(format!("the status should be {status}")),
        None if !(200..300).contains(&answer.status) => return Err("the status should be a success".into()),
        _ => {}
    }
    for (texts, is_wanted) in [(&exchange.contains, true), (&exchange.lacks, false)] {
        if let Some(text) =
            texts.iter().map(|text| fill(text, saved)).find(|text| answer.body.contains(text) != is_wanted)
        {
            return Err(format!("the reply should {}contain {text:?}", if is_wanted { "" } else { "not " }));
        }
    }
    if exchange.reply.is_none() && exchange.save.is_empty() {
        return Ok(());
    }
    let found: Value =
        serde_json::from_str(&answer.body).map_err(|error| format!("the reply is not JSON ({error})"))?;
    exchange.reply.as_ref().map_or(Ok(()), |wanted| matches(&fill_json(wanted, saved), &found, ""))?;
    for (name, pointer) in &exchange.save {
        let value = found.pointer(pointer).ok_or_else(|| format!("the reply has nothing at {pointer}"))?;
        saved.insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    Ok(())
}

fn matches(wanted: &Value, found: &Value, at: &str) -> Result<(), String> {
    let place = if at.is_empty() { "the reply" } else { at };
    match (wanted, found) {
        (Value::Object(wanted), Value::Object(found)) => wanted.iter().try_for_each(|(name, wanted)| {
            matches(
                wanted,
                found.get(name).ok_or_else(|| format!("{at}/{name} is missing"))?,
                &format!("{at}/{name}"),
            )
        }),
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => wanted
            .iter()
            .zip(found)
            .enumerate()
            .try_for_each(|(index, (wanted, found))| matches(wanted, found, &format!("{at}/{index}"))),
        (Value::Array(wanted), Value::Array(found)) => {
            Err(format!("{place} has {} items, and should have {}", found.len(), wanted.len()))
        }
        _ if wanted == found || (wanted.is_number() && wanted.as_f64() == found.as_f64()) => Ok(()),
        _ => Err(format!("{place} is {:.200}, and should be {wanted}", found.to_string())),
    }
}

fn fill(text: &str, saved: &BTreeMap<String, String>) -> String {
    saved.iter().fold(text.into(), |text, (name, value)| text.replace(&format!("{{{name}}}"), value))
}

fn fill_json(value: &Value, saved: &BTreeMap<String, String>) -> Value {
    match value {
        Value::String(text) => fill(text, saved).into(),
        Value::Array(items) => items.iter().map(|item| fill_json(item, saved)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), fill_json(member, saved))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::matches;

    #[test]
    fn an_object_may_have_more_members_and_a_list_no_more_items() {
        let found = json!([{"id": 1, "budget": 5.0, "tags": []}]);
        assert_eq!(matches(&json!([{"budget": 5}]), &found, ""), Ok(()));
        for (wanted, why) in [
            (json!([]), "the reply has 1 items, and should have 0"),
            (json!([{"name": "a"}]), "/0/name is missing"),
            (json!([{"budget": "5"}]), "/0/budget is 5.0, and should be \"5\""),
            (json!({}), "the reply is [{"),
        ] {
            assert!(matches(&wanted, &found, "").unwrap_err().starts_with(why), "{wanted}");
        }
    }
}
