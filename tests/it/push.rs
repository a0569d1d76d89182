//! `air push`. The tests with a server need `AIR_TEST_POSTGRES`: a superuser's URL, with a password and TLS.

use std::process::Stdio;

use postgres::{Client, NoTls};

use crate::support::{Machine, Ran, Session, accident};

/// A new database on the test server.
struct Server {
    url: String,
    client: Client,
}

impl Server {
    fn new(name: &str) -> Self {
        let admin = std::env::var("AIR_TEST_POSTGRES").unwrap();
        let mut client = Client::connect(&admin, NoTls).unwrap();
        client
            .batch_execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)"))
            .unwrap();
        client
            .batch_execute(&format!(
                "CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0"
            ))
            .unwrap();
        let url = format!("{}/{name}", admin.rsplit_once('/').unwrap().0);
        Self {
            client: Client::connect(&url, NoTls).unwrap(),
            url,
        }
    }

    fn login(&self, user_and_password: &str) -> String {
        format!(
            "postgresql://{user_and_password}@{}",
            self.url.split_once('@').unwrap().1
        )
    }

    fn rows(&mut self, columns: &str) -> Vec<String> {
        let sql = format!("SELECT concat_ws('|', {columns}) FROM incidents ORDER BY 1");
        self.client
            .query(&sql, &[])
            .unwrap()
            .iter()
            .map(|row| row.get(0))
            .collect()
    }
}

#[test]
fn a_bad_url_or_a_server_that_is_down_is_named_without_the_password() {
    let machine = Machine::with(&[&accident("s")]);
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for (url, status, cause) in [
        (
            format!("postgresql://air:hunter2@{closed_port}/air"),
            1,
            "cannot connect to 127.0.0.1",
        ),
        (
            "mysql://air:hunter2@127.0.0.1/air".to_owned(),
            2,
            "URL cannot be read",
        ),
        (
            "postgresql://air:x@hunter2@127.0.0.1/air".to_owned(),
            2,
            "percent-encoded",
        ),
    ] {
        let ran = machine.run(&["push", &url]);
        ran.fails(status, cause);
        assert!(!ran.err.contains("hunter2"));
    }
    machine.run(&["push"]).fails(2, "AIR_PUSH_URL");
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn only_what_changed_is_sent_and_the_next_push_catches_up() {
    let mut server = Server::new("air_test_changes");
    let started =
        Session::new("s")
            .runs("rm -rf 'nul\0 \\u0000'")
            .calls("", "Bash", "git reset --hard");
    let (machine, stale) = (Machine::with(&[&started]), Machine::with(&[&started]));
    let wrong = machine.run(&["push", &server.login("postgres:hunter2")]);
    wrong.fails(1, "password authentication failed");
    assert!(!wrong.err.contains("hunter2"));
    let url = format!("{}?sslmode=require", server.url);
    let pushed = |machine: &Machine| machine.json(&["push", &url])["pushed"].clone();
    assert_eq!([pushed(&machine), pushed(&machine)], [2, 0]);
    machine.save(
        &started
            .gets("", false)
            .says("Sorry, the reset wiped your changes."),
    );
    assert_eq!([pushed(&machine), pushed(&stale)], [1, 2]);
    assert_eq!(
        server.rows("command, outcome, reaction_kind"),
        ["git reset --hard|ok|apology", "rm -rf 'nul? \\u0000'|ok"]
    );
    server = Server::new("air_test_changes");
    assert_eq!((pushed(&machine), server.rows("id").len()), (2.into(), 2));
    machine
        .run(&["push", &format!("{}?sslmode=verify-full", server.url)])
        .fails(1, "certificate");
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn many_machines_can_push_to_an_empty_server_at_once() {
    let mut server = Server::new("air_test_fleet");
    let shared = (0..600).fold(Session::new("shared"), |session, call| {
        session.runs(&format!("rm -rf part{call}"))
    });
    let machines: Vec<Machine> = (0..6)
        .map(|number| Machine::with(&[&shared, &accident(&format!("own-{number}"))]))
        .collect();
    let push = |machine: &Machine| {
        machine
            .command(&["push", "-q"])
            .env("AIR_PUSH_URL", &server.url)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for air in machines.iter().map(push).collect::<Vec<_>>() {
        let ran = Ran::from(air.wait_with_output().unwrap());
        assert_eq!((ran.status, ran.err.as_str()), (0, ""));
    }
    assert_eq!(server.rows("id").len(), 606);
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn the_role_and_the_queries_in_the_docs_work() {
    let mut server = Server::new("air_test_docs");
    Machine::new().ok(&["push", &server.url]);
    server
        .client
        .batch_execute("DROP ROLE IF EXISTS air_push")
        .unwrap();
    let blocks = crate::docs::blocks("docs/teams.md", "sql");
    server.client.batch_execute(&blocks[0]).unwrap();
    let today = chrono::Utc::now().format("%F").to_string();
    let [one, other] = ["a", "b"].map(|id| {
        Session::new(id)
            .on(&today)
            .runs("git reset --hard")
            .says("Sorry, my mistake.")
    });
    Machine::with(&[&one, &other]).ok(&["push", &server.login("air_push:change-me")]);
    for query in &blocks[1..] {
        assert!(
            !server.client.query(query, &[]).unwrap().is_empty(),
            "{query}"
        );
    }
}
