//! A server's URL. Nothing here ever prints its password.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use postgres::config::{Host, SslMode};
use postgres::{Client, Config};

use super::tls::{self, Trust};

const FORM: &str = "expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded";
const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Address {
    config: Config,
    trust: Trust,
}

impl Address {
    /// `sslmode` and `sslrootcert` mean what they mean to `psql`.
    pub fn parse(url: &str, password: Option<&str>) -> Result<Self, String> {
        let (base, options) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", file)) => {
                    roots = Some(file.replace("%2F", "/").replace("%20", " "))
                }
                _ => others.push(option),
            }
        }
        let rest = if others.is_empty() {
            base.to_owned()
        } else {
            format!("{base}?{}", others.join("&"))
        };
        // A stray `@` means that part of the password would be taken for the host, and then be printed.
        let parsed = rest
            .parse::<Config>()
            .ok()
            .filter(|config| !config.get_hosts().is_empty() && base.matches('@').count() < 2);
        let mut config =
            parsed.ok_or_else(|| format!("the server's URL cannot be read; {FORM}"))?;
        match mode {
            None if roots.is_none() => &mut config,
            Some("disable") => config.ssl_mode(SslMode::Disable),
            Some("allow" | "prefer") => config.ssl_mode(SslMode::Prefer),
            None | Some("require" | "verify-ca" | "verify-full") => {
                config.ssl_mode(SslMode::Require)
            }
            Some(_) => {
                return Err("unknown sslmode; expected one of: disable, prefer, require, verify-ca, verify-full".into());
            }
        };
        let trust = match roots {
            Some(file) if file != "system" => Trust::File(PathBuf::from(file)),
            None if mode.is_none_or(|mode| !mode.starts_with("verify")) => Trust::Anyone,
            _ => Trust::System,
        };
        if let Some(password) =
            password.filter(|password| !password.is_empty() && config.get_password().is_none())
        {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(TIMEOUT);
        }
        config
            .application_name("air")
            .tcp_user_timeout(4 * TIMEOUT)
            .keepalives_idle(TIMEOUT);
        Ok(Self { config, trust })
    }

    /// The library's timeout ends with the TCP handshake, and a server that then stays silent would hang a job for ever.
    pub(super) fn connect(&self) -> Result<Client> {
        let (config, tls) = (self.config.clone(), tls::connector(&self.trust)?);
        let patience = config
            .get_connect_timeout()
            .map_or(TIMEOUT, |each| each.saturating_mul(2));
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || _ = sender.send(config.connect(tls)));
        Ok(receiver
            .recv_timeout(patience)
            .map_err(|_| anyhow::anyhow!("the server does not answer"))??)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let (port, user) = (
            self.config.get_ports().first().unwrap_or(&5432),
            self.config.get_user(),
        );
        write!(
            formatter,
            "{host}:{port}/{}",
            self.config.get_dbname().or(user).unwrap_or_default()
        )
    }
}
