//! Writes calls and their results.

use rusqlite::{Result, params};

use super::interned::{PLACES, TOOLS};
use super::receipt::Written;
use super::session::{Origin, Session};
use super::{Statements, Writer};
use crate::detect::Verdict;
use crate::model::{
    Call, CallId, CallResult, Key, LateResult, Outcome, SessionId, ShellCommand, Timestamp,
    ToolKind, ToolUse, Vocabulary,
};

/// Where a call's row goes.
pub(super) struct CallPosition {
    pub session: SessionId,
    pub n: i64,
    pub message_index: i64,
    pub source: Option<i64>,
}

impl CallPosition {
    pub fn id(&self) -> CallId {
        CallId::new(self.session, self.n)
    }
}

/// The ids of the texts that a call shares with others.
struct CallRefs {
    tool: i64,
    place: i64,
    path: Option<i64>,
}

impl Writer<'_> {
    /// `tool` is the name under which the call is stored.
    fn refs_of(&mut self, call: &Call, tool: &str) -> Result<CallRefs> {
        let (kind, path) = match &call.action {
            ToolUse::Shell(_) => (ToolKind::Bash, None),
            ToolUse::Other { kind, path } => (*kind, path.as_deref()),
        };
        let dialect = call.shell().map(|shell| shell.dialect.name());
        let typed_into = call.shell().and_then(|shell| shell.typed_into.as_deref());
        let place = [call.cwd.as_deref(), call.git_branch.as_deref()];
        Ok(CallRefs {
            tool: self.interner.id(
                &self.db,
                &TOOLS,
                [Some(tool), Some(kind.name()), dialect, typed_into],
            )?,
            place: self.interner.id(&self.db, &PLACES, place)?,
            path: path
                .map(|path| self.path_row(path))
                .transpose()?
                .map(|row| row.id),
        })
    }

    /// Gives the call's tool another name, and leaves its kind as it is.
    pub(super) fn rename_tool(&mut self, call: CallId, name: &str) -> Result<()> {
        let sql = "SELECT tool_kind, dialect, typed_into FROM air_full_call WHERE id = ?1";
        let (kind, dialect, typed_into): (String, Option<String>, Option<String>) = self
            .db
            .prepare_cached(sql)?
            .query_row([call], |row| row.try_into())?;
        let values = [
            Some(name),
            Some(&kind),
            dialect.as_deref(),
            typed_into.as_deref(),
        ];
        let tool = self.interner.id(&self.db, &TOOLS, values)?;
        self.db
            .run(
                "UPDATE air_call SET tool = ?2 WHERE id = ?1",
                params![call, tool],
            )
            .map(drop)
    }

    pub(super) fn write_call(
        &mut self,
        origin: &Origin<'_>,
        session: &mut Session,
        call: &Call,
    ) -> Result<Written> {
        let position = CallPosition {
            session: session.id,
            n: session.next_n,
            message_index: self.message_index(session, call.message)?,
            source: Some(origin.source),
        };
        let known = match self.row_under_other_key(session.id, &call.keys)? {
            None => self.insert_unless_known(&position, call)?,
            known => known,
        };
        if let Some(id) = known {
            self.update_call(session, id, origin.source, call)?;
            self.update_result(origin, session, id, &call.result)?;
            return Ok(Written::IntoCall(id));
        }
        let (operations, _) =
            self.write_operations(origin, position.id(), &call.result.operations)?;
        session.next_n += 1;
        session.note_time(call.time);
        session.note_change(position.message_index);
        Ok(Written::Call {
            id: position.id(),
            message_index: position.message_index,
            operations,
        })
    }

    /// Adds a call that was judged elsewhere.
    pub(super) fn insert_call(
        &mut self,
        position: &CallPosition,
        call: &Call,
        verdict: &Verdict,
    ) -> Result<()> {
        match self.insert_unless_known(position, call)? {
            None => self.set_imported_hits(position.id(), position.message_index, &verdict.hits),
            Some(_) => Ok(()),
        }
    }

    /// Adds the call, or gives its id if the session has it already.
    fn insert_unless_known(
        &mut self,
        position: &CallPosition,
        call: &Call,
    ) -> Result<Option<CallId>> {
        let key = self.key_among_copies(&call.keys)?;
        // Nearly every call is new, and then the unique index is searched only once.
        if self.insert_row(position, key, call, None)? {
            self.added.calls += 1;
        } else if let Some(known) = self.call_in(position.session, key)? {
            return Ok(Some(known));
        } else if let Some(owner) = self.owner_of(key)? {
            self.insert_row(position, key, call, Some(owner))?;
            self.challenge_owner(position.id())?;
        }

        Ok(None)
    }

    fn insert_row(
        &mut self,
        position: &CallPosition,
        key: Key,
        call: &Call,
        copy_of: Option<CallId>,
    ) -> Result<bool> {
        let refs = self.refs_of(call, &call.tool)?;
        let inserted = self.db.run(
            "INSERT OR IGNORE INTO air_call (id, message_index, key, record_key, session_key, copy_of,
                 inherited, millis, ts_estimated, outcome, source, line, tool, place, path, call_id, command, output)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                position.id(),
                position.message_index,
                key,
                Some(call.keys.record).filter(|record| *record != key),
                call.keys.twin,
                copy_of,
                call.inherited,
                call.time.millis(),
                call.time_is_estimated,
                call.result.outcome,
                position.source,
                call.line,
                refs.tool,
                refs.place,
                refs.path,
                call.call_id,
                call.shell().map(|shell| &shell.text),
                call.result.output,
            ],
        )?;
        Ok(inserted > 0)
    }

    /// Takes from a second reading whatever it knows better.
    fn update_call(
        &mut self,
        session: &mut Session,
        id: CallId,
        source: i64,
        call: &Call,
    ) -> Result<()> {
        let sql = "SELECT message_index, millis, ts_estimated, coalesce(octet_length(command), 0), cwd IS NOT NULL, tool
                   FROM air_full_call WHERE id = ?1";
        let (message_index, known_time, is_estimated, length, has_cwd, mut tool): (
            i64,
            Timestamp,
            bool,
            u32,
            bool,
            String,
        ) = self
            .db
            .prepare_cached(sql)?
            .query_row([id], |row| row.try_into())?;
        self.db.run(
            "UPDATE air_call SET (source, line, record_key) = (?2, ?3, coalesce(record_key, nullif(?4, key)))
             WHERE id = ?1 AND (source, line, record_key) IS NOT (?2, ?3, coalesce(record_key, nullif(?4, key)))",
            params![id, source, call.line, call.keys.record],
        )?;
        if !call.time_is_estimated && (is_estimated || call.time < known_time) {
            self.db.run(
                "UPDATE air_call SET millis = ?2, ts_estimated = 0, call_id = coalesce(?3, call_id) WHERE id = ?1",
                params![id, call.time.millis(), call.call_id],
            )?;
            self.rename_tool(id, &call.tool)?;
            tool.clone_from(&call.tool);
            session.note_time(call.time);
            session.note_change(message_index);
            self.challenge_owner(id)?;
        }
        let shell = call.shell();
        // Of two stores of one session, one may hold less of the call.
        let is_poorer = shell.map_or(0, |shell| shell.text.len()) < length as usize
            || (has_cwd && call.cwd.is_none());
        if is_poorer {
            return Ok(());
        }
        let refs = self.refs_of(call, &tool)?;
        let corrected = self.db.run(
            "UPDATE air_call SET (tool, place, path, command) = (?2, ?3, ?4, ?5)
             WHERE id = ?1 AND (tool, place, path, command) IS NOT (?2, ?3, ?4, ?5)",
            params![
                id,
                refs.tool,
                refs.place,
                refs.path,
                shell.map(|shell| &shell.text)
            ],
        )?;
        if corrected > 0 {
            self.stale.insert(id);
            session.note_change(message_index);
        }
        Ok(())
    }

    pub(super) fn write_result(
        &mut self,
        origin: &Origin<'_>,
        session: &mut Session,
        late: &LateResult,
    ) -> Result<Written> {
        let Some(id) = self.known_call(session.id, late.keys)? else {
            return Ok(Written::Nothing);
        };
        let sql = "SELECT command, dialect, typed_into, cwd FROM air_full_call WHERE id = ?1 AND command IS NOT NULL";
        let shell: Option<(String, _, _, Option<String>)> =
            self.db.row(sql, [id], |row| row.try_into())?;
        let mut result = late.result.clone();
        match shell {
            Some((text, dialect, typed_into, cwd)) => {
                let command = ShellCommand {
                    text,
                    dialect,
                    typed_into,
                };
                (origin.observe)(command, cwd.as_deref(), &mut result);
            }
            None => result.output = None,
        }
        self.update_result(origin, session, id, &result)?;
        if self.reveal(origin, id, &late.revealed)? {
            let sql = "SELECT message_index FROM air_full_call WHERE id = ?1";
            session.note_change(self.db.value(sql, [id])?.unwrap_or(0));
        }
        Ok(Written::IntoCall(id))
    }

    fn update_result(
        &mut self,
        origin: &Origin<'_>,
        session: &mut Session,
        id: CallId,
        result: &CallResult,
    ) -> Result<()> {
        let sql = "SELECT message_index, outcome, tool_kind FROM air_full_call WHERE id = ?1";
        let (message_index, known_outcome, kind): (i64, Outcome, ToolKind) = self
            .db
            .prepare_cached(sql)?
            .query_row([id], |row| row.try_into())?;
        let outcome = Some(result.outcome).filter(|outcome| *outcome != Outcome::Unknown);
        let mut changed = self.db.run(
            "UPDATE air_call SET (outcome, output) = (coalesce(?2, outcome), coalesce(?3, output))
             WHERE id = ?1 AND (outcome, output) IS NOT (coalesce(?2, outcome), coalesce(?3, output))",
            params![id, outcome, result.output],
        )? > 0;
        if changed {
            self.challenge_owner(id)?;
        }
        // A call that is read again without its result knows less than the operations that the result gave.
        let knows_less = outcome.is_none()
            && known_outcome != Outcome::Unknown
            && self
                .db
                .exists("SELECT 1 FROM air_operation WHERE call = ?1", [id])?;
        if !result.operations.is_empty() && !knows_less {
            changed |= self.set_operations(origin, id, &result.operations)?;
        }
        // A subagent's result comes long after its call, and tells the fold nothing.
        if changed && kind != ToolKind::Task {
            session.note_change(message_index);
        }
        Ok(())
    }
}
