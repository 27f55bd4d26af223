//! Tells secrets from ordinary values, by their names and by their shapes.

use std::collections::BTreeMap;

use provost_core::Secrets;

use crate::environment::secret_values::{MAX_VALUES_IN_FILE, formats};

const MAX_VALUE_BYTES: usize = 4096;
/// A name with one of these in it says that its value is secret.
const SECRET_NAMES: [&str; 9] =
    ["auth", "credential", "key", "pass", "private", "pwd", "salt", "secret", "token"];
/// In a file that may be mere data, a name must end with one of these to say so.
const SECRET_ENDINGS: [&str; 8] =
    ["password", "passwd", "passphrase", "secret", "token", "_key", "-key", "apikey"];
/// In a URL or a connection string, these names say so too.
const SECRET_PARAMETERS: [&str; 5] = ["accountkey", "pass", "pwd", "sharedaccesskey", "sig"];
/// Passwords that are no secret, and that programs print for other reasons.
const COMMON_WORDS: [&str; 14] = [
    "changeme",
    "database",
    "development",
    "disabled",
    "localhost",
    "optional",
    "password",
    "postgres",
    "postgresql",
    "production",
    "rabbitmq",
    "required",
    "username",
    "undefined",
];
/// Activating an environment sets these, and those whose names start with them, by itself.
const ACTIVATION_NAMES: [&str; 5] = ["VIRTUAL_ENV", "_OLD_", "PS1", "CONDA_", "_CONDA_"];
/// Up to this length, letters of one case are taken for a word.
const MAX_WORD_BYTES: usize = 12;
/// From this length, a value with no spaces is secret whatever its name.
const LONG_BYTES: usize = 20;
/// From this many letters, words with a number may be a passphrase.
const PASSPHRASE_LETTERS: usize = 16;

/// What is known of a file before it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The operator has hidden the file.
    Hidden,
    /// The file's name says that it holds secrets.
    Secrets,
    /// The file activates an environment.
    Script,
    /// The file may be settings, code or data.
    Unknown,
    /// A package manager wrote the file, so it is full of digests.
    Generated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// A plain word under a secret's name.
    Word,
    /// The value's name or shape suggests a secret.
    Likely,
    /// The value is kept secret even if the repository holds it too.
    Sure,
}

pub(super) type Values = BTreeMap<String, Certainty>;

pub(super) fn note(values: &mut Values, value: String, certainty: Certainty) {
    if value.len() <= MAX_VALUE_BYTES {
        let known = values.entry(value).or_insert(certainty);
        *known = certainty.max(*known);
    }
}

pub(super) fn secrets_in(text: &str, source: Source) -> Values {
    let mut found = Values::new();
    let source =
        if source == Source::Unknown && text.contains("PRIVATE KEY-----") { Source::Secrets } else { source };
    let pairs = match source {
        Source::Generated => Vec::new(),
        Source::Script => formats::in_script(text),
        Source::Hidden | Source::Secrets | Source::Unknown => formats::in_settings(text),
    };
    let is_alone = text.trim().lines().count() == 1 && pairs.len() == 1;
    for (name, value) in pairs {
        if source == Source::Script && is_housekeeping(&name) {
            continue;
        }
        let (is_named, has_shape_that_counts) = match source {
            Source::Unknown => (ends_as_secret(&name), is_alone || is_constant(&name)),
            _ => (suggests_secret(&name) || (is_alone && name.is_empty()), true),
        };
        if let Some((_, address)) = value.split_once("://") {
            let parts = address.split(['/', '?', '&', '=']).skip(1);
            let keys = parts.filter(|part| has_shape_that_counts && is_mixed(part));
            keys.for_each(|key| consider(key, false, &mut found));
        } else if is_named || has_shape_that_counts {
            // A passphrase with a number looks like a model's name. In a hidden file, it is safer taken for a secret.
            let may_be_passphrase = source == Source::Hidden
                && is_long(&value)
                && is_numbered_name(&value)
                && value.matches(char::is_alphabetic).count() >= PASSPHRASE_LETTERS;
            consider(&value, is_named || may_be_passphrase, &mut found);
            formats::parts_of(&value).for_each(|part| consider(part, is_named, &mut found));
        }
    }
    for (name, value) in formats::in_connection_strings(text) {
        if ends_as_secret(&name) || SECRET_PARAMETERS.contains(&name.to_lowercase().as_str()) {
            consider(&value, true, &mut found);
        }
    }
    for token in text
        .split("Bearer ")
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| c.is_whitespace() || "\"',\\".contains(c)).next())
    {
        consider(token, false, &mut found);
    }
    logins_in(text).for_each(|password| consider(password, true, &mut found));
    if source == Source::Hidden {
        let likely = found.values_mut().filter(|certainty| **certainty == Certainty::Likely);
        likely.for_each(|certainty| *certainty = Certainty::Sure);
    }
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    let tokens =
        words.filter(|word| source != Source::Generated && (Secrets::is_token(word) || is_random(word)));
    for token in tokens.take(MAX_VALUES_IN_FILE) {
        if !found.keys().any(|value| value.contains(token)) {
            note(&mut found, token.into(), Certainty::Likely);
        }
    }
    found
}

/// The password of each URL in `text`, or the token that stands in for a user's name.
fn logins_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|address| {
        let authority = address.split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
        let (login, _) = authority.rsplit_once('@')?;
        Some(login.split_once(':').map_or(login, |(_, password)| password))
    })
}

fn consider(value: &str, is_named: bool, found: &mut Values) {
    let all = |test: fn(&u8) -> bool| value.as_bytes().iter().all(test);
    let any = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_word =
        value.len() <= MAX_WORD_BYTES && (all(u8::is_ascii_lowercase) || all(u8::is_ascii_uppercase));
    let is_path = value.starts_with(['/', '.', '~']) && (!any(u8::is_ascii_uppercase) || value.contains('.'));
    let looks_random =
        !any(u8::is_ascii_whitespace) && (is_mixed(value) || is_long(value)) && !is_numbered_name(value);
    // A hash of a password starts with `$` and a digit or a small letter.
    let is_expansion = value.contains("${")
        || value.contains("$(")
        || value
            .strip_prefix('$')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase() || c == '_'));
    let is_common = COMMON_WORDS.contains(&value.to_lowercase().as_str());
    let is_ordinary =
        is_path || is_expansion || is_common || value.starts_with("--") || value.starts_with("__");
    if (is_named || looks_random) && !is_ordinary && Secrets::is_long_enough(value) {
        note(found, value.into(), if is_word { Certainty::Word } else { Certainty::Likely });
    }
}

/// Whether an activation script sets the variable `name` for its own purposes.
fn is_housekeeping(name: &str) -> bool {
    let is_local = !is_constant(name) && !suggests_secret(name);
    is_local || name == "PATH" || ACTIVATION_NAMES.iter().any(|start| name.starts_with(start))
}

fn suggests_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace("authoriz", "auth").replace("author", "").replace("keyword", "");
    SECRET_NAMES.iter().any(|sign| name.contains(sign))
}

fn ends_as_secret(name: &str) -> bool {
    let name = name.trim_end_matches(['"', '\'']).to_lowercase();
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether `name` is written as variables of the environment are.
fn is_constant(name: &str) -> bool {
    formats::is_variable(name) && !name.contains(|c: char| c.is_ascii_lowercase())
}

/// A long value with dots does not count, since it is likely a host or a module.
fn is_long(value: &str) -> bool {
    value.len() >= LONG_BYTES && !value.contains('.')
}

fn is_mixed(value: &str) -> bool {
    value.len() >= MAX_WORD_BYTES
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
}

/// Whether `value` is words with small numbers or a date, as the name of a region, a model or a host is.
fn is_numbered_name(value: &str) -> bool {
    let is_number = |run: &[u8]| {
        run.iter().all(u8::is_ascii_digit)
            && (run.len() <= 3 || (run.starts_with(b"20") && [4, 8].contains(&run.len())))
    };
    let is_word = |run: &[u8]| {
        let is_one_case =
            run[1..].iter().all(u8::is_ascii_lowercase) || run.iter().all(u8::is_ascii_uppercase);
        run.len() <= MAX_WORD_BYTES && run[0].is_ascii_alphabetic() && is_one_case
    };
    let runs_of =
        |part| <[u8]>::chunk_by(part, |a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect::<Vec<_>>();
    let parts: Vec<Vec<&[u8]>> =
        value.split(['-', '_', '.', ':', '/', ',']).map(str::as_bytes).map(runs_of).collect();
    let runs = || parts.iter().flatten();
    parts.len() > 1
        && parts.iter().all(|part| part.len() <= 2)
        && runs().all(|run| is_number(run) || is_word(run))
        && runs().any(|run| is_number(run))
        && runs().any(|run| is_word(run) && run.len() >= 3)
}

/// Whether `word` moves between capitals, small letters and digits far more often than a name in code does.
fn is_random(word: &str) -> bool {
    let kinds: Vec<_> = word.bytes().map(|byte| (byte.is_ascii_uppercase(), byte.is_ascii_digit())).collect();
    // Every word of such a name goes from a capital to a small letter, so that change is not counted.
    let changes = kinds
        .windows(2)
        .filter(|pair| pair[0] != pair[1] && **pair != [(true, false), (false, false)])
        .count();
    let has_both_cases = word.to_ascii_lowercase() != word && word.to_ascii_uppercase() != word;
    word.len() >= LONG_BYTES
        && is_mixed(word)
        && has_both_cases
        && changes * 4 >= word.len()
        && !is_numbered_name(word)
}

#[cfg(test)]
mod tests {
    use crate::environment::secret_values::guess::{Source, secrets_in};

    fn values_in(text: &str, source: Source) -> Vec<String> {
        secrets_in(text, source).into_keys().collect()
    }

    #[test]
    fn values_are_found_in_each_format() {
        for (text, value) in [
            ("# note\nexport API_KEY='dummy value' # it's old\nA=b", "dummy value"),
            ("# API_KEY=dummy-retired\nA=b", "dummy-retired"),
            ("[default]\naccess = dummy0123456789\n", "dummy0123456789"),
            ("db:\n  password: dummy-pass # note\n", "dummy-pass"),
            ("PASSWORD=dummyword\n", "dummyword"),
            (r#"{"a": [{"token": "dummy\"one"}]}"#, "dummy\"one"),
            (
                "-----BEGIN KEY-----\nZHVtbXkgZHVtbXkgZHVtbXk1==\n-----END KEY-----\n",
                "ZHVtbXkgZHVtbXkgZHVtbXk1==",
            ),
            ("dummy-token\n", "dummy-token"),
            ("URL=postgres://me:dummy-pass@db.test/main", "dummy-pass"),
            ("machine a.test\nlogin me\npassword dummy-pass\n", "dummy-pass"),
        ] {
            assert_eq!(values_in(text, Source::Hidden), [value], "{text}");
        }
    }

    #[test]
    fn ordinary_settings_are_not_taken_for_secrets() {
        let text = "MODE=production\nHOST=127.0.0.1\nURL=http://localhost:3000/api\nPASSWORD=postgres\n\
                    KEY_FILE=/etc/app/key.pem\nTITLE=My first application\nSETTINGS=project.settings.development\n\
                    AUTHOR=Some Body\nkeywords:\n- data-science\nSECRET_KEY = load_secret('main')\n";
        assert_eq!(values_in(text, Source::Hidden), [""; 0]);
    }

    #[test]
    fn a_secret_inside_a_longer_value_is_known_by_itself() {
        for (text, value) in [
            ("DB=jdbc:postgresql://db.test/main?user=me&password=dummy-pass&ssl=true", "dummy-pass"),
            ("DB=jdbc:sqlserver://db.test;user=me;password=dummy&pass;encrypt=true", "dummy&pass"),
            ("DB=\"Server=db.test;User Id=me;Pwd=dummy-pass;\"", "dummy-pass"),
            ("Password=dummy-pass;Server=db.test", "dummy-pass"),
            ("DB='host=db.test password=dummy-pass user=me'", "dummy-pass"),
            (
                "<add name=\"a\" url=\"jdbc:mysql://db.test/a?b=c&amp;password=dummy-pass&amp;d=e\"/>",
                "dummy-pass",
            ),
            ("DB_PASSWORD=Xy7(k2Lm9q)", "Xy7(k2Lm9q)"),
            ("password = Xy7(k2Lm9q)", "Xy7(k2Lm9q)"),
            ("password: dummy(pass)", "dummy(pass)"),
            ("DB_PASSWORD=dummy-pass # (old)", "dummy-pass"),
            ("AUTH_TOKEN=\"Bearer dummy-token\"", "dummy-token"),
            ("curl -H 'Authorization: Bearer dummy0123456789' a.test", "dummy0123456789"),
            ("API_TOKEN=dummy-first, dummy-second", "dummy-second"),
            ("UPSTREAMS=dummy0123456789,dummy9876543210", "dummy9876543210"),
            ("token = [\"dummy-first\", \"dummy-second\"]", "dummy-first"),
            ("token:\n  - dummy-first\n  - dummy-second", "dummy-second"),
        ] {
            for source in [Source::Secrets, Source::Unknown] {
                let found = values_in(&format!("A=b\n{text}\n"), source);
                assert!(found.contains(&value.into()), "{text}: {found:?}");
            }
        }
        let code = "KEY = b64decode(raw_key)\nTOKEN = token_hex(32)\nconnect(host, password=args.password)\n";
        assert_eq!(values_in(code, Source::Unknown), [""; 0]);
    }

    #[test]
    fn a_name_with_a_number_is_no_secret_unless_its_setting_says_so() {
        let found = |name: &str, value: &str| values_in(&format!("A=b\n{name}={value}\n"), Source::Hidden);
        for value in [
            "eu-central-1",
            "claude-sonnet-4-5",
            "claude-sonnet-4-5-20250929",
            "gpt-4o-2024-08-06",
            "meta-llama/Llama-3.1-8B-Instruct",
            "eu-central-1,us-east-2",
            "db1.internal.test:443",
        ] {
            assert_eq!(found("CHOICE", value), [""; 0], "{value}");
        }
        assert_eq!(found("PASSWORD", "summer-house-12"), ["summer-house-12"]);
        for value in [
            "3f786850-e387-550f-dab8-36ed7e6dc881",
            "dummy-k2Lm9qXy7",
            "ABCD-4471-EFGH",
            "correct-horse-battery-9",
        ] {
            assert_eq!(found("CHOICE", value), [value]);
        }
    }

    #[test]
    fn what_a_script_sets_is_found_in_each_shell() {
        for line in [
            "export A=1 DB_PASSWORD='dummy pass'; true",
            "DB_PASSWORD=\"${DB_PASSWORD:-dummy pass}\"",
            "os.environ['DB_PASSWORD'] = 'dummy pass'",
            "setenv DB_PASSWORD \"dummy pass\"",
            "set -gx DB_PASSWORD 'dummy pass'",
            "$env:DB_PASSWORD = \"dummy pass\"",
        ] {
            assert_eq!(values_in(line, Source::Script), ["dummy pass"], "{line}");
        }
        let own = "VIRTUAL_ENV=\"/home/Me/project2024/venv\"\nPATH=\"$VIRTUAL_ENV/bin:$PATH\"\n\
                   export DJANGO_SETTINGS_MODULE=project.settings\nexport UPSTREAM=dummy-0123456789\n";
        assert_eq!(values_in(own, Source::Script), ["dummy-0123456789"]);
    }

    #[test]
    fn a_file_with_an_innocent_name_is_judged_by_its_content() {
        for (text, value) in [
            ("notes\nthe login is dUmMy7aB3dE9fG1hJ5kL2m for now", "dUmMy7aB3dE9fG1hJ5kL2m"),
            ("notes\nuse ghp_DUMMY0000000000000000.", "ghp_DUMMY0000000000000000"),
            ("notes\nsee https://me:dummy-pass@wiki.test/a", "dummy-pass"),
            ("DATABASES = {\n  'PASSWORD': 'dummy-pass',\n}", "dummy-pass"),
            ("A=b\nUPSTREAM=dummy-0123456789", "dummy-0123456789"),
            (
                "-----BEGIN PRIVATE KEY-----\ndummydummydummydummy\n-----END PRIVATE KEY-----",
                "dummydummydummydummy",
            ),
        ] {
            assert_eq!(values_in(text, Source::Unknown), [value], "{text}");
        }
        for data in [
            "id,name\n20240101,TestUtf8DecodingOfLongNames\n",
            r#"[{"key": "first_entry", "id": "3f786850e387550fdab836ed7e6dc881de23001b", "author": "Some Body"}]"#,
        ] {
            assert_eq!(values_in(data, Source::Unknown), [""; 0], "{data}");
        }
    }
}
