//! Checks, without starting a run, whether one could be started here.

use std::{path::Path, time::Duration};

use provost_core::Problem;
use provost_sandbox::{Command, Enforced, Halt, Strength};
use provost_workspace::{Checkout, Start, Store, Toolchains, io_problem};
use serde::Serialize;

use crate::{
    home::Provost,
    settings::{Flags, Layer, Settings, Uncommitted, resolve_model},
};

const VERSIONS: &str = "for tool in git python3 cargo node go; do command -v $tool >/dev/null || continue; \
    if [ $tool = go ]; then go version; else echo \"$($tool --version 2>&1 | head -n 1 | sed 's/^v/node /')\"; fi; done";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Some commands would fail, or do less.
    Warning,
    /// No run could start.
    Broken,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub health: Health,
    pub message: String,
    pub hint: String,
}

impl Finding {
    fn of(name: &'static str, otherwise: Health, found: Result<String, Problem>) -> Self {
        match found {
            Ok(message) => Self { name, health: Health::Ok, message, hint: String::new() },
            Err(problem) => Self { name, health: otherwise, message: problem.message, hint: problem.hint },
        }
    }
}

impl Provost {
    /// What a worker needs of its own machine, whatever it is given.
    pub fn diagnose_machine(&self) -> Vec<Finding> {
        vec![
            Finding::of("policy", Health::Broken, self.check_policy(None, None).map(|_| "valid".into())),
            Finding::of("sandbox", Health::Broken, self.try_sandbox(None).map(|(tools, _)| tools)),
        ]
    }

    pub fn diagnose(&self, cwd: &Path) -> Vec<Finding> {
        let (user, checkout) = (self.user_settings(), Checkout::discover(cwd, &self.host));
        let config = self.config.join("config.toml");
        let described = user
            .clone()
            .and_then(|_| self.check_config_names(&[]))
            .map(|()| format!("{}{}", config.display(), if config.exists() { "" } else { " (absent)" }));
        let user = user.unwrap_or_default();
        let tried = self.try_sandbox(checkout.as_ref().ok());
        let tools = tried.clone().map(|(tools, _)| tools);
        let mut findings = vec![
            Finding::of("state", Health::Broken, Ok(self.state.display().to_string())),
            Finding::of("settings", Health::Broken, described),
            Finding::of(
                "policy",
                Health::Broken,
                self.check_policy(None, None)
                    .map(|check| check.files.last().cloned().unwrap_or("the built-in rules".into())),
            ),
            Finding::of("sandbox", Health::Broken, tools.clone().map(|tools| format!("works, with {tools}"))),
            Finding::of("model", Health::Warning, self.describe_model(&user)),
        ];
        for (name, reached) in self.fleet.iter().flat_map(|fleet| fleet.check()) {
            findings.push(Finding::of(name, Health::Broken, reached.map(|()| "answers".into())));
        }
        if let Ok((_, layers)) = tried {
            findings.push(Finding::of("caps", Health::Warning, describe_layers(&layers)));
            findings.push(Finding::of(
                "tests",
                Health::Warning,
                checkout.and_then(|checkout| self.describe_tests(&checkout, user)),
            ));
        }
        findings
    }

    fn try_sandbox(&self, checkout: Option<&Checkout>) -> Result<(String, Vec<Enforced>), Problem> {
        let spec = Toolchains::detect(&self.host, checkout.map(Checkout::root)).bare_spec();
        let mut sandbox = self.launcher(Halt::default()).start(&spec)?;
        let finished = sandbox.run(Command::shell(VERSIONS, Duration::from_secs(30), 4096))?;
        let tools = finished.output.text().lines().collect::<Vec<_>>().join(", ");
        if tools.starts_with("git") {
            Ok((tools, sandbox.enforcement()))
        } else {
            Err(Problem::new("no_git", "the sandbox lacks git or bash", "install both"))
        }
    }

    fn describe_model(&self, user: &Layer) -> Result<String, Problem> {
        let model = resolve_model(user, &self.host)?;
        if user.limits.tokens.is_none() && user.limits.budget.is_none() {
            crate::settings::require_price_if_hosted(&model)?;
        }
        let price = if model.price.is_some() { "priced" } else { "price unknown" };
        let key = model.key_env.as_ref().map_or("no key".into(), |name| format!("key from {name}"));
        provost_models::Client::new(&model, &|name| self.host.var(name))
            .map_err(crate::settings::no_model)?;
        Ok(format!("{} ({}, {key}, {price}); it was not called", model.name, model.api))
    }

    fn describe_tests(&self, checkout: &Checkout, user: Layer) -> Result<String, Problem> {
        let base = checkout.resolve("HEAD")?;
        let mut said = Flags::default()
            .over(self.repository_file(checkout, &base.commit, &user)?.over(user), checkout.root())?;
        said.sandbox.setup = None;
        let settings = Settings::resolve(said, checkout.root(), None, Uncommitted::default(), &self.host)?;
        let dir = tempfile::tempdir_in(&self.state).map_err(io_problem(&self.state))?;
        Store::create(dir.path(), checkout)?;
        let start = Start::at(base);
        let site = self.open_site(dir.path(), start, &settings, Halt::default())?;
        let checks = provost_verify::resolve_checks(
            &site.store,
            &site.environment,
            site.environment.base(),
            &settings.criteria.checks,
        );
        let commands: Vec<_> = checks.iter().map(|check| format!("`{}`", check.command)).collect();
        if commands.is_empty() {
            return Err(Problem::new(
                "no_tests",
                "none were detected",
                "name their command with --test, or under [[check]] in provost.toml",
            ));
        }
        Ok(format!("{}; they were not run", commands.join(", ")))
    }
}

/// A warning names each layer that is missing, and why. No cap on CPUs is set by default.
fn describe_layers(layers: &[Enforced]) -> Result<String, Problem> {
    let with =
        |strength| layers.iter().filter(move |layer| layer.strength == strength && layer.name != "cpu");
    let names = |strength| with(strength).map(|layer| layer.name.as_str()).collect::<Vec<_>>().join(", ");
    let message = format!("hard: {}; best-effort: {}", names(Strength::Hard), names(Strength::BestEffort));
    let absent: Vec<_> =
        with(Strength::Absent).map(|layer| format!("{}: {}", layer.name, layer.by)).collect();
    if absent.is_empty() {
        return Ok(message);
    }
    Err(Problem::new(
        "fewer_layers",
        format!("{message}; not in force: {}", names(Strength::Absent)),
        absent.join("; "),
    ))
}
