//! Recognises the lines of one file in another, however they were indented, quoted or commented out.

use std::collections::BTreeMap;

use provost_core::{GitId, decode_lossily};
use provost_sandbox::Error;

use crate::{Change, Store, git::Git};

/// A line with fewer letters and digits, such as a closing bracket, gives nothing away.
const MIN_TELLING_BYTES: usize = 4;
/// Two people may well write this many of the same stock lines, each on their own.
const MAX_STOCK_LINES: usize = 4;
/// Git searches a tree for each line in turn.
const MAX_SEARCHED_LINES: usize = 1024;
/// A line that starts with one of these names a library, and is a stock line.
const IMPORTS: [&str; 4] = ["import ", "use ", "using ", "#include "];
/// A line that has only these words is a stock line.
const KEYWORDS: &str = "break catch continue default else end err except false finally if nil none null ok pass raise \
                        return self this true try";

/// Lines as they were written, each under its letters and digits.
#[derive(Default)]
pub(crate) struct Lines(BTreeMap<String, String>);

impl Lines {
    pub(crate) fn of(content: &[u8]) -> Self {
        let text = decode_lossily(content);
        let lines = text.lines().map(|line| (letters_of(line.as_bytes()), line.trim()));
        let long = lines.filter(|(letters, _)| letters.len() >= MIN_TELLING_BYTES);
        Self(long.map(|(letters, line)| (letters, line.to_owned())).collect())
    }

    pub(crate) fn shared_with(&self, other: &Self) -> Self {
        let shared = self.0.iter().filter(|(letters, _)| other.0.contains_key(*letters));
        Self(shared.map(|(letters, line)| (letters.clone(), line.clone())).collect())
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn drop_all(&mut self, other: &Self) {
        self.0.retain(|letters, _| !other.0.contains_key(letters));
    }

    /// Drops the lines that a text holds, wherever its own lines break. `text` is what [`letters_of`] gives for it.
    pub(crate) fn drop_within(&mut self, text: &str) {
        self.0.retain(|letters, _| !text.contains(letters));
    }

    /// How many bytes of letters and digits the lines have.
    pub(crate) fn bytes(&self) -> usize {
        self.0.keys().map(String::len).sum()
    }

    /// Whether a reader would learn anything from these lines.
    pub(crate) fn is_telling(&self) -> bool {
        self.0.len() > MAX_STOCK_LINES || !self.0.values().all(|line| is_stock(line))
    }

    /// The lines that `change` brings into its file.
    pub(crate) fn added_by(store: &Store, change: &Change) -> Result<Self, Error> {
        let mut added = Self::of(&store.read_file(change.after.as_ref())?.unwrap_or_default());
        if added.bytes() > 0 {
            added.drop_all(&Self::of(&store.read_file(change.before.as_ref())?.unwrap_or_default()));
        }
        Ok(added)
    }

    /// Drops the lines that any text file of `trees` has.
    pub(crate) fn drop_those_of(&mut self, store: &Store, trees: &[&GitId]) {
        let sought = self.0.values().filter(|line| !line.contains('\0')).take(MAX_SEARCHED_LINES);
        let sought: String = sought.flat_map(|line| [line, "\n"]).collect();
        if sought.is_empty() {
            return;
        }
        let mut search = vec!["grep", "-I", "-h", "-F", "-f", "-"];
        search.extend(trees.iter().map(|tree| tree.as_str()));
        // Git fails if it finds nothing. After any other failure too, it is safe to drop nothing.
        self.drop_all(&Self::of(&store.git(None, None).run(&search, sought.as_bytes()).unwrap_or_default()));
    }
}

fn is_stock(line: &str) -> bool {
    let is_keyword = |word: &str| KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word));
    IMPORTS.iter().any(|start| line.starts_with(start) && line.split(' ').count() == 2)
        || (line.starts_with("from ") && line.split(' ').nth(2) == Some("import"))
        || line.split(|c: char| !c.is_alphanumeric()).all(|word| word.is_empty() || is_keyword(word))
}

/// The letters and digits of `content`, which formatting leaves as they are.
pub(crate) fn letters_of(content: &[u8]) -> String {
    decode_lossily(content).chars().filter(|c| c.is_alphanumeric()).collect()
}

#[cfg(test)]
mod tests {
    use crate::store::telling_lines::Lines;

    fn tells(private: &str, added: &str) -> bool {
        Lines::of(private.as_bytes()).shared_with(&Lines::of(added.as_bytes())).is_telling()
    }

    #[test]
    fn a_line_is_recognised_however_it_is_dressed() {
        assert!(tells("a\nprice = 'twelve'\n", "    # price=\"twelve\",\r\n"));
        assert!(!tells("price = 'twelve'\n", "price = 'eleven'\n"));
    }

    #[test]
    fn a_few_stock_lines_tell_nothing_and_many_do() {
        let few = "import json\nfrom pathlib import Path\n}\nelse:\n    return None\n";
        assert!(!tells(few, few));
        let many = format!("{few}import rival_bid\n");
        assert!(tells(&many, &many));
    }
}
