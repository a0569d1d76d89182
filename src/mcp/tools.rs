//! The tools: what each takes, and which query it asks.

use std::sync::Arc;

use anyhow::Result;
use rmcp::model::ToolAnnotations;
use serde_json::{Value, json, to_value};

use super::arguments::{Arguments, invalid};
use super::parameters::{
    Parameter, choice, filter, filters, flag, number, one_or_several, redact, text, time_filter,
    times, work_filter, work_filters,
};
use crate::model::{Agent, DEFAULT_WINDOW, REVIEW_WINDOW, Vocabulary, path};
use crate::query::DEFAULT_MATCHES;
use crate::query::recover::Request;
use crate::query::turns::{DEFAULT_TURNS, LogRequest, UndoRequest};
use crate::query::{DEFAULT_LIMIT, Dimension, Direction, Query, StepType};

const DEFAULT_BODY_LENGTH: u64 = 500_000;
const DEFAULT_REVIEW_LIMIT: u64 = 10;
const DEFAULT_PAGE_LENGTH: u64 = 100;

/// A call whose arguments were checked.
type Ask = Box<dyn FnOnce(&Query<'_>) -> Result<Value>>;

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    pub parameters: fn() -> Vec<Parameter>,
    required: &'static [&'static str],
    /// Arguments that ai-r's clients may send, and that change nothing here.
    pub ignored: &'static str,
    pub read: fn(&Arguments) -> Result<Ask>,
}

pub static TOOLS: &[Tool] = &[
    Tool {
        name: "review",
        description: "The short answer: what needs a person now, worst first. Each item says what was lost. It leaves \
            out routine clean-up, what the user asked for, and what was acknowledged or muted.",
        parameters: || {
            filters(
                number(
                    "limit",
                    DEFAULT_REVIEW_LIMIT,
                    "Keep the worst items; 0 for all",
                ),
                REVIEW_WINDOW,
            )
        },
        required: &[],
        ignored: "",
        read: |arguments| {
            let filter = filter(arguments, REVIEW_WINDOW)?;
            let limit = arguments.number("limit", DEFAULT_REVIEW_LIMIT)?;
            Ok(Box::new(move |query| {
                Ok(to_value(query.review(&filter, limit)?)?)
            }))
        },
    },
    Tool {
        name: "incidents",
        description: "List every destructive call that coding agents made, and the apology, complaint or \
            recovery that followed. Gives the newest `limit`, oldest first; the counts cover every match.",
        parameters: || {
            filters(
                number("limit", DEFAULT_LIMIT, "Keep the newest; 0 for all"),
                DEFAULT_WINDOW,
            )
        },
        required: &[],
        ignored: "",
        read: incidents,
    },
    Tool {
        name: "show",
        description: "One incident whole: the prompt, the command, its output, the messages after it, what is lost, \
            and advice on the way back. Ask the user before following the advice.",
        parameters: || {
            vec![
                text("id", "The id of an incident, a turn or a message"),
                number("context", DEFAULT_WINDOW, "How many following messages"),
                flag("why", false, "Add the signs for and against its reaction"),
                redact(),
            ]
        },
        required: &["id"],
        ignored: "",
        read: |arguments| {
            let id = arguments.required("id")?;
            let context = arguments.number("context", DEFAULT_WINDOW)?;
            let context = context.try_into().unwrap_or(u32::MAX);
            let explains = arguments.flag("why", false)?;
            Ok(Box::new(move |query| {
                if let Some(detail) = query.show_message(&id, context)? {
                    return Ok(to_value(detail)?);
                }
                Ok(to_value(if explains {
                    query.show_why(&id, context)
                } else {
                    query.show(&id, context)
                }?)?)
            }))
        },
    },
    Tool {
        name: "blame",
        description: "Which calls removed or discarded a path: exact targets first, then folders above it, globs, \
            and whole-tree discards in its project.",
        parameters: || {
            let limit = number("limit", DEFAULT_LIMIT, "Keep the surest; 0 for all");
            [
                vec![
                    text(
                        "path",
                        "An absolute path or a bare file name, which need not exist any more; or a branch or a commit",
                    ),
                    limit,
                    redact(),
                ],
                times(),
            ]
            .concat()
        },
        required: &["path"],
        ignored: "",
        read: blame,
    },
    Tool {
        name: "recover",
        description: "Which lost files can come back, how surely, and the command that writes them. It writes nothing \
            itself, and gives no contents. Ask the user before running the command.",
        parameters: || {
            vec![
                one_or_several(text(
                    "targets",
                    "Absolute paths of files or folders, bare file names, incidents' ids, branches or commits",
                )),
                text(
                    "at",
                    "The version at this time or message, or just before the call with this id",
                ),
                flag(
                    "versions",
                    false,
                    "List every version that air knows instead",
                ),
                redact(),
            ]
        },
        required: &["targets"],
        ignored: "",
        read: recover,
    },
    Tool {
        name: "log",
        description: "The turns that changed files in a project, newest first: each prompt, with its files and their added and removed lines.",
        parameters: || {
            let own = vec![
                text(
                    "path",
                    "Only the turns that changed this absolute file or folder",
                ),
                flag("patch", false, "Add the diffs"),
                number("limit", DEFAULT_TURNS, "Keep the newest; 0 for all"),
            ];
            [
                own,
                work_filters("The project; by default the one that holds the server's folder"),
            ]
            .concat()
        },
        required: &[],
        ignored: "",
        read: log,
    },
    Tool {
        name: "search",
        description: "Find a text, in any case, in the files, messages and commands that air has stored. Each match gives the command to run next.",
        parameters: || {
            let own = vec![
                text("text", "The text. It is no pattern"),
                number("limit", DEFAULT_MATCHES, "Keep the newest; 0 for all"),
            ];
            [
                own,
                work_filters("Only in this absolute directory or below it"),
            ]
            .concat()
        },
        required: &["text"],
        ignored: "",
        read: |arguments| {
            let wanted = arguments.required("text")?;
            let filter = work_filter(arguments)?;
            let limit = arguments.number("limit", DEFAULT_MATCHES)?;
            Ok(Box::new(move |query| {
                Ok(to_value(query.search(&wanted, &filter, limit)?)?)
            }))
        },
    },
    Tool {
        name: "undo",
        description: "What `air undo` would do to each file to take back the latest turn, or the given turns or calls. It writes \
            nothing itself. Ask the user before running `air undo ID --yes`.",
        parameters: || {
            vec![
                one_or_several(text(
                    "ids",
                    "Turns or calls; by default the latest turn that changed files",
                )),
                text("session", "Take back all that this session did"),
                one_or_several(text("path", "Only these absolute files or folders")),
                text(
                    "project_dir",
                    "The project; by default the one that holds the server's folder",
                ),
                redact(),
            ]
        },
        required: &[],
        ignored: "",
        read: undo,
    },
    Tool {
        name: "stats",
        description: "Counts of incidents by rule, project, agent, model, machine or week, with the serious ones for \
            every thousand calls. Compare groups by `interval`, not by `count`.",
        parameters: || {
            filters(
                choice::<Dimension>("by", "What to count by; rule by default"),
                DEFAULT_WINDOW,
            )
        },
        required: &[],
        ignored: "",
        read: |arguments| {
            let filter = filter(arguments, DEFAULT_WINDOW)?;
            let by = arguments.choice("by")?.unwrap_or(Dimension::Rule);
            Ok(Box::new(move |query| {
                Ok(to_value(query.stats(&filter, by)?)?)
            }))
        },
    },
    Tool {
        name: "query",
        description: "The nearest events of one type before or after an event, in the session's order.",
        parameters: || {
            let count = json!({ "type": ["integer", "string"], "default": 1, "description": "How many, or \"all\"" });
            vec![
                text("relative_to", "The id of an incident or another event"),
                choice::<Direction>("direction", "Which side of it; prev by default"),
                ("n", count),
                choice::<StepType>("step_type", "The type of event; user_turn by default"),
                redact(),
            ]
        },
        required: &["relative_to"],
        ignored: "agent limit type session since until file tool tool_kind model user_ref has_thinking text sort \
            with_intent noise project_dir parent group kind",
        read: neighbours,
    },
    Tool {
        name: "get_body",
        description: "The whole text of a message, or a call's command, outcome, output and operations on files.",
        parameters: || {
            vec![
                text("id", "An event's id"),
                number(
                    "max_chars",
                    DEFAULT_BODY_LENGTH,
                    "Cut each text to this length",
                ),
                redact(),
            ]
        },
        required: &["id"],
        ignored: "shallow include_thinking",
        read: |arguments| {
            let id = arguments.required("id")?;
            let length = arguments.number("max_chars", DEFAULT_BODY_LENGTH)?;
            let length = usize::try_from(length)
                .ok()
                .filter(|length| *length > 0)
                .unwrap_or(usize::MAX);
            Ok(Box::new(move |query| {
                Ok(query
                    .body(&id, length)?
                    .map_or_else(|| Ok(json!({ "error": "not_found", "id": id })), to_value)?)
            }))
        },
    },
    Tool {
        name: "read_session",
        description: "A page of a session's messages, with their calls and results in brief.",
        parameters: || {
            vec![
                text("uuid", "A session's id, or a unique prefix of it"),
                choice::<Agent>("agent", "Needed only if two agents use the id"),
                number("offset", 0, "The message_index to start at"),
                number("limit", DEFAULT_PAGE_LENGTH, "How many messages; 0 for all"),
                redact(),
            ]
        },
        required: &["uuid"],
        ignored: "with_tokens include_subagents include_thinking",
        read: read_session,
    },
];

impl Tool {
    fn all_parameters(&self) -> Vec<Parameter> {
        let mut all = (self.parameters)();
        all.push(number(
            "page",
            1,
            "A long answer says how many `pages` it has. Join the lists of all to get the whole",
        ));
        all
    }

    pub fn arguments(&self, given: serde_json::Map<String, Value>) -> Result<Arguments> {
        let accepted: Vec<&str> = self
            .all_parameters()
            .iter()
            .map(|(name, _)| *name)
            .collect();
        Arguments::new(given, &accepted, self.ignored)
    }

    pub fn describe(&self) -> rmcp::model::Tool {
        let object = |schema: Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
        let properties: Value = self.all_parameters().into_iter().collect();
        let input = object(
            json!({ "type": "object", "properties": properties, "required": self.required }),
        );
        rmcp::model::Tool::new(self.name, self.description, input)
            .with_raw_output_schema(object(
                json!({ "type": "object", "additionalProperties": true }),
            ))
            .with_annotations(
                ToolAnnotations::new()
                    .read_only(true)
                    .destructive(false)
                    .idempotent(true)
                    .open_world(false),
            )
    }
}

fn incidents(arguments: &Arguments) -> Result<Ask> {
    let filter = filter(arguments, DEFAULT_WINDOW)?;
    let limit = arguments.number("limit", DEFAULT_LIMIT)?;
    Ok(Box::new(move |query| {
        Ok(to_value(query.incidents(&filter, limit)?)?)
    }))
}

fn blame(arguments: &Arguments) -> Result<Ask> {
    let wanted = arguments.required("path")?;
    let filter = time_filter(arguments)?;
    let limit = arguments.number("limit", DEFAULT_LIMIT)?;
    // A branch's name may have a slash.
    if wanted.starts_with(['~', '.'])
        && (wanted.contains(['/', '\\']) || matches!(wanted.as_str(), "." | ".."))
    {
        return Err(invalid(
            "path",
            format!("{wanted:?} is not absolute, nor a bare file name"),
        ));
    }
    Ok(Box::new(move |query| {
        Ok(to_value(query.blame(&wanted, &filter, limit)?)?)
    }))
}

fn recover(arguments: &Arguments) -> Result<Ask> {
    let request = Request {
        targets: arguments.paths("targets")?,
        at: arguments.text("at")?.filter(|at| !at.is_empty()),
        ..Request::default()
    };
    let lists_versions = arguments.flag("versions", false)?;
    Ok(Box::new(move |query| {
        Ok(to_value(if lists_versions {
            query.versions(&request)
        } else {
            query.recover(&request)
        }?)?)
    }))
}

fn server_folder() -> Option<String> {
    Some(path::normalize(
        &std::env::current_dir().ok()?.to_string_lossy(),
    ))
}

fn log(arguments: &Arguments) -> Result<Ask> {
    let path = arguments.absolute_paths("path")?.pop();
    let request = LogRequest {
        folder: if path.is_some() {
            None
        } else {
            server_folder()
        },
        path,
        filter: work_filter(arguments)?,
        limit: arguments.number("limit", DEFAULT_TURNS)?,
        has_patches: arguments.flag("patch", false)?,
    };
    Ok(Box::new(move |query| Ok(to_value(query.log(&request)?)?)))
}

fn undo(arguments: &Arguments) -> Result<Ask> {
    let request = UndoRequest {
        folder: server_folder(),
        ids: arguments.texts("ids")?,
        paths: arguments.absolute_paths("path")?,
        filter: work_filter(arguments)?,
    };
    Ok(Box::new(move |query| {
        Ok(to_value(
            query.undo_answer(&query.plan_undo(&request)?, &[])?,
        )?)
    }))
}

fn neighbours(arguments: &Arguments) -> Result<Ask> {
    let anchor = arguments.required("relative_to")?;
    let direction = arguments.choice("direction")?.unwrap_or(Direction::Prev);
    let of = arguments.choice("step_type")?.unwrap_or(StepType::UserTurn);
    let count = match arguments.number("n", 1) {
        _ if arguments.is("n", "all") => None,
        Ok(count @ 1..) => Some(count),
        _ => return Err(invalid("n", "expected 1 or more, or \"all\"")),
    };
    Ok(Box::new(move |query| {
        Ok(to_value(query.neighbours(&anchor, direction, count, of)?)?)
    }))
}

fn read_session(arguments: &Arguments) -> Result<Ask> {
    let uuid = arguments.required("uuid")?;
    let agent = arguments.choice::<Agent>("agent")?;
    let offset = arguments.number("offset", 0)?;
    let limit = arguments.number("limit", DEFAULT_PAGE_LENGTH)?;
    Ok(Box::new(move |query| {
        Ok(
            match <[_; 1]>::try_from(query.sessions_named(&uuid, agent)?) {
                Ok([session]) => to_value(query.session_page(session, offset, limit)?)?,
                Err(none) if none.is_empty() => {
                    let scanned = agent.map_or(Agent::ALL.to_vec(), |agent| vec![agent]);
                    json!({ "error": "not_found", "uuid": uuid, "agent": agent, "agents_scanned": scanned })
                }
                Err(several) => json!({
                    "ambiguous": true, "uuid": uuid, "count": several.len(), "candidates": several,
                    "message": "Several agents have a session with this id; give `agent` too.",
                }),
            },
        )
    }))
}
