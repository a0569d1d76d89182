//! Picking a person's words, and exit codes, out of the text that agents wrap them in.

use crate::model::Outcome;

/// A block of these is the harness's even if its end was cut off. Any other tag that never closes is a person's.
const HARNESS_TAGS: &[&str] = &[
    "system-reminder",
    "local-command-stdout",
    "local-command-stderr",
    "local-command-caveat",
    "command-name",
    "command-message",
    "task-notification",
    "teammate-message",
    "bash-input",
    "bash-stdout",
    "bash-stderr",
    "user-prompt-submit-hook",
    "ide_opened_file",
    "ide_selection",
    "environment_context",
    "environment_details",
    "user_instructions",
    "user_info",
    "turn_aborted",
    "turn-context",
    "skill",
    "permissions",
    "INSTRUCTIONS",
];

/// The text inside the first `<tag …>`, up to its closing tag or, if that was cut off, the end.
pub fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let open = format!("<{tag}");
    let mut after_names = text
        .match_indices(&open)
        .map(|(at, _)| &text[at + open.len()..]);
    let (_, body) = after_names
        .find(|rest| rest.starts_with(['>', ' ']))?
        .split_once('>')?;
    Some(
        body.split(&format!("</{tag}>"))
            .next()
            .unwrap_or(body)
            .trim(),
    )
}

/// What is left of a prompt without the blocks that the agent's harness put at its start.
///
/// Harness tags have `-` or `_` in their names, which the HTML that people paste seldom does.
pub fn typed_part(mut text: &str) -> &str {
    loop {
        text = text.trim();
        let Some(tag) = text
            .strip_prefix('<')
            .and_then(|rest| rest.split(['>', ' ', '\n']).next())
        else {
            return text;
        };
        let is_name = tag
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_name
            || !(tag.contains(['-', '_'])
                || ["skill", "permissions", "INSTRUCTIONS"].contains(&tag))
        {
            return text;
        }
        match text.split_once(&format!("</{tag}>")) {
            Some((_, rest)) => text = rest,
            None if HARNESS_TAGS.contains(&tag) => return "",
            None => return text,
        }
    }
}

/// The number after the last `label` in `text`. The last, as the command's own output comes first.
pub fn number_after(text: &str, label: &str) -> Option<i64> {
    let (_, rest) = text.rsplit_once(label)?;
    let rest = rest.trim_start();
    rest[..rest
        .find(|c: char| !c.is_ascii_digit() && c != '-')
        .unwrap_or(rest.len())]
        .parse()
        .ok()
}

pub fn exit_outcome(text: &str, label: &str) -> Option<Outcome> {
    number_after(text, label).map(Outcome::of_exit_code)
}

pub fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// The path in a URL such as `file:///c%3A/shop`. Any other text is returned as it is.
pub fn path_of_url(text: &str) -> String {
    let Some(url) = text
        .contains("://")
        .then(|| url::Url::parse(text).ok())
        .flatten()
    else {
        return text.to_owned();
    };
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
    without_slash_before_drive(&path).to_owned()
}

pub fn without_slash_before_drive(path: &str) -> &str {
    path.strip_prefix('/')
        .filter(|rest| crate::model::path::has_drive(rest))
        .unwrap_or(path)
}
