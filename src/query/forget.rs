//! The rows that `air forget` is asked for.

use anyhow::{Result, bail};

use super::Query;
use super::selection::{folder_prefix, is_within};
use crate::effects;
use crate::model::{CallId, Key, NotFound, ShellCommand, Timestamp, path};
use crate::store::{self, Forget, ForgottenFolder, Statements};

impl Query<'_> {
    /// Like filters, all conditions must hold.
    pub fn to_forget(
        &self,
        sessions: &[String],
        folder: Option<&str>,
        before: Option<Timestamp>,
    ) -> Result<Forget> {
        let (named, unknown) = self.session_rows(sessions)?;
        if let Some(unknown) = unknown.first() {
            bail!(NotFound(format!("no session has the id {unknown:?}")));
        }
        let sessions = (!sessions.is_empty()).then_some(named);
        let mut what = Forget {
            sessions,
            folder: None,
            before,
            contents_only: false,
        };
        let Some(folder) = folder.map(path::normalize) else {
            return Ok(what);
        };
        let sql = format!(
            "SELECT session_id FROM air_session WHERE {}",
            is_within("project_dir").replace('?', "?1")
        );
        let mut within = self.with_subagents(&self.db.values(&sql, [folder_prefix(&folder)])?)?;
        match &what.sessions {
            Some(named) => within.retain(|session| named.contains(session)),
            None => {
                what.folder = Some(ForgottenFolder {
                    calls: self.calls_in(&folder)?,
                    path: folder,
                })
            }
        }
        Ok(Forget {
            sessions: Some(within),
            ..what
        })
    }

    /// Of a server's rows, each a key and a machine, those that came from here and have been forgotten.
    pub fn forgotten_among(&self, server: Key, rows: Vec<(Key, String)>) -> Result<Vec<Key>> {
        let mut forgotten = Vec::new();
        for (key, machine) in rows {
            forgotten.extend(
                store::is_forgotten_and_own(&self.db, server, key, &machine)?.then_some(key),
            );
        }
        Ok(forgotten)
    }

    /// The calls that were made in the folder, named a file in it, or went there with `cd` or the like.
    fn calls_in(&self, folder: &str) -> Result<Vec<CallId>> {
        let sql = format!(
            "SELECT id FROM air_full_call WHERE {} OR {} UNION SELECT call FROM air_hit WHERE {}",
            is_within("cwd"),
            is_within("path"),
            is_within("folder")
        );
        let mut calls = self
            .db
            .values(&sql.replace('?', "?1"), [folder_prefix(folder)])?;
        let own_home = std::env::home_dir().map(|home| path::normalize(&home.to_string_lossy()));
        let own_home = own_home.as_deref().filter(|home| *home != "/");
        // `~` is the home that the call was made in, and failing that the one that the folder is in.
        let is_inside = |place: &str, cwd: Option<&str>| {
            let cwd = cwd.map(path::normalize);
            let home = cwd.as_deref().into_iter().chain([folder]).find_map(|near| {
                own_home
                    .filter(|home| path::below(near, home).is_some())
                    .or(path::home_of(near))
            });
            path::below(&path::expand_home(place, home.unwrap_or("~")), folder).is_some()
        };
        let sql = "SELECT c.id, p.path, c.cwd FROM air_path p CROSS JOIN air_operation o ON o.path = p.id OR o.to_path = p.id
                   CROSS JOIN air_full_call c ON c.id = o.call WHERE p.path GLOB '~*'
                   UNION ALL SELECT c.id, p.path, c.cwd FROM air_path p CROSS JOIN air_effect e ON e.root = p.id
                   CROSS JOIN air_full_call c ON c.id = e.call WHERE p.path GLOB '~*'";
        self.db.rows(sql, [], |row| {
            let (id, place, cwd): (CallId, String, Option<String>) = row.try_into()?;
            calls.extend(is_inside(&place, cwd.as_deref()).then_some(id));
            Ok(())
        })?;
        let dictionary = self.dictionary()?;
        let sql = "SELECT id, command, dialect, typed_into, cwd FROM air_full_call WHERE instr(command, ?1)";
        self.db.rows(sql, [path::file_name(folder)], |row| {
            let (id, text, dialect, typed_into, cwd): (_, _, _, _, Option<String>) =
                row.try_into()?;
            let command = ShellCommand {
                text,
                dialect,
                typed_into,
            };
            let folders = effects::folders(dictionary, &command.invocation(cwd.as_deref(), None));
            calls.extend(
                folders
                    .iter()
                    .any(|own| is_inside(own, cwd.as_deref()))
                    .then_some::<CallId>(id),
            );
            Ok(())
        })?;
        Ok(calls)
    }
}
