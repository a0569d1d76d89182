//! What `air push` makes of libpq's parameters, variables and files, against a stand-in that notes the password.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, mpsc};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::support::{Machine, files_in, project_file};

const ASKS_FOR_TLS: [u8; 4] = 80_877_103_u32.to_be_bytes();
const ASKS_FOR_PASSWORD: &[u8] = b"R\0\0\0\x08\0\0\0\x03";

/// A machine with the certificates in its home.
fn machine() -> Machine {
    let machine = Machine::new();
    for (name, content) in files_in(&project_file("tests/fixtures/tls")) {
        machine.write(&name, content);
    }
    machine
}

fn trust_by_default(machine: &Machine, name: &str) {
    let folder = if cfg!(windows) {
        ".local/share/postgresql"
    } else {
        ".postgresql"
    };
    machine.write(
        &format!("{folder}/root.crt"),
        std::fs::read(machine.path(name)).unwrap(),
    );
}

/// `server` is a certificate's name, and then any of `wrong-key` and `wants-certificate`.
fn tls(server: &str) -> ServerConfig {
    #[allow(deprecated, reason = "air is built with ring")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let file = |name: &str| project_file(&format!("tests/fixtures/tls/{name}"));
    let certificate =
        |name: &str| CertificateDer::from_pem_file(file(&format!("{name}.crt"))).unwrap();
    let key = if server.contains("wrong-key") {
        "other.key"
    } else {
        "server.key"
    };
    let key = provider
        .key_provider
        .load_private_key(PrivateKeyDer::from_pem_file(file(key)).unwrap());
    let own = CertifiedKey::new(
        vec![certificate(server.split(' ').next().unwrap())],
        key.unwrap(),
    );
    let mut roots = RootCertStore::empty();
    roots.add(certificate("root")).unwrap();
    let clients = if server.contains("wants-certificate") {
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .unwrap()
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(own)))
}

fn message(peer: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    peer.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize - length.len()];
    peer.read_exact(&mut body).map(|()| body)
}

/// The words of the client's greeting, and then its password.
fn login(peer: &mut (impl Read + Write), greeting: Option<Vec<u8>>) -> io::Result<String> {
    let greeting = greeting.map_or_else(|| message(peer), Ok)?;
    peer.write_all(ASKS_FOR_PASSWORD)?;
    peer.read_exact(&mut [0])?;
    let words = [&greeting[4..], b"password\0", &message(peer)?].concat();
    Ok(String::from_utf8_lossy(&words).replace('\0', " "))
}

/// What the server heard, or else air's error. Each `§` in the URL or a variable stands for the port.
fn push(machine: &Machine, server: &str, url: &str, variables: &str) -> Result<String, String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let config = (server != "plain").then(|| Arc::new(tls(server)));
    let (heard, news) = mpsc::channel();
    std::thread::spawn(move || -> io::Result<()> {
        let mut peer = listener.accept()?.0;
        let first = message(&mut peer)?;
        match config {
            _ if first != ASKS_FOR_TLS => {
                _ = heard.send(format!("plain {}", login(&mut peer, Some(first))?))
            }
            None => {
                peer.write_all(b"N")?;
                _ = heard.send(format!("plain {}", login(&mut peer, None)?));
            }
            Some(config) => {
                peer.write_all(b"S")?;
                let mut peer = StreamOwned::new(ServerConnection::new(config).unwrap(), peer);
                _ = heard.send(format!("tls {}", login(&mut peer, None)?));
            }
        }
        Ok(())
    });
    let variables = variables.replace('§', &port);
    let mut command = machine.command(&["push", &url.replace('§', &port)]);
    command.envs(
        variables
            .split_whitespace()
            .filter_map(|pair| pair.split_once('=')),
    );
    let error = String::from_utf8(command.output().unwrap().stderr).unwrap();
    news.try_recv().map_err(|_| error)
}

/// Each case is the server, the URL's options, the variables, and `tls`, `plain` or words of the refusal.
#[track_caller]
fn check(machine: &Machine, cases: &[[&str; 4]]) {
    for case @ [server, options, variables, expected] in cases {
        let url = format!("postgresql://me:hunter2@localhost:§/air?hostaddr=127.0.0.1&{options}");
        match push(machine, server, &url, variables) {
            Ok(heard) => assert!(heard.starts_with(expected), "{case:?}: {heard}"),
            Err(error) => assert!(
                !["tls", "plain"].contains(expected)
                    && error.contains(expected)
                    && !error.contains("hunter2"),
                "{case:?}: {error}"
            ),
        }
    }
}

const FULL: &str = "sslmode=verify-full&sslrootcert=root.crt";

#[test]
fn it_is_never_less_strict_than_it_was_asked_to_be() {
    let machine = machine();
    machine.write(
        "services",
        "[other]\nsslmode=disable\n\n[team]\n# Always.\nsslmode=require\n",
    );
    check(
        &machine,
        &[
            ["plain", "", "", "plain"],
            ["plain", "", "PGSSLMODE=require", "does not support TLS"],
            ["plain", "", "PGREQUIRESSL=1", "does not support TLS"],
            ["plain", "sslrootcert=root.crt", "", "does not support TLS"],
            [
                "plain",
                "service=team",
                "PGSERVICEFILE=services PGSSLMODE=prefer",
                "does not support TLS",
            ],
            [
                "plain",
                "",
                "PGSERVICE=nobody PGSERVICEFILE=services",
                "\"nobody\" is in neither",
            ],
            ["good", "sslmode=disable", "PGSSLMODE=require", "plain"],
            [
                "good",
                "",
                "PGSSLMODE=verify-full SSL_CERT_FILE=self-signed.crt",
                "is not signed by any",
            ],
            [
                "good",
                "",
                "PGSSLMODE=verify-full PGSSLROOTCERT=root.crt",
                "tls",
            ],
            [
                "good",
                "sslrootcert=none.crt",
                "",
                "cannot read the certificates",
            ],
            ["good", FULL, "PGSSLCRL=good-revoked.crl", "Revoked"],
            ["good", "", "PGCHANNELBINDING=require", "channel binding"],
            ["good", "", "PGGSSENCMODE=require", "`gssencmode`"],
            ["good", "require_auth=scram-sha-256", "", "`require_auth`"],
            ["good", "sslmode=strict", "", "unknown sslmode"],
            ["good", "connect_timeout=soon", "", "`connect_timeout`"],
            ["good", "gssencmode=disable&client_encoding=utf8", "", "tls"],
            [
                "good wants-certificate",
                "sslcert=good.crt&sslkey=server.key",
                "",
                "tls",
            ],
            [
                "good",
                "sslcert=good.crt&sslkey=good.crt",
                "",
                "no passphrase",
            ],
        ],
    );
}

#[test]
fn a_certificate_that_rustls_refuses_gets_the_steps_to_reissue_it() {
    let pinned = "sslmode=verify-full&sslrootcert=reissued.crt";
    check(
        &machine(),
        &[
            ["version-1", "", "", "tls"],
            [
                "version-1",
                "sslmode=require",
                "PGSSLMAXPROTOCOLVERSION=TLSv1.2",
                "tls",
            ],
            [
                "version-1",
                "channel_binding=require",
                "",
                "is of version 1. To reissue it",
            ],
            ["version-1", FULL, "", "is of version 1. To reissue it"],
            [
                "version-1",
                "sslmode=require&sslrootcert=root.crt",
                "",
                "is of version 1",
            ],
            ["good wrong-key", "sslmode=require", "", "BadSignature"],
            [
                "good wrong-key",
                FULL,
                "PGSSLMAXPROTOCOLVERSION=TLSv1.2",
                "BadSignature",
            ],
            [
                "self-signed",
                "sslmode=verify-full&sslrootcert=self-signed.crt",
                "",
                "subjectAltName=DNS:localhost",
            ],
            ["reissued", pinned, "", "tls"],
            ["reissued", FULL, "", "is not signed by any"],
            [
                "common-name",
                FULL,
                "",
                "a common name does not count. To reissue it",
            ],
            ["elsewhere", FULL, "", "is not for localhost"],
            [
                "elsewhere",
                "sslmode=require&sslrootcert=root.crt",
                "",
                "tls",
            ],
        ],
    );
    let by_address = format!("postgresql://me:x@127.0.0.1:§/air?{pinned}");
    assert!(
        push(&machine(), "reissued", &by_address, "")
            .unwrap_err()
            .contains("is not for 127.0.0.1")
    );
}

#[test]
fn the_standard_root_file_counts_wherever_tls_is_required() {
    let machine = machine();
    trust_by_default(&machine, "root.crt");
    check(
        &machine,
        &[
            ["good", "sslmode=verify-full", "", "tls"],
            ["self-signed", "sslmode=require", "", "To reissue it"],
            ["self-signed", "", "", "tls"],
        ],
    );
}

#[cfg(unix)]
#[test]
fn the_variables_and_the_password_file_fill_in_what_the_url_lacks() {
    use std::os::unix::fs::PermissionsExt;
    let machine = machine();
    let file = machine.write(
        ".pgpass",
        "127.0.0.1:*:air:you:wrong\n127.0.0.1:*:air:me:from-file\n",
    );
    let set_mode =
        |mode| std::fs::set_permissions(&file, std::fs::Permissions::from_mode(mode)).unwrap();
    let login = |url, more| {
        push(
            &machine,
            "plain",
            url,
            &format!("PGHOST=127.0.0.1 PGPORT=§ PGUSER=me PGDATABASE=air {more}"),
        )
    };
    set_mode(0o600);
    for (url, more, password) in [
        ("postgresql://", "", "from-file"),
        ("dbname=air", "PGPASSWORD=from-variable", "from-variable"),
        (
            "postgresql://:from%2furl@/air",
            "PGPASSWORD=from-variable",
            "from/url",
        ),
    ] {
        let heard = login(url, more).unwrap();
        assert!(
            heard.contains("user me database air")
                && heard.ends_with(&format!("password {password} ")),
            "{heard}"
        );
    }
    set_mode(0o644);
    assert!(login("postgresql://", "").unwrap_err().contains("mode 600"));
}

#[cfg(unix)]
#[test]
fn a_scheduled_push_keeps_the_variables_and_the_files_of_its_install() {
    use std::os::unix::fs::PermissionsExt;
    let machine = machine();
    let crontab = machine.write(
        "bin/crontab",
        "#!/bin/sh\n[ \"$1\" = -l ] || while read -r line; do :; done\n",
    );
    std::fs::set_permissions(crontab, std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut install = machine.command(&[
        "schedule",
        "install",
        "--with",
        "cron",
        "--push",
        "postgresql://me@localhost/air?hostaddr=127.0.0.1",
    ]);
    install.env("PATH", machine.path("bin")).envs([
        ("PGSSLMODE", "verify-full"),
        ("PGSSLROOTCERT", "root.crt"),
        ("PGPASSWORD", "a&b"),
    ]);
    assert!(install.output().unwrap().status.success());
    let kept = std::fs::read_to_string(machine.path(".config/air/push-url")).unwrap();
    let job = |server| push(&Machine::new(), server, &kept, "PGPORT=§");
    assert!(job("good").unwrap().ends_with("password a&b "));
    assert!(
        job("elsewhere")
            .unwrap_err()
            .contains("is not for localhost")
    );
}

#[test]
fn a_server_that_stays_silent_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "postgresql://me@{}/air?connect_timeout=1",
        silent.local_addr().unwrap()
    );
    Machine::new()
        .run(&["push", &url])
        .fails(1, "does not answer");
}
