//! An operator's file as text, and problems that point into it.

use provost_core::Problem;

/// Room for a few thousand rules.
const MAX_FILE_BYTES: usize = 512 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file's name, for messages.
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A source without a byte order mark, and with LF line ends.
pub(crate) struct Text<'a> {
    pub body: String,
    name: &'a str,
    /// The code of this file's problems.
    code: &'static str,
    line_ends: Vec<usize>,
}

impl<'a> Text<'a> {
    pub(crate) fn read(source: &'a Source, code: &'static str) -> Result<Self, Problem> {
        let name = &source.name;
        if source.bytes.len() > MAX_FILE_BYTES {
            let message = format!("{name} is larger than {} KiB", MAX_FILE_BYTES / 1024);
            return Err(Problem::new(code, message, "check that this is the file you meant, or shorten it"));
        }
        let body = str::from_utf8(&source.bytes).map_err(|error| {
            let line = source.bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            Problem::new(code, format!("{name}:{line}: this is not UTF-8 text"), "save the file as UTF-8")
        })?;
        let body = body.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let line_ends = body.match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self { body, name, code, line_ends })
    }

    /// `FILE:LINE` of a byte offset.
    pub(crate) fn place(&self, at: usize) -> String {
        format!("{}:{}", self.name, 1 + self.line_ends.partition_point(|&end| end < at))
    }

    pub(crate) fn problem(&self, at: usize, what: impl AsRef<str>, hint: impl Into<String>) -> Problem {
        Problem::new(self.code, format!("{}: {}", self.place(at), what.as_ref()), hint)
    }
}
