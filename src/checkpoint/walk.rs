//! Lists the files of a tree that a checkpoint is about: all that git does not ignore, and the small ones that it does.
//!
//! The `ignore` crate reads git's rules. Its own walker is not used, as that does not tell what it passes over.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;

use super::known::Known;
use super::{Request, Tree};
use crate::dictionary::PathClass;
use crate::git::Head;
use crate::snapshot::{self, LeftOut, Omission, Stat};
use crate::text;

const MAX_FILES: usize = 250_000;
/// An ignored file is kept up to this size, and a database up to the next.
const MAX_IGNORED_BYTES: u64 = 1 << 20;
const MAX_IGNORED_DATABASE_BYTES: u64 = 16 << 20;
/// The files of a folder that has more are data, and are copied after the others.
const CROWD: usize = 256;

pub(super) struct Found {
    /// The path from the root.
    pub inner: String,
    /// Set if the path is not UTF-8, so that `inner` does not lead to the file.
    pub odd_path: Option<PathBuf>,
    pub stat: Stat,
    pub is_ignored: bool,
    /// It lies among very many, or in a folder with a name like `build`.
    pub can_wait: bool,
}

#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<Found>,
    pub ignored: Vec<PathBuf>,
    pub nested: Vec<PathBuf>,
    /// Folders that were not listed, or not to their end.
    pub left_out: Vec<LeftOut>,
    subfolders: Vec<Subfolder>,
}

struct Subfolder {
    path: PathBuf,
    inner: String,
    /// The outermost first.
    rules: Vec<Arc<Gitignore>>,
    is_named_like_output: bool,
}

struct Walk<'a> {
    tree: &'a Tree,
    request: &'a Request<'a>,
    known: &'a Known,
    is_repository: bool,
}

/// Goes level by level, so that a huge folder cannot take the time of the files above it.
pub(super) fn list(
    tree: &Tree,
    request: &Request<'_>,
    head: Option<&Head>,
    known: &Known,
) -> Listing {
    let is_repository = tree.path().join(".git").symlink_metadata().is_ok();
    let mut rules = Vec::new();
    if is_repository {
        rules.push(Arc::new(
            GitignoreBuilder::new(tree.path()).build_global().0,
        ));
        let own = head.map_or_else(|| tree.path().join(".git/info/exclude"), Head::exclude_file);
        rules.push(Arc::new(rules_in(&own, tree.path())));
    }
    let walk = Walk {
        tree,
        request,
        known,
        is_repository,
    };
    let mut all = Listing::default();
    let mut level = vec![Subfolder {
        path: tree.path().to_owned(),
        inner: String::new(),
        rules,
        is_named_like_output: false,
    }];
    let mut outputs = Vec::new();
    while !level.is_empty() {
        for chunk in level.chunks(64) {
            let is_full = all.files.len() >= MAX_FILES;
            let read = |folder| walk.read(folder, is_full);
            // Starting threads costs more than a few folders do.
            let listings: Vec<Listing> = if chunk.len() < 8 {
                chunk.iter().map(read).collect()
            } else {
                chunk.par_iter().map(read).collect()
            };
            listings.into_iter().for_each(|listing| all.append(listing));
        }
        outputs.extend(
            all.subfolders
                .extract_if(.., |folder| folder.is_named_like_output),
        );
        level = std::mem::take(if all.subfolders.is_empty() {
            &mut outputs
        } else {
            &mut all.subfolders
        });
    }
    all
}

fn rules_in(file: &Path, folder: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    // Git passes over a line that it cannot read, too.
    let _ = builder.add(file);
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl Listing {
    fn append(&mut self, mut other: Self) {
        self.files.append(&mut other.files);
        self.ignored.append(&mut other.ignored);
        self.nested.append(&mut other.nested);
        self.left_out.append(&mut other.left_out);
        self.subfolders.append(&mut other.subfolders);
    }
}

impl Walk<'_> {
    fn read(&self, folder: &Subfolder, is_full: bool) -> Listing {
        let mut listing = Listing::default();
        let read = if is_full {
            Err(Omission::TooMany)
        } else {
            self.read_into(folder, &mut listing)
        };
        if let Err(reason) = read {
            listing.left_out.push(LeftOut {
                path: self.tree.absolute(&folder.inner),
                reason,
            });
        }
        listing
    }

    fn check_time(&self) -> Result<(), Omission> {
        if Instant::now() < self.request.listing_deadline {
            Ok(())
        } else {
            Err(Omission::OutOfTime)
        }
    }

    fn read_into(&self, folder: &Subfolder, listing: &mut Listing) -> Result<(), Omission> {
        self.check_time()?;
        let entries = match fs::read_dir(&folder.path) {
            Ok(entries) => entries
                .flatten()
                .take(MAX_FILES)
                .map(|entry| (snapshot::escaped(entry.file_name().as_ref()), entry)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
            Err(_) => return Err(Omission::Unreadable),
        };
        let entries: Vec<(String, fs::DirEntry)> = entries.collect();
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if has(".git") && !folder.inner.is_empty() {
            listing.nested.push(folder.path.clone());
            return Ok(());
        }
        let mut rules = folder.rules.clone();
        let own_rules = folder.path.join(".gitignore");
        if has(".gitignore") && own_rules.is_file() {
            rules.push(Arc::new(rules_in(&own_rules, &folder.path)));
        }
        let logged: HashSet<&str> = entries
            .iter()
            .filter_map(|(name, _)| snapshot::database_of_log(name))
            .collect();
        let is_database =
            |name: &str| logged.contains(name) && text::is_sqlite(&folder.path.join(name));
        for (count, (name, entry)) in entries.iter().enumerate() {
            if count % 1024 == 1023 {
                self.check_time()?;
            }
            let inner = if folder.inner.is_empty() {
                name.clone()
            } else {
                format!("{}/{name}", folder.inner)
            };
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            let is_committed = self.known.is_committed(&inner);
            let is_excluded = || {
                name == ".git"
                    || self
                        .request
                        .places
                        .is_off_limits(&self.tree.absolute(&inner))
                    || snapshot::database_of_log(name).is_some_and(is_database)
            };
            if !is_committed && is_excluded() {
                continue;
            }
            let is_ignored = !is_committed && is_ignored(&rules, &entry.path(), kind.is_dir());
            if kind.is_dir() {
                let is_output = folder.is_named_like_output || self.is(PathClass::Routine, &inner);
                // Outside git, only its name tells that a folder is output.
                if is_ignored || (is_output && !self.is_repository) {
                    listing.ignored.push(entry.path());
                } else {
                    listing.subfolders.push(Subfolder {
                        path: entry.path(),
                        inner,
                        rules: rules.clone(),
                        is_named_like_output: is_output,
                    });
                }
            } else if (kind.is_file() || kind.is_symlink())
                && let Ok(metadata) = entry.metadata()
            {
                let mut stat = Stat::of(&metadata);
                if logged.contains(name.as_str()) {
                    stat = snapshot::with_log(&entry.path(), stat);
                }
                if is_ignored && !self.is_worth_keeping(&inner, &stat) {
                    listing.ignored.push(entry.path());
                    continue;
                }
                let odd_path = (inner.contains('%')).then(|| entry.path());
                let can_wait = folder.is_named_like_output || entries.len() > CROWD;
                listing.files.push(Found {
                    inner,
                    odd_path,
                    stat,
                    is_ignored,
                    can_wait,
                });
            }
        }
        if entries.len() == MAX_FILES {
            Err(Omission::TooMany)
        } else {
            Ok(())
        }
    }

    fn is(&self, class: PathClass, inner: &str) -> bool {
        self.request
            .paths
            .holds(class, &self.tree.absolute(inner), Some(&self.tree.root))
    }

    fn is_worth_keeping(&self, ignored: &str, stat: &Stat) -> bool {
        let limit = if self.is(PathClass::Database, ignored) {
            MAX_IGNORED_DATABASE_BYTES
        } else {
            MAX_IGNORED_BYTES
        };
        let name = crate::model::path::file_name(ignored);
        stat.size <= limit && !self.is(PathClass::Routine, name) && !self.is(PathClass::Log, name)
    }
}

/// The innermost file that has a rule for the path decides.
fn is_ignored(rules: &[Arc<Gitignore>], place: &Path, is_folder: bool) -> bool {
    let mut matches = rules
        .iter()
        .rev()
        .map(|rules| rules.matched(place, is_folder));
    matches
        .find(|found| !found.is_none())
        .is_some_and(|found| found.is_ignore())
}
