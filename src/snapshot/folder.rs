//! The snapshots of one database: listing, loading, writing and erasing them.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::Value;

use super::manifest::VERSION;
use super::{Held, Kind, LeftOut, Omission, Snapshot, private};
use crate::model::{Key, Timestamp};

pub(super) const OBJECTS: &str = "objects";
pub(super) const LINKS: &str = "links";
/// Holds each tree's latest checkpoint, its lock and its cache.
pub(super) const TREES: &str = "trees";
/// Holds an empty file for each snapshot whose call someone regretted.
pub(super) const CONFIRMED: &str = "confirmed";
/// Holds the record of each undo and redo.
pub(super) const UNDOS: &str = "undos";
const LOCK: &str = "lock";

#[derive(Debug, Clone)]
pub struct Folder(pub(super) PathBuf);

/// A snapshot's place in the folder, which starts with its time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub time: Timestamp,
    place: String,
}

impl Name {
    /// Reads `TIME-ID.json`, `trees/TIME-TREE.json`, `undos/TIME-ID.json`, and format 1's `TIME-BYTES-ID`, which is a folder.
    pub fn parse(place: &str) -> Option<Self> {
        let name = place
            .strip_prefix("trees/")
            .or(place.strip_prefix("undos/"))
            .unwrap_or(place);
        let (millis, rest) = name.split_once('-')?;
        let is_plain = rest
            .trim_end_matches(".json")
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let time = Timestamp::from_millis(millis.parse().ok()?)?;
        is_plain.then(|| Self {
            time,
            place: place.to_owned(),
        })
    }

    /// Whether it is a tree's latest checkpoint.
    pub fn is_latest(&self) -> bool {
        self.place.starts_with(TREES)
    }

    pub fn is_of_undo(&self) -> bool {
        self.place.starts_with(UNDOS)
    }

    fn is_of_tree(&self, root: &str) -> bool {
        self.place.ends_with(&format!("-{}.json", tree_key(root)))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.place)
    }
}

fn tree_key(root: &str) -> String {
    Key::of(&[root]).hex()
}

impl Folder {
    /// It need not exist.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Oldest first.
    pub fn names(&self) -> Vec<Name> {
        let own =
            private::entries(&self.0).filter_map(|entry| Name::parse(entry.file_name().to_str()?));
        let mut names: Vec<Name> = own
            .chain(self.latest_names())
            .chain(self.names_in(UNDOS))
            .collect();
        names.sort_unstable();
        names
    }

    fn names_in(&self, subfolder: &str) -> Vec<Name> {
        let entries = private::entries(&self.0.join(subfolder));
        entries
            .filter_map(|entry| {
                Name::parse(&format!("{subfolder}/{}", entry.file_name().to_str()?))
            })
            .collect()
    }

    pub fn latest_names(&self) -> Vec<Name> {
        self.names_in(TREES)
    }

    /// Oldest first.
    pub fn undo_names(&self) -> Vec<Name> {
        let mut names = self.names_in(UNDOS);
        names.sort_unstable();
        names
    }

    /// The latest checkpoint of the tree at `root`.
    pub fn latest_of(&self, root: &str) -> Option<Name> {
        self.latest_names()
            .into_iter()
            .filter(|name| name.is_of_tree(root))
            .max()
    }

    /// A file of the tree at `root` that is erased with its latest checkpoint.
    pub fn tree_file(&self, root: &str, ending: &str) -> PathBuf {
        self.0
            .join(TREES)
            .join(format!("{}.{ending}", tree_key(root)))
    }

    /// None if it has expired meanwhile, is damaged, or is in a newer format.
    pub fn load(&self, name: &Name) -> Option<Snapshot> {
        let place = self.place(name);
        let found: Snapshot = serde_json::from_slice(&fs::read(manifest_in(&place)).ok()?).ok()?;
        (found.version <= VERSION && found.is_sound()).then(|| Snapshot {
            home: self.0.clone(),
            place,
            ..found
        })
    }

    /// For one that cannot be loaded: whether any text in its manifest is wanted. A damaged one may have held anything.
    pub fn may_mention(&self, name: &Name, wanted: impl Fn(&str) -> bool) -> bool {
        fs::read(manifest_in(&self.place(name)))
            .ok()
            .and_then(|json| serde_json::from_slice::<Value>(&json).ok())
            .filter(|manifest| manifest["version"].as_u64() > Some(VERSION.into()))
            .is_none_or(|manifest| mentions(&manifest, &wanted))
    }

    /// A tree's latest checkpoint takes the place of the one before.
    pub fn add(&self, snapshot: &Snapshot) -> io::Result<()> {
        let json = serde_json::to_vec(snapshot)?;
        let millis = snapshot.time.utc().timestamp_millis();
        let Kind::Latest(latest) = &snapshot.kind else {
            return private::replace_file(
                &self
                    .0
                    .join(format!("{millis}-{}.json", Key::of(&[&json]).hex())),
                &json,
            );
        };
        let place = format!("{TREES}/{millis}-{}.json", tree_key(&latest.root));
        private::replace_file(&self.0.join(&place), &json)?;
        let mut former = self.latest_names();
        former.retain(|name| name.is_of_tree(&latest.root) && name.place != place);
        former
            .iter()
            .try_for_each(|name| private::remove(&self.place(name)))
    }

    /// Writes the record of an undo, or replaces it. When this returns, it and its bytes will outlast a power cut.
    pub fn add_durably(&self, journal: &Snapshot) -> io::Result<()> {
        let folder = self.0.join(UNDOS);
        let place = folder.join(format!(
            "{}-undo.json",
            journal.time.utc().timestamp_millis()
        ));
        if !place.exists() {
            for file in &journal.files {
                if let Held::Object { hash } = &file.held {
                    File::options()
                        .append(true)
                        .open(self.0.join(OBJECTS).join(hash))?
                        .sync_all()?;
                }
            }
        }
        let mut draft = private::draft_in(&folder)?;
        draft.write_all(&serde_json::to_vec(journal)?)?;
        draft.as_file().sync_all()?;
        draft.persist(place)?;
        for folder in [&self.0.join(OBJECTS), &folder, &self.0] {
            // Not every system can flush a folder.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }

    /// Its bytes stay until the next `sweep`, as other snapshots may share them.
    pub fn erase(&self, name: &Name) -> io::Result<()> {
        if let Some((_, tree)) = name.place.trim_end_matches(".json").rsplit_once('-')
            && name.is_latest()
        {
            private::remove(&self.0.join(TREES).join(format!("{tree}.cache")))?;
        }
        private::remove(&self.confirmation(name))?;
        private::remove(&self.place(name))
    }

    /// The hook reads no database, so this is how it knows what to let go last.
    pub fn set_confirmed(&self, name: &Name) -> io::Result<()> {
        private::open(&self.confirmation(name)).map(drop)
    }

    /// Erases the copies of the paths that may no longer have any, even where another path has the same bytes.
    pub fn drop_unless(
        &self,
        snapshot: &mut Snapshot,
        keeps_contents_of: impl Fn(&str) -> bool,
    ) -> io::Result<()> {
        let unstored = Held::Omitted {
            reason: Omission::Unstored,
        };
        let mut has_dropped = false;
        for index in 0..snapshot.files.len() {
            let file = &snapshot.files[index];
            if file.held == unstored || keeps_contents_of(&file.path) {
                continue;
            }
            if let Some(place) = snapshot.place_of(&file.held)
                && file.size > 0
            {
                private::remove(&place)?;
            }
            snapshot.files[index].held = unstored.clone();
            has_dropped = true;
        }
        if !has_dropped {
            return Ok(());
        }
        if snapshot.is_of_targets() {
            let dropped = snapshot.files.extract_if(.., |file| file.held == unstored);
            snapshot.left_out.extend(dropped.map(|file| LeftOut {
                path: file.path,
                reason: Omission::Unstored,
            }));
        }
        private::replace_file(
            &manifest_in(&snapshot.place),
            &serde_json::to_vec(snapshot)?,
        )
    }

    /// Whoever adds bytes holds this, so that no sweep takes them before their manifest is written.
    pub fn lock_for_adding(&self, deadline: Instant) -> io::Result<Option<File>> {
        private::lock_until(&self.0.join(LOCK), File::try_lock_shared, deadline)
    }

    pub(super) fn lock_for_sweeping(&self, deadline: Instant) -> io::Result<Option<File>> {
        private::lock_until(&self.0.join(LOCK), File::try_lock, deadline)
    }

    pub(super) fn confirmation(&self, name: &Name) -> PathBuf {
        let place = self.place(name);
        if place.is_dir() {
            place.join(CONFIRMED)
        } else {
            self.0.join(CONFIRMED).join(name.place.replace('/', "-"))
        }
    }

    pub(super) fn place(&self, name: &Name) -> PathBuf {
        self.0.join(&name.place)
    }
}

pub(super) fn manifest_in(place: &Path) -> PathBuf {
    if place.extension().is_some() {
        place.to_owned()
    } else {
        place.join("manifest.json")
    }
}

fn mentions(value: &Value, wanted: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => wanted(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, wanted)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, wanted)),
        _ => false,
    }
}
