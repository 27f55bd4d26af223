//! Keys, bundles, and the heads that are kept outside the journal.

use std::{fs::OpenOptions, io::Write, path::Path, time::Duration};

use provost_audit::bundle::{self, Written};
use provost_core::{Problem, RunId, Task};
use provost_journal::{Handover, Member, PublicKey, SignedHead};
use reqwest::{Url, header::HeaderMap};

use crate::{
    home::Provost,
    launch::Session,
    progress::Progress,
    settings::{Settings, expand, receipts::ReceiptsLayer},
};

const POST_TIMEOUT: Duration = Duration::from_secs(20);

impl Provost {
    /// The signing key, and the hand-overs that led to it.
    pub fn keys(&self) -> Result<(PublicKey, Vec<Handover>), Problem> {
        Ok((self.journal.public_key()?, self.journal.handovers()?))
    }

    /// Every key of the home's fleet, oldest first.
    pub fn members(&self) -> Result<Vec<Member>, Problem> {
        self.fleet()?;
        Ok(self.journal.members()?)
    }

    pub fn rotate_key(&self) -> Result<Handover, Problem> {
        Ok(self.journal.rotate_key()?)
    }

    pub fn export_receipts(&self, run: &RunId, out: &Path) -> Result<Written, Problem> {
        bundle::write(&self.journal, run, out)
    }

    pub fn head(&self, run: &RunId) -> Result<SignedHead, Problem> {
        Ok(self.journal.signed_head(run)?)
    }

    /// Called each time that a run has stopped, once its lease is released. A child's head is in its parent's chain.
    pub(crate) fn run_stopped(&self, run: &RunId, task: &Task, settings: &Settings, session: &Session<'_>) {
        self.keep_reserve();
        if let Err(problem) = self.renew_redactions() {
            let note = format!(
                "try `provost gc` later, since redacted content may have been stored again: {problem}"
            );
            (session.progress)(Progress::Note(&note));
        }
        let receipts =
            settings.said.receipts.as_ref().filter(|_| task.status.is_final() && task.parent().is_none());
        if let Some(Err(problem)) = receipts.map(|receipts| self.deliver(run, receipts)) {
            let note = format!("try `provost receipt head {run} --send` later, since {problem}");
            (session.progress)(Progress::Note(&note));
        }
    }

    /// A file that cannot be written should be found out before a night's heads are lost.
    pub(crate) fn check_head_file(&self, settings: &Settings) -> Result<(), Problem> {
        // A queued run's is on its worker.
        let receipts = settings.said.receipts.as_ref().filter(|_| !self.hands_over(settings));
        let Some(path) = receipts.and_then(|receipts| receipts.head_file.as_ref()) else { return Ok(()) };
        let path = expand(path, &self.host);
        OpenOptions::new().append(true).create(true).open(&path).map(drop).map_err(|error| {
            let message = format!("no head could be kept in {}: {error}", path.display());
            Problem::new("head_not_kept", message, "check `head_file` under [receipts]")
        })
    }

    /// Sends the run's head to where its settings, or else the user's, keep heads.
    pub fn send_head(&self, run: &RunId) -> Result<SignedHead, Problem> {
        let receipts = self.settings(&self.task(run)?)?.said.receipts.or(self.user_settings()?.receipts);
        let receipts =
            receipts.filter(|receipts| receipts.head_file.is_some() || receipts.head_url.is_some());
        let nowhere = || {
            Problem::new(
                "bad_settings",
                "there is nowhere to send a head",
                "set `head_file` or `head_url` under [receipts] in config.toml",
            )
        };
        self.deliver(run, &receipts.ok_or_else(nowhere)?)
    }

    /// A head says nothing but a length and two hashes, and sending it twice does no harm.
    fn deliver(&self, run: &RunId, receipts: &ReceiptsLayer) -> Result<SignedHead, Problem> {
        let head = self.head(run)?;
        let lost = |place: String, why: String| {
            Problem::new(
                "head_not_kept",
                format!("the run's head did not reach {place}: {why}"),
                "check [receipts]",
            )
        };
        let filed = receipts.head_file.iter().map(|path| expand(path, &self.host)).try_for_each(|path| {
            // One write, so that the lines of runs that end together do not mix.
            let file = OpenOptions::new().append(true).create(true).open(&path);
            let written = file.and_then(|mut file| {
                file.write_all(format!("{head}\n").as_bytes()).and_then(|()| file.sync_data())
            });
            written.map_err(|error| lost(path.display().to_string(), error.to_string()))
        });
        let posted = receipts.head_url.iter().try_for_each(|url| {
            self.post(&url.0, receipts.token_env.as_deref(), &head)
                .map_err(|why| lost(url.0.to_string(), why))
        });
        filed.and(posted).map(|()| head)
    }

    fn post(&self, url: &Url, token_env: Option<&str>, head: &SignedHead) -> Result<(), String> {
        let env = |name: &str| self.host.var(name);
        let token = token_env
            .map(|name| provost_http::variable(&env, name).ok_or(format!("{name} is not set")))
            .transpose()?;
        let client = provost_http::client(url, HeaderMap::new(), &env).map_err(|problem| problem.message)?;
        let request =
            client.post(url.clone()).header("content-type", "application/json").body(head.to_string());
        let request = token
            .into_iter()
            .fold(request.timeout(POST_TIMEOUT), |request, token| request.bearer_auth(token));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        let answer = runtime.block_on(async { request.send().await });
        // Dropping it would wait for a name that is still being looked up.
        runtime.shutdown_background();
        let answer = answer.map_err(|error| provost_http::root_cause(&error))?;
        if answer.status().is_success() { Ok(()) } else { Err(format!("it answered {}", answer.status())) }
    }
}
