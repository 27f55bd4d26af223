//! Where content goes that is too large for the database: a folder, or a fleet's object store.

use std::{
    fs,
    fs::File,
    io,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Database, Error, create_private_dir};

/// Named objects, each of which appears whole or not at all, and always has the same content. A name is a path
/// with `/` in it.
pub trait Objects: Send + Sync {
    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error>;
    fn has(&self, name: &str) -> Result<bool, Error>;
    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), Error>;
    /// Deletes an object. A missing object is no error.
    fn delete(&self, name: &str) -> Result<(), Error>;
    /// What is directly in `folder`, by the last part of its name, with its size in bytes.
    fn list(&self, folder: &str) -> Result<Vec<(String, u64)>, Error>;
}

pub(crate) struct Folder(pub(crate) PathBuf);

impl Objects for Folder {
    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(fs::read(self.0.join(name)).ok())
    }

    fn has(&self, name: &str) -> Result<bool, Error> {
        Ok(self.0.join(name).exists())
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.0.join(name);
        create_private_dir(path.parent().unwrap_or(&self.0))?;
        write_durably(&path, bytes)
    }

    fn delete(&self, name: &str) -> Result<(), Error> {
        match fs::remove_file(self.0.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::file(self.0.join(name))(error))
            }
            _ => Ok(()),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<(String, u64)>, Error> {
        let files = fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten();
        Ok(files
            .filter_map(|file| Some((file.file_name().into_string().ok()?, file.metadata().ok()?.len())))
            .collect())
    }
}

/// Creates a private file that appears whole or not at all, and survives a power cut. One that is
/// already there is left alone.
pub(crate) fn write_durably(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let dir = path.parent().unwrap_or(path);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(error) if error.error.kind() != io::ErrorKind::AlreadyExists => Err(error.error),
            _ => File::open(dir)?.sync_all(),
        }
    };
    write().map_err(Error::file(path))
}

/// A fleet's database and object store.
pub trait Stores: Send + Sync {
    fn session(&self) -> Box<dyn Database>;
    fn objects(&self) -> Arc<dyn Objects>;
    /// Stores a file of any size, as [`Objects::put`] stores bytes.
    fn upload(&self, name: &str, file: &Path) -> Result<(), Error>;
    /// Writes the object into `file`. Returns false if there is no such object.
    fn download(&self, name: &str, file: &Path) -> Result<bool, Error>;
    /// The reason why this process cannot reach the object store, for as long as it cannot.
    fn outage(&self) -> Option<String>;
}
