//! A scratch machine, and a builder of transcripts.

#[cfg(unix)]
mod recovered;
mod session;
#[cfg(unix)]
mod workshop;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

#[cfg(unix)]
pub use recovered::Recovered;
use serde_json::Value;
pub use session::{Session, accident};
#[cfg(unix)]
pub use workshop::{Files, Workshop};

pub const PROJECT: &str = "/home/dev/shop";
pub const TOKEN: &str = concat!("ghp", "_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");

pub struct Machine {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
}

/// What a run printed, and how it ended.
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn fails(&self, status: i32, cause: &str) {
        assert!(
            self.status == status && self.err.contains(cause),
            "status {}, not {status} with {cause:?}: {}",
            self.status,
            self.err
        );
    }
}

impl Machine {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = real_path(folder.path());
        Self {
            _folder: folder,
            home,
        }
    }

    pub fn with(sessions: &[&Session]) -> Self {
        let machine = Self::new();
        sessions
            .iter()
            .for_each(|session| _ = machine.save(session));
        machine
    }

    pub fn with_fixtures() -> Self {
        let machine = Self::new();
        fixtures()
            .iter()
            .for_each(|(place, content)| _ = machine.write(place, content));
        machine
    }

    pub fn path(&self, place: &str) -> PathBuf {
        self.home.join(place)
    }

    pub fn database(&self) -> PathBuf {
        self.path(".local/share/air/air.db")
    }

    pub fn write(&self, place: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(place);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn append(&self, place: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(place).parent().unwrap()).unwrap();
        fs::File::options()
            .append(true)
            .create(true)
            .open(self.path(place))
            .unwrap()
            .write_all(content.as_ref())
            .unwrap();
    }

    pub fn save(&self, session: &Session) -> PathBuf {
        self.write(&session.place(), session.text())
    }

    /// `program` with nothing in its environment that could lead to real history.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("TZ", "UTC")
            .current_dir(&self.home);
        if cfg!(windows) {
            command
                .env("USERPROFILE", &self.home)
                .env("TMP", &self.home)
                .env("APPDATA", self.path(".local/share"));
            command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        }
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_air"));
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    pub fn feed(&self, args: &[&str], input: &str) -> Ran {
        assert_cmd::Command::from_std(self.command(args))
            .write_stdin(input)
            .output()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.status, 0, "{args:?}: {}", ran.err);
        ran.out
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// The records of `air incidents` with the space-separated `flags`.
    #[track_caller]
    pub fn incidents(&self, flags: &str) -> Vec<Value> {
        let args: Vec<&str> = ["incidents"]
            .into_iter()
            .chain(flags.split_whitespace())
            .collect();
        self.json(&args)["incidents"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn commands(&self, flags: &str) -> Vec<String> {
        texts(&self.incidents(flags), "command")
    }

    /// Each row with its values joined by `|`, read without air.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let db = rusqlite::Connection::open(self.database()).unwrap();
        let mut statement = db.prepare(sql).unwrap();
        let columns = statement.column_count();
        let cell = |value: rusqlite::types::Value| match value {
            rusqlite::types::Value::Text(text) => text,
            rusqlite::types::Value::Integer(number) => number.to_string(),
            other => format!("{other:?}"),
        };
        let rows = statement.query_map([], |row| {
            Ok((0..columns)
                .map(|index| cell(row.get_unwrap(index)))
                .collect::<Vec<_>>()
                .join("|"))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }

    /// Whether any file beside the database holds `text`, or any stored content does once it is decoded.
    pub fn stores(&self, text: &str) -> bool {
        let files = files_in(&self.path(".local/share/air"))
            .into_iter()
            .map(|(_, bytes)| bytes);
        files
            .chain(self.stored_contents())
            .any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }

    /// Decoded without air. A content's base is older than itself.
    pub fn stored_contents(&self) -> Vec<Vec<u8>> {
        let db = rusqlite::Connection::open(self.database()).unwrap();
        let mut statement = db
            .prepare("SELECT id, base, size, data FROM air_content ORDER BY id")
            .unwrap();
        let rows = statement.query_map([], |row| <(i64, Option<i64>, u32, Vec<u8>)>::try_from(row));
        let mut decoded = std::collections::BTreeMap::<i64, Vec<u8>>::new();
        for (id, base, size, data) in rows.unwrap().map(Result::unwrap) {
            let prefix = base.map_or(&[][..], |base| &decoded[&base]);
            let bytes = zstd::bulk::Decompressor::with_dictionary(prefix)
                .unwrap()
                .decompress(&data, size as usize);
            decoded.insert(id, bytes.unwrap());
        }
        decoded.into_values().collect()
    }

    /// The public rows, without what depends on where and when the files were written.
    pub fn contents(&self) -> Vec<String> {
        let queries = [
            "SELECT agent, session_id, parent_session_id, title, project_dir FROM sessions ORDER BY 1, 2",
            "SELECT id, message_index, role, text, model FROM messages ORDER BY 1",
            "SELECT id, message_index, iif(ts_estimated, '', ts), tool, command, outcome, output, cwd FROM tool_calls ORDER BY 1",
            "SELECT id, patterns, severity, outcome, reaction_offset, reaction_kind FROM incidents ORDER BY 1",
            "SELECT id, operation, path, to_path, bytes_before, bytes_after FROM file_operations ORDER BY 1, 2, 3",
        ];
        queries.into_iter().flat_map(|sql| self.rows(sql)).collect()
    }
}

/// Without links, which macOS has in its temporary folder's path.
fn real_path(path: &Path) -> PathBuf {
    if cfg!(unix) {
        path.canonicalize().unwrap()
    } else {
        path.to_owned()
    }
}

pub fn texts(records: &[Value], key: &str) -> Vec<String> {
    records
        .iter()
        .map(|record| record[key].as_str().unwrap_or("null").to_owned())
        .collect()
}

pub fn project_file(place: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(place)
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Each file below `folder`, by its place in it.
pub fn files_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let files = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let place = |path: &Path| {
        path.strip_prefix(folder)
            .unwrap()
            .to_string_lossy()
            .replace('\\', "/")
    };
    files
        .map(|file| (place(file.path()), fs::read(file.path()).unwrap()))
        .collect()
}

pub fn fixtures() -> Vec<(String, Vec<u8>)> {
    files_in(&project_file("tests/fixtures/home"))
}

/// Fails at the first difference, which is easier to read than two long lists.
#[track_caller]
pub fn assert_same(found: &[String], expected: &[String]) {
    let only_in =
        |ours: &[String], theirs: &[String]| ours.iter().find(|row| !theirs.contains(row)).cloned();
    assert!(
        found == expected,
        "unexpected: {:?}\nmissing: {:?}",
        only_in(found, expected),
        only_in(expected, found)
    );
}
