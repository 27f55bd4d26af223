//! Finds LLVM's coverage sections in a 64-bit little-endian program, or in the objects of a library's archive.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use crate::bytes::Bytes;

const ARCHIVE: &[u8] = b"!<arch>\n";
const ELF: &[u8] = b"\x7fELF\x02\x01";
const MEMBER_HEADER_BYTES: u64 = 60;
const SECTION_HEADER_BYTES: u64 = 64;

/// A program has one section of each kind, and an object may have many.
#[derive(Default)]
pub(crate) struct Sections {
    pub file_names: Vec<Vec<u8>>,
    pub functions: Vec<Vec<u8>>,
}

fn read(file: &File, offset: u64, size: u64) -> Option<Vec<u8>> {
    if offset.checked_add(size)? > file.metadata().ok()?.len() {
        return None;
    }
    let mut bytes = vec![0; usize::try_from(size).ok()?];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

pub(crate) fn coverage_sections(path: &Path) -> Option<Vec<Sections>> {
    let file = File::open(path).ok()?;
    if read(&file, 0, 8)? != ARCHIVE {
        return Some(vec![object(&file, 0)?]);
    }
    let (mut found, mut offset) = (Vec::new(), ARCHIVE.len() as u64);
    while let Some(header) = read(&file, offset, MEMBER_HEADER_BYTES) {
        let size: u64 = std::str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?;
        found.extend(object(&file, offset + MEMBER_HEADER_BYTES));
        offset += MEMBER_HEADER_BYTES + size.next_multiple_of(2);
    }
    Some(found)
}

fn object(file: &File, start: u64) -> Option<Sections> {
    let header = read(file, start, 64).filter(|header| header.starts_with(ELF))?;
    let field = |bytes: &[u8], offset: u64, width: u64| Bytes::at(bytes, offset)?.number(width);
    let table = start.checked_add(field(&header, 0x28, 8)?)?;
    // Numbers too large for the header are kept in the first section's place.
    let first = read(file, table, SECTION_HEADER_BYTES)?;
    let count = field(&header, 0x3c, 2).filter(|count| *count != 0).or(field(&first, 32, 8))?;
    let names = field(&header, 0x3e, 2).filter(|index| *index != 0xffff).or(field(&first, 40, 4))?;
    let table = read(file, table, count.checked_mul(SECTION_HEADER_BYTES)?)?;
    let headers: Vec<&[u8]> = table.chunks(SECTION_HEADER_BYTES as usize).collect();
    let contents =
        |header: &[u8]| read(file, start.checked_add(field(header, 24, 8)?)?, field(header, 32, 8)?);
    let names = contents(headers.get(names as usize)?)?;
    let mut sections = Sections::default();
    for header in headers {
        let name = Bytes::at(&names, field(header, 0, 4)?)?.0;
        if name.starts_with(b"__llvm_covmap\0") {
            sections.file_names.push(contents(header)?);
        } else if name.starts_with(b"__llvm_covfun\0") {
            sections.functions.push(contents(header)?);
        }
    }
    Some(sections)
}
