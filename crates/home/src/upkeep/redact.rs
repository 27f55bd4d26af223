//! Takes content out of the home, as a recorded event that leaves every chain valid.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;
use provost_audit::content::{Kind, named_within};
use provost_config::Settings;
use provost_core::{Artifact, Digest, ErrorCode, Problem, RunId, Secrets, Verdict, name_some};
use provost_journal::{Error, Note, Sweep};
use provost_models::Reply;
use provost_workspace::Manifest;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    home::Home,
    lookup::one_digest,
    stored::{Changes, EffectRequest},
    upkeep::{
        disk::{forget_baselines, forget_index},
        families::{Family, digests_in, read_families},
    },
};

const MARK: &str = Secrets::REDACTED;
/// Anything shorter would be found all over.
const MIN_TEXT_BYTES: usize = 6;
/// A shorter line of a text is too likely to be an ordinary one for later runs to be kept from it.
const MIN_LASTING_LINE_BYTES: usize = 12;
const MAX_REASON_BYTES: usize = 500;

pub enum Target<'a> {
    /// Whole artifacts, each named by the start of its digest.
    Artifacts(&'a [String]),
    /// Every artifact that holds this. Here, a copy without it is read in the place of each.
    Text(&'a str),
}

/// What `--json` prints. Members may be added, and never renamed or removed.
#[derive(Debug, Serialize)]
pub struct Redaction {
    pub dry_run: bool,
    pub artifacts: Vec<Digest>,
    /// The runs that name one of the redacted artifacts.
    pub runs: Vec<RunId>,
    /// Where the content may still be.
    pub not_done: Vec<String>,
}

pub fn redact(home: &Home, target: &Target<'_>, reason: &str, dry_run: bool) -> Result<Redaction, Problem> {
    let bad = |message: String| Err(Problem::new(ErrorCode::BadUsage, message, ""));
    let forms = match target {
        _ if reason.len() > MAX_REASON_BYTES => {
            return bad(format!("the reason is longer than {MAX_REASON_BYTES} bytes"));
        }
        Target::Text(text) if text.len() < MIN_TEXT_BYTES || MARK.contains(text) => {
            return bad(format!(
                "the text must have at least {MIN_TEXT_BYTES} bytes, and not be part of `{MARK}`"
            ));
        }
        Target::Text(text) if reason.contains(text) => {
            return bad("the reason is recorded for good, and holds the text".into());
        }
        Target::Text(text) => forms_of(text, MIN_TEXT_BYTES),
        Target::Artifacts(_) => Vec::new(),
    };
    let holds_text = |bytes: &[u8]| forms.iter().any(|form| memmem::find(bytes, form.as_bytes()).is_some());
    let stored = home.journal.artifacts().inventory()?;
    let digests: BTreeSet<Digest> = match target {
        Target::Artifacts(prefixes) => prefixes
            .iter()
            .map(|prefix| one_digest(prefix, stored.keys().copied()))
            .collect::<Result<_, _>>()?,
        Target::Text(_) => stored
            .into_keys()
            .filter(|digest| home.journal.artifact(*digest).is_ok_and(|bytes| holds_text(&bytes)))
            .collect(),
    };
    let families = families_naming(home, Vec::new(), &|digest| digests.contains(digest))?;
    let stand_in = |digest: &Digest| Ok((*digest, stand_in_for(home, *digest, &families, &forms)?));
    let stand_ins = digests.iter().map(stand_in).collect::<Result<BTreeMap<_, _>, Problem>>()?;

    let mut sweep = Sweep::begin(&home.journal)?;
    let mut families = families_naming(home, families, &|digest| digests.contains(digest))?;
    families.retain(|family| !family.named.is_empty());
    if let Some((run, why)) = families.iter().find_map(|family| Some((&family.root.id, family.busy?))) {
        let hint = format!("let it end, or end it with `provost cancel {run}`");
        return Err(Problem::new(
            ErrorCode::StillNeeded,
            format!("run {run} still needs that content: {why}"),
            hint,
        ));
    }
    let lasting = match target {
        Target::Text(text) => forms_of(text, MIN_LASTING_LINE_BYTES),
        Target::Artifacts(_) => outputs_among(home, &digests, &families)?,
    };
    if !dry_run && !lasting.is_empty() {
        home.journal
            .removals()
            .keep_fingerprints(&Secrets::fingerprint(&lasting, provost_journal::random()))?;
    }
    let mut log_is_empty = true;
    if dry_run || digests.is_empty() {
        drop(sweep);
    } else {
        stand_ins
            .iter()
            .try_for_each(|(digest, stand_in)| sweep.redact(*digest, reason, stand_in.as_ref()))?;
        forms.iter().try_for_each(|form| sweep.retitle(form, MARK))?;
        forget_baselines(home, |entry| {
            holds_text(entry) || digests_in(entry).iter().any(|digest| digests.contains(digest))
        });
        sweep.commit()?;
        forget_index(home);
        log_is_empty = home.journal.compact()?;
    }
    let mut not_done = other_copies(home, &families, &holds_text)?;
    not_done.extend(
        (!log_is_empty).then(|| match home.journal.is_shared() {
            true => "the database's log and backups, the bucket's old versions and other homes' caches may hold a copy".into(),
            false => "the database's log holds a copy until the other Provost processes have ended".into(),
        }),
    );
    let moved = home.state.join("moved");
    not_done
        .extend(moved.exists().then(|| format!("the old journal in {} may hold a copy", moved.display())));
    let runs = families.into_iter().map(|family| family.root.id).collect();
    Ok(Redaction { dry_run, artifacts: digests.into_iter().collect(), runs, not_done })
}

/// Removes the redacted artifacts that later runs stored again, once no unfinished run needs them.
pub fn renew_redactions(home: &Home) -> Result<(), Problem> {
    let mut digests = home.journal.removals().redacted_but_stored()?;
    if digests.is_empty() {
        return Ok(());
    }
    let families = families_naming(home, Vec::new(), &|digest| digests.contains(digest))?;
    let mut sweep = Sweep::begin(&home.journal)?;
    let families = families_naming(home, families, &|digest| digests.contains(digest))?;
    for family in families.iter().filter(|family| family.busy.is_some()) {
        digests.retain(|digest| !family.named.contains_key(digest));
    }
    if digests.is_empty() {
        return Ok(());
    }
    digests.iter().try_for_each(|digest| sweep.collect(*digest).map(drop))?;
    forget_baselines(home, |entry| digests_in(entry).iter().any(|digest| digests.contains(digest)));
    sweep.commit()?;
    forget_index(home);
    Ok(home.journal.empty_log()?)
}

/// Every family, with only those of its artifacts that are wanted.
fn families_naming(
    home: &Home,
    known: Vec<Family>,
    is_wanted: &dyn Fn(&Digest) -> bool,
) -> Result<Vec<Family>, Problem> {
    read_families(home, known, &|_, named| {
        named.retain(|digest, _| is_wanted(digest));
        Ok(())
    })
}

/// The texts of those of `digests` that a command printed, and that a later one may print again.
fn outputs_among(home: &Home, digests: &BTreeSet<Digest>, families: &[Family]) -> Result<Vec<String>, Error> {
    let is_output = |digest: &&Digest| {
        families.iter().any(|family| matches!(family.named.get(digest), Some(Kind::Output)))
    };
    let mut texts: Vec<_> = digests
        .iter()
        .filter(is_output)
        .map(|digest| home.journal.text(*digest))
        .collect::<Result<_, _>>()?;
    texts.retain(|text| text.len() >= MIN_LASTING_LINE_BYTES);
    Ok(texts)
}

/// What reports and contexts read in the artifact's place. Without `forms` to take out, nothing of it is kept.
fn stand_in_for(
    home: &Home,
    digest: Digest,
    families: &[Family],
    forms: &[String],
) -> Result<Option<Artifact>, Problem> {
    let content = home.journal.artifact(digest)?;
    let kinds: Vec<Kind> = families.iter().filter_map(|family| family.named.get(&digest)).copied().collect();
    let is_note = parses::<Note>(&content) && kinds.is_empty();
    let stand_in = if forms.is_empty() {
        let json: Value = serde_json::from_slice(&content).unwrap_or_default();
        match kinds.first() {
            Some(Kind::Reply) => {
                Some(json!({"api": json["api"], "model": json["model"], "stop": "done", "parts": [{"text": {"text": MARK}}]}))
            }
            Some(Kind::Problem) => Some(json!({"code": json["code"], "message": MARK, "hint": ""})),
            Some(Kind::Tools | Kind::Traffic) => Some(json!([])),
            Some(Kind::Dossier) => Some(json!({})),
            _ => is_note.then(|| json!({"text": MARK, "repo": json["repo"], "about": {}})),
        }
        .map(|json| Artifact::json(&json))
    } else {
        Some(Artifact::new(forms.iter().fold(content, |content, form| replaced(&content, form.as_bytes()))))
    };
    let bytes = stand_in.as_ref().map_or(&[][..], Artifact::bytes);
    if kinds.iter().all(|kind| fits(*kind, bytes))
        && (!is_note || parses::<Note>(bytes))
        && stand_in.as_ref().is_none_or(|other| other.digest() != digest)
    {
        return Ok(stand_in);
    }
    let hint = if forms.is_empty() {
        "take only the private text out of it, with `provost redact --text`"
    } else {
        "give a longer text"
    };
    Err(Problem::new(
        ErrorCode::StillNeeded,
        format!("a run's report could not be read without that part of artifact {digest:.12}"),
        hint,
    ))
}

fn other_copies(
    home: &Home,
    families: &[Family],
    holds_text: &dyn Fn(&[u8]) -> bool,
) -> Result<Vec<String>, Error> {
    let mut recorded = Vec::new();
    for listing in home.journal.index().all_runs()? {
        let mut is_there = false;
        home.journal.unchecked_lines(&listing.id, |line| is_there |= holds_text(line))?;
        recorded.extend(is_there.then(|| listing.id.to_string()));
    }
    let stores: Vec<&str> =
        families.iter().filter(|family| !family.is_collected).map(|family| family.root.id.as_str()).collect();
    let facts = [
        (
            !recorded.is_empty(),
            format!("the signed records of {} hold it too, and cannot be changed", name_some(&recorded)),
        ),
        (
            !stores.is_empty(),
            format!(
                "if it was in a file, it is still in the runs' git objects: `provost gc {}` removes those",
                stores.join(" ")
            ),
        ),
        (
            !families.is_empty(),
            "copies that have left this home are not reached: exports, pull requests, the model's provider"
                .into(),
        ),
    ];
    Ok(facts.into_iter().filter(|(holds, _)| *holds).map(|(_, fact)| fact).collect())
}

/// The text and each of its lines: as it is, in JSON, and in JSON within JSON, as a call's arguments are. The longest is first.
fn forms_of(text: &str, min_line_bytes: usize) -> Vec<String> {
    let quoted = |text: &String| Some(json!(text).to_string()).map(|json| json[1..json.len() - 1].to_owned());
    let in_ascii = |json: String| -> String {
        json.encode_utf16()
            .map(|unit| {
                u8::try_from(unit)
                    .ok()
                    .filter(u8::is_ascii)
                    .map_or(format!("\\u{unit:04x}"), |byte| char::from(byte).into())
            })
            .collect()
    };
    // A patch, or a numbered listing, puts something before each line.
    let lines =
        text.lines().map(str::trim).filter(|line| line.len() >= min_line_bytes && !MARK.contains(line));
    let mut forms = Vec::new();
    for part in lines.chain([text]).map(str::to_owned) {
        forms.extend(std::iter::successors(quoted(&part).map(in_ascii), quoted).take(2));
        forms.extend(std::iter::successors(Some(part), quoted).take(3));
    }
    forms.sort_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
    forms.dedup();
    forms
}

fn replaced(content: &[u8], form: &[u8]) -> Vec<u8> {
    let (mut out, mut from) = (Vec::new(), 0);
    for at in memmem::find_iter(content, form) {
        out.extend([&content[from..at], MARK.as_bytes()].concat());
        from = at + form.len();
    }
    [&out, &content[from..]].concat()
}

fn parses<T: DeserializeOwned>(bytes: &[u8]) -> bool {
    serde_json::from_slice::<T>(bytes).is_ok()
}

/// Whether those who read an artifact of this kind could read `bytes`.
fn fits(kind: Kind, bytes: &[u8]) -> bool {
    match kind {
        Kind::Settings => parses::<Settings>(bytes),
        Kind::Verdict => parses::<Verdict>(bytes),
        Kind::Environment => parses::<Manifest>(bytes),
        Kind::Changes => parses::<Changes>(bytes),
        Kind::Order => parses::<EffectRequest>(bytes),
        Kind::Problem => parses::<Problem>(bytes),
        Kind::Reply => parses::<Reply>(bytes),
        Kind::Resource => parses::<provost_sinks::Resource>(bytes),
        Kind::Traffic => parses::<Vec<provost_broker::Traffic>>(bytes),
        Kind::Baseline | Kind::Evidence | Kind::Request => named_within(kind, bytes).is_ok(),
        Kind::Deployer => parses::<provost_sinks::HttpTool>(bytes),
        Kind::Case | Kind::Sandbox | Kind::Tools | Kind::Dossier => parses::<Value>(bytes),
        Kind::Prompt
        | Kind::Brief
        | Kind::Message
        | Kind::RelayedReply
        | Kind::Arguments
        | Kind::Output
        | Kind::Summary
        | Kind::Screenshot
        | Kind::Image
        | Kind::Patch
        | Kind::Account => true,
    }
}
