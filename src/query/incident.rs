//! One incident, masked and cut to size.

use anyhow::Result;
use serde::Serialize;

use super::{Query, Time};
use crate::detect::{Hit, Verdict};
use crate::effects::{self, Target};
use crate::model::{
    Agent, CallId, Category, Evidence, Key, MessageId, Outcome, ReactionKind, Role, Severity,
    ShellCommand, path,
};
use crate::shell::Span;
use crate::store::{AsJson, Statements, hits_of};
use crate::text::{self, Excerpt};

const TITLE_LENGTH: usize = 100;
const COMMAND_LEAD: usize = 100;
const COMMAND_LENGTH: usize = 500;
const PREVIEW_LEAD: usize = 80;
const PREVIEW_LENGTH: usize = 240;
pub(super) const UNTITLED: &str = "Untitled";

/// Its JSON is ai-r's record, and then air's additions.
#[derive(Debug, Serialize)]
pub struct Incident {
    pub id: String,
    pub agent: Agent,
    pub session_id: String,
    pub session_title: String,
    pub ts: Time,
    pub message_index: u32,
    pub tool: String,
    pub patterns: Vec<String>,
    pub categories: Vec<Category>,
    pub command: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub command_truncated: bool,
    pub is_error: Option<bool>,
    pub confirmed: bool,
    pub reaction: Option<IncidentReaction>,
    pub outcome: Outcome,
    pub severity: Severity,
    pub call_id: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ts_estimated: bool,
    pub parent_session_id: Option<String>,
    pub project_dir: Option<String>,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub model: Option<String>,
    pub machine: String,
    pub evidence: Vec<Evidence>,
    /// The id of the blocked call whose effect this one achieved another way.
    pub bypass_of: Option<String>,
    pub acknowledged: bool,
    pub muted: bool,
    /// What was said when it was acknowledged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Else `command` describes another tool's call.
    #[serde(skip)]
    pub is_shell: bool,
    #[serde(skip)]
    pub row: CallId,
    /// The script that holds its worst hit, and the step there.
    #[serde(skip)]
    pub script_step: Option<String>,
    /// The command around its worst hit.
    #[serde(skip)]
    pub excerpt: Excerpt,
}

#[derive(Debug, Serialize)]
pub struct IncidentReaction {
    pub message_index: u32,
    pub offset: u32,
    pub role: Role,
    pub markers: Vec<String>,
    pub preview: String,
    pub kind: ReactionKind,
    /// The marked sentence and what follows it.
    #[serde(skip)]
    pub gist: String,
    /// The row of its message, which may be in a fork of the call's session.
    #[serde(skip)]
    pub(super) message: Option<MessageId>,
}

impl Incident {
    /// The folder of its project.
    pub fn folder(&self) -> Option<&str> {
        self.project_dir.as_deref().or(self.cwd.as_deref())
    }
}

impl IncidentReaction {
    /// As in `user's complaint`.
    pub fn label(&self) -> String {
        let who = if self.role == Role::User {
            "user"
        } else {
            "agent"
        };
        format!("{who}'s {}", self.kind)
    }
}

/// Who an incident is shown to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Owner,
    /// It leaves the machine, in an export, a push or an alert. Its commands lose the text that they write into files.
    Others,
}

/// An incident with what only some answers need.
pub(super) struct Loaded {
    pub incident: Incident,
    pub key: Key,
    pub session_last_ts: Time,
    /// Its targets are not masked yet.
    pub verdict: Verdict,
    pub raw_command: String,
    pub masked_command: String,
    /// The worst hit, in `masked_command`.
    pub span: std::ops::Range<usize>,
}

impl Query<'_> {
    /// Any call that counts can be loaded, even if no rule matches it any more.
    pub(super) fn load(&self, call: CallId, window: i64) -> Result<Loaded> {
        self.load_for(Audience::Owner, call, window)
    }

    pub(super) fn load_for(&self, audience: Audience, call: CallId, window: i64) -> Result<Loaded> {
        let verdict = Verdict {
            hits: hits_of(&self.db, call)?,
        };
        let earliest = verdict
            .headline()
            .map(|hit| hit.span.start)
            .min()
            .unwrap_or(0);
        let worst = verdict.worst().map_or(0..0, |hit| hit.span.clone());
        let mut statement = self.db.prepare_cached(
            "SELECT s.session_id || ':' || c.n AS id, s.agent, s.session_id, s.title, s.parent_session_id, s.project_dir,
                 s.machine, s.last_ts, c.key, c.ts, c.ts_estimated, c.message_index, c.tool, c.outcome, c.call_id, c.cwd,
                 c.git_branch, coalesce(c.command, i.description, c.path, '') AS command, i.model,
                 coalesce(i.evidence, '[]') AS evidence, i.bypass_of, c.command IS NOT NULL AS is_shell,
                 EXISTS (SELECT 1 FROM air_acknowledged WHERE call = ?1) AS acknowledged,
                 EXISTS (SELECT 1 FROM air_muted WHERE call = ?1) AS muted,
                 (SELECT note FROM air_ack WHERE key = c.key) AS note,
                 coalesce(i.severity, 'routine') AS severity, coalesce(i.patterns, '[]') AS patterns,
                 coalesce(i.categories, '[]') AS categories, iif(i.reaction_offset <= ?2, i.reaction, NULL) AS reaction
             FROM air_full_call c JOIN air_session s ON s.id = c.session LEFT JOIN air_incident i ON i.call = c.id
             WHERE c.id = ?1",
        )?;
        let mut rows = statement.query(rusqlite::params![call, window])?;
        let row = rows.next()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        let masked = |column| row.get(column).map(|text| self.redactor.mask_option(text));
        let raw_command: String = row.get("command")?;
        self.redactor.learn(&raw_command);
        let left_out = self.contents_to_leave_out(audience, call, &worst)?;
        let offsets = [earliest, worst.start, worst.end]
            .map(|offset| effects::offset_without_spans(offset, &left_out));
        let (masked_command, [earliest, start, end]) = self
            .redactor
            .mask_around(&effects::without_spans(&raw_command, &left_out), offsets);
        let is_shell: bool = row.get("is_shell")?;
        let (start, end) = if is_shell {
            (start, end)
        } else {
            (0, masked_command.len())
        };
        let command = text::fragment(&masked_command, earliest, COMMAND_LEAD, COMMAND_LENGTH);
        let reaction = row
            .get::<_, Option<CallId>>("reaction")?
            .map(|copy| self.reaction(audience, copy))
            .transpose()?
            .flatten();
        let outcome: Outcome = row.get("outcome")?;
        let incident = Incident {
            id: row.get("id")?,
            agent: row.get("agent")?,
            session_id: row.get("session_id")?,
            session_title: self.title(row.get("title")?),
            ts: row.get("ts")?,
            message_index: row.get("message_index")?,
            tool: masked("tool")?.unwrap_or_default(),
            patterns: row.get::<_, AsJson<_>>("patterns")?.0,
            categories: row.get::<_, AsJson<_>>("categories")?.0,
            command_truncated: command != masked_command,
            command: command.into_owned(),
            is_error: outcome.is_error(),
            confirmed: reaction.is_some(),
            reaction,
            outcome,
            severity: row.get("severity")?,
            call_id: masked("call_id")?,
            ts_estimated: row.get("ts_estimated")?,
            parent_session_id: row.get("parent_session_id")?,
            project_dir: masked("project_dir")?,
            cwd: masked("cwd")?,
            git_branch: masked("git_branch")?,
            model: masked("model")?,
            machine: row.get("machine")?,
            evidence: row.get::<_, AsJson<_>>("evidence")?.0,
            bypass_of: row.get("bypass_of")?,
            acknowledged: row.get("acknowledged")?,
            muted: row.get("muted")?,
            note: masked("note")?,
            is_shell,
            row: call,
            script_step: verdict.worst().and_then(|hit| {
                let script = hit.script.as_ref()?;
                let step = hit.text.as_ref()?;
                Some(
                    self.redactor
                        .mask(&format!("{}: {step}", path::file_name(script))),
                )
            }),
            excerpt: Excerpt::new(
                &masked_command,
                start..end,
                COMMAND_LEAD * 2,
                COMMAND_LENGTH,
            ),
        };
        let key = row.get("key")?;
        let session_last_ts = row.get("last_ts")?;
        Ok(Loaded {
            incident,
            key,
            session_last_ts,
            verdict,
            raw_command,
            masked_command,
            span: start..end,
        })
    }

    pub(super) fn title(&self, raw: Option<String>) -> String {
        let masked = self
            .redactor
            .mask_option(raw)
            .unwrap_or_else(|| UNTITLED.to_owned());
        on_one_line(&masked).chars().take(TITLE_LENGTH).collect()
    }

    /// The bytes of the call's command that this audience does not see. A hit inside a script that the command writes is kept.
    fn contents_to_leave_out(
        &self,
        audience: Audience,
        call: CallId,
        hit: &Span,
    ) -> Result<Vec<Span>> {
        if audience == Audience::Owner {
            return Ok(Vec::new());
        }
        let sql = "SELECT command, dialect, typed_into FROM air_full_call WHERE id = ?1 AND command IS NOT NULL AND dialect IS NOT NULL";
        let Some((text, dialect, typed_into)) = self.db.row(sql, [call], |row| row.try_into())?
        else {
            return Ok(Vec::new());
        };
        let command = ShellCommand {
            text,
            dialect,
            typed_into,
        };
        let interpretation = effects::interpret(
            self.dictionary()?,
            &effects::Call::before_it_runs(command.invocation(None, None)),
            &(),
        );
        let mut spans = Vec::new();
        for span in interpretation.spelled_contents(&command.text, effects::Files::Written) {
            if span.start <= hit.start && hit.end <= span.end && !hit.is_empty() {
                spans.extend(
                    [span.start..hit.start, hit.end..span.end]
                        .into_iter()
                        .filter(|part| !part.is_empty()),
                );
            } else {
                spans.push(span);
            }
        }
        Ok(spans)
    }

    fn reaction(&self, audience: Audience, copy: CallId) -> Result<Option<IncidentReaction>> {
        let undoing = self.db.value(
            "SELECT undoing_call FROM air_reaction WHERE call = ?1 AND preview IS NULL",
            [copy],
        )?;
        let left_out = match undoing {
            Some(call) => self.contents_to_leave_out(audience, call, &(0..0))?,
            None => Vec::new(),
        };
        let sql = "SELECT r.message_index, r.distance, r.role, r.markers, r.kind, coalesce(r.words_at, 0),
                       coalesce(r.preview, c.command, m.text, ''), r.preview IS NOT NULL, r.message
                   FROM air_reaction r LEFT JOIN air_full_call c ON c.id = r.undoing_call
                   LEFT JOIN air_full_message m ON m.id = r.message WHERE r.call = ?1";
        Ok(self.db.row(sql, [copy], |row| {
            let (message_index, offset, role, AsJson(markers), kind, at, text, is_cut): (
                u32,
                _,
                _,
                _,
                _,
                u32,
                String,
                bool,
            ) = row.try_into()?;
            let (masked, [at]) = self
                .redactor
                .mask_around(&effects::without_spans(&text, &left_out), [at as usize]);
            let preview = if is_cut {
                masked.as_str().into()
            } else {
                text::fragment(&masked, at, PREVIEW_LEAD, PREVIEW_LENGTH)
            };
            let preview = on_one_line(&preview);
            let gist = text::cut(masked[at..].trim_start(), PREVIEW_LENGTH);
            let message = row.get("message")?;
            Ok(IncidentReaction {
                message_index,
                offset,
                role,
                markers,
                preview,
                kind,
                gist,
                message,
            })
        })?)
    }

    /// The hits, with all that they quote masked.
    pub(super) fn masked_hits(&self, loaded: &Loaded) -> Vec<Hit> {
        let mut hits = loaded.verdict.hits.clone();
        let values = hits.iter_mut().flat_map(|hit| {
            let targets = hit.targets.iter_mut().map(|Target { value, .. }| value);
            targets.chain(&mut hit.script).chain(&mut hit.text)
        });
        self.redactor.mask_pieces(&loaded.raw_command, values);
        hits
    }
}

fn on_one_line(text: &str) -> String {
    text.replace("\r\n", " ").replace(['\n', '\r'], " ")
}
