//! Why TLS failed, and what to do about it.

use std::sync::Arc;

use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{AlertDescription, CertificateError, Error, OtherError};
use x509_cert::der;

use crate::text::{printable, shorten};

const MAKE_ONE: &str = "a good one comes from `openssl req -x509 -newkey rsa:2048 -sha256 -nodes -days 365 \
    -subj /CN=redis -addext subjectAltName=DNS:<host> -addext basicConstraints=CA:FALSE -keyout redis.key \
    -out redis.crt`, with `-CA ca.crt -CAkey ca.key` for an authority";

/// What is wrong with the server's certificate. Each text follows the words "the server's TLS certificate".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error(
        "is not trusted: its issuer is unknown; tls.ca or QUEUE_TLS_CA_FILE names a private CA, and the server \
         must send any intermediate certificate"
    )]
    Untrusted,
    #[error("is not trusted: it is self-signed; give that very certificate as tls.ca or QUEUE_TLS_CA_FILE")]
    SelfSigned,
    #[error(
        "is for {}, and not for the name {}; if that is your server, set tls.servername or QUEUE_TLS_SERVERNAME \
         to a name of its certificate. An IP address counts only in subjectAltName",
        listed(found.iter().cloned()),
        listed(expected.iter().map(|name| name.to_str().into()))
    )]
    Name { expected: Vec<ServerName<'static>>, found: Vec<String> },
    #[error(
        "has expired or is not valid yet: {} holds from {from} to {until}; renew it, or set this machine's clock",
        listed([subject.clone()].into_iter())
    )]
    Time { subject: String, from: String, until: String },
    #[error("was issued by a certificate that may not issue it; an authority needs basicConstraints=CA:TRUE")]
    NoAuthority,
    #[error("is not meant for a server; it needs extendedKeyUsage=serverAuth, or no limit on its use")]
    Purpose,
    #[error("or its issuer has an RSA key of under 2048 bits, which is too weak; {MAKE_ONE}")]
    WeakKey,
    #[error("is signed with SHA-1, MD5 or another algorithm that is not supported; {MAKE_ONE}")]
    WeakSignature,
    #[error(
        "has an issuer with name constraints, so it must be of version 3, with its names in subjectAltName; \
         {MAKE_ONE}"
    )]
    Constrained,
    #[error("or its issuer has the critical extension {0}, which is not supported; {MAKE_ONE}")]
    Extension(String),
    #[error("can not be read ({0}); {MAKE_ONE}")]
    Unreadable(#[from] der::Error),
    #[error("is not accepted ({0}); {MAKE_ONE}")]
    Other(Error),
}

/// The names come from the server, so they are shortened and made safe to print.
fn listed(names: impl Iterator<Item = String>) -> String {
    match Vec::from_iter(names).join(" or ") {
        none if none.is_empty() => "no name".to_owned(),
        names => printable(&shorten(&names, 200)),
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        CertificateError::Other(OtherError(Arc::new(problem))).into()
    }
}

pub fn describe(error: &Error) -> String {
    const CLIENT: &str = "it may want a client certificate that it trusts (tls.cert, tls.key)";
    match error {
        Error::InvalidCertificate(CertificateError::Other(OtherError(problem)))
            if problem.is::<Problem>() =>
        {
            format!("the server's TLS certificate {problem}")
        }
        Error::InvalidCertificate(_) => {
            format!("the server has not proved that its TLS certificate is its own ({error})")
        }
        Error::AlertReceived(AlertDescription::ProtocolVersion) | Error::PeerIncompatible(_) => {
            format!("the server's TLS is too old ({error}); allow TLSv1.2 or TLSv1.3 in its tls-protocols")
        }
        Error::AlertReceived(AlertDescription::HandshakeFailure) => format!(
            "the server refused TLS ({error}); {CLIENT}. Or it has no cipher with ECDHE and GCM or ChaCha20, or \
             its certificate's key is not RSA, P-256, P-384 or Ed25519"
        ),
        Error::AlertReceived(_) => format!("the server refused TLS ({error}); {CLIENT}"),
        _ => format!("TLS failed ({error}); a server without TLS takes redis://"),
    }
}
