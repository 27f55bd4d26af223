//! Git's own three-way merge of trees.

use provost_core::{ErrorCode, GitId, Problem};
use provost_sandbox::Error;

use crate::git::{Git, lossy, records};

pub(crate) struct Merged {
    /// The merged tree, with git's markers in the files that conflict.
    pub(crate) tree: GitId,
    pub(crate) is_clean: bool,
    pub(crate) conflicts: Vec<String>,
}

/// The trees get three commits of their own, so that no history plays a part. `label` gives each side's commit
/// the name that conflict markers show.
pub(crate) fn merge(
    git: &impl Git,
    base: &GitId,
    sides: [&GitId; 2],
    label: impl Fn(usize, GitId) -> Result<String, Error>,
) -> Result<Merged, Error> {
    let commit = |rest: &[&str]| {
        let args =
            ["-c", "user.name=Provost", "-c", "user.email=provost@localhost", "commit-tree", "-m", "merge"];
        git.id(&[&args, rest].concat(), b"")
    };
    let ancestor = commit(&[base.as_str()])?;
    let side = |number: usize| label(number, commit(&[sides[number].as_str(), "-p", ancestor.as_str()])?);
    // Git's exit code for a conflict is 1, and it may then name no file.
    let alias = format!(
        "alias.provost-merge=!git merge-tree --write-tree --name-only --no-messages -z {} {} \
         || {{ test $? = 1 && printf /; }}",
        side(0)?,
        side(1)?
    );
    let needs_newer = |why: String| {
        Problem::new(ErrorCode::CannotMerge, why, "merging a patch into other work needs git 2.38 or later")
    };
    let output = git.run(&["-c", &alias, "provost-merge"], b"").map_err(|error| match error {
        Error::Unavailable(problem) if problem.message.contains("usage:") => {
            needs_newer(problem.message).into()
        }
        other => other,
    })?;
    let mut parts = records(&output).map(lossy);
    let tree = parts
        .next()
        .and_then(|id| GitId::parse(&id))
        .ok_or_else(|| needs_newer("git gave no merged tree".into()))?;
    let mut conflicts: Vec<String> = parts.collect();
    Ok(Merged { tree, is_clean: conflicts.pop().is_none(), conflicts })
}
