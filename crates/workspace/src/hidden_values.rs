//! Finds the secret values in the files that `hide` names, so that they can be scrubbed wherever else they appear.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use provost_sandbox::Error;
use serde_json::Value;

use crate::{Entry, Listing, Store, git::Git, submodules::Submodule};

const MAX_FILES: usize = 256;
const MAX_FILE_BYTES: usize = 256 << 10;
const MAX_VALUES_IN_FILE: usize = 512;
const MAX_VALUE_BYTES: usize = 4096;
/// A name with one of these in it says that its value is secret.
const SECRET_NAMES: [&str; 9] =
    ["auth", "credential", "key", "pass", "private", "pwd", "salt", "secret", "token"];
/// Up to this length, letters of one case are taken for a word, such as `postgres`.
const MAX_WORD_BYTES: usize = 12;
/// From this length, a value with no spaces is secret whatever its name.
const LONG_BYTES: usize = 20;

/// Reads each hidden file as the base has it, and as the checkout has it.
pub(crate) fn find(store: &Store) -> Result<BTreeSet<String>, Error> {
    let mut values = BTreeSet::new();
    if store.hidden.is_empty() {
        return Ok(values);
    }
    let mut add = |bytes: Vec<u8>| {
        values.extend(values_in_file(&bytes));
    };
    let all = store.git(None, None).list(&store.base.tree)?;
    let mut tracked: BTreeMap<String, Entry> =
        all.iter().map(|(path, entry)| (path.into(), entry.clone())).collect();
    for Submodule { path: folder, listing, .. } in store.submodules(&all)? {
        tracked.extend(
            listing
                .iter()
                .flat_map(Listing::iter)
                .map(|(path, entry)| (format!("{folder}/{path}"), entry.clone())),
        );
    }
    tracked.retain(|path, _| store.hidden.matches(path));
    let untracked = store.checkout.untracked_matching(&store.hidden)?;
    let paths = untracked.iter().take(MAX_FILES).chain(tracked.keys().take(MAX_FILES));
    for path in paths {
        let file = store.checkout.root().join(path);
        let found = fs::metadata(&file).ok();
        if found.is_some_and(|found| !found.is_file() || found.len() > MAX_FILE_BYTES as u64) {
            continue;
        }
        add(fs::read(file).unwrap_or_default());
        if let Some(bytes) = store.read_file(tracked.get(path))? {
            add(bytes);
        }
    }
    Ok(values)
}

/// One comment in another encoding must not leave a whole file's secrets unknown.
fn values_in_file(bytes: &[u8]) -> Vec<String> {
    let text = (bytes.len() <= MAX_FILE_BYTES).then(|| provost_core::decode_lossily(bytes));
    let text = text.filter(|text| !text.contains('\0'));
    text.iter().flat_map(|text| values_in(text)).take(MAX_VALUES_IN_FILE).collect()
}

fn values_in(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    match serde_json::from_str(text) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => in_json("", &json, &mut found),
        _ => in_lines(text, &mut found),
    }
    found
}

fn in_json(name: &str, json: &Value, found: &mut Vec<String>) {
    match json {
        Value::Object(members) => members.iter().for_each(|(name, member)| in_json(name, member, found)),
        Value::Array(items) => items.iter().for_each(|item| in_json(name, item, found)),
        Value::String(text) => text.lines().for_each(|line| consider(name, line, found)),
        _ => {}
    }
}

/// Dotenv, INI, TOML and YAML, the lines of a PEM file, and a file that is one token.
fn in_lines(text: &str, found: &mut Vec<String>) {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    for line in lines.iter().filter(|line| !line.starts_with(['#', ';', '['])) {
        // Base64 ends in `=`, and an address has a `:`. Neither parts a name from its value.
        let pair = line.trim_end_matches('=').find('=').into_iter().chain(line.find(": ")).min();
        let (name, value) = match pair {
            Some(at) => (&line[..at], line[at + 1..].trim()),
            None if line.ends_with(':') => continue,
            None => (if lines.len() == 1 { "token" } else { "" }, line.trim_start_matches("- ")),
        };
        let value = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                value[1..].rsplit_once(quote).map_or(&value[1..], |(inside, _)| inside)
            }
            _ => value.split(" #").next().unwrap_or(value).trim(),
        };
        value.split("\\n").for_each(|part| consider(name, part, found));
    }
}

fn consider(name: &str, value: &str, found: &mut Vec<String>) {
    let name = name.to_lowercase();
    let is_named = SECRET_NAMES.iter().any(|sign| name.contains(sign));
    if let Some((_, address)) = value.split_once("://") {
        let (authority, rest) = address.split_once('/').unwrap_or((address, ""));
        let login = authority.rsplit_once('@').map(|(login, _)| login.rsplit(':').next().unwrap_or(login));
        login.inspect(|password| consider("password", password, found));
        let parts =
            rest.split(['/', '?', '&', '=']).filter(|part| part.contains(|c: char| c.is_ascii_digit()));
        return parts.for_each(|part| consider("", part, found));
    }
    let all = |test: fn(&u8) -> bool| value.as_bytes().iter().all(test);
    let any = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_word =
        value.len() <= MAX_WORD_BYTES && (all(u8::is_ascii_lowercase) || all(u8::is_ascii_uppercase));
    let is_path = value.starts_with(['/', '.', '~']) && !any(u8::is_ascii_uppercase);
    let is_mixed = value.len() >= MAX_WORD_BYTES && any(u8::is_ascii_digit) && any(u8::is_ascii_alphabetic);
    // With dots and no digit, it is a host or a module.
    let is_long = value.len() >= LONG_BYTES && !value.contains('.');
    let looks_random = !any(u8::is_ascii_whitespace) && (is_mixed || is_long);
    let is_ordinary = is_word || is_path || value.starts_with("-----") || value.starts_with("${");
    if (is_named || looks_random) && !is_ordinary && value.len() <= MAX_VALUE_BYTES {
        found.push(value.into());
    }
}

#[cfg(test)]
mod tests {
    use super::values_in;

    #[test]
    fn values_are_found_in_each_format() {
        for (text, value) in [
            ("# note\nexport API_KEY='dummy value' # old\nA=b", "dummy value"),
            ("[default]\naccess = dummy0123456789\n", "dummy0123456789"),
            ("db:\n  password: dummy-pass # note\n", "dummy-pass"),
            (r#"{"a": [{"token": "dummy\"one"}]}"#, "dummy\"one"),
            (
                "-----BEGIN KEY-----\nZHVtbXkgZHVtbXkgZHVtbXk1==\n-----END KEY-----\n",
                "ZHVtbXkgZHVtbXkgZHVtbXk1==",
            ),
            ("dummy-token\n", "dummy-token"),
            ("URL=postgres://me:dummy-pass@db.test/main", "dummy-pass"),
        ] {
            assert_eq!(values_in(text), [value], "{text}");
        }
    }

    #[test]
    fn ordinary_settings_are_not_taken_for_secrets() {
        let text = "MODE=production\nHOST=127.0.0.1\nURL=http://localhost:3000/api\nPASSWORD=postgres\n\
                    KEY_FILE=/etc/app/key.pem\nTITLE=My first application\nSETTINGS=project.settings.development\n";
        assert_eq!(values_in(text), [""; 0]);
    }

    #[test]
    fn a_secret_is_found_however_its_file_was_saved() {
        let wide = "\u{feff}TOKEN=dummy-Value-123\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [wide, b"# cl\xe9\nTOKEN=dummy-Value-123\n".to_vec()] {
            assert_eq!(super::values_in_file(&bytes), ["dummy-Value-123"]);
        }
    }
}
