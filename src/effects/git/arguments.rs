//! The one parser of git's arguments. `programs.toml` says which of its options take a value.

use super::{HeadMove, Ignored, Source};
use crate::dictionary::{Dictionary, Parsed};
use crate::shell::options::values;
use crate::shell::{Arg, Step};

/// The options that leave the output of `git diff` a patch of the whole change.
const PLAIN_DIFF_OPTIONS: [&str; 8] = [
    "--no-pager",
    "--no-color",
    "--color=never",
    "--no-ext-diff",
    "--binary",
    "--stat",
    "--patch",
    "-p",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Git {
    pub verb: String,
    /// The words after the verb that are not options or their values.
    pub operands: Vec<Arg>,
    pub prints: Prints,
    pub(in crate::effects) act: Act,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Prints {
    /// The changed and untracked files.
    Status,
    /// Each tracked file on a line.
    Files,
    /// A patch of the files on disk, against the index or one commit.
    Diff(DiffForm),
    /// Any other patch.
    Patches,
    /// Commits that may have been lost.
    Reflog,
    /// The files that `git clean` removes.
    Cleaned,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiffForm {
    /// It is against `HEAD`, so it holds the staged changes too.
    pub includes_staged: bool,
    /// Paths, or perhaps commits that look like paths.
    pub before_dashes: Vec<Arg>,
    pub after_dashes: Vec<Arg>,
}

/// What a command does to the work tree, the index and the stashes. An empty list of paths stands for all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::effects) enum Act {
    Nothing,
    Stage {
        paths: Vec<Arg>,
        untracked: bool,
    },
    Unstage {
        paths: Vec<Arg>,
    },
    Commit {
        paths: Vec<Arg>,
        all: bool,
    },
    Stash {
        paths: Vec<Arg>,
        untracked: bool,
        is_partial: bool,
    },
    Unstash {
        position: usize,
        drops: bool,
    },
    DropStash {
        position: Option<usize>,
    },
    Discard {
        paths: Vec<Arg>,
        source: Source,
        head: HeadMove,
        is_partial: bool,
    },
    Clean {
        paths: Vec<Arg>,
        /// The patterns of `-e`.
        spared: Vec<Arg>,
        folders: bool,
        ignored: Ignored,
    },
    Switch,
    MoveHead,
    Move {
        may_skip: bool,
    },
    Remove {
        takes_folders: bool,
    },
    Create(Arg),
    /// The dictionaries say whether it changes files.
    Other,
}

impl Git {
    /// None unless the step runs git.
    pub(in crate::effects) fn of(dictionary: &Dictionary, step: &Step) -> Option<Self> {
        let command = step.command().filter(|command| command.is("git"))?;
        let parsed = dictionary.rules.parse(command);
        let mut words = parsed.operands().cloned();
        let verb = words.next().map(|verb| verb.text).unwrap_or_default();
        let operands: Vec<Arg> = words.collect();
        let arguments = Arguments {
            dictionary,
            parsed: &parsed,
            operands: &operands,
        };
        let act = if verb.is_empty() || dictionary.rules.is_preview(&parsed) {
            Act::Nothing
        } else {
            arguments.act(&verb)
        };
        let prints = arguments.prints(&verb, &act);
        Some(Self {
            verb,
            operands,
            prints,
            act,
        })
    }

    /// The paths that it puts back from git.
    pub fn discarded_paths(&self) -> &[Arg] {
        match &self.act {
            Act::Discard { paths, .. } => paths,
            _ => &[],
        }
    }

    /// Whether it takes files from the index, which it leaves as it is.
    pub fn copies_from_index(&self) -> bool {
        matches!(
            self.act,
            Act::Discard {
                source: Source::Index,
                ..
            }
        )
    }

    /// Whether it is a hard reset to another commit than the one that is checked out.
    pub fn resets_branch(&self) -> bool {
        matches!(
            self.act,
            Act::Discard {
                head: HeadMove::Resets,
                ..
            }
        )
    }
}

struct Arguments<'a> {
    dictionary: &'a Dictionary,
    parsed: &'a Parsed<'a>,
    operands: &'a [Arg],
}

impl Arguments<'_> {
    fn has(&self, options: &str) -> bool {
        self.parsed.has(options)
    }

    /// The operands before `--` and those after it, if it is there.
    fn around_dashes(&self) -> Option<(&[Arg], &[Arg])> {
        self.operands
            .split_at_checked(self.parsed.dashes()?.checked_sub(1)?)
    }

    /// The revision and the paths, for the commands that take `[REVISION] [--] [PATH...]`.
    fn revision_and_paths(&self) -> (Option<&Arg>, &[Arg]) {
        if let Some((before, after)) = self.around_dashes() {
            return (before.first(), after);
        }
        match self.operands {
            [first, ..]
                if first.is_many() || self.dictionary.programs.file_names.matches(&first.text) =>
            {
                (None, self.operands)
            }
            [first, rest @ ..] => (Some(first), rest),
            [] => (None, &[]),
        }
    }

    fn act(&self, verb: &str) -> Act {
        let paths = || self.operands.to_vec();
        match verb {
            "add" | "stage" | "rm" | "mv" | "clean" if self.has("-n") => Act::Nothing,
            "add" | "stage" if self.has("-p|--patch|-i|--interactive|-N|--intent-to-add") => {
                Act::Nothing
            }
            "add" | "stage" => Act::Stage {
                paths: paths(),
                untracked: !self.has("-u|--update"),
            },
            "commit" => Act::Commit {
                paths: paths(),
                all: self.has("-a|--all"),
            },
            "rm" if self.has("--cached") => Act::Unstage { paths: paths() },
            "rm" => Act::Remove {
                takes_folders: self.has("-r"),
            },
            "mv" => Act::Move {
                may_skip: self.has("-k"),
            },
            "clean" => self.clean(),
            "stash" => self.stash(),
            "checkout" => self.checkout(),
            "switch" => self.switch(self.operands.first(), "-c|-C|--create|--force-create"),
            "restore" => self.restore(),
            "reset" => self.reset(),
            "read-tree" if self.has("-u") => {
                discard(&[], source_of(self.operands.first()), HeadMove::Stays)
            }
            "pull" | "merge" | "rebase" | "cherry-pick" | "revert" | "am" | "bisect" => Act::Switch,
            "apply" if self.has("--check|--cached|--stat|--numstat") => Act::Nothing,
            _ => match (verb, self.operands) {
                ("clone", [_, folder]) | ("init", [folder]) => Act::Create(folder.clone()),
                ("worktree", [action, folder, ..]) if action.text == "add" => {
                    Act::Create(folder.clone())
                }
                ("submodule", [action, ..])
                    if action.text == "status" || action.text == "foreach" =>
                {
                    Act::Nothing
                }
                _ => Act::Other,
            },
        }
    }

    fn clean(&self) -> Act {
        let ignored = if self.has("-X") {
            Ignored::Only
        } else if self.has("-x") {
            Ignored::Too
        } else {
            Ignored::Spared
        };
        // With a path, git enters untracked folders whether or not it is given `-d`.
        Act::Clean {
            paths: self.operands.to_vec(),
            spared: values(&self.parsed.command.args, "-e --exclude"),
            folders: self.has("-d") || !self.operands.is_empty(),
            ignored,
        }
    }

    fn stash(&self) -> Act {
        let (action, rest) = match self.operands {
            [action, rest @ ..] if self.parsed.dashes() != Some(1) => (action.text.as_str(), rest),
            all => ("push", all),
        };
        // A stash that is not named by its number is taken for the newest.
        let number = |name: &Arg| {
            name.text
                .trim_start_matches("stash@{")
                .trim_end_matches('}')
                .parse()
                .ok()
        };
        let position = rest.first().and_then(number).unwrap_or(0);
        match action {
            "push" | "save" => Act::Stash {
                paths: if action == "push" {
                    rest.to_vec()
                } else {
                    Vec::new()
                },
                untracked: self.has("-u|--include-untracked|-a|--all"),
                is_partial: self.has("-p|--patch|-k|--keep-index|-S|--staged"),
            },
            "pop" => Act::Unstash {
                position,
                drops: true,
            },
            "apply" => Act::Unstash {
                position,
                drops: false,
            },
            "drop" => Act::DropStash {
                position: Some(position),
            },
            "clear" => Act::DropStash { position: None },
            "branch" => Act::Switch,
            _ => Act::Nothing,
        }
    }

    fn checkout(&self) -> Act {
        let (revision, paths) = self.revision_and_paths();
        if self.has("-b|-B|--orphan|-t|--track") {
            return self.switch(self.operands.first(), "-b|-B|--orphan");
        }
        if self.has("--ours|--theirs") {
            return discard(
                self.around_dashes()
                    .map_or(self.operands, |(_, after)| after),
                Source::Unknown,
                HeadMove::Stays,
            );
        }
        if paths.is_empty() {
            return self.switch(revision, "-b");
        }
        let source = if revision.is_some() {
            source_of(revision)
        } else {
            Source::Index
        };
        Act::Discard {
            paths: paths.to_vec(),
            source,
            head: HeadMove::Stays,
            is_partial: self.has("-p|--patch"),
        }
    }

    /// `creating` are the options that make a new branch.
    fn switch(&self, target: Option<&Arg>, creating: &str) -> Act {
        if self.has("-f|--force|--discard-changes") {
            let source = source_of(target);
            let head = if source == Source::Head {
                HeadMove::Stays
            } else {
                HeadMove::Switches
            };
            discard(&[], source, head)
        } else if target.is_none()
            && (self.has(creating) || self.operands.is_empty())
            && !self.has("-p|--patch|--orphan")
        {
            Act::Nothing
        } else {
            Act::Switch
        }
    }

    fn restore(&self) -> Act {
        let is_staged = self.has("-S|--staged");
        if is_staged && !self.has("-W|--worktree") {
            return Act::Unstage {
                paths: self.operands.to_vec(),
            };
        }
        let source = match values(&self.parsed.command.args, "-s --source").pop() {
            _ if self.has("--ours|--theirs") => Source::Unknown,
            Some(revision) => source_of(Some(&revision)),
            None if is_staged => Source::Head,
            None => Source::Index,
        };
        if self.operands.is_empty() {
            return Act::Nothing;
        }
        Act::Discard {
            paths: self.operands.to_vec(),
            source,
            head: HeadMove::Stays,
            is_partial: self.has("-p|--patch"),
        }
    }

    fn reset(&self) -> Act {
        if self.has("--hard") {
            let source = source_of(self.operands.first());
            let head = if source == Source::Head {
                HeadMove::Stays
            } else {
                HeadMove::Resets
            };
            return discard(&[], source, head);
        }
        let (revision, paths) = self.revision_and_paths();
        if self.has("--merge|--keep") {
            Act::Switch
        } else if paths.is_empty() && source_of(revision) != Source::Head {
            Act::MoveHead
        } else {
            Act::Unstage {
                paths: paths.to_vec(),
            }
        }
    }

    fn prints(&self, verb: &str, act: &Act) -> Prints {
        let has_only_totals = self
            .has("--stat|--name-only|--name-status|--check|--numstat|--shortstat|--quiet")
            && !self.has("-p|--patch");
        match verb {
            "status" => Prints::Status,
            "ls-files" if self.parsed.command.args.len() == 1 => Prints::Files,
            "reflog" | "fsck" => Prints::Reflog,
            "log" if self.has("-g|--walk-reflogs") => Prints::Reflog,
            "clean" if *act != Act::Nothing && !self.has("-q|--quiet") => Prints::Cleaned,
            _ if has_only_totals => Prints::Other,
            "diff" => self.diff().map_or(Prints::Patches, Prints::Diff),
            "show" | "format-patch" => Prints::Patches,
            "log" | "stash" if self.has("-p|--patch") => Prints::Patches,
            _ => Prints::Other,
        }
    }

    fn diff(&self) -> Option<DiffForm> {
        let is_plain = |option: &str| {
            PLAIN_DIFF_OPTIONS.contains(&option)
                || option.starts_with("-U")
                || option.starts_with("--unified")
        };
        let may_be_path = |word: &Arg| {
            let text = &word.text;
            let names_commit = text.contains("..")
                || text.contains(['^', ':', '~'])
                || text.starts_with("origin/")
                || text.starts_with("upstream/");
            text.contains(['.', '/']) && !names_commit
        };
        let (before, after) = self.around_dashes().unwrap_or((self.operands, &[]));
        let (heads, others): (Vec<Arg>, Vec<Arg>) =
            before.iter().cloned().partition(|word| word.text == "HEAD");
        let is_of_work_tree = heads.len() < 2
            && self.parsed.options().all(is_plain)
            && others.iter().all(may_be_path);
        is_of_work_tree.then(|| DiffForm {
            includes_staged: !heads.is_empty(),
            before_dashes: others,
            after_dashes: after.to_vec(),
        })
    }
}

fn discard(paths: &[Arg], source: Source, head: HeadMove) -> Act {
    Act::Discard {
        paths: paths.to_vec(),
        source,
        head,
        is_partial: false,
    }
}

fn source_of(revision: Option<&Arg>) -> Source {
    match revision.map(|revision| revision.text.as_str()) {
        None | Some("HEAD" | "@") => Source::Head,
        Some(name) => Source::Revision(name.to_owned()),
    }
}
