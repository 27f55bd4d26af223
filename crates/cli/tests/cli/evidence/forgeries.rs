//! Records that are well signed, and tell a story that Provost's promises do not allow.

use ed25519_dalek::{Signer, SigningKey};
use provost_core::Digest;
use serde_json::{Value, json};

use super::{Bundle, delegated, published, text};
use crate::fixtures::calc;

/// What the check says once `change` is made to the records, and they are signed afresh with a trusted key.
fn forged(bundle: Bundle<'_>, change: impl FnOnce(&mut Vec<Value>)) -> Value {
    let key = SigningKey::from_bytes(&[7; 32]);
    let public_key = hex::encode(key.verifying_key());
    let bundle = bundle.edit(|lines| {
        let mut records: Vec<Value> =
            lines.drain(..).map(|line| serde_json::from_str(&line).unwrap()).collect();
        change(&mut records);
        for (seq, mut record) in records.into_iter().enumerate() {
            record
                .as_object_mut()
                .unwrap()
                .retain(|name, _| !["public_key", "signature"].contains(&name.as_str()));
            (record["step_id"], record["seq"]) =
                (json!(format!("{}-{seq}", text(&record["params"]["run"]))), json!(seq));
            (record["prev_hash"], record["params"]["used"]) =
                (json!(lines.last().map(Digest::of)), json!([]));
            let signed = record.to_string();
            let signature = hex::encode(key.sign(signed.as_bytes()).to_bytes());
            lines.push(format!(
                r#"{},"public_key":"{public_key}","signature":"{signature}"}}"#,
                &signed[..signed.len() - 1]
            ));
        }
    });
    std::fs::remove_file(bundle.dir.join("head.json")).unwrap();
    bundle.check(&["--key", &public_key, "--json"]).json()["flaw"].take()
}

/// The place of the last record that holds `what`.
fn last(records: &[Value], what: &str) -> usize {
    records.iter().rposition(|record| record.to_string().contains(what)).unwrap()
}

fn event<'a>(records: &'a mut [Value], what: &str) -> &'a mut Value {
    let place = last(records, what);
    &mut records[place]["params"]["event"]
}

#[test]
fn promise_2_an_effect_without_its_decision_approval_or_verdict_is_refused() {
    const SEND: &str = r#""kind":"send""#;
    let (mocked, run) = published();
    let refused = |why: &str, change: &dyn Fn(&mut Vec<Value>)| {
        let flaw = forged(Bundle::of(&mocked.lab, &run), change);
        assert!(
            flaw["code"] == "bad_story" && text(&flaw["message"]).contains(why) && flaw["record"].is_string(),
            "{why}: {flaw}"
        );
    };
    let other_tree = || json!("f".repeat(40));
    assert_eq!(forged(Bundle::of(&mocked.lab, &run), |_| {}), Value::Null);
    refused("has no decision", &|records| drop(records.remove(last(records, SEND))));
    refused("was not attempted", &|records| drop(records.remove(last(records, SEND) + 1)));
    refused("never granted", &|records| drop(records.remove(last(records, "approval.granted"))));
    refused("needed an approval", &|records| {
        let place = last(records, SEND);
        (records[place]["params"]["event"]["approval"], records[place]["success"]) =
            (Value::Null, json!(false));
    });
    refused("was denied", &|records| event(records, SEND)["ruling"]["decision"] = json!("deny"));
    refused("had expired", &|records| event(records, "approval.asked")["request"]["expires_ms"] = json!(1));
    refused("another action", &|records| {
        event(records, "approval.asked")["request"]["binding"]["arguments"] = json!(Digest::of(""))
    });
    refused("another tree", &|records| event(records, "surveyed")["observation"]["tree"] = other_tree());
    refused("publishes a tree that the verdict is not for", &|records| {
        event(records, "surveyed")["observation"]["tree"] = other_tree();
        (event(records, SEND)["approval"], event(records, SEND)["ruling"]["decision"]) =
            (Value::Null, json!("allow"));
    });
    refused("latest verdict is not for", &|records| {
        event(records, "patch.accepted")["acceptance"]["tree"] = other_tree()
    });
    refused("has not been accepted", &|records| drop(records.remove(last(records, "patch.accepted"))));
    for (outcome, why) in
        [("rejected", "verdict is `rejected`"), ("needs_review", "needed a person's review")]
    {
        refused(why, &|records| {
            let place = last(records, "provost.verification");
            (records[place]["params"]["event"]["observation"]["outcome"], records[place]["success"]) =
                (json!(outcome), json!(false));
        });
    }
    refused("while an outcome is unknown", &|records| {
        drop(records.remove(last(records, r#""kind":"sent""#)))
    });
}

#[test]
fn a_childs_id_cannot_lead_out_of_the_bundle() {
    let lab = calc(&[]);
    let (parent, child) = delegated(&lab, vec![]);
    let flaw = forged(Bundle::of(&lab, &parent), |records| {
        *records = serde_json::from_str(&json!(records).to_string().replace(&child, "../../x")).unwrap();
    });
    assert_eq!(flaw["code"], "escapes", "{flaw}");
}
