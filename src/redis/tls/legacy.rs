//! Verifies the certificates that OpenSSL and Node.js accept, and webpki refuses by design: X.509 version 1, a server's
//! certificate that is marked as an authority or is itself the trusted one, and a name that stands only in the subject.
//! Self-made certificates for Redis are often of these kinds.
//!
//! x509-cert parses them and webpki checks each signature. The rules for the chain are here. Whatever they do not
//! cover, such as a name constraint, is refused.

use std::net::IpAddr;

use tokio_rustls::rustls::pki_types::{ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::RawPublicKeyEntity;
use x509_cert::der::oid::db::{rfc5280, rfc5912};
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{self, Any, Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAltName};
use x509_cert::{Certificate, Version};

use super::problem::Problem;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// Bounds the work that a server can cause.
pub const MAX_CHAIN: usize = 6;
/// The encoded size of an RSA key with 2,048 bits, without its exponent.
const MIN_RSA_KEY_BYTES: usize = 265;
/// The extensions that may be marked as critical.
const UNDERSTOOD: [ObjectIdentifier; 5] = [
    BasicConstraints::OID,
    KeyUsage::OID,
    ExtendedKeyUsage::OID,
    SubjectAltName::OID,
    rfc5280::ID_CE_CERTIFICATE_POLICIES,
];
/// The forerunner of the extended key usage. Redis's own script marks a client's certificate with it.
const NETSCAPE_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");
const NETSCAPE_SERVER: u8 = 0x40;

pub struct Chain<'a> {
    pub leaf: &'a Certificate,
    /// The intermediate certificates that the server sent.
    pub sent: &'a [Certificate],
    pub trusted: &'a [Certificate],
    /// In seconds since 1970.
    pub now: u64,
    pub algorithms: &'static [Algorithm],
}

impl Chain<'_> {
    pub fn is_legacy(&self) -> bool {
        let is_authority = matches!(extension(self.leaf), Ok(Some(BasicConstraints { ca: true, .. })));
        self.leaf.tbs_certificate().version() == Version::V1 || is_authority || self.is_trusted_itself()
    }

    /// Checks everything but the name.
    pub fn verify(&self) -> Result<(), Problem> {
        self.check_common(self.leaf)?;
        check_server(self.leaf)?;
        if self.is_trusted_itself() {
            return Ok(());
        }
        let mut current = self.leaf;
        for below in 0..MAX_CHAIN {
            // Every certificate with the issuer's name is tried, since an expired one may be listed beside its renewal.
            let issuer_among = |candidates, is_trusted| {
                let named = <[Certificate]>::iter(candidates).filter(|candidate| {
                    candidate.tbs_certificate().subject() == current.tbs_certificate().issuer()
                        && (is_trusted || !is_self_issued(candidate))
                });
                let checked = named
                    .map(|issuer| self.check_issuer(issuer, current, below, is_trusted).map(|()| issuer));
                checked.filter(|checked| checked != &Err(Problem::Untrusted)).reduce(Result::or)
            };
            current = match (issuer_among(self.trusted, true), issuer_among(self.sent, false)) {
                (Some(Ok(_)), _) => return Ok(()),
                (_, Some(issuer)) | (Some(issuer), None) => issuer?,
                (None, None) => break,
            };
        }
        Err(if is_self_issued(self.leaf) { Problem::SelfSigned } else { Problem::Untrusted })
    }

    fn is_trusted_itself(&self) -> bool {
        is_self_issued(self.leaf) && self.trusted.contains(self.leaf)
    }

    /// `below` is the number of authorities between `issuer` and the leaf.
    fn check_issuer(
        &self,
        issuer: &Certificate,
        of: &Certificate,
        below: usize,
        is_trusted: bool,
    ) -> Result<(), Problem> {
        check_key(issuer)?;
        let signed_with = Any::encode_from(of.tbs_certificate().signature())?;
        let fitting =
            self.algorithms.iter().copied().filter(|known| *known.signature_alg_id() == *signed_with.value());
        if fitting.clone().next().is_none() {
            return Err(Problem::WeakSignature);
        }
        if !has_signed(issuer, fitting, &of.tbs_certificate().to_der()?, of.signature().raw_bytes()) {
            return Err(Problem::Untrusted);
        }
        let may_sign = extension::<KeyUsage>(issuer)?.map(|usage| usage.key_cert_sign());
        let is_authority = match extension::<BasicConstraints>(issuer)? {
            Some(limits) => limits.ca && limits.path_len_constraint.is_none_or(|most| below <= most.into()),
            // A version 1 root has no extension with which to say that it is an authority.
            None => {
                let is_old = issuer.tbs_certificate().version() == Version::V1;
                is_trusted && is_self_issued(issuer) && (is_old || may_sign.is_some())
            }
        };
        if !is_authority || may_sign == Some(false) {
            return Err(Problem::NoAuthority);
        }
        self.check_common(issuer)
    }

    /// The checks that apply to every certificate of a chain.
    fn check_common(&self, certificate: &Certificate) -> Result<(), Problem> {
        check_key(certificate)?;
        let content = certificate.tbs_certificate();
        let (from, until) = (content.validity().not_before, content.validity().not_after);
        if !(from.to_unix_duration().as_secs()..=until.to_unix_duration().as_secs()).contains(&self.now) {
            let (from, until) = (from.to_date_time().to_string(), until.to_date_time().to_string());
            return Err(Problem::Time { subject: content.subject().to_string(), from, until });
        }
        for found in content.extensions().into_iter().flatten() {
            if found.extn_id == rfc5280::ID_CE_NAME_CONSTRAINTS {
                return Err(Problem::Constrained);
            }
            if found.critical && !UNDERSTOOD.contains(&found.extn_id) {
                return Err(Problem::Extension(found.extn_id.to_string()));
            }
        }
        match extension::<ExtendedKeyUsage>(certificate)? {
            Some(purposes) if !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => Err(Problem::Purpose),
            _ => Ok(()),
        }
    }
}

fn check_server(leaf: &Certificate) -> Result<(), Problem> {
    let has_usage = extension::<KeyUsage>(leaf)?
        .is_none_or(|usage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement());
    let has_type = (leaf.tbs_certificate().extensions().into_iter().flatten())
        .filter(|found| found.extn_id == NETSCAPE_TYPE)
        .all(|found| matches!(found.extn_value.as_bytes(), [_, _, _, bits] if bits & NETSCAPE_SERVER != 0));
    if has_usage && has_type { Ok(()) } else { Err(Problem::Purpose) }
}

pub fn check_key(certificate: &Certificate) -> Result<(), Problem> {
    let key = certificate.tbs_certificate().subject_public_key_info();
    let is_short = key.subject_public_key.raw_bytes().len() < MIN_RSA_KEY_BYTES;
    if key.algorithm.oid == rfc5912::RSA_ENCRYPTION && is_short { Err(Problem::WeakKey) } else { Ok(()) }
}

pub fn has_signed(
    signer: &Certificate,
    mut algorithms: impl Iterator<Item = Algorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let Some(key) = public_key(signer) else { return false };
    RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        algorithms.any(|algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    })
}

pub fn public_key(certificate: &Certificate) -> Option<SubjectPublicKeyInfoDer<'static>> {
    certificate.tbs_certificate().subject_public_key_info().to_der().ok().map(Into::into)
}

/// As in Node, a common name never stands for an IP address.
pub fn has_common_name(leaf: &Certificate, name: &ServerName) -> bool {
    let ServerName::DnsName(name) = name else { return false };
    let name = name.as_ref().trim_end_matches('.');
    common_name(leaf).is_some_and(|common| match common.trim_end_matches('.').strip_prefix("*.") {
        Some(domain) => {
            domain.contains('.')
                && name.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
        }
        None => common.trim_end_matches('.').eq_ignore_ascii_case(name),
    })
}

/// The common name counts only in a certificate that lists no host name.
fn common_name(leaf: &Certificate) -> Option<String> {
    let listed = extension::<SubjectAltName>(leaf).ok()?.unwrap_or_default().0;
    let has_host = listed.iter().any(|name| matches!(name, GeneralName::DnsName(_)));
    leaf.tbs_certificate().subject().common_name().ok()?.filter(|_| !has_host).map(String::from)
}

/// The certificate's names for an error message, as `openssl` writes them.
pub fn names(leaf: &Certificate) -> Vec<String> {
    let listed = extension::<SubjectAltName>(leaf).ok().flatten().unwrap_or_default().0;
    let shown = listed.iter().filter_map(|name| match name {
        GeneralName::DnsName(host) => Some(format!("DNS:{host}")),
        GeneralName::IpAddress(bytes) => {
            let short = <[u8; 4]>::try_from(bytes.as_bytes()).map(IpAddr::from);
            let address = short.or(<[u8; 16]>::try_from(bytes.as_bytes()).map(IpAddr::from));
            address.ok().map(|address| format!("IP:{address}"))
        }
        _ => None,
    });
    shown.chain(common_name(leaf).map(|name| format!("CN={name}"))).collect()
}

fn is_self_issued(certificate: &Certificate) -> bool {
    certificate.tbs_certificate().subject() == certificate.tbs_certificate().issuer()
}

/// Fails for an extension that is malformed, or given twice.
fn extension<'a, T>(certificate: &'a Certificate) -> der::Result<Option<T>>
where
    T: Decode<'a, Error = der::Error> + AssociatedOid,
{
    Ok(certificate.tbs_certificate().get_extension()?.map(|(_, found)| found))
}
