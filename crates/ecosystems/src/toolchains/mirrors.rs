//! Where the host's package managers look for packages, without any login. Their caches are keyed by these
//! addresses, so a sandbox needs them even with no network.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::Toolchains;

pub(super) const CA_VARIABLES: [&str; 8] = [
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

impl Toolchains {
    /// Makes a sandbox trust the authorities that the host's package managers do, as well as its network's own.
    pub fn add_certificates(&self, spec: &mut provost_sandbox::Spec) {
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
pub(crate) fn settings_in(files: impl IntoIterator<Item = PathBuf>) -> Vec<(String, String)> {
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

pub(crate) fn last(settings: &[(String, String)], key: &str) -> Option<String> {
    settings
        .iter()
        .rev()
        .find(|(name, value)| name == key && !value.is_empty())
        .map(|(_, value)| value.clone())
}

pub fn addresses_in(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r#"https?://[^\s,|'"<>]+"#).find_iter(text).map(|found| found.as_str())
}

/// `text`, with no user, password or query in any address.
pub(crate) fn without_logins(text: &str) -> String {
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
