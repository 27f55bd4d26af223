//! Keeps a run's token fresh, and asks it whether an action is within its authority.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use provost_authority::{Grant, Identities, Token, Use};
use provost_config::Settings;
use provost_core::{Problem, RunId};
use provost_home::home::Home;
use provost_journal::{Journal, Lease, now_ms};

/// A run's latest token, which its children narrow.
#[derive(Clone, Default)]
pub(crate) struct Held(Arc<Mutex<Option<Token>>>);

impl Held {
    fn get(&self) -> Option<Token> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[derive(Default)]
pub(crate) struct Credential {
    pub(crate) held: Held,
    parent: Option<Held>,
    token: Option<Token>,
    renew_at_ms: u64,
    /// What the token has said. Only the time could change its answers.
    answers: RefCell<HashMap<Use, bool>>,
}

impl Credential {
    pub(crate) fn under(parent: Held) -> Self {
        Self { parent: Some(parent), ..Self::default() }
    }

    /// Gets a new token once the present one has had half of its life, unless that is barred.
    pub(crate) fn refresh(
        &mut self,
        home: &Home,
        run: &RunId,
        settings: &Settings,
        lease: Option<&Lease>,
    ) -> Result<(), Problem> {
        let now = now_ms() as u64;
        if now < self.renew_at_ms || settings.model.is_none() {
            return Ok(());
        }
        let (journal, expires_ms) = (&home.journal, now + settings.token_ttl_ms());
        // Without a lease, this is the process that creates the run, which takes the first.
        let workload = journal.keys().workload(lease.map_or(1, Lease::fence));
        let holder = Identities { agent: settings.agent(), run: run.as_str(), workload: &workload };
        let token = match (&settings.brief, self.parent.as_ref().and_then(Held::get)) {
            (None, _) => Token::issue(&journal.keys().token_seed(), &home.principal, holder, expires_ms),
            (Some(brief), Some(parent)) => {
                let built_in = provost_tools::contracts().into_iter().map(|contract| contract.name);
                let tools =
                    built_in.filter(|name| settings.offers(name)).chain(settings.outside_tools()).collect();
                parent.narrow(holder, &Grant { tools, paths: brief.owns.clone() }, expires_ms)
            }
            // A child has no authority but its parent's.
            (Some(_), None) => return Ok(()),
        };
        let (id, renews) =
            (token.ids().last().cloned().unwrap_or_default(), self.token.as_ref().map(Token::ids));
        if token.expires_ms() > now
            && journal.tokens().issue(run, &id, token.expires_ms(), renews.unwrap_or_default())?
        {
            self.renew_at_ms = now + (token.expires_ms() - now) / 2;
            *self.held.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(token.clone());
            (self.token, self.answers) = (Some(token), RefCell::default());
        }
        Ok(())
    }

    /// Why the token does not allow `what`, in words that follow "the run's token".
    pub(crate) fn refusal(&self, journal: &Journal, what: Use, now_ms: u64) -> Option<&'static str> {
        let Some(token) = &self.token else { return Some("could not be issued") };
        if journal.tokens().any_revoked(token.ids()).unwrap_or(true) {
            return Some("is revoked");
        } else if now_ms >= token.expires_ms() {
            return Some("has expired, and no new one may be issued");
        }
        let mut answers = self.answers.borrow_mut();
        let allows = *answers.entry(what).or_insert_with_key(|what| token.allows(what, now_ms));
        (!allows).then_some("does not grant this")
    }
}
