//! The stretches of a source file that a compiler gave counters, and whether each ran.

use std::ops::Range;

/// The most regions of one file. Looking up a line can take time in proportion to their number.
const MAX_REGIONS: usize = 100_000;

/// A line and a column, both counted from 1.
pub(crate) type Position = (u32, u32);

#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub start: Position,
    /// The position after its last character.
    pub end: Position,
    pub ran: bool,
}

/// Sorted by their starts, each with the furthest end so far.
pub(crate) struct Regions(Vec<(Region, Position)>);

impl Regions {
    /// A region that is given several times ran if it ever did. `None` if there are too many.
    pub(crate) fn new(mut regions: Vec<Region>) -> Option<Self> {
        regions.sort_by_key(|region| (region.start, !region.ran, region.end));
        regions.dedup_by_key(|region| (region.start, region.end));
        let with_ends = regions.iter().scan((0, 0), |furthest, region| {
            *furthest = region.end.max(*furthest);
            Some((*region, *furthest))
        });
        (regions.len() <= MAX_REGIONS).then(|| Self(with_ends.collect()))
    }

    fn overlapping(&self, range: Range<Position>) -> impl Iterator<Item = Region> {
        let from = self.0.partition_point(|(_, furthest)| *furthest <= range.start);
        let regions = self.0[from..].iter().map(|(region, _)| *region);
        regions
            .take_while(move |region| region.start < range.end)
            .filter(move |region| region.end > range.start)
    }

    /// The region in `range` that starts first.
    pub(crate) fn first(&self, range: Range<Position>) -> Option<Region> {
        self.overlapping(range).next()
    }

    /// Whether any region in `range` ran. `None` if there is none.
    pub(crate) fn ran(&self, range: Range<Position>) -> Option<bool> {
        self.overlapping(range).map(|region| region.ran).max()
    }
}

/// The column at which a line's own code begins, after the brackets that close earlier code.
pub(crate) fn code_start(line: &str) -> u32 {
    let own = line.trim_start_matches([' ', '\t', '}', ')', ']', ',', ';']);
    u32::try_from(line.len() - own.len() + 1).unwrap_or(u32::MAX)
}
