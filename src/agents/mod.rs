//! One reader an agent: where its files are, and how their records become events.

mod antigravity;
mod claude;
mod cline;
mod codex;
mod copilot;
mod crush;
mod cursor;
mod droid;
mod gemini;
mod goose;
mod home;
mod kimi;
mod kiro;
mod opencode;
mod pi;
mod qwen;
mod resume;
mod support;
mod unread;
mod vscode;
mod zed;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use home::Home;
pub use resume::resume_command;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use support::batch::Batch;
use support::document::Document;
pub use support::files::open_document;
use support::json::Object;
pub use support::lines::{Line, Lines, MAX_LINE_BYTES};
pub use support::memory::Memory;
pub use support::repair;
pub use support::transcript::Transcript;
use support::{database, files};
pub use unread::unread_agents;

use crate::ledger::{Fidelity, FileOp};
use crate::model::{Agent, Key, ToolUse};

pub const READERS: &[&Reader] = &[
    &claude::READER,
    &codex::READER,
    &opencode::READER,
    &antigravity::READER,
    &pi::READER,
    &gemini::READER,
    &copilot::READER,
    &qwen::READER,
    &cline::READER,
    &cursor::READER,
    &vscode::READER,
    &droid::READER,
    &kimi::READER,
    &goose::READER,
    &crush::READER,
    &kiro::READER,
    &zed::READER,
];

/// Every variable that moves a folder which air looks in. A scheduled job records them.
pub fn variables() -> impl Iterator<Item = &'static str> {
    let own = READERS.iter().flat_map(|reader| reader.variables);
    home::SHARED_VARIABLES.iter().chain(own).copied()
}

/// What a call that is about to be made asks for.
pub struct Intent {
    pub action: ToolUse,
    /// The call's own folder, if it names one, or else the session's.
    pub cwd: String,
    pub operations: Vec<FileOp>,
}

/// Whether the agent tells its hook, for a subagent's call, of a session that no transcript has.
pub fn hides_subagent_sessions(agent: Agent) -> bool {
    agent == Agent::PI
}

/// Reads a tool's name and its JSON input as the readers do.
pub fn intent(tool: &str, input: &str, cwd: &str) -> Intent {
    let call = support::tools::classify(tool, support::json::Json::new(input), Some(cwd));
    Intent {
        action: call.action,
        cwd: crate::model::path::resolve(Some(cwd), call.cwd.as_deref().unwrap_or(".")),
        operations: call.operations,
    }
}

pub struct Reader {
    pub agent: Agent,
    /// Raised when the reader finds more or other things, so that its files are read again.
    pub version: u32,
    /// The variables that `roots` asks for, besides those that all programs share.
    pub variables: &'static [&'static str],
    /// What its shell tool hides of the bytes that a command prints.
    pub shell_output: Fidelity,
    pub roots: fn(&Home) -> Vec<Root>,
    /// The source that a file in one of the roots is, going by its path.
    pub by_path: fn(&Path) -> Option<Source>,
    /// The source that a file found anywhere is, going by its content.
    pub by_content: fn(&Path, &Sample<'_>) -> Option<Source>,
}

/// A folder to search, and how many levels down.
pub struct Root {
    pub folder: PathBuf,
    pub depth: usize,
    /// Its sources are told by their folders, not by files.
    pub lists_folders: bool,
    /// Only this inner path is searched, in each folder that lies so many levels down. The rest of them is private.
    pub each: Option<(usize, &'static str)>,
}

impl Root {
    fn new(folder: PathBuf, depth: usize) -> Self {
        Self {
            folder,
            depth,
            lists_folders: false,
            each: None,
        }
    }

    fn of_folders(folder: PathBuf) -> Self {
        Self {
            lists_folders: true,
            ..Self::new(folder, 1)
        }
    }

    fn in_each(self, levels: usize, inner: &'static str) -> Self {
        Self {
            each: Some((levels, inner)),
            ..self
        }
    }
}

pub struct Source {
    pub path: PathBuf,
    /// Files that are read together with it, and that count as it when they change.
    pub companions: Vec<PathBuf>,
    /// Sources that can feed one session share a family. They are read in order, so that ids never depend on timing.
    pub family: String,
    pub format: Format,
}

impl Source {
    fn new(path: &Path, format: Format) -> Self {
        Self {
            path: path.to_owned(),
            companions: Vec::new(),
            family: files::stem(path).to_owned(),
            format,
        }
    }

    fn database(path: &Path, read: ReadDatabase) -> Self {
        Self::new(path, Format::Database(read)).with(vec![database::log_of(path)])
    }

    fn in_family(self, family: &str) -> Self {
        Self {
            family: family.to_owned(),
            ..self
        }
    }

    fn with(self, companions: Vec<PathBuf>) -> Self {
        Self { companions, ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Format {
    /// JSON Lines that grow at the end. The function starts a reader, or resumes one from its saved state.
    Log(fn(&Path, Option<&str>) -> Box<dyn Log>),
    /// Files that are rewritten whole, and are read again when their content changes.
    Document(fn(&Path, &mut Transcript<'_>) -> Result<(), ReadError>),
    /// A database, of which only the sessions whose version changed are read again.
    Database(ReadDatabase),
    /// A store that is found but cannot be read, and why.
    Unsupported(&'static str),
}

type ReadDatabase = fn(&Path, &mut Versions, &mut Transcript<'_>) -> Result<(), ReadError>;

/// For each session of a database, a key that changes whenever the session does.
pub type Versions = BTreeMap<String, Key>;

pub trait Log {
    /// Reads one record. It must fail only if the JSON is bad, and then have changed nothing.
    fn read(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()>;

    fn save(&self) -> String;
}

/// The state of a log's reader, which is saved between runs.
trait LogReader: Serialize + DeserializeOwned + 'static {
    const FORMAT: Format = Format::Log(|path, saved| {
        Box::new(
            saved
                .and_then(|saved| serde_json::from_str::<Self>(saved).ok())
                .unwrap_or_else(|| Self::new(path)),
        )
    });

    fn new(path: &Path) -> Self;

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()>;
}

impl<T: LogReader> Log for T {
    fn read(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        self.record(record, out)
    }

    fn save(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the database is busy")]
    Busy,
    /// Probably caught while being rewritten. It is read again when it changes.
    #[error("{0}")]
    Incomplete(String),
    #[error("{0}")]
    Damaged(String),
}

/// The start of a file, for recognising it.
pub struct Sample<'a> {
    /// The first records of a log, or the one object of a document.
    records: Vec<Object<'a>>,
    /// The name and the definition of each table, if it is a SQLite database.
    tables: Vec<(String, String)>,
}

impl Sample<'_> {
    fn any(&self, test: impl Fn(&Object<'_>) -> bool) -> bool {
        self.records.iter().any(test)
    }

    /// Whether one record has all of the space-separated `keys`.
    fn has(&self, keys: &str) -> bool {
        self.any(|record| keys.split(' ').all(|key| record.get(key).exists()))
    }

    fn has_table(&self, name: &str) -> bool {
        self.has_column(name, "")
    }

    fn has_column(&self, table: &str, column: &str) -> bool {
        self.tables
            .iter()
            .any(|(name, definition)| name == table && definition.contains(column))
    }
}

/// How the names start of the files in which agents keep their keys, beside their transcripts.
const PRIVATE_FILES: &str = "auth secret credential oauth settings token config. cli-config. mcp.json crush.json claude.json";

fn is_private(path: &Path) -> bool {
    let name = files::name(path).trim_start_matches('.');
    PRIVATE_FILES
        .split(' ')
        .any(|start| name.starts_with(start))
}

/// Whose transcript the file is, by its content.
pub fn recognise(path: &Path) -> Result<Option<(&'static Reader, Source)>, ReadError> {
    if is_private(path) {
        return Ok(None);
    }

    let mut texts = Vec::new();
    let mut tables = Vec::new();
    if crate::text::is_sqlite(path) {
        let connection = database::open(path)?;
        tables = connection
            .prepare("SELECT name, sql FROM sqlite_schema WHERE type = 'table'")?
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
    } else {
        texts.extend(
            files::has_extension(path, "json")
                .then(|| Document::open(path, &["messages items requests"]).ok())
                .flatten()
                .map(|document| document.head),
        );
        if texts.is_empty() {
            texts = files::first_lines(path)?;
        }
    }
    let sample = Sample {
        records: texts
            .iter()
            .filter_map(|text| Object::parse(text).ok())
            .collect(),
        tables,
    };
    // Later agents borrowed the shapes of earlier ones, so their narrower tests go first.
    Ok(READERS
        .iter()
        .rev()
        .find_map(|reader| Some((*reader, (reader.by_content)(path, &sample)?))))
}

/// Why a file that the user named was not recognised.
pub fn why_unknown(path: &Path) -> String {
    let is_readable_json = files::has_extension(path, "json") && !is_private(path);
    match is_readable_json
        .then(|| Document::open(path, &[]).err())
        .flatten()
    {
        Some(flaw) => flaw.to_string(),
        None => "it is not a transcript of an agent that air knows".to_owned(),
    }
}
