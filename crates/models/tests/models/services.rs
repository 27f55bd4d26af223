//! What hosted services expect and bill. The expected values are from the makers' Python SDKs (`anthropic` 2.25 and
//! `openai` 3.77), their documented errors, and `genai-prices`. Requests go to loopback alone.

use std::{
    io::{BufRead, BufReader, Read},
    net::TcpListener,
    thread,
};

use provost_core::{Money, Tokens};
use provost_models::{Api, Choice, Client, Conversation, Model, resolve};
use provost_testkit::{Fault, ModelServer, Turn};
use serde_json::{Value, json};

use crate::session::{APIS, KEY, Session, sse};

const ENVIRONMENT: [(&str, &str); 10] = [
    ("ANTHROPIC_FOUNDRY_API_KEY", KEY),
    ("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/"),
    ("AZURE_OPENAI_API_KEY", KEY),
    ("ANTHROPIC_FOUNDRY_RESOURCE", "mine"),
    ("AWS_REGION", "eu-west-1"),
    ("AWS_BEARER_TOKEN_BEDROCK", KEY),
    ("GOOGLE_CLOUD_PROJECT", "mine"),
    ("CLOUDSDK_AUTH_ACCESS_TOKEN", KEY),
    ("OPENAI_API_KEY", KEY),
    ("ENTRA_TOKEN", "eyJdummy.dummy.dummy"),
];

fn env(name: &str) -> Option<String> {
    ENVIRONMENT.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
}

fn choice(name: &str, url: &str) -> Choice {
    let [name, url] = [name, url].map(|text| Some(text.to_owned()).filter(|text| !text.is_empty()));
    Choice { name, url, ..Choice::default() }
}

fn model(name: &str, url: &str) -> Model {
    resolve(choice(name, url), &env).unwrap()
}

/// The head, in lower case, and the body of the request for this model, with the key in `key_env`.
fn request(name: &str, path: &str, key_env: &str) -> (String, Value) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}{path}", listener.local_addr().unwrap());
    let reading = thread::spawn(move || {
        let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).unwrap();
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let body = serde_json::from_reader(stream.take(length.parse().unwrap())).unwrap();
        (head.to_lowercase(), body)
    });
    let model = resolve(Choice { key_env: Some(key_env.into()), ..choice(name, &url) }, &env).unwrap();
    let conversation = Conversation::new(&model, "Be careful.", &[]);
    Client::new(&model, &env).unwrap().call(&conversation, &mut |_| (), &|| false).unwrap_err();
    reading.join().unwrap()
}

/// The cut-off is from OpenAI's guide to migrating to the Responses API, as others quote it: from GPT-5.4 on, chat
/// completions take tools only with a `reasoning_effort` of `none`.
#[test]
fn the_api_follows_the_host_and_the_model() {
    for (name, url, api) in [
        ("gpt-4o", "https://api.openai.com/v1", Api::Responses),
        ("claude-opus-5-5", "https://api.anthropic.com", Api::Messages),
        ("gpt-5.4", "https://gateway.example/v1", Api::Responses),
        ("openai:gpt-6.2-sol", "https://gateway.example/v1", Api::Responses),
        ("gpt-5.1-codex", "https://gateway.example/v1", Api::Responses),
        ("gpt-6.2-sol", "https://gateway.example/v1/chat/completions", Api::Chat),
        ("gpt-5.2", "https://gateway.example/v1", Api::Chat),
        ("gpt-35-turbo", "https://gateway.example/v1", Api::Chat),
        ("gpt-oss-120b", "https://gateway.example/v1", Api::Chat),
    ] {
        assert_eq!(model(name, url).api, api, "{name} at {url}");
    }
}

#[test]
fn each_cloud_is_reached_at_its_own_address_and_its_ids_are_priced() {
    let vertex = "https://aiplatform.googleapis.com/v1/projects/mine/locations/global";
    let regional = "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5";
    let claude = "/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict";
    let versioned =
        "https://mine.openai.azure.com/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21";
    let (mantle, runtime) =
        ("https://bedrock-mantle.eu-west-1.api.aws", "https://bedrock-runtime.eu-west-1.amazonaws.com");
    for (name, url, endpoint, output_dollars) in [
        ("azure:gpt-4o", "", "https://mine.openai.azure.com/openai/v1/responses".into(), Some(10.0)),
        (
            "prod",
            "https://mine.openai.azure.com",
            "https://mine.openai.azure.com/openai/v1/responses".into(),
            None,
        ),
        ("", versioned, versioned.into(), Some(10.0)),
        (
            "azure:claude-opus-5-5",
            "",
            "https://mine.services.ai.azure.com/anthropic/v1/messages".into(),
            Some(20.0),
        ),
        ("bedrock:anthropic.claude-opus-5-5", "", format!("{mantle}/anthropic/v1/messages"), Some(22.0)),
        (
            "bedrock:global.anthropic.claude-opus-5-5",
            "",
            format!("{runtime}/anthropic/v1/messages"),
            Some(20.0),
        ),
        (
            "eu.anthropic.claude-haiku-4-5-20251001-v1:0",
            runtime,
            format!("{runtime}/anthropic/v1/messages"),
            Some(5.5),
        ),
        ("bedrock:openai.gpt-5.5", "", format!("{mantle}/openai/v1/responses"), Some(33.0)),
        ("vertex:claude-haiku-4-5@20251001", "", format!("{vertex}{claude}"), Some(5.0)),
        ("", &format!("{regional}{claude}"), format!("{regional}{claude}"), Some(5.5)),
        ("vertex:gemini-2.5-flash", "", format!("{vertex}/endpoints/openapi/chat/completions"), Some(2.5)),
    ] {
        let model = model(name, url);
        assert_eq!(
            (&model.url, model.price.map(|price| price.output.dollars())),
            (&endpoint, output_dollars)
        );
        assert_eq!(model.key_env.is_some(), url.is_empty(), "a named server gets only a named key: {url}");
    }
}

#[test]
fn a_cloud_that_lacks_a_setting_names_it() {
    let without_its_key = |name: &str| env(name).filter(|_| name != "ANTHROPIC_FOUNDRY_API_KEY");
    let error = resolve(choice("azure:claude-opus-5-5", ""), &without_its_key).unwrap_err();
    assert_eq!(error.message, "ANTHROPIC_FOUNDRY_API_KEY is empty or not set");
    let hostile = |name: &str| if name == "AWS_REGION" { Some("x.example/".into()) } else { env(name) };
    assert!(
        resolve(choice("bedrock:m", ""), &hostile).unwrap_err().message.contains("AWS_REGION holds more")
    );
    for (name, expected) in [
        ("azure", "no default model"),
        ("azure:prod", "AZURE_OPENAI_ENDPOINT is not set"),
        ("bedrock:m", "AWS_REGION or AWS_DEFAULT_REGION is not set"),
        ("vertex:m", "CLOUDSDK_AUTH_ACCESS_TOKEN is empty"),
    ] {
        let error = resolve(choice(name, ""), &|_| None).unwrap_err();
        assert!(error.message.contains(expected), "{name}: {error}");
    }
}

#[test]
fn each_cloud_gets_its_key_and_its_members_as_its_sdk_sends_them() {
    let (head, body) =
        request("azure:prod", "/openai/deployments/prod?api-version=1", "AZURE_OPENAI_API_KEY");
    assert!(head.starts_with("post /openai/deployments/prod/chat/completions?api-version=1 "), "{head}");
    assert!(head.contains(&format!("\napi-key: {KEY}")) && !head.contains("authorization"), "{head}");
    assert_eq!((&body["max_completion_tokens"], body.get("max_tokens")), (&json!(16_000), None));

    let (head, _) = request("azure:prod", "", "ENTRA_TOKEN");
    assert!(head.contains("authorization: bearer eyj") && !head.contains("api-key"), "{head}");

    let (head, body) = request("bedrock:anthropic.claude-opus-5-5", "", "AWS_BEARER_TOKEN_BEDROCK");
    assert!(head.contains(&format!("authorization: bearer {KEY}")) && !head.contains("api-key"), "{head}");
    assert_eq!(body["model"], "anthropic.claude-opus-5-5");

    let (head, body) = request("vertex:claude-opus-5-5", "", "CLOUDSDK_AUTH_ACCESS_TOKEN");
    assert!(head.contains(&format!("authorization: bearer {KEY}")) && !head.contains("api-key"), "{head}");
    assert_eq!((body.get("model"), &body["anthropic_version"]), (None, &json!("2026-10-21")));
    let (_, body) = request("vertex:gemini-2.5-flash", "", "CLOUDSDK_AUTH_ACCESS_TOKEN");
    assert_eq!(body["model"], "google/gemini-2.5-flash");
}

#[test]
fn a_request_is_charged_at_the_tier_that_all_of_its_input_falls_in() {
    // Up to 272,000 tokens: $2 in, $0.10 cached and $10 out. Beyond: $4, $0.20 and $15.
    let price = model("gpt-6.2-sol", "").price.unwrap();
    let cost = |cache_read| price.cost(Tokens { input: 100_000, cache_read, cache_write: 0, output: 10_000 });
    assert_eq!((cost(172_000), cost(172_005)), (Money(317_200), Money(584_401)));
}

/// Anthropic's help centre (article 8114526) says that failed requests are in general not charged. No statement of
/// either maker's was found on a stream that fails midway, so those values are Provost's own upper bounds.
#[test]
fn an_error_inside_a_stream_costs_what_the_stream_shows() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 9000, "output_tokens": 1});
    let start = json!({"type": "message_start", "message": {"content": [], "usage": usage}});
    let block = |block| json!({"type": "content_block_start", "index": 0, "content_block": block});
    let used = |api, events: &[&Value]| {
        let error = Session::answered(api, &sse(events.iter().copied().cloned())).call().unwrap_err();
        error.tokens.map(|tokens| (tokens.total() - tokens.output, tokens.output))
    };
    for api in APIS {
        assert_eq!(used(api, &[&overloaded]), Some((0, 0)), "{api}");
    }
    assert_eq!(used(Api::Messages, &[&start, &overloaded]), Some((9010, 1)));
    let (text, thinking) = (block(json!({"type": "text", "text": "Hi"})), block(json!({"type": "thinking"})));
    assert!(matches!(used(Api::Messages, &[&start, &text, &overloaded]), Some((9010, 2..50))));
    assert_eq!(used(Api::Messages, &[&start, &thinking, &overloaded]), Some((9010, 16_000)));

    let usage = json!({"input_tokens": 70, "output_tokens": 5});
    let failed =
        json!({"type": "response.failed", "response": {"error": {"code": "server_error"}, "usage": usage}});
    assert_eq!(used(Api::Responses, &[&failed]), Some((70, 5)));
    // What was written is not counted, so the call stays at its reservation.
    assert_eq!(used(Api::Chat, &[&json!({"choices": [{"delta": {"content": "Hi"}}]}), &overloaded]), None);
}

/// Anthropic's page "Troubleshooting thinking" says to strip every thinking block, keep the other blocks and retry
/// once. OpenAI's and Gemini's errors are as other clients report them, and the same remedy is assumed for them.
#[test]
fn reasoning_that_the_provider_refuses_is_left_out_and_the_calls_stay() {
    for (api, error) in [
        (Api::Messages, json!({"message": "messages.1.content.0: Invalid `signature` in `thinking` block"})),
        (
            Api::Responses,
            json!({"code": "invalid_encrypted_content", "message": "It could not be verified."}),
        ),
        (
            Api::Chat,
            json!({"code": 400, "message": "Corrupted thought signature.", "status": "INVALID_ARGUMENT"}),
        ),
    ] {
        let mut signed = Session::new(api, vec![Turn::bash("ls").saying("Looking."), Turn::bash("pwd")]);
        for _ in 0..2 {
            signed.step();
            signed.conversation.push_result("done", false);
        }
        let refusal = Fault::Status(400, json!({"error": error}).to_string());
        let server = ModelServer::answering(move |_| Turn::say("").after(refusal.clone()));
        let mut session = Session::with(server, Choice { api: Some(api), ..Choice::default() });
        session.conversation = signed.conversation;
        assert!(session.call().unwrap_err().refuses_reasoning, "{api}");
        let before = session.server.violations().len();

        session.conversation.drop_reasoning();
        let again = session.call().unwrap_err();
        assert_eq!(
            (again.refuses_reasoning, again.retryable, session.server.violations().len()),
            (false, false, before)
        );
        let [first, second] = [0, 1].map(|index| session.server.requests()[index].body.to_string());
        assert!(first.contains("seal-") && !second.contains("seal-"), "{second}");
        assert!(second.contains("Looking.") && second.contains("pwd"), "{second}");
    }
}
