//! An operator's file as text, and problems that point into it.

use provost_core::{ErrorCode, Problem, decode_text, read_within, syntax_hint};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file's name, for messages.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Source {
    /// Room for a few thousand rules.
    pub const MAX_BYTES: usize = 512 * 1024;
}

/// A source without a byte order mark, and with LF line ends.
pub(crate) struct Text<'a> {
    pub body: String,
    name: &'a str,
    /// The code of this file's problems.
    code: ErrorCode,
    line_ends: Vec<usize>,
}

impl<'a> Text<'a> {
    pub(crate) fn read(source: &'a Source, code: ErrorCode) -> Result<Self, Problem> {
        let name = &source.name;
        let body = read_within(name, Ok(&source.bytes[..]), Source::MAX_BYTES)
            .and_then(|bytes| decode_text(name, &bytes))
            .map_err(|problem| Problem { code: code.clone(), ..problem })?;
        let line_ends = body.match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self { body, name, code, line_ends })
    }

    /// `FILE:LINE` of a byte offset.
    pub(crate) fn place(&self, at: usize) -> String {
        format!("{}:{}", self.name, self.line(at))
    }

    fn line(&self, at: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < at)
    }

    pub(crate) fn syntax_problem(&self, at: usize, what: impl AsRef<str>, hint: &str) -> Problem {
        self.problem(at, what, syntax_hint(&self.body, self.line(at), hint))
    }

    pub(crate) fn problem(&self, at: usize, what: impl AsRef<str>, hint: impl Into<String>) -> Problem {
        Problem::new(self.code.clone(), format!("{}: {}", self.place(at), what.as_ref()), hint)
    }
}
