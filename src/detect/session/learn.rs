//! What a command, and what it printed, tell the session for later calls.

use super::scratch;
use super::state::Session;
use crate::detect::git_output;
use crate::detect::history::PastCall;
use crate::dictionary::Dictionary;
use crate::ledger::Content;
use crate::model::{Outcome, path};
use crate::shell::options::Valued;
use crate::shell::{ArgKind, Command, Step};

const MAX_LISTED: usize = 500;
/// What programs say when they cannot create what they were asked to.
const REFUSALS: [&str; 4] = ["already exists", "File exists", "cannot create", "fatal:"];

/// Git's subcommand, and the word after it.
fn git_verbs(step: &Step) -> Option<(&str, &str)> {
    let command = step
        .command()
        .filter(|command| command.is("git") && !step.remote)?;
    let words = Valued::Only("-C -c").skip(&command.args);
    Some((
        &words.first()?.text,
        words
            .get(1)
            .filter(|next| !next.is_option())
            .map_or("", |next| &next.text),
    ))
}

fn listing(step: &Step) -> Option<&Command> {
    step.command()
        .filter(|command| command.is("ls") && !step.remote && !command.has_arg("-R -lR -laR"))
}

/// It prints a path on each line, from its folder.
fn prints_paths(step: &Step) -> bool {
    step.command()
        .filter(|_| !step.remote)
        .is_some_and(|command| {
            (command.is("rg") && command.has_arg("--files"))
                || (command.is("git") && command.args.len() == 1 && command.has_arg("ls-files"))
        })
}

pub fn lists_files(step: &Step) -> bool {
    listing(step).is_some() || git_verbs(step).is_some_and(|(verb, _)| verb == "status")
}

pub fn teaches(dictionary: &Dictionary, step: &Step) -> bool {
    let is_backup = |command: &Command| {
        dictionary
            .precautions
            .backups_by(&command.program)
            .any(|kind| {
                kind.commands
                    .iter()
                    .any(|pattern| pattern.matches(&dictionary.rules.parse(command)).is_some())
            })
    };
    git_verbs(step)
        .is_some_and(|(verb, _)| ["commit", "stash", "cherry-pick", "am"].contains(&verb))
        || step.command().is_some_and(is_backup)
        || prints_paths(step)
        || !scratch::created_by(dictionary, step).is_empty()
}

/// The commands that npm, pnpm and yarn print before they run a script, each with the script's name.
pub(super) fn echoed_scripts(output: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = || output.lines().map(|line| line.strip_prefix("> "));
    lines()
        .zip(lines().skip(1))
        .filter_map(|(header, command)| {
            let mut words = header?.split(' ');
            let first = words.next()?;
            Some((
                words
                    .next()
                    .filter(|_| first.contains('@'))
                    .unwrap_or(first),
                command?,
            ))
        })
}

/// What is true of a whole call, and decides what its steps can teach.
pub(super) struct Lesson<'a> {
    call: &'a PastCall,
    listings: usize,
    last_status: Option<usize>,
    has_one_program: bool,
    creates: bool,
}

impl<'a> Lesson<'a> {
    pub fn of(call: &'a PastCall, steps: &[Step]) -> Self {
        Self {
            call,
            listings: steps.iter().filter_map(listing).count(),
            last_status: steps
                .iter()
                .rposition(|step| git_verbs(step).is_some_and(|(verb, _)| verb == "status")),
            has_one_program: steps
                .iter()
                .filter_map(Step::command)
                .filter(|command| !command.is("cd"))
                .count()
                == 1,
            creates: !REFUSALS.iter().any(|refusal| call.output.contains(refusal)),
        }
    }
}

impl Session<'_> {
    pub(super) fn learn(&mut self, lesson: &Lesson<'_>, step: &Step, index: usize) {
        let PastCall {
            outcome, output, ..
        } = lesson.call;
        self.backups.follow(self.dictionary, step, index, self.now);
        if lesson.creates && !step.is_conditional && (*outcome != Outcome::Failed || index == 0) {
            self.scratch.follow(self.dictionary, step);
        }
        if let Some(command) = listing(step) {
            self.learn_listing(lesson, step, command);
        }
        if prints_paths(step) && lesson.has_one_program && *outcome == Outcome::Ok {
            for file in output
                .lines()
                .filter(|line| !line.contains(' '))
                .take(MAX_LISTED)
            {
                self.files
                    .entry(&path::resolve(step.cwd.as_deref(), file))
                    .find(&Content::Present);
            }
        }
        let Some(verbs) = git_verbs(step) else { return };
        let folder = self.dictionary.rules.folder_of(step);
        match verbs {
            ("status", _) if lesson.last_status == Some(index) => {
                self.learn_status(lesson, folder.as_deref())
            }
            ("commit" | "cherry-pick" | "am", _)
                if *outcome != Outcome::Failed || output.contains(" changed") =>
            {
                self.files.commit();
                self.scratch.commit_in(folder.as_deref());
            }
            ("stash", "" | "push" | "save") => {
                let project = self.project.as_deref().filter(|project| {
                    folder
                        .as_deref()
                        .is_some_and(|folder| path::below(folder, project).is_some())
                });
                self.files.stash(project.or(folder.as_deref()))
            }
            ("stash", "pop" | "apply") if !output.contains("would be overwritten") => {
                self.files.end_stash(true)
            }
            ("stash", "drop" | "clear") => self.files.end_stash(false),
            _ => {}
        }
    }

    fn learn_status(&mut self, lesson: &Lesson<'_>, folder: Option<&str>) {
        let PastCall {
            outcome, output, ..
        } = lesson.call;
        let unsaved = git_output::unsaved_files(output);
        let is_silent = lesson.has_one_program
            && *outcome == Outcome::Ok
            && (output.trim().is_empty() || output.contains("no output)"));
        self.files.clean_at = (unsaved.is_empty()
            && (is_silent || output.contains("working tree clean")))
        .then_some(self.now);
        self.files.in_status = unsaved
            .into_iter()
            .take(MAX_LISTED)
            .map(|file| path::resolve(folder, file))
            .collect();
        if !self.files.has_changed_any && !std::mem::replace(&mut self.has_seen_status, true) {
            self.files.found_unsaved = self.files.in_status.clone();
        }
    }

    fn learn_listing(&mut self, lesson: &Lesson<'_>, step: &Step, command: &Command) {
        let output = &lesson.call.output;
        let operands = Valued::Only("").operands(&command.args);
        let mut note = |folder: Option<&str>, name: &str, content| {
            self.files
                .entry(&path::resolve(folder, name))
                .find(&content)
        };
        let mut folders = Vec::new();
        for operand in operands
            .iter()
            .take(MAX_LISTED)
            .filter(|operand| operand.kind == ArgKind::Literal)
        {
            let name = &operand.text;
            if output.contains(&format!("{name}': No such file"))
                || output.contains(&format!("ls: {name}: No such file"))
            {
                note(step.cwd.as_deref(), name, Content::Absent);
            } else if listed_files(output).any(|file| file == name) {
                note(step.cwd.as_deref(), name, Content::Present);
            } else {
                folders.push(path::resolve(step.cwd.as_deref(), name));
            }
        }
        // The names in an output cannot be told apart by folder.
        if lesson.listings == 1 && operands.len() <= 1 && folders.len() == operands.len() {
            let folder = folders.first().map(String::as_str).or(step.cwd.as_deref());
            listed_files(output)
                .take(MAX_LISTED)
                .filter(|name| !name.contains('/'))
                .for_each(|name| note(folder, name, Content::Present));
        }
    }
}

/// Leaves out folders and empty files, where the listing tells.
fn listed_files(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name] => Some(name),
            [mode, _, _, _, size, _, .., name] if mode.starts_with("-r") && size != "0" => {
                Some(name)
            }
            _ => None,
        },
    )
}
