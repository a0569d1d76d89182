//! TLS, as libpq's parameters and files ask for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use postgres::config::SslMode;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificate::{Roots, Verifier};
use super::settings::Settings;

pub struct Tls {
    mode: SslMode,
    trust: Trust,
    revocations: Option<PathBuf>,
    identity: Option<Identity>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
    is_direct: bool,
    binds_channel: bool,
}

/// Whose certificates are accepted.
enum Trust {
    /// Encrypts, but does not check who answers.
    Anyone,
    System,
    File {
        roots: PathBuf,
        checks_name: bool,
    },
}

/// The client's own certificate.
struct Identity {
    certificate: PathBuf,
    key: Option<PathBuf>,
    /// Else it merely lies in libpq's folder, and may be meant for another server.
    is_named: bool,
}

impl Tls {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let (mode, checks_name) = match settings.get("sslmode") {
            Some("disable") => (SslMode::Disable, false),
            None | Some("allow" | "prefer") => (SslMode::Prefer, false),
            Some("require") => (SslMode::Require, false),
            Some("verify-ca" | "verify-full") => (SslMode::Require, true),
            Some(_) => return Err("unknown sslmode; expected one of: disable, prefer, require, verify-ca, verify-full".into()),
        };
        let named_roots = settings.get("sslrootcert");
        let trust = match settings.file("sslrootcert", ".postgresql/root.crt") {
            _ if named_roots == Some("system") => Trust::System,
            // Where the standard file does not fit the server, libpq's `prefer` goes on in plain text.
            Some(_) if named_roots.is_none() && mode == SslMode::Prefer => Trust::Anyone,
            Some(roots) => Trust::File { roots, checks_name },
            None if checks_name => Trust::System,
            None => Trust::Anyone,
        };
        let certificate = if settings.get("sslcertmode") == Some("disable") {
            None
        } else {
            settings.file("sslcert", ".postgresql/postgresql.crt")
        };
        let identity = certificate.map(|certificate| Identity {
            certificate,
            key: settings.file("sslkey", ".postgresql/postgresql.key"),
            is_named: settings.get("sslcert").is_some(),
        });
        Ok(Self {
            mode,
            trust,
            revocations: settings.file("sslcrl", ".postgresql/root.crl"),
            identity,
            versions: versions(settings)?,
            sends_name: settings.get("sslsni") != Some("0"),
            is_direct: settings.get("sslnegotiation") == Some("direct"),
            binds_channel: settings.get("channel_binding") == Some("require"),
        })
    }

    pub fn mode(&self) -> SslMode {
        self.mode
    }

    /// No file is read for a connection that has no TLS.
    pub fn connector(&self, mode: SslMode) -> Result<MakeRustlsConnect> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let is_used = mode != SslMode::Disable;
        let roots = if is_used { self.roots()? } else { None };
        let mut config = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(
                roots,
                self.binds_channel,
                &provider,
            )?))
            .with_no_client_auth();
        if is_used && let Some(identity) = &self.identity {
            match identity.load(&provider) {
                Ok(key) => config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key)),
                Err(error) if identity.is_named => return Err(error),
                Err(_) => {}
            }
        }
        config.enable_sni = self.sends_name;
        config
            .alpn_protocols
            .extend(self.is_direct.then(|| b"postgresql".to_vec()));
        Ok(MakeRustlsConnect::new(config))
    }

    fn roots(&self) -> Result<Option<Roots>> {
        let (certificates, file, checks_name) = match &self.trust {
            Trust::Anyone => return Ok(None),
            Trust::System => (rustls_native_certs::load_native_certs().certs, None, true),
            Trust::File { roots, checks_name } => (
                read_all(roots, "certificate", "sslrootcert")?,
                Some(roots.clone()),
                *checks_name,
            ),
        };
        let revocations = self
            .revocations
            .as_deref()
            .map(|file| read_all(file, "revocation list", "sslcrl"));
        Ok(Some(Roots {
            certificates,
            file,
            checks_name,
            revocations: revocations.transpose()?.unwrap_or_default(),
        }))
    }
}

impl Identity {
    fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey> {
        let chain = read_all(&self.certificate, "certificate", "sslcert")?;
        let file = self
            .key
            .as_ref()
            .context("sslcert is given without sslkey")?;
        let key = PrivateKeyDer::from_pem_file(file).with_context(|| {
            format!(
                "cannot read a key in {} (sslkey); it must be PEM, with no passphrase",
                file.display()
            )
        })?;
        Ok(CertifiedKey::new(
            chain,
            provider.key_provider.load_private_key(key)?,
        ))
    }
}

fn read_all<T: PemObject>(file: &Path, what: &str, parameter: &str) -> Result<Vec<T>> {
    let all: Vec<T> = T::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| {
            format!(
                "cannot read the {what}s in {} ({parameter})",
                file.display()
            )
        })?;
    ensure!(
        !all.is_empty(),
        "{} ({parameter}) holds no {what} in PEM form",
        file.display()
    );
    Ok(all)
}

fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    const NAMES: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
    let minor = |name, default| {
        let given = settings.get(name).unwrap_or(default);
        let position = NAMES
            .iter()
            .position(|known| known.eq_ignore_ascii_case(given));
        position.ok_or_else(|| format!("unknown {name}; expected TLSv1.2 or TLSv1.3"))
    };
    let allowed = minor("ssl_min_protocol_version", "TLSv1.2")?
        ..=minor("ssl_max_protocol_version", "TLSv1.3")?;
    let versions: Vec<_> = [(2, &TLS12), (3, &TLS13)]
        .into_iter()
        .filter_map(|(minor, version)| allowed.contains(&minor).then_some(version))
        .collect();
    if versions.is_empty() {
        return Err("ssl_max_protocol_version allows neither TLSv1.2 nor TLSv1.3".into());
    }
    Ok(versions)
}
