//! `air push`. The tests with a server need `AIR_TEST_POSTGRES`: a superuser's URL, with a password and TLS.

mod libpq;
mod released_0_2;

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

    fn run(&mut self, sql: &str) {
        self.client.batch_execute(sql).unwrap();
    }

    fn rows(&mut self, columns: &str) -> Vec<String> {
        self.rows_of("incidents", columns)
    }

    fn rows_of(&mut self, table: &str, columns: &str) -> Vec<String> {
        let sql = format!("SELECT concat_ws('|', {columns}) FROM {table} ORDER BY 1");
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

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn the_documented_rate_is_that_of_stats_however_often_a_session_is_pushed() {
    let mut server = Server::new("air_test_rates");
    let start = Session::new("s")
        .runs("git stash clear")
        .runs("rm -rf dist");
    let whole = start.clone().on("2026-03-09").runs("ls").runs("pwd");
    let machine = Machine::with(&[&whole, &Session::new("calm").runs("ls")]);
    let copy = Machine::with(&[&start]);
    for machine in [&copy, &machine, &copy] {
        machine.ok(&["push", "--resend", &server.url]);
    }
    let query = crate::docs::blocks("docs/teams.md", "sql")
        .into_iter()
        .find(|query| query.contains("per_thousand"));
    let rates = format!(
        "({}) rates",
        query.unwrap().trim_end().trim_end_matches(';')
    );
    assert_eq!(server.rows_of(&rates, "calls, per_thousand"), ["5|200.0"]);
    assert_eq!(machine.json(&["stats"])["per_thousand"], 200.0);
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn lost_rows_are_noticed_and_can_be_sent_again() {
    let mut server = Server::new("air_test_resend");
    let machine = Machine::with(&[&accident("s")]);
    machine.ok(&["push", &server.url]);
    server.run("TRUNCATE incidents, call_counts");
    machine
        .run(&["push", &server.url])
        .fails(0, "no longer has 1 incident pushed earlier; --resend");
    machine.ok(&["push", "--resend", &server.url]);
    assert_eq!(
        (
            server.rows("id").len(),
            server.rows_of("call_counts", "calls")
        ),
        (1, vec!["1".into()])
    );
    server.run("TRUNCATE incidents");
    server.run(
        &crate::docs::blocks("docs/teams.md", "pgsql")[0]
            .replace("now()", "(now() - interval '1 day')"),
    );
    assert_eq!(machine.json(&["push", &server.url])["pushed"], 1);
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn a_refused_record_is_named_and_holds_back_no_other() {
    let mut server = Server::new("air_test_refused");
    let ancient = Session::new("ancient")
        .on("0000-01-01")
        .runs("git stash clear");
    let machine = Machine::with(&[&accident("a"), &ancient, &accident("z")]);
    for taken in ["took 2 incidents", "took 0 incidents"] {
        let ran = machine.run(&["push", &server.url]);
        ran.fails(1, taken);
        ran.fails(1, "incident ancient:1 (date/time field value out of range");
    }
    assert_eq!(server.rows("session_id"), ["a", "z"]);
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn every_wait_has_a_limit() {
    let mut server = Server::new("air_test_limits");
    let machine = Machine::with(&[&accident("s")]);
    Machine::new().ok(&["push", &server.url]);
    server.run("ALTER TABLE incidents ADD limits text DEFAULT current_setting('lock_timeout') || ' ' || current_setting('statement_timeout')");
    server.run("BEGIN; LOCK TABLE incidents");
    let impatient = format!("{}?options=-c%20lock_timeout%3D100", server.url);
    machine.run(&["push", &impatient]).fails(1, "lock timeout");
    server.run("COMMIT");
    machine.ok(&["push", &server.url]);
    assert_eq!(server.rows("limits"), ["30s 1min"]);
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn a_server_of_version_0_1_is_upgraded_by_its_owner_and_keeps_its_roles() {
    let mut server = Server::new("air_test_released");
    Machine::new().ok(&["push", &server.url]);
    server.run(
        "DELETE FROM air_migrations WHERE version = 2; DROP TABLE call_counts; ALTER TABLE incidents DROP tool_kind, DROP evidence, DROP bypass_of;
         DROP ROLE IF EXISTS air_released; CREATE ROLE air_released LOGIN PASSWORD 'x';
         GRANT SELECT ON air_migrations TO air_released; GRANT SELECT, INSERT, UPDATE ON incidents TO air_released",
    );
    let source = Machine::with(&[&accident("s").runs("ls")]);
    let mut line = crate::support::json_lines(&source.ok(&["export"])).remove(0);
    (line["evidence"], line["bypass_of"]) = (["user_asked"].into(), "s:0".into());
    let (laptop, login) = (Machine::new(), server.login("air_released:x"));
    laptop.feed(&["import", "-"], &line.to_string());
    laptop
        .run(&["push", &login])
        .fails(1, "push once as their owner");
    Machine::new().ok(&["push", &server.url]);
    assert_eq!(laptop.run(&["push", &login]).err, "");
    assert_eq!(
        server.rows("tool_kind, evidence, bypass_of"),
        ["bash|{user_asked}|s:0"]
    );
    assert_eq!(server.rows_of("call_counts", "session_id, calls"), ["s|2"]);
    assert_eq!(server.rows_of("air_migrations", "version"), ["1", "2"]);
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn forget_says_what_remains_on_the_server_and_can_erase_it() {
    let mut server = Server::new("air_test_forget");
    let long = Session::new("long")
        .user("NEEDLE")
        .runs("rm -rf NEEDLE")
        .on("2026-03-09")
        .user("Later")
        .runs("git stash drop");
    let machine = Machine::with(&[&long]);
    machine.ok(&["push", &server.url]);
    Machine::with(&[&accident("other")]).ok(&["push", &server.url]);
    let said = machine.ok(&["forget", "--before", "2026-03-05", "--yes"]);
    assert!(
        said.contains("remains on the server") && server.rows("id").len() == 3,
        "{said}"
    );
    assert_eq!(
        machine.json(&["forget", "--server", &server.url])["erased_on_server"],
        1
    );
    assert_eq!(machine.commands(""), ["git stash drop"]);
    assert_eq!(server.rows("session_id"), ["long", "other"]);
    assert!(!server.rows("incidents::text").concat().contains("NEEDLE"));
    let down = server.login("postgres:wrong");
    machine
        .run(&["forget", "--session", "long", "--yes", "--server", &down])
        .fails(1, "erased here but not on the server");
    machine.ok(&["forget", "--server", &server.url]);
    assert_eq!(
        [
            server.rows("session_id"),
            server.rows_of("call_counts", "session_id")
        ],
        [["other"]; 2]
    );
}
