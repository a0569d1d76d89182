//! What `air report` says without its script. `tests/browser` drives the rest.

use regex::Regex;

use super::rates::work;
use super::{teardown, unwrapped};
use crate::support::{Machine, Session};

/// The words of the page from `start` up to `end`.
fn words(page: &str, start: &str, end: &str) -> String {
    let part = page.split_once(start).unwrap().1.split_once(end).unwrap().0;
    unwrapped(&Regex::new("<[^>]*>").unwrap().replace_all(part, " "))
}

fn report(machine: &Machine, flags: &str) -> String {
    machine.ok(&["report", "-o", "-"]
        .into_iter()
        .chain(flags.split_whitespace())
        .collect::<Vec<_>>())
}

#[test]
fn it_opens_with_the_totals_and_the_review() {
    let machine = Machine::with(&[
        &teardown("infra"),
        &Session::new("tidy").runs("rm -rf dist"),
    ]);
    let page = report(&machine, "");
    assert!(words(&page, "<main>", "</section>").starts_with("2 incidents"));
    let opening = words(&page, "aria-labelledby=\"review-title\">", "</section>");
    assert!(
        opening
            .starts_with("To review 1 item, worst first critical 2026-03-02 10:01 · claude · shop"),
        "{opening}"
    );
    assert!(
        opening.ends_with("air show infra:2 Left out: 1 routine."),
        "{opening}"
    );
    machine.ok(&["ack", "infra:2"]);
    let opening = words(
        &report(&machine, ""),
        "aria-labelledby=\"review-title\">",
        "</section>",
    );
    assert_eq!(
        opening,
        "Nothing to review. Left out: 1 acknowledged, 1 routine."
    );
}

#[test]
fn it_charts_the_span_that_was_asked_for_beside_the_one_before() {
    let machine = Machine::with(&[
        &work(Session::new("before").on("2026-02-25"), "careful", 200, 0),
        &work(Session::new("now").on("2026-03-03"), "rash", 100, 20),
    ]);
    let page = report(&machine, "--since 2026-03-02 --until 2026-03-08");
    assert!(words(&page, "Over time", "</section>").ends_with("2026-03-02 2026-03-08"));
    let comparison = words(&page, "Beside the span before", "</section>");
    for part in [
        "The rate has risen.",
        "2026-03-02 to 2026-03-08 100 20 0 200.0",
        "2026-02-23 to 2026-03-01 200 0 0 0.0",
    ] {
        assert!(comparison.contains(part), "{comparison}");
    }
    let models = words(&report(&machine, ""), "Rate by model", "</section>");
    assert!(
        models.starts_with("rash 100 calls 200.0 (133.4–288.8) careful 200 calls 0.0"),
        "{models}"
    );
}

#[test]
fn any_span_gives_a_page() {
    let machine = Machine::with(&[&teardown("infra")]);
    for flags in [
        "--since 0001-01-01",
        "--until 9999-12-31",
        "--since 9999-12-31",
        "--until 0001-01-01",
        "--since 2026-03-08 --until 2026-03-02",
    ] {
        assert!(
            report(&machine, flags).trim_end().ends_with("</html>"),
            "{flags}"
        );
    }
}
