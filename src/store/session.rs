//! A session's row while events are added to it, and where they were read.

use rusqlite::{Result, params};

use super::{HomeRow, Statements, Writer};

use crate::model::{
    Agent, CallResult, Key, SessionEvents, SessionId, ShellCommand, Timestamp, TitleRank,
};
use crate::text;

/// Far more than is shown, so that a secret at the end of the shown part is whole and gets masked.
const TITLE_BYTES: usize = 2048;

/// Where events were read.
pub struct Origin<'a> {
    pub agent: Agent,
    pub home: &'a HomeRow,
    pub source: i64,
    /// False for the paths that the dictionaries call `unstored`.
    pub keeps_contents_of: &'a dyn Fn(&str) -> bool,
    /// Adds to a result what its output shows of files, and takes out what must not be stored. It is given the command and its
    /// folder, and is needed here only if the command was in an earlier batch.
    pub observe: &'a dyn Fn(ShellCommand, Option<&str>, &mut CallResult),
}

#[derive(Default)]
pub(super) struct Session {
    pub id: SessionId,
    pub public_id: String,
    /// Its row was made just now.
    pub is_new: bool,
    pub next_n: i64,
    pub next_message: i64,
    title: Option<String>,
    title_rank: i64,
    pub first_time: Option<Timestamp>,
    last_time: Option<Timestamp>,
    /// The first message that is new, or whose text or calls changed.
    changed_from: Option<i64>,
    /// The key and the index of the message that was written last.
    pub latest: Option<(Key, i64)>,
}

impl Session {
    pub fn note_time(&mut self, time: Timestamp) {
        self.first_time = Some(self.first_time.map_or(time, |first| first.min(time)));
        self.last_time = self.last_time.max(Some(time));
    }

    pub fn note_change(&mut self, message_index: i64) {
        self.changed_from = Some(
            self.changed_from
                .map_or(message_index, |known| known.min(message_index)),
        );
    }

    pub fn offer_title(&mut self, rank: TitleRank, title: &str) {
        if self.title_rank == 0 || (rank != TitleRank::Prompt && rank as i64 >= self.title_rank) {
            self.title_rank = rank as i64;
            self.title = Some(text::head_and_tail(title, TITLE_BYTES).into_owned());
        }
    }
}

impl Writer<'_> {
    /// Finds or creates the session's row.
    pub(super) fn session(&self, origin: &Origin<'_>, session_id: &str) -> Result<Session> {
        let blank = || Session {
            public_id: session_id.to_owned(),
            ..Session::default()
        };
        let known = self.db.row(
            "SELECT id, next_n, next_message, title, title_rank, first_ts, last_ts FROM air_session
             WHERE session_id = ?1 AND agent = ?2 AND imported_from = ''",
            params![session_id, origin.agent],
            |row| {
                let (id, next_n, next_message, title, title_rank, first_time, last_time) =
                    row.try_into()?;
                Ok(Session {
                    id,
                    next_n,
                    next_message,
                    title,
                    title_rank,
                    first_time,
                    last_time,
                    ..blank()
                })
            },
        )?;
        if let Some(known) = known {
            return Ok(known);
        }
        self.db.run(
            "INSERT INTO air_session (agent, session_id, imported_from, home, machine) VALUES (?1, ?2, '', ?3, ?4)",
            params![origin.agent, session_id, origin.home.id, origin.home.machine],
        )?;
        Ok(Session {
            id: SessionId(self.db.last_insert_rowid()),
            is_new: true,
            ..blank()
        })
    }

    pub(super) fn save_session(&self, session: &Session, found: &SessionEvents) -> Result<()> {
        self.db.run(
            "UPDATE air_session SET parent_session_id = coalesce(parent_session_id, ?2),
                 project_dir = coalesce(project_dir, ?3), title = ?4, title_rank = ?5, next_n = ?6, next_message = ?7,
                 first_ts = ?8, last_ts = ?9, link_from = coalesce(min(link_from, ?10), link_from, ?10)
             WHERE id = ?1",
            params![
                session.id,
                found.parent_session_id,
                found.project_dir,
                session.title,
                session.title_rank,
                session.next_n,
                session.next_message,
                session.first_time,
                session.last_time,
                session.changed_from,
            ],
        )?;
        Ok(())
    }
}
