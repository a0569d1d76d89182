//! `air sql`.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde::Serialize;

use super::args::{Format, FormatArgs, ReadArgs};
use super::output::{self, DIM, Line, Page, Row};
use crate::query::{Cell, Filter};
use crate::text::{counted, cut};
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(after_help = "Example: air sql \"SELECT agent, count(*) FROM incidents GROUP BY agent\"")]
pub struct Args {
    /// One SELECT statement
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    read: ReadArgs,
}

/// A row as a JSON object, with its keys in the columns' order.
struct Object<'a>(&'a [String], Vec<Cell>);

impl Serialize for Object<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(&self.1))
    }
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let (query, age) = args.read.open(workspace)?;
    let warnings = query.completeness(&Filter::default())?.warnings();
    warnings.iter().for_each(|warning| output::warn(warning));
    query.sql(&args.query, |columns, rows| {
        let mut out = BufWriter::new(io::stdout());
        let keys = distinct(columns);
        match args.format.choice() {
            Format::Json => output::print_json(
                &rows
                    .map(|row| Ok(Object(&keys, row?)))
                    .collect::<Result<Vec<_>>>()?,
            )?,
            Format::Jsonl => {
                for row in rows {
                    output::json_line(&mut out, &Object(&keys, row?))?;
                }
            }
            Format::Csv => {
                output::csv_row(&mut out, columns.iter().map(|name| output::csv_text(name)))?;
                for row in rows {
                    output::csv_row(
                        &mut out,
                        row?.iter().map(|cell| written(cell, output::csv_text)),
                    )?;
                }
            }
            Format::Table => {
                let mut page = Page::new();
                let shown = |cell: &Cell| Line::from(written(cell, |text| cut(text, page.width)));
                let rows: Vec<Row> = rows
                    .map(|row| Ok(row?.iter().map(shown).collect()))
                    .collect::<Result<_>>()?;
                let last_line = format!(
                    "{}. {}",
                    counted(rows.len(), "row"),
                    age.unwrap_or_default()
                );
                page.table(columns, rows, |_| true);
                page.prose(0, DIM, &last_line);
                page.print()?;
            }
        }
        Ok(out.flush()?)
    })
}

fn written(cell: &Cell, text: impl FnOnce(&str) -> String) -> String {
    match cell {
        Cell::Null => String::new(),
        Cell::Integer(number) => number.to_string(),
        Cell::Real(number) => number.to_string(),
        Cell::Text(value) => text(value),
    }
}

/// A join can repeat a name, and in JSON the second would hide the first.
fn distinct(columns: &[String]) -> Vec<String> {
    let named = columns.iter().enumerate().map(|(index, name)| {
        match columns[..index]
            .iter()
            .filter(|other| *other == name)
            .count()
        {
            0 => name.clone(),
            earlier => format!("{name}:{earlier}"),
        }
    });
    named.collect()
}
