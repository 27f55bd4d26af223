//! Where a project lives on GitHub, Gitea or GitLab, and how each is spoken to.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use provost_core::{ErrorCode, Problem};
use reqwest::{Method, Url};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    EffectClient,
    client::{HttpRequest, HttpResponse, NoResponse, SEND_TIMEOUT},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("enum" = ["github", "gitea", "forgejo", "gitlab"]))]
pub enum ForgeKind {
    Github,
    #[serde(alias = "forgejo")]
    Gitea,
    Gitlab,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forge {
    kind: ForgeKind,
    /// The root of its API.
    url: String,
    project: String,
    pub token_env: String,
}

/// A git remote's web address and project path, from any of the ways that git writes one.
fn locate(remote: &str) -> Option<(Url, String)> {
    let (site, path) = match Url::parse(remote).ok().filter(Url::has_host) {
        Some(url) if url.scheme().starts_with("http") => {
            (url.origin().ascii_serialization(), url.path().to_owned())
        }
        Some(url) => (format!("https://{}", url.host_str()?), url.path().to_owned()),
        None => {
            let (host, path) =
                remote.split_once(':').filter(|(host, _)| !host.contains('/') && *host != "file")?;
            (format!("https://{}", host.rsplit('@').next()?), path.to_owned())
        }
    };
    // These hosts only take SSH on the port of HTTPS.
    let site = match site.as_str() {
        "https://ssh.github.com" => "https://github.com",
        "https://altssh.gitlab.com" => "https://gitlab.com",
        site => site,
    };
    Some((Url::parse(site).ok()?, path.trim_matches('/').trim_end_matches(".git").to_owned()))
}

impl Forge {
    /// Fills in from the git `remote` whatever the operator left out.
    pub fn resolve(
        remote: &str,
        kind: Option<ForgeKind>,
        url: Option<&str>,
        project: Option<&str>,
        token_env: Option<&str>,
    ) -> Result<Self, Problem> {
        let unknown = |key: &str| {
            Problem::new(
                ErrorCode::BadSettings,
                format!("the `{key}` of the forge's API cannot be told from the remote's address"),
                format!("set `{key}` under [publish], in a task file or your config.toml"),
            )
        };
        let (site, mut path) = locate(remote).unzip();
        let given = url.map(|url| crate::tool::parse_url(url, "[publish]")).transpose()?;
        let mut url = given.clone().or(site).ok_or_else(|| unknown("url"))?;
        let host = url.host_str().unwrap_or_default().to_owned();
        let signs = [
            ("github", ForgeKind::Github),
            (".ghe.com", ForgeKind::Github),
            ("gitlab", ForgeKind::Gitlab),
            ("gitea", ForgeKind::Gitea),
            ("forgejo", ForgeKind::Gitea),
            ("codeberg", ForgeKind::Gitea),
        ];
        let kind = kind
            .or(signs.into_iter().find(|(sign, _)| host.contains(sign)).map(|(_, kind)| kind))
            .ok_or_else(|| unknown("forge"))?;
        let (api, usual_token) = match kind {
            // GitHub's own servers have the API on a host of its own.
            ForgeKind::Github
                if host == "github.com" || (host.ends_with(".ghe.com") && !host.starts_with("api.")) =>
            {
                url = Url::parse(&format!("https://api.{host}")).map_err(|_| unknown("url"))?;
                ("", "GITHUB_TOKEN")
            }
            ForgeKind::Github => (if given.is_some() { "" } else { "/api/v3" }, "GITHUB_TOKEN"),
            ForgeKind::Gitea => ("/api/v1", "GITEA_TOKEN"),
            ForgeKind::Gitlab => ("/api/v4", "GITLAB_TOKEN"),
        };
        // Gitea has no nested groups, so whatever comes before the owner is where it is installed.
        if let (ForgeKind::Gitea, Some(whole)) = (kind, path.clone())
            && let Some((at, _)) = whole.rmatch_indices('/').nth(1)
        {
            path = Some(whole[at + 1..].into());
            if given.is_none() && remote.starts_with("http") {
                url.set_path(&whole[..at]);
            }
        }
        let url = format!("{}{api}", url.as_str().trim_end_matches('/').trim_end_matches(api));
        let project = project
            .map(|project| project.trim_matches('/').to_owned())
            .or(path)
            .filter(|project| project.contains('/'));
        Ok(Self {
            kind,
            url,
            project: project.ok_or_else(|| unknown("project"))?,
            token_env: token_env.unwrap_or(usual_token).into(),
        })
    }

    /// How a policy and a person know it.
    pub fn name(&self) -> String {
        format!("{}:{}", format!("{:?}", self.kind).to_lowercase(), self.project)
    }

    /// The root of the forge's API.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether the token is for the server of this git remote too.
    pub fn serves(&self, remote: &str) -> bool {
        let server = |url: &str| {
            let url = Url::parse(url).ok()?;
            Some((
                url.scheme().to_owned(),
                url.host_str()?.trim_start_matches("api.").to_owned(),
                url.port_or_known_default(),
            ))
        };
        server(remote).is_some() && server(remote) == server(&self.url)
    }

    /// The token, once the forge has shown that it accepts it for this project.
    pub fn check_credential(&self, client: &EffectClient<'_>) -> Result<String, Problem> {
        self.get(client, "", &[])?;
        client.credential(&self.token_env)
    }

    pub(crate) fn kind(&self) -> ForgeKind {
        self.kind
    }

    pub(crate) fn project(&self) -> &str {
        &self.project
    }

    pub(crate) fn get(
        &self,
        client: &EffectClient<'_>,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<(Value, bool), Problem> {
        client.credential(&self.token_env)?;
        let answer = self.call(client, Method::GET, path, query, None)?;
        let has_more = answer.next_page().is_some()
            || answer.headers.get("x-next-page").is_some_and(|page| !page.is_empty());
        Ok((answer.json(&self.endpoint(path, &[])?)?, has_more))
    }

    /// A read that does without the token if there is none.
    pub(crate) fn get_openly(&self, client: &EffectClient<'_>, path: &str) -> Result<Value, Problem> {
        if client.credential(&self.token_env).is_ok() {
            return Ok(self.get(client, path, &[])?.0);
        }
        client.get_json(self.endpoint(path, &[])?.as_str())
    }

    /// `path` is below the project's own.
    pub(crate) fn call(
        &self,
        client: &EffectClient<'_>,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<HttpResponse, NoResponse> {
        let token =
            client.credential(&self.token_env).map_err(|problem| NoResponse::NotSent(problem.message))?;
        let headers = match self.kind {
            ForgeKind::Github => vec![
                ("authorization", format!("Bearer {token}")),
                ("accept", "application/vnd.github+json".into()),
                ("x-github-api-version", "2022-11-28".into()),
            ],
            ForgeKind::Gitea => vec![("authorization", format!("token {token}"))],
            ForgeKind::Gitlab => vec![("private-token", token.clone())],
        };
        client.exchange(HttpRequest {
            method,
            url: self.endpoint(path, query)?,
            headers,
            body: body.map(|body| body.to_string().into()),
            secret: Some(&token),
            timeout: SEND_TIMEOUT,
        })
    }

    fn endpoint(&self, path: &str, query: &[(&str, &str)]) -> Result<Url, NoResponse> {
        let address = match self.kind {
            ForgeKind::Gitlab => format!(
                "{}/projects/{}{path}",
                self.url,
                utf8_percent_encode(&self.project, NON_ALPHANUMERIC)
            ),
            ForgeKind::Github | ForgeKind::Gitea => format!("{}/repos/{}{path}", self.url, self.project),
        };
        let url =
            if query.is_empty() { Url::parse(&address) } else { Url::parse_with_params(&address, query) };
        url.map_err(|error| NoResponse::NotSent(format!("{address}: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::{Forge, ForgeKind};

    #[test]
    fn the_forge_is_told_from_the_remote() {
        for (remote, url, name, token) in [
            ("git@github.com:owner/name.git", "https://api.github.com", "github:owner/name", "GITHUB_TOKEN"),
            (
                "https://github.invalid/owner/name",
                "https://github.invalid/api/v3",
                "github:owner/name",
                "GITHUB_TOKEN",
            ),
            (
                "ssh://git@gitlab.invalid:2222/a/b/c.git",
                "https://gitlab.invalid/api/v4",
                "gitlab:a/b/c",
                "GITLAB_TOKEN",
            ),
            (
                "http://gitea.invalid:3000/owner/name.git/",
                "http://gitea.invalid:3000/api/v1",
                "gitea:owner/name",
                "GITEA_TOKEN",
            ),
            ("ssh://git@ssh.github.com:443/a/b.git", "https://api.github.com", "github:a/b", "GITHUB_TOKEN"),
            ("https://acme.ghe.com/a/b.git", "https://api.acme.ghe.com", "github:a/b", "GITHUB_TOKEN"),
            (
                "ssh://git@altssh.gitlab.com:443/a/b",
                "https://gitlab.com/api/v4",
                "gitlab:a/b",
                "GITLAB_TOKEN",
            ),
            (
                "https://gitea.invalid/git/a/b.git",
                "https://gitea.invalid/git/api/v1",
                "gitea:a/b",
                "GITEA_TOKEN",
            ),
        ] {
            let forge = Forge::resolve(remote, None, None, None, None).unwrap();
            assert_eq!(
                (forge.url.as_str(), forge.name().as_str(), forge.token_env.as_str()),
                (url, name, token)
            );
            assert_eq!(forge.serves(remote), remote.starts_with("http"));
        }
    }

    #[test]
    fn what_cannot_be_told_is_asked_for_and_the_token_goes_to_no_other_host() {
        assert!(
            Forge::resolve("git@git.invalid:a/b", None, None, None, None)
                .unwrap_err()
                .hint
                .contains("`forge`")
        );
        let given = |project| {
            Forge::resolve(
                "/srv/bare.git",
                Some(ForgeKind::Gitea),
                Some("http://one.invalid/api/v1/"),
                project,
                None,
            )
        };
        assert!(given(None).unwrap_err().hint.contains("`project`"));
        let forge = given(Some("a/b")).unwrap();
        assert_eq!(
            (
                forge.url.as_str(),
                ["http://two.invalid/a/b", "http://one.invalid:81/a/b"]
                    .iter()
                    .any(|remote| forge.serves(remote))
            ),
            ("http://one.invalid/api/v1", false)
        );
    }
}
