//! Compares what was found with what is known: which sources changed, moved or are gone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rusqlite::Result;

use super::Request;
use super::discover::{Found, FoundSource, is_missing};
use crate::agents::Format;
use crate::store::{HomeRow, KnownSource, NewSource, Writer, hidden_path};

pub struct Plan {
    /// One for each searched home.
    pub homes: Vec<HomeRow>,
    /// The jobs of one family run in order, on one worker.
    pub families: Vec<Vec<Job>>,
    pub verify: bool,
}

pub struct Job {
    pub found: FoundSource,
    pub checkpoint: Option<Vec<u8>>,
}

impl Job {
    pub fn new_source(&self) -> NewSource {
        NewSource {
            path: self.found.source.path.to_string_lossy().into_owned(),
            name: self.found.name(),
            agent: self.found.reader.agent,
            reader_version: self.found.reader.version,
        }
    }
}

impl FoundSource {
    /// What stays the same when the file is moved, archived or compressed.
    pub fn name(&self) -> String {
        let file = self
            .source
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        format!(
            "{}/{}/{}",
            self.reader.agent,
            self.source.family,
            file.trim_end_matches(".zst")
        )
    }
}

pub fn plan(
    writer: &Writer<'_>,
    request: &Request,
    found: Found,
    mut unseen: HashMap<String, KnownSource>,
) -> Result<Plan> {
    let host_name = gethostname::gethostname().to_string_lossy().into_owned();
    let host_name = if host_name.is_empty() {
        "localhost"
    } else {
        &host_name
    };
    let homes = found.homes.iter().map(|home| {
        writer.home(
            &home.folder.to_string_lossy(),
            request.machine.as_deref(),
            host_name,
            &home.searched,
            &home.gaps,
        )
    });
    let homes = homes.collect::<Result<_>>()?;
    writer.drop_gaps_if(|path| is_missing(Path::new(path)))?;
    let mut families: BTreeMap<_, Vec<Job>> = BTreeMap::new();
    for found in found.sources {
        let path = found.source.path.to_string_lossy();
        let known = match unseen
            .remove(&*path)
            .or_else(|| unseen.remove(&hidden_path(&path)))
        {
            None => take_over_moved(writer, &found, &mut unseen)?,
            known => known,
        };
        if let Some(known) = known.filter(|known| known.gone) {
            writer.set_gone(known.id, false)?;
        }
        let known = known.filter(|known| {
            (known.agent, known.reader_version) == (found.reader.agent, found.reader.version)
        });
        if request.verify || known.is_none_or(|known| known.stamp != Some(found.stamp)) {
            let checkpoint = known.map_or(Ok(None), |known| writer.checkpoint(known.id))?;
            families
                .entry((found.reader.agent, found.source.family.clone()))
                .or_default()
                .push(Job { found, checkpoint });
        }
    }
    // An agent's whole folder may be what was deleted, so a home counts as scanned too.
    let searched = found
        .homes
        .iter()
        .flat_map(|home| &home.searched)
        .map(|folder| Path::new(&folder.path));
    let scanned: Vec<&Path> = found
        .homes
        .iter()
        .map(|home| home.folder.as_path())
        .chain(searched)
        .collect();
    for (path, known) in unseen.iter().map(|(path, known)| (Path::new(path), known)) {
        let is_there = found.unchanged.contains(path);
        if is_there && known.gone {
            writer.set_gone(known.id, false)?;
        } else if !is_there
            && !known.gone
            && scanned.iter().any(|folder| path.starts_with(folder))
            && is_missing(path)
        {
            writer.set_gone(known.id, true)?;
        }
    }
    let mut families: Vec<Vec<Job>> = families.into_values().collect();
    for jobs in &mut families {
        // A database knows more than the logs that repeat it, and a subagent's file more than its parent's.
        let is_database = |job: &Job| matches!(job.found.source.format, Format::Database(_));
        jobs.sort_by(|a, b| {
            (!is_database(a), &a.found.source.path).cmp(&(!is_database(b), &b.found.source.path))
        });
    }
    // The largest go first, so that no worker is left alone with one at the end.
    families.sort_by_cached_key(|jobs| Reverse(jobs.iter().map(|job| job.found.size).sum::<u64>()));
    Ok(Plan {
        homes,
        families,
        verify: request.verify,
    })
}

/// The known source that has this one's name and is no longer in its place.
fn take_over_moved(
    writer: &Writer<'_>,
    found: &FoundSource,
    unseen: &mut HashMap<String, KnownSource>,
) -> Result<Option<KnownSource>> {
    if unseen.is_empty() {
        return Ok(None);
    }
    let vacated = writer
        .paths_named(&found.name())?
        .into_iter()
        .find(|path| is_missing(Path::new(path)));
    let moved = vacated.and_then(|path| unseen.remove(&path));
    if let Some(moved) = moved {
        writer.move_source(moved.id, &found.source.path.to_string_lossy())?;
    }
    Ok(moved)
}
