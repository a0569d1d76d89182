//! JSON and CSV.

use std::io::{self, Write};

use serde::Serialize;

use crate::text::{escape_controls, visible};

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let json = escape_controls(serde_json::to_string_pretty(value)?);
    super::unless_closed(writeln!(io::stdout(), "{json}"))
}

pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", escape_controls(serde_json::to_string(value)?))
}

/// A cell that a spreadsheet will not take for a formula.
pub fn csv_text(text: &str) -> String {
    let is_formula = text.starts_with('\t') || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, visible(text))
}

pub fn csv_row(out: &mut dyn Write, cells: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut row = csv::WriterBuilder::new()
        .buffer_capacity(1024)
        .from_writer(Vec::new());
    row.write_record(cells)?;
    out.write_all(&row.into_inner().map_err(csv::IntoInnerError::into_error)?)
}
