//! Loads the certificate and the key for HTTPS.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

pub fn server_config(certificate: &Path, key: &Path) -> Result<ServerConfig> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.with_context(|| format!("{} (EBBTIDE_TLS_CERT) cannot be read as PEM", certificate.display()))?;
    // The parser's error may quote a line of the key.
    let unreadable = |_| anyhow!("{} (EBBTIDE_TLS_KEY) cannot be read, or has no private key in PEM", key.display());
    let key = PrivateKeyDer::from_pem_file(key).map_err(unreadable)?;
    let provider = CryptoProvider::get_default().context("no cryptography is installed")?.clone();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key);
    config.context("EBBTIDE_TLS_CERT and EBBTIDE_TLS_KEY do not make a pair")
}
