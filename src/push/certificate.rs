//! Checks a server's certificate.
//!
//! rustls keeps to the rules of the web. PostgreSQL's manual has its readers make certificates that break them: of
//! version 1, self-signed, or with the host only in the common name. Those are accepted from the user's own roots.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm,
    UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub struct Roots {
    pub certificates: Vec<CertificateDer<'static>>,
    /// None for the system's.
    pub file: Option<PathBuf>,
    pub checks_name: bool,
    pub revocations: Vec<CertificateRevocationListDer<'static>>,
}

#[derive(Debug)]
pub struct Verifier {
    /// Without them, any certificate will do.
    roots: Option<(Roots, Arc<WebPkiServerVerifier>)>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(roots: Option<Roots>, provider: &Arc<CryptoProvider>) -> Result<Self> {
        let with_verifier = |mut roots: Roots| -> Result<_> {
            roots
                .certificates
                .retain(|root| parse(root).is_none_or(|root| is_current(&root, UnixTime::now())));
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.certificates.iter().cloned());
            let verifier =
                WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
                    .with_crls(roots.revocations.clone())
                    .enforce_revocation_expiration()
                    .build()
                    .with_context(|| {
                        format!(
                            "the certificates in {} have expired or cannot be used",
                            roots.place()
                        )
                    })?;
            Ok((roots, verifier))
        };
        Ok(Self {
            roots: roots.map(with_verifier).transpose()?,
            algorithms: provider.signature_verification_algorithms,
        })
    }

    /// Whether the certificate is itself one of the user's roots, or is of version 1 and signed by one.
    fn is_vouched_for(
        &self,
        der: &CertificateDer<'_>,
        roots: &Roots,
        now: UnixTime,
    ) -> Option<bool> {
        let certificate = parse(der).filter(|certificate| is_current(certificate, now))?;
        let body = &certificate.tbs_certificate;
        let algorithm = contents(&certificate.signature_algorithm)?;
        let signed = body.to_der().ok()?;
        let is_issuer = |root: Certificate| {
            let fitting = self
                .algorithms
                .all
                .iter()
                .filter(|known| *known.signature_alg_id() == *algorithm);
            root.tbs_certificate.subject == body.issuer
                && has_signed(&root, fitting, &signed, certificate.signature.raw_bytes())
        };
        let mut issuers = roots.certificates.iter().filter_map(parse);
        Some(
            roots.certificates.contains(der)
                || (body.version == Version::V1 && issuers.any(is_issuer)),
        )
    }
}

impl Roots {
    fn place(&self) -> String {
        self.file
            .as_ref()
            .map_or("the system's store".into(), |file| {
                file.display().to_string()
            })
    }

    /// Only rustls enforces limits on the names that an issuer may certify.
    fn allow_old_forms(&self, intermediates: &[CertificateDer<'_>]) -> bool {
        let is_unlimited = |der| {
            parse(der)
                .is_some_and(|issuer| !has_extension(&issuer, rfc5280::ID_CE_NAME_CONSTRAINTS))
        };
        self.file.is_some()
            && self
                .certificates
                .iter()
                .chain(intermediates)
                .all(is_unlimited)
    }

    fn explain(&self, error: Error, certificate: &CertificateDer<'_>) -> Error {
        let place = self.place();
        match error {
            Error::InvalidCertificate(
                CertificateError::UnknownIssuer | CertificateError::BadSignature,
            ) => refusal(format!(
                "is not signed by any in {place}; sslrootcert names the file of its issuer"
            )),
            _ if version_1(certificate).is_some() => refusal(format!(
                "is of version 1, so it must be current and signed directly by one in {place}, with no revocation list"
            )),
            Error::InvalidCertificate(CertificateError::Other(cause)) => refusal(format!(
                "cannot be traced to one in {place} ({cause}); if it is self-signed, name it as sslrootcert"
            )),
            error => error,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let Some((roots, verifier)) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        let allows_old_forms = roots.allow_old_forms(intermediates);
        match verifier.verify_server_cert(certificate, intermediates, host, ocsp, now) {
            // The name is checked last, so the chain is good.
            Ok(_)
            | Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {}
            Err(_)
                if allows_old_forms
                    && roots.revocations.is_empty()
                    && self.is_vouched_for(certificate, roots, now) == Some(true) => {}
            Err(error) => return Err(roots.explain(error, certificate)),
        }
        let lists_host = ParsedCertificate::try_from(certificate)
            .is_ok_and(|parsed| rustls::client::verify_server_name(&parsed, host).is_ok());
        if !roots.checks_name
            || lists_host
            || (allows_old_forms && has_common_name(certificate, &host.to_str()))
        {
            return Ok(ServerCertVerified::assertion());
        }
        Err(refusal(format!(
            "is not for {}; to check only its issuer, give sslrootcert with sslmode=require",
            host.to_str()
        )))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(old) = version_1(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        };
        let schemes = self
            .algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme);
        has_signed(
            &old,
            schemes.flat_map(|(_, algorithms)| *algorithms),
            message,
            signed.signature(),
        )
        .then(HandshakeSignatureValid::assertion)
        .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match version_1(certificate)
            .and_then(|old| old.tbs_certificate.subject_public_key_info.to_der().ok())
        {
            Some(key) => crypto::verify_tls13_signature_with_raw_key(
                message,
                &key.into(),
                signed,
                &self.algorithms,
            ),
            None => crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn refusal(fault: String) -> Error {
    let cause: Box<dyn std::error::Error + Send + Sync> =
        format!("the server's certificate {fault}").into();
    Error::Other(OtherError(cause.into()))
}

fn parse(der: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::from_der(der).ok()
}

fn version_1(der: &CertificateDer<'_>) -> Option<Certificate> {
    parse(der).filter(|certificate| certificate.tbs_certificate.version == Version::V1)
}

fn is_current(certificate: &Certificate, now: UnixTime) -> bool {
    let validity = certificate.tbs_certificate.validity;
    let [first, last] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    (first..=last).contains(&now.as_secs())
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    extensions.any(|extension| extension.extn_id == id)
}

/// It counts only where the certificate lists no other names.
fn has_common_name(der: &CertificateDer<'_>, host: &str) -> bool {
    let Some(certificate) =
        parse(der).filter(|parsed| !has_extension(parsed, rfc5280::ID_CE_SUBJECT_ALT_NAME))
    else {
        return false;
    };
    let wildcard = host
        .split_once('.')
        .map(|(_, domain)| format!("*.{domain}"));
    let mut parts = certificate
        .tbs_certificate
        .subject
        .0
        .iter()
        .flat_map(|part| part.0.iter());
    parts
        .find(|part| part.oid == rfc4519::COMMON_NAME)
        .is_some_and(|name| {
            let mut fitting = wildcard.as_deref().into_iter().chain([host]);
            fitting.any(|fits| name.value.value().eq_ignore_ascii_case(fits.as_bytes()))
        })
}

fn has_signed<'a>(
    signer: &Certificate,
    algorithms: impl Iterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let kind = contents(&key.algorithm);
    algorithms
        .filter(|algorithm| Some(&*algorithm.public_key_alg_id()) == kind.as_deref())
        .any(|algorithm| {
            algorithm
                .verify_signature(key.subject_public_key.raw_bytes(), message, signature)
                .is_ok()
        })
}

/// DER without its tag and length, which is how rustls names algorithms.
fn contents(value: &impl EncodeValue) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    value.encode_value(&mut bytes).ok().map(|()| bytes)
}
