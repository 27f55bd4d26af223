//! Proposals played from a file.

use provost_core::Tokens;
use provost_models::{Api, Choice, Client, Conversation, Model, SetupError, Stop, resolve};

use crate::session::calls;

const TURNS: [&str; 3] = [
    r#"{"text": "Two.", "calls": [{"tool": "read", "arguments": {"path": "é"}}, {"tool": "finish"}]}"#,
    "{\"tool\": \"bash\", \"arguments\": {\n}}",
    r#"{"tool": "bash", "arguments": "{broken"}"#,
];

fn load(script: impl AsRef<[u8]>) -> Result<(Model, Client), SetupError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my turns.json");
    std::fs::write(&path, script).unwrap();
    let choice = Choice { name: Some(format!("script:{}", path.display())), ..Choice::default() };
    let model = resolve(choice, &|_| None)?;
    Client::new(&model, &|_| None).map(|client| (model, client))
}

#[test]
fn an_array_and_lines_play_the_same_however_they_were_saved() {
    let plain = [format!("[{}]", TURNS.join(",\n")), TURNS.join("\n\n")];
    let windows = plain.clone().map(|script| format!("\u{feff}{}", script.replace('\n', "\r\n")));
    let wide = windows.clone().map(|script| script.encode_utf16().flat_map(u16::to_le_bytes).collect());
    for script in plain.into_iter().chain(windows).map(String::into_bytes).chain(wide) {
        let (model, mut client) = load(script).unwrap();
        let mut conversation = Conversation::new(&model, "", &[]);
        let mut shown = String::new();
        let replies = [(); 4].map(|()| {
            let completion = client.call(&conversation, &mut |text| shown.push_str(text), &|| false).unwrap();
            assert_eq!(completion.tokens, Some(Tokens::default()));
            conversation.push_reply(&completion.reply);
            completion.reply
        });
        assert_eq!(calls(&replies[0]), [r#"read {"path": "é"}"#, "finish {}"]);
        assert_eq!(calls(&replies[1]), ["bash {\n}"]);
        assert_eq!(calls(&replies[2]), ["bash {broken"]);
        assert_eq!([replies[2].stop(), replies[3].stop()], [Stop::ToolUse, Stop::Done]);
        assert_eq!(shown, "Two.The script has ended.");
    }
}

#[test]
fn the_conversation_and_not_the_client_decides_the_turn() {
    let (model, mut client) = load(TURNS.join("\n")).unwrap();
    let mut conversation = Conversation::new(&model, "", &[]);
    let first = client.call(&conversation, &mut |_| {}, &|| false).unwrap();
    assert_eq!(client.call(&conversation, &mut |_| {}, &|| false).unwrap(), first);
    conversation.push_reply(&first.reply);
    let (_, mut resumed) = load(TURNS.join("\n")).unwrap();
    assert_eq!(calls(&resumed.call(&conversation, &mut |_| {}, &|| false).unwrap().reply), ["bash {\n}"]);
}

#[test]
fn every_way_of_naming_a_script_gives_the_same_unpriced_model() {
    let [prefixed, by_name, by_key] = [
        Choice { name: Some("script:a/b.json".into()), ..Choice::default() },
        Choice { api: Some(Api::Script), name: Some("a/b.json".into()), ..Choice::default() },
        Choice { script: Some("a/b.json".into()), ..Choice::default() },
    ]
    .map(|choice| resolve(choice, &|_| None).unwrap());
    assert_eq!([&by_name, &by_key], [&prefixed; 2]);
    assert_eq!((prefixed.name.as_str(), prefixed.price), ("script:b.json", None));
    assert!(prefixed.script.unwrap().is_absolute());
    assert!(Client::new(&by_key, &|_| None).unwrap_err().message.starts_with("cannot read the script"));
}

#[test]
fn a_broken_script_is_refused_with_its_line() {
    for (script, expected) in [
        ("", "line 1: the script is empty"),
        ("{\"text\": \"a\"}\n{\"text\": }", "line 2: expected value"),
        ("[\n{\"text\": \"a\"},\n{\n\"tol\": \"bash\"}]", "line 4: unknown field `tol`"),
        ("\n\n{\"calls\": [{}]}", "line 3: missing field `tool`"),
        ("{\"text\": \"a\"}\n{}", "line 2: a turn needs"),
        ("{\"tool\": \"a\", \"calls\": []}", "line 1: a turn has either"),
        ("{\"text\": \"a\", \"arguments\": {}}", "line 1: `arguments` needs `tool`"),
        ("[\n7]", "line 2: invalid type: integer `7`, expected a turn"),
    ] {
        let message = load(script).unwrap_err().message;
        assert!(message.contains(&format!("my turns.json, {expected}")), "{message}");
    }
    assert!(load(b"[\n\"\xe9\"]").unwrap_err().message.contains("line 2: this is not UTF-8"));
}
