//! The record that leaves a machine: one line of an export, or one row on a server.

use serde::{Deserialize, Serialize};

use crate::effects::TargetKind;
use crate::model::{
    Agent, Category, Key, Outcome, ReactionKind, Role, Severity, Timestamp, ToolKind, Vocabulary,
};
use crate::redact::Shown;

/// Raised only when an older air could not read the record correctly. New keys need no new version.
pub const FORMAT_VERSION: u32 = 1;

/// Only scalars and lists of strings, so that other tools load it as it is. A `String` here is an id or a name that air
/// or the user gave, and all other text of a transcript is `Shown`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub air_export: u32,
    #[serde(with = "hex")]
    pub key: Key,
    pub id: String,
    pub machine: String,
    pub agent: Agent,
    pub session_id: String,
    pub parent_session_id: Option<String>,
    pub session_title: Option<Shown>,
    /// Tells the later of two records about one call.
    pub session_last_ts: Timestamp,
    pub project_dir: Option<Shown>,
    pub cwd: Option<Shown>,
    /// Where the hit ran, after `cd` and the like.
    pub hit_dir: Option<Shown>,
    pub git_branch: Option<Shown>,
    pub model: Option<Shown>,
    pub ts: Timestamp,
    pub ts_estimated: bool,
    pub message_index: u32,
    pub call_id: Option<Shown>,
    pub tool: Shown,
    /// Version 0.1 knew only shells.
    #[serde(default = "shell")]
    pub tool_kind: ToolKind,
    pub command: Shown,
    /// The bytes of `command` that matched.
    pub hit_start: u32,
    pub hit_end: u32,
    pub patterns: Vec<String>,
    pub categories: Vec<Category>,
    pub severity: Severity,
    pub quiet: bool,
    pub targets: Vec<Shown>,
    pub target_kinds: Vec<TargetKind>,
    pub outcome: Outcome,
    /// A reaction came within the default window.
    pub confirmed: bool,
    /// Plain words, as a newer air may know more of them.
    #[serde(default)]
    pub evidence: Vec<String>,
    pub bypass_of: Option<String>,
    #[serde(flatten)]
    pub reaction: RecordReaction,
}

/// Either every field is set, or none is.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordReaction {
    pub reaction_offset: Option<u32>,
    pub reaction_message_index: Option<u32>,
    pub reaction_kind: Option<ReactionKind>,
    pub reaction_role: Option<Role>,
    pub reaction_markers: Option<Vec<String>>,
    pub reaction_preview: Option<Shown>,
}

/// How many calls a session made with one model in one hour. Rates of incidents are taken against these.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallCount {
    #[serde(with = "hex")]
    pub key: Key,
    pub machine: String,
    pub agent: Agent,
    pub session_id: String,
    pub parent_session_id: Option<String>,
    pub project_dir: Option<Shown>,
    pub model: Option<Shown>,
    pub hour: Timestamp,
    pub calls: u32,
    pub shell_calls: u32,
}

impl CallCount {
    /// `model` is not masked, so that the key does not depend on a machine's dictionaries.
    pub fn key_of(agent: Agent, session_id: &str, hour: Timestamp, model: Option<&str>) -> Key {
        Key::of(&[
            "calls",
            agent.name(),
            session_id,
            &hour.to_string(),
            model.unwrap_or_default(),
        ])
    }

    pub fn to_line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// A line of an export.
///
/// Programs count on each line being an incident of scalars and lists of strings. So the counts of calls ride on the
/// incidents' lines, each as the text of a JSON object, and have a line to themselves only if the user asks.
pub struct ExportLine {
    pub record: Option<Record>,
    pub call_counts: Vec<CallCount>,
}

impl ExportLine {
    /// Reads and checks it.
    pub fn parse(line: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            air_export: Option<u32>,
        }
        #[derive(Deserialize)]
        struct Cargo {
            key: Option<serde::de::IgnoredAny>,
            call_counts: Option<Vec<String>>,
        }
        match read::<Head>(line)?.air_export {
            Some(1..=FORMAT_VERSION) => {}
            Some(0) | None => {
                return Err(
                    "it is not a line of `air export`: it has no `air_export` version".into(),
                );
            }
            Some(newer) => {
                return Err(format!(
                    "it has format version {newer}, from a newer air; this one reads {FORMAT_VERSION}"
                ));
            }
        }
        let Cargo { key, call_counts } = read(line)?;
        let record = (key.is_some() || call_counts.is_none())
            .then(|| read::<Record>(line))
            .transpose()?;
        if let Some(fault) = record.as_ref().and_then(Record::fault) {
            return Err(fault.to_owned());
        }
        let count = |text: &String| match read::<CallCount>(text) {
            Ok(count) if count.machine.is_empty() => {
                Err("in `call_counts`, `machine` is empty".to_owned())
            }
            Ok(count) if count.shell_calls > count.calls => {
                Err("in `call_counts`, `shell_calls` exceeds `calls`".to_owned())
            }
            count => count.map_err(|cause| format!("in `call_counts`, {cause}")),
        };
        let call_counts = call_counts
            .iter()
            .flatten()
            .map(count)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            record,
            call_counts,
        })
    }
}

impl Serialize for ExportLine {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            air_export: Option<u32>,
            #[serde(flatten)]
            record: &'a Option<Record>,
            call_counts: Vec<String>,
        }
        Flat {
            air_export: self.record.is_none().then_some(FORMAT_VERSION),
            record: &self.record,
            call_counts: self.call_counts.iter().map(CallCount::to_line).collect(),
        }
        .serialize(serializer)
    }
}

fn read<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json)
        .map_err(|error| error.to_string().replace(" at line 1 column", " at column"))
}

fn shell() -> ToolKind {
    ToolKind::Bash
}

impl Record {
    fn fault(&self) -> Option<&'static str> {
        let reaction = &self.reaction;
        let has_reaction = [
            reaction.reaction_offset.is_some(),
            reaction.reaction_message_index.is_some(),
            reaction.reaction_kind.is_some(),
            reaction.reaction_role.is_some(),
            reaction.reaction_markers.is_some(),
            reaction.reaction_preview.is_some(),
        ];
        let faults = [
            (
                self.number().is_none(),
                "`id` is not `session_id`, a colon and a number",
            ),
            (self.machine.is_empty(), "`machine` is empty"),
            (self.patterns.is_empty(), "`patterns` is empty"),
            (
                self.patterns.iter().any(|rule| category_of(rule).is_none()),
                "a pattern does not start with a category",
            ),
            (
                self.targets.len() != self.target_kinds.len(),
                "`targets` and `target_kinds` differ in length",
            ),
            (
                self.command.get(self.hit_span()).is_none(),
                "`hit_start` and `hit_end` do not lie in `command`",
            ),
            (
                has_reaction.contains(&!has_reaction[0]),
                "only some of the `reaction_` keys are set",
            ),
            (
                reaction.reaction_offset == Some(0),
                "`reaction_offset` is 0",
            ),
        ];
        faults
            .into_iter()
            .find_map(|(is_faulty, fault)| is_faulty.then_some(fault))
    }

    /// The `n` of its id.
    pub fn number(&self) -> Option<i64> {
        let number: i32 = self
            .id
            .strip_prefix(&self.session_id)?
            .strip_prefix(':')?
            .parse()
            .ok()?;
        (number >= 0).then_some(number.into())
    }

    pub fn hit_span(&self) -> std::ops::Range<usize> {
        self.hit_start as usize..self.hit_end as usize
    }

    /// Changes whenever the record does, but not merely because its session went on.
    pub fn digest(&self) -> Key {
        Key::of(&[Self {
            session_last_ts: Timestamp::default(),
            ..self.clone()
        }
        .to_line()])
    }

    pub fn to_line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// All that two records about one call know. The result does not depend on the order of merging.
    pub fn merge(self, other: Self) -> Self {
        let known_outcomes = [self.outcome, other.outcome]
            .into_iter()
            .filter(|outcome| *outcome != Outcome::Unknown);
        let outcome = known_outcomes.max().unwrap_or(Outcome::Unknown);
        let reactions = [&self.reaction, &other.reaction]
            .into_iter()
            .filter(|found| found.reaction_offset.is_some());
        let reaction = reactions.min().cloned().unwrap_or_default();
        let confirmed = self.confirmed || other.confirmed;
        let [ours, theirs] = [self, other].map(|record| Self {
            outcome,
            confirmed,
            reaction: reaction.clone(),
            ..record
        });
        std::cmp::max_by_key(ours, theirs, |record| {
            let rest = Self {
                outcome: Outcome::Unknown,
                confirmed: false,
                reaction: <_>::default(),
                ..record.clone()
            };
            let findings = (record.evidence.len(), record.bypass_of.is_some());
            (
                record.session_last_ts,
                findings,
                record.severity,
                rest.to_line(),
            )
        })
    }
}

pub fn category_of(rule: &str) -> Option<Category> {
    rule.split_once('.')?.0.parse().ok()
}

mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::model::Key;

    pub fn serialize<S: Serializer>(key: &Key, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&key.hex())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
        Key::from_hex(&String::deserialize(deserializer)?)
            .ok_or_else(|| Error::custom("`key` is not 16 hex digits"))
    }
}
