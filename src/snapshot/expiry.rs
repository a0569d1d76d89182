//! Lets old snapshots go, and keeps the copies within their limit by what is at stake.
//!
//! Say that the store is full, and holds a removed 14-byte thesis and ten versions of a 200 MB database. The version that is
//! still on the disk goes first, then the older versions. The thesis, which is the last of its path, goes after all of them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use chrono::TimeDelta;

use super::folder::{LINKS, OBJECTS, TREES, UNDOS, manifest_in};
use super::private::{self, DRAFT};
use super::{Folder, Held, Name, Snapshot, Stat, keeper};
use crate::model::Timestamp;

pub const KEPT_DAYS: i64 = 30;
pub const KEPT_BYTES: u64 = 2 << 30;
/// A hard link keeps the space of a file that someone meant to free, so it goes sooner, and at once if the disk is nearly full.
const LINK_LIFE: TimeDelta = TimeDelta::hours(24);
const LOW_DISK_BYTES: u64 = 256 << 20;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const BLOCK_BYTES: u64 = 4096;

/// What is lost with a copy, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stake {
    /// The disk or git has the same bytes.
    Elsewhere,
    /// The store has a later version of its path.
    Superseded,
    OnlyCopy,
    Regretted,
}

/// One mention of a copy by a snapshot.
struct Use {
    path: String,
    time: Timestamp,
    size: u64,
    is_elsewhere: bool,
    is_regretted: bool,
}

impl Folder {
    /// Sweeps if it is time to, and if no hook is at work. What cannot be done now is tried again next time.
    pub fn expire(&self) {
        let is_due = match self.tally() {
            Some((swept, bytes)) => {
                bytes > KEPT_BYTES || swept.elapsed().map_or(true, |since| since > SWEEP_INTERVAL)
            }
            None => self.0.is_dir(),
        };
        if is_due && let Ok(Some(_lock)) = self.lock_for_sweeping(Instant::now()) {
            let _ = self.sweep_within(KEPT_BYTES);
        }
    }

    /// Erases all bytes that no snapshot names, once the running hooks have ended.
    pub fn sweep(&self) -> io::Result<()> {
        if !self.0.is_dir() {
            return Ok(());
        }
        let lock = self.lock_for_sweeping(Instant::now() + Duration::from_secs(10))?;
        let _lock = lock.ok_or_else(|| io::Error::other("hooks keep writing to the snapshots"))?;
        self.sweep_within(KEPT_BYTES)
    }

    /// The bytes of these snapshots, each copy counted once. Hard links are not counted.
    pub fn bytes_of<'a>(&self, snapshots: impl Iterator<Item = &'a Snapshot>) -> u64 {
        let mut places = std::collections::HashSet::new();
        for snapshot in snapshots {
            let files = snapshot
                .files
                .iter()
                .filter(|file| matches!(file.held, Held::Object { .. } | Held::Copy { .. }));
            places.extend(files.filter_map(|file| snapshot.place_of(&file.held)));
            places.insert(manifest_in(&snapshot.place));
        }
        places
            .iter()
            .filter_map(|place| Stat::at(place).ok())
            .map(|stat| stat.size)
            .sum()
    }

    /// The caller holds the lock, so every draft is that of a hook which was killed.
    fn sweep_within(&self, limit: u64) -> io::Result<()> {
        let now = Timestamp::now().utc();
        let keeps_links = keeper::free_space(&self.0) > LOW_DISK_BYTES;
        let mut uses: HashMap<PathBuf, Vec<Use>> = HashMap::new();
        let mut unreadable = Vec::new();
        for name in self.names() {
            let age = now - name.time.utc();
            if age > TimeDelta::days(KEPT_DAYS) {
                self.erase(&name)?;
            } else if let Some(snapshot) = self.load(&name) {
                self.note_uses(&name, &snapshot, keeps_links && age < LINK_LIFE, &mut uses);
            } else {
                unreadable.push(std::fs::read(manifest_in(&self.place(&name))).unwrap_or_default());
            }
        }
        for entry in [OBJECTS, LINKS]
            .iter()
            .flat_map(|folder| private::entries(&self.0.join(folder)))
        {
            // A manifest of a newer air may name it.
            let is_named = |json: &Vec<u8>| {
                memchr::memmem::find(json, entry.file_name().as_encoded_bytes()).is_some()
            };
            if !uses.contains_key(&entry.path()) && !unreadable.iter().any(is_named) {
                private::remove(&entry.path())?;
            }
        }
        for entry in ["", TREES, UNDOS]
            .iter()
            .flat_map(|folder| private::entries(&self.0.join(folder)))
        {
            if entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(DRAFT.as_bytes())
            {
                private::remove(&entry.path())?;
            }
        }
        uses.retain(|place, _| !place.starts_with(self.0.join(LINKS)) && place.exists());
        self.note_sweep(evict(&uses, limit)?)
    }

    fn note_uses(
        &self,
        name: &Name,
        snapshot: &Snapshot,
        keeps_links: bool,
        uses: &mut HashMap<PathBuf, Vec<Use>>,
    ) {
        // What an undo replaced is kept as long as what someone has missed.
        let is_regretted = name.is_of_undo() || self.confirmation(name).exists();
        let mut is_elsewhere = vec![false; snapshot.files.len()];
        let mut is_earlier = vec![false; snapshot.files.len()];
        for change in snapshot.changes() {
            if let Some(before) = change.before {
                is_elsewhere[before] = change.is_kept_elsewhere;
                is_earlier[before] = true;
            }
        }
        for (index, file) in snapshot.files.iter().enumerate() {
            let is_wanted = keeps_links || !matches!(file.held, Held::HardLink { .. });
            if is_wanted && let Some(place) = snapshot.place_of(&file.held) {
                let since = if is_earlier[index] {
                    snapshot.difference().map(|difference| difference.since)
                } else {
                    None
                };
                uses.entry(place).or_default().push(Use {
                    path: file.path.clone(),
                    time: since.unwrap_or(snapshot.time),
                    size: file.size,
                    is_elsewhere: is_elsewhere[index],
                    is_regretted: is_regretted && (is_earlier[index] || snapshot.is_of_targets()),
                });
            }
        }
    }
}

/// Erases copies until the rest fits, with a tenth to spare. Gives the bytes that are left.
fn evict(uses: &HashMap<PathBuf, Vec<Use>>, limit: u64) -> io::Result<u64> {
    let size_of = |own: &[Use]| own[0].size.next_multiple_of(BLOCK_BYTES);
    let mut bytes = uses
        .values()
        .map(|own| size_of(own))
        .fold(0, u64::saturating_add);
    if bytes <= limit {
        return Ok(bytes);
    }
    let mut last_seen: HashMap<&str, Timestamp> = HashMap::new();
    for one in uses.values().flatten() {
        let last = last_seen.entry(&one.path).or_insert(one.time);
        *last = one.time.max(*last);
    }
    let now = Timestamp::now().utc();
    let mut order: Vec<(&PathBuf, &Vec<Use>)> = uses.iter().collect();
    order.sort_by_cached_key(|(_, own)| {
        let age = own
            .iter()
            .map(|one| (now - one.time.utc()).num_seconds().max(0).unsigned_abs())
            .min()
            .unwrap_or(0);
        // Within one stake, a large or an old copy goes before a small or a new one.
        (
            stake_of(own, &last_seen),
            Reverse(size_of(own).saturating_mul(age + 3600)),
        )
    });
    for (place, own) in order {
        if bytes <= limit / 10 * 9 {
            break;
        }
        private::remove(place)?;
        bytes = bytes.saturating_sub(size_of(own));
    }
    Ok(bytes)
}

fn stake_of(uses: &[Use], last_seen: &HashMap<&str, Timestamp>) -> Stake {
    let is_untouched = |one: &Use| {
        Stat::at(Path::new(&one.path))
            .is_ok_and(|now| now.size == one.size && now.changed_at() <= one.time)
    };
    if uses.iter().any(is_untouched) {
        Stake::Elsewhere
    } else if uses.iter().any(|one| one.is_regretted) {
        Stake::Regretted
    } else if uses
        .iter()
        .max_by_key(|one| one.time)
        .is_some_and(|last| last.is_elsewhere)
    {
        Stake::Elsewhere
    } else if uses
        .iter()
        .any(|one| last_seen[one.path.as_str()] == one.time)
    {
        Stake::OnlyCopy
    } else {
        Stake::Superseded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_exists_elsewhere_goes_first_and_an_only_copy_last() {
        let folder = tempfile::tempdir().unwrap();
        let place = |name: &str| folder.path().join(name);
        std::fs::write(place("on-disk"), [0; 8192]).unwrap();
        let minutes_ago = |minutes: i64| {
            Timestamp::now()
                .shifted(TimeDelta::minutes(-minutes))
                .unwrap()
        };
        let mut uses: HashMap<PathBuf, Vec<Use>> = HashMap::new();
        for (copy, path, minutes, is_regretted) in [
            ("regretted", "shop.db", 90, true),
            ("thesis", "thesis.md", 30, false),
            ("older", "shop.db", 20, false),
            ("newer", "shop.db", 10, false),
            ("same", "on-disk", -1, false),
        ] {
            std::fs::write(place(copy), "").unwrap();
            let size = if copy == "thesis" { 14 } else { 8192 };
            let path = place(path).to_str().unwrap().to_owned();
            uses.insert(
                place(copy),
                vec![Use {
                    path,
                    time: minutes_ago(minutes),
                    size,
                    is_elsewhere: false,
                    is_regretted,
                }],
            );
        }
        for (blocks, gone) in [(8, "same"), (6, "older"), (4, "newer"), (2, "thesis")] {
            let count = uses.len();
            evict(&uses, (blocks + 1) * BLOCK_BYTES - 1).unwrap();
            uses.retain(|place, _| place.exists());
            assert!(uses.len() == count - 1 && !place(gone).exists(), "{gone}");
        }
    }
}
