//! Chooses the image that an environment runs in: the one in the settings, or else the repository's dev container's.

use std::{collections::BTreeMap, path::Path};

use provost_broker::Broker;
use provost_core::{ErrorCode, Problem, name_some};
use provost_ecosystems::{Pin, Toolchains, Tree, toolchains_of_image};
use provost_image::{DevContainer, Image, ImageName, Network};
use provost_sandbox::{Host, SYSTEM_PATH};

use super::SandboxSettings;
use crate::Store;

#[derive(Default)]
pub(super) struct Choice {
    pub(super) image: Option<Image>,
    /// A dev container's commands, which run once on the base.
    pub(super) create: Option<String>,
    /// What a verdict should say of a dev container.
    pub(super) notes: Vec<String>,
}

/// Opens the image, and writes into `settings` its digest and a dev container's variables.
pub(super) fn choose(
    store: &Store,
    files: &dyn Tree,
    settings: &mut SandboxSettings,
    broker: &Broker,
    cache: &Path,
    progress: &dyn Fn(&str),
) -> Result<Choice, Problem> {
    let mut choice = Choice::default();
    let is_granted = |name: &ImageName| {
        let ruling = name.registry_url().map(|url| broker.resolve_unless_proxied(&url));
        ruling.is_some_and(|it| !it.is_err_and(|problem| problem.code == ErrorCode::HostNotAllowed))
    };
    let container =
        || DevContainer::find(&|path| files.read(path), &store.checkout.place().to_string_lossy());
    let name = match settings.image.as_ref().ok_or_else(container) {
        Ok(name) => name.parse::<ImageName>()?,
        Err(Ok(Some(DevContainer { path, image: Some(text), setup, env, unsupported }))) => {
            let Some(name) = text.parse().ok().filter(is_granted) else {
                let note = format!(
                    "the image of {path}, {text}, was not used; it needs its registry's host in its name and in `allow_hosts`"
                );
                return Ok(Choice { notes: vec![note], ..choice });
            };
            settings.env = env.into_iter().chain(std::mem::take(&mut settings.env)).collect();
            choice.create = setup.filter(|_| settings.setup.is_none());
            let note = format!("these parts of {path} were not honoured: {}", name_some(&unsupported));
            choice.notes.extend((!unsupported.is_empty()).then_some(note));
            name
        }
        // A dev container that cannot be read, or that has no image, is the editor's affair.
        Err(_) => return Ok(choice),
    };
    let network = Network {
        resolve: &|url| broker.resolve_unless_proxied(url),
        env: &|name| store.checkout.host.var(name),
        halted: &|| store.launcher.is_halted(),
        progress,
    };
    let image = provost_image::open(&name, &cache.join("images"), network)?;
    if !search_dirs(&image).any(|dir| image.locate(Path::new(dir).join("bash")).is_some()) {
        return Err(Problem::new(
            ErrorCode::BadImage,
            format!("the image `{name}` has no bash"),
            "use one that has",
        ));
    }
    let named = name.to_string();
    settings.image = Some(format!("{}@{}", named.split("@sha256:").next().unwrap_or_default(), image.digest));
    Ok(Choice { image: Some(image), ..choice })
}

pub(super) fn toolchains(image: &Image, host: &Host, pins: &[Pin]) -> Toolchains {
    let bin_dirs = search_dirs(image).filter_map(|dir| Some((image.locate(dir)?, dir.into()))).collect();
    let mut env: BTreeMap<_, _> = image.env.iter().cloned().collect();
    env.retain(|name, _| !["HOME", "PATH"].contains(&name.as_str()));
    toolchains_of_image(host, bin_dirs, env, pins)
}

fn search_dirs(image: &Image) -> impl Iterator<Item = &str> {
    let own = image.env.iter().rfind(|(name, _)| name == "PATH");
    own.map_or(SYSTEM_PATH, |(_, path)| path).split(':').filter(|dir| dir.starts_with('/'))
}
