//! The sample databases of the agents, with any bytes in place of a part of one value. It needs no seeds.
//!
//! Random bytes in the file itself would try only SQLite.
#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rusqlite::Connection;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
static CELLS: LazyLock<Vec<Cell>> = LazyLock::new(|| {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    let files = walkdir::WalkDir::new(samples).sort_by_file_name();
    let is_database =
        |path: &PathBuf| fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"SQLite format 3"));
    let files = files.into_iter().map(|file| file.unwrap().into_path());
    files.filter(is_database).flat_map(cells_of).collect()
});

struct Cell {
    database: PathBuf,
    update: String,
    value: Vec<u8>,
}

fn copy_of(database: &Path) -> (PathBuf, Connection) {
    let copy = FOLDER.path().join(database.file_name().unwrap());
    fs::write(&copy, fs::read(database).unwrap()).unwrap();
    let connection = Connection::open(&copy).unwrap();
    connection
        .pragma_update(None, "synchronous", "OFF")
        .unwrap();
    (copy, connection)
}

fn cells_of(database: PathBuf) -> Vec<Cell> {
    fn pairs<A: rusqlite::types::FromSql, B: rusqlite::types::FromSql>(
        connection: &Connection,
        sql: &str,
    ) -> Vec<(A, B)> {
        let mut query = connection.prepare(sql).unwrap();
        let rows = query.query_map([], |row| row.try_into()).unwrap();
        rows.map(Result::unwrap).collect()
    }
    let ((_, connection), mut cells) = (copy_of(&database), Vec::new());
    let columns = "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
                   WHERE NOT t.wr AND t.name NOT LIKE 'sqlite%' ORDER BY 1, 2";
    for (table, column) in pairs::<String, String>(&connection, columns) {
        let values = format!(
            "SELECT rowid, CAST([{column}] AS BLOB) FROM [{table}] WHERE [{column}] NOT NULL"
        );
        for (row, value) in pairs::<i64, Vec<u8>>(&connection, &values) {
            cells.push(Cell {
                database: database.clone(),
                update: format!(
                    "UPDATE [{table}] SET [{column}] = CAST(?1 AS TEXT) WHERE rowid = {row}"
                ),
                value,
            });
        }
    }
    cells
}

libfuzzer_sys::fuzz_target!(|change: (u16, u16, u8, &[u8])| {
    let (cell, start, length, bytes) = change;
    let cell = &CELLS[usize::from(cell) % CELLS.len()];
    let (before, rest) = cell
        .value
        .split_at(usize::from(start) % (cell.value.len() + 1));
    let value = [before, bytes, rest.get(length.into()..).unwrap_or_default()].concat();
    let (copy, connection) = copy_of(&cell.database);
    // A table's constraints may refuse the value, and the agent could not have written it then.
    if connection.execute(&cell.update, [value]).is_ok() {
        drop(connection);
        air::internals::read(&copy);
    }
});
