//! The programs that run another command or execute text. The dictionaries list them.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;

use super::options::Valued;

/// A program that runs the command in its arguments, such as `sudo` or `ssh`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wrapper {
    pub names: String,
    /// Each must follow in turn. `a|b` is either.
    #[serde(default)]
    pub(super) subcommands: String,
    /// The options that take a value.
    #[serde(default)]
    valued: String,
    /// In place of `valued`, the options that take none.
    flags: Option<String>,
    #[serde(default)]
    pub(super) command: InnerCommand,
    #[serde(default)]
    pub(super) remote: bool,
}

/// Where a wrapper's arguments hold the command.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum InnerCommand {
    /// In the words after this many operands.
    Words(usize),
    /// The same, but the words are joined and given to a shell.
    Line(usize),
    /// In the words after the first of these.
    After(String),
    /// In the value of one of these options, for a shell.
    Option(String),
}

impl Default for InnerCommand {
    fn default() -> Self {
        Self::Words(0)
    }
}

impl Wrapper {
    pub(super) fn valued(&self) -> Valued<'_> {
        match &self.flags {
            Some(flags) => Valued::AllBut(flags),
            None => Valued::Only(&self.valued),
        }
    }
}

/// A program that executes text, such as `psql` or `python`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interpreter {
    pub names: String,
    /// If there are any, one of these words must be among the arguments.
    pub(super) subcommands: Option<String>,
    pub(super) language: Syntax,
    /// The options whose value is code.
    #[serde(default)]
    pub(super) code: String,
    #[serde(default)]
    pub(super) operands: Operands,
}

/// How an interpreter's text is read. Script languages differ here only in their comments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Syntax {
    Sql,
    Redis,
    Python,
    Javascript,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Operands {
    #[default]
    Ignored,
    /// Any operand with a space in it is code.
    Code,
    /// The first operand is the file to run.
    File,
}

/// Wrappers and interpreters by program. The first entry that fits a command is used.
#[derive(Default)]
pub struct Runners {
    wrappers: HashMap<String, Vec<Arc<Wrapper>>>,
    interpreters: HashMap<String, Vec<Arc<Interpreter>>>,
}

impl Runners {
    pub fn add_wrapper<'a>(&mut self, programs: impl Iterator<Item = &'a str>, wrapper: Wrapper) {
        let wrapper = Arc::new(wrapper);
        for program in programs {
            let entries = self
                .wrappers
                .entry(program.to_ascii_lowercase())
                .or_default();
            entries.push(Arc::clone(&wrapper));
        }
    }

    pub fn add_interpreter<'a>(
        &mut self,
        programs: impl Iterator<Item = &'a str>,
        interpreter: Interpreter,
    ) {
        let interpreter = Arc::new(interpreter);
        for program in programs {
            let entries = self
                .interpreters
                .entry(program.to_ascii_lowercase())
                .or_default();
            entries.push(Arc::clone(&interpreter));
        }
    }

    pub(super) fn wrappers(&self, program: &str) -> impl Iterator<Item = &Wrapper> {
        self.wrappers
            .get(program)
            .into_iter()
            .flatten()
            .map(Arc::as_ref)
    }

    pub(super) fn interpreters(&self, program: &str) -> impl Iterator<Item = &Interpreter> {
        self.interpreters
            .get(program)
            .into_iter()
            .flatten()
            .map(Arc::as_ref)
    }
}
