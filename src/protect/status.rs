//! What `air protect status` reports.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::registration::{Host, Registrar, Registration};
use crate::model::{Agent, Timestamp};
use crate::snapshot::{Folder, KEPT_BYTES, KEPT_DAYS, Omission, Snapshot};
use crate::text;

#[derive(Serialize)]
pub struct Status {
    pub folder: PathBuf,
    pub snapshots: usize,
    /// Of the snapshots, those that are damaged or in a newer format.
    pub unreadable: usize,
    pub bytes: u64,
    pub kept_days: i64,
    pub kept_bytes: u64,
    /// Of a hook whose arguments could not be understood.
    pub last_failure: Option<Failure>,
    pub agents: Vec<AgentStatus>,
}

#[derive(Serialize)]
pub struct AgentStatus {
    pub agent: Agent,
    pub present: bool,
    pub installed: bool,
    pub file: PathBuf,
    /// What is wrong with the registration.
    pub error: Option<String>,
    pub last_fired_at: Option<Timestamp>,
    pub last_failure: Option<Failure>,
    pub snapshots: usize,
    pub files: usize,
    pub bytes: u64,
    pub omissions: Vec<LeftOutGroup>,
    pub gaps: &'static [&'static str],
}

#[derive(Serialize)]
pub struct Failure {
    pub failed_at: Timestamp,
    pub error: String,
}

#[derive(Serialize)]
pub struct LeftOutGroup {
    pub kind: Omission,
    pub reason: &'static str,
    pub count: usize,
    /// The latest.
    pub example: String,
}

/// The last of each kind is the example.
fn omissions(snapshots: &[&Snapshot]) -> Vec<LeftOutGroup> {
    let mut groups = BTreeMap::<Omission, (usize, &str)>::new();
    for snapshot in snapshots
        .iter()
        .filter(|snapshot| snapshot.difference().is_none())
    {
        let unkept = snapshot
            .files
            .iter()
            .filter_map(|file| Some((file.held.omission()?, &file.path)));
        for (kind, path) in snapshot
            .left_out
            .iter()
            .map(|left| (left.reason, &left.path))
            .chain(unkept)
        {
            let group = groups.entry(kind).or_default();
            *group = (group.0 + 1, path);
        }
    }
    let group = |(kind, (count, example)): (Omission, (usize, &str))| LeftOutGroup {
        kind,
        reason: kind.clause(),
        count,
        example: example.to_owned(),
    };
    groups.into_iter().map(group).collect()
}

/// Each version of a file counts once, however many snapshots have it.
fn count_files(snapshots: &[&Snapshot]) -> usize {
    let files = snapshots
        .iter()
        .flat_map(|snapshot| &snapshot.files)
        .filter(|file| file.held.omission().is_none());
    files
        .map(|file| (&file.path, &file.held))
        .collect::<HashSet<_>>()
        .len()
}

pub fn status(registrar: &Registrar, hosts: &[&Host], folder: &Folder) -> Result<Status> {
    let names = folder.names();
    let snapshots: Vec<Snapshot> = names.iter().filter_map(|name| folder.load(name)).collect();
    let failure = |(failed_at, error)| Failure { failed_at, error };
    let agents = hosts.iter().map(|host| {
        let own: Vec<&Snapshot> = snapshots.iter().filter(|snapshot| snapshot.call.agent == host.agent && snapshot.undo().is_none()).collect();
let activity = folder.activity(Some(host.agent));
        let registration = registrar.registration(host);
        Ok(AgentStatus {
            agent: host.agent,
            present: host.is_present(),
            installed: registration.as_ref().is_ok_and(|found| *found != Registration::Absent),
            file: Registrar::file(host)?,
            error: match registration {
                Ok(Registration::Other) => Some("it runs another air, or with another database; `air protect install` updates it".to_owned()),
                Ok(Registration::WithoutTurnEnd) => Some("it does not run at the end of a turn; `air protect install` adds that".to_owned()), Ok(_) => None,
                Err(error) => Some(text::causes(&error)),
            },
            last_fired_at: activity.last_fired,
            last_failure: activity.last_failure.map(failure),
            snapshots: own.len(), files: count_files(&own), bytes: folder.bytes_of(own.iter().copied()), omissions: omissions(&own),
gaps: host.gaps,
        })
    });
    Ok(Status {
        agents: agents.collect::<Result<_>>()?,
        folder: folder.path().to_owned(),
        snapshots: names.len(),
        unreadable: names.len() - snapshots.len(),
        bytes: folder.bytes_of(snapshots.iter()),
        kept_days: KEPT_DAYS,
        kept_bytes: KEPT_BYTES,
        last_failure: folder.activity(None).last_failure.map(failure),
    })
}
