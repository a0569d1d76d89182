//! What a path is worth: regenerable, vital, a key, a database.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use foldhash::HashSet;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::file::{Files, PathClass};
use crate::model::glob::escape_all_but_wildcards;
use crate::model::path;

/// Patterns that ignore case. They are compiled at first use, as the hook needs few of the classes.
#[derive(Default)]
struct Patterns {
    texts: Vec<String>,
    compiled: OnceLock<GlobSet>,
}

impl Patterns {
    fn add(&mut self, text: &str) {
        let text = text.to_ascii_lowercase();
        // A folder may have brackets or braces in its name.
        if text.contains(['[', '{']) {
            self.texts.push(escape_all_but_wildcards(&text));
        }
        self.texts.push(text);
    }

    fn matches(&self, text: &str) -> bool {
        if self.texts.is_empty() {
            return false;
        }
        let set = self.compiled.get_or_init(|| {
            let mut set = GlobSetBuilder::new();
            for text in &self.texts {
                // Without a separator in it, a pattern is only ever given a name. `globset` then needs no regex for `*.x` or `x*`.
                let mut glob = GlobBuilder::new(text);
                if let Ok(glob) = glob
                    .literal_separator(text.contains('/') || text.starts_with('~'))
                    .backslash_escape(false)
                    .build()
                {
                    set.add(glob);
                }
            }
            set.build().unwrap_or_default()
        });
        set.is_match(text.to_ascii_lowercase())
    }

    /// Whether one matches `text`, or a folder that holds it.
    fn covers(&self, text: &str) -> bool {
        self.matches(text) || path::ancestors(text).any(|folder| self.matches(folder))
    }
}

#[derive(Default)]
struct Globs {
    whole: Patterns,
    /// The names without a wildcard, in lower case.
    plain_names: HashSet<String>,
    names: Patterns,
    /// Entries of several names, such as `bin/Debug`.
    endings: Patterns,
}

impl Globs {
    fn has_name(&self, name: &str) -> bool {
        self.plain_names.contains(&name.to_ascii_lowercase()) || self.names.matches(name)
    }
}

pub struct PathClasses {
    classes: BTreeMap<PathClass, Globs>,
    /// The whole paths that the user calls routine.
    users_routine: Patterns,
}

impl PathClasses {
    /// `homes` are the spellings of the user's home folder, where `path::home_of` does not know it.
    pub(super) fn collect(files: &Files<'_>, homes: &[String]) -> Self {
        let mut classes: BTreeMap<PathClass, Globs> = BTreeMap::new();
        let lists = files
            .iter()
            .flat_map(|(source, file)| file.paths.iter().map(|list| (source.is_users, list)));
        for (is_users, (class, entries)) in lists {
            let globs = classes.entry(*class).or_default();
            for entry in entries.iter().map(|entry| path::normalize(entry)) {
                if path::is_absolute(&entry) || entry.starts_with("?:") {
                    for spelling in spellings(&entry, if is_users { homes } else { &[] }) {
                        globs.whole.add(&spelling);
                    }
                } else if entry.contains('/') {
                    globs.endings.add(&format!("**/{entry}"));
                } else if !entry.contains(['*', '?', '[', '{']) {
                    globs.plain_names.insert(entry.to_ascii_lowercase());
                } else {
                    globs.names.add(&entry);
                }
            }
        }
        let users = files
            .iter()
            .filter(|(source, _)| source.is_users)
            .filter_map(|(_, file)| file.paths.get(&PathClass::Routine));
        let entries = users
            .flatten()
            .flat_map(|entry| spellings(&path::normalize(entry), homes))
            .filter(|entry| path::is_absolute(entry));
        let mut users_routine = Patterns::default();
        for entry in entries {
            users_routine.add(&entry);
        }
        Self {
            classes,
            users_routine,
        }
    }

    /// Whether only the place of a routine `target` makes it so, as with `/tmp`, and not its name.
    pub fn is_only_temporary(&self, target: &str) -> bool {
        let Some(routine) = self.classes.get(&PathClass::Routine) else {
            return false;
        };
        let mut below_temporary = target
            .split('/')
            .skip_while(|name| !["tmp", "temp", "Temp", "T", "shm"].contains(name))
            .skip(1)
            .peekable();
        below_temporary.peek().is_some()
            && path::home_of(target).is_none_or(|_| target.contains("/AppData/"))
            && !below_temporary.any(|name| routine.has_name(name))
    }

    pub fn has_unstored(&self) -> bool {
        self.classes.contains_key(&PathClass::Unstored)
    }

    /// False if the path is `unstored`, or a link on this disk makes it another name of one that is.
    pub fn keeps_contents_of(&self, path: &str) -> bool {
        let is_unstored = |path: &str| self.holds(PathClass::Unstored, path, None);
        !self.has_unstored()
            || !(is_unstored(path) || without_links(path).is_some_and(|real| is_unstored(&real)))
    }

    /// Whether the normalised `target` is of this class, for a call made in the folder `base`.
    pub fn holds(&self, class: PathClass, target: &str, base: Option<&str>) -> bool {
        let Some(globs) = self.classes.get(&class) else {
            return false;
        };
        let has_name = |name: &str| globs.has_name(name);
        if class == PathClass::Unstored {
            let whole = with_tilde(target);
            return globs.whole.covers(&whole)
                || target.split('/').any(has_name)
                || globs.endings.covers(target);
        }
        if class == PathClass::Routine {
            // A project that lives under /tmp or in a folder named `build` is still work, unless the user has named it.
            if self.users_routine.covers(&with_tilde(target)) {
                return true;
            }
            let inside = base.and_then(|base| path::below(target, base));
            if base.is_some_and(|base| path::below(base, target).is_some()) {
                return false;
            }
            let own = inside
                .unwrap_or_else(|| base.map_or(target, |base| beyond_shared_folders(target, base)));
            let is_scratch = |text: &str| globs.whole.covers(&with_tilde(text));
            let is_in_project = inside.is_some() && base.is_some_and(is_scratch);
            return (is_scratch(target) && !is_in_project)
                || own.split('/').any(has_name)
                || globs.endings.covers(own);
        }
        let target = if matches!(class, PathClass::Vital | PathClass::Repository) {
            folder_of_everything(target)
        } else {
            target
        };
        let whole = with_tilde(target);
        globs.whole.matches(&whole)
            || has_name(path::file_name(target))
            || globs.endings.matches(target)
    }
}

/// Where the path leads on this disk. Its last names need not exist any more.
fn without_links(file: &str) -> Option<String> {
    let file = Path::new(file);
    if !file.is_absolute() {
        return None;
    }
    let (known, real) = file
        .ancestors()
        .find_map(|known| Some((known, known.canonicalize().ok()?)))?;
    let real = real.join(file.strip_prefix(known).ok()?);
    Some(path::normalize(
        real.to_string_lossy().trim_start_matches(r"\\?\"),
    ))
}

/// Why an entry of `unstored` could never match a path. It would keep nothing out, and nobody would notice.
pub(super) fn fault_of_unstored(entry: &str) -> Option<String> {
    let first_name = entry.split(['/', '\\']).next().unwrap_or_default();
    let is_variable = |name: &str| {
        name.starts_with('$') || (name.len() > 2 && name.starts_with('%') && name.ends_with('%'))
    };
    let fault = if entry.trim().is_empty() || path::normalize(entry) == "." {
        "it names no file; \"*\" stands for all"
    } else if is_variable(first_name) || entry.contains("${") {
        "variables are not expanded; write the path, with `~` for your home folder"
    } else if entry.starts_with('!') {
        "an entry cannot be negated"
    } else if first_name == ".." {
        "a path must be absolute, or a name that is looked for in every folder"
    } else if first_name.starts_with('~') && first_name != "~" && first_name != entry {
        "`~` stands only for your own home folder"
    } else {
        let glob = GlobBuilder::new(entry).backslash_escape(false).build();
        return glob.err().map(|error| error.kind().to_string());
    };
    Some(fault.to_owned())
}

fn with_tilde(target: &str) -> String {
    path::home_of(target)
        .and_then(|home| path::from_home(target, home))
        .unwrap_or_else(|| target.to_owned())
}

/// A shell command may name a file by `~`, and a tool or the hook by its whole path.
fn spellings(entry: &str, homes: &[String]) -> Vec<String> {
    let short = homes.iter().find_map(|home| path::from_home(entry, home));
    let short = short.as_deref().unwrap_or(entry);
    let whole = homes.iter().map(|home| path::expand_home(short, home));
    whole
        .chain([short.to_owned()])
        .map(|spelling| with_tilde(&spelling))
        .collect()
}

/// `/home/me/*` takes as much as `/home/me`.
fn folder_of_everything(mut target: &str) -> &str {
    while let Some(folder) = ["/*", "/**", "/.*", "/*.*"]
        .iter()
        .find_map(|all| target.strip_suffix(all))
    {
        target = folder;
    }
    if target.is_empty() { "/" } else { target }
}

fn beyond_shared_folders<'a>(target: &'a str, base: &str) -> &'a str {
    let shared = target
        .split('/')
        .zip(base.split('/'))
        .take_while(|(ours, theirs)| ours == theirs);
    target
        .get(shared.map(|(name, _)| name.len() + 1).sum()..)
        .unwrap_or_default()
}
