//! Resolves the settings of a run that has a worker, and refuses those under which it could not do its job.

use provost_core::{Problem, Secrets};
use provost_workspace::Checkout;

use crate::{
    agents,
    home::Provost,
    settings::{Layer, Settings, Uncommitted, resolve_model},
};

impl Provost {
    pub(crate) fn settle_work(
        &self,
        said: Layer,
        checkout: &Checkout,
        base_is_head: bool,
        paths: Vec<String>,
        repository_chose_model: bool,
    ) -> Result<Settings, Problem> {
        let bad = |message: &str, hint| Err(Problem::new("bad_usage", message, hint));
        let included = said.include_uncommitted == Some(true);
        if said.goal.as_ref().is_none_or(|goal| goal.trim().is_empty()) {
            return Err(Problem::new(
                "no_goal",
                "the task has no goal",
                "say what is wrong, such as \"the cache evicts the newest entry\"; in a task file, after `goal =`",
            ));
        } else if included && !base_is_head {
            return bad(
                "uncommitted changes can be included only when the base is HEAD",
                "drop one of the two",
            );
        }
        let model = resolve_model(&said, &self.host)?;
        if repository_chose_model && model.price.is_none() && model.key_env.is_some() {
            return bad(
                "the repository's provost.toml chooses a model whose price is not known, so no limit in dollars could hold",
                "choose one with --model",
            );
        }
        let mut settings = Settings::resolve(
            said,
            checkout.root(),
            Some(model),
            Uncommitted { paths, included },
            &self.host,
        )?;
        settings.resolve_effects(|| Ok(checkout.clone()), None, &self.host)?;
        self.check_budget(&settings)?;
        self.check_head_file(&settings)?;
        self.broker(&settings)?;
        let said = format!("{}\n{}", settings.goal(), settings.said.constraints.join("\n"));
        if Secrets::new(self.secret_values(&settings)).are_in(said.as_bytes()) {
            return bad(
                "the goal or a constraint holds the value of a key or token, which the journal would keep",
                "name its variable instead",
            );
        }
        if settings.said.queue.is_some() {
            // The agent's program and the tokens are needed only where the work is done.
            return self.fleet()?.expect_queues().map(|()| settings);
        }
        settings.hosted().map(|worker| agents::program(worker, &self.host, &settings.repo)).transpose()?;
        // A token that is missing should be found out before the work is paid for.
        let unset = settings.token_variables().find(|name| self.host.var(name).is_none()).cloned();
        match unset {
            Some(name) => Err(Problem::new(
                "no_credential",
                format!("{name} is not set"),
                "put the token there, or name another variable in `token_env`",
            )),
            None => Ok(settings),
        }
    }
}
