//! Sets up the HTTP client for one endpoint: TLS, the proxy and the kept connection.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use provost_core::{ErrorCode, Problem};
use reqwest::{NoProxy, Proxy, Url, header::HeaderMap, redirect, retry};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::{Env, is_local, variable};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Routers forget a quiet connection without telling either end, some after a minute.
const MAX_IDLE: Duration = Duration::from_secs(50);

pub fn client(url: &Url, headers: HeaderMap, env: Env) -> Result<reqwest::Client, Problem> {
    let proxy = proxy_for(url, env)?;
    let uses_tls = url.scheme() == "https" || proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
    let mut builder = builder(headers, uses_tls)?;
    if let Some(proxy) = proxy {
        let exempt = proxy_exemptions(env).and_then(|list| NoProxy::from_string(&list));
        builder = builder.proxy(Proxy::all(proxy).map_err(failed)?.no_proxy(exempt));
    }
    builder.build().map_err(failed)
}

/// A client for `url` that connects only to `addresses`, and afresh for each request. A failure to connect
/// is then the one sure sign that nothing was sent.
pub fn pinned_client(
    url: &Url,
    headers: HeaderMap,
    addresses: &[SocketAddr],
) -> Result<reqwest::Client, Problem> {
    let host = url.host_str().unwrap_or_default();
    // The URL's own port and address would be used, whatever the list says.
    let literal = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().ok();
    let fits = |address: &SocketAddr| {
        url.port_or_known_default() == Some(address.port())
            && literal.is_none_or(|ip| ip.to_canonical() == address.ip())
    };
    if addresses.is_empty() || !addresses.iter().all(fits) {
        return Err(Problem::new(
            ErrorCode::HttpSetup,
            format!("the addresses that were checked are not those of {host}"),
            "",
        ));
    }
    let builder = builder(headers, url.scheme() == "https")?;
    builder.resolve_to_addrs(host, addresses).pool_max_idle_per_host(0).build().map_err(failed)
}

fn builder(headers: HeaderMap, uses_tls: bool) -> Result<reqwest::ClientBuilder, Problem> {
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(tls(uses_tls)?)
        .default_headers(headers)
        .retry(retry::never())
        // A redirect would take the key to a server that the operator did not name.
        .redirect(redirect::Policy::none())
        .no_proxy()
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(MAX_IDLE))
}

fn failed(error: reqwest::Error) -> Problem {
    Problem::new(
        ErrorCode::HttpSetup,
        format!("cannot set up HTTP: {}", error.without_url()),
        "check the proxy variables",
    )
}

/// Reading the system's root certificates takes milliseconds, so plain HTTP goes without.
fn tls(with_roots: bool) -> Result<ClientConfig, Problem> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc is far slower to build")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS");
    if !with_roots {
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }
    let builder = builder.with_platform_verifier().map_err(|error| {
        Problem::new(
            ErrorCode::HttpSetup,
            format!("cannot load the system's root certificates: {error}"),
            "install the `ca-certificates` package, or point SSL_CERT_FILE at a bundle",
        )
    })?;
    Ok(builder.with_no_client_auth())
}

fn proxy_for(url: &Url, env: Env) -> Result<Option<Url>, Problem> {
    if is_local(url) { Ok(None) } else { proxy(url.scheme(), env) }
}

/// The list of hosts that are reached without the operator's proxy.
pub fn proxy_exemptions(env: Env) -> Option<String> {
    first_set(env, &["NO_PROXY", "no_proxy"]).map(|(_, list)| list)
}

/// The operator's proxy for URLs with this scheme.
pub fn proxy(scheme: &str, env: Env) -> Result<Option<Url>, Problem> {
    let names = if scheme == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    let Some((name, address)) = first_set(env, &names) else {
        return Ok(None);
    };
    let address = if address.contains("://") { address } else { format!("http://{address}") };
    match Url::parse(&address) {
        Ok(proxy) if matches!(proxy.scheme(), "http" | "https") => Ok(Some(proxy)),
        // The value is not repeated, since it may hold a password.
        _ => Err(Problem::new(
            ErrorCode::HttpSetup,
            format!("{name} is not the address of an HTTP proxy"),
            "write it as http://HOST:PORT, or unset it",
        )),
    }
}

fn first_set(env: Env, names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|name| Some((*name, variable(env, name)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(url: &str, name: &str, value: &str) -> Result<Option<String>, Problem> {
        let env = |asked: &str| (asked == name).then(|| value.to_owned());
        proxy_for(&url.parse().unwrap(), &env).map(|proxy| proxy.map(String::from))
    }

    #[test]
    fn the_proxy_follows_the_scheme() {
        let found = Ok(Some("http://proxy.invalid:3128/".to_owned()));
        assert_eq!(proxy("https://model.invalid", "HTTPS_PROXY", "proxy.invalid:3128"), found);
        assert_eq!(proxy("http://model.invalid", "http_proxy", "http://proxy.invalid:3128"), found);
        assert_eq!(proxy("http://model.invalid", "HTTPS_PROXY", "proxy.invalid:3128"), Ok(None));
    }

    #[test]
    fn this_machine_is_never_reached_through_a_proxy() {
        for host in ["127.0.0.1", "127.8.0.1", "localhost", "a.localhost", "[::1]", "0.0.0.0"] {
            assert_eq!(proxy(&format!("https://{host}"), "HTTPS_PROXY", "proxy.invalid"), Ok(None), "{host}");
        }
    }

    #[test]
    fn an_unusable_proxy_is_named_but_not_repeated() {
        let error = proxy("https://model.invalid", "HTTPS_PROXY", "socks5://me:hunter2@proxy.invalid");
        assert_eq!(error.unwrap_err().message, "HTTPS_PROXY is not the address of an HTTP proxy");
    }
}
