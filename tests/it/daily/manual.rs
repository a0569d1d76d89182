//! The man pages, and the page that lists every command and flag.

use std::fs;

use regex::Regex;

use crate::support::{Machine, files_in, project_file};

#[test]
fn every_command_has_a_man_page_and_every_flag_is_documented() {
    let machine = Machine::new();
    machine.ok(&["man", "--to", "man/man1"]);
    let pages = files_in(&machine.path("man/man1"));
    assert!(pages.len() > 24 && machine.ok(&["man"]).contains(r"air\-review(1)"));
    let docs = fs::read_to_string(project_file("docs/commands.md")).unwrap();
    let (flags, mut missing) = (Regex::new(r"\\fB(--[a-z-]+)\\fR").unwrap(), Vec::new());
    let flags_of = |text: &str| -> Vec<String> {
        Regex::new("--[a-z-]+")
            .unwrap()
            .find_iter(text)
            .map(|flag| flag.as_str().to_owned())
            .collect()
    };
    let shared = flags_of(
        docs.split_once("\n## Catching up")
            .unwrap()
            .1
            .split_once("\n## Ids")
            .unwrap()
            .0,
    );
    for (name, page) in pages {
        let command = name
            .trim_end_matches(".1")
            .split('-')
            .nth(1)
            .unwrap_or_default();
        let rows: String = docs
            .lines()
            .filter(|line| line.starts_with(&format!("| `{command}")))
            .collect();
        let (own, page) = (
            flags_of(&rows),
            String::from_utf8(page).unwrap().replace(r"\-", "-"),
        );
        missing.extend(rows.is_empty().then(|| name.clone()));
        let found = flags.captures_iter(&page).map(|flag| flag[1].to_owned());
        missing.extend(
            found
                .filter(|flag| !own.contains(flag) && !shared.contains(flag))
                .map(|flag| format!("{name} {flag}")),
        );
    }
    assert_eq!(missing, [""; 0]);
    machine
        .run(&["man", "--to", "man/man1/air.1/below"])
        .fails(1, "cannot write the pages");
}

#[test]
#[cfg(unix)]
fn the_page_on_the_review_shows_real_output() {
    crate::docs::replay("docs/review.md");
}
