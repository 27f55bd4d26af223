//! Runs that only ask a model questions, so that those calls too are gated, reserved and journalled.

use provost_core::{Artifact, Base, GitId, Inquiry, Job, MAX_JUDGE_PROMPT_BYTES, Origin, Problem, RunId};

use crate::{
    create::{Draft, title},
    credential::Credential,
    home::Provost,
    launch::{Refusal, Session, new_id},
    report::Report,
    settings::{Flags, Settings, Uncommitted, resolve_model},
};

pub(crate) struct Asking<'a> {
    pub(crate) goal: String,
    pub(crate) instructions: Option<&'a str>,
    pub(crate) questions: Vec<String>,
    pub(crate) case: Artifact,
}

impl Provost {
    /// The model's answer to one question, or else the report of the run that stopped without one.
    pub fn consult(
        &self,
        instructions: &str,
        question: &str,
        flags: &Flags,
        session: &Session<'_>,
    ) -> Result<Result<String, Box<Report>>, Problem> {
        assert!(
            (instructions.len() as u64) < MAX_JUDGE_PROMPT_BYTES / 2,
            "a reservation allows for no longer instructions"
        );
        let asking = Asking {
            goal: "one question".into(),
            instructions: Some(instructions),
            questions: vec![question.into()],
            case: Artifact::new(""),
        };
        let run = self.ask(asking, flags, session).map_err(Refusal::into_problem)?;
        match self.task(&run)?.inquiry.and_then(|inquiry| inquiry.answers.first().copied()) {
            Some(answer) => Ok(Ok(self.journal.text(answer)?)),
            None => Ok(Err(self.report(&run)?.into())),
        }
    }

    pub(crate) fn ask(
        &self,
        asking: Asking<'_>,
        flags: &Flags,
        session: &Session<'_>,
    ) -> Result<RunId, Refusal> {
        let mut said = self.said(flags, session.cwd)?;
        (said.goal, said.worker) = (Some(asking.goal), None);
        let model = resolve_model(&said, &self.host)?;
        let place = provost_workspace::Checkout::discover(session.cwd, &self.host)
            .map_or(session.cwd.into(), |checkout| checkout.root().to_owned());
        let settings = Settings::resolve(said, &place, Some(model), Uncommitted::default(), &self.host)?;
        self.check_budget(&settings)?;
        let (mut artifacts, instructions): (Vec<_>, _) = (
            asking.questions.into_iter().map(Artifact::new).collect(),
            asking.instructions.map(Artifact::new),
        );
        let job = Job::Opine(Inquiry {
            instructions: instructions.as_ref().map(Artifact::digest),
            case: asking.case.digest(),
            questions: artifacts.iter().map(Into::into).collect(),
            answers: Vec::new(),
        });
        artifacts.extend(instructions.into_iter().chain([asking.case]));
        // It works on no files, so its base is git's name for nothing.
        let nothing = GitId::parse(&"0".repeat(40)).expect("forty digits are an id");
        let origin = Box::new(Origin {
            base: Base { commit: nothing.clone(), tree: nothing },
            lock_files: Default::default(),
            job,
            parent: None,
        });
        self.begin(
            &new_id(),
            Draft { title: title(&settings), settings, origin, artifacts, briefing: None },
            Credential::default(),
            session,
        )
    }
}
