//! The state in which a call's steps are read, and how a step's words become selectors.

use foldhash::HashMap;

use super::call::Call;
use super::effect::{Certainty, Change, FileEffect, Route};
use super::selector::{Scope, Selector};
use super::surroundings::{PathKind, Surroundings};
use super::target::{TargetKind, kind_of_path};
use crate::dictionary::Dictionary;
use crate::ledger::Blob;
use crate::model::glob::GlobStyle;
use crate::model::{Dialect, TranscriptPath, path};
use crate::shell::{Action, Arg, Span, Step};

/// How the wildcards of a call match. A step cannot tell where its words came from, so the whole call has one way.
#[derive(Clone, Copy)]
struct Globs {
    style: GlobStyle,
    ignores_case: bool,
}

impl Globs {
    fn of(dialect: Dialect, steps: &[Step]) -> Self {
        let commands = || steps.iter().filter_map(Step::command);
        let uses = |words: &[&str]| {
            dialect != Dialect::Posix || commands().any(|command| command.has_any_arg(words))
        };
        let lists_files =
            commands().any(|command| command.is_any(&["find", "fd", "fdfind", "xargs", "read"]));
        Self {
            style: if lists_files || uses(&["dotglob", "globdots", "glob_dots"]) {
                GlobStyle::Listing
            } else {
                GlobStyle::Shell
            },
            ignores_case: uses(&["nocaseglob", "-iname", "-ipath"]),
        }
    }
}

/// Reads the steps of one call in order. Its methods for each kind of program are in the files beside this one.
pub(super) struct StepReader<'a> {
    pub dictionary: &'a Dictionary,
    pub call: &'a Call<'a>,
    pub surroundings: &'a dyn Surroundings,
    pub steps: &'a [Step],
    /// The step that is being read, with its folder, its certainty and its effects so far.
    pub index: usize,
    pub folder: Option<String>,
    pub certainty: Certainty,
    pub effects: Vec<FileEffect>,
    globs: Globs,
    /// What earlier steps of the call have made.
    pub made: HashMap<TranscriptPath, PathKind>,
    /// The latest step that the dictionaries describe. The steps that it runs need no description of their own.
    pub explained: Option<Span>,
}

impl<'a> StepReader<'a> {
    pub fn new(
        dictionary: &'a Dictionary,
        call: &'a Call<'a>,
        surroundings: &'a dyn Surroundings,
        steps: &'a [Step],
    ) -> Self {
        Self {
            dictionary,
            call,
            surroundings,
            steps,
            index: 0,
            folder: None,
            certainty: Certainty::Possible,
            effects: Vec::new(),
            globs: Globs::of(call.invocation.dialect, steps),
            made: HashMap::default(),
            explained: None,
        }
    }

    pub fn step(&self) -> &'a Step {
        &self.steps[self.index]
    }

    /// The folder in which the step runs.
    pub fn here(&self) -> TranscriptPath {
        TranscriptPath::resolve(self.folder.as_deref(), ".")
    }

    /// The repository in which the step runs, or as much as is known of it.
    pub fn repository(&self) -> Selector {
        let here = self.here();
        if self.step().remote {
            Selector {
                root: here,
                scope: Scope::Remote,
            }
        } else if here.contains('$') {
            Selector::unknown(&here.join("$(…)"), self.call.invocation.cwd)
        } else {
            Selector::repository(here)
        }
    }

    /// The paths that a word of the step stands for.
    pub fn selector(&self, word: &Arg) -> Selector {
        let (kind, text) = kind_of_path(word, self.folder.as_deref(), self.step());
        self.selector_of(kind, &text)
    }

    pub fn selector_of(&self, kind: TargetKind, text: &str) -> Selector {
        let mut selector = match kind {
            TargetKind::Path => Selector::path(TranscriptPath::new(text)),
            TargetKind::Glob => Selector::glob(text, self.globs.style),
            TargetKind::Tree => self.repository(),
            TargetKind::Unresolved if !self.step().remote => {
                let near = self
                    .folder
                    .as_deref()
                    .filter(|folder| !folder.contains('$'));
                Selector::unknown(text, near.or(self.call.invocation.cwd))
            }
            TargetKind::Unresolved | TargetKind::Remote | TargetKind::Name => Selector {
                root: TranscriptPath::new(text),
                scope: Scope::Remote,
            },
        };
        if let Scope::Glob(glob) = &mut selector.scope {
            glob.ignores_case |= self.globs.ignores_case;
            if self.step().is_repeated || matches!(self.step().action, Action::Call(_)) {
                glob.style = GlobStyle::Listing;
            }
        }
        selector
    }

    /// Adds an effect that is as certain as its step.
    pub fn add(&mut self, on: Selector, change: Change, route: Route, payload: Option<Blob>) {
        self.add_as(self.certainty, on, change, route, payload);
    }

    pub fn add_as(
        &mut self,
        certainty: Certainty,
        on: Selector,
        change: Change,
        route: Route,
        payload: Option<Blob>,
    ) {
        if on.scope.is_path()
            && path::below(&on.root, "/dev").is_some()
            && path::below(&on.root, "/dev/shm").is_none()
        {
            return;
        }
        // Only removing a file comes to the same however often it is done.
        let is_repeatable = matches!(change, Change::Remove { .. });
        let certainty = if self.step().is_repeated && !is_repeatable {
            Certainty::Possible
        } else {
            certainty
        };
        self.effects.push(FileEffect {
            on,
            change,
            certainty,
            route,
            program: self.program_name(),
            payload,
        });
    }

    pub fn may_change(&mut self, on: Selector) {
        self.add_as(Certainty::Possible, on, Change::Unknown, Route::Other, None);
    }

    fn program_name(&self) -> String {
        let step = self.step();
        match &step.action {
            Action::Run(command) if command.is("git") => {
                let verb = self.dictionary.rules.parse(command).operands().next();
                format!(
                    "git {}",
                    verb.map_or("", |verb| crate::text::head(&verb.text, 40))
                )
            }
            Action::Run(command) => crate::text::head(&command.program, 40).to_owned(),
            Action::Write { .. } => ">".to_owned(),
            Action::Patch(_) => "apply_patch".to_owned(),
            _ => "a script".to_owned(),
        }
    }
}
