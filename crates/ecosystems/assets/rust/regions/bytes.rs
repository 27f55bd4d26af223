//! Takes little-endian numbers from the front of some bytes. Each method gives `None` if there are too few.

pub(crate) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub(crate) fn at(bytes: &'a [u8], offset: u64) -> Option<Self> {
        bytes.get(usize::try_from(offset).ok()?..).map(Self)
    }

    pub(crate) fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        let taken = self.0.get(..usize::try_from(count).ok()?)?;
        self.0 = &self.0[taken.len()..];
        Some(taken)
    }

    /// A number that is `width` bytes wide.
    pub(crate) fn number(&mut self, width: u64) -> Option<u64> {
        let mut wide = [0; 8];
        wide[..width as usize].copy_from_slice(self.take(width)?);
        Some(u64::from_le_bytes(wide))
    }

    /// A number in LEB128.
    pub(crate) fn varying(&mut self) -> Option<u64> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = u64::from(self.take(1)?[0]);
            value |= (byte & 0x7f).checked_shl(shift)?;
            shift += 7;
            if byte < 0x80 {
                return Some(value);
            }
        }
    }

    /// Skips to the next multiple of eight bytes from the start of `whole`, or to its end.
    pub(crate) fn align(&mut self, whole: &[u8]) {
        let used = whole.len() - self.0.len();
        self.0 = &self.0[(used.next_multiple_of(8) - used).min(self.0.len())..];
    }
}
