//! What surrounds a copy of the repository: toolchains, dependencies, services, caches and variables.

mod cache;
mod declarations;
mod files;
mod image;
mod installation;
mod installer;
pub(crate) mod manifest;
mod private;
mod provision;
mod reinstall;
mod sandboxes;
pub(crate) mod secret_values;
mod services;
mod setup;
mod specs;
mod start;
mod variables;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use provost_broker::Broker;
use provost_core::{
    Artifact, Check, ErrorCode, GitId, PathGlobs, Problem, Secrets, file_name, name_some, one_line,
};
use provost_ecosystems::{CacheUse, Projects, is_lock_file};
use provost_sandbox::{Caps, Error, Mount, Network};
use serde::{Deserialize, Serialize};

use self::{
    cache::{COMPILED, CacheEntry},
    files::TreeFiles,
    installation::Installation,
    provision::{Provision, check_pins},
    setup::Setup,
};
pub use self::{
    provision::{Provided, Source},
    reinstall::Reinstall,
    sandboxes::Sandboxes,
    services::SandboxService,
};
use crate::{
    Listing, Manifest, Store, inherit,
    inherit::{Inheritance, Rules},
};

/// How much of an installer's words a verdict quotes among its limits, in characters.
const NOTE_WIDTH: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxSettings {
    pub setup: Option<String>,
    pub build: Option<String>,
    pub carry: Vec<String>,
    pub read: Vec<PathBuf>,
    pub hide: Vec<String>,
    pub env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Caps::is_default")]
    pub caps: Caps,
    /// True if dependencies are never installed from the manifests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_installs: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<SandboxService>,
}

/// What an environment may reach, and what it must keep out of all that it reports.
#[derive(Clone, Default)]
pub struct Reach {
    /// The network for `setup`. Checks never have it.
    pub network: Option<Arc<dyn Network>>,
    /// The broker through which dependencies are fetched.
    pub broker: Option<Broker>,
    /// The checks that are to run, which decide what is installed.
    pub checks: Vec<Check>,
    pub secrets: Secrets,
    /// True if the base was taken from the working tree, so that it may hold secrets that were never committed.
    pub base_is_uncommitted: bool,
    /// The tree to judge, in a run that has no worker. It may come from the working tree, and hold such secrets too.
    pub judged: Option<GitId>,
}

/// What the worker's sandbox gets beyond the repository's environment.
#[derive(Clone, Default)]
pub struct Extras {
    pub network: Option<Arc<dyn Network>>,
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, String>,
    /// Text files, by absolute path.
    pub files: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Worker,
    Setup,
    Verifier,
    /// A tool server, which may change nothing.
    Tool,
    /// A look at what is installed.
    Inspection,
}

pub struct Environment {
    pub(crate) base: Listing,
    sandboxes: Sandboxes,
    /// What the checkout offers, before anything is installed.
    from_checkout: Inheritance,
    /// What was carried into a workspace that existed already, which the checkout may no longer have.
    carried_earlier: BTreeMap<String, PathBuf>,
    provided: Vec<Provided>,
    /// What a dev container's create commands left.
    created: Option<Installation>,
    notes: Vec<String>,
    manifest: Manifest,
    reach: Reach,
    secrets: Secrets,
    withheld: Secrets,
    empty_submodules: Vec<String>,
}

impl Environment {
    /// Looks at the host and the checkout, and installs what the checks lack unless that is in `cache`. `progress` is told
    /// of each installation as it begins.
    pub fn prepare(
        store: &Store,
        settings: &SandboxSettings,
        cache: &Path,
        reach: Reach,
        progress: &dyn Fn(&str),
    ) -> Result<Self, Error> {
        store.admit_filters(&store.base.tree)?;
        let (base, checkout) = (store.list(&store.base.tree)?, &store.checkout);
        let lacking = store.submodules(&base)?.into_iter().filter(|submodule| submodule.listing.is_none());
        let empty_submodules: Vec<_> = lacking.map(|submodule| submodule.path).collect();
        let rules = rules(store, settings, &base)?;
        let untracked = inherit::untracked_roots(checkout)?;
        let ignored = if untracked.is_empty() { Vec::new() } else { inherit::ignored_roots(checkout)? };
        let mut from_checkout = Inheritance::default();
        from_checkout.add(checkout.root(), &untracked, &ignored, &rules);
        let carried_earlier = store.carried().files(&rules);
        let values = secret_values::find(
            store,
            &rules,
            &from_checkout,
            &carried_earlier,
            &settings.read,
            reach.base_is_uncommitted,
        )?;
        let withheld = reach.secrets.clone().with(values);
        let in_patch = reach.judged.as_ref().map(|tree| secret_values::in_judged_tree(store, &base, tree));
        let secrets = withheld.clone().with(in_patch.transpose()?.unwrap_or_default());

        let files = TreeFiles::new(store, &base, &from_checkout.files);
        let (projects, mut settings) = (Projects::of(&files, &reach.checks), settings.clone());
        let broker = reach.broker.as_ref().filter(|_| !reach.checks.is_empty());
        let chosen =
            broker.map(|broker| image::choose(store, &files, &mut settings, broker, cache, progress));
        let image::Choice { image, create, mut notes } = chosen.transpose()?.unwrap_or_default();
        let pins = projects.pins(&files);
        let mut own = Sandboxes::new(
            store,
            &settings,
            &files,
            &pins,
            image,
            from_checkout.clone(),
            reach.network.clone(),
        );
        let mut created = None;
        if let Some(command) = &create {
            progress(command);
            // These commands often serve only the editor, so the tests may do without them.
            match (Setup { store, sandboxes: &own, command, secrets: &secrets }).on_base(&base, cache)? {
                Ok(made) => own = own.with(created.insert(made).clone(), &rules),
                Err(said) => {
                    notes.push(one_line(&format!("the dev container's create commands {said}"), NOTE_WIDTH))
                }
            }
        }
        let unmet = |(why, remedy): (String, String)| Problem::new(ErrorCode::PinNotMet, why, remedy);
        let (sandboxes, provided) = if let Some(command) = &settings.setup {
            progress(command);
            let bare = own.without_folders(|_| true);
            let made = Setup { store, sandboxes: &bare, command, secrets: &secrets }.on_base(&base, cache)?;
            let sandboxes = own.with(made.map_err(|said| setup::problem(command, &said))?, &rules);
            check_pins(store, &sandboxes)?.map_err(unmet)?;
            (sandboxes, Vec::new())
        } else {
            check_pins(store, &own)?.map_err(unmet)?;
            let installs =
                if settings.never_installs { Vec::new() } else { projects.installs(&files, &own.toolchains) };
            let provision =
                Provision { store, rules: &rules, broker: reach.broker.as_ref(), secrets: &secrets };
            provision.for_base(own, installs, cache, progress)?
        };
        let mut sandboxes = sandboxes.following_the_tree(&files, &projects);
        let manifest = sandboxes.manifest(&base);
        if sandboxes.layered().iter().any(|layered| layered.usage == CacheUse::Compiled) {
            let key = Artifact::json(&(&store.base.tree, &manifest)).digest();
            sandboxes.compiled = CacheEntry::open(cache, COMPILED, key).ok().map(Arc::new);
        }
        drop(files);
        Ok(Self {
            base,
            sandboxes,
            from_checkout,
            carried_earlier,
            provided,
            created,
            notes,
            manifest,
            reach,
            secrets,
            withheld,
            empty_submodules,
        })
    }

    pub fn sandboxes(&self) -> &Sandboxes {
        &self.sandboxes
    }

    /// Where the dependencies of each project came from.
    pub fn provided(&self) -> &[Provided] {
        &self.provided
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The values that were given, and those in hidden files, carried files and activation scripts.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The secrets that a patch may not add. Those in a patch that is only judged are masked in the record, and
    /// are not among these.
    pub fn withheld(&self) -> &Secrets {
        &self.withheld
    }

    pub fn base(&self) -> &Listing {
        &self.base
    }

    pub fn root(&self) -> &Path {
        &self.sandboxes.root
    }

    /// The image in which everything runs, with its digest.
    pub fn image(&self) -> Option<&str> {
        self.sandboxes.settings.image.as_deref()
    }

    pub fn build_command(&self) -> Option<&str> {
        self.sandboxes.settings.build.as_deref()
    }

    /// Ignored paths in the checkout that no copy has.
    pub fn left_out(&self) -> &[String] {
        &self.sandboxes.inheritance.left_out
    }

    /// A shell line that prints the version of each toolchain that the repository uses.
    pub fn version_probe(&self) -> String {
        self.sandboxes.languages.version_probe()
    }

    /// What a verdict in this environment cannot vouch for.
    pub fn limits(&self) -> Vec<String> {
        let failed = self.provided.iter().filter_map(Provided::failure).map(|why| one_line(&why, NOTE_WIDTH));
        let mut limits: Vec<String> = failed.chain(self.notes.clone()).collect();
        limits.extend(self.sandboxes.installations.iter().flat_map(|made| made.notes.clone()));
        let layered =
            self.sandboxes.layered().into_iter().filter(|layered| layered.usage != CacheUse::Download);
        let shared: Vec<_> =
            layered.filter(|layered| layered.host.as_ref().is_some_and(|host| *host == layered.to)).collect();
        let names: Vec<_> = shared
            .iter()
            .map(|it| it.to.strip_prefix(&self.sandboxes.root).unwrap_or(&it.to).to_string_lossy())
            .collect();
        if !names.is_empty() {
            limits.push(format!(
                "dependencies came from folders on this machine, which can change unseen: {}",
                name_some(&names)
            ));
        }
        if !self.empty_submodules.is_empty() {
            limits.push(format!(
                "these submodules were empty, as the checkout lacks their commits (`git submodule update --init \
                 --recursive` fetches them): {}",
                name_some(&self.empty_submodules)
            ));
        }
        limits
    }

    pub fn snapshot(&self, store: &Store) -> Result<GitId, Error> {
        store.snapshot(&|path| self.is_carried(path))
    }

    /// Lays children's work into the workspace, whose snapshot is `from`. Doing so twice does no harm.
    pub fn merge(&self, store: &Store, from: &GitId, to: &GitId) -> Result<(), Error> {
        store.make_workspace(&self.sandboxes.inheritance)?;
        store.advance_workspace(from, to)
    }

    /// What the worker made or changed that its latest snapshot leaves out, apart from tools' own litter.
    pub fn left_out_of_snapshot(&self, store: &Store) -> Result<Vec<String>, Error> {
        let workspace = store.workspace();
        let size = |path: &Path| path.symlink_metadata().map(|found| (found.len(), found.is_file())).ok();
        let is_as_carried = |path: &String| {
            let copy = workspace.join(path);
            self.sandboxes.inheritance.files.get(path).into_iter().chain(self.carried_earlier.get(path)).any(
                |original| {
                    size(original) == size(&copy)
                        && (copy.is_symlink() || fs::read(original).ok() == fs::read(&copy).ok())
                },
            )
        };
        let is_work = |path: &String| {
            let name = file_name(path);
            let is_litter =
                crate::git::staging::is_litter(name) || is_lock_file(name) || store.hidden.matches(path);
            // Only in a submodule can a file that is gone be beyond the snapshot.
            let is_gone = size(&workspace.join(path)).is_none();
            let mut files = inherit::files_under(&workspace, path).into_iter();
            !is_litter && (is_gone || !files.all(|file| is_as_carried(&file) || store.hidden.matches(&file)))
        };
        Ok(store.beyond_snapshot()?.into_iter().filter(is_work).collect())
    }
}

fn rules<'a>(store: &'a Store, settings: &SandboxSettings, base: &'a Listing) -> Result<Rules<'a>, Problem> {
    let carry = PathGlobs::new(&settings.carry)
        .map_err(|error| Problem::new(ErrorCode::BadGlob, error.to_string(), ""))?;
    Ok(Rules { base, carry, hidden: &store.hidden })
}
