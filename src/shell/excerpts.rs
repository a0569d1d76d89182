//! Programs that print some lines of a file as they are: `sed -n`, `head` and `nl -ba`.

use super::options::{Valued, values};
use super::step::{Arg, Command, Lines, Stream};
use super::walk::Walker;

const HEAD_LINES: u32 = 10;

impl Walker<'_> {
    pub(super) fn excerpt(&mut self, command: &Command, input: &Stream) -> Stream {
        let args = command.args.as_slice();
        let (files, selected) = match (command.program.as_str(), args) {
            ("sed", [quiet, script, files @ ..])
                if quiet.text == "-n" && !files.iter().any(Arg::is_option) =>
            {
                (files, printed_range(&script.text))
            }
            ("head", _) => (Valued::Only("-n -c").skip(args), head_range(args)),
            ("nl", [all, files @ ..]) if all.text == "-ba" => (
                files,
                Some(Lines {
                    are_numbered: true,
                    ..Lines::ALL
                }),
            ),
            ("tail", _) => (Valued::Only("-n -c").skip(args), None),
            _ => return Stream::Unknown,
        };
        let source = match files {
            [] => input.clone(),
            [file] => self.read_lazily(file),
            _ => Stream::Unknown,
        };
        match (source, selected) {
            (
                Stream::File(
                    step,
                    Lines {
                        first: 1,
                        limit: None,
                        are_numbered,
                    },
                ),
                Some(selected),
            ) if !(are_numbered && selected.are_numbered) => Stream::File(
                step,
                Lines {
                    are_numbered: are_numbered || selected.are_numbered,
                    ..selected
                },
            ),
            _ => Stream::Unknown,
        }
    }
}

/// `5,20p`, `5,$p` or `5p`.
fn printed_range(script: &str) -> Option<Lines> {
    let range = script.strip_suffix('p')?;
    let (first, last) = range.split_once(',').unwrap_or((range, range));
    let first: u32 = first.parse().ok().filter(|first| *first > 0)?;
    let limit = match last {
        "$" => None,
        last => Some(
            last.parse::<u32>()
                .ok()?
                .checked_sub(first)?
                .saturating_add(1),
        ),
    };
    Some(Lines {
        first,
        limit,
        are_numbered: false,
    })
}

fn head_range(args: &[Arg]) -> Option<Lines> {
    let limit = match (
        values(args, "-n").pop(),
        args.first().filter(|first| first.is_option()),
    ) {
        (Some(count), _) => count.text.parse().ok()?,
        (None, Some(option)) => option.text[1..].parse().ok()?,
        (None, None) => HEAD_LINES,
    };
    Some(Lines {
        limit: Some(limit),
        ..Lines::ALL
    })
}
