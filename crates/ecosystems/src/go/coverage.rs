//! Reads the blocks and counts that `assets/go/coverage.bash` reports, and says which lines they show to have run.

use std::collections::BTreeMap;

use provost_core::Lines;

use crate::report::{
    findings::Findings,
    lines::Record,
    regions::{Region, Regions, code_start},
};

/// The most lines that a function's parameters and results are taken to span.
const MAX_HEADER_LINES: u32 = 40;

pub(super) fn read(text: &str, watched: &Lines, found: &mut Findings) -> Option<Vec<Record>> {
    let mut files: BTreeMap<usize, Vec<Region>> = BTreeMap::new();
    let (mut number, mut uncounted, mut doubtful) = (0, Vec::new(), false);
    for line in text.lines() {
        let words: Vec<&str> = line.split([' ', '\t', ',', '.']).filter(|word| !word.is_empty()).collect();
        let at = |index: usize| words.get(index)?.parse::<u32>().ok();
        match *words.first()? {
            "unseen" => doubtful = true,
            "file" => number = at(1)? as usize,
            "block" => {
                let block =
                    Region { start: (at(1)?, at(2)?), end: (at(3)?, at(4)?), ran: *words.get(6)? != "0" };
                files.entry(number).or_default().push(block);
            }
            "hits" => {
                let counted = uncounted.drain(..).zip(&words[1..]);
                let blocks = counted.map(|((start, end), count)| Region { start, end, ran: *count != "0" });
                files.entry(number).or_default().extend(blocks);
            }
            // A row of the table of blocks has two lines, and then both columns in one number.
            _ => {
                let columns = u32::from_str_radix(words.get(2)?.strip_prefix("0x")?, 16).ok()?;
                uncounted.push(((at(0)?, columns & 0xffff), (at(1)?, columns >> 16)));
            }
        }
    }
    let mut records = Vec::new();
    for (number, (path, lines)) in watched.iter().enumerate() {
        let (Some(blocks), Some(source)) = (files.remove(&number), found.source(path)) else { continue };
        let (blocks, source) = (Regions::new(blocks)?, Vec::from_iter(source.lines()));
        let mut record = Record { file: path.clone(), doubtful, ..Record::default() };
        for &line in lines {
            record.note(line, ran(&blocks, &source, line));
        }
        records.push(record);
    }
    Some(records)
}

/// `None` if the line is in no function.
fn ran(blocks: &Regions, source: &[&str], line: u32) -> Option<bool> {
    let text = |line: u32| source.get(line.checked_sub(1)? as usize).copied();
    blocks.ran((line, code_start(text(line)?))..(line.saturating_add(1), 0)).or_else(|| {
        // A function's first block begins at its brace, which may be some lines below.
        let top = (line.saturating_sub(MAX_HEADER_LINES)..=line).rev().find(|&above| {
            text(above)
                .is_some_and(|text| text.starts_with(|first: char| first.is_alphabetic() || first == '}'))
        })?;
        let body = blocks.first((top, 0)..(top + MAX_HEADER_LINES, 0))?;
        let has_gap =
            (top + 1..body.start.0).any(|between| text(between).is_some_and(|it| it.starts_with("func")));
        (text(top)?.starts_with("func") && body.start.0 > line && !has_gap).then_some(body.ran)
    })
}
