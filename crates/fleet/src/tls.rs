//! Whom the clients trust. A server's certificate and name are always checked.

use std::{path::Path, sync::Arc};

use provost_core::{ErrorCode, Problem};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;

/// Reading the system's authorities takes milliseconds, so a client that `is_plain` goes without.
pub(crate) fn client(ca_file: Option<&Path>, is_plain: bool) -> Result<ClientConfig, Problem> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc is far slower to build")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS");
    let builder = match ca_file {
        Some(file) => builder.with_root_certificates(authorities(file)?),
        None if is_plain => builder.with_root_certificates(RootCertStore::empty()),
        None => builder.with_platform_verifier().map_err(|error| {
            let message = format!("cannot load the system's root certificates: {error}");
            Problem::new(
                ErrorCode::BadSettings,
                message,
                "install `ca-certificates`, or set `ca_file` in fleet.toml",
            )
        })?,
    };
    Ok(builder.with_no_client_auth())
}

fn authorities(file: &Path) -> Result<RootCertStore, Problem> {
    let (pem, mut store) = (read(file)?, RootCertStore::empty());
    store.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
    if store.is_empty() { Err(unusable(file, "it holds no certificate")) } else { Ok(store) }
}

pub(crate) fn read(file: &Path) -> Result<Vec<u8>, Problem> {
    std::fs::read(file).map_err(|error| unusable(file, &error.to_string()))
}

fn unusable(file: &Path, why: &str) -> Problem {
    Problem::new(
        ErrorCode::BadSettings,
        format!("{}: {why}", file.display()),
        "`ca_file` in fleet.toml names a PEM file",
    )
}
