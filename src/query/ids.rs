//! Resolves the ids that people type, and shortens the ones that they are shown.

use anyhow::{Result, bail};
use rusqlite::params;

use super::Query;
use crate::model::{CallId, InvalidArgument, MessageId, NotFound, SessionId};
use crate::store::{AsJson, Statements};

pub(super) const MIN_SHORT_ID: usize = 8;
const NEAREST: usize = 3;
/// With this many similar ids, the whole id is shown.
const RIVALS: i32 = 200;
/// Sorts after every text that starts with a given prefix.
const PREFIX_END: char = char::MAX;

/// A message or a call.
#[derive(Debug, Clone, Copy)]
pub(super) enum Row {
    Message(MessageId),
    Call(CallId),
}

impl Row {
    pub fn session(self) -> SessionId {
        match self {
            Self::Message(id) => id.session(),
            Self::Call(id) => id.session(),
        }
    }
}

fn ambiguous(given: &str, mut candidates: Vec<String>) -> anyhow::Error {
    let more = if candidates.len() > 5 {
        " and more"
    } else {
        ""
    };
    candidates.truncate(5);
    InvalidArgument(format!(
        "{given:?} is ambiguous: it fits {}{more}",
        candidates.join(", ")
    ))
    .into()
}

/// A subagent's id may be `<parent>/<child>`, and then each part may be cut short.
fn fits(session_id: &str, prefix: &str) -> bool {
    session_id.split('/').count() == prefix.split('/').count()
        && session_id
            .split('/')
            .zip(prefix.split('/'))
            .all(|(part, start)| part.starts_with(start))
}

impl Query<'_> {
    /// The ids that start like the first part of `prefix`. A parent may be known only by name.
    fn session_ids_like(&self, prefix: &str, limit: i32) -> Result<Vec<String>> {
        let start = prefix.split('/').next().unwrap_or_default();
        Ok(self.db.values(
            "SELECT session_id FROM air_session WHERE session_id BETWEEN ?1 AND ?2
             UNION SELECT parent_session_id FROM air_session WHERE parent_session_id BETWEEN ?1 AND ?2 LIMIT ?3",
            params![start, format!("{start}{PREFIX_END}"), limit],
        )?)
    }

    /// The session ids that `prefix` can stand for: itself alone, if it is one.
    fn session_ids(&self, prefix: &str) -> Result<Vec<String>> {
        let mut ids = self.session_ids_like(prefix, -1)?;
        let is_whole = ids.iter().any(|id| id == prefix);
        ids.retain(|id| {
            if is_whole {
                id == prefix
            } else {
                !prefix.is_empty() && fits(id, prefix)
            }
        });
        Ok(ids)
    }

    pub(super) fn session_id(&self, given: &str) -> Result<Option<String>> {
        let mut ids = self.session_ids(given.trim())?;
        if ids.len() > 1 {
            Err(ambiguous(given, ids))
        } else {
            Ok(ids.pop())
        }
    }

    /// The rows of these sessions and of all their subagents, and the ids that fit no session.
    pub(super) fn session_rows(&self, given: &[String]) -> Result<(Vec<SessionId>, Vec<String>)> {
        let mut ids = Vec::new();
        let mut unknown = Vec::new();
        for prefix in given {
            match self.session_id(prefix)? {
                Some(id) => ids.push(id),
                None => unknown.push(prefix.clone()),
            }
        }
        Ok((self.with_subagents(&ids)?, unknown))
    }

    pub(super) fn with_subagents(&self, session_ids: &[String]) -> Result<Vec<SessionId>> {
        Ok(self.db.values(
            "WITH RECURSIVE family(session_id) AS (
                 SELECT value FROM json_each(?1)
                 UNION SELECT s.session_id FROM air_session s JOIN family ON s.parent_session_id = family.session_id)
             SELECT id FROM air_session WHERE session_id IN family",
            [AsJson(session_ids)],
        )?)
    }

    /// The message or call that `<session>:<n>` stands for, with its whole id.
    pub(super) fn find(&self, given: &str) -> Result<Option<(String, Row)>> {
        let Some((prefix, n)) = given.trim().rsplit_once(':') else {
            return Ok(None);
        };
        let Ok(n) = n.parse::<u32>() else {
            return Ok(None);
        };
        let mut found = Vec::new();
        for session_id in self.session_ids(prefix)? {
            let sql =
                "SELECT id FROM air_session WHERE session_id = ?1 ORDER BY imported_from, agent";
            for session in self.db.values(sql, [&session_id])? {
                if let Some(row) = self.row_in(session, n)? {
                    found.push((format!("{session_id}:{n}"), row));
                    break;
                }
            }
        }
        if found.len() > 1 {
            Err(ambiguous(
                given,
                found.into_iter().map(|(id, _)| id).collect(),
            ))
        } else {
            Ok(found.pop())
        }
    }

    fn row_in(&self, session: SessionId, n: u32) -> Result<Option<Row>> {
        let id = CallId::new(session, n.into());
        if self
            .db
            .exists("SELECT 1 FROM air_full_call WHERE id = ?1", [id])?
        {
            return Ok(Some(Row::Call(id)));
        }
        let sql = "SELECT id FROM air_full_message WHERE id BETWEEN ?1 AND ?2 AND n = ?3";
        Ok(self
            .db
            .value(
                sql,
                params![
                    MessageId::new(session, 0),
                    MessageId::new(session, n.into()),
                    n
                ],
            )?
            .map(Row::Message))
    }

    /// The call that counts for an id. A session's prefix alone will do, if it has just one incident.
    pub(super) fn find_call(&self, given: &str) -> Result<CallId> {
        match self.find(given)? {
            Some((_, Row::Call(id))) => {
                return Ok(self
                    .db
                    .value("SELECT copy_of FROM air_full_call WHERE id = ?1", [id])?
                    .unwrap_or(id));
            }
            Some((id, Row::Message(_))) => {
                bail!(NotFound(format!(
                    "{id} is a message, not a call; `air show {id}` shows its turn"
                )))
            }
            None => {}
        }
        let mut incidents: Vec<(String, CallId)> = self.db.rows(
            "SELECT s.session_id || ':' || (i.call & 0xffffffff), i.call FROM air_session s
             JOIN air_incident i ON i.call BETWEEN s.id << 32 AND s.id << 32 | 0xffffffff
             WHERE s.session_id IN (SELECT value FROM json_each(?1)) AND (NOT i.quiet OR i.reaction IS NOT NULL) LIMIT 6",
            [AsJson(self.session_ids(given.trim().trim_end_matches(':'))?)],
            |row| row.try_into(),
        )?;
        if incidents.len() > 1 {
            return Err(ambiguous(
                given,
                incidents.into_iter().map(|(id, _)| id).collect(),
            ));
        }
        match incidents.pop() {
            Some((_, call)) => Ok(call),
            None => {
                let nearest = self.nearest_incidents(given)?;
                let advice = if nearest.is_empty() {
                    String::new()
                } else {
                    format!("the nearest are {}; ", nearest.join(", "))
                };
                bail!(NotFound(format!(
                    "no incident has the id {given:?}; {advice}`air incidents` lists the ids"
                )))
            }
        }
    }

    /// Short ids, from the sessions whose ids are most like the given one.
    fn nearest_incidents(&self, given: &str) -> Result<Vec<String>> {
        let (prefix, n) = given.trim().rsplit_once(':').unwrap_or((given.trim(), ""));
        let n = n.parse::<i64>().unwrap_or_default();
        let length = prefix.chars().count();
        let sql = "SELECT s.session_id, i.call & 0xffffffff FROM air_incident i JOIN air_session s ON s.id = i.session WHERE NOT i.quiet OR i.reaction IS NOT NULL";
        let all: Vec<(String, i64)> = self.db.rows(sql, [], |row| row.try_into())?;
        let rank = |(session, own): &(String, i64)| {
            let typos =
                strsim::osa_distance(&session.chars().take(length).collect::<String>(), prefix);
            (typos * 4 <= length).then(|| (typos, own.abs_diff(n), format!("{session}:{own}")))
        };
        let mut near: Vec<_> = all.iter().filter_map(rank).collect();
        near.sort_unstable();
        near.iter()
            .take(NEAREST)
            .map(|(.., id)| self.short_id(id))
            .collect()
    }

    /// An id that is short enough to type, and that no other session fits.
    pub fn short_id(&self, id: &str) -> Result<String> {
        let Some((session_id, n)) = id.rsplit_once(':') else {
            return Ok(id.to_owned());
        };
        let shorten = |length: usize| {
            let part = |part: &str| {
                // `agent-` and `ses_` tell nothing apart.
                let label = part
                    .find(['-', '_'])
                    .filter(|at| *at < 6 && part[..*at].bytes().any(|byte| byte > b'f'));
                let length = length + label.map_or(0, |at| at.saturating_sub(1));
                if part.len() <= length + 2 {
                    part.to_owned()
                } else {
                    crate::text::head(part, length).to_owned()
                }
            };
            session_id
                .split('/')
                .map(part)
                .collect::<Vec<_>>()
                .join("/")
        };
        let mut rivals = self.session_ids_like(&shorten(MIN_SHORT_ID), RIVALS)?;
        let is_crowded = rivals.len() == RIVALS as usize;
        rivals.retain(|rival| rival != session_id);
        let mut candidates = (MIN_SHORT_ID..session_id.len()).step_by(3).map(shorten);
        let short =
            candidates.find(|short| !is_crowded && rivals.iter().all(|rival| !fits(rival, short)));
        Ok(format!("{}:{n}", short.as_deref().unwrap_or(session_id)))
    }
}
