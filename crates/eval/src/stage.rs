//! A task made ready for trials: the repository that workers see, and the one with its grader that they do not.

use std::{fs, path::Path};

use provost::frontend::{Flags, Host, Overlay, Provost, Report, Session, Subject};
use provost_core::{Expect, Outcome, Problem};

use crate::{
    file_problem,
    repo::{Change, Repo},
    suite::Task,
};

pub(crate) struct Stage {
    /// Names the repository and the base, and hides the suite if it lies in that repository.
    pub(crate) overlay: Overlay,
    grading: Option<Grading>,
}

struct Grading {
    repo: Repo,
    base: String,
    /// The base with the grader's files.
    graded: String,
}

impl Stage {
    /// `dir` is the evaluator's own for this task. It may be there already.
    pub(crate) fn prepare(
        task: &Task,
        dir: &Path,
        host: &Host,
        always_grades: bool,
    ) -> Result<Self, Problem> {
        let (path, suite) = (host.search_path(), task.file.with_file_name(""));
        let fresh = |name: &str| {
            let repo = Repo::at(&dir.join(name), &path);
            fs::create_dir_all(&repo.root).map_err(file_problem(dir))?;
            repo.line(&["init", "--quiet"]).map(|_| repo)
        };
        let (repo, base) = match task.part("repo").filter(|_| task.repo.is_none()) {
            Some(files) => {
                let repo = fresh("repo")?;
                let base = repo.commit(None, &[Change::From(&files)])?;
                repo.line(&["reset", "--quiet", "--hard", &base])?;
                (repo, base)
            }
            None => {
                let root = Repo::at(task.repo.as_ref().unwrap_or(&suite), &path)
                    .line(&["rev-parse", "--show-toplevel"])?;
                let (repo, named) =
                    (Repo::at(Path::new(&root), &path), task.base.as_deref().unwrap_or("HEAD"));
                let base = repo.line(&[
                    "rev-parse",
                    "--verify",
                    "--end-of-options",
                    &format!("{named}^{{commit}}"),
                ])?;
                (repo, base)
            }
        };
        let grader = task.part("grader");
        let grade_in = |own: Repo| {
            let objects = repo.line(&["rev-parse", "--path-format=absolute", "--git-path", "objects"])?;
            crate::write(&own.root.join(".git/objects/info/alternates"), objects + "\n")?;
            let graded = own.commit(Some(&base), grader.as_deref().map(Change::From).as_slice())?;
            own.line(&["reset", "--quiet", "--hard", &graded])?;
            Ok::<_, Problem>(Grading { repo: own, base: base.clone(), graded })
        };
        let grading = (grader.is_some() || always_grades).then(|| grade_in(fresh("grading")?)).transpose()?;
        let mut settings = serde_json::json!({"repo": repo.root, "base": base});
        // A worker must not read the graders or the solutions of a suite that is kept in its own repository.
        if let (Ok(inside), true) =
            (task.file.with_extension("").strip_prefix(&repo.root), task.file.with_extension("").exists())
        {
            let folder = inside.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(inside);
            settings["sandbox"] = serde_json::json!({"hide": [format!("/{}", folder.display())]});
        }
        Ok(Self { overlay: Overlay::of(&settings), grading })
    }

    /// Verifies a change with the grader's own files in place. `None` if the task has no grader.
    pub(crate) fn grade(
        &self,
        task: &Task,
        change: Change<'_>,
        provost: &Provost,
        session: &Session<'_>,
    ) -> Result<Option<Report>, Problem> {
        let Some(Grading { repo, base, graded }) = &self.grading else { return Ok(None) };
        let changed = repo.commit(Some(base), &[change, Change::Restore(base, graded)])?;
        let head =
            repo.line(&["commit-tree", "-m", "Trial", "-p", graded, &format!("{changed}^{{tree}}")])?;
        let flags = Flags {
            task: Some(task.file.clone()),
            overlays: vec![Overlay::of(&serde_json::json!({"repo": repo.root, "base": graded}))],
            must_pass: task.terms.must_pass.clone(),
            expect: Some(Expect::NoRegression),
            reruns: Some(0),
            ..Flags::default()
        };
        let run = provost.start(&Subject::Patch { head: Some(&head), command_line: "" }, &flags, session);
        provost.report(&run.map_err(provost::frontend::Refusal::into_problem)?).map(Some)
    }
}

/// Why a grading does not pass, if it does not. The outer error is a grader that could not run.
pub(crate) fn objection(task: &Task, graded: &Report) -> Result<Option<String>, String> {
    let Some(verdict) = graded.verdict.as_ref().filter(|verdict| verdict.outcome != Outcome::CouldNotRun)
    else {
        return Err(graded.reason.clone());
    };
    let failing = verdict.findings.still_failing.first().filter(|_| task.terms.must_pass.is_empty());
    Ok(match failing {
        _ if verdict.outcome > Outcome::NeedsReview => Some(graded.reason.clone()),
        Some(test) => Some(format!("{test} fails")),
        // What a person would have to review is no part of a grade, unless it is a test that no longer passes.
        None => verdict
            .findings
            .missing
            .first()
            .or(verdict.findings.may_change.first())
            .map(|test| format!("{test} no longer passes")),
    })
}
