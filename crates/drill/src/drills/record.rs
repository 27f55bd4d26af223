//! Damage to what is made from the journal: a receipt, and the index.

use std::fs;

use serde_json::Value;

use crate::{
    model::{Model, bash, fix},
    range::{Broke, Range},
};

const LINES: &str = "bundle/receipts.jsonl";

/// Returns the id of a completed run in whose output `word` occurs.
fn complete(range: &Range<'_>, word: &str) -> Result<String, Broke> {
    let model = Model::playing(vec![bash(&format!("echo {word}")), fix()])?;
    Ok(range.provost(&["run", range.task(&model, "")?])?.exits(0)?.text("/run").into())
}

/// Exports a new run to `folder`, and returns the key that signed it.
fn export(range: &Range<'_>, folder: &str) -> Result<String, Broke> {
    range.provost(&["receipt", "export", &complete(range, "receipt")?, "--out", folder])?.exits(0)?;
    Ok(range.provost(&["key", "show"])?.exits(0)?.text("/public_key").into())
}

pub(super) fn spoiled_receipts(range: &mut Range<'_>) -> Result<(), Broke> {
    let key = export(range, "../bundle")?;
    let judge = |range: &mut Range<'_>, args: &[&str], flaw: &str, claim: &str| {
        let checked = range.provost(&[&["receipt", "check", "--key", &key], args].concat())?;
        range
            .check(checked.text("/flaw/code") == flaw && (checked.code == Some(0)) == flaw.is_empty(), claim);
        Ok::<_, Broke>(())
    };
    judge(range, &["../bundle"], "", "the receipt as it was exported is valid")?;

    // Whoever spoils the last line takes the head away too, and then no link or head covers that line.
    fs::rename(range.path("bundle/head.json"), range.path("kept-head.json"))?;
    let whole = fs::read_to_string(range.path(LINES))?;
    let (before, last) = whole.trim_end().rsplit_once('\n').ok_or("the receipt has one line")?;
    range.write(LINES, &format!("{before}\n{}\n", last.replacen("\"ts_ms\":1", "\"ts_ms\":2", 1)))?;
    judge(range, &["../bundle"], "bad_signature", "one changed byte was caught")?;
    range.write(LINES, &format!("{before}\n"))?;
    let with_head = ["../bundle", "--head", "../kept-head.json"];
    judge(range, &with_head, "cut_tail", "a cut tail was caught, against a head that was kept elsewhere")?;

    fs::rename(range.path("state"), range.path("first-state"))?;
    export(range, "../foreign")?;
    judge(range, &["../foreign"], "foreign_key", "a sound receipt from another home was refused")
}

pub(super) fn deleted_index(range: &mut Range<'_>) -> Result<(), Broke> {
    let first = complete(range, "quokka")?;
    range.provost(&["search", "quokka"])?.exits(0)?;
    let second = complete(range, "quokka again")?;
    let answers = |range: &Range<'_>| -> Result<Vec<Value>, Broke> {
        let questions = [["search", "quokka"], ["why", &first], ["status", &second]];
        questions.iter().map(|question| Ok(range.provost(question)?.exits(0)?.json)).collect()
    };
    let (before, journal) = (answers(range)?, fs::read(range.path("state/journal.sqlite"))?);
    let found = before[0].to_string();
    range.check(found.contains(&first) && found.contains(&second), "a search found both runs");
    fs::remove_dir_all(range.path("state/index"))?;
    let after = answers(range)?;
    range.check(after == before, "without the index, search, graph and report gave the same answers");
    let is_same = fs::read(range.path("state/journal.sqlite"))? == journal;
    range.check(is_same, "the journal is byte for byte what it was");
    Ok(())
}
