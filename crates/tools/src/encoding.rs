//! Turns a workspace file into the UTF-8 that the tools work in, and back into the file's own encoding.

use std::borrow::Cow;

use encoding_rs::{UTF_16BE, UTF_16LE};

/// How a file's bytes stand for text. Only a byte order mark or valid UTF-8 counts; nothing is guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    /// Not valid UTF-8, so only its ASCII bytes can be understood.
    Unknown,
}

impl Encoding {
    /// The file's encoding, and its content with any byte order mark. UTF-16 becomes UTF-8, and other bytes stay
    /// as they are. `None` for a file that is no text: one with a NUL, or UTF-16 that is not valid.
    pub(crate) fn decode(file: &[u8]) -> Option<(Self, Cow<'_, [u8]>)> {
        let (encoding, content): (_, Cow<'_, [u8]>) = match encoding_rs::Encoding::for_bom(file) {
            Some((marked, _)) if marked == UTF_16LE || marked == UTF_16BE => {
                let text = marked.decode_without_bom_handling_and_without_replacement(file)?;
                (
                    if marked == UTF_16LE { Self::Utf16Le } else { Self::Utf16Be },
                    text.into_owned().into_bytes().into(),
                )
            }
            _ => (if str::from_utf8(file).is_ok() { Self::Utf8 } else { Self::Unknown }, file.into()),
        };
        (!content.contains(&0)).then_some((encoding, content))
    }

    /// The reverse of [`Self::decode`]. UTF-16 always gets its byte order mark.
    pub(crate) fn encode(self, content: Vec<u8>) -> Vec<u8> {
        let unit_bytes = match self {
            Self::Utf8 | Self::Unknown => return content,
            Self::Utf16Le => u16::to_le_bytes,
            Self::Utf16Be => u16::to_be_bytes,
        };
        let text = String::from_utf8_lossy(&content);
        let mark = (!text.starts_with('\u{feff}')).then_some(0xfeff);
        mark.into_iter().chain(text.encode_utf16()).flat_map(unit_bytes).collect()
    }
}
