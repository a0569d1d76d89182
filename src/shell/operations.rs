//! What the steps of a command do to files, and what its output shows of them.

use memchr::memmem;

use super::in_place;
use super::options::{Valued, values};
use super::step::{Action, Arg, ArgKind, Command, Lines, Step};
use crate::ledger::{
    Content, Edit, End, Extent, Fidelity, FileAction, FileOp, numbered_lines, parse_diff,
    patch_operations,
};
use crate::model::{Dialect, path};
use crate::text::lists;

/// What agents put where they cut a command's output, or add to it.
const CUT_MARKS: [&str; 10] = [
    " tokens truncated…",
    " chars truncated…",
    "output truncated",
    "truncated output",
    "Total output lines:",
    " lines truncated]",
    "<persisted-output>",
    "[Showing lines ",
    "Output too large",
    "<system-reminder>",
];
const EMPTY_OUTPUTS: [&str; 2] = ["(no output)", "(Bash completed with no output)"];
const MAX_FILE_STEPS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Read,
    /// A redirection, or a program's own output file.
    Output,
    /// `mv` or `cp`.
    Transfer,
    InPlace,
    Patch,
    Removal,
}

#[derive(Debug)]
pub struct FileStep {
    /// Its index among the steps.
    pub step: usize,
    pub route: Route,
    /// How much its paths say about the real ones.
    pub kind: ArgKind,
    pub is_remote: bool,
    /// Its program decides, or asks, whether to do it.
    is_optional: bool,
    pub operation: FileOp,
}

/// What a call that succeeded printed.
#[derive(Clone, Copy)]
pub struct Printed<'a> {
    pub text: &'a str,
    pub fidelity: Fidelity,
}

impl FileStep {
    /// It happened here, to this very path, if its call succeeded.
    pub fn is_certain(&self, steps: &[Step]) -> bool {
        self.kind == ArgKind::Literal
            && !self.is_remote
            && !self.is_optional
            && !steps[self.step].is_conditional
            && !self.operation.path.starts_with("/dev/")
    }
}

pub fn file_steps(steps: &[Step], printed: Option<Printed<'_>>) -> Vec<FileStep> {
    let mut found = Vec::new();
    let has_other_diffs = printed.is_some()
        && steps
            .iter()
            .filter_map(Step::command)
            .any(prints_other_diffs);
    let mut diffs =
        printed.filter(|printed| !has_other_diffs && printed.text.contains("diff --git "));
    for (index, step) in steps.iter().enumerate() {
        let mut files = Files {
            step,
            index,
            found: &mut found,
        };
        match &step.action {
            Action::Read { file, lines } => {
                let shown = lines
                    .zip(printed)
                    .map_or(Content::Unknown, |(lines, printed)| shown(lines, printed));
                files.add(Route::Read, file, |path| FileOp::read(path, shown));
            }
            Action::Write {
                file,
                text,
                appends,
            } => files.add(Route::Output, file, |path| match (text, appends) {
                (Some(text), true) => FileOp::edit(
                    path,
                    &[Edit::Append {
                        text: text.to_string(),
                    }],
                ),
                (None, true) => FileOp::new(path, FileAction::Edit),
                (text, false) => FileOp::write(
                    path,
                    Content::Unknown,
                    text.as_deref().map_or(Content::Present, Content::exact),
                ),
            }),
            Action::Patch(patch) => {
                for operation in
                    patch_operations(patch, |file| path::resolve(step.cwd.as_deref(), file))
                {
                    files.push(Route::Patch, ArgKind::Literal, false, operation);
                }
            }
            Action::Call(call) => {
                if let Some(file) = in_place::written_by_call(call) {
                    let after = if in_place::reads_after_emptying(file, &steps[index + 1..]) {
                        Content::exact("")
                    } else {
                        Content::Unknown
                    };
                    files.add(Route::InPlace, file, |path| FileOp {
                        after,
                        ..FileOp::new(path, FileAction::Edit)
                    });
                }
            }
            Action::Run(command) if diffs_working_tree(command) => diffs
                .take()
                .into_iter()
                .for_each(|printed| files.diff(command, printed)),
            Action::Run(command) => files.command(command),
            _ => {}
        }
    }
    found
}

struct Files<'a> {
    step: &'a Step,
    index: usize,
    found: &'a mut Vec<FileStep>,
}

impl Files<'_> {
    fn resolve(&self, file: &Arg) -> String {
        if path::is_on_host(&file.text) {
            file.text.clone()
        } else {
            path::resolve(self.step.cwd.as_deref(), &file.text)
        }
    }

    fn add(&mut self, route: Route, file: &Arg, operation: impl FnOnce(String) -> FileOp) {
        self.push(
            route,
            file.kind,
            path::is_on_host(&file.text),
            operation(self.resolve(file)),
        );
    }

    fn push(&mut self, route: Route, kind: ArgKind, is_on_host: bool, operation: FileOp) {
        let lies_in_unknown_folder = self
            .step
            .cwd
            .as_deref()
            .is_some_and(|cwd| cwd.contains('$') && operation.path.starts_with(cwd));
        let kind = kind.max(if lies_in_unknown_folder {
            ArgKind::Unresolved
        } else {
            ArgKind::Literal
        });
        if self.found.len() < MAX_FILE_STEPS {
            self.found.push(FileStep {
                step: self.index,
                route,
                kind,
                is_remote: is_on_host || self.step.remote,
                is_optional: false,
                operation,
            });
        }
    }

    fn command(&mut self, command: &Command) {
        let (program, args) = match command.args.split_first() {
            Some((verb, rest))
                if command.is("git") && matches!(verb.text.as_str(), "mv" | "rm") =>
            {
                (verb.text.as_str(), rest)
            }
            _ => (command.program.as_str(), command.args.as_slice()),
        };
        let first = self.found.len();
        match program {
            _ if command.has_arg("--help --version --dry-run --cached -WhatIf") => {}
            "rm" | "mv" if command.is("git") && command.has_letter(&['n']) => {}
            "rm" | "unlink" | "remove-item" => {
                let files = Valued::Only("-ErrorAction -Exclude").operands(args);
                for file in files
                    .into_iter()
                    .filter(|file| !path::is_provider(&file.text))
                {
                    self.add(Route::Removal, file, |path| {
                        FileOp::new(path, FileAction::Delete)
                    });
                }
            }
            "mv" | "move-item" | "cp" | "copy-item" | "scp" => {
                self.transfer(program, args, command.dialect)
            }
            "install" if !command.has_letter(&['d', 's']) => {
                self.transfer(program, args, command.dialect)
            }
            "rsync" if args.iter().filter(|arg| arg.is_option()).all(copies_all) => {
                self.transfer(program, args, command.dialect)
            }
            _ => {
                for file in in_place::outputs(command) {
                    self.add(Route::Output, &file, |path| {
                        FileOp::write(path, Content::Unknown, Content::Present)
                    });
                }
                let (files, empties) = in_place::edited(command).unwrap_or_default();
                for file in files {
                    let after = if empties {
                        Content::exact("")
                    } else {
                        Content::Unknown
                    };
                    self.add(Route::InPlace, file, |path| FileOp {
                        after,
                        ..FileOp::new(path, FileAction::Edit)
                    });
                }
            }
        }
        let is_optional = may_skip(command);
        self.found[first..]
            .iter_mut()
            .for_each(|file| file.is_optional = is_optional);
    }

    fn transfer(&mut self, program: &str, args: &[Arg], dialect: Dialect) {
        let (moves, is_rsync) = (program.starts_with('m'), program == "rsync");
        let valued = match program {
            "scp" => "-S -P -o -F -J -i",
            "install" => "-t --target-directory -S -m --mode -o --owner -g --group",
            "rsync" => "",
            _ => "-t --target-directory -S",
        };
        let is_cluster = |arg: &&Arg| {
            dialect == Dialect::Posix && arg.is_option() && !arg.text.starts_with("--")
        };
        let spares = args
            .iter()
            .filter(is_cluster)
            .any(|arg| arg.text.contains(['n', 'b']))
            || args
                .iter()
                .any(|arg| arg.text == "--no-clobber" || arg.text.starts_with("--backup"));
        let mut sources = Valued::Only(valued).operands(args);
        let named_folder = values(args, "-t --target-directory")
            .pop()
            .filter(|_| !is_rsync);
        let Some(destination) = named_folder
            .as_ref()
            .or_else(|| sources.pop())
            .filter(|_| !spares)
        else {
            return;
        };
        let has_extension = |file: &Arg| {
            path::file_name(&file.text)
                .trim_start_matches('.')
                .contains('.')
        };
        let is_folder = named_folder.is_some()
            || sources.len() > 1
            || destination.text.ends_with(['/', '\\', '.', '~', ':']);
        for source in sources {
            let is_folder = is_folder
                || source.is_many()
                || (has_extension(source)
                    && !has_extension(destination)
                    && !path::file_name(&destination.text).starts_with('.'));
            let (from, mut to) = (self.resolve(source), self.resolve(destination));
            let spills = source.text.ends_with("/.") || (is_rsync && source.text.ends_with('/'));
            if is_folder && !spills {
                to = format!("{}/{}", to.trim_end_matches('/'), path::file_name(&from));
            }
            // A source that is not known leaves the destination as certain as it is written.
            let kind = if moves || is_folder {
                source.kind.max(destination.kind)
            } else {
                destination.kind
            };
            let operation = if moves {
                FileOp::new(from, FileAction::Move { to })
            } else {
                FileOp::new(to, FileAction::Copy { from })
            };
            self.push(
                Route::Transfer,
                kind,
                path::is_on_host(&destination.text),
                operation,
            );
        }
    }

    fn diff(&mut self, command: &Command, printed: Printed<'_>) {
        let cwd = self.step.cwd.as_deref().unwrap_or_default();
        let text = if printed.text.ends_with('\n') {
            printed.text.to_owned()
        } else {
            format!("{}\n", printed.text)
        };
        // Git's paths start at the repository's root, which is the folder or one above it.
        let resolve = |file: &str| {
            let roots = cwd
                .match_indices('/')
                .filter(|(at, _)| path::below(file, &cwd[at + 1..]).is_some());
            let root = roots
                .map(|(at, _)| &cwd[..at])
                .next()
                .filter(|_| file.matches('/').count() > 1);
            path::resolve(root.or(self.step.cwd.as_deref()), file)
        };
        let operations: Vec<FileOp> = parse_diff(&text)
            .iter()
            .filter_map(|diff| diff.printed(resolve))
            .collect();
        // Commits come before paths, and look like them. Against one, the new side is still the disk, but not between two.
        let is_printed = |word: &Arg| {
            let place = path::resolve(self.step.cwd.as_deref(), &word.text);
            operations.iter().any(|operation| {
                path::below(&operation.path, &place).is_some()
                    || path::match_glob(&place, &operation.path).is_some()
            })
        };
        let words = command
            .args
            .iter()
            .take_while(|arg| arg.text != "--")
            .filter(|arg| !arg.is_option())
            .skip(1);
        if words.take_while(|word| !is_printed(word)).count() > 1 {
            return;
        }
        for operation in operations {
            self.push(Route::Read, ArgKind::Literal, false, operation);
        }
    }
}

/// Whether a program that copies, moves or removes may leave a file alone, and still succeed.
fn may_skip(command: &Command) -> bool {
    let has_long = |start: &str| command.args.iter().any(|arg| arg.text.starts_with(start));
    let has_letter =
        |letters: &[char]| command.dialect == Dialect::Posix && command.has_letter(letters);
    let asks_or_compares =
        has_letter(&['i', 'I', 'u']) || has_long("--update") || has_long("--interactive");
    (command.is("cp mv rm") && asks_or_compares)
        || (command.is("git") && has_letter(&['k']))
        || command.has_arg("-Confirm")
}

/// Whether rsync still copies every file, and removes none, with this option.
fn copies_all(option: &Arg) -> bool {
    lists(
        "--archive --recursive --verbose --progress --checksum",
        &option.text,
    ) || option
        .text
        .chars()
        .skip(1)
        .all(|letter| "acghlopqrtvzP".contains(letter))
}

/// `git diff` of the files on disk, against the index or `HEAD`.
fn diffs_working_tree(command: &Command) -> bool {
    let mut words = command
        .args
        .iter()
        .map(|arg| arg.text.as_str())
        .skip_while(|word| *word == "--no-pager");
    let is_harmless = |word: &str| match word.strip_prefix('-') {
        Some(option) => {
            option.starts_with('U')
                || [
                    "-no-color",
                    "-no-ext-diff",
                    "-stat",
                    "-color=never",
                    "p",
                    "-patch",
                ]
                .contains(&option)
                || option.starts_with("-unified")
        }
        None => {
            word == "HEAD"
                || (word.contains(['.', '/'])
                    && !word.contains("..")
                    && !word.contains(['^', ':'])
                    && !word.starts_with("origin/")
                    && !word.starts_with("upstream/"))
        }
    };
    command.is("git")
        && words.next() == Some("diff")
        && words.take_while(|word| *word != "--").all(is_harmless)
}

fn prints_other_diffs(command: &Command) -> bool {
    let has_patches = command.has_arg("diff show format-patch")
        || (command.has_arg("log stash") && command.has_arg("-p --patch"));
    command.is("git gh")
        && has_patches
        && !command.has_arg("--stat --name-only --name-status --check --numstat")
        && !diffs_working_tree(command)
}

fn shown(lines: Lines, Printed { text, fidelity }: Printed<'_>) -> Content {
    let text = memmem::find(text.as_bytes(), b"\nShell cwd was reset to ")
        .map_or(text, |end| &text[..end]);
    if EMPTY_OUTPUTS.contains(&text.trim()) {
        return Content::Present;
    }
    let cut = CUT_MARKS
        .iter()
        .filter_map(|mark| memmem::find(text.as_bytes(), mark.as_bytes()))
        .min();
    let text = cut.map_or(text, |cut| {
        &text[..text[..cut].rfind('\n').map_or(0, |end| end + 1)]
    });
    let (mut text, fidelity) = match numbered_lines(text).filter(|_| lines.are_numbered) {
        Some(numbered) => (
            numbered.text + "\n",
            Fidelity {
                hides_final_newline: true,
                ..fidelity
            },
        ),
        None if lines.are_numbered || text.is_empty() => return Content::Present,
        None => (text.to_owned(), fidelity),
    };
    if fidelity.hides_final_newline && !text.ends_with('\n') {
        text.push_str(if text.contains("\r\n") && !text.ends_with('\r') {
            "\r\n"
        } else {
            "\n"
        });
    }
    // A tool that trims the output may have taken empty lines from its end, so a range seems shorter than it was.
    let slack = if fidelity.hides_final_newline { 3 } else { 0 };
    match lines.limit {
        // Some agents keep the start of a long output, and some its end.
        _ if cut.is_some() => Content::shown(
            text,
            Extent::Window {
                first_line: None,
                total_lines: None,
            },
            fidelity,
        ),
        Some(limit) if text.lines().count() + slack >= limit as usize => {
            Content::lines(text, lines.first, End::Unknown, fidelity)
        }
        _ => Content::lines(text, lines.first, End::Reached, fidelity),
    }
}
