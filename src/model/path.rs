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
    let is_odd = |pair: &[u8]| matches!(pair, [b'/', b'/' | b'.'] | [_, b'\\']);
    if path.starts_with('/') && !path.ends_with('/') && !path.as_bytes().windows(2).any(is_odd) {
        return path.to_owned();
    }
    let rooted = path.starts_with(['/', '\\']);
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split(['/', '\\']) {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if rooted => {}
            ("..", Some(last)) if has_drive(last) => {}
            ("..", Some(last)) if *last != ".." && !last.starts_with(['~', '$']) => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    match (rooted, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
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
            normalize(&format!("{directory}/{path}"))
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
    below(path, home).map(|rest| normalize(&format!("~/{rest}")))
}

/// Whether `text` matches `pattern`, where `*` is any run and `?` any one byte. Ignores ASCII case.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    // Most patterns are told from the text by their first or last byte.
    let differs = |wanted: Option<&u8>, found: Option<&u8>| matches!((wanted, found), (Some(wanted), Some(found)) if !b"*?".contains(wanted) && !wanted.eq_ignore_ascii_case(found));
    let (wanted, found) = (pattern.as_bytes(), text.as_bytes());
    !differs(wanted.first(), found.first())
        && !differs(wanted.last(), found.last())
        && matches_by(pattern, text, plain_step)
}

/// As a shell matches one name. It leaves brackets as they are where they match nothing, so both readings count.
fn name_matches(pattern: &str, name: &str) -> bool {
    let step = |pattern: &[u8], byte| match class_at(pattern) {
        Some(class) => class_holds(class, byte).then_some(class.len() + 2),
        None => plain_step(pattern, byte),
    };
    wildcard_matches(pattern, name) || (pattern.contains('[') && matches_by(pattern, name, step))
}

fn plain_step(pattern: &[u8], byte: u8) -> Option<usize> {
    pattern
        .first()
        .filter(|first| **first == b'?' || first.eq_ignore_ascii_case(&byte))
        .map(|_| 1)
}

/// What is between the brackets with which `pattern` starts.
fn class_at(pattern: &[u8]) -> Option<&[u8]> {
    const MAX_CLASS_BYTES: usize = 64;
    let rest = pattern.strip_prefix(b"[")?;
    let end = rest
        .iter()
        .take(MAX_CLASS_BYTES)
        .position(|byte| *byte == b']')?;
    Some(&rest[..end]).filter(|class| !class.is_empty())
}

fn class_holds(class: &[u8], byte: u8) -> bool {
    match class {
        [b'!' | b'^', others @ ..] if !others.is_empty() => !lists_byte(others, byte),
        _ => lists_byte(class, byte),
    }
}

fn lists_byte(class: &[u8], byte: u8) -> bool {
    match class {
        [low, b'-', high, rest @ ..] => (*low..=*high).contains(&byte) || lists_byte(rest, byte),
        [one, rest @ ..] => *one == byte || lists_byte(rest, byte),
        [] => false,
    }
}

/// Whether an unquoted word is meant as a glob.
///
/// Web frameworks name files `[id].tsx`. People write a class's characters in order, or as ranges, which tells most apart.
pub fn is_glob(word: &str) -> bool {
    let is_meant = |class: &[u8]| {
        matches!(class, [b'!' | b'^', _, ..])
            || class.chunks(3).all(|range| matches!(range, [_, b'-', _]))
            || class.is_sorted_by(|one, next| one < next)
    };
    word.contains(['*', '?'])
        || word
            .match_indices('[')
            .any(|(at, _)| class_at(&word.as_bytes()[at..]).is_some_and(is_meant))
}

/// `step` tells how much of the rest of the pattern matches one byte.
fn matches_by(pattern: &str, text: &str, step: impl Fn(&[u8], u8) -> Option<usize>) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        match (step(&pattern[p..], text[t]), retry) {
            _ if pattern.get(p) == Some(&b'*') => {
                p += 1;
                retry = Some((p, t));
            }
            (Some(length), _) => (p, t) = (p + length, t + 1),
            (_, Some((after_star, from))) => {
                (p, t) = (after_star, from + 1);
                retry = Some((p, t));
            }
            _ => return false,
        }
    }
    pattern[p..].iter().all(|byte| *byte == b'*')
}

/// How a path stands to a glob that it matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GlobMatch {
    Whole,
    /// The glob matches a folder above the path.
    Above,
}

/// Matches folder by folder: `*` stays within one name, and `**` crosses any number.
pub fn match_glob(glob: &str, path: &str) -> Option<GlobMatch> {
    let is_plain_start = |byte: &u8| !b"*?[".contains(byte);
    if glob
        .bytes()
        .take_while(is_plain_start)
        .zip(path.bytes())
        .any(|(wanted, found)| !wanted.eq_ignore_ascii_case(&found))
    {
        return None;
    }
    if !glob.contains("**") {
        let mut names = path.split('/');
        let fits = glob
            .split('/')
            .all(|pattern| names.next().is_some_and(|name| name_matches(pattern, name)));
        return fits.then(|| names.next().map_or(GlobMatch::Whole, |_| GlobMatch::Above));
    }
    let names: Vec<&str> = path.split('/').collect();
    // reached[n]: the glob so far can match the first n names.
    let mut reached = vec![false; names.len() + 1];
    reached[0] = true;
    for pattern in glob.split('/') {
        let first = reached.iter().position(|reached| *reached)?;
        for count in (first..=names.len()).rev() {
            reached[count] = pattern == "**"
                || (count > 0 && reached[count - 1] && name_matches(pattern, names[count - 1]));
        }
    }
    let longest = reached.iter().rposition(|reached| *reached)?;
    Some(if longest == names.len() {
        GlobMatch::Whole
    } else {
        GlobMatch::Above
    })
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

    #[test]
    fn brackets_are_a_class_or_a_part_of_the_name() {
        let matches = |glob, file| match_glob(glob, file).is_some();
        assert!(matches("src/[ab].ts", "src/a.ts") && !matches("src/[ab].ts", "src/c.ts"));
        assert!(matches("*[0-9x]", "v7") && matches("[!a]*", "bc") && !matches("[!a]*", "ac"));
        assert!(
            matches("app/[id]/*", "app/[id]/page.tsx")
                && matches("a[", "a[")
                && !matches("a[]", "a")
        );
        for glob in ["[ab].ts", "v[0-9a-f]", "[!.]x", "[Rr]eadme", "a*"] {
            assert!(is_glob(glob), "{glob}");
        }
        for name in [
            "app/[id]/page.tsx",
            "[...slug].tsx",
            "[[locale]]",
            "[user-id]",
            "[",
            "a[]",
        ] {
            assert!(!is_glob(name), "{name}");
        }
    }

    #[test]
    fn globs_match_folder_by_folder() {
        assert_eq!(match_glob("/a/*.py", "/a/x.py"), Some(GlobMatch::Whole));
        assert_eq!(match_glob("/a/*.py", "/a/b/x.py"), None);
        assert_eq!(
            match_glob("/a/**/*.py", "/a/b/c/x.py"),
            Some(GlobMatch::Whole)
        );
        assert_eq!(match_glob("/a/*", "/a/b/x.py"), Some(GlobMatch::Above));
    }
}
