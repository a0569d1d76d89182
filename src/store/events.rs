//! Writes what a reader found of one session. Writing the same events again changes nothing.

use rusqlite::{Result, params};

use super::family::{load_call, load_message};
use super::receipt::{Receipt, Written};
use super::session::Origin;
use super::{Statements, Writer};
use crate::model::{Event, SessionEvents};

impl Writer<'_> {
    /// `found` must have been through `drop_forgotten`. Rows that events were merged into are read back only if `wants_rows`.
    pub fn write(
        &mut self,
        origin: &Origin<'_>,
        found: &SessionEvents,

        wants_rows: bool,
    ) -> Result<Option<Receipt>> {
        if found.events.is_empty() && found.title.is_none() && found.project_dir.is_none() {
            return self.set_parent(origin, found);
        }
        let mut session = self.session(origin, &found.session_id)?;
        if let Some((rank, title)) = &found.title {
            session.offer_title(*rank, title);
        }
        let mut all_written = Vec::with_capacity(found.events.len());
        for event in &found.events {
            let written = match event {
                Event::Message(message) => self.write_message(&mut session, message)?,
                Event::Call(call) => self.write_call(origin, &mut session, call)?,
                Event::Result(late) => self.write_result(origin, &mut session, late)?,
                Event::Sighting(time, sighting) => {
                    session.note_change(session.next_message);
                    self.write_sighting(origin, &session, *time, sighting)?
                }
            };
            if wants_rows {
                all_written.push(self.with_merged_row(written)?);
            }
        }
        self.save_session(&session, found)?;
        Ok(Some(Receipt {
            session: session.id,
            is_new: session.is_new,
            written: all_written,
        }))
    }

    fn with_merged_row(&self, written: Written) -> Result<Written> {
        let row = match written {
            Written::IntoMessage(id) => load_message(&self.db, id)?,
            Written::IntoCall(id) => load_call(&self.db, id)?,
            new => return Ok(new),
        };
        Ok(row.map_or(Written::Nothing, |row| Written::Row(row.into())))
    }

    /// A subagent's parent can be known before any of its messages is.
    fn set_parent(&self, origin: &Origin<'_>, found: &SessionEvents) -> Result<Option<Receipt>> {
        let Some(parent) = &found.parent_session_id else {
            return Ok(None);
        };
        let session = self.session(origin, &found.session_id)?;
        let sql = "UPDATE air_session SET parent_session_id = ?2, link_from = coalesce(link_from, next_message) WHERE id = ?1 AND parent_session_id IS NULL";
        self.db.run(sql, params![session.id, parent])?;
        Ok(Some(Receipt {
            session: session.id,
            is_new: session.is_new,
            written: Vec::new(),
        }))
    }
}
