//! Reads an issue from a forge.

use provost_core::{ErrorCode, Problem};

use crate::{EffectClient, Forge, ForgeKind};

pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
}

impl Forge {
    /// `name` is a number, or the web address of one of this project's issues. No other host is ever asked.
    pub fn issue(&self, client: &EffectClient<'_>, name: &str) -> Result<Issue, Problem> {
        let number = self.issue_number(name)?;
        let found = self.get_openly(client, &format!("/issues/{number}")).map_err(|problem| match problem
            .code
        {
            ErrorCode::ServiceBusy => Problem { hint: format!("wait, or set {}", self.token_env), ..problem },
            ErrorCode::ServiceMoved => problem,
            _ => Problem {
                hint: format!("check the number; a private project needs {}", self.token_env),
                ..problem
            },
        })?;
        // GitHub and Gitea number both in one series, and give either here.
        if found["pull_request"].is_object() {
            let message = format!("{number} is a pull request of {}, and not an issue", self.name());
            return Err(Problem::new(ErrorCode::BadUsage, message, "check the number"));
        }
        let text = |member: &str| found[member].as_str().unwrap_or_default().replace("\r\n", "\n");
        let body = text(if self.kind() == ForgeKind::Gitlab { "description" } else { "body" });
        Ok(Issue { number, title: text("title"), body })
    }

    fn issue_number(&self, name: &str) -> Result<u64, Problem> {
        // No forge minds the case of a project's name. GitLab shows its issues as work items.
        let (address, project) = (name.trim().to_lowercase(), self.project().to_lowercase());
        let number = ["issues", "-/issues", "-/work_items"].iter().find_map(|list| {
            address.split_once(&format!("/{project}/{list}/"))?.1.split(['#', '?', '/']).next()
        });
        number.unwrap_or(address.trim_start_matches('#')).parse().map_err(|_| {
            Problem::new(
                ErrorCode::BadUsage,
                format!("`{name}` is no issue of {}", self.name()),
                "give its number",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issue_is_named_by_its_number_or_any_address_that_its_forge_shows() {
        let forge = Forge::resolve("git@gitlab.invalid:group/Name.git", None, None, None, None).unwrap();
        let number = |path: &str| forge.issue_number(&format!("https://gitlab.invalid/{path}")).ok();
        for path in ["group/Name/issues/7", "Group/name/-/issues/7#note_1", "group/Name/-/work_items/7?a=b"] {
            assert_eq!(number(path), Some(7), "{path}");
        }
        assert_eq!(forge.issue_number("#7"), Ok(7));
        assert_eq!([number("group/other/-/issues/7"), number("group/Name/-/merge_requests/7")], [None; 2]);
    }
}
