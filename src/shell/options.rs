//! Option syntax, for the tables of wrappers and receivers and for rules.

use super::step::Arg;
use crate::text::lists;

/// Which of a program's options take the next word as their value.
#[derive(Debug, Clone, Copy)]
pub enum Valued<'a> {
    Only(&'a str),
    AllBut(&'a str),
}

impl Valued<'_> {
    pub fn takes_next(self, option: &str) -> bool {
        // In a cluster such as `-itu`, only the last letter can take the next word.
        let is_cluster = !option.starts_with("--")
            && option
                .bytes()
                .skip(1)
                .all(|byte| byte.is_ascii_alphabetic());
        let mut letters = option.bytes().skip(1);
        match self {
            Self::Only("") => false,
            _ if option.contains('=') => false,
            Self::Only(list) => {
                lists(list, option)
                    || (is_cluster
                        && letters.position(|letter| lists_letter(list, letter))
                            == option.len().checked_sub(2)
                        && option.len() > 2)
            }
            Self::AllBut(list) => {
                !lists(list, option) && (option.starts_with("--") || option.len() == 2)
            }
        }
    }

    /// The arguments from the first one that is not an option or an option's value.
    pub fn skip(self, mut args: &[Arg]) -> &[Arg] {
        while let [option, rest @ ..] = args
            && option.is_option()
        {
            if option.text == "--" {
                return rest;
            }
            args = if self.takes_next(&option.text) {
                rest.get(1..).unwrap_or_default()
            } else {
                rest
            };
        }
        args
    }

    /// Every argument that is not an option or an option's value.
    pub fn operands(self, args: &[Arg]) -> Vec<&Arg> {
        let mut operands = Vec::new();
        let mut rest = args.iter();
        while let Some(arg) = rest.next() {
            if arg.text == "--" {
                operands.extend(rest.by_ref());
            } else if !arg.is_option() {
                operands.push(arg);
            } else if self.takes_next(&arg.text) {
                rest.next();
            }
        }
        operands
    }
}

/// Whether the space-separated `options` hold the short one with this letter.
pub fn lists_letter(options: &str, letter: u8) -> bool {
    str::from_utf8(&[b'-', letter]).is_ok_and(|option| lists(options, option))
}

/// The values given to any of the options in `names`: `-c X`, `-tAc X`, `-cX` or `--command=X`.
pub fn values(args: &[Arg], names: &str) -> Vec<Arg> {
    let mut found = Vec::new();
    for (index, arg) in args.iter().enumerate().filter(|(_, arg)| arg.is_option()) {
        let text = arg.text.as_str();
        let is_cluster =
            text.len() <= 7 && text.bytes().skip(1).all(|byte| byte.is_ascii_alphabetic());
        for name in names.split_ascii_whitespace() {
            let is_short = name.len() == 2;
            if text == name || (is_short && is_cluster && text.ends_with(&name[1..])) {
                found.extend(args.get(index + 1).cloned());
            } else if let Some(rest) = text.strip_prefix(name) {
                let value = rest
                    .strip_prefix('=')
                    .or((is_short && !is_cluster).then_some(rest));
                found.extend(value.map(|value| Arg::new(value, arg.kind)));
            }
        }
    }
    found
}

/// Whether `given` is PowerShell's parameter `name`, which may be cut short or end in `:$true`.
pub fn is_parameter(given: &str, name: &str) -> bool {
    let (given, value) = given.split_once(':').unwrap_or((given, ""));
    let given = if given.eq_ignore_ascii_case("-wi") {
        "-WhatIf"
    } else {
        given
    };
    given.len() > 1
        && !value.eq_ignore_ascii_case("$false")
        && name
            .get(..given.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(given))
}

/// The arguments after PowerShell's parameter `name`.
pub fn after_parameter<'a>(args: &'a [Arg], name: &str) -> Option<&'a [Arg]> {
    let index = args.iter().position(|arg| is_parameter(&arg.text, name))?;
    Some(&args[index + 1..])
}
