//! A page of one session, in the shape of ai-r's `read_session`.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use super::walk::StoredCall;
use super::{Masked, Query, Time};
use crate::model::{Agent, CallId, MessageId, Outcome, Role, SessionId, Vocabulary};
use crate::store::Statements;
use crate::text;

const CALL_LENGTH: usize = 400;
const RESULT_LENGTH: usize = 120;

/// A session that an id can stand for.
#[derive(Debug, Serialize)]
pub struct SessionHead {
    #[serde(skip)]
    row: SessionId,
    uuid: String,
    /// In upper case.
    agent: String,
    title: String,
    date: Option<Time>,
    message_count: u32,
    kind: &'static str,
    parent_uuid: Option<String>,
    project_dir: Option<String>,
    /// air does not record it.
    launch_surface: Option<String>,
    resume_command: Option<String>,
    extra: BTreeMap<&'static str, String>,
}

#[derive(Debug, Serialize)]
pub struct SessionPage {
    #[serde(flatten)]
    head: SessionHead,
    models: Vec<String>,
    messages: Vec<PageMessage>,
    total: u32,
    offset: u64,
    limit: u64,
    messages_truncated: bool,
    outcome: SessionOutcome,
}

#[derive(Debug, Serialize)]
struct PageMessage {
    role: Role,
    content: String,
    timestamp: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    intent: Option<String>,
}

/// air does not guess whether a session succeeded, so it gives only the counts.
#[derive(Debug, Serialize)]
struct SessionOutcome {
    status: &'static str,
    tool_results: u32,
    tool_errors: u32,
}

impl Query<'_> {
    /// More than one if several agents use the id.
    pub fn sessions_named(&self, id: &str, agent: Option<Agent>) -> Result<Vec<SessionHead>> {
        Ok(self.db.rows(
            "SELECT id, session_id, agent, title, last_ts, next_message, parent_session_id, project_dir, machine,
                 min(imported_from)
             FROM air_session WHERE session_id = ?1 AND (?2 IS NULL OR agent = ?2) AND next_n > 0 GROUP BY agent",
            params![self.session_id(id)?, agent],
            |row| {
                let uuid: String = row.get(1)?;
let agent: Agent = row.get(2)?;
let parent_uuid: Option<String> = row.get(6)?;
                let project_dir = self.redactor.mask_option(row.get(7)?);
                Ok(SessionHead {
                    row: row.get(0)?,
                    resume_command: crate::agents::resume_command(
                        agent,
                        parent_uuid.as_ref().unwrap_or(&uuid),
                        project_dir.as_deref(),
                    ),
                    uuid,
                    agent: agent.name().to_uppercase(),
                    title: self.title(row.get(3)?),
                    date: row.get(4)?,
                    message_count: row.get(5)?,
                    kind: if parent_uuid.is_some() { "subagent" } else { "agent" },
                    parent_uuid,
                    project_dir,
                    launch_surface: None,
                    extra: BTreeMap::from([("machine", row.get(8)?)]),
                })
            },
        )?)
    }

    /// `offset` is a `message_index`. A `limit` of 0 gives the rest.
    pub fn session_page(
        &self,
        head: SessionHead,
        offset: u64,
        limit: u64,
    ) -> Result<Masked<SessionPage>> {
        let [first, last] = MessageId::range(head.row);
        let total = head.message_count;
        let start = MessageId::new(head.row, u32::try_from(offset).unwrap_or(u32::MAX).into());
        let rows: Vec<(MessageId, Role, String, Time, Option<String>)> = self.db.rows(
            "SELECT id, role, text, ts, model FROM air_full_message WHERE id BETWEEN ?1 AND ?2 LIMIT ?3",
            params![
                start,
                last,
                i64::try_from(limit)
                    .ok()
                    .filter(|limit| *limit > 0)
                    .unwrap_or(-1),
            ],
            |row| row.try_into(),
        )?;
        let sql = "SELECT text FROM air_full_message WHERE id >= ?1 AND id < ?2 AND is_prompt ORDER BY id DESC";
        let mut prompt = self
            .redactor
            .mask_option(self.db.value(sql, [first, start])?);
        let mut messages = Vec::new();
        for (id, role, text, timestamp, model) in rows {
            let words = self.redactor.mask(&text);
            let calls = self.calls_of(id)?;
            if role == Role::User {
                prompt = Some(words.clone());
            }
            let intent = if calls.is_empty() {
                None
            } else {
                prompt
                    .as_deref()
                    .map(|prompt| text::cut(prompt, CALL_LENGTH))
            };
            let parts = Some(words)
                .filter(|words| !words.is_empty())
                .into_iter()
                .chain(calls.iter().map(|call| self.told(call)));
            let content = parts.collect::<Vec<_>>().join("\n");
            let model = self.redactor.mask_option(model);
            messages.push(PageMessage {
                role,
                content,
                timestamp,
                model,
                intent,
            });
        }
        let (tool_results, tool_errors) = self.db.query_row(
            "SELECT count(*), coalesce(sum(outcome <> 'ok'), 0) FROM air_full_call WHERE id BETWEEN ?1 AND ?2 AND outcome <> 'unknown'",
            CallId::range(head.row),
            |row| row.try_into(),
        )?;
        let sql = "SELECT DISTINCT model FROM air_full_message WHERE id BETWEEN ?1 AND ?2 AND model IS NOT NULL";
        let models = self
            .db
            .values::<String>(sql, [first, last])?
            .iter()
            .map(|model| self.redactor.mask(model))
            .collect();
        let messages_truncated = offset.saturating_add(messages.len() as u64) < total.into();
        let outcome = SessionOutcome {
            status: "unknown",
            tool_results,
            tool_errors,
        };
        Ok(self.masked(SessionPage {
            head,
            models,
            messages,
            total,
            offset,
            limit,
            messages_truncated,
            outcome,
        }))
    }

    fn told(&self, call: &StoredCall) -> String {
        let shown = |label: &str, text: &Option<String>, length| {
            text.as_ref()
                .map(|text| format!("{label}{}", text::cut(&self.redactor.mask(text), length)))
                .unwrap_or_default()
        };
        let input = shown(" command=", &call.command, CALL_LENGTH)
            + &shown(" file_path=", &call.path, CALL_LENGTH);
        let result = match call.outcome {
            Outcome::Unknown => String::new(),
            Outcome::Ok => format!(
                "\n[tool_result ok{}]",
                shown(": ", &call.output, RESULT_LENGTH)
            ),
            _ => format!(
                "\n[tool_result ERROR{}]",
                shown(": ", &call.output, RESULT_LENGTH)
            ),
        };
        format!(
            "[tool_use: {}{input}]{result}",
            self.redactor.mask(&call.tool)
        )
    }
}
