//! What `air protect status` reports.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::registration::{Host, Registrar, Registration};
use crate::model::{Agent, Timestamp};
use crate::snapshot::{Folder, KEPT_BYTES, KEPT_DAYS, Omission};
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

#[derive(Default)]
struct Kept {
    snapshots: usize,
    files: usize,
    bytes: u64,
    left_out: BTreeMap<Omission, (usize, String)>,
}

pub fn status(registrar: &Registrar, hosts: &[&Host], folder: &Folder) -> Result<Status> {
    let names = folder.names();
    let mut kept = BTreeMap::<Agent, Kept>::new();
    for (name, snapshot) in names
        .iter()
        .filter_map(|name| Some((name, folder.load(name)?)))
    {
        let own = kept.entry(snapshot.call.agent).or_default();
        own.snapshots += 1;
        own.files += snapshot.files.len();
        own.bytes = own.bytes.saturating_add(name.bytes);
        for left in snapshot.left_out {
            let group = own.left_out.entry(left.reason).or_default();
            *group = (group.0 + 1, left.path);
        }
    }
    let unreadable = names.len() - kept.values().map(|own| own.snapshots).sum::<usize>();
    let failure = |(failed_at, error)| Failure { failed_at, error };
    let agents = hosts.iter().map(|host| {
        let own = kept.remove(&host.agent).unwrap_or_default();
let activity = folder.activity(Some(host.agent));
        let registration = registrar.registration(host);
        Ok(AgentStatus {
            agent: host.agent,
            present: host.is_present(),
            installed: registration.as_ref().is_ok_and(|found| *found != Registration::Absent),
            file: Registrar::file(host)?,
            error: match registration {
                Ok(Registration::Other) => Some("it runs another air, or with another database; `air protect install` updates it".to_owned()),
                Ok(_) => None,
                Err(error) => Some(text::causes(&error)),
            },
            last_fired_at: activity.last_fired,
            last_failure: activity.last_failure.map(failure),
            snapshots: own.snapshots,
            files: own.files,
            bytes: own.bytes,
            omissions: own.left_out.into_iter().map(|(kind, (count, example))| LeftOutGroup { kind, reason: kind.clause(), count, example }).collect(),
            gaps: host.gaps,
        })
    });
    Ok(Status {
        agents: agents.collect::<Result<_>>()?,
        folder: folder.path().to_owned(),
        snapshots: names.len(),
        unreadable,
        bytes: names
            .iter()
            .fold(0, |sum: u64, name| sum.saturating_add(name.bytes)),
        kept_days: KEPT_DAYS,
        kept_bytes: KEPT_BYTES,
        last_failure: folder.activity(None).last_failure.map(failure),
    })
}
