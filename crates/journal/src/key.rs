//! The home's Ed25519 signing key: 32 random bytes, in hex, in a file that only its owner can read.

use std::{fs, io, path::Path};

use ed25519_dalek::SigningKey;

use crate::{Error, artifacts::write_durably, create_private_dir, random};

/// Only a new journal may have a new key, since an old one's lines could not be checked with it.
pub(crate) fn load(dir: &Path, may_create: bool) -> Result<SigningKey, Error> {
    let path = dir.join("signing.key");
    let text = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !may_create => {
            return Err(Error::BadKey(path));
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            create_private_dir(dir)?;
            write_durably(&path, hex::encode(random::<32>()).as_bytes())?;
            // Read back, since another process may have won the race to create it.
            fs::read(&path)
        }
        read => read,
    };
    let mut seed = [0; 32];
    let text = text.map_err(Error::file(&path))?;
    hex::decode_to_slice(text.trim_ascii(), &mut seed).map_err(|_| Error::BadKey(path))?;
    Ok(SigningKey::from_bytes(&seed))
}
