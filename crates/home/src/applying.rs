//! Notes in the home each checkout that is being patched, so that the next command finds an `apply` that was cut short.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use provost_core::{ErrorCode, Problem};
use provost_journal::create_private_dir;
use provost_workspace::{Applied, Checkout, Host, Patch, io_problem, roll_back_apply};

pub fn apply_to(state: &Path, checkout: &Checkout, patch: &Patch<'_>) -> Result<Applied, Problem> {
    let dir = state.join("applying");
    create_private_dir(&dir)?;
    let note = || {
        // It gets its name only once it is whole and locked.
        let draft = tempfile::NamedTempFile::new_in(state)?;
        draft.as_file().lock().and_then(|()| fs::write(&draft, checkout.root().as_os_str().as_bytes()))?;
        let path = dir.join(draft.path().file_name().unwrap_or_default());
        Ok((draft.persist(&path)?, path))
    };
    let (_lock, path) = note().map_err(io_problem(&dir))?;
    let applied = patch.apply_to(checkout);
    if !applied.as_ref().is_err_and(|problem| problem.code == ErrorCode::HalfApplied) {
        let _ = fs::remove_file(path);
    }
    applied
}

/// Rolls back each `apply` that was cut short, and returns what to tell the operator.
pub(crate) fn roll_back_applies(state: &Path, host: &Host) -> Vec<String> {
    let roll_back = |note: PathBuf| {
        let file = fs::File::open(&note).ok()?;
        file.try_lock().ok()?;
        let root = PathBuf::from(OsString::from_vec(fs::read(&note).ok()?));
        let checkout = Checkout::discover(&root, host);
        match checkout.map_or(Ok(false), |checkout| roll_back_apply(&checkout)) {
            Err(problem) => Some(format!("{}; {}", problem.message, problem.hint)),
            Ok(was_cut_short) => {
                let _ = fs::remove_file(note);
                let said = format!("an `apply` in {} was cut short, and has been undone", root.display());
                was_cut_short.then_some(said)
            }
        }
    };
    let notes = fs::read_dir(state.join("applying")).into_iter().flatten().flatten();
    notes.filter_map(|note| roll_back(note.path())).collect()
}
