//! Where the host's package managers look for packages, without any login. Their caches are keyed by these
//! addresses, so a sandbox needs them even with no network.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::HOME;
use toml::{Table, Value};

use super::{Search, Toolchains};
use crate::disk::names_in;

const PIP_KEYS: [&str; 5] = ["index-url", "extra-index-url", "trusted-host", "find-links", "no-index"];
const UV_VARIABLES: [&str; 6] = [
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "UV_INDEX_STRATEGY",
    "UV_INSECURE_HOST",
];
const UV_KEYS: [&str; 5] = ["index", "index-url", "extra-index-url", "index-strategy", "allow-insecure-host"];
const GO_VARIABLES: [&str; 4] = ["GOPROXY", "GOPRIVATE", "GONOPROXY", "GOINSECURE"];
const CA_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "npm_config_cafile",
];
const SYSTEM_BUNDLES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
const CA_BUNDLE: &str = "/provost/host-certificates.pem";
const PACKAGE_ENDINGS: [&str; 5] = [".whl", ".tar.gz", ".zip", ".html", ".metadata"];

impl Toolchains {
    pub(super) fn detect_mirrors(&mut self, search: &Search<'_>) {
        self.detect_pip_mirror(search);
        self.detect_uv_mirror(search);
        self.detect_npm_mirror(search);
        let saved = settings_in(search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("go/env")));
        for name in GO_VARIABLES {
            let value = search.host.var(name).or_else(|| last(&saved, name));
            self.online_env.extend(value.map(|value| (name.into(), without_logins(&value))));
        }
        self.ca_files.extend(CA_VARIABLES.iter().filter_map(|name| search.host.dir(name)));
    }

    fn detect_pip_mirror(&mut self, search: &Search<'_>) {
        let files = [
            Some("/etc/pip.conf".into()),
            search.host.home().map(|home| home.join(".pip/pip.conf")),
            search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("pip/pip.conf")),
            search.host.dir("PIP_CONFIG_FILE"),
        ];
        let mut saved = settings_in(files.into_iter().flatten());
        saved.iter_mut().for_each(|(key, _)| *key = key.replace('_', "-"));
        for key in PIP_KEYS {
            let name = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
            let Some(value) = search.host.var(&name).or_else(|| last(&saved, key)) else { continue };
            let folders =
                value.split_whitespace().map(|place| Path::new(place.trim_start_matches("file://")));
            folders.filter(|dir| holds_only_packages(dir)).for_each(|dir| self.mount(dir));
            self.env.insert(name, without_logins(&value));
        }
        self.ca_files.extend(last(&saved, "cert").map(PathBuf::from));
    }

    fn detect_uv_mirror(&mut self, search: &Search<'_>) {
        for name in UV_VARIABLES {
            self.env.extend(search.host.var(name).map(|value| (name.into(), without_logins(&value))));
        }
        let own = search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("uv/uv.toml"));
        let mut files =
            search.host.dir("UV_CONFIG_FILE").into_iter().chain(own).chain(["/etc/uv/uv.toml".into()]);
        let Some(mut config) = files.find_map(|file| fs::read_to_string(file).ok()?.parse::<Table>().ok())
        else {
            return;
        };
        config.retain(|key, _| UV_KEYS.contains(&key));
        config.iter_mut().for_each(|(_, value)| drop_logins(value));
        self.files.push((format!("{HOME}/.config/uv/uv.toml"), config.to_string()));
    }

    /// It goes in a file, so that the repository's own `.npmrc` still wins.
    fn detect_npm_mirror(&mut self, search: &Search<'_>) {
        let variable = |name: &str| search.host.var(name).or_else(|| search.host.var(&name.to_uppercase()));
        let own = variable("npm_config_userconfig")
            .map(PathBuf::from)
            .or_else(|| Some(search.host.home()?.join(".npmrc")));
        let mut saved = settings_in(["/etc/npmrc".into()].into_iter().chain(own));
        saved.extend(variable("npm_config_registry").map(|address| ("registry".into(), address)));
        self.ca_files.extend(last(&saved, "cafile").map(PathBuf::from));
        saved.retain(|(key, _)| key == "registry" || (key.starts_with('@') && key.ends_with(":registry")));
        if !saved.is_empty() {
            let lines = saved.iter().map(|(key, address)| format!("{key}={}\n", without_logins(address)));
            self.files.push((format!("{HOME}/.npmrc"), lines.collect()));
        }
    }

    /// Has a sandbox trust the authorities that the host's package managers do, as well as its network's own.
    pub(crate) fn add_certificates(&self, spec: &mut provost_sandbox::Spec) {
        let Some(network) = spec.network.as_ref().filter(|_| !self.ca_files.is_empty()) else { return };
        let named = network.env().into_iter().find(|(name, _)| name == CA_VARIABLES[0]).map(|(_, path)| path);
        let own = network.files().into_iter().find(|(path, _)| Some(path) == named.as_ref());
        let (path, own) = own.unwrap_or((CA_BUNDLE.into(), String::new()));
        let files = self.ca_files.iter().map(PathBuf::as_path).chain(SYSTEM_BUNDLES.map(Path::new));
        let texts: Vec<String> =
            files.filter_map(|file| fs::read_to_string(file).ok()).chain([own]).collect();
        let all: std::collections::BTreeSet<String> =
            texts.iter().flat_map(|text| certificates(text)).collect();
        for name in CA_VARIABLES {
            spec.env.entry(name.into()).or_insert_with(|| path.clone());
        }
        spec.files.push((path, all.into_iter().collect()));
    }
}

/// The certificates in a PEM file, and not a private key beside them.
fn certificates(pem: &str) -> impl Iterator<Item = String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    let bodies = pem.split(BEGIN).skip(1).filter_map(|rest| rest.split("-----").next());
    bodies.map(|body| format!("{BEGIN}{body}-----END CERTIFICATE-----\n"))
}

/// The `key = value` lines of `files`, in order. An indented line with no ` = ` continues a value.
fn settings_in(files: impl IntoIterator<Item = PathBuf>) -> Vec<(String, String)> {
    let mut settings: Vec<(String, String)> = Vec::new();
    for text in files.into_iter().filter_map(|file| fs::read_to_string(file).ok()) {
        for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';', '['])) {
            let continues = line.starts_with([' ', '\t'])
                && (!line.contains('=') || line.trim_start().starts_with("http"));
            match (settings.last_mut(), line.split_once('=')) {
                (Some((_, value)), _) if continues => {
                    *value = format!("{value} {}", line.trim()).trim().into()
                }
                (_, Some((key, value))) => {
                    settings.push((key.trim().into(), value.trim().trim_matches('"').into()))
                }
                (_, None) => {}
            }
        }
    }
    settings
}

fn last(settings: &[(String, String)], key: &str) -> Option<String> {
    settings
        .iter()
        .rev()
        .find(|(name, value)| name == key && !value.is_empty())
        .map(|(_, value)| value.clone())
}

/// A folder with anything else in it could be the home folder.
fn holds_only_packages(dir: &Path) -> bool {
    let names = if dir.is_absolute() { names_in(dir) } else { Vec::new() };
    !names.is_empty() && names.iter().all(|name| PACKAGE_ENDINGS.iter().any(|ending| name.ends_with(ending)))
}

fn drop_logins(value: &mut Value) {
    match value {
        Value::String(text) => *text = without_logins(text),
        Value::Array(items) => items.iter_mut().for_each(drop_logins),
        Value::Table(members) => members.iter_mut().for_each(|(_, member)| drop_logins(member)),
        _ => {}
    }
}

/// `text`, with no user, password or query in any address.
pub(super) fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let word = part.split(char::is_whitespace).next().unwrap_or(part);
        // A path may hold `/@scope`, and a careless password may hold a `/`.
        let login = word.rmatch_indices('@').find(|(at, _)| !word[..*at].ends_with('/'));
        let rest = login.map_or(part, |(at, _)| &part[at + 1..]);
        let (address, after) = rest.split_at(rest.find([' ', '\n', ',', '|']).unwrap_or(rest.len()));
        format!("{done}://{}{after}", address.split('?').next().unwrap_or(address))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_lose_their_logins_and_queries() {
        for (given, kept) in [
            (
                "https://me:du/m@my@a.test/simple?token=dummy http://dummy@b.test",
                "https://a.test/simple http://b.test",
            ),
            ("https://me:dummy@a.test,https://b.test|direct", "https://a.test,https://b.test|direct"),
            ("own=sparse+http://a.test/@scope/", "own=sparse+http://a.test/@scope/"),
        ] {
            assert_eq!(without_logins(given), kept);
        }
    }

    #[test]
    fn a_key_beside_a_certificate_stays_out() {
        let certificate = "-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n";
        let pem = format!("{certificate}-----BEGIN PRIVATE KEY-----\ndummy\n-----END PRIVATE KEY-----\n");
        assert_eq!(certificates(&pem).collect::<String>(), certificate);
    }
}
