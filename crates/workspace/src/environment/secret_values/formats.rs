//! Reads names and values out of settings files and shell scripts, as far as that can be done without running them.

use serde_json::Value;

/// What stands before the token in an `Authorization` header.
const SCHEMES: [&str; 5] = ["apikey", "basic", "bearer", "bot", "token"];

/// A name, which is empty if the value has none, and its value.
pub(super) type Pair = (String, String);

/// JSON, dotenv, INI, TOML and YAML, the lines of a PEM file, and a file that is one token.
pub(super) fn in_settings(text: &str) -> Vec<Pair> {
    let mut found = Vec::new();
    match serde_json::from_str(text) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => in_json("", &json, &mut found),
        _ => in_lines(text, &mut found),
    }
    found
}

fn in_json(name: &str, json: &Value, found: &mut Vec<Pair>) {
    match json {
        Value::Object(members) => members.iter().for_each(|(name, member)| in_json(name, member, found)),
        Value::Array(items) => items.iter().for_each(|item| in_json(name, item, found)),
        Value::String(text) => found.extend(text.lines().map(|line| (name.into(), line.into()))),
        _ => {}
    }
}

fn in_lines(text: &str, found: &mut Vec<Pair>) {
    // A secret that was commented out may still be valid.
    let lines =
        text.lines().map(str::trim).map(|line| match line.strip_prefix(['#', ';']).map(str::trim_start) {
            Some(comment) if comment.split_once('=').is_some_and(|(name, _)| is_variable(name.trim())) => {
                comment
            }
            _ => line,
        });
    // The name of the list whose items are on the lines that follow.
    let mut list = "";
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';', '['])) {
        // Base64 ends in `=`, and an address has a `:`. Neither parts a name from its value.
        let pair = line.trim_end_matches('=').find('=').into_iter().chain(line.find(": ")).min();
        let (name, value) = match pair {
            Some(at) => (line[..at].trim_start_matches("export ").trim(), line[at + 1..].trim()),
            None if line.ends_with(':') => (line.trim_end_matches(':'), ""),
            None if line.starts_with(['-', '"', '\'']) => (list, line.trim_start_matches("- ")),
            None => ("", line),
        };
        list = if ["", "["].contains(&value) {
            name
        } else if pair.is_some() || name.is_empty() {
            ""
        } else {
            list
        };
        let value = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => quoted(&value[1..], quote),
            _ => match value.split(" #").next().unwrap_or(value).trim() {
                code if code.is_empty() || is_call(code, line.contains(" = ")) => continue,
                argument if name.contains('(') && argument.ends_with(')') => continue,
                value => value,
            },
        };
        found.extend(value.split("\\n").map(|part| (name.into(), part.into())));
    }
    // A `.netrc` has words and no signs.
    let words: Vec<_> = text.split_whitespace().collect();
    if words.contains(&"machine") && words.contains(&"login") {
        let passwords = words.windows(2).filter(|pair| pair[0] == "password");
        found.extend(passwords.map(|pair| (pair[0].into(), pair[1].into())));
    }
}

/// Whether an unquoted `value` is a call in a settings file that is code, where `=` usually `has_spaces` around it.
fn is_call(value: &str, has_spaces: bool) -> bool {
    let call = value.trim_end_matches([',', ';']);
    let Some((_, arguments)) = call.split_once('(').filter(|_| call.ends_with([')', '('])) else {
        return false;
    };
    let is_jumble = !call.contains([' ', '_', '.'])
        && arguments.contains(|c: char| c.is_ascii_digit())
        && arguments.contains(|c: char| c.is_ascii_alphabetic());
    call != value || arguments.is_empty() || arguments.contains(['"', '\'']) || (has_spaces && !is_jumble)
}

/// The settings inside URLs and connection strings, such as `?user=me&password=…` or `Server=db;Pwd=…`.
pub(super) fn in_connection_strings(text: &str) -> Vec<Pair> {
    let mut found = Vec::new();
    for line in text.replace("&amp;", "&").lines() {
        for (at, _) in line.match_indices('=') {
            let before = line[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
            let (name, rest) = (&line[before.len()..at], &line[at + 1..]);
            let end = match before.chars().last() {
                Some('?' | '&') => '&',
                Some(';' | ' ' | '=' | '"' | '\'') => ';',
                None if rest.contains(';') => ';',
                _ => continue,
            };
            let value = match rest.chars().next() {
                Some(quote @ ('"' | '\'')) => quoted(&rest[1..], quote),
                Some('{') if rest.contains("};") => quoted(&rest[1..], '}'),
                _ => match rest.split([end, ' ', '\t', '"', '\'', '<', '\\']).next().unwrap_or(rest) {
                    // An argument in code.
                    code if before.ends_with(' ') && code.ends_with([',', '(', ')']) => continue,
                    value => value,
                },
            };
            found.push((name.into(), value.into()));
        }
    }
    found
}

/// The parts of `value` that are of use alone: the items of a list, and the token after a scheme such as `Bearer`.
pub(super) fn parts_of(value: &str) -> impl Iterator<Item = &str> {
    let items = value.split(',').map(|item| item.trim_matches([' ', '[', ']', '"', '\'']));
    items.map(|item| match item.rsplit(' ').collect::<Vec<_>>()[..] {
        [token, scheme, ..] if SCHEMES.contains(&scheme.to_lowercase().as_str()) => token,
        _ => item,
    })
}

/// What comes before the first `quote` that no backslash escapes.
fn quoted(text: &str, quote: char) -> &str {
    let mut ends = text.match_indices(quote).map(|(at, _)| &text[..at]);
    ends.find(|inside| !inside.ends_with('\\')).unwrap_or(text)
}

/// The variables that a script for sh, csh, fish, PowerShell, Nushell or Python sets.
pub(super) fn in_script(text: &str) -> Vec<Pair> {
    let mut found = Vec::new();
    for line in text.lines().map(|line| line.trim_start_matches([' ', '\t', '#'])) {
        let words =
            shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
        let words: Vec<&str> = words.iter().map(|word| word.trim_end_matches(';')).collect();
        for (at, word) in words.iter().enumerate() {
            let pair = match (*word, &words[at + 1..]) {
                ("set" | "setenv", rest) => {
                    let mut operands = rest.iter().copied().skip_while(|word| word.starts_with('-'));
                    operands.next().zip(operands.next())
                }
                (name, ["=", value, ..]) => {
                    name.trim_end_matches(']').rsplit([':', '.', '[']).next().map(|name| (name, *value))
                }
                _ => word.split_once('='),
            };
            let pair = pair.filter(|(name, _)| is_variable(name));
            found.extend(pair.map(|(name, value)| (name.into(), default_of(value).into())));
        }
    }
    found
}

/// The value of `${NAME:-value}`, and any other text as it is.
fn default_of(text: &str) -> &str {
    let expansion = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    expansion.and_then(|inside| inside.split_once(":-")).map_or(text, |(_, default)| default)
}

pub(super) fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
