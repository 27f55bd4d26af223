//! Reads the regions that `assets/rust/regions` reports, and says which lines they show to have run.

use std::collections::{BTreeMap, BTreeSet};

use provost_core::Lines;

use super::{packages::Packages, uncounted};
use crate::{
    report::{
        findings::Findings,
        lines::Record,
        regions::{Position, Region, Regions, code_start},
    },
    tree::file_name,
};

#[derive(Default)]
struct File {
    regions: Vec<Region>,
    /// What doctests ran. It includes their own code, which rustdoc says is in the file that documents it.
    in_doctests: BTreeSet<(Position, Position)>,
}

pub(super) fn read(text: &str, watched: &Lines, found: &mut Findings) -> Option<Vec<Record>> {
    let mut files: BTreeMap<u32, File> = BTreeMap::new();
    let mut doubtful = false;
    for line in text.lines() {
        let (label, numbers) = line.split_once(' ').unwrap_or((line, ""));
        let numbers: Vec<u32> =
            numbers.split_whitespace().map(|it| it.parse().ok()).collect::<Option<_>>()?;
        match (label, numbers.as_slice()) {
            ("unseen", []) => doubtful = true,
            ("built", &[file]) => _ = files.entry(file).or_default(),
            ("region", &[file, a, b, c, d, ran]) => {
                files.entry(file).or_default().regions.push(Region {
                    start: (a, b),
                    end: (c, d),
                    ran: ran > 0,
                });
            }
            ("doctest", &[file, a, b, c, d, _]) => {
                _ = files.entry(file).or_default().in_doctests.insert(((a, b), (c, d)))
            }
            _ => return None,
        }
    }
    let packages = Packages::new(found.tree);
    let unseen = packages.running_unseen();
    let mut records = Vec::new();
    for (number, (path, lines)) in (0..).zip(watched) {
        let (Some(mut file), Some(source)) = (files.remove(&number), found.source(path)) else { continue };
        for region in &mut file.regions {
            region.ran |= file.in_doctests.contains(&(region.start, region.end));
        }
        let inside = found.relative(path);
        let is_unseen = packages.holding(&inside).is_some_and(|(folder, _)| unseen.contains(folder));
        let is_build_script = file_name(path) == "build.rs" && file.regions.is_empty();
        let mut record = Record {
            file: path.clone(),
            doubtful: doubtful || is_unseen || is_build_script,
            ..Record::default()
        };
        let (regions, texts) = (Regions::new(file.regions)?, Vec::from_iter(source.lines()));
        for &line in lines {
            let text = line.checked_sub(1).and_then(|index| texts.get(index as usize));
            record.note(
                line,
                text.and_then(|text| regions.ran((line, code_start(text))..(line.saturating_add(1), 0))),
            );
        }
        if uncounted::settle(&source, lines, &regions, &mut record).is_some() {
            records.push(record);
        }
    }
    Some(records)
}
