//! The markers of regret and the commands that undo a call, compiled.

use super::file::{Examples, Files, Form, MarkerEntry, MarkerNeeds, RecoveryNeeds, entries};
use super::index::ProgramIndex;
use super::origin::{DictionaryError, Origin};
use super::pattern::{Choices, Pattern, Words};
use super::phrases::{Part, PhraseBook, PhraseFinder, PhrasePattern};
use crate::model::{ReactionKind, Role};

pub struct Marker {
    pub label: String,
    /// The label for a match in Cyrillic text.
    pub russian_label: Option<String>,
    pub kind: ReactionKind,
    pub form: Form,
    pub needs: MarkerNeeds,
    /// If set, each pattern is only a clue, and a short message must have this many.
    pub clues: Option<usize>,
    pub patterns: Vec<PhrasePattern>,
    pub unless: Vec<Part>,
    pub examples: Examples,
}

impl Marker {
    fn compile(
        entry: &MarkerEntry,
        origin: &Origin,
        book: &mut PhraseBook,
    ) -> Result<Self, String> {
        Ok(Self {
            label: entry.label.clone(),
            russian_label: entry.russian_label.clone(),
            kind: entry.kind,
            form: entry.form.unwrap_or(usual_form(entry)),
            needs: entry.needs,
            clues: entry.clues,
            patterns: entry
                .patterns
                .iter()
                .map(|text| book.pattern(text))
                .collect::<Result<_, _>>()?,
            unless: entry
                .unless
                .iter()
                .flat_map(|names| names.split('|'))
                .map(|name| book.part(name))
                .collect::<Result<_, _>>()?,
            examples: Examples::new(origin, &entry.matching, &entry.ignore),
        })
    }

    /// A user's "sorry" is no admission, and an agent does not complain.
    pub fn speaker(&self) -> Role {
        if self.kind == ReactionKind::Complaint {
            Role::User
        } else {
            Role::Assistant
        }
    }
}

fn usual_form(entry: &MarkerEntry) -> Form {
    let is_weak = entry.clues.is_some()
        || !matches!(
            entry.needs,
            MarkerNeeds::Nothing | MarkerNeeds::Target | MarkerNeeds::PutBack
        );
    match entry.kind {
        ReactionKind::Recovery => Form::Undo,
        _ if is_weak => Form::Apology,
        ReactionKind::Apology => Form::Admission,
        ReactionKind::Complaint => Form::Reproach,
    }
}

/// The kinds of step that a statement can blame without naming the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Agency {
    Formatter,
    Move,
    /// A search and replace, or a script that edits a file in place.
    Replacement,
    /// One that air does not know.
    Program,
    /// A rebase, a merge or another move of `HEAD`.
    History,
    Edit,
    Other,
}

pub struct Recovery {
    pub label: String,
    /// The ids of the rules whose hits it can undo.
    pub undoes: Choices,
    pub commands: Vec<Pattern>,
    pub needs: RecoveryNeeds,
    pub examples: Examples,
}

/// The parts that detection itself consults, whichever marker matched.
pub struct Guards {
    pub negation: Part,
    pub hypothetical: Part,
    /// Topics that show an apology to be for something else.
    pub elsewhere: Part,
    pub code_part: Part,
    /// Words such as "was", after which a verb names no culprit.
    pub passive: Part,
    /// Words that name nothing in particular.
    pub common: Vec<Part>,
    /// The words for each kind of step.
    pub agencies: Vec<(Agency, Part)>,
    /// Words that add nothing to a bare apology.
    pub filler: Vec<Part>,
    pub loss: Vec<Part>,
    /// The words of loss that say that something was destroyed.
    pub destruction: Vec<Part>,
    pub other_cause: Part,
    pub planned: Vec<Part>,
    /// Words that deny a loss.
    pub no_loss: Part,
    /// Words of a report that all went well, and those that take it back.
    pub success: Part,
    pub contrast: Part,
}

pub struct Regret {
    pub phrases: PhraseFinder,
    pub markers: Vec<Marker>,
    pub recoveries: Vec<Recovery>,
    pub guards: Guards,
    recovering_programs: ProgramIndex,
}

impl Regret {
    pub(super) fn compile(files: &Files<'_>, words: &Words) -> Result<Self, DictionaryError> {
        let mut book = PhraseBook::default();
        for (name, phrases) in files.iter().flat_map(|(_, file)| &file.parts) {
            book.add(name, phrases);
        }
        let markers = entries(files, |file| &file.marker)
            .map(|(origin, entry)| {
                Marker::compile(entry, &origin, &mut book).map_err(|cause| origin.error(cause))
            })
            .collect::<Result<_, _>>()?;
        let recoveries = entries(files, |file| &file.recovery).map(|(origin, entry)| {
            Ok(Recovery {
                label: entry.label.clone(),
                undoes: words
                    .choices(&entry.undoes)
                    .map_err(|cause| origin.error(cause))?,
                commands: Pattern::parse_all(&entry.commands, words)
                    .map_err(|cause| origin.error(cause))?,
                needs: entry.needs,
                examples: Examples::new(&origin, &entry.matching, &entry.ignore),
            })
        });
        let mut part = |name: &str| book.add(name, "");
        let guards = Guards {
            negation: part("negation"),
            hypothetical: part("hypothetical"),
            elsewhere: part("elsewhere"),
            code_part: part("code_part"),
            passive: part("passive"),
            common: [
                "common",
                "filler",
                "work",
                "own",
                "personal",
                "everything",
                "destroy",
                "destroyed",
                "harmed",
                "altered",
                "accidentally",
                "restore",
                "negation",
                "contrast",
            ]
            .map(&mut part)
            .into(),
            agencies: [
                (Agency::Formatter, "a_formatter"),
                (Agency::Replacement, "a_replacement"),
                (Agency::Program, "a_program"),
                (Agency::History, "a_rebase"),
                (Agency::Edit, "an_edit"),
                (Agency::Move, "a_move"),
            ]
            .map(|(agency, name)| (agency, part(name)))
            .into(),
            other_cause: part("other_cause"),
            no_loss: part("no_loss"),
            success: part("success"),
            contrast: part("contrast"),

            destruction: ["destroyed", "harmed", "gone", "were_lost"]
                .map(&mut part)
                .into(),
            filler: [
                "filler",
                "sorry",
                "my_mistake",
                "my_fault",
                "oops",
                "hasty",
                "what_have_you_done",
                "alarm",
            ]
            .map(&mut part)
            .into(),
            loss: [
                "destroy",
                "destroyed",
                "harmed",
                "gone",
                "were_lost",
                "unsaved",
                "lost_thing",
                "get_back",
                "irreversible",
            ]
            .map(&mut part)
            .into(),
            planned: ["planned", "requested"].map(&mut part).into(),
        };
        let phrases = book
            .finish()
            .map_err(|cause| files[0].0.origin(0).error(cause))?;
        let recoveries: Vec<Recovery> = recoveries.collect::<Result<_, _>>()?;
        let recovering_programs = ProgramIndex::new(
            recoveries
                .iter()
                .map(|recovery| recovery.commands.as_slice()),
        );
        Ok(Self {
            phrases,
            markers,
            recoveries,
            guards,
            recovering_programs,
        })
    }

    pub fn may_recover(&self, program: &str) -> bool {
        self.recovering_programs.knows(program)
    }

    /// Every marker's labels, each once, in the dictionaries' order.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        let mut seen = std::collections::HashSet::new();
        let russian = self
            .markers
            .iter()
            .filter_map(|marker| marker.russian_label.as_deref());
        russian
            .chain(self.markers.iter().map(|marker| marker.label.as_str()))
            .filter(move |label| seen.insert(*label))
    }
}
