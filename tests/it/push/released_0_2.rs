//! A server that version 0.2 set up and pushed to, restored from its dump.

use super::Server;
use crate::released_0_2::{fixture, judge_again, with_database, with_transcripts};
use crate::support::{Machine, accident};

const INCIDENT: &str = "key, id, agent, session_id, ts, call_id, command, outcome, confirmed";
const COUNT: &str = "key, agent, session_id, model, hour, calls, shell_calls";

fn restored(name: &str) -> Server {
    let mut server = Server::new(name);
    server.run(&std::fs::read_to_string(fixture("server.sql")).unwrap());
    // The dump empties the search path of the connection that reads it.
    server.run("RESET ALL");
    server
}

/// The server also has the rows of a second machine, which no push can send again.
fn assert_pushes_keep_every_row(machine: &Machine, mut server: Server) {
    let incidents = server.rows(INCIDENT);
    let counts = server.rows_of("call_counts", COUNT);
    assert!(!incidents.is_empty() && !counts.is_empty());
    machine.ok(&["push", &server.url]);
    assert_eq!(machine.json(&["push", &server.url])["pushed"], 0);
    machine.ok(&["push", "--resend", &server.url]);

    // A later version may find more incidents, but never a second one for the same call.
    let now = server.rows(INCIDENT);
    for row in &incidents {
        assert!(now.contains(row), "{row} is not in {now:#?}");
    }
    let mut calls = server.rows("agent, call_id");
    calls.dedup();
    assert_eq!(calls.len(), now.len(), "{now:#?}");
    assert_eq!(server.rows_of("call_counts", COUNT), counts);

    machine.save(&accident("later"));
    assert_eq!(machine.json(&["push", &server.url])["pushed"], 1);
    assert_eq!(server.rows("id").len(), now.len() + 1);
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn a_push_loses_and_doubles_nothing_when_the_transcripts_are_gone() {
    assert_pushes_keep_every_row(&with_database(), restored("air_test_0_2_gone"));
}

#[test]
#[cfg_attr(not(with_postgres), ignore = "needs AIR_TEST_POSTGRES")]
fn a_push_loses_and_doubles_nothing_after_reading_and_judging_again() {
    let machine = with_transcripts();
    judge_again(&machine);
    assert_pushes_keep_every_row(&machine, restored("air_test_0_2_judged"));
}
