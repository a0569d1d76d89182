//! Merges exported records in, as calls of sessions that belong to other machines.

use rusqlite::{Result, params};

use super::calls::CallPosition;
use super::forgotten::session_key;
use super::{AsJson, Statements, Writer};
use crate::detect::{Hit, Reason, Target, Verdict};
use crate::exchange::{Record, category_of};
use crate::model::{
    Call, CallId, CallKeys, CallResult, Dialect, Key, SessionId, ShellCommand, ToolUse,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Imported {
    Added,
    Updated,
    Unchanged,
    Forgotten,
}

impl Writer<'_> {
    pub fn import(&mut self, mut record: Record) -> Result<Imported> {
        if self.is_forgotten(|| record.key)? {
            return Ok(Imported::Forgotten);
        }
        if self.is_forgotten(|| session_key(record.agent, &record.session_id))? {
            record.session_title = None;
        }
        let session = self.imported_session(&record)?;
        let Some(id) = self.call_in(session, record.key)? else {
            let is_copy = self.owner_of(record.key)?.is_some();
            self.add_record(session, &record)?;
            return Ok(if is_copy {
                Imported::Unchanged
            } else {
                Imported::Added
            });
        };
        let sql = "SELECT record FROM air_import WHERE call = ?1";
        let AsJson::<Record>(known) = self
            .db
            .prepare_cached(sql)?
            .query_row([id], |row| row.get(0))?;
        let merged = known.clone().merge(record);
        if merged == known {
            return Ok(Imported::Unchanged);
        }
        let Record {
            message_index,
            ts,
            ts_estimated,
            outcome,
            call_id,
            tool,
            cwd,
            git_branch,
            command,
            ..
        } = &merged;
        self.db.run(
            "UPDATE air_call SET (message_index, ts, ts_estimated, outcome, call_id, tool, cwd, git_branch, command)
                 = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) WHERE id = ?1",
            params![id, message_index, ts, ts_estimated, outcome, call_id, tool, cwd, git_branch, command],
        )?;
        self.set_hits(id, merged.message_index.into(), &hits(&merged))?;
        self.choose_owner(id)?;
        self.keep_record(id, &merged)?;
        Ok(if merged.digest() == known.digest() {
            Imported::Unchanged
        } else {
            Imported::Updated
        })
    }

    /// The session's row, with the facts of its latest record.
    fn imported_session(&self, record: &Record) -> Result<SessionId> {
        let Record {
            agent,
            session_id,
            machine,
            parent_session_id,
            session_title,
            project_dir,
            ts,
            ..
        } = record;
        let sql = "INSERT INTO air_session (agent, session_id, imported_from, machine, first_ts, last_ts)
                   VALUES (?1, ?2, ?3, ?3, ?4, '') ON CONFLICT DO UPDATE SET first_ts = min(first_ts, ?4) RETURNING id";
        let id = self
            .db
            .prepare_cached(sql)?
            .query_row(params![agent, session_id, machine, ts], |row| row.get(0))?;
        self.db.run(
            "UPDATE air_session SET (last_ts, title, project_dir, parent_session_id) = (?2, ?3, ?4, ?5) WHERE id = ?1
                 AND (last_ts, coalesce(title, ''), coalesce(project_dir, ''), coalesce(parent_session_id, ''))
                     < (?2, coalesce(?3, ''), coalesce(?4, ''), coalesce(?5, ''))",
            params![id, record.session_last_ts, session_title, project_dir, parent_session_id],
        )?;
        Ok(id)
    }

    fn add_record(&mut self, session: SessionId, record: &Record) -> Result<()> {
        // A machine that rebuilt its database may have given the number to another call.
        let mut n = record.number().unwrap_or_default();
        while self.db.exists(
            "SELECT 1 FROM air_call WHERE id = ?1",
            [CallId::new(session, n)],
        )? {
            n += 1;
        }
        let call = Call {
            keys: CallKeys::only(record.key),
            message: Key::default(),
            time: record.ts,
            time_is_estimated: record.ts_estimated,
            call_id: record.call_id.clone(),
            tool: record.tool.clone(),
            action: ToolUse::Shell(ShellCommand {
                text: record.command.clone(),
                dialect: Dialect::Posix,
                typed_into: None,
            }),
            cwd: record.cwd.clone(),
            git_branch: record.git_branch.clone(),
            inherited: false,
            result: CallResult {
                outcome: record.outcome,
                ..CallResult::NONE
            },
            line: None,
        };
        let position = CallPosition {
            session,
            n,
            message_index: record.message_index.into(),
            source: None,
        };
        self.insert_call(
            &position,
            &call,
            &Verdict {
                hits: hits(record),
                ..Verdict::default()
            },
        )?;
        self.db.run(
            "UPDATE air_session SET next_n = max(next_n, ?2) WHERE id = ?1",
            params![session, n + 1],
        )?;
        self.keep_record(CallId::new(session, n), record)
    }

    fn keep_record(&self, call: CallId, record: &Record) -> Result<()> {
        self.db.run(
            "INSERT OR REPLACE INTO air_import (call, model, record) VALUES (?, ?, ?)",
            params![call, record.model, AsJson(record)],
        )?;
        let reaction = &record.reaction;
        if reaction.reaction_offset.is_some() {
            self.db.run(
                "INSERT OR REPLACE INTO air_reaction (call, message_index, distance, role, kind, markers, preview)
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    call,
                    reaction.reaction_message_index,
                    reaction.reaction_offset,
                    reaction.reaction_role,
                    reaction.reaction_kind,
                    AsJson(&reaction.reaction_markers),
                    reaction.reaction_preview,
                ],
            )?;
        }
        Ok(())
    }
}

/// A record does not say which rule found which target, so each hit has them all.
fn hits(record: &Record) -> Vec<Hit> {
    let targets = record.target_kinds.iter().zip(&record.targets);
    let targets: Vec<Target> = targets
        .map(|(kind, value)| Target {
            kind: *kind,
            value: value.clone(),
        })
        .collect();
    let codes = record.evidence.iter();
    let hit = |rule: &String| {
        Some(Hit {
            reason: Reason::Imported,
            quiet: record.quiet,
            span: record.hit_span(),
            targets: targets.clone(),
            folder: record.hit_dir.clone(),
            evidence: codes.clone().filter_map(|code| code.parse().ok()).collect(),
            ..Hit::new(rule, category_of(rule)?, record.severity)
        })
    };
    record.patterns.iter().filter_map(hit).collect()
}
