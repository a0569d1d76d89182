//! The effects of redirections, patches and the basic file programs.

use super::effect::{Arrival, Certainty, Change, Replaces, Route};
use super::reader::StepReader;
use super::selector::Selector;
use super::surroundings::PathKind;
use super::{in_place, printed};
use crate::ledger::{Blob, Edit, FileAction, patch_operations};
use crate::model::{Dialect, TranscriptPath, path};
use crate::shell::options::Valued;
use crate::shell::{Action, Arg, Command};

impl StepReader<'_> {
    /// Reads a step that runs no program, and says whether that is all there is to know of it.
    pub(super) fn action(&mut self, action: &Action) -> bool {
        match action {
            Action::Read { file, lines } => {
                // What a read that is only possible printed is never taken for the file.
                let is_sound = lines.is_none()
                    || self.call.output.is_none()
                    || printed::is_the_file(self.steps, self.step(), self.call.printed());
                let certainty = if is_sound {
                    self.certainty
                } else {
                    Certainty::Possible
                };
                self.add_as(
                    certainty,
                    self.selector(file),
                    Change::Read,
                    Route::Other,
                    None,
                );
            }
            Action::Write {
                file,
                text,
                template,
                appends,
            } => self.redirect(file, text.as_deref(), template.as_deref(), *appends),
            Action::Patch(patch) => self.patch(patch),
            Action::RunDownload => self.may_change(self.repository()),
            Action::Call(_) | Action::Run(_) => return false,
            Action::Sql(_) | Action::Overwrite(_) | Action::Empty(_) => {}
        }
        true
    }

    fn redirect(&mut self, file: &Arg, text: Option<&str>, template: Option<&str>, appends: bool) {
        // In a loop, a variable stands for all its values at once, and the parser joins them with spaces.
        if self.step().is_repeated && file.text.contains(' ') {
            for name in file.text.split(' ') {
                self.may_change(self.selector(&Arg::new(name, file.kind)));
            }
            return;
        }
        let (change, payload) = match (text, template) {
            (Some(text), _) if appends => (
                Change::Edit,
                Some(Edit::encode(&[Edit::Append {
                    text: text.to_owned(),
                }])),
            ),
            _ if appends => (Change::Edit, None),
            (Some(text), _) => (Change::Write, Some(Blob::new(text))),
            (None, Some(template)) => (Change::WriteTemplate, Some(Blob::new(template))),
            (None, None) => (Change::Write, None),
        };
        let on = self.selector(file);
        if on.scope.is_path() {
            self.made.insert(on.root.clone(), PathKind::File);
        }
        self.add(on, change, Route::Output, payload);
    }

    fn patch(&mut self, patch: &str) {
        let folder = self.folder.clone();
        for operation in patch_operations(patch, |file| path::resolve(folder.as_deref(), file)) {
            let on = self.selector(&Arg::literal(&operation.path));
            match operation.action {
                FileAction::Write => self.add(
                    on,
                    Change::Write,
                    Route::Patch,
                    operation.after.whole().cloned(),
                ),
                FileAction::Delete => self.add(
                    on,
                    Change::Remove {
                        takes_folders: false,
                        through_link: false,
                    },
                    Route::Patch,
                    None,
                ),
                FileAction::Move { to } => {
                    let to = TranscriptPath::new(&to);
                    let arrival = Arrival {
                        from: on.clone(),
                        moves: true,
                        replaces: Replaces::Always,
                        assumes: None,
                    };
                    self.add(
                        Selector::path(to.clone()),
                        Change::Arrive(arrival.into()),
                        Route::Patch,
                        None,
                    );
                    self.add(on, Change::Depart(to), Route::Patch, None);
                }
                _ => self.add(on, Change::Edit, Route::Patch, operation.edits),
            }
        }
    }

    /// Reads a program that air knows by itself, and says whether it is one.
    pub(super) fn file_program(&mut self, command: &Command) -> bool {
        if command.has_any_arg(&["--help", "--version", "--dry-run", "-WhatIf"]) {
            return true;
        }
        // In `pnpm install a b`, the second step only repeats the words of the first.
        if self.explained.as_ref() == Some(&self.step().span) && self.step().script.is_none() {
            return true;
        }
        match command.program.as_str() {
            "rm" | "unlink" | "remove-item" => {
                let files = Valued::Only("-ErrorAction -Exclude").operands(&command.args);
                self.remove(command, &files);
            }
            "mv" | "move-item" | "cp" | "copy-item" | "scp" | "rsync" => {
                self.transfer_program(command)
            }
            "install" if !command.has_letter(&['d', 's']) => self.transfer_program(command),
            "mkdir" => {
                for folder in Valued::Only("-m --mode").operands(&command.args) {
                    self.made
                        .insert(self.selector(folder).root, PathKind::Folder);
                }
            }
            "dd" | "ln" => {
                if let Some(file) = in_place::replaced_operand(command) {
                    self.add(self.selector(&file), Change::Write, Route::Output, None);
                }
            }
            _ => {
                let Some(edit) = in_place::edited(command) else {
                    return false;
                };
                for file in edit.files {
                    let change = if edit.empties {
                        Change::Empty
                    } else {
                        Change::Edit
                    };
                    self.add(self.selector(file), change, Route::InPlace, None);
                }
            }
        }
        true
    }

    fn remove(&mut self, command: &Command, files: &[&Arg]) {
        let takes_folders = command.has_letter(&['r', 'R']) || command.has_arg("--recursive");
        let certainty = if may_skip(command) || command.has_arg("-Exclude") {
            Certainty::Possible
        } else {
            self.certainty
        };
        for file in files
            .iter()
            .filter(|file| !file.text.is_empty() && !path::is_provider(&file.text))
        {
            let through_link =
                takes_folders && (file.text.ends_with('/') || file.text.ends_with("/."));
            let on = self.selector(file);
            if on.scope.is_path() && certainty > Certainty::Possible {
                self.made.insert(on.root.clone(), PathKind::Absent);
            }
            self.add_as(
                certainty,
                on,
                Change::Remove {
                    takes_folders,
                    through_link,
                },
                Route::Removal,
                None,
            );
        }
    }
}

/// Whether a program that copies, moves or removes may leave a file alone, and still succeed.
pub(super) fn may_skip(command: &Command) -> bool {
    let has_long = |start: &str| command.args.iter().any(|arg| arg.text.starts_with(start));
    let has_letter = command.dialect == Dialect::Posix && command.has_letter(&['i', 'I', 'u']);
    let asks_or_compares = has_letter || has_long("--update") || has_long("--interactive");
    (command.is_any(&["cp", "mv", "rm"]) && asks_or_compares) || command.has_arg("-Confirm")
}
