//! Searches files for a regular expression, passing over what git ignores.

use std::{
    fs,
    time::{Duration, Instant},
};

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks::Lossy};
use ignore::WalkBuilder;

use crate::{FileError, Matches};

const MAX_MATCHES: usize = 200;
const MAX_LINE_CHARS: usize = 300;
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_TIME: Duration = Duration::from_secs(30);

pub(super) fn search(pattern: &str, path: &str) -> Result<Matches, FileError> {
    let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(pattern);
    let matcher = matcher.map_err(|error| FileError::Other(error.to_string()))?;
    fs::metadata(path)?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .line_terminator(grep_matcher::LineTerminator::crlf())
        .build();
    let walk = WalkBuilder::new(path)
        .hidden(false)
        .max_filesize(Some(MAX_FILE_BYTES))
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build();
    let (since, mut found) = (Instant::now(), Matches::default());
    for entry in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
        let name = entry.path().strip_prefix(".").unwrap_or(entry.path()).display();
        let collect = Lossy(|number, line: &str| {
            found.more = found.lines.len() == MAX_MATCHES;
            if !found.more {
                let shown: String = line.trim_end().chars().take(MAX_LINE_CHARS).collect();
                found.lines.push(format!("{name}:{number}:{shown}"));
            }
            Ok(!found.more)
        });
        // A file that cannot be read has no matches.
        let _ = searcher.search_path(&matcher, entry.path(), collect);
        found.more |= since.elapsed() > MAX_TIME;
        if found.more {
            break;
        }
    }
    Ok(found)
}
