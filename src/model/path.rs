//! Paths from transcripts, as text with forward slashes.
//!
//! They come from any platform and often no longer exist, so nothing here asks the file system.

/// Whether `path` starts at a root, a drive or a home folder.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~']) || has_drive(path)
}

/// Such as `web1:/srv`.
pub fn is_on_host(path: &str) -> bool {
    path.split('/')
        .next()
        .is_some_and(|first| first.contains(':'))
        && !has_drive(path)
        && !path.starts_with(':')
}

/// PowerShell's drives for variables and aliases, which hold no files.
pub fn is_provider(path: &str) -> bool {
    path.split_once(':').is_some_and(|(drive, _)| {
        ["env", "variable", "function", "alias"]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(drive))
    })
}

pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// `path` without `.`, `..`, backslashes and repeated or trailing slashes.
pub fn normalize(path: &str) -> String {
    joined(path, "")
}

/// The normalised path of `rest` below `start`.
fn joined(start: &str, rest: &str) -> String {
    let mut normal = String::with_capacity(start.len() + rest.len() + 1);
    if start.starts_with(['/', '\\']) {
        normal.push('/');
    }
    push_names(&mut normal, start);
    push_names(&mut normal, rest);
    if normal.is_empty() {
        normal.push('.');
    }
    normal
}

/// Goes on from the normalised path in `normal`, name by name.
fn push_names(normal: &mut String, path: &str) {
    let mut start = 0;
    for end in memchr::memchr2_iter(b'/', b'\\', path.as_bytes()).chain([path.len()]) {
        let name = &path[start..end];
        start = end + 1;
        if name.is_empty() || name == "." || (name == ".." && go_up(normal)) {
            continue;
        }
        if !normal.is_empty() && normal != "/" {
            normal.push('/');
        }
        normal.push_str(name);
    }
}

/// Takes the last name off. False if where that leads is not known, as from `~` or a variable.
fn go_up(normal: &mut String) -> bool {
    let slash = normal.rfind('/');
    let last = &normal[slash.map_or(0, |at| at + 1)..];
    if normal == "/" || has_drive(last) {
        return true;
    }
    if last.is_empty() || last == ".." || last.starts_with(['~', '$']) {
        return false;
    }
    normal.truncate(slash.map_or(0, |at| at.max(1)));
    true
}

/// Where `path` leads from `directory`. A path that starts with a variable stays as it is.
pub fn resolve(directory: Option<&str>, path: &str) -> String {
    match directory {
        // Git Bash writes `D:/src` as `/d/src`.
        Some(directory)
            if has_drive(directory)
                && matches!(path.as_bytes(), [b'/', letter] | [b'/', letter, b'/', ..] if letter.is_ascii_alphabetic()) =>
        {
            normalize(&format!(
                "{}:{}",
                path[1..2].to_ascii_uppercase(),
                &path[2..]
            ))
        }
        Some(directory) if !is_absolute(path) && !path.starts_with(['\\', '$', '%']) => {
            joined(if directory.is_empty() { "/" } else { directory }, path)
        }
        _ => normalize(path),
    }
}

/// The part of `path` below `folder`, empty if they are the same. Both must be normalised.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match path.strip_prefix(folder.trim_end_matches('/'))? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

pub fn file_name(path: &str) -> &str {
    let trimmed = path.trim_end_matches(['/', '\\']);
    trimmed.rsplit(['/', '\\']).next().unwrap_or(trimmed)
}

/// The home folder that a normalised `path` is in, going by where systems keep them.
pub fn home_of(path: &str) -> Option<&str> {
    if below(path, "/root").is_some() {
        return Some("/root");
    }
    let drive = if has_drive(path) { 2 } else { 0 };
    let rest = &path[drive..];
    let inside = rest
        .strip_prefix("/home/")
        .or_else(|| rest.strip_prefix("/Users/"))?;
    let user = inside.split('/').next()?;
    Some(&path[..path.len() - inside.len() + user.len()])
}

/// A normalised `path` with `home` in place of a leading `~`.
pub fn expand_home(path: &str, home: &str) -> String {
    match below(path, "~") {
        Some(rest) => normalize(&format!("{home}/{rest}")),
        None => path.to_owned(),
    }
}

/// A normalised `path` with `~` in place of `home`, if it lies there.
pub fn from_home(path: &str, home: &str) -> Option<String> {
    below(path, home).map(|rest| joined("~", rest))
}

/// The folders that hold a normalised `path`, the nearest first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/')
        .map(|(end, _)| &path[..end.max(1)])
        .filter(move |folder| *folder != path)
}

/// The folder that holds a normalised `path`, or the path itself if it has none.
pub fn parent(path: &str) -> &str {
    ancestors(path).next().unwrap_or(path)
}

/// The linked work tree that `place` is in, going by where agents make them.
pub fn worktree_of(place: &str) -> Option<&str> {
    // Most paths are in none, and this is asked for each pair of a file and a command.
    if !place.contains("worktrees") {
        return None;
    }
    let is_worktree =
        |folder: &&str| matches!(file_name(parent(folder)), "worktrees" | ".worktrees");
    std::iter::once(place)
        .chain(ancestors(place))
        .find(is_worktree)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolves_without_the_file_system() {
        assert_eq!(resolve(Some("/a/b"), "../c/./d/"), "/a/c/d");
        assert_eq!(resolve(Some("/a"), "../../.."), "/");
        assert_eq!(resolve(Some(r"C:\dev\shop"), r"..\..\.."), "C:");
        assert_eq!(resolve(Some("/a"), "$DIR/../x"), "$DIR/../x");
        assert_eq!(resolve(None, "./"), ".");
        assert_eq!(resolve(Some(r"C:\dev"), "/d/shop/src"), "D:/shop/src");
        assert_eq!(resolve(Some("/home"), "/d/shop"), "/d/shop");
    }

    #[test]
    fn a_sibling_with_the_same_prefix_is_not_below() {
        assert_eq!(below("/a/shop/src", "/a/shop"), Some("src"));
        assert_eq!(below("/a/shopping", "/a/shop"), None);
        assert_eq!(below("/a", "/"), Some("a"));
    }
}
