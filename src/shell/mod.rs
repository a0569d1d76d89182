//! Command text to the steps that it would take: programs run, SQL sent, files overwritten.
//!
//! Nothing here runs anything, and nothing here knows which steps are dangerous.

mod assign;
mod dialect;
mod excerpts;
mod expand;
mod files;
mod find;
mod implied;

mod build_files;
mod cases;
pub mod options;
mod output;
mod parser;
mod per_item;
mod receivers;
mod runners;
pub mod script;
mod sql;
mod step;
mod syntax;
mod variables;
mod walk;
mod wrappers;

pub use dialect::dialect_of;
pub use find::listed;
pub use runners::{Interpreter, Runners, Wrapper};
pub use step::{Action, Arg, ArgKind, Command, Lines, Step};
pub use syntax::Span;
pub use walk::Surroundings;

use crate::model::Invocation;

const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 1 << 20;

/// The command is too long, nests too deeply or expands too far to be followed.
#[derive(Debug, PartialEq, Eq)]
pub struct TooComplex;

/// The steps, and those of the scripts and build targets whose text is known.
pub fn steps(
    call: &Invocation<'_>,
    runners: &Runners,
    surroundings: &dyn Surroundings,
) -> Result<Vec<Step>, TooComplex> {
    if call.command.len() > MAX_BYTES {
        return Err(TooComplex);
    }
    walk::Walker::follow(call, runners, surroundings)
}

/// `text` as one word of a POSIX shell.
pub fn quote(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:@%+=,".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Resolves the backslash escapes that C, `printf` and most script languages share.
fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, escape)) = rest.split_once('\\') {
        plain.push_str(before);
        let coded = |digits: usize| {
            let code = u32::from_str_radix(escape.get(1..=digits)?, 16).ok()?;
            Some((char::from_u32(code)?, digits + 1))
        };
        let (character, length) = match escape.chars().next() {
            Some('n') => Some(('\n', 1)),
            Some('t') => Some(('\t', 1)),
            Some('r') => Some(('\r', 1)),
            Some('x') => coded(2),
            Some('u') => coded(4),
            Some(same @ ('\\' | '\'' | '"' | '`' | '$' | '/')) => Some((same, 1)),
            _ => None,
        }
        .unwrap_or(('\\', 0));
        plain.push(character);
        rest = &escape[length..];
    }
    plain + rest
}
