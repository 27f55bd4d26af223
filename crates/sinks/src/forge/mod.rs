//! Projects on GitHub, Gitea and GitLab. This file has where a project lives, and `api` how the three differ.

pub(crate) mod api;
pub(crate) mod connection;
mod gitea;
mod github;
mod gitlab;
pub(crate) mod issue;
pub(crate) mod open_pull;
pub(crate) mod posts;
pub(crate) mod pull_request;
#[cfg(test)]
mod reading_tests;

use provost_core::{ErrorCode, Problem};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
                format!("the remote's address does not tell what `{key}` should be"),
                format!(
                    "set `{key}` under [publish], in the task file or, if that has no such table, in your config.toml"
                ),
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
        // GitLab can be installed under a path too, which only its given address shows.
        let root = url.path().trim_end_matches('/').trim_end_matches(api).trim_matches('/');
        if let Some(below) = path.as_ref().filter(|_| kind == ForgeKind::Gitlab && remote.starts_with("http"))
        {
            path = Some(below.strip_prefix(&format!("{root}/")).unwrap_or(below).into());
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

    pub fn kind(&self) -> ForgeKind {
        self.kind
    }

    /// The project's path, as in `owner/name`.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// Another project on the same forge.
    #[must_use]
    pub fn with_project(&self, project: &str) -> Self {
        Self { project: project.into(), ..self.clone() }
    }

    /// Whether `other` is the same project, whichever token it is reached with.
    pub fn is_same_project(&self, other: &Self) -> bool {
        self.url == other.url && self.project.eq_ignore_ascii_case(&other.project)
    }

    /// The host by which the forge's own command-line program knows it.
    pub fn host(&self) -> String {
        let url = Url::parse(&self.url).ok();
        url.map(|url| url.authority().trim_start_matches("api.").to_owned()).unwrap_or_default()
    }

    /// The number that `name` gives. That is the number itself, or the web address of an item in one of this project's
    /// `lists`, so that no other host is ever asked.
    fn number_in(&self, name: &str, lists: &[&str], what: &str) -> Result<u64, Problem> {
        // No forge minds the case of a project's name.
        let (address, project) = (name.trim().to_lowercase(), self.project.to_lowercase());
        let number = lists.iter().find_map(|list| {
            address.split_once(&format!("/{project}/{list}/"))?.1.split(['#', '?', '/']).next()
        });
        number.unwrap_or(address.trim_start_matches(['#', '!'])).parse().map_err(|_| {
            let message = format!("`{name}` is no {what} of {}", self.name());
            Problem::new(ErrorCode::BadUsage, message, "give its number")
        })
    }

    /// The number of the issue that `name` gives as a number or an address. GitLab shows issues as work items.
    pub fn issue_number(&self, name: &str) -> Result<u64, Problem> {
        self.number_in(name, &["issues", "-/issues", "-/work_items"], "issue")
    }

    /// The number of the pull request that `name` gives as a number or an address.
    pub fn pull_number(&self, name: &str) -> Result<u64, Problem> {
        self.number_in(name, &["pull", "pulls", "-/merge_requests", "merge_requests"], "pull request")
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
    fn a_gitlab_project_keeps_its_subgroups_and_loses_the_path_that_gitlab_is_under() {
        let url = Some("https://host.invalid/gitlab");
        let forge =
            Forge::resolve("https://host.invalid/gitlab/a/b/c", Some(ForgeKind::Gitlab), url, None, None)
                .unwrap();
        assert_eq!((forge.url(), forge.project()), ("https://host.invalid/gitlab/api/v4", "a/b/c"));
    }

    #[test]
    fn an_item_is_named_by_its_number_or_any_address_that_its_forge_shows() {
        let forge = Forge::resolve("git@gitlab.invalid:group/Name.git", None, None, None, None).unwrap();
        let number = |path: &str| forge.issue_number(&format!("https://gitlab.invalid/{path}")).ok();
        for path in ["group/Name/issues/7", "Group/name/-/issues/7#note_1", "group/Name/-/work_items/7?a=b"] {
            assert_eq!(number(path), Some(7), "{path}");
        }
        assert_eq!(forge.issue_number("#7"), Ok(7));
        assert_eq!([number("group/other/-/issues/7"), number("group/Name/-/merge_requests/7")], [None; 2]);
        for name in ["!7", "https://gitlab.invalid/group/Name/-/merge_requests/7/diffs"] {
            assert_eq!(forge.pull_number(name), Ok(7));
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
