//! Verifies a server's certificate with webpki. `legacy` decides only on the kinds that webpki does not support.

use std::sync::{Arc, OnceLock};

use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::legacy::{self, Chain};
use super::problem::Problem;

type Signed = Result<HandshakeSignatureValid, Error>;

/// The certificates that are trusted.
#[derive(Debug)]
pub struct Roots {
    anchors: RootCertStore,
    encoded: Vec<CertificateDer<'static>>,
    /// For `legacy`. They are parsed only once webpki has refused a server's certificate.
    parsed: OnceLock<Vec<Certificate>>,
}

impl Default for Roots {
    fn default() -> Self {
        Self { anchors: RootCertStore::empty(), encoded: Vec::new(), parsed: OnceLock::new() }
    }
}

impl Roots {
    pub fn add(&mut self, certificate: CertificateDer<'static>) -> Result<(), Error> {
        if !self.encoded.contains(&certificate) {
            self.anchors.add(certificate.clone())?;
            self.encoded.push(certificate);
        }
        Ok(())
    }
}

#[derive(Debug)]
pub struct Verifier {
    pub roots: Arc<Roots>,
    /// The certificate must be for one of these.
    pub names: Vec<ServerName<'static>>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn verify(&self, leaf: &CertificateDer, sent: &[CertificateDer], now: UnixTime) -> Result<(), Problem> {
        let algorithms = self.algorithms.all;
        let modern = ParsedCertificate::try_from(leaf);
        let is_named = (modern.as_ref())
            .is_ok_and(|leaf| self.names.iter().any(|name| verify_server_name(leaf, name).is_ok()));
        let by_webpki = modern.and_then(|leaf| {
            verify_server_cert_signed_by_trust_anchor(&leaf, &self.roots.anchors, sent, now, algorithms)
        });
        if by_webpki.is_ok() && is_named {
            return Ok(());
        }

        let leaf = Certificate::from_der(leaf)?;
        let trusted = self.roots.parsed.get_or_init(|| readable(&self.roots.encoded));
        let sent = readable(sent.get(..legacy::MAX_CHAIN).unwrap_or(sent));
        let chain = Chain { leaf: &leaf, sent: &sent, trusted, now: now.as_secs(), algorithms };
        let has_name = is_named || self.names.iter().any(|name| legacy::has_common_name(&leaf, name));
        let misnamed = || Problem::Name { expected: self.names.clone(), found: legacy::names(&leaf) };
        match by_webpki {
            Ok(()) if !has_name => Err(misnamed()),
            // webpki's refusal stands. The second check only looks for a clearer error message.
            Err(error) if !chain.is_legacy() => Err(chain
                .verify()
                .err()
                .filter(|problem| *problem != Problem::Constrained)
                .unwrap_or(Problem::Other(error))),
            // A common name goes this way too, since webpki does not check it against an authority's name constraints.
            _ => chain.verify().and_then(|()| has_name.then_some(()).ok_or_else(misnamed)),
        }
    }
}

fn readable(certificates: &[CertificateDer]) -> Vec<Certificate> {
    certificates.iter().filter_map(|certificate| Certificate::from_der(certificate).ok()).collect()
}

/// rustls reports a weak key as a bad signature. This names the real cause.
fn explain_weak_key(leaf: &CertificateDer, error: Error) -> Error {
    let problem = Certificate::from_der(leaf).ok().and_then(|leaf| legacy::check_key(&leaf).err());
    problem.map_or(error, Error::from)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        sent: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify(leaf, sent, now)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        let mapped = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        // For TLS 1.2, rustls can check a signature only with a certificate that webpki parses.
        if ParsedCertificate::try_from(leaf).is_err()
            && let (Ok(leaf), Some((_, algorithms))) = (Certificate::from_der(leaf), mapped)
            && legacy::has_signed(&leaf, algorithms.iter().copied(), message, signed.signature())
        {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, leaf, signed, &self.algorithms)
            .map_err(|error| explain_weak_key(leaf, error))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        let key = ParsedCertificate::try_from(leaf).map(|leaf| leaf.subject_public_key_info());
        let key = key.or_else(|error| {
            Certificate::from_der(leaf).ok().and_then(|leaf| legacy::public_key(&leaf)).ok_or(error)
        })?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
            .map_err(|error| explain_weak_key(leaf, error))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// For `rejectUnauthorized: false`. It skips the signatures too, since they prove nothing for an unverified key.
#[derive(Debug)]
pub struct Unchecked(pub WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Unchecked {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Signed {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Signed {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        [self.0.supported_schemes(), vec![SignatureScheme::ECDSA_NISTP521_SHA512]].concat()
    }
}
