//! The `.git` that each copy gets. It is the copy's to change, and Provost never reads it back.
//!
//! It reads the history that the base reaches, and nothing else of the checkout. If anything is hidden, it has
//! instead one commit that holds only what is shown.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use provost_sandbox::{Error, Mount};

use crate::{
    Checkout, Store,
    disk::io_problem,
    git::{Git, joined, lossy, records},
};

const OWN_OBJECTS: &str = "/provost/history";
const KEPT_OBJECTS: &str = "/provost/objects/0";
pub(crate) const SUBMODULE_OBJECTS: &str = "/provost/objects/submodule-0";
pub(crate) const IDENTITY: &str = "[user]\n\tname = Provost\n\temail = provost@localhost\n";

/// The parts of a `.git`, prepared once for a run.
pub(crate) struct History {
    dir: PathBuf,
}

impl History {
    pub(crate) fn of(store: &Store) -> Result<Self, Error> {
        let dir = dir_of(store);
        if !dir.exists() {
            let draft = store.scratch_dir()?;
            prepare(store, &draft)?;
            fs::create_dir_all(store.dir.join("history"))
                .and_then(|()| fs::rename(draft, &dir))
                .map_err(io_problem(&dir))?;
        }
        Ok(Self { dir })
    }

    pub(crate) fn install(&self, git_dir: &Path, checkout: &Checkout) -> io::Result<()> {
        write_git_dir(git_dir, checkout, "")?;
        for part in ["index", "packed-refs", "shallow", "objects/info/alternates"] {
            let from = self.dir.join(part.trim_start_matches("objects/info/"));
            from.exists().then(|| fs::copy(from, git_dir.join(part))).transpose()?;
        }
        Ok(())
    }
}

fn dir_of(store: &Store) -> PathBuf {
    store.dir.join("history").join(store.base.commit.as_str())
}

/// The mounts that a copy's `.git` relies on.
pub(crate) fn mounts(store: &Store) -> Vec<Mount> {
    let mut folders = vec![(dir_of(store).join("objects"), OWN_OBJECTS)];
    if store.hidden.is_empty() {
        folders.push((store.repository.objects(), KEPT_OBJECTS));
        folders.push((store.repository.submodule_objects(), SUBMODULE_OBJECTS));
    }
    folders.into_iter().map(|(from, to)| Mount::ReadOnly { from, to: to.into() }).collect()
}

/// An empty repository that ignores what the checkout ignores. `git init` would cost a process.
pub(crate) fn write_git_dir(dir: &Path, checkout: &Checkout, settings: &str) -> io::Result<()> {
    for folder in ["objects/info", "refs/heads", "info", "hooks"] {
        fs::create_dir_all(dir.join(folder))?;
    }
    let format = match checkout.object_format.as_str() {
        "sha1" => "\trepositoryformatversion = 0\n".into(),
        other => format!("\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = {other}\n"),
    };
    fs::write(
        dir.join("config"),
        format!("[core]\n\tbare = false\n{format}[gc]\n\tauto = 0\n{IDENTITY}{settings}"),
    )?;
    fs::write(
        dir.join("info/exclude"),
        fs::read(checkout.common_dir.join("info/exclude")).unwrap_or_default(),
    )?;
    fs::write(dir.join("HEAD"), "ref: refs/heads/work\n")
}

fn prepare(store: &Store, dir: &Path) -> Result<(), Error> {
    let (index, base) = (dir.join("index"), &store.base);
    let git = store.git(Some(&index), None);
    let write = |name: &str, text: &[u8]| fs::write(dir.join(name), text).map_err(io_problem(dir));
    let pack = |revisions: String| {
        git.run(
            &["pack-objects", "-q", "--revs", &store.sandbox.inside(&dir.join("objects/pack/pack"))],
            revisions.as_bytes(),
        )
    };
    fs::create_dir_all(dir.join("objects/pack")).map_err(io_problem(dir))?;
    git.run(&["read-tree", base.tree.as_str()], b"")?;

    let (mut alternates, mut tags, mut head) =
        (vec![OWN_OBJECTS.to_owned()], String::new(), base.commit.clone());
    if store.hidden.is_empty() {
        alternates.push(KEPT_OBJECTS.into());
        let shallow;
        (tags, shallow) = store.repository.tags_and_shallow()?;
        if !shallow.is_empty() {
            write("shallow", shallow.as_bytes())?;
            fs::write(store.dir.join("store/shallow"), shallow).map_err(io_problem(dir))?;
        }
        if git.tree_of(&head)? != base.tree {
            head = git.id(
                &["commit-tree", base.tree.as_str(), "-p", head.as_str(), "-m", "Uncommitted changes"],
                b"",
            )?;
        }
        if head != store.origin {
            pack(format!("{head}\n^{}\n", store.origin))?;
        }
    } else {
        let all = git.run(&["ls-files", "-z"], b"")?;
        let hidden = joined(records(&all).filter(|path| store.hidden.matches(lossy(path))));
        git.run(&["update-index", "--force-remove", "-z", "--stdin"], &hidden)?;
        head = git.id(&["commit-tree", git.id(&["write-tree"], b"")?.as_str(), "-m", "Base"], b"")?;
        pack(format!("{head}\n"))?;
    }
    // A copy's git has no filters, so it would take these files for edited, and could write them as they are stored.
    let filtered = store.attributes().filtered(&base.tree, "")?;
    if !filtered.is_empty() {
        let paths = joined(filtered.iter().map(|file| file.path.as_slice()));
        git.run(&["update-index", "--skip-worktree", "-z", "--stdin"], &paths)?;
    }
    write("alternates", (alternates.join("\n") + "\n").as_bytes())?;
    Ok(write("packed-refs", format!("{head} refs/heads/work\n{tags}").as_bytes())?)
}
