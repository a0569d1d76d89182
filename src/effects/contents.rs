//! Where a call holds the contents of files: spelled out in its command, or shown in its output.

use super::{Change, Interpretation, Prints, is_listing};
use crate::model::path;
use crate::shell::{Action, Arg, Span, Step};

/// What stands in a command for the text that it writes.
const LEFT_OUT: &str = "…";
/// Programs whose arguments are the text that is written.
const PRINTERS: &[&str] = &[
    "echo",
    "printf",
    "write-output",
    "set-content",
    "add-content",
];

/// Which files count.
#[derive(Clone, Copy)]
pub enum Files<'a> {
    /// Any file, but only where it is written. The script of `sed -i` then stays, as it says what the command did.
    Written,
    /// The files that pass the test, wherever they are written or edited.
    Chosen(&'a dyn Fn(&str) -> bool),
}

impl Interpretation<'_> {
    /// The bytes of `command` that spell out what it puts into files, in order and apart from each other.
    pub fn spelled_contents(&self, command: &str, files: Files<'_>) -> Vec<Span> {
        let mut found = Vec::new();
        for index in 0..self.steps.len() {
            for (text, near) in self.texts_of(index, files) {
                found.extend(find_spelling(command, text, near));
            }
        }
        found.sort_by_key(|span| span.start);
        let mut spans: Vec<Span> = Vec::new();
        for span in found {
            match spans.last_mut() {
                Some(last)
                    if span.start <= last.end
                        || command[last.end..span.start].trim().is_empty() =>
                {
                    last.end = last.end.max(span.end)
                }
                _ => spans.push(span),
            }
        }
        spans
    }

    /// The texts that one step puts into a file that counts, each with the place from which to look for it.
    fn texts_of(&self, index: usize, files: Files<'_>) -> Vec<(&str, usize)> {
        let step = &self.steps[index];
        let counts = |file: &str| match files {
            Files::Written => true,
            Files::Chosen(is_chosen) => is_chosen(file),
        };
        let changes_one = |changes: &[Change]| {
            self.meanings[index]
                .effects
                .iter()
                .any(|effect| changes.contains(&effect.change) && counts(&effect.on.text()))
        };
        let is_chosen = matches!(files, Files::Chosen(_));
        match &step.action {
            Action::Write {
                file,
                text,
                template,
                ..
            } if counts(&path::resolve(step.cwd.as_deref(), &file.text)) => {
                match template.as_ref().or(text.as_ref()) {
                    Some(text)
                        if !self
                            .printers_before(index)
                            .any(|printer| printer.span.start == step.span.start) =>
                    {
                        let start = self
                            .printers_before(index)
                            .next()
                            .unwrap_or(step)
                            .span
                            .start;
                        vec![(text, start)]
                    }
                    _ => self
                        .printers_before(index)
                        .flat_map(|printer| arguments(printer, &|argument| argument == file.text))
                        .collect(),
                }
            }
            // The lines that name the files stay.
            Action::Patch(patch) if changes_one(&[Change::Write, Change::Edit]) => patch
                .lines()
                .filter_map(|line| line.strip_prefix(['+', '-', ' ']))
                .map(|line| (line, step.span.start))
                .collect(),
            Action::Run(_) | Action::Call(_)
                if is_chosen && changes_one(&[Change::Write, Change::Edit]) =>
            {
                let effects = &self.meanings[index].effects;
                arguments(step, &|argument| {
                    effects.iter().any(|effect| {
                        effect.on.text() == path::resolve(step.cwd.as_deref(), argument)
                    })
                })
            }
            _ => Vec::new(),
        }
    }

    /// The steps since the last write that print their arguments, the latest first.
    fn printers_before(&self, index: usize) -> impl Iterator<Item = &Step> {
        let earlier = self.steps[..index]
            .iter()
            .rev()
            .take_while(|step| !matches!(step.action, Action::Write { .. }));
        earlier.filter(|step| {
            step.command()
                .is_some_and(|command| command.is_any(PRINTERS))
        })
    }

    /// Whether the call's output may show one of the chosen files.
    pub fn may_show(&self, output: &str, is_chosen: &dyn Fn(&str) -> bool) -> bool {
        let is_named = self.iter().any(|(step, meaning)| {
            let names_one = |argument: &Arg| {
                // A path may follow an option or a commit, as in `--env-file=.env` and `HEAD:.env`.
                let last = argument.text.rsplit(['=', ':']).next().unwrap_or_default();
                [argument.text.as_str(), last].iter().any(|word| {
                    !word.is_empty()
                        && !word.starts_with('-')
                        && is_chosen(&path::resolve(meaning.folder.as_deref(), word))
                })
            };
            let prints_only_names = match &meaning.git {
                Some(git) => {
                    !matches!(git.prints, Prints::Diff(_) | Prints::Patches)
                        && !step.command().is_some_and(|command| {
                            command.has_any_arg(&["show", "grep", "blame", "cat-file"])
                        })
                }
                None => {
                    is_listing(step)
                        || meaning.effects.iter().any(|effect| {
                            matches!(effect.change, Change::Remove { .. } | Change::Arrive(_))
                        })
                }
            };
            match &step.action {
                Action::Read { file, .. } | Action::Write { file, .. } => names_one(file),
                Action::Run(command) | Action::Call(command) => {
                    !prints_only_names && command.args.iter().any(names_one)
                }
                _ => false,
            }
        });
        let folder = self
            .meanings
            .last()
            .and_then(|meaning| meaning.folder.as_deref());
        is_named
            || output
                .lines()
                .filter_map(quoted_file)
                .any(|file| is_chosen(&path::resolve(folder, file)))
    }
}

/// The command with a mark in place of each span.
pub fn without_spans(command: &str, spans: &[Span]) -> String {
    let mut kept = String::new();
    let mut from = 0;
    for span in spans {
        kept.extend([&command[from..span.start], LEFT_OUT]);
        from = span.end;
    }
    kept + &command[from..]
}

/// Where a byte of the command lies in the result of [`without_spans`].
pub fn offset_without_spans(offset: usize, spans: &[Span]) -> usize {
    let earlier = spans.iter().filter(|span| span.start < offset);
    earlier.fold(offset, |moved, span| {
        moved + LEFT_OUT.len() - (span.end.min(offset) - span.start)
    })
}

fn arguments<'s>(step: &'s Step, is_the_file: &dyn Fn(&str) -> bool) -> Vec<(&'s str, usize)> {
    let (Action::Run(command) | Action::Call(command)) = &step.action else {
        return Vec::new();
    };
    let is_flag =
        |argument: &Arg| argument.is_option() && !argument.text.contains([' ', '=', '\n']);
    let texts = command
        .args
        .iter()
        .filter(|argument| !is_flag(argument) && !is_the_file(&argument.text));
    texts
        .map(|argument| (argument.text.as_str(), step.span.start))
        .collect()
}

/// Finds a text in the command that spells it, at or after the byte `from`.
///
/// A here-document is there as it is. Quoting changes other texts, so these are looked for piece by piece: `A="1"` and a newline and
/// `B=2` may be spelled `"A=\"1\"\nB=2"`, which still has the pieces `A=`, `1` and `B=2` in that order.
fn find_spelling(command: &str, text: &str, mut from: usize) -> Vec<Span> {
    let text = text.trim();
    let rest = command.get(from..).unwrap_or_default();
    if text.is_empty() || rest.is_empty() {
        return Vec::new();
    }
    // A short text may also be a part of a word, such as a file's name.
    let is_apart = |span: &Span| {
        let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '.' | '/' | '_');
        !command[..span.start].ends_with(is_in_word) && !command[span.end..].starts_with(is_in_word)
    };
    let mut places = rest
        .match_indices(text)
        .map(|(at, _)| from + at..from + at + text.len());
    if let Some(whole) = places.find(|span| text.contains('\n') || is_apart(span)) {
        return vec![whole];
    }
    let mut spans = Vec::new();
    for piece in text
        .split(['\n', '\t', '"', '\'', '\\', '$', '`'])
        .map(str::trim)
        .filter(|piece| piece.len() > 1)
    {
        if let Some(at) = command[from..].find(piece) {
            spans.push(from + at..from + at + piece.len());
            from += at + piece.len();
        }
    }
    spans
}

/// The file that a line of output is about to quote, as `grep`, `head` and `git diff` name it.
fn quoted_file(line: &str) -> Option<&str> {
    let in_heading = line
        .strip_prefix("+++ b/")
        .or_else(|| line.strip_prefix("--- a/"))
        .or_else(|| line.strip_prefix("==> ")?.strip_suffix(" <=="));
    let before_colon = || {
        line.split_once(':')
            .map(|(file, _)| file)
            .filter(|file| !file.contains(' ') && file.contains(['.', '/']))
    };
    in_heading.or_else(before_colon).map(str::trim_end)
}
