//! The environment variables of the person who runs Provost. Nothing else in it reads the process's own.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

#[derive(Clone, Default)]
pub struct Host(BTreeMap<OsString, OsString>);

impl Host {
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self(variables.into_iter().collect())
    }

    /// An empty variable counts as unset.
    pub fn var(&self, name: &str) -> Option<String> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty()).map(str::to_owned)
    }

    /// A variable that holds an absolute path.
    pub fn dir(&self, name: &str) -> Option<PathBuf> {
        self.var(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.dir("HOME")
    }

    pub fn search_path(&self) -> OsString {
        self.0.get(OsStr::new("PATH")).cloned().unwrap_or_else(|| crate::SYSTEM_PATH.into())
    }

    pub fn search_dirs(&self) -> Vec<PathBuf> {
        env::split_paths(&self.search_path()).collect()
    }

    pub fn variables(&self) -> &BTreeMap<OsString, OsString> {
        &self.0
    }
}
