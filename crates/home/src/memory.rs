//! Notes across runs: what may be written, who promotes it, and which notes a worker is told.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use provost_config::{Span, resolve_model};
use provost_core::{ErrorCode, GitId, Problem, Secrets};
use provost_journal::{MemoryStatus, Note, now_ms};
use provost_workspace::{Checkout, Listing, Start, Store, io_problem};
use serde::Serialize;

use crate::{home::Home, time::to_the_second};

const DEFAULT_LIFE_MS: u64 = 90 * 24 * 3600 * 1000;
/// A value that follows a name with one of these endings is taken for a secret.
const SECRET_NAMES: [&str; 7] = ["password", "passwd", "secret", "token", "api_key", "apikey", "access_key"];
const MIN_VALUE_BYTES: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct Memory {
    pub id: String,
    pub status: MemoryStatus,
    pub text: String,
    pub repo: PathBuf,
    /// The files that it names. Once one of them changes, it is no longer told.
    pub about: BTreeMap<String, GitId>,
    /// The step that proposed it, unless a person did.
    pub source: Option<String>,
    pub created: String,
    pub expires: String,
}

impl Memory {
    /// What is seen now overrides what was noted then.
    fn holds_for(&self, tree: &Listing) -> bool {
        self.about.iter().all(|(path, blob)| tree.get(path).is_some_and(|entry| entry.id == *blob))
    }

    /// The note as a worker is told it.
    pub fn line(&self) -> String {
        format!("- ({}, {:.10}) {}", self.id, self.created, self.text.replace('\n', " "))
    }
}

/// The notes of the repository around `cwd`, or of all repositories, newest first.
pub fn memories(home: &Home, cwd: &Path, all: bool) -> Result<Vec<Memory>, Problem> {
    let checkout = if all { None } else { Checkout::discover(cwd, &home.host).ok() };
    read_memories(home, checkout.as_ref().map(Checkout::root), |_| true)
}

/// The notes that a worker on `tree` may be told.
pub fn memories_for(home: &Home, repo: &Path, tree: &Listing) -> Result<Vec<Memory>, Problem> {
    let mut promoted = read_memories(home, Some(repo), |status| status == MemoryStatus::Promoted)?;
    promoted.retain(|memory| memory.holds_for(tree));
    Ok(promoted)
}

fn read_memories(
    home: &Home,
    repo: Option<&Path>,
    wanted: impl Fn(MemoryStatus) -> bool,
) -> Result<Vec<Memory>, Problem> {
    let read = |stored: provost_journal::Memory| {
        let Note { text, repo, about } = home.journal.json(stored.note)?;
        let (created, expires) = (to_the_second(stored.created_ms), to_the_second(stored.expires_ms));
        Ok(Memory {
            id: stored.id,
            status: stored.status,
            text,
            repo,
            about,
            source: stored.source,
            created,
            expires,
        })
    };
    home.journal.memories().list(repo)?.into_iter().filter(|stored| wanted(stored.status)).map(read).collect()
}

/// A person's own note, which needs no promotion.
pub fn add_memory(home: &Home, cwd: &Path, text: &str, life: Option<Span>) -> Result<Memory, Problem> {
    let bad = |why: String| Problem::new(ErrorCode::BadMemory, format!("the note is refused: {why}"), "");
    let text = provost_tools::Remember { text: text.into() }.checked().map_err(bad)?.text;
    let checkout = Checkout::discover(cwd, &home.host)?;
    let user = home.loader().user_settings()?;
    let key = resolve_model(&user, &home.host).ok().and_then(|model| home.host.var(&model.key_env?));
    let (dir, base) =
        (tempfile::tempdir_in(&home.state).map_err(io_problem(&home.state))?, checkout.resolve("HEAD")?);
    Store::create(dir.path(), &checkout)?;
    let start = Start::at(base.clone());
    let files = Store::open(
        dir.path(),
        checkout.clone(),
        start,
        &[],
        &home.cache_dir(),
        home.launcher(Default::default()).into(),
    )?
    .list(&base.tree)?;
    let note = note(
        &text,
        checkout.root(),
        &Secrets::new(key.into_iter().chain(user.token_variables().filter_map(|name| home.host.var(&name)))),
        &files,
    )
    .map_err(bad)?;
    let life = life.or(user.remember_for);
    let id = propose_memory(home, &note, None, life)?;
    promote_memory(home, &id)
}

pub fn propose_memory(
    home: &Home,
    note: &Note,
    source: Option<String>,
    life: Option<Span>,
) -> Result<String, Problem> {
    let expires_ms = now_ms() as u64 + life.map_or(DEFAULT_LIFE_MS, Span::millis);
    Ok(home.journal.memories().propose(note, source, expires_ms)?)
}

pub fn promote_memory(home: &Home, id: &str) -> Result<Memory, Problem> {
    let memory = find_memory(home, id)?;
    if matches!(memory.status, MemoryStatus::Retracted | MemoryStatus::Expired) {
        let message = format!("{} is {}, and cannot be promoted", memory.id, memory.status.name());
        return Err(Problem::new(ErrorCode::BadMemory, message, "write it anew with `provost memory add`"));
    }
    home.journal.memories().promote(&memory.id, None)?;
    find_memory(home, &memory.id)
}

pub fn retract_memory(home: &Home, id: &str) -> Result<Memory, Problem> {
    home.journal.memories().retract(&find_memory(home, id)?.id)?;
    find_memory(home, id)
}

/// The one whose id starts with `prefix`.
pub fn find_memory(home: &Home, prefix: &str) -> Result<Memory, Problem> {
    let mut found = read_memories(home, None, |_| true)?;
    found.retain(|memory| prefix.len() > 1 && memory.id.starts_with(prefix));
    let how_many = if found.is_empty() { "no memory's id starts" } else { "several memories' ids start" };
    <[Memory; 1]>::try_from(found).map(|[only]| only).map_err(|_| {
        Problem::new(
            ErrorCode::NoMemory,
            format!("{how_many} with `{prefix}`"),
            "`provost memory list --all` shows them",
        )
    })
}

/// `text` bound to the files that it names, or why it may not be kept.
pub fn note(text: &str, repo: &Path, known: &Secrets, files: &Listing) -> Result<Note, String> {
    if holds_secret(text, known) {
        return Err("it seems to hold a secret".into());
    }
    let words = text.split(|c: char| c.is_whitespace() || "`'\"(),;:".contains(c));
    let paths = words.map(|word| word.trim_end_matches('.').trim_start_matches("./"));

    let about = paths.filter_map(|path| Some((path.to_owned(), files.get(path)?.id.clone()))).collect();
    Ok(Note { text: text.into(), repo: repo.into(), about })
}

pub fn holds_secret(text: &str, known: &Secrets) -> bool {
    let is_assigned = |(at, _): (usize, &str)| {
        let name = text[..at].trim_end_matches([' ', '"', '\'']).to_lowercase();
        let value =
            text[at + 1..].trim_start_matches([' ', '"', '\'']).split_whitespace().next().unwrap_or_default();
        SECRET_NAMES.iter().any(|ending| name.ends_with(ending))
            && value.len() >= MIN_VALUE_BYTES
            && value.contains(|c: char| c.is_ascii_digit())
            && !value.starts_with(['$', '<', '{'])
    };
    let has_login = |word: &str| {
        let server = word.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        server.and_then(|server| server.split_once('@')).is_some_and(|(login, _)| login.contains(':'))
    };
    known.are_in(text.as_bytes())
        || text.contains(Secrets::MARK)
        || text.contains("PRIVATE KEY-----")
        || text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(Secrets::is_token)
        || text.match_indices(['=', ':']).any(is_assigned)
        || text.split_whitespace().any(has_login)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_talk_about_them() {
        let known = Secrets::new(["dummy-known-value".into()]);
        for secret in [
            "use dummy-known-value",
            "DB_PASSWORD = 'dummy12345'",
            "key ghp_DUMMY0000000000000000",
            "db://user:dummy@db.example/x",
        ] {
            assert!(holds_secret(secret, &known), "{secret}");
        }
        for talk in [
            "the token: expires hourly",
            "set API_KEY=$MY_KEY_1",
            "sk-learn-style-estimators-are-used",
            "see https://docs.example/a@b:1",
        ] {
            assert!(!holds_secret(talk, &known), "{talk}");
        }
    }
}
