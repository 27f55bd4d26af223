//! Ruby's interpreter, the user's gems, and Bundler's mirrors without its logins.

use std::{fs, path::PathBuf};

use super::{NAME, Ruby};
use crate::{
    managers::managed_program,
    toolchains::{Search, Toolchains, addresses_in, mirrors::without_logins, names_in},
};

const BUNDLER_CONFIG: &str = "/provost/bundler-config";
const GEMRC: &str = "/provost/gemrc";
const MIRROR: &str = "BUNDLE_MIRROR__";

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    if !found.is_image {
        let rbenv = search.dir("RBENV_ROOT", ".rbenv");
        let rubies = [".rubies", ".rvm/rubies"].map(|dir| search.host.home().map(|home| home.join(dir)));
        let roots = [&[rbenv.as_ref().map(|dir| dir.join("versions"))][..], &rubies].concat();
        // rbenv's own choice, for a user whose PATH has only its shims.
        let global = rbenv.filter(|dir| search.dirs.contains(&dir.join("shims"))).and_then(|dir| {
            let version = fs::read_to_string(dir.join("version")).ok()?;
            Some(dir.join("versions").join(version.trim()).join("bin/ruby")).filter(|ruby| ruby.is_file())
        });
        let managed = managed_program(&Ruby, "ruby", &roots, search, found).or(global);
        let Some(ruby) = managed.or_else(|| search.program("ruby")) else { return };
        found.adopt(&ruby);
        found.witnesses.push((NAME, ruby));
        use_own_gems(found, search);
    }
    use_mirrors(found, search);
}

fn use_own_gems(found: &mut Toolchains, search: &Search<'_>) {
    let per_user = [
        search.host.home().map(|home| home.join(".gem")),
        search.dir("XDG_DATA_HOME", ".local/share").map(|dir| dir.join("gem")),
    ];
    let versions = per_user.into_iter().flatten().map(|dir| dir.join("ruby"));
    let versions = versions.flat_map(|dir| names_in(&dir).into_iter().map(move |name| dir.join(name)));
    let named = search.host.var("GEM_PATH").unwrap_or_default();
    let named = search.host.dir("GEM_HOME").into_iter().chain(named.split(':').map(PathBuf::from));
    let homes: Vec<PathBuf> = named
        .chain(versions)
        .filter(|dir| dir.is_absolute() && dir.join("specifications").is_dir())
        .collect();
    for home in &homes {
        // `~/.gem` may be such a folder, and holds the key with which gems are published.
        ["bin", "extensions", "gems", "specifications", "bundler"]
            .iter()
            .for_each(|part| found.mount(&home.join(part)));
        found.add_bin_dir(&home.join("bin"));
        found.witnesses.push((NAME, home.join("specifications")));
    }
    // Debian's Ruby keeps there what `gem install` adds.
    found.mount("/var/lib/gems".as_ref());
    if !homes.is_empty() {
        // The colon at the end keeps the interpreter's own folders.
        let path: Vec<_> = homes.iter().map(|home| home.to_string_lossy()).collect();
        found.env.insert("GEM_PATH".into(), path.join(":") + ":");
    }
    if search
        .pinned(".bundle/config")
        .is_some_and(|text| pattern!(r#"BUNDLE_PATH: ["']?(\./)?vendor/bundle"#).is_match(&text))
    {
        found.env.insert("BUNDLE_PATH".into(), "vendor/bundle".into());
    }
}

fn use_mirrors(found: &mut Toolchains, search: &Search<'_>) {
    let text =
        |file: Option<PathBuf>| file.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
    let saved = text(search.dir("BUNDLE_USER_CONFIG", ".bundle/config"));
    let variables = search
        .host
        .variables()
        .iter()
        .map(|(name, value)| format!("{}: \"{}\"", name.display(), value.display()));
    let lines = saved.lines().map(str::to_owned).chain(variables).filter(|line| line.starts_with(MIRROR));
    // A query is cut off with the quote after it, so the quotes go first.
    let mirrors: Vec<_> = lines.map(|line| without_logins(&line.replace('"', "")) + "\n").collect();
    if !mirrors.is_empty() {
        found.files.push((BUNDLER_CONFIG.into(), format!("---\n{}", mirrors.concat())));
        found.env.insert("BUNDLE_USER_CONFIG".into(), BUNDLER_CONFIG.into());
    }
    let gemrc = text(search.dir("GEMRC", ".gemrc"));
    let listed = gemrc.lines().filter(|line| line.trim_start().starts_with("- ")).flat_map(addresses_in);
    let sources: Vec<_> = listed.map(|address| format!("- {}\n", without_logins(address))).collect();
    if !sources.is_empty() {
        found.files.push((GEMRC.into(), format!(":sources:\n{}", sources.concat())));
        found.env.insert("GEMRC".into(), GEMRC.into());
    }
}
