//! Reads LLVM's coverage mapping, which says what sum of a function's counters belongs to each region of its source.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::{bytes::Bytes, elf::Sections, md5};

/// Versions 6 and 7 of the format, as its header numbers them.
const VERSIONS: [u64; 2] = [5, 6];
/// A region with no counter says in these values what it is.
const SKIPPED: u64 = 2 << 3;
const BRANCH: u64 = 4 << 3;
const EXPANSION_BIT: u64 = 1 << 2;
const GAP_BIT: u64 = 1 << 31;

pub(crate) struct Function<'a> {
    pub name: u64,
    pub hash: u64,
    /// For each of the function's files, the number of the watched file that it is.
    files: Vec<Option<usize>>,
    rest: &'a [u8],
}

/// `start` and `end` are each a line and a column, counted from 1.
pub(crate) struct Region {
    pub file: usize,
    pub start: (u64, u64),
    pub end: (u64, u64),
    pub ran: bool,
}

fn file_names(list: &[u8]) -> Option<Vec<PathBuf>> {
    let mut bytes = Bytes(list);
    let (count, _size, compressed_size) = (bytes.varying()?, bytes.varying()?, bytes.varying()?);
    let mut names: Vec<PathBuf> = Vec::new();
    for _ in 0..count {
        let size = bytes.varying().filter(|_| compressed_size == 0)?;
        let name = PathBuf::from(String::from_utf8_lossy(bytes.take(size)?).as_ref());
        // The first is the folder in which the compiler ran.
        names.push(names.first().map_or(name.clone(), |folder| folder.join(name)));
    }
    Some(names)
}

/// The functions that have code in a file to which `number` gives a number.
pub(crate) fn functions<'a>(
    sections: &'a Sections,
    number: &dyn Fn(&Path) -> Option<usize>,
) -> Option<Vec<Function<'a>>> {
    let mut lists: HashMap<u64, Vec<Option<usize>>> = HashMap::new();
    for section in &sections.file_names {
        let mut bytes = Bytes(section);
        while !bytes.0.is_empty() {
            let (_, size, _) = (bytes.number(4)?, bytes.number(4)?, bytes.number(4)?);
            bytes.number(4).filter(|version| VERSIONS.contains(version))?;
            let list = bytes.take(size)?;
            lists
                .insert(md5::short_digest(list), file_names(list)?.iter().map(|name| number(name)).collect());
            bytes.align(section);
        }
    }
    let mut found = Vec::new();
    for section in sections.functions.iter().filter(|_| lists.values().flatten().any(Option::is_some)) {
        let mut bytes = Bytes(section);
        while !bytes.0.is_empty() {
            let (name, size, hash, list) =
                (bytes.number(8)?, bytes.number(4)?, bytes.number(8)?, bytes.number(8)?);
            let (mut data, list) = (Bytes(bytes.take(size)?), lists.get(&list)?);
            let mut files = Vec::new();
            for _ in 0..data.varying()? {
                files.push(*list.get(data.varying()? as usize)?);
            }
            if files.iter().any(Option::is_some) {
                found.push(Function { name, hash, files, rest: data.0 });
            }
            bytes.align(section);
        }
    }
    Some(found)
}

struct Counters<'a> {
    counts: &'a [i64],
    expressions: Vec<(u64, u64)>,
    known: HashMap<u64, i64>,
}

impl Counters<'_> {
    /// The two low bits of `counter` say whether it is zero, a counter, a difference or a sum.
    fn value(&mut self, counter: u64) -> Option<i64> {
        let index = (counter >> 2) as usize;
        match counter & 3 {
            0 => Some(0),
            1 => Some(self.counts.get(index).copied().unwrap_or(0)),
            _ if self.known.contains_key(&counter) => self.known.get(&counter).copied(),
            kind => {
                let (left, right) = *self.expressions.get(index)?;
                let (left, right) = (self.value(left)?, self.value(right)?);
                let value = if kind == 2 { left.saturating_sub(right) } else { left.saturating_add(right) };
                self.known.insert(counter, value);
                Some(value)
            }
        }
    }
}

impl Function<'_> {
    /// Its regions of code in watched files. `counts` is empty if it never ran.
    pub(crate) fn regions(&self, counts: &[i64]) -> Option<Vec<Region>> {
        let mut bytes = Bytes(self.rest);
        let mut counters = Counters { counts, expressions: Vec::new(), known: HashMap::new() };
        for _ in 0..bytes.varying()? {
            counters.expressions.push((bytes.varying()?, bytes.varying()?));
        }
        let mut found = Vec::new();
        for file in &self.files {
            let mut line = 0;
            for _ in 0..bytes.varying()? {
                let counter = bytes.varying()?;
                let is_code = counter & 3 != 0 || counter == 0;
                if counter == BRANCH {
                    bytes.varying().and(bytes.varying())?;
                } else if !is_code && counter != SKIPPED && counter & EXPANSION_BIT == 0 {
                    return None;
                }
                line += bytes.varying()?;
                let (start, end) = ((line, bytes.varying()?), (line + bytes.varying()?, bytes.varying()?));
                if let Some(file) = file.filter(|_| is_code && end.1 & GAP_BIT == 0) {
                    found.push(Region { file, start, end, ran: counters.value(counter)? > 0 });
                }
            }
        }
        Some(found)
    }
}
