//! Reads Maven's XML files into elements that know their place in the text.

use std::ops::Range;

use quick_xml::{Reader, events::Event};

use crate::report::MAX_DEPTH;

pub(super) struct Element<'a> {
    pub(super) name: String,
    pub(super) range: Range<usize>,
    /// What lies between its tags, as written. `None` for an element such as `<build/>`.
    pub(super) inside: Option<Range<usize>>,
    pub(super) children: Vec<Element<'a>>,
    source: &'a str,
}

impl<'a> Element<'a> {
    /// The root of `source`, unless that is malformed.
    pub(super) fn parse(source: &'a str) -> Option<Self> {
        // The reader does not count a byte order mark.
        let body = source.trim_start_matches('\u{feff}');
        let (mut reader, mut open) = (Reader::from_str(body), Vec::<Self>::new());
        let position = |reader: &Reader<&[u8]>| {
            Some(usize::try_from(reader.buffer_position()).ok()? + source.len() - body.len())
        };
        loop {
            let start = position(&reader)?;
            let event = reader.read_event().ok()?;
            let end = position(&reader)?;
            let new = |name: &[u8], inside| Self {
                name: String::from_utf8_lossy(name).into(),
                range: start..end,
                inside,
                children: Vec::new(),
                source,
            };
            let whole = match event {
                Event::Start(_) if open.len() == MAX_DEPTH => return None,
                Event::Start(tag) => {
                    open.push(new(tag.name().as_ref(), None));
                    continue;
                }
                Event::Empty(tag) => new(tag.name().as_ref(), None),
                Event::End(_) => {
                    let element = open.pop()?;
                    Self {
                        inside: Some(element.range.end..start),
                        range: element.range.start..end,
                        ..element
                    }
                }
                Event::Eof => return None,
                _ => continue,
            };
            match open.last_mut() {
                Some(parent) => parent.children.push(whole),
                None => return Some(whole),
            }
        }
    }

    /// The element with its tags, as written.
    pub(super) fn whole(&self) -> &'a str {
        &self.source[self.range.clone()]
    }

    /// The text of the child `name`, as written, or nothing.
    pub(super) fn value(&self, name: &str) -> &'a str {
        let inside =
            self.children.iter().find(|child| child.name == name).and_then(|child| child.inside.clone());
        inside.map_or("", |inside| self.source[inside].trim())
    }

    /// The elements at the end of `path`, such as `mirrors/mirror`.
    pub(super) fn all(&self, path: &str) -> Vec<&Self> {
        path.split('/').fold(vec![self], |found, name| {
            found.into_iter().flat_map(|parent| &parent.children).filter(|child| child.name == name).collect()
        })
    }
}
