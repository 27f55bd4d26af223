//! Recognises the files that tell a CI service what to run, and so run with its secrets.

use provost_core::file_name;

/// Folders of CI settings at the repository's root. A submodule or link in the place of one counts too.
const FOLDERS: &[&str] = &[
    ".github/workflows",
    ".github/actions",
    ".github/scripts",
    ".gitea/workflows",
    ".gitea/actions",
    ".forgejo/workflows",
    ".forgejo/actions",
    ".gitlab/ci",
    ".gitlab/pipelines",
    ".gitlab-ci",
    ".gitlab-ci.d",
    ".azure-pipelines",
    ".azuredevops",
    ".buildkite",
    ".builds",
    ".ci",
    ".circleci",
    ".drone",
    ".jenkins",
    ".pipelines",
    ".semaphore",
    ".teamcity",
    ".tekton",
    ".travis",
    ".woodpecker",
    ".zuul.d",
    "buildkite",
    "ci",
    "zuul.d",
];

/// A link or submodule by one of these names would supply the folders above.
const PARENTS: &[&str] = &[".github", ".gitea", ".forgejo", ".gitlab"];

/// Words of a settings file's name, as in `deploy.gitlab-ci.yml` and `azure-pipelines-nightly.yml`.
const SERVICES: &[&str] = &["gitlab-ci", "azure-pipelines", "bitbucket-pipelines", "cloudbuild", "buildspec"];

/// How a settings file's name begins, less any leading dot. `action` is a local action in any folder.
const STEMS: &[&str] = &[
    "action",
    "appveyor",
    "bitrise",
    "buildkite",
    "cirrus",
    "codemagic",
    "drone",
    "travis",
    "woodpecker",
    "zuul",
];

const SETTINGS_EXTENSIONS: &[&str] = &["yml", "yaml", "jsonnet", "star"];

/// Whether a path, relative to the repository's root, configures CI. Case is ignored, as some runners'
/// file systems ignore it.
pub fn is_ci_configuration(path: &str) -> bool {
    let path = path.trim_start_matches("./").to_ascii_lowercase();
    let within =
        |folder: &&str| path.strip_prefix(folder).is_some_and(|r| r.is_empty() || r.starts_with('/'));
    let file = file_name(&path).trim_start_matches('.');
    let (stem, extension) =
        (file.split('.').next().unwrap_or_default(), file.rsplit_once('.').map(|(_, e)| e));
    let is_settings = extension.is_some_and(|extension| SETTINGS_EXTENSIONS.contains(&extension));
    FOLDERS.iter().any(within)
        || PARENTS.contains(&path.as_str())
        || file.starts_with("jenkinsfile")
        || extension == Some("jenkinsfile")
        || (is_settings && (STEMS.contains(&stem) || SERVICES.iter().any(|name| file.contains(name))))
}
