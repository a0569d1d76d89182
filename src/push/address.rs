//! Where a server is, and how to reach it. Nothing here ever prints its password.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow};
use postgres::config::SslMode;
use postgres::{Client, Config};

use super::connection::{Connection, within};
use super::passfile;
use super::settings::{Settings, variable};
use super::tls::Tls;
use crate::text::{causes, lists};

const TIMEOUT: Duration = Duration::from_secs(15);

/// The parameters that the library follows as libpq does.
const PASSED_ON: &str = "host hostaddr port dbname user options connect_timeout tcp_user_timeout keepalives keepalives_idle \
    keepalives_interval keepalives_retries target_session_attrs load_balance_hosts channel_binding sslnegotiation";
const FOLLOWED_HERE: &str = "password passfile sslmode sslrootcert sslcrl sslcert sslkey sslsni \
    ssl_min_protocol_version ssl_max_protocol_version";
/// They make no connection stricter, and change nothing that air sends.
const WITHOUT_EFFECT: &str = "application_name fallback_application_name client_encoding sslcompression sslpassword \
    krbsrvname gsslib gssdelegation";

pub struct Address {
    settings: Settings,
    config: Config,
    tls: Tls,
}

impl Address {
    /// `text` is a connection string, and may have a password on its second line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut settings = given(text)?.completed()?;
        let host = settings
            .get("host")
            .or(settings.get("hostaddr"))
            .map(str::to_owned);
        settings.set(
            "host",
            &host.ok_or("the server's URL names no host, and PGHOST is not set")?,
        );
        let mut config = config(&settings)?;
        let tls = Tls::new(&settings)?;
        // A Unix socket never has TLS, and libpq does not ask for it there.
        let is_local = settings.get("hostaddr").is_none() && settings.list("host").all(is_socket);
        config.ssl_mode(if is_local {
            SslMode::Disable
        } else {
            tls.mode()
        });
        if let Some(password) = settings.get("password") {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(TIMEOUT);
        }
        config.application_name("air");
        if settings.get("tcp_user_timeout").is_none() {
            config.tcp_user_timeout(4 * TIMEOUT);
        }
        if settings.get("keepalives_idle").is_none() {
            config.keepalives_idle(TIMEOUT);
        }
        Ok(Self {
            settings,
            config,
            tls,
        })
    }

    /// Text for `parse` that means the same in any folder and with an empty environment, as a scheduled job has.
    pub fn self_contained(url: &str) -> Result<String, String> {
        let text = format!(
            "{}\n{}",
            url.trim(),
            variable("PGPASSWORD").unwrap_or_default()
        );
        let given = given(&text)?;
        let completed = given.clone().completed()?;
        Ok(if completed == given {
            text
        } else {
            completed.to_url()
        })
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        let mut config = self.config.clone();
        let stored = self.stored_password();
        if let Ok(Some(password)) = &stored {
            config.password(password);
        }
        match (self.open(config), stored) {
            (Err(error), Err(why_none)) => Err(anyhow!("{}; {why_none}", causes(&error))),
            (client, _) => Connection::new(client?),
        }
    }

    /// The library's timeout ends with the TCP handshake, and a server that then stays silent would hang a job for ever.
    fn open(&self, config: Config) -> Result<Client> {
        let tls = self.tls.connector(config.get_ssl_mode())?;
        let tries = u32::try_from(config.get_hosts().len() + 1)?;
        let patience = config
            .get_connect_timeout()
            .unwrap_or(&TIMEOUT)
            .saturating_mul(tries);
        Ok(within(patience, move || config.connect(tls))??)
    }

    fn stored_password(&self) -> Result<Option<String>, String> {
        if self.settings.get("password").is_some() {
            return Ok(None);
        }
        let Some(file) = self.settings.file("passfile", ".pgpass") else {
            return Ok(None);
        };
        let user = self.settings.get("user").map(str::to_owned);
        let user = user
            .or_else(|| {
                ["USER", "LOGNAME", "USERNAME"]
                    .into_iter()
                    .find_map(variable)
            })
            .unwrap_or_default();
        let (host, port) = self.first_server();
        let database = self.settings.get("dbname").unwrap_or(&user);
        match passfile::password(&file, [host, port, database, &user])? {
            None if is_socket(host) => {
                passfile::password(&file, ["localhost", port, database, &user])
            }
            found => Ok(found),
        }
    }

    fn first_server(&self) -> (&str, &str) {
        let first = |name| {
            self.settings
                .list(name)
                .next()
                .filter(|value| !value.is_empty())
        };
        (
            first("host").unwrap_or_default(),
            first("port").unwrap_or("5432"),
        )
    }
}

fn given(text: &str) -> Result<Settings, String> {
    let mut lines = text.lines();
    let mut settings = Settings::parse(lines.next().unwrap_or_default())?;
    if let Some(password) = lines.next().filter(|password| !password.is_empty()) {
        settings.default_to("password", password);
    }
    Ok(settings)
}

fn is_socket(host: &str) -> bool {
    cfg!(unix) && host.starts_with('/')
}

/// A demand that air cannot meet is refused, never passed over.
fn config(settings: &Settings) -> Result<Config, String> {
    let mut pairs = String::new();
    for pair in settings.iter() {
        let (name, value) = match pair {
            ("keepalives_count", count) => ("keepalives_retries", count),
            ("target_session_attrs", "primary") => ("target_session_attrs", "read-write"),
            ("gssencmode", "disable" | "prefer") | ("sslcertmode", "disable" | "allow") => continue,
            (name, _) if lists(PASSED_ON, name) => pair,
            (name, _) if lists(FOLLOWED_HERE, name) || lists(WITHOUT_EFFECT, name) => continue,
            (name, _) => {
                return Err(format!(
                    "air cannot follow the connection parameter `{name}`, so it does not connect; \
                     take it out of the URL, the service file or the PG variables"
                ));
            }
        };
        let pair = format!(
            "{name}='{}' ",
            value.replace('\\', r"\\").replace('\'', r"\'")
        );
        pair.parse::<Config>().map_err(|_| {
            format!("the connection parameter `{name}` has a value that air does not know")
        })?;
        pairs.push_str(&pair);
    }
    pairs
        .parse()
        .map_err(|error: postgres::Error| error.to_string())
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = self.first_server();
        let database = self.settings.get("dbname").or(self.settings.get("user"));
        write!(formatter, "{host}:{port}/{}", database.unwrap_or_default())
    }
}
