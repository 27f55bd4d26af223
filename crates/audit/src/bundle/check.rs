//! Checks a bundle offline, up to the first thing that is wrong with it.

use std::{
    collections::{HashSet, VecDeque},
    path::Path,
};

use provost_core::{Evidence, GitId, OpState, RunId, Verdict, counted};
use provost_journal::{PublicKey, SignedHead};
use serde::Deserialize;

use super::{
    ARTIFACTS, CHILDREN, Checked, Claim, EffectSummary, Flaw, HANDOVERS, HEAD, PATCH, RECEIPTS, REMOVALS,
    REMOVALS_SEAL, Standing, VERDICT,
    artifacts::{Artifacts, InHome, MAX_DOCUMENT_BYTES, digest_of},
    chain::Walk,
    folder::Folder,
    statement::{statement, unseal},
    story::Story,
    trust::Trust,
};

const NEVER_KNOWN: [&str; 4] = [
    "whether the signer is honest: whoever holds the key can sign any record",
    "whether anything was done that was never logged",
    "the real time of any record: the times are the signer's word",
    "whether the patch and any commit make the tree that is named: git can show that",
];

/// `keys` are those that the reader trusts. `outside` are heads that were kept elsewhere, if any were given.
/// A `retired` key counts only under the signature of one of `keys`, since it may have been lost.
pub fn check(
    dir: &Path,
    keys: &[PublicKey],
    retired: &[PublicKey],
    outside: Option<&[SignedHead]>,
) -> Checked {
    check_watched(dir, None, keys, retired, outside, &|_| ())
}

/// As [`check`], and tells `progress` how many records have been checked.
pub(super) fn check_watched(
    dir: &Path,
    in_home: Option<InHome<'_>>,
    keys: &[PublicKey],
    retired: &[PublicKey],
    outside: Option<&[SignedHead]>,
    progress: &dyn Fn(u64),
) -> Checked {
    let mut found = Checked::default();
    found.flaw = examine(dir, in_home, keys, retired, outside, progress, &mut found).err();
    found.outcome = match (&found.flaw, keys) {
        (Some(_), _) => Standing::Refused,
        (None, []) => Standing::Untrusted,
        (None, _) => Standing::Valid,
    };
    let tail = match found.heads.iter().find(|head| Some(&head.run) == found.run.as_ref()) {
        None if outside.is_none() => {
            Some("whether its tail was cut: no outside head was given (--head)".into())
        }
        Some(head) if head.count < head.of => Some(format!(
            "whether its tail was cut: the outside head covers only the first {} records",
            head.count
        )),
        _ => Some("whether the run went on after the outside head was made".into()),
    };
    let signer = keys.is_empty().then(|| "who signed it: no trusted key was given (--key)".to_owned());
    found.cannot_know = signer.into_iter().chain(tail).chain(NEVER_KNOWN.map(str::to_owned)).collect();
    found
}

fn examine(
    dir: &Path,
    in_home: Option<InHome<'_>>,
    keys: &[PublicKey],
    retired: &[PublicKey],
    outside: Option<&[SignedHead]>,
    progress: &dyn Fn(u64),
    found: &mut Checked,
) -> Result<(), Flaw> {
    let bundle = Folder::open(dir)?;
    let own = [RECEIPTS, HEAD, ARTIFACTS, CHILDREN, PATCH, VERDICT, HANDOVERS, REMOVALS, REMOVALS_SEAL];
    let mut strangers = vec![bundle.strangers(|name| own.contains(&name))?];
    let mut trust = Trust::read(&bundle, keys, retired)?;
    let artifacts = Artifacts::open(&bundle, in_home, &mut trust)?;
    let mut walk = Walk {
        trust,
        artifacts,
        publications: Default::default(),
        outside: outside.unwrap_or_default(),
        found,
        progress,
    };
    let root = walk.chain(&bundle, None, &[])?;
    if outside.is_some() && walk.found.heads.is_empty() {
        return Err(Flaw::new(
            "other_history",
            "--head",
            format!("it holds no head of this record of run {}", root.run),
        ));
    }
    walk.patch(&bundle, &root)?;
    walk.verdict(&bundle, &root)?;
    walk.found.status = root.status;

    let (children, mut stories) = (bundle.folder(CHILDREN)?, VecDeque::from([root]));
    while let Some(parent) = stories.pop_front() {
        walk.effects(&parent)?;
        for (run, marks) in &parent.children {
            let flaw =
                |code, message: String| Flaw::new(code, &format!("{CHILDREN}/{:.20}", run.as_str()), message);
            // An id in a record is any text, and is about to name a folder.
            if RunId::parse(run.as_str()).is_none() {
                return Err(flaw(
                    "escapes",
                    format!("run {} names a child by something that is no run's id", parent.run),
                ));
            }
            let folder = match children.as_ref().map(|all| all.folder(run.as_str())).transpose()?.flatten() {
                Some(folder) => folder,
                // It may never have started.
                None if marks.is_empty() => continue,
                None => {
                    return Err(flaw(
                        "missing_file",
                        format!("it is missing, and run {} relies on it", parent.run),
                    ));
                }
            };
            let story = walk.chain(&folder, Some(run), marks)?;
            if story.parent.as_ref() != Some(&parent.run) || walk.found.run.as_ref() == Some(run) {
                return Err(flaw("bad_story", format!("it is not a child of run {}", parent.run)));
            }
            strangers.push(folder.strangers(|name| [RECEIPTS, HEAD].contains(&name))?);
            walk.found.children.push(run.clone());
            stories.push_back(story);
        }
    }

    let Walk { trust, artifacts, found, .. } = walk;
    let checked: HashSet<&str> = found.children.iter().map(|run| run.as_str()).collect();
    strangers.extend(children.map(|all| all.strangers(|name| checked.contains(name))).transpose()?);
    strangers.push(artifacts.strangers()?);
    let count: usize = strangers.iter().map(|(count, _)| count).sum();
    if let Some(first) = strangers.into_iter().find_map(|(_, first)| first) {
        found.warnings.push(format!("no record covers {}, such as {first}", counted(count, "file")));
    }
    (found.artifacts, found.collected) = (artifacts.count() as u64, artifacts.collected.len() as u64);
    (found.redacted, found.handovers) = (artifacts.redacted.into_iter().collect(), trust.handovers);
    Ok(())
}

/// The part of a push's or a pull request's arguments that says what is published.
#[derive(Deserialize)]
struct Order {
    publication: Publication,
}

#[derive(Clone, Deserialize)]
pub(super) struct Publication {
    tree: Option<GitId>,
    pull: Pull,
}

#[derive(Clone, Deserialize)]
struct Pull {
    commit: GitId,
}

impl Walk<'_> {
    fn patch(&mut self, bundle: &Folder, story: &Story) -> Result<(), Flaw> {
        if story
            .candidate
            .as_ref()
            .zip(story.judged.as_ref())
            .is_some_and(|(candidate, judged)| candidate.tree != judged.tree)
        {
            self.found
                .warnings
                .push(format!("{PATCH} is later work than the tree that was judged, and has no verdict"));
        }
        let recorded = story.candidate.as_ref().map(|candidate| candidate.patch);
        match (digest_of(bundle, PATCH)?, recorded) {
            (None, Some(patch)) if self.artifacts.has(patch) => {
                Err(bundle.flaw("missing_file", PATCH, "it is missing"))
            }
            (Some(found), _) if Some(found) != recorded => {
                Err(bundle.flaw("bad_artifact", PATCH, "it is not the patch that the records name"))
            }
            _ => Ok(()),
        }
    }

    fn verdict(&mut self, bundle: &Folder, story: &Story) -> Result<(), Flaw> {
        let (judged, envelope) = match (&story.judged, bundle.read(VERDICT, MAX_DOCUMENT_BYTES)?) {
            (None, None) => return Ok(()),
            (None, Some(_)) => return Err(bundle.flaw("bad_story", VERDICT, "the records hold no verdict")),
            (Some(_), None) => return Err(bundle.flaw("missing_file", VERDICT, "it is missing")),
            (Some(judged), Some(envelope)) => (judged, envelope),
        };
        let verdict: Option<Verdict> = self.artifacts.json(judged.verdict)?;
        let evidence: Option<Evidence> = self.artifacts.json(judged.evidence)?;
        let agrees = verdict
            .as_ref()
            .is_none_or(|verdict| (verdict.outcome, &verdict.tree) == (judged.outcome, &judged.tree))
            && evidence.as_ref().is_none_or(|evidence| evidence.trees.patched == judged.tree);
        if !agrees {
            let flaw = bundle.flaw(
                "bad_story",
                RECEIPTS,
                "its verdict or its evidence is for another tree or outcome",
            );
            return Err(Flaw { record: Some(judged.record.clone()), ..flaw });
        } else if unseal(VERDICT, &envelope, &mut self.trust)?
            != statement(story, judged, verdict.as_ref(), evidence.as_ref())
        {
            return Err(bundle.flaw(
                "bad_story",
                VERDICT,
                format!("it does not say what record {} does", judged.record),
            ));
        }
        self.found.verdict = Some(Claim {
            outcome: judged.outcome,
            tree: judged.tree.clone(),
            record: judged.record.clone(),
            accepted: story.accepted.is_some(),
            reviewed: story.accepted.as_ref().is_some_and(|accepted| accepted.reviewed),
            base: story.base.clone(),
            passed: verdict.as_ref().map(|verdict| verdict.passed),
            failed: verdict.map(|verdict| verdict.failed),
        });
        Ok(())
    }

    fn effects(&mut self, story: &Story) -> Result<(), Flaw> {
        for (told, number) in story.effects.iter().zip(1..) {
            let Some((rule, approved_by)) = told.authority.clone() else { continue };
            let (operation, arguments) = (format!("{}-op{number}", story.run), told.effect.arguments);
            if told.tree.is_some() && !self.publications.contains_key(&arguments) {
                self.publications.insert(
                    arguments,
                    self.artifacts.json::<Order>(arguments)?.map(|order| order.publication),
                );
            }
            let publication =
                self.publications.get(&arguments).filter(|_| told.tree.is_some()).cloned().flatten();
            if publication.as_ref().is_some_and(|said| said.tree.is_some() && said.tree != told.tree) {
                let message = format!("{operation} publishes a tree that the verdict is not for");
                return Err(Flaw::new("bad_story", &format!("{ARTIFACTS}/{arguments}"), message));
            }
            self.found.effects.push(EffectSummary {
                operation,
                kind: if told.effect.undoes.is_some() { "undo" } else { told.effect.sink.name() }.into(),
                state: if told.state == OpState::Attempted { OpState::Unresolved } else { told.state },
                rule,
                approved_by,
                commit: publication.map(|said| said.pull.commit),
                tree: told.tree.clone(),
            });
        }
        Ok(())
    }
}
