//! Calls a declared tool, looks for what a call made, and takes it back.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use provost_core::{ErrorCode, Problem};
use reqwest::{Method, Url};
use serde_json::Value;

use crate::{
    EffectClient, HttpTool, Resource, Sent,
    client::{HttpRequest, HttpResponse, MAX_QUOTED_CHARS, NoResponse},
    tool::parse_url,
};

const MAX_PAGES: usize = 1000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

impl HttpTool {
    pub fn send(&self, client: &EffectClient<'_>, operation: &str, input: &Value) -> Sent {
        match self.precheck.as_ref().map(|url| self.list(client, url, operation, input)) {
            Some(Ok(found)) if !found.is_empty() => {
                return Sent::not_sent(format!("the service has this already. {}", quote(&found)));
            }
            Some(Err(problem)) => {
                return Sent::Rejected(format!("Nothing was sent, since the pre-check failed: {problem}"));
            }
            Some(Ok(_)) | None => {}
        }
        let body = Some(input).filter(|_| self.request.method != "GET");
        match self.call(
            client,
            &self.request.method,
            &fill(&self.request.url, operation, None, input),
            operation,
            body,
        ) {
            Ok(answer) if answer.is_success() => {
                let location = answer.headers.get("location").and_then(|value| value.to_str().ok());
                let named =
                    location.and_then(|url| Some(Resource { id: url.rsplit('/').next()?.into(), url: None }));
                let made = serde_json::from_str(&answer.body).ok().as_ref().and_then(resource).or(named);
                self.read_back(client, Sent::Confirmed(made.into_iter().collect(), answer.account()), input)
            }
            Ok(answer) => answer.not_confirmed(),
            Err(failure) => failure.into(),
        }
    }

    /// The resources that an operation made, with an account of the look-up.
    pub fn find(
        &self,
        client: &EffectClient<'_>,
        operation: &str,
        input: &Value,
    ) -> Result<(Vec<Resource>, String), Problem> {
        let Some(url) = self.lookup.as_ref().map(|lookup| &lookup.url).or(self.precheck.as_ref()) else {
            return Ok(Default::default());
        };
        let mut records = self.list(client, url, operation, input)?;
        let names_it = |record: &Value| {
            [format!("{operation}\""), format!("{operation}\\")]
                .iter()
                .any(|name| record.to_string().contains(name))
        };
        let is_lookup = self.lookup.is_some();
        if records.iter().any(names_it) {
            records.retain(names_it);
        } else if is_lookup
            && !records.is_empty()
            && !self.list(client, url, &format!("{operation}-control"), input)?.is_empty()
        {
            // It has an answer for an operation that never was, so these may be anyone's records.
            return Err(self.odd("gave records that do not belong to the operation"));
        } else if !is_lookup && !records.is_empty() {
            // A pre-check shows that the thing exists, and not who made it, so nothing is offered for compensation.
            return Ok((
                vec![Resource::default()],
                format!("The reply was lost, and the pre-check found it. {}", quote(&records)),
            ));
        }
        let found = records.iter().map(|record| resource(record).unwrap_or_default());
        Ok((found.collect(), format!("The reply was lost, and a look-up found it. {}", quote(&records))))
    }

    pub fn compensate(&self, client: &EffectClient<'_>, operation: &str, made: &Resource) -> Sent {
        let (Some(endpoint), false) = (&self.compensate, made.id.trim_matches('.').is_empty()) else {
            return Sent::not_sent("the record has no id to name it by.");
        };
        // Its own id, so that a keyed service does not take it for a repeat of the original.
        let (url, own) = (
            fill(&endpoint.url, operation, Some(&made.id), &Value::Null),
            format!("{operation}-undo-{}", encode(&made.id)),
        );
        match self.call(client, &endpoint.method, &url, &own, None) {
            Ok(answer) if answer.is_success() => Sent::Confirmed(vec![made.clone()], answer.account()),
            Ok(answer) if endpoint.method == "DELETE" && matches!(answer.status, 404 | 410) => {
                Sent::Confirmed(vec![made.clone()], format!("It is not there. {}", answer.account()))
            }
            Ok(answer) => answer.not_confirmed(),
            Err(failure) => failure.into(),
        }
    }

    fn token(&self, client: &EffectClient<'_>) -> Result<Option<String>, Problem> {
        self.token_env.as_ref().map(|name| client.credential(name)).transpose()
    }

    /// The records at `template`, over all pages. An answer in no known shape is an error, never an absence.
    fn list(
        &self,
        client: &EffectClient<'_>,
        template: &str,
        operation: &str,
        input: &Value,
    ) -> Result<Vec<Value>, Problem> {
        // A missing token is no fault of the service's.
        self.token(client)?;
        let odd = |what: &str| self.odd(what);
        let (mut url, mut records) =
            (parse_url(&fill(template, operation, None, input), "a look-up")?, Vec::new());
        for _ in 0..MAX_PAGES {
            let answer = self.call(client, "GET", url.as_str(), operation, None)?;
            if answer.status == 404
                && template.split('?').next().is_some_and(|path| path.contains("{operation}"))
            {
                return Ok(records);
            }
            let page = answer.json(&url)?;
            let is_record = |record: &Value| {
                resource(record).is_some() || (record.is_object() && record.to_string().contains(operation))
            };
            let lists: Vec<&Vec<Value>> = page
                .as_object()
                .into_iter()
                .flat_map(|members| members.values())
                .filter_map(Value::as_array)
                .collect();
            match (&page, &lists[..]) {
                (Value::Array(listed), _) if listed.iter().all(is_record) => {
                    records.extend_from_slice(listed)
                }
                _ if resource(&page).is_some() && page.to_string().contains(operation) => {
                    records.push(page.clone())
                }
                (_, []) if resource(&page).is_some() => records.push(page.clone()),
                (_, [listed]) if listed.iter().all(is_record) => records.extend_from_slice(listed),
                _ => return Err(odd("gave neither a record with an id nor a list of them")),
            }
            match answer.next_page().or(page["next"].as_str()).map(|next| url.join(next)) {
                Some(Ok(next)) if next.origin() == url.origin() => url = next,
                Some(_) => return Err(odd("goes on at another server")),
                None => return Ok(records),
            }
        }
        Err(odd("has too many pages"))
    }

    fn odd(&self, what: &str) -> Problem {
        Problem::new(
            ErrorCode::ServiceError,
            format!("the look-up of `{}` {what}", self.name),
            "look at the service, then use `provost resolve`",
        )
    }

    fn call(
        &self,
        client: &EffectClient<'_>,
        method: &str,
        url: &str,
        operation: &str,
        body: Option<&Value>,
    ) -> Result<HttpResponse, NoResponse> {
        let token = self.token(client).map_err(|problem| NoResponse::NotSent(problem.message))?;
        let mut headers = vec![("provost-operation", operation.to_owned())];
        headers.extend(token.iter().map(|token| ("authorization", format!("Bearer {token}"))));
        let key = self.key.as_ref().filter(|_| method != "GET");
        headers.extend(key.map(|key| {
            (key.header.as_str(), if key.quoted { format!("\"{operation}\"") } else { operation.into() })
        }));
        let (Ok(method), Ok(url)) = (Method::try_from(method), Url::parse(url)) else {
            return Err(NoResponse::NotSent("the tool's address is not valid".into()));
        };
        client.exchange(HttpRequest {
            method,
            url,
            headers,
            body: body.map(|body| body.to_string().into()),
            secret: token.as_deref(),
            timeout: Duration::from_millis(self.timeout_ms),
        })
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Values are escaped, so none can leave its place in the URL or bring a placeholder of its own.
fn fill(template: &str, operation: &str, resource: Option<&str>, input: &Value) -> String {
    let url = template
        .replace("{operation}", operation)
        .replace("{resource}", &encode(resource.unwrap_or_default()));
    let members = input.as_object().into_iter().flatten();
    members.fold(url, |url, (name, value)| url.replace(&format!("{{input.{name}}}"), &encode(&plain(value))))
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn resource(record: &Value) -> Option<Resource> {
    let id = record.get("id").filter(|id| id.is_string() || id.is_number())?;
    Some(Resource { id: plain(id), url: record["url"].as_str().map(str::to_owned) })
}

fn quote(records: &[Value]) -> String {
    format!("{:.MAX_QUOTED_CHARS$}", Value::from(records).to_string())
}
