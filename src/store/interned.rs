//! Texts that many rows repeat. Each is stored once, and the rows hold its id.

use foldhash::HashMap;
use rusqlite::{Connection, Result, params_from_iter};

use super::Statements;

/// A transaction remembers this many ids.
const CACHED_IDS: usize = 4096;

/// A table with an id and `N` columns of text.
pub(super) struct Table<const N: usize> {
    name: &'static str,
    columns: [&'static str; N],
}

pub(super) const PLACES: Table<2> = Table {
    name: "air_place",
    columns: ["cwd", "git_branch"],
};
pub(super) const TOOLS: Table<4> = Table {
    name: "air_tool",
    columns: ["name", "kind", "dialect", "typed_into"],
};
pub(super) const MODELS: Table<1> = Table {
    name: "air_model",
    columns: ["name"],
};
pub(super) const EFFECT_DETAILS: Table<1> = Table {
    name: "air_effect_detail",
    columns: ["detail"],
};

#[derive(Default)]
pub(super) struct Interner {
    /// By a table's name and a row's values, each followed by a byte that UTF-8 never has.
    ids: HashMap<Vec<u8>, i64>,
    /// Scratch space for a key of `ids`.
    key: Vec<u8>,
}

impl Interner {
    /// Finds or adds the row with these values.
    pub fn id<const N: usize>(
        &mut self,
        db: &Connection,
        table: &Table<N>,
        values: [Option<&str>; N],
    ) -> Result<i64> {
        const END_OF_TEXT: u8 = 0xff;
        const NULL: u8 = 0xfe;
        self.key.clear();
        for value in [Some(table.name)].into_iter().chain(values) {
            self.key
                .extend_from_slice(value.unwrap_or_default().as_bytes());
            self.key
                .push(if value.is_some() { END_OF_TEXT } else { NULL });
        }
        if let Some(id) = self.ids.get(&self.key) {
            return Ok(*id);
        }
        let id = table.find_or_add(db, values)?;
        if self.ids.len() == CACHED_IDS {
            self.ids.clear();
        }
        self.ids.insert(self.key.clone(), id);
        Ok(id)
    }

    pub fn erase_unused(&mut self, db: &Connection) -> Result<()> {
        self.ids.clear();
        for (table, uses) in [
            (PLACES.name, "place FROM air_call"),
            (TOOLS.name, "tool FROM air_call"),
            (MODELS.name, "model FROM air_message"),
            (EFFECT_DETAILS.name, "detail FROM air_effect"),
        ] {
            db.execute_batch(&format!(
                "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} EXCEPT SELECT {uses})"
            ))?;
        }
        Ok(())
    }
}

impl<const N: usize> Table<N> {
    fn find_or_add(&self, db: &Connection, values: [Option<&str>; N]) -> Result<i64> {
        let table = self.name;
        let columns = self.columns.join(", ");
        let marks = ["?"; N].join(", ");
        let find = format!("SELECT id FROM {table} WHERE ({columns}) IS ({marks})");
        if let Some(id) = db.value(&find, params_from_iter(values))? {
            return Ok(id);
        }
        db.run(
            &format!("INSERT INTO {table} ({columns}) VALUES ({marks})"),
            params_from_iter(values),
        )?;
        Ok(db.last_insert_rowid())
    }
}
