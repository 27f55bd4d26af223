//! A git remote: reading its branches, and moving one under a lease.
//!
//! This git runs on the host, with the user's own keys and configuration. It is given the remote's
//! address and not its name, and fetches into a folder of the run's, so the checkout's branches stay as they are.

use std::{
    io::{Read, Seek},
    os::unix::process::CommandExt,
    path::Path,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use provost_core::{Base, ErrorCode, GitId, Problem};
use provost_sandbox::Halt;
use rustix::process::{Pid, WaitOptions, waitpgid};

use crate::{
    Checkout,
    checkout::scratch_objects,
    git::{Git, command_name, lossy, merge::merge},
};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// Runs its arguments, and kills them with all that they started when its input closes, as it does
/// when Provost ends in any way.
const WATCHDOG: &str =
    r#"exec 3<&0; { read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 & "$@" </dev/null 3<&-"#;
const READ_ONLY: &str = "git is set not to push to this remote";
/// What git says when a remote turns a push away before it has taken anything.
const DENIALS: [&str; 9] = [
    "returned error: 401",
    "returned error: 403",
    "Authentication failed",
    "could not read Username",
    "Permission denied (",
    "denied to ",
    "not allowed to push",
    "not authorized to write",
    "marked as read only",
];

#[derive(Clone)]
pub struct Remote {
    pub(crate) checkout: Checkout,
    /// The remote's address, which may hold a login and so is never shown or stored.
    url: String,
    login: Option<Login>,
    /// True if the user has set its address for pushes to a word such as `no_push`.
    is_read_only: bool,
    halt: Halt,
}

/// A forge's token, with the name that git gives beside it.
#[derive(Clone)]
pub struct Login {
    pub user: &'static str,
    pub token: String,
}

/// What git said of a push.
pub enum Pushed {
    Done,
    /// The branch is not where the lease said, or the remote's rules forbid the push.
    Refused(String),
    Unknown(String),
}

impl Remote {
    /// The remote's address as it may be shown and stored, without any login.
    pub fn address(checkout: &Checkout, name: &str) -> Result<String, Problem> {
        Ok(without_login(&Self::url_of(checkout, name)?.0))
    }

    /// The remote's address, and whether pushes to it have been turned off.
    fn url_of(checkout: &Checkout, name: &str) -> Result<(String, bool), Problem> {
        let none = |_| {
            Problem::new(
                ErrorCode::NoRemote,
                format!("the repository at {} has no remote called `{name}`", checkout.root().display()),
                "set `remote` under [publish]",
            )
        };
        let url = |which| {
            checkout
                .run(&["remote", "get-url", which, "--", name], b"")
                .map(|url| lossy(&url).trim().to_owned())
        };
        let push = url("--push").map_err(none)?;
        let is_word = !push.contains(['/', ':']) && !checkout.root().join(&push).exists();
        Ok(if is_word { (url("--no-push").map_err(none)?, true) } else { (push, false) })
    }

    /// The host that SSH would reach for `alias`, by the user's configuration. Nothing is connected to.
    pub fn ssh_host(checkout: &Checkout, alias: &str) -> Option<String> {
        let ssh = checkout
            .host
            .var("GIT_SSH_COMMAND")
            .or_else(|| checkout.config("core.sshCommand"))
            .unwrap_or("ssh".into());
        let mut command = checkout.program("sh");
        let shown = command
            .args(["-c", &format!(r#"{ssh} -G -- "$1""#), "sh", alias])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        lossy(&shown.stdout).lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_owned)
    }

    /// The remote `name`, which must still be at `address`. `login`
    /// is offered over HTTP unless the address has a login of its own.
    pub fn named(
        checkout: &Checkout,
        name: &str,
        address: &str,
        login: Option<Login>,
        halt: Halt,
    ) -> Result<Self, Problem> {
        let (url, is_read_only) = Self::url_of(checkout, name)?;
        if without_login(&url) != address {
            return Err(Problem::new(
                ErrorCode::RemoteMoved,
                format!("the remote `{name}` is no longer {address}"),
                "set it back, then resume",
            ));
        }
        let login = login.filter(|_| url == address);
        Ok(Self { checkout: checkout.clone(), url, login, is_read_only, halt })
    }

    /// The remote of the project `other` on the same server, where this one is that of `project`.
    pub fn beside(self, project: &str, other: &str) -> Result<Self, Problem> {
        let Some(at) = self.url.to_ascii_lowercase().rfind(&project.to_ascii_lowercase()) else {
            let message = format!("the address of {other} cannot be told from {}", without_login(&self.url));
            return Err(Problem::new(
                ErrorCode::NoRemote,
                message,
                "add it as a remote, and name that in `fork` under [publish]",
            ));
        };
        Ok(Self { url: format!("{}{other}{}", &self.url[..at], &self.url[at + project.len()..]), ..self })
    }

    /// This remote with `.git` at the end of its web address. GitLab redirects there, and no redirect is followed.
    #[must_use]
    pub fn with_git_suffix(self) -> Self {
        let bare = self.url.trim_end_matches('/').trim_end_matches(".git");
        Self { url: if bare.starts_with("http") { format!("{bare}.git") } else { self.url }, ..self }
    }

    /// The branch that a clone of the remote would check out.
    pub fn default_branch(&self) -> Result<Option<String>, Problem> {
        let listed = self.read(&["ls-remote", "--symref", "--", &self.url, "HEAD"])?;
        Ok(listed
            .lines()
            .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"))
            .map(str::to_owned))
    }

    /// Fetches `branch` into the object folder `objects`, and returns its head.
    pub fn fetch_head(&self, branch: &str, objects: &Path) -> Result<Base, Problem> {
        let none = || {
            let message = format!("{} has no branch `{branch}`", without_login(&self.url));
            Problem::new(ErrorCode::NoBaseBranch, message, "push it, or set `branch` under [publish]")
        };
        let commit = self.head(branch)?.ok_or_else(none)?;
        self.fetch(branch, objects)?;
        Ok(Base { tree: self.checkout.with_objects(objects).tree_of(&commit)?, commit })
    }

    /// Whether `commit` is the head of `branch`, or one of the commits before it.
    pub fn has_commit(&self, branch: &str, commit: &GitId) -> Result<bool, Problem> {
        match self.head(branch)? {
            Some(head) if head != *commit => {
                let scratch = scratch_objects()?;
                self.fetch(branch, scratch.path())?;
                self.checkout.with_objects(scratch.path()).is_ancestor(commit, &head)
            }
            head => Ok(head.is_some()),
        }
    }

    /// Whether this remote's `branch` and the branch `target` of `other` cannot be merged.
    pub fn conflicts(&self, branch: &str, other: &Self, target: &str) -> Result<bool, Problem> {
        let scratch = scratch_objects()?;
        let (ours, theirs) =
            (self.fetch_head(branch, scratch.path())?, other.fetch_head(target, scratch.path())?);
        let git = self.checkout.with_objects(scratch.path());
        let base = git.tree_of(&git.merge_base(&ours.commit, &theirs.commit)?)?;
        Ok(!merge(&git, &base, [&ours.tree, &theirs.tree], |_, commit| Ok(commit.to_string()))?.is_clean)
    }

    /// What the remote says, if it would turn away a push of `commit` to the new branch `branch`. Nothing is pushed.
    pub fn denies_push(&self, branch: &str, commit: &GitId) -> Option<String> {
        if self.is_read_only {
            return Some(READ_ONLY.into());
        }
        let what = format!("{commit}:refs/heads/{branch}");
        let args = [
            "push",
            "--dry-run",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ];
        let (succeeded, _, said) = self.run(&[&args[..], &["--", &self.url, &what]].concat()).ok()?;
        (!succeeded && is_denial(&said)).then_some(said)
    }

    pub fn head(&self, branch: &str) -> Result<Option<GitId>, Problem> {
        let name = format!("refs/heads/{branch}");
        let listed = self.read(&["ls-remote", "--", &self.url, &name])?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .find(|(_, found)| *found == name)
            .and_then(|(id, _)| GitId::parse(id)))
    }

    /// Into the object folder `objects`.
    pub(crate) fn fetch(&self, branch: &str, objects: &Path) -> Result<(), Problem> {
        let quietly = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
            "--no-write-commit-graph",
            "--recurse-submodules=no",
        ];
        let into = Self { checkout: self.checkout.with_objects(objects), ..self.clone() };
        into.read(&[&["fetch"], &quietly[..], &["--", &self.url, &format!("refs/heads/{branch}")]].concat())
            .map(drop)
    }

    /// Runs a transfer of `git lfs` between this remote and the checkout's LFS folder.
    pub(crate) fn lfs(&self, command: &[&str], what: &[&str]) -> Result<(), Problem> {
        // It takes a path only as a URL.
        let local = self.checkout.root().join(&self.url).canonicalize();
        let url = local.map_or(self.url.clone(), |path| format!("file://{}", path.display()));
        self.read(&[&["lfs"], command, &[&url], what].concat()).map(drop)
    }

    /// Moves `branch` to `commit`, or deletes it, only if it is at `expected`. A repeat does no harm.
    pub fn push(&self, branch: &str, commit: Option<&GitId>, expected: Option<&GitId>) -> Pushed {
        if self.is_read_only {
            return Pushed::Refused(READ_ONLY.into());
        }
        let text = |id: Option<&GitId>| id.map(GitId::to_string).unwrap_or_default();
        let (lease, what) = (
            format!("--force-with-lease=refs/heads/{branch}:{}", text(expected)),
            format!("{}:refs/heads/{branch}", text(commit)),
        );
        let alone =
            ["--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        match self.run(&[&["push"], &alone[..], &[&lease, "--", &self.url, &what]].concat()) {
            Ok((true, ..)) => Pushed::Done,
            // "remote failure" is git's flag for a reply that never came.
            Ok((false, output, said))
                if output.lines().any(|line| line.starts_with('!') && line.contains("rejected]")) =>
            {
                Pushed::Refused(format!(
                    "{} {said}",
                    output
                        .lines()
                        .filter_map(|line| line.strip_prefix('!')?.rsplit('\t').next())
                        .collect::<String>()
                ))
            }
            Ok((false, _, said)) if is_denial(&said) => Pushed::Refused(said),
            Ok((false, _, said)) | Err(said) => Pushed::Unknown(said),
        }
    }

    fn read(&self, args: &[&str]) -> Result<String, Problem> {
        match self.run(args) {
            Ok((true, output, _)) => Ok(output),
            Ok((false, _, said)) | Err(said) => Err(Problem::new(
                ErrorCode::RemoteUnreachable,
                format!("`git {}` of {} failed: {said}", command_name(args), without_login(&self.url)),
                "check the remote and your access to it, then resume",
            )),
        }
    }

    /// Runs git, and returns whether it succeeded, with its two outputs.
    fn run(&self, args: &[&str]) -> Result<(bool, String, String), String> {
        let mut settings =
            vec![("http.followRedirects", "false".to_owned()), ("push.pushOption", String::new())];
        let header = format!("http.{}.extraHeader", self.url);
        // The reply to an LFS batch gives each object a login of its own, and servers refuse a request that has two.
        let with_login = match args.first() {
            Some(&"lfs") => {
                let repository = self.url.trim_end_matches('/').trim_end_matches(".git");
                format!("http.{repository}.git/info/lfs/objects/batch.extraHeader")
            }
            _ => header.clone(),
        };
        let basic =
            self.login.as_ref().map(|Login { user, token }| STANDARD.encode(format!("{user}:{token}")));
        // An empty value drops the headers that the checkout's own configuration has.
        settings.extend(basic.iter().flat_map(|basic| {
            [(header.as_str(), String::new()), (&with_login, format!("Authorization: Basic {basic}"))]
        }));
        let _span = crate::git::trace(args, "remote");
        let mut command = self.checkout.command(&["sh", "-c", WATCHDOG, "sh", "git"], args);
        // In the environment, since any user can read a process's arguments.
        command
            .env("GIT_CONFIG_COUNT", settings.len().to_string())
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS_REQUIRE", "never");
        for (number, (key, value)) in settings.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{number}"), key)
                .env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        let mut attempt = || {
            let mut files = [tempfile::tempfile()?, tempfile::tempfile()?];
            command
                .stdin(Stdio::piped())
                .stdout(files[0].try_clone()?)
                .stderr(files[1].try_clone()?)
                .process_group(0);
            let (mut child, since) = (command.spawn()?, Instant::now());
            while child.try_wait()?.is_none() && since.elapsed() < TIMEOUT && !self.halt.is_raised() {
                thread::sleep(Duration::from_millis(5));
            }
            // This closes its input first.
            let status = child.wait()?;
            // As a container's first process, Provost inherits the watchdog and whatever that has killed.
            while waitpgid(Pid::from_child(&child), WaitOptions::empty()).is_ok() {}
            let mut texts = [Vec::new(), Vec::new()];
            for (file, text) in files.iter_mut().zip(&mut texts) {
                file.rewind().and_then(|()| file.take(1 << 20).read_to_end(text))?;
            }
            Ok::<_, std::io::Error>((status, texts))
        };
        let (status, texts) = attempt().map_err(|error| error.to_string())?;
        let secrets = || {
            self.login
                .iter()
                .map(|login| &login.token)
                .chain(&basic)
                .map(String::as_str)
                .chain(login(&self.url).and_then(|login| login.rsplit(':').next()))
        };
        let [output, said] = texts.map(|text| {
            secrets()
                .filter(|secret| secret.len() > 3)
                .fold(lossy(&text), |text, secret| text.replace(secret, "[token]"))
        });
        if status.code().is_none() {
            Err("it was stopped".into())
        } else {
            Ok((status.success(), output, format!("{:.2000}", said.trim())))
        }
    }
}

fn is_denial(said: &str) -> bool {
    DENIALS.iter().any(|sign| said.contains(sign))
}

/// The part of an address that may be a secret. Over HTTP a name alone can be a token; elsewhere it is an account.
fn login(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let login = &rest[..rest.rfind('@')?];
    // A password may hold a `/`, and a path an `@`.
    let is_login = !login.contains('/')
        || login.split('/').next()?.split_once(':').is_some_and(|(_, after)| after.parse::<u16>().is_err());
    (is_login && (login.contains(':') || scheme.to_lowercase().contains("http"))).then_some(login)
}

fn without_login(url: &str) -> String {
    login(url).map_or(url.into(), |login| url.replacen(&format!("{login}@"), "", 1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_password_or_token_is_left_in_an_address() {
        for (url, shown) in [
            ("https://dummy@a.invalid/b", "https://a.invalid/b"),
            ("HTTP://me:dum/my@a.invalid/b", "HTTP://a.invalid/b"),
            ("ssh://me:dummy@a.invalid/b", "ssh://a.invalid/b"),
            ("ssh://git@a.invalid/b", "ssh://git@a.invalid/b"),
            ("http://a.invalid:80/b@c", "http://a.invalid:80/b@c"),
        ] {
            assert_eq!(super::without_login(url), shown);
        }
    }
}
