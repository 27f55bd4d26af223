//! What someone without the key can do to a bundle, and how each is named.

use std::{fs, os::unix::fs::symlink};

use provost_testkit::Ran;
use serde_json::{Value, json};

use super::{Bundle, delegated, each, hosted, key, published, python, run_of, text};
use crate::fixtures::{calc, play};

fn place(flaw: &Value) -> Value {
    json!([flaw["code"], flaw["line"], flaw["record"]])
}

#[test]
fn a_stranger_goes_from_the_verdict_to_the_published_tree_with_only_the_key() {
    let (mocked, run) = published();
    let (lab, bundle) = (&mocked.lab, Bundle::of(&mocked.lab, &run));
    let found = bundle.valid();
    let tree = mocked.bare.git(&["rev-parse", &format!("{}^{{tree}}", text(&found["effects"][1]["commit"]))]);
    assert_eq!((text(&found["verdict"]["tree"]), &found["verdict"]["passed"]), (tree.trim(), &json!(2)));
    assert_eq!(each(&found["effects"], "kind"), ["push", "pull_request"]);
    assert!(found["effects"][1]["approved_by"].is_string() && found["warnings"] == json!([]), "{found}");
    lab.repo.git(&["apply", "--index", bundle.dir.join("patch.diff").to_str().unwrap()]);
    assert_eq!(lab.repo.git(&["write-tree"]), tree);

    let shown = bundle.check(&[]).exits(0).says("valid").says("approved by");
    ["signer is honest", "never logged", "real time", "no outside head"].into_iter().fold(shown, Ran::says);
    let keyless = bundle.check_with(&[]).exits(1).says("no trusted key");
    assert!(!keyless.stdout.contains("valid"), "{keyless}");
    let nowhere = lab.path("nowhere");
    Ran::of(lab.command(&["receipt", "check", bundle.dir.to_str().unwrap()]).env("PROVOST_HOME", &nowhere))
        .exits(1);
    assert!(!nowhere.exists());
    lab.provost(&["receipt", "export", "--out", bundle.dir.to_str().unwrap()])
        .exits(2)
        .says("not an empty folder");

    let independent = |bundle: &Bundle<'_>| {
        python(lab, "../../scripts/check_receipt.py", &[bundle.dir.to_str().unwrap(), &bundle.key])
    };
    independent(&bundle).exits(0).says(&format!("{} records", found["records"]));
    independent(&bundle.edit(|lines| lines[4] = lines[4].replace("provost/worker", "provost/wOrker")))
        .exits(1)
        .says("line 5");
}

#[test]
fn promise_6_each_kind_of_damage_is_caught_and_named() {
    let lab = calc(&[]);
    let run = run_of(&play(&lab, vec![], "").0.exits(0));
    let (fresh, step) = (|| Bundle::of(&lab, &run), |seq: usize| format!("{run}-{seq}"));
    let changed = fresh().edit(|lines| lines[7] = lines[7].replace("\"millis\":", "\"millis\":1"));
    assert_eq!(place(&changed.flaw(&[])), json!(["bad_signature", 8, step(7)]));
    changed
        .check(&[])
        .exits(1)
        .says(&format!("receipts.jsonl, line 8 (record {})", step(7)))
        .says("cannot know");
    assert_eq!(
        place(&fresh().edit(|lines| drop(lines.remove(5))).flaw(&[])),
        json!(["missing_record", 6, step(5)])
    );
    assert_eq!(
        place(&fresh().edit(|lines| lines.insert(6, lines[5].clone())).flaw(&[])),
        json!(["repeated_record", 7, step(6)])
    );
    assert_eq!(
        place(&fresh().edit(|lines| lines.swap(5, 9)).flaw(&[])),
        json!(["reordered_record", 6, step(5)])
    );
    let count = fresh().lines().len();
    assert_eq!(
        place(&fresh().edit(|lines| drop(lines.pop())).flaw(&[])),
        json!(["cut_tail", count, step(count - 1)])
    );
    let shouted = fresh().edit(|lines| {
        let last = lines.last_mut().unwrap();
        *last = last[..last.len() - 130].to_owned() + &last[last.len() - 130..].to_uppercase();
    });
    assert_eq!(shouted.flaw(&[])["line"], count);

    let foreign = Bundle { key: key(&calc(&[])), ..fresh() }.flaw(&[]);
    assert!(
        foreign["code"] == "foreign_key"
            && foreign["line"] == 1
            && text(&foreign["message"]).contains(&key(&lab)),
        "{foreign}"
    );
    let other = Bundle::of(&lab, &run_of(&play(&lab, vec![], "").0));
    assert_eq!(
        place(&fresh().edit(|lines| lines[3] = other.lines()[3].clone()).flaw(&[])),
        json!(["broken_link", 4, step(3)])
    );

    // Every file is covered, the outputs that only the evidence names among them.
    let bundle = fresh();
    let artifacts = fs::read_dir(bundle.dir.join("artifacts"))
        .unwrap()
        .map(|file| format!("artifacts/{}", file.unwrap().file_name().display()));
    for file in artifacts.chain(["patch.diff", "verdict.dsse.json", "head.json"].map(str::to_owned)) {
        let (path, is_artifact) = (bundle.dir.join(&file), file.starts_with("artifacts"));
        let mut content = fs::read(&path).unwrap();
        let (whole, middle) = (content.clone(), content.len() / 2);
        content[middle] ^= 1;
        fs::write(&path, content).unwrap();
        let swapped = bundle.flaw(&[]);
        assert!(
            swapped["file"] == file
                && (!is_artifact || (swapped["code"] == "bad_artifact" && swapped["record"].is_string())),
            "{swapped}"
        );
        fs::remove_file(&path).unwrap();
        assert!(file == "head.json" || bundle.flaw(&[])["file"] == file);
        fs::write(&path, whole).unwrap();
    }
    fs::write(bundle.dir.join("README"), "Trust me.").unwrap();
    bundle.check(&[]).exits(0).says("no record covers 1 file, such as README");
}

#[test]
fn promise_7_a_cut_tail_passes_with_its_warning_unless_a_head_is_given() {
    let lab = calc(&[]);
    let run = run_of(&play(&lab, vec![], "").0.exits(0));
    let (cut, kept) = (Bundle::of(&lab, &run).edit(|lines| drop(lines.pop())), lab.path("kept.json"));
    fs::rename(cut.dir.join("head.json"), &kept).unwrap();
    cut.check(&[])
        .exits(0)
        .says("whether its tail was cut: no outside head was given")
        .says("could have cut its tail");
    assert_eq!(cut.flaw(&["--head", kept.to_str().unwrap()])["code"], "cut_tail");
}

#[test]
fn an_oversized_or_escaping_bundle_is_refused_without_being_read() {
    let lab = calc(&[]);
    let run = run_of(&play(&lab, vec![], "").0.exits(0));
    let artifact = fs::read_dir(Bundle::of(&lab, &run).dir.join("artifacts"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .file_name();
    let artifact = format!("artifacts/{}", artifact.display());
    for (file, bytes) in [
        ("receipts.jsonl", 1 << 40),
        ("receipts.jsonl", 1 << 30),
        ("head.json", 1 << 30),
        (&artifact, 1 << 40),
    ] {
        let bundle = Bundle::of(&lab, &run);
        fs::File::options().write(true).open(bundle.dir.join(file)).unwrap().set_len(bytes).unwrap();
        let flaw = bundle.flaw(&[]);
        assert_eq!((text(&flaw["code"]), text(&flaw["file"])), ("oversized", file));
    }
    for file in ["receipts.jsonl", "artifacts", &artifact] {
        let bundle = Bundle::of(&lab, &run);
        let (inside, outside) = (bundle.dir.join(file), bundle.dir.with_extension("outside"));
        fs::rename(&inside, &outside).and_then(|()| symlink(&outside, &inside)).unwrap();
        assert_eq!(bundle.flaw(&[])["code"], "escapes", "{file}");
        fs::remove_file(&inside).unwrap();
        Ran::of(&mut lab.command_for("mkfifo", &[inside.to_str().unwrap()])).exits(0);
        assert_eq!(bundle.flaw(&[])["code"], "unreadable", "{file}");
    }
    Bundle { lab: &lab, dir: lab.path("absent"), key: key(&lab) }
        .check(&[])
        .exits(1)
        .says("cannot be read as a folder");
}

#[test]
fn a_parents_bundle_holds_its_children_to_what_it_recorded_of_them() {
    let lab = calc(&[]);
    let (parent, child) = delegated(&lab, vec![]);
    let bundle = Bundle::of(&lab, &parent);
    assert_eq!(bundle.valid()["children"], json!([child]));
    let inner = Bundle { lab: &lab, dir: bundle.dir.join("children").join(&child), key: key(&lab) }
        .edit(|lines| drop(lines.pop()));
    fs::remove_file(inner.dir.join("head.json")).unwrap();
    let flaw = bundle.flaw(&[]);
    assert!(
        flaw["code"] == "cut_tail"
            && text(&flaw["message"]).contains("parent")
            && text(&flaw["record"]).starts_with(&child),
        "{flaw}"
    );
    fs::remove_dir_all(&inner.dir).unwrap();
    assert_eq!(bundle.flaw(&[])["code"], "missing_file");
    assert_eq!(Bundle::of(&lab, &child).valid()["status"], "returned");
}

#[test]
fn a_hosted_agents_messages_are_in_its_bundle() {
    let lab = calc(&[]);
    let bundle = Bundle::of(&lab, &hosted(&lab));
    assert_eq!(bundle.valid()["warnings"], json!([]));
    let mut files = fs::read_dir(bundle.dir.join("artifacts")).unwrap().map(|file| file.unwrap().path());
    let message = files.find(|path| {
        fs::read_to_string(path).is_ok_and(|text| text.len() < 99 && text.contains("second question"))
    });
    fs::remove_file(message.unwrap()).unwrap();
    assert_eq!(bundle.flaw(&[])["code"], "missing_artifact");
}
