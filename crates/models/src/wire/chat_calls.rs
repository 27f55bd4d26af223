//! Sorts the streamed fragments of chat tool calls into calls.
//!
//! In the specification each call has its own index. Real servers give every call index 0, or no index,
//! or no id, or one id, or repeat the name in each fragment. So no single member can be trusted.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{accumulate, into_members, take, take_text};
use crate::reply::Part;

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

/// A call so far, or one fragment of it.
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra: Map<String, Value>,
    /// The name has come again since the last piece of the arguments.
    named_again: bool,
}

impl Calls {
    /// `whole` says that this is an entire call, from an answer that was not streamed.
    pub(super) fn add(&mut self, fragment: Value, whole: bool) {
        let mut fragment = Call::read(fragment);
        let Some(call) = self.continued_by(&fragment).filter(|_| !whole) else {
            return self.0.push(fragment);
        };
        call.named_again |= !fragment.name.is_empty() && !call.name.is_empty();
        // With nothing else to tell two calls of one tool apart, a second object after the name is the sign.
        if call.named_again && fragment.arguments.trim_start().starts_with('{') && call.is_closed() {
            fragment.name.clone_from(&call.name);
            return self.0.push(fragment);
        }
        call.named_again &= fragment.arguments.is_empty();
        call.arguments.push_str(&fragment.arguments);
        for (known, given) in [(&mut call.id, fragment.id), (&mut call.name, fragment.name)] {
            if known.is_empty() {
                *known = given;
            }
        }
        fragment.extra.into_iter().for_each(|(name, piece)| accumulate(&mut call.extra, name, piece));
    }

    fn continued_by(&mut self, fragment: &Call) -> Option<&mut Call> {
        let agree = |known: &str, given: &str| known.is_empty() || given.is_empty() || known == given;
        let at_index = |call: &Call| fragment.index.is_none() || call.index == fragment.index;
        let mut found = self.0.iter().rposition(|call| {
            at_index(call) && agree(&call.id, &fragment.id) && agree(&call.name, &fragment.name)
        });
        // Without a name, and without both a new index and an id, a fragment cannot begin a call.
        if found.is_none() && fragment.name.is_empty() {
            let last = self.0.len().checked_sub(1).filter(|_| fragment.id.is_empty());
            found = self.0.iter().rposition(at_index).or(last);
        }
        self.0.get_mut(found?)
    }

    pub(super) fn into_parts(self) -> impl Iterator<Item = Part> {
        let calls = self.0.into_iter().filter(|call| !call.name.is_empty() || !call.arguments.is_empty());
        calls.map(|call| Part::call(call.id, call.name, call.arguments, call.extra))
    }
}

impl Call {
    fn read(fragment: Value) -> Self {
        let mut extra = into_members(fragment);
        let mut function = into_members(take(&mut extra, "function"));
        let (name, arguments) = (take_text(&mut function, "name"), take_text(&mut function, "arguments"));
        let (index, id) = (take(&mut extra, "index").as_u64(), take_text(&mut extra, "id"));
        extra.retain(|name, value| name != "type" && !value.is_null());
        if !function.is_empty() {
            extra.insert("function".into(), function.into());
        }
        Self { index, id, name, arguments, extra, named_again: false }
    }

    fn is_closed(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }
}
