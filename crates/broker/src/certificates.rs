//! The host's root certificates, and the run's own authority, whose key never leaves memory.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use provost_core::{ErrorCode, Problem};
use provost_http::{Env, variable};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject},
};

use crate::destination::Host;

/// Where Debian, Fedora, SUSE and Alpine keep their roots.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const PEM_LINE_BYTES: usize = 48;
const VERSIONS: &str = "ring supports the default versions of TLS";

/// Everything is made on first use.
pub(crate) struct Certificates {
    given_roots: Option<PathBuf>,
    client: OnceLock<Arc<ClientConfig>>,
    authority: OnceLock<Authority>,
    bundle: OnceLock<String>,
    /// TLS settings by host. Only hosts that a rule admits are entered, which bounds the map.
    servers: Mutex<HashMap<Host, Arc<ServerConfig>>>,
}

impl Certificates {
    pub(crate) fn new(env: Env) -> Self {
        let (client, authority, bundle, servers) = Default::default();
        Self {
            given_roots: variable(env, "SSL_CERT_FILE").map(Into::into),
            client,
            authority,
            bundle,
            servers,
        }
    }

    pub(crate) fn check_roots(&self) -> Result<(), Problem> {
        match &self.given_roots {
            Some(path) if self.roots().is_empty() => Err(Problem::new(
                ErrorCode::HttpSetup,
                format!("SSL_CERT_FILE names {}, from which no certificate can be read", path.display()),
                "point it at a PEM bundle, or unset it",
            )),
            _ => Ok(()),
        }
    }

    /// Certificates alone, whatever else the file holds.
    fn roots(&self) -> Vec<CertificateDer<'static>> {
        let system = || SYSTEM_BUNDLES.into_iter().map(PathBuf::from).find(|path| path.exists());
        let text = self.given_roots.clone().or_else(system).and_then(|path| std::fs::read(path).ok());
        CertificateDer::pem_slice_iter(&text.unwrap_or_default()).flatten().collect()
    }

    /// What a sandbox trusts: the run's authority and the host's roots.
    pub(crate) fn bundle(&self) -> &str {
        self.bundle.get_or_init(|| {
            let own = self.authority.get_or_init(Authority::new).pem();
            self.roots().iter().fold(own, |bundle, root| bundle + &pem(root))
        })
    }

    pub(crate) fn client(&self) -> Arc<ClientConfig> {
        let make = || {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(self.roots());
            let builder =
                ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
            Arc::new(builder.expect(VERSIONS).with_root_certificates(roots).with_no_client_auth())
        };
        Arc::clone(self.client.get_or_init(make))
    }

    pub(crate) fn server(&self, host: &Host) -> Arc<ServerConfig> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        let make = || self.authority.get_or_init(Authority::new).server(host);
        Arc::clone(servers.entry(host.clone()).or_insert_with(make))
    }
}

pub(crate) struct Authority {
    certificate: CertificateDer<'static>,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub(crate) fn new() -> Self {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, format!("Provost {}", crate::certificates::random_hex()));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = new_key();
        let certificate = params.self_signed(&key).expect("the parameters are valid").into();
        Self { certificate, issuer: Issuer::new(params, key) }
    }

    pub(crate) fn pem(&self) -> String {
        pem(&self.certificate)
    }

    pub(crate) fn server(&self, host: &Host) -> Arc<ServerConfig> {
        let mut params = CertificateParams::new([host.bare()]).expect("a host is written in ASCII");
        params.distinguished_name.push(DnType::CommonName, "Provost's broker");
        // Python's strict verification needs both.
        params.use_authority_key_identifier_extension = true;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = new_key();
        let chain = vec![params.signed_by(&key, &self.issuer).expect("the parameters are valid").into()];
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let config = builder.expect(VERSIONS).with_no_client_auth().with_single_cert(chain, key);
        let mut config = config.expect("the key is the certificate's own");
        config.alpn_protocols = vec![b"http/1.1".into()];
        Arc::new(config)
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("the system gives random bytes")
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc is far slower to build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn pem(certificate: &[u8]) -> String {
    let lines: String =
        certificate.chunks(PEM_LINE_BYTES).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

pub(crate) fn random_hex() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    hex::encode(bytes)
}
