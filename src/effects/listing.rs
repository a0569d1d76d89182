//! What `ls` and its kin show of which files exist.

use super::call::CallOutput;
use super::git::Prints;
use super::meaning::Interpretation;
use crate::model::{Outcome, TranscriptPath};
use crate::shell::options::Valued;
use crate::shell::{ArgKind, Command, Step};

const MAX_LISTED: usize = 500;

fn ls(step: &Step) -> Option<&Command> {
    step.command().filter(|command| {
        command.is("ls") && !step.remote && !command.has_any_arg(&["-R", "-lR", "-laR"])
    })
}

/// Whether the step is an `ls` whose names can be told.
pub fn is_listing(step: &Step) -> bool {
    ls(step).is_some()
}

/// The paths that the step with this index shows, each with whether it exists.
pub fn listed_paths(
    interpretation: &Interpretation<'_>,
    index: usize,
    output: CallOutput<'_>,
) -> Vec<(TranscriptPath, bool)> {
    let steps = &interpretation.steps;
    let step = &steps[index];
    if let Some(command) = ls(step) {
        let is_only_listing = steps.iter().filter_map(ls).count() == 1;
        return listed_by_ls(command, step.cwd.as_deref(), output.text, is_only_listing);
    }
    let prints_paths = match &interpretation.meanings[index].git {
        Some(git) => git.prints == Prints::Files,
        None => step
            .command()
            .is_some_and(|command| command.is("rg") && command.has_arg("--files")),
    };
    if !prints_paths
        || step.remote
        || output.outcome != Outcome::Ok
        || !interpretation.has_one_program()
    {
        return Vec::new();
    }
    let files = output
        .text
        .lines()
        .filter(|line| !line.contains(' '))
        .take(MAX_LISTED);
    files
        .map(|file| (TranscriptPath::resolve(step.cwd.as_deref(), file), true))
        .collect()
}

fn listed_by_ls(
    command: &Command,
    cwd: Option<&str>,
    output: &str,
    is_only_listing: bool,
) -> Vec<(TranscriptPath, bool)> {
    let operands = Valued::Only("").operands(&command.args);
    let mut found = Vec::new();
    let mut folders = Vec::new();
    for operand in operands
        .iter()
        .take(MAX_LISTED)
        .filter(|operand| operand.kind == ArgKind::Literal)
    {
        let name = &operand.text;
        let place = TranscriptPath::resolve(cwd, name);
        if output.contains(&format!("{name}': No such file"))
            || output.contains(&format!("ls: {name}: No such file"))
        {
            found.push((place, false));
        } else if names(output).any(|file| file == name) {
            found.push((place, true));
        } else {
            folders.push(place);
        }
    }
    // The names in an output cannot be told apart by folder.
    if is_only_listing && operands.len() <= 1 && folders.len() == operands.len() {
        let folder = folders.first().map(TranscriptPath::as_str).or(cwd);
        let inside = names(output)
            .take(MAX_LISTED)
            .filter(|name| !name.contains('/'));
        found.extend(inside.map(|name| (TranscriptPath::resolve(folder, name), true)));
    }
    found
}

/// Leaves out folders and empty files, where the listing tells.
fn names(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name] => Some(name),
            [mode, _, _, _, size, _, .., name] if mode.starts_with("-r") && size != "0" => {
                Some(name)
            }
            _ => None,
        },
    )
}
