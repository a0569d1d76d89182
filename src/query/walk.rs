//! Walks a session event by event, in the shapes of ai-r's `query` and `get_body`.

use anyhow::Result;
use serde::Serialize;

use super::ids::Row;
use super::{Masked, Query, Time};
use crate::model::{Agent, CallId, MessageId, Outcome, Role, ToolKind, vocabulary};
use crate::store::Statements;
use crate::text;

const EVENT_LENGTH: usize = 160;
const COMMAND_LENGTH: usize = 400;

vocabulary! {
    Direction, "direction" { Prev = "prev", Next = "next" }
}

vocabulary! {
    StepType, "step_type" {
        UserTurn = "user_turn",
        AssistantTurn = "assistant_turn",
        ToolCall = "tool_call",
        ShellCall = "tool_call(bash)",
    }
}

#[derive(Debug, Serialize)]
pub struct Events {
    events: Vec<Event>,
    count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnostics: Option<super::diagnostics::Diagnostics>,
}

#[derive(Debug, Serialize)]
struct Event {
    id: String,
    session_id: String,
    agent: Agent,
    ts: Time,
    r#type: String,
    text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    text_truncated: bool,
    refs: Vec<Reference>,
    source: String,
    /// ai-r's name for a hash of the content. Here it is blake3.
    sha256: String,
    message_index: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_kind: Option<ToolKind>,
    /// Of a shell call, whose `text` is its tool's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Reference {
    Tool(String),
    ToolKind(ToolKind),
    File(String),
    IsError(bool),
}

#[derive(Debug, Serialize)]
pub struct Body {
    id: String,
    r#type: String,
    #[serde(flatten)]
    content: Content,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    body_truncated: bool,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Content {
    Turn {
        text: String,
    },
    Call {
        tool: String,
        body: Input,
        outcome: Outcome,
        output: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        operations: Vec<Operation>,
    },
}

/// A row of the view `file_operations`. Contents leave only through `air recover`.
#[derive(Debug, Serialize)]
struct Operation {
    operation: String,
    path: String,
    to_path: Option<String>,
    bytes_before: Option<i64>,
    bytes_after: Option<i64>,
}

#[derive(Debug, Serialize)]
struct Input {
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_path: Option<String>,
}

/// A message or a call as it is stored, not yet masked.
pub(super) struct Step {
    session_id: String,
    agent: Agent,
    n: i64,
    message_index: u32,
    ts: Time,
    model: Option<String>,
    role: Role,
    text: String,
    call: Option<StoredCall>,
}

pub(super) struct StoredCall {
    pub tool: String,
    pub kind: ToolKind,
    pub command: Option<String>,
    pub path: Option<String>,
    pub outcome: Outcome,
    pub output: Option<String>,
}

const CALL_COLUMNS: &str = "c.tool, c.tool_kind, c.command, c.path, c.outcome, c.output";

fn stored_call(row: &rusqlite::Row<'_>) -> rusqlite::Result<StoredCall> {
    let (tool, kind, command, path, outcome, output) = row.try_into()?;
    Ok(StoredCall {
        tool,
        kind,
        command,
        path,
        outcome,
        output,
    })
}

impl Step {
    fn type_name(&self) -> String {
        self.call.as_ref().map_or_else(
            || format!("{}_turn", self.role),
            |call| format!("tool_call({})", call.kind),
        )
    }
}

impl Query<'_> {
    /// The calls of a message: they are numbered after it, and at most a few messages can come between.
    pub(super) fn calls_of(&self, message: MessageId) -> Result<Vec<StoredCall>> {
        let sql = format!(
            "SELECT {CALL_COLUMNS} FROM air_full_message m JOIN air_full_call c ON c.id > m.session << 32 | m.n
                 AND c.id < m.session << 32 | coalesce((SELECT n FROM air_full_message WHERE id = m.id + 8), 0xffffffff)
             WHERE m.id = ?1 AND c.message_index = m.message_index"
        );
        Ok(self.db.rows(&sql, [message], stored_call)?)
    }

    fn step(&self, row: Row) -> Result<Step> {
        let (sql, id) = match row {
            Row::Message(id) => (
                "SELECT s.session_id, s.agent, m.n, m.message_index, m.ts, m.model, m.role, m.text
                  FROM air_full_message m JOIN air_session s ON s.id = m.session WHERE m.id = ?1",
                id.0,
            ),
            Row::Call(id) => (
                "SELECT s.session_id, s.agent, c.n, c.message_index, c.ts, m.model, 'assistant', c.tool
                  FROM air_full_call c JOIN air_session s ON s.id = c.session
                  LEFT JOIN air_full_message m ON m.id = c.session << 32 | c.message_index WHERE c.id = ?1",
                id.0,
            ),
        };
        let (session_id, agent, n, message_index, ts, model, role, text) = self
            .db
            .prepare_cached(sql)?
            .query_row([id], |row| row.try_into())?;
        let call = match row {
            Row::Call(id) => self.db.row(
                &format!("SELECT {CALL_COLUMNS} FROM air_full_call c WHERE id = ?1"),
                [id],
                stored_call,
            )?,
            Row::Message(_) => None,
        };
        Ok(Step {
            session_id,
            agent,
            n,
            message_index,
            ts,
            model,
            role,
            text,
            call,
        })
    }

    /// The nearest `count` events of one type, or all of them, in the session's order.
    pub fn neighbours(
        &self,
        id: &str,
        direction: Direction,
        count: Option<u64>,
        of: StepType,
    ) -> Result<Masked<Events>> {
        let mut events = Vec::new();
        if let Some((_, anchor)) = self.find(id)? {
            let message: fn(i64) -> Row = |id| Row::Message(MessageId(id));
            let call: fn(i64) -> Row = |id| Row::Call(CallId(id));
            let (table, condition, wrap) = match of {
                StepType::UserTurn => ("air_full_message", "is_prompt", message),
                StepType::AssistantTurn => (
                    "air_full_message",
                    "role = 'assistant' AND text <> ''",
                    message,
                ),
                StepType::ToolCall => ("air_full_call", "1", call),
                StepType::ShellCall => ("air_full_call", "tool_kind = 'bash'", call),
            };
            let side = if direction == Direction::Prev {
                "n < ?3 ORDER BY id DESC"
            } else {
                "n > ?3 ORDER BY id"
            };
            let sql = format!(
                "SELECT id FROM {table} WHERE id BETWEEN ?1 AND ?2 AND {condition} AND {side} LIMIT ?4"
            );
            let [first, last] = CallId::range(anchor.session());
            let limit = count.and_then(|count| count.try_into().ok());
            let mut ids: Vec<i64> = self.db.values(
                &sql,
                rusqlite::params![first, last, self.step(anchor)?.n, limit.unwrap_or(-1)],
            )?;
            ids.sort_unstable();
            events = ids
                .into_iter()
                .map(|id| Ok(self.event(self.step(wrap(id))?)))
                .collect::<Result<_>>()?;
        }
        let mut answer = self.masked(Events {
            count: events.len(),
            events,
            diagnostics: None,
        });
        if answer.answer.count == 0 {
            let mut diagnostics = self.diagnostics(&super::Filter::default(), &[])?;
            diagnostics.hints = vec![match self.find(id)? {
                Some(_) => format!("The session has no {of} in that direction."),
                None => "No event has that id.".to_owned(),
            }];
            answer.answer.diagnostics = Some(diagnostics);
        }
        Ok(answer)
    }

    fn event(&self, step: Step) -> Event {
        let masked = self.redactor.mask(&step.text);
        let r#type = step.type_name();
        let mut refs = Vec::new();
        if let Some(call) = &step.call {
            refs.extend([
                Reference::Tool(masked.clone()),
                Reference::ToolKind(call.kind),
            ]);
            refs.extend(
                self.redactor
                    .mask_option(call.path.clone())
                    .map(Reference::File),
            );
            refs.extend(call.outcome.is_error().map(Reference::IsError));
        }
        let id = format!("{}:{}", step.session_id, step.n);
        let text = text::cut(&masked, EVENT_LENGTH);
        Event {
            sha256: blake3::hash(format!("{id}\n{masked}").as_bytes()).to_string(),
            id,
            session_id: step.session_id,
            agent: step.agent,
            ts: step.ts,
            r#type,
            text_truncated: text != masked,
            text,
            refs,
            source: format!("parser:{}", step.agent),
            message_index: step.message_index,
            model: self.redactor.mask_option(step.model),
            tool_kind: step.call.as_ref().map(|call| call.kind),
            command: step
                .call
                .and_then(|call| call.command)
                .map(|command| text::cut(&self.redactor.mask(&command), COMMAND_LENGTH)),
        }
    }

    fn operations_in_brief(&self, row: Row) -> Result<Vec<Operation>> {
        let Row::Call(call) = row else {
            return Ok(Vec::new());
        };
        let sql =
            "SELECT o.operation, p.path, t.path, o.bytes_before, o.bytes_after FROM (
                 SELECT position, operation, path, to_path, bytes_before, bytes_after FROM air_operation WHERE call = ?1
                 UNION ALL SELECT position, operation, coalesce(moved_from, root), iif(moved_from IS NULL, NULL, root), NULL, bytes_after
                 FROM air_effect WHERE call = ?1 AND operation IS NOT NULL
             ) o JOIN air_path p ON p.id = o.path LEFT JOIN air_path t ON t.id = o.to_path ORDER BY o.position";
        Ok(self.db.rows(sql, [call], |row| {
            let (operation, path, to_path, bytes_before, bytes_after): (_, String, _, _, _) =
                row.try_into()?;
            let path = self.mask(&path);
            let to_path = self.redactor.mask_option(to_path);
            Ok(Operation {
                operation,
                path,
                to_path,
                bytes_before,
                bytes_after,
            })
        })?)
    }

    pub fn body(&self, id: &str, max_chars: usize) -> Result<Option<Masked<Body>>> {
        let Some((id, row)) = self.find(id)? else {
            return Ok(None);
        };
        let step = self.step(row)?;
        let mut body_truncated = false;
        let mut capped = |raw: String| {
            let masked = self.redactor.mask(&raw);
            let text = text::cut(&masked, max_chars);
            body_truncated |= text != masked;
            text
        };
        let r#type = step.type_name();
        let content = match step.call {
            None => Content::Turn {
                text: capped(step.text),
            },
            Some(call) => Content::Call {
                tool: self.redactor.mask(&call.tool),
                body: Input {
                    command: call.command.map(&mut capped),
                    file_path: call.path.map(&mut capped),
                },
                outcome: call.outcome,
                output: call.output.map(&mut capped),
                operations: self.operations_in_brief(row)?,
            },
        };
        Ok(Some(self.masked(Body {
            id,
            r#type,
            content,
            body_truncated,
        })))
    }
}
