//! Chooses which of rustls's checks a server's certificate must pass, and explains a refusal. rustls makes every check.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};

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
    /// Without them the connection is only encrypted, and any certificate will do.
    roots: Option<(Roots, Arc<WebPkiServerVerifier>)>,
    /// The login is to be bound to the certificate, so the server must prove that it has the certificate's key.
    binds_channel: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        roots: Option<Roots>,
        binds_channel: bool,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self> {
        let with_verifier = |roots: Roots| -> Result<_> {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.certificates.iter().cloned());
            let verifier =
                WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
                    .with_crls(roots.revocations.clone())
                    .enforce_revocation_expiration()
                    .build()
                    .with_context(|| {
                        format!("the certificates in {} cannot be used", roots.place())
                    })?;
            Ok((roots, verifier))
        };
        Ok(Self {
            roots: roots.map(with_verifier).transpose()?,
            binds_channel,
            algorithms: provider.signature_verification_algorithms,
        })
    }

    /// rustls cannot read the key of a version 1 certificate. That matters only if something was to be checked.
    fn signature_verdict(
        &self,
        checked: Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        match checked {
            Err(error) if cause_of(&error) == Some(&webpki::Error::UnsupportedCertVersion) => {
                if self.roots.is_none() && !self.binds_channel {
                    Ok(HandshakeSignatureValid::assertion())
                } else {
                    Err(needs_reissue("is of version 1", "HOST"))
                }
            }
            other => other,
        }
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

    fn explain(&self, error: Error, host: &str) -> Error {
        match (&error, cause_of(&error)) {
            (_, Some(webpki::Error::UnsupportedCertVersion)) => {
                needs_reissue("is of version 1", host)
            }
            (_, Some(webpki::Error::CaUsedAsEndEntity)) => needs_reissue(
                "is that of an authority, as a self-signed one usually is",
                host,
            ),
            _ if is_other_name(&error) => needs_reissue(
                &format!(
                    "is not for {host} in its subjectAltName, and a common name does not count"
                ),
                host,
            ),
            (
                Error::InvalidCertificate(
                    CertificateError::UnknownIssuer | CertificateError::BadSignature,
                ),
                _,
            ) => refusal(format!(
                "is not signed by any in {}; sslrootcert names the file of its issuer",
                self.place()
            )),
            _ => error,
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
        let Some((roots, verifier)) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        match verifier.verify_server_cert(certificate, intermediates, host, ocsp, now) {
            // rustls checks the name last, so the chain is good.
            Err(error) if is_other_name(&error) && !roots.checks_name => {
                Ok(ServerCertVerified::assertion())
            }
            checked => checked.map_err(|error| roots.explain(error, &host.to_str())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature_verdict(crypto::verify_tls12_signature(
            message,
            certificate,
            signed,
            &self.algorithms,
        ))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature_verdict(crypto::verify_tls13_signature(
            message,
            certificate,
            signed,
            &self.algorithms,
        ))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn is_other_name(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
        )
    )
}

/// The reason for a refusal that rustls has no name of its own for.
fn cause_of(error: &Error) -> Option<&webpki::Error> {
    match error {
        Error::InvalidCertificate(CertificateError::Other(cause)) => cause.0.downcast_ref(),
        _ => None,
    }
}

fn needs_reissue(fault: &str, host: &str) -> Error {
    let kind = if host.parse::<std::net::IpAddr>().is_ok() {
        "IP"
    } else {
        "DNS"
    };
    refusal(format!(
        "{fault}. To reissue it, run `openssl req -x509 -key server.key -out server.crt -days 825 -subj /CN={host} \
   -addext subjectAltName={kind}:{host} -addext basicConstraints=critical,CA:FALSE`. Add `-CA root.crt -CAkey root.key` \
   if an authority signs it, or else name the new server.crt as sslrootcert"
    ))
}

fn refusal(fault: String) -> Error {
    let cause: Box<dyn std::error::Error + Send + Sync> =
        format!("the server's certificate {fault}").into();
    Error::Other(OtherError(cause.into()))
}
