//! Builds the TLS settings from PEM text or files. Verification is always on.

use std::sync::Arc;

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::Fields;
use crate::error::{Error, Result};

struct Pem {
    /// The option or variable that it came from.
    source: String,
    text: Vec<u8>,
}

pub fn client_config(fields: &Fields, url_has_tls: bool) -> Result<Option<Arc<ClientConfig>>> {
    let ca = Pem::read(fields, "ca", "QUEUE_TLS_CA_FILE")?;
    let cert = Pem::read(fields, "cert", "QUEUE_TLS_CERT_FILE")?;
    let key = Pem::read(fields, "key", "QUEUE_TLS_KEY_FILE")?;
    if !url_has_tls {
        return match ca.or(cert).or(key) {
            Some(pem) => Err(pem.refuse("is set, but the URL has no TLS: start it with rediss")),
            None => Ok(None),
        };
    }
    // ring has no post-quantum key exchange, but unlike aws-lc it builds everywhere with a C compiler alone.
    #[allow(deprecated)]
    let provider = Arc::new(crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::option(format!("tls: {error}")))?
        .with_root_certificates(roots(ca)?);
    let config = match (cert, key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(cert), Some(key)) => {
            let private = PrivateKeyDer::from_pem_slice(&key.text)
                .map_err(|_| key.refuse("must hold a private key in PEM form, without a passphrase"))?;
            builder
                .with_client_auth_cert(cert.certificates()?, private)
                .map_err(|error| key.refuse(&format!("does not go with {}: {error}", cert.source)))?
        }
        (Some(_), None) => return Err(fields.missing("key", "QUEUE_TLS_KEY_FILE")),
        (None, Some(_)) => return Err(fields.missing("cert", "QUEUE_TLS_CERT_FILE")),
    };
    Ok(Some(Arc::new(config)))
}

fn roots(ca: Option<Pem>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    match ca {
        Some(ca) => {
            for certificate in ca.certificates()? {
                roots
                    .add(certificate)
                    .map_err(|error| ca.refuse(&format!("holds a broken certificate: {error}")))?;
            }
        }
        None => {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
    }
    Ok(roots)
}

impl Pem {
    fn read(fields: &Fields, name: &str, variable: &str) -> Result<Option<Self>> {
        if let Some(text) = fields.text(name)? {
            return Ok(Some(Self::new(format!("tls.{name}"), text.as_bytes())));
        }
        let Some(path) = fields.variable(variable) else { return Ok(None) };
        if path.contains("-----BEGIN") {
            return Err(Error::option(format!("{variable} must be the path of a file, not PEM text")));
        }
        match std::fs::read(path) {
            Ok(text) => Ok(Some(Self::new(variable.to_owned(), &text))),
            Err(error) => Err(Error::option(format!("{variable}: can not read {path:?}: {error}"))),
        }
    }

    fn new(source: String, text: &[u8]) -> Self {
        Self { source, text: text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).to_vec() }
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        CertificateDer::pem_slice_iter(&self.text)
            .collect::<std::result::Result<Vec<_>, _>>()
            .ok()
            .filter(|certificates| !certificates.is_empty())
            .ok_or_else(|| self.refuse("must hold a certificate in PEM form (-----BEGIN CERTIFICATE-----)"))
    }

    fn refuse(&self, problem: &str) -> Error {
        Error::option(format!("{} {problem}", self.source))
    }
}
