//! The verdict as an in-toto test result, in a DSSE envelope.

use std::collections::HashSet;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE},
};
use provost_core::{CaseStatus, CheckResult, Digest, Evidence, Outcome, Verdict};
use provost_journal::{Error, Journal, PublicKey, dsse_message};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Flaw, PATCH, REMOVALS,
    story::{Judged, Story},
    trust::Trust,
};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    /// There is one signer.
    signatures: [Signature; 1],
}

#[derive(Serialize, Deserialize)]
struct Signature {
    /// The key itself, in hex.
    keyid: PublicKey,
    sig: String,
}

/// Makes the bundle's statement from the records and the artifacts alone, so that a checker can make it again.
pub(super) fn statement(
    story: &Story,
    judged: &Judged,
    verdict: Option<&Verdict>,
    evidence: Option<&Evidence>,
) -> Value {
    let described = |name: &str, digest: Digest| json!({"name": name, "digest": {"sha256": digest}});
    let patch = story.candidate.iter().filter(|candidate| candidate.tree == judged.tree);
    let subject: Vec<Value> = [json!({"name": "tree", "digest": {"gitTree": judged.tree}})]
        .into_iter()
        .chain(patch.map(|candidate| described(PATCH, candidate.patch)))
        .collect();
    let [mut passed, mut warned, mut failed] = [const { Vec::new() }; 3];
    let flaky: HashSet<&String> = verdict.iter().flat_map(|verdict| &verdict.findings.flaky).collect();
    // The rule reads later runs of the same tree only to find flaky tests.
    let trial = evidence.and_then(|evidence| evidence.trials.iter().find(|trial| trial.tree == judged.tree));
    let runs = trial.iter().flat_map(|trial| &trial.results);
    for run in runs.filter_map(|result| if let CheckResult::Tests(run) = result { Some(run) } else { None }) {
        for (id, case) in &run.cases {
            match case.status {
                _ if flaky.contains(id) => warned.push(id),
                CaseStatus::Passed => passed.push(id),
                CaseStatus::Failed | CaseStatus::CutOff => failed.push(id),
                CaseStatus::KnownFailure | CaseStatus::Skipped => warned.push(id),
            }
        }
    }
    // The format allows a pass with no test run, or beside old failures. Neither is a plain pass here.
    let is_clean = verdict.is_some_and(|verdict| verdict.passed > 0 && verdict.failed == 0);
    let result = match judged.outcome {
        Outcome::Accepted if is_clean => "PASSED",
        Outcome::Accepted => "WARNED",
        _ if story.accepted.is_some() => "WARNED",
        _ => "FAILED",
    };
    let configuration = [
        described("verdict", judged.verdict),
        described("evidence", judged.evidence),
        described("environment", judged.environment),
    ];
    json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subject,
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": result, "configuration": configuration,
            "passedTests": passed, "warnedTests": warned, "failedTests": failed,
        },
    })
}

pub(super) fn seal(journal: &Journal, statement: &Value) -> Result<String, Error> {
    let payload = statement.to_string();
    let (keyid, signature) = journal.keys().sign_payload(PAYLOAD_TYPE, payload.as_bytes())?;
    let signatures = [Signature { keyid, sig: BASE64_STANDARD.encode(signature) }];
    let envelope =
        Envelope { payload_type: PAYLOAD_TYPE.into(), payload: BASE64_STANDARD.encode(payload), signatures };
    Ok(serde_json::to_string(&envelope).expect("an envelope has a JSON form"))
}

pub(super) fn about_removals(file: Digest) -> Value {
    json!({"_type": "https://in-toto.io/Statement/v1", "subject": [{"name": REMOVALS, "digest": {"sha256": file}}], "predicateType": "urn:provost:removals:1", "predicate": {}})
}

/// The statement in the envelope `file`, if a key that is trusted and not retired has signed it.
pub(super) fn unseal(file: &str, bytes: &[u8], trust: &mut Trust) -> Result<Value, Flaw> {
    let malformed = || Flaw::new("malformed", file, "it is no DSSE envelope around an in-toto statement");
    let decode = |text: &str| {
        BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text)).map_err(|_| malformed())
    };
    let envelope = serde_json::from_slice::<Envelope>(bytes)
        .ok()
        .filter(|envelope| envelope.payload_type == PAYLOAD_TYPE);
    let Envelope { payload, signatures: [Signature { keyid, sig }], .. } = envelope.ok_or_else(malformed)?;
    let payload = decode(&payload)?;
    if !keyid.has_signed(&dsse_message(PAYLOAD_TYPE, &payload), &decode(&sig)?) {
        return Err(Flaw::new(
            "bad_signature",
            file,
            "its signature does not match, so it was changed after it was signed",
        ));
    }
    trust.admit_as_last_word(keyid).map_err(|(code, message)| Flaw::new(code, file, message))?;
    serde_json::from_slice(&payload).map_err(|_| malformed())
}
