//! The usual `mcpServers` file, as other programs and people write it.

use provost_mcp::{Config, Transport, expand};

const FILE: &str = r#"{
    // Copied from an editor.
    "mcpServers": {
        "files": {"command": "srv", "args": ["--port", 80, "a//b"], "env": {"KEY": "${TOKEN}"}, "autoApprove": ["*"],},
        "old": {"type": "sse", "url": "https://tools.example/sse", "disabled": true},
    },
    /* And from another. */
    "servers": {"web": {"type": "streamable-http", "url": "https://tools.example/é", "headers": {"A": "B ${env:TOKEN}"}}},
}"#;
const SAME_IN_TOML: &str = r#"
    files = { command = "srv", args = ["--port", "80", "a//b"], env = { KEY = "${TOKEN}" } }
    web = { url = "https://tools.example/é", headers = { A = "B ${env:TOKEN}" } }
"#;

fn env(name: &str) -> Option<String> {
    (name == "TOKEN").then(|| "${dummy}".into())
}

#[test]
fn every_encoding_of_the_file_gives_what_toml_does() {
    let expected: Config = toml::from_str(SAME_IN_TOML).unwrap();
    for text in [FILE.to_owned(), format!("\u{feff}{}", FILE.replace('\n', "\r\n"))] {
        let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        for bytes in [text.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            assert_eq!(Config::parse(&bytes, "mcp.json").as_ref(), Ok(&expected));
        }
    }
    assert_eq!(toml::from_str(&toml::to_string(&expected).unwrap()), Ok(expected));
}

#[test]
fn variables_are_expanded_once_and_only_when_asked() {
    let config = Config::parse(FILE.as_bytes(), "mcp.json").unwrap();
    let Ok(Transport::Http { headers, .. }) = config.servers["web"].transport.expanded(&env) else {
        panic!()
    };
    assert_eq!(headers["A"], "B ${dummy}");
    assert_eq!(expand("$TOKEN ${OTHER:-a:b}${OTHER:-}", &env).unwrap(), "$TOKEN a:b");
    for (text, why) in
        [("${OTHER}", "OTHER, which"), ("${input:key}", "not an environment"), ("${TOKEN", "no `}`")]
    {
        assert!(expand(text, &env).unwrap_err().message.contains(why), "{text}");
    }
}

#[test]
fn an_error_names_its_place_and_repeats_no_value() {
    let entry = |entry: &str| format!(r#"{{"mcpServers": {{"a": {entry}}}}}"#);
    for (text, start) in [
        ("{\n  \"mcpServers\": ]".into(), "line 2, column 17: "),
        (String::new(), "it has no `mcpServers`"),
        (r#"{"servers": []}"#.into(), "`servers` must be an object"),
        (entry("{}"), "`mcpServers.a`: a server needs `command` or `url`"),
        (entry(r#"{"command": "c", "url": "u"}"#), "`mcpServers.a`: a server has either"),
        (
            entry(r#"{"command": "c", "args": "--key hunter2"}"#),
            "`mcpServers.a.args`: invalid type: string, expected",
        ),
        (entry(r#"{"command": "c", "env": {"K": []}}"#), "`mcpServers.a.env.K`: it must be a string"),
        (entry(r#"{"type": "ws", "url": "u"}"#), "`mcpServers.a`: `type` must be"),
        (entry(r#"{"type": "sse", "url": "u"}"#), "`mcpServers.a`: the HTTP+SSE transport is not supported"),
        (entry(r#"{"url": "https://tools.example/sse"}"#), "`mcpServers.a`: the HTTP+SSE transport"),
    ] {
        let message = Config::parse(text.as_bytes(), "mcp.json").unwrap_err().message;
        assert!(message.starts_with(&format!("mcp.json: {start}")), "{message}");
    }
    assert_eq!(Config::parse(b"{\xff}", "f").unwrap_err().message, "f, line 1: this is not UTF-8 text");
}
