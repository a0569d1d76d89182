//! The tree that all three dialects parse into.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

pub type Span = Range<usize>;

#[derive(Debug, Default)]
pub struct Script {
    pub pipelines: Vec<Pipeline>,
}

#[derive(Debug)]
pub struct Pipeline {
    /// Joined to the pipeline before it by `&&`.
    pub needs_success: bool,
    pub setting: Setting,
    /// Between `do` and `done`.
    pub is_in_loop: bool,
    pub stages: Vec<Stage>,
}

/// Whether what a pipeline changes in its shell lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Plain,
    /// After `||`, or inside `if` or `case`, so it may not run.
    Branch,
    /// Before `&`, in a shell of its own.
    Background,
}

#[derive(Debug)]
pub struct Stage {
    pub body: Body,
    pub redirects: Vec<Redirect>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Body {
    /// `done` or `fi`, whose redirections take what the commands before it print.
    End,
    /// The head of a `case`, with its subject. Its arms and their commands follow as ordinary pipelines.
    Case(Word),
    /// The patterns of one arm of a `case`.
    Arm {
        patterns: Vec<String>,
        /// The arm before it ended in `;&` or `;;&`.
        continues: bool,
    },
    /// `esac`, which is like `End`.
    EndCase,
    Words(Vec<Word>),
    /// A PowerShell value standing alone, which is its own output.
    Values(Vec<Word>),
    Assignment {
        name: String,
        value: Script,
    },
    /// The head of a loop. Its body follows as ordinary pipelines.
    Each {
        name: String,
        values: Vec<Word>,
    },
    Block(Script),
    Subshell(Script),
    Function {
        name: String,
        body: Rc<Script>,
    },
}

#[derive(Debug)]
pub enum Redirect {
    Write(Word),
    Append(Word),
    /// Another stream than the output replaces the file, as in `2> file`.
    WriteOther(Word),
    AppendOther(Word),
    Read(Word),
    /// A here-document or here-string. A document is filled in when its line ends.
    Text(Rc<OnceCell<HereText>>),
}

#[derive(Debug)]
pub struct HereText {
    pub word: Word,
    /// Of a document in which the shell expands variables, the text before it does.
    pub template: Option<Rc<str>>,
}

#[derive(Debug, Default)]
pub struct Word {
    pub parts: Vec<Part>,
}

#[derive(Debug)]
pub enum Part {
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        fallback: Option<Word>,
        quoted: bool,
    },
    /// The output of commands: `$(…)`.
    Substitution {
        script: Script,
        quoted: bool,
    },
    /// A file that holds the output of commands: `<(…)`.
    Process(Script),
    /// A PowerShell script block.
    Block(Script),
    /// The items of an array.
    List(Vec<Word>),
    Arithmetic(Word),
    /// An expansion whose value cannot be told from the text.
    Opaque(String),
}

impl Word {
    pub fn quoted(text: &str) -> Self {
        Self {
            parts: vec![Part::Quoted(text.to_owned())],
        }
    }

    /// The text of a word without quotes or expansions, as keywords are.
    pub fn bare(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [Part::Bare(text)] => Some(text),
            _ => None,
        }
    }

    pub fn is_keyword(&self, keyword: &str) -> bool {
        self.bare()
            .is_some_and(|text| text.eq_ignore_ascii_case(keyword))
    }

    pub fn push_text(&mut self, text: &str, quoted: bool) {
        match (self.parts.last_mut(), quoted) {
            (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => {
                last.push_str(text)
            }
            (_, true) => self.parts.push(Part::Quoted(text.to_owned())),
            (_, false) => self.parts.push(Part::Bare(text.to_owned())),
        }
    }

    pub fn push_variable(&mut self, name: &str, quoted: bool) {
        self.parts.push(Part::Variable {
            name: name.to_owned(),
            fallback: None,
            quoted,
        });
    }
}
