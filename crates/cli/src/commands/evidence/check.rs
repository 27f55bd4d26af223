//! Checks a bundle, and says what that shows and what it cannot.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use provost::{
    evidence::{
        PublicKey, SignedHead, bundle,
        bundle::{Checked, Flaw, Standing},
        graph::words,
        instant,
    },
    record::{ErrorCode, Problem, counted, decode_lossily, name_some, read_within},
    settings::read_text,
};

use crate::{
    commands::{REFUSED, evidence::say},
    show::{Screen, Tone},
};

const MAX_HEADS_BYTES: usize = 256 << 20;

pub(super) fn check(
    dir: &Path,
    keys: &[PublicKey],
    key_files: &[PathBuf],
    heads: &[PathBuf],
    json: bool,
) -> Result<u8, Problem> {
    let (mut keys, mut retired) = (keys.to_vec(), Vec::new());
    for (key, is_retired) in
        key_files.iter().map(|file| read_keys(file)).collect::<Result<Vec<_>, _>>()?.concat()
    {
        if is_retired { &mut retired } else { &mut keys }.push(key);
    }
    let outside = heads.iter().map(|path| read_heads(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let (found, screen) =
        (bundle::check(dir, &keys, &retired, (!heads.is_empty()).then_some(&outside)), Screen::stdout());
    if json {
        screen.json(&found);
    } else {
        match &found.flaw {
            Some(flaw) => refusal(&screen, flaw),
            None => summary(&screen, &found),
        }
        say(&screen, Tone::Strong, "\nThis check cannot know:");
        found.cannot_know.iter().for_each(|limit| say(&screen, Tone::Plain, &format!("  - {limit}")));
    }
    Ok(if found.outcome == Standing::Valid { 0 } else { REFUSED })
}

/// Reads a file of keys, each with whether its line says that it is retired. Blank lines and comments are skipped.
fn read_keys(file: &Path) -> Result<Vec<(PublicKey, bool)>, Problem> {
    let bad = |why: String| {
        Problem::new(
            ErrorCode::BadUsage,
            format!("{}{why}", file.display()),
            "`provost key list` writes such a file",
        )
    };
    let text = read_text(file)?;
    let mut keys = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(word) = line.split_whitespace().next().filter(|word| !word.starts_with('#')) {
            let key = word.parse().map_err(|why| bad(format!(", line {number}: {why}")))?;
            keys.push((key, line.trim_end().ends_with("(retired)")));
        }
    }
    if keys.iter().all(|(_, is_retired)| *is_retired) {
        Err(bad(" holds no key that is in use".into()))
    } else {
        Ok(keys)
    }
}

fn read_heads(path: &Path) -> Result<Vec<SignedHead>, Problem> {
    let hint = "give a file of heads, or the pull request's text".into();
    let bytes = read_within(&path.display().to_string(), File::open(path), MAX_HEADS_BYTES)
        .map_err(|problem| Problem { hint, ..problem })?;
    Ok(bundle::heads_in(decode_lossily(&bytes).as_bytes()))
}

fn refusal(screen: &Screen, flaw: &Flaw) {
    let line = flaw.line.map(|line| format!(", line {line}")).unwrap_or_default();
    let record = flaw.record.as_ref().map(|record| format!(" (record {record})")).unwrap_or_default();
    screen.line(&[(Tone::Bad, "refused"), (Tone::Plain, &format!("  {}{line}{record}", flaw.file))]);
    say(screen, Tone::Plain, &format!("         {}", flaw.message));
}

fn summary(screen: &Screen, found: &Checked) {
    let row =
        |name: &str, tone, text: &str| screen.line(&[(Tone::Faint, &format!("  {name:<10}")), (tone, text)]);
    let run = found.run.as_ref().map(ToString::to_string).unwrap_or_default();
    let size = format!(
        "{} and {}",
        counted(found.records as usize, "record"),
        counted(found.artifacts as usize, "artifact")
    );
    match found.outcome {
        Standing::Valid => {
            screen.line(&[(Tone::Good, "valid"), (Tone::Plain, &format!("  run {run}: {size}"))])
        }
        _ => screen.line(&[
            (Tone::Warning, "untrusted"),
            (
                Tone::Plain,
                &format!("  run {run}: {size} agree with each other, but anyone could have made them"),
            ),
        ]),
    }
    row("status", Tone::Plain, &found.status.map_or("in progress where the record ends".into(), words));
    match &found.verdict {
        None => row("verdict", Tone::Warning, "none: no patch was judged"),
        Some(claim) => {
            let (tone, how) = match (claim.accepted, claim.reviewed) {
                (true, true) => (Tone::Plain, "accepted after a person's review".into()),
                (true, false) => (Tone::Plain, "accepted".into()),
                (false, _) if claim.outcome == provost::record::Outcome::Accepted => {
                    (Tone::Warning, "NOT accepted: it passed, and was then withdrawn".into())
                }
                (false, _) => (Tone::Warning, format!("NOT accepted: {}", claim.outcome.label())),
            };
            let counts = claim
                .passed
                .zip(claim.failed)
                .map(|(passed, failed)| format!(", {passed} passed, {failed} failed"));
            row("verdict", tone, &format!("{how}{} (record {})", counts.unwrap_or_default(), claim.record));
            row("tree", Tone::Plain, claim.tree.as_str());
            claim.base.iter().for_each(|base| row("base", Tone::Plain, base.as_str()));
        }
    }
    for effect in &found.effects {
        let leave = effect
            .approved_by
            .as_ref()
            .map_or(format!("allowed by the rule {}", effect.rule), |user| format!("approved by {user}"));
        let commit = effect
            .commit
            .iter()
            .zip(&effect.tree)
            .map(|(commit, tree)| format!(", commit {commit:.12} of tree {tree:.12}"));
        row(
            "effect",
            Tone::Plain,
            &format!(
                "{} {} {}, {leave}{}",
                effect.operation,
                effect.kind,
                effect.state.name(),
                commit.collect::<String>()
            ),
        );
    }
    if !found.children.is_empty() {
        row(
            "children",
            Tone::Plain,
            &name_some(&found.children.iter().map(|run| run.as_str()).collect::<Vec<_>>()),
        );
    }
    found.keys.iter().for_each(|key| row("signed by", Tone::Plain, &key.to_string()));
    for handover in &found.handovers {
        row(
            "hand-over",
            Tone::Plain,
            &format!(
                "from {:.16} to {:.16} on {:.10}, signed by both",
                handover.from,
                handover.to,
                instant(handover.ts_ms)
            ),
        );
    }
    for transfer in &found.transfers {
        let text = format!("from {:.16} to {:.16} at record {}", transfer.from, transfer.to, transfer.record);
        row("hand-over", Tone::Plain, &text);
    }
    for head in &found.heads {
        row(
            "head",
            Tone::Plain,
            &format!("the outside head covers {} of the {} records of {}", head.count, head.of, head.run),
        );
    }
    if !found.redacted.is_empty() {
        let digests: Vec<String> = found.redacted.iter().map(|digest| format!("{digest:.12}")).collect();
        row(
            "absent",
            Tone::Warning,
            &format!(
                "the signer has redacted {}: {}",
                counted(digests.len(), "artifact"),
                name_some(&digests)
            ),
        );
    }
    if found.collected > 0 {
        row(
            "absent",
            Tone::Warning,
            &format!("the signer has collected {}", counted(found.collected as usize, "artifact")),
        );
    }
    found.warnings.iter().for_each(|warning| row("warning", Tone::Warning, warning));
}
