//! Checks any files as a bundle. NUL bytes separate them, and the first line of each is its name.
//!
//! No mutation survives a signature or a digest. So if the first byte is odd, the records are linked and
//! signed afresh and the artifacts renamed, as a dishonest signer would do.
#![no_main]

use std::fs;

use ed25519_dalek::{Signer, SigningKey};
use libfuzzer_sys::fuzz_target;
use provost_audit::bundle::{Standing, check, heads_in};
use provost_core::Digest;

fn signed_afresh(log: &str, key: &SigningKey) -> String {
    let (mut out, mut link) = (String::new(), String::new());
    for line in log.lines() {
        let members = [",\"prev_hash\"", ",\"public_key\""].iter().find_map(|end| line.rsplit_once(end));
        let members = format!("{}{link}", members.map_or(line, |(members, _)| members));
        let signature = hex::encode(key.sign(format!("{members}}}").as_bytes()).to_bytes());
        let line = format!(
            r#"{members},"public_key":"{}","signature":"{signature}"}}"#,
            hex::encode(key.verifying_key())
        );
        link = format!(r#","prev_hash":"{}""#, Digest::of(&line));
        out += &(line + "\n");
    }
    out
}

fuzz_target!(|bytes: &[u8]| {
    let Some((mode, rest)) = bytes.split_first() else { return };
    let (is_forged, key, dir) =
        (mode % 2 == 1, SigningKey::from_bytes(&[1; 32]), tempfile::tempdir().unwrap());
    let text = String::from_utf8_lossy(rest);
    let is_inside = |name: &str| name.split('/').all(|part| !["", ".", ".."].contains(&part));
    let files = text.split('\0').filter_map(|file| file.split_once('\n')).filter(|(name, _)| is_inside(name));
    let digest_of = |(name, content): (&str, &str)| {
        Some((name.strip_prefix("artifacts/")?.to_owned(), Digest::of(content).to_string()))
    };
    let renames: Vec<_> = files
        .clone()
        .filter_map(digest_of)
        .filter(|(old, new)| is_forged && old.len() == 64 && old != new)
        .collect();
    let renamed =
        |text: &str| renames.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
    for (name, content) in files.filter(|(name, _)| !(is_forged && name.ends_with("head.json"))) {
        let path = dir.path().join(renamed(name));
        let content = if is_forged && name.ends_with(".jsonl") {
            signed_afresh(&renamed(content), &key)
        } else {
            content.into()
        };
        // Two names may clash, as a file's and a folder's.
        let _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content));
    }
    let (heads, ours) = (heads_in(rest), hex::encode(key.verifying_key()).parse().unwrap());
    if is_forged {
        let keys: Vec<_> = heads.iter().map(|head| head.public_key).chain([ours]).collect();
        let found = check(dir.path(), &keys, &[], None);
        assert_eq!(found.flaw.is_none(), found.outcome == Standing::Valid);
    } else {
        assert_ne!(check(dir.path(), &[], &[], Some(&heads)).outcome, Standing::Valid);
        assert_eq!(check(dir.path(), &[ours], &[], None).outcome, Standing::Refused);
    }
});
