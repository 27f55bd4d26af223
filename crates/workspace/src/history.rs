//! The `.git` that each copy gets. It is the copy's to change, and Provost never reads it back.
//!
//! It borrows the checkout's history, read-only. If anything is hidden, it has instead one commit
//! that holds only what is shown.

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
const IDENTITY: &str = "[user]\n\tname = Provost\n\temail = provost@localhost\n";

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
    let mut mounts = if store.hidden.is_empty() {
        [borrowed_objects(&store.checkout).0, store.submodule_objects().0].concat()
    } else {
        Vec::new()
    };
    mounts.push(Mount::ReadOnly { from: dir_of(store).join("objects"), to: OWN_OBJECTS.into() });
    mounts
}

/// Mounts for the checkout's objects, and where they are in the sandbox.
pub(crate) fn borrowed_objects(checkout: &Checkout) -> (Vec<Mount>, Vec<String>) {
    let (mut mounts, mut places) = (Vec::new(), Vec::new());
    for (number, from) in checkout.object_dirs().into_iter().enumerate() {
        let to = format!("/provost/objects/{number}");
        if from.join("info/alternates").exists() {
            // It names host paths, and each of those is mounted here under a number of its own.
            mounts.push(Mount::Empty { to: Path::new(&to).join("info") });
        }
        mounts.push(Mount::ReadOnly { from, to: to.clone().into() });
        places.push(to);
    }
    (mounts, places)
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
    let (index, base, checkout) = (dir.join("index"), &store.base, &store.checkout);
    let git = store.git(Some(&index), None);
    let write = |name: &str, text: &[u8]| fs::write(dir.join(name), text).map_err(io_problem(dir));
    let pack = |revisions: String| {
        git.run(
            &["pack-objects", "-q", "--revs", &store.inside(&dir.join("objects/pack/pack"))],
            revisions.as_bytes(),
        )
    };
    fs::create_dir_all(dir.join("objects/pack")).map_err(io_problem(dir))?;
    git.run(&["read-tree", base.tree.as_str()], b"")?;

    let (mut alternates, mut tags, mut head) =
        (vec![OWN_OBJECTS.to_owned()], Vec::new(), base.commit.clone());
    if store.hidden.is_empty() {
        alternates.extend(borrowed_objects(checkout).1);
        tags = checkout.run(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"], b"")?;
        if let Ok(shallow) = fs::read(checkout.common_dir.join("shallow")) {
            write("shallow", &shallow)?;
            fs::write(store.dir.join("store/shallow"), shallow).map_err(io_problem(dir))?;
        }
        if git.id(&["rev-parse", &format!("{head}^{{tree}}")], b"")? != base.tree {
            head = git.id(
                &["commit-tree", base.tree.as_str(), "-p", head.as_str(), "-m", "Uncommitted changes"],
                b"",
            )?;
        }
        if head != store.borrowed {
            pack(format!("{head}\n^{}\n", store.borrowed))?;
        }
    } else {
        let all = git.run(&["ls-files", "-z"], b"")?;
        let hidden = joined(records(&all).filter(|path| store.hidden.matches(lossy(path))));
        git.run(&["update-index", "--force-remove", "-z", "--stdin"], &hidden)?;
        head = git.id(&["commit-tree", git.id(&["write-tree"], b"")?.as_str(), "-m", "Base"], b"")?;
        pack(format!("{head}\n"))?;
    }
    write("alternates", (alternates.join("\n") + "\n").as_bytes())?;
    Ok(write("packed-refs", &[format!("{head} refs/heads/work\n").as_bytes(), &tags].concat())?)
}
