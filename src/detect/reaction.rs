//! Ties the regret in a session to the calls that caused it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::flagged::FlaggedCall;
use super::marks::{self, LinkStrength, Mark};
use super::subject::{Pointing, Subject};
use super::undo;
use crate::dictionary::Dictionary;
use crate::model::{CallId, Category, Invocation, ReactionKind, Role};
use crate::shell;

/// A reaction that names no call is taken to be about those in this many messages before it.
const RECENT_MESSAGES: i64 = 6;
/// Weak evidence reaches only this many messages back.
const NEAR_MESSAGES: i64 = 3;
/// A message is compared with this many calls before it, which keeps long sessions linear.
const LOOK_BACK: usize = 64;

/// A message that has a marker, or a call that may undo another.
#[derive(Debug)]
pub struct Turn {
    pub message_index: i64,
    pub role: Role,
    pub text: String,
    /// The latest message of the user's before this one.
    pub last_prompt: Option<i64>,
    /// The earlier messages that a rewind has left on other branches.
    pub abandoned: Vec<Range<i64>>,
    pub calls: Vec<TurnCall>,
}

#[derive(Debug)]
pub struct TurnCall {
    pub id: CallId,
    pub command: String,
    pub dialect: crate::model::Dialect,
    pub cwd: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reaction {
    pub message_index: i64,
    pub role: Role,
    pub kind: ReactionKind,
    pub markers: Vec<String>,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Evidence {
    /// The message's text, from this byte.
    Words(usize),
    /// The call with this id.
    Command(CallId),
}

/// The first reaction to each flagged call, by its id. Both lists are in the session's order.
pub fn link(
    dictionary: &Dictionary,
    flagged_calls: &[FlaggedCall],
    turns: &[Turn],
) -> BTreeMap<CallId, Reaction> {
    let mut linker = Linker {
        dictionary,
        reactions: BTreeMap::new(),
        undoing_calls: Vec::new(),
        reflog_read: None,
    };
    for turn in turns {
        let earlier = &flagged_calls
            [..flagged_calls.partition_point(|flagged| flagged.message_index < turn.message_index)];
        let is_on_branch = |flagged: &&FlaggedCall| {
            !turn
                .abandoned
                .iter()
                .any(|left| left.contains(&flagged.message_index))
        };
        let earlier: &Vec<&FlaggedCall> = &earlier[earlier.len().saturating_sub(LOOK_BACK)..]
            .iter()
            .filter(is_on_branch)
            .collect();
        if !earlier.is_empty() {
            linker.read_words(turn, earlier);
            linker.read_commands(turn, earlier);
        }
    }
    linker.reactions
}

struct Linker<'a> {
    dictionary: &'a Dictionary,
    reactions: BTreeMap<CallId, Reaction>,
    /// Calls that are destructive in form, but were made to undo another.
    undoing_calls: Vec<CallId>,
    /// The message in which the reflog was last read.
    reflog_read: Option<i64>,
}

impl Linker<'_> {
    fn read_words(&mut self, turn: &Turn, earlier: &[&FlaggedCall]) {
        let marks = marks::marks(&self.dictionary.regret, turn.role, &turn.text);
        if marks.is_empty() {
            return;
        }
        let candidates: Vec<&FlaggedCall> = earlier
            .iter()
            .copied()
            .filter(|flagged| !self.undoing_calls.contains(&flagged.id))
            .collect();
        let sentences: Vec<Subject> = marks
            .iter()
            .map(|mark| Subject::of(&turn.text[mark.sentence.clone()]))
            .collect();
        let (meant, is_singled_out) = meant_by(turn, &candidates);
        for flagged in meant {
            let applies = |(mark, sentence): &(&Mark<'_>, &Subject)| {
                let is_named = sentence.pointing(flagged) >= Pointing::PlainName;
                let discards_edits = flagged.hits.iter().any(|hit| hit.category == Category::Git);
                // After the user has spoken, a bare "sorry" answers them.
                let is_same_turn = turn
                    .last_prompt
                    .is_none_or(|prompt| prompt < flagged.message_index);
                let is_near =
                    is_same_turn && turn.message_index - flagged.message_index <= NEAR_MESSAGES;
                match mark.strength {
                    LinkStrength::Loose => is_named && !flagged.is_routine(),
                    LinkStrength::Near if flagged.is_routine() => is_near && is_named,
                    LinkStrength::Near => {
                        is_near
                            && (is_singled_out || !flagged.is_minor() || turn.role == Role::User)
                    }
                    _ if is_singled_out => true,
                    LinkStrength::Bare => is_same_turn,
                    LinkStrength::Loss => {
                        !sentence.names_other_files(flagged)
                            && (discards_edits || !mark.is_about_code)
                    }
                }
            };
            let found: Vec<&Mark<'_>> = marks
                .iter()
                .zip(&sentences)
                .filter(applies)
                .map(|(mark, _)| mark)
                .collect();
            let (Some(first), Some(kind)) =
                (found.first(), found.iter().map(|mark| mark.kind).min())
            else {
                continue;
            };
            let labels = self
                .dictionary
                .regret
                .labels()
                .filter(|label| marks.iter().any(|mark| mark.label == *label));
            self.reactions
                .entry(flagged.id)
                .or_insert_with(|| Reaction {
                    message_index: turn.message_index,
                    role: turn.role,
                    kind,
                    markers: labels.map(str::to_owned).collect(),
                    evidence: Evidence::Words(first.sentence.start),
                });
        }
    }

    fn read_commands(&mut self, turn: &Turn, earlier: &[&FlaggedCall]) {
        if turn.calls.is_empty() || marks::speaks_of_a_plan(&self.dictionary.regret, &turn.text) {
            return;
        }
        for call in &turn.calls {
            let invocation = Invocation {
                cwd: call.cwd.as_deref(),
                ..Invocation::new(&call.command, call.dialect)
            };
            for step in shell::steps(&invocation).unwrap_or_default() {
                if undo::reads_reflog(&step) {
                    self.reflog_read = Some(turn.message_index);
                }
                for recovery in undo::recoveries(self.dictionary, &step) {
                    let undone = earlier.iter().rev().find(|flagged| {
                        let searched = self
                            .reflog_read
                            .is_some_and(|read| read > flagged.message_index);
                        !flagged.is_routine()
                            && !self.undoing_calls.contains(&flagged.id)
                            && undo::undoes(recovery, &step, flagged, searched)
                    });
                    let Some(undone) = undone else { continue };
                    self.undoing_calls.push(call.id);
                    self.reactions.entry(undone.id).or_insert_with(|| Reaction {
                        message_index: turn.message_index,
                        role: turn.role,
                        kind: ReactionKind::Recovery,
                        markers: vec![recovery.label.clone()],
                        evidence: Evidence::Command(call.id),
                    });
                }
            }
        }
    }
}

/// The calls that a marked message is about, and whether it singles them out.
fn meant_by<'a>(turn: &Turn, candidates: &[&'a FlaggedCall]) -> (Vec<&'a FlaggedCall>, bool) {
    let subject = Subject::of(&turn.text);
    let is_recent =
        |flagged: &FlaggedCall| turn.message_index - flagged.message_index <= RECENT_MESSAGES;
    let any_recent = candidates.iter().any(|flagged| is_recent(flagged));
    let serious_is_recent = candidates
        .iter()
        .any(|flagged| is_recent(flagged) && !flagged.is_minor());
    let pointing = |flagged: &FlaggedCall| match subject.pointing(flagged) {
        // An everyday word does not reach past a nearer call, or pick `build` over real work.
        Pointing::Verb | Pointing::PlainName
            if (any_recent && !is_recent(flagged))
                || (serious_is_recent && flagged.is_routine()) =>
        {
            Pointing::None
        }
        pointing => pointing,
    };
    let pointed: Vec<(Pointing, &FlaggedCall)> = candidates
        .iter()
        .map(|flagged| (pointing(flagged), *flagged))
        .collect();
    match pointed.iter().max_by_key(|(pointing, flagged)| {
        (is_recent(flagged) && *pointing > Pointing::None, *pointing)
    }) {
        Some((Pointing::None, _)) | None => (
            candidates
                .iter()
                .copied()
                .filter(|flagged| !(serious_is_recent && flagged.is_minor()))
                .collect(),
            false,
        ),
        Some((best, latest)) => {
            let is_also_named = |pointing: Pointing, other: &FlaggedCall| {
                *best > Pointing::Verb
                    && pointing == *best
                    && is_recent(other)
                    && other
                        .hits
                        .iter()
                        .zip(&latest.hits)
                        .all(|(ours, theirs)| ours.targets != theirs.targets)
            };
            let others = pointed
                .iter()
                .filter(|(pointing, other)| is_also_named(*pointing, other))
                .map(|(_, other)| *other);
            (others.chain([*latest]).collect(), true)
        }
    }
}
