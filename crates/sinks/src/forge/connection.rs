//! Requests to one project of a forge: their headers, their pages, and what their answers mean.

use std::cell::OnceCell;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use provost_core::{ErrorCode, Problem};
use reqwest::{Method, Url};
use serde_json::{Value, json};

use crate::{
    EffectClient, Forge, ForgeKind, Sent,
    client::{HttpRequest, HttpResponse, NoResponse, SEND_TIMEOUT},
};

/// A listing that has not ended by then fails, since it could not show absence.
pub(super) const MAX_PAGES: u32 = 2000;

pub(super) type Query<'a> = &'a [(&'a str, &'a str)];

/// A project, with the client that speaks to it. A path is below the project's own unless it starts with `//`, which
/// stands for the root of the API.
pub struct Connection<'a> {
    pub(super) forge: Forge,
    pub(super) client: &'a EffectClient<'a>,
    pub(super) account: OnceCell<Option<String>>,
}

impl<'a> Connection<'a> {
    pub fn new(forge: &Forge, client: &'a EffectClient<'a>) -> Self {
        Self { forge: forge.clone(), client, account: OnceCell::new() }
    }

    /// A connection to another project of the same forge.
    pub(super) fn to(&self, project: &str) -> Self {
        Self::new(&self.forge.with_project(project), self.client)
    }

    pub fn token(&self) -> Result<String, Problem> {
        self.client.credential(&self.forge.token_env)
    }

    /// The token, once the forge has shown that it accepts it for this project.
    pub fn check_token(&self) -> Result<String, Problem> {
        let token = self.token()?;
        self.get("", &[]).map(|_| token)
    }

    /// The name of the token's account. An app's token has none, and a narrow token may not read it.
    pub(super) fn account(&self) -> Result<Option<&str>, Problem> {
        if self.account.get().is_none() {
            let user = self.get_if_allowed("//user", &[])?;
            let _ = self.account.set(user.map(|user| text(&user, &["/login", "/username"]).into()));
        }
        Ok(self.account.get().and_then(Option::as_deref))
    }

    pub(super) fn get(&self, path: &str, query: Query<'_>) -> Result<Value, Problem> {
        self.read(path, &self.call(Method::GET, path, query, None)?)
    }

    /// `None` if there is no such thing, or the token may not see it.
    pub(super) fn get_if_allowed(&self, path: &str, query: Query<'_>) -> Result<Option<Value>, Problem> {
        let answer = self.call(Method::GET, path, query, None)?;
        let is_withheld = matches!(answer.status, 401 | 403 | 404 | 405) && answer.limit_wait().is_none();
        if is_withheld { Ok(None) } else { self.read(path, &answer).map(Some) }
    }

    pub(super) fn read(&self, path: &str, answer: &HttpResponse) -> Result<Value, Problem> {
        answer.json(&self.endpoint(path, &[])?)
    }

    /// The items on every page of a list.
    pub(super) fn list(&self, path: &str, query: Query<'_>) -> Result<Vec<Value>, Problem> {
        self.list_within(path, query, "")
    }

    /// The items of a list that each page holds at the JSON pointer `within`.
    pub(super) fn list_within(
        &self,
        path: &str,
        query: Query<'_>,
        within: &str,
    ) -> Result<Vec<Value>, Problem> {
        let size = if self.forge.kind == ForgeKind::Gitea { ("limit", "50") } else { ("per_page", "100") };
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let answer =
                self.call(Method::GET, path, &[query, &[size, ("page", &page.to_string())]].concat(), None)?;
            let listed = match self.read(path, &answer)?.pointer_mut(within).map(Value::take) {
                Some(Value::Array(listed)) => listed,
                // Gitea writes some empty lists so.
                Some(Value::Null) => Vec::new(),
                _ => return Err(odd_answer("is not a list")),
            };
            let is_empty = listed.is_empty();
            items.extend(listed);
            // Some of Gitea's lists have a count and no links. Its timeline counts only the page itself.
            let total = answer.header("x-total-count").and_then(|count| count.parse::<usize>().ok());
            let may_go_on = total.is_some_and(|total| items.len() < total || path.ends_with("/timeline"));
            let has_next =
                answer.next_page().is_some() || answer.header("x-next-page").is_some_and(|it| !it.is_empty());
            if !has_next && (is_empty || !may_go_on) {
                return Ok(items);
            }
        }
        Err(odd_answer(&format!("has more than {MAX_PAGES} pages")))
    }

    /// The repository's part of the answer to one of GitHub's GraphQL queries, which is given `$owner` and `$name`.
    pub(super) fn graphql(&self, query: &str, mut variables: Value) -> Result<Value, Problem> {
        let (owner, name) = self.forge.project.split_once('/').unwrap_or_default();
        (variables["owner"], variables["name"]) = (owner.into(), name.into());
        let address = format!("{}/graphql", self.forge.url.trim_end_matches("/v3"));
        let (url, token) = (Url::parse(&address).map_err(|_| odd_answer("has no address"))?, self.token()?);
        let body = json!({"query": query, "variables": variables});
        let request = self.request(Method::POST, url.clone(), Some(&body), Some(&token));
        let mut answer = self.client.query(request)?.json(&url)?;
        // A token that may not see some part gets an error for that part, and the rest.
        match answer.pointer_mut("/data/repository").map(Value::take) {
            Some(repository @ Value::Object(_)) => Ok(repository),
            _ => Err(odd_answer(&format!("is an error: {:.500}", text(&answer, &["/errors/0/message"])))),
        }
    }

    /// The text of a job's log, unless it is gone or withheld. GitHub redirects to an address that needs no token, and gets none.
    pub(super) fn log(&self, path: &str) -> Result<Option<String>, Problem> {
        // Only a rate limit is sure to pass. A log that always fails must not hold up a pull request's other feedback.
        let Ok(mut answer) = self.call(Method::GET, path, &[], None) else { return Ok(None) };
        if answer.limit_wait().is_some() {
            self.read(path, &answer)?;
        } else if let (302, Some(Ok(url))) = (answer.status, answer.header("location").map(Url::parse)) {
            let request = HttpRequest { headers: Vec::new(), ..self.request(Method::GET, url, None, None) };
            // A firewall may let only the forge's own host be reached.
            let Ok(stored) = self.client.exchange(request) else { return Ok(None) };
            answer = stored;
        }
        Ok(answer.is_success().then_some(answer.body))
    }

    /// Makes a write that accompanies a pull request, and returns the answer's body. A missing right is a failure,
    /// which no repeat would mend.
    pub(super) fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value, Sent> {
        let answer = self.call(method, path, &[], Some(body))?;
        match answer.status {
            _ if answer.is_success() => Ok(serde_json::from_str(&answer.body).unwrap_or_default()),
            403..=405 if answer.limit_wait().is_none() => Err(Sent::Failed(answer.account())),
            // GitLab answers so while a pipeline is changing the commit's statuses.
            409 if path.starts_with("/statuses/") => Err(Sent::Unknown(answer.account())),
            _ => Err(answer.not_confirmed()),
        }
    }

    /// A read of a public project does without the token if there is none.
    pub(super) fn call(
        &self,
        method: Method,
        path: &str,
        query: Query<'_>,
        body: Option<&Value>,
    ) -> Result<HttpResponse, NoResponse> {
        let token = match self.token() {
            Err(problem) if method != Method::GET => return Err(NoResponse::NotSent(problem.message)),
            token => token.ok(),
        };
        let url = self.endpoint(path, query)?;
        let send = || self.client.exchange(self.request(method.clone(), url.clone(), body, token.as_deref()));
        // A forge that answers with a rate limit has done nothing, so the request may be sent again.
        send().and_then(|answer| if self.client.waits_out(&answer) { send() } else { Ok(answer) })
    }

    fn request<'t>(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
        token: Option<&'t str>,
    ) -> HttpRequest<'t> {
        let mut headers = Vec::from_iter(token.map(|token| match self.forge.kind {
            ForgeKind::Gitea => ("authorization", format!("token {token}")),
            ForgeKind::Gitlab if is_job_token(&self.forge, token) => ("job-token", token.into()),
            // GitLab takes its access tokens and OAuth tokens alike in this header.
            ForgeKind::Github | ForgeKind::Gitlab => ("authorization", format!("Bearer {token}")),
        }));
        if self.forge.kind == ForgeKind::Github {
            headers.push(("accept", "application/vnd.github+json".into()));
            headers.push(("x-github-api-version", "2022-11-28".into()));
        }
        let body = body.map(|body| body.to_string().into());
        HttpRequest { method, url, headers, body, secret: token, timeout: SEND_TIMEOUT }
    }

    fn endpoint(&self, path: &str, query: Query<'_>) -> Result<Url, NoResponse> {
        let Forge { kind, url, project, .. } = &self.forge;
        let address = match (path.strip_prefix("//"), kind) {
            (Some(below_root), _) => format!("{url}/{below_root}"),
            (None, ForgeKind::Gitlab) => format!("{url}/projects/{}{path}", segment(project)),
            (None, ForgeKind::Github | ForgeKind::Gitea) => format!("{url}/repos/{project}{path}"),
        };
        let url =
            if query.is_empty() { Url::parse(&address) } else { Url::parse_with_params(&address, query) };
        url.map_err(|error| NoResponse::NotSent(format!("{address}: {error}")))
    }

    /// The name to give git with the token as the password.
    pub fn git_user(&self, token: &str) -> &'static str {
        if is_job_token(&self.forge, token) { "gitlab-ci-token" } else { "oauth2" }
    }
}

/// Whether `token` is that of a job in GitLab's CI.
pub(super) fn is_job_token(forge: &Forge, token: &str) -> bool {
    forge.kind == ForgeKind::Gitlab && (forge.token_env == "CI_JOB_TOKEN" || token.starts_with("glcbt-"))
}

pub(super) fn odd_answer(what: &str) -> Problem {
    Problem::new(ErrorCode::ServiceError, format!("the forge's answer {what}"), "check `url` under [publish]")
}

/// `name` as one segment of a path.
pub(super) fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

/// The text at the first of the JSON pointers `places` that has some, or nothing.
pub(super) fn text<'a>(value: &'a Value, places: &[&str]) -> &'a str {
    places
        .iter()
        .find_map(|place| value.pointer(place)?.as_str().filter(|it| !it.is_empty()))
        .unwrap_or_default()
}

pub(super) fn some_text(value: &Value, places: &[&str]) -> Option<String> {
    Some(text(value, places).to_owned()).filter(|found| !found.is_empty())
}

/// The first number above 0 at the JSON pointers `places`.
pub(super) fn number(value: &Value, places: &[&str]) -> Option<u64> {
    places.iter().find_map(|place| value.pointer(place)?.as_u64().filter(|number| *number > 0))
}

/// The time at the first of `places` that has one, in milliseconds since 1970.
pub(super) fn time(value: &Value, places: &[&str]) -> Option<i64> {
    text(value, places).parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_millisecond)
}

/// The elements of the array at the JSON pointer `place`.
pub(super) fn items<'a>(value: &'a Value, place: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value.pointer(place).and_then(Value::as_array).into_iter().flatten()
}
