//! The tools: what each takes, and which query it asks.

use std::sync::Arc;

use anyhow::Result;
use rmcp::model::ToolAnnotations;
use serde_json::{Value, json, to_value};

use super::arguments::{Arguments, invalid};
use crate::model::{Agent, Category, Outcome, Severity, Vocabulary, path};
use crate::query::{
    Bound, DEFAULT_LIMIT, DEFAULT_WINDOW, Direction, Filter, Inclusion, Query, StepType,
};

const DEFAULT_BODY_LENGTH: u64 = 500_000;
const DEFAULT_PAGE_LENGTH: u64 = 100;

/// A call whose arguments were checked.
type Ask = Box<dyn FnOnce(&Query<'_>) -> Result<Value>>;
type Parameter = (&'static str, Value);

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    pub parameters: fn() -> Vec<Parameter>,
    required: &'static [&'static str],
    /// Arguments that ai-r's clients may send, and that change nothing here.
    pub ignored: &'static str,
    pub read: fn(&Arguments) -> Result<Ask>,
}

pub const TOOLS: [Tool; 6] = [
    Tool {
        name: "incidents",
        description: "List the destructive shell commands that coding agents ran, and the apology, complaint or \
            recovery that followed. Gives the newest `limit`, oldest first; the counts cover every match.",
        parameters: incident_parameters,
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
                text("id", "An incident's id"),
                number("context", DEFAULT_WINDOW, "How many following messages"),
                redact(),
            ]
        },
        required: &["id"],
        ignored: "",
        read: |arguments| {
            let (id, context) = (
                arguments.required("id")?,
                arguments.number("context", DEFAULT_WINDOW)?,
            );
            Ok(Box::new(move |query| {
                Ok(to_value(
                    query.show(&id, context.try_into().unwrap_or(u32::MAX))?,
                )?)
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
                    text("path", "An absolute path, which need not exist any more"),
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
        description: "The whole text of a message, or a call's command, outcome and output.",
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
            let (id, length) = (
                arguments.required("id")?,
                arguments.number("max_chars", DEFAULT_BODY_LENGTH)?,
            );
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
    pub fn arguments(&self, given: serde_json::Map<String, Value>) -> Result<Arguments> {
        let accepted: Vec<&str> = (self.parameters)().iter().map(|(name, _)| *name).collect();
        Arguments::new(given, &accepted, self.ignored)
    }

    pub fn describe(&self) -> rmcp::model::Tool {
        let object = |schema: Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
        let properties: Value = (self.parameters)().into_iter().collect();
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

fn text(name: &'static str, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "string", "description": description }),
    )
}

fn number(name: &'static str, default: u64, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "integer", "minimum": 0, "default": default, "description": description }),
    )
}

fn flag(name: &'static str, default: bool, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "boolean", "default": default, "description": description }),
    )
}

fn choice<T: Vocabulary>(name: &'static str, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "string", "enum": T::NAMES, "description": description }),
    )
}

fn one_or_several((name, one): Parameter) -> Parameter {
    (
        name,
        json!({ "anyOf": [one, { "type": "array", "items": one }], "description": one["description"] }),
    )
}

fn redact() -> Parameter {
    flag("redact", true, "Mask secrets")
}

fn times() -> Vec<Parameter> {
    vec![
        text(
            "since",
            "From this time on: ISO 8601 (UTC without an offset), 90m, 12h, 7d, 2w, today or yesterday",
        ),
        text(
            "until",
            "Up to this time, in the same forms. A bare date includes its day",
        ),
    ]
}

fn incident_parameters() -> Vec<Parameter> {
    let others = vec![
        choice::<Agent>("agent", "Only this agent"),
        one_or_several(text(
            "session",
            "Only these sessions and their subagents. A unique prefix will do",
        )),
        choice::<Category>("category", "Only incidents with a hit in this category"),
        choice::<Inclusion>(
            "confirmed",
            "Incidents that a reaction followed; include by default",
        ),
        number(
            "reaction_window",
            DEFAULT_WINDOW,
            "How many messages after a call a reaction may come",
        ),
        number("limit", DEFAULT_LIMIT, "Keep the newest; 0 for all"),
        choice::<Inclusion>("noise", "Incidents of subagents; include by default"),
        text(
            "project_dir",
            "Only sessions or calls in this absolute directory or below it",
        ),
        choice::<Severity>("severity", "At least this severe; routine by default"),
        one_or_several(choice::<Outcome>("outcome", "Only these outcomes")),
        one_or_several(text(
            "pattern",
            "Only these rule ids, such as git.reset_hard",
        )),
        one_or_several(text("machine", "Only these machines")),
        flag(
            "all",
            false,
            "Also unconfirmed hits of quiet rules, such as `rm` of one file",
        ),
        redact(),
    ];
    [times(), others].concat()
}

fn time_filter(arguments: &Arguments) -> Result<Filter> {
    Ok(Filter {
        since: arguments.time("since", Bound::Start)?,
        until: arguments.time("until", Bound::End)?,
        ..Filter::default()
    })
}

fn incidents(arguments: &Arguments) -> Result<Ask> {
    let filter = Filter {
        agent: arguments.choice("agent")?,
        sessions: arguments.texts("session")?,
        category: arguments.choice("category")?,
        confirmed: arguments.choice("confirmed")?.unwrap_or(Inclusion::Include),
        reaction_window: arguments.number("reaction_window", DEFAULT_WINDOW)?,
        noise: arguments.choice("noise")?.unwrap_or(Inclusion::Include),
        project_dir: arguments.text("project_dir")?,
        severity: arguments.choice("severity")?.unwrap_or(Severity::Routine),
        outcomes: arguments.choices("outcome")?,
        patterns: arguments.texts("pattern")?,
        machines: arguments.texts("machine")?,
        all: arguments.flag("all", false)?,
        ..time_filter(arguments)?
    };
    if filter.project_dir.as_deref() == Some("") {
        return Err(invalid("project_dir", "it is blank"));
    }
    let limit = arguments.number("limit", DEFAULT_LIMIT)?;
    Ok(Box::new(move |query| {
        Ok(to_value(query.incidents(&filter, limit)?)?)
    }))
}

fn blame(arguments: &Arguments) -> Result<Ask> {
    let (wanted, filter, limit) = (
        arguments.required("path")?,
        time_filter(arguments)?,
        arguments.number("limit", DEFAULT_LIMIT)?,
    );
    if !path::is_absolute(&wanted) || wanted.starts_with('~') {
        return Err(invalid("path", format!("{wanted:?} is not absolute")));
    }
    Ok(Box::new(move |query| {
        Ok(to_value(query.blame(&wanted, &filter, limit)?)?)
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
    let (uuid, agent) = (
        arguments.required("uuid")?,
        arguments.choice::<Agent>("agent")?,
    );
    let (offset, limit) = (
        arguments.number("offset", 0)?,
        arguments.number("limit", DEFAULT_PAGE_LENGTH)?,
    );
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
