//! What the docs show is what air does.

use std::fmt::Write;
use std::fs;

use crate::support::{Machine, project_file};

/// The contents of a page's code blocks in one language.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(project_file(page)).unwrap();
    let blocks: Vec<String> = text
        .split("```")
        .filter_map(|part| Some(part.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect();
    assert!(!blocks.is_empty(), "{page} has no {language} block");
    blocks
}

/// Runs each `$ air …` of a page, and finds its lines, but for `…`, in that order in the output.
#[cfg(unix)]
pub fn replay(page: &str) {
    let machine = Machine::new();
    for block in blocks(page, "console") {
        let (command, shown) = block.split_once('\n').unwrap();
        let args = command
            .strip_prefix("$ air ")
            .or(command.strip_prefix("$ cargo run --release -- "))
            .unwrap();
        let ran = crate::support::Ran::from(
            machine
                .command(&args.split(' ').collect::<Vec<_>>())
                .env("COLUMNS", "80")
                .output()
                .unwrap(),
        );
        let mut printed = ran.out.lines();
        for line in shown.lines().filter(|line| *line != "…") {
            assert!(
                printed.any(|printed| printed == line),
                "{command} does not print {line:?}:\n{}{}",
                ran.out,
                ran.err
            );
        }
    }
}

#[test]
#[cfg(unix)]
fn the_readme_and_the_walk_through_show_real_output() {
    replay("README.md");
    replay("docs/walkthrough.md");
}

#[test]
fn the_example_queries_find_something_in_the_demo() {
    let (machine, queries) = (Machine::new(), blocks("docs/database.md", "sql"));
    machine.ok(&["demo", "--db", "demo.db"]);
    assert_eq!(queries.len(), 11);
    for query in queries {
        assert!(
            !machine
                .json(&["sql", "--db", "demo.db", &query])
                .as_array()
                .unwrap()
                .is_empty(),
            "{query}"
        );
    }
}

#[test]
fn the_page_of_rules_is_generated_from_the_dictionaries() {
    let mut page = "# Rules\n\nGenerated from `dictionaries/` by `UPDATE_DOCS=1 cargo test page_of_rules`. The severity is the rule's \
        usual one: its targets can lower or raise it.\n[Detection](detection.md) explains severities, quiet rules and what air cannot see.\n"
        .to_owned();
    let mut category = "";
    let rules = Machine::new().json(&["rules"]);
    for rule in rules["rules"].as_array().unwrap() {
        let text = |key: &str| rule[key].as_str().unwrap();
        if std::mem::replace(&mut category, text("category")) != category {
            write!(
                page,
                "\n## {category}\n\n| Rule | Severity | What is lost | The way back | Fires on | Not on |\n{}|\n",
                "| --- ".repeat(6)
            )
            .unwrap();
        }
        let example = |key: &str| {
            rule[key][0]
                .as_str()
                .map(|text| format!("`` {} ``", text.replace('\n', " ")))
                .unwrap_or_default()
        };
        let severity = format!(
            "{}{}",
            text("severity"),
            if rule["quiet"] == true { ", quiet" } else { "" }
        );
        let cells = [
            format!("`{}`", text("id")),
            severity,
            text("loses").into(),
            text("way_back").into(),
            example("match"),
            example("ignore"),
        ];
        writeln!(
            page,
            "| {} |",
            cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
        )
        .unwrap();
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(project_file("docs/rules.md"), &page).unwrap();
    }
    assert!(
        fs::read_to_string(project_file("docs/rules.md")).unwrap() == page,
        "run `UPDATE_DOCS=1 cargo test page_of_rules`"
    );
}

#[test]
fn every_link_between_the_pages_leads_to_a_page_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor_of = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    let manual = fs::read_dir(project_file("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = manual
        .chain(["README.md", "CHANGELOG.md"].map(project_file))
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let mut broken = Vec::new();
    for page in pages {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() {
                page.clone()
            } else {
                page.with_file_name(&found[1])
            };
            let has_heading = |anchor: regex::Match| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor_of(line) == anchor.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
