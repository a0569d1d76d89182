//! A command and its output, to the meaning of each of its steps.

use super::call::Call;
use super::effect::{Certainty, Change, FileEffect, Route};
use super::git::Git;
use super::meaning::{Interpretation, Meaning};
use super::reader::StepReader;
use super::rules::Matcher;
use super::selector::Selector;
use super::surroundings::{ForShell, PathKind, Surroundings};
use super::{certainty, plain_text};
use crate::dictionary::Dictionary;
use crate::model::{Invocation, TranscriptPath};
use crate::shell::{self, Action};

/// Beyond this many effects, the rest of a call is summed up as one that may have changed anything.
const MAX_EFFECTS: usize = 5000;

pub fn interpret<'d>(
    dictionary: &'d Dictionary,
    call: &Call<'_>,
    surroundings: &dyn Surroundings,
) -> Interpretation<'d> {
    let matcher = Matcher::new(dictionary, call);
    let for_shell = ForShell {
        surroundings,
        output: call.printed(),
    };
    let parsed = shell::steps(&call.invocation, &dictionary.programs.runners, &for_shell);
    let is_parsed = parsed.is_ok();
    let steps =
        parsed.unwrap_or_else(|_| plain_text::steps(&dictionary.rules, &matcher, &call.invocation));
    let certainties = certainty::of_steps(dictionary, call, &steps);
    let mut reader = StepReader::new(dictionary, call, surroundings, &steps);
    let mut meanings = Vec::with_capacity(steps.len());
    let mut room = MAX_EFFECTS;
    for (index, certainty) in certainties.into_iter().enumerate() {
        let mut meaning = read_step(&mut reader, index, certainty, &matcher);
        if meaning.effects.len() > room {
            meaning.effects.truncate(room);
            meaning
                .effects
                .push(anything_may_change(meaning.folder.as_deref()));
        }
        room = room.saturating_sub(meaning.effects.len());
        meanings.push(meaning);
    }
    let made = reader.made.into_iter();
    let mut new_folders: Vec<_> = made
        .filter(|(_, kind)| *kind == PathKind::Folder)
        .map(|(folder, _)| folder)
        .collect();
    new_folders.sort_unstable();
    Interpretation {
        steps,
        meanings,
        is_parsed,
        new_folders,
    }
}

fn read_step<'d>(
    reader: &mut StepReader<'_>,
    index: usize,
    certainty: Certainty,
    matcher: &Matcher<'d, '_>,
) -> Meaning<'d> {
    let step = &reader.steps[index];
    reader.index = index;
    reader.folder = reader.dictionary.rules.folder_of(step);
    reader.certainty = certainty;
    let git = Git::of(reader.dictionary, step);
    let mut matches = matcher.matches(step, git.as_ref());
    let did_nothing = certainty::did_nothing(reader.call, reader.steps, index, git.as_ref());
    if !did_nothing {
        let is_understood = match (&step.action, &git) {
            (_, Some(git)) => reader.git(git),
            (Action::Run(command), None) => reader.file_program(command),
            (action, _) => reader.action(action),
        };
        for found in &mut matches {
            found.selectors = reader.selectors_of(found);
        }
        if !is_understood {
            reader.other_program(&matches);
        }
        reader.add_declared(&matches);
    }
    Meaning {
        folder: reader.folder.take(),
        git,
        matches,
        effects: std::mem::take(&mut reader.effects),
        did_nothing,
    }
}

fn anything_may_change(folder: Option<&str>) -> FileEffect {
    FileEffect {
        on: Selector::repository(TranscriptPath::resolve(folder, ".")),
        change: Change::Unknown,
        certainty: Certainty::Possible,
        route: Route::Other,
        program: "a long command".to_owned(),
        payload: None,
    }
}

/// The folders in which the call's steps would run.
pub fn folders(dictionary: &Dictionary, invocation: &Invocation<'_>) -> Vec<String> {
    let steps = shell::steps(invocation, &dictionary.programs.runners, &()).unwrap_or_default();
    steps
        .iter()
        .filter_map(|step| dictionary.rules.folder_of(step))
        .collect()
}
