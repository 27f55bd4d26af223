//! Tells a model that somebody bills for from one on the operator's own machines.

use std::net::IpAddr;

use reqwest::Url;

use crate::Model;

/// The endings of names that exist only within a private network.
const PRIVATE_DOMAINS: [&str; 4] = [".local", ".lan", ".internal", ".home.arpa"];

impl Model {
    /// False for a script, a server on this machine, and one on a private network that is sent no key. A
    /// private server that takes a key may be a gateway to a provider.
    pub fn is_hosted(&self) -> bool {
        Url::parse(&self.url)
            .is_ok_and(|url| !provost_http::is_local(&url) && (self.key_env.is_some() || !is_private(&url)))
    }
}

fn is_private(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => address.is_private() || address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.is_unique_local() || address.is_unicast_link_local(),
        Err(_) => !host.contains('.') || PRIVATE_DOMAINS.iter().any(|domain| host.ends_with(domain)),
    }
}

#[cfg(test)]
mod tests {
    use crate::{Choice, resolve};

    /// Resolving a choice sends nothing.
    fn is_hosted(name: &str, url: Option<&str>, key_env: Option<&str>) -> bool {
        let (name, url, key_env) = (Some(name.into()), url.map(Into::into), key_env.map(Into::into));
        let env = |name: &str| name.ends_with("KEY").then(|| "dummy-key".to_owned());
        resolve(Choice { name, url, key_env, ..Choice::default() }, &env).unwrap().is_hosted()
    }

    #[test]
    fn a_model_is_hosted_unless_its_server_is_the_operators_own() {
        for name in ["claude-next", "gpt-next", "gemini-next", "vendor/next"] {
            assert!(is_hosted(name, None, None), "{name}");
        }
        assert!(!is_hosted("ollama:any", None, None) && !is_hosted("script:turns.json", None, None));
        assert!(!is_hosted("any", Some("http://127.0.0.1:8080/v1"), Some("KEY")));
        assert!(is_hosted("any", Some("https://models.example/v1"), None));
        for url in ["http://192.168.1.9:8000", "http://[fd00::9]:8000", "http://gpu:8000", "http://gpu.local"]
        {
            assert!(!is_hosted("any", Some(url), None) && is_hosted("any", Some(url), Some("KEY")), "{url}");
        }
    }
}
