//! The danger rules, compiled and indexed by program.

use std::collections::HashMap;
use std::sync::OnceLock;

use foldhash::fast::RandomState;
use regex::{Regex, RegexBuilder};

use super::file::{
    ActionName, ChangeName, Examples, Files, PathClass, ProgramEntry, RuleEntry, Targets, entries,
};
use super::index::ProgramIndex;
use super::origin::{DictionaryError, Origin};
use super::pattern::{Choices, Parsed, Pattern, Words};
use super::wildcard::wildcard_matches;
use crate::model::path;
use crate::model::{Category, Effect, Severity};
use crate::shell::{Action, Command, Step, options};

#[derive(Debug)]
pub struct Rule {
    pub id: String,
    pub category: Category,
    pub severity: Severity,
    pub loses: String,
    pub way_back: String,

    /// Empty if a user's rule declares none.
    pub effects: Vec<Effect>,
    pub quiet: bool,
    /// Fires only on what no other rule has claimed.
    pub fallback: bool,
    pub commands: Vec<Pattern>,
    pub calls: Vec<Pattern>,
    pub sql: Vec<SqlPattern>,
    actions: Vec<ActionName>,
    changes: Vec<ChangeName>,
    /// The verbs in the names of MCP tools.
    pub tools: Option<Choices>,
    /// If there are any, a line of the call's output must start with one.
    pub output: Vec<String>,
    /// Patterns that can never match, each with the reason.
    pub faults: Vec<String>,
    pub unless: Vec<Pattern>,
    pub unless_sql: Option<SqlPattern>,
    pub critical: Vec<Pattern>,
    pub critical_sql: Option<SqlPattern>,
    pub critical_branches: Option<Choices>,
    pub saved_by: Vec<Pattern>,
    pub targets: Targets,
    pub only: Vec<PathClass>,
    pub except: Vec<PathClass>,
    pub examples: Examples,
}

/// A regular expression that is compiled when a statement first needs it.
#[derive(Debug)]
pub struct SqlPattern {
    source: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl SqlPattern {
    /// A user's pattern is compiled at once, so that a mistake is reported with its line.
    pub(super) fn new(source: &str, origin: &Origin) -> Result<Self, String> {
        let pattern = Self {
            source: source.to_owned(),
            compiled: OnceLock::new(),
        };
        match origin.is_users.then(|| pattern.compile()) {
            Some(Err(error)) => Err(error.to_string()),
            _ => Ok(pattern),
        }
    }

    fn compile(&self) -> &Result<Regex, regex::Error> {
        self.compiled.get_or_init(|| {
            RegexBuilder::new(&self.source)
                .case_insensitive(true)
                .build()
        })
    }

    pub fn captures<'a>(&self, statement: &'a str) -> Option<regex::Captures<'a>> {
        self.compile().as_ref().ok()?.captures(statement)
    }
}

impl Rule {
    fn compile(entry: &RuleEntry, origin: &Origin, words: &Words) -> Result<Self, String> {
        let (category, _) = entry
            .id
            .split_once('.')
            .filter(|(_, name)| {
                !name.is_empty()
                    && name
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
            })
            .ok_or_else(|| {
                format!(
                    "the id {:?} must be a category, a dot and a name, as in \"db.wipe_script\"",
                    entry.id
                )
            })?;
        if entry.commands.is_empty()
            && entry.calls.is_empty()
            && entry.sql.is_empty()
            && entry.actions.is_empty()
            && entry.changes.is_empty()
            && entry.tools.is_none()
        {
            return Err(format!(
                "the rule {} needs `commands`, `calls`, `sql`, `actions`, `changes` or `tools`",
                entry.id
            ));
        }
        let sql = |source: &String| SqlPattern::new(source, origin);
        Ok(Self {
            id: entry.id.clone(),
            category: category.parse().map_err(|error| format!("{error}"))?,
            severity: entry.severity,
            loses: entry.loses.clone(),
            way_back: entry.way_back.clone(),

            effects: entry.effects.clone(),
            quiet: entry.quiet,
            fallback: entry.fallback,
            commands: Pattern::parse_all(&entry.commands, words)?,
            calls: Pattern::parse_all(&entry.calls, words)?,
            sql: entry.sql.iter().map(sql).collect::<Result<_, _>>()?,
            actions: entry.actions.clone(),
            changes: entry.changes.clone(),
            tools: entry
                .tools
                .as_ref()
                .map(|text| words.choices(text))
                .transpose()?,
            output: entry.output.clone(),
            faults: entry
                .commands
                .iter()
                .filter_map(|text| {
                    Some(format!(
                        "the pattern {text:?} can never match: {}",
                        Pattern::why_never(text)?
                    ))
                })
                .collect(),
            unless: Pattern::parse_all(&entry.unless, words)?,
            unless_sql: entry.unless_sql.as_ref().map(sql).transpose()?,
            critical: Pattern::parse_all(&entry.critical, words)?,
            critical_sql: entry.critical_sql.as_ref().map(sql).transpose()?,
            critical_branches: entry
                .critical_branches
                .as_ref()
                .map(|text| words.choices(text))
                .transpose()?,
            saved_by: Pattern::parse_all(&entry.saved_by, words)?,
            targets: entry.targets,
            only: entry.only.clone(),
            except: entry.except.clone(),
            examples: Examples::new(origin, &entry.matching, &entry.ignore),
        })
    }

    /// Whether a line of `output` starts as the rule requires.
    pub fn accepts_output(&self, output: &str) -> bool {
        let is_printed = |start: &String| {
            let pattern = format!("{start}*");
            output
                .lines()
                .any(|line| wildcard_matches(&pattern, line.trim_start()))
        };
        self.output.is_empty() || self.output.iter().any(is_printed)
    }

    /// Whether the rule names this kind of action in its `actions`.
    pub fn watches(&self, action: &Action) -> bool {
        self.actions.contains(&match action {
            Action::Overwrite(_) => ActionName::Overwrite,
            Action::Empty(_) => ActionName::Empty,
            Action::RunDownload => ActionName::RunDownload,
            _ => return false,
        })
    }
}

pub struct Rules {
    pub all: Vec<Rule>,
    /// The built-in rules whose place a user's rule has taken.
    pub shadowed: Vec<String>,
    /// Comments that stand in for code that was left out.
    pub stand_ins: Choices,
    /// The verbs of MCP tools that only look.
    pub looking_verbs: Choices,
    /// The words with which people ask for something to go.
    pub removal_words: Choices,
    programs: ProgramIndex,
    callees: ProgramIndex,
    syntax: HashMap<String, ProgramEntry, RandomState>,
    call_syntax: ProgramEntry,
    previews: Vec<Choices>,
}

impl Rules {
    pub(super) fn compile(files: &Files<'_>, words: &Words) -> Result<Self, DictionaryError> {
        let mut all = Vec::<Rule>::new();
        let mut shadowed = Vec::new();
        for (origin, entry) in entries(files, |file| &file.rule) {
            let rule = Rule::compile(entry, &origin, words).map_err(|cause| origin.error(cause))?;
            match all.iter_mut().find(|first| first.id == entry.id) {
                // A new built-in rule must not stop air for someone who had taken its id.
                Some(first) if origin.is_users && !first.examples.origin.is_users => {
                    shadowed.push(entry.id.clone());
                    *first = rule;
                }
                Some(first) => {
                    return Err(origin.error(format!(
                        "the rule {} is already defined at {}",
                        entry.id, first.examples.origin
                    )));
                }
                None => all.push(rule),
            }
        }
        let disabled: Vec<_> = entries(files, |file| &file.disable).collect();
        if let Some((origin, id)) = disabled
            .iter()
            .find(|(_, id)| all.iter().all(|rule| rule.id != **id))
        {
            return Err(origin.error(format!(
                "there is no rule {id:?} to disable; `air rules` lists them"
            )));
        }
        all.retain(|rule| disabled.iter().all(|(_, id)| rule.id != **id));

        let mut syntax = HashMap::default();
        for (origin, entry) in entries(files, |file| &file.program) {
            let names = words
                .choices(&entry.names)
                .map_err(|cause| origin.error(cause))?;
            syntax.extend(names.iter().map(|name| (name.to_owned(), entry.clone())));
        }
        let mut previews = Vec::new();
        for (source, file) in files {
            previews.extend(
                file.previews
                    .as_ref()
                    .map(|text| words.choices(text))
                    .transpose()
                    .map_err(|cause| source.origin(0).error(cause))?,
            );
        }
        let programs = ProgramIndex::new(all.iter().map(|rule| rule.commands.as_slice()));
        let callees = ProgramIndex::new(all.iter().map(|rule| rule.calls.as_slice()));
        let list = |name: &str| words.choices(name).unwrap_or_default();
        Ok(Self {
            all,
            shadowed,
            stand_ins: list("@stand_in"),
            looking_verbs: list("@looking_verb"),
            removal_words: list("@removal_word"),
            programs,
            callees,
            syntax,
            call_syntax: ProgramEntry::default(),
            previews,
        })
    }

    pub fn get(&self, id: &str) -> Option<&Rule> {
        self.all.iter().find(|rule| rule.id == id)
    }

    pub fn watching(&self, change: ChangeName) -> impl Iterator<Item = &Rule> {
        self.all
            .iter()
            .filter(move |rule| rule.changes.contains(&change))
    }

    pub fn knows_program(&self, program: &str) -> bool {
        self.programs.knows(program)
    }

    /// The prefilter: it leaves out only rules that cannot match the action.
    pub fn candidates(&self, action: &Action) -> Vec<&Rule> {
        let found = match action {
            Action::Run(command) => self.programs.find(&command.program, &self.all),
            Action::Call(call) => self.callees.find(&call.program, &self.all),
            Action::Read { .. } | Action::Write { .. } | Action::Patch(_) => return Vec::new(),
            Action::Sql(_) => {
                return self
                    .all
                    .iter()
                    .filter(|rule| !rule.sql.is_empty())
                    .collect();
            }
            _ => {
                return self
                    .all
                    .iter()
                    .filter(|rule| rule.watches(action))
                    .collect();
            }
        };
        found.map(|(_, rule)| rule).collect()
    }

    pub fn parse<'a>(&'a self, command: &'a Command) -> Parsed<'a> {
        Parsed::new(command, self.syntax.get(&command.program))
    }

    /// A call in a script has no options that take the next argument.
    pub fn parse_call<'a>(&'a self, call: &'a Command) -> Parsed<'a> {
        Parsed::new(call, Some(&self.call_syntax))
    }

    pub fn is_preview(&self, parsed: &Parsed<'_>) -> bool {
        parsed.asks_for_help()
            || self
                .previews
                .iter()
                .any(|choices| parsed.has_option(choices))
    }

    /// Where the step runs, after any option that moves it, as `git -C` does.
    pub fn folder_of(&self, step: &Step) -> Option<String> {
        let start = step.cwd.as_deref().map(str::to_owned);
        let Action::Run(command) = &step.action else {
            return start;
        };
        let Some(syntax) = self.syntax.get(&command.program) else {
            return start;
        };
        let after_options = options::Valued::Only(&syntax.valued).skip(&command.args);
        let moves = options::values(
            &command.args[..command.args.len() - after_options.len()],
            &syntax.directory,
        );
        moves.iter().fold(start, |from, to| {
            Some(path::resolve(from.as_deref(), &to.text))
        })
    }
}
