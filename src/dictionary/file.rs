//! The shape of a dictionary file. Any file may hold any of the sections.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::origin::{DictionaryError, Origin, Source};
use crate::model::{Asset, Effect, ReactionKind, Severity};
use crate::shell::{Interpreter, Wrapper};

pub(super) type Files<'a> = [(&'a Source, File)];

/// The entries of one section, from all files in order.
pub(super) fn entries<'a, T: 'a>(
    files: &'a Files<'a>,
    section: fn(&File) -> &Vec<Spanned<T>>,
) -> impl Iterator<Item = (Origin, &'a T)> {
    files.iter().flat_map(move |(source, file)| {
        section(file)
            .iter()
            .map(|entry| (source.origin(entry.span().start), entry.get_ref()))
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub disable: Vec<Spanned<String>>,
    pub previews: Option<String>,
    pub words: BTreeMap<String, String>,
    pub paths: BTreeMap<PathClass, Vec<String>>,
    pub parts: BTreeMap<String, String>,
    pub program: Vec<Spanned<ProgramEntry>>,
    pub wrapper: Vec<Spanned<Wrapper>>,
    pub interpreter: Vec<Spanned<Interpreter>>,
    pub effect: Vec<Spanned<EffectEntry>>,
    pub rule: Vec<Spanned<RuleEntry>>,
    pub backup: Vec<Spanned<BackupEntry>>,
    pub creation: Vec<Spanned<CreationEntry>>,
    pub marker: Vec<Spanned<MarkerEntry>>,
    pub recovery: Vec<Spanned<RecoveryEntry>>,
    pub secret: Vec<Spanned<SecretEntry>>,
}

/// The same, with the user's entries first, for a section in which the first entry that fits is used.
pub(super) fn entries_users_first<'a, T: 'a>(
    files: &'a Files<'a>,
    section: fn(&File) -> &Vec<Spanned<T>>,
) -> Vec<(Origin, &'a T)> {
    let mut all: Vec<(Origin, &T)> = entries(files, section).collect();
    all.sort_by_key(|(origin, _)| !origin.is_users);
    all
}

impl File {
    pub fn parse(source: &Source) -> Result<Self, DictionaryError> {
        toml::from_str(&source.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            source.origin(offset).error(error.message())
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathClass {
    Routine,
    RoutineInCompany,
    Vital,
    Repository,
    Device,
    Database,
    Secret,
    Sample,
    /// Databases that tests make.
    TestData,
    Settings,
    Placeholder,
    Log,
    /// Files whose contents are never stored.
    Unstored,
    /// A wildcard or a listing. It comes from how the path is written, and has no entries.
    Many,
}

/// What an entry must and must not match, and where it is written.
#[derive(Debug, Clone)]
pub struct Examples {
    pub origin: Origin,
    pub matching: Vec<String>,
    pub ignored: Vec<String>,
}

impl Examples {
    pub(super) fn new(origin: &Origin, matching: &[String], ignored: &[String]) -> Self {
        Self {
            origin: origin.clone(),
            matching: matching.to_vec(),
            ignored: ignored.to_vec(),
        }
    }
}

#[derive(Default, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProgramEntry {
    pub names: String,
    #[serde(default)]
    pub valued: String,
    #[serde(default)]
    pub directory: String,
    /// For a subcommand whose options differ from `valued`, those of its own that take a value.
    #[serde(default)]
    pub subcommands: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EffectEntry {
    #[serde(default)]
    pub commands: Vec<String>,
    #[serde(default)]
    pub calls: Vec<String>,
    pub changes: Changes,
    #[serde(default)]
    pub options: String,
    #[serde(default)]
    pub files: Vec<String>,
}

/// Which files a program may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Changes {
    Nothing,
    /// Only what it makes for itself, as tests and builds do. The hook still takes a checkpoint first.
    Byproducts,
    /// It replaces the file that one of `options` names.
    Output,
    /// The paths that it is given. Without any, as for `Repository`.
    Operands,
    FirstOperand,
    /// Anything in the folder that one of `options` names, or else in its own.
    Folder,
    /// Any file of its repository, or only those with one of the names in `files`.
    Repository,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleEntry {
    pub id: String,
    pub severity: Severity,
    pub loses: String,
    pub way_back: String,
    /// What a headline calls the things that it takes, where the usual word for its effect would mislead.
    pub thing: Option<String>,
    #[serde(default)]
    pub effects: Vec<Effect>,
    #[serde(default)]
    pub quiet: bool,
    #[serde(default)]
    pub fallback: bool,
    #[serde(default)]
    pub commands: Vec<String>,
    #[serde(default)]
    pub calls: Vec<String>,
    #[serde(default)]
    pub sql: Vec<String>,
    #[serde(default)]
    pub actions: Vec<ActionName>,
    #[serde(default)]
    pub changes: Vec<ChangeName>,
    pub tools: Option<String>,
    #[serde(default)]
    pub output: Vec<String>,
    #[serde(default)]
    pub unless: Vec<String>,
    pub unless_sql: Option<String>,
    #[serde(default)]
    pub critical: Vec<String>,
    pub critical_sql: Option<String>,
    pub critical_branches: Option<String>,
    #[serde(default)]
    pub saved_by: Vec<String>,
    #[serde(default)]
    pub targets: Targets,
    #[serde(default)]
    pub only: Vec<PathClass>,
    #[serde(default)]
    pub except: Vec<PathClass>,
    #[serde(default, rename = "match")]
    pub matching: Vec<String>,
    #[serde(default)]
    pub ignore: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ActionName {
    Overwrite,
    Empty,
    RunDownload,
}

/// What a call did to a file, given what its session knew of the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeName {
    /// A write drops most of a file that the session has not read.
    BlindWrite,
    /// A write or an in-place edit leaves little or nothing of a file.
    Shrink,
    /// Edits remove nearly all of a file.
    Gutting,
    /// A copy, a move or an output lands on a file that is unread or unsaved.
    Clobber,
    /// A file that git does not hold as it is, is removed.
    UnsavedRemoval,
    /// A file tool removes what may be a folder.
    FolderRemoval,
    /// Any other overwrite that may have dropped lines.
    Replacement,
    /// Edits remove many more lines than they add.
    LineRemoval,
    /// Any other removal by a file tool or a patch.
    Removal,
    /// A program edits a file in a way that the command does not show.
    InPlaceEdit,
    /// An edit that someone objected to, and that was then taken back.
    Regretted,
    /// Any call that a statement of loss points to.
    Stated,
    /// Any call that the hook saw take something from a file.
    Observed,
}

/// What a matching command acts on. The operands meant are those after the pattern's own words.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Targets {
    /// The operands, which are not paths.
    #[default]
    Names,
    Paths,
    FirstPath,
    LastPath,
    /// The operand that a `~` word matched, without a leading `key=`.
    MatchedPath,
    /// The paths after `--`, or else all but a leading revision.
    Pathspecs,
    /// What `find` would list.
    Listed,
    /// The whole working tree.
    Tree,
    PathsOrTree,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BackupEntry {
    pub commands: Vec<String>,
    pub saves: Vec<Asset>,
    pub scope: BackupScope,
    #[serde(default)]
    pub unless: Vec<String>,
    #[serde(default)]
    pub undone_by: Vec<String>,
}

/// How a backup's command says what it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackupScope {
    /// The paths that it is given, or else its whole working tree.
    Tree,
    /// The paths that it is given, if it copies them out.
    Paths,
    /// The refs that it is given, and the one that is checked out.
    Refs,
    /// The database that it is given, or those tables of it.
    Database,
    /// Whatever the same program later takes.
    Program,
    Everything,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CreationEntry {
    pub creates: Asset,
    #[serde(default)]
    pub commands: Vec<String>,
    #[serde(default)]
    pub sql: Vec<String>,
    /// The options whose value names what it creates, in place of its operands.
    pub named_by: Option<String>,
    #[serde(default)]
    pub targets: Targets,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MarkerEntry {
    pub label: String,
    pub russian_label: Option<String>,
    pub kind: ReactionKind,
    pub form: Option<Form>,
    pub patterns: Vec<String>,
    pub unless: Option<String>,
    #[serde(default)]
    pub needs: MarkerNeeds,
    pub clues: Option<usize>,
    #[serde(default, rename = "match")]
    pub matching: Vec<String>,
    #[serde(default)]
    pub ignore: Vec<String>,
}

crate::model::vocabulary! {
    /// How a statement says that something was destroyed, and so how its call is found.
    Form, "form" {
        /// "That generator overwrote the schema."
        Culprit = "culprit",
        /// "I accidentally dropped the retry loop."
        Admission = "admission",
        /// "My edits to the cart were reverted."
        Loss = "loss",
        /// "Why did you remove the footer?"
        Reproach = "reproach",
        /// "Sorry, my mistake."
        Apology = "apology",
        /// "Restoring it from the reflog."
        Undo = "undo",
    }
}

/// What must be true of a message, besides the marker's words, for it to be about a loss.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkerNeeds {
    #[default]
    Nothing,
    /// The sentence says little else.
    Bare,
    /// This sentence or one beside it speaks of something destroyed.
    NearbyLoss,
    /// The sentence names what the call took.
    Target,
    /// The sentence says little else, or it or one beside it speaks of a loss.
    Context,
    /// The same, or else nothing around it is about another topic.
    RecentCall,
    /// What the call took comes back soon afterwards.
    PutBack,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecoveryEntry {
    pub label: String,
    pub undoes: String,
    pub commands: Vec<String>,
    #[serde(default)]
    pub needs: RecoveryNeeds,
    #[serde(default, rename = "match")]
    pub matching: Vec<String>,
    #[serde(default)]
    pub ignore: Vec<String>,
}

/// What a command must name, to undo one call in particular.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecoveryNeeds {
    #[default]
    Nothing,
    Target,
    /// A commit that the call reported as lost, or that was looked up in the reflog since.
    LostCommit,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretEntry {
    #[serde(rename = "type")]
    pub name: String,
    pub pattern: String,
    #[serde(default)]
    pub keywords: Vec<String>,
    #[serde(default)]
    pub needs_digit: bool,
    #[serde(default, rename = "match")]
    pub matching: Vec<String>,
    #[serde(default)]
    pub ignore: Vec<String>,
}
