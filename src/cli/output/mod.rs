//! Prints to terminals, pipes and files, so that transcript text stays text in each.

mod data;
mod file;
mod line;
mod table;

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
pub use data::{csv_row, csv_text, json_line, print_json};
pub use file::write_file;
pub use line::Line;
pub use table::{Row, Table};

use crate::model::{Outcome, Severity, Timestamp};
use crate::text::{counted, visible};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ID: Style = AnsiColor::Cyan.on_default();
pub const REACTION: Style = AnsiColor::Magenta.on_default();
pub const ADVICE: Style = AnsiColor::Green.on_default().bold();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default();
const DANGER: Style = AnsiColor::Red.on_default().bold();

pub fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Routine => PLAIN,
        Severity::Serious => WARNING,
        Severity::Critical => DANGER,
    }
}

pub fn outcome_style(outcome: Outcome) -> Style {
    if matches!(outcome, Outcome::Ok | Outcome::Unknown) {
        DIM
    } else {
        BOLD
    }
}

/// Text for people, gathered and then printed at once.
pub struct Page {
    pub width: usize,
    text: String,
}

impl Page {
    pub fn new() -> Self {
        let asked = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok());
        let terminal =
            || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0));
        Self {
            width: asked.or_else(terminal).unwrap_or(160).clamp(40, 1000),
            text: String::new(),
        }
    }

    pub fn line(&mut self, line: impl Into<Line>) {
        self.text.push_str(&format!("{}\n", line.into()));
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    /// Wraps `text` between words, and keeps its own line breaks.
    pub fn prose(&mut self, indent: usize, style: Style, text: &str) {
        for paragraph in text.lines() {
            for line in Line::wrapped(style, paragraph, self.width.min(120).saturating_sub(indent))
            {
                self.line(Line::spaces(indent).then(line));
            }
        }
    }

    /// Never wraps, so that a command can be copied.
    pub fn verbatim(&mut self, indent: usize, parts: &[(Style, &str)]) {
        let mut line = Line::spaces(indent);
        for (style, text) in parts {
            for (index, piece) in text.replace("\r\n", "\n").split('\n').enumerate() {
                if index > 0 {
                    self.line(std::mem::replace(&mut line, Line::spaces(indent)));
                }
                line = line.exact(*style, piece);
            }
        }
        self.line(line);
    }

    pub fn print(self) -> io::Result<()> {
        unless_closed(self.print_or_fail())
    }

    /// Fails on a closed pipe too.
    pub fn print_or_fail(self) -> io::Result<()> {
        anstream::stdout().write_all(self.text.as_bytes())
    }

    /// What the answer above lacks.
    pub fn warnings(&mut self, warnings: &[String]) {
        warnings
            .iter()
            .for_each(|warning| self.prose(0, WARNING, warning));
    }
}

/// A reader that has gone is no failure, and must not change the exit status.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}

pub fn say(sentence: &str) -> io::Result<()> {
    unless_closed(writeln!(io::stdout(), "{}", visible(sentence)))
}

pub fn note(message: &str) {
    let _ = writeln!(io::stderr(), "{}", visible(message));
}

pub fn warn(message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{WARNING}warning:{WARNING:#} {}",
        visible(message)
    );
}

pub fn error(message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{DANGER}error:{DANGER:#} {}",
        visible(message)
    );
}

pub fn ago(time: Timestamp) -> String {
    let seconds = (Timestamp::now().utc() - time.utc()).num_seconds();
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let unit = units.into_iter().find(|(length, _)| seconds >= *length);
    unit.map_or_else(
        || "just now".to_owned(),
        |(length, name)| format!("{} ago", counted(seconds / length, name)),
    )
}

pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}
