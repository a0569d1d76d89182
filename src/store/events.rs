//! Writes what a reader found of one session. Writing the same events again changes nothing.

use rusqlite::{Result, params};

use super::session::{Origin, Verdicts};
use super::{Statements, Writer};
use crate::model::{Event, SessionEvents};

impl Writer<'_> {
    /// `found` must have been through `drop_forgotten`.
    pub fn write(
        &mut self,
        origin: &Origin<'_>,
        found: &SessionEvents,
        verdicts: &Verdicts,
    ) -> Result<()> {
        if found.events.is_empty() && found.title.is_none() && found.project_dir.is_none() {
            return self.set_parent(origin, found);
        }
        let mut session = self.session(origin, &found.session_id)?;
        if let Some((rank, title)) = &found.title {
            session.offer_title(*rank, title);
        }

        for event in &found.events {
            match event {
                Event::Message(message) => self.write_message(&mut session, message)?,
                Event::Call(call) => {
                    let interest = verdicts
                        .interests
                        .get(&call.keys.public)
                        .copied()
                        .unwrap_or_default();
                    self.write_call(origin, &mut session, call, interest)?;
                }
                Event::Result(late) => {
                    self.write_result(origin, &mut session, late, verdicts.shell_output)?
                }
                Event::Sighting(time, sighting) => {
                    self.write_sighting(origin, &session, *time, sighting)?;
                    session.note_change(session.next_message);
                }
            }
        }
        self.save_session(&session, found)
    }

    /// A subagent's parent can be known before any of its messages is.
    fn set_parent(&self, origin: &Origin<'_>, found: &SessionEvents) -> Result<()> {
        if let Some(parent) = &found.parent_session_id {
            let sql = "UPDATE air_session SET parent_session_id = ?2, link_from = coalesce(link_from, next_message) WHERE id = ?1 AND parent_session_id IS NULL";
            self.db.run(
                sql,
                params![self.session(origin, &found.session_id)?.id, parent],
            )?;
        }
        Ok(())
    }
}
