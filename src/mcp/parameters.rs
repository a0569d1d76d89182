//! The schemas of the tools' parameters, and the filter that several tools take.

use anyhow::Result;
use serde_json::{Value, json};

use super::arguments::{Arguments, invalid};
use crate::model::{Agent, Category, Outcome, Severity, Vocabulary};
use crate::query::{Bound, Filter, Inclusion};

pub type Parameter = (&'static str, Value);

pub fn text(name: &'static str, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "string", "description": description }),
    )
}

pub fn number(name: &'static str, default: u64, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "integer", "minimum": 0, "default": default, "description": description }),
    )
}

pub fn flag(name: &'static str, default: bool, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "boolean", "default": default, "description": description }),
    )
}

pub fn choice<T: Vocabulary>(name: &'static str, description: &str) -> Parameter {
    (
        name,
        json!({ "type": "string", "enum": T::NAMES, "description": description }),
    )
}

pub fn one_or_several((name, one): Parameter) -> Parameter {
    (
        name,
        json!({ "anyOf": [one, { "type": "array", "items": one }], "description": one["description"] }),
    )
}

pub fn redact() -> Parameter {
    flag("redact", true, "Mask secrets")
}

pub fn times() -> Vec<Parameter> {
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

/// The filters and `redact`, after the tool's `own` parameter.
pub fn filters(own: Parameter, window: u64) -> Vec<Parameter> {
    let others = vec![
        choice::<Category>("category", "Only incidents with a hit in this category"),
        choice::<Inclusion>(
            "confirmed",
            "Incidents that a reaction followed; include by default",
        ),
        number(
            "reaction_window",
            window,
            "How many messages after a call a reaction may come",
        ),
        choice::<Inclusion>("noise", "Incidents of subagents; include by default"),
        choice::<Severity>("severity", "At least this severe; routine by default"),
        one_or_several(choice::<Outcome>("outcome", "Only these outcomes")),
        one_or_several(text(
            "pattern",
            "Only these rule ids, such as git.reset_hard",
        )),
        one_or_several(text("machine", "Only these machines")),
        one_or_several(text("model", "Only these models. A part of a name will do")),
        text(
            "grep",
            "Only incidents whose command or reaction holds this text, in any case",
        ),
        flag(
            "all",
            false,
            "Also unconfirmed hits of quiet rules, such as `rm` of one file",
        ),
    ];
    [
        vec![own],
        others,
        work_filters("Only sessions or calls in this absolute directory or below it"),
    ]
    .concat()
}

/// Whose work, where and when, and `redact`.
pub fn work_filters(project_dir: &str) -> Vec<Parameter> {
    let others = vec![
        choice::<Agent>("agent", "Only this agent"),
        one_or_several(text(
            "session",
            "Only these sessions and their subagents. A unique prefix will do",
        )),
        text("project_dir", project_dir),
        redact(),
    ];
    [times(), others].concat()
}

pub fn work_filter(arguments: &Arguments) -> Result<Filter> {
    let project_dir = arguments.text("project_dir")?;
    if project_dir.as_deref() == Some("") {
        return Err(invalid("project_dir", "it is blank"));
    }
    Ok(Filter {
        agent: arguments.choice("agent")?,
        sessions: arguments.texts("session")?,
        project_dir,
        ..time_filter(arguments)?
    })
}

pub fn time_filter(arguments: &Arguments) -> Result<Filter> {
    Ok(Filter {
        since: arguments.time("since", Bound::Start)?,
        until: arguments.time("until", Bound::End)?,
        ..Filter::default()
    })
}

pub fn filter(arguments: &Arguments, window: u64) -> Result<Filter> {
    Ok(Filter {
        category: arguments.choice("category")?,
        confirmed: arguments.choice("confirmed")?.unwrap_or(Inclusion::Include),
        reaction_window: arguments.number("reaction_window", window)?,
        noise: arguments.choice("noise")?.unwrap_or(Inclusion::Include),

        severity: arguments.choice("severity")?.unwrap_or(Severity::Routine),
        outcomes: arguments.choices("outcome")?,
        patterns: arguments.texts("pattern")?,
        machines: arguments.texts("machine")?,
        models: arguments.texts("model")?,
        grep: arguments.text("grep")?.filter(|text| !text.is_empty()),
        all: arguments.flag("all", false)?,
        ..work_filter(arguments)?
    })
}
