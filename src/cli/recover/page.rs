//! A plan, or a list of versions, for people.

use anyhow::Result;

use super::deliver::Destination;
use crate::cli::blame::lost_refs;
use crate::cli::log::line_counts;
use crate::cli::output::{self, ADVICE, BOLD, DIM, ID, Line, PLAIN, Page, Row, Table};
use crate::model::{Vocabulary, path};
use crate::query::recover::{At, Plan, PlannedFile};
use crate::query::{Masked, Query};
use crate::recover::{OnDisk, State};
use crate::text::counted;

/// Of a longer plan, the exact files that need no word are only counted.
const LISTED_FILES: usize = 40;

fn facts(query: &Query<'_>, file: &PlannedFile) -> Result<Row> {
    let destroyed_by = file
        .destroyed_by
        .as_deref()
        .map(|id| query.short_id(id))
        .transpose()?;
    Ok(vec![
        Line::styled(
            if file.state <= State::Replayed {
                ADVICE
            } else {
                BOLD
            },
            file.state,
        ),
        Line::from(file.bytes.map(output::size).unwrap_or_default()),
        Line::from(file.on_disk.name()),
        Line::from(file.source.map(Vocabulary::name).unwrap_or_default()),
        Line::from(file.as_of.map(|time| time.0.local()).unwrap_or_default()),
        Line::styled(ID, destroyed_by.unwrap_or_default()),
    ])
}

/// The last column is never cut, so that it can be copied.
fn table(
    page: &mut Page,
    query: &Query<'_>,
    files: &[&PlannedFile],
    title: &str,
    last: impl Fn(&PlannedFile) -> Result<String>,
) -> Result<()> {
    let rows = files
        .iter()
        .map(|file| facts(query, file))
        .collect::<Result<Vec<Row>>>()?;
    let table = Table::new(
        &[
            "STATE",
            "SIZE",
            "ON DISK",
            "SOURCE",
            "AS OF",
            "DESTROYED BY",
        ],
        &rows,
        page.width,
        |_| false,
    );
    page.line(table.header().with(DIM, title));
    for (index, (row, file)) in rows.into_iter().zip(files).enumerate() {
        page.line(table.row(row).with(PLAIN, last(file)?));
        if let Some(origin) = file
            .origin
            .as_ref()
            .filter(|origin| origin.prompt.is_some() || origin.added.is_some())
        {
            let prompt = origin
                .prompt
                .as_ref()
                .map(|prompt| format!(" for: {}", prompt.trim()))
                .unwrap_or_default();
            page.line(
                line_counts(origin.added, origin.removed)
                    .with(PLAIN, prompt)
                    .fit(page.width.min(120)),
            );
        }
        let repeats = |other: &PlannedFile| other.reason == file.reason;
        match (
            &file.reason,
            files.get(index + 1).is_some_and(|next| repeats(next)),
        ) {
            (Some(reason), false) if index > 0 && repeats(files[index - 1]) => {
                page.prose(2, DIM, &format!("Each of these: {reason}"))
            }
            (Some(reason), false) => page.prose(2, DIM, reason),
            _ => {}
        }
    }
    Ok(())
}

pub fn plan(
    query: &Query<'_>,
    masked: &Masked<Plan>,
    destination: Option<Destination<'_>>,
    age: Option<&str>,
) -> Result<Page> {
    let plan = &masked.answer;
    let mut page = Page::new();
    let (same, files): (Vec<&PlannedFile>, Vec<&PlannedFile>) =
        plan.files.iter().partition(|file| {
            file.on_disk == OnDisk::Same && file.written_to.is_none() && plan.files.len() > 1
        });
    if let Some(first) = files.first() {
        let folder = crate::model::path::ancestors(&first.path).find(|folder| {
            files
                .iter()
                .all(|file| path::below(&file.path, folder).is_some())
        });
        let mut listed = files.clone();
        listed.sort_by_key(|file| (file.state, &file.reason));
        let plain = listed
            .iter()
            .take_while(|file| file.reason.is_none())
            .count();
        let unlisted = listed.drain(LISTED_FILES.min(plain)..plain).count();
        folder
            .iter()
            .for_each(|folder| page.line(Line::styled(BOLD, format!("In {folder}"))));
        table(&mut page, query, &listed, "FILE", |file| {
            Ok(folder
                .and_then(|folder| path::below(&file.path, folder))
                .unwrap_or(&file.path)
                .to_owned())
        })?;
        if unlisted > 0 {
            page.prose(
                0,
                DIM,
                &format!(
                    "And {} that --json lists.",
                    counted(unlisted, "more exact file")
                ),
            );
        }
        page.blank();
    }
    if !same.is_empty() {
        let verb = if same.len() == 1 { "is" } else { "are" };
        page.prose(
            0,
            PLAIN,
            &format!(
                "{} on the disk {verb} already as air has {}.",
                counted(same.len(), "file"),
                if same.len() == 1 { "it" } else { "them" }
            ),
        );
    }
    plan.notes
        .iter()
        .for_each(|note| page.prose(0, PLAIN, note));
    lost_refs(&mut page, query, &plan.refs)?;
    let written: Vec<&str> = files
        .iter()
        .filter_map(|file| file.written_to.as_deref())
        .collect();
    let tally = State::ALL.iter().filter_map(|state| {
        Some((
            state,
            files.iter().filter(|file| file.state == *state).count(),
        ))
        .filter(|(_, count)| *count > 0)
    });
    let tally: Vec<String> = tally
        .map(|(state, count)| format!("{count} {state}"))
        .collect();
    match (destination, &written[..], &plan.command) {
        (None, ..) if !same.is_empty() && files.iter().all(|file| file.bytes.is_none()) => {
            page.prose(0, PLAIN, "There is nothing to write.")
        }
        (None, _, Some(command)) => {
            let differs = files
                .iter()
                .any(|file| file.on_disk == OnDisk::Differs && file.state <= State::Stale);
            let in_place = if differs {
                "--in-place --force"
            } else {
                "--in-place"
            };
            let count = counted(files.len(), "file");
            page.prose(0, PLAIN, &format!("{count}: {}. Nothing was written. Write to a folder with this, or give {in_place} instead of --to:", tally.join(", ")));
            page.verbatim(2, &[(ADVICE, command)]);
        }
        (None, ..) if !plan.refs.is_empty() => {}
        (None, _, None) => page.prose(0, PLAIN, "air has nothing to give back."),
        (_, [], _) => page.prose(0, BOLD, "Nothing was written."),
        (_, [only], _) => page.verbatim(0, &[(BOLD, &format!("Wrote {only}"))]),
        (Some(destination), ..) => {
            let place = match destination {
                Destination::Under(folder) => format!("under {}", folder.display()),
                Destination::InPlace => "in place".to_owned(),
            };
            let of_all = if written.len() < files.len() {
                format!("{} of ", written.len())
            } else {
                String::new()
            };
            page.prose(
                0,
                BOLD,
                &format!("Wrote {of_all}{} {place}.", counted(files.len(), "file")),
            );
        }
    }
    page.warnings(&masked.warnings());
    page.prose(0, DIM, age.unwrap_or_default());
    Ok(page)
}

pub fn versions(query: &Query<'_>, versions: &Plan) -> Result<()> {
    let mut page = Page::new();
    for of_file in versions.files.chunk_by(|a, b| a.path == b.path) {
        page.line(Line::styled(BOLD, &of_file[0].path));
        table(
            &mut page,
            query,
            &of_file.iter().collect::<Vec<_>>(),
            "--at",
            |file| match &file.at {
                Some(At::Call(id)) => query.short_id(id),
                Some(At::Time(time)) => Ok(time.to_string()),
                None => Ok(String::new()),
            },
        )?;
        page.blank();
    }
    versions
        .notes
        .iter()
        .for_each(|note| page.prose(0, PLAIN, note));
    match versions.files.len() {
        0 => page.prose(0, PLAIN, "air knows no version."),
        count => page.prose(
            0,
            PLAIN,
            &format!(
                "{}, the oldest first. Choose one with the value under --at.",
                counted(count, "version")
            ),
        ),
    }
    Ok(page.print()?)
}
