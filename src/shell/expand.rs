//! Words to arguments: variables, substitutions, braces and globs.

use super::step::{Arg, ArgKind, Stream};
use super::syntax::{Part, Word};
use super::walk::Walker;
use crate::model::Dialect;

/// Beyond this many results a word is cut short, since braces and lists multiply.
const MAX_RESULTS: usize = 256;

impl Walker<'_> {
    pub(super) fn expand_all(&mut self, words: &[Word], input: &Stream) -> Vec<Arg> {
        let mut args = Vec::with_capacity(words.len());
        self.expand_into(&mut args, words, input);
        args
    }

    fn expand_into(&mut self, args: &mut Vec<Arg>, words: &[Word], input: &Stream) {
        for word in words {
            // Nine words in ten are bare, and stand for themselves.
            match word.bare().filter(|text| !text.contains('{')) {
                Some(text) => {
                    self.spend(text.len() + 1);
                    args.push(globbed(text));
                }
                None => args.extend(self.expand(word, input)),
            }
        }
    }

    /// The words of a command, of which the first names a program.
    pub(super) fn expand_command(
        &mut self,
        program: &Word,
        rest: &[Word],
        input: &Stream,
    ) -> Vec<Arg> {
        let mut parts = program
            .parts
            .iter()
            .filter(|part| !matches!(part, Part::Quoted(text) if text.is_empty()));
        let mut args = Vec::with_capacity(1 + rest.len());
        match (parts.next(), parts.next()) {
            // A program's name is taken to be its default, though a path's could be anything.
            (
                Some(Part::Variable {
                    name,
                    fallback: Some(fallback),
                    ..
                }),
                None,
            ) if self.variable(name).is_none() => {
                args.extend(self.expand(fallback, input).iter().flat_map(split))
            }
            _ => self.expand_into(&mut args, std::slice::from_ref(program), input),
        }
        self.expand_into(&mut args, rest, input);
        args
    }

    /// The word as one value, as a redirection or a here-document takes it.
    pub(super) fn expand_whole(&mut self, word: &Word) -> Arg {
        match <[Arg; 1]>::try_from(self.expand(word, &Stream::Nothing)) {
            Ok([only]) => only,
            Err(several) => Arg::join(&several),
        }
    }

    pub(super) fn expand(&mut self, word: &Word, input: &Stream) -> Vec<Arg> {
        let mut results: Option<Vec<Arg>> = None;
        for part in &word.parts {
            let values = self.part_values(part, input, word.parts.len() == 1);
            self.spend(values.iter().map(|value| value.text.len() + 1).sum());
            results = Some(match results {
                None => values,
                Some(heads) => self.product(heads, &values),
            });
        }
        results.unwrap_or_default()
    }

    fn product(&mut self, mut heads: Vec<Arg>, tails: &[Arg]) -> Vec<Arg> {
        let append = |head: &mut Arg, tail: &Arg| {
            head.text.push_str(&tail.text);
            head.kind = head.kind.max(tail.kind);
        };
        if let ([head], [tail]) = (heads.as_mut_slice(), tails) {
            append(head, tail);
            return heads;
        }
        let mut results = Vec::new();
        for (head, tail) in heads
            .iter()
            .flat_map(|head| tails.iter().map(move |tail| (head, tail)))
            .take(MAX_RESULTS)
        {
            if !self.spend(head.text.len() + tail.text.len() + 1) {
                break;
            }
            let mut joined = head.clone();
            append(&mut joined, tail);
            results.push(joined);
        }
        // The words that were left out could be anything.
        if heads.len() * tails.len() > MAX_RESULTS {
            results.push(Arg::unknown(ArgKind::Listed));
        }
        if results.is_empty() { heads } else { results }
    }

    fn part_values(&mut self, part: &Part, input: &Stream, stands_alone: bool) -> Vec<Arg> {
        let is_posix = self.scope.dialect == Dialect::Posix;
        match part {
            Part::Bare(text) if is_posix => self.braces(text),
            Part::Quoted(text) if is_posix => vec![Arg::literal(text)],
            // Windows programs expand wildcards themselves, so quotes do not protect them.
            Part::Bare(text) | Part::Quoted(text) => vec![globbed(text)],
            Part::Opaque(text) => vec![Arg::new(text, ArgKind::Unresolved)],
            Part::Arithmetic(inner) => {
                self.expand(inner, input);
                vec![Arg::new("$((…))", ArgKind::Unresolved)]
            }
            Part::List(items) => self.expand_all(items, input),
            Part::Variable {
                name,
                fallback,
                quoted,
            } => {
                let values = match (self.variable(name), fallback) {
                    (Some(values), _) => values,
                    (None, Some(fallback)) if name == "TMPDIR" => self.expand(fallback, input),

                    (None, _) => vec![Arg::new(format!("${name}"), ArgKind::Unresolved)],
                };
                if *quoted || !stands_alone {
                    values
                } else {
                    values.iter().flat_map(split).collect()
                }
            }
            Part::Substitution { script, quoted } => {
                let first_step = self.steps.len();
                let printed = self.subshell(script, &Stream::Nothing);
                self.hide_status(first_step);
                match printed {
                    Stream::Text(text) if *quoted || !stands_alone => {
                        vec![Arg::new(text.text.trim_end(), text.kind)]
                    }
                    Stream::Download => vec![Arg::unknown(ArgKind::Download)],
                    Stream::Nothing | Stream::Unknown | Stream::File(..) => {
                        vec![Arg::unknown(ArgKind::Unresolved)]
                    }
                    listed => listed.items(),
                }
            }
            Part::Process(script) => {
                let output = self.subshell(script, &Stream::Nothing);
                let file = Arg::literal(format!("/dev/fd/{}", self.files.len()));
                self.files.insert(file.text.clone(), output);
                vec![file]
            }
            Part::Block(script) => {
                self.set_variable("_", input.items());
                self.script(script, &Stream::Nothing);
                vec![Arg::new("{…}", ArgKind::Unresolved)]
            }
        }
    }

    fn variable(&self, name: &str) -> Option<Vec<Arg>> {
        if let values @ [_, ..] = self.scope.variables.get(name) {
            return Some(values.to_vec());
        }
        let value = match (self.scope.dialect, name) {
            (Dialect::Posix, "HOME" | "USERPROFILE") => "~",
            (Dialect::Posix, "TMPDIR" | "RUNNER_TEMP") => "/tmp",
            (Dialect::Posix, "SHELL") => "sh",
            (Dialect::Posix, "XDG_CACHE_HOME") => "~/.cache",
            (Dialect::Posix, "PWD") => self.scope.cwd.as_deref()?,
            // These are never empty, and only make a name unique.
            (Dialect::Posix, "$" | "RANDOM") => "0",
            (Dialect::Posix, _) => return None,
            (_, "home" | "userprofile") => "~",
            (_, "temp" | "tmp") => "~/AppData/Local/Temp",
            (_, "localappdata") => "~/AppData/Local",
            (_, "appdata") => "~/AppData/Roaming",
            (_, "systemroot" | "windir") => "C:/Windows",
            (_, "systemdrive") => "C:",
            (_, "pwd" | "cd") => self.scope.cwd.as_deref()?,
            _ => return None,
        };
        Some(vec![Arg::literal(value)])
    }

    /// Expands `a/{b,c}/d`. Braces inside braces are left as they are.
    fn braces(&mut self, text: &str) -> Vec<Arg> {
        if !text.contains('{') {
            return vec![globbed(text)];
        }
        let mut results = vec![Arg::literal("")];
        for piece in text.split_inclusive('}') {
            let choices = piece
                .strip_suffix('}')
                .and_then(|piece| piece.rsplit_once('{'));
            let values = match choices.filter(|(_, choices)| choices.contains(',')) {
                Some((before, choices)) => {
                    results = self.product(results, &[globbed(before)]);
                    choices.split(',').map(globbed).collect()
                }
                None => vec![globbed(piece)],
            };
            results = self.product(results, &values);
        }
        results
    }
}

fn globbed(text: &str) -> Arg {
    Arg::new(
        text,
        if crate::model::glob::is_glob(text) {
            ArgKind::Glob
        } else {
            ArgKind::Literal
        },
    )
}

/// The words that an unquoted variable falls into.
fn split(value: &Arg) -> Vec<Arg> {
    let word = |text| Arg::new(text, value.kind.max(globbed(text).kind));
    value.text.split_whitespace().map(word).collect()
}
