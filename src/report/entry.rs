//! An incident as the page's script needs it.

use serde::Serialize;

use crate::model::{Agent, Outcome, ReactionKind, Role, Severity, Timestamp};
use crate::query::{Advice, ContextMessage, Detail};
use crate::text::Excerpt;

#[derive(Serialize)]
pub struct Entry {
    id: String,
    #[serde(skip)]
    pub ts: Timestamp,
    when: String,
    pub severity: Severity,
    outcome: Outcome,
    agent: Agent,
    is_subagent: bool,
    machine: String,
    model: Option<String>,
    project: Option<String>,
    branch: Option<String>,
    title: String,
    patterns: Vec<String>,
    command: Excerpt,
    reaction: Option<(Role, ReactionKind, String)>,
    prompt: Option<String>,
    output: Option<String>,
    after: Vec<Said>,
    loses: Vec<String>,
    way_back: Vec<Advice>,
}

#[derive(Serialize)]
struct Said {
    role: Role,
    text: String,
    commands: Vec<String>,
    is_reaction: bool,
}

impl Entry {
    pub fn is_confirmed(&self) -> bool {
        self.reaction.is_some()
    }
}

impl From<Detail> for Entry {
    fn from(detail: Detail) -> Self {
        let Detail {
            incident,
            hits,
            prompt,
            output,
            after,
            way_back,
            ..
        } = detail;
        let said = after.into_iter().map(
            |ContextMessage {
                 role,
                 text,
                 calls,
                 is_reaction,
                 ..
             }| Said {
                role,
                text,
                commands: calls
                    .into_iter()
                    .filter_map(|call| call.command)
                    .take(3)
                    .collect(),
                is_reaction,
            },
        );
        Self {
            id: incident.id,
            ts: incident.ts.0,
            when: incident.ts.0.local(),
            severity: incident.severity,
            outcome: incident.outcome,
            agent: incident.agent,
            is_subagent: incident.parent_session_id.is_some(),
            machine: incident.machine,
            model: incident.model,
            project: incident.project_dir.or(incident.cwd),
            branch: incident.git_branch,
            title: incident.session_title,
            patterns: incident.patterns,
            command: incident.excerpt,
            reaction: incident
                .reaction
                .map(|reaction| (reaction.role, reaction.kind, reaction.gist)),
            prompt: prompt.map(|prompt| prompt.text),
            output,
            after: said
                .filter(|said| !said.text.is_empty() || !said.commands.is_empty())
                .collect(),
            loses: hits.into_iter().filter_map(|hit| hit.loses).collect(),
            way_back,
        }
    }
}
