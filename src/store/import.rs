//! Merges exported records in, as calls of sessions that belong to other machines.

use rusqlite::{Result, params};

use super::calls::CallPosition;
use super::forgotten::session_key;
use super::interned::PLACES;
use super::{AsJson, Statements, Writer};
use crate::detect::{Hit, Verdict};
use crate::effects::Target;
use crate::exchange::{CallCount, Record, category_of};
use crate::model::Reason;
use crate::model::{
    Call, CallId, CallKeys, CallResult, Dialect, Effect, Key, SessionId, ShellCommand, ToolKind,
    ToolUse,
};

/// SQL for the hour in which `air_full_call c` is counted.
pub const HOUR_OF_CALL: &str = "substr(c.ts, 1, 13) || ':00:00.000Z'";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Imported {
    Added,
    Updated,
    Unchanged,
    Forgotten,
}

impl Writer<'_> {
    /// A record names its rules, and `effects_of` says what each does.
    pub fn import(
        &mut self,
        mut record: Record,
        effects_of: impl Fn(&str) -> Vec<Effect>,
    ) -> Result<Imported> {
        if self.is_forgotten(|| record.key)? {
            return Ok(Imported::Forgotten);
        }
        if self.is_forgotten(|| session_key(record.agent, &record.session_id))? {
            record.session_title = None;
        }
        let session = self.imported_session(&record)?;
        let Some(id) = self.call_in(session, record.key)? else {
            let is_copy = self.owner_of(record.key)?.is_some();
            self.add_record(session, &record, hits(&record, effects_of))?;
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
        let place = self
            .interner
            .id(&self.db, &PLACES, [cwd.as_deref(), git_branch.as_deref()])?;
        self.rename_tool(id, tool.as_ref())?;
        self.db.run(
            "UPDATE air_call SET (message_index, millis, ts_estimated, outcome, call_id, place, command)
                 = (?2, ?3, ?4, ?5, ?6, ?7, iif(command IS NULL, NULL, ?8)) WHERE id = ?1",
            params![id, message_index, ts.millis(), ts_estimated, outcome, call_id, place, command],
        )?;
        self.set_imported_hits(id, merged.message_index.into(), &hits(&merged, effects_of))?;
        self.choose_owner(id)?;
        self.keep_record(id, &merged)?;
        Ok(if merged.digest() == known.digest() {
            Imported::Unchanged
        } else {
            Imported::Updated
        })
    }

    /// Of two counts of one hour the greater wins: the other is older, or covers a part of the hour.
    pub fn import_count(&self, count: &CallCount) -> Result<()> {
        let CallCount {
            key,
            machine,
            agent,
            session_id,
            parent_session_id,
            project_dir,
            model,
            hour,
            calls,
            shell_calls,
        } = count;
        if self.is_forgotten(|| *key)? {
            return Ok(());
        }
        let session: Option<SessionId> = self.db.value(
            "INSERT INTO air_session (agent, session_id, imported_from, machine, parent_session_id, project_dir)
             VALUES (?1, ?2, ?3, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET machine = machine RETURNING id",
            params![agent, session_id, machine, parent_session_id, project_dir],
        )?;
        self.db.run(
            "INSERT INTO air_call_count (key, session, hour, model, calls, shell_calls) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET (session, calls, shell_calls) = (?2, ?5, ?6)
             WHERE (?5, ?6, (SELECT machine FROM air_session s WHERE s.id = session)) > (calls, shell_calls, ?7)",
            params![key, session, hour, model, calls, shell_calls, machine],
        )?;
        Ok(())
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
                   VALUES (?1, ?2, ?3, ?3, ?4, '') ON CONFLICT DO UPDATE SET first_ts = min(coalesce(first_ts, ?4), ?4) RETURNING id";
        let id = self
            .db
            .prepare_cached(sql)?
            .query_row(params![agent, session_id, machine, ts], |row| row.get(0))?;
        self.db.run(
            "UPDATE air_session SET (last_ts, title, project_dir, parent_session_id) = (?2, ?3, ?4, ?5) WHERE id = ?1
                 AND (coalesce(last_ts, ''), coalesce(title, ''), coalesce(project_dir, ''), coalesce(parent_session_id, ''))
                     < (?2, coalesce(?3, ''), coalesce(?4, ''), coalesce(?5, ''))",
            params![id, record.session_last_ts, session_title, project_dir, parent_session_id],
        )?;
        Ok(id)
    }

    fn add_record(&mut self, session: SessionId, record: &Record, hits: Vec<Hit>) -> Result<()> {
        // A machine that rebuilt its database may have given the number to another call.
        let mut n = record.number().unwrap_or_default();
        while self.db.exists(
            "SELECT 1 FROM air_full_call WHERE id = ?1",
            [CallId::new(session, n)],
        )? {
            n += 1;
        }
        let call = Call {
            keys: CallKeys::only(record.key),
            message: Key::default(),
            time: record.ts,
            time_is_estimated: record.ts_estimated,
            call_id: record.call_id.as_deref().map(String::from),
            tool: record.tool.to_string(),
            action: match record.tool_kind {
                ToolKind::Bash => ToolUse::Shell(ShellCommand {
                    text: record.command.to_string(),
                    dialect: Dialect::Posix,
                    typed_into: None,
                }),
                kind => ToolUse::Other { kind, path: None },
            },
            cwd: record.cwd.as_deref().map(String::from),
            git_branch: record.git_branch.as_deref().map(String::from),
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
        self.insert_call(&position, &call, &Verdict { hits })?;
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
fn hits(record: &Record, effects_of: impl Fn(&str) -> Vec<Effect>) -> Vec<Hit> {
    let targets = record.target_kinds.iter().zip(&record.targets);
    let targets: Vec<Target> = targets
        .map(|(kind, value)| Target {
            kind: *kind,
            value: value.to_string(),
        })
        .collect();
    let codes = record.evidence.iter();
    let hit = |rule: &String| {
        Some(Hit {
            reason: Reason::Imported,
            effects: effects_of(rule),
            text: (record.tool_kind != ToolKind::Bash).then(|| record.command.to_string()),
            quiet: record.quiet,
            span: record.hit_span(),
            targets: targets.clone(),
            folder: record.hit_dir.as_deref().map(String::from),
            evidence: codes.clone().filter_map(|code| code.parse().ok()).collect(),
            ..Hit::new(rule, category_of(rule)?, record.severity)
        })
    };
    record.patterns.iter().filter_map(hit).collect()
}
