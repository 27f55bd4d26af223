//! What was seen on each tree, as the acceptance rule is given it.

use serde::{Deserialize, Serialize};

use super::{Analysis, Answer, Check, Gain, Mutant};
use crate::{CommandRun, Digest, GitId, TestRun};

/// The four trees of the rule. Where a patch leaves tests or code alone, some are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trees {
    pub base: GitId,
    /// The patched code under the base's tests and runner configuration.
    pub base_tests: GitId,
    /// The base code under the patched tests.
    pub new_tests: GitId,
    pub patched: GitId,
}

/// One run of checks on one tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub tree: GitId,
    /// The results, in the order of the checks.
    pub results: Vec<CheckResult>,
    /// What the build and the checks printed.
    pub output: Digest,
    /// Time spent in the build and the checks.
    pub millis: u64,
    /// True if the result is from an earlier run with the same tree and environment, or from a run of the base beside
    /// the patched tree's. Its failures then excuse nothing until they are seen again.
    pub cached: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub screenshots: Vec<Attachment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    pub digest: Digest,
}

/// What a custom check said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objection {
    pub check: usize,
    /// Absent if it has none.
    pub reason: Option<String>,
}

/// What a server outside the run showed to one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deployment {
    pub check: usize,
    pub url: String,
    /// The definition of the tool that deploys there.
    pub tool: Option<Digest>,
    pub revision: String,
    pub run: TestRun,
    pub output: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opinion {
    pub check: usize,
    pub model: String,
    /// Absent if its answer was not clear.
    pub is_met: Option<bool>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "most results are of tests, so a box would save nothing")]
pub enum CheckResult {
    Tests(TestRun),
    Command(CommandRun),
    /// The check is not one that runs in the sandbox, or was not part of this trial.
    Elsewhere,
}

/// A workspace's member whose tests did not run, or something for want of which many tests did not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unrun {
    /// The member's folder, or the name of what is missing.
    pub name: String,
    pub why: String,
}

impl Unrun {
    /// The entry of `may_change` that accepts a patch all the same.
    pub fn leave(&self) -> String {
        format!("unrun:{}", self.name)
    }

    pub fn is_allowed(&self, checks: &[Check]) -> bool {
        let mut patterns = checks.iter().flat_map(|check| &check.may_change);
        patterns.any(|pattern| {
            pattern.starts_with("unrun:") && super::patterns::names_test(pattern, &self.leave())
        })
    }
}

/// Added code that a person should read before trusting the tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flagged {
    pub path: String,
    pub line: usize,
    pub what: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub trees: Trees,
    pub environment: Digest,
    /// The versions of the toolchains, as they gave them.
    pub toolchains: Vec<String>,
    pub trials: Vec<Trial>,
    pub changed_paths: Vec<String>,
    /// Files of the base whose tests or runner configuration the patch changes or removes.
    pub edited_tests: Vec<String>,
    /// The files among `edited_tests` that say what a command does: its scripts and configuration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited_config: Vec<String>,
    pub flagged: Vec<Flagged>,
    /// Files to which the patch adds conflict markers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflict_markers: Vec<String>,
    /// Files to which the patch adds a known secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_secrets: Vec<String>,
    /// Files in which the patch has the mark that stands for a secret, in place of the secret itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overwritten_secrets: Vec<String>,
    /// Files into which the patch copies a carried file, or the plain content of one that git encrypts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private_copies: Vec<String>,
    /// Submodules in which the worker changed something, which no patch can hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_submodules: Vec<String>,
    /// Tests that bear on the patch and did not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrun: Vec<Unrun>,
    /// What the patch changes among the dependencies, such as "adds left-pad ^1.3".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    /// Hunks that can be reverted without any test noticing. `None` if that was not tried.
    pub unnoticed_hunks: Option<Vec<String>>,
    /// Faults in the changed lines that no test notices. `None` if that was not tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surviving_mutants: Option<Vec<Mutant>>,
    #[serde(default)]
    pub analysis: Analysis,
    /// What the new tests add, where that is the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gain: Option<Gain>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// Limits of the verification that only its runner knows.
    pub not_checked: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deployments: Vec<Deployment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opinions: Vec<Opinion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<Objection>,
}

impl Evidence {
    /// The evidence before anything has been read or run.
    pub fn new(trees: Trees, environment: Digest) -> Self {
        Self {
            trees,
            environment,
            toolchains: Vec::new(),
            trials: Vec::new(),
            changed_paths: Vec::new(),
            edited_tests: Vec::new(),
            edited_config: Vec::new(),
            flagged: Vec::new(),
            conflict_markers: Vec::new(),
            added_secrets: Vec::new(),
            overwritten_secrets: Vec::new(),
            private_copies: Vec::new(),
            changed_submodules: Vec::new(),
            unrun: Vec::new(),
            dependencies: Vec::new(),
            not_checked: Vec::new(),
            deployments: Vec::new(),
            opinions: Vec::new(),
            objections: Vec::new(),
            unnoticed_hunks: None,
            surviving_mutants: None,
            analysis: Analysis::default(),
            gain: None,
            answer: None,
        }
    }

    pub(crate) fn results<'a>(
        &'a self,
        tree: &'a GitId,
        check: usize,
    ) -> impl Iterator<Item = &'a CheckResult> {
        self.trials
            .iter()
            .filter(move |trial| trial.tree == *tree)
            .filter_map(move |trial| trial.results.get(check))
    }
}
