//! Copies one setting between two versions of a TOML manifest, and leaves the rest as it was written.

use toml_edit::{Item, Table, TableLike, Value};

/// Makes the value at `keys` in `ours` what it is in `theirs`. True if that changed it.
pub(crate) fn copy(ours: &mut dyn TableLike, theirs: Option<&dyn TableLike>, keys: &[&str]) -> bool {
    let Some((key, rest)) = keys.split_first() else { return false };
    let wanted = theirs.and_then(|theirs| theirs.get(key));
    if rest.is_empty() {
        // An inline value is valid wherever it is put, whichever way the tables around it are written.
        let value = |item: Option<&Item>| item.and_then(|item| item.clone().into_value().ok());
        let (present, wanted) = (value(ours.get(key)), value(wanted));
        if present.as_ref().map(meaning) == wanted.as_ref().map(meaning) {
            return false;
        }
        ours.remove(key);
        if let Some(mut wanted) = wanted {
            wanted.decor_mut().clear();
            ours.insert(key, Item::Value(wanted));
        }
        return true;
    }
    let theirs = wanted.and_then(Item::as_table_like);
    if let Some(inner) = ours.get_mut(key) {
        return inner.as_table_like_mut().is_some_and(|inner| copy(inner, theirs, rest));
    }
    let mut inner = Table::new();
    inner.set_implicit(true);
    let changed = copy(&mut inner, theirs, rest);
    if changed {
        ours.insert(key, Item::Table(inner));
    }
    changed
}

/// A value without its layout, comments or order of keys. The parser bounds its depth.
fn meaning(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{:?}", text.value()),
        Value::Array(items) => format!("[{}]", items.iter().map(meaning).collect::<Vec<_>>().join(",")),
        Value::InlineTable(table) => {
            let mut entries: Vec<_> =
                table.iter().map(|(key, value)| format!("{key:?}={}", meaning(value))).collect();
            entries.sort();
            format!("{{{}}}", entries.join(","))
        }
        other => other.clone().decorated("", "").to_string(),
    }
}
