//! Packs the history that a commit reaches, once for all runs.
//!
//! An entry of the cache is a folder of packs for one commit. It shares those of the nearest ancestor that has an
//! entry, and runs hold hard links, so any entry may be removed at any time.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use provost_core::{Digest, GitId, Problem};

use crate::{
    Checkout,
    disk::{io_problem, link_or_copy, remove_tree},
    git::{Git, lossy},
};

/// How far back an entry to build on is looked for, in commits.
const MAX_ANCESTORS: usize = 2000;
/// An entry with this many packs is not built on, since each slows every lookup.
const MAX_PACKS: usize = 32;
/// The file of an entry that names its packs.
const LIST: &str = "packs";

/// Gives the object folder `objects` the history of `commit`, and nothing else of `checkout`.
pub(crate) fn link(checkout: &Checkout, commit: &GitId, cache: &Path, objects: &Path) -> Result<(), Problem> {
    let all = cache.join("history");
    let partial = ["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"];
    // Clones that are cut off in different ways have different histories for one commit.
    let cut = (
        lossy(&fs::read(checkout.common_dir.join("shallow")).unwrap_or_default()),
        checkout.run(&partial, b"").is_ok(),
    );
    let entry_of =
        |commit: &str| all.join(format!("{:.32}", Digest::of(format!("{commit} {} {}", cut.1, cut.0))));
    let entry = entry_of(commit.as_str());
    if link_packs(&entry, objects).is_ok() {
        let _ = File::open(&entry).and_then(|entry| entry.set_modified(SystemTime::now()));
        return Ok(());
    }
    let draft =
        fs::create_dir_all(&all).and_then(|()| tempfile::tempdir_in(&all)).map_err(io_problem(&all))?;
    let ancestors = lossy(&checkout.run(&["rev-list", &format!("-{MAX_ANCESTORS}"), commit.as_str()], b"")?);
    let nearest =
        ancestors.lines().find(|ancestor| packs_of(&entry_of(ancestor)).is_ok_and(|it| it.len() < MAX_PACKS));
    let shared =
        nearest.and_then(|it| Some((format!("^{it}\n"), link_packs(&entry_of(it), draft.path()).ok()?)));
    let (known, mut packs) = shared.unwrap_or_default();
    packs.extend(checkout.pack_into(
        draft.path(),
        &["--revs", "--missing=allow-any"],
        &format!("{commit}\n{known}"),
    )?);
    if cut.1 {
        // Git fetches the files of this one tree. Older ones that the clone lacks stay missing.
        packs.extend(checkout.pack_into(draft.path(), &["--revs"], &format!("{commit}^{{tree}}\n"))?);
    }
    fs::write(draft.path().join(LIST), packs.join("\n"))
        .and_then(|()| link_packs(draft.path(), objects))
        .map_err(io_problem(objects))?;
    remove_tree(&entry);
    // Another run may have made the same entry meanwhile.
    let _ = fs::rename(&draft, &entry);
    Ok(())
}

fn packs_of(entry: &Path) -> io::Result<Vec<String>> {
    let packs: Vec<String> = fs::read_to_string(entry.join(LIST))?.lines().map(Into::into).collect();
    if packs.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(packs) }
}

fn link_packs(entry: &Path, objects: &Path) -> io::Result<Vec<String>> {
    let packs = packs_of(entry)?;
    // A pack comes before the index that announces it.
    for file in packs
        .iter()
        .flat_map(|pack| ["pack", "idx"].map(|kind| PathBuf::from(format!("pack/pack-{pack}.{kind}"))))
    {
        link_or_copy(&entry.join(&file), &objects.join(&file))?;
    }
    Ok(packs)
}
