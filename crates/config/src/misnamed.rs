//! Finds a settings file that would be passed over because of a slip in its name.

use std::{fs, path::Path};

use provost_core::{ErrorCode, Problem};

use super::{Layer, files::MAX_SETTINGS_BYTES, read_file};

/// Extensions under which people also keep settings.
const OTHER_FORMATS: [&str; 7] = ["yaml", "yml", "json", "ini", "cfg", "conf", "toml"];

/// Refuses if `folder` lacks the file `name` and has one that was probably meant as it. `other_stems` are further
/// names that people try, and `in_use` are files that the run reads under their own names.
pub fn refuse_misnamed(
    folder: &Path,
    name: &str,
    other_stems: &[&str],
    in_use: &[&Path],
) -> Result<(), Problem> {
    if folder.join(name).exists() {
        return Ok(());
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut alike =
        entries.filter(|entry| resembles(&entry.file_name().to_string_lossy(), name, other_stems));
    match alike.find(|entry| is_unread_settings(&entry.path(), in_use)) {
        Some(entry) => Err(Problem::new(
            ErrorCode::BadSettings,
            format!("{} is not read, so nothing in it would be in force", entry.path().display()),
            format!(
                "the file must be called {name}; if this one is something else, add an empty {name} beside it"
            ),
        )),
        None => Ok(()),
    }
}

/// False for a file that the run reads, for a task file, and for JSON that is no settings, such as a saved report.
pub fn is_unread_settings(file: &Path, in_use: &[&Path]) -> bool {
    let is_in_use = in_use.iter().any(|used| used.canonicalize().ok() == file.canonicalize().ok());
    if is_in_use || !file.is_file() {
        return false;
    }
    let bytes = read_file(file, MAX_SETTINGS_BYTES).unwrap_or_default();
    if file.extension().is_some_and(|extension| extension == "json") {
        return serde_json::from_str::<Layer>(&provost_core::decode_lossily(&bytes)).is_ok();
    }
    !bytes.is_empty() && !Layer::parse("", &bytes).is_ok_and(|layer| layer.goal.is_some())
}

fn resembles(found: &str, name: &str, other_stems: &[&str]) -> bool {
    let found = found.trim().to_lowercase();
    // Some editors add `.txt` to whatever name they are given.
    let found = found.trim_start_matches('.').trim_end_matches(".txt");
    let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
    let Some((found_stem, found_extension)) = found.split_once('.') else { return false };
    let is_near = |found, right| strsim::damerau_levenshtein(found, right) <= 1;
    (is_near(found_stem, stem) || other_stems.contains(&found_stem))
        && (is_near(found_extension, extension)
            || found_extension == format!("{extension}.{extension}")
            || (extension == "toml" && OTHER_FORMATS.contains(&found_extension)))
}

#[cfg(test)]
mod tests {
    use super::resembles;

    #[test]
    fn a_slip_in_a_name_is_told_from_another_file() {
        for slip in [
            "Provost.toml",
            ".provost.toml",
            "provost.yml",
            "provost.tml",
            "porvost.toml",
            "provost.toml.txt",
        ] {
            assert!(resembles(slip, "provost.toml", &[]), "{slip}");
        }
        for other in ["provost", "provost.md", "provost.log", "provost.toml.example", "pyproject.toml"] {
            assert!(!resembles(other, "provost.toml", &[]), "{other}");
        }
    }
}
