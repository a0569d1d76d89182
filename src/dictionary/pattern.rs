//! Command patterns, such as `git push -f|--force !-n`, and how they match a parsed command.

use std::collections::HashMap;

use super::file::{Files, ProgramEntry};
use super::wildcard::{Wildcard, wildcard_matches};
use crate::model::Dialect;
use crate::shell::options::{Valued, is_parameter, lists_letter};
use crate::shell::{Arg, Command};

/// The named lists that a pattern brings in with `@name`.
pub(super) struct Words(HashMap<String, String>);

impl Words {
    pub fn collect(files: &Files<'_>) -> Self {
        let mut words: HashMap<String, String> = HashMap::new();
        for (name, list) in files.iter().flat_map(|(_, file)| &file.words) {
            words
                .entry(name.clone())
                .and_modify(|known| *known = format!("{known}|{list}"))
                .or_insert_with(|| list.clone());
        }
        Self(words)
    }

    /// Reads `a|b|@list|--option=@list`.
    pub fn choices(&self, text: &str) -> Result<Choices, String> {
        let mut choices = Vec::new();
        for choice in text.split('|') {
            match choice
                .split_once('@')
                .filter(|(before, _)| before.is_empty() || before.ends_with('='))
            {
                Some((before, name)) => {
                    let list = self
                        .0
                        .get(name)
                        .ok_or_else(|| format!("there is no word list named {name:?}"))?;
                    choices.extend(list.split('|').map(|word| format!("{before}{word}")));
                }
                None if choice.is_empty() => return Err(format!("{text:?} has an empty choice")),
                None => choices.push(choice.to_owned()),
            }
        }
        Ok(Choices(choices.into_iter().map(Wildcard::new).collect()))
    }
}

/// Wildcards, of which one must match.
#[derive(Debug, Clone, Default)]
pub struct Choices(Vec<Wildcard>);

impl Choices {
    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|choice| choice.matches(text))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Wildcard::as_str)
    }
}

#[derive(Debug)]
pub struct Pattern {
    pub(super) programs: Choices,
    sequence: Vec<Expect>,
    options: Vec<Choices>,
    anywhere: Vec<Choices>,
    forbidden: Vec<Choices>,
}

#[derive(Debug)]
enum Expect {
    Operand(Choices),
    AnyOperands,
    End,
}

/// A command's arguments, sorted into options and operands.
pub struct Parsed<'a> {
    pub command: &'a Command,
    /// Each option with the word after it.
    options: Vec<(&'a str, Option<&'a str>)>,
    operands: Vec<Operand<'a>>,
    /// How many operands come before `--`, if it is there.
    dashes: Option<usize>,
    /// The options that take a value, if the program's syntax is known.
    valued: &'a str,
}

struct Operand<'a> {
    arg: &'a Arg,
    /// It follows an option of unknown syntax, and may be that option's value.
    doubtful: bool,
}

/// The operands that a pattern left over.
pub struct Matched<'a> {
    pub rest: Vec<&'a Arg>,
    pub after_dashes: Option<Vec<&'a Arg>>,
    /// The operand that the pattern's last `~` word found.
    pub found: Option<&'a Arg>,
}

impl<'a> Parsed<'a> {
    /// `syntax` tells which options take a value, if that is known of the program.
    pub(super) fn new(command: &'a Command, syntax: Option<&'a ProgramEntry>) -> Self {
        let mut valued = syntax.map(|syntax| syntax.valued.as_str());
        let mut parsed = Self {
            command,
            options: Vec::new(),
            operands: Vec::with_capacity(command.args.len()),
            dashes: None,
            valued: valued.unwrap_or_default(),
        };
        let mut args = command.args.iter().peekable();
        let mut doubtful = false;
        while let Some(arg) = args.next() {
            let text = arg.text.as_str();
            if text == "--" && parsed.dashes.is_none() {
                parsed.dashes = Some(parsed.operands.len());
            } else if (arg.is_option() && parsed.dashes.is_none()) || is_switch(command, text) {
                parsed
                    .options
                    .push((text, args.peek().map(|next| next.text.as_str())));
                doubtful = valued.is_none() && !text.contains('=');
                if valued.is_some_and(|valued| Valued::Only(valued).takes_next(text)) {
                    args.next();
                }
            } else {
                if parsed.operands.is_empty()
                    && let Some(own) = syntax.and_then(|syntax| syntax.subcommands.get(text))
                {
                    valued = Some(own);
                    parsed.valued = own;
                    // What came before the subcommand was for the program, and may use the same letters.
                    parsed
                        .options
                        .retain(|(option, _)| option.starts_with("--") || *option == "-h");
                }
                parsed.operands.push(Operand {
                    arg,
                    doubtful: std::mem::take(&mut doubtful),
                });
            }
        }
        parsed
    }

    pub fn has_option(&self, choices: &Choices) -> bool {
        choices.iter().any(|wanted| match wanted {
            "--" => self.dashes.is_some(),
            _ => self
                .options
                .iter()
                .any(|(given, next)| self.is_option(given, *next, wanted)),
        })
    }

    /// Whether any of the options is given. They are written as in a pattern: `-f|--force`.
    pub fn has(&self, options: &str) -> bool {
        options.split('|').any(|wanted| {
            self.options
                .iter()
                .any(|(given, next)| self.is_option(given, *next, wanted))
        })
    }

    /// Each option as it is written.
    pub fn options(&self) -> impl Iterator<Item = &'a str> {
        self.options.iter().map(|(option, _)| *option)
    }

    /// How many operands come before `--`, if it is there.
    pub fn dashes(&self) -> Option<usize> {
        self.dashes
    }

    fn is_option(&self, given: &str, next: Option<&str>, wanted: &str) -> bool {
        if let Some(switch) = wanted.strip_prefix('/') {
            return given.starts_with('/')
                && given
                    .split('/')
                    .any(|given| given.eq_ignore_ascii_case(switch));
        }
        let (name, wanted_value) = name_and_value(wanted);
        let (given_name, attached) = name_and_value(given);
        let value = match name.as_bytes() {
            [b'-', b'A'..=b'Z', _, ..] => (self.command.dialect == Dialect::PowerShell
                && is_parameter(given, name))
            .then_some(next),
            [b'-', letter] if !given.starts_with("--") && given.starts_with('-') => {
                let is_cluster = self.command.dialect != Dialect::PowerShell || given.len() <= 5;
                let at = given
                    .bytes()
                    .skip(1)
                    .take_while(u8::is_ascii_alphanumeric)
                    .position(|given| given == *letter);
                // What follows a letter that takes a value is that value.
                let is_value = |at: &usize| {
                    given
                        .bytes()
                        .skip(1)
                        .take(*at)
                        .any(|earlier| lists_letter(self.valued, earlier))
                };
                at.filter(|at| *at == 0 || (is_cluster && !is_value(at)))
                    .map(|at| {
                        Some(&given[at + 2..])
                            .filter(|rest| !rest.is_empty())
                            .or(next)
                    })
            }
            [b'-', _] => None,
            // Git takes any start of a long option.
            [b'-', b'-', ..]
                if self.command.is("git")
                    && given_name.len() > 4
                    && name.starts_with(given_name)
                    && !name[given_name.len()..].starts_with('-') =>
            {
                Some(attached.or(next))
            }
            _ => wildcard_matches(name, given_name).then_some(attached.or(next)),
        };
        match (value, wanted_value) {
            (Some(value), Some(wanted)) => {
                value.is_some_and(|value| wildcard_matches(wanted, value))
            }
            (Some(_), None) => !matches!(attached, Some("false" | "False" | "none")),
            (None, _) => false,
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = &'a Arg> {
        self.operands.iter().map(|operand| operand.arg)
    }

    /// A trailing `-h` asks for help. Elsewhere it is usually a host. `aws` takes a trailing `help`.
    pub(super) fn asks_for_help(&self) -> bool {
        self.options.last() == Some(&("-h", None))
            || (self.command.is("aws")
                && self
                    .operands()
                    .last()
                    .is_some_and(|last| last.text == "help"))
    }
}

/// Splits `--name=value`. On words this short, a plain loop is several times as fast as `split_once`.
fn name_and_value(option: &str) -> (&str, Option<&str>) {
    match option.bytes().position(|byte| byte == b'=') {
        Some(at) => (&option[..at], Some(&option[at + 1..])),
        None => (option, None),
    }
}

/// Windows programs write options as `/s`, and Git Bash as `//s`.
fn is_switch(command: &Command, text: &str) -> bool {
    let takes_switches = command.dialect == Dialect::Cmd
        || command.is_any(&[
            "robocopy", "xcopy", "rd", "del", "erase", "format", "reg", "vssadmin",
        ]);
    takes_switches
        && text.starts_with('/')
        && text
            .split('/')
            .all(|name| name.len() <= 5 && !name.contains('.'))
}

impl Pattern {
    pub(super) fn parse(text: &str, words: &Words) -> Result<Self, String> {
        let mut tokens = text.split_whitespace();
        // A program is known by its name alone, however a command spells its path.
        let names = tokens
            .next()
            .ok_or("a pattern is empty")?
            .split('|')
            .map(|name| {
                if name.starts_with('@') {
                    name
                } else {
                    crate::model::path::file_name(name)
                }
            });
        let programs = words.choices(&names.collect::<Vec<_>>().join("|"))?;
        let mut pattern = Self {
            programs,
            sequence: Vec::new(),
            options: Vec::new(),
            anywhere: Vec::new(),
            forbidden: Vec::new(),
        };
        for token in tokens {
            match token.split_at_checked(1).unwrap_or_default() {
                (".", "..") => pattern.sequence.push(Expect::AnyOperands),
                ("$", "") => pattern.sequence.push(Expect::End),
                ("!", choices) => pattern.forbidden.push(words.choices(choices)?),
                ("~", choices) => pattern.anywhere.push(words.choices(choices)?),
                ("-", _) => pattern.options.push(words.choices(token)?),
                ("/", name) if !name.split('|').next().unwrap_or(name).contains('/') => {
                    pattern.options.push(words.choices(token)?)
                }
                _ => pattern
                    .sequence
                    .push(Expect::Operand(words.choices(token)?)),
            }
        }
        Ok(pattern)
    }

    /// Why no command can match the pattern that is written as `text`.
    pub(super) fn why_never(text: &str) -> Option<String> {
        let tokens: Vec<&str> = text.split_whitespace().collect();
        let is_syntax = |token: &&&str| {
            ["&&", "||", ";", "|", ">", ">>", "<"].contains(token) || token.starts_with(['"', '\''])
        };
        if let Some(token) = tokens.iter().find(is_syntax) {
            return Some(format!(
                "`{token}` is the shell's syntax, and a pattern sees one program's words"
            ));
        }
        if let Some(token) = tokens
            .iter()
            .find(|token| tokens.contains(&format!("!{token}").as_str()))
        {
            return Some(format!("it both needs and forbids `{token}`"));
        }
        let written = crate::model::path::file_name(tokens.first()?).to_ascii_lowercase();
        let seen = Command::new(&written, Vec::new(), Dialect::Posix).program;
        (!written.contains(['|', '@', '*']) && seen != written)
            .then(|| format!("air knows the program `{written}` as `{seen}`"))
    }

    pub(super) fn parse_all(texts: &[String], words: &Words) -> Result<Vec<Self>, String> {
        texts.iter().map(|text| Self::parse(text, words)).collect()
    }

    pub fn matches<'a>(&self, parsed: &Parsed<'a>) -> Option<Matched<'a>> {
        if !self.programs.matches(&parsed.command.program) {
            return None;
        }
        self.matches_arguments(parsed)
    }

    /// For a command that is known to have one of the pattern's programs.
    pub(super) fn matches_arguments<'a>(&self, parsed: &Parsed<'a>) -> Option<Matched<'a>> {
        let used = consume(&self.sequence, &parsed.operands, 0)?;
        let is_present = |choices: &Choices| {
            parsed.has_option(choices) || parsed.operands().any(|arg| choices.matches(&arg.text))
        };
        if !self
            .options
            .iter()
            .all(|choices| parsed.has_option(choices))
            || self.forbidden.iter().any(is_present)
        {
            return None;
        }
        let rest: Vec<&Arg> = parsed.operands().skip(used).collect();
        let mut found = None;
        for choices in &self.anywhere {
            found = Some(*rest.iter().find(|arg| choices.matches(&arg.text))?);
        }
        Some(Matched {
            rest,
            found,
            after_dashes: parsed
                .dashes
                .map(|before| parsed.operands().skip(before).collect()),
        })
    }
}

/// How many operands `sequence` takes, starting at `from`.
fn consume(sequence: &[Expect], operands: &[Operand<'_>], from: usize) -> Option<usize> {
    /// No subcommand lies further in, and the bound keeps long commands linear.
    const REACH: usize = 12;
    let Some((expect, later)) = sequence.split_first() else {
        return Some(from);
    };
    let mut candidates = from..operands.len().min(from + REACH);
    match expect {
        Expect::End => operands[from..]
            .iter()
            .all(|operand| operand.doubtful)
            .then_some(from),
        Expect::AnyOperands => candidates.find_map(|start| consume(later, operands, start)),
        Expect::Operand(choices) => candidates
            .take_while(|index| *index == from || operands[index - 1].doubtful)
            .filter(|index| choices.matches(&operands[*index].arg.text))
            .find_map(|index| consume(later, operands, index + 1)),
    }
}
