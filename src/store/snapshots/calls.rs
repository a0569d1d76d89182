//! The calls that may explain a change on the disk, and when each was at work.

use rusqlite::{Connection, Result, Row, params};

use crate::model::{CallId, Outcome, Timestamp, ToolKind};
use crate::store::Statements;

#[derive(Debug, Clone, Copy)]
pub struct CallSpan {
    pub call: CallId,
    pub kind: ToolKind,
    pub outcome: Outcome,
    pub start: Timestamp,
    /// The time of its session's next message, by when it had ended.
    pub end: Option<Timestamp>,
}

/// `?1` is a time that the next message must also follow.
const SPANS: &str = "SELECT coalesce(c.copy_of, c.id), c.tool_kind, c.outcome, c.ts, (
        SELECT m.ts FROM air_full_message m WHERE m.id BETWEEN (c.session << 32 | c.message_index) + 1 AND c.session << 32 | 0xffffffff
            AND m.ts > c.ts AND m.ts > ?1 ORDER BY m.id LIMIT 1)";

fn span(row: &Row<'_>) -> Result<CallSpan> {
    let (call, kind, outcome, start, end) = row.try_into()?;
    Ok(CallSpan {
        call,
        kind,
        outcome,
        start,
        end,
    })
}

/// `announced` is when the hook saw the call. An agent may write several calls down before it runs the first.
pub fn span_of(db: &Connection, call: CallId, announced: Timestamp) -> Result<Option<CallSpan>> {
    db.row(
        &format!("{SPANS} FROM air_full_call c WHERE c.id = ?2"),
        params![announced, call],
        span,
    )
}

/// The calls of this machine in a period that ran and were no plain reads, in the order of time.
pub fn calls_between(db: &Connection, from: Timestamp, until: Timestamp) -> Result<Vec<CallSpan>> {
    let sql = format!(
        "{SPANS} FROM air_session s CROSS JOIN air_full_call c ON c.id BETWEEN s.id << 32 AND s.id << 32 | 0xffffffff
         WHERE s.imported_from = '' AND s.last_ts >= ?1 AND c.millis BETWEEN ?2 AND ?3
             AND c.copy_of IS NULL AND c.outcome <> 'blocked' AND c.tool_kind <> 'read'
         ORDER BY c.ts, c.id"
    );
    db.rows(&sql, params![from, from.millis(), until.millis()], span)
}
