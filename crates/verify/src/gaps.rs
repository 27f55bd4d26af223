//! Finds the tests that did not run: for want of something in the sandbox, or because no check reaches their member.

use provost_core::{Check, CheckResult, Evidence, GitId, TestRun, Trial, Unrun, counted, name_some};
use provost_ecosystems::{Tree, Want, unrun_members, wants};
use provost_workspace::{Environment, Listing, Provided, SandboxService};
use serde::Serialize;

/// A want is grave if it stops one in so many tests.
const GRAVE_SHARE: usize = 5;
/// How many tests a file that does not load is taken to hold.
const TESTS_IN_A_FILE: usize = 10;
const INSTALL_PROGRAM: &str = "install it, or name its folder in `read` under [sandbox]";

/// Something for want of which tests fail or are skipped.
#[derive(Clone, Debug, Serialize)]
pub struct Lack {
    /// The service, module or program, or `network`.
    pub name: String,
    /// What is missing, how many tests need it, and what to do.
    pub message: String,
    /// True if a patch cannot be accepted with it, unless the operator gives leave.
    pub is_grave: bool,
    /// True if no patch could supply it.
    #[serde(skip)]
    pub(crate) is_beyond_patches: bool,
}

impl Lack {
    pub(crate) fn unrun(&self) -> Unrun {
        Unrun { name: self.name.clone(), why: self.message.clone() }
    }
}

/// What the tests of `run` lack, apart from modules that `tree` has or should have.
pub(crate) fn lacks(run: &TestRun, tree: &Listing, environment: &Environment) -> Vec<Lack> {
    let weigh = |id: &&str| if run.load_errors.contains_key(*id) { TESTS_IN_A_FILE } else { 1 };
    let all = run.cases.len() + run.load_errors.len() * TESTS_IN_A_FILE;
    let has_failed = environment.provided().iter().any(|provided| Provided::failure(provided).is_some());
    let mut found = wants(run);
    found.retain(|want, _| !matches!(want, Want::Module(name) if !is_third_party(name, tree, environment)));
    // Many small wants leave as much untested as one large one.
    let stopped: usize = found.values().flatten().map(weigh).sum();
    let describe = |(want, ids): (Want, Vec<&str>)| {
        let (name, remedy) = match &want {
            Want::Service(name) if SandboxService::BUILT_IN.contains(name) => {
                (*name, format!("add [[sandbox.service]] with name = \"{name}\" to provost.toml"))
            }
            Want::Service(name) => {
                (*name, "give its command under [[sandbox.service]] in provost.toml".into())
            }
            Want::Module(name) => {
                (name.as_str(), "declare it among the test dependencies, or install it with `setup`".into())
            }
            Want::Program(name) => (name.as_str(), INSTALL_PROGRAM.into()),
            Want::Network => ("network", "checks have none, so leave those tests out of the command".into()),
        };
        let files = ids.iter().filter(|id| weigh(id) > 1).count();
        let parts = [(ids.len() - files, "test"), (files, "test file")];
        let who: Vec<_> =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun)).collect();
        let is_uninstalled = has_failed && matches!(want, Want::Module(_));
        Lack {
            name: name.into(),
            message: format!("{} could not run for want of {want}: {remedy}", who.join(" and ")),
            is_grave: is_uninstalled || stopped * GRAVE_SHARE >= all,
            is_beyond_patches: is_uninstalled || matches!(want, Want::Service(_)),
        }
    };
    // A step before the tests, such as one that generates their data, names no test that needs it.
    let unnamed = run.missing_programs.iter().filter(|it| !found.contains_key(&Want::Program((*it).clone())));
    let of_steps = Vec::from_iter(unnamed.map(|name| Lack {
        name: name.clone(),
        message: format!(
            "the check could not find the program {name}, which may be why tests fail or are skipped: {INSTALL_PROGRAM}"
        ),
        is_grave: false,
        is_beyond_patches: false,
    }));
    found.into_iter().map(describe).chain(of_steps).collect()
}

/// Whether `module` would come from outside `tree`, or from an ignored file that copies lack.
pub(crate) fn is_third_party(module: &str, tree: &Listing, environment: &Environment) -> bool {
    let path = module.trim_start_matches(['.', '/']).replace('.', "/");
    let is_ignored =
        environment.left_out().iter().any(|ignored| format!("/{ignored}").contains(&format!("/{path}")));
    let top = path.split('/').next().unwrap_or(&path);
    let mut parts = tree.paths().iter().flat_map(|path| path.split('/'));
    is_ignored || !(module.starts_with(['.', '/']) || parts.any(|part| part.split('.').next() == Some(top)))
}

/// The runs of tests in `trial`, each with its check's folder.
pub(crate) fn test_runs<'a>(checks: &'a [Check], trial: &'a Trial) -> Vec<(&'a str, &'a TestRun)> {
    let run = |(check, result): (&'a Check, &'a CheckResult)| match result {
        CheckResult::Tests(run) if check.kind == provost_core::CheckKind::Tests => {
            Some((check.dir.as_str(), run))
        }
        _ => None,
    };
    checks.iter().zip(&trial.results).filter_map(run).collect()
}

/// Notes in `evidence` what did not run on the patched tree, whose files are `tree` and `listing`.
pub(crate) fn describe(
    checks: &[Check],
    evidence: &mut Evidence,
    tree: &dyn Tree,
    listing: &Listing,
    environment: &Environment,
) {
    let first = |wanted: &GitId| {
        evidence.trials.iter().find(|trial| trial.tree == *wanted).map(|trial| test_runs(checks, trial))
    };
    let (Some(base), Some(patched)) = (first(&evidence.trees.base), first(&evidence.trees.patched)) else {
        return;
    };
    // Where nothing ran at all, the verdict has a plainer reason.
    if patched.iter().all(|(_, run)| run.cases.is_empty()) {
        return;
    }
    let (mut unrun, mut limits) = (Vec::new(), Vec::new());
    // What only the patched tree lacks is the patch's own doing, and counts against it as a failure.
    let on_base: Vec<_> = base.iter().flat_map(|(_, run)| lacks(run, listing, environment)).collect();
    let on_both = patched.iter().flat_map(|(_, run)| lacks(run, listing, environment));
    for lack in on_both.filter(|lack| on_base.iter().any(|before| before.name == lack.name)) {
        if lack.is_grave { unrun.push(lack.unrun()) } else { limits.push(lack.message) }
    }
    let members = unrun_members(tree, &patched);
    let holds =
        |member: &String, path: &String| path.strip_prefix(member).is_some_and(|rest| rest.starts_with('/'));
    for member in
        members.iter().filter(|member| evidence.changed_paths.iter().any(|path| holds(member, path)))
    {
        let why = format!(
            "the patch changes {member}, none of whose tests ran: add a [[check]] with dir = \"{member}\""
        );
        unrun.push(Unrun { name: member.clone(), why });
    }
    limits.extend(
        (!members.is_empty()).then(|| format!("no test of these members ran: {}", name_some(&members))),
    );
    evidence.unrun = unrun;
    evidence.not_checked.append(&mut limits);
}
