//! What the shell would do, one step at a time.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::syntax::Span;
use crate::model::{Dialect, path};

const UNKNOWN_OUTPUT: &str = "$(…)";

#[derive(Debug, Clone)]
pub struct Step {
    pub action: Action,
    /// Where the step is written in the whole command.
    pub span: Span,
    pub cwd: Option<Rc<str>>,
    /// It runs on another host or in a container.
    pub remote: bool,
    /// The steps from this index on must all have succeeded for this one to run.
    pub depends_from: usize,
    /// It lies in a branch, so it may not have run.
    pub is_conditional: bool,
    /// It lies in a loop, so it may have run any number of times.
    pub is_repeated: bool,
    /// It follows `&&`, and the steps from this index on could have kept it from running.
    pub guards_from: Option<usize>,
    /// If it had failed, or not run, the whole call would have failed.
    pub decides_status: bool,
    /// The steps after it spell out what it does, as for `sudo rm x` or a script whose text is known.
    pub is_followed: bool,
    /// The script or build file that holds it, if the command only runs that.
    pub script: Option<Rc<str>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Run(Rc<Command>),
    /// A function call in inline Python, JavaScript or the like. `program` is the callee.
    Call(Rc<Command>),
    /// One SQL statement, without comments, string contents or bracketed parts.
    Sql(String),
    /// A redirection replaces the file's content.
    Overwrite(Arg),
    /// A redirection leaves the file empty.
    Empty(Arg),
    /// Code comes from the network and is run unseen.
    RunDownload,
    /// A program prints a file. `lines` is set if they are all that the call prints.
    Read {
        file: Arg,
        lines: Option<Lines>,
    },
    /// Any redirection into a file, with the bytes if the command spells them out.
    Write {
        file: Arg,
        text: Option<Rc<str>>,
        /// A here-document that the shell fills in, as it is written.
        template: Option<Rc<str>>,
        appends: bool,
    },
    /// The text of a patch for `apply_patch`.
    Patch(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lines {
    pub first: u32,
    pub limit: Option<u32>,
    pub are_numbered: bool,
}

impl Lines {
    pub const ALL: Self = Self {
        first: 1,
        limit: None,
        are_numbered: false,
    };
}

impl Step {
    /// A step that was found in the text, with nothing known of what surrounds it.
    pub fn isolated(action: Action, span: Span, cwd: Option<Rc<str>>) -> Self {
        Self {
            action,
            span,
            cwd,
            remote: false,
            depends_from: usize::MAX,
            is_conditional: true,
            is_repeated: false,
            guards_from: None,
            decides_status: false,
            is_followed: false,
            script: None,
        }
    }

    pub fn command(&self) -> Option<&Command> {
        match &self.action {
            Action::Run(command) => Some(command),
            _ => None,
        }
    }

    /// As it would be typed, for a step that the call's own text does not show.
    pub fn line(&self) -> String {
        match &self.action {
            Action::Run(command) | Action::Call(command) => {
                format!("{} {}", command.program, Arg::join(&command.args).text)
            }
            Action::Sql(statement) => statement.clone(),
            Action::Overwrite(file) | Action::Empty(file) | Action::Write { file, .. } => {
                format!("> {}", file.text)
            }
            Action::RunDownload => "runs a download".to_owned(),
            Action::Read { .. } | Action::Patch(_) => String::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// In lower case, without its folder, version or `.exe`.
    pub program: String,
    pub args: Vec<Arg>,
    pub dialect: Dialect,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arg {
    pub text: String,
    pub kind: ArgKind,
}

/// How much the text says about the value, from most to least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ArgKind {
    Literal,
    /// It holds a variable or output whose value is not known.
    Unresolved,
    /// It stands for every name that matches it.
    Glob,
    /// It stands for any number of names that another program lists.
    Listed,
    /// It holds text from the network.
    Download,
}

impl Arg {
    pub fn new(text: impl Into<String>, kind: ArgKind) -> Self {
        Self {
            text: text.into(),
            kind,
        }
    }

    pub fn literal(text: impl Into<String>) -> Self {
        Self::new(text, ArgKind::Literal)
    }

    /// What a program prints, where the command does not tell.
    pub fn unknown(kind: ArgKind) -> Self {
        Self::new(UNKNOWN_OUTPUT, kind)
    }

    pub fn is_unknown(&self) -> bool {
        self.text == UNKNOWN_OUTPUT
    }

    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    pub fn is_many(&self) -> bool {
        matches!(self.kind, ArgKind::Glob | ArgKind::Listed)
    }

    /// The arguments as one line, as `ssh` and `eval` join them.
    pub fn join(args: &[Self]) -> Self {
        let texts: Vec<&str> = args.iter().map(|arg| arg.text.as_str()).collect();
        Self::new(
            texts.join(" "),
            args.iter()
                .map(|arg| arg.kind)
                .max()
                .unwrap_or(ArgKind::Literal),
        )
    }
}

impl Command {
    pub fn new(program: &str, args: Vec<Arg>, dialect: Dialect) -> Self {
        // A package runner takes `@railway/cli` for `railway`.
        let scope = program
            .strip_prefix('@')
            .and_then(|package| package.split('@').next()?.strip_suffix("/cli"));
        let mut name = scope
            .unwrap_or_else(|| path::file_name(program))
            .to_ascii_lowercase();
        let suffix = [".exe", ".cmd", ".bat", ".com"]
            .iter()
            .find(|suffix| name.ends_with(**suffix));
        name.truncate(name.len() - suffix.map_or(0, |suffix| suffix.len()));
        if let Some(version) = name.rfind('@').filter(|at| *at > 0) {
            name.truncate(version);
        }
        if let Some(base) = ["python", "pypy", "pip", "php"].iter().find(|base| {
            name.strip_prefix(**base).is_some_and(|rest| {
                rest.bytes()
                    .all(|byte| byte.is_ascii_digit() || byte == b'.')
            })
        }) {
            name.truncate(base.len());
        }
        // Homebrew installs GNU's tools with a `g` in front.
        if [
            "grm",
            "gfind",
            "gxargs",
            "gdd",
            "gshred",
            "gchmod",
            "gchown",
            "gtruncate",
            "gcp",
            "gmv",
            "gsed",
        ]
        .contains(&name.as_str())
        {
            name.remove(0);
        }
        Self {
            program: name,
            args,
            dialect,
        }
    }

    pub fn has_arg(&self, word: &str) -> bool {
        self.args.iter().any(|arg| arg.text == word)
    }

    #[inline]
    pub fn has_any_arg(&self, words: &[&str]) -> bool {
        self.args
            .iter()
            .any(|arg| words.contains(&arg.text.as_str()))
    }

    /// Whether one of `letters` is among its short options.
    pub fn has_letter(&self, letters: &[char]) -> bool {
        self.args
            .iter()
            .any(|arg| arg.is_option() && !arg.text.starts_with("--") && arg.text.contains(letters))
    }

    pub fn is(&self, program: &str) -> bool {
        self.program == program
    }

    #[inline]
    pub fn is_any(&self, programs: &[&str]) -> bool {
        programs.contains(&self.program.as_str())
    }
}

/// What flows through a pipe, or lies in a file that the command itself wrote.
#[derive(Debug, Clone, Default)]
pub enum Stream {
    /// No pipe, or no output.
    #[default]
    Nothing,
    Text(Rc<Arg>),
    Names(Rc<[Arg]>),
    /// Lines of the file that the step with this index reads.
    File(usize, Lines),
    Download,
    Unknown,
}

impl Stream {
    pub fn text(text: Arg) -> Self {
        if text.kind == ArgKind::Download {
            Self::Download
        } else {
            Self::Text(Rc::new(text))
        }
    }

    /// The items that `xargs`, `read` or a loop would take from it.
    pub fn items(&self) -> Vec<Arg> {
        match self {
            Self::Nothing => Vec::new(),
            Self::Text(text) => text
                .text
                .split_whitespace()
                .map(|item| Arg::new(item, text.kind))
                .collect(),
            Self::Names(names) => names.to_vec(),
            Self::Download | Self::Unknown | Self::File(..) => vec![Arg::unknown(ArgKind::Listed)],
        }
    }

    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (Self::Download, _) | (_, Self::Download) => Self::Download,
            (Self::Text(mut first), Self::Text(second)) => {
                let joined = Rc::make_mut(&mut first);
                joined.text.push('\n');
                joined.text.push_str(&second.text);
                joined.kind = joined.kind.max(second.kind);
                Self::Text(first)
            }
            (text @ Self::Text(_), _) | (_, text @ Self::Text(_)) => text,
            _ => Self::Unknown,
        }
    }
}
