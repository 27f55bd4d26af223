//! Reads a settings file, and the files that it names.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use provost_core::{Artifact, Digest, Problem};
use provost_models::Api;

use super::{
    Layer,
    parse::{MAX_FILE_BYTES, parse},
};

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
        let layer = Self::in_file(path, &bytes)?;
        // Trust in a task covers the schemas, the policy and the servers that it names.
        bytes.extend(layer.tool.iter().flat_map(|tool| Artifact::json(tool).bytes().to_vec()));
        bytes.extend(layer.policy.iter().flat_map(|policy| std::fs::read(policy).unwrap_or_default()));
        bytes.extend(layer.mcp.iter().flat_map(|mcp| std::fs::read(&mcp.config).unwrap_or_default()));
        Ok((layer, Digest::of(bytes)))
    }

    /// With its paths made absolute, and its schemas read.
    pub(super) fn in_file(path: &Path, bytes: &[u8]) -> Result<Self, Problem> {
        let (mut layer, file) = (
            parse::<Self>(&path.display().to_string(), bytes)?,
            std::path::absolute(path).unwrap_or(path.into()),
        );
        let dir = file.parent().unwrap_or(&file);
        layer.anchor(dir);
        layer.tool.iter_mut().try_for_each(|tool| tool.load_schema(dir))?;
        Ok(layer)
    }

    pub(crate) fn user(path: &Path) -> Result<Self, Problem> {
        let (layer, _) = Self::task(path)?;
        if layer.goal.is_some() || layer.repo.is_some() {
            return Err(Problem::new(
                "bad_settings",
                format!("{} may not set goal or repo", path.display()),
                "put those in a task file",
            ));
        }
        Ok(layer)
    }

    pub(crate) fn parse(name: &str, bytes: &[u8]) -> Result<Self, Problem> {
        parse(name, bytes)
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
        for path in self
            .repo
            .iter_mut()
            .chain(&mut model.script)
            .chain(&mut self.policy)
            .chain(self.mcp.as_mut().map(|mcp| &mut mcp.config))
            .chain(self.receipts.iter_mut().flat_map(super::receipts::ReceiptsLayer::paths))
            .chain(&mut self.sandbox.read)
        {
            // `~` is expanded where the home folder is known.
            if !path.starts_with("~") {
                *path = dir.join(&path);
            }
        }
    }
}
