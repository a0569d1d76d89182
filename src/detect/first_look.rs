//! What is taken from a shell call while its whole output is at hand.

use std::cell::Cell;

use crate::dictionary::Dictionary;
use crate::effects::{self, BackupCopy, Call, CallOutput, Change, Prints, Surroundings};
use crate::ledger::{Fidelity, FileOp};
use crate::model::{CallResult, Invocation};

/// How much of a call's output is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputKept {
    Brief,
    /// A rule matches the command, or it lists files.
    Long,
    /// Each line names a file that the command removed.
    Whole,
}

impl OutputKept {
    pub fn bytes(self) -> usize {
        match self {
            Self::Brief => 1 << 10,
            Self::Long => 16 << 10,
            Self::Whole => 512 << 10,
        }
    }
}

pub struct FirstLook {
    pub output_kept: OutputKept,
    /// The reads and diffs that the output shows.
    pub observations: Vec<FileOp>,
    /// The observations are all that the call tells its session, so the fold need not interpret it again.
    pub only_looks: bool,
}

/// Notes that a command runs a script, whose text the session may know.
#[derive(Default)]
struct ScriptProbe(Cell<bool>);

impl Surroundings for ScriptProbe {
    fn text_of(&self, _file: &str) -> Option<String> {
        self.0.set(true);
        None
    }
}

/// `fidelity` is what the agent's shell tool hides of the bytes that a command prints.
pub fn first_look(
    dictionary: &Dictionary,
    invocation: &Invocation<'_>,
    result: &CallResult,
    fidelity: Fidelity,
) -> FirstLook {
    let output = Some(CallOutput {
        outcome: result.outcome,
        text: result.output.as_deref().unwrap_or_default(),
    });
    let probe = ScriptProbe::default();
    let interpretation = effects::interpret(
        dictionary,
        &Call {
            invocation: *invocation,
            output,
            base: None,
        },
        &probe,
    );
    let mut output_kept = OutputKept::Brief;
    let mut only_looks = !probe.0.get();
    for (step, meaning) in interpretation.iter() {
        let prints = meaning.git.as_ref().map(|git| &git.prints);
        let is_popped = meaning
            .effects
            .iter()
            .any(|effect| matches!(effect.git(), Some(effects::GitChange::Unstash { .. })));
        if prints == Some(&Prints::Cleaned) {
            output_kept = OutputKept::Whole;
        } else if !meaning.matches.is_empty()
            || effects::is_listing(step)
            || prints == Some(&Prints::Status)
            || is_popped
        {
            output_kept = output_kept.max(OutputKept::Long);
        }
        // Only programs that print files are sure to teach the session nothing else.
        only_looks = only_looks
            && meaning.matches.is_empty()
            && meaning
                .effects
                .iter()
                .all(|effect| effect.change == Change::Read)
            && step.command().is_none_or(|command| {
                dictionary.programs.print_files.matches(&command.program)
                    && !command.has_arg("--files")
            })
            && BackupCopy::made_by(dictionary, step).is_empty()
            && effects::created_by(dictionary, step).is_empty();
    }
    let observations = effects::observations(&interpretation, output, fidelity);
    FirstLook {
        output_kept,
        observations,
        only_looks,
    }
}
