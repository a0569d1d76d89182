//! libpq's connection parameters, from a connection string, a service file and the environment, in that order.
//!
//! No message here quotes a value, as a mistyped password can end up in any of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use postgres::Config;
use postgres::config::Host;
use regex::Regex;

use crate::text::{decode, lists};

const UNREADABLE: &str = "the server's URL cannot be read; expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE, \
    with special characters percent-encoded";

const VARIABLES: [(&str, &str); 27] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("gssencmode", "PGGSSENCMODE"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
];

const FILES: &str = "passfile sslrootcert sslcert sslkey sslcrl";

/// An empty value counts as none, but keeps a later source from setting it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// A URL, or `name=value` pairs.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_url = text.starts_with("postgresql://") || text.starts_with("postgres://");
        let parsed = if is_url {
            Self::from_url(text)
        } else {
            Self::from_pairs(text)
        };
        parsed
            .filter(|settings| {
                settings
                    .list("port")
                    .all(|port| port.is_empty() || port.parse::<u16>().is_ok())
            })
            .ok_or_else(|| UNREADABLE.to_owned())
    }

    /// The library refuses the options that it does not know, such as `sslrootcert`, so it is given the URL without its options.
    fn from_url(url: &str) -> Option<Self> {
        let (place, options) = url.split_once('?').unwrap_or((url, ""));
        // After a stray `@`, part of the password would be taken for the host, and then be printed.
        if place.matches('@').count() > 1 {
            return None;
        }
        let config: Config = place.parse().ok()?;
        let hosts = config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        });
        let mut ports: Vec<String> = config.get_ports().iter().map(u16::to_string).collect();
        // The library fills in the usual port, which would hide PGPORT.
        if ports == ["5432"] && !place.contains(":5432") {
            ports.clear();
        }
        let parts = [
            ("user", config.get_user().unwrap_or_default()),
            (
                "password",
                str::from_utf8(config.get_password().unwrap_or_default()).ok()?,
            ),
            ("host", &hosts.collect::<Vec<_>>().join(",")),
            ("port", &ports.join(",")),
            ("dbname", config.get_dbname().unwrap_or_default()),
        ];
        let mut settings = Self::default();
        for (name, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            settings.set(name, value);
        }
        let decoded = |text| percent_decode_str(text).decode_utf8().ok();
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=')? {
                // JDBC's spelling, which libpq takes too.
                ("ssl", "true") => settings.set("sslmode", "require"),
                (name, value) => settings.set(&decoded(name)?, &decoded(value)?),
            }
        }
        Some(settings)
    }

    /// The library cannot take these apart without refusing the names that it does not know.
    fn from_pairs(mut text: &str) -> Option<Self> {
        let pair = Regex::new(
            r"(?s)^(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*|$))\s*",
        )
        .ok()?;
        let escape = Regex::new(r"(?s)\\(.)").ok()?;
        let mut settings = Self::default();
        while !text.is_empty() {
            let (whole, [name, value]) = pair.captures(text)?.extract();
            settings.set(name, &escape.replace_all(value, "$1"));
            text = &text[whole.len()..];
        }
        Some(settings)
    }

    /// Adds what the service file and the environment say, and makes the paths absolute.
    pub fn completed(mut self) -> Result<Self, String> {
        let names_only_roots = self.get("sslrootcert").is_some() && self.get("sslmode").is_none();
        if let Some(service) = self.0.remove("service").or_else(|| variable("PGSERVICE")) {
            for (name, value) in service_settings(&service)? {
                self.default_to(&name, &value);
            }
        }
        for (name, holder) in VARIABLES {
            variable(holder)
                .iter()
                .for_each(|value| self.default_to(name, value));
        }
        if self
            .0
            .remove("requiressl")
            .is_some_and(|value| value.starts_with('1'))
        {
            self.default_to("sslmode", "require");
        }
        // Whoever names the roots expects a check, which a fall back to plain text would skip.
        if names_only_roots
            || (self.get("sslrootcert") == Some("system") && self.get("sslmode").is_none())
        {
            self.set("sslmode", "verify-full");
        }
        for (name, value) in &mut self.0 {
            if lists(FILES, name) && !value.is_empty() && value != "system" {
                let path = std::path::absolute(&value)
                    .map_err(|error| format!("cannot find {name}: {error}"))?;
                *value = path.display().to_string();
            }
        }
        Ok(self)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// A value that has an item for each host.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.get(name)
            .into_iter()
            .flat_map(|items| items.split(','))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self
            .0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        pairs.filter(|(_, value)| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    pub fn default_to(&mut self, name: &str, value: &str) {
        self.0
            .entry(name.to_owned())
            .or_insert_with(|| value.to_owned());
    }

    /// The file that the parameter names, or else libpq's own of that name if it exists.
    pub fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        self.get(name)
            .map(PathBuf::from)
            .or_else(|| standard_file(default))
    }

    pub fn to_url(&self) -> String {
        let pairs = self.iter().map(|(name, value)| {
            format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
        });
        format!("postgresql://?{}", pairs.collect::<Vec<_>>().join("&"))
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `place` is below the home folder on Unix. Windows keeps all of libpq's files in one folder, under plainer names.
fn standard_file(place: &str) -> Option<PathBuf> {
    let path = if cfg!(windows) {
        let name = place
            .trim_start_matches(".postgresql/")
            .replace(".pgpass", "pgpass.conf");
        Path::new(&variable("APPDATA")?)
            .join("postgresql")
            .join(name)
    } else {
        std::env::home_dir()?.join(place)
    };
    path.exists().then_some(path)
}

pub fn read_text(file: &Path) -> Result<String, String> {
    let bytes =
        std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(decode(&bytes).into_owned())
}

fn service_settings(service: &str) -> Result<Vec<(String, String)>, String> {
    let own = variable("PGSERVICEFILE")
        .map(PathBuf::from)
        .or_else(|| standard_file(".pg_service.conf"));
    let shared = variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
    for file in own.into_iter().chain(shared.filter(|file| file.exists())) {
        let text = read_text(&file)?;
        let mut lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        if lines.any(|line| line == format!("[{service}]")) {
            let pair = |line: &str| {
                line.split_once('=')
                    .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
            };
            let pairs: Option<_> = lines
                .take_while(|line| !line.starts_with('['))
                .map(pair)
                .collect();
            return pairs.ok_or_else(|| format!("a line of {} is not name=value", file.display()));
        }
    }
    Err(format!(
        "the service {service:?} is in neither ~/.pg_service.conf, $PGSERVICEFILE nor $PGSYSCONFDIR/pg_service.conf"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_and_pairs_say_the_same() {
        for (url, pairs) in [
            (
                "postgres://me:a%20%27b/c@db:6543/air",
                r"user=me password='a \'b/c' host=db port = 6543 dbname=air",
            ),
            (
                "postgresql://[::1]:1,[::2]/air?ssl=true",
                "host=::1,::2 port=1,5432 dbname=air sslmode=require",
            ),
            (
                "postgresql://db?host=%2ftmp&user=a@b&sslcert=",
                "host=/tmp user=a@b sslcert=",
            ),
        ] {
            let parsed = Settings::parse(url).unwrap();
            assert!(parsed == Settings::parse(pairs).unwrap(), "{url}");
            assert!(
                parsed
                    .iter()
                    .eq(Settings::parse(&parsed.to_url()).unwrap().iter())
            );
        }
        for bad in [
            "host='db",
            "db",
            "postgresql://me:pass?word@db",
            "postgresql://db?sslmode",
        ] {
            assert!(Settings::parse(bad).is_err(), "{bad}");
        }
    }
}
