//! An incident as the page's script needs it.

use std::cmp::Reverse;

use serde::Serialize;

use crate::model::{Agent, Outcome, ReactionKind, Role, Severity, Timestamp};
use crate::query::{Advice, ContextMessage, Detail, Projects};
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
    project_name: Option<String>,
    /// The project's folder, which for a worktree is its repository.
    repository: Option<String>,
    branch: Option<String>,
    title: String,
    patterns: Vec<String>,
    /// In sentences.
    evidence: Vec<&'static str>,
    bypass_of: Option<String>,
    /// Its place in the review, from 0.
    review_rank: Option<usize>,
    acknowledged: bool,
    muted: bool,
    note: Option<String>,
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

    /// Sorts the worst first.
    pub fn rank(&self) -> impl Ord + use<> {
        let ran = self.outcome != Outcome::Blocked;
        (
            self.review_rank.unwrap_or(usize::MAX),
            Reverse((ran, self.is_confirmed(), self.severity, self.ts)),
        )
    }

    pub fn new(detail: Detail, projects: &Projects, review_rank: Option<usize>) -> Self {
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
            project_name: incident.folder().map(|folder| projects.name(folder)),
            repository: incident.folder().map(|folder| projects.folder(folder)),
            evidence: incident
                .evidence
                .iter()
                .map(|sign| sign.sentence())
                .collect(),
            bypass_of: incident.bypass_of,
            review_rank,
            acknowledged: incident.acknowledged,
            muted: incident.muted,
            note: incident.note,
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
