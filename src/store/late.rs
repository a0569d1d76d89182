//! Makes room for a message that an earlier reader overlooked, so that it stands where it was said.

use rusqlite::{Result, params};

use super::session::Session;
use super::{Statements, Writer};
use crate::model::{CallId, Message, MessageId, Role};

impl Writer<'_> {
    /// The index for a message, if it is new and belongs between stored ones. Those after it move up, and keep their ids.
    pub(super) fn make_room(&self, session: &Session, message: &Message) -> Result<Option<i64>> {
        let after_latest = session.latest.map(|(_, index)| index + 1);
        let Some(index) = after_latest
            .filter(|index| *index < session.next_message && message.role == Role::User)
        else {
            return Ok(None);
        };
        // A file that repeats the start of its session and then goes on has nothing that is older than the end.
        let is_late = self.db.exists(
            "SELECT 1 FROM air_full_message WHERE id = ?1 AND ts > ?2
                 AND NOT EXISTS (SELECT 1 FROM air_full_message WHERE session = ?3 AND key = ?4)",
            params![
                MessageId::new(session.id, session.next_message - 1),
                message.time,
                session.id,
                message.key
            ],
        )?;
        if !is_late {
            return Ok(None);
        }
        let later = [
            MessageId::new(session.id, index),
            MessageId::range(session.id)[1],
        ];
        self.judge_from_stored_rows(session.id)?;
        self.db.execute_batch("PRAGMA defer_foreign_keys = ON")?;
        for (table, id, has_index) in [
            ("air_message", "id", false),
            ("air_reaction", "message", true),
            ("air_prompt", "message", false),
            ("air_mark", "message", false),
        ] {
            // By way of negative ids, as no two rows may have one id even for a moment.
            let also = if has_index {
                ", message_index = message_index + 1"
            } else {
                ""
            };
            self.db.run(
                &format!("UPDATE {table} SET {id} = -{id} - 1{also} WHERE {id} BETWEEN ?1 AND ?2"),
                later,
            )?;
            self.db.run(
                &format!("UPDATE {table} SET {id} = -{id} WHERE {id} < 0"),
                [],
            )?;
        }
        let [first, last] = CallId::range(session.id);
        for (table, call) in [("air_call", "id"), ("air_hit", "call")] {
            let sql = format!(
                "UPDATE {table} SET message_index = message_index + 1 WHERE {call} BETWEEN ?1 AND ?2 AND message_index >= ?3"
            );
            self.db.run(&sql, params![first, last, index])?;
        }
        Ok(Some(index))
    }
}
