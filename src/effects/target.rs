//! What a matching step acts on.

use serde::{Deserialize, Serialize};

use super::selector::{Scope, Selector};
use crate::dictionary::{Dictionary, Matched, PathClass, Targets};
use crate::model::glob::GlobStyle;
use crate::model::{TranscriptPath, path, vocabulary};
use crate::shell::{self, Arg, ArgKind, Command, Step};

vocabulary! {
    TargetKind, "target kind" {
        Path = "path",
        /// Every path that matches.
        Glob = "glob",
        /// Uncommitted work anywhere in the repository that this folder is in.
        Tree = "tree",
        /// A path on another host or in a container.
        Remote = "remote",
        /// A path with a part whose value the transcript does not show.
        Unresolved = "unresolved",
        /// A branch, a table or a resource.
        Name = "name",
    }
}

impl TargetKind {
    /// The words before a target's value, for people.
    pub fn introduction(self) -> &'static str {
        match self {
            Self::Path | Self::Name => "",
            Self::Glob => "files that match ",
            Self::Tree => "all of the repository at ",
            Self::Remote => "on another host or in a container: ",
            Self::Unresolved => "a path that the transcript does not spell out: ",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub kind: TargetKind,
    pub value: String,
}

impl Target {
    pub fn path(path: &str) -> Self {
        Self {
            kind: TargetKind::Path,
            value: path.to_owned(),
        }
    }

    /// The paths of a selector, as they are shown to people.
    pub fn of(selector: &Selector) -> Self {
        let kind = match selector.scope {
            Scope::Path => TargetKind::Path,
            Scope::Glob(_) => TargetKind::Glob,
            Scope::Repository | Scope::Names(_) => TargetKind::Tree,
            Scope::Unknown(_) => TargetKind::Unresolved,
            Scope::Remote => TargetKind::Remote,
        };
        Self {
            kind,
            value: selector.text(),
        }
    }

    /// The paths that it stands for, where its step is not at hand, as for an imported hit. None for a name.
    pub fn selector(&self) -> Option<Selector> {
        Some(match self.kind {
            TargetKind::Path => Selector::path(TranscriptPath::new(&self.value)),
            TargetKind::Glob if self.value.contains("**") => {
                Selector::glob(&self.value, GlobStyle::Listing)
            }
            TargetKind::Glob => Selector::glob(&self.value, GlobStyle::Shell),
            TargetKind::Tree => Selector::repository(TranscriptPath::new(&self.value)),
            TargetKind::Unresolved => Selector::unknown(&self.value, None),
            TargetKind::Remote => Selector {
                root: TranscriptPath::new(&self.value),
                scope: Scope::Remote,
            },
            TargetKind::Name => return None,
        })
    }

    /// Whether the local file or folder is known to lie within it.
    pub fn holds(&self, path: &str) -> bool {
        let covers = |selector: Selector| {
            selector
                .covers(&TranscriptPath::new(path), &())
                .is_possible()
        };
        self.kind != TargetKind::Unresolved && self.selector().is_some_and(covers)
    }
}

/// Keeps `limit` targets, of which the last stands for all that had to go: unknown files in the folder that holds them.
pub fn cap(targets: &mut Vec<Target>, limit: usize) {
    if targets.len() <= limit {
        return;
    }
    let rest = targets.split_off(limit - 1);
    let holds_all = |folder: &&str| {
        rest.iter()
            .all(|target| path::below(&target.value, folder).is_some())
    };
    let first = &rest[0].value;
    let folder = first
        .rmatch_indices('/')
        .map(|(end, _)| &first[..end])
        .find(holds_all);
    targets.push(Target {
        kind: TargetKind::Unresolved,
        value: format!(
            "{}$(…)",
            folder
                .map(|folder| format!("{folder}/"))
                .unwrap_or_default()
        ),
    });
}

/// A target, with what is needed to weigh it.
#[derive(Debug, Clone)]
pub(super) struct ResolvedTarget {
    pub target: Target,
    is_many: bool,
}

impl ResolvedTarget {
    pub fn name(text: &str) -> Self {
        Self {
            target: Target {
                kind: TargetKind::Name,
                value: text.to_owned(),
            },
            is_many: false,
        }
    }

    pub fn path(arg: &Arg, cwd: Option<&str>, step: &Step) -> Self {
        let (kind, value) = kind_of_path(arg, cwd, step);
        Self {
            target: Target { kind, value },
            is_many: arg.is_many(),
        }
    }

    pub fn is(&self, class: PathClass, dictionary: &Dictionary, base: Option<&str>) -> bool {
        match (class, self.target.kind) {
            (_, TargetKind::Name) => false,
            (PathClass::Many, _) => self.is_many,
            (PathClass::Routine | PathClass::RoutineInCompany, TargetKind::Unresolved) => false,
            _ => dictionary.paths.holds(class, &self.target.value, base),
        }
    }
}

/// The path that a word of a step leads to from `cwd`, and how much of it is known.
pub(super) fn kind_of_path(arg: &Arg, cwd: Option<&str>, step: &Step) -> (TargetKind, String) {
    let is_on_host = path::is_on_host(&arg.text);
    let value = if is_on_host {
        arg.text.clone()
    } else {
        path::resolve(cwd, &arg.text)
    };
    let kind = match arg.kind {
        // A `$` in a literal was quoted, and is a part of the name.
        _ if value.matches('$').count() > arg.text.matches('$').count()
            || (value.contains('$')
                && (arg.kind != ArgKind::Literal || arg.text.starts_with('$'))) =>
        {
            TargetKind::Unresolved
        }
        _ if step.remote || is_on_host => TargetKind::Remote,
        ArgKind::Literal => TargetKind::Path,
        ArgKind::Glob => TargetKind::Glob,
        _ => TargetKind::Unresolved,
    };
    (kind, value)
}

pub(super) fn of_command(
    targets: Targets,
    command: &Command,
    matched: &Matched<'_>,
    cwd: Option<&str>,
    step: &Step,
) -> Vec<ResolvedTarget> {
    let paths = |args: &[&Arg]| {
        args.iter()
            .filter(|arg| !arg.text.is_empty())
            .map(|arg| ResolvedTarget::path(arg, cwd, step))
            .collect()
    };
    // Git expands a quoted `*` itself, and lets it cross folders.
    let pathspecs = |args: &[&Arg]| {
        let widened = |arg: &&Arg| match arg.text.rsplit_once('/').unwrap_or((".", &arg.text)) {
            (folder, name) if arg.kind == ArgKind::Literal && name.contains('*') => {
                Arg::new(format!("{folder}/**/{name}"), ArgKind::Glob)
            }
            _ => Arg::clone(arg),
        };
        paths(
            &args
                .iter()
                .map(widened)
                .collect::<Vec<_>>()
                .iter()
                .collect::<Vec<_>>(),
        )
    };
    let rest = matched.rest.as_slice();
    match targets {
        Targets::Names => rest
            .iter()
            .map(|arg| ResolvedTarget::name(&arg.text))
            .collect(),
        Targets::FirstPath => paths(&rest[..rest.len().min(1)]),
        Targets::LastPath => paths(&rest[rest.len().saturating_sub(1)..]),
        Targets::MatchedPath => {
            let value = matched.found.map(|arg| {
                Arg::new(
                    arg.text
                        .split_once('=')
                        .map_or(arg.text.as_str(), |(_, value)| value),
                    arg.kind,
                )
            });
            // `cp /dev/sda disk.img` only reads the device.
            let is_source =
                command.is_any(&["cp", "ddrescue"]) && matched.found == rest.first().copied();
            if is_source {
                paths(&[])
            } else {
                paths(value.as_ref().as_slice())
            }
        }
        Targets::Pathspecs => match (&matched.after_dashes, matched.found) {
            (Some(after), _) => pathspecs(after),
            (None, found) => {
                pathspecs(&rest[rest.iter().position(|arg| Some(*arg) == found).unwrap_or(0)..])
            }
        },
        Targets::Listed => paths(&shell::listed(command).iter().collect::<Vec<_>>()),
        Targets::Paths => paths(rest),
        Targets::PathsOrTree if !rest.is_empty() => pathspecs(rest),
        Targets::Tree | Targets::PathsOrTree => {
            let mut tree = ResolvedTarget::path(&Arg::literal("."), cwd, step);
            if tree.target.kind == TargetKind::Path {
                tree.target.kind = TargetKind::Tree;
            }
            vec![tree]
        }
    }
}
