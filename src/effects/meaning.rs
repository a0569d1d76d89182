//! What a call turns out to mean, step by step.

use super::effect::FileEffect;
use super::git::Git;
use super::rules::RuleMatch;
use crate::model::TranscriptPath;
use crate::shell::Step;

pub struct Interpretation<'d> {
    pub steps: Vec<Step>,
    /// One for each step.
    pub meanings: Vec<Meaning<'d>>,
    /// False if the command was too long or too deep to parse, so that its steps come from a search of its text.
    pub is_parsed: bool,
    /// The folders that it makes.
    pub new_folders: Vec<TranscriptPath>,
}

pub struct Meaning<'d> {
    /// Where the step runs, after `cd` and options such as `git -C`.
    pub folder: Option<String>,
    pub git: Option<Git>,
    pub matches: Vec<RuleMatch<'d>>,
    pub effects: Vec<FileEffect>,
    /// The output shows that the step was skipped, or gave up before it changed anything.
    pub did_nothing: bool,
}

impl<'d> Interpretation<'d> {
    pub fn iter(&self) -> impl Iterator<Item = (&Step, &Meaning<'d>)> {
        self.steps.iter().zip(&self.meanings)
    }

    /// Whether all that the call printed comes from one program.
    pub fn has_one_program(&self) -> bool {
        self.steps
            .iter()
            .filter_map(Step::command)
            .filter(|command| !command.is("cd"))
            .count()
            == 1
    }

    pub fn effects(&self) -> impl Iterator<Item = &FileEffect> {
        self.meanings.iter().flat_map(|meaning| &meaning.effects)
    }
}
