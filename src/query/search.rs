//! Finds a text in stored contents, messages and commands.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Result, bail};
use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};
use rusqlite::params;
use serde::Serialize;

use super::{Filter, Masked, Query, Time};
use crate::ledger::{ContentId, Edit};
use crate::model::{
    Agent, CallId, InvalidArgument, MessageId, NotFound, SessionId, Timestamp, TranscriptPath,
    vocabulary,
};
use crate::shell::quote;
use crate::snapshot::{Held, Snapshot};
use crate::store::{self, AsJson, Statements};
use crate::text;

pub const DEFAULT_MATCHES: u64 = 20;
const LINE_LENGTH: usize = 200;
/// A larger copy of the hook's is no text that someone remembers.
const MAX_SAVED_BYTES: u64 = 4 << 20;

vocabulary! {
    MatchKind, "kind" { File = "file", Message = "message", Command = "command" }
}

#[derive(Debug, Serialize)]
pub struct Search {
    /// The newest first. Of each file, only the latest version that has the text.
    pub matches: Vec<SearchMatch>,
    pub count: usize,
    pub truncated: bool,
}

#[derive(Debug, Serialize)]
pub struct SearchMatch {
    pub kind: MatchKind,
    /// Of the call or the message. Null for a copy that belongs to no call.
    pub id: Option<String>,
    pub ts: Time,
    pub path: Option<String>,
    /// The line that has the text.
    pub line: String,
    /// What to run next.
    pub command: String,
}

/// A match, before its text is loaded again.
struct Found {
    time: Timestamp,
    call: Option<CallId>,
    place: Place,
}

enum Place {
    Message(MessageId),
    Command,
    /// `is_before`: the file had the text before the call, and perhaps not after it.
    File {
        path: TranscriptPath,
        bytes: Bytes,
        is_before: bool,
    },
}

enum Bytes {
    Stored(ContentId),
    Saved(Rc<Snapshot>, usize),
}

/// Which sessions, times and paths the filter allows.
struct Scope<'a> {
    filter: &'a Filter,
    project: Option<TranscriptPath>,
    /// Each session that fits, with its id and whether it worked in the project.
    sessions: HashMap<SessionId, (String, bool)>,
}

impl Scope<'_> {
    fn has_time(&self, time: Timestamp) -> bool {
        self.filter.since.is_none_or(|since| time >= since)
            && self.filter.until.is_none_or(|until| time <= until)
    }

    fn has_talk(&self, session: SessionId) -> bool {
        self.sessions
            .get(&session)
            .is_some_and(|(_, is_in_project)| *is_in_project)
    }

    fn has_path(&self, path: &TranscriptPath) -> bool {
        self.project
            .as_ref()
            .is_none_or(|project| path.is_within(project))
    }
}

impl Query<'_> {
    pub fn search(&self, wanted: &str, filter: &Filter, limit: u64) -> Result<Masked<Search>> {
        if wanted.trim().is_empty() {
            bail!(InvalidArgument("the text to search for is blank".into()));
        }
        // Edits are stored as JSON, where quotes and line breaks have escapes.
        let escaped = serde_json::to_string(wanted)?;
        let pattern = format!(
            "{}|{}",
            regex::escape(wanted),
            regex::escape(&escaped[1..escaped.len() - 1])
        );
        let regex = RegexBuilder::new(&pattern)
            .case_insensitive(true)
            .build()
            .map_err(|_| InvalidArgument("the text to search for is too long".into()))?;
        let scope = self.scope(filter)?;

        let mut files: BTreeMap<String, Found> = BTreeMap::new();
        for found in self
            .in_contents(&regex, &scope)?
            .into_iter()
            .chain(self.in_snapshots(&regex, &scope)?)
        {
            if let Place::File { path, .. } = &found.place
                && scope.has_time(found.time)
                && scope.has_path(path)
                && files
                    .get(&path.identity())
                    .is_none_or(|known| known.time < found.time)
            {
                files.insert(path.identity(), found);
            }
        }
        let mut all: Vec<Found> = files
            .into_values()
            .chain(self.in_talk(&regex, &scope)?)
            .collect();
        all.sort_by_key(|found| Reverse(found.time));
        let count = all.len();
        let listed = all.iter().take(
            usize::try_from(limit)
                .ok()
                .filter(|limit| *limit > 0)
                .unwrap_or(count),
        );
        let matches: Vec<SearchMatch> = listed
            .map(|found| self.search_match(found, &regex))
            .collect::<Result<_>>()?;
        self.masked_for(
            filter,
            Search {
                truncated: matches.len() < count,
                matches,
                count,
            },
        )
    }

    fn scope<'a>(&self, filter: &'a Filter) -> Result<Scope<'a>> {
        let (named, unknown) = self.session_rows(&filter.sessions)?;
        if let Some(id) = unknown.first() {
            bail!(NotFound(format!("no session has the id {id:?}")));
        }
        let project = filter.project_dir.as_deref().map(TranscriptPath::new);
        let mut sessions = HashMap::new();
        self.db.rows(
            "SELECT id, session_id, agent, project_dir FROM air_session",
            [],
            |row| {
                let (id, session_id, agent, folder): (_, _, Agent, Option<TranscriptPath>) =
                    row.try_into()?;
                if filter.agent.is_none_or(|wanted| wanted == agent)
                    && (filter.sessions.is_empty() || named.contains(&id))
                {
                    let is_in_project = project.as_ref().is_none_or(|project| {
                        folder.is_some_and(|folder| folder.is_within(project))
                    });
                    sessions.insert(id, (session_id, is_in_project));
                }
                Ok(())
            },
        )?;
        Ok(Scope {
            filter,
            project,
            sessions,
        })
    }

    fn in_talk(&self, regex: &Regex, scope: &Scope<'_>) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        // A fork repeats the messages of its origin.
        let mut seen = HashSet::new();
        self.db.rows(
            "SELECT id, millis,  text FROM air_full_message WHERE text <> ''",
            [],
            |row| {
                let id: MessageId = row.get(0)?;
                let text = row.get_ref(2)?.as_bytes()?;
                if scope.has_talk(id.session()) && regex.is_match(text) {
                    let time: Timestamp = row.get(1)?;
                    found.extend(seen.insert((time.utc(), text.len())).then_some(Found {
                        time,
                        call: None,
                        place: Place::Message(id),
                    }));
                }
                Ok(())
            },
        )?;
        self.db.rows(
            "SELECT id, millis,  command FROM air_full_call WHERE command IS NOT NULL AND copy_of IS NULL",
            [],
            |row| {
                let call: CallId = row.get(0)?;
                if scope.has_talk(call.session()) && regex.is_match(row.get_ref(2)?.as_bytes()?) {
                    found.push(Found {
                        time: row.get(1)?,
                        call: Some(call),
                        place: Place::Command,
                    });
                }
                Ok(())
            },
        )?;
        found.retain(|found| scope.has_time(found.time));
        Ok(found)
    }

    fn in_contents(&self, regex: &Regex, scope: &Scope<'_>) -> Result<Vec<Found>> {
        let contents = store::contents_matching(&self.db, &|bytes| regex.is_match(bytes))?;
        if contents.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "WITH wanted AS MATERIALIZED (SELECT value FROM json_each(?1)),
            use (call, path, content, is_before) AS (
                SELECT call, path, content_after, 0 FROM air_operation WHERE content_after IN wanted
                UNION ALL SELECT call, path, content_before, operation <> 'read' FROM air_operation WHERE content_before IN wanted
                UNION ALL SELECT call, path, content_edits, 0 FROM air_operation WHERE content_edits IN wanted
                UNION ALL SELECT call, root, content, 0 FROM air_effect WHERE content IN wanted)
            SELECT c.session, c.id, c.ts, p.path, u.content, u.is_before
            FROM use u CROSS JOIN air_full_call c ON c.id = u.call CROSS JOIN air_path p ON p.id = u.path
            WHERE c.copy_of IS NULL AND c.outcome <> 'blocked'
            UNION ALL SELECT s.session, NULL, s.ts, p.path, s.content, 0
            FROM air_sighting s CROSS JOIN air_path p ON p.id = s.path WHERE s.content IN wanted";
        let mut found = Vec::new();
        self.db.rows(
            sql,
            [AsJson(contents.iter().map(|id| id.0).collect::<Vec<_>>())],
            |row| {
                let (session, call, time, path, content, is_before): (SessionId, _, _, _, _, _) =
                    row.try_into()?;
                if scope.sessions.contains_key(&session) {
                    found.push(Found {
                        time,
                        call,
                        place: Place::File {
                            path,
                            bytes: Bytes::Stored(content),
                            is_before,
                        },
                    });
                }
                Ok(())
            },
        )?;
        Ok(found)
    }

    fn in_snapshots(&self, regex: &Regex, scope: &Scope<'_>) -> Result<Vec<Found>> {
        let folder = store::snapshots::folder(&store::path_of(&self.db)?);
        let is_wanted = |snapshot: &Snapshot| {
            let is_named = scope.filter.sessions.is_empty()
                || scope
                    .sessions
                    .values()
                    .any(|(id, _)| Some(id) == snapshot.call.session_id.as_ref());
            is_named
                && scope
                    .filter
                    .agent
                    .is_none_or(|agent| agent == snapshot.call.agent)
        };
        let snapshots: Vec<(String, Snapshot)> = folder
            .names()
            .iter()
            .filter_map(|name| Some((name.to_string(), folder.load(name).filter(is_wanted)?)))
            .collect();
        let mut copies: HashMap<&Held, _> = HashMap::new();
        for (_, snapshot) in &snapshots {
            let files = snapshot
                .files
                .iter()
                .filter(|file| file.held.is_copy() && file.size <= MAX_SAVED_BYTES);
            copies.extend(files.map(|file| (&file.held, (snapshot, file))));
        }
        let matching = copies.into_par_iter().filter(|(_, (snapshot, file))| {
            snapshot
                .read(file)
                .is_ok_and(|bytes| regex.is_match(&bytes))
        });
        let matching: HashSet<Held> = matching.map(|(held, _)| held.clone()).collect();
        let joined = store::snapshots::calls_of_all(&self.db)?;
        let mut found = Vec::new();
        for (name, snapshot) in snapshots {
            let calls = joined.get(&name).copied().unwrap_or_default();
            let snapshot = Rc::new(snapshot);
            for (index, file) in snapshot
                .files
                .iter()
                .enumerate()
                .filter(|(_, file)| matching.contains(&file.held))
            {
                let is_earlier = snapshot
                    .changes()
                    .iter()
                    .any(|change| change.before == Some(index));
                let (call, time) = match snapshot.difference() {
                    Some(difference) if is_earlier => (calls.since, difference.since),
                    _ if is_earlier => (
                        None,
                        snapshot
                            .time
                            .shifted(-chrono::TimeDelta::milliseconds(1))
                            .unwrap_or_default(),
                    ),
                    _ => (calls.own, snapshot.time),
                };
                let place = Place::File {
                    path: TranscriptPath::new(&file.path),
                    bytes: Bytes::Saved(snapshot.clone(), index),
                    is_before: true,
                };
                found.push(Found { time, call, place });
            }
        }
        Ok(found)
    }

    fn search_match(&self, found: &Found, regex: &Regex) -> Result<SearchMatch> {
        let mut id = found.call.map(|call| self.public_id(call)).transpose()?;
        let (kind, whole, path, command) = match &found.place {
            Place::Message(message) => {
                let sql = "SELECT s.session_id || ':' || m.n, m.text FROM air_full_message m JOIN air_session s ON s.id = m.session WHERE m.id = ?1";
                let (own_id, words) = self.db.query_row(sql, [message], |row| row.try_into())?;
                id = Some(own_id);
                (MatchKind::Message, words, None, None)
            }
            Place::Command => {
                let command = self.db.value(
                    "SELECT command FROM air_full_call WHERE id = ?1",
                    params![found.call],
                )?;
                (MatchKind::Command, command.unwrap_or_default(), None, None)
            }
            Place::File {
                path,
                bytes,
                is_before,
            } => {
                let (whole, is_old_side) = self.text_with_match(bytes, regex);
                let at = match found.call {
                    Some(call) if *is_before || is_old_side => self.typed_id(call)?,
                    _ => found.time.to_string(),
                };
                let path = self.mask(path);
                let command = format!("air recover {} --at {at}", quote(&path));
                (MatchKind::File, whole, Some(path), Some(command))
            }
        };
        let command = match command {
            Some(command) => command,
            None => format!(
                "air show {}",
                quote(&self.short_id(id.as_deref().unwrap_or_default())?)
            ),
        };
        Ok(SearchMatch {
            kind,
            id,
            ts: Time(found.time),
            path,
            line: line_with(&self.mask(&whole), regex),
            command,
        })
    }

    /// Of stored edits it gives one side, and says whether that is the text that they replaced.
    fn text_with_match(&self, bytes: &Bytes, regex: &Regex) -> (String, bool) {
        let bytes = match bytes {
            Bytes::Stored(id) => store::content(&self.db, *id).unwrap_or_default(),
            Bytes::Saved(snapshot, index) => {
                snapshot.read(&snapshot.files[*index]).unwrap_or_default()
            }
        };
        let edits = Edit::decode(&bytes).unwrap_or_default();
        let new = edits.iter().map(|edit| (edit.sides().1, false));
        let mut sides = new.chain(edits.iter().map(|edit| (edit.sides().0, true)));
        match sides.find(|(side, _)| regex.is_match(side.as_bytes())) {
            Some((side, is_old)) => (side.to_owned(), is_old),
            None => (String::from_utf8_lossy(&bytes).into_owned(), false),
        }
    }
}

/// The whole text has been masked first, as one line may not show that it is a part of a key.
fn line_with(masked: &str, regex: &Regex) -> String {
    let Some(found) = regex.find(masked.as_bytes()) else {
        return "(the text lies in a secret, which --no-redact shows)".to_owned();
    };
    let start = masked[..found.start()].rfind('\n').map_or(0, |end| end + 1);
    let line = masked[start..].lines().next().unwrap_or_default();
    text::fragment(line, found.start() - start, LINE_LENGTH / 4, LINE_LENGTH)
        .trim()
        .to_owned()
}
