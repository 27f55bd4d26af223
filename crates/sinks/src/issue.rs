//! Reads an issue from a forge.

use provost_core::Problem;

use crate::{Courier, Forge, ForgeKind};

pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
}

impl Forge {
    /// `name` is a number, or the web address of one of this project's issues. No other host is ever asked.
    pub fn issue(&self, courier: &Courier<'_>, name: &str) -> Result<Issue, Problem> {
        let number = match name.rsplit_once("/issues/") {
            Some((page, number))
                if page.trim_end_matches("/-").ends_with(&format!("/{}", self.project())) =>
            {
                number.split(['#', '?', '/']).next().unwrap_or_default()
            }
            _ => name.trim_start_matches('#'),
        };
        let number = number.parse().map_err(|_| {
            Problem::new("bad_usage", format!("`{name}` is no issue of {}", self.name()), "give its number")
        })?;
        let found = self.get_openly(courier, &format!("/issues/{number}")).map_err(|problem| Problem {
            hint: format!("check the number; a private project needs {}", self.token_env),
            ..problem
        })?;
        let text = |member: &str| found[member].as_str().unwrap_or_default().replace("\r\n", "\n");
        let body = text(if self.kind() == ForgeKind::Gitlab { "description" } else { "body" });
        Ok(Issue { number, title: text("title"), body })
    }
}
