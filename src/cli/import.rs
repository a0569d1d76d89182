//! `air import`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;

use super::output;
use crate::agents::{Line, Lines};
use crate::dictionary::Dictionary;
use crate::exchange::ExportLine;
use crate::store::{Imported, Store};
use crate::text::{causes, counted};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// Files that `air export` wrote; - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Clone, Copy, Serialize)]
struct Totals {
    added: u64,
    updated: u64,
    unchanged: u64,
    forgotten: u64,
    refused_files: u64,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<ExitCode> {
    let dictionary = workspace.dictionaries.compile()?;
    let mut totals = Totals::default();
    for file in &args.files {
        let name = if file == Path::new("-") {
            "standard input".into()
        } else {
            file.to_string_lossy()
        };
        // The lock is taken only once a slow pipe has ended.
        let imported = match spooled(file).with_context(|| format!("cannot read {name}")) {
            Ok(spool) => import(
                &workspace.store()?,
                &dictionary,
                spool.as_ref().map_or(file, |spool| spool.path()),
                &name,
                totals,
            ),
            Err(error) => Err(error),
        };
        totals = imported.unwrap_or_else(|error| {
            output::error(&format!(
                "{}; nothing of that file was imported",
                causes(&error)
            ));
            Totals {
                refused_files: totals.refused_files + 1,
                ..totals
            }
        });
    }
    let Totals {
        added,
        updated,
        unchanged,
        forgotten,
        refused_files,
    } = totals;
    if args.json {
        output::print_json(&totals)?;
    } else {
        let forgotten = if forgotten > 0 {
            format!(", {forgotten} kept out by `air forget`")
        } else {
            String::new()
        };
        output::say(&format!(
            "Imported {}: {updated} updated, {unchanged} known already{forgotten}.",
            counted(added, "new incident")
        ))?;
    }
    Ok(if refused_files == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// A copy of a pipe's content. A regular file needs none.
fn spooled(file: &Path) -> io::Result<Option<tempfile::NamedTempFile>> {
    let mut input: Box<dyn io::Read> = match file {
        _ if file == Path::new("-") => Box::new(io::stdin()),
        _ if file.metadata()?.is_file() => return Ok(None),
        _ => Box::new(File::open(file)?),
    };
    let mut spool = tempfile::NamedTempFile::new()?;
    io::copy(&mut input, &mut spool)?;
    Ok(Some(spool))
}

/// One transaction, so that a bad line refuses the whole file.
fn import(
    store: &Store,
    dictionary: &Dictionary,
    file: &Path,
    name: &str,
    mut totals: Totals,
) -> Result<Totals> {
    let mut lines = Lines::open(file, 0).with_context(|| format!("cannot read {name}"))?;
    let mut writer = store.begin()?;
    let effects_of = |rule: &str| {
        dictionary
            .rules
            .get(rule)
            .map(|rule| rule.effects.clone())
            .unwrap_or_default()
    };
    for number in 1_u64.. {
        let place = || format!("{name}, line {number}");
        let text = match lines.next().with_context(place)? {
            Some(Line::Whole(bytes)) => str::from_utf8(bytes)
                .with_context(place)?
                .trim_start_matches('\u{feff}')
                .trim(),
            Some(Line::TooLong { .. }) => bail!("{}: it is far too long", place()),
            None => break,
        };
        if text.is_empty() {
            continue;
        }
        let line = ExportLine::parse(text).map_err(|cause| anyhow!("{}: {cause}", place()))?;
        for count in &line.call_counts {
            writer.import_count(count)?;
        }
        let Some(record) = line.record else { continue };
        *match writer.import(record, effects_of)? {
            Imported::Added => &mut totals.added,
            Imported::Updated => &mut totals.updated,
            Imported::Unchanged => &mut totals.unchanged,
            Imported::Forgotten => &mut totals.forgotten,
        } += 1;
    }
    writer.commit()?;
    Ok(totals)
}
