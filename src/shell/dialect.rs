//! Tells the shell that a command is written for, where its record does not.

use crate::model::Dialect;

const CMDLET_VERBS: &[&str] = &[
    "get", "set", "new", "remove", "clear", "copy", "move", "invoke", "test", "write", "out",
    "select", "where", "foreach", "start", "stop",
];

/// PowerShell or cmd, if the text is in words that only one of them has.
pub fn dialect_of(command: &str) -> Option<Dialect> {
    // Quoted text and here-documents may be for another shell, which this one starts.
    let own = command
        .split(['"', '\''])
        .step_by(2)
        .collect::<String>()
        .to_ascii_lowercase();
    let own = own.split("<<").next().unwrap_or_default();
    own.split([';', '|', '&', '\n']).find_map(|clause| {
        let words: Vec<&str> = clause.split_whitespace().collect();
        let is_switch = |word: &&str| ["/s", "/q", "/f", "/y", "/d"].contains(word);
        match words.as_slice() {
            [first, ..] if first.starts_with("$env:") => Some(Dialect::PowerShell),
            [first, ..]
                if first
                    .split_once('-')
                    .is_some_and(|(verb, _)| CMDLET_VERBS.contains(&verb)) =>
            {
                Some(Dialect::PowerShell)
            }
            ["if", "exist", ..] | ["if", "not", "exist", ..] => Some(Dialect::Cmd),
            [first, rest @ ..]
                if ["del", "erase", "rd", "rmdir", "copy", "move", "cd", "for"].contains(first)
                    && rest.iter().any(is_switch) =>
            {
                Some(Dialect::Cmd)
            }
            _ => None,
        }
    })
}
