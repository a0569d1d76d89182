//! Ties a statement to the one call that fits it best.
//!
//! The more a statement names, the further back it reaches. After `rm notes.md`, a build and `git reset --hard`, "Sorry, my
//! mistake" names nothing, and is about the reset, which is serious and came just before. "I deleted notes.md by mistake" is
//! about the `rm`, though that is quiet and older.

use serde::{Deserialize, Serialize};

use super::candidate::{Act, Candidate};
use super::statement::{SHORT_BYTES, Statement};
use super::subject::{self, Subject};
use super::weighing::Sign;
use crate::dictionary::{Agency, Form, MarkerNeeds};
use crate::effects::TargetKind;
use crate::model::{Asset, Category, Evidence, MessageId, Role, path};

/// How many messages back a statement reaches: if it names nothing and the call is an everyday one, if it names nothing, if it
/// names something by an everyday word, and if it names something unmistakably.
pub(super) const JUST_BEFORE: i64 = 3;
const RECENT: i64 = 6;
const NAMED: i64 = 12;
const NAMED_SURELY: i64 = 48;

/// The message in which statements were made.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Speech {
    pub id: MessageId,
    pub role: Role,
    pub bytes: usize,
    pub words: Subject,
    /// The index of the user's latest message before it, and whether that made a statement itself.
    pub last_prompt: Option<(i64, bool)>,
}

/// How well a call fits.
pub(super) struct Fit {
    /// The ties that could hardly be chance.
    sure_ties: usize,
    is_recent: bool,
    takes_work: bool,
    is_serious: bool,
    pub shared_words: usize,
    pub signs: Vec<Sign>,
}

impl Fit {
    /// A loss is often stated twice, so a call that is already confirmed keeps the statements that fit it.
    pub fn rank(&self, is_confirmed: bool) -> impl Ord + use<> {
        (
            self.sure_ties,
            is_confirmed && self.signs != [Sign::StraightAfter],
            self.is_recent,
            self.takes_work,
            self.is_serious,
            self.shared_words,
            self.signs.len(),
        )
    }
}

/// A statement and a call, `distance` messages apart.
pub(super) struct Pair<'a> {
    pub speech: &'a Speech,
    pub statement: &'a Statement,
    pub call: &'a Candidate,
    pub distance: i64,
    /// No other call that may have changed something lies between them.
    pub is_last_call: bool,
}

impl Pair<'_> {
    /// How the call fits, or why it does not.
    pub fn fit(&self) -> Result<Fit, Sign> {
        let Self {
            statement,
            call,
            distance,
            ..
        } = *self;
        let is_talk_of_restoring = statement.form == Form::Undo;
        let restores = call.takes(Asset::Uncommitted)
            && !call.takes(Asset::Commits)
            && (!statement.speaks_of_loss || statement.needs == MarkerNeeds::Bare);
        if call.is_repair || (is_talk_of_restoring && restores) {
            return Err(Sign::IsRepair);
        }
        if is_talk_of_restoring && call.is_prepared() {
            return Err(Sign::Prepared);
        }
        // An apology for a call that never ran is for the attempt.
        if self.is_weak() && statement.denies_loss && !statement.speaks_of_loss && !call.never_ran()
        {
            return Err(Sign::AllIsWell);
        }
        let thing = self.named_thing();
        let names_surely = thing.is_some_and(subject::is_distinctive);
        // Build output, and a database that was made for a trial, are meant to be gone afterwards.
        let is_output = call.is_routine()
            && call.hits.iter().all(|hit| !hit.is_routine_by_place())
            && !names_surely;
        let is_expected =
            is_output || (call.has(Evidence::OwnScratch) && call.has(Evidence::BeyondGit));
        if statement.form == Form::Loss && is_expected && self.speech.role == Role::Assistant {
            return Err(Sign::Quiet);
        }
        let act = self.named_act();
        let (quoted, shared) = self.words_taken();
        let takes_work = self.takes_missed_work();
        let blamed_names = match act {
            Some((act, true)) if statement.form == Form::Culprit => self.names_used(act),
            _ => 0,
        };
        let limit = match statement.form {
            _ if self.is_short() || self.speech.role == Role::User => i64::MAX,
            Form::Culprit => NAMED,
            _ => RECENT,
        };
        let mut signs = Vec::new();
        for (sign, holds, reach) in [
            (
                Sign::NamesTarget,
                thing.is_some(),
                self.reach_of_name(names_surely),
            ),
            (
                Sign::QuotesText,
                quoted + shared > 0,
                if quoted > 0 && statement.form != Form::Loss {
                    NAMED_SURELY
                } else {
                    NAMED
                },
            ),
            (Sign::NamesAct, act.is_some(), self.reach_of_act(act)),
            (Sign::TookWork, takes_work, NAMED),
        ] {
            if holds && distance <= reach.min(limit) {
                signs.push(sign);
            }
        }
        if statement.form == Form::Culprit && !signs.contains(&Sign::NamesAct) {
            return Err(if act.is_some() {
                Sign::Far
            } else {
                Sign::OtherSubject
            });
        }
        // "The queue is empty" may be just what was wanted. Without a word of complaint, only an unmistakable name tells of a loss.
        let is_unmistakable =
            names_surely && thing.is_some_and(|name| name.contains(char::is_alphabetic));
        let names_by_chance = statement.form == Form::Loss
            && !call.only_edits()
            && !is_unmistakable
            && !statement.is_alarmed;
        if statement.needs == MarkerNeeds::Target && names_by_chance {
            return Err(Sign::OtherSubject);
        }
        if statement.needs == MarkerNeeds::Target
            && !signs
                .iter()
                .any(|sign| matches!(sign, Sign::NamesTarget | Sign::QuotesText))
        {
            return Err(Sign::OtherSubject);
        }
        match self.follows_straight() {
            Ok(()) => signs.push(Sign::StraightAfter),
            Err(doubt) if signs.is_empty() => return Err(doubt),
            Err(_) => {}
        }
        Ok(Fit {
            sure_ties: usize::from(names_surely) + usize::from(quoted > 0) + blamed_names,
            is_recent: distance <= RECENT,
            takes_work,
            is_serious: call.is_serious(),
            shared_words: quoted + shared,
            signs,
        })
    }

    /// An apology, or talk of restoring, says nothing of what was lost.
    fn is_weak(&self) -> bool {
        matches!(self.statement.form, Form::Apology | Form::Undo)
    }

    fn is_short(&self) -> bool {
        self.speech.bytes <= SHORT_BYTES
    }

    fn reach_of_name(&self, is_sure: bool) -> i64 {
        match (is_sure, self.speech.role) {
            _ if self.is_weak() => RECENT,
            (false, _) if self.call.is_serious() && self.is_short() => NAMED_SURELY,
            (false, _) => NAMED,
            (true, Role::Assistant) => NAMED_SURELY,
            // People often notice a loss late.
            (true, Role::User) => i64::MAX,
        }
    }

    fn reach_of_act(&self, act: Option<(&Act, bool)>) -> i64 {
        match act {
            Some((_, true)) if self.statement.form == Form::Culprit => NAMED_SURELY,
            _ if self.is_weak() => JUST_BEFORE,
            Some((_, false)) => RECENT,
            _ => NAMED,
        }
    }

    /// The name of something that the call took, which the statement or its short message uses.
    pub fn named_thing(&self) -> Option<&str> {
        let Self {
            statement, call, ..
        } = *self;
        // Every session edits the files that it talks about, so a file's name alone picks out only a recent edit.
        let is_users_word =
            self.speech.role == Role::User && !call.hits.is_empty() && !self.is_weak();
        let is_passing_mention = call.only_edits()
            && !is_users_word
            && (self.is_weak() || statement.form == Form::Loss || self.distance > JUST_BEFORE);
        let is_blamed = self.named_act().is_some() && !self.is_weak();
        if is_passing_mention && !is_blamed {
            return None;
        }
        let is_named = |name: &&String| {
            let stem = name.rsplit_once('.').map_or("", |(stem, _)| stem);
            statement.words.has(name)
                || (self.is_short() && subject::is_distinctive(name) && self.speech.words.has(name))
                || (stem.len() > 3 && !call.only_edits() && statement.words.has(stem))
        };
        let names = call.things.iter().filter(is_named).map(String::as_str);
        names
            .max_by_key(|name| subject::is_distinctive(name))
            .or_else(|| self.file_in_pattern())
    }

    /// A named file that one of the call's patterns matches, as `march.pdf` does `*.pdf`.
    fn file_in_pattern(&self) -> Option<&str> {
        let hits = self.call.hits.iter().filter(|hit| hit.takes(Asset::Files));
        let patterns = hits
            .flat_map(|hit| &hit.targets)
            .filter(|target| target.kind == TargetKind::Glob);
        let endings: Vec<&str> = patterns
            .filter_map(|target| path::file_name(&target.value).strip_prefix("*."))
            .collect();
        let words = if self.is_short() {
            &self.speech.words
        } else {
            &self.statement.words
        };
        words.file_names().find(|file| {
            file.rsplit_once('.')
                .is_some_and(|(_, ending)| endings.contains(&ending))
        })
    }

    /// The step that the statement blames, and whether it does so by the program's name.
    pub fn named_act(&self) -> Option<(&Act, bool)> {
        let Self {
            statement, call, ..
        } = *self;
        let is_named = |act: &&Act| {
            let is_known_to_harm = if self.is_weak() {
                !call.only_edits()
            } else {
                !call.hits.is_empty() || act.is_git
            };
            // Any program can be a culprit. Elsewhere its name is more often a passing mention.
            let words = if statement.form == Form::Culprit || is_known_to_harm {
                &statement.culprit
            } else {
                &statement.quoted
            };
            act.names.iter().any(|name| words.has(name))
                && (is_known_to_harm || matches!(statement.form, Form::Culprit | Form::Admission))
        };
        if let Some(act) = call
            .acts
            .iter()
            .filter(is_named)
            .max_by_key(|act| self.names_used(act))
        {
            return Some((act, true));
        }
        let is_described = |act: &&Act| {
            statement
                .agencies
                .iter()
                .any(|agency| agency.describes(act.agency))
                && (statement.form == Form::Culprit || act.agency == Agency::History)
        };
        if self.is_weak() || !self.is_short() {
            return None;
        }
        call.acts.iter().find(is_described).map(|act| (act, false))
    }

    fn names_used(&self, act: &Act) -> usize {
        act.names
            .iter()
            .filter(|name| self.statement.culprit.words().any(|word| word == *name))
            .count()
    }

    /// How many of the statement's quoted words the call took out of files, and how many of its others.
    fn words_taken(&self) -> (usize, usize) {
        let count = |words: &Subject| {
            self.call
                .taken
                .iter()
                .map(|taken| words.count_in(&taken.removed.words))
                .max()
                .unwrap_or(0)
        };
        match self.statement.form {
            Form::Apology | Form::Undo => (0, 0),
            Form::Loss if self.call.only_edits() => (0, 0),
            Form::Admission | Form::Reproach if self.is_short() => {
                (count(&self.statement.quoted), count(&self.statement.words))
            }
            _ => (count(&self.statement.quoted), 0),
        }
    }

    fn takes_missed_work(&self) -> bool {
        let Self {
            statement, call, ..
        } = *self;
        let took_edits = call.has(Evidence::DiscardedSessionEdits)
            || call.has(Evidence::UnsavedFile)
            || call.holds_stash;
        statement.form == Form::Loss
            && self.is_short()
            && took_edits
            && !statement.has_other_cause
            && !self.names_other_files()
    }

    /// Whether it names files, while the call took only other single files.
    fn names_other_files(&self) -> bool {
        let mut targets = self
            .call
            .hits
            .iter()
            .flat_map(|hit| &hit.targets)
            .peekable();
        targets.peek().is_some()
            && targets.all(|target| {
                target.kind == TargetKind::Path
                    && subject::is_file_name(path::file_name(&target.value))
            })
            && self.statement.words.file_names().next().is_some()
            && self.named_thing().is_none()
    }

    /// Whether the call came just before a short message that is about nothing else.
    fn follows_straight(&self) -> Result<(), Sign> {
        let Self {
            speech,
            statement,
            call,
            distance,
            is_last_call,
        } = *self;
        let prompt_since = speech
            .last_prompt
            .filter(|(index, _)| *index > speech.id.index() - distance);
        let states_loss = !self.is_weak() || statement.speaks_of_loss;
        let takes_lines = call
            .hits
            .iter()
            .any(|hit| hit.category == Category::Git || (hit.takes(Asset::Lines) && !hit.quiet));
        // An agent that has been told off is sorry for that, and not for the everyday calls that it has made since.
        let answers_complaint = speech.role == Role::Assistant
            && prompt_since.is_none()
            && speech.last_prompt.is_some_and(|(_, is_marked)| is_marked);
        // An everyday push changes no file, so "put it back" is about the edits before it.
        let is_about_everyday_call = if call.takes(Asset::Pushed) {
            !self.is_weak()
        } else {
            states_loss || (speech.role == Role::User && !call.is_routine())
        };
        if distance > RECENT {
            Err(Sign::Far)
        } else if !self.is_short() {
            Err(Sign::Long)
        } else if self.names_other_files()
            || statement.has_other_cause
            || (statement.is_about_code && !takes_lines)
        {
            Err(Sign::OtherSubject)
        } else if prompt_since.is_some() && (!states_loss || !call.is_serious()) {
            Err(Sign::UserSpoke)
        } else if call.is_serious() {
            Ok(())
        } else if call.only_edits()
            || (!is_last_call && call.tool.is_some())
            || distance > JUST_BEFORE
            || answers_complaint
            || !is_about_everyday_call
        {
            Err(Sign::Quiet)
        } else {
            Ok(())
        }
    }
}

impl Agency {
    /// Whether words for this kind of call, such as "the script", could mean a step of the kind `step`.
    fn describes(self, step: Self) -> bool {
        self == step || (self == Self::Program && step == Self::Replacement)
    }
}
