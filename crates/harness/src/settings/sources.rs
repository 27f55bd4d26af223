//! The three kinds of settings file, and what each may say.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use provost_core::{Digest, GitId, Problem};
use provost_models::Api;
use provost_workspace::Checkout;

use super::{
    Layer,
    layer::LimitsLayer,
    parse::{MAX_FILE_BYTES, parse},
};

const REPOSITORY_FILE: &str = "provost.toml";

impl Layer {
    /// A task file, and the digest by which it can be trusted.
    pub(crate) fn task(path: &Path) -> Result<(Self, Digest), Problem> {
        let unreadable = |why: String| {
            Problem::new("bad_settings", format!("{}: {why}", path.display()), "check the path")
        };
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| unreadable(error.to_string()))? as u64 > MAX_FILE_BYTES {
            return Err(unreadable("it is over 1 MiB, which is too large for settings".into()));
        }
        let mut layer: Self = parse(&path.display().to_string(), &bytes)?;
        let file = std::path::absolute(path).map_err(|error| unreadable(error.to_string()))?;
        layer.anchor(file.parent().unwrap_or(&file));
        Ok((layer, Digest::of(bytes)))
    }

    pub(crate) fn user(path: &Path) -> Result<Self, Problem> {
        let (layer, _) = Self::task(path)?;
        let keys = [("goal", layer.goal.is_some()), ("repo", layer.repo.is_some())];
        refuse(
            &path.display().to_string(),
            keys.into_iter().filter(|key| key.1).map(|key| key.0),
            "put it in a task file",
        )?;
        Ok(layer)
    }

    /// The repository's own file, as `commit` has it. It describes checks and set-up, and grants nothing.
    /// `user` has the limits that it may lower and may not raise.
    pub(crate) fn repository(checkout: &Checkout, commit: &GitId, user: &Self) -> Result<Self, Problem> {
        let Some(bytes) = checkout.file_at(commit, REPOSITORY_FILE) else { return Ok(Self::default()) };
        let name = format!("{REPOSITORY_FILE} (as committed)");
        let layer: Self = parse(&name, &bytes)?;
        let ceiling = user.limits.usd.map_or(provost_core::Limits::DEFAULT_MONEY, |usd| usd.0);
        let LimitsLayer { usd, .. } = layer.limits;
        let keys = [
            ("goal", layer.goal.is_some()),
            ("repo", layer.repo.is_some()),
            ("base", layer.base.is_some()),
            ("include_uncommitted", layer.include_uncommitted.is_some()),
            ("lease", layer.lease.is_some()),
            ("a script as the model", layer.model.provider() == Some("script")),
            ("limits.usd above your own limit", usd.is_some_and(|usd| usd.0 > ceiling)),
        ];
        let refused = keys.into_iter().filter(|key| key.1).map(|key| key.0).chain(layer.authority());
        refuse(
            &name,
            refused,
            "a repository grants nothing; move that to a flag, a task file or your own config.toml",
        )?;
        Ok(layer)
    }

    /// Makes the paths in this layer absolute, taking them from `dir`.
    pub(crate) fn anchor(&mut self, dir: &Path) {
        let model = &mut self.model;
        let named = model.name.take_if(|name| {
            name.starts_with("script:") || (model.api == Some(Api::Script) && model.script.is_none())
        });
        if let Some(name) = named {
            model.script = Some(PathBuf::from(name.trim_start_matches("script:")));
        }
        if model.script.is_some() {
            model.api.get_or_insert(Api::Script);
        }
        for path in self.repo.iter_mut().chain(&mut model.script).chain(&mut self.sandbox.read) {
            // `~` is expanded where the home folder is known.
            if !path.starts_with("~") {
                *path = dir.join(&path);
            }
        }
    }
}

fn refuse<'a>(file: &str, keys: impl Iterator<Item = &'a str>, hint: &str) -> Result<(), Problem> {
    match &keys.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        keys => Err(Problem::new("bad_settings", format!("{file} may not set {}", keys.join(", ")), hint)),
    }
}
