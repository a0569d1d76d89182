//! The effects of a git command, from its arguments and from what it printed.

use super::effect::{Certainty, Change, Replaces, Route};
use super::git::{Act, Git, Prints};
use super::git::{Commits, GitChange, Ignored};
use super::git::{RefKind, cleaned_paths, lost_commits};
use super::reader::StepReader;
use super::selector::{Scope, Selector};
use super::transfer::Transfer;
use crate::model::glob::{Glob, GlobStyle, is_glob};
use crate::model::{TranscriptPath, path};
use crate::shell::{Arg, ArgKind, Step};

impl StepReader<'_> {
    /// Says whether the command is one whose effects air knows by itself.
    pub(super) fn git(&mut self, git: &Git) -> bool {
        if matches!(git.prints, Prints::Diff(_)) {
            self.add(self.repository(), Change::Read, Route::Other, None);
        }
        let printed = self.call.printed();
        match &git.act {
            Act::Other => return false,
            Act::Nothing => {}
            Act::Stage { paths, untracked } => self.on_pathspecs(
                paths,
                false,
                &Change::Git(GitChange::Stage {
                    untracked: *untracked,
                }),
            ),
            Act::Unstage { paths } => {
                self.on_pathspecs(paths, false, &Change::Git(GitChange::Unstage))
            }
            Act::Commit { .. } if self.has_committed_nothing() => {}
            Act::Commit { paths, all } => {
                let commits = match (paths.is_empty(), all) {
                    (false, _) => Commits::Only(self.pathspecs(paths)),
                    (true, true) => Commits::Tracked,
                    (true, false) => Commits::Staged,
                };
                self.on_repository(GitChange::Commit(commits));
            }
            Act::Stash { .. } if printed.contains("No local changes to save") => {}
            Act::Stash {
                paths,
                untracked,
                is_partial,
            } => {
                if *is_partial {
                    self.certainty = Certainty::Possible;
                }
                self.on_repository(GitChange::Stash {
                    only: self.pathspecs(paths),
                    untracked: *untracked,
                });
            }
            Act::Unstash { .. } | Act::DropStash { .. }
                if printed.contains("No stash entries found") => {}
            Act::Unstash { .. } if printed.contains("would be overwritten") => {
                self.may_change(self.repository())
            }
            Act::Unstash { position, drops } => {
                // Git keeps a stash that does not apply cleanly.
                let is_kept =
                    printed.contains("stash entry is kept") || printed.contains("CONFLICT");
                if is_kept {
                    self.certainty = Certainty::Possible;
                }
                let drops = *drops && !is_kept;
                let commit = if drops {
                    self.dropped_stashes().into_iter().next()
                } else {
                    None
                };
                self.on_repository(GitChange::Unstash {
                    position: *position,
                    drops,
                    commit,
                });
            }
            Act::DropStash { position } => self.on_repository(GitChange::DropStash {
                position: *position,
                commits: self.dropped_stashes(),
            }),
            Act::Discard {
                paths,
                source,
                head,
                is_partial,
            } => {
                self.on_pathspecs(
                    paths,
                    *is_partial,
                    &Change::Git(GitChange::Discard {
                        source: source.clone(),
                        head: *head,
                    }),
                );
            }
            Act::Clean {
                paths,
                spared,
                folders,
                ignored,
            } => self.clean(git, paths, spared, *folders, *ignored),
            Act::Switch => self.on_repository(GitChange::Switch),
            Act::MoveHead => self.on_repository(GitChange::MoveHead),
            Act::Create(folder) => self.add(
                self.selector(folder),
                Change::Git(GitChange::Create),
                Route::Other,
                None,
            ),
            Act::Remove { takes_folders } => {
                for on in self.pathspecs(&git.operands) {
                    // Git leaves the untracked files of a folder alone.
                    let certainty = if *takes_folders || !on.scope.is_path() {
                        self.certainty.min(Certainty::Unconfirmed)
                    } else {
                        self.certainty
                    };
                    self.add_as(
                        certainty,
                        on,
                        Change::Remove {
                            takes_folders: *takes_folders,
                            through_link: false,
                        },
                        Route::Removal,
                        None,
                    );
                }
            }
            Act::Move { may_skip } => {
                if let [sources @ .., destination] = git.operands.as_slice() {
                    self.transfer(&Transfer {
                        sources: sources.iter().collect(),
                        destination: destination.clone(),
                        is_into_folder: None,
                        slash_spills: false,
                        moves: true,
                        replaces: Replaces::Always,
                        certainty: if *may_skip {
                            Certainty::Possible
                        } else {
                            self.certainty
                        },
                    });
                }
            }
        }
        true
    }

    /// With nothing staged, `git commit` prints what `git status` does.
    fn has_committed_nothing(&self) -> bool {
        let printed = self.call.printed();
        let mut commands = self.steps.iter().filter_map(Step::command);
        printed.contains("no changes added to commit")
            && !printed.contains(" changed, ")
            && !commands
                .any(|command| command.is("git") && command.has_any_arg(&["status", "stash"]))
    }

    fn on_repository(&mut self, change: GitChange) {
        self.add(self.repository(), Change::Git(change), Route::Other, None);
    }

    /// Adds the change for each pathspec, or without any, for the repository.
    fn on_pathspecs(&mut self, paths: &[Arg], is_partial: bool, change: &Change) {
        let mut selectors = self.pathspecs(paths);
        if selectors.is_empty() {
            selectors.push(self.repository());
        }
        let except: Vec<String> = paths
            .iter()
            .filter_map(excluded)
            .map(path::normalize)
            .collect();
        for on in selectors {
            let narrowed = self.without(&on, &except);
            let certainty = if is_partial || narrowed.is_none() {
                Certainty::Possible
            } else {
                self.certainty
            };
            self.add_as(
                certainty,
                narrowed.unwrap_or(on),
                change.clone(),
                Route::Other,
                None,
            );
        }
    }

    /// The selector without what these pathspecs exclude. None if they cannot be counted from one folder.
    fn without(&self, on: &Selector, except: &[String]) -> Option<Selector> {
        if except.is_empty() {
            return Some(on.clone());
        }
        let here = self.here();
        let whole = TranscriptPath::new(&on.text());
        let pattern = match (&on.scope, whole.below(&here)?) {
            (Scope::Path | Scope::Glob(_), "") => "*",
            (Scope::Path | Scope::Glob(_), inner) => inner,
            _ => return None,
        };
        let is_inner = |pattern: &String| {
            !pattern.starts_with(['/', ':']) && !pattern.starts_with("..") && !pattern.contains('$')
        };
        let glob = Glob {
            except: except.to_vec(),
            ..Glob::new(pattern, GlobStyle::Pathspec)
        };
        except.iter().all(is_inner).then_some(Selector {
            root: here,
            scope: Scope::Glob(glob),
        })
    }

    fn pathspecs(&self, paths: &[Arg]) -> Vec<Selector> {
        paths
            .iter()
            .filter(|word| excluded(word).is_none())
            .map(|word| self.pathspec(word))
            .collect()
    }

    fn pathspec(&self, word: &Arg) -> Selector {
        if word.text == ":/" {
            return self.repository();
        }
        if let Some(from_top) = word
            .text
            .strip_prefix(":/")
            .or(word.text.strip_prefix(":(top)"))
        {
            return Selector::unknown(&format!("$(…)/{from_top}"), self.folder.as_deref());
        }
        // Other magic, such as `:(icase)a`, is not followed.
        if word.text.starts_with(':') {
            return self.selector(&Arg::unknown(ArgKind::Listed));
        }
        let selector = self.selector(word);
        // Git expands a wildcard that the shell has left alone, and lets it cross folders.
        if selector.scope == Scope::Path && is_glob(&word.text) {
            return Selector::glob(&selector.root, GlobStyle::Pathspec);
        }
        selector
    }

    fn dropped_stashes(&self) -> Vec<String> {
        let lost = lost_commits(self.call.printed());
        lost.iter()
            .filter(|lost| lost.held_by == RefKind::Stash)
            .map(|lost| lost.commit.to_owned())
            .collect()
    }

    /// The list that `git clean` prints says more than its arguments do.
    fn clean(&mut self, git: &Git, paths: &[Arg], spared: &[Arg], folders: bool, ignored: Ignored) {
        let printed = self.call.printed();
        let mut is_list_complete = false;
        if git.prints == Prints::Cleaned {
            // Other programs print "Removing …" too, but then of things with a space in their name.
            let is_alone = self
                .steps
                .iter()
                .filter_map(Step::command)
                .all(|command| command.is_any(&["git", "cd"]));
            let names: Vec<_> = cleaned_paths(printed)
                .filter(|name| is_alone || !name.contains(' '))
                .collect();
            is_list_complete = is_alone && !names.is_empty() && !crate::text::is_cut(printed);
            for name in names {
                let on = Selector::path(TranscriptPath::resolve(self.folder.as_deref(), name));
                if !self.step().remote {
                    self.add_as(
                        Certainty::Certain,
                        on,
                        Change::Remove {
                            takes_folders: true,
                            through_link: false,
                        },
                        Route::Other,
                        None,
                    );
                }
            }
        }
        if !is_list_complete {
            // Without a path, `git clean` keeps to its folder.
            let here = [Arg::literal(".")];
            let mut paths = if paths.is_empty() {
                here.to_vec()
            } else {
                paths.to_vec()
            };
            // A pattern of `-e` matches in every folder, as one of `.gitignore` does.
            if ignored != Ignored::Only {
                for pattern in spared {
                    let pattern = pattern.text.trim_matches('/');
                    paths.extend(
                        [format!(":!{pattern}"), format!(":!*/{pattern}")]
                            .map(|text| Arg::literal(&text)),
                    );
                }
            }
            self.on_pathspecs(
                &paths,
                false,
                &Change::Git(GitChange::Clean { folders, ignored }),
            );
        }
    }
}

/// The pattern of a pathspec that leaves paths out.
fn excluded(word: &Arg) -> Option<&str> {
    let text = word.text.as_str();
    let plain = [":!", ":^", ":(exclude)"]
        .iter()
        .find_map(|magic| text.strip_prefix(magic));
    plain.or(text.starts_with(":(exclude").then_some(text))
}
