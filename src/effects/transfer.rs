//! The effects of copying and moving.
//!
//! `mv a b` renames `a`, unless `b` is a folder, when it puts `a` inside. The command alone does not tell which. So the
//! surroundings are asked, and where they do not know, the step has an effect for each reading.

use super::effect::{Arrival, Assumption, Certainty, Change, Replaces, Route};
use super::files::may_skip;
use super::reader::StepReader;
use super::selector::{Scope, Selector};
use super::surroundings::PathKind;
use crate::model::glob::{Glob, GlobStyle};
use crate::model::{Dialect, TranscriptPath, path};
use crate::shell::options::{Valued, values};
use crate::shell::{Arg, Command};

pub(super) struct Transfer<'a> {
    pub sources: Vec<&'a Arg>,
    pub destination: Arg,
    /// An option says whether the destination is a folder.
    pub is_into_folder: Option<bool>,
    /// A source that ends in a slash stands for its contents, as it does for rsync.
    pub slash_spills: bool,
    pub moves: bool,
    pub replaces: Replaces,
    pub certainty: Certainty,
}

/// Where a source goes.
enum Destination {
    /// It takes the destination's own path.
    File,
    Folder,
    Either {
        is_likely_folder: bool,
    },
}

impl StepReader<'_> {
    pub(super) fn transfer_program(&mut self, command: &Command) {
        let args = &command.args;
        let is_rsync = command.is("rsync");
        let valued = match command.program.as_str() {
            "scp" => "-S -P -o -F -J -i",
            "install" => "-t --target-directory -S -m --mode -o --owner -g --group",
            "rsync" => {
                "-e --rsh --exclude --include --filter -f --exclude-from --files-from --backup-dir"
            }
            _ => "-t --target-directory -S",
        };
        let mut sources = Valued::Only(valued).operands(args);
        let named_folder = if is_rsync {
            None
        } else {
            values(args, "-t --target-directory").pop()
        };
        let has_letter =
            |letter: char| command.dialect == Dialect::Posix && command.has_letter(&[letter]);
        let is_into_folder = if named_folder.is_some() {
            Some(true)
        } else if has_letter('T') {
            Some(false)
        } else {
            None
        };
        let Some(destination) = named_folder.or_else(|| sources.pop().cloned()) else {
            return;
        };
        if is_rsync && !args.iter().filter(|arg| arg.is_option()).all(copies_all) {
            if !has_letter('n') {
                self.may_change(self.selector(&destination));
            }
            return;
        }
        let replaces = if has_letter('n') || command.has_arg("--no-clobber") {
            Replaces::Never
        } else if has_letter('b') || args.iter().any(|arg| arg.text.starts_with("--backup")) {
            Replaces::AfterBackup
        } else {
            Replaces::Always
        };
        let is_optional = may_skip(command) || replaces == Replaces::Never;
        self.transfer(&Transfer {
            sources,
            destination,
            is_into_folder,
            slash_spills: is_rsync,
            moves: command.is_any(&["mv", "move-item"]),
            replaces,
            certainty: if is_optional {
                Certainty::Possible
            } else {
                self.certainty
            },
        });
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer<'_>) {
        // In a loop, a variable stands for all its values at once, so sources and destinations cannot be told apart.
        if self.step().is_repeated && transfer.sources.len() > 1 {
            for word in &transfer.sources {
                self.may_change(self.selector(word));
            }
        }
        let destination = self.selector(&transfer.destination);
        for source in &transfer.sources {
            let from = self.selector(source);
            let inside = place_inside(&destination, &from);
            let readings = match self.destination_of(transfer, source, &from, &destination) {
                Destination::File => vec![(destination.clone(), None)],
                Destination::Folder => vec![(inside, None)],
                Destination::Either { is_likely_folder } => {
                    let assume = |is_folder| {
                        Some(Assumption {
                            is_folder,
                            is_likely: is_folder == is_likely_folder,
                        })
                    };
                    vec![(destination.clone(), assume(false)), (inside, assume(true))]
                }
            };
            let mut likely_place = destination.root.clone();
            for (on, assumes) in readings {
                let arrival = Arrival {
                    from: from.clone(),
                    moves: transfer.moves,
                    replaces: transfer.replaces,
                    assumes,
                };
                if arrival.is_likely() {
                    likely_place = TranscriptPath::new(&on.text());
                }
                self.arrive(on, arrival, transfer.certainty);
            }
            if transfer.moves && !from.names(&likely_place) {
                if from.scope.is_path() && transfer.certainty > Certainty::Possible {
                    self.made.insert(from.root.clone(), PathKind::Absent);
                }
                self.add_as(
                    transfer.certainty,
                    from,
                    Change::Depart(likely_place),
                    Route::Transfer,
                    None,
                );
            }
        }
    }

    fn arrive(&mut self, on: Selector, arrival: Arrival, certainty: Certainty) {
        if arrival.from == on {
            return;
        }
        if on.scope.is_path() {
            match self.kind_of(&arrival.from.root) {
                Some(kind @ (PathKind::File | PathKind::Folder))
                    if arrival.assumes.is_none() && arrival.from.scope.is_path() =>
                {
                    self.made.insert(on.root.clone(), kind);
                }
                _ => _ = self.made.remove(&on.root),
            }
            if arrival.replaces == Replaces::AfterBackup {
                let backups = Glob::new(&format!("{}*~", on.root.name()), GlobStyle::Listing);
                self.may_change(Selector {
                    root: on.root.parent(),
                    scope: Scope::Glob(backups),
                });
            }
        }
        self.add_as(
            certainty,
            on,
            Change::Arrive(arrival.into()),
            Route::Transfer,
            None,
        );
    }

    fn kind_of(&self, place: &TranscriptPath) -> Option<PathKind> {
        self.made
            .get(place)
            .copied()
            .or_else(|| self.surroundings.kind_of(place))
    }

    fn destination_of(
        &self,
        transfer: &Transfer<'_>,
        source: &Arg,
        from: &Selector,
        to: &Selector,
    ) -> Destination {
        let spills = source.text == "."
            || source.text.ends_with("/.")
            || (transfer.slash_spills && source.text.ends_with('/'));
        if spills || transfer.is_into_folder == Some(false) {
            return Destination::File;
        }
        let source_kind = self.kind_of(&from.root);
        let written = &transfer.destination.text;
        let must_be_folder =
            transfer.is_into_folder == Some(true) || transfer.sources.len() > 1 || source.is_many();
        match self.kind_of(&to.root) {
            _ if must_be_folder => Destination::Folder,
            Some(PathKind::Folder) if to.scope.is_path() => Destination::Folder,
            // `mv old/ new/` renames a folder if there is no `new`.
            Some(PathKind::Absent) if source_kind == Some(PathKind::Folder) => Destination::File,
            _ if written.ends_with(['/', '\\', ':'])
                || matches!(path::file_name(written), "." | ".." | "~") =>
            {
                Destination::Folder
            }
            Some(PathKind::File | PathKind::Absent) if to.scope.is_path() => Destination::File,
            _ if has_extension(written)
                && (has_extension(&source.text) || source_kind == Some(PathKind::File)) =>
            {
                Destination::File
            }
            _ => {
                let name = path::file_name(written);
                let is_draft_of_it = path::file_name(&source.text).starts_with(&format!("{name}."));
                let is_likely_folder = has_extension(&source.text)
                    && !has_extension(name)
                    && !name.starts_with('.')
                    && !is_draft_of_it;
                Destination::Either { is_likely_folder }
            }
        }
    }
}

/// Where the paths of `source` land in `folder`.
fn place_inside(folder: &Selector, source: &Selector) -> Selector {
    let name = match &source.scope {
        Scope::Unknown(_) => "$(…)".to_owned(),
        _ => path::file_name(&source.text()).to_owned(),
    };
    let whole = format!("{}/{name}", folder.text().trim_end_matches('/'));
    match (&folder.scope, &source.scope) {
        (Scope::Remote, _) => Selector {
            root: TranscriptPath::new(&whole),
            scope: Scope::Remote,
        },
        (Scope::Path, Scope::Path | Scope::Remote) => Selector::path(folder.root.join(&name)),
        (Scope::Path, Scope::Glob(glob)) => {
            let names = Glob {
                pattern: name,
                ..glob.clone()
            };
            Selector {
                root: folder.root.clone(),
                scope: Scope::Glob(names),
            }
        }
        (Scope::Glob(_), _) => Selector::glob(&whole, GlobStyle::Listing),
        _ => Selector::unknown(&whole, Some(&folder.root)),
    }
}

fn has_extension(file: &str) -> bool {
    let name = path::file_name(file).trim_start_matches('.');
    // `v1.2` and `conf.d` are names of folders.
    name.rsplit_once('.')
        .is_some_and(|(_, ending)| ending != "d" && ending.contains(char::is_alphabetic))
}

/// Whether rsync still copies every file, and removes none, with this option.
fn copies_all(option: &Arg) -> bool {
    [
        "--archive",
        "--recursive",
        "--verbose",
        "--progress",
        "--checksum",
    ]
    .contains(&option.text.as_str())
        || option
            .text
            .chars()
            .skip(1)
            .all(|letter| "acghlopqrtvzP".contains(letter))
}
