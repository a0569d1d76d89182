//! Writes calls, and decides which of a call's copies counts.

use std::borrow::Cow;

use rusqlite::{Result, params};

use super::columns::{row_id, session_range};
use super::sessions::Session;
use super::{Statements, Writer, hits_of};
use crate::detect::Verdict;
use crate::model::{Call, CallResult, Key, Outcome, Timestamp, ToolKind, ToolUse};
use crate::text;

const HIT_OUTPUT_BYTES: usize = 16 << 10;
/// Of the output of a call that no rule matched.
const BRIEF_OUTPUT_BYTES: usize = 1024;

/// Where a call's row goes.
pub(super) struct CallPosition {
    pub session: i64,
    pub n: i64,
    pub message_index: i64,
    pub source: Option<i64>,
}

fn kept_output(output: Option<&str>, is_hit: bool) -> Option<Cow<'_, str>> {
    let bytes = if is_hit {
        HIT_OUTPUT_BYTES
    } else {
        BRIEF_OUTPUT_BYTES
    };
    output.map(|output| text::head_and_tail(output, bytes))
}

impl Writer<'_> {
    pub(super) fn write_call(
        &mut self,
        session: &mut Session,
        source: i64,
        call: &Call,
        verdict: Option<&Verdict>,
    ) -> Result<()> {
        let nothing = Verdict::default();
        let verdict = verdict.unwrap_or(&nothing);
        let message_index = self.message_index(session, call.message)?;
        let position = CallPosition {
            session: session.id,
            n: session.next_n,
            message_index,
            source: Some(source),
        };
        let twin = match call.keys.twin {
            Some(key) => {
                let sql = "SELECT id FROM air_call WHERE session = ?1 AND session_key = ?2";
                self.db.value(sql, params![session.id, key])?
            }
            None => None,
        };
        let known = if twin.is_some() {
            twin
        } else {
            self.insert_call(&position, call, verdict)?
        };
        if let Some(id) = known {
            return self.update_call(session, id, source, call, verdict);
        }
        session.next_n += 1;
        session.note_time(call.time);
        session.note_change(message_index);
        Ok(())
    }

    /// Adds the call, or gives its id if the session has it already.
    pub(super) fn insert_call(
        &mut self,
        position: &CallPosition,
        call: &Call,
        verdict: &Verdict,
    ) -> Result<Option<i64>> {
        // Nearly every call is new, and then the unique index is searched only once.
        if self.insert_row(position, call, verdict, None)? {
            self.added.calls += 1;
        } else if let Some(known) = self.call_in(position.session, call.keys.public)? {
            return Ok(Some(known));
        } else if let Some(owner) = self.owner_of(call.keys.public)? {
            self.insert_row(position, call, verdict, Some(owner))?;
            self.choose_owner(owner)?;
        }
        if !verdict.hits.is_empty() {
            self.set_hits(
                row_id(position.session, position.n),
                position.message_index,
                &verdict.hits,
            )?;
        }
        Ok(None)
    }

    fn insert_row(
        &self,
        position: &CallPosition,
        call: &Call,
        verdict: &Verdict,
        copy_of: Option<i64>,
    ) -> Result<bool> {
        let (shell, (kind, path)) = (call.shell(), kind_and_path(call));
        let inserted = self.db.run(
            "INSERT OR IGNORE INTO air_call VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            params![
                row_id(position.session, position.n),
                position.session,
                position.n,
                position.message_index,
                call.keys.public,
                call.keys.twin,
                copy_of,
                call.inherited,
                verdict.may_undo,
                call.time,
                call.time_is_estimated,
                call.result.outcome,
                position.source,
                call.line,
                call.call_id,
                call.tool,
                kind,
                path,
                call.cwd,
                call.git_branch,
                shell.map(|shell| shell.dialect),
                shell.and_then(|shell| shell.typed_into.as_deref()),
                shell.map(|shell| &shell.text),
                kept_output(call.result.output.as_deref(), !verdict.hits.is_empty()),
            ],
        )?;
        Ok(inserted > 0)
    }

    /// Takes from a second reading whatever it knows better.
    fn update_call(
        &mut self,
        session: &mut Session,
        id: i64,
        source: i64,
        call: &Call,
        verdict: &Verdict,
    ) -> Result<()> {
        let sql = "SELECT message_index, ts, ts_estimated, coalesce(octet_length(command), 0), cwd IS NOT NULL
                   FROM air_call WHERE id = ?1";
        let (message_index, known_time, is_estimated, length, has_cwd): (
            i64,
            Timestamp,
            bool,
            u32,
            bool,
        ) = self
            .db
            .prepare_cached(sql)?
            .query_row([id], |row| row.try_into())?;
        let mut changes = self.db.run(
            "UPDATE air_call SET source = ?2, line = ?3 WHERE id = ?1 AND (source, line) IS NOT (?2, ?3)",
            params![id, source, call.line],
        )?;
        if !call.time_is_estimated && (is_estimated || call.time < known_time) {
            changes +=
                self.db.run(
"UPDATE air_call SET ts = ?2, ts_estimated = 0, tool = ?3, call_id = coalesce(?4, call_id) WHERE id = ?1", params![id, call.time, call.tool, call.call_id])?;
            session.note_time(call.time);
        }
        let (shell, (kind, path)) = (call.shell(), kind_and_path(call));
        if shell.map_or(0, |shell| shell.text.len()) >= length as usize
            && (call.cwd.is_some() || !has_cwd)
        {
            let corrected = self.db.run(
                "UPDATE air_call SET (tool_kind, path, cwd, git_branch, dialect, typed_into, command, may_undo)
                     = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
                 WHERE id = ?1
                     AND (tool_kind, path, cwd, git_branch, dialect, typed_into, command) IS NOT (?2, ?3, ?4, ?5, ?6, ?7, ?8)",
                params![
                    id,
                    kind,
                    path,
                    call.cwd,
                    call.git_branch,
                    shell.map(|shell| shell.dialect),
                    shell.and_then(|shell| shell.typed_into.as_deref()),
                    shell.map(|shell| &shell.text),
                    verdict.may_undo,
                ],
            )?;
            if corrected > 0 {
                self.set_hits(id, message_index, &verdict.hits)?;
                session.note_change(message_index);
            }
        }
        if changes > 0 {
            self.choose_owner(id)?;
        }
        self.update_result(session, id, &call.result)
    }

    pub(super) fn write_result(
        &mut self,
        session: &mut Session,
        key: Key,
        result: CallResult,
    ) -> Result<()> {
        match self.call_in(session.id, key)? {
            Some(id) => self.update_result(session, id, &result),
            None => Ok(()),
        }
    }

    fn update_result(&mut self, session: &mut Session, id: i64, result: &CallResult) -> Result<()> {
        let is_hit = !hits_of(&self.db, id)?.is_empty();
        let outcome = Some(result.outcome).filter(|outcome| *outcome != Outcome::Unknown);
        let changed = self.db.value(
            "UPDATE air_call SET (outcome, output) = (coalesce(?2, outcome), coalesce(?3, output))
             WHERE id = ?1 AND (outcome, output) IS NOT (coalesce(?2, outcome), coalesce(?3, output))
             RETURNING message_index",
            params![id, outcome, kept_output(result.output.as_deref(), is_hit)],
        )?;
        if let Some(message_index) = changed {
            self.choose_owner(id)?;
            if is_hit {
                session.note_change(message_index);
            }
        }
        Ok(())
    }

    pub(super) fn owner_of(&self, key: Key) -> Result<Option<i64>> {
        self.db.value(
            "SELECT id FROM air_call WHERE key = ?1 AND copy_of IS NULL",
            [key],
        )
    }

    /// The session's own copy of a call.
    pub(super) fn call_in(&self, session: i64, key: Key) -> Result<Option<i64>> {
        let [first, last] = session_range(session);
        match self.owner_of(key)? {
            Some(owner) if !(first..=last).contains(&owner) => self.db.value(
                "SELECT id FROM air_call WHERE copy_of = ?1 AND id BETWEEN ?2 AND ?3",
                [owner, first, last],
            ),
            owner => Ok(owner),
        }
    }

    /// Ranks all copies of a call, so that the owner does not depend on the order of reading.
    pub(super) fn choose_owner(&mut self, any_copy: i64) -> Result<()> {
        let owner = self
            .db
            .value("SELECT copy_of FROM air_call WHERE id = ?1", [any_copy])?
            .unwrap_or(any_copy);
        let ranked: Vec<(i64, Outcome)> = self.db.rows(
            "SELECT c.id, c.outcome FROM air_call c JOIN air_session s ON s.id = c.session
             WHERE c.id = ?1 OR c.copy_of = ?1
             ORDER BY s.imported_from <> '', c.inherited, c.ts_estimated, c.ts, s.session_id, s.imported_from",
            [owner],
            |row| row.try_into(),
        )?;
        let Some(&(best, _)) = ranked.first() else {
            return Ok(());
        };
        if best != owner {
            self.db.run(
                "UPDATE air_call SET copy_of = ?2 WHERE id = ?1 OR copy_of = ?1",
                [owner, best],
            )?;
            self.db
                .run("UPDATE air_call SET copy_of = NULL WHERE id = ?1", [best])?;
            self.db
                .run("DELETE FROM air_incident WHERE call = ?1", [owner])?;
        }
        // A session that was resumed in another file may have its result only there.
        let informed = ranked
            .iter()
            .find(|(_, outcome)| *outcome != Outcome::Unknown);
        if let Some((copy, _)) = informed.filter(|(copy, _)| *copy != best) {
            self.db.run(
                "UPDATE air_call SET outcome = copy.outcome, output = coalesce(copy.output, air_call.output)
                 FROM air_call copy WHERE air_call.id = ?1 AND copy.id = ?2",
                [best, *copy],
            )?;
        }
        self.stale.insert(best);
        Ok(())
    }
}

fn kind_and_path(call: &Call) -> (ToolKind, Option<&str>) {
    match &call.action {
        ToolUse::Shell(_) => (ToolKind::Bash, None),
        ToolUse::Other { kind, path } => (*kind, path.as_deref()),
    }
}
