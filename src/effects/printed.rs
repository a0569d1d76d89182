//! What the output of a command shows of files. Only its ends are stored, so this is read once, from the whole.

use memchr::memmem;

use super::call::CallOutput;
use super::effect::{Certainty, Change};
use super::git::{DiffForm, Prints};
use super::meaning::Interpretation;
use super::selector::Selector;
use super::surroundings::reports_failed_cd;
use crate::ledger::{Content, End, Extent, Fidelity, FileOp, numbered_lines, parse_diff};
use crate::model::glob::GlobStyle;
use crate::model::{Outcome, TranscriptPath, path};
use crate::shell::{Action, Arg, Lines, Step};

/// What agents put where they cut a command's output, or add to it.
const CUT_MARKS: [&str; 10] = [
    " tokens truncated…",
    " chars truncated…",
    "output truncated",
    "truncated output",
    "Total output lines:",
    " lines truncated]",
    "<persisted-output>",
    "[Showing lines ",
    "Output too large",
    "<system-reminder>",
];
const EMPTY_OUTPUTS: [&str; 2] = ["(no output)", "(Bash completed with no output)"];

/// The reads and diffs of a call. `fidelity` is what the agent's shell tool hides of the bytes that a command prints.
pub fn observations(
    interpretation: &Interpretation<'_>,
    output: Option<CallOutput<'_>>,
    fidelity: Fidelity,
) -> Vec<FileOp> {
    let printed = output
        .filter(|output| output.outcome == Outcome::Ok)
        .map(|output| output.text);
    // Only the first step that prints a diff is given the output.
    let mut diff = printed;
    let mut found = Vec::new();
    for (step, meaning) in interpretation.iter() {
        let is_read = |effect: &&super::FileEffect| {
            effect.change == Change::Read && effect.certainty > Certainty::Possible
        };
        let Some(read) = meaning.effects.iter().find(is_read) else {
            continue;
        };
        match (&step.action, meaning.git.as_ref().map(|git| &git.prints)) {
            (Action::Read { lines, .. }, _) if read.on.scope.is_path() => {
                let content = match (lines, printed) {
                    (Some(lines), Some(text)) => shown(*lines, text, fidelity),
                    _ => Content::Unknown,
                };
                found.push(FileOp::read(read.on.root.clone(), content));
            }
            (_, Some(Prints::Diff(form))) if !step.remote => {
                if let Some(text) = diff.take()
                    && text.contains("diff --git ")
                    && !prints_other_patches(interpretation)
                {
                    found.extend(diffs(form, meaning.folder.as_deref(), text));
                }
            }
            _ => {}
        }
    }
    found
}

/// Whether an output that should be a file's lines is that, and not an error message, as after `cat missing | head`.
pub(super) fn is_the_file(steps: &[Step], read: &Step, output: &str) -> bool {
    let Action::Read { file, .. } = &read.action else {
        return false;
    };
    let first_line = output.lines().next().unwrap_or_default();
    let mut folders = steps
        .iter()
        .filter_map(Step::command)
        .filter(|command| command.is_any(&["cd", "pushd"]))
        .filter_map(|cd| cd.args.last());
    if folders.any(|folder| reports_failed_cd(first_line, &folder.text)) {
        return false;
    }
    let is_error = first_line
        .split_once(": ")
        .is_some_and(|(program, message)| !program.contains(' ') && message.contains(&file.text));
    let is_empty = output.trim().is_empty() || EMPTY_OUTPUTS.contains(&output.trim());
    read.decides_status || !(is_error || is_empty)
}

fn prints_other_patches(interpretation: &Interpretation<'_>) -> bool {
    interpretation
        .iter()
        .any(|(step, meaning)| match &meaning.git {
            Some(git) => git.prints == Prints::Patches,
            None => step
                .command()
                .is_some_and(|command| command.is("gh") && command.has_arg("diff")),
        })
}

fn diffs(form: &DiffForm, folder: Option<&str>, printed: &str) -> Vec<FileOp> {
    let cwd = folder.unwrap_or_default();
    let text = if printed.ends_with('\n') {
        printed.to_owned()
    } else {
        format!("{printed}\n")
    };
    // Git's paths start at the repository's root, which is the folder or one above it.
    let resolve = |file: &str| {
        let mut roots = cwd
            .match_indices('/')
            .filter(|(at, _)| path::below(file, &cwd[at + 1..]).is_some());
        match roots.next() {
            Some((at, _)) if file.matches('/').count() > 1 => path::resolve(Some(&cwd[..at]), file),
            _ => path::resolve(folder, file),
        }
    };
    let operations: Vec<FileOp> = parse_diff(&text)
        .iter()
        .filter_map(|diff| diff.printed(resolve))
        .collect();
    // Commits come before paths, and look like them. Against one, the new side is still the disk, but not between two.
    let is_printed = |word: &Arg| {
        let place = Selector::glob(&path::resolve(folder, &word.text), GlobStyle::Pathspec);
        operations.iter().any(|operation| {
            place
                .covers(&TranscriptPath::new(&operation.path), &())
                .is_possible()
        })
    };
    let commits = form
        .before_dashes
        .iter()
        .take_while(|word| !is_printed(word))
        .count()
        + usize::from(form.includes_staged);
    if commits > 1 { Vec::new() } else { operations }
}

fn shown(lines: Lines, text: &str, fidelity: Fidelity) -> Content {
    let text = memmem::find(text.as_bytes(), b"\nShell cwd was reset to ")
        .map_or(text, |end| &text[..end]);
    if EMPTY_OUTPUTS.contains(&text.trim()) {
        return Content::Present;
    }
    let cut = CUT_MARKS
        .iter()
        .filter_map(|mark| memmem::find(text.as_bytes(), mark.as_bytes()))
        .min();
    let text = cut.map_or(text, |cut| {
        &text[..text[..cut].rfind('\n').map_or(0, |end| end + 1)]
    });
    let numbered = if lines.are_numbered {
        numbered_lines(text)
    } else {
        None
    };
    let (mut text, fidelity) = match numbered {
        Some(numbered) => (
            numbered.text + "\n",
            Fidelity {
                hides_final_newline: true,
                ..fidelity
            },
        ),
        None if lines.are_numbered || text.is_empty() => return Content::Present,
        None => (text.to_owned(), fidelity),
    };
    if fidelity.hides_final_newline && !text.ends_with('\n') {
        text.push_str(if text.contains("\r\n") && !text.ends_with('\r') {
            "\r\n"
        } else {
            "\n"
        });
    }
    // A tool that trims the output may have taken empty lines from its end, so a range seems shorter than it was.
    let slack = if fidelity.hides_final_newline { 3 } else { 0 };
    match lines.limit {
        // Some agents keep the start of a long output, and some its end.
        _ if cut.is_some() => Content::shown(
            text,
            Extent::Window {
                first_line: None,
                total_lines: None,
            },
            fidelity,
        ),
        Some(limit) if text.lines().count() + slack >= limit as usize => {
            Content::lines(text, lines.first, End::Unknown, fidelity)
        }
        _ => Content::lines(text, lines.first, End::Reached, fidelity),
    }
}
