//! Reads an image's parts from a tar file of an OCI layout, in place.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use provost_core::{ErrorCode, Problem};

use crate::{
    compression::Compression,
    digest::OciDigest,
    error::{corrupt, from_io, too_large},
    manifest::{Descriptor, Manifest, for_this_machine},
    pull::{Part, Source, read_document},
    readers::HeaderBound,
};

const MAX_ARCHIVE_ENTRIES: usize = 10_000;
/// Longer than any name that a layout uses. Other files are passed over.
const MAX_NAME_BYTES: usize = 256;
const HOW_TO_SAVE: &str = "make it with `docker save` of Docker 25 or later, `podman save --format oci-archive` or \
                           `skopeo copy`";

pub(crate) struct Archive {
    file: File,
    /// The offset and the size of each file.
    members: HashMap<PathBuf, (u64, u64)>,
}

impl Archive {
    /// Reads only the tar file's headers.
    pub(crate) fn open(path: &Path) -> Result<Self, Problem> {
        // Opening a pipe would wait for a writer.
        let opened = fs::metadata(path).and_then(|found| {
            if found.is_file() { File::open(path) } else { Err(io::Error::other("it is not a file")) }
        });
        let file = opened.map_err(|error| {
            Problem::new(ErrorCode::ImageUnavailable, error.to_string(), "check the path")
        })?;
        let mut start = [0; 4];
        if file.read_exact_at(&mut start, 0).is_ok() && Compression::of(&start).is_some() {
            return Err(Problem::new(
                ErrorCode::BadImage,
                "the archive is compressed",
                "decompress it first",
            ));
        }
        let members = list(&file).map_err(|error| match from_io(error) {
            problem if problem.code == ErrorCode::BadImage => Problem { hint: HOW_TO_SAVE.into(), ..problem },
            problem => problem,
        })?;
        Ok(Self { file, members })
    }

    /// The archive's one image, which may be an index of its own.
    pub(crate) fn image(&self) -> Result<Descriptor, Problem> {
        let no_index =
            || Problem::new(ErrorCode::BadImage, "it has no OCI index in `index.json`", HOW_TO_SAVE);
        match Manifest::parse(&read_document(self.member("index.json")?.ok_or_else(no_index)?)?)? {
            Manifest::Index(entries) => for_this_machine(&entries).cloned(),
            Manifest::Image { .. } => Err(no_index()),
        }
    }

    fn member(&self, name: &str) -> Result<Option<impl Read + use<'_>>, Problem> {
        let Some(&(offset, size)) = self.members.get(Path::new(name)) else { return Ok(None) };
        (&self.file).seek(SeekFrom::Start(offset)).map_err(from_io)?;
        Ok(Some((&self.file).take(size)))
    }
}

impl Source for Archive {
    fn read(&self, _: Part, digest: OciDigest) -> Result<Box<dyn Read + '_>, Problem> {
        let member = self.member(&format!("blobs/sha256/{}", digest.0))?;
        Ok(Box::new(member.ok_or_else(|| corrupt(format!("the archive lacks {digest}")))?))
    }
}

fn list(file: &File) -> io::Result<HashMap<PathBuf, (u64, u64)>> {
    let (bound, length, mut members) = (HeaderBound::default(), file.metadata()?.len(), HashMap::new());
    let mut archive = tar::Archive::new(bound.watch(file));
    let mut entries = archive.entries_with_seek()?;
    for _ in 0..=MAX_ARCHIVE_ENTRIES {
        let Some((entry, _)) = bound.next(&mut entries)? else { return Ok(members) };
        let (path, offset, size) = (entry.path()?, entry.raw_file_position(), entry.size());
        if offset.saturating_add(size) > length {
            return Err(io::Error::other("the archive is cut short"));
        }
        if entry.header().entry_type().is_file() && path.as_os_str().len() <= MAX_NAME_BYTES {
            members.insert(path.strip_prefix(".").unwrap_or(&path).to_owned(), (offset, size));
        }
    }
    Err(io::Error::other(too_large(format!("the archive has more than {MAX_ARCHIVE_ENTRIES} files"))))
}
