//! The first look at a command, as it is read: what it does to files, and whether the pass over its session needs it.

use std::cell::Cell;

use super::command::Matcher;
use super::{reaction, session};
use crate::dictionary::{Dictionary, Regret};
use crate::ledger::{Fidelity, FileOp};
use crate::model::{CallResult, Invocation, Outcome};
use crate::shell::{self, Printed, Route, Step, Surroundings};

/// How much of a call the pass over its session reads.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// Only its operations.
    #[default]
    None,
    Command,
    /// Its command and all that it printed.
    Output,
}

/// Notes that a command runs a script whose text the session may know.
struct Curious(Cell<bool>);

impl Surroundings for Curious {
    fn file(&self, _path: &str) -> Option<String> {
        self.0.set(true);
        None
    }
}

/// The interest depends on the command alone, as its result may come later.
pub fn screen(
    dictionary: &Dictionary,
    regret: &Regret,
    call: &Invocation<'_>,
    result: &CallResult,
    fidelity: Fidelity,
) -> (Interest, Vec<FileOp>) {
    let runs_script = Curious(Cell::new(false));
    let Ok(steps) = shell::steps_in(call, &runs_script) else {
        return (Interest::Output, Vec::new());
    };
    let files = shell::file_steps(&steps, printed(result, fidelity));
    let matcher = Matcher::new(dictionary, call, "");
    let interest = if steps
        .iter()
        .any(|step| session::lists_files(step) || !matcher.hits(step).is_empty())
    {
        Interest::Output
    } else if runs_script.0.get()
        || files.iter().any(|file| file.route != Route::Read)
        || steps.iter().any(|step| {
            session::teaches(dictionary, step)
                || matcher.awaits_output(step)
                || reaction::may_undo(dictionary, regret, step)
        })
    {
        Interest::Command
    } else {
        Interest::None
    };
    (interest, certain(files, &steps))
}

/// What the command does to files, where its text leaves no doubt.
pub fn shell_operations(
    call: &Invocation<'_>,
    result: &CallResult,
    fidelity: Fidelity,
) -> Vec<FileOp> {
    let steps = shell::steps(call).unwrap_or_default();
    certain(shell::file_steps(&steps, printed(result, fidelity)), &steps)
}

fn printed(result: &CallResult, fidelity: Fidelity) -> Option<Printed<'_>> {
    let text = result
        .output
        .as_deref()
        .filter(|_| result.outcome == Outcome::Ok)?;
    Some(Printed { text, fidelity })
}

fn certain(files: Vec<shell::FileStep>, steps: &[Step]) -> Vec<FileOp> {
    files
        .into_iter()
        .filter(|file| file.is_certain(steps))
        .map(|file| file.operation)
        .collect()
}
