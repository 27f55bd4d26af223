//! Small ways of putting things into words, for people and for shells.

/// Names the first few of `items`, and counts the rest.
pub fn name_some(items: &[impl AsRef<str>]) -> String {
    const NAMED: usize = 5;
    let named = items.iter().take(NAMED).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > NAMED { format!("{named} and {} more", items.len() - NAMED) } else { named }
}

/// "1 test", "2 tests".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first line of `text`, cut to `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let (text, line) = (text.trim(), text.trim().lines().next().unwrap_or_default());
    let cut: String = line.chars().take(width).collect();
    if cut.len() < text.len() { cut + "…" } else { cut }
}

pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The last part of a path in a repository.
pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// `word` as a shell would have to be given it.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@,+".contains(c));
    if is_plain { word.into() } else { shell_quote(word) }
}

/// The first few files of `lines`, each as in `src/lru.py:40-41,57`.
pub fn name_lines(lines: &crate::Lines) -> String {
    /// More ranges in one file would not be read.
    const MAX_RANGES: usize = 8;
    let name = |(path, numbers): (&String, &std::collections::BTreeSet<u32>)| {
        let numbers = Vec::from_iter(numbers);
        let mut ranges = numbers.chunk_by(|a, b| **a + 1 == **b).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
        let shown = ranges.by_ref().take(MAX_RANGES).collect::<Vec<_>>().join(",");
        format!("{path}:{shown}{}", if ranges.next().is_some() { ",…" } else { "" })
    };
    name_some(&lines.iter().map(name).collect::<Vec<_>>())
}
