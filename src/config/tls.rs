//! Reads the TLS settings, of the data nodes and of the Sentinels, from PEM text or files.

use serde::Deserialize;
use serde_json::Value;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};

use crate::error::{Error, Result};
use crate::model::Fields;
use crate::redis::{Roots, Target, Tls};

/// Gives the roots that Node trusts, as PEM text. It is called only when they are needed.
pub type NodeRoots<'a> = &'a dyn Fn() -> String;

const KEYS: [&str; 5] = ["ca", "cert", "key", "servername", "rejectUnauthorized"];

/// An option, and the variable for each of `KEYS`.
type Names = (&'static str, [&'static str; 5]);

const OF_NODES: Names = (
    "tls",
    [
        "QUEUE_TLS_CA_FILE",
        "QUEUE_TLS_CERT_FILE",
        "QUEUE_TLS_KEY_FILE",
        "QUEUE_TLS_SERVERNAME",
        "QUEUE_TLS_REJECT_UNAUTHORIZED",
    ],
);
const OF_SENTINELS: Names = (
    "sentinelTls",
    [
        "QUEUE_SENTINEL_TLS_CA_FILE",
        "QUEUE_SENTINEL_TLS_CERT_FILE",
        "QUEUE_SENTINEL_TLS_KEY_FILE",
        "QUEUE_SENTINEL_TLS_SERVERNAME",
        "QUEUE_SENTINEL_TLS_REJECT_UNAUTHORIZED",
    ],
);

/// Returns the TLS of the data nodes and that of the Sentinels. The Sentinels use `tls` too, unless they have
/// settings of their own.
pub fn read(
    fields: &Fields,
    target: &Target,
    node_roots: NodeRoots,
    warnings: &mut Vec<String>,
) -> Result<(Option<Tls>, Option<Tls>)> {
    let (common, own) = (Section::of(fields, OF_NODES)?, Section::of(fields, OF_SENTINELS)?);
    let has_own = own.first_set().is_some();
    let is_common_used = target.tls || (target.sentinel_tls && !has_own);
    let common =
        common.build_if(is_common_used, "the URL has no TLS: start it with rediss", node_roots, warnings)?;
    let unused = "the URL has no Sentinels with TLS: start it with rediss+sentinel, or add ?sentinelTls=true";
    let own = own.build_if(target.sentinel_tls && has_own, unused, node_roots, warnings)?;
    Ok((common.clone().filter(|_| target.tls), own.or(common).filter(|_| target.sentinel_tls)))
}

struct Section<'a> {
    fields: Fields<'a>,
    option: &'static str,
    variables: [&'static str; 5],
}

impl<'a> Section<'a> {
    fn of(fields: &Fields<'a>, (option, variables): Names) -> Result<Self> {
        Ok(Self { fields: fields.nested(option, &KEYS)?, option, variables })
    }

    /// The name of the option or variable that sets `key`, if one does.
    fn source(&self, key: &str, variable: &str) -> Option<String> {
        let given = self.fields.given(key).map(|_| format!("{}.{key}", self.option));
        given.or_else(|| self.fields.variable(variable).map(|_| variable.to_owned()))
    }

    fn first_set(&self) -> Option<String> {
        KEYS.iter().zip(self.variables).find_map(|(key, variable)| self.source(key, variable))
    }

    fn build_if(
        &self,
        is_used: bool,
        why_not: &str,
        node_roots: NodeRoots,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Tls>> {
        match self.first_set() {
            _ if is_used => self.build(node_roots, warnings).map(Some),
            Some(source) => Err(Error::option(format!("{source} is set, but {why_not}"))),
            None => Ok(None),
        }
    }

    fn build(&self, node_roots: NodeRoots, warnings: &mut Vec<String>) -> Result<Tls> {
        let [ca_file, cert_file, key_file, name_variable, _] = self.variables;
        let ca = self.pem("ca", ca_file)?;
        let roots = match (self.unverified_by(ca.is_some())?, ca.as_ref().map(Pem::roots).transpose()?) {
            (None, given) => Some(given.unwrap_or_else(|| default_roots(&self.fields, node_roots, warnings))),
            (Some(source), _) => {
                warnings.push(format!(
                    "does not verify the server's TLS certificate, as {source} asks: whoever can intercept the \
                     connection can read the password and the messages"
                ));
                None
            }
        };
        let name_of = |text: &str| ServerName::try_from(text.trim().to_owned()).ok();
        let accepted = || "a host name, without a port".to_owned();
        let name =
            self.fields.text_that("servername", name_variable, accepted, |text| name_of(text).is_some())?;
        let tls = Tls::new(roots, name.as_deref().and_then(name_of));
        match (self.pem("cert", cert_file)?, self.pem("key", key_file)?) {
            (None, None) => Ok(tls),
            (Some(cert), Some(key)) => {
                let private = PrivateKeyDer::from_pem_slice(&key.text)
                    .map_err(|_| key.refuse("must hold a private key in PEM form, without a passphrase"))?;
                tls.presenting(cert.certificates()?, private)
                    .map_err(|error| key.refuse(&format!("does not go with {}: {error}", cert.source)))
            }
            (Some(_), None) => Err(self.fields.missing("key", key_file)),
            (None, Some(_)) => Err(self.fields.missing("cert", cert_file)),
        }
    }

    /// The setting that turns verification off. Node's variable is ignored when a `ca` is given.
    fn unverified_by(&self, has_ca: bool) -> Result<Option<String>> {
        const OF_NODE: &str = "NODE_TLS_REJECT_UNAUTHORIZED";
        let [.., variable] = self.variables;
        Ok(match self.fields.switch("rejectUnauthorized", variable)? {
            Some(false) => self.source("rejectUnauthorized", variable),
            None if !has_ca && self.fields.exact_variable(OF_NODE) == Some("0") => Some(OF_NODE.to_owned()),
            _ => None,
        })
    }

    fn pem(&self, key: &str, variable: &str) -> Result<Option<Pem>> {
        let Some(source) = self.source(key, variable) else { return Ok(None) };
        let text = match (self.fields.given(key), self.fields.variable(variable).unwrap_or_default()) {
            (Some(given), _) => bytes_of(given).ok_or_else(|| {
                Error::option(format!("{source} must be PEM text, as a string or a Buffer"))
            })?,
            (None, path) if path.contains("-----BEGIN") => {
                return Err(Error::option(format!("{variable} must be the path of a file, not PEM text")));
            }
            (None, path) => read_file(variable, path)?,
        };
        Ok(Some(Pem { source, text }))
    }
}

/// Node takes a string, a `Buffer`, or a list of those.
fn bytes_of(given: &Value) -> Option<Vec<u8>> {
    match given {
        Value::String(text) => Some(without_bom(text.as_bytes())),
        Value::Array(parts) => {
            parts.iter().map(bytes_of).collect::<Option<Vec<_>>>().map(|parts| parts.join(&b'\n'))
        }
        // In JSON a `Buffer` has `data`, and any other `Uint8Array` has its bytes by their index.
        _ => {
            let listed =
                given.get("data").cloned().or_else(|| Some(given.as_object()?.values().cloned().collect()));
            Vec::deserialize(listed?).ok().map(|bytes| without_bom(&bytes))
        }
    }
}

fn read_file(variable: &str, path: &str) -> Result<Vec<u8>> {
    let text = std::fs::read(path)
        .map_err(|error| Error::option(format!("{variable}: can not read {path:?}: {error}")))?;
    Ok(without_bom(&text))
}

fn without_bom(text: &[u8]) -> Vec<u8> {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).to_vec()
}

/// The roots of Node and of the system. As in Node, extra ones that can not be read are only a warning.
fn default_roots(fields: &Fields, node_roots: NodeRoots, warnings: &mut Vec<String>) -> Roots {
    const EXTRA: &str = "NODE_EXTRA_CA_CERTS";
    let extra = fields.variable(EXTRA).map(|path| read_file(EXTRA, path)).transpose();
    let extra = extra.inspect_err(|error| warnings.push(format!("ignores {error}"))).ok().flatten();
    let texts = [node_roots().into_bytes(), extra.unwrap_or_default()];
    let of_node = texts.iter().flat_map(|text| CertificateDer::pem_slice_iter(text).flatten());
    let mut roots = Roots::default();
    of_node.chain(rustls_native_certs::load_native_certs().certs).for_each(|root| _ = roots.add(root));
    roots
}

struct Pem {
    /// The option or variable that it came from.
    source: String,
    text: Vec<u8>,
}

impl Pem {
    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        CertificateDer::pem_slice_iter(&self.text)
            .collect::<std::result::Result<Vec<_>, _>>()
            .ok()
            .filter(|certificates| !certificates.is_empty())
            .ok_or_else(|| self.refuse("must hold a certificate in PEM form (-----BEGIN CERTIFICATE-----)"))
    }

    fn roots(&self) -> Result<Roots> {
        let mut roots = Roots::default();
        for certificate in self.certificates()? {
            roots
                .add(certificate)
                .map_err(|error| self.refuse(&format!("holds a broken certificate: {error}")))?;
        }
        Ok(roots)
    }

    fn refuse(&self, problem: &str) -> Error {
        Error::option(format!("{} {problem}", self.source))
    }
}
