//! Gives a request's path one spelling, and refuses one that servers read in different ways.

use percent_encoding::percent_decode_str;

pub(crate) const ENCODED_SLASH: &str = "%2F";

/// Decodes what needs no encoding and writes the other escapes in upper case. An encoded slash is kept,
/// for the caller to rule on.
pub(crate) fn normalise(path: &str) -> Result<String, &'static str> {
    let decoded = percent_decode_str(path).decode_utf8().map_err(|_| "bytes that are not UTF-8")?;
    let flaws = [
        (!path.starts_with('/'), "no leading slash"),
        (decoded.contains("//"), "a doubled slash"),
        (decoded.split('/').any(|segment| matches!(segment.trim(), "." | "..")), "a dot segment"),
        (decoded.contains(['\\', ';', '?', '#']), "a backslash, a semicolon, or an encoded `?` or `#`"),
        (decoded.contains(char::is_control), "a control character"),
        (decoded.split('%').skip(1).any(|rest| escaped(rest).is_some()), "an escape that is itself encoded"),
    ];
    if let Some((_, flaw)) = flaws.into_iter().find(|(found, _)| *found) {
        return Err(flaw);
    }
    let mut pieces = path.split('%');
    let mut normal = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match escaped(piece).ok_or("a malformed escape")? {
            byte if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => normal.push(byte.into()),
            byte => normal += &format!("%{byte:02X}"),
        }
        normal += &piece[2..];
    }
    Ok(normal)
}

/// The byte that `text` begins with, in hex.
fn escaped(text: &str) -> Option<u8> {
    let mut byte = [0];
    hex::decode_to_slice(text.as_bytes().get(..2)?, &mut byte).ok().map(|()| byte[0])
}
