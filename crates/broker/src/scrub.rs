//! Blanks credentials out of a reply as it streams. Lengths stay as they are.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::{Response, body::Frame, ext::ReasonPhrase, header::HeaderValue};
use memchr::{memmem::Finder, memrchr};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::message::{Body, BodyError};

const BLANK: u8 = b'*';
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone)]
pub(crate) struct Scrubber(Arc<[Finder<'static>]>);

impl Scrubber {
    /// Each value is known as it is, and as JSON and URLs write it.
    pub(crate) fn new<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let forms_of = |value: &str| {
            let json = value.replace('\\', r"\\").replace('"', r#"\""#);
            [value.into(), json.replace('/', r"\/"), json, utf8_percent_encode(value, RESERVED).to_string()]
        };
        let mut forms: Vec<String> = values.flat_map(forms_of).collect();
        // Longest first, since one value may hold another.
        forms.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        forms.dedup();
        Self(forms.iter().map(|form| Finder::new(form).into_owned()).collect())
    }

    pub(crate) fn response(&self, response: Response<Body>) -> Response<Body> {
        if self.0.is_empty() {
            return response;
        }
        let (mut head, body) = response.into_parts();
        head.extensions.remove::<ReasonPhrase>();
        for value in head.headers.values_mut() {
            let mut bytes = value.as_bytes().to_vec();
            self.blank(&mut bytes);
            *value = HeaderValue::from_bytes(&bytes).expect("a blank is valid in a header");
        }
        let body = Scrubbed { scrubber: self.clone(), body: Some(body), held: BytesMut::new() };
        Response::from_parts(head, body.boxed_unsync())
    }

    fn blank(&self, bytes: &mut [u8]) {
        for finder in self.0.iter() {
            let mut from = 0;
            while let Some(start) = finder.find(&bytes[from..]).map(|at| from + at) {
                from = start + finder.needle().len();
                bytes[start..from].fill(BLANK);
            }
        }
    }

    /// How much of `bytes` cannot be the start of a value. That is decided without comparing, or the delay
    /// would tell a guess at the next character from a wrong one. No value spans lines.
    fn settled(&self, bytes: &[u8]) -> usize {
        let by_length = bytes.len().saturating_sub(self.0[0].needle().len() - 1);
        memrchr(b'\n', &bytes[by_length..]).map_or(by_length, |at| by_length + at + 1)
    }
}

struct Scrubbed {
    scrubber: Scrubber,
    /// The body that is being scrubbed, until it has ended.
    body: Option<Body>,
    held: BytesMut,
}

impl hyper::body::Body for Scrubbed {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let Self { scrubber, body, held } = self.get_mut();
        while let Some(open) = body {
            let settled = match ready!(Pin::new(open).poll_frame(cx)?) {
                Some(frame) => {
                    // Trailers are dropped.
                    held.extend_from_slice(&frame.into_data().unwrap_or_default());
                    scrubber.blank(held);
                    scrubber.settled(held)
                }
                None => {
                    *body = None;
                    held.len()
                }
            };
            if settled > 0 {
                return Poll::Ready(Some(Ok(Frame::data(held.split_to(settled).freeze()))));
            }
        }
        Poll::Ready(None)
    }
}
