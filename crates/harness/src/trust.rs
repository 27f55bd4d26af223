//! Whose word a settings file is. Authority comes from the operator, and a repository grants nothing.

use std::path::Path;

use provost_core::{Digest, GitId, Limits, PathGlobs, Problem, decode_lossily, name_some};
use provost_journal::HomeEvent;
use provost_workspace::Checkout;

use crate::{
    home::Provost,
    report::shell_word,
    settings::{Flags, Layer, expand},
};

pub(crate) const REPOSITORY_FILE: &str = "provost.toml";
/// An ignored file with one of these in its path is taken to hold a secret.
const SECRET_SIGNS: [&str; 20] = [
    ".env",
    "secret",
    "credential",
    "passw",
    "token",
    "key",
    "auth",
    "private",
    "local",
    "config",
    "settings",
    ".pem",
    ".p12",
    ".pfx",
    ".jks",
    "id_",
    "rc.",
    ".tfvars",
    ".tfstate",
    "sqlite",
];

impl Provost {
    /// Admits the task file as it is now, and returns its digest and what it asks for.
    pub fn trust(&self, file: &Path) -> Result<(Digest, Vec<String>), Problem> {
        let (layer, digest) = Layer::task(file)?;
        self.journal.record(&HomeEvent::Trusted { file: digest })?;
        let around = self.checkout_around(file);
        Ok((digest, self.asks(&layer, around.as_ref().map(|(checkout, _)| checkout))?))
    }

    /// With whatever is laid over it.
    pub(crate) fn task_file(&self, flags: &Flags) -> Result<Layer, Problem> {
        let own = flags.task.as_ref().map(|path| self.trusted_task(path)).transpose()?.unwrap_or_default();
        flags.overlays.iter().try_fold(own, |lower, overlay| Ok(overlay.layer()?.over(lower)))
    }

    /// What the flags, the task file and the user's own settings say of a new run.
    pub(crate) fn said(&self, flags: &Flags, cwd: &Path) -> Result<Layer, Problem> {
        flags.over(self.task_file(flags)?.over(self.user_settings()?), cwd)
    }

    /// Refuses what is wrong with a task's files as they are written, without starting anything.
    /// Returns what tells its model from any other.
    pub fn check_task(&self, flags: &Flags) -> Result<String, Problem> {
        let said = self.said(flags, &self.state)?;
        // The repository may yet name one.
        let model = crate::settings::resolve_model(&said, &self.host).ok();
        let script = model
            .as_ref()
            .and_then(|model| std::fs::read(model.script.as_ref()?).ok())
            .map(provost_core::Digest::of);
        Ok(serde_json::json!([model.map(|model| model.name), script]).to_string())
    }

    /// A task file that a repository tracks is the repository's word, until the operator trusts it.
    fn trusted_task(&self, path: &Path) -> Result<Layer, Problem> {
        let (mut layer, digest) = Layer::task(path)?;
        layer.repo = layer.repo.map(|repo| expand(&repo, &self.host));
        if let Some((checkout, _)) =
            self.checkout_around(path).filter(|(checkout, real)| checkout.tracks(real))
        {
            let asks = self.asks(&layer, Some(&checkout))?;
            if !asks.is_empty() && !self.journal.trusts(digest)? {
                let message =
                    format!("{} is tracked in a repository, and sets {}", path.display(), asks.join(", "));
                let hint =
                    format!("read it, then run `provost trust {}`", shell_word(&path.to_string_lossy()));
                return Err(Problem::new("untrusted_task", message, hint));
            }
        }
        Ok(layer)
    }

    /// The repository's own file, as `commit` has it. It describes checks and set-up, and may lower the
    /// `user`'s limits.
    pub(crate) fn repository_file(
        &self,
        checkout: &Checkout,
        commit: &GitId,
        user: &Layer,
    ) -> Result<Layer, Problem> {
        let name = format!("{REPOSITORY_FILE} (as committed)");
        let mut layer = checkout
            .file_at(commit, REPOSITORY_FILE)
            .map(|bytes| Layer::parse(&name, &bytes))
            .transpose()?
            .unwrap_or_default();
        let refused = [layer.only_for_tasks(), self.asks(&layer, Some(checkout))?].concat();
        if !refused.is_empty() {
            let hint =
                "a repository grants nothing; move that to a flag, a task file or your own config.toml";
            return Err(Problem::new(
                "bad_settings",
                format!("{name} may not set {}", refused.join(", ")),
                hint,
            ));
        }
        layer.limits.keep_within(&user.limits);
        // What someone has just written that they want hidden must not wait for a commit.
        let (edited, mut hiding) = (checkout.root().join(REPOSITORY_FILE), Layer::default());
        let mentions_hide =
            || std::fs::read(&edited).is_ok_and(|bytes| decode_lossily(&bytes).contains("hide"));
        match Layer::task(&edited) {
            Ok((edited, _)) => hiding.sandbox.hide = edited.sandbox.hide,
            // A mistake anywhere in the file would otherwise leave those files in view.
            Err(problem) if edited.is_file() && mentions_hide() => return Err(problem),
            Err(_) => {}
        }
        Ok(layer.over(hiding))
    }

    /// What `layer`, a file in `checkout`, asks for beyond that repository.
    fn asks(&self, layer: &Layer, checkout: Option<&Checkout>) -> Result<Vec<String>, Problem> {
        let mut asks: Vec<String> = layer.authority().into_iter().map(str::to_owned).collect();
        let ceiling = self.user_settings()?.limits.usd.map_or(Limits::DEFAULT_MONEY, |usd| usd.0);
        asks.extend(
            layer.limits.usd.filter(|usd| usd.0 > ceiling).map(|_| "limits.usd above your own limit".into()),
        );
        let Some(checkout) = checkout else { return Ok(asks) };
        let is_elsewhere = |repo: &&std::path::PathBuf| {
            !Checkout::discover(repo, &self.host).is_ok_and(|other| other.root() == checkout.root())
        };
        asks.extend(layer.repo.as_ref().filter(is_elsewhere).map(|_| "repo to another repository".into()));
        if !layer.sandbox.carry.is_empty() {
            let globs =
                PathGlobs::new(&layer.sandbox.carry.iter().map(|glob| glob.0.clone()).collect::<Vec<_>>())
                    .unwrap_or_default();
            let mut secrets = checkout.untracked_matching(&globs)?;
            secrets.retain(|path| {
                SECRET_SIGNS.iter().any(|sign| format!("{path}.").to_lowercase().contains(sign))
            });
            asks.extend(
                (!secrets.is_empty()).then(|| {
                    format!("sandbox.carry for files that may hold secrets ({})", name_some(&secrets))
                }),
            );
        }
        Ok(asks)
    }

    fn checkout_around(&self, file: &Path) -> Option<(Checkout, std::path::PathBuf)> {
        let real = file.canonicalize().ok().filter(|real| real.is_file())?;
        Some((Checkout::discover(real.parent()?, &self.host).ok()?, real))
    }
}
